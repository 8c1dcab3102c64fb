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
from ...core.outputs import check_output_file, check_output_folder
from ...evaluation.comparisons import Comparison
from ...evaluation.exporting import csv_text
from ...evaluation.intervals import Estimate
from ..run_folder import METRICS, read_metrics
from .across_seeds import across_seeds, estimate_in, is_strength
from .plan import Plan

_FORMAT, _FORMAT_VERSION = "dasolus-sweep-results", 1
_JSON, _CSV = "results.json", "results.csv"


class Figures(dict[str, float]):
    """A run's figures by name. `estimates` has them with the intervals over their games."""

    estimates: dict[str, Estimate]

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> "Figures":
        figures = cls({name: value for name, value in row.items() if is_strength(name)})
        figures.estimates = {name: estimate_in(row, name) for name in figures}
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
        """Each figure's mean and interval, across the seeds that finished."""
        finished = [outcome.figures.estimates for outcome in self.outcomes if outcome.error is None]
        names = dict.fromkeys(name for each in finished for name in each)
        return {name: across_seeds(name, [each[name] for each in finished if name in each]) for name in names}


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
        def outcome(run: Path, seed: int) -> Outcome:
            try:
                return Outcome(run, seed, Figures.of({} if run in errors else _last_evaluation(run)), errors.get(run))
            except (InputError, OSError) as error:
                return Outcome(run, seed, Figures.of({}), str(error))

        return cls(
            folder,
            [
                SettingResult(setting.values, [outcome(run, seed) for seed, run in setting.runs.items()])
                for setting in plan.settings(folder)
            ],
        )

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


def _is_our_json(start: bytes) -> bool:
    return f'"{_FORMAT}"'.encode() in start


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
