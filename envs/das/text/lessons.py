"""The rules of Das for a newcomer."""

from typing import Any

from ...guide import Lesson, counted

_TRIBES = {
    "tears": "The Aspects stand in another order, with Tears first. That changes only which face which.",
    "life": "A 1 beats a 5. Every other face-off goes to the higher tile.",
    "blood": "A 3 that wins its face-off scores one extra point.",
}
_SERIES = {
    "match": "Two wins take it. Otherwise, after three games, more wins decide, and then more points in all. "
    "If both are level, both players lose.",
    "final": "Three games are played, and more points in all win. While the totals are level, one more is played.",
}


def lessons(options: Any, seat: int) -> dict[str, Lesson]:
    is_life = options.tribe == "life"
    found = {
        "goal": Lesson(
            "The game",
            "You each hide the tiles 1 to 5, one on each of your five Aspects, and then all are turned. In each facing "
            f"pair the Aspect with the lower tile falls{', except that a 1 beats a 5' * is_life}, and on equal tiles "
            "both fall. You score the worth of your Aspects that still stand, and more points win."
            + " Here every Aspect is worth 1."
            * (not options.patrons),
        )
    }
    if options.patrons:
        found["patrons"] = Lesson(
            "Patrons",
            "A die gives each player a patron, which is worth 3. The Aspects beside it are worth 2, and the rest 1. "
            "A high tile guards your own points, and also fells the Aspect opposite.",
        )
        found["wild"] = Lesson(
            "A wild roll",
            "The die's sixth face lets the roller choose the patron. One at either end has a single neighbour, so it "
            "puts 8 points in play instead of 9. The host chooses before the guest has rolled.",
        )
    if options.tribe in _TRIBES:
        found["tribe"] = Lesson(f"The {options.tribe.title()} tribe", _TRIBES[options.tribe])
    if options.series in _SERIES:
        found["series"] = Lesson(f"A {options.series}", _SERIES[options.series])
    if lead := options.seals[seat] - options.seals[1 - seat]:
        leads = (
            f"You lead by {counted(lead, 'gold seal')}, so your opponent lays first and you may sense where its"
            if lead > 0
            else f"Your opponent leads by {counted(-lead, 'gold seal')}, so you lay first and it may sense where your"
        )
        found["ris"] = Lesson(
            "Gold ris",
            f"{leads} highest tiles lie. Each seal of lead has one chance in four of showing a tile, up to four tiles. "
            "Only the leader knows how many were sensed.",
        )
    waste = "A 5 that beats a 2 overpays by 2" if is_life else "A 5 that beats a 1 overpays by 3"
    found["price"] = Lesson(
        "The price of a face-off",
        f"Winning by one is the best buy. {waste}, and leaves you weaker elsewhere. "
        "No layout is safe against an opponent who expects it, so vary yours.",
    )
    return found
