"""What the benchmark scripts share."""

import sys
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dasolus.evaluation.intervals import Estimate
from dasolus.training import read_metrics, resume, train

# No config, search weight or opponent was tuned on this seed.
REPORTING_SEED = 20_000


class Figure(NamedTuple):
    name: str
    value: float | Estimate
    least: float = -np.inf
    most: float = np.inf

    @property
    def missed(self) -> bool:
        return not self.least <= (self.value.mean if isinstance(self.value, Estimate) else self.value) <= self.most

    def __str__(self) -> str:
        value = self.value if isinstance(self.value, Estimate) else f"{self.value:.3f}"
        bounds = [
            f" (at {end} {bound})" for end, bound in (("least", self.least), ("most", self.most)) if np.isfinite(bound)
        ]
        return f"{self.name}: {value}{''.join(bounds)}{' MISSED' * self.missed}"


def measure(groups: Iterable[Iterable[Figure]]) -> None:
    """Print figures as they come, and exit with a failure if any misses its target."""
    missed = False
    for figure in chain.from_iterable(groups):
        print(figure, flush=True)
        missed |= figure.missed
    sys.exit(missed)


def trained(config: str, folder: Path, *overrides: str) -> Path:
    """Train, or finish a run that an earlier call began."""
    return resume(folder) if (folder / "run.json").exists() else train(config, overrides, folder)


def training_seconds(folder: Path) -> float:
    return float(read_metrics(folder)[-1]["seconds"])


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [f"| {' | '.join(map(str, row))} |" for row in (headings, *rows)]
    return "\n".join([lines[0], f"|{'---|' * len(headings)}", *lines[1:]])
