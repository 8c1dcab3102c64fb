"""The benchmark: it runs a protocol, and gives a scorecard."""

import os
import platform
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial, reduce
from importlib import metadata
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from ..agents.base import Agent
from ..agents.chat.agent import ChatAgent, Usage, calls_allowed, chat_agent_in, keeping_replies
from ..agents.rosters import members_of
from ..agents.user_agents import name_of
from ..core.console import say
from ..core.errors import InputError
from ..core.files import json_text, user_path, wrap, write_atomically
from ..core.tables import Part, Table, Tabular
from ..envs.game import Game
from ..envs.registry import make_game
from ..envs.text import PromptSettings
from .dubh_solus.honesty import Honesty, honesty_table
from .exact import calls_to_grade, grade_in_evaluation, has_stated_policy
from .exporting import check_results_file
from .grades import FIGURES, Grade
from .intervals import Estimate
from .matches import Match, Pairs, Tally, forfeit_tables, usage_tables
from .pairings import Pairing, Player, load_player, usage_of
from .progress import Job, ProgressFile, Record, identity_of, key_of, open_progress
from .protocols import RATED_PART, Block, GradePlan, MatchPlan, Protocol, jobs_of, protocol_for
from .ratings import rate_against
from .runner import calls_to_play, load_agents, run_matches

FORMAT, FORMAT_VERSION = "dasolus-scorecard", 1
# A grade that is never sampled is given up after the trial, if at that pace it could take longer than the limit.
TRIAL_SECONDS, MOST_SECONDS = 120.0, 7200.0
_PARTS = {
    "even": "Even deals",
    "deck": "The deck's deals",
    "glas": "Glas, even deals",
    "plays": "Named plays",
    "small": "The small scenario",
}


class Result(NamedTuple):
    part: str
    opponent: str
    game: Game
    pairs: Pairs

    def __repr__(self) -> str:
        tally = self.pairs.tally()
        return f"<{self.part}, against {self.opponent}: score {tally.score} in {tally.games:,} games>"


