"""What the Gymnasium and SB3 envs share: a batch of games, shown as rows that each belong to one seat of one game."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from ..core.checks import one_of, whole_between
from ..core.errors import InputError
from ..core.jit import Array
from ..envs.batch import Batch, Step
from ..envs.catalogue import make_game
from ..envs.forfeits import ForfeitWarner
from ..envs.rendering import Renderer
from ..envs.reset_options import read_options


class BatchedGames(ABC):
    """A finished game stands still until it is reset. `forfeited` flags the rows whose own action forfeited theirs."""

    rows_per_game = 1

    def __init__(
        self,
        game: str,
        size: int,
        observation: str = "features",
        illegal: str = "forfeit",
        render_mode: str | None = None,
        render_view: str | None = None,
        game_options: Mapping[str, Any] | None = None,
        feature_set: int = 1,
        **options: Any,
    ) -> None:
        for name in sorted(options.keys() & dict(game_options or {})):
            raise InputError(f"the option {name} is given both directly and in game_options: give it once")
        self.game = make_game(game, {**(game_options or {}), **options}).with_feature_set(feature_set)
        self.renderer = Renderer(render_mode, render_view)
        self._batch = Batch(self.game, size, None, autoreset=False, illegal=illegal)
        self.num_games, self.size = self._batch.size, self._batch.size * self.rows_per_game
        self._derived = one_of("kind of observation", observation, ("features", "raw")) == "features"
        if feature_set != 1 and not self._derived:
            raise InputError(f"feature_set={feature_set} needs observation='features'")
        layout = self.game.feature_layout if self._derived else self.game.layout
        dtype = np.dtype("float32" if self._derived else "int16")
        self.observation_space = spaces.Box(layout.low.astype(dtype), layout.high.astype(dtype), dtype=dtype)
        self.action_space: spaces.Space[Any] = spaces.Discrete(self.game.num_actions)
        self.forfeited = np.zeros(self.size, np.bool_)
        self._forfeit_warner = ForfeitWarner()
        self._latest: Step | None = None

    @abstractmethod
    def reset(self, seeds: Any = None, options: Any = None, active: Array | None = None) -> None:
        """Restart the games of the `active` rows, or all.

        `seeds` is one for each game, or one from which they count up. `options` is one dict, or one for each game.
        """

    @abstractmethod
    def step(self, actions: Any) -> Array:
        """Take an action from each row, and return each row's reward."""

    @property
    @abstractmethod
    def seats(self) -> Array: ...

    @abstractmethod
    def raw_observations(self) -> Array: ...

    @property
    def done(self) -> Array:
        return self._step.done.repeat(self.rows_per_game)

    def masks(self) -> Array:
        """A row with no decision ignores its action. It offers the idle one, so that a masked policy can choose."""
        masks = self._step.action_mask != 0
        masks[:, self.game.idle_action] |= self._step.done
        return masks

    def observe(self, rows: Array | slice = slice(None)) -> Array:
        seen = self.raw_observations()
        return self.game.features(seen[rows]) if self._derived else seen[rows].copy()

    def render(self, row: int, mode: str | None = None) -> Any:
        """That row's view, unless `render_view` chose another."""
        return self.renderer.render(self._batch.clone_state(row // self.rows_per_game), int(self.seats[row]), mode)

    def close(self) -> None:
        self.renderer.close()

    def seed_of_each(self, seeds: Any) -> Any:
        if seeds is None or (np.iterable(seeds) and not isinstance(seeds, str)):
            return seeds
        return np.uint64(whole_between("a seed", seeds, 0, 2**64 - 1)) + np.arange(self.num_games, dtype=np.uint64)

    @property
    def _step(self) -> Step:
        if self._latest is None:
            raise InputError("call reset() first")
        return self._latest

    def _deal(self, seeds: Any, options: Any, active: Array | None) -> Array:
        """Reset the batch's `active` games. Returns which of all games were given a state."""
        if seeds is None and options is None and active is not None and self._latest is not None:
            self._batch.reset_in_place(self._latest, active)
            return np.zeros(self.num_games, np.bool_)
        if isinstance(options, list | tuple):
            self._latest = self._batch.reset(seeds=self.seed_of_each(seeds), active=active, options=options)
            return np.array([isinstance(each, Mapping) and each.get("state") is not None for each in options])
        chance, states = read_options(self.game, options)
        fixed: dict[str, Any] = {self.game.chance_option: chance, "states": states}
        self._latest = self._batch.reset(seeds=self.seed_of_each(seeds), active=active, **fixed)
        return np.full(self.num_games, states is not None)

    def _play_and_find_forfeits(self, actions: Any) -> Array:
        """The user's action in each running game. Returns the games that it forfeited."""
        step = self._step
        running, offered = np.flatnonzero(~step.done), step.action_mask.copy()
        self._batch.step(actions, out=step)
        ended = running[step.done[running]]
        forfeits = ended[offered[ended, np.asarray(actions)[ended]] == 0]
        if len(forfeits):
            self._forfeit_warner.warn()
        return forfeits

    def _show(self) -> None:
        """Only the first row, since each picture stays for a while."""
        if self.renderer.mode == "human":
            self.render(0)


class RendersGames:
    """Makes an env's `render_mode` that of its games, so that setting it takes effect."""

    _games: BatchedGames

    @property
    def render_mode(self) -> str | None:
        return self._games.renderer.mode

    @render_mode.setter
    def render_mode(self, mode: str | None) -> None:
        self._games.renderer.mode = Renderer(mode, None).mode
