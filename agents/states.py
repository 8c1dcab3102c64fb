"""The states of many games. Numbers need no care, but each game needs its own copy of any object in them."""

import copy
import inspect
import random
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..core.errors import AgentError, InputError
from ..core.jit import Array
from ..envs.game import Game
from .base import Agent
from .sampling import KeyStream
from .user_agents import blaming


def copied_states(agent: Agent, games: int) -> Array:
    """Return the states of new games, each with its own copy of any object."""
    states = agent.new_states(games)
    if not agent.one_game_at_a_time:
        return states
    problem = f"opponent {agent.name!r} has reset(), so each game needs a copy of it, but"
    try:
        for row in range(games):
            states[row] = copy.deepcopy(agent.blank_state)
    except Exception as error:
        raise InputError(
            f"{problem} it cannot be copied ({type(error).__name__}: {error}). Give it a __deepcopy__ that shares that "
            "part, or drop reset() if it remembers nothing"
        ) from error
    if any(inspect.isfunction(memory.reset) and memory.reset.__closure__ for memory in agent.object_cells):
        raise InputError(
            f"{problem} every copy would share the variables of that closure. Make reset() a method of an object that "
            "holds the memory"
        )
    return states


def restart_states(agent: Agent, states: Array, rows: Array, seeds: Iterable[int]) -> None:
    """Start new games in these rows, in place. Objects are kept, and reset with their row's seed."""
    if not agent.one_game_at_a_time:
        states[rows] = agent.blank_state
        return
    is_number = agent.number_cells
    for row, seed in zip(rows, seeds, strict=True):
        states[row, is_number] = agent.blank_state[is_number]
        for memory in states[row, ~is_number]:
            with blaming(agent):
                memory.reset(int(seed))


class CopyError(AgentError):
    """The agent holds something that `deepcopy` refuses, such as a lock."""


class PrivateCopy:
    """A copy of an agent that shares nothing with it, and so can be shown imagined positions."""

    def __init__(self, agent: Agent) -> None:
        self._name = agent.name
        self.agent, parts = self._copy(agent, {})
        weights = getattr(getattr(sys.modules.get("torch"), "nn", None), "Parameter", Game)
        self._shared = [part for part in parts if isinstance(part, Game | weights)]

    def reseeded(self, state: Array, seed: int) -> Array:
        """Copy one of its states, and reseed the generators in it, which would repeat the same draws."""
        double, parts = self._copy(state, {id(part): part for part in self._shared})
        generator, seeds = getattr(sys.modules.get("torch"), "Generator", ()), random.Random(seed)
        for part in parts:
            if isinstance(part, KeyStream):
                part.restart(seeds.getrandbits(64))
            elif isinstance(part, np.random.Generator):
                part.bit_generator.state = type(part.bit_generator)(seeds.getrandbits(64)).state
            elif isinstance(part, np.random.RandomState | random.Random):
                part.seed(seeds.getrandbits(32))
            elif isinstance(part, generator):
                part.manual_seed(seeds.getrandbits(63))
        return np.asarray(double)

    def _copy(self, original: Any, memo: dict[int, Any]) -> tuple[Any, list[Any]]:
        """Return the copy, and every object in it."""
        try:
            return copy.deepcopy(original, memo), list(memo.values())
        except Exception as error:
            raise CopyError(
                f"other hands are tried on copies, but agent {self._name!r} cannot be copied: "
                f"{type(error).__name__}: {error}"
            ) from error
