"""Das in words: an observation, its face-offs, the rules, and a player's choices."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core.errors import InputError, one_of
from ...core.jit import Array
from ..game import Game
from ..text import (
    THEN,
    Choices,
    Decision,
    Form,
    Guide,
    Lesson,
    PromptParts,
    Reading,
    Review,
    Seen,
    View,
    counted,
    listed,
    verdict,
    words_of,
)
from .rules import (
    ASPECTS,
    BLOOD_TRIBE,
    CHOOSE_PATRON,
    CHOOSING,
    COLUMNS,
    GUEST,
    HOST,
    LAYING,
    LAYOUTS,
    NONE,
    OVER,
    REMEMBERED_GAMES,
    TRIBES,
    WAIT,
    beats,
    column_of,
    facing,
    worth,
)
from .view import HIDDEN, layout_of

SEAT_NAMES = ("host", "guest")
TRIBE_RULES = {"life": "A 1 beats a 5", "blood": "Winning with a 3 scores one more"}
_ASPECT, _LAY = f"({'|'.join(ASPECTS)})", r"(?:(?:lay|layout|play) ?:?\s)?"


def column_names(tribe: str) -> list[str]:
    """Return the Aspects from a player's left."""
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
    lines = [f"{kind}, {played} played: wins {_versus(seen['wins'])}, points {_versus(seen['totals'])}"]
    for age in reversed(range(min(played, len(seen["earlier_tiles"])))):
        own, opposing = seen["earlier_tiles"][age]
        laid = f"{names[0]} {_row(own)}, {names[1]} {_row(opposing)}"
        lines.append(f"  game {played - age}: {laid}, {_versus(seen['earlier_points'][age])}")
    return lines


def status_line(seen: Seen, with_score: bool = True) -> str:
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


def _game_result(seen: Seen) -> str:
    """Say who won the game whose tiles are turned, in a series that goes on."""
    (own, opposing), game = seen["points"], seen["games_played"]
    if own == opposing:
        return f"Game {game} is drawn."
    return f"The {SEAT_NAMES[seen['seat'] ^ seen['points'].argmax()]} wins game {game}."


def _row(tiles: Array) -> str:
    return " ".join(map(str, tiles))


def _versus(pair: Array) -> str:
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


def patrons_of(seen: Seen) -> list[int]:
    return [int(row.argmax()) if row.any() else NONE for row in seen["patrons"]]


def _games_played(seen: Seen) -> int:
    return int(seen.get("games_played", seen["phase"][OVER]))


