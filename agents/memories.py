"""What agents remember of each game in a batch."""

import copy

import numpy as np

from ..core.errors import InputError
from ..core.jit import Array
from .base import Agent


class Memories:
    """A place holds one agent's memory of one game: a row of `states`, or else a copy of the agent."""

    def __init__(self, places: int) -> None:
        self.states = np.zeros((places, 0))  # As wide as the widest state so far.
        self._copies: dict[tuple[Agent, int], Agent] = {}

    def clear(self, agent: Agent, places: Array, random: np.random.Generator) -> None:
        if agent.one_game_at_a_time:
            for place in places.tolist():
                self.copy_for(agent, place).reset(int(random.integers(2**32)))
        elif agent.carries_state:
            self.states_of(agent)[places] = agent.blank_state

    def states_of(self, agent: Agent) -> Array:
        """A view, with a row for every place."""
        if (missing := len(agent.blank_state) - self.states.shape[1]) > 0:
            self.states = np.pad(self.states, ((0, 0), (0, missing)))
        return self.states[:, : len(agent.blank_state)]

    def copy_for(self, agent: Agent, place: int) -> Agent:
        if (agent, place) not in self._copies:
            self._copies[agent, place] = agent if len(self.states) == 1 else _copy_of(agent)
        return self._copies[agent, place]

    def keep_only(self, agents: list[Agent]) -> None:
        self._copies = {key: double for key, double in self._copies.items() if key[0] in agents}


def _copy_of(agent: Agent) -> Agent:
    try:
        return copy.deepcopy(agent)
    except Exception as error:
        raise InputError(
            f"opponent {agent.name!r} has reset(), so each game needs a copy of it, but it cannot be copied "
            f"({type(error).__name__}: {error}). Give it a __deepcopy__ that shares that part, or drop reset() if it "
            "remembers nothing"
        ) from error
