"""The fixed baseline: one move of look-ahead on material."""

import numpy as np

from ...core.jit import Array, Record, kernel, rule
from ...envs.dubh_solus.beliefs import likeliest_hand
from ...envs.dubh_solus.cards import HANDS
from ...envs.dubh_solus.features import material
from ...envs.dubh_solus.record import ANSWER_NO, ANSWER_YES, ANSWERING, PASS, RECORD
from ...envs.dubh_solus.turn import move
from ...envs.dubh_solus.view import restore
from ..base import ExactAgent
from .moves import MAX_MOVES, MOVE, list_moves

_WIN = 1_000_000


class Greedy(ExactAgent):
    def weigh(self, observations: Array, masks: Array) -> Array:
        weights = np.zeros(masks.shape)
        games, trial = np.zeros(len(masks), RECORD), np.zeros(1, RECORD)
        _count_best_moves(observations, masks, games, trial, np.zeros(MAX_MOVES, MOVE), HANDS.astype(np.int16), weights)
        return weights


@kernel
def _count_best_moves(
    observations: Array, masks: Array, games: Array, trial: Array, moves: Array, hands: Array, weights: Array
) -> None:
    """Weigh each action by the number of best moves that start with it, so that all of those are equally likely."""
    for row in range(len(observations)):
        game, mask, counts = games[row], masks[row], weights[row]
        restore(game, observations[row], hands[likeliest_hand(observations[row])])
        counts[PASS] = counts[ANSWER_NO] = counts[ANSWER_YES] = 1
        if game.phase == ANSWERING:
            continue
        top = -_WIN
        for index in range(list_moves(game, mask, moves)):
            option = moves[index]
            trial[0] = game
            move(trial[0], option.kind, option.origin, option.target, option.convert)
            score = _score(trial[0], game.player)
            if score > top:
                top = score
                for action in range(ANSWER_NO):
                    counts[action] = 0
            counts[option.action] += score == top


@rule
def _score(game: Record, side: int) -> int:
    return _WIN if game.outcome[side] == 1 else material(game, side) - material(game, 1 - side)
