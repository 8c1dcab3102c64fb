"""What a piece on each triangle can achieve or suffer: the table of feature set 1.

Most of its columns are sets of triangles. They are found as such, and then spread over the rows in one pass.
"""

import numpy as np

from ...core.bits import contains, lowest
from ...core.jit import Array, Record, clear, inlined_rule, rule
from ...core.prefetch import prefetch_part
from ...core.vectors import add_to_members, finder, flag_holders
from ..layout import Field, Layout
from .board import AS_SEEN, HEPTAGON, STAR, STAR_SIZE, TRIANGLES
from .cards import HAND_SIZE, NUM_HANDS
from .movement import (
    CAPTURES,
    FREE,
    barriers,
    moves_turned,
    open_ground,
    reach_by_steps,
    reach_of_each,
    steps_allowed,
    steps_for,
)
from .record import FARMER, LANDING, NONE, SAILOR
from .turn import returning_ground

TRIANGLE_FEATURES = Layout(
    region=Field((2,), 1, "on the heptagon; on the star"),
    pieces=Field((2, 4), 1, "a piece of each side and kind stands here"),
    pairs=Field((4,), 1, "exactly two own pieces of each kind stand here"),
    held=Field((2,), 1, "each side holds it"),
    blocked=Field((2,), 1, "each side has a block here"),
    alone=Field((), 1, "one own piece stands here by itself"),
    turned=Field((), 1, "a turned piece stands here"),
    last_target=Field((), 1, "the last move ended here"),
    can_capture=Field((4,), 1, "the own piece of each kind here can capture"),
    can_capture_on_star=Field((4,), 1, "it can capture on the star"),
    can_block=Field((4,), 1, "it can make a new block on the star"),
    can_gain=Field((4,), 1, "it can take a new star triangle"),
    can_gain_safely=Field((4,), 1, "it can take one where it is unlikely to be captured"),
    can_enter=Field((4,), 1, "it can enter the heptagon from outside"),
    can_return=Field((4,), 1, "it can bring a waiting piece back"),
    own_reach=Field((4,), 1, "an own piece of each kind can land here"),
    opposing_reach=Field((4,), 1, "the probability that an opposing piece of each kind can get here"),
    threat=Field((), 1, "the probability that the own pieces here can be captured"),
    picked=Field((), 1, "the picked piece stands here"),
    landing=Field((), 1, "the own picked piece can land here"),
    landing_blocks=Field((), 1, "that would make a new block"),
    landing_captures=Field((), 1, "the pieces that it would capture / 2"),
    landing_returns=Field((), 1, "it would bring a waiting piece back"),
    landing_threat=Field((), 1, "the probability that it could then be captured"),
)
"""The `Layout` of a triangle's row, in the field `triangles` of feature set 1."""
_T, _COLUMNS, _COUNTS = TRIANGLE_FEATURES.starts, TRIANGLE_FEATURES.size, HAND_SIZE + 1
_SAFE_BELOW = 0.25
_JUST_SAFE, _star_above = np.nextafter(np.float32(_SAFE_BELOW), np.float32(0)), finder(STAR_SIZE)
_PADDED = 64  # Loops of this length are vectorised whole.
SCRATCH = np.dtype(
    [
        ("sets", np.int64, _PADDED),  # By column.
        ("halves", np.uint32, (2, _PADDED)),  # The same, for triangles below 32 and for the rest.
        ("reach", np.float32, (4, _PADDED)),  # [opposing kind, triangle]: the probability that it can get there.
        ("open", np.int64, 4),  # Each opposing kind's `open_ground`.
        ("by_steps", np.int64, FREE + 1),
        ("by_origin", np.int64, TRIANGLES),
        ("weights", np.float64, NUM_HANDS),
        ("belief", np.float32, 4 * _COUNTS),  # By suit and count.
    ],
    align=True,
)


