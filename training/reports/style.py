"""What a report's figures share: their two layouts, their text, and each setting's colour and marker."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .labels import FONT_SIZE, Labels
from .runs import Group

Look = dict[str, Any]
GREY = "#666666"
# Okabe and Ito's colours, which stay apart without full colour vision.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "osD^vP<>Xh"
_STYLE = {
    "text.parse_math": False,  # A dollar sign in a name is no formula.
    "svg.hashsalt": "dasolus",
    "font.size": FONT_SIZE,
    "axes.titlesize": FONT_SIZE,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.alpha": 0.3,
    "figure.constrained_layout.h_pad": 0.07,
}


class Layout(NamedTuple):
    """Lengths are in points."""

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


@contextmanager
def report_style(label: Labels) -> Iterator[None]:
    """Figures are both made and saved within this."""
    with style.context(["default", _STYLE, {"font.family": label.families}]):
        yield


def look(index: int) -> Look:
    return {"color": _COLOURS[index % len(_COLOURS)], "marker": _MARKERS[index % len(_MARKERS)], "markersize": 4}


def run_looks(groups: Sequence[Group]) -> dict[str, Look]:
    """A run looks like its setting, unless there is only one, which leaves the colours free to tell runs apart."""
    if len(groups) == 1:
        return {run.name: look(index) for index, run in enumerate(groups[0].runs)}
    return {run.name: look(index) for index, group in enumerate(groups) for run in group.runs}
