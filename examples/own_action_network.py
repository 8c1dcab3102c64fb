"""A network of your own for Dubh Solus's feature set 2, which scores each legal pick or landing from its row."""

import sys

import torch
from torch import Tensor, nn

from dasolus.agents.dubh_solus.action_network import legal_rows
from dasolus.agents.networks import NetworkSettings
from dasolus.envs.dubh_solus_v0 import ACTION_FEATURES, FEATURES_V2, GLOBAL_FEATURES_V2
from dasolus.envs.game import Game
from dasolus.training import read_metrics, register_network, train


class RowScorer(nn.Module):
    def __init__(self, game: Game, settings: NetworkSettings) -> None:
        super().__init__()
        width = settings.width
        self.summary = nn.Sequential(nn.Linear(GLOBAL_FEATURES_V2.size, width), nn.Tanh())
        self.score = nn.Sequential(nn.Linear(ACTION_FEATURES.size + width, width), nn.ReLU(), nn.Linear(width, 1))
        self.others, self.value = nn.Linear(width, game.num_actions), nn.Linear(width, 1)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        summary = self.summary(features[:, FEATURES_V2["globals"]])
        positions, rows, ids = legal_rows(features)
        scores = self.score(torch.cat([rows, summary[positions]], dim=1))[:, 0]
        # Questions and answers have no rows, and keep the logits that the summary gives them.
        return self.others(summary).index_put((positions, ids), scores), self.value(summary)[:, 0]


if __name__ == "__main__":
    register_network("row_scorer", RowScorer)
    settings = ["network.name=row_scorer", "total_steps=1e6", "learner.learning_rate={start: 5e-3, end: 3e-4}"]
    run = train("dubh_solus_ppo", [*settings, *sys.argv[1:]])
    print(f"Score against greedy {read_metrics(run)[-1]['score/greedy']:.2f}, in {run}")
