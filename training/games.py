"""The batch of games that a learner trains in, with its opponents inside."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from ..agents.base import RandomAgent
from ..agents.seating import LEARNER, Seating
from ..core.jit import Array
from ..core.rng import derive_seed
from ..envs.batch import Batch, Step
from ..envs.game import PLAYERS
from .game_mix import MixedBatch
from .opponents import OpponentPool
from .settings import RunSettings
from .worker_group import current_group


class TrainingGames:
    """This worker's share of `learner.num_envs` games, with the config's opponents inside. They restart by themselves.

    Args:
        pool: The learner's `pool` of opponents.
        config: The run's config.

    Attributes:
        step: What the games now show.
        batch (Batch): The games themselves.
        finished_returns (Array): The learner's, in the games against others that the latest `play` ended.
    """

    def __init__(self, pool: OpponentPool, config: RunSettings) -> None:
        self._pool, self._config, self._workers = pool, config, current_group()
        self._seed, size = self._workers.seed(config.seed), self._workers.share_of(config.learner.num_envs)
        game, mix, seed = config.make_game(), config.mixed_games(), derive_seed(self._seed, "games")
        self.batch = MixedBatch(mix, size, seed) if config.game_mix else Batch(game, size, seed, illegal="raise")
        self.step: Step = self.batch.reset()
        self._stagger(config.learner.stagger_steps)
        self._seating = Seating(size, PLAYERS.index(config.seat) if config.seat in PLAYERS else None)
        self._seating.check_copies(pool.agents)
        pool.seatings.append(self._seating)
        self._seat_new_games(np.arange(size), np.random.default_rng(self._seed))
        self.finished_returns = np.zeros(0, np.float32)

    @property
    def deciding(self) -> Array:
        """For each game, whether the learner is to act."""
        return self._seating.actors(self.step) == LEARNER

    def play(self, actions: Array, random: np.random.Generator) -> Step:
        """Play one action in every game: the learner's where `deciding`, and the opponent's elsewhere.

        Args:
            actions: An action id for each game. It must be legal where `deciding`, and is ignored elsewhere.
            random: Draws the seats and opponents of new games.

        Returns:
            `step`, overwritten in place.
        """
        self.batch.step(np.where(self.deciding, actions, self._opposing_actions()), out=self.step)
        ended = np.flatnonzero(self.step.done)
        self.finished_returns = self.step.rewards[ended][self._seating.players[ended, ::-1] != LEARNER]
        self._seat_new_games(ended, random)
        return self.step

    def state_dict(self) -> dict[str, Tensor]:
        """Return the games in progress as tensors. A learner's `checkpointed` saves them through this."""
        arrays = self.batch.snapshot() | {"seating": self._seating.players}
        if self._seating.memories.states.size:
            arrays["opposing_states"] = self._seating.memories.states
        return {name: torch.from_numpy(array) for name, array in arrays.items()}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        """Continue from saved games. An opponent that keeps its memory to itself starts afresh.

        Args:
            state: What `state_dict` returned.
        """
        arrays = {name: tensor.numpy() for name, tensor in state.items()}
        self._seating.players[:] = arrays.pop("seating")
        states = arrays.pop("opposing_states", None)
        self.step = self.batch.restore(arrays)
        everyone, random = np.arange(len(self.batch)), np.random.default_rng(self._seed)
        self._seating.clear_memories(self._pool.agents, everyone, random)
        if states is not None:
            self._seating.memories.states = states.copy()

    def _stagger(self, most: int) -> None:
        """Games of about equal length would otherwise keep in step, and each update would see one stage of them."""
        player, size = RandomAgent(self.batch.game, derive_seed(self._seed, "stagger")), len(self.batch)
        for played in range(most):
            self.batch.step(player.act(self.step), np.arange(size) * most // size > played, out=self.step)

    def _opposing_actions(self, active: Array | bool = True) -> Array:
        return self._seating.act(self._pool.agents, self.step, self._config.seed, active)

    def _seat_new_games(self, games: Array, random: np.random.Generator) -> None:
        self._seating.draw(self._pool.agents, [self._pool.self_weight, *self._pool.weights], games, random)
