"""A search in which the network proposes moves and its critic appraises the lines."""

from typing import Annotated, Any

import numpy as np

from ....envs.chance import below, branch, uniform
from ....envs.checks import Real, Settings, between
from ....envs.dubh_solus.beliefs import belief
from ....envs.dubh_solus.cards import NUM_HANDS
from ....envs.dubh_solus.record import ANSWER_NO, ANSWERING, PASS
from ....envs.game import Game
from ....envs.jit import Array, kernel
from ..lookahead import MAX_BEAM, MAX_DEPTH, Space, new_space
from ..moves import MAX_MOVES, MOVE, keep_best
from ..search import Searcher
from .critic import value_of_move
from .network import MoveNetwork
from .policy import frozen_scores, list_scored_moves, positions


class GuidedSettings(Settings):
    moves: Annotated[int, between(1, 256)] = 12
    hands: Annotated[int, between(1, 256)] = 4
    depth: Annotated[int, between(1, MAX_DEPTH)] = 3
    width: Annotated[int, between(1, MAX_BEAM)] = 4
    prior: Real = 0.005


class GuidedSearch(Searcher):
    def __init__(self, game: Game, seed: int | None, network: MoveNetwork, **settings: Any) -> None:
        super().__init__(game, seed)
        self.settings = GuidedSettings.parse(settings, "search settings")
        self._network, self._judge = network, network.critic.compiled()

    def move_or_answer(self, observations: Array, masks: Array, keys: Array) -> Array:
        actions, settings = np.empty(len(masks), np.int64), self.settings
        _search_rows(
            positions(observations),
            masks,
            keys,
            frozen_scores(self._network, observations),
            belief(observations),
            (settings.moves, settings.hands, settings.depth, settings.width),
            float(settings.prior),
            self._judge,
            np.zeros(MAX_MOVES, MOVE),
            new_space(),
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
    prior: float,
    judge: Array,
    moves: Array,
    space: Space,
    actions: Array,
) -> None:
    candidates, hands, depth, width = limits
    for row in range(len(games)):
        game = games[row]
        if game.phase == ANSWERING:
            actions[row] = ANSWER_NO + below(branch(keys[row], 0), 2)
            continue
        count = keep_best(moves, list_scored_moves(game, masks[row], scores[row], moves), candidates)
        if count == 0:
            actions[row] = PASS
            continue
        for index in range(count):
            moves[index].value *= prior
        # Evenly spaced draws, so that each hand is searched once and weighed by the draws that fell on it.
        passed, drawn = uniform(branch(keys[row], 0)), 0
        for hand in range(NUM_HANDS):
            passed += beliefs[row, hand] * hands
            if int(passed) > drawn:
                game.hand[1 - game.player], share, drawn = hand, (int(passed) - drawn) / hands, int(passed)
                for index in range(count):
                    moves[index].value += share * value_of_move(game, moves[index], depth, width, judge[0], space)
        keep_best(moves, count, 1)
        actions[row] = moves[0].action
