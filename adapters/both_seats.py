"""A batch of games in which the caller plays both seats."""

from typing import Any

import numpy as np

from ..core.checks import as_array
from ..core.errors import InputError
from ..core.jit import Array
from .batched import BatchedGames


class BothSeatsGames(BatchedGames):
    """Row `2 * game + seat`. In each step one seat of a game acts, and the other's action is ignored."""

    rows_per_game = 2

    def reset(self, seeds: Any = None, options: Any = None, active: Array | None = None) -> None:
        self._deal(seeds, options, None if active is None else active[::2])
        self.forfeited[slice(None) if active is None else active] = False
        if active is None or active[0]:
            self._show()

    def step(self, actions: Any) -> Array:
        actions, acting = as_array(actions), self._acting_rows()
        if actions.shape != (self.size,):
            raise InputError(f"actions must be {self.size} whole numbers, two for each game, not shape {actions.shape}")
        self.forfeited[acting[self._play_and_find_forfeits(actions[acting])]] = True
        self._show()
        return self._step.rewards.flatten()

    @property
    def seats(self) -> Array:
        return np.arange(self.size) % 2

    def raw_observations(self) -> Array:
        return np.stack([self._batch.observe(seat)["observation"] for seat in range(2)], axis=1).reshape(self.size, -1)

    def masks(self) -> Array:
        masks = np.zeros((self.size, self.game.num_actions), np.bool_)
        masks[:, self.game.idle_action] = True
        masks[self._acting_rows()] = super().masks()
        return masks

    def _acting_rows(self) -> Array:
        return 2 * np.arange(self.num_games) + self._step.player
