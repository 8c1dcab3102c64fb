"""A policy over whole moves, with the critic that teaches it."""

import torch
from torch import Tensor, nn

from ....envs.dubh_solus.board import TRIANGLES
from ....envs.dubh_solus.features import GLOBAL_FEATURES, TRIANGLE_FEATURES
from .critic import Critic
from .move_features import MOVE_FEATURES

# A move's logit is the sum of two scores: one for leaving its origin, and one for arriving on its target.
LEAVE, ARRIVE, ARRIVE_CONVERTED, SCORES = 0, 4, 6, 10  # To each of the first three the kind is added.
_CONTEXT = 128


class MoveNetwork(nn.Module):
    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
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
        # The hands, the score and the clock decide what each of a triangle's traits is worth.
        return torch.bmm(triangles, self.worth + 0.1 * self.worth_here(context).unflatten(1, (-1, SCORES)))
