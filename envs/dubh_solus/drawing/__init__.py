"""A Dubh Solus observation as a scene: the board, and each side's cards, waiting line and answers beside it."""

from collections.abc import Callable
from functools import cache, lru_cache
from itertools import count, groupby
from typing import NamedTuple

import numpy as np

from ....core.jit import Array
from ....core.scene import (
    ALERT,
    HEIGHT,
    INK,
    MARGIN,
    MUTED,
    NIGHT,
    PANEL,
    RULE,
    WHITE,
    WIDTH,
    Box,
    Circle,
    Paint,
    Points,
    Polygon,
    Scene,
    Shape,
    Text,
    arc,
    badge,
    heading,
    page,
    part_header,
    placed,
    star,
    tagged,
)
from ...game import Game
from ..board import count_star_triangles
from ..cards import HAND_SIZE, HANDS, SUITS
from ..record import BRIGHT, DARK, FARMER, KINDS, SIDES, TURNS_TO_RETURN
from ..text import captions, hand_name, hands_to_list, lies_paid_for, questions_to_list, read
from ..text.terms import Terms
from .star_board import HELD, LEFT, SIZE, TOP, Triangle, arrow, board, hatching, piece, suit_sign

_WEDGE = ((-1.1, 0.85), (0.9, 0.85), (0.9, -0.85))
_NUMBER_SIZE, _LARGE_NUMBER_SIZE = 14, 21


def scene(observation: Array, hidden: Array | None = None, *, game: Game | None = None) -> Scene:
    seen, terms = read(observation, game)
    title, turn, last_move, result, payment = captions(seen, terms, hidden)
    status = f"{result} {payment}".rstrip()
    numbering = "" if hidden is None else f", with {SIDES[seen['seat']].title()}'s triangle numbers"
    shapes = page(title, f"Turn {turn}{numbering}", status, last_move) + board(seen, _NUMBER_SIZE)
    shapes += [shape for side in (BRIGHT, DARK) for shape in _panel(seen, terms, side, hidden).shapes]
    legend = _legend(tuple((x, HEIGHT - 28) for x in (30, 180, 292, 412, 574, 746, 888, 1006)))
    return Scene(WIDTH, HEIGHT, f"{title}. Turn {turn}. {status}", [*shapes, *legend])


def scene_parts(observation: Array, hidden: Array | None = None, *, game: Game | None = None) -> list[Scene]:
    """Draw the board with both hands under it, each side's panel and the legend apart, for a small window."""
    seen, terms = read(observation, game)
    words = captions(seen, terms, hidden)
    bright, dark = (count_star_triangles(seen["pieces"][side ^ seen["seat"]]) for side in (BRIGHT, DARK))
    turn, status, star = f"Turn {words.turn}", words.status, f"Star: Bright {bright}, Dark {dark}"
    shapes = [*part_header(LEFT, SIZE, turn, status, star, _LARGE_NUMBER_SIZE + 1), *board(seen, _LARGE_NUMBER_SIZE)]
    for side in (BRIGHT, DARK):
        shapes += _small_cards(side, _suits(hidden if side ^ seen["seat"] else seen["hand"]))
    legend = _legend(tuple((x, y) for y in (20, 56, 92, 128) for x in (30, 250)))
    return [
        Scene(SIZE + 2, TOP + SIZE + 50, f"{turn}. {status}", shapes, (LEFT - 1, 0)),
        *(_panel(seen, terms, side, hidden) for side in (BRIGHT, DARK)),
        Scene(460, 148, "What the signs mean", [*legend]),
    ]


@cache
def _legend(places: Points) -> tuple[Shape, ...]:
    def wedge(x: float, y: float, fill: str) -> Polygon:
        return Polygon(placed(_WEDGE, x, y, 16), Paint(fill, INK))

    def block(x: float, y: float) -> list[Shape]:
        return [wedge(x, y, WHITE), hatching(Triangle.of(np.array(wedge(x, y, WHITE).points)), DARK)]

    signs: dict[str, Callable[[float, float], list[Shape]]] = {
        "three alike": lambda x, y: piece(BRIGHT, FARMER, x, y, 15, 3),
        "block": block,
        "turned": lambda x, y: piece(DARK, FARMER, x, y, 15, turned=True),
        "Bright holds": lambda x, y: [wedge(x, y, HELD[BRIGHT])],
        "Dark holds": lambda x, y: [wedge(x, y, HELD[DARK])],
        "last move": lambda x, y: arrow((x - 24, y), (x + 14, y)),
        "picked": lambda x, y: [Circle(x, y, 12, Paint(WHITE, ALERT, 3.5))],
        "turns left to return": lambda x, y: clock_face(x, y, 5),
    }
    entries = zip(places, signs.items(), strict=True)
    return tuple(shape for (x, y), (label, sign) in entries for shape in (*sign(x, y), Text(x + 22, y, label, 16, INK)))


