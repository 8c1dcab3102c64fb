"""A protocol as independent jobs. Each gives plain JSON values, so that it can be saved or sent from a worker."""

import zlib
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...agents.base import Agent
from ...core.rng import derive_seed
from ...envs.game import Game
from ..das.exact import grade
from ..matches import Pairs, play_match
from ..report import evaluate
from .protocols import GradePlan, MatchPlan, Protocol

# Gives the game under these options, with the agent to be measured or else the named opponent.
Loader = Callable[[Mapping[str, Any], str | None], tuple[Game, Agent]]


class Job(NamedTuple):
    name: str
    plan: MatchPlan | GradePlan
    work: Callable[[], dict[str, Any]]


def jobs_of(protocol: Protocol, quick: bool, load: Loader) -> Iterator[Job]:
    """Every job has a seed of its own, which follows from its name."""
    for graded in protocol.grades:
        name, samples = f"exploitability/{graded.name}", graded.quick_samples if quick else graded.samples
        work = partial(_grade, *load(graded.options, None), samples, derive_seed(protocol.seed, name))
        yield Job(name, graded, work)
    for plan in (*protocol.matches, *filter(None, [protocol.honesty])):
        players = *load(plan.options, None), load(plan.options, plan.opponent)[1]
        games, play = plan.quick_games if quick else plan.games, _talk if plan is protocol.honesty else _play
        for number, first in enumerate(range(0, games, plan.block), 1):
            name = f"{plan.part}/{plan.opponent}/{number}"
            work = partial(play, *players, min(plan.block, games - first), derive_seed(protocol.seed, name))
            yield Job(name, plan, work)


def pairs_of(result: dict[str, Any]) -> Pairs:
    outcomes, margins = np.array(result["outcomes"]), np.array(result["margins"], float)
    return Pairs(outcomes, outcomes, margins, result["widest_margin"])


def _grade(game: Game, agent: Agent, samples: int, seed: int) -> dict[str, Any]:
    return vars(grade(agent, game.option_values(), samples, seed))


def _play(game: Game, agent: Agent, opponent: Agent, games: int, seed: int) -> dict[str, Any]:
    match = play_match(game, agent, opponent, games, seed)
    outcomes, _, margins, widest = match.pairs
    # Equal results may come of different play, and equal last states hardly can.
    checksum = zlib.crc32(np.array([half.states for half in match.by_agent_seat], "<i2").tobytes())
    return {"outcomes": outcomes.tolist(), "margins": margins.tolist(), "widest_margin": widest, "checksum": checksum}


def _talk(game: Game, agent: Agent, opponent: Agent, games: int, seed: int) -> dict[str, Any]:
    report = evaluate(agent, [opponent], games=games, seed=seed, game_options=game.option_values(), honesty=True)
    return {side: figures.as_json() for side, figures in zip(game.seat_names, report.honesty[0], strict=True)}
