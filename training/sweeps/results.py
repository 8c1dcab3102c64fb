"""What the runs of a sweep reached."""

import codecs
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ...agents.checkpoints import list_checkpoints, read_description
from ...core.errors import InputError
from ...core.files import write_atomically
from ...core.json_files import json_text, wrap
from ...core.outputs import check_output_file, check_output_folder, starts_document
from ...evaluation.comparisons import Comparison
from ...evaluation.exporting import csv_text
from ...evaluation.intervals import Estimate
from ..config import read_without_code
from ..run_folder import CONFIG, METRICS, read_metrics
from .across_seeds import across_seeds, estimate_in, is_strength
from .plan import Plan

_FORMAT, _FORMAT_VERSION = "dasolus-sweep-results", 1
_JSON, _CSV = "results.json", "results.csv"


class Figures(dict[str, float]):
    """A run's figures by name. `estimates` has them with the intervals over their games."""

    estimates: dict[str, Estimate]
    widest_return: float  # In its game, and so the most that its exploitability can be.

    @classmethod
    def of(cls, row: Mapping[str, Any], widest_return: float = 1.0) -> "Figures":
        figures = cls({name: value for name, value in row.items() if is_strength(name)})
        figures.estimates = {name: estimate_in(row, name) for name in figures}
        figures.widest_return = widest_return
        return figures


class Outcome(NamedTuple):
    """What one run of a sweep reached.

    Attributes:
        run: Its folder.
        seed: Its seed.
        figures: The scores and exploitability of its last evaluation, by name. Empty if it failed.
        error: Why it failed, or None.
    """

    run: Path
    seed: int
    figures: Figures
    error: str | None


class SettingResult(NamedTuple):
    """The runs of one combination of values in a sweep.

    Attributes:
        values: By key, those that were varied.
        outcomes: One for each seed.
    """

    values: dict[str, Any]
    outcomes: list[Outcome]

    @property
    def means(self) -> dict[str, Estimate]:
        """Each figure's mean and interval, across the seeds that finished. One seed leaves the whole range."""
        finished = [outcome.figures for outcome in self.outcomes if outcome.error is None]
        return {
            name: across_seeds(
                name, [each.estimates[name] for each in finished if name in each], finished[0].widest_return
            )
            for name in dict.fromkeys(name for each in finished for name in each)
        }


@dataclass(frozen=True)
class Sweep:
    """The result of `sweep` or `resume_sweep`.

    Attributes:
        folder: Holds the runs, `results.json` and `results.csv`.
        settings: One for each combination of values.
        comparisons: Of each later setting with the first.
    """

    folder: Path
    settings: list[SettingResult]
    comparisons: list[Comparison] = field(default_factory=list)

    @classmethod
    def read(cls, folder: Path, plan: Plan, errors: Mapping[Path, str]) -> "Sweep":
        return cls(folder, [SettingResult(each.values, _outcomes(each.runs, errors)) for each in plan.settings(folder)])

    @property
    def outcomes(self) -> list[Outcome]:
        """Those of all the runs, setting by setting."""
        return [outcome for setting in self.settings for outcome in setting.outcomes]

    @property
    def figure_names(self) -> list[str]:
        """The names of the figures that any run has."""
        return list(dict.fromkeys(name for outcome in self.outcomes for name in outcome.figures))

    def as_json(self) -> dict[str, Any]:
        """Return the content of `results.json`, as a dict in the format `dasolus-sweep-results`."""
        settings = [
            {
                "values": setting.values,
                "means": {name: mean.as_json() for name, mean in setting.means.items()},
                "runs": [outcome._asdict() | {"run": self._within(outcome.run)} for outcome in setting.outcomes],
            }
            for setting in self.settings
        ]
        comparisons = [comparison.as_json() for comparison in self.comparisons]
        return wrap({"settings": settings, "comparisons": comparisons}, _FORMAT, _FORMAT_VERSION)

    def write(self) -> None:
        check_results_files(self.folder)
        write_atomically(self.folder / _JSON, json_text(self.as_json()))
        write_atomically(self.folder / _CSV, csv_text(self._rows()))

    def _rows(self) -> Iterator[Sequence[object]]:
        names = self.figure_names
        yield "run", *self.settings[0].values, "seed", *names, "error"
        for setting in self.settings:
            values = [json.dumps(each) if isinstance(each, dict | list) else each for each in setting.values.values()]
            for run, seed, figures, error in setting.outcomes:
                yield self._within(run), *values, seed, *map(figures.get, names), error

    def _within(self, run: Path) -> str:
        return run.relative_to(self.folder).as_posix()


def check_results_files(folder: Path) -> None:
    check_output_folder(folder)
    for name, is_ours in ((_JSON, _is_our_json), (_CSV, _is_our_csv)):
        try:
            check_output_file(folder / name, "a sweep's results", is_ours)
        except InputError:
            raise InputError(f"{folder / name} is not a sweep's results, so it is not replaced: move it away") from None


def saved_steps(run: Path) -> int:
    return max((read_description(latest).steps for latest in list_checkpoints(run)[-1:]), default=0)


def _outcomes(runs: Mapping[int, Path], errors: Mapping[Path, str]) -> list[Outcome]:
    """Read the runs of one setting. One that was extended past the others is no seed of it."""
    errors, figures, budgets = dict(errors), {}, {}
    for run in (run for run in runs.values() if run not in errors):
        try:
            config = read_without_code(run / CONFIG)
            figures[run] = Figures.of(_last_evaluation(run), config.make_game().widest_return)
            budgets[run] = config.total_steps
        except (InputError, OSError) as error:
            errors[run] = str(error)
    for run, budget in budgets.items():
        if budget > (least := min(budgets.values())):
            errors[run] = (
                f"it was extended to {budget:,} steps, and another seed has {least:,}: "
                "extend them all, or move it away to have that seed trained again"
            )
    return [
        Outcome(run, seed, Figures.of({}) if run in errors else figures[run], errors.get(run))
        for seed, run in runs.items()
    ]


def _is_our_json(start: bytes) -> bool:
    return starts_document([_FORMAT], start)


def _is_our_csv(start: bytes) -> bool:
    """By its header, of which `start` may hold only the beginning."""
    return bool(re.match(rb"run,((.*,)?seed,(.*,)?error\r?\n|.{4000,}\Z)", start.removeprefix(codecs.BOM_UTF8)))


def _last_evaluation(run: Path) -> dict[str, Any]:
    rows = read_metrics(run)
    logged, saved = rows[-1]["steps"] if rows else 0, saved_steps(run)
    if logged < saved:  # An earlier evaluation would pass for the last.
        raise InputError(f"{run / METRICS} ends after {logged:,} steps, though the run was saved after {saved:,}")
    last: dict[str, Any] = next((row for row in reversed(rows) if any(map(is_strength, row))), {})
    for name, value in last.items():
        if name.startswith(("score", "exploitability")) and not (
            isinstance(value, int | float) and math.isfinite(value)
        ):
            raise InputError(f"{run / METRICS} has a {name} that is not a number")
    return last
