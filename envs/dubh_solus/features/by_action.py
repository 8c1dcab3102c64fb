"""Feature set 2: a row for each legal pick or landing, which says what it would do, and a summary of the position.

Whatever depends on the opposing cards is worked out for the likeliest hand.
"""

from typing import Any

import numpy as np

from ....core.intrinsics import contains, members_of, prefetch_part, share_met, size
from ....core.jit import Array, Record, clear, inlined_rule, kernel_without_allocation, rule, scratch_record
from ...layout import Field, Layout
from ..beliefs import likeliest_hand, write_suit_belief
from ..board import AS_SEEN, BOARD, HEPTAGON, HEPTAGON_SIZE, STAR, TRIANGLES
from ..cards import HAND_SIZE, HANDS, NUM_HANDS
from ..movement import CAPTURES, moves_turned
from ..record import (
    ANSWERING,
    BLANK,
    CONVERT,
    FARMER,
    LAND,
    LANDING,
    NUM_ACTIONS,
    NUM_QUESTIONS,
    PICK,
    PICKING,
    RECORD,
    SPIRIT,
    of_kind,
    star_held,
)
from ..turn import may_convert, returning_ground
from ..view import AT, OBSERVATION, restore
from .prospects import THREATS, find_threats, material_lead, posts, singles, unsafe_ground, write_shared_globals

MAX_ACTIONS = TRIANGLES + HEPTAGON_SIZE  # Landings and conversions. No side has that many pieces to pick.
# From `lands` on, a landing that does so has 1, or 1/2 if the piece could then be captured. A pick has its best.
ACTION_FEATURES = Layout(
    action=Field((), 1, "(its id + 1) / 275; 0 in an empty row"),
    gives_up=Field((), 1, "the piece is the last on a star triangle"),
    breaks_block=Field((), 1, "leaving ends a block: 1 on the star, 1/2 off it"),
    threatened=Field((), 1, "the piece can be captured where it stands"),
    exposes=Field((), 1, "the pieces that it leaves behind can be"),
    lands=Field((), 1, "it lands anywhere"),
    gains=Field((), 1, "it takes a new star triangle"),
    gains_with_support=Field((), 1, "it takes one that a second piece of its kind can reach"),
    captures=Field((), 1, "it captures"),
    captures_on_star=Field((), 1, "it captures on the star"),
    captures_spirit=Field((), 1, "it captures a spirit"),
    captures_attacker=Field((), 1, "it captures a piece that could capture on the star"),
    defended=Field((), 1, "it lands where another own spirit can get to"),
    gains_heptagon=Field((), 1, "it takes a new heptagon triangle"),
    blocks=Field((), 1, "it makes a new block on the star"),
    joins_threatened=Field((), 1, "it joins own pieces that can be captured"),
    returns=Field((), 1, "it brings a waiting piece back"),
    attacks=Field((), 1, "from there it could capture on the star"),
    supports=Field((), 1, "from there it could make a block on the star"),
    approaches=Field((), 1, "from there it could take an empty star triangle"),
)
"""The `Layout` of a legal pick's or landing's row, in the field `actions` of feature set 2."""
_A, _ROW = ACTION_FEATURES.starts, ACTION_FEATURES.size
_COUNTS = HAND_SIZE + 1
KIND_FEATURES = Layout(
    singles=Field((), 7, "star triangles where one stands outside a block / 2"),
    blocks=Field((), 4, "its blocks on the star / 2"),
    spare=Field((), 4, "its other pieces on the board / 4"),
    threatened=Field((2,), 7, "pieces that can be captured / 2, on the star and off it"),
    waiting=Field((), 7, "pieces in the waiting line / 2"),
    can_block=Field((), 1, "a piece that can leave at no cost on the star can make a block there"),
    can_gain=Field((2,), 1, "such a piece can take an empty star triangle; a safe one"),
    can_capture=Field((2,), 1, "such a piece can capture on the star; safely"),
    mobility=Field((), 3, "star triangles without a block that such pieces can land on / 8"),
)
"""The `Layout` of one side's kind of piece, in the field `kinds` of `GLOBAL_FEATURES_V2`."""
GLOBAL_FEATURES = Layout(
    material=Field((), 4, "own material minus the opponent's / 10, as in set 1", low=-4),
    seat=Field((), 1, "1 for Dark"),
    phase=Field((4,), 1, "one-hot"),
    to_act=Field((), 1, "1 if the next action is this player's"),
    picked_kind=Field((4,), 1, "one-hot"),
    picked=Field((ACTION_FEATURES.size,), 1, "while the player lands, the row of its pick"),
    hand=Field((4, _COUNTS), 1, "one-hot count of each suit"),
    belief=Field((4, _COUNTS), 1, "the probability of each opposing count, by the deck's odds"),
    question=Field((4 + HAND_SIZE,), 1, "the pending question's one-hot suit and n - 1"),
    true_answer=Field((), 1, "1 if the true answer to a question put to this player is yes"),
    answers=Field((2, 4, HAND_SIZE, 2), 1, "k / (k + 1), where a side has said no or yes k times, by suit and n - 1"),
    asked=Field((), 1, "questions in this turn / questions per stop"),
    stops_left=Field((2,), 1, "stops left / stops"),
    time=Field((4,), 1, "of t turns left for both: t / 120, 1 / t, 1 - t / 30 and 1 - t / 8, each within 0 to 1"),
    star_lead=Field((2,), 15, "the lead in star triangles / 4; the same lead / sqrt(t + 1)", low=-15),
    star=Field((2,), 3, "star triangles held / 8"),
    heptagon=Field((2,), 2, "heptagon triangles held / 4"),
    star_blocks=Field((2,), 6, "blocks on the star / 4"),
    threatened=Field((2,), 11, "star triangles that can be captured / 2"),
    can_return=Field((2,), 1, "a piece waits, and one that can leave at no cost can land on the heptagon"),
    urgency=Field((2,), 1, "how near the first waiting piece is to being lost"),
    kinds=Field((2, 4, KIND_FEATURES.size), 7, "`KIND_FEATURES` for each side and kind"),
    options=Field((4,), 1, "glas, Dark may lie, return on capture, spirits ignore cards"),
)
"""The `Layout` of the field `globals` of feature set 2."""
FEATURES = Layout(
    actions=Field((MAX_ACTIONS, ACTION_FEATURES.size), 1, "`ACTION_FEATURES` of each legal pick or landing"),
    globals=Field((GLOBAL_FEATURES.size,), 15, "`GLOBAL_FEATURES_V2`", low=-15),
)
"""The `Layout` of feature set 2."""
MATERIAL = FEATURES.starts.globals + GLOBAL_FEATURES.starts.material
_K, _KIND_SIZE = KIND_FEATURES.starts, KIND_FEATURES.size
_G, _GLOBALS_START = GLOBAL_FEATURES.starts, FEATURES.starts.globals
# The observation's fields from which it finds the legal moves.
REQUIRED_FIELDS = (
    *("pieces", "turned", "hand", "seat", "to_act", "phase", "turn", "picked_kind", "picked_triangle"),
    *("glas", "spirits_ignore_cards"),
)
_HANDS = HANDS.astype(np.int16)
_PREY = CAPTURES @ (1 << np.arange(4))  # The set of kinds that each kind captures.


