"""Dubh Solus's parts of a language model's prompt."""

from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

import numpy as np

from ...guide import Decision, Guide, Move, PromptParts, counted, listed
from ..beliefs import proven_lies
from ..board import CENTROIDS, HEPTAGON_SIZE, SHARES_POINT, SHARES_SIDE, STAR_SIZE, TRIANGLES
from ..cards import HAND_SIZE, HANDS, SUIT_SIZE, SUITS
from ..movement import CAPTURES
from ..record import ASK, FARMER, KINDS, SPIRIT, TURNS_TO_RETURN
from . import MOST_HANDS_LISTED, hand_name, question_name
from .lessons import POINTS, STEPS, homes_rule, kind_rule, numbers
from .terms import ALL_QUESTIONS, Terms

_SMALL_MAP = 58, 18  # Columns and lines at which no labels overlap.
_LEGEND = (
    "The position. Each side's line gives its cards or how many hands it may hold, its star triangles and its stops "
    "left. 27:SSG means two spirits and a genius on triangle 27. A waiting piece has its turns left in brackets. "
    "After `said` come that side's answers so far."
)


def prompt_parts(
    decision: Decision, terms: Terms, rules: list[str], table: list[str], lists_moves: bool
) -> PromptParts:
    moves = _legal_moves(decision, terms) if lists_moves else []
    return PromptParts(rules, _position(decision, terms, table), moves, _forms(decision))


def whole_rules(guide: Guide, terms: Terms, lists_moves: bool) -> list[str]:
    odds = " Both hands are dealt from it, again and again until the deal allows them." * (terms.deal != "deck")
    counts = f", from 1 to {HAND_SIZE}" * (terms.questions == ALL_QUESTIONS)
    return [
        *map(str, guide.lessons.values()),
        f"The cards. The deck has {SUIT_SIZE} of each suit.{odds} A question asks whether the other side holds at "
        f"least so many cards of one suit{counts}. A turn has at most one stop. Ask one question in a reply: "
        "after its answer you decide again.",
        *[f"Homes. {homes_rule()}"] * ("homes" not in guide.lessons),
        "\n".join(text_map()),
        *[_geometry()] * (not lists_moves),
        _LEGEND,
        *_reward(guide.options, terms),
    ]


def brief_rules(guide: Guide, terms: Terms, lists_moves: bool) -> list[str]:
    """Return the rules that bear on the armies of a `setup`. The position shows the pieces and the possible hands."""
    options, lessons = guide.options, guide.lessons
    armies = [{KINDS.index(kind) for kind in army} for army in (terms.setup or {}).values()]
    converts = sorted(kind for kind in armies[0] | (armies[1] if options.glas else set()) if kind >= FARMER)
    kinds = sorted(armies[0] | armies[1] | {kind - FARMER for kind in converts})
    converted = listed([f"a {KINDS[kind]} into a {KINDS[kind - FARMER]}" for kind in converts], "or")
    is_late = options.turn_limit >= TURNS_TO_RETURN
    loss = f" {'Either side' if options.glas else 'Bright'} loses those that wait {TURNS_TO_RETURN} turns." * is_late
    talk = [lessons[key].text for key in ("questions", "lie_cost") if key in lessons]
    if "questions" in lessons:
        lying = "Only Dark may lie." + " A lie costs nothing." * (not terms.lie_cost)
        talk[0] += " A turn has at most one stop. " + (lying if options.allows_lies else "Answers must be true.")
    rules = [
        f"Each side moves one piece a turn, or passes if none can move. After {counted(options.turn_limit, 'turn')} "
        "each, whoever is on more of the star's triangles, 0 to 20, wins. You win at once if you end a turn on the "
        "star and your opponent has nothing there, nor in reach with any cards.",
        f"Hands are secret, from a deck with {SUIT_SIZE} of each suit. A piece takes up to a step for each card of its "
        "suit, or any number with none. " + " ".join(_brief_kind(options, kind, kinds) for kind in kinds),
        "A block is two or more of one kind on a triangle. To land on opposing pieces you must capture them all, and a "
        "block is safe.",
        f"Landing on the heptagon, 0 to 6, from outside{' without capturing' * (not options.return_on_capture)} brings "
        f"back your first captured piece.{loss} {homes_rule(kinds)}",
        f"{'Either side' if options.glas else 'Bright'} may convert {converted} as it lands on the heptagon."
        * bool(converts),
        f"After Dark's turn, a lone Bright {listed([KINDS[kind] for kind in converts], 'or')} off the heptagon that "
        "cannot move is turned: it is Dark's until it is captured or lands on the heptagon."
        * bool(converts and not options.glas),
        *talk,
        "\n".join(text_map(*_SMALL_MAP)) if lists_moves else _geometry(),
        *_reward(options, terms),
    ]
    return [rule for rule in rules if rule]


def _brief_kind(options: Any, kind: int, kinds: list[int]) -> str:
    suit = "always any number" if kind == SPIRIT and options.spirits_ignore_cards else SUITS[kind]
    prey = listed([f"a {KINDS[each]}" for each in kinds if CAPTURES[kind, each]], "or") or "nothing here"
    return f"A {KINDS[kind]} ({suit}) steps {STEPS[kind]}, and captures {prey}."


def _reward(options: Any, terms: Terms) -> list[str]:
    reward = "Your reward" if terms.lie_cost == 0 else "Apart from any cost of lies, your reward"
    return [f"{reward} is {POINTS}."] * (options.reward == "points")


