"""What a Das player's observation shows of its own earlier decisions."""

import numpy as np

from ...core.jit import Array
from ...envs.das.rules import CHOOSE_PATRON, CHOOSING, LAYING, LAYOUTS, WAIT
from ...envs.das.view import OBSERVATION, SERIES_OBSERVATION, layout_of
from ...envs.game import Game


def is_first_decision(now: Array, previous_phase: Array) -> Array:
    """Return whether each observation is its player's first of a game, or of a series."""
    follows_wild = (previous_phase == CHOOSING) & (OBSERVATION.read(now, "phase")[:, LAYING] == 1)
    is_later = layout_of(now) is SERIES_OBSERVATION and SERIES_OBSERVATION.read(now, "games_played") > 0
    return np.asarray(~(follows_wild | is_later))


def previous_actions(game: Game, before: Array, masks: Array, now: Array) -> Array:
    """Flag the actions of `masks` that lead from a player's decision `before` to its next one."""
    flags = np.zeros(masks.shape, bool)
    flags[:, CHOOSE_PATRON:WAIT] = OBSERVATION.read(now, "patrons")[:, 0]
    if layout_of(now) is SERIES_OBSERVATION:
        flags[:, :CHOOSE_PATRON] = (SERIES_OBSERVATION.read(now, "earlier_tiles")[:, 0, :1] == LAYOUTS).all(axis=2)
    return np.asarray(flags & (masks != 0))
