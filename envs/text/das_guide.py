"""Das in words and choices."""

from typing import Any

import numpy as np

from ...core.jit import Array
from ..das.face_offs import FaceOff, face_offs
from ..das.rules import CHOOSE_PATRON, CHOOSING, COLUMNS, LAYING, LAYOUTS, NONE, OVER, TRIBES, facing, worth
from ..das.text import column_names
from ..game import Game
from .das_lessons import lessons
from .guide import Guide, Review, Seen, View, listed, verdict


def _patrons(seen: Seen) -> list[int]:
    return [int(row.argmax()) if row.any() else NONE for row in seen["patrons"]]


def _games_played(seen: Seen) -> int:
    return int(seen.get("games_played", seen["phase"][OVER]))


def _versus(pair: Array) -> str:
    return f"{pair[0]} : {pair[1]}"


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

    def choices(self, view: View) -> dict[str, Any]:
        seen = self.read(view)
        if seen["phase"][CHOOSING]:
            return {"kind": "patron", "patrons": [self._patron_choice(column) for column in range(COLUMNS)]}
        own, opposing = _patrons(seen)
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
        laid = f"tiles face down{which}" if action is None else " ".join(map(str, LAYOUTS[action]))
        lines = [f"{who} laid {laid}."]
        if _games_played(now) > _games_played(was):
            last = self._last_game(now)
            by_seat = slice(None, None, -1 if self.seat else 1)
            turned = face_offs(
                last["tiles"].tolist()[by_seat], _patrons(last)[by_seat], TRIBES.index(self.options.tribe)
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

    def _sensed(self, seen: Seen) -> list[str]:
        """What the leader in seals learns when the other has laid."""
        sensed = [f"the {tile} on {self.aspects[column]}" for column, tile in enumerate(seen["tiles"][1]) if tile]
        return [f"You sense {listed(sensed) or 'nothing this time'}."] * bool(seen["seals"][0] > seen["seals"][1])

    def _patron_choice(self, patron: int) -> dict[str, Any]:
        points = sum(worth(column, patron) for column in range(COLUMNS))
        return {"aspect": self.aspects[patron], "points": points, "move": [CHOOSE_PATRON + patron]}

    def _last_game(self, seen: Seen) -> Seen:
        """The latest finished game, back on the table, since a series deals the next one at once.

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
