"""Players for both games. Torch is imported only when a checkpoint is loaded."""

from .base import Agent, AgentError, ExactAgent
from .loading import load

__all__ = ["Agent", "AgentError", "ExactAgent", "load"]
