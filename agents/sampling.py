"""Random keys for the rows of a batch, and drawing each row's action from its key."""

import numpy as np

from ..core.errors import AgentError
from ..core.intrinsics import finder, lowest, size
from ..core.jit import Array, kernel, rule
from ..core.rng import below, branch, branches, stream, weighted

_LARGEST_WEIGHT = 1e300  # The sum of larger ones could overflow.
_CHUNK = 32  # Entries of a mask that are read as one set.
_NEXT_CALL = 2**40  # A branch of a key that no agent draws from.
_chunk_above = finder(_CHUNK)


class KeyStream:
    """An agent's own source of keys. Seats get different ones, or two equally seeded agents would mirror each other."""

    given: Array | None = None  # A caller's keys, which stand in for the stream while a user's `act` runs.

    def __init__(self, seed: int | None) -> None:
        self.restart(seed)

    def restart(self, seed: int | None) -> None:
        self._key, self._calls = stream(seed, "agent"), 0

    def next(self, seats: Array) -> Array:
        # A subclass may call `super().act` several times, and on other rows than it was given.
        if self.given is not None and len(keys := np.atleast_1d(self.given)) == len(seats):
            self.given = branches(keys, _NEXT_CALL)
            return keys
        self._calls += 1
        return _keys_of_rows(self._key, self._calls - 1, seats.astype(np.int64))


@kernel
def _keys_of_rows(key: Array, call: int, seats: Array) -> Array:
    keys = np.empty(len(seats), np.uint64)
    for row in range(len(seats)):
        keys[row] = branch(branch(branch(key[0], call), row), seats[row])
    return keys


def legal_probs(given: Array, masks: Array, name: str) -> Array:
    """Check the weights that the agent with this name gave the legal actions, and normalise them."""
    weights = np.where(masks, np.asarray(given, np.float64), 0)
    least, most = weights.min(initial=0), weights.max(initial=0)
    if not 0 <= least <= most < np.inf:
        fault = "negative" if least < 0 else "infinite" if most == np.inf else "NaN"
        raise AgentError(
            f"agent {name!r} gave a legal action a weight that is {fault}. "
            "Weights must be finite and zero or more: take the softmax of logits"
        )
    if most > _LARGEST_WEIGHT:
        weights /= weights.max(axis=1, keepdims=True).clip(min=1)
    # A caller's own narrower mask can leave none of the agent's choices.
    stranded = ~weights.any(axis=1)
    weights[stranded] = masks[stranded]
    return weights / weights.sum(axis=1, keepdims=True)


def sample_legal(weights: Array, masks: Array, keys: Array, name: str) -> Array:
    """Draw a legal action for each key, in proportion to the weights of the agent with this name."""
    given, drawn = np.require(weights, np.float64, ["C", "W", "E"]), np.empty(len(keys), np.int64)
    legal = np.not_equal(masks, 0, order="C").view(np.int8)
    if given.shape == masks.shape and _sample_legal(given, legal, keys, drawn):
        return drawn
    return sample(legal_probs(given, masks, name), keys)


def sample(weights: Array, keys: Array) -> Array:
    """Draw an index for each key, in proportion to its row of `weights`."""
    drawn = np.empty(len(keys), np.int64)
    _sample(np.ascontiguousarray(weights, np.float64), keys, drawn)
    return drawn


@kernel
def _sample(weights: Array, keys: Array, drawn: Array) -> None:
    for index in range(len(keys)):
        drawn[index] = weighted(branch(keys[index], 0), weights[index])


@kernel
def _sample_legal(weights: Array, masks: Array, keys: Array, drawn: Array) -> bool:
    """As `_sample`, reading only the legal actions' weights. False if those of some row first need checking."""
    actions, offered = np.empty(masks.shape[1], np.int64), np.empty(masks.shape[1])
    for row in range(len(keys)):
        count = list_legal(masks[row], actions)
        is_sound, has_weight = True, False
        for index in range(count):
            offered[index] = weight = weights[row, actions[index]]
            is_sound, has_weight = is_sound & (0 <= weight) & (weight <= _LARGEST_WEIGHT), has_weight | (weight > 0)
        if not (is_sound and has_weight):
            return False
        drawn[row] = actions[weighted(branch(keys[row], 0), offered[:count])]
    return True


@kernel
def find_undecided(masks: Array, most_forced: int, actions: Array) -> Array:
    """Return the rows with more than `most_forced` legal actions. A row's only legal action is put in `actions`."""
    undecided, found = np.empty(len(masks), np.int64), 0
    for row in range(len(masks)):
        count = 0
        for start in range(0, masks.shape[1], _CHUNK):
            count += size(_legal_from(masks[row], start))
        if count == 1:
            list_legal(masks[row], actions[row:])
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
def list_legal(mask: Array, actions: Array) -> int:
    count = 0
    for start in range(0, len(mask), _CHUNK):
        legal = _legal_from(mask, start)
        while legal:
            actions[count] = start + lowest(legal)
            legal &= legal - 1
            count += 1
    return count


@kernel
def sample_uniformly(masks: Array, rows: Array, keys: Array) -> Array:
    """Draw what `sample_legal` would from equal weights, in these rows of `masks`, with a key for each."""
    drawn, actions = np.empty(len(rows), np.int64), np.empty(masks.shape[1], np.int64)
    for index in range(len(rows)):
        drawn[index] = actions[below(branch(keys[index], 0), list_legal(masks[rows[index]], actions))]
    return drawn
