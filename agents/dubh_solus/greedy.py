"""The fixed baseline: one move of look-ahead on material."""

import numpy as np

from ...core.intrinsics import contains, members_of, size
from ...core.jit import Array, Record, inlined_rule, kernel, rule
from ...envs.dubh_solus.beliefs import likeliest_hand
from ...envs.dubh_solus.board import BOARD, HEPTAGON, STAR, TRIANGLES
from ...envs.dubh_solus.cards import HANDS
from ...envs.dubh_solus.features.prospects import BLOCK_WORTH, PIECE_WORTH, TRIANGLE_WORTH, material_lead, singles
from ...envs.dubh_solus.movement import FIRST_STEP, FREE, ground_for, landings_within, moves_turned, steps_allowed
from ...envs.dubh_solus.record import (
    ANSWER_NO,
    ANSWER_YES,
    ANSWERING,
    BLANK,
    BRIGHT,
    FARMER,
    NONE,
    PASS,
    RECORD,
    SAILOR,
    plays_as_bright,
)
from ...envs.dubh_solus.turn import isolated, move, next_to_return, returning_ground
from ...envs.dubh_solus.view import restore
from ..base import ExactAgent
from .moves import MAX_MOVES, MOVE, list_moves

_WIN, _HANDS = 1_000_000, HANDS.astype(np.int16)


class Greedy(ExactAgent):
    def weigh(self, observations: Array, masks: Array) -> Array:
        weights = np.zeros(masks.shape)
        _weigh(observations, masks, BLANK, _HANDS, weights)
        return weights


@kernel
def _weigh(observations: Array, masks: Array, blank: Array, hands: Array, out: Array) -> None:
    """Write the weights. The scratch records are made here, since NumPy would take longer than one position does."""
    room = np.empty(1, RECORD), np.empty(1, RECORD), np.empty(MAX_MOVES, MOVE), np.empty((4, TRIANGLES), np.int16)
    _count_best_moves(observations, masks, blank, hands, room, out)


@rule
def _count_best_moves(
    observations: Array, masks: Array, blank: Array, hands: Array, room: tuple[Array, ...], out: Array
) -> None:
    """Weigh each action by the number of best moves that start with it, so that all of those are equally likely."""
    games, trial, moves, gains = room
    for row in range(len(observations)):
        games[0] = blank[0]
        game, counts = games[0], out[row]
        restore(game, observations[row], hands[likeliest_hand(observations[row])])
        counts[PASS] = counts[ANSWER_NO] = counts[ANSWER_YES] = 1
        if game.phase == ANSWERING:
            continue
        listed = moves[: list_moves(game, masks[row], moves)]
        top = _value_moves(game, listed, trial, gains)
        for index in range(len(listed)):
            if listed[index].value == top:
                counts[listed[index].action] += 1


@rule
def _value_moves(game: Record, moves: Array, trial: Array, gains: Array) -> int:
    """Value each move by the lead that it leaves, and return the best. Only those with further effects are played."""
    side, top = game.player, -_WIN
    lead, eventful, returning = material_lead(game, side), _eventful_targets(game, side), returning_ground(game, side)
    _write_landing_gains(game, side, gains)
    kind = origin = NONE
    after_leaving = to_play = bringing_back = 0
    for index in range(len(moves)):
        option = moves[index]
        if option.origin != origin or option.kind != kind:
            kind, origin = option.kind, option.origin
            after_leaving = lead - _cost_of_leaving(game, side, kind, origin)
            to_play = BOARD if moves_turned(game, side, kind, origin) else eventful
            bringing_back = 0 if contains(HEPTAGON, origin) else returning
        if contains(to_play, option.target):
            trial[0] = game
            move(trial[0], kind, origin, option.target, option.convert)
            value = _WIN if trial[0].outcome[side] == 1 else material_lead(trial[0], side)
        else:
            value = after_leaving + gains[kind - FARMER * option.convert, option.target]
            value += PIECE_WORTH * contains(bringing_back, option.target)
        option.value, top = value, max(top, value)
    return top


@inlined_rule
def _cost_of_leaving(game: Record, side: int, kind: int, origin: int) -> int:
    most_left = 0
    for other in range(4):
        most_left = max(most_left, game.count[side, other, origin] - (other == kind))
    breaks_block = contains(game.blocked[side], origin) & (most_left < 2)
    return contains(STAR, origin) * (TRIANGLE_WORTH * (most_left == 0) + BLOCK_WORTH * breaks_block)


@rule
def _write_landing_gains(game: Record, side: int, gains: Array) -> None:
    """Write, by kind and target, what a landing adds to the lead if no piece changes sides and the game goes on."""
    new_ground, prey, theirs = STAR & ~game.held[side], STAR & game.held[1 - side], game.count[1 - side]
    for target in range(TRIANGLES):
        taken = theirs[0, target] + theirs[1, target] + theirs[2, target] + theirs[3, target]
        gain = PIECE_WORTH * taken + TRIANGLE_WORTH * (contains(new_ground, target) + contains(prey, target))
        gains[0, target] = gains[1, target] = gains[2, target] = gains[3, target] = gain
    for kind in range(4):
        for target in members_of(singles(game, side, kind) & STAR):
            gains[kind, target] += BLOCK_WORTH


@rule
def _eventful_targets(game: Record, side: int) -> int:
    """Return where a landing might end the game, recapture a piece or turn one."""
    if game.turn + 1 >= 2 * game.turn_limit:
        return BOARD
    found = game.turned_at[FARMER] | game.turned_at[SAILOR] | _might_shut_out(game, side)
    for kind in range(FARMER, FARMER if plays_as_bright(game, side) else 4):
        for origin in members_of(isolated(game, kind)):
            found |= _might_stop(game, side, kind, origin, BOARD, steps_allowed(game, BRIGHT, kind))
    return found


@rule
def _might_shut_out(game: Record, side: int) -> int:
    on_star, found = game.held[1 - side] & STAR, BOARD
    if on_star:
        return on_star if size(on_star) == 1 else 0
    for kind in range(4):
        for origin in members_of(game.pieces[1 - side, kind]):
            if not found:
                return found
            found &= 1 << origin | _might_stop(game, side, kind, origin, STAR, FREE)
    return found


@rule
def _might_stop(game: Record, side: int, kind: int, origin: int, goals: int, steps: int) -> int:
    """Return where a landing might leave that opposing piece none of the `goals` to land on.

    A move can close or bar only its target, and the home of a piece that it brings back.
    """
    near = FIRST_STEP[kind, origin] & ground_for(game, 1 - side, kind, origin) & goals
    ways = near or landings_within(game, 1 - side, kind, origin, steps) & goals
    if not ways:
        return BOARD
    found = ways if size(ways) == 1 else 0
    if not near:
        found |= game.held[side]  # A new block may bar its path.
    home = next_to_return(game, side)[1]
    if home != NONE and (not near or contains(near, home)):
        found |= HEPTAGON
    return found
