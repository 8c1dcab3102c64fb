# MOVED
from .features.by_action import (
    ACTION_FEATURES,
    FEATURES,
    GLOBAL_FEATURES,
    KIND_FEATURES,
    MATERIAL,
    MAX_ACTIONS,
    REQUIRED_FIELDS,
    features,
)  # noqa
