"""Rating some of the policy's moves by the critic, with both hands known."""

from typing import Any, NamedTuple

import numpy as np

from ....agents.dubh_solus.learned.critic import value_of_move
from ....agents.dubh_solus.learned.critic_inputs import INPUTS, write_inputs
from ....agents.dubh_solus.learned.policy import list_scored_moves, score_places
from ....agents.dubh_solus.lookahead import Workspace, new_workspace
from ....agents.dubh_solus.moves import MAX_MOVES, MOVE, keep_best
from ....core.jit import Array, kernel, rule
from ....core.rng import branch, uniform
from ....envs.dubh_solus.board import AS_SEEN
from ....envs.dubh_solus.record import CONVERT, LAND, PASS

UNRATED = -1e4
SPREAD = 1.5  # Moves are proposed at this much more than the policy's own temperature.


class RatedMoves(NamedTuple):
    """The first axis is the game, and the second the candidate move."""

    values: Array  # For the mover. UNRATED where there are fewer moves than candidates.
    places: Array  # Of the move's scores.
    actions: Array  # Its pick and its landing.
    critic_inputs: Array  # Of the position itself.

    @classmethod
    def blank(cls, games: int, moves: int, scores_a_move: int, inputs: np.dtype[Any]) -> "RatedMoves":
        values, places = np.full((games, moves), UNRATED, np.float32), np.zeros((games, moves, scores_a_move), np.int64)
        return cls(values, places, np.full((games, moves, 2), PASS), np.zeros(games, inputs))


def rate_moves(games: Array, masks: Array, scores: Array, critic: Array, count: int, keys: Array) -> RatedMoves:
    ratings = RatedMoves.blank(len(games), count, 2, INPUTS)
    _rate(games, masks, scores, keys, critic, np.zeros(MAX_MOVES, MOVE), new_workspace(), *ratings)
    return ratings


@rule
def gumbel(key: np.uint64) -> float:
    return -np.log(-np.log(uniform(key) + 1e-300))


@kernel
def _rate(
    games: Array,
    masks: Array,
    scores: Array,
    keys: Array,
    critic: Array,
    moves: Array,
    space: Workspace,
    values: Array,
    places: Array,
    actions: Array,
    critic_inputs: Array,
) -> None:
    for row in range(len(games)):
        game, seat = games[row], games[row].player
        write_inputs(game, critic_inputs[row])
        count = list_scored_moves(game, masks[row], scores[row], moves)
        # With Gumbel noise added, the best few are a sample without replacement.
        for index in range(count):
            moves[index].value += SPREAD * gumbel(branch(keys[row], index))
        for index in range(keep_best(moves, count, values.shape[1])):
            option = moves[index]
            values[row, index] = value_of_move(game, option, 1, 1, critic[0], space)
            places[row, index, 0], places[row, index, 1] = score_places(seat, option)
            landing = (CONVERT if option.convert else LAND) + AS_SEEN[seat, option.target]
            actions[row, index, 0], actions[row, index, 1] = option.action, landing
