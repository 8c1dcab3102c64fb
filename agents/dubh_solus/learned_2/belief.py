"""A belief about the opposing hand that is learned from games, and what it implies for questions and for ranges."""

import numpy as np
import torch
from torch import Tensor, nn

from ....envs.dubh_solus.board import TRIANGLES
from ....envs.dubh_solus.cards import HANDS, NUM_HANDS
from ....envs.dubh_solus.features_v2 import GLOBAL_FEATURES
from ....envs.dubh_solus.features_v3 import EVIDENCE_FEATURES, FEATURES
from ....envs.dubh_solus.move_planes import MOVE_PLANES
from ....envs.dubh_solus.movement import FREE
from ...network_base import hidden_layer, output_layer
from ..action_network import ScaledLinear

_WIDTH = 128
# The cards and answers, and the position apart from the step within a turn. So a pick and its landing agree.
_WITHIN_A_TURN = ("phase", "to_act", "picked_kind", "picked", "question", "true_answer")
OF_THE_TURN = np.r_[tuple(span for name, span in GLOBAL_FEATURES.items() if name not in _WITHIN_A_TURN)]
OF_THE_TURN += FEATURES.starts.globals
_PLANES = np.r_[MOVE_PLANES["opposing"], MOVE_PLANES["last_move"]]
_COLUMNS = np.r_[
    OF_THE_TURN, FEATURES["evidence"], (np.arange(TRIANGLES)[:, None] * MOVE_PLANES.size + _PLANES).ravel()
]
# [hand, kind, k]: whether it lets that kind go as far as a range of k sixths asks. Nothing can for k = 0.
ALLOWS = np.where(HANDS == 0, FREE, HANDS)[:, :, None] > FREE - np.arange(FREE + 1)


def prior_of(features: Tensor) -> Tensor:
    return features[:, FEATURES["evidence"]][:, EVIDENCE_FEATURES["prior"]]


class BeliefHead(nn.Module):
    """It reads the answers, the questions, where the opponent has moved, and what it has left undone."""

    columns: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("columns", torch.from_numpy(_COLUMNS), persistent=False)
        self.first = ScaledLinear(hidden_layer(len(_COLUMNS), _WIDTH), 0.2)
        self.second = ScaledLinear(hidden_layer(_WIDTH, _WIDTH), 0.3)
        self.last = ScaledLinear(output_layer(nn.Linear(_WIDTH, NUM_HANDS)), 0.5)

    def forward(self, features: Tensor) -> Tensor:
        """Logits to add to the log of the prior."""
        return self.last(self.second(self.first(features.index_select(1, self.columns)).relu_()).relu_())
