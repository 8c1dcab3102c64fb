"""Training games of Dubh Solus that go on a whole turn at a time."""

import numpy as np

from ....agents.base import RandomAgent
from ....agents.dubh_solus.questions import NO_QUESTION, best_questions
from ....core.jit import Array
from ....envs.dubh_solus.record import ANSWER_NO, ANSWER_YES, ASK, PASS
from ....envs.dubh_solus.view import AT
from ...games import TrainingGames
from ...opponents import OpponentPool
from ...settings import RunSettings

_LONGEST_HEAD_START = 120


class TurnGames(TrainingGames):
    def __init__(self, pool: OpponentPool, config: RunSettings) -> None:
        super().__init__(pool, config)
        self.actions_played, game, size = 0, self.batch.game, len(self.batch)
        # Most games are equally long, so in step they would all be at the same stage.
        head_start = np.arange(size) * min(2 * game.options.turn_limit, _LONGEST_HEAD_START) // size
        anyone = RandomAgent(game, config.seed)
        while (behind := self.step.observation[:, AT.turn] < head_start).any():
            head_start[self.batch.step(anyone.act(self.step), behind, out=self.step).done] = 0

    def begin(self, random: np.random.Generator) -> Array:
        """Get the questions over with, for both sides as `search` would, and return the games with their hands."""
        step = self.step
        while (asking := (questions := best_questions(step.observation, step.action_mask)) != NO_QUESTION).any():
            self._talk(questions, asking)
            offered = step.action_mask[:, ANSWER_NO : ANSWER_YES + 1]
            self._talk(ANSWER_NO + (offered * (1 + random.random(offered.shape))).argmax(axis=1), asking)
        step.action_mask[:, ASK:ANSWER_NO] = 0
        return self.with_hands()

    def with_hands(self) -> Array:
        return self.batch.game.rebuild(self.step.observation, self.batch.hidden(self.step.player))

    def finish(self, moves: Array, random: np.random.Generator, opposing_picks: Array | None = None) -> Array:
        """Make the learner's `moves`, each a pick and a landing, and the opponents' own. Return who has finished."""
        own_turn, moving, ended = self.deciding, np.ones(len(moves), bool), np.zeros(len(moves), bool)
        for own, opposing in zip(moves.T, (opposing_picks, None), strict=True):
            actions = np.where(own_turn, own, self._opposing_actions(moving) if opposing is None else opposing)
            self._play(actions, moving)
            moving, ended = actions != PASS, ended | self.step.done
        self._seat_new_games(np.flatnonzero(ended), random)
        return ended

    def _talk(self, actions: Array, active: Array) -> None:
        """An opponent with a state must see these decisions too, although they are made for it."""
        with_state = [index for index, agent in enumerate(self._pool.agents) if agent.carries_state]
        if with_state:
            self._opposing_actions(active & np.isin(self._seating.opponents, with_state))
        self._play(actions, active)

    def _play(self, actions: Array, active: Array) -> None:
        self.batch.step(actions, active, out=self.step)
        self.actions_played += int(active.sum())
