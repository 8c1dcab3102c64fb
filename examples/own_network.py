"""A network of your own for the built-in learner. From this folder: dasolus train das network.name=own_network:Gated"""

import sys

from torch import Tensor, nn

from dasolus.agents.networks import NetworkSettings
from dasolus.envs.game import Game
from dasolus.training import read_metrics, register_network, train


class Gated(nn.Module):
    def __init__(self, game: Game, settings: NetworkSettings) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.Linear(game.num_features, 2 * settings.width), nn.GLU())
        self.policy, self.value = nn.Linear(settings.width, game.num_actions), nn.Linear(settings.width, 1)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.body(features)
        return self.policy(hidden), self.value(hidden)[:, 0]


if __name__ == "__main__":
    register_network("gated", Gated)
    run = train("das", ["network.name=gated", "total_steps=2e6", *sys.argv[1:]])
    print(f"Exploitability {read_metrics(run)[-1]['exploitability']:.3f}, in {run}")
