"""What a report's figures share, and those of its games: rows of estimates, and the cross-table."""

import io
import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context, rcParams, style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator

from ...core.raster import drawable, fonts_for
from ...evaluation.intervals import Estimate
from ...evaluation.round_robins import RoundRobin
from ...evaluation.seed_sets import Group
from .sections import Section

Look = dict[str, Any]
_MOST_NUMBERED = 20
_WORD = re.compile(r"[^\x00-\x7f]+")  # Numbered whole, since a symbol font may have a stray letter of its script.
# Okabe and Ito's colours, which stay apart without full colour vision.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
GREY, _MARKERS = "#666666", "osD^vP<>Xh"
DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.5, 1, 1.5)))
# All lengths are in points. Text is 11 px when the two widths are drawn at 792 and 308 px, as page.html has it.
WIDE, NARROW, _NARROWEST_PANEL, _FONT_SIZE, LINE = 648, 252, 216, 9, 11
_AROUND_PLOT, _NUMBERED_CELL = 55, 25
_STYLE = {
    "font.size": _FONT_SIZE,
    "axes.titlesize": _FONT_SIZE,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.alpha": 0.3,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "figure.constrained_layout.h_pad": 0.07,
}


class PaperFigure(Figure):
    """A figure that displays in a notebook without pyplot, and whose files suit a publisher and version control."""

    def savefig(self, fname: Any, **options: Any) -> None:
        """Save it with TrueType fonts, since publishers refuse Type 3, and with no date or random name."""
        if hasattr(fname, "get_pagecount"):  # A `PdfPages` embeds its fonts later, by the settings of that time.
            return super().savefig(fname, **options)
        suffix = Path(fname).suffix[1:] if isinstance(fname, str | os.PathLike) else ""
        kind = (options.get("format") or suffix or rcParams["savefig.format"]).lower()
        if date := {"pdf": "CreationDate", "svg": "Date"}.get(kind):
            options["metadata"] = {date: None} | (options.get("metadata") or {})
        with rc_context({"pdf.fonttype": 42, "ps.fonttype": 42, "svg.hashsalt": "dasolus"}):
            return super().savefig(fname, **options)

    def _repr_png_(self) -> bytes:
        return file_of(self, "png", dpi=120)


def file_of(figure: Figure, kind: str, **options: Any) -> bytes:
    """Return the figure as a file of this kind, such as `"pdf"`."""
    figure.savefig(file := io.BytesIO(), format=kind, **options)
    return file.getvalue()


def as_text(name: str) -> str:
    """Keep Matplotlib from reading a name's dollar signs as a formula."""
    return name.replace("$", r"\$")


class Labels:
    """Fits names into figures. A word with a letter that no font has becomes a number, which the page explains."""

    def __init__(self, names: Iterable[str]) -> None:
        self.families, lacking = fonts_for(text := drawable(" ".join(names)))
        undrawn = dict.fromkeys(word for word in _WORD.findall(text) if not lacking.isdisjoint(word))
        self.numbers = {word: number for number, word in enumerate(undrawn, 1)}
        self._font = FontProperties(family=self.families, style="normal", weight=400, size=_FONT_SIZE)

    def __call__(self, name: str, room: float) -> str:
        """Wrap a name to the width `room`."""
        parts = [_WORD.sub(self._word_or_number, drawable(name))]
        for line_end in ("(?<=[/ ])", "(?<=[_=])", "(?<=.)"):  # The best first.
            split = (re.split(line_end, part) if self.width(part) > room else [part] for part in parts)
            parts = [part for each in split for part in each]
        lines = parts[:1]
        for part in parts[1:]:
            lines[-1:] = [lines[-1] + part] if self.width(lines[-1] + part) <= room else [lines[-1].rstrip(), part]
        return as_text("\n".join(lines))

    def style(self) -> AbstractContextManager[None]:
        """Have Matplotlib draw in a report's style meanwhile, with fonts that have the names' letters."""
        return style.context(["default", _STYLE, {"font.family": self.families}])

    def width(self, *labels: str) -> float:
        """Return the width of the labels' widest line."""
        lines = "\n".join(labels).split("\n")
        return max(text_to_path.get_text_width_height_descent(line, self._font, False)[0] for line in lines)

    def _word_or_number(self, word: re.Match[str]) -> str:
        return f"[{self.numbers[word[0]]}]" if word[0] in self.numbers else word[0]


def look_of(index: int) -> Look:
    """Return the look of the setting in this place. Once the colours run out, lines are dashed."""
    rounds, colour = divmod(index, len(_COLOURS))
    marker, dashes = _MARKERS[index % len(_MARKERS)], DASHES[rounds % len(DASHES)]
    return {"color": _COLOURS[colour], "marker": marker, "markersize": 4, "linestyle": dashes}


def _run_looks(groups: Sequence[Group]) -> dict[str, Look]:
    return {run.name: look_of(index) for index, group in enumerate(groups) for run in group.runs}


def text_height(*labels: str) -> int:
    return LINE * max(label.count("\n") + 1 for label in labels)


