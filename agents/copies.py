"""Copies of an agent that can be shown imagined positions, and that make random draws of their own."""

import copy
import random
import sys
from typing import Any, TypeVar

import numpy as np

from ..core.errors import AgentError
from ..envs.game import Game
from .base import Agent

AnyAgent = TypeVar("AnyAgent", bound=Agent)
_SHARED = "_shared_by_copies"  # On a copy: the parts that its own copies share with it.


class CopyError(AgentError):
    """The agent holds something that `deepcopy` refuses, such as a lock."""


def private_copy(agent: AnyAgent) -> AnyAgent:
    """It shares nothing with the agent. Its `reseeded_copy` shares its games and its torch weights."""
    double, parts = _copy(agent, {})
    weights = getattr(getattr(sys.modules.get("torch"), "nn", None), "Parameter", Game)
    setattr(double, _SHARED, [part for part in parts if isinstance(part, Game | weights)])
    return double


def reseeded_copy(agent: AnyAgent, seed: int) -> AnyAgent:
    """With the same memory. A plain copy would also repeat the agent's next random draws."""
    shared = getattr(agent, _SHARED, [])
    double, parts = _copy(agent, {id(part): part for part in (shared, *shared)})
    generator, seeds = getattr(sys.modules.get("torch"), "Generator", ()), random.Random(seed)
    for part in parts:
        if isinstance(part, Agent):
            part.restart_stream(seeds.getrandbits(64))
        elif isinstance(part, np.random.Generator):
            part.bit_generator.state = type(part.bit_generator)(seeds.getrandbits(64)).state
        elif isinstance(part, np.random.RandomState | random.Random):
            part.seed(seeds.getrandbits(32))
        elif isinstance(part, generator):
            part.manual_seed(seeds.getrandbits(63))
    return double


def _copy(agent: AnyAgent, memo: dict[int, Any]) -> tuple[AnyAgent, list[Any]]:
    """The copy, and every object in it."""
    try:
        return copy.deepcopy(agent, memo), list(memo.values())
    except Exception as error:
        reason = f"{type(error).__name__}: {error}"
        raise CopyError(
            f"other hands are tried on copies, but agent {agent.name!r} cannot be copied: {reason}"
        ) from error
