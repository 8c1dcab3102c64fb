"""What agents remember of each game in a batch."""

import copy
import inspect
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from ..core.errors import InputError
from ..core.jit import Array
from .base import Agent

# By the id of a user's object, who is playing a game with it. Several envs may have been given the same one.
_BORROWERS: "WeakValueDictionary[int, Memories]" = WeakValueDictionary()


class Memories:
    """A place holds one agent's memory of one game: a row of `states`, or else a copy of the agent.

    A single place plays with the agent itself, unless that is in the middle of a game elsewhere.
    """

    _borrowed: object = None

    def __init__(self, places: int) -> None:
        self.states = np.zeros((places, 0))  # As wide as the widest state so far.
        self._copies: dict[tuple[Agent, int], Agent] = {}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self._borrowed is not None:
            _BORROWERS[id(self._borrowed)] = self

    def clear(self, agent: Agent, places: Array, random: np.random.Generator) -> None:
        if agent.one_game_at_a_time:
            for place in places.tolist():
                if len(self.states) == 1:
                    self._copies[agent, place] = self._borrow(agent)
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

    def give_back(self) -> None:
        """Let others play with the agent itself, once the single place's game is over."""
        _BORROWERS.pop(id(self._borrowed), None)
        self._borrowed = None

    def _borrow(self, agent: Agent) -> Agent:
        self.give_back()
        if _BORROWERS.setdefault(id(agent.unwrapped), self) is not self:
            return _copy_of(agent)
        self._borrowed = agent.unwrapped
        return agent


def _copy_of(agent: Agent) -> Agent:
    """Copy an agent that keeps its memory to itself, so that the copy's memory is its own."""
    try:
        double = copy.deepcopy(agent)
    except Exception as error:
        raise InputError(
            f"opponent {agent.name!r} has reset(), so each game needs a copy of it, but it cannot be copied "
            f"({type(error).__name__}: {error}). Give it a __deepcopy__ that shares that part, or drop reset() if it "
            "remembers nothing"
        ) from error
    if inspect.isfunction(reset := getattr(agent.unwrapped, "reset", None)) and reset.__closure__:
        raise InputError(
            f"opponent {agent.name!r} has reset(), so each game needs a copy of it, but every copy would share the "
            "variables of that closure. Make reset() a method of an object that holds the memory"
        )
    return double
