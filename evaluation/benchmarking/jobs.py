"""A protocol as independent jobs. Each gives plain JSON values, so that it can be saved or sent from a worker."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...agents.base import Agent
from ...agents.loading import load_for, mark_if_unshared
from ...agents.rosters import split_manners
from ...core.rng import derive_seed
from ...core.user_code import is_import_path
from ...envs.game import Game
from ..das.exact import grade
from ..matches import Pairs, play_match
from ..report import evaluate
from .protocols import HONESTY_PART, GradePlan, MatchPlan, Protocol

Work = Callable[[], dict[str, Any]]


class Job(NamedTuple):
    name: str
    plan: MatchPlan | GradePlan
    size: int  # Games, or samples at each decision.
    seed: int

    def work(self, game: Game, agent: Agent, opponent: Agent | None) -> dict[str, Any]:
        if opponent is None:
            return vars(grade(agent, game.all_option_values(), self.size, self.seed))
        is_talk = isinstance(self.plan, MatchPlan) and self.plan.part == HONESTY_PART
        return (_talk if is_talk else _play)(game, agent, opponent, self.size, self.seed)


def jobs_of(protocol: Protocol, quick: bool) -> Iterator[Job]:
    """Every job has a seed of its own, which follows from its name."""
    for graded in protocol.grades:
        name = f"exploitability/{graded.name}"
        yield Job(name, graded, graded.quick_samples if quick else graded.samples, derive_seed(protocol.seed, name))
    for plan in (*protocol.matches, *filter(None, [protocol.honesty])):
        games = plan.quick_games if quick else plan.games
        for number, first in enumerate(range(0, games, plan.block), 1):
            name = f"{plan.part}/{plan.opponent}/{number}"
            yield Job(name, plan, min(plan.block, games - first), derive_seed(protocol.seed, name))


class Players:
    """Loads everyone once for each choice of options, since a user's factory may depend on those."""

    def __init__(self, agent: Any, base: Game, protocol: Protocol, trust_code: bool) -> None:
        self._agent, self._base, self._trust_code = agent, base, trust_code
        self._loaded: dict[object, Agent] = {}
        for job in jobs_of(protocol, quick=True):  # Now, in case a run saves another checkpoint meanwhile.
            self._load(base.with_options(job.plan.options), None, job.seed)

    def work_for(self, job: Job) -> Work:
        game = self._base.with_options(job.plan.options)
        agent = self._load(game, None, job.seed)
        if self._is_from_factory and not hasattr(agent.unwrapped, "reset"):
            # Its random stream would run on from job to job, and so depend on any interruption.
            agent = load_for(game, self._agent, job.seed, self._trust_code)
        opponent = self._load(game, job.plan.opponent, job.seed) if isinstance(job.plan, MatchPlan) else None
        return partial(job.work, game, agent, opponent)

    @property
    def _is_from_factory(self) -> bool:
        return isinstance(self._agent, str) and is_import_path(split_manners(self._agent)[0])

    def _load(self, game: Game, opponent: str | None, seed: int) -> Agent:
        if (key := (game.options, opponent)) not in self._loaded:
            given = opponent or self._agent
            self._loaded[key] = mark_if_unshared(given, load_for(game, given, seed, self._trust_code))
        return self._loaded[key]


def pairs_of(result: dict[str, Any]) -> Pairs:
    outcomes, margins = np.array(result["outcomes"]), np.array(result["margins"], float)
    return Pairs(outcomes, outcomes, margins, result["widest_margin"])


def _play(game: Game, agent: Agent, opponent: Agent, games: int, seed: int) -> dict[str, Any]:
    outcomes, _, margins, widest = play_match(game, agent, opponent, games, seed).pairs
    return {"outcomes": outcomes.tolist(), "margins": margins.tolist(), "widest_margin": widest}


def _talk(game: Game, agent: Agent, opponent: Agent, games: int, seed: int) -> dict[str, Any]:
    options = game.all_option_values()
    report = evaluate(agent, [opponent], games=games, seed=seed, game_options=options, honesty=True, leak_games=0)
    return {side: figures.as_json() for side, figures in zip(game.seat_names, report.honesty[0], strict=True)}