_WIDTH, _PADDING = 226, 10
_INNER = _WIDTH - 2 * _PADDING
_PER_ROW, _LISTED_ANSWERS = 7, 6


class _Answer(NamedTuple):
    suit: int
    least: int
    yes: bool
    mark: str  # "lie", "caught" or nothing.


def _panel(seen: dict[str, Array], terms: Terms, side: int, hidden: Array | None) -> Scene:
    """Draw one side's panel beside the board, cropped to its content."""
    place = side ^ int(seen["seat"])
    hand = hidden if place else seen["hand"]
    edge = MARGIN if side == BRIGHT else WIDTH - MARGIN - _WIDTH
    left, possible = edge + _PADDING, HANDS[seen["possible_hands"][place] == 1]
    held = int(count_star_triangles(seen["pieces"][place]))
    shapes: list[Shape] = [Box(edge, TOP, _WIDTH, SIZE, Paint(PANEL), 8), *_name_plate(side, held, edge)]
    shapes += _cards(left, TOP + 66, _suits(hand))
    known = possible if hand is None else hand[None]
    kinds = terms.kinds(seen, place)
    shapes += _ranges(left, TOP + 152, side, kinds, known, bool(seen["spirits_ignore_cards"]))
    line = tuple(zip(seen["waiting"][place].tolist(), seen["clocks"][place].tolist(), strict=True))
    waiting, below = _waiting_line(left, TOP + 160 + 27 * len(kinds), side, line)
    shapes += waiting + _lost(left, below + 6, side, tuple(seen["lost"][place].tolist()))
    answers = _answers(seen["answers"][place], possible, None if hidden is None else hand)
    top = below + 44 if terms.is_small else max(below + 40, TOP + 440)
    unspent = seen["stops_left"][place]
    shapes += _fact(
        left, top, "stops to ask", f"{unspent} of {terms.stops[side]}" if terms.stops else f"{unspent} left"
    )
    shapes.append(heading(left, top + 32, "answers given"))
    if seen["question"] and bool(seen["to_act"]) == (place == 0):
        suit, least = divmod(int(seen["question"]) - 1, HAND_SIZE)
        shapes += [*_question(left, top + 58, suit, least + 1), *badge(left + 138, top + 58, "?", INK)]
        top += 28
    elif not answers:
        shapes.append(Text(left + _INNER, top + 32, "none", 15, MUTED, "end"))
    lay_out = _answer_list if len(answers) <= _LISTED_ANSWERS else _answer_grid
    shapes += lay_out(left, top + 58, answers)
    bottom = top + 56 + (24 * len(answers) if lay_out is _answer_list else 164)
    if terms.lie_cost and side == DARK:
        lies = lies_paid_for(seen, terms, hidden)
        label, cost = ("a lie costs", terms.lie_cost) if lies is None else ("paid for lies", lies * terms.lie_cost)
        shapes, bottom = shapes + _fact(left, bottom + 8, label, f"{cost:g}"), bottom + 32
    lists, bottom = _hands_and_questions(seen, terms, place, left, bottom)
    shapes += lists
    return Scene(_WIDTH + 2, round(bottom - TOP), f"{SIDES[side].title()}'s cards", shapes, (edge - 1, TOP - 1))


@cache
def _name_plate(side: int, held: int, edge: float) -> tuple[Shape, ...]:
    fill, colour = (WHITE, INK) if side == BRIGHT else (NIGHT, WHITE)
    return (
        Box(edge, TOP, _WIDTH, 54, Paint(fill, INK, 2), 8),
        Text(edge + 12, TOP + 27, SIDES[side].title(), 24, colour, bold=True),
        Polygon(star(edge + 148, TOP + 27, 18, 7, 0.48), Paint(HELD[side], colour, 1.4)),
        Text(edge + 194, TOP + 27, str(held), 26, colour, "middle", bold=True),
    )


def _suits(hand: Array | None) -> tuple[int | None, ...]:
    """List the suit of each card, or None for each if the hand is hidden."""
    return (None,) * HAND_SIZE if hand is None else tuple(np.repeat(np.arange(4), hand).tolist()[:HAND_SIZE])


