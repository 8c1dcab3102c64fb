"""Users' own agents, wrapped so that they can stand wherever ours do."""

import inspect
import reprlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from ..core.errors import AgentError, InputError, ServiceError
from ..core.jit import Array
from ..core.user_code import import_object, takes_state
from ..envs.game import Game
from .base import Agent, ExactAgent
from .stateful import ExactStatefulAgent, StatefulAgent

_NAME_THE_GAME = "name das or dubh_solus by --game, or in Python by game="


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
        return self._legal(actions, observations, masks)

    def _legal(self, actions: Array, observations: Array, masks: Array) -> Array:
        for observation, mask, action in zip(observations, masks, actions, strict=True):
            if not 0 <= action < len(mask) or not mask[action]:
                raise RowError(f"agent {self.name!r} played the illegal action {action}", observation)
        return actions

    def _sound(self, probs: Array, observations: Array, masks: Array) -> Array:
        in_range = np.asarray(((probs >= 0) & (probs < np.inf)).all(axis=1))
        on_legal = np.where(masks, probs, 0).sum(axis=1, where=in_range[:, None])
        sound = (abs(on_legal - 1) < 1e-3) & (probs.sum(axis=1, where=in_range[:, None]) - on_legal < 1e-3)
        if not sound.all():
            message = f"agent {self.name!r} gave probabilities that do not sum to 1 over the legal actions"
            message += "" if in_range[sound.argmin()] else ": some are negative, infinite or NaN"
            raise RowError(message, observations[sound.argmin()])
        return probs

    def _call(self, method: Callable[[Any], Any], observations: Array, masks: Array, shape: tuple[int, ...]) -> Array:
        if self._takes_batches:
            return self._numbers(method, observations, masks, (len(masks), *shape))
        return np.array([self._numbers(method, *row, shape) for row in zip(observations, masks, strict=True)])

    def _numbers(self, method: Callable[[Any], Any], seen: Array, mask: Array, shape: tuple[int, ...]) -> Array:
        row = seen if seen.ndim == 1 else None
        result = self._guarded(method, {"observation": seen.copy(), "action_mask": mask.copy()}, row)
        if hasattr(self.inner, "initial_state") and isinstance(result, tuple) and np.ndim(result[-1]) >= mask.ndim:
            raise RowError(f"agent {self.name!r} returned a state, so its `state` argument must have no default", row)
        numbers = self._guarded(np.asarray, result, row)
        are_actions = len(shape) < mask.ndim
        if numbers.shape != shape or numbers.dtype.kind not in ("iu" if are_actions else "iuf"):
            wanted = f"{'action ids' if are_actions else 'numbers'} of shape {shape}" if shape else "an action id"
            raise RowError(f"agent {self.name!r} returned {reprlib.repr(result)}, not {wanted}", row)
        return numbers.astype(np.int64 if are_actions else np.float64)

    def _guarded(self, method: Callable[[Any], Any], argument: Any, row: Array | None) -> Any:
        try:
            return method(argument)
        except ServiceError:
            raise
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
        return self._sound(
            self._call(self.inner.probabilities, observations, masks, masks.shape[1:]), observations, masks
        )


