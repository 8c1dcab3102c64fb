"""Finding the actions that a text names, legal or not. Each is given as the terminal player would type it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..das.rules import ASPECTS, COLUMNS
from ..das.text import column_names
from ..dubh_solus.cards import SUITS
from ..dubh_solus.record import KINDS
from .decision import Decision


class Mention(NamedTuple):
    typed: str
    start: int
    end: int


_ASPECT, _KIND, _SUIT = (f"({'|'.join(names)})" for names in (ASPECTS, KINDS, SUITS))
_COUNTS = ("one", "two", "three", "four", "five")
_COUNT = rf"(\d{{1,3}}|{'|'.join(_COUNTS)})"
_TRIANGLE = r"(?:triangle |heptagon |point |#)?(\d{1,3})\b"

_LAYOUT = r"(?<!\d)(?<!\d[ ,-])(?<!\d, )(\d(?:(?:,? and |, |[ ,-]| - )?\d){4})(?!(?:, |[ ,.-])?\d)"
_LAYING = r"\b(lay|play|choose|layout(?: is)?|go with):? \(?$"
_BY_ASPECT = rf"\b{_ASPECT}(?: ?[:=] ?| )(\d)\b", rf"\b(\d) on (?:my )?{_ASPECT}\b"
_CHOOSING = r"choose|pick|take|select|go with|my patron(?::| will be)"
_PATRON = (
    rf"\b(?:{_CHOOSING})(?: the| my| a)?(?: patron| aspect)?(?: of)? {_ASPECT}\b",
    rf"\b{_ASPECT} (?:as|for) (?:my |the |a )?patron\b",
)

_PIECE = rf"\b{_KIND}(?: piece|s(?= from))?(?: on| at| from| in)? {_TRIANGLE}"
_LANDS = r"land(?:s|ing)?(?: it)? (?:on|at)"
_UNQUALIFIED = r"(?= it\b| (?:in)?to\b| the\b| ?[.,;)!}\n]|$)"  # Unlike "convert: no" and "convert later".
_CONVERTS = rf"(,? ?\(?(?:and |then |with )*conver(?:t|ting|ts|sion)\b{_UNQUALIFIED})?"
_TOWARDS = rf"(?: ?(?:->|=>|→|-) ?| to | onto | on | moves to |[,.;]?\s(?:and |then )*(?:action: )?{_LANDS} | )"
_QUESTIONS = (
    rf"\b(?:ask(?:ing)?\b[^.?!\n]{{0,60}}?|do(?:es)? \w+ (?:hold|have) )at least {_COUNT} (?:cards? of |of )?{_SUIT}\b",
    rf"\bask:? {_COUNT} {_SUIT}\b",
)
# "No" is also a determiner, as in "I hold no fire".
_ANSWER = r"\b(?:answer|say|reply)(?: is)?:? (yes|no)\b|\b(yes\b|no(?= (?:i|or|because|since)\b| ?(?:[^\w ]|$)))"


def mentions(text: str, decision: Decision) -> list[Mention]:
    """Those of the sort that the decision wants. `text` is in lower case, with single spaces."""
    return list(_FINDERS[decision.choices["kind"]](text, decision))


def _found(pattern: str, text: str, typed: str) -> Iterator[Mention]:
    """`typed` is a template for the pattern's groups."""
    return (Mention(match.expand(typed), *match.span()) for match in re.finditer(pattern, text))


def _layouts(text: str, decision: Decision) -> Iterator[Mention]:
    for match in re.finditer(_LAYOUT, text):
        tiles = re.findall(r"\d", match[1])
        is_laid = re.search(_LAYING, text[max(match.start() - 20, 0) : match.start()])
        # Prose also lists the tiles themselves, and the Aspects' worths.
        if is_laid or (sorted(tiles) == list("12345") != tiles):
            yield Mention(" ".join(tiles), *match.span())
    aspects = [column["aspect"].lower() for column in decision.choices["columns"]]
    for pattern, typed in zip(_BY_ASPECT, (r"\1 \2", r"\2 \1"), strict=True):
        parts = list(_found(pattern, text, typed))
        for first in range(len(parts) - COLUMNS + 1):
            run = parts[first : first + COLUMNS]
            tile_on = dict(part.typed.split() for part in run)
            if sorted(tile_on.values()) == list("12345"):
                yield Mention(" ".join(tile_on[aspect] for aspect in aspects), run[0].start, run[-1].end)


def _patrons(text: str, decision: Decision) -> Iterator[Mention]:
    for pattern in _PATRON:
        yield from _found(pattern, text, r"\1")
    aspects = column_names(decision.guide.options.tribe)
    for match in re.finditer(r"\btake column ([0-4]) as patron\b", text):
        yield Mention(aspects[int(match[1])].lower(), *match.span())


def _answers(text: str, _: Decision) -> Iterator[Mention]:
    return _found(_ANSWER, text, r"\1\2")


def _moves(text: str, decision: Decision) -> Iterator[Mention]:
    moves = [
        Mention(_move(*match.groups()), *match.span())
        for match in re.finditer(_PIECE + _TOWARDS + _TRIANGLE + _CONVERTS, text)
    ]
    seen = decision.seen
    # The prompt gives the opponent's last move, so a reply may well repeat it.
    origin, target = (seen["last_move"] - 1).tolist()
    opposing = _move(KINDS[seen["last_kind"] - 1], origin, target, None)
    yield from (move for move in moves if move.typed != opposing)
    starts, ends = {move.start for move in moves}, {move.end for move in moves}
    for match in re.finditer(rf"\bpick(?: up)? (?:the |my |a )?(?={_PIECE})", text):
        if match.end() not in starts:
            yield Mention(f"{match[1]} {int(match[2])}", match.start(), match.end(2))
    if decision.has_picked:
        picked = KINDS[seen["picked_kind"] - 1], int(seen["picked_triangle"]) - 1
        for match in re.finditer(rf"\b{_LANDS} {_TRIANGLE}{_CONVERTS}", text):
            if match.end() not in ends:
                yield Mention(_move(*picked, *match.groups()), *match.span())
    if decision.choices["pass"]:
        yield from _found(r"\bpass\b(?! through)", text, "pass")
    for pattern in _QUESTIONS:
        for match in re.finditer(pattern, text):
            count = _COUNTS.index(match[1]) + 1 if match[1] in _COUNTS else int(match[1])
            yield Mention(f"ask {match[2]} {count}", *match.span())
    yield from _found(rf"\bask:? {_SUIT} (\d{{1,3}})\b", text, r"ask \1 \2")


def _move(kind: str, origin: str | int, target: str | int, converts: str | None) -> str:
    return f"{kind} {int(origin)} {int(target)}{' convert' * bool(converts)}"


_FINDERS = {"lay": _layouts, "patron": _patrons, "answer": _answers, "move": _moves}