def features(observation: Any) -> Array:
    """Compute feature set 2: float32 inputs with a row for each legal pick or landing, laid out as `FEATURES_V2`.

    Args:
        observation: A raw observation or a view, with or without a leading batch axis.
    """
    rows = OBSERVATION.rows(observation)
    out = np.empty((len(rows), FEATURES.size), np.float32)
    scratch = (
        scratch_record(RECORD),
        scratch_record(THREATS),
        np.zeros(ACTION_FEATURES.size, np.int64),
        np.empty(NUM_HANDS),
    )
    _write_features(rows, BLANK, *scratch, _HANDS, out)
    return OBSERVATION.shaped_like(observation, out)


@kernel_without_allocation
def _write_features(
    observations: Array, blank: Array, games: Array, found: Array, goals: Array, probs: Array, hands: Array, out: Array
) -> None:
    for index in range(len(observations)):
        prefetch_part(observations[min(index + 1, len(observations) - 1)], 0, 1)
        games[0] = blank[0]
        seen, game, threats, row = observations[index], games[0], found[0], out[index]
        seat, overall = int(np.int64(seen[AT.seat])), row[_GLOBALS_START:]
        prefetch_part(row, 0, 2)
        restore(game, seen, hands[likeliest_hand(seen)])
        prefetch_part(row, 1, 2)
        find_threats(game, threats)
        clear(row)
        write_summary(seen, game, threats, probs, overall)
        if game.player == seat and game.phase == PICKING:
            _write_picks(game, seat, threats, goals, row)
        elif game.player == seat and game.phase == LANDING:
            _write_landings(game, seat, threats, goals, row, overall[_G.picked :])


