"""The expert, which is a one-ply search by a critic that sees both hands, and the critic's targets."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from ....agents.dubh_solus.critic import CountCritic, clear_sums, evaluate
from ....agents.dubh_solus.lookahead import Workspace, fill_beam, implements, new_workspace, try_move
from ....agents.dubh_solus.move_ordering import SCORES_A_MOVE, write_places
from ....agents.dubh_solus.moves import MOVE
from ....agents.dubh_solus.pattern_critic import PatternCritic
from ....core.jit import Array, Record, kernel, rule
from ....core.rng import branch, quick_gumbel
from ....envs.dubh_solus.board import HEPTAGON_SIZE
from ....envs.dubh_solus.record import PASS
from ....envs.dubh_solus.rules import begin
from ....envs.dubh_solus.turn import may_convert, move, pass_turn

UNRATED = -1e4  # The value in a place that holds no move.
PRETRAINING_TURNS = 120
# In pretraining, the moves that each critic rates at a turn. Conversions can double the first.
_HEURISTIC_MOVES, _ORDERED_MOVES = 10, 6
_ORDERING_NOISE = 0.2  # It is drawn for about a hundred moves, so much more would crowd out the good ones.


class Turns(NamedTuple):
    """What the critic learns from, by turn and game. Values are for the side to move."""

    inputs: Array  # The critic's.
    values: Array  # Of the position itself.
    ratings: Array  # Of each candidate move.
    ended: Array
    forced: Array  # Where the move played is the one to expect, whatever would have been best.

    @classmethod
    def blank(cls, critic: Array, turns: int, games: int, moves: int) -> "Turns":
        shape, inputs = (turns, games), critic.dtype["inputs"]
        values, ratings = np.zeros(shape, np.float32), np.full((*shape, moves), UNRATED, np.float32)
        return cls(np.zeros(shape, inputs), values, ratings, np.zeros(shape, bool), np.zeros(shape, bool))

    def lambda_returns(self, td_lambda: float) -> Array:
        """Return the critic's targets: the best move's value, corrected by the TD errors after the move played."""
        best, error_ahead = self.ratings.max(axis=2), np.zeros_like(self.values[0])
        returns = np.where(best > UNRATED, best, self.values)
        returns[:-1] = np.where((self.forced & ~self.ended)[:-1], -self.values[1:], returns[:-1])
        for turn in reversed(range(len(returns))):
            returns[turn] -= td_lambda * error_ahead * ~self.ended[turn]
            error_ahead = returns[turn] - self.values[turn]
        return returns.clip(-1, 1)


@register_jitable
def temperature_share(values: Any, if_decided: float) -> Any:
    """Scale a temperature by the position's value. Near 1 or -1 the critic rates all moves much alike."""
    return 1 - (1 - if_decided) * values**2


@kernel
def rate_moves(critic: Array, games: Array, moves: Array, turns: Turns, turn: int) -> None:
    """Fill in one turn of every game, with the moves that the policy has proposed."""
    space = new_workspace()
    for row, game in enumerate(games):
        clear_sums(critic[0])
        _rate(critic[0], game, moves[row, : (moves[row]["action"] != PASS).sum()], turns, (turn, row), space)


@rule
def _rate(critic: Record, game: Record, moves: Array, turns: Turns, at: tuple[int, int], space: Workspace) -> None:
    """Value a position and these moves. Searching the reply too showed no gain at equal CPU time."""
    turns.values[at] = evaluate(critic, game, turns.inputs[at])
    for index, option in enumerate(moves):
        turns.ratings[at][index] = try_move(critic, game, option, 1, 1, space)[0]


def play_itself(
    critic: Array, games: Array, exploration: float, keys: Array, lopsided: float = 1
) -> tuple[Turns, Array]:
    """Play games without the policy. Also returns where each move's scores lie, if the critic has an order of moves."""
    is_ordered = critic.dtype == PatternCritic.record
    width, scores = (_ORDERED_MOVES, SCORES_A_MOVE) if is_ordered else (2 * _HEURISTIC_MOVES, 0)
    turns = Turns.blank(critic, PRETRAINING_TURNS, len(games), width)
    places = np.zeros((*turns.ratings.shape, scores), np.int32)
    _play(critic, games, keys, float(exploration), float(lopsided), turns, places)
    return turns, places


@kernel
def _play(
    critic: Array, games: Array, keys: Array, exploration: float, lopsided: float, turns: Turns, places: Array
) -> None:
    beam, space = np.zeros(places.shape[2], MOVE), new_workspace()
    for row, game in enumerate(games):
        clear_sums(critic[0])
        for turn in range(PRETRAINING_TURNS):
            if turn == 0 or game.over:
                begin(game, branch(keys[row], 2 * turn))
            key, top, chosen = branch(keys[row], 2 * turn + 1), -np.inf, beam[0]
            count = _propose(critic[0], game, key, beam, places[turn, row], space[3])
            _rate(critic[0], game, beam[:count], turns, (turn, row), space)
            noise = exploration * temperature_share(turns.values[turn, row], lopsided)
            for index in range(count):
                noisy = turns.ratings[turn, row, index] + noise * quick_gumbel(branch(key, index))
                if noisy > top:
                    top, chosen = noisy, beam[index]
            if count:
                move(game, chosen.kind, chosen.origin, chosen.target, chosen.convert)
            else:
                pass_turn(game)
            turns.ended[turn, row] = game.over


def _propose(critic: Record, game: Record, key: np.uint64, beam: Array, places: Array, gains: Array) -> int:
    """Write the moves to rate in pretraining, and return their number."""
    raise NotImplementedError


@implements(_propose, CountCritic.record)
def _by_heuristic(critic: Record, game: Record, _: np.uint64, beam: Array, places: Array, gains: Array) -> int:
    count = fill_beam(critic, game, beam, _HEURISTIC_MOVES, gains)
    for option in beam[:count]:
        if option.target < HEPTAGON_SIZE and may_convert(game, game.player, option.kind):
            beam[count] = option
            beam[count].convert, count = True, count + 1
        option.convert = False
    return count


@implements(_propose, PatternCritic.record)
def _by_order(critic: Record, game: Record, key: np.uint64, beam: Array, places: Array, gains: Array) -> int:
    critic.noise, critic.key = _ORDERING_NOISE, branch(key, _ORDERED_MOVES)
    count = fill_beam(critic, game, beam, _ORDERED_MOVES, gains)
    for index in range(count):
        write_places(critic, game, beam[index], places[index])
    return count
