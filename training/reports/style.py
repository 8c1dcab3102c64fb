"""What a report's figures share: their two layouts, each setting's colour, and fitting users' names into them."""

import math
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import accumulate, groupby, zip_longest
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from ...core.raster import drawable, fonts_for
from ...evaluation.seed_sets import Group

Look = dict[str, Any]
GREY = "#666666"
# Okabe and Ito's colours, which stay apart without full colour vision.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "osD^vP<>Xh"
_BREAKS = ("/", " ", "_-=.")  # What a line may end in, the best first.
_CONTEXTS = (16, 8, 4, 2, 0)  # Letters to keep on each side of a place where names differ, until they fit.
_FONT_SIZE = 9  # In points, as are all lengths here.
STYLE = {
    "text.parse_math": False,  # A dollar sign in a name is no formula.
    "svg.hashsalt": "dasolus",
    "font.size": _FONT_SIZE,
    "axes.titlesize": _FONT_SIZE,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.alpha": 0.3,
    "figure.constrained_layout.h_pad": 0.07,
}


class Layout(NamedTuple):
    """A figure's width, and the most panels side by side in it."""

    width: float
    most_across: int

    def across(self, panels: int) -> int:
        return math.ceil(panels / math.ceil(panels / self.most_across))

    def panels(self, count: int, height: float, extra_height: float = 0) -> tuple[Figure, list[Axes]]:
        rows = math.ceil(count / self.most_across)
        figure = Figure(figsize=(self.width / 72, (rows * height + extra_height) / 72), layout="constrained")
        grid = figure.add_gridspec(rows, self.across(count), hspace=0, wspace=0.05)
        return figure, [figure.add_subplot(grid[place]) for place in range(count)]


# Text is 11 px when these are drawn 792 and 308 px wide. page.html switches between them with that in mind.
WIDE, NARROW = Layout(648, 3), Layout(252, 1)


def look(index: int) -> Look:
    return {"color": _COLOURS[index % len(_COLOURS)], "marker": _MARKERS[index % len(_MARKERS)], "markersize": 4}


def run_looks(groups: Sequence[Group]) -> dict[str, Look]:
    """Give each run its setting's look, or its own if there is only one setting."""
    if len(groups) == 1:
        return {run.name: look(index) for index, run in enumerate(groups[0].runs)}
    return {run.name: look(index) for index, group in enumerate(groups) for run in group.runs}


class Labels:
    """Fits names into figures. A word with a letter that no font has becomes a number, which the page explains."""

    def __init__(self, names: Iterable[str]) -> None:
        self.families, self._lacking = fonts_for(drawable(" ".join(names)))
        self.numbers: dict[str, int] = {}  # By the word that each stands for.
        self._font = FontProperties(family=self.families, style="normal", weight=400, size=_FONT_SIZE)
        self._widths: dict[str, float] = {}

    def __call__(self, name: str, room: float, wrap: bool = False) -> str:
        """Shorten a name to the width `room`, on two lines if it may `wrap`."""
        return self._fitted(self._pieces(name), room, wrap)

    def distinct(self, names: Sequence[str], room: float, wrap: bool = False) -> list[str]:
        """Shorten names likewise. Those that would then look alike keep the places where they differ instead."""
        whole = [self._pieces(name) for name in names]
        labels = [self._fitted(pieces, room, wrap) for pieces in whole]
        for shared in {label for label in labels if labels.count(label) > 1}:
            alike = {place: whole[place] for place, label in enumerate(labels) if label == shared}
            for context in _CONTEXTS:
                for place, pieces in alike.items():
                    labels[place] = self._fitted(_near_differences(pieces, alike.values(), context), room, wrap)
                if len({labels[place] for place in alike}) == len(alike):
                    break
        return labels

    def width(self, labels: Iterable[str]) -> float:
        """Return the width of the widest line among labels that are already fitted."""
        return max((sum(map(self._width, line)) for label in labels for line in label.split("\n")), default=0)

    def _pieces(self, name: str) -> list[str]:
        """Split a name into letters with their accents, and numbers for words."""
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


def _near_differences(name: list[str], names: Iterable[list[str]], context: int) -> list[str]:
    """Keep what is within `context` of a place where the name first differs from another. Elide the rest."""
    places = {[a == b for a, b in zip_longest(name, other)].index(False) for other in names if other != name}
    parts = groupby(range(len(name)), lambda at: not places or any(abs(at - each) <= context for each in places))
    return [piece for is_near, part in parts for piece in ([name[at] for at in part] if is_near else ["…"])]
