"""What each idea behind `pretrained_2` adds, by `compare` on even deals. Runs get equal CPU time, on several seeds."""

import argparse
import math
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from dasolus.agents import load
from dasolus.agents.checkpoints import read_description
from dasolus.evaluation import compare
from dasolus.evaluation.intervals import Estimate
from dasolus.training import Learner, load_config
from dasolus.training.algorithms import build_learner

from .common import REPORTING_SEED, print_table, train_for
from .search_prototypes import EVEN, ByTheRules, UnknowingOpponent, Variant, WithCritic

CONFIG = "dubh_solus_pretrained_2"
_ALONE = ("workers=1", "learner.num_envs=192", "learner.average_rate=0.3")
_EVEN_ALONE = (*_ALONE, "game_options.deal=even", "game_mix=[]")
_CRITIC = (*_EVEN_ALONE, "learner.minibatch_size=1536", "expert.drill_share=0.999999")
_POLICY = (*_ALONE, "expert.drill_share=0", "expert.critic_learning_rate=1e-5")
RUNS = {
    "critic": (CONFIG, *_CRITIC),
    "first_critic": ("dubh_solus_pretrained", *_CRITIC),
    # These two start from the shipped critic.
    "policy": (CONFIG, *_POLICY),
    "no_belief_policy": (CONFIG, *_POLICY, "network.belief_head=false"),
    "ppo": ("dubh_solus_fine_tune", "workers=1"),
}
SEARCHES: dict[str, Any] = {
    "search": Variant,
    "unknowing": UnknowingOpponent,
    "by_rules": ByTheRules,
    "shipped": lambda: _by_critic("pretrained_2"),
    "first_shipped": lambda: _by_critic("pretrained"),
}


class Lever(NamedTuple):
    idea: str
    with_it: str
    without: str


LEVERS = {
    "critic": Lever("The larger critic, trained from nothing", "critic", "first_critic"),
    "shipped_critic": Lever("The same, as shipped", "shipped", "first_shipped"),
    "belief": Lever("A learned belief, in the policy", "policy", "no_belief_policy"),
    "search_belief": Lever("The same, in the search", "search", "by_rules"),
    "unknowing": Lever("A first reply that is chosen for a guess at the searcher's hand", "unknowing", "search"),
    "ppo": Lever("Regularised self-play after imitation", "ppo", "pretrained_2"),
}


def learner_of(name: str, seed: int) -> Learner:
    config, *overrides = RUNS[name]
    learner: Any = build_learner(load_config(config, [*overrides, f"seed={seed}"]), False)
    if name.endswith("policy"):
        shipped: Any = load("pretrained_2", "dubh_solus")
        learner.critic.load_state_dict(shipped.network.critic.state_dict())
    return learner


def _by_critic(network: str | Path) -> WithCritic:
    loaded: Any = load(network, "dubh_solus")
    return WithCritic(loaded.network.critic, depth=1)


def _agents(name: str, runs: dict[str, list[Path]]) -> list[Any]:
    if name in SEARCHES:
        return [SEARCHES[name]()]
    if name.endswith("critic"):
        return list(map(_by_critic, runs[name]))
    return list(runs.get(name, [name]))


def row(lever: Lever, runs: dict[str, list[Path]], games: int, seed: int) -> list[object]:
    torch.set_num_threads(1)
    with_it, without = _agents(lever.with_it, runs), _agents(lever.without, runs)
    # Every seed meets every other, so a run's games are spread over its matches.
    each = 2 * math.ceil(games / len(without) / 2)
    result = compare(with_it, without, game="dubh_solus", games=each, seed=seed, game_options=EVEN)
    steps = [np.mean([read_description(run).steps for run in runs[name]]) for name in lever[1:] if name in runs]
    score = Estimate(*((1 + bound) / 2 for bound in result.difference))
    return [lever.idea, " and ".join(f"{count / 1e6:.1f}" for count in steps), score]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("levers", nargs="*", help=f"by default all of {', '.join(LEVERS)}")
    parser.add_argument("--seconds", type=float, default=180, help="of CPU time for each run")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--games", type=int, default=900, help="for each run or search")
    parser.add_argument("--out", type=Path, default=Path("runs/pretrained_2_levers"), help="runs here are reused")
    given = parser.parse_args()
    if unknown := set(given.levers) - set(LEVERS):
        parser.error(f"{min(unknown)} is not among {', '.join(LEVERS)}")
    levers, seeds = [LEVERS[key] for key in given.levers or LEVERS], range(REPORTING_SEED, REPORTING_SEED + given.seeds)
    names = [name for name in RUNS if any(name in lever[1:] for lever in levers)]
    runs = {name: [given.out / f"{given.seconds:g}s" / name / str(seed) for seed in seeds] for name in names}
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        jobs = [
            pool.submit(train_for, partial(learner_of, name, seed), given.seconds, runs[name][index])
            for index, seed in enumerate(seeds)
            for name in names
            if not runs[name][index].exists()
        ]
        for job in jobs:
            job.result()
        headings = ["Idea", "Millions of steps in each run", "Score with it, against without"]
        print_table(headings, pool.map(partial(row, runs=runs, games=given.games, seed=REPORTING_SEED), levers))


if __name__ == "__main__":
    main()
