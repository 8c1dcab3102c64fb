"""Masked PPO in TorchRL: one policy plays both seats of a short Dubh Solus.

In the Parallel env each seat has an unbroken trajectory with its own reward. An idle seat has one legal action,
which gives the policy no gradient.
"""

import torch
from tensordict.nn import InteractionType, TensorDictModule
from torch import nn
from torchrl.envs import PettingZooWrapper
from torchrl.modules import MLP, MaskedCategorical, ProbabilisticActor
from torchrl.objectives import ClipPPOLoss, ValueEstimators

from dasolus.adapters.pettingzoo_features import ParallelFeatures
from dasolus.envs import dubh_solus_v0

# TorchRL stacks player_0 and player_1 into one group.
FEATURES = ("player", "observation", "observation")
MASK, ACTION, VALUE = ("player", "action_mask"), ("player", "action"), ("player", "value")


def make_env(seed: int = 0) -> PettingZooWrapper:
    env = ParallelFeatures(dubh_solus_v0.parallel_env(illegal="raise", turn_limit=5))
    return PettingZooWrapper(env, use_mask=True, seed=seed)


def build(env: PettingZooWrapper) -> tuple[ProbabilisticActor, TensorDictModule]:
    def network(outputs: int) -> nn.Module:
        return MLP(env.observation_spec[FEATURES].shape[-1], outputs, num_cells=[64], activation_class=nn.ReLU)

    actor = ProbabilisticActor(
        TensorDictModule(network(env.observation_spec[MASK].shape[-1]), [FEATURES], [("player", "logits")]),
        in_keys={"logits": ("player", "logits"), "mask": MASK},
        out_keys=[ACTION],
        distribution_class=MaskedCategorical,
        default_interaction_type=InteractionType.RANDOM,  # A rollout would otherwise take the likeliest action.
        return_log_prob=True,
    )
    return actor, TensorDictModule(network(1), [FEATURES], [VALUE])


def train(env: PettingZooWrapper, actor: ProbabilisticActor, critic: TensorDictModule, iterations: int) -> None:
    ppo = ClipPPOLoss(actor, critic, entropy_coeff=0.01)
    ppo.set_keys(
        action=ACTION,
        value=VALUE,
        reward=("player", "reward"),
        done=("player", "done"),
        terminated=("player", "terminated"),
    )
    ppo.make_value_estimator(ValueEstimators.GAE, gamma=1.0, lmbda=0.95)
    optimiser = torch.optim.Adam(ppo.parameters(), lr=1e-3)
    for iteration in range(1, iterations + 1):
        with torch.no_grad():
            steps = env.rollout(512, actor, break_when_any_done=False)
            ppo.value_estimator(steps, params=ppo.critic_network_params, target_params=ppo.target_critic_network_params)
        for _ in range(4):
            for rows in torch.randperm(len(steps)).split(128):
                losses = ppo(steps[rows])
                optimiser.zero_grad()
                (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
                optimiser.step()
        print(f"{iteration * len(steps)} steps: entropy {losses['entropy']:.3f}")


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.manual_seed(0)
    game = make_env()
    train(game, *build(game), iterations=5)
