"""Attributes and methods by sub-env, as Gymnasium and SB3 ask for them, for vector envs that hold no sub-envs."""

import inspect
import reprlib
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..core.errors import InputError
from .batched import BatchedGames
from .seated import SeatedGames

_KEYWORDS = {name for kind in (BatchedGames, SeatedGames) for name in inspect.signature(kind).parameters}
_FIXED = (_KEYWORDS - {"options", "settings", "size"}) | {"autoreset_mode", "observation_space", "action_space"}


class SubEnvs:
    """`indices` is None for all sub-envs, one index, or several."""

    def __init__(self, env: Any, games: BatchedGames) -> None:
        self._env, self._games = env, games
        self._own: dict[str, dict[int, Any]] = {}  # The values that were set for some sub-envs only.

    def rows(self, indices: Any = None) -> list[int]:
        every = range(self._games.size)
        if indices is None:
            return list(every)
        try:
            return [every[index] for index in (indices if np.iterable(indices) else [indices])]
        except (IndexError, TypeError):
            raise InputError(f"indices must be from 0 to {every[-1]}, not {reprlib.repr(indices)}") from None

    def get(self, name: str, indices: Any = None) -> list[Any]:
        rows, own = self.rows(indices), self._own.get(name, {})
        if name in ("action_masks", "render"):
            return [partial(self._call_one, name, row) for row in rows]
        source = self._games if name in ("observation_space", "action_space") else self._env
        return [own[row] if row in own else getattr(source, name) for row in rows]

    def set(self, name: str, values: Sequence[Any], indices: Any = None) -> None:
        """`values` has one for each of the `indices`."""
        by_row = dict(zip(self.rows(indices), values, strict=True))
        is_alike = len(by_row) == self._games.size and all(value is values[0] for value in values)
        if name == "render_mode":
            if len(by_row) < self._games.size or any(value != values[0] for value in values):
                raise InputError("render_mode is the same for all games")
            self._env.render_mode = values[0]
        elif name in _FIXED or name in self._games.game.all_option_values():
            remedy = "call set_opponent" if name == "opponent" else "make another env"
            raise InputError(f"setting {name} would change nothing: {remedy}")
        elif is_alike:
            setattr(self._env, name, values[0])
            self._own.pop(name, None)
        else:
            self._own.setdefault(name, {}).update(by_row)

    def call(self, name: str, indices: Any, /, *args: Any, **kwargs: Any) -> list[Any]:
        rows = self.rows(indices)
        if name == "action_masks":
            return list(self._env.action_masks(*args, **kwargs)[slice(None) if indices is None else rows])
        if name == "render":
            return [self._games.render(row, *args, **kwargs) for row in rows]
        if name != "set_opponent":
            raise AttributeError(f"the games offer action_masks, render and set_opponent, not {name}")
        if len(set(rows)) != self._games.size:
            raise InputError("set_opponent applies to all games: give a weighted pool to mix opponents")
        self._env.set_opponent(*args, **kwargs)
        return [None] * len(rows)

    def _call_one(self, name: str, row: int) -> Any:
        return self.call(name, row)[0]
