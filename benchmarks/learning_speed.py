"""How long the built-in learner and SB3 take to reach a score against `greedy` on even deals. It needs idle cores."""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from dasolus.evaluation import evaluate
from dasolus.evaluation.intervals import Estimate
from dasolus.training import Callback, Run, train

from .common import REPORTING_SEED, markdown_table

SCORE, MOST_RATIO = 0.85, 1 / 3
GAMES, SCREENING_GAMES, NEAR, FAR = 600, 100, 0.05, 0.2
# The gaps between checks grow with the steps, so that fast and slow learners are timed as finely.
FIRST_CHECK, GROWTH, GROWTH_WHILE_FAR = 50_000, 1.1, 1.4
# A config and its overrides. The last is SB3, whose rollouts count only the learner's decisions.
CONTENDERS = ("dubh_solus_ppo", "dubh_solus_ppo workers=1", "dubh_solus_sb3")


class Stopwatch(Callback):
    """Times only the updates. A short match on other deals decides whether the long one is worth playing."""

    def __init__(self, score: float, clock: Callable[[], float]) -> None:
        self.score, self.clock = score, clock
        self.seconds, self.steps, self.next_check = 0.0, 0, float(FIRST_CHECK)
        self.reached: Estimate | None = None

    def on_start(self, run: Run) -> None:
        self.started = self.clock()

    def on_update(self, run: Run, metrics: dict[str, float]) -> None:
        self.seconds, self.steps = self.seconds + self.clock() - self.started, run.learner.steps
        if self.steps >= self.next_check:
            short_by = self.score - self._score(run, SCREENING_GAMES, REPORTING_SEED + 1).mean
            self.next_check = self.steps * (GROWTH_WHILE_FAR if short_by > FAR else GROWTH)
            if short_by <= NEAR and (score := self._score(run, GAMES, REPORTING_SEED)).mean >= self.score:
                self.reached = score
                run.stop()
        self.started = self.clock()

    def _score(self, run: Run, games: int, seed: int) -> Estimate:
        report = evaluate(run.learner.agent, "greedy", games=games, seed=seed, game_options={"deal": "even"})
        return report.matches[0].overall.score


def seconds_to_score(score: float, name: str, seed: int, clock: Callable[[], float]) -> float:
    """Infinite if the run ends first."""
    (config, *overrides), watch = name.split(), Stopwatch(score, clock)
    overrides += [f"seed={seed}", "evaluation.against=[]"]
    with tempfile.TemporaryDirectory() as folder:
        train(config, [*overrides, "total_steps=1"], Path(folder, "warm"))  # Loads the kernels, which is not learning.
        train(config, overrides, Path(folder, "timed"), callbacks=watch)
    reached = watch.reached or "never reached"
    print(f"{name}, seed {seed}: {reached} in {watch.seconds:.1f} s, {watch.steps:,} steps", flush=True)
    return watch.seconds if watch.reached else float("inf")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--score", type=float, default=SCORE)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine: count the CPU time of worker 0")
    given = parser.parse_args()
    clock = time.process_time if given.cpu_time else time.perf_counter
    times: dict[str, list[float]] = {name: [] for name in CONTENDERS}
    for seed in range(REPORTING_SEED, REPORTING_SEED + given.seeds):
        for name in CONTENDERS:  # They take turns, which spreads any drift in the machine's speed.
            times[name].append(seconds_to_score(given.score, name, seed, clock))
    *ours, sb3 = times
    shares = {name: median(times[name]) / median(times[sb3]) for name in ours}
    verdicts = {name: f"{share:.2f}{'' if share <= MOST_RATIO else ' MISSED'}" for name, share in shares.items()}
    headings = ["Learner", f"Seconds to {given.score:.2f}", "Median, as a share of SB3's (at most 1/3)"]
    rows = ([name, ", ".join(f"{each:.1f}" for each in times[name]), verdicts.get(name, "")] for name in times)
    print(markdown_table(headings, rows))
    sys.exit(not any(share <= MOST_RATIO for share in shares.values()))


if __name__ == "__main__":
    main()
