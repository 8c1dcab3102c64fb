"""The adapter from a user's function or object to the agent contract."""

import inspect
import reprlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from ..core.errors import AgentError, InputError, ServiceError, advice
from ..core.jit import Array, kernel
from ..core.user_code import import_object, takes_state
from ..envs.game import Game
from .base import Agent, StatefulAgent, View, object_state


class UnnamedGameError(InputError):
    """An agent needs its game to be named, since it does not settle it."""


class RowError(AgentError):
    """An agent's fault in a batch. Its random key names the row through any wrappers, and a caller sets `row` by it."""

    row: int | None = None

    def __init__(self, message: str, key: Any = None) -> None:
        super().__init__(message)
        self.key = key


@contextmanager
def blaming(agent: Agent, key: Any = None) -> Iterator[None]:
    """Raise what goes wrong in the block as the agent's fault, unless a service has failed."""
    try:
        yield
    except ServiceError:
        raise
    except Exception as cause:
        raise RowError(f"agent {agent.name!r} raised {type(cause).__name__}: {cause}", key) from cause


def check_legal(agent: Agent, actions: Array, masks: Array, keys: Array, fault: str | None = None) -> None:
    ids = actions.astype(np.int64, casting="same_kind").reshape(len(masks))
    if (row := _first_illegal(masks, ids)) >= 0:
        fault = fault or f"played the illegal action {actions[row]}"
        raise RowError(f"agent {agent.name!r} {fault}", keys[row])


@kernel
def _first_illegal(masks: Array, actions: Array) -> int:
    for row, action in enumerate(actions):
        if not (0 <= action < masks.shape[1] and masks[row, action]):
            return row
    return -1


def name_of(agent: object) -> str:
    name = getattr(agent, "name", None)
    return name if isinstance(name, str) and name else getattr(agent, "__name__", type(agent).__name__)


def has_public_calls(given: object) -> bool:
    """Whether it has `act` or `probabilities`, which make it a user's agent whatever else it is."""
    return hasattr(given, "act") or hasattr(given, "probabilities")


def overrides_public_calls(agent: Agent) -> bool:
    """Whether a user has replaced `act` or `probabilities`, which `decide_batch` would pass by."""
    kinds = [kind for kind in type(agent).__mro__ if not kind.__module__.startswith("dasolus.agents.")]
    return any(name in vars(owner) for owner in (agent, *kinds) for name in ("act", "probabilities"))


