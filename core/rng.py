"""Counter-based random streams (SplitMix64).

A key names a stream and `branch` names a sub-stream, so a draw depends on where it belongs and never on how
many draws came before it.
"""

import secrets
import zlib

import numpy as np

from .errors import InputError, is_whole
from .jit import Array, rule

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MULTIPLIER = np.uint64(0x94D049BB133111EB)
_GUMBEL_QUANTILES = -np.log(-np.log((np.arange(1024) + 0.5) / 1024))


@rule
def branch(key: np.uint64, index: int) -> np.uint64:
    mixed = key + (np.uint64(index) + np.uint64(1)) * _GOLDEN
    mixed = (mixed ^ (mixed >> np.uint64(30))) * _FIRST_MULTIPLIER
    mixed = (mixed ^ (mixed >> np.uint64(27))) * _SECOND_MULTIPLIER
    return mixed ^ (mixed >> np.uint64(31))


@rule
def uniform(key: np.uint64) -> float:
    """The number in [0, 1) that `key` stands for."""
    return (key >> np.uint64(11)) * 2.0**-53


@rule
def quick_gumbel(key: np.uint64) -> float:
    """One of 1,024 quantiles of the Gumbel distribution, where two logarithms would cost too much."""
    return _GUMBEL_QUANTILES[key >> np.uint64(54)]


@rule
def below(key: np.uint64, bound: int) -> int:
    return int(uniform(key) * bound)


@rule
def weighted(key: np.uint64, weights: Array) -> int:
    """An index drawn in proportion to `weights`. One of weight zero is never drawn."""
    total = 0.0
    for index in range(len(weights)):
        total += weights[index]
    remaining = uniform(key) * total
    drawn = 0
    for index in range(len(weights)):
        if weights[index] > 0:
            drawn = index
            remaining -= weights[index]
            if remaining < 0:
                break
    return drawn


def branches(keys: Array, indices: Array | int) -> Array:
    """`branch` over arrays, from Python."""
    with np.errstate(over="ignore"):
        return branch(keys, indices)  # type: ignore[arg-type, return-value]


def stream(seed: int | None, purpose: str) -> Array:
    """The key, as an array of one, that a user's seed gives for `purpose`. No seed means a random one."""
    if seed is None:
        seed = secrets.randbits(64)
    if not is_whole(seed) or not 0 <= int(seed) < 2**64:
        raise InputError(f"a seed must be a whole number from 0 to 2**64 - 1, not {seed!r}")
    return streams(np.array([seed], np.uint64), purpose)


def streams(seeds: Array, purpose: str) -> Array:
    return branches(branches(seeds.astype(np.uint64), 0), zlib.crc32(purpose.encode()))


def derive_seed(seed: int, purpose: str, index: int = 0) -> int:
    """A seed for one part of a larger job, unrelated to that of any other part. It fits in 32 bits."""
    return int(branches(stream(seed, purpose), index)[0] >> np.uint64(32))
