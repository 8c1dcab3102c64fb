"""The default actor-critic for Dubh Solus's feature set 2."""

import torch
from torch import Tensor, nn

from ...envs.dubh_solus.cards import NUM_HANDS
from ...envs.dubh_solus.features_v2 import ACTION_FEATURES, FEATURES, GLOBAL_FEATURES, MAX_ACTIONS
from ...envs.dubh_solus.record import ASK, NUM_ACTIONS
from ...envs.game import Game
from ..network_base import Network, NetworkSettings, Outputs, Recall, hidden_layer, output_layer


def legal_rows(features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Find the rows of the legal picks and landings in a batch of Dubh Solus's feature set 2.

    Args:
        features: `(batch, FEATURES_V2.size)`.

    Returns:
        For each such action, the index of its position in the batch, its row of `ACTION_FEATURES`, and its action id.
    """
    table = features[:, FEATURES["actions"]].unflatten(1, (MAX_ACTIONS, -1))
    positions, places = table[:, :, ACTION_FEATURES.starts.action].nonzero(as_tuple=True)
    rows = table[positions, places]
    return positions, rows, (rows[:, ACTION_FEATURES.starts.action] * NUM_ACTIONS).round_().long() - 1


class ScaledLinear(nn.Module):
    """`layer`, with its learning rate under Adam multiplied by `scale`.

    Adam moves every weight about as far, so a rate that suits a layer of 20 inputs kills the ReLUs of one of 300.
    """

    def __init__(self, layer: nn.Linear, scale: float) -> None:
        super().__init__()
        self.weight, self.bias = (nn.Parameter(each.detach() / scale) for each in (layer.weight, layer.bias))
        self.scale = scale

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.addmm(self.bias, inputs, self.weight.T, beta=self.scale, alpha=self.scale)


class ActionNetwork(Network):
    """One small MLP scores every legal pick or landing from its own row of features, and skips the empty rows."""

    rows_of = staticmethod(legal_rows)

    def __init__(self, game: Game, settings: NetworkSettings) -> None:
        super().__init__()
        width, summary_width = settings.width, 4 * settings.width
        self.summary_width = summary_width
        self.summary = ScaledLinear(hidden_layer(GLOBAL_FEATURES.size, summary_width), 0.2)
        self.context = ScaledLinear(output_layer(nn.Linear(summary_width, width)), 0.1)
        self.embed = hidden_layer(ACTION_FEATURES.size, width)
        self.by_id = nn.Parameter(torch.zeros(ASK, width))
        self.layers = nn.ModuleList(hidden_layer(width, width) for _ in range(settings.depth - 1))
        self.score = output_layer(nn.Linear(width, 1))
        self.other_actions = ScaledLinear(output_layer(nn.Linear(summary_width, NUM_ACTIONS - ASK)), 0.1)
        self.critic = ScaledLinear(hidden_layer(summary_width, width), 0.3)
        self.value = ScaledLinear(output_layer(nn.Linear(width, 1)), 0.3)
        self.hand = output_layer(nn.Linear(summary_width, NUM_HANDS)) if settings.belief_head else None

    def forward(self, features: Tensor, recall: Recall | None = None) -> Outputs:
        summary = self.summary(features[:, FEATURES["globals"]]).relu_()
        if recall:
            summary = summary + recall(summary)
        positions, rows, ids = self.rows_of(features)
        hidden = self.embed(rows).add_(self.by_id.index_select(0, ids), alpha=0.3)
        hidden = hidden.add_(self.context(summary).index_select(0, positions)).relu_()
        for layer in self.layers:
            hidden = layer(hidden).relu_()
        logits = nn.functional.pad(self.other_actions(summary), (ASK, 0))
        logits = logits.flatten().index_add(0, positions * NUM_ACTIONS + ids, self.score(hidden)[:, 0]).view_as(logits)
        value = self.value(self.critic(summary).relu_())[:, 0]
        return Outputs(logits, value, None if self.hand is None else self.hand(summary))
