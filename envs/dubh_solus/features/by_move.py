"""Feature set 3, for a network that scores whole moves and has its own belief about the opposing hand.

A triangle's row says what a move from or to it would do, and is the same at a pick and at that pick's landing. A column
of ranges holds the share of the six limits on steps (1 to 5, and free) under which something is possible. It does not
depend on the opposing hand, so a network can weigh it by its own belief. Other columns assume the likeliest hand.
"""

from typing import Any

import numpy as np

from ....core.intrinsics import contains, flag_holders, members_of
from ....core.jit import Array, Record, clear, inlined_rule, kernel_without_allocation, rule, scratch_record
from ...layout import Field, Layout
from ..beliefs import likeliest_hand, write_belief
from ..board import AS_SEEN, HEPTAGON, STAR, TRIANGLES
from ..cards import HANDS, NUM_HANDS
from ..movement import FREE, barriers, landings, open_ground, reach, reach_by_steps, reach_from, steps_allowed
from ..record import BLANK, EVENTS, FARMER, GENIUS, LANDING, NONE, NUM_ACTIONS, PICK, PICKING, RECORD, SAILOR, SPIRIT
from ..turn import may_convert, returning_ground
from ..view import AT, OBSERVATION, restore, triangles_above
from . import by_action
from .by_action import GLOBAL_FEATURES, MAX_ACTIONS, write_summary
from .prospects import THREATS, are_two_spare, find_threats, posts, reach_of, singles, spare

MOVE_PLANES = Layout(
    region=Field((2,), 1, "on the heptagon; on the star"),
    own=Field((4, 3), 1, "at least one, two and three own pieces of each kind stand here"),
    opposing=Field((4,), 1, "an opposing piece of each kind stands here"),
    opposing_blocks=Field((2,), 1, "an opposing block of spirits stands here; one of geniuses"),
    held=Field((2,), 1, "each side holds it"),
    blocked=Field((2,), 1, "each side has a block here"),
    turned=Field((), 1, "a turned piece stands here"),
    spare=Field((4,), 1, "an own piece of each kind can leave here at no cost on the star"),
    opposing_spare=Field((), 1, "an opposing piece can"),
    last_move=Field((2,), 1, "the last move began here; it ended here"),
    returns=Field((), 1, "a landing here from outside would bring a waiting piece back"),
    reach=Field((4,), 1, "an own piece of each kind can get here"),
    double_reach=Field((4,), 1, "two can"),
    spare_reach=Field((4,), 1, "a spare one can land here"),
    attacks=Field((4,), 1, "from here an own piece of each kind could capture on the star"),
    supports=Field((4,), 1, "it could make a block on the star"),
    approaches=Field((4,), 1, "it could take an empty star triangle"),
    defends=Field((2,), 1, "a spirit or a genius could get to a threatened own star triangle"),
    attacks_undefended=Field((2,), 1, "it could capture on the star where no opposing spirit can get"),
    forks=Field((), 1, "a spirit could capture on two star triangles"),
    shields=Field((2,), 1, "a new block of spirits here would bar a capture on the star: an opposing one; an own one"),
    sole_defender=Field((), 1, "the spirit here is the only one that can get to a threatened own star triangle"),
    opposing_range=Field((4,), 1, "range: an opposing piece of each kind can get here"),
    opposing_spare_range=Field((4,), 1, "range: a spare one can"),
    opposing_double_range=Field((), 1, "range: two spare opposing spirits can"),
    attacker_range=Field((2,), 1, "range: the opposing spirit or genius here can capture on the star"),
)
"""The `Layout` of a triangle's row, in the field `triangles` of feature set 3."""
RANGES = slice(MOVE_PLANES.starts.opposing_range, MOVE_PLANES.size)
KINDS_OF_RANGES = (*range(4), *range(4), SPIRIT, SPIRIT, GENIUS)
_P, _COLUMNS = MOVE_PLANES.starts, MOVE_PLANES.size
_NUM_SETS, _AT_ONCE = RANGES.start, 64  # The columns that are 0 or 1, and those that `flag_holders` writes.
# Sets of triangles: by a limit on steps, by column, and by column for triangles below 32 and for the rest.
_BY_STEPS = [(name, np.int64, FREE + 1) for name in ("reached", "once", "twice")]
_ROOM = np.dtype([*_BY_STEPS, ("sets", np.int64, _NUM_SETS), ("halves", np.uint32, (2, _AT_ONCE))])
MAX_PICKS = 42  # Turning can give Dark 14 pieces on top of its own 28.
_NUM_EVENTS = len(EVENTS)
EVIDENCE_FEATURES = Layout(
    prior=Field((NUM_HANDS,), 1, "the probability of each opposing hand, by the deck's odds"),
    possible=Field((NUM_HANDS,), 1, "the opposing hands that the game so far allows"),
    chances=Field((4, 3, FREE), 1, "by opposing kind and limit on steps: it could capture, gain or block on the star"),
    last_kind=Field((4,), 1, "one-hot"),
    last_events=Field((_NUM_EVENTS,), 1, "as in the observation"),
    turns=Field((3,), 1, "turns played by both sides / 4, / 12 and / 36, capped"),
)
"""The `Layout` of the field `evidence` of feature set 3."""
FEATURES = Layout(
    triangles=Field((TRIANGLES, MOVE_PLANES.size), 1, "`MOVE_PLANES` for each triangle"),
    picks=Field((MAX_PICKS,), 1, "(id + 1) / 275 of each legal pick, or of the one made; then zeros"),
    landings=Field((MAX_PICKS, MAX_ACTIONS), 1, "for each of those, its legal landings and conversions"),
    evidence=Field((EVIDENCE_FEATURES.size,), 1, "`EVIDENCE_FEATURES`"),
    globals=Field((GLOBAL_FEATURES.size,), 15, "`GLOBAL_FEATURES_V2`, with zeros for `picked`", low=-15),
)
"""The `Layout` of feature set 3."""
MATERIAL = FEATURES.starts.globals + GLOBAL_FEATURES.starts.material
REQUIRED_FIELDS = by_action.REQUIRED_FIELDS
_F, _E, _HANDS = FEATURES.starts, EVIDENCE_FEATURES.starts, HANDS.astype(np.int16)


