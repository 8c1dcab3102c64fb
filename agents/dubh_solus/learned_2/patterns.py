"""Who can get to each triangle when both hands are known, and a number for that together with what stands there.

Captures and recaptures on a triangle follow from its pattern, wherever it lies, so all triangles share its weights.
"""

import numpy as np

from ....core.bits import contains, lowest
from ....core.jit import Record, inlined_rule, rule
from ....envs.dubh_solus.movement import barriers, open_ground, reach, reach_from, steps_allowed
from ....envs.dubh_solus.prospects import are_two_spare, spare
from ....envs.dubh_solus.record import FARMER, GENIUS, SAILOR, SPIRIT

# Sets of triangles, by side and kind. A spare piece can leave at no cost on the star.
REACH = np.dtype(
    [
        ("by_any", np.int64, (2, 4)),
        ("by_spare", np.int64, (2, 4)),
        ("by_two_spare_spirits", np.int64, 2),
        ("genius_ground", np.int64, 2),
        ("by_minor", np.int64, 2),  # Where a spare farmer or sailor can take the triangle, or make a block on it.
    ]
)
_SIDE_CODES = 4 * 3 * 2  # Spirits, geniuses, and the minor kinds.
_MIXED, _LONE_CLASSES = 4, 5  # A lone piece's class is its kind.
# [set of kinds]: that class, counted from 1. An empty triangle has 0.
_CLASSES = np.array(
    [0] + [1 + (kinds.bit_length() - 1 if kinds.bit_count() == 1 else _MIXED) for kinds in range(1, 16)]
)
BLOCK = (1 + 2 * _LONE_CLASSES) * _SIDE_CODES**2  # No reach matters there.
NUM_PATTERNS = BLOCK + 1


@rule
def find_reach(game: Record, found: Record) -> None:
    for side in range(2):
        _find_spirits_reach(game, side, found)
        minor = 0
        for kind in range(GENIUS, 4):
            barred, steps, free = barriers(game, side, kind), steps_allowed(game, side, kind), spare(game, side, kind)
            by_spare, rest = reach(kind, free, barred, steps), game.pieces[side, kind] & ~free
            found.by_spare[side, kind] = by_spare
            found.by_any[side, kind] = by_spare | reach(kind, rest, barred, steps) if rest else by_spare
        for kind in (FARMER, SAILOR):
            minor |= found.by_spare[side, kind] & (~game.held[side] | game.pieces[side, kind])
        found.by_minor[side] = minor & open_ground(game, side, FARMER)
        found.genius_ground[side] = open_ground(game, side, GENIUS)


@inlined_rule
def _find_spirits_reach(game: Record, side: int, found: Record) -> None:
    barred, steps, free = barriers(game, side, SPIRIT), steps_allowed(game, side, SPIRIT), spare(game, side, SPIRIT)
    origins, by_any, once, twice = game.pieces[side, SPIRIT], 0, 0, 0
    while origins:
        origin = lowest(origins)
        origins &= origins - 1
        targets = reach_from(SPIRIT, origin, barred, steps)
        by_any |= targets
        targets *= contains(free, origin)
        twice |= targets if are_two_spare(game, side, SPIRIT, origin) else targets & once
        once |= targets
    found.by_any[side, SPIRIT], found.by_spare[side, SPIRIT], found.by_two_spare_spirits[side] = by_any, once, twice


@inlined_rule
def pattern(game: Record, found: Record, side: int, triangle: int) -> int:
    """From the point of view of `side`."""
    if contains(game.blocked[0] | game.blocked[1], triangle):
        return BLOCK
    is_opposing = game.held[1 - side] >> triangle & 1
    kinds = 0
    for kind in range(4):
        kinds |= (game.pieces[side ^ is_opposing, kind] >> triangle & 1) << kind
    occupant = _CLASSES[kinds] + is_opposing * _LONE_CLASSES
    return (occupant * _SIDE_CODES + _code(found, side, triangle)) * _SIDE_CODES + _code(found, 1 - side, triangle)


@inlined_rule
def _code(found: Record, side: int, triangle: int) -> int:
    spirits = (found.by_any[side, SPIRIT] >> triangle & 1) + (found.by_spare[side, SPIRIT] >> triangle & 1)
    spirits += found.by_two_spare_spirits[side] >> triangle & 1
    geniuses = (found.by_any[side, GENIUS] >> triangle & 1) + (found.by_spare[side, GENIUS] >> triangle & 1)
    geniuses *= found.genius_ground[side] >> triangle & 1
    return (spirits * 3 + geniuses) * 2 + (found.by_minor[side] >> triangle & 1)