@rule
def _write_picks(game: Record, seat: int, threats: Record, goals: Array, out: Array) -> None:
    """A row for each piece that can move. `goals` is room for a set of triangles for each column."""
    at = 0
    for kind in range(4):
        origins = game.movable[kind]
        safe = _find_goals(game, seat, kind, threats, goals) if origins else 0
        for origin in members_of(origins):
            if at < MAX_ACTIONS * _ROW:  # Only a made-up observation has more.
                _write_pick(game, seat, kind, origin, threats, goals, safe, out[at:])
            at += _ROW


@rule
def _write_landings(game: Record, seat: int, threats: Record, goals: Array, out: Array, picked: Array) -> None:
    """A row for each landing, then for each conversion. `picked` gets the row that the pick had."""
    kind, origin = int(np.int64(game.picked_kind)), int(np.int64(game.picked_at))
    safe = _find_goals(game, seat, kind, threats, goals)
    _write_pick(game, seat, kind, origin, threats, goals, safe, picked)
    kept = _kept(game, seat, kind, origin, game.landings)
    _write_targets(seat, LAND, game.landings, kept, goals, safe, picked, out)
    if may_convert(game, seat, kind) and game.landings & HEPTAGON:
        safe = _find_goals(game, seat, kind - FARMER, threats, goals)
        rest = out[size(game.landings) * _ROW :]
        _write_targets(seat, CONVERT, game.landings & HEPTAGON, kept, goals, safe, picked, rest)


@inlined_rule
def _find_goals(game: Record, seat: int, kind: int, threats: Record, goals: Array) -> int:
    """Where a piece of this kind must land to do what each column says. Returns where it would be safe."""
    prey, new_ground, lone = game.held[1 - seat], STAR & ~game.held[seat], singles(game, seat, kind) & STAR
    goals[_A.lands], goals[_A.blocks], goals[_A.joins_threatened] = BOARD, lone, threats.threatened[seat]
    goals[_A.gains], goals[_A.gains_with_support] = new_ground, new_ground & threats.reached_twice[seat, kind]
    goals[_A.captures], goals[_A.captures_on_star] = prey, prey & STAR
    goals[_A.captures_spirit], goals[_A.captures_attacker] = game.pieces[1 - seat, SPIRIT], threats.attackers[1 - seat]
    defended = threats.reached_twice[seat, SPIRIT] if kind == SPIRIT else threats.reached[seat, SPIRIT]
    goals[_A.defended], goals[_A.gains_heptagon] = defended & (new_ground | prey), new_ground & HEPTAGON
    goals[_A.returns] = returning_ground(game, seat)
    goals[_A.attacks], goals[_A.supports], goals[_A.approaches] = posts(game, seat, kind)
    return ~unsafe_ground(game, seat, kind, threats)


@rule
def _kept(game: Record, seat: int, kind: int, origin: int, targets: int) -> int:
    """The targets where the piece stays this side's. A turned one that lands on the heptagon is Bright's again."""
    return targets & ~HEPTAGON if moves_turned(game, seat, kind, origin) else targets


@inlined_rule
def _write_pick(
    game: Record, seat: int, kind: int, origin: int, threats: Record, goals: Array, safe: int, row: Array
) -> None:
    row[_A.action] = (PICK + kind * TRIANGLES + AS_SEEN[seat, origin] + 1) / NUM_ACTIONS
    staying, most_of_a_kind = 0, 0  # The set of kinds that stay behind.
    for other in range(4):
        count = game.count[seat, other, origin] - (other == kind)
        staying, most_of_a_kind = staying | (count > 0) << other, max(most_of_a_kind, count)
    on_star = contains(STAR, origin)
    row[_A.gives_up] = on_star & (staying == 0)
    row[_A.breaks_block] = (contains(game.blocked[seat], origin) & (most_of_a_kind < 2)) * (1 + on_star) / 2
    row[_A.threatened] = contains(threats.threatened[seat], origin)
    targets = _kept(game, seat, kind, origin, threats.reach[seat, kind, origin] & threats.open[seat, kind])
    _write_grades(goals, targets, safe, row)
    row[_A.returns] *= not contains(HEPTAGON, origin)
    row[_A.exposes] = (most_of_a_kind == 1) & _can_capture_all(threats, 1 - seat, staying, origin)


@inlined_rule
def _write_grades(goals: Array, targets: int, safe: int, row: Array) -> None:
    """Fill the columns from `lands` on. The vector starts one sooner, and so clears `exposes`."""
    share_met(row[_A.exposes :], goals[_A.exposes :], targets, targets & safe)


@inlined_rule
def _can_capture_all(threats: Record, side: int, kinds: int, triangle: int) -> bool:
    found = False
    for hunter in range(4):
        found |= contains(threats.reached[side, hunter], triangle) & (kinds & ~_PREY[hunter] == 0)
    return found