def features(observation: Any) -> Array:
    """Compute feature set 3: float32 inputs with a row for each triangle and legal pick, laid out as `FEATURES_V3`.

    Args:
        observation: A raw observation or a view, with or without a leading batch axis.
    """
    rows = OBSERVATION.rows(observation)
    out = np.empty((len(rows), FEATURES.size), np.float32)
    scratch = scratch_record(RECORD), scratch_record(THREATS), scratch_record(_ROOM), np.empty(NUM_HANDS)
    _write_features(rows, BLANK, *scratch, _HANDS, out)
    return OBSERVATION.shaped_like(observation, out)


@kernel_without_allocation
def _write_features(
    observations: Array, blank: Array, games: Array, found: Array, room: Array, probs: Array, hands: Array, out: Array
) -> None:
    for index in range(len(observations)):
        games[0] = blank[0]
        seen, game, threats, row = observations[index], games[0], found[0], out[index]
        seat = int(np.int64(seen[AT.seat]))
        restore(game, seen, hands[likeliest_hand(seen)])
        find_threats(game, threats)
        clear(row)
        _write_planes(game, seat, threats, room[0], row)
        if game.player == seat and game.phase in (PICKING, LANDING):
            _write_moves(game, seat, row)
        write_belief(seen, 0.0, probs)
        _write_evidence(game, seat, probs, room[0].reached, row[_F.evidence :])
        write_summary(seen, game, threats, probs, row[_F.globals :])


@rule
def _write_planes(game: Record, seat: int, threats: Record, room: Record, out: Array) -> None:
    """Write [triangle as this seat sees it, column] to `out`, which starts as zeros."""
    clear(room.sets)
    _find_position(game, seat, room.sets)
    for kind in range(4):
        _find_prospects(game, seat, kind, threats, room.sets)
    _find_spirits_tactics(game, seat, threats, room.sets)
    for column in range(_AT_ONCE):
        room.halves[0, column], room.halves[1, column] = room.sets[column], room.sets[column] >> 32
    for triangle in range(TRIANGLES):
        flag_holders(out[AS_SEEN[seat, triangle] * _COLUMNS :], room.halves[triangle >> 5], triangle & 31)
    for column in range(_AT_ONCE, _NUM_SETS):
        _mark(out, seat, column, room.sets[column], 1.0)
    for kind in range(4):
        _write_ranges(game, seat, kind, room, out)
    _write_double_range(game, seat, room, out)


