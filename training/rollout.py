"""Rollouts and their collector, under the import path that release 0.1 gave them."""

from .collector import Collector
from .rollout_data import Minibatch, Rollout, Timeline

__all__ = ["Collector", "Minibatch", "Rollout", "Timeline"]
