"""The actions between two of a player's own decisions, worked out from its observations."""

from typing import NamedTuple

import numpy as np

from ...core.jit import Array
from ...envs.dubh_solus.board import AS_SEEN, TRIANGLES
from ...envs.dubh_solus.record import (
    ANSWER_NO,
    ANSWERING,
    ASK,
    CONVERT,
    CONVERTED,
    DARK,
    LAND,
    LANDING,
    OVER,
    PASS,
    PICK,
    PICKING,
)
from ...envs.dubh_solus.view import OBSERVATION
from .inference import after_actions

_LONGEST_REPLY = 2  # A pick and a landing. After a question or an answer it is the player's turn again.


class Decisions(NamedTuple):
    """One decision of the opponent's in each of some games."""

    games: Array
    observations: Array  # The player's own, at that moment.
    actions: Array


def opposing_decisions(before: Array, chosen: Array, now: Array) -> tuple[list[Decisions], Array]:
    """Those since the player chose `chosen`, if it was to act `before`. Also returns where they lead to `now`."""
    seen, found = before.copy(), []
    if len(games := np.flatnonzero(_read(seen, "to_act"))):
        seen[games] = after_actions(seen[games], _own_actions(seen[games], chosen[games], now[games]), now[games])
    for _ in range(_LONGEST_REPLY):
        if len(games := np.flatnonzero((_read(seen, "to_act") == 0) & ~_in_phase(seen, OVER))):
            found.append(Decisions(games, seen[games], _opposing_actions(seen[games], now[games])))
            seen[games] = after_actions(seen[games], found[-1].actions, now[games])
    return found, (seen == now).all(axis=1)


def _own_actions(before: Array, chosen: Array, now: Array) -> Array:
    """A wrapper may have asked or answered in the player's place, so its talk is read from the record."""
    has_asked = _in_phase(before, PICKING) & (_read(now, "asked") > 0) & (_read(now, "turn") == _read(before, "turn"))
    has_asked &= _in_phase(now, PICKING)
    talk = np.where(has_asked, ASK + _new_answers(before, now, 1) // 2, chosen)
    return np.where(_in_phase(before, ANSWERING), ANSWER_NO + _new_answers(before, now, 0) % 2, talk)


def _opposing_actions(before: Array, now: Array) -> Array:
    kind = _read(now, "last_kind") - 1
    origin, target = AS_SEEN[DARK, _read(now, "last_move") - 1].T  # Each side sees the other's board in a mirror.
    landing = np.where(_read(now, "last_events")[:, CONVERTED], CONVERT, LAND) + target
    return np.select(
        [_in_phase(before, ANSWERING), _in_phase(now, ANSWERING), kind < 0, _in_phase(before, LANDING)],
        [ANSWER_NO + _new_answers(before, now, 1) % 2, ASK + _read(now, "question") - 1, PASS, landing.clip(max=PASS)],
        PICK + kind * TRIANGLES + origin,
    )


def _new_answers(before: Array, now: Array, place: int) -> Array:
    """That of the player (0) or its opponent (1), as 2 * question + yes."""
    return (_read(now, "answers") - _read(before, "answers"))[:, place].reshape(len(now), -1).argmax(axis=1)


def _in_phase(observations: Array, phase: int) -> Array:
    return np.asarray(_read(observations, "phase")[:, phase] == 1)


def _read(observations: Array, field: str) -> Array:
    return OBSERVATION.read(observations, field).astype(np.int64)
