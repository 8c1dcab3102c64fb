"""Das in words and choices."""

from typing import Any

import numpy as np

from ....core.errors import InputError, one_of
from ...game import Game
from ...guide import (
    THEN,
    Choices,
    Decision,
    Form,
    Guide,
    Move,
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
from ..rules import (
    ASPECTS,
    CHOOSE_PATRON,
    CHOOSING,
    COLUMNS,
    LAYING,
    LAYOUTS,
    NONE,
    OVER,
    REMEMBERED_GAMES,
    TRIBES,
    facing,
    worth,
)
from . import FaceOff, column_names, face_offs, patrons_of, tile_row, versus
from .lessons import lessons

_ASPECT, _LAY = f"({'|'.join(ASPECTS)})", r"(?:(?:lay|layout|play) ?:?\s)?"

_TYPED_LAYOUTS = {"".join(map(str, tiles)): [action] for action, tiles in enumerate(LAYOUTS)}
_LAYOUT_REPLIES = {f"lay {' '.join(typed)}": tuple(move) for typed, move in _TYPED_LAYOUTS.items()}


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
        due = [key for key in self.lessons if applies.get(key, True)]
        return sorted(due, key=lambda key: key not in ("goal", "ris"))  # The first prompt may speak of sensing.

    def prompt(self, view: View) -> str:
        seen = self.read(view)
        if seen["phase"][OVER]:
            if seen["forfeited"].any():
                return f"{verdict(seen['outcome'])} by forfeit."
            if self.options.series == "game":
                return f"{verdict(seen['outcome'])}, {versus(seen['points'])}."
            standing = f"wins {versus(seen['wins'])}, points {versus(seen['totals'])}"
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
        return {"kind": "lay", "columns": columns, "layouts": _TYPED_LAYOUTS}

    def narrate(self, before: View, action: int | None, after: View) -> list[str]:
        was, now, own = self.read(before), self.read(after), bool(before["action_mask"].any())
        who = "You" if own else "Your opponent"
        if action is not None and action >= CHOOSE_PATRON:
            return [f"{who} rolled a wild and chose {self.aspects[action - CHOOSE_PATRON]}."]
        which = f" for game {_games_played(was) + 1}" * (self.options.series != "game")
        laid = f"tiles face down{which}" if action is None else tile_row(LAYOUTS[action])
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

    def legal_replies(self, decision: Decision) -> dict[str, Move]:
        if decision.choices["kind"] == "lay":
            return _LAYOUT_REPLIES
        return {f"choose {patron['aspect']}": tuple(patron["move"]) for patron in decision.choices["patrons"]}

    def prompt_parts(self, decision: Decision, lists_moves: bool, version: int) -> PromptParts:
        seen, order = decision.seen, listed(self.aspects)
        rules = [str(lesson) for key, lesson in self.lessons.items() if key != "price"]  # That one is advice.
        rules += [f"The table. From each player's own left the Aspects are {order}. The players sit face to face."]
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
        return f"Game {seen['games_played']} {result}, {versus(points)}."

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
                patron, tiles = seen["earlier_patrons"][age, place], tile_row(seen["earlier_tiles"][age, place])
                with_patron = f", with patron {self.aspects[patron - 1]}," if patron else ""
                sides.append(f"{who}{with_patron} laid {tiles} and scored {seen['earlier_points'][age, place]}.")
            lines.append(f"Game {played - age}: {' '.join(sides)}")
        return lines
