"""The fixed baseline: one move of look-ahead on material."""

import numpy as np

from ...core.bits import contains, lowest, size
from ...core.jit import Array, Record, inlined_rule, kernel_without_allocation, rule
from ...envs.dubh_solus.beliefs import likeliest_hand
from ...envs.dubh_solus.board import BOARD, HEPTAGON, HEPTAGON_SIZE, STAR, STAR_SIZE
from ...envs.dubh_solus.cards import HANDS
from ...envs.dubh_solus.features import BLOCK_WORTH, PIECE_WORTH, TRIANGLE_WORTH, material
from ...envs.dubh_solus.movement import FIRST_STEP, FREE, ground_for, landings_within, moves_turned, steps_allowed
from ...envs.dubh_solus.prospects import singles
from ...envs.dubh_solus.record import (
    ANSWER_NO,
    ANSWER_YES,
    ANSWERING,
    BRIGHT,
    FARMER,
    NONE,
    PASS,
    RECORD,
    SAILOR,
    plays_as_bright,
)
from ...envs.dubh_solus.turn import isolated, move, next_to_return
from ...envs.dubh_solus.view import restore
from ..base import ExactAgent
from .moves import MAX_MOVES, MOVE, list_moves

_WIN = 1_000_000


class Greedy(ExactAgent):
    def weigh(self, observations: Array, masks: Array) -> Array:
        weights = np.zeros(masks.shape)
        games, trial = np.zeros(2, RECORD), np.zeros(1, RECORD)
        _count_best_moves(observations, masks, games, trial, np.empty(MAX_MOVES, MOVE), HANDS.astype(np.int16), weights)
        return weights


@kernel_without_allocation
def _count_best_moves(
    observations: Array, masks: Array, games: Array, trial: Array, moves: Array, hands: Array, weights: Array
) -> None:
    """Weigh each action by the number of best moves that start with it, so that all of those are equally likely."""
    for row in range(len(observations)):
        games[0] = games[1]  # A blank record.
        game, mask, counts = games[0], masks[row], weights[row]
        restore(game, observations[row], hands[likeliest_hand(observations[row])])
        counts[PASS] = counts[ANSWER_NO] = counts[ANSWER_YES] = 1
        if game.phase == ANSWERING:
            continue
        count, top = list_moves(game, mask, moves), -np.inf
        lead, eventful = _lead(game, game.player), _eventful_targets(game, game.player)
        for index in range(count):
            option = moves[index]
            if contains(eventful, option.target) or moves_turned(game, game.player, option.kind, option.origin):
                trial[0] = game
                move(trial[0], option.kind, option.origin, option.target, option.convert)
                option.value = _WIN if trial[0].outcome[game.player] == 1 else _lead(trial[0], game.player)
            else:
                option.value = lead + _plain_gain(game, game.player, option)
            top = max(top, option.value)
        for index in range(count):
            counts[moves[index].action] += moves[index].value == top


@rule
def _lead(game: Record, side: int) -> int:
    return material(game, side) - material(game, 1 - side)


@inlined_rule
def _plain_gain(game: Record, side: int, option: Record) -> int:
    """How `move` would change the lead if no piece changes sides and the game goes on. Few moves then need playing."""
    origin, target, gain = option.origin, option.target, 0
    if origin < STAR_SIZE:
        most_left = 0
        for kind in range(4):
            most_left = max(most_left, game.count[side, kind, origin] - (kind == option.kind))
        gain -= TRIANGLE_WORTH * (most_left == 0) + BLOCK_WORTH * (
            contains(game.blocked[side], origin) & (most_left < 2)
        )
    captures = contains(game.held[1 - side], target)
    if target < STAR_SIZE:
        lone = singles(game, side, option.kind - FARMER * option.convert)
        gain += TRIANGLE_WORTH * (captures + (not contains(game.held[side], target))) + BLOCK_WORTH * contains(
            lone, target
        )
    for kind in range(4):
        gain += PIECE_WORTH * game.count[1 - side, kind, target]
    if target < HEPTAGON_SIZE <= origin and (game.return_on_capture or not captures):
        gain += PIECE_WORTH * (next_to_return(game, side)[0] != NONE)
    return gain


@rule
def _eventful_targets(game: Record, side: int) -> int:
    """Where a landing might end the game, recapture a piece or turn one."""
    if game.turn + 1 >= 2 * game.turn_limit:
        return BOARD
    found = game.turned_at[FARMER] | game.turned_at[SAILOR] | _might_shut_out(game, side)
    for kind in range(FARMER, FARMER if plays_as_bright(game, side) else 4):
        unchecked = isolated(game, kind)
        while unchecked:
            found |= _might_stop(game, side, kind, lowest(unchecked), BOARD, steps_allowed(game, BRIGHT, kind))
            unchecked &= unchecked - 1
    return found


@rule
def _might_shut_out(game: Record, side: int) -> int:
    on_star, found = game.held[1 - side] & STAR, BOARD
    if on_star:
        return on_star if size(on_star) == 1 else 0
    for kind in range(4):
        unchecked = game.pieces[1 - side, kind]
        while unchecked and found:
            found &= 1 << lowest(unchecked) | _might_stop(game, side, kind, lowest(unchecked), STAR, FREE)
            unchecked &= unchecked - 1
    return found


@rule
def _might_stop(game: Record, side: int, kind: int, origin: int, goals: int, steps: int) -> int:
    """Where a landing might leave that opposing piece none of the `goals` to land on.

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
