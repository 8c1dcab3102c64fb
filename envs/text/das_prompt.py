"""Das's parts of a prompt."""

from ..das.rules import REMEMBERED_GAMES
from ..das.text import column_names
from .decision import Decision
from .guide import counted, listed


def further_rules(decision: Decision, _: bool) -> list[str]:
    options = decision.guide.options
    order = listed(column_names(options.tribe))
    rules = [f"The table. From each player's own left the Aspects are {order}. The players sit face to face."]
    return rules + ["Your reward is your points less your opponent's."] * (options.reward == "points")


def position(decision: Decision) -> list[str]:
    guide, seen, aspects = decision.guide, decision.seen, column_names(decision.guide.options.tribe)
    lines = _series(decision) if "games_played" in seen else []
    for owner, patron in zip(("Your", "Your opponent's"), seen["patrons"], strict=True):
        lines += [f"{owner} patron is {aspects[patron.argmax()]}."] * bool(patron.any())
    for column in decision.choices.get("columns", ()):
        own, opposing = (
            f"{column['aspect']} (worth {column['worth']})",
            f"{column['faces']} (worth {column['faces_worth']})",
        )
        lines.append(f"Your {own} faces your opponent's {opposing}.")
    return [*lines, guide.prompt(decision.view)]


def legal_moves(decision: Decision) -> list[str]:
    if decision.choices["kind"] == "lay":
        return ["Legal moves: every order of the five tiles, with each tile used once."]
    return ["Legal moves:", *(f"choose {patron['aspect']}" for patron in decision.choices["patrons"])]


def forms(decision: Decision) -> list[str]:
    if decision.choices["kind"] == "lay":
        return ["lay " + " ".join(f"<tile on {column['aspect']}>" for column in decision.choices["columns"])]
    return ["choose <Aspect>"]


def _series(decision: Decision) -> list[str]:
    seen, aspects = decision.seen, column_names(decision.guide.options.tribe)
    played, (wins, losses), (points, conceded) = int(seen["games_played"]), seen["wins"], seen["totals"]
    lines = [f"So far: {counted(played, 'game')}. Wins are {wins} to {losses}, and points {points} to {conceded}."]
    for age in reversed(range(min(played, REMEMBERED_GAMES))):
        sides = []
        for place, who in enumerate(("You", "Your opponent")):
            patron, tiles = seen["earlier_patrons"][age, place], " ".join(map(str, seen["earlier_tiles"][age, place]))
            with_patron = f", with patron {aspects[patron - 1]}," if patron else ""
            sides.append(f"{who}{with_patron} laid {tiles} and scored {seen['earlier_points'][age, place]}.")
        lines.append(f"Game {played - age}: {' '.join(sides)}")
    return lines
