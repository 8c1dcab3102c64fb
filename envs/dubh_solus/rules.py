"""The deal, and what each action id means: which are legal, what they do and what they reveal."""

import numpy as np

from ...core.intrinsics import contains, flagger, lowest
from ...core.jit import Array, Record, rule
from ...core.rng import below, branch, uniform
from .board import AS_SEEN, BOARD, HEPTAGON_SIZE, TRIANGLES, flag_as_seen
from .cards import ALL_HANDS, HAND_INDEX, HAND_SIZE, SUIT_SIZE, WAYS_TO_DEAL, WAYS_TO_DEAL_FIRST, hands_saying
from .movement import hands_that_reach, landings, movable
from .record import (
    ANSWER_NO,
    ANSWER_YES,
    ANSWERING,
    ASK,
    BRIGHT,
    CONVERT,
    DARK,
    FORFEIT,
    LAND,
    LANDING,
    NONE,
    NUM_QUESTIONS,
    PASS,
    PICK,
    PICKING,
    PIECES_PER_KIND,
    may_lie,
    mover,
    set_pieces,
)
from .turn import finish, may_convert, move, pass_turn

_flag_questions = flagger(range(NUM_QUESTIONS))


@rule
def _deal(game: Record, key: np.uint64) -> None:
    if game.deal[BRIGHT] & game.deal[DARK] == ALL_HANDS:
        _deal_cards(game, key)
    else:
        _deal_within_sets(game, key)
    for side in range(2):
        game.possible[side] = game.deal[side]


@rule
def _deal_cards(game: Record, key: np.uint64) -> None:
    dealt = 0  # The set of cards gone from the deck.
    draws = 0
    for side in range(2):
        fire = water = earth = 0
        for _ in range(HAND_SIZE):
            card = NONE
            while card == NONE or contains(dealt, card):
                card = below(branch(key, draws), 4 * SUIT_SIZE)
                draws += 1
            dealt |= 1 << card
            suit = card // SUIT_SIZE
            fire, water, earth = fire + (suit == 0), water + (suit == 1), earth + (suit == 2)
        game.hand[side] = HAND_INDEX[fire, water, earth]


@rule
def _deal_within_sets(game: Record, key: np.uint64) -> None:
    """As if dealt again until both hands are in their sets, which for rare hands would take millions of tries."""
    ways = _count_deals(game, np.inf)
    _count_deals(game, uniform(branch(key, 0)) * ways)


@rule
def _count_deals(game: Record, limit: float) -> float:
    """Add up the ways to deal each allowed pair of hands, and stop on the pair that takes the sum past `limit`."""
    ways, brights = 0.0, game.deal[BRIGHT]
    while brights and ways <= limit:
        bright, darks = lowest(brights), game.deal[DARK]
        brights &= brights - 1
        while darks and ways <= limit:
            dark = lowest(darks)
            darks &= darks - 1
            ways += WAYS_TO_DEAL_FIRST[bright] * WAYS_TO_DEAL[bright, dark]
            game.hand[BRIGHT], game.hand[DARK] = bright, dark
    return ways


@rule
def _set_up(game: Record, side: int) -> None:
    for kind in range(4):
        pieces = blocks = game.lost[side, kind] = game.turned_at[kind] = 0
        for triangle in range(TRIANGLES):
            game.count[side, kind, triangle] = game.turned[kind % 2, triangle] = 0
        for piece in range(PIECES_PER_KIND):
            start = game.setup[side, kind, piece]
            if start != NONE:
                game.count[side, kind, start] += 1
                pieces, blocks = pieces | 1 << start, blocks | pieces & 1 << start
        set_pieces(game, side, kind, pieces, blocks)
    for question in range(NUM_QUESTIONS):
        game.answers[side, question, 0] = game.answers[side, question, 1] = 0
    game.waiting[side] = game.outcome[side] = game.returns[side] = 0
    game.stops_left[side] = game.stops_by_side[side]


@rule
def begin(game: Record, key: np.uint64) -> None:
    game.chance = key
    _deal(game, key)
    for side in range(2):
        _set_up(game, side)
    game.player, game.phase, game.over = BRIGHT, PICKING, False
    game.turn = game.asked = game.events = 0
    game.question = game.picked_kind = game.picked_at = game.ending = NONE
    game.last_kind = game.last_origin = game.last_target = NONE
    find_choices(game)


