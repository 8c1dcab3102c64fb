# MOVED
from .rollout import Minibatch, Rollout, Timeline, gae_by_seat  # noqa
