"""The numbers that training can compute with."""

import math
from typing import Any

import numpy as np

from ..core.errors import InputError

_LARGEST = float(np.finfo(np.float32).max)
# Limits that a huge number merely lifts, relative weights, and options that only a user's own code reads.
_OF_ANY_SIZE = ("learner.max_grad_norm", "rnad.logit_limit", "opponents", "network.options", "callbacks")


def check_range(value: Any, path: str = "", largest: float = _LARGEST) -> None:
    """Refuse a number in a stored config that a network's 32-bit floats, or else JSON, cannot hold."""
    largest = math.inf if path in _OF_ANY_SIZE else largest
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            check_range(inner, f"{path}.{key}" if path else str(key), largest)
    elif isinstance(value, float) and not math.isfinite(value):
        raise InputError(f"{path} must be a finite number, not {value}")
    elif isinstance(value, float) and abs(value) > largest:
        raise InputError(f"{path} must be at most {largest:.2g} in size, the most that float32 holds, not {value:g}")