class UserAgent(StatefulAgent):
    """A user's function, or object with `act` or `probabilities`. It gets one view at a time, unless it is `batched`.

    What the object gives as `initial_state` is flattened into the state. One with `reset` is itself the state.
    """

    def __init__(self, inner: Any, game: Game, seed: int | None = 0) -> None:
        if isinstance(inner, type):
            raise InputError(f"{inner.__name__} is a class: pass an instance of it")
        methods = {name: method for name in ("act", "probabilities") if callable(method := getattr(inner, name, None))}
        if not methods and not callable(inner):
            raise InputError(
                f"{reprlib.repr(inner)} is not an agent: give a name, a checkpoint, a function of the observation, "
                "an object with act() or probabilities(), or a dict of those to weights"
            )
        super().__init__(game, seed)
        self.inner, self.name, self.has_probabilities = inner, name_of(inner), "probabilities" in methods
        self._acts_by = "act" if "act" in methods else None if methods else "__call__"
        self._takes_batches, self.is_built_in = getattr(inner, "batched", False) is True, False
        self._first_state: Array | None = None  # As the object gave it.
        is_subclass = isinstance(inner, Agent)
        if is_subclass:  # Its `super().act` then draws from the keys of the call.
            self.key_stream = inner.key_stream
        if any(takes_state(inner, method) for method in methods.values()) or (is_subclass and inner.has_memory):
            with blaming(self):
                self._first_state = first = np.asarray(inner.initial_state())
            if first.dtype.kind not in "biuf" or not (first.size or is_subclass):
                raise InputError(
                    f"initial_state() of agent {self.name!r} must return an array of numbers, for one game"
                )
            self.blank_state = _flattened(first, first, ())
        elif hasattr(inner, "reset") and not self._takes_batches:
            self.blank_state = object_state(inner)

    def __getattr__(self, name: str) -> Any:
        """Keep the further members of a subclass of `Agent` within reach."""
        if name.startswith("_") or not isinstance(inner := vars(self).get("inner"), Agent):
            raise AttributeError(f"the agent has no {name}")
        return getattr(inner, name)

    @property
    def unwrapped(self) -> object:
        return self.inner

    @property
    def samples_its_probabilities(self) -> bool:
        return self._acts_by is None

    def in_seat(self, seat: int) -> Agent:
        other = self.inner.in_seat(seat) if isinstance(self.inner, Agent) else self.inner
        return self if other is self.inner else other

    def reset(self, seed: int | None = None) -> None:
        super().reset(seed)
        if hasattr(self.inner, "reset"):
            with blaming(self):
                self.inner.reset(seed)

    def decide_batch(self, observations: Array, masks: Array, states: Array, keys: Array | None) -> tuple[Array, Array]:
        method = "probabilities" if keys is None or self._acts_by is None else self._acts_by
        results = masks.astype(np.float64) if method == "probabilities" else masks.argmax(axis=1)
        rows, states = np.flatnonzero(self.has_memory | (np.count_nonzero(masks, axis=1) > 1)), states.copy()
        for part in [rows] if self._takes_batches and len(rows) else rows:
            call = getattr(states[part, 0] if self.one_game_at_a_time else self.inner, method)
            view = {"observation": observations[part].copy(), "action_mask": masks[part].copy()}
            self.key_stream.given = None if keys is None else keys[part]
            key = None if self._takes_batches else self.key_stream.given
            try:
                with blaming(self, key):
                    if self._first_state is None:
                        result = call(view)
                    else:
                        result, states[part] = _call_with_state(call, view, states[part], self._first_state)
            finally:
                self.key_stream.given = None
            results[part] = self._checked(result, results[part], key)
        if method == "probabilities":
            self._check_probabilities(results, masks, keys)
            return self.from_weights(results, masks, keys), states
        if keys is not None and not isinstance(self.inner, Agent):  # A subclass of `ChatAgent` forfeits that way.
            check_legal(self, results, masks, keys)
        return results, states

    def _checked(self, result: Any, like: Array, key: Any) -> Array:
        """Return a user's result as an array, if it has the shape and the kind of numbers of `like`."""
        with blaming(self, key):
            ends_in_state = isinstance(result, tuple) and np.ndim(result[-1]) > int(self._takes_batches)
            if ends_in_state and hasattr(self.inner, "initial_state"):
                raise TypeError("it returned a state, so its `state` argument must have no default")
            numbers = np.asarray(result)
        kinds, what = ("iuf", "numbers") if like.dtype == float else ("iu", "action ids")
        if numbers.shape != like.shape or numbers.dtype.kind not in kinds:
            wanted = f"{what} of shape {like.shape}" if like.shape else "an action id"
            raise RowError(f"agent {self.name!r} returned {reprlib.repr(result)}, not {wanted}", key)
        return numbers.astype(like.dtype)

    def _check_probabilities(self, probs: Array, masks: Array, keys: Array | None) -> None:
        in_range = np.asarray(((probs >= 0) & (probs < np.inf)).all(axis=1))
        on_legal = np.where(masks, probs, 0).sum(axis=1, where=in_range[:, None])
        sound = (abs(on_legal - 1) < 1e-3) & (probs.sum(axis=1, where=in_range[:, None]) - on_legal < 1e-3)
        if not sound.all():
            message = f"agent {self.name!r} gave probabilities that do not sum to 1 over the legal actions"
            message += "" if in_range[sound.argmin()] else ": some are negative, infinite or NaN"
            raise RowError(message, None if keys is None else keys[sound.argmin()])


def _call_with_state(call: Any, view: View, state: Array, first: Array) -> tuple[Any, Array]:
    pair = call(view, state.astype(first.dtype).reshape((*state.shape[:-1], *first.shape)))
    if not isinstance(pair, tuple) or len(pair) != 2:
        raise TypeError(f"it must return its result and its next state, not {reprlib.repr(pair)}")
    return pair[0], _flattened(np.asarray(pair[1]), first, state.shape[:-1])


def _flattened(state: Array, first: Array, batch: tuple[int, ...]) -> Array:
    """Return a user's state as floats, and refuse one that would not come back from them as it was."""
    if state.shape != (*batch, *first.shape) or not np.can_cast(state.dtype, first.dtype, "same_kind"):
        raise InputError(
            f"a state must be {first.dtype} of shape {(*batch, *first.shape)}, as initial_state() sets, "
            f"not {state.dtype} of shape {state.shape}"
        )
    flat = state.astype(np.float64).reshape(*batch, first.size)
    if state.dtype.kind in "iu" and (abs(flat).max() > 2**53 or (state.astype(first.dtype) != state).any()):
        raise InputError(f"the whole numbers in a state must fit in {first.dtype}, and be at most 2**53")
    return flat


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
    lacks_game, remedy = "game" in offered and game is None, f"name das or dubh_solus by {advice('game=', '--game')}"
    if lacks_game:
        del offered["game"]
        if "game" in parameters and parameters["game"].default is inspect.Parameter.empty:
            raise UnnamedGameError(f"the factory {path} takes a game, so {remedy}")
    try:
        return factory(**offered, **settings)
    except Exception as error:
        failure = f"the factory {path} raised {type(error).__name__}: {error}"
        if lacks_game and ("game" not in parameters or parameters["game"].default is None):
            raise UnnamedGameError(f"{failure}. It was given no game: {remedy}") from error
        raise AgentError(failure) from error
