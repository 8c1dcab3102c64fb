"""Agents whose memory of a game is a row of numbers that the caller holds, so that they can play many games at once."""

from abc import abstractmethod

import numpy as np

from ..core.jit import Array
from .base import Agent, ExactAgent


class StatefulAgent(Agent):
    """A subclass sets `blank_state`. That of a wrapper may be empty, if nothing inside it has a memory."""

    @abstractmethod
    def choose_with_state(self, observations: Array, masks: Array, keys: Array, states: Array) -> Array: ...

    def choose(self, observations: Array, masks: Array, keys: Array) -> Array:
        return self.choose_with_state(observations, masks, keys, self._kept_states(observations))


class ExactStatefulAgent(StatefulAgent, ExactAgent):
    """Its next state follows from its state and the observation, whichever action it then takes."""

    @abstractmethod
    def weigh_with_state(self, observations: Array, masks: Array, states: Array) -> Array: ...

    def weigh(self, observations: Array, masks: Array) -> Array:
        return self.weigh_with_state(observations, masks, self._kept_states(observations).copy())

    def choose_with_state(self, observations: Array, masks: Array, keys: Array, states: Array) -> Array:
        return self._draw(self.weigh_with_state(observations, masks, states), masks, keys)

    @property
    def samples_its_probabilities(self) -> bool:
        return True


def choose_in(agent: Agent, rows: Array, observations: Array, masks: Array, keys: Array, states: Array) -> Array:
    """For a wrapper: the inner agent's actions in some rows, whose `states` it updates."""
    own = states[rows]
    actions = agent.choose_with_state(observations[rows], masks[rows], keys[rows], own)
    states[rows] = own
    return actions


def probabilities_in(agent: ExactAgent, rows: Array, observations: Array, masks: Array, states: Array) -> Array:
    """Likewise, its probabilities."""
    view = {"observation": observations[rows], "action_mask": masks[rows]}
    if not agent.carries_state:
        return np.asarray(agent.probabilities(view))
    probs, states[rows] = agent.probabilities(view, states[rows])
    return np.asarray(probs)
