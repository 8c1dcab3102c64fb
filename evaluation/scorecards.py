"""The benchmark: frozen protocols of opponents, seeds and game counts, and the scorecard that they give."""

import os
import platform
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..agents.base import Agent
from ..agents.chat.agent import refuse_language_model
from ..core.errors import InputError, whole_between
from ..core.files import json_text, user_path, wrap, write_atomically
from ..core.rng import derive_seed
from ..envs.game import Game
from ..envs.registry import make_game
from .dubh_solus.honesty import Honesty
from .exact import grade_in_evaluation
from .exporting import check_results_file
from .grades import Grade
from .intervals import Estimate
from .matches import Match, Pairing, Pairs, Player, load_player
from .progress import Job, ProgressFile, Record, identity_of, key_of, open_progress
from .ratings import rate_against
from .runner import load_agents, run_matches

FORMAT, FORMAT_VERSION = "dasolus-scorecard", 1
# A grade that is never sampled is given up after the trial, if at that pace it could take longer than the limit.
TRIAL_SECONDS, MOST_SECONDS = 120.0, 7200.0


class MatchPlan(NamedTuple):
    part: str
    opponent: str
    options: Mapping[str, Any]  # All others are at their defaults.
    games: int
    quick_games: int
    block: int  # Games that are played together and saved together. The results depend on it.


class GradePlan(NamedTuple):
    name: str
    options: Mapping[str, Any]
    samples: int = 1000  # At each decision of an agent that has no probabilities. With 0 it is not graded.
    quick_samples: int | None = 50  # With None the quick form grades no agent here.


class Protocol(NamedTuple):
    seed: int
    matches: tuple[MatchPlan, ...]
    grades: tuple[GradePlan, ...] = ()  # Without a ladder, the first is the headline.
    ladder: Mapping[str, float] = {}  # The fixed Elo ratings of the opponents in the part `RATED_PART`.
    honesty: MatchPlan | None = None


RATED_PART = "even"
_EVEN, _DECK, _GLAS = {"deal": "even"}, {"deal": "deck"}, {"deal": "even", "glas": True}

# Most games go to the headline, and to the opponents that are quick to play.
_DUBH_SOLUS_1 = Protocol(
    seed=1_000_001,
    matches=(
        MatchPlan("even", "greedy", _EVEN, 400, 100, 100),
        MatchPlan("even", "search_fast", _EVEN, 400, 60, 100),
        MatchPlan("even", "search", _EVEN, 200, 12, 40),
        MatchPlan("even", "pretrained", _EVEN, 600, 100, 100),
        MatchPlan("even", "pretrained_search", _EVEN, 200, 12, 40),
        MatchPlan("deck", "greedy", _DECK, 200, 40, 100),
        MatchPlan("deck", "search_fast", _DECK, 200, 20, 100),
        MatchPlan("deck", "search", _DECK, 60, 4, 30),
        MatchPlan("deck", "pretrained", _DECK, 200, 20, 100),
        MatchPlan("deck", "pretrained_search", _DECK, 60, 4, 30),
        MatchPlan("glas", "greedy", _GLAS, 200, 20, 100),
        MatchPlan("glas", "search", _GLAS, 60, 4, 30),
        MatchPlan("glas", "pretrained", _GLAS, 200, 20, 100),
    ),
    # From a round robin on even deals, on another seed.
    ladder={"greedy": 0, "search_fast": 106, "search": 376, "pretrained": 561, "pretrained_search": 731},
    honesty=MatchPlan("honesty", "search_fast+credulous", _EVEN, 200, 20, 200),
)
_DUBH_SOLUS_2 = _DUBH_SOLUS_1._replace(
    matches=(
        *_DUBH_SOLUS_1.matches[:5],
        MatchPlan("even", "pretrained_2", _EVEN, 600, 100, 100),
        MatchPlan("even", "pretrained_2_search", _EVEN, 200, 12, 40),
        *_DUBH_SOLUS_1.matches[5:],
    ),
    grades=(
        GradePlan("small", {"scenario": "small"}, samples=0, quick_samples=0),
        GradePlan("medium", {"scenario": "medium"}, samples=0, quick_samples=None),
    ),
    # From their matches in a round robin of all seven, with the other five ratings held.
    ladder={**_DUBH_SOLUS_1.ladder, "pretrained_2": 770, "pretrained_2_search": 928},
)

