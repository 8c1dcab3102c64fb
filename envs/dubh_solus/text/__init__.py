"""A Dubh Solus observation, and what a move did, as text. Triangles are numbered as the viewer names them."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ....core.jit import Array
from ...game import Game
from ...guide import Seen, counted, listed
from ..board import HEPTAGON_SIZE, STAR_SIZE, TRIANGLES, count_star_triangles
from ..cards import HAND_SIZE, HANDS, SUITS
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
from .terms import Terms

MOST_HANDS_LISTED = 20
_LETTERS = "SGFA"
_REGIONS = (("heptagon", 0, HEPTAGON_SIZE), ("points", HEPTAGON_SIZE, STAR_SIZE), ("outer", STAR_SIZE, TRIANGLES))
_ENDING_PHRASES = dict(zip(ENDINGS, ("on the count", "outright", "by forfeit"), strict=True))


class Captions(NamedTuple):
    """The words that the text and the pictures share."""

    title: str
    turn: str  # Such as "3 of 60, seen by Dark".
    last_move: str  # Empty before the first.
    status: str
    payment: str  # For lies. Empty until the end, and where they cost nothing.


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


def read(observation: Array, game: Game | None) -> tuple[Seen, Terms]:
    """Return an observation's fields, and the options that it does not show."""
    seen = OBSERVATION.read_all(observation)
    return seen, Terms.of_view(seen) if game is None else Terms.of_game(game)


def describe(observation: Array, hidden: Array | None = None, game: Game | None = None) -> str:
    return "\n".join(position_lines(*read(observation, game), hidden))


def position_lines(seen: Seen, terms: Terms, hidden: Array | None = None) -> list[str]:
    title, turn, last_move, status, payment = captions(seen, terms, hidden)
    lines = [f"{title}, turn {turn}", "S spirit, G genius, F farmer, A sailor; lower case is turned"]
    lines += [*_side(seen, terms, 0, seen["hand"]), *_side(seen, terms, 1, hidden)]
    return list(filter(None, [*lines, last_move, f"{status} {payment}".rstrip()]))


def captions(seen: Seen, terms: Terms, hidden: Array | None) -> Captions:
    ended_by_move = seen["phase"][OVER] and not seen["ending"][FORFEIT]  # The next turn then never began.
    turn = (int(seen["turn"]) - int(ended_by_move)) // 2 + 1
    viewer = "everything shown" if hidden is not None else f"seen by {_name(seen, 0)}"
    happened = [EVENTS[event] for event in np.flatnonzero(seen["last_events"])]
    if seen["last_kind"]:
        origin, target = seen["last_move"] - 1
        happened.insert(0, f"{KINDS[seen['last_kind'] - 1]} from {origin} to {target}")
    title = "Dubh Solus, glas rules" if seen["glas"] else "Dubh Solus"
    return Captions(
        f"{title}, a lie costs {terms.lie_cost:g}" if terms.lie_cost else title,
        f"{turn} of {seen['turn_limit']}, {viewer}",
        f"Last move: {', '.join(happened)}" if happened else "",
        _status(seen),
        payment(seen, terms, hidden),
    )


def false_answers(answers: Array, hand: Array) -> Array:
    """From one side's answers by [suit, n - 1, no or yes], keep those that are false for its hand."""
    return answers * ((hand[:, None] > np.arange(HAND_SIZE))[..., None] != (False, True))


def lies_paid_for(seen: Seen, terms: Terms, hidden: Array | None) -> int | None:
    """Count Dark's lies, if the game is over, they have a cost, and Dark's hand is known."""
    place = seen["seat"] ^ DARK
    if not (terms.lie_cost and seen["phase"][OVER]) or (hand := hidden if place else seen["hand"]) is None:
        return None
    return int(false_answers(seen["answers"][place], hand).sum())