@dataclass(frozen=True, repr=False)
class Scorecard(Tabular):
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
        language_model: If it is one, its `budget` of calls, its `usage` and its `settings`. It then has no `elo`,
            and its headline is `overall`.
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
    language_model: dict[str, Any] | None = None

    @property
    def plan(self) -> Protocol:
        return protocol_for(self.game, self.version, self.language_model is not None)

    @property
    def protocol(self) -> str:
        """The name to cite."""
        form = " for language models" * (self.language_model is not None) + " (quick)" * self.quick
        return f"Dasolus benchmark v{self.version}{form}, {self.game.env_id}"

    @property
    def exploitability(self) -> float | None:
        """The headline in Das: exploitability in the standard game. None in Dubh Solus: see `grades`."""
        return next(iter(self.grades.values())).value if self.grades and self.elo is None and not self.honesty else None

    @property
    def overall(self) -> Tally:
        """The results of all its matches together."""
        return Pairs.joined([result.pairs for result in self.results]).tally()

    def display(self) -> Iterator[Part]:
        yield f"{self.agent} by the {self.protocol}"
        if self.exploitability is not None:
            rows = [
                [name.replace("_", " ").capitalize(), f"{grade.value:.4f}", "sampled" if grade.samples else "exact"]
                for name, grade in self.grades.items()
            ]
            yield Table(["Tribe or seals", "Exploitability", ""], rows, (1,))
        for part, results in groupby(self.results, lambda result: result.part):
            rows = []
            for result in results:
                tally, twice = result.pairs.tally(), result.pairs.won_both_seats()
                games, both_seats = tally.games, f"{twice.agent:.0%}, {twice.opponent:.0%}"
                rows.append([result.opponent, f"{games:,}", str(tally.score), tally.margin.signed(1), both_seats])
            yield Table([_PARTS[part], "Games", "Score [95% interval]", "Mean margin", "Won, lost both"], rows, (1, 4))
        if model := self.language_model:
            yield from forfeit_tables(
                {each.opponent: each.pairs.tally() for each in self.results} | {"All": self.overall}
            )
            yield from usage_tables({f"Budget of {model['budget']:,}": Usage(**model["usage"])})
        if (talk := self.plan.honesty) is not None:
            yield honesty_table(talk.opponent, self.honesty)
        if self.elo is not None:
            yield f"Elo on even deals, with greedy at 0: {self.elo.signed(0)}"
        if self.open_ended:
            yield "One side took every point, so the true rating may lie any way further out."
        if self.exploitability is not None:
            yield f"Exploitability in standard Das: {self.exploitability:.4f} ({next(iter(self.grades.values())).note})"
        elif self.grades:
            rows = [
                [name, *(f"{grade.figures[figure]:z.4f}" if figure in grade.figures else "-" for figure in FIGURES)]
                for name, grade in self.grades.items()
            ]
            yield Table(["Exact evaluation", *FIGURES.values()], rows, (1, 2, 3))
        if model:
            yield f"Score over all {self.overall.games:,} games: {self.overall.score}"
        yield from (f"No exploitability in {name}: {reason}." for name, reason in self.ungraded.items())

    @property
    def tables(self) -> list[Table]:
        """A table of its rating, if it has one, and then those that it shows."""
        rows = [[self.agent, self.elo.signed(0) + " (open-ended)" * self.open_ended]] if self.elo else []
        return [Table(["Agent", "Elo on even deals [95% interval]"], rows)] * len(rows) + super().tables

    def as_json(self) -> dict[str, Any]:
        """Return the scorecard as a dict in the format `dasolus-scorecard`."""
        protocol = self.plan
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
        if self.exploitability is not None:
            document["exploitability"] = self.exploitability
        if self.language_model is not None:
            document |= {"overall": self.overall.as_json(), "language_model": self.language_model}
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
        agent: Anything that `load` takes. It plays by the protocol's options. A language model has a shorter protocol,
            within its `max_calls` or else 10,000 calls.
        game: `"das"` or `"dubh_solus"`. It may be left out where an agent settles it.
        quick: Play far fewer games: for a look, and not for a paper.
        version: The protocol's version. In Dubh Solus, 2 adds exploitability in two scenarios, and two opponents.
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
    base, quick, is_chat = make_game(settled.lookup_name), bool(quick), chat_agent_in(first.agent) is not None
    protocol = protocol_for(base, version, is_chat)
    blocks, settings = list(jobs_of(protocol, quick)), (identity_of(first), base.env_id, version, quick)
    games = {block.name: base.with_options(block.plan.options) for block in blocks}
    # Now, in case a run saves another checkpoint meanwhile, and under each choice of options, which a factory may read.
    players = _players(agent, list(games.values()), is_chat, trust_code)
    pairings = [
        _pairing(block, plan, played := games[block.name], players[played.options], protocol)
        for block in blocks
        if isinstance(plan := block.plan, MatchPlan)
    ]
    own, matches = pairings[0].agent.agent, dict[int, Match]()
    spent, chat, ungraded = usage_of(own), chat_agent_in(own), {}
    grade_plans = [block.plan for block in blocks if isinstance(block.plan, GradePlan)]
    if chat:
        budget, ungraded = calls_allowed(chat), _state_calls(chat, grade_plans, pairings, players)
        blocks = [block for block in blocks if not (isinstance(block.plan, GradePlan) and block.plan.name in ungraded)]
        grade_plans = [plan for plan in grade_plans if plan.name not in ungraded]
    graded = len(grade_plans)

    def grading_job(index: int) -> Job:
        name, _, samples, seed = blocks[index]
        return partial(_grade, played := games[name], players[played.options].new_agent(seed), samples, seed)

    def announce_next(*_: object) -> None:
        if (block := next(upcoming, None)) and on_job and block.name not in earlier:
            on_job(block.name, len(kept.saved), len(blocks))

    def matches_of(plan: MatchPlan | None) -> list[Match]:
        return [match for index, match in matches.items() if blocks[graded + index].plan is plan]

    is_named = all(isinstance(each, str | os.PathLike) for each in members_of(agent))
    default: ProgressFile = is_named and Path("runs", f"benchmark-{key_of(settings)}.progress")
    with (
        open_progress(settings, [first], default if progress is True else progress or False, same_agents, ray) as kept,
        keeping_replies([own], ("benchmark", base.env_id, quick)),
        _within_budget(chat),
    ):
        records = kept.run([block.name for block in blocks[:graded]], grading_job)
        earlier, upcoming, grades = set(kept.saved), iter(blocks), {}
        announce_next()
        for grade_plan, record in zip(grade_plans, records, strict=True):
            if "ungraded" in record:
                ungraded[grade_plan.name] = record["ungraded"]
            else:
                grades[grade_plan.name] = Grade(**record)
            announce_next()
        for left_out in (plan for plan in protocol.grades if plan not in grade_plans):
            ungraded.setdefault(left_out.name, "the quick form leaves it out")
        collect, everyone = matches.__setitem__, [*players.values()]
        run_matches(base, everyone, pairings, protocol.seed, collect, kept, on_match=announce_next, forecast=False)
        timing = {
            "job_seconds": round(sum(entry["seconds"] for entry in kept.saved.values()), 1),
            "wall_seconds": round(time.perf_counter() - started, 1),
            "jobs_from_earlier": len(earlier),
            "machine": f"{platform.machine()}, {os.cpu_count()} cores",
        }
        results = [
            Result(plan.part, plan.opponent, parts[0].game, Pairs.joined([match.pairs for match in parts]))
            for plan in protocol.matches
            for parts in [matches_of(plan)]
        ]
        talks = [match.figures["honesty"] for match in matches_of(protocol.honesty)]
        honesty = {side: figures for talk in talks for side, figures in zip(base.seat_names, talk, strict=True)}
        rating = _rate(protocol, results)
        played_out = [match for plan in protocol.matches for match in matches_of(plan)]
        model = _about_model(chat, budget, usage_of(own).plus(spent, -1), played_out) if chat else None
        card = Scorecard(first.name, base, version, quick, *rating, grades, results, honesty, timing, ungraded, model)
        if path is not None:
            write_atomically(path, json_text(card.as_json()))
    return card


