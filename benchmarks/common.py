"""What the benchmark scripts share."""

import argparse
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from dasolus.agents.checkpoints import WEIGHTS, Description, write_checkpoint
from dasolus.evaluation.intervals import Estimate
from dasolus.training import Learner, read_metrics, resume, train

# No config, search weight or opponent was tuned on this seed.
REPORTING_SEED = 20_000
# `dubh_solus_ppo` in one process, with the games and the part of a minibatch that each of its two workers has.
ONE_WORKERS_SHARE = ("workers=1", "learner.num_envs=512", "learner.minibatch_size=1024")


class Figure(NamedTuple):
    name: str
    value: float | Estimate
    least: float = -np.inf
    most: float = np.inf
    is_change: bool = False  # One that is truly 0 would otherwise miss half the time, so it must be shown to.

    @property
    def missed(self) -> bool:
        if self.is_change and isinstance(self.value, Estimate):
            return self.value.high < self.least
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


def measure_chosen(description: str | None, *measures: Callable[[], Iterable[Figure]]) -> None:
    """Those that the command line names, on one thread."""
    by_name, parser = {each.__name__: each for each in measures}, argparse.ArgumentParser(description=description)
    parser.add_argument("targets", nargs="+", choices=list(by_name))
    torch.set_num_threads(1)
    measure(by_name[target]() for target in parser.parse_args().targets)


def trained(config: str, folder: Path, *overrides: str) -> Path:
    """Train, or finish a run that an earlier call began."""
    return resume(folder) if (folder / "run.json").exists() else train(config, overrides, folder)


def train_for(build: Callable[[], Learner], seconds: float, folder: Path) -> None:
    """Write a checkpoint after so much CPU time. The schedules follow the clock."""
    torch.set_num_threads(1)
    build().update()  # Loads the kernels, which is not learning.
    learner, start = build(), time.process_time()
    while (progress := (time.process_time() - start) / seconds) < 1:
        total = round(learner.steps / progress) if learner.steps else learner.config.total_steps
        learner.config = learner.config.model_copy(update={"total_steps": total})
        learner.update()
    about = Description(**learner.game.as_json(), network=learner.config.network, steps=learner.steps)
    write_checkpoint(folder, about, {WEIGHTS: learner.agent.network.state_dict()})


def training_seconds(folder: Path) -> float:
    return float(read_metrics(folder)[-1]["seconds"])


def _table_lines(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    yield f"| {' | '.join(headings)} |\n|{'---|' * len(headings)}"
    yield from (f"| {' | '.join(map(str, row))} |" for row in rows)


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(_table_lines(headings, rows))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, a row at a time."""
    for line in chain([""], _table_lines(headings, rows)):
        print(line, flush=True)
