"""The actor-critics for Dubh Solus's feature set 2: the default, and one that only talks."""

import numpy as np
import torch
from torch import Tensor, nn

from ...envs.dubh_solus.cards import NUM_HANDS
from ...envs.dubh_solus.features.by_action import ACTION_FEATURES, FEATURES, GLOBAL_FEATURES, MAX_ACTIONS
from ...envs.dubh_solus.record import ANSWERING, ASK, NUM_ACTIONS, NUM_QUESTIONS
from ...envs.game import Game
from ..network_base import Network, NetworkSettings, Outputs, Recall, hidden_layer, output_layer

_AT = GLOBAL_FEATURES.starts
_CARDS_AND_TALK = "seat phase hand belief question true_answer answers asked stops_left options".split()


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
        positions, rows, ids = legal_rows(features)
        hidden = self.embed(rows).add_(self.by_id.index_select(0, ids), alpha=0.3)
        hidden = hidden.add_(self.context(summary).index_select(0, positions)).relu_()
        for layer in self.layers:
            hidden = layer(hidden).relu_()
        logits = nn.functional.pad(self.other_actions(summary), (ASK, 0))
        logits = logits.flatten().index_add(0, positions * NUM_ACTIONS + ids, self.score(hidden)[:, 0]).view_as(logits)
        value = self.value(self.critic(summary).relu_())[:, 0]
        return Outputs(logits, value, None if self.hand is None else self.hand(summary))


class TalkNetwork(Network):
    """The actor reads only the cards and the talk. In a shared layer the critic's gradient would swamp it."""

    only_talks = True
    columns: Tensor

    def __init__(self, game: Game, settings: NetworkSettings) -> None:
        super().__init__()
        columns = np.r_[tuple(GLOBAL_FEATURES[name] for name in _CARDS_AND_TALK)]
        self.register_buffer("columns", torch.from_numpy(columns), persistent=False)
        self.summary_width = width = 2 * settings.width
        self.summary = ScaledLinear(hidden_layer(len(columns), width), 0.3)
        self.layers = nn.ModuleList(ScaledLinear(hidden_layer(width, width), 0.3) for _ in range(settings.depth - 1))
        self.questions, self.listening, self.answers = (
            ScaledLinear(output_layer(nn.Linear(width, outputs)), 0.3) for outputs in (NUM_QUESTIONS, 3, 2)
        )
        self.critic = ScaledLinear(hidden_layer(GLOBAL_FEATURES.size, width), 0.2)
        self.value = ScaledLinear(output_layer(nn.Linear(width, 1)), 0.3)
        self.hand = output_layer(nn.Linear(width, NUM_HANDS)) if settings.belief_head else None

    def forward(self, features: Tensor, recall: Recall | None = None) -> Outputs:
        overall = features[:, FEATURES["globals"]]
        summary, for_value = self.summary(overall[:, self.columns]).relu_(), self.critic(overall).relu_()
        if recall:
            summary = summary + recall(summary)
        for layer in self.layers:
            summary = layer(summary).relu_()
        # A leaning to the truth and one to a yes, so that lying is learned once for all questions.
        truthful, yes = self.answers(summary).unbind(1)
        yes = yes + truthful * (2 * overall[:, _AT.true_answer] - 1)
        answers = nn.functional.pad(yes[:, None], (1, 1))
        last = torch.where(overall[:, _AT.phase + ANSWERING, None] > 0, answers, self.listening(summary))
        logits = nn.functional.pad(torch.cat([self.questions(summary), last], 1), (ASK, 0))
        return Outputs(logits, self.value(for_value)[:, 0], None if self.hand is None else self.hand(summary))
