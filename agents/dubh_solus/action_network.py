"""The actor-critics for Dubh Solus's feature set 2: the default, and one that only talks."""

import numpy as np
import torch
from torch import Tensor, nn

from ...core.jit import Array, kernel
from ...envs.dubh_solus.cards import NUM_HANDS
from ...envs.dubh_solus.features.by_action import ACTION_FEATURES, FEATURES, GLOBAL_FEATURES, MAX_ACTIONS
from ...envs.dubh_solus.record import ANSWERING, ASK, NUM_ACTIONS, NUM_QUESTIONS
from ...envs.game import Game
from ..network_base import Network, NetworkSettings, Outputs, Recall, hidden_layer, output_layer
from .layers import ScaledLinear, feature_rows, shifted_layer

_AT, _ROW, _ID = GLOBAL_FEATURES.starts, ACTION_FEATURES.size, ACTION_FEATURES.starts.action
_CARDS_AND_TALK = "seat phase hand belief question true_answer answers asked stops_left options".split()


def legal_rows(features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Find the rows of the legal picks and landings in a batch of Dubh Solus's feature set 2.

    Args:
        features: `(batch, FEATURES_V2.size)`.

    Returns:
        For each such action, the index of its position in the batch, its row of `ACTION_FEATURES`, and its action id.
    """
    positions, rows, ids = (
        torch.from_numpy(each).to(features.device) for each in _legal_rows(feature_rows(features, FEATURES))
    )
    return positions, rows, ids


@kernel
def _legal_rows(features: Array) -> tuple[Array, Array, Array]:
    """Return what `legal_rows` does. The rows in use come first, so the rest are never read."""
    counts = np.zeros(len(features), np.int64)
    for position in range(len(features)):
        while counts[position] < MAX_ACTIONS and features[position, counts[position] * _ROW + _ID] != 0:
            counts[position] += 1
    positions, ids, at = np.empty(counts.sum(), np.int64), np.empty(counts.sum(), np.int64), 0
    rows = np.empty(len(ids) * _ROW, features.dtype)
    for position in range(len(features)):
        given, out = features[position], rows[at * _ROW :]
        for column in range(counts[position] * _ROW):
            out[column] = given[column]
        for place in range(counts[position]):
            positions[at], ids[at] = position, min(max(int(given[place * _ROW + _ID] * NUM_ACTIONS - 0.5), 0), ASK - 1)
            at += 1
    return positions, rows.reshape(-1, _ROW), ids


class ActionNetwork(Network):
    """An actor-critic in which one small MLP scores each legal pick or landing from its own row of features."""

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
        positions, rows, ids = _legal_rows(feature_rows(features, FEATURES))
        summary = self.summary(features[:, FEATURES["globals"]]).relu_()
        if recall:
            summary = summary + recall(summary)
        inputs, places = (torch.from_numpy(each).to(features.device) for each in (rows, positions * NUM_ACTIONS + ids))
        by_id = self.embed.bias.add(self.by_id, alpha=0.3)
        hidden = shifted_layer(inputs, self.embed.weight, self.context(summary), positions, by_id, ids)
        for layer in self.layers:
            hidden = layer(hidden).relu_()
        logits = nn.functional.pad(self.other_actions(summary), (ASK, 0))
        logits = logits.put_(places, self.score(hidden), accumulate=True)
        value = self.value(self.critic(summary).relu_())[:, 0]
        return Outputs(logits, value, None if self.hand is None else self.hand(summary))


class TalkNetwork(Network):
    """An actor-critic for talk alone. The two share no layer, where the critic's gradient would swamp the actor's."""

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