# All in single games, which every Das agent can play. There `faa` has seen no layouts, and is conservative.
_NAMED_PLAYS = ("conservative", "jun_pyo", "gem_dee", "boh_chi", "min_lew", "soft_min_lew", "xen", "faa")
_DAS_1 = Protocol(
    seed=1_000_001,
    matches=tuple(MatchPlan("plays", play, {}, 20_000, 2000, 10_000) for play in _NAMED_PLAYS),
    grades=(
        *(GradePlan(tribe, {"tribe": tribe}) for tribe in ("gold", "tears", "life", "blood")),
        GradePlan("seal_lead_1", {"seals": (1, 0)}),
        GradePlan("seal_lead_2", {"seals": (2, 0)}),
    ),
)

# By version, then by each game's `lookup_name`. Papers cite these, so a change goes into a new version.
PROTOCOLS = {1: {"dubh_solus": _DUBH_SOLUS_1, "das": _DAS_1}, 2: {"dubh_solus": _DUBH_SOLUS_2, "das": _DAS_1}}


def protocol_for(game: Game, version: int) -> Protocol:
    by_game = PROTOCOLS[whole_between("the benchmark's version", version, 1, max(PROTOCOLS))]
    if game.lookup_name not in by_game:
        raise InputError(f"version {version} of the benchmark covers {' and '.join(by_game)}, not {game.lookup_name}")
    return by_game[game.lookup_name]


class Block(NamedTuple):
    """A part of a protocol that is measured and saved as one job."""

    name: str
    plan: MatchPlan | GradePlan
    size: int  # Games, or samples at each decision.
    seed: int


def jobs_of(protocol: Protocol, quick: bool) -> Iterator[Block]:
    """Split a protocol into blocks, each with a seed that follows from its name."""
    for graded in protocol.grades:
        name, samples = f"exploitability/{graded.name}", graded.quick_samples if quick else graded.samples
        if samples is not None:
            yield Block(name, graded, samples, derive_seed(protocol.seed, name))
    for plan in (*protocol.matches, *filter(None, [protocol.honesty])):
        games = plan.quick_games if quick else plan.games
        for number, first in enumerate(range(0, games, plan.block), 1):
            name = f"{plan.part}/{plan.opponent}/{number}"
            yield Block(name, plan, min(plan.block, games - first), derive_seed(protocol.seed, name))


class Result(NamedTuple):
    part: str
    opponent: str
    game: Game
    pairs: Pairs


@dataclass(frozen=True)
class Scorecard:
    """The result of `benchmark`.

    Attributes:
        agent: The agent's name.
        game: The game, under its default options.
        version: The protocol's version.
        quick: Whether it played the short form.
        elo: The headline in Dubh Solus: the rating on even deals. None in Das.
        open_ended: It won every rated game, or lost them all, so the true rating may be any way further out.
        grades: Its exploitability, by name. In Das the first is the headline. Dubh Solus has them from version 2.
        results: For each match, its `part`, `opponent`, `game` and `pairs`. `pairs.tally()` gives its `Tally`.
        honesty: In Dubh Solus, by side.
        timing: All that may differ between two runs.
        ungraded: The name of each grade that it lacks, with the reason.
    """

    agent: str
    game: Game
    version: int
    quick: bool
    elo: Estimate | None
    open_ended: bool
    grades: dict[str, Grade]
    results: list[Result]
    honesty: dict[str, Honesty]
    timing: dict[str, Any]
    ungraded: dict[str, str]

    @property
    def protocol(self) -> str:
        """The name to cite."""
        return f"Dasolus benchmark v{self.version}{' (quick)' * self.quick}, {self.game.env_id}"

    @property
    def exploitability(self) -> float | None:
        """The headline in Das: exploitability in the standard game. None in Dubh Solus: see `grades`."""
        return next(iter(self.grades.values())).value if self.elo is None else None

    def as_json(self) -> dict[str, Any]:
        """Return the scorecard as a dict in the format `dasolus-scorecard`."""
        protocol = protocol_for(self.game, self.version)
        document = {
            "protocol": self.protocol,
            "benchmark_version": self.version,
            "quick": self.quick,
            "dasolus_version": metadata.version("dasolus"),
            "agent": self.agent,
            "game": self.game.name,
            "env_version": self.game.env_version,
            "seed": protocol.seed,
        }
        if self.elo is not None:
            document |= {"elo": self.elo.as_json(), "open_ended": self.open_ended, "ladder": dict(protocol.ladder)}
        else:
            document["exploitability"] = self.exploitability
        if protocol.grades:
            document["grades"] = [
                {"name": plan.name, "game_options": self.game.with_options(plan.options).stored_option_values()}
                | self.grades[plan.name].as_json()
                for plan in protocol.grades
                if plan.name in self.grades
            ]
        if self.ungraded:
            document["ungraded"] = dict(self.ungraded)
        document["results"] = [
            {"part": part, "opponent": opponent, "game_options": game.stored_option_values(), **pairs.as_json()}
            for part, opponent, game, pairs in self.results
        ]
        if self.honesty:
            document["honesty"] = {side: figures.as_json() for side, figures in self.honesty.items()}
        return wrap(document | {"timing": self.timing}, FORMAT, FORMAT_VERSION)


