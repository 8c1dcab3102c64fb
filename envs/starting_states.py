"""The states that a user gives a reset, as records to play on."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from ..core.checks import as_array
from ..core.errors import InputError
from ..core.jit import Array
from .game import Game
from .game_state import GameState, joined_records


def starting_records(game: Game, states: Sequence[object]) -> Array:
    records = joined_records(game, states)
    if records["over"].any():
        raise InputError("the state is of a finished game")
    return records


def batch_starting_records(game: Game, states: Any, starting: Array) -> Array:
    """A record for each game of a batch that is flagged as `starting`, or one for them all."""
    if isinstance(states, GameState):
        return starting_records(game, [states])
    if not isinstance(states, Sequence | np.ndarray) or isinstance(states, str) or getattr(states, "ndim", 1) == 0:
        raise InputError(f"states must be a GameState or a list of them, not {type(states).__name__}")
    if len(states) == game.layout.size + game.hidden_layout.size and isinstance(states[0], Real):
        return starting_records(game, [_of_row(game, states)])
    size, games = len(starting), np.flatnonzero(starting).tolist()
    if len(states) not in (size, len(games)):
        or_active = f" or for each of the {len(games):,} active ones" * (len(games) < size)
        raise InputError(f"states needs an entry for each of the {size:,} games{or_active}, not {len(states):,}")
    given = [states[index] for index in games] if len(states) == size else states
    return starting_records(
        game, [_of_row(game, each) if isinstance(each, np.ndarray | list) else each for each in given]
    )


def _of_row(game: Game, given: Any) -> GameState:
    row, size = as_array(given), game.layout.size + game.hidden_layout.size
    if row.shape != (size,):
        raise InputError(f"a row of state() has {size} numbers, not the shape {row.shape}")
    return GameState.rebuild(type(game), *np.split(row, [game.layout.size]))
