"""Searches in which a network proposes the moves, and its critic evaluates the lines."""

from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from ...core.errors import InputError
from ...core.jit import Array, kernel
from ...core.rng import branch, branches, uniform
from ...core.settings import Real, Settings, between
from ...envs.dubh_solus.beliefs import belief
from ...envs.dubh_solus.cards import NUM_HANDS
from ...envs.dubh_solus.record import ANSWER_NO, ANSWER_YES, ASK, LANDING, NUM_ACTIONS, PASS
from ...envs.game import Game
from ..neural import NeuralAgent
from ..sampling import sample
from ..softmax import legal_softmax
from .belief_network import BeliefNetwork
from .critic import clear_sums
from .lookahead import MAX_BEAM, MAX_DEPTH, new_workspace, try_move
from .move_network import MoveNetwork, TriangleScores
from .moves import MoveScores, keep_best, positions
from .search import Beliefs, Limits, ScriptedTalkSearcher, Searcher

_LOGIT_VALUE = 0.01  # A move's total starts at its logit times this, so the policy has a say as well.
_BY_THE_RULES = 0.1  # Of a learned belief, since an opponent need not play as those that it learned from.
_HANDS, _TALK = range(2)  # Branches of a row's key.
_NO_CRITIC = "this checkpoint has no critic to search with: it must come from {}"


class GuidedSettings(Settings):
    moves: Annotated[int, between(1, 256)] = 24
    hands: Annotated[int, between(1, 256)] = 6
    depth: Annotated[int, between(1, MAX_DEPTH)] = 4
    width: Annotated[int, between(1, MAX_BEAM)] = 6


class BeliefSearchSettings(GuidedSettings):
    moves: Annotated[int, between(1, 256)] = 64
    hands: Annotated[int, between(1, 256)] = 4
    depth: Annotated[int, between(1, MAX_DEPTH)] = 5
    width: Annotated[int, between(1, MAX_BEAM)] = 4
    lead_weight: Annotated[Real, Field(ge=0, le=100)] = 0.3


class GuidedSearch(ScriptedTalkSearcher):
    """The search of a `MoveNetwork`."""

    settings_type, answer_branch = GuidedSettings, 0

    def __init__(self, game: Game, seed: int | None, source: NeuralAgent, **settings: Any) -> None:
        super().__init__(game, seed, **settings)
        if not isinstance(source.network, MoveNetwork):
            raise InputError(_NO_CRITIC.format("expert_iteration"))
        self._network, self.critic = source.network, source.network.critic.compiled()

    def move(self, observations: Array, masks: Array, keys: Array, beliefs: Array) -> Array:
        scores = TriangleScores(self._network.scores(self.game, observations))
        return _search(self, scores, observations, masks, keys, beliefs, self.settings.depth)["action"][:, 0]


class Encoded(NamedTuple):
    """Observations, with what both the talk and the moves are worked out from."""

    observations: Array
    features: Tensor
    belief: Tensor  # The network's own.

    def rows(self, rows: Array) -> "Encoded":
        return Encoded(self.observations[rows], self.features[rows], self.belief[rows])


