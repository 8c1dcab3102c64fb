"""The default actor-critic for Dubh Solus's feature set 2."""

import torch
from torch import Tensor, nn

from ...envs.dubh_solus.cards import NUM_HANDS
from ...envs.dubh_solus.features_v2 import ACTION_FEATURES, FEATURES, GLOBAL_FEATURES, MAX_ACTIONS
from ...envs.dubh_solus.record import ASK, NUM_ACTIONS
from ...envs.game import Game
from ..network_base import Network, NetworkSettings, Outputs, hidden_layer, output_layer


class ActionNetwork(Network):
    """One small MLP scores every legal pick or landing from its own row of features, and skips the empty rows."""

    def __init__(self, game: Game, settings: NetworkSettings) -> None:
        super().__init__()
        width, summary_width = settings.width, 4 * settings.width
        self.summary = hidden_layer(GLOBAL_FEATURES.size, summary_width)
        self.context = output_layer(nn.Linear(summary_width, width))
        self.embed = hidden_layer(ACTION_FEATURES.size, width)
        self.by_id = nn.Parameter(torch.zeros(ASK, width))
        self.layers = nn.ModuleList(hidden_layer(width, width) for _ in range(settings.depth - 1))
        self.score = output_layer(nn.Linear(width, 1))
        self.other_actions = output_layer(nn.Linear(summary_width, NUM_ACTIONS - ASK))
        self.critic = hidden_layer(summary_width, width)
        self.value = output_layer(nn.Linear(width, 1))
        self.hand = output_layer(nn.Linear(summary_width, NUM_HANDS)) if settings.belief_head else None

    def forward(self, features: Tensor) -> Outputs:
        summary = self.summary(features[:, FEATURES["globals"]]).relu_()
        table = features[:, FEATURES["actions"]].unflatten(1, (MAX_ACTIONS, -1))
        positions, places = table[:, :, ACTION_FEATURES.starts.action].nonzero(as_tuple=True)
        rows = table[positions, places]
        ids = (rows[:, ACTION_FEATURES.starts.action] * NUM_ACTIONS).round_().long() - 1
        hidden = self.embed(rows).add_(self.by_id.index_select(0, ids))
        hidden = hidden.add_(self.context(summary).index_select(0, positions)).relu_()
        for layer in self.layers:
            hidden = layer(hidden).relu_()
        logits = nn.functional.pad(self.other_actions(summary), (ASK, 0))
        logits = logits.flatten().index_add(0, positions * NUM_ACTIONS + ids, self.score(hidden)[:, 0]).view_as(logits)
        value = self.value(self.critic(summary).relu_())[:, 0]
        return Outputs(logits, value, None if self.hand is None else self.hand(summary))