@rule
def find_choices(game: Record) -> None:
    """Work out the pieces or landings that the mask offers."""
    side = mover(game)
    if game.phase == LANDING:
        game.landings = landings(game, side, game.picked_kind, game.picked_at)
    elif not game.over:
        for kind in range(4):
            game.movable[kind] = movable(game, side, kind)


@rule
def may_ask(game: Record) -> bool:
    if game.asked == 0:
        return game.stops_left[mover(game)] > 0
    return game.asked < game.questions_per_stop


@rule
def must_pass(game: Record) -> bool:
    return game.movable[0] | game.movable[1] | game.movable[2] | game.movable[3] == 0


@rule
def _may_answer(game: Record, yes: bool) -> bool:
    return may_lie(game, game.player) or contains(hands_saying(game.question, yes), game.hand[game.player])


@rule
def is_legal(game: Record, action: int) -> bool:
    side = game.player
    if game.phase == ANSWERING:
        return ANSWER_NO <= action <= ANSWER_YES and _may_answer(game, action == ANSWER_YES)
    if game.phase == LANDING:
        if CONVERT <= action < ASK:
            return may_convert(game, side, game.picked_kind) and contains(
                game.landings, AS_SEEN[side, action - CONVERT]
            )
        return LAND <= action < CONVERT and contains(game.landings, AS_SEEN[side, action - LAND])
    if PICK <= action < LAND:
        return contains(game.movable[action // TRIANGLES], AS_SEEN[side, action % TRIANGLES])
    if ASK <= action < ANSWER_NO:
        return may_ask(game) and not contains(game.barred_questions, action - ASK)
    return action == PASS and must_pass(game)


@rule
def write_mask(game: Record, mask: Array) -> None:
    side = game.player
    if game.phase == ANSWERING:
        mask[ANSWER_NO], mask[ANSWER_YES] = _may_answer(game, False), _may_answer(game, True)
    elif game.phase == LANDING:
        flag_as_seen(side, mask[LAND:], game.landings)
        if may_convert(game, side, game.picked_kind):
            for triangle in range(HEPTAGON_SIZE):
                mask[CONVERT + triangle] = mask[LAND + triangle]
    else:
        for kind in range(4):
            flag_as_seen(side, mask[PICK + kind * TRIANGLES :], game.movable[kind])
        mask[PASS] = must_pass(game)
        if may_ask(game):
            _flag_questions(mask[ASK:], ~game.barred_questions)


@rule
def play(game: Record, action: int) -> None:
    side = game.player
    if action >= ASK and action != PASS:
        _talk(game, side, action)
        return
    if action < LAND:
        game.picked_kind, game.picked_at = action // TRIANGLES, AS_SEEN[side, action % TRIANGLES]
        game.phase = LANDING
        game.possible[side] &= hands_that_reach(game, side, game.picked_kind, game.picked_at, BOARD)
    elif action < ASK:
        convert = action >= CONVERT
        target = AS_SEEN[side, action - (CONVERT if convert else LAND)]
        game.possible[side] &= hands_that_reach(game, side, game.picked_kind, game.picked_at, 1 << target)
        move(game, game.picked_kind, game.picked_at, target, convert)
    else:
        _reveal_that_nothing_moves(game, side)
        pass_turn(game)
    find_choices(game)


@rule
def _talk(game: Record, side: int, action: int) -> None:
    if action < ANSWER_NO:
        game.stops_left[side] -= game.asked == 0
        game.asked += 1
        game.question, game.phase = action - ASK, ANSWERING
    else:
        game.answers[side, game.question, action - ANSWER_NO] += 1
        if not may_lie(game, side):
            game.possible[side] &= hands_saying(game.question, action == ANSWER_YES)
        game.question, game.phase = NONE, PICKING
    game.player = 1 - side


@rule
def _reveal_that_nothing_moves(game: Record, side: int) -> None:
    for kind in range(4):
        unchecked = game.pieces[side, kind]
        while unchecked:
            game.possible[side] &= ~hands_that_reach(game, side, kind, lowest(unchecked), BOARD)
            unchecked &= unchecked - 1


@rule
def forfeit(game: Record, bright: bool, dark: bool) -> None:
    finish(game, FORFEIT, -1 if bright else 1, -1 if dark else 1)
