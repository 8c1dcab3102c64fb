"""The option `deal`: the public set of hands that each side can be dealt."""

import reprlib
from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from ...core.checks import one_of
from ...core.errors import InputError
from ...core.jit import Array
from ...core.settings import between
from .cards import HAND_RULE, HAND_SIZE, HANDS, NUM_HANDS, WAYS_TO_DEAL, WAYS_TO_DEAL_FIRST, hand_indices
from .record import SIDES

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
    """One spelling for each pair of sets, so that equal deals are equal options."""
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
