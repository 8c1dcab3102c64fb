"""A policy over whole moves, with the critic that it is distilled from."""

import numpy as np
import torch
from torch import Tensor, nn

from ....core.jit import Array
from ....envs.dubh_solus.board import TRIANGLES
from ....envs.dubh_solus.features import FEATURES, GLOBAL_FEATURES, TRIANGLE_FEATURES
from ....envs.dubh_solus.record import PICKING
from ....envs.dubh_solus.view import OBSERVATION
from ....envs.game import Game
from ...network_base import Network, NetworkSettings
from .critic import Critic
from .move_features import MOVE_FEATURES, move_features
from .policy import SCORES, positions, weights_of_actions

_CONTEXT = 128
_SHARPNESS = 4  # A soft policy learns better, and a sharp one plays better.
_ROWS_AT_ONCE = 128  # More would spill from the processor's cache.


class MoveNetwork(Network):
    is_actor_critic = False
    unsupported = ("belief_head", "blank", "gru_size")

    def __init__(self, game: Game, settings: NetworkSettings) -> None:
        super().__init__()
        width, depth = settings.width, settings.depth
        self.embed = nn.Linear(TRIANGLE_FEATURES.size + MOVE_FEATURES.size, width, bias=False)
        self.place = nn.Parameter(torch.zeros(TRIANGLES, width))
        self.context, self.shift = nn.Linear(GLOBAL_FEATURES.size, _CONTEXT), nn.Linear(_CONTEXT, width)
        self.own = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in range(depth - 1))
        self.overall = nn.ModuleList(nn.Linear(width + _CONTEXT, width) for _ in range(depth - 1))
        self.worth = nn.Parameter(torch.empty(width, SCORES))
        self.worth_here = nn.Linear(_CONTEXT, width * SCORES, bias=False)
        for weights, gain in ((self.embed.weight, 1.0), (self.worth, 0.01), (self.worth_here.weight, 0.01)):
            nn.init.orthogonal_(weights, gain)
        self.critic = Critic()

    def forward(self, planes: Tensor, overall: Tensor) -> Tensor:
        """`(rows, triangle, score)`."""
        context = self.context(overall).relu_()
        triangles = (self.embed(planes) + self.shift(context)[:, None]).add_(self.place).relu_()
        for own, whole in zip(self.own, self.overall, strict=True):
            board = whole(torch.cat([triangles.mean(1), context], 1))
            triangles = triangles + (own(triangles) + board[:, None]).relu_()
        # The hands, the score and the clock decide what each of a triangle's features is worth.
        return torch.bmm(triangles, self.worth + 0.1 * self.worth_here(context).unflatten(1, (-1, SCORES)))

    def logits(self, game: Game, observations: Array) -> Tensor:
        """Each triangle's scores, flattened. They are those of the turn's start, so a pick and its landing agree."""
        unpicked, device = observations.copy(), self.place.device
        for field in ("picked_kind", "picked_triangle", "question", "phase"):
            unpicked[:, OBSERVATION[field]] = 0
        unpicked[:, OBSERVATION.starts.phase + PICKING] = 1
        shared = game.features(unpicked)
        overall = FEATURES.read(shared, "globals")
        planes = np.concatenate([FEATURES.read(shared, "triangles"), move_features(positions(unpicked), overall)], 2)
        return self(torch.from_numpy(planes).to(device), torch.from_numpy(overall).to(device)).flatten(1)

    def action_weights(self, game: Game, observations: Array, masks: Array) -> Array:
        return weights_of_actions(self.scores(game, observations) * _SHARPNESS, observations, masks)

    @torch.no_grad()
    def scores(self, game: Game, observations: Array) -> Array:
        """`logits` as an array, for play."""
        parts = (observations[first : first + _ROWS_AT_ONCE] for first in range(0, len(observations), _ROWS_AT_ONCE))
        return np.concatenate([self.logits(game, part).cpu().numpy() for part in parts])
