"""The errors that the command prints without a traceback, and the checks of arguments that raise them."""

import difflib
import reprlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from numbers import Real
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray


class InputError(ValueError):
    """A mistake in what the caller gave. The message names the cause."""


class IllegalActionError(InputError):
    """An action that exists, but that the mask does not offer now."""


class TrainingError(RuntimeError):
    """A run cannot go on. What it has saved is unharmed."""


class AgentError(RuntimeError):
    """An agent raised, or returned something that is not a legal action."""


class ServiceError(AgentError):
    """A language model could not be called. That is no fault of its play, so it never loses a game."""


_in_command = False  # Not a context variable, since threads must see it too.


@contextmanager
def advising_flags() -> Iterator[None]:
    """Have `advice` name flags meanwhile, as a command's messages should."""
    global _in_command
    previous, _in_command = _in_command, True
    try:
        yield
    finally:
        _in_command = previous


def advice(in_python: str, in_command: str) -> str:
    """Return the words that fit the caller: a keyword in Python, or a flag in a command."""
    return in_command if _in_command else in_python


def with_same_advice(work: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap work for another process, so that its messages there advise what they would here."""
    return partial(_call_advising_flags, work) if _in_command else work


def _call_advising_flags(work: Callable[..., Any], *arguments: Any) -> Any:
    with advising_flags():
        return work(*arguments)


def is_whole(value: object) -> TypeGuard[int]:
    return type(value) is int or (isinstance(value, int | np.integer) and not isinstance(value, bool))


def as_array(given: Any) -> NDArray[Any]:
    """Convert to an array. Ragged lists become arrays of objects, which every check of a dtype refuses."""
    try:
        return np.asarray(given)
    except ValueError:
        return np.empty(len(given), object)


def tidy_name(name: Any) -> Any:
    """Put a name in lower case, with underscores for hyphens and spaces."""
    return name.strip().lower().replace("-", "_").replace(" ", "_") if isinstance(name, str) else name


def unknown(what: str, given: object, allowed: Iterable[str]) -> InputError:
    names = list(allowed)
    nearest = difflib.get_close_matches(tidy_name(str(given)[:100]), names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"unknown {what} {reprlib.repr(given)}.{hint} Allowed: {', '.join(names) or 'none'}")


def one_of(what: str, given: object, allowed: Iterable[str]) -> str:
    names = list(allowed)
    if not isinstance(given, str) or tidy_name(given) not in names:
        raise unknown(what, given, names)
    return str(tidy_name(given))


def whole_between(what: str, given: object, low: int, high: int) -> int:
    if not is_whole(given) or not low <= given <= high:
        raise InputError(f"{what} must be a whole number from {low} to {high:,}, not {reprlib.repr(given)}")
    return int(given)


def from_0_to_1(what: str, given: object) -> float:
    if not isinstance(given, Real) or not 0 <= float(given) <= 1:
        raise InputError(f"{what} must be a number from 0 to 1, not {reprlib.repr(given)}")
    return float(given)