@inlined_rule
def _mark(out: Array, seat: int, column: int, triangles: int, value: float) -> None:
    for triangle in members_of(triangles):
        out[np.uint64(AS_SEEN[seat, triangle] * _COLUMNS + column)] = value


@rule
def _find_position(game: Record, seat: int, sets: Array) -> None:
    sets[_P.region] |= HEPTAGON
    sets[_P.region + 1] |= STAR
    sets[_P.turned] |= game.turned_at[FARMER] | game.turned_at[SAILOR]
    sets[_P.returns] |= returning_ground(game, seat)
    for place in range(2):
        sets[_P.held + place] |= game.held[seat ^ place]
        sets[_P.blocked + place] |= game.blocked[seat ^ place]
    for kind in (SPIRIT, GENIUS):
        sets[_P.opposing_blocks + kind] |= game.blocks[1 - seat, kind]
    for kind in range(4):
        sets[_P.opposing + kind] |= game.pieces[1 - seat, kind]
        sets[_P.spare + kind] |= spare(game, seat, kind)
        sets[_P.opposing_spare] |= spare(game, 1 - seat, kind)
        for more in range(3):
            sets[_P.own + 3 * kind + more] = triangles_above(game.count[seat, kind], more)
    if min(game.last_origin, game.last_target) != NONE:
        sets[_P.last_move] |= 1 << game.last_origin
        sets[_P.last_move + 1] |= 1 << game.last_target


@rule
def _find_prospects(game: Record, seat: int, kind: int, threats: Record, sets: Array) -> None:
    sets[_P.reach + kind] |= threats.reached[seat, kind]
    sets[_P.double_reach + kind] |= threats.reached_twice[seat, kind]
    sets[_P.spare_reach + kind] |= threats.spare_landings[seat, kind]
    attacks, supports, approaches = posts(game, seat, kind)
    sets[_P.attacks + kind] |= attacks
    sets[_P.supports + kind] |= supports
    sets[_P.approaches + kind] |= approaches
    if kind < FARMER:
        undefended = game.held[1 - seat] & threats.open[seat, kind] & STAR & ~threats.reached[1 - seat, SPIRIT]
        sets[_P.defends + kind] |= reach_of(game, seat, kind, threats.threatened[seat] & STAR)
        sets[_P.attacks_undefended + kind] |= reach_of(game, seat, kind, undefended)


@rule
def _find_spirits_tactics(game: Record, seat: int, threats: Record, sets: Array) -> None:
    barred, steps = barriers(game, seat, SPIRIT), steps_allowed(game, seat, SPIRIT)
    prey, attacking = game.held[1 - seat] & threats.open[seat, SPIRIT] & STAR, 0
    for target in members_of(prey):
        origins = reach_from(SPIRIT, target, barred, steps)
        sets[_P.forks] |= attacking & origins
        attacking |= origins
    thinly_defended = STAR & ~threats.reached_twice[seat, SPIRIT]
    for origin in members_of(game.pieces[seat, SPIRIT]):
        if threats.reach[seat, SPIRIT, origin] & threats.threatened[seat] & thinly_defended:
            sets[_P.sole_defender] |= 1 << origin
        if game.count[seat, SPIRIT, origin] == 1:
            for place in range(2):
                sets[_P.shields + place] |= _bars_capture(game, seat ^ place ^ 1, origin, threats) << origin


@inlined_rule
def _bars_capture(game: Record, side: int, triangle: int, threats: Record) -> bool:
    prey = threats.reached[side, SPIRIT] & threats.open[side, SPIRIT] & game.held[1 - side] & STAR
    barred, steps = barriers(game, side, SPIRIT) | 1 << triangle, steps_allowed(game, side, SPIRIT)
    return prey != 0 and prey & ~reach(SPIRIT, game.pieces[side, SPIRIT], barred, steps) != 0


