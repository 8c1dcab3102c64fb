"""Train Stable-Baselines3's MaskablePPO on both seats of Dubh Solus, against itself, and score the saved file."""

import argparse
from pathlib import Path

from sb3_contrib import MaskablePPO

from dasolus.adapters.sb3 import BothSeatsVecEnv, DecisionBuffer, TrianglePolicy
from dasolus.evaluation import evaluate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=400_000, help="of both seats, the waiting one too")
    parser.add_argument("--games", type=int, default=200)
    parser.add_argument("--out", type=Path, default=Path("runs/sb3_self_play.zip"))
    arguments = parser.parse_args()

    model = MaskablePPO(
        TrianglePolicy,
        BothSeatsVecEnv("dubh_solus", num_games=32),
        rollout_buffer_class=DecisionBuffer,
        n_steps=64,
        batch_size=256,
        n_epochs=1,
        learning_rate=3e-3,
        gae_lambda=0.85,
        ent_coef=0.02,
        seed=0,
    )
    model.learn(arguments.steps)
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    model.save(arguments.out)

    # Loading a .zip unpickles it, hence the flag.
    for match in evaluate(arguments.out, games=arguments.games, trust_code=True).matches:
        print(f"Against {match.opponent}: {match.overall.score}")


if __name__ == "__main__":
    main()
