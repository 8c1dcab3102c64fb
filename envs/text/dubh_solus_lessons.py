"""The rules of Dubh Solus for a newcomer."""

from ..dubh_solus.cards import SUITS
from ..dubh_solus.deals import Deal, HandSet
from ..dubh_solus.game import DubhSolusOptions
from ..dubh_solus.record import BRIGHT, KINDS, SIDES, SPIRIT, TURNS_TO_RETURN
from .guide import Lesson, counted, listed

_STEPS = (
    "along a straight line, never through a block of spirits",
    "between triangles that share a point, never through an opposing block of geniuses",
    "between triangles that share a side, never through a block",
    "between triangles that share a point, never through a block",
)
_PREY = ("every kind", "geniuses and sailors", "farmers", "farmers")


def kind_rule(options: DubhSolusOptions, kind: int, cards: int) -> str:
    """How a kind moves for a player who holds so many cards of its suit."""
    if kind == SPIRIT and options.spirits_ignore_cards:
        reach = "In this game a spirit takes any number of steps"
    else:
        steps = {0: "any number of steps", 1: "1 step"}.get(cards, f"up to {cards} steps")
        reach = f"With {counted(cards, f'{SUITS[kind]} card') if cards else f'no {SUITS[kind]} card'}, "
        reach += f"your {KINDS[kind]} takes {steps}"
    return f"{reach} {_STEPS[kind]}. It captures {_PREY[kind]}."


def lessons(options: DubhSolusOptions, seat: int) -> dict[str, Lesson]:
    as_bright = seat == BRIGHT or options.glas
    found = {
        "goal": Lesson(
            "Hold the star",
            f"Take turns to move one piece. After {counted(options.turn_limit, 'turn')} each, whoever stands on "
            "more of the star's 21 triangles, numbered 0 to 20, wins.",
        ),
        "cards": Lesson(
            "Your cards set your range",
            "Your five cards are secret and never change. Each fire card gives your spirits a step; water does so for "
            "geniuses, earth for farmers and air for sailors. With no card of its suit, a kind goes any distance."
            + " In this game spirits always do."
            * options.spirits_ignore_cards,
        ),
        **({} if options.deal == "deck" else {"deal": _deal(options.deal)}),
        "steps": Lesson(
            "How pieces move", " ".join(f"A {kind} steps {_STEPS[index]}." for index, kind in enumerate(KINDS))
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
        "conversion": Lesson(
            "Converting",
            f"{'Either side' if options.glas else 'Bright, and only Bright,'} may convert a piece as it lands on the "
            "heptagon, the seven triangles in the centre: a farmer into a spirit, or a sailor into a genius. It then "
            "moves by its new suit, for good.",
        ),
    }
    if options.stops:
        found["questions"] = Lesson(
            "Questions",
            f"Each side has {counted(options.stops, 'stop')} for questions about the other's cards. A stop comes "
            f"before your move, does not cost it, and allows {counted(options.questions_per_stop, 'question')}.",
        )
        found["truth"] = _truth(options, as_bright)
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


def _deal(deal: Deal) -> Lesson:
    by_side = {side.title(): deal[side] for side in SIDES} if isinstance(deal, dict) else {"Each side": deal}
    limits = " ".join(f"{who} holds {_hands(hands)}." for who, hands in by_side.items())
    return Lesson("The deal is limited", f"{limits} Both players know this.")


def _hands(hands: HandSet) -> str:
    if isinstance(hands, str):
        return {"deck": "any hand", "even": "at least two fire cards, and lacks at least one suit"}[hands]
    return f"{listed(['/'.join(map(str, hand)) for hand in hands], 'or')}, counting {listed(SUITS)} cards"


def _returning(options: DubhSolusOptions) -> str:
    deadline = f"{TURNS_TO_RETURN} turns"
    return (
        "Captured pieces wait in line. Landing on the heptagon from outside it"
        + ", without capturing," * (not options.return_on_capture)
        + " brings back the first that has a home free of opposing pieces. "
        + (f"They are lost after {deadline}." if options.glas else f"Bright's are lost after {deadline}; Dark's never.")
    )


def _truth(options: DubhSolusOptions, as_bright: bool) -> Lesson:
    if options.glas or not options.dark_may_lie:
        return Lesson("Answers are true", "In this game both sides must answer truthfully.")
    if as_bright:
        return Lesson(
            "Dark may lie",
            "You must answer truthfully, but Dark answers as it likes. Its moves cannot lie: a long one shows that it "
            "holds many cards of that suit, or none.",
        )
    return Lesson(
        "You may lie",
        "Bright must answer truthfully, but you answer as you like. A lie costs nothing, even if your moves expose it.",
    )