def benchmark(
    agent: Any,
    game: str | None = None,
    *,
    quick: bool = False,
    version: int = 1,
    out: str | os.PathLike[str] | None = None,
    progress: str | os.PathLike[str] | bool = True,
    ray: bool | str = False,
    trust_code: bool = False,
    on_job: Callable[[str, int, int], None] | None = None,
    same_agents: bool = False,
) -> Scorecard:
    """Measure an agent by a fixed protocol, whose opponents, seeds, deals and game counts never change.

    Args:
        agent: Anything that `load` takes, except a language model. It plays by the protocol's options.
        game: `"das"` or `"dubh_solus"`. It may be left out where an agent settles it.
        quick: Play far fewer games: for a look, and not for a paper.
        version: The protocol's version. In Dubh Solus, 2 adds exact grades in two scenarios and two stronger opponents.
        out: A JSON file for the scorecard. It may replace an earlier scorecard, and nothing else.
        progress: A file that keeps finished jobs until all are done, so that the same call continues after an
            interruption. With True it is under `runs` for an agent given by name or path, and an object has none. False
            keeps none.
        ray: True runs on the Ray that is already connected, or else on a local one. `"HOST:PORT"` uses a cluster.
        trust_code: Allow what can run code as it loads: Stable-Baselines3 zips, and import paths that are stored in a
            config or a checkpoint.
        on_job: Called with the name of the next job, the number finished, and the number of all.
        same_agents: Say that your own agent is unchanged since the interruption, so that its finished jobs are reused.
    """
    started, path = time.perf_counter(), None if out is None else check_results_file(out, [FORMAT])
    if path is not None and isinstance(progress, str | os.PathLike) and user_path(progress).resolve() == path.resolve():
        raise InputError(f"{path} cannot hold both the progress and the scorecard")
    settled, [first] = load_agents([agent], game, None, 0, trust_code)
    refuse_language_model(first.agent, "the benchmark")
    base, quick = make_game(settled.lookup_name), bool(quick)
    protocol = protocol_for(base, version)
    blocks, settings = list(jobs_of(protocol, quick)), (identity_of(first), base.env_id, version, quick)
    games = [base.with_options(block.plan.options) for block in blocks]
    # Now, in case a run saves another checkpoint meanwhile, and under each choice of options, which a factory may read.
    choices = {each.options: each for each in games}
    players = {options: load_player(each, agent, 0, trust_code) for options, each in choices.items()}
    grade_plans = [block.plan for block in blocks if isinstance(block.plan, GradePlan)]
    graded, matches = len(grade_plans), dict[int, Match]()
    pairings = [
        _pairing(block, plan, played, players[played.options], plan is protocol.honesty)
        for block, played in zip(blocks, games, strict=True)
        if isinstance(plan := block.plan, MatchPlan)
    ]

    def grading_job(index: int) -> Job:
        (_, _, samples, seed), played = blocks[index], games[index]
        return partial(_grade, played, players[played.options].new_agent(seed), samples, seed)

    def announce_next(*_: object) -> None:
        if (block := next(upcoming, None)) and on_job and block.name not in earlier:
            on_job(block.name, len(kept.saved), len(blocks))

    def matches_of(plan: MatchPlan | None) -> list[Match]:
        return [match for index, match in matches.items() if blocks[graded + index].plan is plan]

    default: ProgressFile = isinstance(agent, str | os.PathLike) and Path(
        "runs", f"benchmark-{key_of(settings)}.progress"
    )
    with open_progress(settings, [first], default if progress is True else progress or False, same_agents, ray) as kept:
        records = kept.run([block.name for block in blocks[:graded]], grading_job)
        earlier, upcoming, grades, ungraded = set(kept.saved), iter(blocks), {}, {}
        announce_next()
        for grade_plan, record in zip(grade_plans, records, strict=True):
            if "ungraded" in record:
                ungraded[grade_plan.name] = record["ungraded"]
            else:
                grades[grade_plan.name] = Grade(**record)
            announce_next()
        ungraded |= {plan.name: "the quick form leaves it out" for plan in protocol.grades if plan not in grade_plans}
        run_matches(
            base, [*players.values()], pairings, protocol.seed, matches.__setitem__, kept, on_match=announce_next
        )
        timing = {
            "job_seconds": round(sum(entry["seconds"] for entry in kept.saved.values()), 1),
            "wall_seconds": round(time.perf_counter() - started, 1),
            "jobs_from_earlier": len(earlier),
            "machine": f"{platform.machine()}, {os.cpu_count()} cores",
        }
        results = [
            Result(plan.part, plan.opponent, base.with_options(plan.options), _pairs_of(matches_of(plan)))
            for plan in protocol.matches
        ]
        talks = [match.figures["honesty"] for match in matches_of(protocol.honesty)]
        honesty = {side: figures for talk in talks for side, figures in zip(base.seat_names, talk, strict=True)}
        rating = _rate(protocol, results)
        card = Scorecard(first.name, base, version, quick, *rating, grades, results, honesty, timing, ungraded)
        if path is not None:
            write_atomically(path, json_text(card.as_json()))
    return card


