"""How a batch's games start, other than from the opening: from the user's chance or states, or staggered."""

import reprlib
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from ..core.errors import InputError, as_array, is_whole
from ..core.jit import Array, kernel
from ..core.rng import below, branch
from .game import Game
from .game_state import GameState, as_bytes, as_observed, contrast, read_options, starting_records

MAX_STAGGER = 100_000


def set_up(game: Game, records: Array, starting: Array, chance: Any, states: Any, options: Any) -> None:
    """Put the hands, rolls, states or options of a reset into the freshly started `records` that are `starting`."""
    if chance is not None and states is not None:
        raise InputError(f"give states or {game.chance_option}, not both: a state brings its own")
    own_chance = records["chance"].copy()
    if chance is not None:
        game.fix_chance(records, chance)
    if states is not None:
        as_bytes(records)[starting] = as_bytes(_records_of(game, states, starting))
    if options is not None:
        if chance is not None or states is not None:
            raise InputError(f"with options, give states and {game.chance_option} inside them")
        if not isinstance(options, Sequence) or len(options) != len(records):
            raise InputError(f"options must be a list with a dict for each of the {len(records):,} games")
        for index in np.flatnonzero(starting).tolist():
            chance, state = read_options(game, options[index])
            if chance is not None:
                game.fix_chance(records[index : index + 1], chance)
            if state is not None:
                as_bytes(records)[index] = as_bytes(starting_records(game, [state]))
    records["chance"] = own_chance


def _records_of(game: Game, states: Any, starting: Array) -> Array:
    """Return a record for each game of a batch that is flagged as `starting`, or one for them all."""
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
    observation, hidden = row[: game.layout.size], row[game.layout.size :]
    if (observed := game.of_observation(observation)).options != as_observed(game).options:
        theirs, ours = contrast(observed, as_observed(game))
        raise InputError(f"a row of state() shows {theirs}, but the batch's would show {ours}")
    return GameState.rebuild_for(game, observation, hidden)


@kernel
def random_actions(masks: Array, seats: Array, keys: Array, played: int) -> Array:
    """Draw a legal action in each game, as the agent `random` would at its call number `played`."""
    actions = np.zeros(len(masks), np.int64)
    for row in range(len(masks)):
        key = branch(branch(branch(branch(keys[row], played), row), seats[row]), 0)
        skipped = below(key, masks[row].sum())
        for action in range(masks.shape[1]):
            skipped -= masks[row, action]
            if skipped < 0:
                actions[row] = action
                break
    return actions


def checked_stagger(given: Any, autoreset: bool) -> bool | int:
    if isinstance(given, bool | np.bool_) or (is_whole(given) and given == 0):
        return bool(given)
    if not is_whole(given) or not 2 <= given <= MAX_STAGGER:
        raise InputError(
            f"stagger must be True, False or a number of steps from 2 to {MAX_STAGGER:,}, not {reprlib.repr(given)}"
        )
    if not autoreset:
        raise InputError(f"a game may end within stagger={given} steps, so that needs autoreset: give stagger=True")
    return int(given)
