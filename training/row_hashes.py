"""64-bit hashes of observations, which are far quicker to sort and to look up than whole rows."""

from functools import cache

import numpy as np

from ..core.jit import Array, inlined_rule, kernel


@cache
def hash_multipliers(size: int) -> Array:
    return np.random.default_rng(0).integers(2**64, size=size, dtype=np.uint64)


@inlined_rule
def row_hash(row: Array, multipliers: Array) -> np.uint64:
    total = np.uint64(0)
    for column in range(len(row)):
        total += np.uint64(row[column]) * multipliers[column]
    return total


def unique_observations(observations: Array) -> tuple[Array, Array]:
    """As `np.unique` over rows, in the order of their bytes: the first index of each, and the inverse."""
    hashes = _hashes(observations, hash_multipliers(observations.shape[1]))
    _, first, group = np.unique(hashes, return_index=True, return_inverse=True)
    order = observations[first].view(f"V{observations[0].nbytes}")[:, 0].argsort()
    return first[order], order.argsort()[group]


@kernel
def _hashes(rows: Array, multipliers: Array) -> Array:
    hashes = np.empty(len(rows), np.uint64)
    for index in range(len(rows)):
        hashes[index] = row_hash(rows[index], multipliers)
    return hashes
