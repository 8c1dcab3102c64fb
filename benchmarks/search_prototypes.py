"""Variants of `pretrained_2_search` for `pretrained_2_levers` to measure."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dasolus.agents import load
from dasolus.agents.dubh_solus.halving import Limits, successive_halving
from dasolus.agents.dubh_solus.learned import critic as first_critic
from dasolus.agents.dubh_solus.learned.policy import positions
from dasolus.agents.dubh_solus.learned_2.critic import clear_sums, value_of_move, value_of_position
from dasolus.agents.dubh_solus.learned_2.ordering import likeliest_moves
from dasolus.agents.dubh_solus.learned_2.search import BeliefSearch, Encoded
from dasolus.agents.dubh_solus.lookahead import Workspace, new_workspace
from dasolus.core.bits import contains
from dasolus.core.jit import Array, Record, kernel, rule
from dasolus.core.rng import branch, weighted
from dasolus.envs.catalogue import make_game
from dasolus.envs.dubh_solus.beliefs import belief
from dasolus.envs.dubh_solus.cards import NUM_HANDS, WAYS_TO_DEAL
from dasolus.envs.dubh_solus.movement import hands_that_reach
from dasolus.envs.dubh_solus.record import PASS, mover
from dasolus.envs.dubh_solus.turn import move

EVEN = {"deal": "even"}
SMALL = {"moves": 16, "depth": 4, "lead_weight": 0}  # Several times quicker than the shipped search.


class Variant(BeliefSearch):
    """A small search that keeps the shipped network's proposals, belief and talk."""

    def __init__(self, **settings: Any) -> None:
        source: Any = load("pretrained_2", "dubh_solus", game_options=EVEN)
        super().__init__(make_game("dubh_solus", EVEN), 0, source, **SMALL | settings)

    def proposals(self, seen: Encoded, masks: Array, keys: Array, beliefs: Array) -> Array:
        return BeliefSearch.best_moves(self, seen, masks, keys, beliefs, 0)

    def searched(self, search: Any, model: Array, moves: Array, seen: Encoded, keys: Array, beliefs: Array) -> Array:
        own, counts = self.settings, (moves["action"] != PASS).sum(axis=1)
        limits = own.hands, own.depth, own.width
        search(positions(seen.observations), moves, counts, keys, beliefs, limits, model, new_workspace())
        return moves


class WithCritic(Variant):
    """It chooses among the proposals by a critic of either generation alone, without the policy's preferences."""

    def __init__(self, critic: Any, **settings: Any) -> None:
        super().__init__(**settings)
        self._search = _by_first_critic if isinstance(critic, first_critic.Critic) else _by_second_critic
        self._critic = critic.compiled()

    def best_moves(self, seen: Encoded, masks: Array, keys: Array, beliefs: Array, depth: int) -> Array:
        moves = self.proposals(seen, masks, keys, beliefs)
        moves["value"] = 0
        return self.searched(self._search, self._critic, moves, seen, keys, beliefs)


class ByTheRules(Variant):
    """It draws hands from the rules' belief, and not from the learned one."""

    def hands_to_draw(self, seen: Encoded) -> Array:
        return belief(seen.observations)


class UnknowingOpponent(Variant):
    """The opponent chooses its first reply for one hand, drawn from those that the rules leave the searcher."""

    def best_moves(self, seen: Encoded, masks: Array, keys: Array, beliefs: Array, depth: int) -> Array:
        moves = self.proposals(seen, masks, keys, beliefs)
        return self.searched(_with_unknowing_opponent, self.model, moves, seen, keys, beliefs)


@rule
def _value_with_unknowing_reply(
    game: Record, option: Record, depth: int, width: int, model: Record, space: Workspace
) -> float:
    # A search this shallow leaves the last places of its workspace free.
    lines, _, beams, odds = space
    lines[-1], side, replies = game, mover(game), beams[-1]
    after = lines[-1]
    move(after, option.kind, option.origin, option.target, option.convert)
    if depth == 1 or after.over:
        return value_of_move(game, option, depth, width, model, space)
    possible = game.possible[side] & hands_that_reach(game, side, option.kind, option.origin, 1 << option.target)
    for hand in range(NUM_HANDS):
        model.changes[hand] = WAYS_TO_DEAL[game.hand[1 - side], hand] * contains(possible, hand)
    after.hand[side] = weighted(branch(model.key, depth * NUM_HANDS + game.hand[1 - side]), model.changes[:NUM_HANDS])
    best, chosen = -np.inf, -1
    for index in range(likeliest_moves(after, model, replies, width, odds)):
        value = value_of_move(after, replies[index], depth - 1, width, model, space)
        if value > best:
            best, chosen = value, index
    is_right, after.hand[side] = after.hand[side] == game.hand[side], game.hand[side]
    if chosen < 0:
        return value_of_position(after, side, depth - 1, width, model, space)
    return -best if is_right else -value_of_move(after, replies[chosen], depth - 1, width, model, space)


@rule
def _prepare_model(model: Record, key: np.uint64) -> None:
    clear_sums(model)
    model.key = key


@rule
def _prepare_nothing(model: Record, key: np.uint64) -> None:
    pass


def _search_by(value: Callable[..., float], prepare: Callable[[Record, np.uint64], None]) -> Callable[..., None]:
    halve = successive_halving(value)

    @kernel
    def search(
        games: Array,
        moves: Array,
        counts: Array,
        keys: Array,
        beliefs: Array,
        limits: Limits,
        models: Array,
        space: Workspace,
    ) -> None:
        for row in range(len(games)):
            prepare(models[0], branch(keys[row], 2))
            halve(games[row], moves[row], counts[row], beliefs[row], limits, branch(keys[row], 0), models[0], space)

    return search


_by_first_critic = _search_by(first_critic.value_of_move, _prepare_nothing)
_by_second_critic = _search_by(value_of_move, _prepare_model)
_with_unknowing_opponent = _search_by(_value_with_unknowing_reply, _prepare_model)
