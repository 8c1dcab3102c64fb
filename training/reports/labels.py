"""Users' names as a figure can show them."""

import unicodedata
from collections.abc import Iterable
from itertools import accumulate, groupby

from ...core.graphics.fonts import drawable, fonts_for

_WIDEST = 44  # In Latin letters.


class Labels:
    """A word with a letter that no installed font has becomes a number in brackets, which the page explains."""

    def __init__(self, names: Iterable[str]) -> None:
        self.families, self._lacking = fonts_for(drawable(" ".join(names)))
        self.numbers: dict[str, int] = {}  # By the word that each stands for.

    def __call__(self, name: str, widest: int = _WIDEST) -> str:
        """The tables have the whole name."""
        pieces: list[str] = []
        # A word at a time, since a symbol font may have a stray letter of its script.
        for _, letters in groupby(drawable(name), str.isascii):
            word = "".join(letters)
            is_drawn = self._lacking.isdisjoint(word)
            pieces += word if is_drawn else [f"[{self.numbers.setdefault(word, len(self.numbers) + 1)}]"]
        if sum(map(_width, pieces)) <= widest:
            return "".join(pieces)
        start, end = _fitting(pieces, widest // 2), _fitting(pieces[::-1], widest // 2 - 1)
        return "".join([*start, "…", *end[::-1]])


def _fitting(pieces: list[str], room: int) -> list[str]:
    return [piece for piece, used in zip(pieces, accumulate(map(_width, pieces)), strict=True) if used <= room]


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text)
