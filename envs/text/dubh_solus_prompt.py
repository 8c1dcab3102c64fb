"""Dubh Solus's parts of a prompt."""

from functools import cache

import numpy as np

from ...core.jit import Array
from ..dubh_solus.beliefs import proven_lies
from ..dubh_solus.board import AS_SEEN, CENTROIDS, SHARES_POINT, SHARES_SIDE, STAR_SIZE, TRIANGLES
from ..dubh_solus.cards import HAND_SIZE, HANDS, SUIT_SIZE, SUITS
from ..dubh_solus.record import HOMES, KINDS
from .decision import Decision
from .dubh_solus_lessons import kind_rule
from .guide import listed

_MOST_HANDS_LISTED = 20
_LEGEND = (
    "The position. Each side's line gives its cards or how many hands it may hold, its star triangles and its stops "
    "left. 27:SSG means two spirits and a genius on triangle 27. A waiting piece has its turns left in brackets. "
    "After `said` come that side's answers so far."
)


def further_rules(decision: Decision, has_legal_moves: bool) -> list[str]:
    own, opposing = (
        "; ".join(f"{kind} {_numbers(AS_SEEN[side, homes])}" for kind, homes in zip(KINDS, HOMES[0], strict=True))
        for side in range(2)
    )
    return [
        f"The cards. The deck has {SUIT_SIZE} of each suit. A question asks whether the other side holds at least so "
        f"many cards of one suit, from 1 to {HAND_SIZE}. A turn has at most one stop. Ask one question in a reply: "
        "after its answer you decide again.",
        f"Homes. A piece comes back on the first home of its kind that has no opposing piece. "
        f"Yours: {own}. Your opponent's: {opposing}.",
        "\n".join(decision.guide.text_map()),
        *[_geometry()] * (not has_legal_moves),
        _LEGEND,
        *[f"Your reward is your lead in star triangles, or {STAR_SIZE} for an outright win."]
        * (decision.guide.options.reward == "points"),
    ]


def position(decision: Decision) -> list[str]:
    guide, view, seen = decision.guide, decision.view, decision.seen
    opponent = guide.seat_phrases[1 - guide.seat]
    lines = [*guide.game.describe(view["observation"]).splitlines()[:-1], ""]  # The request replaces its last line.
    lines += [kind_rule(guide.options, kind, int(cards)) for kind, cards in enumerate(seen["hand"])]
    lines.append(f"The deal and the play so far show that {opponent} holds {_hands(seen['possible_hands'][1])}.")
    lines.append(f"They show {opponent} that you hold {_hands(seen['possible_hands'][0])}.")
    for suit, below, yes in np.argwhere(proven_lies(view["observation"])).tolist():
        lines.append(f"{opponent}'s {'yes' if yes else 'no'} to at least {below + 1} {SUITS[suit]} was a lie.")
    if decision.has_picked:
        picked = f"{KINDS[seen['picked_kind'] - 1]} on {seen['picked_triangle'] - 1}"
        return [*lines, "", f"You have picked your {picked}, and must now land it."]
    asking = decision.choices.get("asking")
    return [*lines, "", guide.prompt(view) + (f" You may ask a question first: {asking['cost']}." if asking else "")]


def legal_moves(decision: Decision) -> list[str]:
    choices, mask = decision.choices, decision.view["action_mask"]
    if choices["kind"] == "answer":
        return ["Legal moves:", *(f"answer {each['word']}" for each in choices["answers"] if each["allowed"])]
    lines = ["Legal moves, with all of a piece's targets on one line:"]
    for piece in choices["pieces"]:
        for way, ending in (("move", ""), ("converting", " and convert")):
            moves = [(each["triangle"], each[way]) for each in piece["landings"] if each[way]]
            if targets := [target for target, move in moves if not decision.has_picked or mask[move[1]]]:
                lines.append(f"{piece['kind']} {piece['triangle']} to {_numbers(targets)}{ending}")
    lines += ["pass"] * bool(choices["pass"])
    return lines + [f"ask at least 1 to {HAND_SIZE} of {listed(SUITS, 'or')}"] * bool(choices["asking"])


def forms(decision: Decision) -> list[str]:
    choices = decision.choices
    if choices["kind"] == "answer":
        return ["answer <yes or no>"]
    move, may_convert = "<kind> <its triangle> to <target>", decision.guide.seat == 0 or decision.guide.options.glas
    moving = [move, *[f"{move} and convert"] * may_convert] if choices["pieces"] else []
    return [*moving, *["pass"] * bool(choices["pass"]), *["ask at least <number> <suit>"] * bool(choices["asking"])]


def _hands(is_possible: Array) -> str:
    hands = HANDS[is_possible > 0]
    if len(hands) == len(HANDS):
        return "any hand"
    if len(hands) <= _MOST_HANDS_LISTED:
        return f"{listed(['/'.join(map(str, hand)) for hand in hands], 'or')} cards of {'/'.join(SUITS)}"
    counts = (listed([str(count) for count in np.unique(column)], "or") for column in hands.T)
    return "; ".join(f"{count} {suit}" for count, suit in zip(counts, SUITS, strict=True))


@cache
def _geometry() -> str:
    lines = ["A spirit's line runs from centre to centre, and each triangle that it enters is a step. The triangles:"]
    for triangle in range(TRIANGLES):
        x, y = (100 * CENTROIDS[triangle]).round().astype(int)
        sides, points = SHARES_SIDE[triangle], SHARES_POINT[triangle] & ~SHARES_SIDE[triangle]
        touching = (
            f"shares a side with {_numbers(sides.nonzero()[0])}; only a point with {_numbers(points.nonzero()[0])}"
        )
        lines.append(f"{triangle}: centre ({x}, {y}); {touching}")
    return "\n".join(lines)


def _numbers(triangles: Array | list[int]) -> str:
    return ", ".join(map(str, triangles))
