"""A Das observation as text, and a game's face-offs."""

from collections.abc import Sequence
from typing import NamedTuple

from ....core.jit import Array
from ...guide import Seen, counted
from ..rules import (
    ASPECTS,
    BLOOD_TRIBE,
    CHOOSE_PATRON,
    CHOOSING,
    COLUMNS,
    GUEST,
    HOST,
    LAYOUTS,
    NONE,
    OVER,
    TRIBES,
    WAIT,
    beats,
    column_of,
    facing,
    worth,
)
from ..view import HIDDEN, layout_of

SEAT_NAMES = ("host", "guest")
TRIBE_RULES = {"life": "A 1 beats a 5", "blood": "Winning with a 3 scores one more"}


def column_names(tribe: str) -> list[str]:
    """Return the Aspects from a player's left."""
    order = sorted(range(COLUMNS), key=lambda aspect: column_of(aspect, TRIBES.index(tribe)))
    return [ASPECTS[aspect].title() for aspect in order]


def action_name(action: int) -> str:
    if action < CHOOSE_PATRON:
        return f"lay {tile_row(LAYOUTS[action])}"
    return "wait" if action == WAIT else f"take column {action - CHOOSE_PATRON} as patron"


def describe(observation: Array, hidden: Array | None = None) -> str:
    seen = layout_of(observation).read_all(observation)
    seat, tribe = int(seen["seat"]), TRIBES[seen["tribe"].argmax()]
    names = SEAT_NAMES[seat], SEAT_NAMES[1 - seat]
    tiles = seen["tiles"].copy()
    if hidden is not None:
        tiles[1] = HIDDEN.read(hidden, "opposing_tiles")
    title = f"Das, {tribe} tribe, " + ("everything shown" if hidden is not None else f"seen by the {names[0]}")
    lines = [title + (f", seals {versus(seen['seals'])}" if seen["seals"].any() else "")]
    if "series" in seen:
        lines += _series(seen, names)
    # The opponent sits opposite, so its columns run from right to left.
    for place, direction in ((1, -1), (0, 1)):
        patron = patrons_of(seen)[place]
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


def _series(seen: Seen, names: tuple[str, str]) -> list[str]:
    played = int(seen["games_played"])
    kind = "Match" if seen["series"][0] else "Final"
    lines = [f"{kind}, {played} played: wins {versus(seen['wins'])}, points {versus(seen['totals'])}"]
    for age in reversed(range(min(played, len(seen["earlier_tiles"])))):
        own, opposing = seen["earlier_tiles"][age]
        laid = f"{names[0]} {tile_row(own)}, {names[1]} {tile_row(opposing)}"
        lines.append(f"  game {played - age}: {laid}, {versus(seen['earlier_points'][age])}")
    return lines


def status_line(seen: Seen, with_score: bool = True) -> str:
    if seen["phase"][CHOOSING]:
        host_has_patron = seen["patrons"][seen["seat"]].any()
        return f"The {SEAT_NAMES[int(host_has_patron)]} rolled a wild and chooses a patron."
    if not seen["phase"][OVER]:
        return _game_result(seen) if "series" in seen and seen["tiles"].all() else "Tiles are being laid."
    series = "" if "series" not in seen else " the match" if seen["series"][0] else " the final"
    winner = int(seen["outcome"].argmax())
    how = " by forfeit" if seen["forfeited"].any() else _margin(seen, winner) * with_score
    if seen["outcome"][winner] == 1:
        return f"The {SEAT_NAMES[seen['seat'] ^ winner]} wins{series}{how}."
    return f"Both lose{how}." if seen["outcome"].any() else f"Drawn{how}."


def _margin(seen: Seen, winner: int) -> str:
    """Give the score that decided a game or a series, with the winner's first."""
    order = [winner, 1 - winner]
    if "series" not in seen:
        return f" after {versus(seen['points'][order])}"
    (won, lost), (scored, conceded) = seen["wins"][order], seen["totals"][order]
    if seen["series"][0] and won != lost:
        return f" by {counted(won, 'game')} to {lost}"
    points = f" by {counted(scored, 'point')} to {conceded}" if scored != conceded else f" at {scored} points each"
    return points + ", with the games level" * bool(seen["series"][0])


def _game_result(seen: Seen) -> str:
    """Say who won the game whose tiles are turned, in a series that goes on."""
    (own, opposing), game = seen["points"], seen["games_played"]
    if own == opposing:
        return f"Game {game} is drawn."
    return f"The {SEAT_NAMES[seen['seat'] ^ seen['points'].argmax()]} wins game {game}."


def tile_row(tiles: Array) -> str:
    return " ".join(map(str, tiles))


def versus(pair: Array) -> str:
    return f"{pair[0]} : {pair[1]}"


class FaceOff(NamedTuple):
    """Pairs are by seat."""

    columns: tuple[int, int]
    tiles: tuple[int, int]
    winner: int | None  # On equal tiles both Aspects fall.
    points: int  # What the winner scores.
    tribe_rule: str = ""  # In words, if the tribe's own rule decided the winner or the points.

    @property
    def remark(self) -> str:
        """A sentence to append to an account of it. Empty under the ordinary rules."""
        return f" {self.tribe_rule} in this tribe." if self.tribe_rule else ""

    @property
    def overpaid(self) -> int:
        """The winning tile's margin beyond one. The Life tribe's 1 on a 5 has none."""
        return 0 if self.winner is None else max(self.tiles[self.winner] - self.tiles[1 - self.winner] - 1, 0)


def face_offs(tiles: Sequence[Sequence[int]], patrons: Sequence[int], tribe: int) -> list[FaceOff]:
    """List a game's face-offs, from the guest's left. `tiles` and `patrons` are by seat."""
    found = []
    for guest_column in range(COLUMNS):
        columns = (facing(guest_column), guest_column)
        pair = (tiles[HOST][columns[HOST]], tiles[GUEST][columns[GUEST]])
        winner = next((seat for seat in (HOST, GUEST) if beats(pair[seat], pair[1 - seat], tribe)), None)
        points, tribe_rule = 0, ""
        if winner is not None:
            bonus = tribe == BLOOD_TRIBE and pair[winner] == 3
            points = worth(columns[winner], patrons[winner]) + bonus
            tribe_rule = TRIBE_RULES[TRIBES[tribe]] if bonus or pair[winner] < pair[1 - winner] else ""
        found.append(FaceOff(columns, pair, winner, points, tribe_rule))
    return found


def points_of(turned: Sequence[FaceOff], seat: int) -> int:
    return sum(face_off.points for face_off in turned if face_off.winner == seat)


def patrons_of(seen: Seen) -> list[int]:
    return [int(row.argmax()) if row.any() else NONE for row in seen["patrons"]]
