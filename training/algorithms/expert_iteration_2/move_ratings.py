"""Rating a sample of the policy's moves by the second critic, with both hands known."""

import numpy as np

from ....agents.dubh_solus.learned_2.critic import clear_sums, value_of_inputs, value_of_move
from ....agents.dubh_solus.learned_2.critic_inputs import INPUTS, write_inputs
from ....agents.dubh_solus.learned_2.scored_moves import MoveArrays, best_scored
from ....agents.dubh_solus.lookahead import Workspace, new_workspace
from ....agents.dubh_solus.moves import MOVE
from ....core.jit import Array, Record, inlined_rule, kernel
from ....envs.dubh_solus.action_features import MAX_ACTIONS
from ....envs.dubh_solus.record import LAND
from ..expert_iteration.move_ratings import SPREAD, RatedMoves


@inlined_rule
def rating(game: Record, option: Record, model: Record, space: Workspace) -> float:
    """The critic's value of the position after the move. Searching the reply too showed no gain at equal CPU time."""
    return value_of_move(game, option, 1, 1, model, space)


def rate_moves(games: Array, moves: MoveArrays, model: Array, count: int, keys: Array) -> tuple[RatedMoves, Array]:
    """Also returns the critic's value of each position."""
    ratings, own_values = RatedMoves.blank(len(games), count, 1, INPUTS), np.zeros(len(games), np.float32)
    _rate(games, moves, keys, model, np.zeros(count, MOVE), new_workspace(), own_values, *ratings)
    return ratings, own_values


@kernel
def _rate(
    games: Array,
    moves: MoveArrays,
    keys: Array,
    models: Array,
    beam: Array,
    space: Workspace,
    own_values: Array,
    values: Array,
    places: Array,
    actions: Array,
    critic_inputs: Array,
) -> None:
    model = models[0]
    for row in range(len(games)):
        clear_sums(model)
        write_inputs(games[row], model.reach, critic_inputs[row])
        own_values[row] = value_of_inputs(critic_inputs[row], model)
        for index in range(best_scored(games[row], row, moves, SPREAD, keys[row], beam)):
            place = beam[index].action
            values[row, index], places[row, index] = rating(games[row], beam[index], model, space), place
            actions[row, index, 0], actions[row, index, 1] = moves[1][place // MAX_ACTIONS], LAND + place % MAX_ACTIONS
