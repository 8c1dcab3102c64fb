"""Sets of triangles that features and searches read."""

from typing import Any

from ...core.bits import contains, lowest
from ...core.jit import Record, inlined_rule, rule
from .board import STAR
from .movement import CAPTURES, barriers, open_ground, reach, steps_allowed


@rule
def singles(game: Record, side: int, kind: int) -> int:
    """Where a piece of this kind stands outside any block."""
    return game.pieces[side, kind] & ~game.blocked[side]


@rule
def spare(game: Record, side: int, kind: int) -> int:
    """Where a piece of this kind can leave without giving up a triangle or a block on the star."""
    others = other_blocks = 0
    for other in range(4):
        if other != kind:
            others |= game.pieces[side, other]
            other_blocks |= game.blocks[side, other]
    found = game.pieces[side, kind] & (~STAR | other_blocks | others & ~game.blocks[side, kind])
    unchecked = game.blocks[side, kind] & ~found
    while unchecked:
        triangle = lowest(unchecked)
        unchecked &= unchecked - 1
        found |= (game.count[side, kind, triangle] > 2) << triangle
    return found


@inlined_rule
def are_two_spare(game: Record, side: int, kind: int, origin: int) -> bool:
    """Whether two pieces of this kind can leave, and on the star still leave their block behind."""
    return game.count[side, kind, origin] > (3 if contains(STAR, origin) else 1)


@rule
def reach_of(game: Record, side: int, kind: int, origins: int) -> int:
    return reach(kind, origins, barriers(game, side, kind), steps_allowed(game, side, kind))


@rule
def reach_of_kinds(game: Record, side: int) -> tuple[int, int, int, int]:
    pieces = game.pieces[side]
    return (
        reach_of(game, side, 0, pieces[0]),
        reach_of(game, side, 1, pieces[1]),
        reach_of(game, side, 2, pieces[2]),
        reach_of(game, side, 3, pieces[3]),
    )


@inlined_rule
def posts(game: Record, side: int, kind: int) -> tuple[int, int, int]:
    """Where a piece of this kind could next capture on the star, make a block there, and take an empty triangle there.

    A path serves in both directions, so the places from which a goal can be reached are those that it reaches.
    """
    barred, steps = barriers(game, side, kind), steps_allowed(game, side, kind)
    return (
        reach(kind, STAR & game.held[1 - side] & open_ground(game, side, kind), barred, steps),
        reach(kind, STAR & singles(game, side, kind), barred, steps),
        reach(kind, STAR & ~game.held[0] & ~game.held[1], barred, steps),
    )


@rule
def hunted(reached: Any, prey: int) -> int:
    """Where a lone piece of kind `prey` can be captured, given what each opposing kind reaches."""
    found = 0
    for hunter in range(4):
        found |= reached[hunter] * CAPTURES[hunter, prey]
    return found
