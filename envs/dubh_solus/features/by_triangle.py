"""Feature set 1: a row for each triangle, and a summary of the position.

A network learns little from where the pieces stand, and much from what they can do. So most columns say what a piece
on that triangle can achieve or suffer, with the opponent's reach weighed by the belief. They are found as sets of
triangles, and then spread over the rows in one pass.
"""

from typing import Any

import numpy as np

from ....core.intrinsics import add_to_members, contains, finder, flag_holders, lowest, members_of, prefetch_part, size
from ....core.jit import Array, Record, clear, inlined_rule, kernel_without_allocation, rule, scratch_record
from ...layout import Field, Layout
from ..beliefs import answers_given, count_proven_lies, does_trust_matter, write_suit_belief
from ..board import AS_SEEN, HEPTAGON, STAR, STAR_SIZE, TRIANGLES
from ..cards import HAND_SIZE, NUM_HANDS, hands_saying
from ..movement import (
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
from ..record import (
    ANSWERING,
    BLANK,
    FARMER,
    LANDING,
    NONE,
    NUM_QUESTIONS,
    PIECES_PER_SIDE,
    RECORD,
    SAILOR,
    mover,
    on_board,
    star_held,
)
from ..rules import find_choices
from ..turn import returning_ground
from ..view import AT, HIDDEN, OBSERVATION, restore_position
from .prospects import PIECE_WORTH, lead_on_star, write_shared_globals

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
GLOBAL_FEATURES = Layout(
    material=Field((), 4, "own material minus the opponent's / 10, as `material` counts it", low=-4),
    seat=Field((), 1, "1 for Dark"),
    own_turn=Field((), 1, "1 in the player's own turn"),
    phase=Field((4,), 1, "one-hot"),
    picked_kind=Field((4,), 1, "one-hot"),
    hand=Field((4, _COUNTS), 1, "one-hot count of each suit"),
    belief=Field((4, _COUNTS), 1, "the probability of each opposing count, by the deck's odds"),
    trusting_belief=Field((4, _COUNTS), 1, "the same with a trust of 0.9 in Dark's answers"),
    question=Field((NUM_QUESTIONS,), 1, "one-hot pending question"),
    true_answer=Field((), 1, "1 if the true answer to a question put to this player is yes"),
    own_answers=Field((NUM_QUESTIONS,), 1, "for each question, 1 if it mostly said yes and -1 if mostly no", low=-1),
    lies_told=Field((), 1, "the share of its own answers that were false"),
    lie_proven=Field((), 1, "1 once the opponent is known to have lied"),
    asked=Field((), 1, "questions in this turn / questions per stop"),
    stops_left=Field((2,), 1, "stops left / stops"),
    time=Field((3,), 1, "turns left / the limit; 1 / (own turns left + 1); the last ten turns' progress"),
    star=Field((2,), 1, "star triangles held / 21"),
    star_lead=Field((), 1, "the lead in star triangles / 4, capped", low=-1),
    star_blocks=Field((2,), 1, "blocks on the star / 21"),
    on_board=Field((2,), 2, "pieces on the board / 28"),
    waiting=Field((2,), 1, "waiting pieces / 7, capped"),
    urgency=Field((2,), 1, "how near the first waiting piece is to being lost"),
    options=Field((4,), 1, "glas, Dark may lie, return on capture, spirits ignore cards"),
)
"""The `Layout` of the field `globals` of feature set 1."""
FEATURES = Layout(
    triangles=Field((TRIANGLES, TRIANGLE_FEATURES.size), 2, "`TRIANGLE_FEATURES` for each triangle"),
    globals=Field((GLOBAL_FEATURES.size,), 4, "`GLOBAL_FEATURES`", low=-4),
)
"""The `Layout` of feature set 1."""
MATERIAL = FEATURES.starts.globals + GLOBAL_FEATURES.starts.material
_G, _GLOBALS_START = GLOBAL_FEATURES.starts, FEATURES.starts.globals
_TRUST = 0.9
REQUIRED_FIELDS = ()


def features(observation: Any) -> Array:
    """Compute feature set 1: float32 inputs for a network, with a row for each triangle, laid out as `FEATURES`.

    Args:
        observation: A raw observation or a view, with or without a leading batch axis.
    """
    rows = OBSERVATION.rows(observation)
    out = np.empty((len(rows), FEATURES.size), np.float32)
    # No feature reads the opposing hand, so any will do for setting up the position.
    _write_features(rows, BLANK, scratch_record(RECORD), np.zeros(HIDDEN.size, np.int16), scratch_record(SCRATCH), out)
    return OBSERVATION.shaped_like(observation, out)


@kernel_without_allocation
def _write_features(
    observations: Array, blank: Array, games: Array, any_hand: Array, scratch: Array, out: Array
) -> None:
    for index in range(len(observations)):
        prefetch_part(observations[min(index + 1, len(observations) - 1)], 0, 1)
        games[0] = blank[0]
        _write_row(observations[index], games[0], any_hand, scratch[0], out[index])


@inlined_rule
def _write_row(seen: Array, game: Record, any_hand: Array, scratch: Record, out: Array) -> None:
    seat, overall = int(np.int64(seen[AT.seat])), out[_GLOBALS_START:]
    restore_position(game, seen, any_hand)
    if game.phase == LANDING:
        find_choices(game)
    clear(scratch.belief)
    write_suit_belief(seen, 0.0, scratch.weights, scratch.belief)
    _write_triangles(game, seat, scratch, out)
    clear(overall)
    trust_matters = does_trust_matter(seen)
    for place in range(4 * _COUNTS):
        overall[_G.belief + place] = scratch.belief[place]
        overall[_G.trusting_belief + place] = 0 if trust_matters else scratch.belief[place]
    if trust_matters:
        write_suit_belief(seen, _TRUST, scratch.weights, overall[_G.trusting_belief :])
    overall[_G.lie_proven] = count_proven_lies(seen) > 0
    _write_globals(game, seat, overall)
    _write_own_answers(game, seat, answers_given(seen, 0), overall)


@inlined_rule
def _write_triangles(game: Record, seat: int, scratch: Record, out: Array) -> None:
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
    for triangle in members_of(game.held[seat] & ~game.blocked[seat]):
        out[AS_SEEN[seat, triangle] * _COLUMNS + _T.threat] = _threat(scratch, triangle, NONE)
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
        for triangle in members_of(game.blocks[seat, kind]):
            sets[_T.pairs + kind] |= (game.count[seat, kind, triangle] == 2) << triangle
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
    safe = unlikely & ~threatened_twice
    for triangle in members_of(unlikely & threatened_twice):
        safe |= (_threat(scratch, triangle, kind) < _SAFE_BELOW) << triangle
    return safe


@rule
def _can_bring_back(game: Record, seat: int, kind: int, origin: int) -> bool:
    return not contains(HEPTAGON, origin) and not moves_turned(game, seat, kind, origin)


@inlined_rule
def _find_prospects(game: Record, seat: int, kind: int, returning: int, scratch: Record) -> None:
    sets, prey, new_ground = scratch.sets, game.held[1 - seat], STAR & ~game.held[seat]
    lone, origins = STAR & game.pieces[seat, kind] & ~game.blocked[seat], game.pieces[seat, kind]
    safe_ground, ground = _safe_ground(game, seat, kind, scratch), open_ground(game, seat, kind)
    reach_of_each(kind, origins, barriers(game, seat, kind), steps_allowed(game, seat, kind), scratch.by_origin)
    reached = capture = capture_on_star = block = gain = gain_safely = enter = bring_back = 0
    for origin in members_of(origins):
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
def _write_landings(game: Record, seat: int, scratch: Record, out: Array) -> None:
    kind = int(np.int64(game.picked_kind))
    for target in members_of(game.landings & ~game.pieces[seat, kind]):  # Beside its own kind it makes a block.
        at, taken = AS_SEEN[seat, target] * _COLUMNS, 0
        for prey in range(4):
            taken += game.count[1 - seat, prey, target]
        out[at + _T.landing_captures], out[at + _T.landing_threat] = taken / 2, _threat(scratch, target, kind)


@inlined_rule
def _write_globals(game: Record, seat: int, out: Array) -> None:
    write_shared_globals(game, seat, _G, out)
    pieces = on_board(game, seat), on_board(game, 1 - seat)  # Counting them is dear.
    out[_G.material] = (lead_on_star(game, seat) + PIECE_WORTH * (pieces[0] - pieces[1])) / 100
    out[_G.own_turn] = mover(game) == seat
    if game.phase == ANSWERING:
        out[_G.question + game.question] = 1
    turns_left = max(game.turn_limit - (game.turn + 1 - seat) // 2, 0)
    out[_G.time], out[_G.time + 1] = turns_left / max(game.turn_limit, 1), 1 / (turns_left + 1)
    out[_G.time + 2] = max(1 - turns_left / 10, 0.0)
    out[_G.star_lead] = max(-1.0, min(1.0, (star_held(game, seat) - star_held(game, 1 - seat)) / 4))
    for place in range(2):
        side = seat ^ place
        out[_G.star + place] = star_held(game, side) / STAR_SIZE
        out[_G.star_blocks + place] = size(game.blocked[side] & STAR) / STAR_SIZE
        out[_G.on_board + place] = pieces[place] / PIECES_PER_SIDE
        out[_G.waiting + place] = min(game.waiting[side] / 7, 1.0)


@inlined_rule
def _write_own_answers(game: Record, seat: int, unread: int, out: Array) -> None:
    answers = lies = 0
    while unread:
        question = lowest(unread) // 2
        unread &= ~(0b11 << 2 * question)
        no, yes = game.answers[seat, question, 0], game.answers[seat, question, 1]
        out[_G.own_answers + question] = (yes > no) - (yes < no)
        answers += no + yes
        lies += no if contains(hands_saying(question, True), game.hand[seat]) else yes
    out[_G.lies_told] = lies / max(answers, 1)
