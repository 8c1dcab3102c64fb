"""Drawing an action for each row of a batch."""

import numpy as np

from ..core.bits import lowest, size
from ..core.jit import Array, kernel, rule
from ..core.rng import below, branch, weighted
from ..core.vectors import finder

LARGEST_WEIGHT = 1e300  # The sum of larger ones could overflow.
_CHUNK = 32  # Entries of a mask that are read as one set.
_chunk_above = finder(_CHUNK)


def sample(weights: Array, keys: Array, rows: Array | None = None) -> Array:
    """One index for each key, drawn in proportion to a row of `weights`: its own, or its entry of `rows`."""
    drawn = np.empty(len(keys), np.int64)
    _sample(np.ascontiguousarray(weights, np.float64), keys, np.arange(len(keys)) if rows is None else rows, drawn)
    return drawn


@kernel
def _sample(weights: Array, keys: Array, rows: Array, drawn: Array) -> None:
    for index in range(len(keys)):
        drawn[index] = weighted(branch(keys[index], 0), weights[rows[index]])


@kernel
def sample_legal(weights: Array, masks: Array, keys: Array, drawn: Array) -> bool:
    """As `_sample`, reading only the legal actions' weights. False if those of some row first need checking."""
    actions, offered = np.empty(masks.shape[1], np.int64), np.empty(masks.shape[1])
    for row in range(len(keys)):
        count = _list_legal(masks[row], actions)
        is_sound, has_weight = True, False
        for index in range(count):
            offered[index] = weight = weights[row, actions[index]]
            is_sound, has_weight = is_sound & (0 <= weight) & (weight <= LARGEST_WEIGHT), has_weight | (weight > 0)
        if not (is_sound and has_weight):
            return False
        drawn[row] = actions[weighted(branch(keys[row], 0), offered[:count])]
    return True


@kernel
def find_undecided(masks: Array, most_forced: int, actions: Array) -> Array:
    """The rows with more than `most_forced` legal actions. A row's only legal action is put in `actions`."""
    undecided, found = np.empty(len(masks), np.int64), 0
    for row in range(len(masks)):
        count = 0
        for start in range(0, masks.shape[1], _CHUNK):
            count += size(_legal_from(masks[row], start))
        if count == 1:
            _list_legal(masks[row], actions[row:])
        undecided[found] = row
        found += count > most_forced
    return undecided[:found]


@rule
def _legal_from(mask: Array, start: int) -> int:
    """The set of legal actions in a chunk, counted from its start."""
    if len(mask) >= _CHUNK:
        first = min(start, len(mask) - _CHUNK)  # The last chunk overlaps the one before.
        return _chunk_above(mask[first:], 0) >> start - first
    legal = 0
    for action in range(len(mask)):
        legal |= (mask[action] > 0) << action
    return legal


@rule
def _list_legal(mask: Array, actions: Array) -> int:
    count = 0
    for start in range(0, len(mask), _CHUNK):
        legal = _legal_from(mask, start)
        while legal:
            actions[count] = start + lowest(legal)
            legal &= legal - 1
            count += 1
    return count


@kernel
def keys_of_rows(agent_stream: Array, call: int, rows: Array, seats: Array) -> Array:
    keys = np.empty(len(rows), np.uint64)
    for index in range(len(rows)):
        keys[index] = _key_of_row(agent_stream, call, rows[index], seats[index])
    return keys


@rule
def _key_of_row(agent_stream: Array, call: int, row: int, seat: int) -> np.uint64:
    return branch(branch(branch(agent_stream[0], call), row), seat)


@kernel
def sample_uniformly(masks: Array, seats: Array, games: Array, agent_stream: Array, call: int) -> Array:
    """What `sample_legal` draws from equal weights, in these rows of a batch, with their `keys_of_rows`."""
    drawn, actions = np.empty(len(games), np.int64), np.empty(masks.shape[1], np.int64)
    for row in range(len(games)):
        key = _key_of_row(agent_stream, call, row, seats[games[row]])
        drawn[row] = actions[below(branch(key, 0), _list_legal(masks[games[row]], actions))]
    return drawn
