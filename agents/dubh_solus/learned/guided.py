"""A search in which the network proposes moves and its critic evaluates the lines."""

from typing import Annotated, Any

import numpy as np
from torch import nn

from ....core.errors import InputError
from ....core.jit import Array, kernel
from ....core.rng import below, branch
from ....core.settings import Settings, between
from ....envs.dubh_solus.record import ANSWER_NO, ANSWERING, LANDING, PASS
from ....envs.game import Game
from ..halving import LOGIT_VALUE, successive_halving
from ..lookahead import MAX_BEAM, MAX_DEPTH, Workspace, new_workspace
from ..moves import MAX_MOVES, MOVE, keep_best
from ..search import ScriptedTalkSearcher
from .critic import value_of_move
from .network import MoveNetwork
from .policy import list_scored_moves, positions

_halve = successive_halving(value_of_move)


class GuidedSettings(Settings):
    moves: Annotated[int, between(1, 256)] = 24
    hands: Annotated[int, between(1, 256)] = 6
    depth: Annotated[int, between(1, MAX_DEPTH)] = 4
    width: Annotated[int, between(1, MAX_BEAM)] = 6


class GuidedSearch(ScriptedTalkSearcher):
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
            moves[index].value *= LOGIT_VALUE
        count = _halve(game, moves, count, beliefs[row], (hands, depth, width), key, critic[0], space)
        actions[row] = moves[0].action if count else PASS