def payment(seen: Seen, terms: Terms, hidden: Array | None) -> str:
    if (lies := lies_paid_for(seen, terms, hidden)) is None or not terms.lie_cost:
        return ""
    return f"Dark pays {lies * terms.lie_cost:g} for {counted(lies, 'lie')}." if lies else "Dark told no lie."


def hand_name(hand: Array | Sequence[int]) -> str:
    return "/".join(map(str, hand))


def cards_of(hand: Array) -> str:
    return ", ".join(f"{count} {suit}" for count, suit in zip(hand, SUITS, strict=True))


def hands_to_list(seen: Seen, terms: Terms, place: int) -> Array:
    """Return one side's possible hands, in a small game that goes on and if they are few. Otherwise none."""
    hands = HANDS[seen["possible_hands"][place] > 0]
    return hands if terms.is_small and len(hands) <= MOST_HANDS_LISTED and not seen["phase"][OVER] else hands[:0]


def questions_to_list(seen: Seen, terms: Terms, place: int) -> tuple[int, ...]:
    """Return the questions that one side may yet ask, if only some are allowed. Otherwise none."""
    is_in_stop = 0 < seen["asked"] < seen["questions_per_stop"] and seen["turn"] % 2 == seen["seat"] ^ place
    may_ask = (seen["stops_left"][place] or is_in_stop) and not seen["phase"][OVER]
    return terms.questions or () if may_ask and terms.limits_questions else ()


def _name(seen: Seen, place: int) -> str:
    """Name the viewer (0) or its opponent (1)."""
    return SIDES[seen["seat"] ^ place].title()


def _side(seen: Seen, terms: Terms, place: int, hand: Array | None) -> list[str]:
    counts, turned = seen["pieces"][place], np.zeros((4, TRIANGLES), int)
    if seen["seat"] ^ place == DARK:
        turned[FARMER:] = seen["turned"]
    possible = seen["possible_hands"][place].sum()
    unknown = counted(possible, "possible hand") if terms.is_small else f"{possible} possible hands"
    cards = unknown if hand is None else cards_of(hand)
    lines = [f"{_name(seen, place)}: {cards}; star {count_star_triangles(counts)}; stops {seen['stops_left'][place]}"]

    held = counts.any(axis=0).nonzero()[0]
    stacks = list(zip(held.tolist(), np.vstack([counts, turned]).T[held].tolist(), strict=True))
    rows = {
        region: [f"{at}:{_letters(*there)}" for at, there in stacks if low <= at < high]
        for region, low, high in _REGIONS
    }
    rows["waiting"] = [
        _LETTERS[kind - 1] + (f"({clock})" if clock else "")
        for kind, clock in zip(seen["waiting"][place].tolist(), seen["clocks"][place].tolist(), strict=True)
        if kind
    ]
    rows["lost"] = [letter * count for letter, count in zip(_LETTERS, seen["lost"][place], strict=True) if count]
    rows["said"] = [
        f"[{question_name(answer // 2)} {'yes' if answer % 2 else 'no'}]"
        for answer, times in enumerate(seen["answers"][place].ravel().tolist())
        for _ in range(times)
    ]
    rows["may ask"] = [f"[{question_name(question)}]" for question in questions_to_list(seen, terms, place)]
    if len(hands := hands_to_list(seen, terms, place)):
        rows["possible"] = [*map(hand_name, hands), f"({'/'.join(SUITS)})"]
    return lines + [f"  {label:9}{' '.join(entries)}" for label, entries in rows.items() if entries]


@cache
def _letters(*counts: int) -> str:
    """Spell a stack, from its count of each kind and then of those that are turned."""
    pieces = zip(_LETTERS, counts[: len(KINDS)], counts[len(KINDS) :], strict=True)
    return "".join(letter * (every - turned) + letter.lower() * turned for letter, every, turned in pieces)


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


def asked_for(question: int) -> str:
    suit, below = divmod(question, HAND_SIZE)
    return f"at least {counted(below + 1, f'{SUITS[suit]} card')}"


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
    """List what followed from a move. `place` is the moving side's index in the observations and in `owners`."""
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
