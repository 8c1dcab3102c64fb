"""Gymnasium envs with the opponent inside. Keywords are those of `SeatedGames`, and the game's options."""

import inspect
import warnings
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from ..core.errors import InputError, as_array, one_of
from ..core.jit import Array
from ..envs.rendering import RENDER_FPS, RENDER_MODES
from ..envs.replay import Replay
from .batched import OpponentEnv, SeatedGames, SubEnvs

Info = dict[str, Any]
_METADATA = {"render_modes": list(RENDER_MODES), "render_fps": RENDER_FPS}


class SingleEnv(OpponentEnv, gymnasium.Env[Array, Any]):
    """A Gymnasium env with the opponent inside, registered as `dasolus/Das-v0` and `dasolus/DubhSolus-v0`.

    Every reward reaches the learner, also when the opponent's action ends the game. `info` holds `action_mask`, `seat`
    and `forfeit`. An opponent with `reset` that is in the middle of another env's game is copied for this one's.

    Args:
        game: `"das"`, `"dubh_solus"` or a registered game's name.
        **settings: The game's options, directly or as `game_options`, and these keywords.

            - `opponent`: as in `set_opponent`. By default, `"random"`.
            - `seat`: the learner's, as a player or a seat's name. By default, `"random"`.
            - `observation`: `"features"`, the default, or `"raw"`.
            - `feature_set`: 1, the default, or in Dubh Solus 2 or 3.
            - `illegal`: `"forfeit"`, the default, or `"raise"`.
            - `render_mode`, `render_view`: as in the PettingZoo envs. The default view is the learner's.
            - `trust_code`: as in `load`, for the opponents.
    """

    metadata = _METADATA

    def __init__(self, game: str, **settings: Any) -> None:
        self.games = SeatedGames(game, 1, **settings)
        self.observation_space, self.action_space = self.games.observation_space, self.games.action_space

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        """Start a game, play it up to the learner's first decision, and return the observation and the info.

        Args:
            seed: Deals what the PettingZoo env does for it, and also seeds the seat and the opponents.
            options: `"hands"` or `"rolls"` fixes chance, and `"state"` gives a `GameState` to start from.
        """
        self.games.reset(seed, options)
        super().reset(seed=None if seed is None else int(seed))
        return self._view()

    def step(self, action: Any) -> tuple[Array, float, bool, bool, Info]:
        """Play the learner's action, and the opponent's up to the learner's next decision.

        Args:
            action: An action id.

        Returns:
            The observation, the reward, whether the game is over, False since nothing truncates, and the info.
        """
        if self.games.done.item():
            raise InputError("the game is over: call reset()")
        reward = self.games.step(as_array(action).ravel()).item()
        observation, info = self._view()
        return observation, reward, self.games.done.item(), False, info

    def action_masks(self) -> Array:
        """Return the legal actions as booleans.

        A finished game offers the idle action, since a vector env asks for one more action there.
        """
        return self.games.masks()[0]

    def render(self) -> Any:
        """Return text, SVG or pixels, as `render_mode` says. Under `"human"`, show the game instead."""
        return self.games.render(0)

    def replay(self) -> Replay:
        """Return the game since the reset as a replay, with the opponent's actions."""
        return self.games.replay()

    def close(self) -> None:
        """Close any window that rendering has opened."""
        self.games.close()

    def _repr_svg_(self) -> str | None:
        return self.games.render(0, "svg") if self.games.record else None

    def _view(self) -> tuple[Array, Info]:
        games, mask = self.games, self.games.masks(np.int8)[0]
        info = {"action_mask": mask, "seat": games.seats.item(), "forfeit": games.forfeited.item()}
        return games.observe()[0], info


