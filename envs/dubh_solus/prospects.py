"""Sets of triangles that features and searches read."""

from ...core.bits import lowest
from ...core.jit import Record, rule
from .board import STAR
from .movement import CAPTURES, barriers, reach, steps_allowed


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


@rule
def hunted(reached: tuple[int, int, int, int], prey: int) -> int:
    """Where a lone piece of kind `prey` can be captured, given what each opposing kind reaches."""
    found = 0
    for hunter in range(4):
        found |= reached[hunter] * CAPTURES[hunter, prey]
    return found
