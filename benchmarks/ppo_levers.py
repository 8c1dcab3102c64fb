"""What each part of `dubh_solus_ppo` adds, and each idea that it lacks, in runs of equal CPU time on one core."""

import argparse
import math
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from dasolus.agents.checkpoints import read_description
from dasolus.core.checks import tidy_name
from dasolus.evaluation import compare, evaluate
from dasolus.training import load_config
from dasolus.training.algorithms import learner_type
from dasolus.training.learner import Learner

from .common import ONE_WORKERS_SHARE, REPORTING_SEED, print_table, train_for

PROTOTYPES = "benchmarks.ppo_prototypes"
SHIPPED, TRIANGLES, ONE_PASS = "As shipped", "Set 1, with the triangle network", "That, with one pass for a whole move"
# The triangle network needs a lower rate and smaller batches.
SET_1 = (
    "network.feature_set=1",
    "learner.learning_rate={start: 5e-3, end: 3e-4}",
    "learner.num_envs=256",
    "learner.minibatch_size=256",
)
VARIANTS = {
    SHIPPED: (),
    "Trained on the deck's deals": ("game_options.deal=deck",),
    # Over about as many turns: a turn has two decisions or more.
    "Discounting by turn": ("learner.discount_by=turn", "learner.gamma=0.98", "learner.gae_lambda=0.5"),
    "Games not staggered": ("learner.stagger_steps=0",),
    "No material prior": ("network.material_prior=0",),
    "A dense first layer": (f"network.name={PROTOTYPES}:DenseNetwork",),
    "A critic that sees both hands": (f"algorithm={PROTOTYPES}:InformedCriticPPO",),
    TRIANGLES: SET_1,
    ONE_PASS: (*SET_1, f"network.name={PROTOTYPES}:OnePassNetwork"),
}


def _learner(name: str, seed: int) -> Learner:
    config = load_config("dubh_solus_ppo", [*ONE_WORKERS_SHARE, f"seed={seed}", *VARIANTS[name]])
    return learner_type(config.algorithm)(config, True)


def _baseline(name: str) -> str:
    return TRIANGLES if name == ONE_PASS else SHIPPED


def row(name: str, runs: dict[str, list[Path]], games: int, seed: int) -> list[object]:
    torch.set_num_threads(1)
    settings: Any = {"games": games, "seed": seed, "game_options": {"deal": "even"}, "trust_code": True}
    steps = f"{np.mean([read_description(run).steps for run in runs[name]]) / 1e6:.1f}M"
    if name == SHIPPED:
        scores = [evaluate(run, "greedy", **settings).matches[0].overall.score.mean for run in runs[name]]
        return [name, steps, f"{np.mean(scores):.3f}", "", ""]
    baseline = runs[_baseline(name)]
    on_greedy = compare(runs[name], baseline, "greedy", **settings)
    # Every seed meets every other, so a run's games are spread over its matches.
    direct = compare(runs[name], baseline, **settings | {"games": 2 * math.ceil(games / len(baseline) / 2)})
    return [name, steps, f"{on_greedy.a.score:.3f}", on_greedy.difference.signed(2), direct.difference.signed(2)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=45, help="of CPU time for each run")
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--first-seed", type=int, default=REPORTING_SEED, help="give another when tuning")
    parser.add_argument("--only", choices=list(VARIANTS), help="one variant, beside its baseline")
    parser.add_argument("--games", type=int, default=600, help="for each run")
    parser.add_argument("--out", type=Path, default=Path("runs/ppo_levers"), help="finished runs here are reused")
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.seeds)
    names = [name for name in VARIANTS if not given.only or name in (SHIPPED, _baseline(given.only), given.only)]
    folder_of = {name: given.out / f"{given.seconds:g}s" / tidy_name(name).replace(",", "") for name in names}
    runs = {name: [folder_of[name] / str(seed) for seed in seeds] for name in names}
    jobs = [
        (partial(_learner, name, seed), given.seconds * (2 if name == ONE_PASS else 1), folder)
        for index, seed in enumerate(seeds)  # The variants take turns, which spreads any drift in the machine's speed.
        for name in names
        if not (folder := runs[name][index]).exists()
    ]
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for job in [pool.submit(train_for, *job) for job in jobs]:
            job.result()
        headings = ["Variant", "Steps", "Against `greedy`", "Its difference", "Difference, head to head"]
        print_table(headings, pool.map(partial(row, runs=runs, games=given.games, seed=given.first_seed), names))


if __name__ == "__main__":
    main()
