"""A search in which the network proposes moves and its critic evaluates the lines."""

from typing import Annotated, Any

import numpy as np
from torch import nn

from ....core.errors import InputError
from ....core.jit import Array, Record, kernel, rule
from ....core.rng import below, branch, uniform
from ....core.settings import Settings, between
from ....envs.dubh_solus.cards import NUM_HANDS
from ....envs.dubh_solus.record import ANSWER_NO, ANSWERING, LANDING, PASS
from ....envs.game import Game
from ..lookahead import MAX_BEAM, MAX_DEPTH, Workspace, new_workspace
from ..moves import MAX_MOVES, MOVE, keep_best
from ..search import Searcher
from .critic import value_of_move
from .network import MoveNetwork
from .policy import list_scored_moves, positions

_PRIOR = 0.01  # What a logit of the policy is worth in value. It settles close calls.


class GuidedSettings(Settings):
    moves: Annotated[int, between(1, 256)] = 24
    hands: Annotated[int, between(1, 256)] = 6
    depth: Annotated[int, between(1, MAX_DEPTH)] = 4
    width: Annotated[int, between(1, MAX_BEAM)] = 6


class GuidedSearch(Searcher):
    def __init__(self, game: Game, seed: int | None, network: nn.Module, **settings: Any) -> None:
        super().__init__(game, seed)
        if not isinstance(network, MoveNetwork):
            raise InputError("this checkpoint has no critic to search with: it must come from expert_iteration")
        self.settings = GuidedSettings.parse(settings, "search settings")
        self._network, self._critic = network, network.critic.compiled()

    def move_or_answer(self, observations: Array, masks: Array, keys: Array, beliefs: Array) -> Array:
        actions, settings = np.empty(len(masks), np.int64), self.settings
        _search_rows(
            positions(observations),
            masks,
            keys,
            self._network.scores(self.game, observations),
            beliefs,
            (settings.moves, settings.hands, settings.depth, settings.width),
            self._critic,
            np.zeros(MAX_MOVES, MOVE),
            new_workspace(),
            actions,
        )
        return actions


@kernel
def _search_rows(
    games: Array,
    masks: Array,
    keys: Array,
    scores: Array,
    beliefs: Array,
    limits: tuple[int, int, int, int],
    critic: Array,
    moves: Array,
    space: Workspace,
    actions: Array,
) -> None:
    candidates, hands, depth, width = limits
    for row in range(len(games)):
        game, key = games[row], branch(keys[row], 0)
        if game.phase == ANSWERING:
            actions[row] = ANSWER_NO + below(key, 2)
            continue
        count = list_scored_moves(game, masks[row], scores[row], moves)
        count = keep_best(moves, count, (candidates + 1) // 2 if game.phase == LANDING else candidates)
        for index in range(count):
            moves[index].value *= _PRIOR
        # After each depth the worse half drops out. Adding up the depths evens out the critic's errors.
        for turns in range(1, depth + 1):
            if count > 1:
                _add_values(
                    game, moves[:count], beliefs[row], (hands, turns, width), branch(key, turns), critic[0], space
                )
                count = keep_best(moves, count, max(count // 2, 2))
        actions[row] = moves[0].action if count else PASS


@rule
def _add_values(
    game: Record,
    moves: Array,
    probs: Array,
    limits: tuple[int, int, int],
    key: np.uint64,
    critic: Record,
    space: Workspace,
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
