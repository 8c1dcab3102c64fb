"""Self-play that trains the critic and its order of moves, with both hands known and without the policy."""

from typing import NamedTuple

import numpy as np

from ....agents.dubh_solus.learned_2.critic import clear_sums, value_of_inputs
from ....agents.dubh_solus.learned_2.critic_inputs import INPUTS, write_inputs
from ....agents.dubh_solus.learned_2.ordering import SCORES_A_MOVE, likeliest_moves, write_places
from ....agents.dubh_solus.lookahead import Workspace, new_workspace
from ....core.jit import Array, Record, kernel, rule
from ....core.rng import branch, quick_gumbel
from ....envs.dubh_solus.rules import begin
from ....envs.dubh_solus.turn import move, pass_turn
from ..expert_iteration.move_ratings import UNRATED
from .move_ratings import rating

TURNS = 120
_MOVES = 6  # Rated at each turn. Each costs a value of the critic.
_ORDERING_NOISE = 0.2  # It is drawn for about a hundred moves, so much more would crowd out the good ones.


class RatedTurns(NamedTuple):
    """By turn and game. Values are for the mover."""

    critic_inputs: Array
    own_values: Array  # Of the position itself.
    values: Array  # Of each move. UNRATED where there are too few.
    places: Array  # Of each move's scores in the order of moves.
    ended: Array


def play_pretraining_games(games: Array, model: Array, exploration: float, keys: Array) -> RatedTurns:
    shape = TURNS, len(games)
    turns = RatedTurns(
        np.zeros(shape, INPUTS),
        np.zeros(shape, np.float32),
        np.full((*shape, _MOVES), UNRATED, np.float32),
        np.zeros((*shape, _MOVES, SCORES_A_MOVE), np.int32),
        np.zeros(shape, bool),
    )
    _play(games, keys, model, float(exploration), new_workspace(), *turns)
    return turns


@kernel
def _play(
    games: Array,
    keys: Array,
    models: Array,
    exploration: float,
    space: Workspace,
    inputs: Array,
    own_values: Array,
    values: Array,
    places: Array,
    ended: Array,
) -> None:
    model = models[0]
    for row in range(len(games)):
        game = games[row]
        clear_sums(model)
        for turn in range(TURNS):
            if turn == 0 or game.over:
                begin(game, branch(keys[row], 2 * turn))
            write_inputs(game, model.reach, inputs[turn, row])
            own_values[turn, row] = value_of_inputs(inputs[turn, row], model)
            key = branch(keys[row], 2 * turn + 1)
            _take_turn(game, model, exploration, key, space, values[turn, row], places[turn, row])
            ended[turn, row] = game.over


@rule
def _take_turn(
    game: Record, model: Record, exploration: float, key: np.uint64, space: Workspace, values: Array, places: Array
) -> None:
    beam, top, chosen = space[2][-1], -np.inf, -1
    model.noise, model.key = _ORDERING_NOISE, branch(key, _MOVES)
    count = likeliest_moves(game, model, beam, _MOVES, space[3])
    model.noise = 0
    for index in range(count):
        write_places(game, model, beam[index], places[index])
    for index in range(count):
        values[index] = rating(game, beam[index], model, space)
        noisy = values[index] + exploration * quick_gumbel(branch(key, index))
        if noisy > top:
            top, chosen = noisy, index
    if chosen < 0:
        pass_turn(game)
    else:
        move(game, beam[chosen].kind, beam[chosen].origin, beam[chosen].target, beam[chosen].convert)
