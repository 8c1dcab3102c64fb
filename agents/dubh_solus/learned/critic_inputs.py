"""What the critic reads from a position at the start of a turn. In every pair the side to move comes first.

Dense features are mostly counts of triangles. Sparse ones, given by index, say what stands where, and both hands.
"""

from typing import Any

import numpy as np

from ....core.bits import lowest, size
from ....core.jit import Array, Record, rule
from ....envs.dubh_solus.board import AS_SEEN, HEPTAGON, STAR, TRIANGLES
from ....envs.dubh_solus.movement import FREE, open_ground, steps_allowed
from ....envs.dubh_solus.prospects import hunted, reach_of, reach_of_kinds, singles, spare
from ....envs.dubh_solus.record import FARMER, PIECES_PER_SIDE, SAILOR, TURNS_TO_RETURN, mover, of_kind, plays_as_bright
from ....envs.layout import Field, Layout

_BY_KIND = Layout(
    singles=Field((), 7, "star triangles where one stands outside a block"),
    blocks=Field((), 7, "its blocks on the star"),
    spare=Field((), 7, "pieces that the star's blocks and singles do not need"),
    exposed=Field((2,), 7, "singles that can be captured, on the star and off it"),
    undefended=Field((), 1, "no spare spirit or genius covers one of those on the star"),
    can_block=Field((2,), 1, "a spare piece can make a block on the star; on the heptagon"),
    can_gain=Field((2,), 1, "a spare piece can take an empty star triangle; a safe one"),
    can_capture=Field((2,), 1, "a spare piece can capture on the star; and not be captured in turn"),
    mobility=Field((), 7, "star triangles that spare pieces can land on"),
    waiting=Field((), 7, "pieces in the waiting line"),
)
_BY_SIDE = Layout(
    kinds=Field((4, _BY_KIND.size), 7, "`_BY_KIND`"),
    held=Field((2,), 7, "triangles held on the star; on the heptagon"),
    blocked=Field((2,), 7, "blocks on the star; on the heptagon"),
    exposed=Field((2,), 7, "star triangles that can be captured; whether there is one"),
    can_return=Field((), 1, "a waiting piece can be brought back"),
    urgency=Field((2,), 7, "how near the first waiting piece is to being lost; the sum over all"),
    can_gain=Field((), 1, "some spare piece can take an empty star triangle"),
    bright=Field((), 1, "it plays by Bright's rules"),
    turned=Field((), 7, "triangles where it has a turned piece"),
)
DENSE = Layout(
    sides=Field((2, _BY_SIDE.size), 7, "`_BY_SIDE`"),
    material=Field((), 4, "the lead in star triangles, blocks and pieces", low=-4),
    lead=Field((2,), 7, "the lead in star triangles, and the same weighted by the end's nearness", low=-7),
    time=Field((4,), 1, "turns left, on several scales"),
    moves_last=Field((), 1, "the side to move has the last turn"),
)
_K, _S, _D = _BY_KIND.starts, _BY_SIDE.starts, DENSE.starts
_KIND_SIZE, _SIDE_SIZE = _BY_KIND.size, _BY_SIDE.size

_SPARSE = Layout(
    pieces=Field((2, 4, 2, TRIANGLES), 1, "one piece of each side and kind stands here; more do"),
    steps=Field((2, 4, FREE), 1, "how far each side's kinds may go"),
)
NUM_SPARSE, _STEPS_START = _SPARSE.size, _SPARSE.starts.steps
_MOST_SPARSE = 2 * PIECES_PER_SIDE + 8 + 4  # With room to be read in pairs.
INPUTS = np.dtype(
    [
        ("num_sparse", np.int64),
        ("dense", np.float32, DENSE.size),
        ("sparse", np.int16, _MOST_SPARSE),  # NUM_SPARSE fills the rest.
    ]
)
_FULL_GAME = 120  # Turns of both sides. Any more to come look the same as that.


@rule
def write_inputs(game: Record, inputs: Record) -> None:
    by_any = reach_of_kinds(game, 0), reach_of_kinds(game, 1)
    write_dense(game, by_any, (_reach_of_spare(game, 0), _reach_of_spare(game, 1)), inputs.dense)
    _write_sparse(game, mover(game), inputs)


@rule
def _reach_of_spare(game: Record, side: int) -> tuple[int, int, int, int]:
    return (
        reach_of(game, side, 0, spare(game, side, 0)),
        reach_of(game, side, 1, spare(game, side, 1)),
        reach_of(game, side, 2, spare(game, side, 2)),
        reach_of(game, side, 3, spare(game, side, 3)),
    )


