"""Where both sides' pieces can go, worked out once for a position, and which of them can be captured."""

import numpy as np

from ...core.bits import contains, lowest
from ...core.jit import Record, rule
from .board import STAR, TRIANGLES
from .movement import CAPTURES, barriers, open_ground, reach_of_each, steps_allowed
from .prospects import spare

# Sets of triangles, by side and kind.
THREATS = np.dtype(
    [
        ("reach", np.int64, (2, 4, TRIANGLES)),  # Of the piece on each triangle, whatever stands there.
        ("reached", np.int64, (2, 4)),  # By any piece.
        ("reached_twice", np.int64, (2, 4)),
        ("spare_landings", np.int64, (2, 4)),  # Of the pieces that can leave at no cost on the star.
        ("open", np.int64, (2, 4)),  # Its `open_ground`.
        ("attackers", np.int64, 2),  # Where each side has a piece that can capture on the star.
        ("threatened", np.int64, 2),  # Where each side's pieces can be captured.
    ]
)


@rule
def find_threats(game: Record, threats: Record) -> None:
    for side in range(2):
        threatened = threats.attackers[side] = 0
        for kind in range(4):
            _find_reach(game, side, kind, threats)
            threatened |= threats.reached[side, kind] & threats.open[side, kind] & game.held[1 - side]
        threats.threatened[1 - side] = threatened


@rule
def _find_reach(game: Record, side: int, kind: int, threats: Record) -> None:
    origins, barred, steps = game.pieces[side, kind], barriers(game, side, kind), steps_allowed(game, side, kind)
    free, ground = spare(game, side, kind), open_ground(game, side, kind)
    once = twice = by_spare = 0
    reach_of_each(kind, origins, barred, steps, threats.reach[side, kind])
    while origins:
        origin = lowest(origins)
        origins &= origins - 1
        targets = threats.reach[side, kind, origin]
        twice |= targets & once | targets * contains(game.blocks[side, kind], origin)
        once |= targets
        threats.attackers[side] |= (targets & ground & game.held[1 - side] & STAR != 0) << origin
        by_spare |= targets * contains(free, origin)
    threats.reached[side, kind], threats.reached_twice[side, kind] = once, twice
    threats.spare_landings[side, kind], threats.open[side, kind] = by_spare & ground, ground


@rule
def unsafe_ground(game: Record, side: int, kind: int, threats: Record) -> int:
    """Where a piece of this kind could be captured once it has landed. Beside its own kind it makes a block."""
    found = 0
    for hunter in range(4):
        found |= (threats.reached[1 - side, hunter] & threats.open[1 - side, hunter]) * CAPTURES[hunter, kind]
    return found & ~game.pieces[side, kind]
