"""Looking ahead over opposing hands drawn from the belief."""

from abc import abstractmethod
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from ...core.jit import Array, Record, kernel, rule
from ...core.rng import below, branch, weighted
from ...core.settings import Real, Settings, between
from ...envs.dubh_solus.beliefs import belief
from ...envs.dubh_solus.cards import HANDS
from ...envs.dubh_solus.record import ANSWER_NO, ANSWERING, LANDING, PASS, RECORD
from ...envs.dubh_solus.turn import move
from ...envs.dubh_solus.view import restore
from ...envs.game import Game
from ..base import Agent
from .lookahead import HEURISTIC_WEIGHTS, MAX_BEAM, MAX_DEPTH, Workspace, look_ahead, new_workspace
from .moves import MAX_MOVES, MOVE, keep_best, list_moves, swap
from .questions import NO_QUESTION, best_questions

_SHUFFLE, _HANDS, _ANSWER = range(3)
_FIRST_CUT, _FINALISTS = 24, 2


class SearchSettings(Settings):
    nodes: Annotated[int, between(1, 10**8)] = 6000
    depth: Annotated[int, between(1, MAX_DEPTH)] = 4
    width: Annotated[int, between(1, MAX_BEAM)] = 5
    trust: Annotated[Real, Field(ge=0, le=1)] = 0.0
    star: Real = 0.7
    block: Real = 0.3
    piece: Real = 0.2
    snare: Real = 0.0


class Searcher(Agent):
    """Moves by a search over opposing hands, which it draws from its own belief or from one that it is given."""

    def choose(self, observations: Array, masks: Array, keys: Array) -> Array:
        return self.choose_by(observations, masks, keys, self.beliefs(observations))

    def beliefs(self, observations: Array) -> Array:
        return belief(observations)

    @abstractmethod
    def choose_by(
        self, observations: Array, masks: Array, keys: Array, to_move: Array, to_ask: Array | None = None
    ) -> Array:
        """As `choose`, with these beliefs about the opposing hand."""

    @abstractmethod
    def prob_of_yes(self, observations: Array) -> Array:
        """For answers that are free. Known exactly, although the probabilities of its moves are not."""


class ScriptedTalkSearcher(Searcher):
    """Asks what tells it most, and answers at random where it may."""

    def choose_by(
        self, observations: Array, masks: Array, keys: Array, to_move: Array, to_ask: Array | None = None
    ) -> Array:
        actions = best_questions(observations, masks, to_ask)
        rows = actions == NO_QUESTION
        if rows.any():
            actions[rows] = self.move_or_answer(observations[rows], masks[rows], keys[rows], to_move[rows])
        return actions

    @abstractmethod
    def move_or_answer(self, observations: Array, masks: Array, keys: Array, beliefs: Array) -> Array:
        """As `choose`, for the rows in which it asks nothing."""

    def prob_of_yes(self, observations: Array) -> Array:
        return np.full(len(observations), 0.5)


class Search(ScriptedTalkSearcher):
    def __init__(self, game: Game, seed: int | None = 0, **settings: Any) -> None:
        super().__init__(game, seed)
        self.settings = SearchSettings.parse(settings, "search settings")

    def beliefs(self, observations: Array) -> Array:
        return belief(observations, self.settings.trust)

    def move_or_answer(self, observations: Array, masks: Array, keys: Array, beliefs: Array) -> Array:
        actions, settings = np.empty(len(masks), np.int64), self.settings
        _search_rows(
            observations,
            masks,
            keys,
            beliefs,
            (settings.nodes, settings.depth, settings.width),
            np.array([tuple(getattr(settings, name) for name in HEURISTIC_WEIGHTS.names or ())], HEURISTIC_WEIGHTS),
            (np.zeros(len(masks), RECORD), HANDS.astype(np.int16), np.zeros(MAX_MOVES, MOVE)),
            new_workspace(),
            actions,
        )
        return actions


@kernel
def _search_rows(
    observations: Array,
    masks: Array,
    keys: Array,
    beliefs: Array,
    limits: tuple[int, int, int],
    weights: Array,
    root_space: tuple[Array, Array, Array],
    tree_space: Workspace,
    actions: Array,
) -> None:
    games, hands, moves = root_space
    for row in range(len(observations)):
        game, key = games[row], keys[row]
        restore(game, observations[row], hands[0])
        if game.phase == ANSWERING:
            actions[row] = ANSWER_NO + below(branch(key, _ANSWER), 2)
            continue
        count = list_moves(game, masks[row], moves)
        if count == 0:
            actions[row] = PASS
            continue
        _shuffle(moves, count, branch(key, _SHUFFLE))
        _successive_halving(game, moves, count, beliefs[row], branch(key, _HANDS), limits, weights[0], tree_space)
        actions[row] = moves[0].action


@rule
def _successive_halving(
    game: Record,
    moves: Array,
    count: int,
    probs: Array,
    key: np.uint64,
    limits: tuple[int, int, int],
    weights: Record,
    space: Workspace,
) -> None:
    """Bring the best move to the front.

    Every move is first tried against one reply. The better ones are then searched in full under one drawn hand
    after another, and the worse half drops out each time that half of the remaining nodes have been spent.
    """
    budget, depth, width = limits
    # A third of the nodes is kept for the landing, which is a decision of its own among far fewer moves.
    budget = budget // 3 if game.phase == LANDING else budget - budget // 3
    game.hand[1 - game.player] = weighted(branch(key, 0), probs)
    for index in range(count):
        moves[index].value, nodes = _try(game, moves[index], min(depth - 1, 1), min(width, 2), weights, space)
        budget -= nodes
    count = keep_best(moves, count, _FIRST_CUT)
    draws, next_cut = 0, budget // 2
    while budget > 0 and count > 1:
        draws += 1
        game.hand[1 - game.player] = weighted(branch(key, draws), probs)
        for index in range(count):
            value, nodes = _try(game, moves[index], depth - 1, width, weights, space)
            moves[index].value += value
            budget -= nodes
        if budget <= next_cut:
            count, next_cut = keep_best(moves, count, max(count // 2, _FINALISTS)), budget // 2
    keep_best(moves, count, 1)


@rule
def _try(game: Record, option: Record, depth: int, width: int, weights: Record, space: Workspace) -> tuple[float, int]:
    line, levels, beams, gains = space
    line[0] = game
    move(line[0], option.kind, option.origin, option.target, option.convert)
    value, nodes = look_ahead(line, depth, width, weights, levels, beams, gains)
    return -value, nodes


@rule
def _shuffle(moves: Array, count: int, key: np.uint64) -> None:
    for index in range(1, count):
        swap(moves, index, below(branch(key, index), index + 1))
