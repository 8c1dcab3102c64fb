"""The choice of a question or none, and of an answer."""

import numpy as np
import torch
from torch import Tensor, nn

from ....core.jit import Array
from ....envs.dubh_solus.features_v2 import GLOBAL_FEATURES
from ....envs.dubh_solus.features_v3 import EVIDENCE_FEATURES, FEATURES
from ....envs.dubh_solus.record import NUM_QUESTIONS
from ...network_base import hidden_layer, masked_log_softmax, output_layer
from ..action_network import ScaledLinear
from ..questions import TRUE_ANSWERS
from .belief import prior_of

_WIDTH = 64
_READ = ("seat", "phase", "hand", "question", "true_answer", "answers", "asked", "stops_left", "time", "options")
_COLUMNS = np.r_[
    np.r_[tuple(GLOBAL_FEATURES[name] for name in _READ)] + FEATURES.starts.globals,
    np.r_[EVIDENCE_FEATURES["turns"]] + FEATURES.starts.evidence,
]
_TRUE_ANSWER = FEATURES.starts.globals + GLOBAL_FEATURES.starts.true_answer


class TalkHead(nn.Module):
    columns: Tensor
    true_answers: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("columns", torch.from_numpy(_COLUMNS), persistent=False)
        self.register_buffer("true_answers", torch.from_numpy(TRUE_ANSWERS).float(), persistent=False)
        self.hidden = ScaledLinear(hidden_layer(len(_COLUMNS) + 2 * NUM_QUESTIONS, _WIDTH), 0.3)
        self.by_question = ScaledLinear(output_layer(nn.Linear(_WIDTH, NUM_QUESTIONS)), 0.3)
        self.leanings = output_layer(nn.Linear(_WIDTH, 5))

    def forward(self, features: Tensor, belief: Tensor) -> Tensor:
        """The logits of the ids from the first question on. That of a pass is 0, and stands for every move."""
        yes = torch.stack([prior_of(features), belief], 1) @ self.true_answers
        doubt = 4 * yes * (1 - yes)  # [row, by the rules or by the belief, question]
        hidden = self.hidden(torch.cat([features.index_select(1, self.columns), doubt.flatten(1)], 1)).relu_()
        # Leanings serve all questions at once: to ask at all, to ask what is in doubt, to say yes, and to be truthful.
        to_ask, to_doubts, to_yes, to_truth = self.leanings(hidden).split([1, 2, 1, 1], dim=1)
        questions = self.by_question(hidden) + to_ask + (to_doubts[:, :, None] * doubt).sum(dim=1)
        answer = 0.3 * (to_yes + to_truth * (2 * features[:, _TRUE_ANSWER, None] - 1))
        return torch.cat([questions, nn.functional.pad(answer, (1, 1))], 1)

    def log_probs(self, features: Tensor, belief: Tensor, offered: Array) -> Tensor:
        """Among the ids that are `offered`, which are counted as the logits are."""
        return masked_log_softmax(self(features, belief), torch.from_numpy(offered).to(belief.device))
