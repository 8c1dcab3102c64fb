"""Users' own agents, wrapped so that they can stand wherever ours do."""

import inspect
import reprlib
from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.errors import AgentError, InputError
from ..core.jit import Array
from ..core.user_code import import_object
from ..envs.game import Game
from .base import Agent, ExactAgent


class RowError(AgentError):
    """An agent's fault on one observation, which lets a caller find the game that shows it."""

    def __init__(self, message: str, observation: Array | None = None) -> None:
        super().__init__(message)
        self.observation = observation


def name_of(agent: object) -> str:
    name = getattr(agent, "name", None)
    return name if isinstance(name, str) and name else getattr(agent, "__name__", type(agent).__name__)


class UserAgent(Agent):
    """Calls the user's `act` one observation at a time, unless the object says `batched = True`."""

    def __init__(self, inner: Any, game: Game, seed: int | None = 0) -> None:
        super().__init__(game, seed)
        self.inner = inner
        self.name = name_of(inner)
        self._takes_batches = getattr(inner, "batched", False) is True
        self.one_game_at_a_time = hasattr(inner, "reset") and not self._takes_batches

    @property
    def unwrapped(self) -> object:
        return self.inner

    def reset(self, seed: int | None = None) -> None:
        super().reset(seed)
        if hasattr(self.inner, "reset"):
            self._guarded(self.inner.reset, seed, None)

    def choose(self, observations: Array, masks: Array, keys: Array) -> Array:
        actions = self._call(getattr(self.inner, "act", self.inner), observations, masks, ())
        for observation, mask, action in zip(observations, masks, actions, strict=True):
            if not 0 <= action < len(mask) or not mask[action]:
                raise RowError(f"agent {self.name!r} played the illegal action {action}", observation)
        return actions

    def _call(self, method: Callable[[Any], Any], observations: Array, masks: Array, shape: tuple[int, ...]) -> Array:
        if self._takes_batches:
            return self._numbers(method, observations, masks, (len(masks), *shape))
        return np.array([self._numbers(method, *row, shape) for row in zip(observations, masks, strict=True)])

    def _numbers(self, method: Callable[[Any], Any], seen: Array, mask: Array, shape: tuple[int, ...]) -> Array:
        row = seen if seen.ndim == 1 else None
        result = self._guarded(method, {"observation": seen.copy(), "action_mask": mask.copy()}, row)
        numbers = self._guarded(np.asarray, result, row)
        are_actions = len(shape) < mask.ndim
        if numbers.shape != shape or numbers.dtype.kind not in ("iu" if are_actions else "iuf"):
            wanted = f"{'action ids' if are_actions else 'numbers'} of shape {shape}" if shape else "an action id"
            raise RowError(f"agent {self.name!r} returned {reprlib.repr(result)}, not {wanted}", row)
        return numbers.astype(np.int64 if are_actions else np.float64)

    def _guarded(self, method: Callable[[Any], Any], argument: Any, row: Array | None) -> Any:
        try:
            return method(argument)
        except Exception as error:
            raise RowError(f"agent {self.name!r} raised {type(error).__name__}: {error}", row) from error


class ExactUserAgent(UserAgent, ExactAgent):
    def choose(self, observations: Array, masks: Array, keys: Array) -> Array:
        kind = ExactAgent if self.samples_its_probabilities else UserAgent
        return kind.choose(self, observations, masks, keys)

    @property
    def samples_its_probabilities(self) -> bool:
        return not hasattr(self.inner, "act")

    def weigh(self, observations: Array, masks: Array) -> Array:
        probs = self._call(self.inner.probabilities, observations, masks, masks.shape[1:])
        in_range = np.asarray(((probs >= 0) & (probs < np.inf)).all(axis=1))
        on_legal = np.where(masks, probs, 0).sum(axis=1, where=in_range[:, None])
        sound = (abs(on_legal - 1) < 1e-3) & (probs.sum(axis=1, where=in_range[:, None]) - on_legal < 1e-3)
        if not sound.all():
            message = f"agent {self.name!r} gave probabilities that do not sum to 1 over the legal actions"
            message += "" if in_range[sound.argmin()] else ": some are negative, infinite or NaN"
            raise RowError(message, observations[sound.argmin()])
        return probs


def wrap(inner: Any, game: Game, seed: int | None) -> Agent:
    if isinstance(inner, type):
        raise InputError(f"{inner.__name__} is a class: pass an instance of it")
    if callable(getattr(inner, "probabilities", None)):
        return ExactUserAgent(inner, game, seed)
    if hasattr(inner, "act") or callable(inner):
        return UserAgent(inner, game, seed)
    raise InputError(
        f"{reprlib.repr(inner)} is not an agent: give a name, a checkpoint, a function of the observation, "
        "or an object with act() or probabilities()"
    )


def call_factory(path: str, offered: dict[str, Any], settings: dict[str, Any]) -> Any:
    """Call a user's factory with all of `settings`, and those of `offered` that it has parameters for."""
    factory = import_object(path)
    try:
        parameters = inspect.signature(factory).parameters
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
        return factory(**{key: value for key, value in offered.items() if takes_any or key in parameters}, **settings)
    except Exception as error:
        raise AgentError(f"the factory {path} raised {type(error).__name__}: {error}") from error
