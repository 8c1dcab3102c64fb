"""Where each of a player's pieces could land, and to what effect, worked out from that player's view alone."""

from itertools import compress
from typing import NamedTuple

import numpy as np

from ...core.jit import Array
from ..dubh_solus.board import HEPTAGON_SIZE, TRIANGLES, count_star_triangles
from ..dubh_solus.cards import HANDS
from ..dubh_solus.movement import CAPTURES
from ..dubh_solus.record import CONVERT, KINDS, LAND, RECAPTURED, RETURNED, STRAYED
from ..dubh_solus.view import OBSERVATION
from ..game import Game
from .dubh_solus_events import blocks, named
from .guide import Move, View


class Landing(NamedTuple):
    triangle: int
    move: Move
    converting: Move | None
    captures: bool
    effects: list[str]


def landings(game: Game, view: View) -> dict[tuple[int, int], list[Landing]]:
    """By kind and triangle. A pick is public and binding, so these are tried on an imagined game."""
    observation = view["observation"]
    picks = np.flatnonzero(view["action_mask"][:LAND])
    if not len(picks):
        return {}
    # Nothing read below depends on the opposing hand, so any possible one will do.
    imagined = game.rebuild(observation, HANDS[OBSERVATION.read(observation, "possible_hands")[1].argmax()])
    picked = _after(game, imagined.repeat(len(picks)), picks)
    masks = game.observe(picked, picked["player"].copy())[1]
    rows, targets = np.nonzero(masks[:, LAND:CONVERT])
    can_convert = targets < HEPTAGON_SIZE
    can_convert[can_convert] = masks[rows[can_convert], CONVERT + targets[can_convert]]
    staying = converting = _effects(game, observation, picked[rows], LAND + targets, targets)
    if can_convert.any():
        converting = _effects(game, observation, picked[rows], np.where(can_convert, CONVERT, LAND) + targets, targets)
    opposing = OBSERVATION.read(observation, "pieces")[1].any(axis=0)
    found: dict[tuple[int, int], list[Landing]] = {}
    for index, (pick, target) in enumerate(zip(picks[rows].tolist(), targets.tolist(), strict=True)):
        landing = Landing(
            target,
            (pick, LAND + target),
            (pick, CONVERT + target) if can_convert[index] else None,
            bool(opposing[target]),
            _either_way(staying[index], converting[index]),
        )
        found.setdefault(divmod(pick, TRIANGLES), []).append(landing)
    return found


def obstacles(pieces: Array, kind: int) -> dict[int, str]:
    """The triangles on which this kind could not land from anywhere, and why."""
    reasons = {}
    for triangle in np.flatnonzero(pieces[1].any(axis=0)).tolist():
        there = pieces[1, :, triangle]
        if there.max() > 1:
            reasons[triangle] = "Nothing can land on an opposing block."
        elif safe := named(there * ~CAPTURES[kind]):
            reasons[triangle] = f"A {KINDS[kind]} cannot capture {safe}."
    return reasons


def _after(game: Game, records: Array, actions: Array) -> Array:
    game.kernels.advance(records, actions.astype(np.int64), np.ones(len(records), np.bool_))
    return records


def _effects(game: Game, observation: Array, picked: Array, actions: Array, targets: Array) -> list[list[str]]:
    """For each landing, from the position that it leads to."""
    seat, (own, opposing) = OBSERVATION.read(observation, "seat"), OBSERVATION.read(observation, "pieces")
    after = game.observe(_after(game, picked, actions), np.full(len(picked), seat))[0]
    pieces, events = OBSERVATION.read(after, "pieces")[:, 0], OBSERVATION.read(after, "last_events")
    is_target = targets[:, None] == np.arange(TRIANGLES)
    # Whether Dark's move turns a piece depends on Bright's hand, so those triangles are left out.
    is_certain = is_target | ~opposing.any(axis=0)
    gain = count_star_triangles(pieces * is_certain[:, None]) - count_star_triangles(own)
    applies = {
        "gives the piece back to Bright": events[:, STRAYED],
        "wins back a turned piece": events[:, RECAPTURED],
        "takes a star triangle": gain == 1,
        "takes two star triangles": gain == 2,
        "gives up a star triangle": gain < 0,
        "breaks up your block": (blocks(own) & ~blocks(pieces)).any(axis=1),
        "makes a block": (blocks(pieces) & ~blocks(own)).any(axis=1),
        "brings back a waiting piece": events[:, RETURNED],
    }
    captures = [[f"captures {named(there)}"] if there.any() else [] for there in opposing.T]
    by_landing = zip(targets.tolist(), np.transpose(list(applies.values())).tolist(), strict=True)
    return [[*captures[target], *compress(applies, holds)] for target, holds in by_landing]


def _either_way(staying: list[str], converting: list[str]) -> list[str]:
    only_converting = [f"{effect} only if it converts" for effect in converting if effect not in staying]
    return [effect if effect in converting else f"{effect} unless it converts" for effect in staying] + only_converting
