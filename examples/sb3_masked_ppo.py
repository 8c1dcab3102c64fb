"""Train Stable-Baselines3's MaskablePPO on Dubh Solus, save it, and score the saved file."""

import argparse
from pathlib import Path

from sb3_contrib import MaskablePPO

from dasolus.adapters.sb3 import NativeVecEnv, TrianglePolicy
from dasolus.evaluation import evaluate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200_000)
    parser.add_argument("--games", type=int, default=200)
    parser.add_argument("--out", type=Path, default=Path("runs/sb3_dubh_solus.zip"))
    arguments = parser.parse_args()

    env = NativeVecEnv("dubh_solus", 64, opponent="random")
    model = MaskablePPO(
        TrianglePolicy,
        env,
        n_steps=64,
        batch_size=256,
        n_epochs=1,
        learning_rate=3e-3,
        gae_lambda=0.85,
        ent_coef=0.02,
        seed=0,
    )
    model.learn(arguments.steps // 4)
    env.set_opponent({"greedy": 3, "random": 1})
    model.learn(arguments.steps - model.num_timesteps, reset_num_timesteps=False)
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    model.save(arguments.out)

    # Loading a .zip unpickles it, hence the flag.
    for match in evaluate(arguments.out, games=arguments.games, trust_code=True).matches:
        print(f"Against {match.opponent}: {match.overall.score}")


if __name__ == "__main__":
    main()
