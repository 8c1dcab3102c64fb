"""Inputs for a network, derived from a Dubh Solus observation alone.

A network learns little from where the pieces stand, and much from what they can do. So most features say, for
one triangle, what a piece there can achieve or suffer. The opponent's reach is weighed by the belief.
"""

from typing import Any

import numpy as np

from ...core.bits import contains, lowest, size
from ...core.jit import Array, Record, clear, inlined_rule, kernel_without_allocation, rule
from ...core.prefetch import prefetch_part
from ..layout import Field, Layout
from .beliefs import answers_given, count_proven_lies, does_trust_matter, write_suit_belief
from .board import STAR, STAR_SIZE, TRIANGLES
from .cards import HAND_SIZE, HANDS
from .record import (
    ANSWERING,
    BLANK,
    LANDING,
    NUM_QUESTIONS,
    PIECES_PER_SIDE,
    RECORD,
    TURNS_TO_RETURN,
    may_lie,
    mover,
    on_board,
    star_held,
)
from .rules import find_choices, hands_saying
from .triangle_features import SCRATCH, write_triangles
from .triangle_features import TRIANGLE_FEATURES as TRIANGLE_FEATURES
from .view import AT, HIDDEN, OBSERVATION, restore_position

_COUNTS = HAND_SIZE + 1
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
TRIANGLE_WORTH, BLOCK_WORTH, PIECE_WORTH = 7, 3, 4


def features(observation: Any) -> Array:
    """Compute feature set 1: float32 inputs for a network, with a row for each triangle, laid out as `FEATURES`.

    Args:
        observation: A raw observation or a view, with or without a leading batch axis.
    """
    rows = OBSERVATION.rows(observation)
    out = np.empty((len(rows), FEATURES.size), np.float32)
    # No feature reads the opposing hand, so any will do for setting up the position.
    _write_features(rows, BLANK, np.empty(1, RECORD), np.zeros(HIDDEN.size, np.int16), np.empty(1, SCRATCH), out)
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
    write_triangles(game, seat, scratch, out)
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


@rule
def material(game: Record, side: int) -> int:
    """In tenths: 0.7 for a star triangle, 0.3 more if it is a block, 0.4 for a piece on the board."""
    return _worth_on_star(game, side) + PIECE_WORTH * on_board(game, side)


@rule
def _worth_on_star(game: Record, side: int) -> int:
    return TRIANGLE_WORTH * star_held(game, side) + BLOCK_WORTH * size(game.blocked[side] & STAR)


@inlined_rule
def _write_globals(game: Record, seat: int, out: Array) -> None:
    pieces = on_board(game, seat), on_board(game, 1 - seat)
    lead = _worth_on_star(game, seat) - _worth_on_star(game, 1 - seat) + PIECE_WORTH * (pieces[0] - pieces[1])
    out[_G.material] = lead / 100
    out[_G.seat], out[_G.own_turn] = seat, mover(game) == seat
    out[_G.phase + game.phase] = 1
    if game.phase == LANDING:
        out[_G.picked_kind + game.picked_kind] = 1
    if game.phase == ANSWERING:
        out[_G.question + game.question] = 1
        out[_G.true_answer] = game.player == seat and contains(hands_saying(game.question, True), game.hand[seat])
    for suit in range(4):
        out[_G.hand + suit * _COUNTS + HANDS[game.hand[seat], suit]] = 1
    out[_G.asked] = game.asked / max(game.questions_per_stop, 1)
    turns_left = max(game.turn_limit - (game.turn + 1 - seat) // 2, 0)
    out[_G.time], out[_G.time + 1] = turns_left / max(game.turn_limit, 1), 1 / (turns_left + 1)
    out[_G.time + 2] = max(1 - turns_left / 10, 0.0)
    out[_G.star_lead] = max(-1.0, min(1.0, (star_held(game, seat) - star_held(game, 1 - seat)) / 4))
    for place in range(2):
        side = seat ^ place
        out[_G.stops_left + place] = game.stops_left[side] / max(game.stops, 1)
        out[_G.star + place] = star_held(game, side) / STAR_SIZE
        out[_G.star_blocks + place] = size(game.blocked[side] & STAR) / STAR_SIZE
        out[_G.on_board + place] = pieces[place] / PIECES_PER_SIDE
        out[_G.waiting + place] = min(game.waiting[side] / 7, 1.0)
        if game.waiting[side] and game.clock[side, 0]:
            out[_G.urgency + place] = 1 - (game.clock[side, 0] - 1) / TURNS_TO_RETURN
    out[_G.options], out[_G.options + 1] = game.glas, may_lie(game, 1)
    out[_G.options + 2], out[_G.options + 3] = game.return_on_capture, game.spirits_ignore_cards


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
