"""What the runs of a sweep reached."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...core.files import write_atomically
from ...core.json_files import json_text, wrap
from ...evaluation.comparisons import Comparison
from ...evaluation.exporting import csv_text
from ...evaluation.intervals import Estimate, plain_mean
from ..run_folder import read_metrics
from .plan import Plan

_FORMAT, _FORMAT_VERSION = "dasolus-sweep-results", 1


class Outcome(NamedTuple):
    run: Path
    seed: int
    figures: dict[str, float]  # From its last evaluation. Empty if it failed.
    error: str | None


class SettingResult(NamedTuple):
    values: dict[str, Any]
    outcomes: list[Outcome]

    @property
    def means(self) -> dict[str, Estimate]:
        """Across the seeds that finished."""
        finished = [outcome.figures for outcome in self.outcomes if outcome.error is None]
        names = dict.fromkeys(name for each in finished for name in each)
        return {name: across_seeds(name, [each[name] for each in finished if name in each]) for name in names}


@dataclass(frozen=True)
class Sweep:
    folder: Path
    settings: list[SettingResult]
    comparisons: list[Comparison] = field(default_factory=list)  # Of each later setting with the first.

    @classmethod
    def read(cls, folder: Path, plan: Plan, errors: Mapping[Path, str]) -> "Sweep":
        def outcome(run: Path, seed: int) -> Outcome:
            evaluated = [] if run in errors else [row for row in read_metrics(run) if any(map(is_strength, row))]
            last = evaluated[-1] if evaluated else {}
            return Outcome(run, seed, {name: last[name] for name in last if is_strength(name)}, errors.get(run))

        return cls(
            folder,
            [
                SettingResult(setting.values, [outcome(run, seed) for seed, run in setting.runs.items()])
                for setting in plan.settings(folder)
            ],
        )

    @property
    def outcomes(self) -> list[Outcome]:
        return [outcome for setting in self.settings for outcome in setting.outcomes]

    @property
    def figure_names(self) -> list[str]:
        return list(dict.fromkeys(name for outcome in self.outcomes for name in outcome.figures))

    def as_json(self) -> dict[str, Any]:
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
        write_atomically(self.folder / "results.json", json_text(self.as_json()))
        write_atomically(self.folder / "results.csv", csv_text(self._rows()))

    def _rows(self) -> Iterator[Sequence[object]]:
        names = self.figure_names
        yield "run", *self.settings[0].values, "seed", *names, "error"
        for setting in self.settings:
            values = [json.dumps(each) if isinstance(each, dict | list) else each for each in setting.values.values()]
            for run, seed, figures, error in setting.outcomes:
                yield self._within(run), *values, seed, *map(figures.get, names), error

    def _within(self, run: Path) -> str:
        return run.relative_to(self.folder).as_posix()


def is_strength(metric: str) -> bool:
    return metric == "exploitability" or metric.startswith("score/")


def across_seeds(metric: str, values: Sequence[float]) -> Estimate:
    """Student's interval, cut to the metric's range. One seed gives it no width."""
    highest = 1.0 if metric.startswith("score/") else np.inf
    return Estimate(*np.clip(plain_mean(np.array(values)), 0, highest).tolist())
