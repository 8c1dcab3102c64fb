"""Collecting the learner's decisions from a batch of games."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..agents.networks import Outputs
from ..agents.neural import NeuralAgent, masked_log_softmax
from ..agents.opposition import NOBODY, Opposition
from ..envs.batch import Batch, Step
from ..envs.chance import derive_seed
from ..envs.dubh_solus.beliefs import belief
from ..envs.dubh_solus.cards import rows_of
from ..envs.game import PLAYERS
from ..envs.jit import Array
from .advantages import advantages_by_seat
from .config import Config
from .opponents import OpponentPool
from .situations import find_situations, sample_actions

LEARNER = NOBODY
_RECORDED = ("masks", "policies", "deck_odds", "situations", "actions", "log_chances", "opposing_hands")


class Timeline(NamedTuple):
    """Who acted and who was paid. Arrays are [time, game], but `values` has one entry for each decision."""

    seats: Array
    deciding: Array  # Where the learner acted.
    values: Array
    rewards: Array  # Also by seat.
    done: Array

    def credit(self, gamma: float, gae_lambda: float) -> tuple[Array, Array, Array]:
        """The advantage and the return of each decision, and the indices of those whose sequel is known."""
        seats, deciding, values = self.seats, self.deciding, np.zeros(self.seats.shape, np.float32)
        values[deciding] = self.values
        advantages, defined = advantages_by_seat(seats, deciding, values, self.rewards, self.done, gamma, gae_lambda)
        return advantages[deciding], advantages[deciding] + self.values, np.flatnonzero(defined[deciding])


class Rollout(NamedTuple):
    """Decisions made at once on equal observations share a situation, which spares a small game most of its work."""

    # One row for each situation
    features: Tensor
    masks: Tensor
    policies: Tensor  # The log chances of all actions, as they were played.
    deck_odds: Tensor  # Empty without a belief head, like `opposing_hands`.
    # One row for each decision of the learner's
    situations: Tensor
    actions: Tensor
    log_chances: Tensor
    opposing_hands: Tensor
    advantages: Tensor
    returns: Tensor
    usable: Array  # The decisions whose sequel is known.
    game_returns: Array  # The learner's returns in finished games against others.
    timeline: Timeline


class Collector:
    def __init__(self, learner: NeuralAgent, pool: OpponentPool, config: Config) -> None:
        self._learner, self._pool, self._config, settings = learner, pool, config, config.ppo
        self.games = Batch(learner.game, settings.num_envs, derive_seed(config.seed, "games"), illegal="raise")
        self.step: Step = self.games.reset()
        self._opposition = Opposition(settings.num_envs)
        self._seating = np.full((settings.num_envs, 2), LEARNER)  # [game, seat]: that, or an index into the pool
        self._seat_new_games(np.arange(settings.num_envs), np.random.default_rng(config.seed))
        # By far the largest array, so it is allocated once.
        rows = settings.num_envs * settings.rollout_steps
        self._features = torch.empty(rows, learner.game.num_features, device=learner.device)
        self._situations = 0

    def collect(self, random: np.random.Generator) -> Rollout:
        settings = self._config.ppo
        shape = settings.rollout_steps, settings.num_envs
        seats, deciding, done = np.zeros(shape, np.int64), np.zeros(shape, bool), np.zeros(shape, bool)
        values, rewards = np.zeros(shape, np.float32), np.zeros((*shape, 2), np.float32)
        recorded: dict[str, list[Array]] = {name: [] for name in _RECORDED}
        game_returns, step, self._situations = [], self.step, 0
        for time in range(settings.rollout_steps):
            actors = self._seating[np.arange(settings.num_envs), step.player]
            seats[time], deciding[time] = step.player, actors == LEARNER
            actions = self._opposition.act(self._pool.agents, actors, step, self._config.seed)
            if len(rows := np.flatnonzero(deciding[time])):
                actions[rows], values[time, rows] = self._decide(rows, recorded, random)
            self.games.step(actions, out=step)
            rewards[time], done[time] = step.rewards, step.done
            ended = np.flatnonzero(step.done)
            game_returns.append(step.rewards[ended][self._seating[ended, ::-1] != LEARNER])
            self._seat_new_games(ended, random)
        timeline = Timeline(seats, deciding, values[deciding], rewards, done)
        arrays = {name: np.concatenate(parts or [np.zeros(0, np.float32)]) for name, parts in recorded.items()}
        arrays["advantages"], arrays["returns"], usable = timeline.credit(settings.gamma, settings.gae_lambda)
        return Rollout(
            features=self._features[: self._situations],
            usable=usable,
            timeline=timeline,
            game_returns=np.concatenate(game_returns),
            **{name: torch.from_numpy(array).to(self._learner.device) for name, array in arrays.items()},
        )

    @torch.no_grad()
    def _decide(
        self, rows: Array, recorded: dict[str, list[Array]], random: np.random.Generator
    ) -> tuple[Array, Array]:
        """Sample the learner's actions in these games, record them, and return them with their values."""
        seen = self.step.observation[rows]
        first, situation = find_situations(seen)
        seen, masks, earlier = seen[first], self.step.action_mask[rows[first]] != 0, self._situations
        self._situations += len(seen)
        self._features[earlier : self._situations] = features = self._learner.inputs(seen)
        outputs = Outputs(*self._learner.network(features))
        log_chances = masked_log_softmax(outputs.logits.cpu(), torch.from_numpy(masks))
        keys = random.integers(2**64, size=len(rows), dtype=np.uint64)
        actions = sample_actions(log_chances.exp().double().numpy(), situation, keys)
        recorded["masks"].append(masks)
        recorded["policies"].append(log_chances.numpy())
        recorded["situations"].append(earlier + situation)
        recorded["actions"].append(actions)
        recorded["log_chances"].append(log_chances.numpy()[situation, actions])
        if self._learner.settings.belief_head:
            # The true hand is a label for the belief head, and never an input.
            recorded["deck_odds"].append(belief(seen).astype(np.float32))
            recorded["opposing_hands"].append(rows_of(self.games.hidden(self.step.player)[rows]))
        return actions, outputs.value.cpu().numpy()[situation]

    def _seat_new_games(self, games: Array, random: np.random.Generator) -> None:
        """In self-play the learner takes both seats."""
        weights = np.array([self._pool.self_weight, *self._pool.weights])
        opponents = LEARNER + random.choice(len(weights), len(games), p=weights / weights.sum())
        seat = self._config.seat
        seats = PLAYERS.index(seat) if seat in PLAYERS else random.integers(2, size=len(games))
        self._seating[games, seats], self._seating[games, 1 - seats] = LEARNER, opponents
        self._opposition.begin(self._pool.agents, games, opponents, random)

    def state(self) -> dict[str, Tensor]:
        arrays = self.games.snapshot() | {"seating": self._seating}
        return {name: torch.from_numpy(array) for name, array in arrays.items()}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        arrays = {name: tensor.numpy() for name, tensor in state.items()}
        self._seating[:] = arrays.pop("seating")
        self.step = self.games.restore(arrays)
        # An opponent's memory of its game was not saved, so it starts afresh.
        everyone, random = np.arange(len(self._seating)), np.random.default_rng(self._config.seed)
        self._opposition.begin(self._pool.agents, everyone, self._seating.max(axis=1), random)