def text_map(columns: int = 78, lines: int = 21) -> list[str]:
    rows = [" " * columns] * lines
    places = (CENTROIDS - CENTROIDS.min(axis=0)) / np.ptp(CENTROIDS, axis=0) * (columns - 4, lines - 1)
    for triangle, (column, row) in enumerate(places.round().astype(int).tolist()):
        form = "[{}]" if triangle < HEPTAGON_SIZE else "({})" if triangle < STAR_SIZE else " {}"
        label = form.format(triangle)
        rows[row] = rows[row][:column] + label + rows[row][column + len(label) :]
    return ["Where the triangles lie. The star is the [heptagon] and the (points).", *map(str.rstrip, rows[::-1])]


def _position(decision: Decision, terms: Terms, table: list[str]) -> list[str]:
    guide, view, seen = decision.guide, decision.view, decision.seen
    opponent = guide.seat_phrases[1 - guide.seat]
    lines = [*table[:-1], ""]  # The request replaces its last line.
    lines += [kind_rule(guide.options, kind, int(seen["hand"][kind])) for kind in terms.kinds(seen, 0)]
    own, opposing = (_possible_hands(each.tobytes(), terms.is_small) for each in seen["possible_hands"] > 0)
    lines.append(f"The deal and the play so far show that {opponent} holds {opposing}.")
    lines.append(f"They show {opponent} that you hold {own}.")
    for suit, below, yes in np.argwhere(proven_lies(view["observation"])).tolist():
        lines.append(f"{opponent}'s {'yes' if yes else 'no'} to at least {below + 1} {SUITS[suit]} was a lie.")
    if decision.has_picked:
        picked = f"{KINDS[seen['picked_kind'] - 1]} on {seen['picked_triangle'] - 1}"
        return [*lines, "", f"You have picked your {picked}, and must now land it."]
    asking = decision.choices.get("asking")
    return [*lines, "", guide.prompt(view) + (f" You may ask a question first: {asking['cost']}." if asking else "")]


def legal_replies(decision: Decision) -> dict[str, Move]:
    choices, mask = decision.choices, decision.view["action_mask"]
    if choices["kind"] == "answer":
        return {f"answer {each['word']}": tuple(each["move"]) for each in choices["answers"] if each["allowed"]}
    replies = {
        f"{start}{target}{ending}": move
        for start, ending, moves in _moves_by_piece(decision)
        for target, move in moves.items()
    }
    replies |= {"pass": tuple(choices["pass"])} if choices["pass"] else {}
    return replies | {_asking(question): (ASK + question,) for question in ALL_QUESTIONS if mask[ASK + question]}


def _moves_by_piece(decision: Decision) -> Iterator[tuple[str, str, dict[int, Move]]]:
    """Yield the words before and after a target, and by target the actions that are still to play."""
    for piece in decision.choices["pieces"]:
        for way, ending in (("move", ""), ("converting", " and convert")):
            moves = {each["triangle"]: each[way] for each in piece["landings"] if each[way]}
            if decision.has_picked:
                moves = {target: move[1:] for target, move in moves.items() if decision.view["action_mask"][move[1]]}
            if moves:
                yield f"{piece['kind']} {piece['triangle']} to ", ending, moves


def _asking(question: int) -> str:
    return f"ask {question_name(question).removesuffix('?')}"


def _legal_moves(decision: Decision, terms: Terms) -> list[str]:
    choices = decision.choices
    if choices["kind"] == "answer":
        return ["Legal moves:", *legal_replies(decision)]
    lines = ["Legal moves, with all of a piece's targets on one line:"]
    lines += [f"{start}{numbers(moves)}{ending}" for start, ending, moves in _moves_by_piece(decision)]
    lines += ["pass"] * bool(choices["pass"])
    asks = [f"ask at least 1 to {HAND_SIZE} of {listed(SUITS, 'or')}"]
    if terms.questions and terms.limits_questions:
        asks = list(map(_asking, terms.questions))
    return lines + asks * bool(choices["asking"])


def _forms(decision: Decision) -> list[str]:
    choices = decision.choices
    if choices["kind"] == "answer":
        return ["answer <yes or no>"]
    move, may_convert = "<kind> <its triangle> to <target>", decision.guide.seat == 0 or decision.guide.options.glas
    moving = [move, *[f"{move} and convert"] * may_convert] if choices["pieces"] else []
    return [*moving, *["pass"] * bool(choices["pass"]), *["ask at least <number> <suit>"] * bool(choices["asking"])]


@lru_cache(maxsize=1024)
def _possible_hands(is_possible: bytes, is_small: bool) -> str:
    hands = HANDS[np.frombuffer(is_possible, bool)]
    if len(hands) == len(HANDS):
        return "any hand"
    if len(hands) <= MOST_HANDS_LISTED or is_small:
        return f"{listed([*map(hand_name, hands)], 'or')} cards of {'/'.join(SUITS)}"
    counts = (listed([str(count) for count in np.unique(column)], "or") for column in hands.T)
    return "; ".join(f"{count} {suit}" for count, suit in zip(counts, SUITS, strict=True))


@cache
def _geometry() -> str:
    lines = ["A spirit's line runs from centre to centre, and each triangle that it enters is a step. The triangles:"]
    for triangle in range(TRIANGLES):
        x, y = (100 * CENTROIDS[triangle]).round().astype(int)
        sides, points = SHARES_SIDE[triangle], SHARES_POINT[triangle] & ~SHARES_SIDE[triangle]
        touching = f"shares a side with {numbers(sides.nonzero()[0])}; only a point with {numbers(points.nonzero()[0])}"
        lines.append(f"{triangle}: centre ({x}, {y}); {touching}")
    return "\n".join(lines)