@rule
def _write_ranges(game: Record, seat: int, kind: int, room: Record, out: Array) -> None:
    side = 1 - seat
    barred, reached = barriers(game, side, kind), room.reached
    reach_by_steps(kind, game.pieces[side, kind], barred, FREE, reached)
    _mark_range(game, seat, kind, _P.opposing_range + kind, reached, -1, out)
    reach_by_steps(kind, spare(game, side, kind), barred, FREE, reached)
    _mark_range(game, seat, kind, _P.opposing_spare_range + kind, reached, -1, out)
    if kind < FARMER:
        reach_by_steps(kind, game.held[seat] & open_ground(game, side, kind) & STAR, barred, FREE, reached)
        _mark_range(game, seat, kind, _P.attacker_range + kind, reached, game.pieces[side, kind], out)


@rule
def _write_double_range(game: Record, seat: int, room: Record, out: Array) -> None:
    side = 1 - seat
    clear(room.once)
    clear(room.twice)
    for origin in members_of(spare(game, side, SPIRIT)):
        reach_by_steps(SPIRIT, 1 << origin, barriers(game, side, SPIRIT), FREE, room.reached)
        are_two = are_two_spare(game, side, SPIRIT, origin)
        for steps in range(1, FREE + 1):
            room.twice[steps] |= room.reached[steps] if are_two else room.reached[steps] & room.once[steps]
            room.once[steps] |= room.reached[steps]
    _mark_range(game, seat, SPIRIT, _P.opposing_double_range, room.twice, -1, out)


@rule
def _mark_range(game: Record, seat: int, kind: int, column: int, reached: Array, among: int, out: Array) -> None:
    for steps in range(1, FREE + 1):
        newly = reached[FREE if kind == SPIRIT and game.spirits_ignore_cards else steps] & among
        _mark(out, seat, column, newly, (FREE + 1 - steps) / FREE)
        among &= ~newly


@rule
def _write_moves(game: Record, seat: int, out: Array) -> None:
    count = 0
    for kind in range(4):
        origins = game.movable[kind] if game.phase == PICKING else (kind == game.picked_kind) << game.picked_at
        for origin in members_of(origins):
            if count == MAX_PICKS:  # Only a made-up observation has more.
                return
            flags = out[_F.landings + count * MAX_ACTIONS :]
            out[_F.picks + count] = (PICK + kind * TRIANGLES + AS_SEEN[seat, origin] + 1) / NUM_ACTIONS
            targets, converting = landings(game, seat, kind, origin), HEPTAGON * may_convert(game, seat, kind)
            for target in members_of(targets):
                flags[np.uint64(AS_SEEN[seat, target])] = 1
            for target in members_of(targets & converting):
                flags[TRIANGLES + AS_SEEN[seat, target]] = 1
            count += 1


@rule
def _write_evidence(game: Record, seat: int, prior: Array, reached: Array, out: Array) -> None:
    """Write `EVIDENCE_FEATURES`. At the player's turn, the opponent's chances are mostly ones it has just passed up."""
    side = 1 - seat
    for hand in range(NUM_HANDS):
        out[_E.prior + hand], out[_E.possible + hand] = prior[hand], contains(game.possible[side], hand)
    for kind in range(4):
        reach_by_steps(kind, spare(game, side, kind), barriers(game, side, kind), FREE, reached)
        prey, empty = game.held[seat] & open_ground(game, side, kind), ~game.held[0] & ~game.held[1]
        for goal, triangles in enumerate((prey, empty, singles(game, side, kind))):
            for steps in range(FREE):
                out[_E.chances + (3 * kind + goal) * FREE + steps] = reached[steps + 1] & triangles & STAR != 0
    if game.last_kind != NONE:
        out[_E.last_kind + game.last_kind] = 1
    for event in range(_NUM_EVENTS):
        out[_E.last_events + event] = contains(game.events, event)
    for scale, turns in enumerate((4, 12, 36)):
        out[_E.turns + scale] = min(game.turn / turns, 1.0)