@rule
def write_dense(game: Record, by_any: Any, by_spare: Any, out: Array) -> None:
    """It is given what any piece can reach and what a spare one can, both by side and kind."""
    side = mover(game)
    material = _write_side(game, side, by_spare[side], by_any[1 - side], out, 0)
    material -= _write_side(game, 1 - side, by_spare[1 - side], by_any[side], out, _SIDE_SIZE)
    lead = size(game.held[side] & STAR) - size(game.held[1 - side] & STAR)
    left = min(2 * game.turn_limit - game.turn, _FULL_GAME)
    out[_D.material], out[_D.lead], out[_D.lead + 1] = material / 10, lead / 4, lead / (left + 1) ** 0.5
    out[_D.time], out[_D.time + 1] = left / _FULL_GAME, 1 / left
    out[_D.time + 2], out[_D.time + 3] = max(1 - left / 30, 0.0), max(1 - left / 8, 0.0)
    out[_D.moves_last] = side


@rule
def _write_side(game: Record, side: int, by_spare: Any, opposing: Any, out: Array, start: int) -> float:
    """Write `_BY_SIDE`, and return the side's material."""
    held, blocked, prey = game.held[side], game.blocked[side], game.held[1 - side]
    capturable = gainable = entering = spare_reach = pieces = 0
    for kind in range(4):
        capturable |= opposing[kind] & open_ground(game, 1 - side, kind) & held
    for kind in range(4):
        at, origins, danger = start + kind * _KIND_SIZE, spare(game, side, kind), hunted(opposing, kind)
        targets = by_spare[kind] & open_ground(game, side, kind)
        lone, empty = singles(game, side, kind), STAR & ~held & ~prey
        count = of_kind(game, side, kind)
        blocks = size(game.blocks[side, kind] & STAR)
        out[at + _K.singles], out[at + _K.blocks] = size(lone & STAR) / 2, blocks / 2
        out[at + _K.spare] = (count - 2 * blocks - size(lone & STAR)) / 4
        out[at + _K.exposed] = size(lone & capturable & STAR) / 2
        out[at + _K.exposed + 1] = size(lone & capturable & ~STAR) / 2
        pairable = targets & lone & ~origins
        out[at + _K.can_block], out[at + _K.can_block + 1] = pairable & STAR != 0, pairable & HEPTAGON != 0
        out[at + _K.can_gain], out[at + _K.can_gain + 1] = targets & empty != 0, targets & empty & ~danger != 0
        out[at + _K.can_capture] = targets & prey & STAR != 0
        out[at + _K.can_capture + 1] = targets & prey & STAR & ~danger != 0
        out[at + _K.mobility], out[at + _K.waiting] = size(targets & STAR & ~blocked) / 8, 0
        spare_reach |= targets if kind < FARMER else 0
        gainable |= targets & empty
        entering |= targets * (origins & ~HEPTAGON != 0)
        pieces += count
    for kind in range(4):
        undefended = singles(game, side, kind) & capturable & STAR & ~spare_reach
        out[start + kind * _KIND_SIZE + _K.undefended] = undefended != 0
    urgency = 0.0
    for place in range(game.waiting[side]):
        out[start + game.line[side, place] * _KIND_SIZE + _K.waiting] += 0.5
        urgency += _urgency(game, side, place)
    out[start + _S.held], out[start + _S.held + 1] = size(held & STAR) / 8, size(held & HEPTAGON) / 4
    out[start + _S.blocked], out[start + _S.blocked + 1] = size(blocked & STAR) / 4, size(blocked & HEPTAGON) / 2
    out[start + _S.exposed], out[start + _S.exposed + 1] = size(capturable & STAR) / 2, capturable & STAR != 0
    out[start + _S.can_return] = game.waiting[side] > 0 and entering & HEPTAGON & ~prey != 0
    out[start + _S.urgency] = _urgency(game, side, 0) if game.waiting[side] else 0.0
    out[start + _S.urgency + 1], out[start + _S.can_gain] = urgency / 2, gainable != 0
    out[start + _S.bright] = plays_as_bright(game, side)
    out[start + _S.turned] = size((game.turned_at[FARMER] | game.turned_at[SAILOR]) & held)
    return 0.7 * size(held & STAR) + 0.3 * size(blocked & STAR) + 0.2 * pieces


@rule
def _urgency(game: Record, side: int, place: int) -> float:
    clock = game.clock[side, place]
    return 1 - (clock - 1) / TURNS_TO_RETURN if clock else 0.0


@rule
def _write_sparse(game: Record, seat: int, inputs: Record) -> None:
    sparse, count = inputs.sparse, 0
    for place in range(2):
        side = seat ^ place
        for kind in range(4):
            group, unwritten = place * 4 + kind, game.pieces[side, kind]
            while unwritten:
                triangle = lowest(unwritten)
                unwritten &= unwritten - 1
                is_block = game.blocks[side, kind] >> triangle & 1
                sparse[count] = (2 * group + is_block) * TRIANGLES + AS_SEEN[seat, triangle]
                count += 1
            sparse[count] = _STEPS_START + group * FREE + steps_allowed(game, side, kind) - 1
            count += 1
    inputs.num_sparse = count
    for unused in range(count, _MOST_SPARSE):
        sparse[unused] = NUM_SPARSE
