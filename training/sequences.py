"""A rollout's decisions as sequences, for a recurrent network: each is one seat's, within one game."""

import numpy as np

from ..core.jit import Array


def sequence_ids(seats: Array, deciding: Array, done: Array) -> Array:
    """One number for each decision, which those of a sequence share. The arrays are [time, game]."""
    steps, games = seats.shape
    ended_before = done.cumsum(axis=0) - done
    return np.asarray(((np.arange(games) * steps + ended_before) * 2 + seats)[deciding])


def packed(ids: Array) -> tuple[Array, list[int]]:
    """For decisions in the order of time: their order in a PackedSequence, and its batch sizes."""
    _, sequence, lengths = np.unique(ids, return_inverse=True, return_counts=True)
    place = np.empty(len(ids), np.int64)
    place[sequence.argsort(kind="stable")] = np.arange(len(ids)) - np.repeat(lengths.cumsum() - lengths, lengths)
    return np.lexsort((sequence, -lengths[sequence], place)), np.bincount(place).tolist()
