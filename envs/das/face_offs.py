"""A Das game as its five face-offs, in the order in which the tiles are turned."""

from collections.abc import Sequence
from typing import NamedTuple

from .rules import BLOOD_TRIBE, COLUMNS, GUEST, HOST, TRIBES, beats, facing, worth

TRIBE_RULES = {"life": "A 1 beats a 5", "blood": "Winning with a 3 scores one more"}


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
        """Winning by one is the best buy. So is the Life tribe's 1 on a 5."""
        return 0 if self.winner is None else max(self.tiles[self.winner] - self.tiles[1 - self.winner] - 1, 0)


def face_offs(tiles: Sequence[Sequence[int]], patrons: Sequence[int], tribe: int) -> list[FaceOff]:
    """From the guest's left. `tiles` and `patrons` are by seat."""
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
