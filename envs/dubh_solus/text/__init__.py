"""A Dubh Solus observation, and what a move did, as text. Triangles are numbered as the viewer names them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ....core.jit import Array
from ...text import Seen, listed
from ..board import HEPTAGON_SIZE, STAR_SIZE, TRIANGLES, count_star_triangles
from ..cards import HAND_SIZE, SUITS
from ..record import (
    ANSWER_NO,
    ANSWER_YES,
    ANSWERING,
    ASK,
    CAPTURED,
    CONVERT,
    CONVERTED,
    DARK,
    ENDINGS,
    EVENTS,
    FARMER,
    FORFEIT,
    KINDS,
    LAND,
    LANDING,
    OVER,
    RECAPTURED,
    RETURNED,
    SIDES,
    STRAYED,
    TURNED,
)
from ..view import OBSERVATION

_LETTERS = "SGFA"
_REGIONS = (("heptagon", 0, HEPTAGON_SIZE), ("points", HEPTAGON_SIZE, STAR_SIZE), ("outer", STAR_SIZE, TRIANGLES))
_ENDING_PHRASES = dict(zip(ENDINGS, ("on the count", "outright", "by forfeit"), strict=True))


class Captions(NamedTuple):
    """The words that the text and the pictures share."""

    title: str
    turn: str  # Such as "3 of 60, seen by Dark".
    last_move: str  # Empty before the first.
    status: str


def action_name(action: int) -> str:
    if action < LAND:
        return f"pick the {KINDS[action // TRIANGLES]} on {action % TRIANGLES}"
    if action < CONVERT:
        return f"land on {action - LAND}"
    if action < ASK:
        return f"land on {action - CONVERT} and convert"
    if action < ANSWER_NO:
        return f"ask: {question_name(action - ASK)}"
    return {ANSWER_NO: "answer no", ANSWER_YES: "answer yes"}.get(action, "pass")


def describe(observation: Array, hidden: Array | None = None) -> str:
    seen = OBSERVATION.read_all(observation)
    title, turn, last_move, status = captions(seen, shows_everything=hidden is not None)
    lines = [f"{title}, turn {turn}", "S spirit, G genius, F farmer, A sailor; lower case is turned"]
    lines += [*_side(seen, 0, seen["hand"]), *_side(seen, 1, hidden), last_move, status]
    return "\n".join(filter(None, lines))


def captions(seen: Seen, shows_everything: bool) -> Captions:
    ended_by_move = seen["phase"][OVER] and not seen["ending"][FORFEIT]  # The next turn then never began.
    turn = (int(seen["turn"]) - int(ended_by_move)) // 2 + 1
    viewer = "everything shown" if shows_everything else f"seen by {_name(seen, 0)}"
    happened = [EVENTS[event] for event in np.flatnonzero(seen["last_events"])]
    if seen["last_kind"]:
        origin, target = seen["last_move"] - 1
        happened.insert(0, f"{KINDS[seen['last_kind'] - 1]} from {origin} to {target}")
    return Captions(
        "Dubh Solus, glas rules" if seen["glas"] else "Dubh Solus",
        f"{turn} of {seen['turn_limit']}, {viewer}",
        f"Last move: {', '.join(happened)}" if happened else "",
        _status(seen),
    )


def _name(seen: Seen, place: int) -> str:
    """Name the viewer (0) or its opponent (1)."""
    return SIDES[seen["seat"] ^ place].title()


def _side(seen: Seen, place: int, hand: Array | None) -> list[str]:
    counts, turned = seen["pieces"][place], np.zeros((4, TRIANGLES), int)
    if seen["seat"] ^ place == DARK:
        turned[FARMER:] = seen["turned"]
    if hand is None:
        cards = f"{seen['possible_hands'][place].sum()} possible hands"
    else:
        cards = ", ".join(f"{count} {suit}" for count, suit in zip(hand, SUITS, strict=True))
    lines = [f"{_name(seen, place)}: {cards}; star {count_star_triangles(counts)}; stops {seen['stops_left'][place]}"]

    def stack(at: int) -> str:
        own = counts[:, at] - turned[:, at]
        return f"{at}:" + "".join(_LETTERS[k] * own[k] + _LETTERS[k].lower() * turned[k, at] for k in range(4))

    rows = {region: [stack(at) for at in range(low, high) if counts[:, at].any()] for region, low, high in _REGIONS}
    rows["waiting"] = [
        _LETTERS[kind - 1] + (f"({clock})" if clock else "")
        for kind, clock in zip(seen["waiting"][place], seen["clocks"][place], strict=True)
        if kind
    ]
    rows["lost"] = [letter * count for letter, count in zip(_LETTERS, seen["lost"][place], strict=True) if count]
    rows["said"] = [
        f"[{question_name(suit * HAND_SIZE + least)} {'yes' if yes else 'no'}]"
        for (suit, least, yes), times in np.ndenumerate(seen["answers"][place])
        for _ in range(times)
    ]
    return lines + [f"  {label:9}{' '.join(entries)}" for label, entries in rows.items() if entries]


def _status(seen: Seen) -> str:
    actor = _name(seen, 1 - int(seen["to_act"]))
    if seen["phase"][OVER]:
        how = _ENDING_PHRASES[ENDINGS[seen["ending"].argmax()]]
        if seen["outcome"].max() == 1:
            return f"{_name(seen, int(seen['outcome'].argmax()))} wins {how}."
        return f"Drawn {how}."
    if seen["phase"][LANDING]:
        return f"{actor} lands the {KINDS[seen['picked_kind'] - 1]} from {seen['picked_triangle'] - 1}."
    if seen["phase"][ANSWERING]:
        return f"{actor} answers: {question_name(int(seen['question']) - 1)}"
    return f"{actor} to move."


def question_name(question: int) -> str:
    return f"at least {question % HAND_SIZE + 1} {SUITS[question // HAND_SIZE]}?"


def named(counts: Array) -> str:
    """Return the kinds that are present on a triangle without a block."""
    return listed([f"a {KINDS[kind]}" for kind in np.flatnonzero(counts)])


def blocks(pieces: Array) -> Array:
    """From counts by [..., kind, triangle], whether each triangle is a block."""
    return pieces.max(axis=-2) >= 2


def captured(was: Seen, now: Seen, place: int) -> str:
    """Return what the move of the side at `place` took, in words. Empty if it took nothing."""
    return named(was["pieces"][1 - place, :, now["last_move"][1] - 1]) if now["last_events"][CAPTURED] else ""


def consequences(was: Seen, now: Seen, place: int, owners: Sequence[str]) -> list[str]:
    """List what followed from a move. `place` is the mover's in the observations, and indexes the `owners`."""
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
