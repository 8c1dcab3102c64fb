"""The forms in which an action can be written. Each is turned into what the terminal player would type."""

import re

from ...core.errors import InputError
from ..das.rules import ASPECTS, COLUMNS
from ..das.text import column_names
from ..dubh_solus.cards import SUITS
from ..dubh_solus.record import KINDS
from .decision import Decision
from .guide import listed
from .typed import LETTERS

_COUNTS = ("one", "two", "three", "four", "five")
_ASPECT, _SUIT = (f"({'|'.join(names)})" for names in (ASPECTS, SUITS))
_COUNT = rf"(\d{{1,3}}|{'|'.join(_COUNTS)})"
_TRIANGLE = r"(?:triangle |heptagon |point |#)?(\d{1,3})"
_THEN = r" ?[,.;]?\s(?:and |then )*"

_LAY = r"(?:(?:lay|layout|play) ?:?\s)?"
_PIECE = rf"(?:(?:move|play|pick) ?:? )?(?:the |my )?({'|'.join([*KINDS, *LETTERS])})"
_ORIGIN = rf"(?: on| at| from)? {_TRIANGLE}"
_TO = r"(?: ?(?:->|=>|→) ?| to )"
_CONVERTS = rf"((?:{_THEN}| ?\((?:and )?)convert(?: it)?\)?)?"


def action_in(text: str, decision: Decision, ending: str) -> str | None:
    """Return the action, legal or not, with which the text starts and which the pattern `ending` follows.

    `text` is in lower case, with single spaces.
    """

    def form(pattern: str) -> tuple[str, ...] | None:
        match = re.match(rf"(?:i )?(?:{pattern}){ending}", text, re.ASCII)
        return match.groups("") if match else None

    if found := form("(pass|wait)"):
        return found[0]
    match decision.choices["kind"]:
        case "lay":
            if found := form(_LAY + r"\(?" + r"(?: ?[,-] ?|,? and | )?".join([r"(\d)"] * COLUMNS) + r"\)?"):
                return " ".join(found)
            if found := form(_LAY + _THEN.join([rf"(?:- )?{_ASPECT} ?[:=]? ?(\d)"] * COLUMNS)):
                tile_on = dict(zip(found[::2], found[1::2], strict=True))
                return " ".join(tile_on.get(column["aspect"].lower(), "") for column in decision.choices["columns"])
        case "patron":
            if found := form(rf"(?:(?:choose|pick|take|patron) ?:? )?{_ASPECT}(?: as (?:my )?patron)?"):
                return found[0]
            if found := form("take column ([0-4]) as patron"):
                return column_names(decision.guide.options.tribe)[int(found[0])].lower()
        case "answer":
            if found := form("(?:answer ?:? )?(yes|no|y|n)"):
                return found[0]
        case "move":
            if found := form(rf"{_PIECE}{_ORIGIN}(?:{_TO}| ?- ?| |{_THEN}land on ){_TRIANGLE}{_CONVERTS}"):
                return _move(*found)
            if found := form(rf"{_PIECE}{_TO}{_TRIANGLE}{_CONVERTS}"):
                kind = LETTERS.get(found[0], found[0])
                return _move(kind, _only_origin(kind, int(found[1]), decision), *found[1:])
            if found := form(_PIECE + _ORIGIN):
                return f"{LETTERS.get(found[0], found[0])} {int(found[1])}"
            if decision.has_picked and (found := form(rf"land on {_TRIANGLE}{_CONVERTS}")):
                (piece,) = decision.choices["pieces"]
                return _move(piece["kind"], piece["triangle"], *found)
            asking = r"(?:ask ?:? (?:at least )?|(?:ask ?:? )?do you (?:hold|have) at least )"
            if found := form(rf"{asking}{_COUNT} (?:of )?{_SUIT}(?: cards?)?\??"):
                return f"ask {found[1]} {_COUNTS.index(found[0]) + 1 if found[0] in _COUNTS else found[0]}"
            if found := form(rf"ask ?:? {_SUIT} (\d{{1,3}})"):
                return f"ask {' '.join(found)}"
    return None


def _move(kind: str, origin: str | int, target: str, converts: str) -> str:
    return f"{kind} {int(origin)} {int(target)}{' convert' * bool(converts)}"


def _only_origin(kind: str, target: int, decision: Decision) -> int:
    """Return the triangle of the one piece of this kind that can land there."""
    origins = [
        int(piece["triangle"])
        for piece in decision.choices["pieces"]
        if piece["kind"] == kind and any(landing["triangle"] == target for landing in piece["landings"])
    ]
    if not origins:
        raise InputError(f"you have no {kind} that can land on {target}")
    if len(origins) > 1:
        raise InputError(f"say which {kind} lands on {target}: the one on {listed(list(map(str, origins)), 'or')}")
    return origins[0]
