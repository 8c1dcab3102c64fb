"""What followed from a move in Dubh Solus, read off one player's observations before and after it."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...core.jit import Array
from ..dubh_solus.board import HEPTAGON_SIZE
from ..dubh_solus.record import CAPTURED, CONVERTED, FARMER, KINDS, RECAPTURED, RETURNED, STRAYED, TURNED
from .guide import Seen, listed


def named(counts: Array) -> str:
    """The kinds that are present on a triangle without a block."""
    return listed([f"a {KINDS[kind]}" for kind in np.flatnonzero(counts)])


def blocks(pieces: Array) -> Array:
    """From counts by [..., kind, triangle], whether each triangle is a block."""
    return pieces.max(axis=-2) >= 2


def captured(was: Seen, now: Seen, place: int) -> str:
    """What the move of the side at `place` took, in words. Empty if it took nothing."""
    return named(was["pieces"][1 - place, :, now["last_move"][1] - 1]) if now["last_events"][CAPTURED] else ""


def consequences(was: Seen, now: Seen, place: int, owners: Sequence[str]) -> list[str]:
    """A sentence for each. `place` is the mover's in the observations, and `owners` are possessives in that order."""
    events, owner, other = now["last_events"], owners[place], owners[1 - place]
    arrived = now["pieces"] - was["pieces"]
    kind, (origin, target) = int(now["last_kind"]) - 1, now["last_move"] - 1
    if now["last_kind"]:  # Leave out the move itself, since another piece can come to either end of it.
        arrived[place, kind, origin] += 1
        arrived[place ^ events[STRAYED], kind - FARMER * events[CONVERTED], target] -= 1
        arrived[1 - place, :, target] += was["pieces"][1 - place, :, target]
    turned = np.argwhere(arrived[1 - place] < 0).tolist() if events[TURNED] else []

    lines = [f"The turned {KINDS[kind]} is Bright's again, on {target}."] if events[STRAYED] else []
    if events[RECAPTURED]:
        lines += _recaptured(was["turned"][:, target], arrived[place])
    for each, home in np.argwhere(arrived[place] > 0).tolist():
        if events[RETURNED] and home >= HEPTAGON_SIZE and [each, home] not in turned:
            lines.append(f"{owner} waiting {KINDS[each]} came back on {home}.")
    lines += [f"{other} {KINDS[each]} on {at} was alone and stuck, and turned to Dark." for each, at in turned]
    lost = np.flatnonzero(now["lost"][place] > was["lost"][place])
    lines += [f"{owner} waiting {KINDS[each]} ran out of time, and is lost for good." for each in lost]
    return lines + list(_changed_blocks(was["pieces"], now["pieces"], owners))


def _recaptured(turned_there: Array, arrived: Array) -> Iterator[str]:
    for kind in (FARMER + np.flatnonzero(turned_there)).tolist():
        places = np.flatnonzero(arrived[kind, :HEPTAGON_SIZE])
        where = f", on {places[0]}" if len(places) else ", and waits in line, since Dark holds the whole heptagon"
        yield f"The turned {KINDS[kind]} is Bright's again{where}."


def _changed_blocks(before: Array, after: Array, owners: Sequence[str]) -> Iterator[str]:
    for owner, was, now in zip(owners, blocks(before), blocks(after), strict=True):
        yield from (f"{owner} block on {triangle} is broken." for triangle in np.flatnonzero(was & ~now))
        yield from (f"{owner} pieces on {triangle} are now a block." for triangle in np.flatnonzero(now & ~was))