def _pairing(block: Block, plan: MatchPlan, game: Game, player: Player, honesty: bool) -> Pairing:
    metrics = (
        game.part("metrics")(game, player.agent, block.size, honesty, samples=None, leak_games=0) if honesty else None
    )
    return Pairing(game, player, load_player(game, plan.opponent), block.size, block.seed, 0, 0, metrics, block.name)


class _TooSlowError(Exception):
    pass


class _TimeLimit:
    """Forecasts the time of a grade, once. The clock starts after the first calls, which may compile."""

    def __init__(self) -> None:
        self._start: tuple[float, int] | None = None
        self._has_passed = False

    def __call__(self, calls: int, most_calls: int) -> None:
        started, untimed = self._start = self._start or (time.perf_counter(), calls)
        if self._has_passed or calls <= untimed or (spent := time.perf_counter() - started) < TRIAL_SECONDS:
            return
        if (forecast := spent * most_calls / (calls - untimed)) > MOST_SECONDS:
            raise _TooSlowError(f"it could take {forecast / 3600:,.1f} hours. `dasolus solve --against` has no limit")
        self._has_passed = True


def _grade(game: Game, agent: Agent, samples: int, seed: int) -> Record:
    """Return the fields of a `Grade`, or why the agent is `ungraded`."""
    if not (samples or agent.has_probabilities):
        return {"ungraded": "the agent states no probabilities"}
    try:
        grade = grade_in_evaluation(agent, game, samples or None, seed, on_calls=None if samples else _TimeLimit())
    except _TooSlowError as error:
        return {"ungraded": str(error)}
    return vars(grade) if grade else {"ungraded": "the agent's actions do not fit its stated probabilities"}


def _pairs_of(blocks: list[Match]) -> Pairs:
    outcomes, returns, margins = (np.concatenate([each.pairs[field] for each in blocks], axis=1) for field in range(3))
    return Pairs(outcomes, returns, margins.astype(float), blocks[0].pairs.widest_margin)


def _rate(protocol: Protocol, results: list[Result]) -> tuple[Estimate | None, bool]:
    """Return the rating against the ladder, if there is one, and whether it is open-ended."""
    if not (rated := [result for result in results if result.part == RATED_PART]):
        return None, False
    shares = [result.pairs.scores[0] for result in rated]
    elo = rate_against(shares, [protocol.ladder[result.opponent] for result in rated], protocol.seed)
    return elo, any(all((each == extreme).all() for each in shares) for extreme in (0, 1))
