"""Players for both games. Torch is imported only when a checkpoint is loaded."""

from ..core.errors import AgentError, ServiceError
from .base import Agent, ExactAgent
from .chat.agent import ChatAgent
from .chat.scoring import ScoringAgent
from .chat.service import Completion
from .loading import load
from .populations import Population

__all__ = [
    "Agent",
    "AgentError",
    "ChatAgent",
    "Completion",
    "ExactAgent",
    "Population",
    "ScoringAgent",
    "ServiceError",
    "load",
]
