"""An actor-critic on feature set 2, for a learner that only talks."""

import numpy as np
import torch
from torch import Tensor, nn

from ...envs.dubh_solus.cards import NUM_HANDS
from ...envs.dubh_solus.features_v2 import FEATURES, GLOBAL_FEATURES
from ...envs.dubh_solus.record import ANSWERING, ASK, NUM_QUESTIONS
from ...envs.game import Game
from ..network_base import Network, NetworkSettings, Outputs, Recall, hidden_layer, output_layer
from .action_network import ScaledLinear

_ABOUT_TALK = (
    "seat",
    "phase",
    "hand",
    "belief",
    "question",
    "true_answer",
    "answers",
    "asked",
    "stops_left",
    "options",
)
_AT = GLOBAL_FEATURES.starts


class TalkNetwork(Network):
    """The actor reads only the cards and the talk. In a shared layer the critic's gradient would swamp it."""

    only_talks = True
    columns: Tensor

    def __init__(self, game: Game, settings: NetworkSettings) -> None:
        super().__init__()
        columns = np.r_[tuple(GLOBAL_FEATURES[name] for name in _ABOUT_TALK)]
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
