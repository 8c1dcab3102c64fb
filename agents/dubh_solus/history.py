"""What a Dubh Solus player's observation shows of its own earlier decisions."""

import numpy as np

from ...core.jit import Array
from ...envs.dubh_solus.board import TRIANGLES
from ...envs.dubh_solus.record import ANSWER_NO, ASK, LAND, LANDING, PASS, PICK
from ...envs.dubh_solus.view import OBSERVATION
from ...envs.game import Game
from .reading import opposing_decisions


def is_first_decision(now: Array, previous_phase: Array) -> Array:
    """Return whether each observation is its player's first of a game."""
    turn, seat, picked = (OBSERVATION.read(now, name) for name in ("turn", "seat", "picked_kind"))
    return np.asarray((turn <= seat) & (picked == 0) & ~OBSERVATION.read(now, "answers").any(axis=(1, 2, 3, 4)))


def previous_actions(game: Game, before: Array, masks: Array, now: Array) -> Array:
    """Flag the actions of `masks` that lead from a player's decision `before` to its next one."""
    rows, changes, flags = np.arange(len(now)), now - before, np.zeros(masks.shape, bool)
    own, opposing = OBSERVATION.read(changes, "answers").reshape(len(now), 2, -1).swapaxes(0, 1)
    kind, origin = (OBSERVATION.read(now, name) - 1 for name in ("picked_kind", "picked_triangle"))
    actions = ANSWER_NO + own.argmax(axis=1) % 2, ASK + opposing.argmax(axis=1) // 2, PICK + kind * TRIANGLES + origin
    flags[rows, np.select([own.any(axis=1), opposing.any(axis=1), kind >= 0], actions, PASS)] = True
    # The opponent's reply may hide a landing, so each one on a triangle that either move has touched is replayed.
    is_touched = np.asarray(OBSERVATION.read(changes, "pieces").any(axis=(1, 2)))
    is_touched |= OBSERVATION.read(now, "turned").any(axis=1)  # A piece may have captured its like, and been turned.
    is_touched[rows[:, None], OBSERVATION.read(now, "last_move") - 1] = True
    is_tried = (masks[:, LAND:ASK] != 0) & np.tile(is_touched, 2)[:, : ASK - LAND]
    games, landings = np.nonzero(is_tried & (OBSERVATION.read(before, "phase")[:, LANDING, None] == 1))
    flags[games, LAND + landings] = opposing_decisions(game, before[games], LAND + landings, now[games])[1]
    return np.asarray(flags & (masks != 0))
