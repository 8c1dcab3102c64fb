"""The games that a report plays with each run's latest checkpoint."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ...agents.loading import default_opponents, load_for
from ...envs.game import Game
from ...evaluation.comparisons import Comparison, Entrant, compare_with_first
from ...evaluation.dubh_solus.honesty import LABELS, Honesty
from ...evaluation.dubh_solus.leaks import Leaks
from ...evaluation.intervals import Estimate
from ...evaluation.report import DEFAULT_LISTENER, Report, evaluate
from ...evaluation.round_robins import MAX_AGENTS, RoundRobin, round_robin
from ..config_v1 import with_released_keys
from .runs import Group, Run, strength_metrics

_MOST_RUNS_RATED = 12  # Past this, one run of each setting is rated, since matches grow as the square.

TALK_LABELS = LABELS | {"moves": "Bits revealed by its moves"}


@dataclass(frozen=True)
class Section:
    """All that is known of the runs that play by one set of rules."""

    game: Game
    groups: list[Group]
    scores: dict[str, Report]  # By the run's name. One without a checkpoint has no entry.
    honesty: dict[str, tuple[Honesty, Honesty]]  # Likewise, in Dubh Solus with questions.
    cross_table: RoundRobin | None
    leaks: dict[str, tuple[Leaks | None, Leaks | None]]  # For the same runs as `honesty`.

    @property
    def runs(self) -> list[Run]:
        return [run for group in self.groups for run in group.runs]

    @property
    def opponents(self) -> list[str]:
        return next(([match.opponent for match in report.matches] for report in self.scores.values()), [])

    @property
    def names(self) -> list[str]:
        """All of the users' text that a figure can show."""
        labels = [group.label for group in self.groups]
        return [*labels, *(run.name for run in self.runs), *self.opponents, *strength_metrics(self.groups)]

    @property
    def seed(self) -> int:
        return next((report.seed for report in self.scores.values()), 0)

    @cached_property
    def entrants(self) -> list[tuple[str, list[Entrant]]]:
        """Each setting that has a finished run with a checkpoint, with its seeds' games."""
        return [(group.label, seeds) for group in self.groups if (seeds := self.entrants_of(group.seeds))]

    def entrants_of(self, runs: list[Run]) -> list[Entrant]:
        """The games behind `scores`, for those of the runs that have a checkpoint."""
        return [Entrant.of_report(run.name, self.scores[run.name]) for run in runs if run.name in self.scores]

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """Of each later setting with the first."""
        return compare_with_first(self.entrants, self.game, self.seed, self.opponents)

    def rated_name(self, run: str) -> str:
        """A run's name in the cross-table, where an opponent may have taken its own."""
        is_taken = run in self.opponents and self.cross_table is not None and f"./{run}" in self.cross_table.names
        return f"./{run}" if is_taken else run

    def scores_against(self, opponent: int) -> dict[str, Estimate]:
        return {name: report.matches[opponent].overall.score for name, report in self.scores.items()}

    def talk(self, figure: str, seat: int) -> dict[str, Estimate]:
        measured = self.honesty if figure in LABELS else self.leaks
        figures = {name: getattr(by_seat[seat], figure, None) for name, by_seat in measured.items()}
        return {name: estimate for name, estimate in figures.items() if estimate is not None}

    @property
    def talk_figures(self) -> list[str]:
        return [figure for figure in TALK_LABELS if self.talk(figure, 0) or self.talk(figure, 1)]

    def as_json(self) -> dict[str, Any]:
        def about(run: Run, group: Group) -> dict[str, Any]:
            report, talk, leaks = self.scores.get(run.name), self.honesty.get(run.name), self.leaks.get(run.name)
            return {
                "name": run.name,
                "folder": str(run.folder),
                "seed": run.config.seed,
                "finished": run.finished,
                "repeats": group.repeats.get(run.name),
                "evaluation": report and report.as_json(),
                "honesty": talk and {"bright": talk[0].as_json(), "dark": talk[1].as_json()},
                "leaks": leaks
                and {side: each and each.as_json() for side, each in zip(self.game.seat_names, leaks, strict=True)},
            }

        return {
            **self.game.as_json(),
            "settings": [
                {
                    "label": group.label,
                    "differences": with_released_keys(group.differences),
                    "runs": [about(run, group) for run in group.runs],
                }
                for group in self.groups
            ],
            "comparisons": [comparison.as_json() for comparison in self.comparisons],
            "round_robin": self.cross_table and self.cross_table.as_json(),
        }


def opponents_for(game: Game, runs: list[Run], against: Sequence[str] | None, trust_code: bool) -> list[str]:
    """Everyone is loaded once here, so that a mistake shows before any game is played."""
    names = list(dict.fromkeys(against or default_opponents(game.lookup_name)))
    for agent in [*names, *(run.checkpoint for run in runs if run.checkpoint)]:
        load_for(game, agent, trust_code=trust_code)
    return names


def measure(
    groups: list[Group], opponents: list[str], games: int, seed: int, trust_code: bool, say: Callable[[str], None]
) -> Section:
    game = groups[0].runs[0].config.make_game()
    shared: dict[str, Any] = {"games": games, "seed": seed, "trust_code": trust_code}
    for group in groups:
        for name, counted in group.repeats.items():
            say(f"{name} has the seed or the weights of {counted}, so it does not count as another seed")
        for run in (run for run in group.distinct if not run.finished):
            say(f"{run.name} has trained {run.steps:,} of {run.config.total_steps:,} steps, so it is not yet a seed")
    runs, scores, honesty, leaks = [run for group in groups for run in group.runs if run.checkpoint], {}, {}, {}
    for run in runs:
        say(f"Scoring {run.name}")
        scores[run.name] = evaluate(run.checkpoint, opponents, **shared)
        if game.allows_questions:
            talk = evaluate(run.checkpoint, DEFAULT_LISTENER, honesty=True, **shared)
            honesty[run.name], leaks[run.name] = talk.honesty[0], talk.leaks[0]
    if not runs:
        return Section(game, groups, scores, honesty, None, leaks)
    saved = [[run for run in (*group.seeds, *group.runs) if run.checkpoint] for group in groups]
    rated = runs if len(runs) <= _MOST_RUNS_RATED else [each[0] for each in saved if each]
    field: dict[str, Any] = {name: name for name in opponents[: MAX_AGENTS - len(rated)]}
    anchor = list(field)[-1]
    field |= {f"./{run.name}" if run.name in field else run.name: run.checkpoint for run in rated}
    say(f"Playing a round robin of {len(field)} agents")
    return Section(game, groups, scores, honesty, round_robin(field, anchor=anchor, progress=False, **shared), leaks)