class StatefulUserAgent(StatefulAgent, UserAgent):
    """The user's methods take `(view, state)`, and return the next state after their result."""

    def __init__(self, inner: Any, game: Game, seed: int | None = 0) -> None:
        UserAgent.__init__(self, inner, game, seed)
        self.one_game_at_a_time = False
        state = self._guarded(lambda _: np.asarray(inner.initial_state()), None, None)
        if state.dtype.kind not in "biuf" or not state.size:
            raise InputError(f"initial_state() of agent {self.name!r} must return an array of numbers, for one game")
        self._shape, self._dtype = state.shape, state.dtype
        self.blank_state = self._flattened(state, ())

    def choose_with_state(self, observations: Array, masks: Array, keys: Array, states: Array) -> Array:
        actions = self._call(self._carrying(self.inner.act, states), observations, masks, ())
        return self._legal(actions, observations, masks)

    def _carrying(self, method: Callable[[Any, Array], Any], states: Array) -> Callable[[Any], Any]:
        """`method` as a function of the view. Each call takes the next of the `states`, or all for a batch."""
        pending = iter([states] if self._takes_batches else states)

        def call(view: Any) -> Any:
            own = next(pending)
            results = method(view, own.astype(self._dtype).reshape(*own.shape[:-1], *self._shape))
            if not isinstance(results, tuple) or len(results) != 2:
                raise TypeError(f"it must return its result and its next state, not {reprlib.repr(results)}")
            own[:] = self._flattened(np.asarray(results[1]), own.shape[:-1])
            return results[0]

        return call

    def _flattened(self, state: Array, batch: tuple[int, ...]) -> Array:
        """Nothing may be lost on the way to the next call."""
        if state.shape != (*batch, *self._shape) or not np.can_cast(state.dtype, self._dtype, "same_kind"):
            raise InputError(
                f"a state must be {self._dtype} of shape {(*batch, *self._shape)}, as initial_state() sets, "
                f"not {state.dtype} of shape {state.shape}"
            )
        flat = state.astype(np.float64).reshape(*batch, -1)
        if state.dtype.kind in "iu" and (abs(flat).max() > 2**53 or (state.astype(self._dtype) != state).any()):
            raise InputError(f"the whole numbers in a state must fit in {self._dtype}, and be at most 2**53")
        return flat


class ExactStatefulUserAgent(StatefulUserAgent, ExactStatefulAgent):
    @property
    def samples_its_probabilities(self) -> bool:
        return not hasattr(self.inner, "act")

    def choose_with_state(self, observations: Array, masks: Array, keys: Array, states: Array) -> Array:
        kind = ExactStatefulAgent if self.samples_its_probabilities else StatefulUserAgent
        return kind.choose_with_state(self, observations, masks, keys, states)

    def weigh_with_state(self, observations: Array, masks: Array, states: Array) -> Array:
        probs = self._call(self._carrying(self.inner.probabilities, states), observations, masks, masks.shape[1:])
        return self._sound(probs, observations, masks)


def wrap(inner: Any, game: Game, seed: int | None) -> Agent:
    if isinstance(inner, type):
        raise InputError(f"{inner.__name__} is a class: pass an instance of it")
    methods = [method for name in ("act", "probabilities") if callable(method := getattr(inner, name, None))]
    if any(takes_state(inner, method) for method in methods):
        is_exact = callable(getattr(inner, "probabilities", None))
        return (ExactStatefulUserAgent if is_exact else StatefulUserAgent)(inner, game, seed)
    if callable(getattr(inner, "probabilities", None)):
        return ExactUserAgent(inner, game, seed)
    if hasattr(inner, "act") or callable(inner):
        return UserAgent(inner, game, seed)
    raise InputError(
        f"{reprlib.repr(inner)} is not an agent: give a name, a checkpoint, a function of the observation, "
        "or an object with act() or probabilities()"
    )


def call_factory(
    path: str, game: str | None, seed: int | None, options: Mapping[str, Any] | None, settings: dict[str, Any]
) -> Any:
    """Call a user's factory with all of `settings`, and those of the other three that it has parameters for.

    If no game is named, the factory's own default for it applies.
    """
    factory, parameters = import_object(path), dict[str, inspect.Parameter]()
    with suppress(TypeError, ValueError):  # The call then says what is wrong.
        parameters |= inspect.signature(factory).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    offered = {"game": game, "seed": seed, "game_options": dict(options or {})}
    offered = {key: value for key, value in offered.items() if takes_any or key in parameters}
    lacks_game = "game" in offered and game is None
    if lacks_game:
        del offered["game"]
        if "game" in parameters and parameters["game"].default is inspect.Parameter.empty:
            raise InputError(f"the factory {path} takes a game, so {_NAME_THE_GAME}")
    try:
        return factory(**offered, **settings)
    except Exception as error:
        failure = f"the factory {path} raised {type(error).__name__}: {error}"
        if lacks_game and ("game" not in parameters or parameters["game"].default is None):
            raise InputError(f"{failure}. It was given no game: {_NAME_THE_GAME}") from error
        raise AgentError(failure) from error
