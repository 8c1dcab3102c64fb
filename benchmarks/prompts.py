"""Milliseconds to write a prompt, at every decision of some games of random play. The target is under 1."""

import random
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from dasolus.envs import das_v0, dubh_solus_v0
from dasolus.envs.text import prompt

from .common import REPORTING_SEED, Figure, measure

_DECISIONS = 2000


def milliseconds(name: str, env: Any) -> Iterator[Figure]:
    rng, times = random.Random(REPORTING_SEED), list[float]()
    while len(times) < _DECISIONS:
        env.reset(seed=rng.getrandbits(32))
        while not env.terminations[player := env.agent_selection]:
            view, start = env.clone_state().observe(player), time.perf_counter()
            prompt(view, game=env.game)
            times.append(1000 * (time.perf_counter() - start))
            env.step(rng.choice(env.observe(player)["legal"]))
    yield Figure(f"{name}, mean", float(np.mean(times)), most=1)
    yield Figure(f"{name}, 95th percentile", float(np.percentile(times, 95)), most=1)


if __name__ == "__main__":
    envs = {"Das": das_v0.text_env(), "small": dubh_solus_v0.text_env(scenario="small")}
    measure(milliseconds(name, env) for name, env in (envs | {"Dubh Solus": dubh_solus_v0.text_env()}).items())
