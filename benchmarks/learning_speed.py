"""How long the built-in learner and SB3 take to reach a score against `greedy`. Run it on an otherwise idle machine."""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import NamedTuple

from dasolus.evaluation import evaluate
from dasolus.evaluation.intervals import Estimate
from dasolus.training import Callback, Run, train

from .common import REPORTING_SEED, print_table

MOST_RATIO = 1 / 3
GAMES, SCREENING_GAMES, NEAR, FAR = 600, 100, 0.05, 0.2
# The gaps between checks grow with the steps, so that fast and slow learners are timed as finely.
FIRST_CHECK, GROWTH, GROWTH_WHILE_FAR = 50_000, 1.1, 1.4
# All of `dubh_solus_ppo` that SB3 can take. Its gamma counts decisions, and its rollouts only the learner's.
AS_SB3 = (
    "algorithm=sb3_maskable_ppo workers=1 learner.stagger_steps=0 learner.discount_by=decision learner.gamma=0.99 "
    "learner.gae_lambda=0.7"
)


class Trial(NamedTuple):
    score: float
    deal: str
    contenders: dict[str, str]  # A config and its overrides, by name. The last is SB3.


TRIALS = {
    "strong": Trial(
        0.80,
        "even",
        {
            "`dubh_solus_ppo`": "dubh_solus_ppo",
            "The same on one worker": "dubh_solus_ppo workers=1",
            "SB3 with its features and network": f"dubh_solus_ppo {AS_SB3}",
        },
    ),
    "fair": Trial(0.40, "deck", {f"`{name}`": name for name in ("dubh_solus", "dubh_solus_quick", "dubh_solus_sb3")}),
}


class Stopwatch(Callback):
    """Times only the updates. A short match on other deals decides whether the long one is worth playing."""

    def __init__(self, trial: Trial, clock: Callable[[], float]) -> None:
        self.trial, self.clock = trial, clock
        self.seconds, self.steps, self.next_check = 0.0, 0, float(FIRST_CHECK)
        self.reached: Estimate | None = None

    def on_start(self, run: Run) -> None:
        self.started = self.clock()

    def on_update(self, run: Run, metrics: dict[str, float]) -> None:
        self.seconds, self.steps = self.seconds + self.clock() - self.started, run.learner.steps
        if self.steps >= self.next_check:
            short_by = self.trial.score - self._score(run, SCREENING_GAMES, REPORTING_SEED + 1).mean
            self.next_check = self.steps * (GROWTH_WHILE_FAR if short_by > FAR else GROWTH)
            if short_by <= NEAR and (score := self._score(run, GAMES, REPORTING_SEED)).mean >= self.trial.score:
                self.reached = score
                run.stop()
        self.started = self.clock()

    def _score(self, run: Run, games: int, seed: int) -> Estimate:
        report = evaluate(run.learner.agent, "greedy", games=games, seed=seed, game_options={"deal": self.trial.deal})
        return report.matches[0].overall.score


def seconds_to_score(trial: Trial, name: str, seed: int, clock: Callable[[], float]) -> float:
    """Infinite if the run ends first."""
    (config, *overrides), watch = trial.contenders[name].split(), Stopwatch(trial, clock)
    overrides += [f"seed={seed}", "evaluation.against=[]"]
    with tempfile.TemporaryDirectory() as folder:
        train(config, [*overrides, "total_steps=1"], Path(folder, "warm"))  # Loads the kernels, which is not learning.
        train(config, overrides, Path(folder, "timed"), callbacks=watch)
    reached = watch.reached or "never reached"
    print(f"{name}, seed {seed}: {reached} in {watch.seconds:.1f} s, {watch.steps:,} steps", flush=True)
    return watch.seconds if watch.reached else float("inf")


def run_trial(trial: Trial, seeds: range, clock: Callable[[], float]) -> bool:
    times = {name: [seconds_to_score(trial, name, seed, clock) for seed in seeds] for name in trial.contenders}
    *ours, sb3 = times
    shares = {name: median(times[name]) / median(times[sb3]) for name in ours}
    verdicts = {name: f"{share:.2f}{'' if share <= MOST_RATIO else ' MISSED'}" for name, share in shares.items()}
    print_table(
        ["Learner", f"Seconds to {trial.score:.2f} on {trial.deal} deals", "Median, as a share of SB3's (at most 1/3)"],
        ([name, ", ".join(f"{each:.1f}" for each in times[name]), verdicts.get(name, "")] for name in times),
    )
    return any(share <= MOST_RATIO for share in shares.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="*", metavar="TRIAL", default=list(TRIALS), help=" or ".join(TRIALS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine: count the leader's CPU time")
    arguments = parser.parse_args()
    if unknown := set(arguments.trials) - set(TRIALS):
        parser.error(f"{min(unknown)} is not among {', '.join(TRIALS)}")
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    seeds = range(REPORTING_SEED, REPORTING_SEED + arguments.seeds)
    met = [run_trial(TRIALS[name], seeds, clock) for name in arguments.trials]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
