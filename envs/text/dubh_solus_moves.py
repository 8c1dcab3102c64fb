"""Where each of a player's pieces could land, and to what effect, worked out from that player's view alone."""

from typing import NamedTuple

import numpy as np

from ...core.jit import Array
from ..dubh_solus.board import HEPTAGON_SIZE, STAR_SIZE, TRIANGLES
from ..dubh_solus.cards import HANDS
from ..dubh_solus.movement import CAPTURES
from ..dubh_solus.record import CONVERT, KINDS, LAND, RETURNED, STRAYED
from ..dubh_solus.view import OBSERVATION
from ..game import Game
from .guide import Move, View, listed


class Landing(NamedTuple):
    triangle: int
    move: Move
    converting: Move | None
    captures: bool
    effects: list[str]


def named(counts: Array) -> str:
    """The kinds that are present on a triangle without a block."""
    return listed([f"a {KINDS[kind]}" for kind in np.flatnonzero(counts)])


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
    events = _after(game, picked[rows], LAND + targets)["events"]
    pieces = OBSERVATION.read(observation, "pieces")
    found: dict[tuple[int, int], list[Landing]] = {}
    for row, target, happened in zip(rows.tolist(), targets.tolist(), events.tolist(), strict=True):
        pick = int(picks[row])
        kind, origin = divmod(pick, TRIANGLES)
        converts = target < HEPTAGON_SIZE and masks[row, CONVERT + target]
        landing = Landing(
            target,
            (pick, LAND + target),
            (pick, CONVERT + target) if converts else None,
            bool(pieces[1, :, target].any()),
            _effects(pieces[:, :, target], kind, target, happened),
        )
        found.setdefault((kind, origin), []).append(landing)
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


def _effects(there: Array, kind: int, target: int, events: int) -> list[str]:
    if events >> STRAYED & 1:
        return ["gives the piece back to Bright"]
    applies = {
        f"captures {named(there[1])}": there[1].any(),
        "takes a star triangle": target < STAR_SIZE and not there[0].any(),
        "makes a block": there[0, kind] == 1,
        "brings back a waiting piece": events >> RETURNED & 1,
    }
    return [effect for effect, holds in applies.items() if holds]