@inlined_rule
def write_triangles(game: Record, seat: int, scratch: Record, out: Array) -> None:
    """From `scratch.belief`, write [triangle as this seat sees it, column] to `out`, and three zeros after it."""
    sets, is_landing = scratch.sets, game.phase == LANDING and game.player == seat
    clear(sets)
    _find_position(game, seat, sets)
    for kind in range(4):
        prefetch_part(out, kind, 8)
        _weigh_opposing_reach(game, seat, kind, scratch)
    returning = returning_ground(game, seat)
    for kind in range(4):
        prefetch_part(out, 4 + kind, 8)
        _find_prospects(game, seat, kind, returning, scratch)
    if is_landing:
        kind, origin = int(np.int64(game.picked_kind)), int(np.int64(game.picked_at))
        sets[_T.landing] = game.landings
        sets[_T.landing_blocks] = game.landings & game.pieces[seat, kind] & ~game.blocked[seat]
        sets[_T.landing_returns] = game.landings & returning * _can_bring_back(game, seat, kind, origin)
    _spread(scratch, seat, out)
    _write_threats(game, seat, scratch, out)
    if is_landing:
        _write_landings(game, seat, scratch, out)


@rule
def _find_position(game: Record, seat: int, sets: Array) -> None:
    sets[_T.region], sets[_T.region + 1] = HEPTAGON, STAR
    sets[_T.turned] = game.turned_at[FARMER] | game.turned_at[SAILOR]
    for place in range(2):
        sets[_T.held + place], sets[_T.blocked + place] = game.held[seat ^ place], game.blocked[seat ^ place]
        for kind in range(4):
            sets[_T.pieces + place * 4 + kind] = game.pieces[seat ^ place, kind]
    held = mixed = 0
    for kind in range(4):
        held, mixed = held | game.pieces[seat, kind], mixed | held & game.pieces[seat, kind]
        unchecked = game.blocks[seat, kind]
        while unchecked:
            sets[_T.pairs + kind] |= (game.count[seat, kind, lowest(unchecked)] == 2) << lowest(unchecked)
            unchecked &= unchecked - 1
    sets[_T.alone] = held & ~mixed & ~game.blocked[seat]
    if game.last_target != NONE:
        sets[_T.last_target] = 1 << game.last_target
    if game.phase == LANDING:
        sets[_T.picked] = 1 << game.picked_at


@inlined_rule
def _weigh_opposing_reach(game: Record, seat: int, kind: int, scratch: Record) -> None:
    belief, probs, most = scratch.belief[kind * _COUNTS :], scratch.reach[kind], 0
    for cards in range(_COUNTS):
        most = max(most, steps_for(game, kind, cards) * (belief[cards] != 0))
    reach_by_steps(kind, game.pieces[1 - seat, kind], barriers(game, 1 - seat, kind), most, scratch.by_steps)
    clear(probs)
    for cards in range(_COUNTS):  # A count with no probability adds nothing, whatever its set holds.
        add_to_members(probs, scratch.by_steps[steps_for(game, kind, cards)], belief[cards])
    scratch.open[kind] = open_ground(game, 1 - seat, kind)


@inlined_rule
def _threat(scratch: Record, triangle: int, arriving: int) -> float:
    """The probability of a capture here, once a piece of kind `arriving` has come. Suits count as independent."""
    safe = 1.0
    for hunter in range(4):
        captures_all = contains(scratch.open[hunter], triangle) & (arriving == NONE or CAPTURES[hunter, arriving])
        safe *= 1 - np.float64(scratch.reach[hunter, triangle]) * captures_all
    return max(0.0, min(1.0, 1 - safe))


@inlined_rule
def _safe_ground(game: Record, seat: int, kind: int, scratch: Record) -> int:
    """The star triangles not yet held, where a piece of this kind is unlikely to be captured."""
    threatened = threatened_twice = likely = 0
    for hunter in range(4):
        ground = scratch.open[hunter] * CAPTURES[hunter, kind]
        possible = ground & _star_above(scratch.reach[hunter], 0)
        threatened, threatened_twice = threatened | possible, threatened_twice | threatened & possible
        likely |= ground & _star_above(scratch.reach[hunter], _JUST_SAFE)
    # Only where several kinds are each unlikely need their probabilities be combined.
    unlikely = STAR & ~game.held[seat] & ~likely
    safe, unchecked = unlikely & ~threatened_twice, unlikely & threatened_twice
    while unchecked:
        safe |= (_threat(scratch, lowest(unchecked), kind) < _SAFE_BELOW) << lowest(unchecked)
        unchecked &= unchecked - 1
    return safe


