"""Ideas for `dubh_solus_ppo` that a config cannot express, as a user's own networks and learner."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dasolus.agents.dubh_solus.action_network import ActionNetwork, ScaledLinear
from dasolus.agents.dubh_solus.triangle_network import TriangleNetwork
from dasolus.agents.network_base import NetworkSettings, hidden_layer, output_layer
from dasolus.core.jit import Array
from dasolus.envs import dubh_solus_v0 as game_module
from dasolus.envs.dubh_solus.features_v2 import MATERIAL, MAX_ACTIONS
from dasolus.envs.dubh_solus.record import LANDING, NUM_ACTIONS, PICKING
from dasolus.envs.dubh_solus_v0 import FEATURES, FEATURES_V2, GLOBAL_FEATURES, GLOBAL_FEATURES_V2, OBSERVATION
from dasolus.envs.game import Game
from dasolus.training.algorithms.ppo import PPO
from dasolus.training.collector import Collector
from dasolus.training.rollout import Minibatch, Rollout
from dasolus.training.settings import RunSettings


class DenseNetwork(ActionNetwork):
    """Its first layer also takes the empty rows. Their scores go to the pass, whose logit never matters."""

    def __init__(self, game: Game, settings: NetworkSettings) -> None:
        super().__init__(game, settings)
        self.by_id = nn.Parameter(torch.zeros(NUM_ACTIONS, settings.width))

    @staticmethod
    def rows_of(features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        rows = features[:, FEATURES_V2["actions"]].reshape(len(features) * MAX_ACTIONS, -1)
        ids = (rows[:, game_module.ACTION_FEATURES.starts.action] * NUM_ACTIONS).round().long() - 1
        return torch.arange(len(features)).repeat_interleave(MAX_ACTIONS), rows, ids % NUM_ACTIONS


class OnePassNetwork(TriangleNetwork):
    """Chooses a landing from the features that its pick had and the picked kind, as one pass for a whole move must.

    It still makes two passes, so it is given twice the time: all that sharing them could save.
    """

    def encode(self, game: Game, observations: Array) -> Tensor:
        earlier, landing = observations.copy(), OBSERVATION.read(observations, "phase")[:, LANDING] == 1
        OBSERVATION.read(earlier, "phase")[landing] = np.eye(4)[PICKING]
        OBSERVATION.read(earlier, "picked_kind")[:] = OBSERVATION.read(earlier, "picked_triangle")[:] = 0
        features = game.features(earlier)
        picked_kind = GLOBAL_FEATURES.read(FEATURES.read(features, "globals"), "picked_kind")
        picked_kind[landing, OBSERVATION.read(observations, "picked_kind")[landing] - 1] = 1
        return torch.from_numpy(features)


class _InformedCritic(nn.Module):
    """The layers of `ActionNetwork`'s critic."""

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        self.prior, wide = settings.material_prior, 4 * settings.width
        self.layers = nn.Sequential(
            ScaledLinear(hidden_layer(GLOBAL_FEATURES_V2.size, wide), 0.2),
            nn.ReLU(),
            ScaledLinear(hidden_layer(wide, settings.width), 0.3),
            nn.ReLU(),
            ScaledLinear(output_layer(nn.Linear(settings.width, 1)), 0.3),
        )

    def forward(self, overall: Tensor) -> Tensor:
        return self.layers(overall)[:, 0] + self.prior * overall[:, MATERIAL - FEATURES_V2.starts.globals]


class _InformedCollector(Collector):
    critic: nn.Module
    inputs: list[Tensor]

    @torch.no_grad()
    def _decide(self, rows: Array, recorded: Any, random: np.random.Generator) -> tuple[Array, Array]:
        actions, _ = super()._decide(rows, recorded, random)
        seen, hands = self.step.observation[rows], self.batch.game.hand_labels(self.batch.hidden(self.step.player))
        OBSERVATION.read(seen, "possible_hands")[:, 1] = np.eye(len(game_module.HANDS))[hands[rows]]
        self.inputs.append(torch.from_numpy(game_module.features_v2(seen)[:, FEATURES_V2["globals"]].copy()))
        return actions, self.critic(self.inputs[-1]).numpy()


class InformedCriticPPO(PPO):
    """Its advantages come from a second critic, whose features are worked out for the true opposing hand."""

    collector: _InformedCollector

    def __init__(self, config: RunSettings, trust_code: bool) -> None:
        super().__init__(config, trust_code)
        self.collector = self.checkpointed["games"] = _InformedCollector(self.acting, self.pool, config)
        self.collector.critic = _InformedCritic(config.network)
        parameters = [*self.network.parameters(), *self.collector.critic.parameters()]
        self.optimiser = torch.optim.Adam(parameters, eps=1e-5, fused=True)

    def learn(self, progress: float, random: np.random.Generator) -> tuple[int, dict[str, float]]:
        self.collector.inputs = []
        return super().learn(progress, random)

    def loss(self, rollout: Rollout, batch: Minibatch, progress: float) -> tuple[Tensor, dict[str, Tensor]]:
        if len(self.collector.inputs) > 1:
            self.collector.inputs = [torch.cat(self.collector.inputs)]
        loss, parts = super().loss(rollout, batch, progress)
        errors = self.collector.critic(self.collector.inputs[0][batch.rows]) - batch.returns
        return loss + self.config.learner.value_weight * errors.square().mean(), parts
