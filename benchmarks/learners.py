"""Exact Das exploitability against steps for each learner in self-play, over several seeds."""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from dasolus.evaluation import exploitability
from dasolus.evaluation.intervals import Estimate, plain_mean
from dasolus.training import read_metrics

from .common import REPORTING_SEED, print_table, trained

SEEDS = range(REPORTING_SEED, REPORTING_SEED + 5)
STEPS, SB3_STEPS = 5_000_000, 1_000_000


class Entrant(NamedTuple):
    name: str
    config: str
    overrides: tuple[str, ...] = ()
    steps: int = STEPS
    evaluate_every: int = 500_000


# All have the network of `das`, and are graded on weights averaged over about the last quarter of their run.
_PLAIN = "ppo.magnet_weight=0", "ppo.entropy=0.08"
_SB3 = (
    "algorithm=sb3_maskable_ppo",
    "learner.num_envs=2048",
    "learner.minibatch_size=2048",
    "learner.learning_rate=1e-2",
)
ENTRANTS = {
    "ppo": Entrant("Plain PPO", "das", (*_PLAIN, "learner.average_rate=0.025")),
    "magnet": Entrant("PPO with the magnet", "das", ("learner.average_rate=0.025",)),
    "rnad_100": Entrant("R-NaD", "das_rnad"),
    "rnad_10000": Entrant("R-NaD, with the reference's clip", "das_rnad", ("rnad.advantage_limit=10000",)),
    "sb3": Entrant("SB3", "das", (*_PLAIN, *_SB3, "learner.average_rate=0.12"), SB3_STEPS, 250_000),
}

Curve = dict[int, Estimate]  # The mean over seeds, by steps.


def runs_of(key: str, out: Path) -> list[Path]:
    """An entrant's run for each seed, trained if it is not yet."""
    entrant = ENTRANTS[key]
    overrides = (
        *entrant.overrides,
        f"total_steps={entrant.steps}",
        f"evaluation={{every_steps: {entrant.evaluate_every}, against: []}}",
        f"checkpoints={{every_steps: {entrant.steps}, keep: 1}}",
    )
    return [trained(entrant.config, out / f"{key}_{seed}", *overrides, f"seed={seed}") for seed in SEEDS]


def measure(key: str, out: Path) -> Curve:
    entrant, by_seed = ENTRANTS[key], []
    marks = range(entrant.evaluate_every, entrant.steps + 1, entrant.evaluate_every)
    for run in runs_of(key, out):
        graded = [(row["steps"], row["exploitability"]) for row in read_metrics(run) if "exploitability" in row]
        # Evaluations wait for the end of a rollout, so they fall a little after the marks.
        by_seed.append(np.interp(marks, *np.transpose(graded)))
    return {mark: plain_mean(values) for mark, values in zip(marks, np.transpose(by_seed), strict=True)}


def plot(curves: dict[str, Curve], path: Path) -> None:
    figure = Figure(figsize=(7.5, 4.2), dpi=120, layout="constrained")
    axes, uniform = figure.subplots(), exploitability("random")
    for (name, curve), marker in zip(curves.items(), "os^vD", strict=True):
        means, lows, highs = np.transpose(list(curve.values()))
        (line,) = axes.plot(list(curve), means, marker=marker, markersize=3.5, label=name, clip_on=False)
        axes.fill_between(list(curve), lows, highs, color=line.get_color(), alpha=0.2, linewidth=0)
    axes.axhline(uniform, color="grey", linestyle="--", linewidth=1, label="Uniform play")
    axes.set(xlabel="Steps", ylabel="Exact exploitability", xlim=(0, STEPS), ylim=(0, None))
    axes.set_title(f"Das by self-play: means of {len(SEEDS)} seeds, with 95% intervals", loc="left")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.legend(frameon=False, loc="upper right", bbox_to_anchor=(1, 0.92))
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/learners"), help="finished runs here are reused")
    parser.add_argument("--plot", type=Path, default=Path("docs/images/learners.png"))
    arguments = parser.parse_args()
    curves = {entrant.name: measure(key, arguments.out) for key, entrant in ENTRANTS.items()}
    plot(curves, arguments.plot)
    marks = SB3_STEPS, STEPS
    print_table(
        ["Learner", *(f"After {mark:,} steps" for mark in marks)],
        ([name, *(curve.get(mark, "not run") for mark in marks)] for name, curve in curves.items()),
    )


if __name__ == "__main__":
    main()