@rule
def _can_bring_back(game: Record, seat: int, kind: int, origin: int) -> bool:
    return not contains(HEPTAGON, origin) and not moves_turned(game, seat, kind, origin)


@inlined_rule
def _find_prospects(game: Record, seat: int, kind: int, returning: int, scratch: Record) -> None:
    sets, prey, new_ground = scratch.sets, game.held[1 - seat], STAR & ~game.held[seat]
    lone, unchecked = STAR & game.pieces[seat, kind] & ~game.blocked[seat], game.pieces[seat, kind]
    safe_ground, ground = _safe_ground(game, seat, kind, scratch), open_ground(game, seat, kind)
    reach_of_each(kind, unchecked, barriers(game, seat, kind), steps_allowed(game, seat, kind), scratch.by_origin)
    reached = capture = capture_on_star = block = gain = gain_safely = enter = bring_back = 0
    while unchecked:
        origin = lowest(unchecked)
        unchecked &= unchecked - 1
        targets = kept = scratch.by_origin[origin] & ground
        if game.turned_at[kind] and moves_turned(game, seat, kind, origin):
            # It may land on the heptagon only where that is empty, and is then Bright's again.
            targets, kept = targets & ~(HEPTAGON & (prey | game.held[seat])), targets & ~HEPTAGON
        piece, reached = 1 << origin, reached | targets
        capture |= piece if targets & prey else 0
        capture_on_star |= piece if targets & prey & STAR else 0
        block |= piece if targets & lone else 0
        gain |= piece if kept & new_ground else 0
        gain_safely |= piece if kept & safe_ground else 0
        enter |= piece if targets & HEPTAGON else 0
        bring_back |= piece if kept & returning else 0
    sets[_T.own_reach + kind], sets[_T.can_block + kind] = reached, block
    sets[_T.can_capture + kind], sets[_T.can_capture_on_star + kind] = capture, capture_on_star
    sets[_T.can_gain + kind], sets[_T.can_gain_safely + kind] = gain, gain_safely
    sets[_T.can_enter + kind], sets[_T.can_return + kind] = enter & ~HEPTAGON, bring_back & ~HEPTAGON


@inlined_rule
def _spread(scratch: Record, seat: int, out: Array) -> None:
    """Write every row: 1 in the columns whose set has its triangle, and the opposing reach."""
    for column in range(_PADDED):
        scratch.halves[0, column], scratch.halves[1, column] = scratch.sets[column], scratch.sets[column] >> 32
    for seen_as in range(TRIANGLES):
        triangle, row = AS_SEEN[seat, seen_as], out[seen_as * _COLUMNS :]
        flag_holders(row, scratch.halves[triangle >> 5], triangle & 31)
        for kind in range(4):
            row[_T.opposing_reach + kind] = scratch.reach[kind, triangle]


@rule
def _write_threats(game: Record, seat: int, scratch: Record, out: Array) -> None:
    unwritten = game.held[seat] & ~game.blocked[seat]
    while unwritten:
        triangle = lowest(unwritten)
        unwritten &= unwritten - 1
        out[AS_SEEN[seat, triangle] * _COLUMNS + _T.threat] = _threat(scratch, triangle, NONE)


@rule
def _write_landings(game: Record, seat: int, scratch: Record, out: Array) -> None:
    kind = int(np.int64(game.picked_kind))
    unwritten = game.landings & ~game.pieces[seat, kind]  # Beside its own kind it makes a block.
    while unwritten:
        target = lowest(unwritten)
        unwritten &= unwritten - 1
        at, taken = AS_SEEN[seat, target] * _COLUMNS, 0
        for prey in range(4):
            taken += game.count[1 - seat, prey, target]
        out[at + _T.landing_captures], out[at + _T.landing_threat] = taken / 2, _threat(scratch, target, kind)