class DasGuide(Guide):
    seat_phrases = "the host", "the guest"

    def __init__(self, game: Game, seat: int) -> None:
        super().__init__(game, seat)
        self.lessons = lessons(self.options, seat)
        self.aspects = column_names(self.options.tribe)

    def due(self, view: View) -> list[str]:
        seen = self.read(view)
        applies = {"wild": seen["phase"][CHOOSING], "price": _games_played(seen) > 0}
        return [key for key in self.lessons if applies.get(key, True)]

    def prompt(self, view: View) -> str:
        seen = self.read(view)
        if seen["phase"][OVER]:
            if seen["forfeited"].any():
                return f"{verdict(seen['outcome'])} by forfeit."
            if self.options.series == "game":
                return f"{verdict(seen['outcome'])}, {_versus(seen['points'])}."
            standing = f"wins {_versus(seen['wins'])}, points {_versus(seen['totals'])}"
            return f"The {self.options.series} is over: {standing}. {verdict(seen['outcome'])}."
        if not view["action_mask"].any():
            return f"Your opponent is {'choosing a patron' if seen['phase'][CHOOSING] else 'laying tiles'}."
        if seen["phase"][CHOOSING]:
            return "You rolled a wild. Choose your patron."
        return " ".join([*self._sensed(seen), "Lay one tile on each Aspect."])

    def choices(self, view: View) -> Choices:
        seen = self.read(view)
        if seen["phase"][CHOOSING]:
            return {"kind": "patron", "patrons": [self._patron_choice(column) for column in range(COLUMNS)]}
        own, opposing = patrons_of(seen)
        columns = [
            {
                "aspect": self.aspects[column],
                "worth": worth(column, own),
                "faces": self.aspects[facing(column)],
                "faces_worth": worth(facing(column), opposing),
                "sensed": int(seen["tiles"][1, facing(column)]),
            }
            for column in range(COLUMNS)
        ]
        layouts = {"".join(map(str, tiles)): [action] for action, tiles in enumerate(LAYOUTS)}
        return {"kind": "lay", "columns": columns, "layouts": layouts}

    def narrate(self, before: View, action: int | None, after: View) -> list[str]:
        was, now, own = self.read(before), self.read(after), bool(before["action_mask"].any())
        who = "You" if own else "Your opponent"
        if action is not None and action >= CHOOSE_PATRON:
            return [f"{who} rolled a wild and chose {self.aspects[action - CHOOSE_PATRON]}."]
        which = f" for game {_games_played(was) + 1}" * (self.options.series != "game")
        laid = f"tiles face down{which}" if action is None else _row(LAYOUTS[action])
        lines = [f"{who} laid {laid}."]
        if _games_played(now) > _games_played(was):
            last = self._last_game(now)
            by_seat = slice(None, None, -1 if self.seat else 1)
            turned = face_offs(
                last["tiles"].tolist()[by_seat], patrons_of(last)[by_seat], TRIBES.index(self.options.tribe)
            )
            lines += map(self._face_off, turned)
            if self.options.series != "game":
                lines.append(self._result(now))
        elif not own:
            lines += self._sensed(now)
        return lines

    def review(self, view: View) -> Review | None:
        seen = self.read(view)
        if seen["phase"][OVER] or not _games_played(seen):
            return None
        last = self._last_game(seen)
        return Review(self._result(seen), np.concatenate([field.ravel() for field in last.values()], dtype=np.int16))

    def hints(self, choices: Choices) -> list[str]:
        if choices["kind"] == "lay":
            return [f"Type the tiles for {listed(self.aspects)}, such as 3 5 4 2 1."]
        patrons = [f"{patron['aspect']} ({patron['points']} points in play)" for patron in choices["patrons"]]
        return [f"Type {listed(patrons, 'or')}."]

    def read_typed(self, text: str, choices: Choices) -> Reading:
        words = words_of(text)
        if choices["kind"] == "patron":
            names = [name.lower() for name in self.aspects]
            return (CHOOSE_PATRON + names.index(one_of("Aspect", " ".join(words), names)),)
        if "".join(words) not in choices["layouts"]:
            raise InputError("lay the tiles 1 to 5, each once")
        return tuple(choices["layouts"]["".join(words)])

    def action_in(self, form: Form, decision: Decision) -> str | None:
        if decision.choices["kind"] == "lay":
            if found := form(_LAY + r"\(?" + r"(?: ?[,-] ?|,? and | )?".join([r"(\d)"] * COLUMNS) + r"\)?"):
                return " ".join(found)
            if found := form(_LAY + THEN.join([rf"(?:- )?{_ASPECT} ?[:=]? ?(\d)"] * COLUMNS)):
                tile_on = dict(zip(found[::2], found[1::2], strict=True))
                return " ".join(tile_on.get(aspect.lower(), "") for aspect in self.aspects)
        elif found := form(rf"(?:(?:choose|pick|take|patron) ?:? )?{_ASPECT}(?: as (?:my )?patron)?"):
            return found[0]
        elif found := form("take column ([0-4]) as patron"):
            return self.aspects[int(found[0])].lower()
        return None

    def prompt_parts(self, decision: Decision, lists_moves: bool) -> PromptParts:
        seen, order = decision.seen, listed(self.aspects)
        rules = [f"The table. From each player's own left the Aspects are {order}. The players sit face to face."]
        rules += ["Your reward is your points less your opponent's."] * (self.options.reward == "points")
        position = self._standing(seen) if "games_played" in seen else []
        for owner, patron in zip(("Your", "Your opponent's"), patrons_of(seen), strict=True):
            position += [f"{owner} patron is {self.aspects[patron]}."] * (patron != NONE)
        facing_off = "Your {aspect} (worth {worth}) faces your opponent's {faces} (worth {faces_worth})."
        position += [*map(facing_off.format_map, decision.choices.get("columns", ())), self.prompt(decision.view)]
        if decision.choices["kind"] == "patron":
            moves, form = ["Legal moves:", *(f"choose {aspect}" for aspect in self.aspects)], "choose <Aspect>"
        else:
            moves = ["Legal moves: every order of the five tiles, with each tile used once."]
            form = "lay " + " ".join(f"<tile on {aspect}>" for aspect in self.aspects)
        return PromptParts(rules, position, moves, [form])

    @staticmethod
    def decisions_per_game(game: Game) -> float:
        wild_rolls = game.options.patrons / 6
        return float(1 + wild_rolls) * (1 if game.options.series == "game" else 3)

    def _sensed(self, seen: Seen) -> list[str]:
        """Return what the leader in seals learns when the other has laid."""
        sensed = [f"the {tile} on {self.aspects[column]}" for column, tile in enumerate(seen["tiles"][1]) if tile]
        return [f"You sense {listed(sensed) or 'nothing this time'}."] * bool(seen["seals"][0] > seen["seals"][1])

    def _patron_choice(self, patron: int) -> dict[str, Any]:
        points = sum(worth(column, patron) for column in range(COLUMNS))
        return {"aspect": self.aspects[patron], "points": points, "move": [CHOOSE_PATRON + patron]}

    def _last_game(self, seen: Seen) -> Seen:
        """Return the latest finished game, back on the table, since a series deals the next one at once.

        The phase and the outcome are those of the series, which goes on.
        """
        if seen["phase"][OVER]:
            return seen
        return seen | {
            "phase": np.arange(3) == LAYING,
            "patrons": seen["earlier_patrons"][0][:, None] - 1 == np.arange(COLUMNS),
            "tiles": seen["earlier_tiles"][0],
            "points": seen["earlier_points"][0],
        }

    def _result(self, seen: Seen) -> str:
        points = seen["earlier_points"][0]
        result = ("is drawn", "is yours", "is your opponent's")[np.sign(points[0] - points[1])]
        return f"Game {seen['games_played']} {result}, {_versus(points)}."

    def _face_off(self, face_off: FaceOff) -> str:
        own, opposing = (
            f"{face_off.tiles[seat]} on {self.aspects[face_off.columns[seat]]}" for seat in (self.seat, 1 - self.seat)
        )
        scorer = "you score" if face_off.winner == self.seat else "your opponent scores"
        result = "both fall" if face_off.winner is None else f"{scorer} {face_off.points}"
        return f"Your {own} meets the {opposing}: {result}.{face_off.remark}"

    def _standing(self, seen: Seen) -> list[str]:
        played, (wins, losses), (points, conceded) = int(seen["games_played"]), seen["wins"], seen["totals"]
        lines = [f"So far: {counted(played, 'game')}. Wins are {wins} to {losses}, and points {points} to {conceded}."]
        for age in reversed(range(min(played, REMEMBERED_GAMES))):
            sides = []
            for place, who in enumerate(("You", "Your opponent")):
                patron, tiles = seen["earlier_patrons"][age, place], _row(seen["earlier_tiles"][age, place])
                with_patron = f", with patron {self.aspects[patron - 1]}," if patron else ""
                sides.append(f"{who}{with_patron} laid {tiles} and scored {seen['earlier_points'][age, place]}.")
            lines.append(f"Game {played - age}: {' '.join(sides)}")
        return lines
