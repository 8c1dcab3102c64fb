"""The built-in networks. Each maps features to action logits, a value and, if asked, a guess at the opposing hand."""

from collections.abc import Callable
from typing import Annotated, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..envs.checks import InputError, Real, Settings, between, unknown
from ..envs.dubh_solus.board import HEPTAGON_SIZE, SHARES_POINT, TRIANGLES
from ..envs.dubh_solus.cards import NUM_HANDS
from ..envs.dubh_solus.features import FEATURES, GLOBAL_FEATURES, TRIANGLE_FEATURES
from ..envs.dubh_solus.game import DubhSolus
from ..envs.dubh_solus.record import ASK, NUM_ACTIONS
from ..envs.game import Game


class NetworkSettings(Settings):
    name: str = "default"
    width: Annotated[int, between(1, 4096)] = 32
    depth: Annotated[int, between(1, 32)] = 1
    material_prior: Real = 0.0
    belief_head: bool = False
    blank: tuple[str, ...] = ()


class Outputs(NamedTuple):
    logits: Tensor
    value: Tensor
    hand_logits: Tensor | None = None  # Added to the log of the deck's odds.


def _small(layer: nn.Linear) -> nn.Linear:
    """Outputs start near zero, so that play starts near uniform."""
    nn.init.orthogonal_(layer.weight, 0.01)
    nn.init.zeros_(layer.bias)
    return layer


def _hidden(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.orthogonal_(layer.weight, 2**0.5)
    nn.init.zeros_(layer.bias)
    return layer


class FlatNetwork(nn.Module):
    def __init__(self, game: Game, settings: NetworkSettings) -> None:
        super().__init__()
        sizes = [game.num_features] + [settings.width] * settings.depth
        self.layers = nn.ModuleList(_hidden(inputs, settings.width) for inputs in sizes[:-1])
        self.policy = _small(nn.Linear(settings.width, game.num_actions))
        self.value = _small(nn.Linear(settings.width, 1))

    def forward(self, features: Tensor) -> Outputs:
        for layer in self.layers:
            features = layer(features).relu_()
        return Outputs(self.policy(features), self.value(features)[:, 0])


class _Exchange(nn.Module):
    """Each triangle hears from those that it touches and from the board as a whole."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.own, self.nearby, self.overall = (nn.Linear(width, width) for _ in range(3))

    def forward(self, triangles: Tensor, touching: Tensor) -> Tensor:
        heard = self.own(triangles) + touching @ self.nearby(triangles) + self.overall(triangles.mean(1, keepdim=True))
        return triangles + heard.relu_()


class TriangleNetwork(nn.Module):
    """For Dubh Solus. All triangles share their weights, and each gives the logits of the actions that name it."""

    touching: Tensor

    def __init__(self, game: Game, settings: NetworkSettings) -> None:
        super().__init__()
        width, summary_width = settings.width, 4 * settings.width
        self.material_prior = settings.material_prior
        self.embed = _hidden(TRIANGLE_FEATURES.size, width)
        self.place = nn.Parameter(torch.zeros(TRIANGLES, width))
        self.context = nn.Linear(GLOBAL_FEATURES.size, width)
        self.exchanges = nn.ModuleList(_Exchange(width) for _ in range(settings.depth - 1))
        self.triangle_actions = _small(nn.Linear(width, 6))  # Four picks, a landing and a conversion.
        self.summary = _hidden(width + GLOBAL_FEATURES.size, summary_width)
        self.other_actions = _small(nn.Linear(summary_width, NUM_ACTIONS - ASK))
        self.value = _small(nn.Linear(summary_width, 1))
        self.hand = _small(nn.Linear(summary_width, NUM_HANDS)) if settings.belief_head else None
        touching = torch.from_numpy((SHARES_POINT / SHARES_POINT.sum(axis=1, keepdims=True)).astype(np.float32))
        self.register_buffer("touching", touching, persistent=False)

    def forward(self, features: Tensor) -> Outputs:
        overall = features[:, FEATURES["globals"]]
        planes = features[:, FEATURES["triangles"]].reshape(-1, TRIANGLE_FEATURES.size)
        triangles = self.embed(planes).unflatten(0, (-1, TRIANGLES))
        triangles = (triangles + self.context(overall)[:, None]).add_(self.place).relu_()
        for exchange in self.exchanges:
            triangles = exchange(triangles, self.touching)
        summary = self.summary(torch.cat([triangles.mean(1), overall], 1)).relu_()
        by_triangle = self.triangle_actions(triangles).transpose(1, 2).flatten(1)
        # Action ids run through the picks and the landings, then the conversions on the heptagon alone.
        logits = torch.cat([by_triangle[:, : 5 * TRIANGLES + HEPTAGON_SIZE], self.other_actions(summary)], 1)
        # A potential added to the value does just what shaping the rewards with it would, and leaves them true.
        value = self.value(summary)[:, 0] + self.material_prior * overall[:, GLOBAL_FEATURES.starts.material]
        return Outputs(logits, value, None if self.hand is None else self.hand(summary))


def _default(game: Game, settings: NetworkSettings) -> nn.Module:
    return (TriangleNetwork if isinstance(game, DubhSolus) else FlatNetwork)(game, settings)


NetworkFactory = Callable[[Game, NetworkSettings], nn.Module]
_NETWORKS: dict[str, NetworkFactory] = {"default": _default, "flat": FlatNetwork}


def check_network(game: Game, settings: NetworkSettings) -> None:
    if settings.name not in _NETWORKS:
        raise unknown("network", settings.name, _NETWORKS)
    for field in settings.blank:
        if field not in game.layout:
            raise unknown("observation field to blank", field, game.layout)
    if (settings.belief_head or settings.material_prior) and (settings.name == "flat" or game.name != DubhSolus.name):
        raise InputError("belief_head and material_prior need the default network for dubh_solus")


def build_network(game: Game, settings: NetworkSettings, seed: int = 0) -> nn.Module:
    """A new network. The caller's torch random state is left as it was."""
    check_network(game, settings)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return _NETWORKS[settings.name](game, settings)