def make_panels(
    titles: list[str], label: Labels, width: int, height: float, left: float = 0, extra_height: float = 0
) -> tuple[Figure, list[Axes]]:
    """Make a grid with a panel of this `height` for each title. `left` is kept for the names of rows."""
    rows = math.ceil(len(titles) / (width // _NARROWEST_PANEL))
    across = math.ceil(len(titles) / rows)
    titles = [label(title, (width - left) / across - (24 if left else 75)) for title in titles]
    whole_height = rows * (height + _AROUND_PLOT + text_height(*titles)) + extra_height
    figure = PaperFigure(figsize=(width / 72, whole_height / 72))
    grid = figure.add_gridspec(rows, across, hspace=0, wspace=0.05)
    return figure, [figure.add_subplot(grid[place], title=title) for place, title in enumerate(titles)]


def score_rows(section: Section, label: Labels, width: int) -> Figure:
    names, titles = list(section.scores), [f"Against {opponent}" for opponent in section.opponents]
    figure, panels = _row_panels(titles, names, 0.5, label, width)
    for index, axes in enumerate(panels):
        scores = {name: report.matches[index].overall.score for name, report in section.scores.items()}
        _draw_rows(axes, names, scores, _run_looks(section.groups))
        axes.set(xlabel="Score", xlim=(0, 1))
    return figure


def rating_rows(section: Section, result: RoundRobin, label: Labels, width: int) -> Figure:
    elo = {standing.name: standing.elo for standing in result.best_first}
    figure, [axes] = _row_panels([f"Elo above {result.anchor}"], list(elo), 0, label, width)
    looks = {section.rated_name(name): look for name, look in _run_looks(section.groups).items()}
    _draw_rows(axes, list(elo), elo, looks)
    return figure


def talk_rows(section: Section, titles: Mapping[str, str], share_scale: bool, label: Labels, width: int) -> Figure:
    """Draw these figures of honesty or of leaks, for each run in each seat."""
    names, looks, figures = list(section.honesty), _run_looks(section.groups), section.talk_figures(titles)
    figure, panels = _row_panels([titles[key] for key in figures], names, 0, label, width, is_by_seat=True)
    hollow = {name: look | {"markerfacecolor": "white"} for name, look in looks.items()}
    for axes, key in zip(panels, figures, strict=True):
        if share_scale and axes is not panels[0]:
            axes.sharex(panels[0])
        _draw_rows(axes, names, section.talk(key, 0), hollow, shift=-0.15)
        _draw_rows(axes, names, section.talk(key, 1), looks, shift=0.15)
    keys = [Line2D([], [], color=GREY, marker="o", markersize=4, markerfacecolor=fill) for fill in ("white", GREY)]
    figure.legend(keys, ["As Bright", "As Dark"], loc="outside upper center", ncols=2)
    return figure


def _row_panels(
    titles: list[str], names: list[str], baseline: float, label: Labels, width: int, is_by_seat: bool = False
) -> tuple[Figure, list[Axes]]:
    """Make panels with a row for each name."""
    labels = [label(name, max(width / 3, 120)) for name in names]
    height = len(names) * (text_height(*labels) + 7 + 9 * is_by_seat)
    figure, panels = make_panels(titles, label, width, height, label.width(*labels) + 4, 20 * is_by_seat)
    for axes in panels:
        axes.set_yticks(range(len(names)), labels)
        axes.set_ylim(len(names) - 0.5, -0.5)
        axes.tick_params(axis="y", length=0, labelleft=axes.get_subplotspec().is_first_col())  # type: ignore[union-attr]
        axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 2.5, 5, 10]))
        axes.grid(axis="x")
        axes.axvline(baseline, color=GREY, linewidth=0.8, zorder=1)
    return figure, panels


def _draw_rows(
    axes: Axes, names: list[str], estimates: Mapping[str, Estimate], looks: Mapping[str, Look], shift: float = 0
) -> None:
    for row, name in enumerate(names):
        if name in estimates:
            (mean, low, high), look = estimates[name], looks.get(name, look_of(0) | {"color": GREY})
            axes.hlines(row + shift, low, high, color=look["color"])
            axes.plot(mean, row + shift, clip_on=False, zorder=3, **look)


def cross_table(result: RoundRobin, label: Labels, width: int) -> Figure:
    """Draw every agent's score against every other. It grows past the width before its text shrinks."""
    names = [standing.name for standing in result.best_first]
    table = np.array([[np.nan if a == b else result.table[a, b].score.mean for b in names] for a in names])
    labels, is_numbered = [label(name, 130) for name in names], len(names) <= _MOST_NUMBERED
    side, name_width = len(names) * max(text_height(*labels) + 3, _NUMBERED_CELL * is_numbered), label.width(*labels)
    whole_width = max(width, name_width + side + 12)
    are_level = (whole_width - name_width) / len(names) > name_width + 10
    whole_height = side + (text_height(*labels) if are_level else name_width) + 60
    figure = PaperFigure(figsize=(whole_width / 72, whole_height / 72))
    axes, middles = figure.add_subplot(frame_on=False), np.arange(len(names)) + 0.5
    cells = axes.pcolormesh(table, cmap="RdBu", vmin=0, vmax=1, edgecolors="white", linewidth=1)
    axes.xaxis.tick_top()
    axes.set_xticks(middles, labels, rotation=0 if are_level else 90, multialignment="left")
    axes.set_yticks(middles, labels)
    axes.invert_yaxis()
    axes.tick_params(length=0)
    for (row, column), score in np.ndenumerate(table) if is_numbered else ():
        if row != column:
            colour = "white" if abs(score - 0.5) > 0.3 else "black"
            axes.text(column + 0.5, row + 0.5, f"{score:.2f}", ha="center", va="center", color=colour)
    scale = axes.inset_axes((0, -16 / side, 100 / (whole_width - name_width), 7 / side))
    figure.colorbar(cells, cax=scale, orientation="horizontal", label="The row's score", ticks=[0, 0.5, 1])
    return figure
