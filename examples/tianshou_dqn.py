"""Masked DQN in Tianshou: the host learns Das against random play.

For Dubh Solus, change `make_env` and `LONGEST_GAME`.
"""

import logging

import numpy as np
import torch
from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.multiagent.marl import MultiAgentOffPolicyAlgorithm
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.algorithm.random import MARLRandomDiscreteMaskedOffPolicyAlgorithm
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv, PettingZooEnv
from tianshou.trainer import OffPolicyTrainerParams
from tianshou.utils.net.common import Net

from dasolus.adapters.pettingzoo_features import Features
from dasolus.envs import das_v0

GAMES_AT_ONCE = 16
LONGEST_GAME = 4  # In actions: two choices of patron and two layouts.


def make_env() -> PettingZooEnv:
    return PettingZooEnv(Features(das_v0.env(illegal="raise", reward="points")))


def build() -> MultiAgentOffPolicyAlgorithm:
    env = make_env()
    network = Net(
        state_shape=env.observation_space["observation"].shape, action_shape=env.action_space.n, hidden_sizes=[64]
    )
    learner = DQN(
        policy=DiscreteQLearningPolicy(model=network, action_space=env.action_space, eps_training=0.5),
        optim=AdamOptimizerFactory(lr=1e-3),
        gamma=1.0,
        # Tianshou bootstraps from the next observation, which may be the opponent's. Whole-game returns never do.
        n_step_return_horizon=LONGEST_GAME,
    )
    opponent = MARLRandomDiscreteMaskedOffPolicyAlgorithm(env.action_space)
    return MultiAgentOffPolicyAlgorithm(algorithms=[learner, opponent], env=env)


def make_games(seed: int) -> DummyVectorEnv:
    games = DummyVectorEnv([make_env] * GAMES_AT_ONCE)
    games.seed(seed)
    return games


def train(players: MultiAgentOffPolicyAlgorithm, steps: int, seed: int = 0) -> None:
    collector = Collector(players, make_games(seed), VectorReplayBuffer(4096, GAMES_AT_ONCE), exploration_noise=True)
    players.run_training(
        OffPolicyTrainerParams(
            training_collector=collector,
            max_epochs=1,
            epoch_num_steps=steps,
            collection_step_num_env_steps=None,
            collection_step_num_episodes=GAMES_AT_ONCE,
            update_step_num_gradient_steps_per_sample=0.1,
            batch_size=128,
            multi_agent_return_reduction=lambda returns: returns[:, 0],
            show_progress=False,
            verbose=False,
        )
    )


def mean_lead(players: MultiAgentOffPolicyAlgorithm, games: int = 800, seed: int = 1000) -> float:
    """The learner's mean lead in points."""
    played = Collector(players, make_games(seed)).collect(n_episode=games, reset_before_collect=True)
    return float(played.returns[:, 0].mean())


if __name__ == "__main__":
    logging.getLogger("tianshou.data.stats").setLevel(logging.ERROR)  # It warns of every pair of returns.
    torch.set_num_threads(1)
    torch.manual_seed(0)
    np.random.seed(0)
    both = build()
    print(f"Mean lead before training: {mean_lead(both):+.2f}")
    train(both, steps=10_000)
    print(f"Mean lead after training: {mean_lead(both):+.2f}")
