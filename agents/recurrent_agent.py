"""An agent that plays from a recurrent network."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..core.jit import Array
from ..envs.game import Game
from .base import StatefulAgent
from .network_base import NetworkSettings, Outputs, initial_states, is_recurrent, step
from .neural import NeuralAgent
from .softmax import legal_softmax


class RecurrentAgent(StatefulAgent, NeuralAgent):
    """An agent that plays from a recurrent network. As in training, it needs every decision, forced ones too."""

    def __init__(
        self, game: Game, seed: int | None, network: nn.Module, settings: NetworkSettings, argmax: bool = False
    ) -> None:
        NeuralAgent.__init__(self, game, seed, network, settings, argmax)
        state = initial_states(network, 1)[0]
        self.blank_state, self._shape, self._dtype = state.cpu().double().flatten().numpy(), state.shape, state.dtype

    def logits(self, observations: Array) -> Tensor:
        """Return the logits, as if each observation were a game's first decision."""
        return self._step(observations, self.initial_state(len(observations))).logits.cpu()

    def decide_batch(self, observations: Array, masks: Array, states: Array, keys: Array | None) -> tuple[Array, Array]:
        logits = self._step(observations, states := states.copy()).logits
        return self.from_weights(self._as_played(legal_softmax(logits, masks)), masks, keys), states

    def predict_hand(self, observation: Any, state: Any = None) -> Any:
        """Return the belief head's probability of each row of `HANDS` being the opponent's.

        Args:
            observation: A raw observation or a view, with or without a leading batch axis.
            state: The memory. With it the next state is also returned, as by `act`. Without it, call this before `act`.
        """
        self._check_belief_head()
        rows = self.game.layout.rows(observation)
        states = self._given_or_kept(rows, state).copy()
        probs = self._hand_probs(observation, rows, self._step(rows, states).hand_logits)
        return probs if state is None else (probs, states.reshape(np.shape(state)))

    @torch.no_grad()
    def _step(self, observations: Array, states: Array) -> Outputs:
        before = torch.tensor(states, dtype=self._dtype, device=self.device).reshape(-1, *self._shape)
        outputs, after = step(self.network, self.inputs(observations), before)
        states[:] = after.reshape(len(states), -1).cpu().numpy()
        return outputs


def neural_agent(
    game: Game, seed: int | None, network: nn.Module, settings: NetworkSettings, argmax: bool = False
) -> NeuralAgent:
    return (RecurrentAgent if is_recurrent(network) else NeuralAgent)(game, seed, network, settings, argmax)
