"""A report's sections: the runs that play by one set of rules, and the results of their latest checkpoints."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ...agents.loading import load_for
from ...core.errors import InputError
from ...envs.game import Game
from ...evaluation.comparisons import Comparison, Seeds, compare_with_first
from ...evaluation.dubh_solus.honesty import LABELS
from ...evaluation.dubh_solus.metrics import DEFAULT_LISTENER
from ...evaluation.intervals import Estimate
from ...evaluation.report import Report, evaluate
from ...evaluation.round_robins import MAX_AGENTS, RoundRobin, round_robin
from ...evaluation.runner import AgentResults
from ...evaluation.seed_sets import Group, SavedRun
from ..sweeps.results import estimates_in
from .groups import Runs, differences, label_groups, read_groups

_MOST_RUNS_RATED = 12  # Past this, one run of each setting is rated, since matches grow as the square.


@dataclass
class Section:
    """The runs that play by one set of rules. `measure` fills in their results."""

    groups: list[Group]
    scores: dict[str, Report] = field(default_factory=dict)  # By the run's name, for those with a checkpoint.
    honesty: dict[str, Report] = field(default_factory=dict)  # Likewise, in a game with questions.
    cross_table: RoundRobin | None = None
    seed: int = 0
    against: dict[str, Any] = field(default_factory=dict)  # The opponents as the user gave them, by name.
    differences: list[dict[str, Any]] = field(default_factory=list)  # For each group, the values that set it apart.

    @property
    def runs(self) -> list[SavedRun]:
        return [run for group in self.groups for run in group.runs]

    @property
    def game(self) -> Game:
        return self.groups[0].runs[0].game

    @property
    def opponents(self) -> list[str]:
        return next(([match.opponent for match in report.matches] for report in self.scores.values()), [])

    @property
    def names(self) -> list[str]:
        """All of the users' text that a figure can show."""
        return [*(each.label for each in self.groups), *(run.name for run in self.runs), *self.opponents, *self.metrics]

    @cached_property
    def metrics(self) -> list[str]:
        """The names of the scores and exact figures that the runs logged."""
        return list(dict.fromkeys(name for run in self.runs for row in run.metrics for name in estimates_in(row)))

    @cached_property
    def settings(self) -> list[Seeds]:
        """Each setting that has a scored seed, with its seeds' results."""
        return [(group.label, seeds) for group in self.groups if (seeds := self.results(group.seeds))]

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """Of each later setting with the first."""
        return compare_with_first(self.settings, self.game, self.seed, self.opponents)

    def results(self, runs: list[SavedRun]) -> list[AgentResults]:
        return [self.scores[run.name].results(run.name) for run in runs if run.name in self.scores]

    def rated_name(self, run: str) -> str:
        """Return a run's name in the cross-table, where an opponent may have taken its own."""
        return (
            f"./{run}" if self.cross_table and run in self.opponents and f"./{run}" in self.cross_table.names else run
        )

    def talk(self, figure: str, seat: int) -> dict[str, Estimate]:
        """Return a figure of `Honesty` or of `Leaks` in a seat, for each run that has it."""
        measured = {name: (each.honesty if figure in LABELS else each.leaks)[0] for name, each in self.honesty.items()}
        return {name: found for name, by_seat in measured.items() if (found := getattr(by_seat[seat], figure, None))}

    def talk_figures(self, figures: Iterable[str]) -> list[str]:
        """Return those of these figures that any run has."""
        return [figure for figure in figures if self.talk(figure, 0) or self.talk(figure, 1)]

    def set_opponents(self, against: Sequence[Any], trust_code: bool) -> None:
        """Choose the opponents, and load everyone once, so that a mistake shows before any game."""
        for agent in against or self.game.parts.opponents:
            name = load_for(self.game, agent, trust_code=trust_code).name
            if (earlier := self.against.setdefault(name, agent)) is not agent and earlier != agent:
                raise InputError(f"two of the opponents are named {name!r}: give one of them another name")
        for checkpoint in filter(None, (run.checkpoint for run in self.runs)):
            load_for(self.game, checkpoint, trust_code=trust_code)

    def measure(self, games: int, seed: int, trust_code: bool, say: Callable[[str], None]) -> None:
        """Evaluate each run's latest checkpoint, and play a round robin."""
        self.seed, shared = seed, dict[str, Any](games=games, seed=seed, trust_code=trust_code)
        if not (rated := [run for run in self.runs if run.checkpoint]):
            return
        opponents = list(self.against.values())
        for run in rated:
            say(f"Scoring {run.name}")
            self.scores[run.name] = evaluate(run.checkpoint, opponents, exploitability=run.is_graded, **shared)
            if self.game.allows_questions and self.game.parts.metrics:
                self.honesty[run.name] = evaluate(
                    run.checkpoint, DEFAULT_LISTENER, honesty=True, exploitability=False, **shared
                )
        if len(rated) > _MOST_RUNS_RATED:
            saved = [[run for run in (*group.seeds, *group.runs) if run.checkpoint] for group in self.groups]
            rated = [each[0] for each in saved if each]
        agents = dict(list(self.against.items())[: MAX_AGENTS - len(rated)])
        anchor = list(agents)[-1]
        agents |= {f"./{run.name}" if run.name in agents else run.name: run.checkpoint for run in rated}
        say(f"Playing a round robin of {len(agents)} agents")
        is_graded = all(run.is_graded for run in rated)
        self.cross_table = round_robin(agents, anchor=anchor, progress=False, exploitability=is_graded, **shared)

    def as_json(self) -> dict[str, Any]:
        def about(run: SavedRun, group: Group) -> dict[str, Any]:
            talk = self.honesty[run.name].as_json()["results"][0] if run.name in self.honesty else {}
            return {
                "name": run.name,
                "folder": str(run.folder),
                "seed": run.config["seed"],
                "finished": run.finished,
                "repeats": group.repeats.get(run.name),
                "evaluation": self.scores[run.name].as_json() if run.name in self.scores else None,
                "honesty": talk.get("honesty"),
                "leaks": talk.get("leaks"),
            }

        return self.game.as_json() | {
            "settings": [
                {"label": group.label, "differences": own, "runs": [about(run, group) for run in group.runs]}
                for group, own in zip(self.groups, self.differences, strict=True)
            ],
            "comparisons": [comparison.as_json() for comparison in self.comparisons],
            "round_robin": self.cross_table and self.cross_table.as_json(),
        }


def read_sections(runs: Runs, trust_code: bool) -> tuple[list[Section], dict[str, str]]:
    """Read the runs into a section for each game and choice of its options. Also return the errors of damaged runs."""
    groups, left_out = read_groups(runs, trust_code)
    by_rules = defaultdict(list)
    for group in groups:
        by_rules[json.dumps(group.runs[0].game.as_json())].append(group)
    sections = [Section(own, differences=differences(own, trust_code)) for own in by_rules.values()]
    for section in sections:
        label_groups(section.groups, section.differences)
    return sections, left_out
