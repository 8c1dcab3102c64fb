"""A search in which the second network proposes moves, believes and talks, and its critic evaluates the lines."""

from typing import Any

import numpy as np
import torch

from ....core.errors import InputError
from ....core.jit import Array, kernel
from ....core.rng import branch, branches
from ....envs.dubh_solus.action_features import MAX_ACTIONS
from ....envs.dubh_solus.beliefs import belief
from ....envs.dubh_solus.record import ANSWER_NO, ANSWER_YES, ASK, LAND, LANDING, NUM_ACTIONS, PASS
from ....envs.game import Game
from ...network_base import masked_log_softmax, probs_of
from ...neural import NeuralAgent
from ...sampling import sample
from ..halving import GuidedSettings, Limits, successive_halving
from ..learned.policy import positions
from ..lookahead import Workspace, new_workspace
from ..moves import MOVE
from ..search import Searcher
from .critic import clear_sums, value_of_move
from .network import BeliefNetwork
from .scored_moves import MoveArrays, best_scored

_PRIOR = 0.01  # What a logit of the policy is worth in value. It settles close calls.
_BY_THE_RULES = 0.1  # Of its belief, since an opponent need not play as those that it learned from.
_TALK = 1  # A branch of a row's key. The search has branch 0.
DEFAULTS = {"moves": 16, "hands": 4, "depth": 4, "width": 4}

_halve = successive_halving(value_of_move)


class BeliefSearch(Searcher):
    asks_by_script = False

    def __init__(self, game: Game, seed: int | None, source: NeuralAgent, **settings: Any) -> None:
        super().__init__(game, seed)
        if not isinstance(source.network, BeliefNetwork) or not source.network.critic.last.weight.any():
            raise InputError("this checkpoint has no critic to search with: it must come from expert_iteration_2")
        self.settings = GuidedSettings.parse(DEFAULTS | settings, "search settings")
        self._source, self._network, self.model = source, source.network, source.network.critic.compiled()

    @torch.no_grad()
    def beliefs(self, observations: Array) -> Array:
        learned = self._network.believe(self._source.inputs(observations))[1].cpu().numpy()
        return np.asarray((1 - _BY_THE_RULES) * learned + _BY_THE_RULES * belief(observations))

    def choose_by(
        self, observations: Array, masks: Array, keys: Array, to_move: Array, to_ask: Array | None = None
    ) -> Array:
        """It asks by its own belief."""
        actions = self.talk(observations, masks, keys)
        if (rows := actions == PASS).any():
            actions[rows] = self.move_or_answer(observations[rows], masks[rows], keys[rows], to_move[rows])
        return actions

    def talk(self, observations: Array, masks: Array, keys: Array) -> Array:
        """A question, an answer, or else a pass, which stands for any move."""
        actions, offered = np.full(len(masks), PASS), masks[:, ASK:] != 0
        offered[:, -1] |= masks[:, :ASK].any(axis=1)
        if (rows := offered[:, :-1].any(axis=1)).any():
            actions[rows] = ASK + sample(self._talk(observations[rows], offered[rows]), branches(keys[rows], _TALK))
        return actions

    def prob_of_yes(self, observations: Array) -> Array:
        offered = np.tile(np.isin(np.arange(ASK, NUM_ACTIONS), (ANSWER_NO, ANSWER_YES)), (len(observations), 1))
        return self._talk(observations, offered)[:, ANSWER_YES - ASK]

    def move_or_answer(self, observations: Array, masks: Array, keys: Array, beliefs: Array) -> Array:
        """Only moves are left to it."""
        return self.best_moves(observations, masks, keys, beliefs, self.settings.depth)[:, 0]["action"]

    @torch.no_grad()
    def best_moves(self, observations: Array, masks: Array, keys: Array, beliefs: Array, depth: int) -> Array:
        """[row, place]: the moves that a search this deep leaves, best first. Other places hold a pass."""
        settings, features = self.settings, self._source.inputs(observations)
        scored = self._network.score_moves(features, self._network.believe(features)[1])[0].as_arrays(len(masks))
        found = np.zeros((len(masks), settings.moves + 1), MOVE)  # Sorting needs a spare place.
        limits = settings.hands, depth, settings.width
        _search_rows(positions(observations), masks, keys, scored, beliefs, limits, self.model, new_workspace(), found)
        return found

    @torch.no_grad()
    def _talk(self, observations: Array, offered: Array) -> Array:
        features = self._source.inputs(observations)
        logits = self._network.talk_head(features, self._network.believe(features)[1])
        return probs_of(masked_log_softmax(logits.cpu(), torch.from_numpy(offered)))


@kernel
def _search_rows(
    games: Array,
    masks: Array,
    keys: Array,
    scored: MoveArrays,
    beliefs: Array,
    limits: Limits,
    models: Array,
    space: Workspace,
    found: Array,
) -> None:
    starts, picks, _, legal = scored
    for row in range(len(games)):
        game, moves, is_landing = games[row], found[row], games[row].phase == LANDING
        for place in range(starts[row], starts[row + 1]):  # The caller's mask may offer less than the rules do.
            for landing in range(MAX_ACTIONS):
                legal[place, landing] &= masks[row, LAND + landing if is_landing else picks[place]] != 0
        count = best_scored(game, row, scored, 0.0, keys[row], moves[: len(moves) // 2 if is_landing else -1])
        for index in range(count):
            place, landing = divmod(moves[index].action, MAX_ACTIONS)
            moves[index].action = LAND + landing if is_landing else picks[place]
            moves[index].value *= _PRIOR
        clear_sums(models[0])
        count = _halve(game, moves, count, beliefs[row], limits, branch(keys[row], 0), models[0], space)
        for index in range(count, len(moves)):
            moves[index].action = PASS
