"""An agent that plays from a network."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..core.errors import InputError
from ..core.jit import Array
from ..envs.game import Game
from ..envs.layout import Layout
from .base import ExactAgent
from .network_base import NetworkSettings, as_network
from .softmax import masked_log_softmax


def hand_log_probs(hand_logits: Tensor, prior: Tensor) -> Tensor:
    """Add the belief head's logits to the game's prior, so that an impossible hand gets no weight."""
    return masked_log_softmax(hand_logits + prior.clamp_min(1e-30).log(), prior > 0)


def fitted(observations: Array, layout: Layout) -> Array:
    """Copy observations into a network's layout. A single game stands for a series' first, and the reverse."""
    copy = np.zeros((len(observations), layout.size), np.int16)
    copy[:, : observations.shape[1]] = observations[:, : layout.size]
    return copy


class NeuralAgent(ExactAgent):
    """An agent that plays from a network, as `load` returns it for a checkpoint.

    Attributes:
        network (nn.Module): The torch module.
        settings (NetworkSettings): Those that it was built with.
        argmax (bool): Whether it takes the likeliest action, and does not sample.
    """

    def __init__(
        self, game: Game, seed: int | None, network: nn.Module, settings: NetworkSettings, argmax: bool = False
    ) -> None:
        super().__init__(game.with_feature_set(settings.feature_set), seed)
        self.network, self.settings, self.argmax = network, settings, argmax
        self.trained_on = self.game
        self._readings = {self.game: self.game}

    def __repr__(self) -> str:
        parts = [f"{type(self.network).__name__} of {sum(map(torch.numel, self.network.parameters())):,} parameters"]
        parts += [f"{key}={value!r}" for key, value in self.settings.model_dump(exclude_defaults=True).items()]
        parts += ["argmax"] * self.argmax
        return f"<agent {self.name!r} of {self.game.env_id}: {', '.join(parts)}>"

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    @property
    def _reading(self) -> Game:
        """Its `game`, which may have been replaced, with the network's feature set."""
        if self.game not in self._readings:  # Making a game parses its options, which costs more than a small batch.
            self._readings = {self.game: self.game.with_feature_set(self.settings.feature_set)}
        return self._readings[self.game]

    def inputs(self, observations: Array) -> Tensor:
        """Return what the network's `forward` takes, on its device.

        Args:
            observations: Raw observations, with a batch axis.
        """
        return as_network(self.network).encode(self._reading, self._visible(observations))

    @torch.no_grad()
    def logits(self, observations: Array) -> Tensor:
        return as_network(self.network).logits(self._reading, self._visible(observations)).cpu()

    @torch.no_grad()
    def weigh(self, observations: Array, masks: Array) -> Array:
        weights = as_network(self.network).action_weights(self._reading, self._visible(observations), masks)
        return self._as_played(weights)

    @torch.no_grad()
    def predict_hand(self, observation: Any) -> Any:
        """Return the belief head's probability of each row of `HANDS` being the opponent's.

        Args:
            observation: A raw observation or a view, with or without a leading batch axis.

        Raises:
            InputError: The network has no belief head.
        """
        self._check_belief_head()
        rows = self.game.layout.rows(observation)
        return self._hand_probs(observation, rows, self.network(self.inputs(rows))[2])

    def _as_played(self, weights: Array) -> Array:
        return np.eye(self.game.num_actions)[weights.argmax(axis=1)] if self.argmax else weights

    def _check_belief_head(self) -> None:
        if not self.settings.belief_head:
            raise InputError("this network has no belief head: train it with network.belief_head=true")

    def _hand_probs(self, observation: Any, rows: Array, hand_logits: Any) -> Array:
        probs = hand_log_probs(hand_logits.cpu().double(), torch.from_numpy(self.game.hand_prior(rows))).exp().numpy()
        return self.game.layout.shaped_like(observation, probs)

    def _visible(self, observations: Array) -> Array:
        """Return the observations as the network was trained to see them."""
        layout = self.trained_on.layout
        observations = fitted(observations, layout)
        for field in self.settings.blank:
            observations[:, layout[field]] = 0
        return observations