class NativeVectorEnv(OpponentEnv, VectorEnv):
    """The Gymnasium vector env that `gymnasium.make_vec` returns.

    All games step in one call of the batched kernels, and each opponent acts for all of its games at once.

    Args:
        game: `"das"`, `"dubh_solus"` or a registered game's name.
        num_envs: The number of games.
        autoreset_mode: `"next_step"`, `"same_step"` or `"disabled"`, by name or as an `AutoresetMode`.
        **settings: As in `SingleEnv`.
    """

    def __init__(
        self,
        game: str,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **settings: Any,
    ) -> None:
        self.games = games = SeatedGames(game, num_envs, **settings)
        self._sub_envs = SubEnvs(self)
        if not isinstance(autoreset_mode, AutoresetMode):
            modes = {name: mode for mode in AutoresetMode for name in (mode.name.lower(), mode.value.lower())}
            autoreset_mode = modes[one_of("autoreset_mode", autoreset_mode, modes)]
        if autoreset_mode is AutoresetMode.SAME_STEP and tuple(map(int, gymnasium.__version__.split(".")[:2])) < (1, 4):
            warnings.warn(
                "Under autoreset_mode same_step, the vector RecordEpisodeStatistics of this Gymnasium drops the first "
                "step of each episode after a game's first. Lengths are then one short, and episodes of one step, as "
                "most of Das's are, log a return of 0. Use next_step, or Gymnasium 1.4 or later.",
                stacklevel=2,
            )
        self.autoreset_mode, self.metadata = autoreset_mode, _METADATA | {"autoreset_mode": autoreset_mode}
        self.num_envs = games.size
        self.single_observation_space, self.single_action_space = games.observation_space, games.action_space
        self.observation_space = batch_space(games.observation_space, games.size)
        self.action_space = batch_space(games.action_space, games.size)

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Array, Info]:
        """Start new games, and return the observations and the infos.

        Args:
            seed: A list with a seed or None for each game, or `s` for the seeds `s`, `s + 1` and so on.
            options: As in `SingleEnv`, but `"state"` may be a list. `"reset_mask"` has a boolean for each game, and
                restarts only some.
        """
        active = None
        if isinstance(options, Mapping) and "reset_mask" in options:
            options = dict(options)
            active = options.pop("reset_mask")
        if active is not None and ((active := as_array(active)).shape != (self.num_envs,) or active.dtype != np.bool_):
            raise InputError(f"reset_mask must be {self.num_envs} booleans, not {active.dtype} of shape {active.shape}")
        self.games.reset(seed, options, active)
        super().reset(seed=int(seed) if np.ndim(seed) == 0 and seed is not None else None)
        return self.games.observe(), self._infos()

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, Info]:
        """Play the learner's action in each game, and the opponents' up to its next decision.

        Args:
            actions: An action id for each game.

        Returns:
            Observations, rewards, terminations, truncations and infos.
        """
        games, was_done, extra = self.games, self.games.done, {}
        if self.autoreset_mode is AutoresetMode.DISABLED and was_done.any():
            raise InputError(f"game {was_done.argmax()} is over: call reset(options={{'reset_mask': terminated}})")
        rewards = games.step(actions).astype(np.float64)
        terminated = games.done & ~was_done
        if self.autoreset_mode is AutoresetMode.SAME_STEP and terminated.any():
            final = np.full(self.num_envs, None, object)
            for index, observation in zip(np.flatnonzero(terminated), games.observe(terminated), strict=True):
                final[index] = observation
            extra = {"final_obs": final, "final_info": self._infos(terminated)}
            extra |= {f"_{key}": terminated.copy() for key in extra}
            games.reset(active=terminated)
        elif was_done.any():
            games.reset(active=was_done)
        return games.observe(), rewards, terminated, np.zeros(self.num_envs, bool), self._infos() | extra

    def action_masks(self) -> Array:
        """Return each game's legal actions as booleans.

        A finished game ignores its next action. It offers the idle one, so that a masked policy can choose.
        """
        return self.games.masks()

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Return, for each game, the result of a method or the value of an attribute.

        Args:
            name: `action_masks`, `render`, `set_opponent` or an attribute.
            *args: For the method.
            **kwargs: For the method.
        """
        if inspect.isroutine(getattr(type(self), name, None)):
            return tuple(self._sub_envs.call(name, None, *args, **kwargs))
        return tuple(value(*args, **kwargs) if callable(value) else value for value in self._sub_envs.get(name))

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """Return an attribute's value for each game.

        Args:
            name: The attribute.
        """
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Set an attribute. Of the env's own keywords, only `render_mode` can change.

        Args:
            name: The attribute.
            values: One for all games, or a list or a tuple with one for each.
        """
        if not isinstance(values, list | tuple):
            values = [values] * self.num_envs
        if len(values) != self.num_envs:
            raise InputError(f"set_attr needs a value for each of the {self.num_envs:,} games, not {len(values):,}")
        self._sub_envs.set(name, values)

    def render(self) -> Any:
        """Return a tuple with each game's rendering."""
        return tuple(self.games.render(index) for index in range(self.num_envs))

    def close_extras(self, **_: Any) -> None:
        """Close any window that rendering has opened. `close` calls it.

        Args:
            **_: Ignored.
        """
        self.games.close()

    def _infos(self, present: Array | None = None) -> Info:
        games, masks = self.games, self.games.masks(np.int8)
        values = {"action_mask": masks, "seat": games.seats.copy(), "forfeit": games.forfeited.copy()}
        flags = np.ones(self.num_envs, bool) if present is None else present
        return values | {f"_{key}": flags.copy() for key in values}
