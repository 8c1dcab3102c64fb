"""A report's sections: the runs that play by one set of rules, and the results of their latest checkpoints."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ...agents.loading import load_for
from ...core.errors import InputError
from ...core.files import user_path
from ...envs.game import Game
from ...evaluation.comparisons import Comparison, Seeds, compare_with_first
from ...evaluation.dubh_solus.honesty import LABELS
from ...evaluation.dubh_solus.metrics import DEFAULT_LISTENER
from ...evaluation.intervals import Estimate
from ...evaluation.report import Report, evaluate
from ...evaluation.round_robins import MAX_AGENTS, RoundRobin, round_robin
from ...evaluation.runner import AgentResults
from ...evaluation.seed_sets import Group, SavedRun, group_by_setting, run_folders, varied_keys
from ..sweeps.results import estimates_in, read_run

MAX_RUNS, MAX_SETTINGS = 1000, 64
_MAX_DEPTH, _LONGEST_LABEL = 3, 60
_MOST_RUNS_RATED = 12  # Past this, one run of each setting is rated, since matches grow as the square.

TALK_LABELS = LABELS | {"moves": "Bits revealed by its moves"}


@dataclass
class Section:
    """The runs that play by one set of rules. `measure` fills in their results."""

    groups: list[Group]
    scores: dict[str, Report] = field(default_factory=dict)  # By the run's name, for those with a checkpoint.
    honesty: dict[str, Report] = field(default_factory=dict)  # Likewise, in a game with questions.
    cross_table: RoundRobin | None = None
    seed: int = 0
    against: list[str] = field(default_factory=list)  # The opponents, as the user gave them.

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
    def differences(self) -> list[dict[str, Any]]:
        """For each group, the values that set it apart from the others."""
        varied = varied_keys(self.groups)
        return [{key: group.runs[0].setting.get(key) for key in varied} for group in self.groups]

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
        """Return one of `TALK_LABELS` in a seat, for each run that has it."""
        measured = {name: (each.honesty if figure in LABELS else each.leaks)[0] for name, each in self.honesty.items()}
        return {name: found for name, by_seat in measured.items() if (found := getattr(by_seat[seat], figure, None))}

    @property
    def talk_figures(self) -> list[str]:
        return [figure for figure in TALK_LABELS if self.talk(figure, 0) or self.talk(figure, 1)]

    def set_opponents(self, against: Sequence[str] | None, trust_code: bool) -> None:
        """Choose the opponents, and load everyone once, so that a mistake shows before any game."""
        self.against = list(dict.fromkeys(against or self.game.parts.opponents))
        for agent in [*self.against, *(run.checkpoint for run in self.runs if run.checkpoint)]:
            load_for(self.game, agent, trust_code=trust_code)

    def measure(self, games: int, seed: int, trust_code: bool, say: Callable[[str], None]) -> None:
        """Evaluate each run's latest checkpoint, and play a round robin."""
        self.seed, shared = seed, dict[str, Any](games=games, seed=seed, trust_code=trust_code)
        for group in self.groups:
            for name, counted in group.repeats.items():
                say(f"{name} has the seed or the weights of {counted}, so it does not count as another seed")
            for run in (run for run in group.distinct if not run.finished):
                total = run.config["total_steps"]
                say(f"{run.name} has trained {run.steps:,} of {total:,} steps, so it is not yet a seed")
        if not (rated := [run for run in self.runs if run.checkpoint]):
            return
        for run in rated:
            say(f"Scoring {run.name}")
            self.scores[run.name] = evaluate(run.checkpoint, self.against, exploitability=run.is_graded, **shared)
            if self.game.allows_questions and self.game.parts.metrics:
                self.honesty[run.name] = evaluate(
                    run.checkpoint, DEFAULT_LISTENER, honesty=True, exploitability=False, **shared
                )
        if len(rated) > _MOST_RUNS_RATED:
            saved = [[run for run in (*group.seeds, *group.runs) if run.checkpoint] for group in self.groups]
            rated = [each[0] for each in saved if each]
        agents: dict[str, Any] = {name: name for name in self.against[: MAX_AGENTS - len(rated)]}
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


def read_sections(paths: Iterable[str | os.PathLike[str]], trust_code: bool) -> tuple[list[Section], dict[str, str]]:
    """Read the runs at or under the paths, into a section for each game and choice of its options.

    Also returns the error of each damaged run, by its name. That of a run which is itself one of the paths is raised.
    """
    given, found = list(map(user_path, paths)), dict[Path, Path]()
    for path in given:
        if not (folders := list(run_folders(path, _MAX_DEPTH))):
            raise InputError(f"{path} is not a run folder, and has none in it")
        found |= {real: folder for folder in folders if (real := folder.resolve()) not in found}
    if not 1 <= len(found) <= MAX_RUNS:
        raise InputError(f"a report takes from 1 to {MAX_RUNS:,} runs, not {len(found):,}")
    shared, named = os.path.commonpath([real.parent for real in found]), {path.resolve() for path in given}
    by_rules, left_out = defaultdict(list), {}
    for real, folder in found.items():
        name = real.relative_to(shared).as_posix()
        try:
            run = replace(read_run(folder, trust_code), name=name)
            by_rules[json.dumps(run.game.as_json())].append(run)
        except InputError as error:
            if real in named:
                raise
            left_out[name] = str(error)
    if not by_rules:
        raise InputError(next(iter(left_out.values())))
    return list(map(_section_of, by_rules.values())), left_out


def _section_of(runs: list[SavedRun]) -> Section:
    """Group the runs, and label each group by what sets it apart if that is short, or else by its folder."""
    section = Section(groups := group_by_setting(runs))
    if len(groups) > MAX_SETTINGS:
        raise InputError(f"a report compares up to {MAX_SETTINGS} settings of one game, not {len(groups)}")
    labels = [", ".join(f"{key}={value}" for key, value in each.items()) for each in section.differences]
    if not 0 < max(map(len, labels)) <= _LONGEST_LABEL or all(len(group.distinct) == 1 for group in groups):
        stems = [os.path.commonpath([run.name for run in group.distinct]) for group in groups]
        labels = [
            stem if stem and stems.count(stem) == 1 else f"{group.distinct[0].name} and {len(group.distinct) - 1} more"
            for stem, group in zip(stems, groups, strict=True)
        ]
    for group, label in zip(groups, labels, strict=True):
        group.label = label
    return section
