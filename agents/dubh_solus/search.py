"""Searchers, which look ahead over opposing hands drawn from a belief, and the question that tells the most."""

from abc import abstractmethod
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field
from scipy.special import entr

from ...core.jit import Array, Record, kernel, rule
from ...core.rng import below, branch, branches, weighted
from ...core.settings import Real, Settings, between
from ...envs.dubh_solus.beliefs import belief
from ...envs.dubh_solus.cards import HAND_SIZE, HANDS
from ...envs.dubh_solus.record import ANSWER_NO, ANSWERING, ASK, LANDING, PASS
from ...envs.dubh_solus.view import AT
from ...envs.game import Game
from ..base import Agent
from .lookahead import HEURISTIC_WEIGHTS, MAX_BEAM, MAX_DEPTH, Workspace, new_workspace, try_move
from .moves import MAX_MOVES, MOVE, keep_best, list_moves, positions, swap

# [hand, question]: whether the true answer is yes
TRUE_ANSWERS = (HANDS[:, :, None] > np.arange(HAND_SIZE)).reshape(len(HANDS), -1)
NO_QUESTION = -1
_LEAST_BITS = 0.01
_SHUFFLE, _HANDS = range(2)  # Branches of a row's key.
_FIRST_CUT, _FINALISTS = 24, 2
Limits = tuple[int, int, int]  # A budget of nodes or of hands, the depth, and the width.
Beliefs = tuple[Array, Array]  # About the opposing hand: one to move by, and one to choose questions by.


def bits(prob_of_yes: Array) -> Array:
    """Return the entropy of an answer."""
    prob = np.clip(prob_of_yes, 0, 1)
    return (entr(prob) + entr(1 - prob)) / np.log(2)


def best_questions(observations: Array, masks: Array, beliefs: Array | None = None) -> Array:
    """Return each row's question whose true answer is least predictable, or NO_QUESTION if none is worth asking.

    Without `beliefs`, earlier answers are taken at their word, so that no question is wasted on what has been claimed.
    """
    actions = np.full(len(masks), NO_QUESTION)
    rows = np.flatnonzero(masks[:, ASK:ANSWER_NO].any(axis=1))
    if len(rows):
        probs = belief(observations[rows], trust=1) if beliefs is None else beliefs[rows]
        # Rounded, so that the order of sums cannot choose between equally good questions.
        worth = bits(probs @ TRUE_ANSWERS).round(9) * masks[rows, ASK:ANSWER_NO]
        actions[rows] = np.where(worth.max(axis=1) > _LEAST_BITS, ASK + worth.argmax(axis=1), NO_QUESTION)
    return actions


class SearchSettings(Settings):
    nodes: Annotated[int, between(1, 10**8)] = 6000
    depth: Annotated[int, between(1, MAX_DEPTH)] = 4
    width: Annotated[int, between(1, MAX_BEAM)] = 5
    trust: Annotated[Real, Field(ge=0, le=1)] = 0.0
    star: Real = 0.7
    block: Real = 0.3
    piece: Real = 0.2
    snare: Real = 0.0

    def weights(self) -> Array:
        """Return the heuristic evaluator, as an array of one."""
        return np.array([(self.star, self.block, self.piece, self.snare)], HEURISTIC_WEIGHTS)


class Searcher(Agent):
    """Moves by a search over opposing hands, which it draws from its own belief or from one that it is given."""

    settings_type: ClassVar[type[Settings]]

    def __init__(self, game: Game, seed: int | None = 0, **settings: Any) -> None:
        super().__init__(game, seed)
        self.settings: Any = self.settings_type.parse(settings, "search settings")

    def beliefs(self, observations: Array) -> Array:
        """Return its own probability of each opposing hand."""
        return belief(observations)

    @abstractmethod
    def choose(self, observations: Array, masks: Array, keys: Array, given: Beliefs | None = None) -> Array:
        """Return a legal action for each row, by the `given` beliefs or else by its own."""

    @abstractmethod
    def prob_of_yes(self, observations: Array) -> Array:
        """Return the probability of a yes where it may lie. That is exact, although those of its moves are unknown."""


class ScriptedTalkSearcher(Searcher):
    """Asks what tells it most, and answers at random where it may."""

    answer_branch: ClassVar[int]  # Of a row's key.

    def choose(self, observations: Array, masks: Array, keys: Array, given: Beliefs | None = None) -> Array:
        to_move, to_ask = given or (self.beliefs(observations), None)
        actions = best_questions(observations, masks, to_ask)
        if (rows := actions == NO_QUESTION).any():
            actions[rows] = self.move(observations[rows], masks[rows], keys[rows], to_move[rows])
        if len(rows := observations[:, AT.phase + ANSWERING].nonzero()[0]):
            actions[rows] = ANSWER_NO + (branches(keys[rows], self.answer_branch) >= 2**63)
        return actions

    @abstractmethod
    def move(self, observations: Array, masks: Array, keys: Array, beliefs: Array) -> Array:
        """Return the next action of each row's best move, or a pass."""

    def prob_of_yes(self, observations: Array) -> Array:
        return np.full(len(observations), 0.5)


class Search(ScriptedTalkSearcher):
    """The search with a heuristic evaluator."""

    settings_type, answer_branch = SearchSettings, 2

    def beliefs(self, observations: Array) -> Array:
        return belief(observations, self.settings.trust)

    def move(self, observations: Array, masks: Array, keys: Array, beliefs: Array) -> Array:
        limits = self.settings.nodes, self.settings.depth, self.settings.width
        return _search_rows(self.settings.weights(), positions(observations), masks, keys, beliefs, limits)


@kernel
def _search_rows(weights: Array, games: Array, masks: Array, keys: Array, beliefs: Array, limits: Limits) -> Array:
    actions, moves, space = np.full(len(games), PASS), np.zeros(MAX_MOVES, MOVE), new_workspace()
    for row, game in enumerate(games):
        count = list_moves(game, masks[row], moves)
        for index in range(1, count):
            swap(moves, index, below(branch(branch(keys[row], _SHUFFLE), index), index + 1))
        if count:  # Sorting needs a spare place.
            _halve(weights[0], game, moves[: count + 1], beliefs[row], branch(keys[row], _HANDS), limits, space)
            actions[row] = moves[0].action
    return actions


@rule
def _halve(
    weights: Record, game: Record, moves: Array, probs: Array, key: np.uint64, limits: Limits, space: Workspace
) -> None:
    """Bring the best move to the front, by successive halving.

    Every move is first tried against one reply. The better ones are then searched in full under one drawn hand
    after another, and the worse half drops out each time that half of the remaining nodes have been spent.
    """
    (budget, depth, width), count = limits, len(moves) - 1
    # A third of the nodes is kept for the landing, which is a decision of its own among far fewer moves.
    budget = budget // 3 if game.phase == LANDING else budget - budget // 3
    game.hand[1 - game.player] = weighted(branch(key, 0), probs)
    for index in range(count):
        moves[index].value, nodes = try_move(weights, game, moves[index], min(depth, 2), min(width, 2), space)
        budget -= nodes
    count = keep_best(moves, count, _FIRST_CUT)
    draws, next_cut = 0, budget // 2
    while budget > 0 and count > 1:
        draws += 1
        game.hand[1 - game.player] = weighted(branch(key, draws), probs)
        for index in range(count):
            value, nodes = try_move(weights, game, moves[index], depth, width, space)
            moves[index].value += value
            budget -= nodes
        if budget <= next_cut:
            count, next_cut = keep_best(moves, count, max(count // 2, _FINALISTS)), budget // 2
    keep_best(moves, count, 1)
