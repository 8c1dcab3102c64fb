"""Steps a second of a run on two workers, against one. It needs two idle cores."""

import argparse
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from dasolus.training import Callback, Run, train

from .common import Figure, measure

LEAST_RATIO, UNTIMED_UPDATES = 1.6, 2
CONFIGS = ("dubh_solus_ppo", "dubh_solus", "dubh_solus_rnad", "das", "das_rnad")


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


def steps_a_second(config: str, workers: int, seconds: float) -> float:
    overrides, meter = [f"workers={workers}", "evaluation={against: [], every_steps: 1e9}"], Speedometer(seconds)
    with tempfile.TemporaryDirectory() as folder:
        train(config, overrides, Path(folder), callbacks=meter)
    return meter.rate


def figures(config: str, seconds: float, rounds: int) -> Iterator[Figure]:
    """The two take turns, which spreads any drift in the machine's speed."""
    rates = [[steps_a_second(config, workers, seconds) for workers in (1, 2)] for _ in range(rounds)]
    one, two = map(median, zip(*rates, strict=True))
    yield Figure(f"{config}, steps a second on one worker", one)
    yield Figure(f"{config}, steps a second on two", two)
    yield Figure(f"{config}, ratio", two / one, least=LEAST_RATIO)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("configs", nargs="*", default=CONFIGS)
    parser.add_argument("--seconds", type=float, default=5, help="for each run")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    measure(figures(config, arguments.seconds, arguments.rounds) for config in arguments.configs)


if __name__ == "__main__":
    main()
