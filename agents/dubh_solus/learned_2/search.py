"""A search in which the second network proposes moves, believes and talks, and its critic evaluates the lines."""

from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from ....core.errors import InputError
from ....core.jit import Array, kernel
from ....core.rng import branch, branches
from ....core.settings import Real, Settings, between
from ....envs.dubh_solus.action_features import MAX_ACTIONS
from ....envs.dubh_solus.beliefs import belief
from ....envs.dubh_solus.record import ANSWER_NO, ANSWER_YES, ASK, LAND, LANDING, NUM_ACTIONS, PASS
from ....envs.game import Game
from ...network_base import probs_of
from ...neural import NeuralAgent
from ...sampling import sample
from ..halving import LOGIT_VALUE, Limits, successive_halving
from ..learned.policy import positions
from ..lookahead import MAX_BEAM, MAX_DEPTH, Workspace, new_workspace
from ..moves import MOVE
from ..search import Searcher
from .critic import clear_sums, value_of_move
from .network import BeliefNetwork
from .scored_moves import MoveArrays, best_scored

_BY_THE_RULES = 0.1  # Of its belief, since an opponent need not play as those that it learned from.
_TALK = 1  # A branch of a row's key. The search has branch 0.

_halve = successive_halving(value_of_move)


class BeliefSearchSettings(Settings):
    moves: Annotated[int, between(1, 256)] = 64
    hands: Annotated[int, between(1, 256)] = 4
    depth: Annotated[int, between(1, MAX_DEPTH)] = 5
    width: Annotated[int, between(1, MAX_BEAM)] = 4
    lead_weight: Annotated[Real, Field(ge=0, le=100)] = 0.3


class Encoded(NamedTuple):
    """Observations, with what both the talk and the moves are worked out from."""

    observations: Array
    features: Tensor
    belief: Tensor  # The network's own.

    def rows(self, rows: Array) -> "Encoded":
        return Encoded(self.observations[rows], self.features[rows], self.belief[rows])


class BeliefSearch(Searcher):
    def __init__(self, game: Game, seed: int | None, source: NeuralAgent, **settings: Any) -> None:
        super().__init__(game, seed)
        if not isinstance(source.network, BeliefNetwork) or not source.network.critic.last.weight.any():
            raise InputError("this checkpoint has no critic to search with: it must come from expert_iteration_2")
        self.settings = BeliefSearchSettings.parse(settings, "search settings")
        self._source, self._network, self.model = source, source.network, source.network.critic.compiled()
        self.model["lead_weight"] = self.settings.lead_weight

    @torch.no_grad()
    def encode(self, observations: Array) -> Encoded:
        features = self._source.inputs(observations)
        return Encoded(observations, features, self._network.believe(features)[1])

    def beliefs(self, observations: Array) -> Array:
        return self.hands_to_draw(self.encode(observations))

    def hands_to_draw(self, seen: Encoded) -> Array:
        return np.asarray((1 - _BY_THE_RULES) * seen.belief.cpu().numpy() + _BY_THE_RULES * belief(seen.observations))

    def choose(self, observations: Array, masks: Array, keys: Array) -> Array:
        seen = self.encode(observations)
        return self._talk_or_move(seen, masks, keys, self.hands_to_draw(seen))

    def choose_by(
        self, observations: Array, masks: Array, keys: Array, to_move: Array, to_ask: Array | None = None
    ) -> Array:
        """It asks by its own belief."""
        return self._talk_or_move(self.encode(observations), masks, keys, to_move)

    def prob_of_yes(self, observations: Array) -> Array:
        offered = np.tile(np.isin(np.arange(ASK, NUM_ACTIONS), (ANSWER_NO, ANSWER_YES)), (len(observations), 1))
        return self._talk_probs(self.encode(observations), offered)[:, ANSWER_YES - ASK]

    def talk(self, seen: Encoded, masks: Array, keys: Array) -> Array:
        """A question, an answer, or else a pass, which stands for any move."""
        actions, offered = np.full(len(masks), PASS), masks[:, ASK:] != 0
        offered[:, -1] |= masks[:, :ASK].any(axis=1)
        if (rows := offered[:, :-1].any(axis=1)).any():
            actions[rows] = ASK + sample(self._talk_probs(seen.rows(rows), offered[rows]), branches(keys[rows], _TALK))
        return actions

    @torch.no_grad()
    def best_moves(self, seen: Encoded, masks: Array, keys: Array, beliefs: Array, depth: int) -> Array:
        """[row, place]: the moves that a search this deep leaves, best first. Other places hold a pass."""
        settings, games = self.settings, positions(seen.observations)
        scored = self._network.score_moves(seen.features, seen.belief)[0].as_arrays(len(masks))
        found = np.zeros((len(masks), settings.moves + 1), MOVE)  # Sorting needs a spare place.
        limits = settings.hands, depth, settings.width
        _search_rows(games, masks, keys, scored, beliefs, limits, self.model, new_workspace(), found)
        return found

    def _talk_or_move(self, seen: Encoded, masks: Array, keys: Array, beliefs: Array) -> Array:
        actions = self.talk(seen, masks, keys)
        if (rows := actions == PASS).any():
            moves = self.best_moves(seen.rows(rows), masks[rows], keys[rows], beliefs[rows], self.settings.depth)
            actions[rows] = moves["action"][:, 0]
        return actions

    @torch.no_grad()
    def _talk_probs(self, seen: Encoded, offered: Array) -> Array:
        return probs_of(self._network.talk_head.log_probs(seen.features, seen.belief, offered).cpu())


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
            moves[index].value *= LOGIT_VALUE
        clear_sums(models[0])
        count = _halve(game, moves, count, beliefs[row], limits, branch(keys[row], 0), models[0], space)
        for index in range(count, len(moves)):
            moves[index].action = PASS
