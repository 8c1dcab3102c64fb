"""The rules of Dubh Solus for a newcomer."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ...guide import Lesson, counted, listed
from ..board import AS_SEEN, STAR_SIZE
from ..cards import SUITS, Deal, HandSet
from ..options import Setup
from ..record import BRIGHT, HOMES, KINDS, SIDES, SPIRIT, TURNS_TO_RETURN
from . import asked_for, hand_name
from .terms import Terms

STEPS = (
    "along a straight line, never through a block of spirits",
    "between triangles that share a point, never through an opposing block of geniuses",
    "between triangles that share a side, never through a block",
    "between triangles that share a point, never through a block",
)
POINTS = f"your lead in star triangles, or {STAR_SIZE} for an outright win"
_PREY = ("every kind", "geniuses and sailors", "farmers", "farmers")


def kind_rule(options: Any, kind: int, cards: int) -> str:
    """Return how a kind moves for a player who holds so many cards of its suit."""
    if kind == SPIRIT and options.spirits_ignore_cards:
        reach = "In this game a spirit takes any number of steps"
    else:
        steps = {0: "any number of steps", 1: "1 step"}.get(cards, f"up to {cards} steps")
        reach = f"With {counted(cards, f'{SUITS[kind]} card') if cards else f'no {SUITS[kind]} card'}, "
        reach += f"your {KINDS[kind]} takes {steps}"
    return f"{reach} {STEPS[kind]}. It captures {_PREY[kind]}."


def lessons(options: Any, terms: Terms, seat: int) -> dict[str, Lesson]:
    as_bright = seat == BRIGHT or options.glas
    found = {
        "goal": Lesson(
            "Hold the star",
            f"Take turns to move one piece. After {counted(options.turn_limit, 'turn')} each, whoever stands on "
            "more of the star's 21 triangles, numbered 0 to 20, wins.",
        ),
        **({"setup": _armies(terms.setup, seat)} if terms.setup else {}),
        "cards": Lesson(
            "Your cards set your range",
            "Your five cards are secret and never change. Each fire card gives your spirits a step; water does so for "
            "geniuses, earth for farmers and air for sailors. With no card of its suit, a kind goes any distance."
            + " In this game spirits always do."
            * options.spirits_ignore_cards,
        ),
        **({} if terms.deal == "deck" else {"deal": _deal(terms.deal)}),
        "steps": Lesson(
            "How pieces move", " ".join(f"A {kind} steps {STEPS[index]}." for index, kind in enumerate(KINDS))
        ),
        "blocks": Lesson(
            "Blocks are safe",
            "Two or more pieces of one kind on a triangle are a block. Nothing can land on an opposing block, so it "
            "cannot be captured. Any block bars the way of farmers and sailors.",
        ),
        "capture": Lesson(
            "Capturing",
            "You may land on opposing pieces if your piece can capture them all. Spirits capture every kind, geniuses "
            "capture geniuses and sailors, and farmers and sailors capture only farmers.",
        ),
        "return": Lesson("Bringing pieces back", _returning(options)),
        **({"homes": Lesson("Homes", homes_rule())} if terms.setup else {}),  # Otherwise the pieces start there.
        "conversion": Lesson(
            "Converting",
            f"{'Either side' if options.glas else 'Bright, and only Bright,'} may convert a piece as it lands on the "
            "heptagon, the seven triangles in the centre: a farmer into a spirit, or a sailor into a genius. It then "
            "moves by its new suit, for good.",
        ),
    }
    if options.stops and terms.questions != ():
        found["questions"] = _questions(options, terms)
        found["truth"] = _truth(options, terms, as_bright)
    if terms.lie_cost:
        found["lie_cost"] = _lie_cost(options, terms.lie_cost)
    if not options.glas:
        found["turning"] = Lesson(
            "Turning",
            "At the end of Dark's turn, a Bright farmer or sailor that stands alone off the heptagon and cannot move "
            "becomes Dark's. It is Bright's again if Bright captures it, or if it lands on the heptagon.",
        )
    return found | {
        "pass": Lesson("Passing", "A player must move if any piece can, and otherwise passes."),
        "outright": Lesson(
            "Winning outright",
            "You win at once if you end a turn with a piece on the star, while your opponent has none there and none "
            "that could land there with any cards.",
        ),
        "count": Lesson(
            "The count",
            "When the turns run out, only the number of star triangles held counts, however many pieces stand on each. "
            "Equal numbers draw. Dark moves last.",
        ),
    }


def _armies(setup: Setup, seat: int) -> Lesson:
    def pieces(army: dict[str, tuple[int, ...]]) -> Iterator[str]:
        for kind, triangles in army.items():
            for at, number in zip(*np.unique(AS_SEEN[seat, list(triangles)], return_counts=True), strict=True):
                yield f"a {kind} on {at}" if number == 1 else f"{number} {kind}{'e' * kind.endswith('s')}s on {at}"

    armies = (f"{side.title()} starts with {listed([*pieces(army)])}." for side, army in setup.items())
    return Lesson("The armies", f"{' '.join(armies)} No other pieces exist.")


def _deal(deal: Deal) -> Lesson:
    by_side = {side.title(): deal[side] for side in SIDES} if isinstance(deal, dict) else {"Each side": deal}
    limits = " ".join(f"{who} holds {_hands(hands)}." for who, hands in by_side.items())
    return Lesson("The deal is limited", f"{limits} Both players know this.")


def _hands(hands: HandSet) -> str:
    if isinstance(hands, str):
        return {"deck": "any hand", "even": "at least two fire cards, and lacks at least one suit"}[hands]
    return f"{listed([*map(hand_name, hands)], 'or')}, counting {listed(SUITS)} cards"


def _returning(options: Any) -> str:
    deadline = f"{TURNS_TO_RETURN} turns"
    return (
        "Captured pieces wait in line. Landing on the heptagon from outside it"
        + ", without capturing," * (not options.return_on_capture)
        + " brings back the first that has a home free of opposing pieces. "
        + (f"They are lost after {deadline}." if options.glas else f"Bright's are lost after {deadline}; Dark's never.")
    )


def homes_rule(kinds: Sequence[int] = range(len(KINDS))) -> str:
    own, opposing = (
        "; ".join(f"{KINDS[kind]} {numbers(AS_SEEN[side, HOMES[0][kind]])}" for kind in kinds) for side in range(2)
    )
    return (
        "A piece comes back on the first home of its kind that has no opposing piece. "
        f"Yours: {own}. Your opponent's: {opposing}."
    )


def _questions(options: Any, terms: Terms) -> Lesson:
    purpose = "for questions about the other's cards"
    if terms.stops is None:
        stops = f"Stops are {purpose}."
    elif (bright := terms.stops[0]) == (dark := terms.stops[1]):
        stops = f"Each side has {counted(bright, 'stop')} {purpose}."
    else:
        stops = f"Stops are {purpose}: Bright has {bright or 'none'} and Dark has {dark or 'none'}."
    allowed = counted(options.questions_per_stop, "question")
    text = f"{stops} A stop comes before your move, does not cost it, and allows {allowed}."
    if terms.questions and terms.limits_questions:
        text += f" A side may ask only whether the other holds {listed([*map(asked_for, terms.questions)], 'or')}."
    return Lesson("Questions", text)


def _lie_cost(options: Any, cost: float) -> Lesson:
    stake = POINTS if options.reward == "points" else "1 for a win and -1 for a loss"
    return Lesson(
        "The cost of a lie",
        f"At the end both hands are shown, and Dark pays Bright {cost:g} for each false answer. That is on top of the "
        f"game's reward, which is {stake}. It does not change who wins. No lie is checked before the end.",
    )


def _truth(options: Any, terms: Terms, as_bright: bool) -> Lesson:
    if not options.allows_lies:
        return Lesson("Answers are true", "In this game both sides must answer truthfully.")
    if as_bright:
        return Lesson(
            "Dark may lie",
            "You must answer truthfully, but Dark answers as it likes. Its moves cannot lie: a long one shows that it "
            "holds many cards of that suit, or none.",
        )
    is_free = " A lie costs nothing, even if your moves expose it." * (terms.lie_cost == 0)
    return Lesson("You may lie", f"Bright must answer truthfully, but you answer as you like.{is_free}")


def numbers(triangles: Iterable[int]) -> str:
    return ", ".join([f"{triangle}" for triangle in triangles])