class BeliefSearch(Searcher):
    """The search of a `BeliefNetwork`, which also gives it its belief and its talk."""

    settings_type = BeliefSearchSettings

    def __init__(self, game: Game, seed: int | None, source: NeuralAgent, **settings: Any) -> None:
        super().__init__(game, seed, **settings)
        if not isinstance(source.network, BeliefNetwork) or not source.network.critic.last.weight.any():
            raise InputError(_NO_CRITIC.format("expert_iteration_2"))
        self._source, self._network, self.critic = source, source.network, source.network.critic.compiled()
        self.critic["lead_weight"] = self.settings.lead_weight

    @torch.no_grad()
    def encode(self, observations: Array) -> Encoded:
        features = self._source.inputs(observations)
        return Encoded(observations, features, self._network.believe(features)[1])

    def beliefs(self, observations: Array) -> Array:
        return self.hands_to_draw(self.encode(observations))

    def hands_to_draw(self, seen: Encoded) -> Array:
        return np.asarray((1 - _BY_THE_RULES) * seen.belief.cpu().numpy() + _BY_THE_RULES * belief(seen.observations))

    def choose(self, observations: Array, masks: Array, keys: Array, given: Beliefs | None = None) -> Array:
        """Talk or move. Even with `given` beliefs, it asks by its own."""
        actions = self.talk(seen := self.encode(observations), masks, keys)
        if (rows := actions == PASS).any():
            beliefs = (given[0] if given else self.hands_to_draw(seen))[rows]
            moves = self.best_moves(seen.rows(rows), masks[rows], keys[rows], beliefs, self.settings.depth)
            actions[rows] = moves["action"][:, 0]
        return actions

    def prob_of_yes(self, observations: Array) -> Array:
        offered = np.tile(np.isin(np.arange(ASK, NUM_ACTIONS), (ANSWER_NO, ANSWER_YES)), (len(observations), 1))
        return self._talk_probs(self.encode(observations), offered)[:, ANSWER_YES - ASK]

    def talk(self, seen: Encoded, masks: Array, keys: Array) -> Array:
        """Choose a question, an answer, or else a pass, which stands for any move."""
        actions, offered = np.full(len(masks), PASS), masks[:, ASK:] != 0
        offered[:, -1] |= masks[:, :ASK].any(axis=1)
        if (rows := offered[:, :-1].any(axis=1)).any():
            actions[rows] = ASK + sample(self._talk_probs(seen.rows(rows), offered[rows]), branches(keys[rows], _TALK))
        return actions

    @torch.no_grad()
    def best_moves(self, seen: Encoded, masks: Array, keys: Array, beliefs: Array, depth: int) -> Array:
        scores = self._network.score_moves(seen.features, seen.belief)[0]
        return _search(self, scores, seen.observations, masks, keys, beliefs, depth)

    @torch.no_grad()
    def _talk_probs(self, seen: Encoded, offered: Array) -> Array:
        return legal_softmax(self._network.talk_head(seen.features, seen.belief), offered)


def _search(
    searcher: Any, scores: MoveScores, observations: Array, masks: Array, keys: Array, beliefs: Array, depth: int
) -> Array:
    """Return the moves that a search this deep leaves, by [row, place] and best first. Other places hold a pass."""
    games, settings = positions(observations), searcher.settings
    found = scores.best(games, masks, settings.moves, 0.0, keys)
    found["action"][games["phase"] == LANDING, (settings.moves + 1) // 2 :] = PASS
    found["value"] *= _LOGIT_VALUE
    _halve(searcher.critic, games, found, beliefs, branches(keys, _HANDS), (settings.hands, depth, settings.width))
    return found


@kernel
def _halve(critics: Array, games: Array, found: Array, beliefs: Array, keys: Array, limits: Limits) -> None:
    """Search at each depth in turn, after which the worse half drops out. The sum evens out the critic's errors."""
    (hands, depth, width), space = limits, new_workspace()
    for row, moves in enumerate(found):
        game, count = games[row], int((moves["action"] != PASS).sum())
        clear_sums(critics[0])
        for turns in range(1, depth + 1):
            if count <= 1:
                break
            # The draws are evenly spaced, and a hand is searched once however many of them fall on it.
            passed, drawn = uniform(branch(keys[row], turns)), 0
            for hand in range(NUM_HANDS):
                passed += beliefs[row, hand] * hands
                if int(passed) > drawn:
                    game.hand[1 - game.player], share, drawn = hand, (int(passed) - drawn) / hands, int(passed)
                    for option in moves[:count]:
                        option.value += share * try_move(critics[0], game, option, turns, width, space)[0]
            count = keep_best(moves, count, max(count // 2, 2))
        for option in moves[count:]:
            option.action = PASS
