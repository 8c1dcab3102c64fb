"""Training games that go on a whole turn at a time, in which everyone makes their own talk."""

from collections.abc import Callable

import numpy as np

from ....core.jit import Array
from ....envs.dubh_solus.cards import NUM_HANDS
from ....envs.dubh_solus.record import ANSWER_NO, ANSWER_YES, ASK, PASS
from ....envs.dubh_solus.view import OBSERVATION
from ...opponents import OpponentPool
from ...settings import RunSettings
from ..expert_iteration.turn_games import TurnGames

# The shares of the learner's seats that never ask, that answer by a coin, and that are shown the opposing hand.
# Self-play alone would leave the network untrained for such games.
_SILENT, _COIN_FLIP, _SHOWN = 0.1, 0.1, 0.05

# Given games, their observations and the masks of the ids from the first question on, it returns an action for each.
Talker = Callable[[Array, Array, Array], Array]


class TalkingGames(TurnGames):
    def __init__(self, pool: OpponentPool, config: RunSettings) -> None:
        super().__init__(pool, config)
        draws = np.random.default_rng([self._seed, 2]).random((3, len(self.batch), 2))
        self._silent, self._coin_flip, self._shown = draws < np.reshape([_SILENT, _COIN_FLIP, _SHOWN], (3, 1, 1))

    def talk(self, talker: Talker, random: np.random.Generator) -> Array:
        """Play each turn's questions and answers. Return the picks that opponents have then chosen."""
        picks, undecided = np.full(len(self.batch), PASS), np.ones(len(self.batch), bool)
        while undecided.any():
            actions = self._opposing_actions(undecided)
            own = np.flatnonzero(undecided & self.deciding)
            actions[own] = self._own_talk(own, talker, random)
            picks[undecided] = actions[undecided]
            undecided &= (actions >= ASK) & (actions != PASS)
            self._play(actions, undecided)
        return picks

    def observations(self, games: Array) -> Array:
        """What the learner is shown of these games."""
        seen, seats = self.step.observation[games], self.step.player[games]
        if (shown := self._shown[games, seats]).any():
            hands = self.batch.game.hand_labels(self.batch.hidden(self.step.player)[games[shown]])
            OBSERVATION.read(seen, "possible_hands")[shown, 1] = np.eye(NUM_HANDS)[hands]
        return seen

    def _own_talk(self, games: Array, talker: Talker, random: np.random.Generator) -> Array:
        """A pass stands for any move."""
        masks, seats = self.step.action_mask[games] != 0, self.step.player[games]
        masks[:, PASS] = ~masks[:, ANSWER_NO : ANSWER_YES + 1].any(axis=1)
        masks[self._silent[games, seats], ASK:ANSWER_NO] = False
        masks = masks[:, ASK:]
        actions = ASK + (masks * (1 + random.random(masks.shape))).argmax(axis=1)
        if (rows := (masks.sum(axis=1) > 1) & (masks[:, -1] | ~self._coin_flip[games, seats])).any():
            actions[rows] = talker(games[rows], self.observations(games[rows]), masks[rows])
        return actions