@cache
def _small_cards(side: int, suits: tuple[int | None, ...]) -> tuple[Shape, ...]:
    left, y = LEFT + 6 + (SIZE - 280) * side, TOP + SIZE + 26
    shapes: list[Shape] = [Text(left + 78, y, SIDES[side].title(), _LARGE_NUMBER_SIZE + 1, INK, "end", bold=True)]
    for x, suit in zip(count(left + 106, 36), suits):
        card = Box(x - 16, y - 20, 32, 40, Paint(NIGHT if suit is None else WHITE, INK, 1.2), 5)
        sign = Text(x, y, "?", _LARGE_NUMBER_SIZE, HELD[DARK], "middle") if suit is None else suit_sign(suit, x, y, 12)
        shapes.append(tagged([card, sign], held="down" if suit is None else SUITS[suit]))
    return tuple(shapes)


@lru_cache(maxsize=256)
def _cards(left: float, top: float, suits: tuple[int | None, ...]) -> tuple[Shape, ...]:
    shapes: list[Shape] = []
    for index, suit in enumerate(suits):
        x = left + 19 + 42 * index
        face: list[Shape] = [Box(x - 19, top, 38, 60, Paint(NIGHT if suit is None else WHITE, INK, 1.2), 5)]
        if suit is None:
            face += [
                Box(x - 15, top + 4, 30, 52, Paint(stroke=HELD[1]), 3),
                Text(x, top + 30, "?", 20, HELD[1], "middle"),
            ]
        else:
            face += [suit_sign(suit, x, top + 23, 12), Text(x, top + 48, SUITS[suit], 12, INK, "middle")]
        shapes.append(tagged(face, card="down" if suit is None else SUITS[suit]))
    return tuple(shapes)


def _ranges(left: float, top: float, side: int, kinds: list[int], hands: Array, spirits_are_free: bool) -> list[Shape]:
    """How far each kind moves, as far as the viewer can tell from the hands that are still possible."""
    shapes: list[Shape] = []
    by_kind = hands.T.tolist()
    for row, kind in enumerate(kinds):
        counts = [0] if kind == 0 and spirits_are_free else by_kind[kind]
        shapes += _range(left, top + 27 * row, side, kind, frozenset(counts))
    return shapes


@lru_cache(maxsize=256)
def _range(left: float, y: float, side: int, kind: int, counts: frozenset[int]) -> tuple[Shape, ...]:
    steps = Text(left + _INNER, y, _range_text(counts), 16, INK if len(counts) == 1 else MUTED, "end")
    return (*piece(side, kind, left + 12, y, 11), Text(left + 30, y, KINDS[kind], 16, INK), steps)


def _range_text(counts: frozenset[int]) -> str:
    if len(counts) in (0, HAND_SIZE + 1):
        return "?"
    if counts == {0}:
        return "free"
    low, high = min(counts - {0}), max(counts)
    steps = str(low) if low == high else f"{low}\N{EN DASH}{high}"
    return f"{steps} or free" if 0 in counts else f"{steps} step{'s' * (high > 1)}"


