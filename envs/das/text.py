"""A Das observation as text."""

from ...core.jit import Array
from .rules import ASPECTS, CHOOSE_PATRON, CHOOSING, COLUMNS, LAYOUTS, NONE, OVER, TRIBES, WAIT, column_of, worth
from .view import HIDDEN, layout_of

SEAT_NAMES = ("host", "guest")


def column_names(tribe: str) -> list[str]:
    """The Aspects from a player's left."""
    order = sorted(range(COLUMNS), key=lambda aspect: column_of(aspect, TRIBES.index(tribe)))
    return [ASPECTS[aspect].title() for aspect in order]


def action_name(action: int) -> str:
    if action < CHOOSE_PATRON:
        return f"lay {_row(LAYOUTS[action])}"
    return "wait" if action == WAIT else f"take column {action - CHOOSE_PATRON} as patron"


def describe(observation: Array, hidden: Array | None = None) -> str:
    seen = layout_of(observation).read_all(observation)
    seat, tribe = int(seen["seat"]), TRIBES[seen["tribe"].argmax()]
    names = SEAT_NAMES[seat], SEAT_NAMES[1 - seat]
    tiles = seen["tiles"].copy()
    if hidden is not None:
        tiles[1] = HIDDEN.read(hidden, "opposing_tiles")
    title = f"Das, {tribe} tribe, " + ("everything shown" if hidden is not None else f"seen by the {names[0]}")
    lines = [title + (f", seals {_versus(seen['seals'])}" if seen["seals"].any() else "")]
    if "series" in seen:
        lines += _series(seen, names)
    # The opponent sits opposite, so its columns run from right to left.
    for place, direction in ((1, -1), (0, 1)):
        patron = int(seen["patrons"][place].argmax()) if seen["patrons"][place].any() else NONE
        awaits_patron = seen["has_patrons"] and patron == NONE
        unseen = "?" if place == 1 and hidden is None else "-"
        aspects = [
            f"{name}{'*' * (column == patron)} ({'?' if awaits_patron else worth(column, patron)})"
            for column, name in enumerate(column_names(tribe))
        ]
        rows = [(names[place], aspects), ("", [f"[{tile or unseen}]" for tile in tiles[place]])]
        for label, cells in rows[::-direction]:
            lines.append((f"{label:6}" + "".join(f"{cell:^12}" for cell in cells[::direction])).rstrip())
    return "\n".join([*lines, status_line(seen)])


def _series(seen: dict[str, Array], names: tuple[str, str]) -> list[str]:
    played = int(seen["games_played"])
    kind = "Match" if seen["series"][0] else "Final"
    lines = [f"{kind}, {played} played: wins {_versus(seen['wins'])}, points {_versus(seen['totals'])}"]
    for age in reversed(range(min(played, len(seen["earlier_tiles"])))):
        own, opposing = seen["earlier_tiles"][age]
        laid = f"{names[0]} {_row(own)}, {names[1]} {_row(opposing)}"
        lines.append(f"  game {played - age}: {laid}, {_versus(seen['earlier_points'][age])}")
    return lines


def status_line(seen: dict[str, Array], with_score: bool = True) -> str:
    if seen["phase"][CHOOSING]:
        host_has_patron = seen["patrons"][seen["seat"]].any()
        return f"The {SEAT_NAMES[int(host_has_patron)]} rolled a wild and chooses a patron."
    if not seen["phase"][OVER]:
        return _game_result(seen) if "series" in seen and seen["tiles"].all() else "Tiles are being laid."
    series = "" if "series" not in seen else " the match" if seen["series"][0] else " the final"
    score = f" after {_versus(seen['totals' if series else 'points'])}" if with_score else ""
    how = " by forfeit" if seen["forfeited"].any() else score
    if seen["outcome"].max() == 1:
        return f"The {SEAT_NAMES[seen['seat'] ^ seen['outcome'].argmax()]} wins{series}{how}."
    return f"Both lose{how}." if seen["outcome"].any() else f"Drawn{how}."


def _game_result(seen: dict[str, Array]) -> str:
    """Of a game whose tiles are turned, in a series that goes on."""
    (own, opposing), game = seen["points"], seen["games_played"]
    if own == opposing:
        return f"Game {game} is drawn."
    return f"The {SEAT_NAMES[seen['seat'] ^ seen['points'].argmax()]} wins game {game}."


def _row(tiles: Array) -> str:
    return " ".join(map(str, tiles))


def _versus(pair: Array) -> str:
    return f"{pair[0]} : {pair[1]}"
