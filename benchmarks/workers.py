"""Steps a second of a run on two workers, against one, and against two separate runs. It needs two idle cores."""

import argparse
import multiprocessing
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from dasolus.training import Callback, Run, train

from .common import Figure, measure

LEAST_RATIO, UNTIMED_UPDATES = 1.6, 2
CONFIGS = ("dubh_solus_ppo", "das")


class Speedometer(Callback):
    """Stops the run after so many seconds. The first updates load kernels, and are left out."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.marks: list[tuple[float, int]] = []

    def on_update(self, run: Run, metrics: dict[str, float]) -> None:
        self.marks.append((time.perf_counter(), run.learner.steps))
        if len(self.marks) > UNTIMED_UPDATES and self.marks[-1][0] - self.marks[UNTIMED_UPDATES - 1][0] > self.seconds:
            run.stop()

    @property
    def rate(self) -> float:
        (start, first), (end, last) = self.marks[UNTIMED_UPDATES - 1], self.marks[-1]
        return (last - first) / (end - start)


def steps_a_second(config: str, seconds: float, workers: int) -> float:
    (name, *overrides), meter = config.split(), Speedometer(seconds)
    overrides += [f"workers={workers}", "evaluation={against: [], every_steps: 1e9}"]
    with tempfile.TemporaryDirectory() as folder:
        train(name, overrides, Path(folder), callbacks=meter)
    return meter.rate


def figures(config: str, seconds: float, rounds: int) -> Iterator[Figure]:
    """Each ratio is taken within a round, since a shared machine's speed drifts."""
    rate = partial(steps_a_second, config, seconds)
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(partial(steps_a_second, config, 0), (1, 1)))  # Both are now ready to start together.
        one, two, separate = np.array([[rate(1), rate(2), sum(pool.map(rate, (1, 1)))] for _ in range(rounds)]).T
    yield Figure(f"{config}, steps a second on one worker", np.median(one))
    yield Figure(f"{config}, gain from two separate runs", np.median(separate / one))
    yield Figure(f"{config}, gain from two workers", np.median(two / one), least=LEAST_RATIO)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("configs", nargs="*", default=CONFIGS, help="each with any overrides, in one argument")
    parser.add_argument("--seconds", type=float, default=3, help="for each run")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    measure(figures(config, arguments.seconds, arguments.rounds) for config in arguments.configs)


if __name__ == "__main__":
    main()
