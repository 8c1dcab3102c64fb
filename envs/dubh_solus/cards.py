"""The 56 hands. A set of hands is an integer with one bit for each."""

from itertools import product
from math import comb
from typing import Any

import numpy as np

from ...core.checks import as_array
from ...core.errors import InputError
from ...core.jit import Array
from .board import as_sets

SUITS = ("fire", "water", "earth", "air")
HAND_SIZE, SUIT_SIZE = 5, 13

HANDS = np.array([hand for hand in product(range(HAND_SIZE + 1), repeat=4) if sum(hand) == HAND_SIZE])
"""Every hand, `(56, 4)`: its counts of fire, water, earth and air. Beliefs and posteriors follow this order."""
NUM_HANDS = len(HANDS)
ALL_HANDS = (1 << NUM_HANDS) - 1
HAND_INDEX = np.zeros((HAND_SIZE + 1,) * 3, np.int64)  # By the first three counts, which settle the fourth.
HAND_INDEX[tuple(HANDS.T[:3])] = np.arange(NUM_HANDS)

# [suit, n]: the hands with at least n cards of the suit. n runs one past the hand size, where there are none.
HOLDING = as_sets(HANDS.T[:, None] >= np.arange(HAND_SIZE + 2)[:, None])
# [suit, n]: the hands that allow n steps, which takes in those that leave the kind free.
ALLOWING = HOLDING | as_sets(HANDS.T == 0)[:, None]

# [own hand, opposing hand]: the ways to deal the second from what the first leaves in the deck.
_CHOICES = np.array([[comb(SUIT_SIZE - held, dealt) for dealt in range(6)] for held in range(6)], np.float64)
WAYS_TO_DEAL = _CHOICES[HANDS[:, None], HANDS[None]].prod(axis=2)
WAYS_TO_DEAL_FIRST = _CHOICES[0, HANDS].prod(axis=1)

HAND_RULE = "four whole counts (fire, water, earth, air), none negative, that sum to 5"


def hand_indices(given: Any, shapes: tuple[tuple[int, ...], ...], what: str) -> Array:
    """The rows of `HANDS` for a user's hands, whose shape without the counts must be one of `shapes`."""
    counts = as_array(given)
    if counts.shape not in [(*shape, 4) for shape in shapes] or counts.dtype.kind not in "iu":
        raise InputError(f"{what}. A hand is {HAND_RULE}")
    wrong = ((counts < 0) | (counts > HAND_SIZE)).any(axis=-1) | (counts.sum(axis=-1) != HAND_SIZE)
    if wrong.any():
        raise InputError(f"a hand must be {HAND_RULE}, not {counts[wrong][0].tolist()}")
    return rows_of(counts)


def rows_of(counts: Array) -> Array:
    """The row of `HANDS` for each valid hand along the last axis."""
    return np.asarray(HAND_INDEX[counts[..., 0], counts[..., 1], counts[..., 2]])
