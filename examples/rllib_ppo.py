"""Masked PPO in RLlib: one policy plays both seats of a short Dubh Solus."""

from typing import Any

import torch
from ray.rllib.algorithms.ppo import PPO, PPOConfig
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.env.wrappers.pettingzoo_env import PettingZooEnv
from ray.tune.registry import register_env
from torch import nn

from dasolus.adapters.pettingzoo_features import Features
from dasolus.adapters.ray_instance import local_ray
from dasolus.envs import dubh_solus_v0


class MaskedModule(TorchRLModule, ValueFunctionAPI):
    def setup(self) -> None:
        self.body = nn.Sequential(nn.Linear(self.observation_space["observation"].shape[0], 64), nn.ReLU())
        self.policy_head = nn.Linear(64, self.action_space.n)
        self.value_head = nn.Linear(64, 1)

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, torch.Tensor]:
        view = batch[Columns.OBS]
        logits = self.policy_head(self.body(view["observation"]))
        # Finite, because a finished player's mask is all zeros.
        return {Columns.ACTION_DIST_INPUTS: logits.masked_fill(view["action_mask"] == 0, -1e9)}

    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> torch.Tensor:
        return self.value_head(self.body(batch[Columns.OBS]["observation"])).squeeze(-1)


def make_env(options: dict[str, Any]) -> PettingZooEnv:
    return PettingZooEnv(Features(dubh_solus_v0.env(illegal="raise", **options)))


def build(seed: int = 0) -> PPO:
    register_env("dubh_solus", make_env)
    return (
        PPOConfig()
        # RLlib's check of the env ignores masks.
        .environment("dubh_solus", env_config={"turn_limit": 5}, disable_env_checking=True)
        .env_runners(num_env_runners=0, batch_mode="complete_episodes")
        .multi_agent(policies={"both_seats"}, policy_mapping_fn=lambda agent, episode, **kwargs: "both_seats")
        .rl_module(rl_module_spec=RLModuleSpec(module_class=MaskedModule))
        .training(train_batch_size_per_learner=1024, minibatch_size=256, num_epochs=4, lr=1e-3, gamma=1.0, lambda_=0.95)
        .debugging(seed=seed)
        .build_algo()
    )


def train(algorithm: PPO, iterations: int) -> None:
    for _ in range(iterations):
        result = algorithm.train()
        steps, entropy = result["num_env_steps_sampled_lifetime"], result["learners"]["both_seats"]["entropy"]
        print(f"{steps:.0f} steps: entropy {entropy:.3f}")


if __name__ == "__main__":
    torch.set_num_threads(1)
    with local_ray():
        ppo = build()
        train(ppo, iterations=5)
        ppo.stop()
