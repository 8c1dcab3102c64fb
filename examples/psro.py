"""Policy-space response oracles (PSRO) in the scenario `small`, with the population's exact exploitability.

    python examples/psro.py               # Exact best responses
    python examples/psro.py --oracle ppo  # Responses that PPO learns against the population

Each iteration adds a response to the current mixture, and mixes the members anew by a round robin.
"""

import argparse
from typing import Any

from dasolus.evaluation import best_response, exploitability, round_robin
from dasolus.training import train

GAME, OPTIONS = "dubh_solus", {"scenario": "small"}
# Under the Nash mixture alone each response fits only a few members, and exploitability falls erratically.
UNIFORM_SHARE = 0.5


def exact_oracle(population: dict[Any, float], seed: int, steps: int) -> Any:
    return best_response(population, OPTIONS, game=GAME).agent()


def ppo_oracle(population: dict[Any, float], seed: int, steps: int) -> Any:
    """Return a run folder, which is an agent too."""
    settings = {"opponents": population, "total_steps": steps, "seed": seed, "ppo.magnet_weight": 0}
    return train("dubh_solus_small", settings | {"evaluation": {"against": [], "exploitability": False}})


def main() -> None:
    oracles = {"exact": exact_oracle, "ppo": ppo_oracle}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--oracle", choices=oracles, default="exact")
    parser.add_argument("--iterations", type=int, default=8)
    parser.add_argument("--games", type=int, default=400, help="for each entry of the payoff matrix")
    parser.add_argument("--steps", type=int, default=400_000, help="for each of PPO's responses")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    population: dict[Any, float] = {"random": 1.0}
    print(f"1 member: exploitability {exploitability(population, OPTIONS, game=GAME):.3f}", flush=True)
    for iteration in range(args.iterations):
        members = [*population, oracles[args.oracle](population, args.seed + iteration, args.steps)]
        result = round_robin(
            members, game=GAME, game_options=OPTIONS, games=args.games, seed=args.seed, exploitability=False
        )
        weights = [(1 - UNIFORM_SHARE) * nash + UNIFORM_SHARE / len(members) for nash in result.nash_mixture.values()]
        population = dict(zip(members, weights, strict=True))
        print(
            f"{len(members)} members: exploitability {exploitability(population, OPTIONS, game=GAME):.3f}", flush=True
        )


if __name__ == "__main__":
    main()
