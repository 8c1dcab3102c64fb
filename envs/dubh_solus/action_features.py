# MOVED
from .features.by_action import ACTION_FEATURES, MAX_ACTIONS  # noqa
