"""The 56 hands, and the option `deal`: those that each side can be dealt. A set of hands has one bit for each."""

import reprlib
from collections.abc import Mapping
from itertools import product
from math import comb
from typing import Annotated, Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from ...core.errors import InputError, as_array, one_of
from ...core.jit import Array, rule
from ...core.settings import between
from .board import as_sets
from .record import SIDES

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


@rule
def hands_saying(question: int, yes: bool) -> int:
    """The hands for which this answer is true."""
    holding = HOLDING[question // HAND_SIZE, question % HAND_SIZE + 1]
    return holding if yes else ALL_HANDS & ~holding


def hand_indices(given: Any, shapes: tuple[tuple[int, ...], ...], what: str) -> Array:
    """Return the rows of `HANDS` for a user's hands, whose shape without the counts must be one of `shapes`."""
    counts = as_array(given)
    if counts.shape not in [(*shape, 4) for shape in shapes] or counts.dtype.kind not in "iu":
        raise InputError(f"{what}. A hand is {HAND_RULE}")
    wrong = ((counts < 0) | (counts > HAND_SIZE)).any(axis=-1) | (counts.sum(axis=-1) != HAND_SIZE)
    if wrong.any():
        raise InputError(f"a hand must be {HAND_RULE}, not {counts[wrong][0].tolist()}")
    return rows_of(counts)


def rows_of(counts: Array) -> Array:
    """Return the row of `HANDS` for each valid hand along the last axis."""
    return np.asarray(HAND_INDEX[counts[..., 0], counts[..., 1], counts[..., 2]])


NAMED_SETS = {"deck": np.ones(NUM_HANDS, bool), "even": (HANDS[:, 0] >= 2) & (HANDS == 0).any(axis=1)}
_MOST_LISTED = 1000
_COUNTS = TypeAdapter(list[list[Annotated[int, between(0, HAND_SIZE)]]], config={"defer_build": True})

HandSet = str | tuple[tuple[int, ...], ...]
Deal = HandSet | dict[str, HandSet]


def allowed_hands(deal: Any) -> Array:
    """[side, row of `HANDS`]: whether that side can be dealt that hand."""
    if not isinstance(deal, Mapping):
        return np.array([_members(deal)] * 2)
    if sorted(sides := [one_of("side", side, SIDES) for side in deal]) != list(SIDES):
        raise InputError(f"a deal by side needs bright and dark, once each, not {sides}. For any hand, give 'deck'")
    by_side = dict(zip(sides, deal.values(), strict=True))
    return np.array([_members(by_side[side]) for side in SIDES])


def canonical_deal(deal: Any) -> Deal:
    """Return one spelling for each pair of sets, so that equal deals are equal options."""
    bright, dark = map(_spelled, allowed_hands(deal))
    return bright if bright == dark else {"bright": bright, "dark": dark}


def ways_to_deal(allowed: Array) -> Array:
    """[Bright's hand, Dark's]: the ways to deal that pair from the deck, or 0 if either is outside its set."""
    return WAYS_TO_DEAL_FIRST[:, None] * WAYS_TO_DEAL * np.outer(*allowed)


def _members(given: Any) -> Array:
    if isinstance(given, str):
        return NAMED_SETS[one_of("deal", given, NAMED_SETS)]
    wanted = f"give 'deck', 'even' or a list of 1 to {_MOST_LISTED:,} hands, not {reprlib.repr(given)}"
    if isinstance(given, np.ndarray):
        given = given.tolist()
    if not isinstance(given, list | tuple | set | frozenset) or not 1 <= len(given) <= _MOST_LISTED:
        raise InputError(wanted)
    try:
        # Counts are read as any option's number is, so "2" and 2.0 will do.
        hands = _COUNTS.validate_python(list(given))
    except ValidationError:
        raise InputError(f"{wanted}. A hand is {HAND_RULE}") from None
    return np.isin(np.arange(NUM_HANDS), hand_indices(hands, ((len(hands),),), wanted))


def _spelled(members: Array) -> HandSet:
    names = (name for name, named in NAMED_SETS.items() if np.array_equal(members, named))
    return next(names, None) or tuple(map(tuple, HANDS[members].tolist()))
