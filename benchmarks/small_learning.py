"""Four learners in the scenario `small`, with equal tuning: their exact curves, and what their inputs forget."""

import argparse
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from dasolus.evaluation import solve
from dasolus.training import Sweep, read_metrics, resume_sweep, sweep

from .common import REPORTING_SEED, markdown_table

CONFIG, TARGET = "dubh_solus_small", 0.05
TUNING_SEED, FRESH_SEEDS = 0, range(REPORTING_SEED, REPORTING_SEED + 3)
LEARNING_RATES = [{"start": 3e-3, "end": 3e-4}, {"start": 1e-2, "end": 1e-3}, {"start": 3e-2, "end": 3e-3}]
GRADE_EVERY, ONLY_AT_THE_END = "evaluation.every_steps=250000", "evaluation.every_steps=1e12"


class Contender(NamedTuple):
    name: str
    colour: str
    marker: str
    overrides: list[str]
    key: str  # The setting that is tuned beside the learning rate.
    values: list[Any]


_NO_MAGNET = "ppo.magnet_weight=0"
_NFSP = [
    *("algorithm=examples.nfsp:NFSP", "learner.minibatch_size=512"),
    "nfsp={gradient_steps: 16, q_learning_rate: 5e-3, replay_size: 50000, reservoir_size: 200000}",
    *("checkpoints.keep=1", "checkpoints.every_steps=1e12"),  # A checkpoint holds both buffers.
]
CONTENDERS = {
    "ppo": Contender(
        "PPO", "#0072b2", "o", [_NO_MAGNET], "ppo.entropy", [{"start": 0.2, "end": end} for end in (0.005, 0.01, 0.02)]
    ),
    "magnet": Contender("PPO with the magnet", "#d55e00", "s", [], "ppo.magnet_weight", [0.02, 0.05, 0.2]),
    "rnad": Contender(
        "R-NaD",
        "#009e73",
        "D",
        [_NO_MAGNET, "algorithm=rnad", "rnad.advantage_limit=10"],
        "rnad.eta",
        [0.01, 0.05, 0.2],
    ),
    "nfsp": Contender(
        "NFSP",
        "#cc79a7",
        "^",
        [_NO_MAGNET, *_NFSP],
        "nfsp.epsilon",
        [{"start": top, "end": 0} for top in (0.1, 0.3, 0.6)],
    ),
}


def swept(folder: Path, overrides: list[str], seeds: Sequence[int], vary: Mapping[str, list[Any]]) -> Sweep:
    """Run a sweep of the config, or finish one that an earlier call began."""
    if (folder / "sweep.json").exists():
        result = resume_sweep(folder, trust_code=True)
    else:
        result = sweep(CONFIG, overrides, folder, seeds=seeds, vary=vary, trust_code=True)
    if errors := [f"{outcome.run}: {outcome.error}" for outcome in result.outcomes if outcome.error]:
        raise SystemExit("\n".join(errors))
    return result


def trials(out: Path, label: str) -> Sweep:
    own = CONTENDERS[label]
    grid = {"learner.learning_rate": LEARNING_RATES, own.key: own.values}
    return swept(out / label / "tuning", [*own.overrides, ONLY_AT_THE_END], [TUNING_SEED], grid)


def tuned(out: Path, label: str) -> list[str]:
    """Return the overrides of a learner's least exploitable trial."""
    best = min(trials(out, label).settings, key=lambda setting: setting.outcomes[0].figures["exploitability"])
    return [*CONTENDERS[label].overrides, *(f"{key}={json.dumps(value)}" for key, value in best.values.items())]


def fresh_runs(out: Path, label: str) -> Sweep:
    return swept(out / label / "fresh", [*tuned(out, label), GRADE_EVERY], FRESH_SEEDS, {})


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--out", type=Path, default=Path("runs/small_learning"), help="runs here are reused")
    parser.add_argument("--pictures", type=Path, default=Path("docs/images"))
    return parser


def label_axes(axes: Axes, x: str, y: str) -> None:
    axes.set(xlabel=x, ylabel=y)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3)


def curves(out: Path, pictures: Path) -> None:
    figure, rows = Figure(figsize=(7.5, 4.2), layout="constrained"), []
    axes = figure.subplots()
    for label, own in CONTENDERS.items():
        logs = [read_metrics(outcome.run) for outcome in fresh_runs(out, label).outcomes]
        steps = [row["steps"] for row in logs[0] if "exploitability" in row]
        grades = np.array([[row["exploitability"] for row in log if "exploitability" in row] for log in logs])
        axes.plot(steps, grades.mean(axis=0), marker=own.marker, markersize=4, color=own.colour, label=own.name)
        axes.fill_between(steps, grades.min(axis=0), grades.max(axis=0), color=own.colour, alpha=0.2, linewidth=0)
        tried = [outcome.figures["exploitability"] for outcome in trials(out, label).outcomes]
        cells = [", ".join(f"{each:.3f}" for each in values) for values in (tried, grades[:, -1])]
        rows.append([own.name, cells[0], " ".join(tuned(out, label)[-2:]), cells[1]])
    axes.axhline(TARGET, color="#666666", linestyle=":", label=f"The target, {TARGET}")
    label_axes(axes, "Steps", "Exact exploitability")
    axes.set(yscale="log", xlim=0)
    axes.set_yticks(ticks := [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1], list(map(str, ticks)))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.legend(frameon=False, loc="lower left")
    figure.savefig(pictures / "small_curves.png", dpi=130)
    print(markdown_table(["Learner", "Its trials", "The best", "On fresh seeds"], rows))


def inputs() -> None:
    """Average the equilibrium over the states that give a network equal inputs, and grade what is left."""
    solution = solve("dubh_solus", scenario="small")
    tree, rows = solution.tree, []
    states = np.arange(tree.num_states).repeat(np.diff(tree.offsets))
    # States that the player's own actions avoid count only if all of their group are such.
    weights = tree.reach(solution.policy, own=True)[states] + 1e-9
    encoders = {"The observation": np.asarray}
    encoders |= {f"Feature set {number}": tree.game.with_feature_set(number).features for number in (1, 2)}
    for name, encode in encoders.items():
        hashes = []
        for start in range(0, tree.num_states, 2048):
            view = tree.views(slice(start, start + 2048))
            hashes += [hash(row.tobytes()) for row in np.hstack([encode(view["observation"]), view["action_mask"]])]
        distinct, groups = np.unique(hashes, return_inverse=True)
        shared = np.unique(groups[states] * tree.game.num_actions + tree.actions, return_inverse=True)[1]
        policy = (np.bincount(shared, weights * solution.policy) / np.bincount(shared, weights))[shared]
        rows.append([name, f"{len(distinct):,} of {tree.num_states:,}", f"{tree.exploitability(policy):.4f}"])
    print(markdown_table(["Input", "States that it tells apart", "Exploitability"], rows))


def main() -> None:
    given = parser_for(__doc__).parse_args()
    inputs()
    curves(given.out, given.pictures)


if __name__ == "__main__":
    main()
