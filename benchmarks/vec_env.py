"""The native SB3 `VecEnv` beside `DummyVecEnv` over the single env: 64 envs against `random`."""

import sys
from functools import partial
from statistics import median
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv

from dasolus.adapters.sb3 import NativeVecEnv

from .sampler import sample_each
from .speed import Stepper, rate

ENVS, TARGET = 64, 5


def stepper(env: Any) -> Stepper:
    env.reset()

    def play() -> int:
        env.step(sample_each(np.stack(env.env_method("action_masks"))))
        return ENVS

    play()
    return play


def main() -> None:
    missed = False
    for game, env_id in (("das", "dasolus/Das-v0"), ("dubh_solus", "dasolus/DubhSolus-v0")):
        envs = (
            NativeVecEnv(game, ENVS, opponent="random"),
            DummyVecEnv([partial(gymnasium.make, env_id, opponent="random")] * ENVS),
        )
        steppers = [stepper(env) for env in envs]
        native, dummy = map(median, zip(*([rate(play, 1) for play in steppers] for _ in range(5)), strict=True))
        ratio = native / dummy
        missed |= ratio < TARGET
        print(f"{game}: native {native:,.0f}, DummyVecEnv {dummy:,.0f} a second: {ratio:.1f} (target {TARGET})")
    sys.exit(missed)


if __name__ == "__main__":
    main()
