"""The `options` that an env's reset takes."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..core.checks import unknown
from ..core.errors import InputError
from .game import Game


class ResetOptions(NamedTuple):
    chance: Any = None  # The hands or the rolls.
    state: Any = None


def read_options(game: Game, options: Any) -> ResetOptions:
    """An unknown key only warns, since PettingZoo requires that it is tolerated."""
    if options is None:
        return ResetOptions()
    if not isinstance(options, Mapping):
        raise InputError(f"reset options must be a dict, not {type(options).__name__}")
    known = (game.chance_option, "state")
    for key in options:
        if key not in known:
            warnings.warn(f"Ignoring the {unknown('reset option', key, known)}", stacklevel=1)
    chance, state = map(options.get, known)
    if chance is not None and state is not None:
        raise InputError(f"give state or {game.chance_option}, not both: a state brings its own")
    return ResetOptions(chance, state)