@lru_cache(maxsize=256)
def _waiting_line(
    left: float, top: float, side: int, kinds_and_clocks: tuple[tuple[int, int], ...]
) -> tuple[tuple[Shape, ...], float]:
    """Draw the waiting pieces, and return the height at which they end too."""
    shapes: list[Shape] = [heading(left, top, "waiting")]
    line = [(kind - 1, clock) for kind, clock in kinds_and_clocks if kind]
    row_height = 49 if any(clock for _, clock in line) else 29
    if not line:
        shapes.append(Text(left + _INNER, top, "none", 15, MUTED, "end"))
    for index, (kind, clock) in enumerate(line):
        row, column = divmod(index, _PER_ROW)
        x, y = left + 13 + 30 * column, top + 28 + row_height * row
        drawn = piece(side, kind, x, y, 12) + (clock_face(x, y + 24, clock) if clock else [])
        shapes.append(tagged(drawn, waiting=KINDS[kind], clock=clock))
    return tuple(shapes), top + 24 + row_height * -(-len(line) // _PER_ROW)


def clock_face(x: float, y: float, turns_left: int) -> list[Shape]:
    colour = ALERT if turns_left <= 2 else INK
    hand = Polygon(arc(x, y, 10, 0, turns_left / TURNS_TO_RETURN, 21), Paint(stroke=colour, width=2.4), closed=False)
    return [Circle(x, y, 10, Paint(WHITE, RULE)), hand, Text(x, y, str(turns_left), 14, colour, "middle", bold=True)]


@lru_cache(maxsize=256)
def _lost(left: float, y: float, side: int, counts: tuple[int, ...]) -> tuple[Shape, ...]:
    shapes: list[Shape] = [heading(left, y + 6, "lost")]
    if not any(counts):
        shapes.append(Text(left + _INNER, y + 6, "none", 15, MUTED, "end"))
    for index, kind in enumerate(np.flatnonzero(counts)[::-1].tolist()):
        shapes += piece(side, kind, left + _INNER - 15 - 35 * index, y + 6, 14, counts[kind])
    return tuple(shapes)


def _fact(left: float, y: float, label: str, value: str) -> list[Shape]:
    return [heading(left, y, label), Text(left + _INNER, y, value, 15, INK, "end")]


def _hands_and_questions(
    seen: dict[str, Array], terms: Terms, place: int, left: float, top: float
) -> tuple[list[Shape], float]:
    """List a small game's possible hands and allowed questions, and return the height at which they end too."""
    shapes: list[Shape] = []
    by_suit = groupby(questions_to_list(seen, terms, place), lambda question: question // HAND_SIZE)
    asks = [f"{SUITS[suit]} ≥ {', '.join(str(each % HAND_SIZE + 1) for each in own)}" for suit, own in by_suit]
    hands = [*map(hand_name, hands_to_list(seen, terms, place))]
    for label, entries, key, per_row in (("may ask", asks, [], 1), ("possible hands", hands, ["/".join(SUITS)], 3)):
        rows = [key] * len(key) + [entries[first : first + per_row] for first in range(0, len(entries), per_row)]
        if entries and top + 32 + 22 * len(rows) <= TOP + SIZE:  # A long waiting line can leave no room.
            shapes.append(heading(left, top + 8, label))
            for y, row in zip(count(top + 32, 22), rows, strict=False):
                colour = MUTED if row is key else INK
                shapes += [Text(left + 72 * column, y, text, 15, colour) for column, text in enumerate(row)]
            top += 32 + 22 * len(rows)
    return shapes, top


def _answers(counts: Array, possible: Array, hand: Array | None) -> tuple[_Answer, ...]:
    """List a side's answers. With the hand every lie is marked, and without it only the proven ones."""
    hands, mark = (possible, "caught") if hand is None else (hand[None], "lie")
    by_suit, found = hands.T.tolist(), list[_Answer]()
    for suit, below, yes in zip(*(axis.tolist() for axis in counts.nonzero()), strict=True):
        is_false = not any((held > below) == yes for held in by_suit[suit])
        found += [_Answer(suit, below + 1, bool(yes), mark * is_false)] * int(counts[suit, below, yes])
    return tuple(found)


def _question(left: float, y: float, suit: int, least: int) -> list[Shape]:
    return [suit_sign(suit, left + 9, y, 8), Text(left + 23, y, f"≥{least} {SUITS[suit]}?", 16, INK)]


@lru_cache(maxsize=256)
def _answer_list(left: float, top: float, answers: tuple[_Answer, ...]) -> tuple[Shape, ...]:
    shapes: list[Shape] = []
    for index, (suit, least, yes, mark) in enumerate(answers):
        y, said = top + 24 * index, "yes" if yes else "no"
        row = [*_question(left, y, suit, least), Text(left + 118, y, said, 16, ALERT if mark else INK, bold=True)]
        if mark:
            row += badge(left + 183, y, "LIE" if mark == "lie" else mark, ALERT, size=13 if mark == "lie" else 12)
        shapes.append(tagged(row, answer=said, mark=mark))
    return tuple(shapes)


@lru_cache(maxsize=256)
def _answer_grid(left: float, top: float, answers: tuple[_Answer, ...]) -> tuple[Shape, ...]:
    """Draw a row for each suit and a column for each number, when there are too many answers to list."""
    shapes: list[Shape] = [
        Text(left + 3 + 37 * least, top - 4, f"≥{least}", 13, INK, "middle") for least in range(1, 6)
    ]
    for suit in range(4):
        shapes.append(suit_sign(suit, left + 8, top + 21 + 32 * suit, 8))
        shapes += [Box(left + 22 + 37 * n, top + 6 + 32 * suit, 35, 30, Paint(WHITE), 3) for n in range(HAND_SIZE)]
    for suit, least, yes, mark in dict.fromkeys(answers):
        shares_cell = any(other[:3] == (suit, least, not yes) for other in answers)
        x, y = left + 2.5 + 37 * least, top + 21 + 32 * suit + (-7.5 if yes else 7.5) * shares_cell
        said = "yes" if yes else "no"
        cell: list[Shape] = [Box(x - 17.5, y - 7.5, 35, 15, Paint(ALERT), 3)] if mark else []
        cell.append(Text(x, y - 1, said, 12, WHITE if mark else INK, "middle", bold=True))
        shapes.append(tagged(cell, answer=said, mark=mark))
    for mark in {answer.mark for answer in answers} - {""}:
        key = "a lie" if mark == "lie" else "a proven lie"
        shapes += [Box(left + 22, top + 140, 35, 15, Paint(ALERT), 3), Text(left + 64, top + 147, key, 14, INK)]
    return tuple(shapes)
