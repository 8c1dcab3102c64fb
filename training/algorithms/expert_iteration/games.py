"""Training games of Dubh Solus that go on a whole turn at a time, with scripted talk or with everyone's own."""

from collections.abc import Callable

import numpy as np

from ....agents.base import RandomAgent
from ....agents.dubh_solus.moves import as_actions
from ....agents.dubh_solus.search import NO_QUESTION, TRUE_ANSWERS, best_questions
from ....core.jit import Array
from ....envs.dubh_solus.cards import NUM_HANDS, rows_of
from ....envs.dubh_solus.record import ANSWER_NO, ANSWER_YES, ASK, PASS
from ....envs.dubh_solus.view import AT, OBSERVATION
from ...games import OpponentPool, TrainingGames
from ...settings import RunSettings

_LONGEST_HEAD_START = 120
# The shares of the learner's seats that never ask, that answer by a coin, and that are shown the opposing hand.
# Self-play alone would leave the network untrained for such games.
_SILENT, _COIN_FLIP, _SHOWN = 0.1, 0.1, 0.05
# Given games, their observations and the masks of the ids from the first question on, it returns an action for each.
Talker = Callable[[Array, Array, Array], Array]


class TurnGames(TrainingGames):
    def __init__(self, pool: OpponentPool, config: RunSettings) -> None:
        super().__init__(pool, config)
        self.actions_played, game, size = 0, self.batch.game, len(self.batch)
        # Most games are equally long, so in step they would all be at the same stage.
        head_start = np.arange(size) * min(2 * game.options.turn_limit, _LONGEST_HEAD_START) // size
        anyone = RandomAgent(game, config.seed)
        while (behind := self.step.observation[:, AT.turn] < head_start).any():
            head_start[self.batch.step(anyone.act(self.step), behind, out=self.step).done] = 0

    def talk_as_search(self, random: np.random.Generator) -> None:
        """Play this turn's questions and answers for both sides, as `search` would."""
        step = self.step
        while (asking := (questions := best_questions(step.observation, step.action_mask)) != NO_QUESTION).any():
            self._talk(questions, asking)
            offered = step.action_mask[:, ANSWER_NO : ANSWER_YES + 1]
            self._talk(ANSWER_NO + (offered * (1 + random.random(offered.shape))).argmax(axis=1), asking)
        step.action_mask[:, ASK:ANSWER_NO] = 0  # So that an opponent asks no more.

    def with_hands(self) -> Array:
        return self.batch.game.rebuild(self.step.observation, self.batch.hidden(self.step.player))

    def finish(self, moves: Array, random: np.random.Generator, opposing_picks: Array | None) -> Array:
        """Make the learner's `moves` and the opponents' own, and return which games have ended."""
        own_turn, moving, ended = self.deciding, np.ones(len(moves), bool), np.zeros(len(moves), bool)
        for own, opposing in zip(as_actions(self.step.player, moves), (opposing_picks, None), strict=True):
            own = np.where(moves["action"] == PASS, PASS, own)
            actions = np.where(own_turn, own, self._opposing_actions(moving) if opposing is None else opposing)
            self._play(actions, moving)
            moving, ended = actions != PASS, ended | self.step.done
        self._seat_new_games(np.flatnonzero(ended), random)
        return ended

    def _talk(self, actions: Array, active: Array) -> None:
        """Play talk for both sides. An opponent with a state is shown these decisions, though they are made for it."""
        if with_state := [at for at, agent in enumerate(self._pool.agents) if agent.needs_every_decision]:
            self._opposing_actions(active & np.isin(self._seating.opponents, with_state))
        self._play(actions, active)

    def _play(self, actions: Array, active: Array) -> None:
        self.batch.step(actions, active, out=self.step)
        self.actions_played += int(active.sum())


class TalkingGames(TurnGames):
    """Games in which everyone makes their own talk."""

    def __init__(self, pool: OpponentPool, config: RunSettings) -> None:
        super().__init__(pool, config)
        draws = np.random.default_rng([self._seed, 2]).random((3, len(self.batch), 2))
        self._silent, self._coin_flip, self._shown = draws < np.reshape([_SILENT, _COIN_FLIP, _SHOWN], (3, 1, 1))

    def talk(self, talker: Talker, random: np.random.Generator) -> tuple[Array, Array]:
        """Play each turn's questions and answers. Return the picks that opponents have then chosen, and the lies."""
        picks, undecided = np.full(len(self.batch), PASS), np.ones(len(self.batch), bool)
        lies = np.zeros(len(self.batch))
        while undecided.any():
            actions = self._opposing_actions(undecided)
            own = np.flatnonzero(undecided & self.deciding)
            actions[own] = self._own_talk(own, talker, random)
            picks[undecided] = actions[undecided]
            undecided &= (actions >= ASK) & (actions != PASS)
            hands, questions = (OBSERVATION.read(self.step.observation, name) for name in ("hand", "question"))
            lies += (questions > 0) & (TRUE_ANSWERS[rows_of(hands), questions - 1] != (actions == ANSWER_YES))
            self._play(actions, undecided)
        return picks, lies

    def observations(self, games: Array) -> Array:
        """Return what the learner is shown of these games."""
        seen, seats = self.step.observation[games], self.step.player[games]
        if (shown := self._shown[games, seats]).any():
            hands = self.batch.game.hand_labels(self.batch.hidden(self.step.player)[games[shown]])
            OBSERVATION.read(seen, "possible_hands")[shown, 1] = np.eye(NUM_HANDS)[hands]
        return seen

    def _own_talk(self, games: Array, talker: Talker, random: np.random.Generator) -> Array:
        """Choose the learner's question or answer. A pass stands for any move."""
        masks, seats = self.step.action_mask[games] != 0, self.step.player[games]
        masks[:, PASS] = ~masks[:, ANSWER_NO : ANSWER_YES + 1].any(axis=1)
        masks[self._silent[games, seats], ASK:ANSWER_NO] = False
        masks = masks[:, ASK:]
        actions = ASK + (masks * (1 + random.random(masks.shape))).argmax(axis=1)
        if (rows := (masks.sum(axis=1) > 1) & (masks[:, -1] | ~self._coin_flip[games, seats])).any():
            actions[rows] = talker(games[rows], self.observations(games[rows]), masks[rows])
        return actions
