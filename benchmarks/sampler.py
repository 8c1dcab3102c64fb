"""Uniform random legal actions, compiled so that they cost little beside the steps being timed."""

from typing import Any

import numba
import numpy as np

_CHUNK = 32


@numba.njit
def _count(mask: Any, start: int, length: int) -> int:
    """Narrow sums and unsigned indices let the compiler count many entries at once."""
    legal = np.int16(0)
    for offset in range(length):
        legal = np.int16(legal + (mask[np.uint64(start + offset)] != 0))
    return int(legal)


@numba.njit
def sample_one(mask: Any) -> int:
    """A guess is quick for a dense mask, and counting for a sparse one."""
    guess = int(np.random.random() * len(mask))
    if mask[guess]:
        return guess
    skip, start, action = int(np.random.random() * _count(mask, 0, len(mask))), 0, 0
    while start + _CHUNK < len(mask):
        passed = _count(mask, start, _CHUNK)
        if passed > skip:
            break
        skip, start = skip - passed, start + _CHUNK
    for action in range(start, len(mask)):
        skip -= mask[np.uint64(action)] != 0
        if skip < 0:
            break
    return action


@numba.njit
def sample_each(masks: Any) -> Any:
    actions = np.empty(len(masks), np.int32)
    for game in range(len(masks)):
        actions[game] = sample_one(masks[game])
    return actions


@numba.njit
def seed_sampler(seed: int) -> None:
    np.random.seed(seed)
