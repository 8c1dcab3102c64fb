"""Successive halving of a policy's candidate moves, by searches of growing depth under hands drawn from a belief."""

from collections.abc import Callable

import numpy as np

from ...core.jit import Array, Record, rule
from ...core.rng import branch, uniform
from ...envs.dubh_solus.cards import NUM_HANDS
from .lookahead import Workspace
from .moves import keep_best

LOGIT_VALUE = 0.01  # A move's total starts at its logit times this, so the policy has a say as well.
Limits = tuple[int, int, int]  # Hands, depth and width.


def successive_halving(value_of_move: Callable[..., float]) -> Callable[..., int]:
    """The search for one critic."""

    @rule
    def add_values(
        game: Record, moves: Array, probs: Array, limits: Limits, key: np.uint64, critic: Record, space: Workspace
    ) -> None:
        """The draws are evenly spaced, and a hand is searched once however many of them fall on it."""
        hands, depth, width = limits
        passed, drawn = uniform(key), 0
        for hand in range(NUM_HANDS):
            passed += probs[hand] * hands
            if int(passed) > drawn:
                game.hand[1 - game.player], share, drawn = hand, (int(passed) - drawn) / hands, int(passed)
                for index in range(len(moves)):
                    moves[index].value += share * value_of_move(game, moves[index], depth, width, critic, space)

    @rule
    def halve(
        game: Record,
        moves: Array,
        count: int,
        probs: Array,
        limits: Limits,
        key: np.uint64,
        critic: Record,
        space: Workspace,
    ) -> int:
        """Add to the moves' values, bring the best to the front, and return how many are left.

        After each depth the worse half drops out. Adding up the depths evens out the critic's errors.
        """
        hands, depth, width = limits
        for turns in range(1, depth + 1):
            if count > 1:
                add_values(game, moves[:count], probs, (hands, turns, width), branch(key, turns), critic, space)
                count = keep_best(moves, count, max(count // 2, 2))
        return count

    return halve
