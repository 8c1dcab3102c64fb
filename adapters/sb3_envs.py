"""Stable-Baselines3's `VecEnv` on the batched kernels: against an opponent, or with both seats."""

import copy
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from ..core.errors import InputError
from ..core.extras import require
from ..core.jit import Array
from ..envs.rendering import RENDER_FPS
from .batched import BatchedGames, RendersGames
from .both_seats import BothSeatsGames
from .seated import SeatedGames
from .sub_envs import SubEnvs

if TYPE_CHECKING:
    from stable_baselines3.common.monitor import Monitor
    from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
else:
    Monitor = require("stable_baselines3.common.monitor", "sb3").Monitor
    VecEnv = require("stable_baselines3.common.vec_env", "sb3").VecEnv
    VecEnvWrapper = require("stable_baselines3.common.vec_env", "sb3").VecEnvWrapper

Games = TypeVar("Games", bound=BatchedGames)


class _BatchedVecEnv(RendersGames, VecEnv, Generic[Games]):
    def __init__(self, games: Games, seed: int | None) -> None:
        self.games = self._games = games
        self._sub_envs = SubEnvs(self, games)
        super().__init__(games.size, games.observation_space, games.action_space)
        self.metadata: dict[str, Any] = {**self.metadata, "render_fps": RENDER_FPS}
        self._lengths, self._actions = np.zeros(games.size, np.int64), np.zeros(0)
        self._next_seeds: Any = None
        self._next_options: Any = None
        if seed is not None:
            self.seed(seed)

    def seed(self, seed: Any = None) -> Sequence[int | None]:
        """For the next reset: one seed for the whole env, or a list with a seed or None for each game."""
        seed = super().seed()[0] if seed is None else copy.copy(seed)
        by_game, self._next_seeds = np.array(self.games.seed_of_each(seed), object), seed
        return by_game.repeat(self.games.rows_per_game).tolist()

    def set_options(self, options: Any = None) -> None:
        """For the next reset: one dict for all games, or a list with one for each."""
        self._next_options = copy.deepcopy(options)

    def reset(self) -> Array:
        self.games.reset(self._next_seeds, self._next_options)
        self._next_seeds = self._next_options = None
        self._lengths[:] = 0
        return self.games.observe()

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Array, Array, Array, list[dict[str, Any]]]:
        rewards, done = self.games.step(self._actions), self.games.done
        self._lengths += 1
        infos = [{"TimeLimit.truncated": False, "forfeit": forfeit} for forfeit in self.games.forfeited.tolist()]
        if done.any():
            for index, observation in zip(np.flatnonzero(done), self.games.observe(done), strict=True):
                # What a Monitor would add. All of a game's reward comes at its end.
                episode = {"r": float(rewards[index]), "l": int(self._lengths[index])}
                infos[index] |= {"terminal_observation": observation, "episode": episode}
            self._lengths[done] = 0
            self.games.reset(active=done)
        return self.games.observe(), rewards, done, infos

    def action_masks(self) -> Array:
        return self.games.masks()

    def render(self, mode: str | None = None) -> Any:
        """The first sub-env's view, in `mode` or else in the env's own."""
        return self.games.render(0, mode)

    def get_images(self) -> list[Any]:
        return [self.games.render(index, "rgb_array") for index in range(self.num_envs)]

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> list[Any]:
        return self._sub_envs.call(method_name, indices, *args, **kwargs)

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return self._sub_envs.get(attr_name, indices)

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        rows = self._sub_envs.rows(indices)
        self._sub_envs.set(attr_name, [value] * len(rows), rows)

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        """SB3's evaluators read the infos' `episode`, which no wrapper rescales, only if they find a Monitor."""
        return [wrapper_class is Monitor for _ in self._sub_envs.rows(indices)]

    def close(self) -> None:
        self.games.renderer.close()


class NativeVecEnv(_BatchedVecEnv[SeatedGames]):
    """Further keywords are those of the Gymnasium envs: `opponent`, `seat`, the game's options and so on."""

    def __init__(self, game: str, num_envs: int, seed: int | None = None, **settings: Any) -> None:
        super().__init__(SeatedGames(game, num_envs, **settings), seed)

    def set_opponent(self, opponent: Any) -> None:
        """Takes effect from each game's next reset."""
        self.games.set_opponent(opponent)


class BothSeatsVecEnv(_BatchedVecEnv[BothSeatsGames]):
    """Self-play: sub-env `2 * game + seat` is one seat of one game, with that seat's own view and reward.

    A seat that waits is offered only the idle action. `DecisionBuffer` leaves those steps out of training.
    Further keywords are those of `NativeVecEnv`, without `opponent`, `seat` and `trust_code`.
    """

    def __init__(self, game: str, num_games: int, seed: int | None = None, **settings: Any) -> None:
        for name in sorted(settings.keys() & {"opponent", "seat", "trust_code"}):
            raise InputError(f"the learner plays both seats, so {name} does not apply: NativeVecEnv has an opponent")
        super().__init__(BothSeatsGames(game, num_games, **settings), seed)


class ShapedRewards(VecEnvWrapper):
    """Adds `gamma * potential(next) - potential(now)` of the raw observations. A finished game has potential 0."""

    def __init__(self, env: NativeVecEnv, potential: Callable[[Array], Array], gamma: float) -> None:
        super().__init__(env)
        self._games, self._potential, self._gamma = env.games, potential, gamma

    def reset(self) -> Any:
        observations = self.venv.reset()
        self._now = self._potential(self._games.raw_observations())
        return observations

    def step_wait(self) -> Any:
        observations, rewards, done, infos = self.venv.step_wait()
        before, self._now = self._now, self._potential(self._games.raw_observations())
        return observations, rewards + self._gamma * self._now * ~done - before, done, infos