def _players(agent: Any, games: list[Game], is_chat: bool, trust_code: bool) -> dict[Any, Player]:
    """Load the agent under each choice of options. A language model's copies share one budget, and its counts."""
    players = dict[Any, Player]()
    for options, game in {each.options: each for each in games}.items():
        players[options] = load_player(game, agent, 0, trust_code)
        agent = players[options].agent if is_chat else agent
    return players


def _pairing(block: Block, plan: MatchPlan, game: Game, player: Player, protocol: Protocol) -> Pairing:
    metrics = None
    if plan is protocol.honesty:
        metrics = game.part("metrics")(game, player.agent, block.size, True, protocol.honesty_samples, leak_games=0)
    return Pairing(game, player, load_player(game, plan.opponent), block.size, block.seed, 0, 0, metrics, block.name)


def _state_calls(
    chat: ChatAgent, plans: list[GradePlan], pairings: list[Pairing], players: dict[Any, Player]
) -> dict[str, str]:
    """Say what the protocol can cost a language model. Return each grade that its budget leaves out, and why."""
    player, budget, tries, ungraded = pairings[0].agent, calls_allowed(chat), 1 + chat.settings.retries, {}
    calls = tries * sum(calls_to_play(player, pairings))
    for plan in plans:
        game = make_game(chat.game.lookup_name, plan.options)
        if calls + (more := calls_to_grade(players[game.options].agent, game, None)) <= budget:
            calls += more
        else:
            ungraded[plan.name] = f"it could take {more:,} calls, and needs a max_calls of {calls + more:,.0f}"
    cost = f"the benchmark can take about {calls:,.0f} calls{' with every retry' * (tries > 1)}"
    if calls > budget:
        raise InputError(f"{cost}, and the budget of {player.name} is {budget:,}: give it a larger max_calls")
    say(f"{player.name}: {cost}, and its budget is {budget:,}.", errors=True)
    return ungraded


@contextmanager
def _within_budget(chat: ChatAgent | None) -> Iterator[None]:
    """Hold a language model without `max_calls` to the budget that was stated."""
    if chat is None or chat.service.max_calls is not None:
        yield
        return
    chat.service.max_calls = chat.usage.calls + calls_allowed(chat)
    try:
        yield
    finally:
        chat.service.max_calls = None


def _about_model(chat: ChatAgent, budget: int, spent: Usage, matches: list[Match]) -> dict[str, Any]:
    """Describe a language model. Its calls and tokens are this run's, and its replies those of the scored games."""
    paid = {name: getattr(spent, name) for name in ("calls", "prompt_tokens", "completion_tokens")}
    usage = reduce(Usage.plus, (match.usage[0] for match in matches))._replace(**paid)
    settings = chat.settings.model_dump(include={*PromptSettings.model_fields, "constrained"}) | chat.model_settings
    settings["prompt"] = settings["prompt"] and name_of(settings["prompt"])
    return {"budget": budget, "usage": usage._asdict(), "settings": settings}


class _TooSlowError(Exception):
    pass


class _TimeLimit:
    """Forecasts the time of an exact evaluation, once. The clock starts after the first calls, which may compile."""

    def __init__(self) -> None:
        self._start: tuple[float, int] | None = None
        self._has_passed = False

    def __call__(self, calls: int, most_calls: int) -> None:
        started, untimed = self._start = self._start or (time.perf_counter(), calls)
        if self._has_passed or calls <= untimed or (spent := time.perf_counter() - started) < TRIAL_SECONDS:
            return
        if (forecast := spent * most_calls / (calls - untimed)) > MOST_SECONDS:
            raise _TooSlowError(f"it could take {forecast / 3600:,.1f} hours, and only the benchmark has a limit")
        self._has_passed = True


def _grade(game: Game, agent: Agent, samples: int, seed: int) -> Record:
    """Return the fields of a `Grade`, or why the agent is `ungraded`."""
    if not (samples or has_stated_policy(agent)):
        return {"ungraded": "the agent states no probabilities"}
    try:
        limit = None if samples or chat_agent_in(agent) else _TimeLimit()  # A language model has its budget instead.
        grade = grade_in_evaluation(agent, game, samples or None, seed, on_calls=limit)
    except _TooSlowError as error:
        return {"ungraded": str(error)}
    return vars(grade) if grade else {"ungraded": "the agent's actions do not fit its stated probabilities"}


def _rate(protocol: Protocol, results: list[Result]) -> tuple[Estimate | None, bool]:
    """Return the rating against the ladder, if there is one, and whether it is open-ended."""
    if not (rated := [result for result in results if result.part == RATED_PART]):
        return None, False
    shares = [result.pairs.scores[0] for result in rated]
    elo = rate_against(shares, [protocol.ladder[result.opponent] for result in rated], protocol.seed)
    return elo, any(all((each == extreme).all() for each in shares) for extreme in (0, 1))
