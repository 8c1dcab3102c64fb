"""Collecting the learner's decisions from a batch of games, and crediting them seat by seat."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..agents.base import sample
from ..agents.networks import Outputs
from ..agents.neural import NeuralAgent, masked_log_softmax
from ..envs.batch import Batch, Step
from ..envs.dubh_solus.beliefs import belief
from ..envs.dubh_solus.cards import rows_of
from ..envs.jit import Array
from .config import PPOSettings
from .opponents import LEARNER, OpponentPool


class Rollout(NamedTuple):
    """One row for each decision of the learner's."""

    features: Tensor
    masks: Tensor
    actions: Tensor
    log_chances: Tensor
    advantages: Tensor
    returns: Tensor
    deck_odds: Tensor  # This and the next are empty without a belief head.
    opposing_hands: Tensor
    usable: Array  # The rows whose sequel is known.
    game_returns: Array  # The learner's returns in finished games against others.


def advantages_by_seat(
    seats: Array, deciding: Array, values: Array, rewards: Array, done: Array, gamma: float, gae_lambda: float
) -> tuple[Array, Array]:
    """Generalised advantages along each seat's own chain of decisions, and where they are defined.

    Arrays are [time, game], and `rewards` also has the seat. A decision is credited with all that its seat is
    paid until it next decides, whoever's action brings that about. A seat's last decision in an unfinished game
    has no sequel yet, so it only lends its value to the one before.
    """
    length, size = seats.shape
    advantages, defined = np.zeros((length, size), np.float32), np.zeros((length, size), bool)
    next_value, next_advantage, paid = (np.zeros((size, 2), np.float32) for _ in range(3))
    has_sequel = np.zeros((size, 2), bool)
    for time in reversed(range(length)):
        ended = done[time]
        next_value[ended] = next_advantage[ended] = paid[ended] = 0
        has_sequel[ended] = True
        paid += rewards[time]
        games = np.flatnonzero(deciding[time])
        chain = games, seats[time, games]
        surprise = paid[chain] + gamma * next_value[chain] - values[time, games]
        advantage = (surprise + gamma * gae_lambda * next_advantage[chain]) * has_sequel[chain]
        advantages[time, games], defined[time, games] = advantage, has_sequel[chain]
        next_value[chain], next_advantage[chain], paid[chain], has_sequel[chain] = (
            values[time, games],
            advantage,
            0,
            True,
        )
    return advantages, defined


class Collector:
    def __init__(self, learner: NeuralAgent, pool: OpponentPool, settings: PPOSettings, seed: int) -> None:
        self._learner, self._pool, self._settings = learner, pool, settings
        self.games = Batch(learner.game, settings.num_envs, seed, illegal="raise")
        self.step: Step = self.games.reset()
        # By far the largest array, so it is allocated once.
        rows = settings.num_envs * settings.rollout_steps
        self._features = torch.empty(rows, learner.game.num_features, device=learner.device)

    @torch.no_grad()
    def collect(self, random: np.random.Generator) -> Rollout:
        settings, pool = self._settings, self._pool
        shape = settings.rollout_steps, settings.num_envs
        seats, deciding, done = np.zeros(shape, np.int64), np.zeros(shape, bool), np.zeros(shape, bool)
        values, rewards = np.zeros(shape, np.float32), np.zeros((*shape, 2), np.float32)
        decisions, game_returns, filled = [], [], 0
        for time in range(settings.rollout_steps):
            step = self.step
            actors = pool.seating[np.arange(settings.num_envs), step.player]
            seats[time], deciding[time] = step.player, actors == LEARNER
            rows, actions = np.flatnonzero(deciding[time]), self._opposing_actions(actors)
            masks = step.action_mask[rows] != 0
            actions[rows], log_chances, values[time, rows] = self._decide(step.observation[rows], masks, filled, random)
            decisions.append((masks, actions[rows], log_chances, *self._hand_targets(rows)))
            filled += len(rows)
            self.step = step = self.games.step(actions, out=step)
            rewards[time], done[time] = step.rewards, step.done
            ended = np.flatnonzero(step.done)
            game_returns.append(step.rewards[ended][pool.seating[ended, ::-1] != LEARNER])
            pool.seat_new_games(ended, random)
        advantages, defined = advantages_by_seat(
            seats, deciding, values, rewards, done, settings.gamma, settings.gae_lambda
        )
        masks, actions, log_chances, odds, hands = (np.concatenate(column) for column in zip(*decisions, strict=True))
        columns = masks, actions, log_chances, advantages[deciding], (advantages + values)[deciding], odds, hands
        tensors = [torch.from_numpy(column).to(self._learner.device) for column in columns]
        usable = np.flatnonzero(defined[deciding])
        return Rollout._make([self._features[:filled], *tensors, usable, np.concatenate(game_returns)])

    def _decide(
        self, observations: Array, masks: Array, filled: int, random: np.random.Generator
    ) -> tuple[Array, Array, Array]:
        if not len(masks):
            return np.zeros(0, np.int64), np.zeros(0, np.float32), np.zeros(0, np.float32)
        self._features[filled : filled + len(masks)] = features = self._learner.inputs(observations)
        outputs = Outputs(*self._learner.network(features))
        log_chances = masked_log_softmax(outputs.logits.cpu(), torch.from_numpy(masks))
        actions = sample(log_chances.exp().numpy(), random.integers(2**64, size=len(masks), dtype=np.uint64))
        return actions, log_chances.numpy()[np.arange(len(masks)), actions], outputs.value.cpu().numpy()

    def _opposing_actions(self, actors: Array) -> Array:
        actions = np.zeros(len(actors), np.int64)
        for index, agent in enumerate(self._pool.agents):
            rows = np.flatnonzero(actors == index)
            if len(rows):
                view = {"observation": self.step.observation[rows], "action_mask": self.step.action_mask[rows]}
                actions[rows] = agent.act(view)
        return actions

    def _hand_targets(self, rows: Array) -> tuple[Array, Array]:
        """The true hand is a label for the belief head, and never an input."""
        if not self._learner.settings.belief_head:
            return np.zeros(0, np.float32), np.zeros(0, np.int64)
        counts = self.games.hidden(self.step.player)[rows]
        return belief(self.step.observation[rows]).astype(np.float32), rows_of(counts)
