"""Users' names as a figure can show them."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate, groupby

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from ...core.graphics.fonts import drawable, fonts_for

FONT_SIZE = 9  # In points, as are all widths here.
_BREAKS = ("/", " ", "_-=.")  # What a line may end in, the best first.
_CONTEXTS = (16, 8, 4, 2, 0)  # Letters to keep on each side of a place where names differ, until they fit.


class Labels:
    """A word with a letter that no installed font has becomes a number in brackets, which the page explains."""

    def __init__(self, names: Iterable[str]) -> None:
        self.families, self._lacking = fonts_for(drawable(" ".join(names)))
        self.numbers: dict[str, int] = {}  # By the word that each stands for.
        self._font = FontProperties(family=self.families, style="normal", weight=400, size=FONT_SIZE)
        self._widths: dict[str, float] = {}

    def __call__(self, name: str, room: float, wrap: bool = False) -> str:
        """No wider than `room`, on two lines if it may `wrap`. The tables have the whole name."""
        return self._fitted(self._pieces(name), room, wrap)

    def distinct(self, names: Sequence[str], room: float, wrap: bool = False) -> list[str]:
        """Likewise, but names that would be shortened alike keep the places where they differ instead."""
        whole = [self._pieces(name) for name in names]
        labels, places = [self._fitted(pieces, room, wrap) for pieces in whole], defaultdict(list)
        for place, label in enumerate(labels):
            places[label].append(place)
        for alike in (each for each in places.values() if len(each) > 1):
            differences = _differences({place: whole[place] for place in alike})
            for context in _CONTEXTS:
                for place in alike:
                    labels[place] = self._fitted(_around(whole[place], differences[place], context), room, wrap)
                if len({labels[place] for place in alike}) == len(alike):
                    break
        return labels

    def width(self, labels: Iterable[str]) -> float:
        """Of the widest line among labels that are already drawable."""
        return max((sum(map(self._width, line)) for label in labels for line in label.split("\n")), default=0)

    def _pieces(self, name: str) -> list[str]:
        """Each is a letter with its accents, or a word's number."""
        pieces: list[str] = []
        # A word at a time, since a symbol font may have a stray letter of its script.
        for _, letters in groupby(drawable(name), str.isascii):
            word = "".join(letters)
            is_drawn = self._lacking.isdisjoint(word)
            for piece in word if is_drawn else [f"[{self.numbers.setdefault(word, len(self.numbers) + 1)}]"]:
                is_accent = pieces and unicodedata.category(piece[0]).startswith("M")
                pieces.append(pieces.pop() + piece if is_accent else piece)
        return pieces

    def _fitted(self, pieces: list[str], room: float, wrap: bool) -> str:
        if self._count_fitting(pieces, room) == len(pieces):
            return "".join(pieces)
        if wrap:
            earliest, latest = len(pieces) - self._count_fitting(pieces[::-1], room), self._count_fitting(pieces, room)
            if cuts := range(latest, earliest - 1, -1):
                cut = next((cut for marks in _BREAKS for cut in cuts if pieces[cut - 1] in marks), latest)
                return "".join(pieces[:cut]).rstrip() + "\n" + "".join(pieces[cut:])
        each = room - self._width("…") if wrap else (room - self._width("…")) / 2
        start, end = self._count_fitting(pieces, each), len(pieces) - self._count_fitting(pieces[::-1], each)
        return "".join([*pieces[:start], "…\n" if wrap else "…", *pieces[end:]])

    def _count_fitting(self, pieces: list[str], room: float) -> int:
        return sum(used <= room for used in accumulate(map(self._width, pieces)))

    def _width(self, piece: str) -> float:
        if piece not in self._widths:
            # Between bars, or a space and a letter's side bearings would count for nothing.
            between, bars = (
                text_to_path.get_text_width_height_descent(text, self._font, False)[0] for text in (f"|{piece}|", "||")
            )
            self._widths[piece] = between - bars
        return self._widths[piece]


def _differences(names: dict[int, list[str]]) -> dict[int, list[int]]:
    """For each name, the positions at which it first differs from one of the others."""
    found: dict[int, list[int]] = {key: [] for key in names}
    groups = [list(names)]
    for position in range(max(map(len, names.values()))):
        remaining = []
        for group in groups:
            by_piece = defaultdict(list)
            for key in group:
                by_piece["".join(names[key][position : position + 1])].append(key)
            for key in group if len(by_piece) > 1 else ():
                found[key].append(position)
            remaining += [keys for keys in by_piece.values() if len(keys) > 1]
        groups = remaining
    return found


def _around(pieces: list[str], positions: list[int], context: int) -> list[str]:
    """An ellipsis stands for each stretch that is further than `context` from them all."""
    stretches = groupby(
        range(len(pieces)), lambda at: not positions or any(abs(at - each) <= context for each in positions)
    )
    return [piece for is_near, stretch in stretches for piece in ([pieces[at] for at in stretch] if is_near else ["…"])]
