"""The networks of Dubh Solus by feature set and name, and the default actor-critic for set 1."""

import numpy as np
import torch
from torch import Tensor, nn

from ...envs.dubh_solus.board import HEPTAGON_SIZE, SHARES_POINT, TRIANGLES
from ...envs.dubh_solus.cards import NUM_HANDS
from ...envs.dubh_solus.features.by_triangle import FEATURES, GLOBAL_FEATURES, TRIANGLE_FEATURES
from ...envs.dubh_solus.record import ASK, NUM_ACTIONS
from ...envs.game import Game
from ..network_base import Network, NetworkSettings, Outputs, Recall, hidden_layer, output_layer
from .action_network import ActionNetwork, TalkNetwork
from .belief_network import BeliefNetwork
from .move_network import MoveNetwork


class _MessagePassing(nn.Module):
    """A residual layer in which each triangle gets the mean of those that it touches, and that of the whole board."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.own, self.nearby, self.overall = (nn.Linear(width, width) for _ in range(3))

    def forward(self, triangles: Tensor, touching: Tensor) -> Tensor:
        messages = (
            self.own(triangles) + touching @ self.nearby(triangles) + self.overall(triangles.mean(1, keepdim=True))
        )
        return triangles + messages.relu_()


class TriangleNetwork(Network):
    """An actor-critic with weights shared by triangles, each of which gives the logits of the actions that name it."""

    touching: Tensor

    def __init__(self, game: Game, settings: NetworkSettings) -> None:
        super().__init__()
        width, summary_width = settings.width, 4 * settings.width
        self.summary_width = summary_width
        self.material_prior = settings.material_prior
        self.embed = hidden_layer(TRIANGLE_FEATURES.size, width)
        self.place = nn.Parameter(torch.zeros(TRIANGLES, width))
        self.context = nn.Linear(GLOBAL_FEATURES.size, width)
        self.exchanges = nn.ModuleList(_MessagePassing(width) for _ in range(settings.depth - 1))
        self.triangle_actions = output_layer(nn.Linear(width, 6))  # Four picks, a landing and a conversion.
        self.summary = hidden_layer(width + GLOBAL_FEATURES.size, summary_width)
        self.other_actions = output_layer(nn.Linear(summary_width, NUM_ACTIONS - ASK))
        self.value = output_layer(nn.Linear(summary_width, 1))
        self.hand = output_layer(nn.Linear(summary_width, NUM_HANDS)) if settings.belief_head else None
        touching = torch.from_numpy((SHARES_POINT / SHARES_POINT.sum(axis=1, keepdims=True)).astype(np.float32))
        self.register_buffer("touching", touching, persistent=False)

    def forward(self, features: Tensor, recall: Recall | None = None) -> Outputs:
        overall = features[:, FEATURES["globals"]]
        planes = features[:, FEATURES["triangles"]].reshape(-1, TRIANGLE_FEATURES.size)
        triangles = self.embed(planes).unflatten(0, (-1, TRIANGLES))
        triangles = (triangles + self.context(overall)[:, None]).add_(self.place).relu_()
        for exchange in self.exchanges:
            triangles = exchange(triangles, self.touching)
        summary = self.summary(torch.cat([triangles.mean(1), overall], 1)).relu_()
        if recall:
            recalled = recall(summary)
            summary, triangles = summary + recalled, (triangles + recalled[:, None, : triangles.shape[2]]).relu_()
        by_triangle = self.triangle_actions(triangles).transpose(1, 2).flatten(1)
        # Action ids run through the picks and the landings, then the conversions on the heptagon alone.
        logits = torch.cat([by_triangle[:, : 5 * TRIANGLES + HEPTAGON_SIZE], self.other_actions(summary)], 1)
        value = self.value(summary)[:, 0] + self.material_prior * overall[:, GLOBAL_FEATURES.starts.material]
        return Outputs(logits, value, None if self.hand is None else self.hand(summary))


NETWORKS = {
    1: {"default": TriangleNetwork, "moves": MoveNetwork},
    2: {"default": ActionNetwork, "talk": TalkNetwork},
    3: {"default": BeliefNetwork},
}
