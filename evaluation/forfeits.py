"""Telling which actions forfeit a game, and which errors may."""

import numpy as np

from ..agents.base import Agent
from ..agents.forfeits import may_forfeit
from ..core.errors import AgentError, ServiceError
from ..core.jit import Array


def is_forfeit(masks: Array, actions: Array) -> Array:
    """For each row, whether its action is outside its mask."""
    return np.asarray(masks[np.arange(len(actions)), actions] == 0)


def raise_unless_forfeit(agent: Agent, error: AgentError) -> None:
    """A fault that would only lose a game must not stop a measurement either."""
    if isinstance(error, ServiceError) or not may_forfeit(agent):
        raise error
