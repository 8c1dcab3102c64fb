"""How many decisions R-NaD's clip on advantages cuts, and what a tight one is worth in Dubh Solus."""

import argparse
from pathlib import Path

import numpy as np

from dasolus.evaluation import compare
from dasolus.training import read_metrics

from .common import REPORTING_SEED, print_table, trained
from .learners import runs_of

DAS_STEPS, SEEDS = 2_000_000, range(REPORTING_SEED, REPORTING_SEED + 3)


def _shares_cut(run: Path) -> tuple[list[float], list[float]]:
    """The steps and the `clip_fraction` of each update."""
    rows = [row for row in read_metrics(run) if "clip_fraction" in row]
    return [row["steps"] for row in rows], [row["clip_fraction"] for row in rows]


def das(out: Path) -> None:
    rows = []
    for limit in (100, 10_000):
        shares = [np.interp((0, DAS_STEPS), *_shares_cut(run)) for run in runs_of(f"rnad_{limit}", out)]
        rows.append([f"{limit:,}", *(f"{share:.1%}" for share in np.mean(shares, axis=0))])
    print_table(["Limit", "Cut in the first update", f"At {DAS_STEPS:,} steps"], rows)


def dubh_solus(out: Path) -> None:
    def run(limit: int, seed: int) -> Path:
        folder = out / f"dubh_solus_rnad_{limit}_{seed}"
        return trained("dubh_solus_rnad", folder, f"rnad.advantage_limit={limit}", f"seed={seed}")

    runs = {limit: [run(limit, seed) for seed in SEEDS] for limit in (10, 10_000)}
    result = compare(runs[10], runs[10_000], "greedy", games=600, seed=REPORTING_SEED, game_options={"deal": "even"})
    print_table(
        ["Limit", "Decisions cut", "Against `greedy`"],
        (
            [f"{limit:,}", f"{np.mean([_shares_cut(each)[1] for each in runs[limit]]):.4%}", f"{side.score:.2f}"]
            for limit, side in zip(runs, (result.a, result.b), strict=True)
        ),
    )
    print(f"The tight limit's score less the loose one's: {result.difference.signed(2)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/learners"), help="finished runs here are reused")
    out = parser.parse_args().out
    das(out)
    dubh_solus(out)


if __name__ == "__main__":
    main()
