"""Rollouts and their collector, under the import path that release 0.1 gave them."""

from .collector import Collector, unique_observations
from .rollout_data import Minibatch, Rollout, Timeline, gae_by_seat

__all__ = ["Collector", "Minibatch", "Rollout", "Timeline", "gae_by_seat", "unique_observations"]