@inlined_rule
def _write_targets(
    seat: int, first_action: int, targets: int, kept: int, goals: Array, safe: int, picked: Array, out: Array
) -> None:
    for index, target in enumerate(members_of(targets)):
        row = out[index * _ROW :]
        row[_A.action] = (first_action + AS_SEEN[seat, target] + 1) / NUM_ACTIONS
        _write_grades(goals, kept & 1 << target, safe, row)
        for column in range(_A.gives_up, _A.lands):
            row[column] = picked[column]
        row[_A.returns] *= picked[_A.returns] > 0


@inlined_rule
def write_summary(seen: Array, game: Record, threats: Record, probs: Array, out: Array) -> None:
    """Write `GLOBAL_FEATURES`, but for `picked`, to zeros. `probs` is room for a number for each hand."""
    seat = int(np.int64(seen[AT.seat]))
    write_suit_belief(seen, 0.0, probs, out[_G.belief :])
    _write_globals(game, seat, out)
    _write_talk(game, seat, out)
    for place in range(2):
        _write_side(game, seat ^ place, place, threats, out)


@rule
def _write_globals(game: Record, seat: int, out: Array) -> None:
    write_shared_globals(game, seat, _G, out)
    out[_G.material], out[_G.to_act] = material_lead(game, seat) / 100, game.player == seat and not game.over
    left, lead = max(2 * game.turn_limit - game.turn, 1), star_held(game, seat) - star_held(game, 1 - seat)
    out[_G.time], out[_G.time + 1] = min(left / 120, 1.0), 1 / left
    out[_G.time + 2], out[_G.time + 3] = max(1 - left / 30, 0.0), max(1 - left / 8, 0.0)
    out[_G.star_lead], out[_G.star_lead + 1] = lead / 4, lead / np.sqrt(left + 1)


@rule
def _write_talk(game: Record, seat: int, out: Array) -> None:
    if game.phase == ANSWERING:
        out[_G.question + game.question // HAND_SIZE] = out[_G.question + 4 + game.question % HAND_SIZE] = 1
    for place in range(2):
        given, answers = game.answers[seat ^ place], out[_G.answers + place * 2 * NUM_QUESTIONS :]
        for question in range(NUM_QUESTIONS):
            for yes in range(2):
                times = np.float32(given[question, yes])
                answers[2 * question + yes] = times / (times + np.float32(1))


@rule
def _write_side(game: Record, side: int, place: int, threats: Record, out: Array) -> None:
    held, spare_landings = game.held[side], 0
    for kind in range(4):
        _write_kind(game, side, kind, threats, out[_G.kinds + (place * 4 + kind) * _KIND_SIZE :])
        spare_landings |= threats.spare_landings[side, kind]
    for position in range(game.waiting[side]):
        out[_G.kinds + (place * 4 + game.line[side, position]) * _KIND_SIZE + _K.waiting] += 0.5
    out[_G.star + place], out[_G.heptagon + place] = size(held & STAR) / 8, size(held & HEPTAGON) / 4
    out[_G.star_blocks + place] = size(game.blocked[side] & STAR) / 4
    out[_G.threatened + place] = size(threats.threatened[side] & STAR) / 2
    out[_G.can_return + place] = game.waiting[side] > 0 and spare_landings & HEPTAGON & ~game.held[1 - side] != 0


@inlined_rule
def _write_kind(game: Record, side: int, kind: int, threats: Record, out: Array) -> None:
    lone, blocks, count = singles(game, side, kind), size(game.blocks[side, kind] & STAR), of_kind(game, side, kind)
    out[_K.singles], out[_K.blocks] = size(lone & STAR) / 2, blocks / 2
    out[_K.spare] = (count - 2 * blocks - size(lone & STAR)) / 4
    threatened = lone & threats.threatened[side]
    out[_K.threatened], out[_K.threatened + 1] = size(threatened & STAR) / 2, size(threatened & ~STAR) / 2
    targets, safe = threats.spare_landings[side, kind] & STAR, ~unsafe_ground(game, side, kind, threats)
    empty, prey = targets & ~game.held[0] & ~game.held[1], targets & game.held[1 - side]
    out[_K.can_block], out[_K.mobility] = targets & lone != 0, size(targets & ~game.blocked[side]) / 8
    out[_K.can_gain], out[_K.can_gain + 1] = empty != 0, empty & safe != 0
    out[_K.can_capture], out[_K.can_capture + 1] = prey != 0, prey & safe != 0
