"""What the second critic reads: the first one's dense features, and rows of a table for everything else."""

import numpy as np

from ....core.bits import lowest, size
from ....core.jit import Array, Record, inlined_rule, rule
from ....envs.dubh_solus.board import AS_SEEN, STAR, STAR_SIZE, TRIANGLES
from ....envs.dubh_solus.movement import FREE, steps_allowed
from ....envs.dubh_solus.record import SPIRIT, mover, of_kind, star_held
from ....envs.layout import Field, Layout
from ..learned.critic_inputs import DENSE, write_dense
from .patterns import BLOCK, NUM_PATTERNS, find_reach, pattern

_LAST_TURNS, _WIDEST_LEAD, _MOST_BLOCKS, _MOST_SPIRITS = 8, 6, 12, 9
ROWS = Layout(
    pieces=Field((2, 4, 2, TRIANGLES), 1, "a piece of each side and kind stands here; a block of them does"),
    patterns=Field((NUM_PATTERNS,), 1, "of each star triangle"),
    steps=Field((2, 4, FREE), 1, "how far each side's kinds may go"),
    ending=Field((_LAST_TURNS + 1, 2 * _WIDEST_LEAD + 1), 1, "the turns left, with the lead"),
    blocks=Field((_MOST_BLOCKS + 1, _MOST_BLOCKS + 1), 1, "both sides' blocks on the star"),
    spirits=Field((_MOST_SPIRITS + 1, _MOST_SPIRITS + 1), 1, "both sides' spirits outside those"),
)
_R, NUM_PLANES, NUM_SLOTS = ROWS.starts, 16, STAR_SIZE + 8 + 3
NUM_ROWS, NO_ROW = ROWS.size, _R.patterns + BLOCK  # The second is never learned, and stays zero.
# In every pair the side to move comes first.
INPUTS = np.dtype(
    [
        ("planes", np.int64, NUM_PLANES),  # The sets of triangles of `pieces`.
        ("seat", np.int64),
        ("dense", np.float32, DENSE.size),
        ("slots", np.int16, NUM_SLOTS),  # A row each.
    ]
)


@rule
def write_inputs(game: Record, found: Record, inputs: Record) -> None:
    """`found` gets the position's `REACH`."""
    seat, slots = mover(game), inputs.slots
    find_reach(game, found)
    write_dense(game, found.by_any, found.by_spare, inputs.dense)
    inputs.seat = seat
    for triangle in range(STAR_SIZE):
        slots[triangle] = _R.patterns + pattern(game, found, seat, triangle)
    for group in range(8):
        side, kind = seat ^ group // 4, group % 4
        inputs.planes[2 * group], inputs.planes[2 * group + 1] = game.pieces[side, kind], game.blocks[side, kind]
        slots[STAR_SIZE + group] = _R.steps + group * FREE + steps_allowed(game, side, kind) - 1
    lead = max(-_WIDEST_LEAD, min(star_held(game, seat) - star_held(game, 1 - seat), _WIDEST_LEAD))
    left = min(2 * game.turn_limit - game.turn - 1, _LAST_TURNS)
    slots[NUM_SLOTS - 3] = _R.ending + left * (2 * _WIDEST_LEAD + 1) + _WIDEST_LEAD + lead
    slots[NUM_SLOTS - 2] = _R.blocks + _blocks(game, seat) * (_MOST_BLOCKS + 1) + _blocks(game, 1 - seat)
    slots[NUM_SLOTS - 1] = _R.spirits + _spirits(game, seat) * (_MOST_SPIRITS + 1) + _spirits(game, 1 - seat)


@inlined_rule
def _blocks(game: Record, side: int) -> int:
    return min(size(game.blocked[side] & STAR), _MOST_BLOCKS)


@inlined_rule
def _spirits(game: Record, side: int) -> int:
    return min(of_kind(game, side, SPIRIT) - 2 * size(game.blocks[side, SPIRIT] & STAR), _MOST_SPIRITS)


@inlined_rule
def piece_row(seat: int, plane: int, triangle: int) -> int:
    return _R.pieces + plane * TRIANGLES + AS_SEEN[seat, triangle]


@rule
def list_rows(inputs: Record, rows: Array) -> int:
    """Write the rows that these inputs select, and return their number."""
    count = 0
    for slot in range(NUM_SLOTS):
        rows[count] = inputs.slots[slot]
        count += inputs.slots[slot] != NO_ROW
    for plane in range(NUM_PLANES):
        unlisted = inputs.planes[plane]
        while unlisted:
            rows[count] = piece_row(inputs.seat, plane, lowest(unlisted))
            unlisted &= unlisted - 1
            count += 1
    return count
