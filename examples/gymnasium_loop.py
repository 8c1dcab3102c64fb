"""Play Dubh Solus through Gymnasium, first in one env and then in 64 at once."""

import gymnasium
import numpy as np


def main() -> None:
    # The prefix imports dasolus.envs, which registers the id.
    env = gymnasium.make("dasolus.envs:dasolus/DubhSolus-v0", opponent="greedy", seat="random")
    _, info = env.reset(seed=0)
    terminated = False
    while not terminated:
        _, reward, terminated, _, info = env.step(env.action_space.sample(mask=info["action_mask"]))
    print(f"One game as player_{info['seat']}: reward {reward}")

    envs = gymnasium.make_vec("dasolus/DubhSolus-v0", num_envs=64, opponent={"random": 3, "greedy": 1}, turn_limit=10)
    _, infos = envs.reset(seed=0)
    returns: list[float] = []
    while len(returns) < 200:
        _, rewards, finished, _, infos = envs.step(envs.action_space.sample(mask=tuple(infos["action_mask"])))
        returns += list(rewards[finished])
    print(f"{len(returns)} games of random play: mean return {np.mean(returns):.2f}")


if __name__ == "__main__":
    main()
