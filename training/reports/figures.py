"""A section's figures: learning curves, rows of estimates with their intervals, and the cross-table."""

import base64
import io
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import count, product
from string import ascii_uppercase
from typing import Any, NamedTuple

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path
from matplotlib.ticker import EngFormatter, MaxNLocator

from ...core.jit import Array
from ...core.raster import drawable, fonts_for
from ...evaluation.grades import FIGURES
from ...evaluation.intervals import Estimate
from ...evaluation.round_robins import RoundRobin
from ...evaluation.seed_sets import Group, SavedRun, across_seeds
from ..sweeps.results import estimates_in
from .sections import TALK_LABELS, Section

Look = dict[str, Any]
MOST_RUNS_DRAWN, _MOST_NUMBERED = 30, 20
# Okabe and Ito's colours, which stay apart without full colour vision.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_GREY, _MARKERS = "#666666", "osD^vP<>Xh"
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.5, 1, 1.5)))
_LETTERS = ["".join(letters) for size in (1, 2) for letters in product(ascii_uppercase, repeat=size)]
# All lengths are in points. Text is 11 px when the two widths are drawn at 792 and 308 px, as page.html has it.
_WIDE, _NARROW, _NARROWEST_PANEL, _FONT_SIZE, _LINE = 648, 252, 216, 9, 11
_PLOT_HEIGHT, _AROUND_PLOT, _AROUND_KEY, _NUMBERED_CELL = 160, 55, 62, 25
_STYLE = {
    "text.parse_math": False,  # A dollar sign in a name is no formula.
    "svg.hashsalt": "dasolus",
    "font.size": _FONT_SIZE,
    "lines.markersize": 4,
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


class Labels:
    """Fits names into figures. A word with a letter that no font has becomes a number, which the page explains."""

    def __init__(self, names: Iterable[str]) -> None:
        self.families, self._lacking = fonts_for(drawable(" ".join(names)))
        self.numbers: dict[str, int] = {}  # By the word that each stands for.
        self._font = FontProperties(family=self.families, style="normal", weight=400, size=_FONT_SIZE)

    def __call__(self, name: str, room: float) -> str:
        """Wrap a name to the width `room`."""
        # A word at a time, since a symbol font may have a stray letter of its script.
        parts = [re.sub(r"[^\x00-\x7f]+", self._word_or_number, drawable(name))]
        for line_end in ("(?<=[/ ])", "(?<=[_=])", "(?<=.)"):  # The best first.
            split = (re.split(line_end, part) if self.width(part) > room else [part] for part in parts)
            parts = [part for each in split for part in each]
        lines = parts[:1]
        for part in parts[1:]:
            lines[-1:] = [lines[-1] + part] if self.width(lines[-1] + part) <= room else [lines[-1].rstrip(), part]
        return "\n".join(lines)

    def width(self, *labels: str) -> float:
        """Return the width of the labels' widest line."""
        lines = "\n".join(labels).split("\n")
        return max(text_to_path.get_text_width_height_descent(line, self._font, False)[0] for line in lines)

    def _word_or_number(self, word: re.Match[str]) -> str:
        is_drawn = self._lacking.isdisjoint(word[0])
        return word[0] if is_drawn else f"[{self.numbers.setdefault(word[0], len(self.numbers) + 1)}]"


class Picture(NamedTuple):
    """A figure, as drawn for one width of the page."""

    files: dict[str, bytes]  # By suffix.
    widths: float  # As a multiple of that width. Above 1, the page lets it scroll.

    @property
    def address(self) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(self.files["svg"]).decode()


class Curve(NamedTuple):
    steps: Array
    mean: Array
    low: Array
    high: Array


class _Line(NamedTuple):
    name: str
    note: str  # A second line in the legend.
    curves: dict[str, Curve]  # By metric.
    look: Look
    has_band: bool
    letter: str = ""


def draw(section: Section, label: Labels) -> dict[str, tuple[Picture, Picture]]:
    """Draw each figure that the section has data for, wide and narrow."""
    makers: dict[str, Callable[[Labels, int], Figure]] = {}
    if scores := [metric for metric in section.metrics if metric not in FIGURES]:
        makers["learning_curves"] = partial(_learning_curves, section.groups, scores)
    if exact := [metric for metric in FIGURES if metric in section.metrics]:
        makers["exploitability"] = partial(_learning_curves, section.groups, exact)
    if section.cross_table:
        makers["scores"] = partial(_scores, section)
        makers["cross_table"] = partial(_cross_table, section.cross_table)
        makers["ratings"] = partial(_ratings, section, section.cross_table)
    if section.honesty:
        makers["honesty"] = partial(_honesty, section)
    with style.context(["default", _STYLE, {"font.family": label.families}]):
        return {name: (_picture(make, label, _WIDE), _picture(make, label, _NARROW)) for name, make in makers.items()}


def _picture(make: Callable[[Labels, int], Figure], label: Labels, width: int) -> Picture:
    figure, svg, png = make(label, width), io.BytesIO(), io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    if width == _WIDE:
        figure.set_layout_engine("none")  # Laying it out again would take as long as drawing it.
        figure.savefig(png, format="png", dpi=160)
    return Picture({"svg": svg.getvalue(), "png": png.getvalue()}, round(72 * figure.get_figwidth() / width, 3))


def _look(index: int) -> Look:
    return {"color": _COLOURS[index % len(_COLOURS)], "marker": _MARKERS[index % len(_MARKERS)]}


def _run_looks(groups: Sequence[Group]) -> dict[str, Look]:
    """Give each run its setting's look, or its own if there is only one setting."""
    if len(groups) == 1:
        return {run.name: _look(index) for index, run in enumerate(groups[0].runs)}
    return {run.name: _look(index) for index, group in enumerate(groups) for run in group.runs}


def _height(*labels: str) -> int:
    return _LINE * max(label.count("\n") + 1 for label in labels)


def _panels(
    titles: list[str], label: Labels, width: int, height: float, left: float = 0, extra_height: float = 0
) -> tuple[Figure, list[Axes]]:
    """Make a grid with a panel of this `height` for each title. `left` is kept for the names of rows."""
    rows = math.ceil(len(titles) / (width // _NARROWEST_PANEL))
    across = math.ceil(len(titles) / rows)
    titles = [label(title, (width - left) / across - (24 if left else 75)) for title in titles]
    figure = Figure(figsize=(width / 72, (rows * (height + _AROUND_PLOT + _height(*titles)) + extra_height) / 72))
    grid = figure.add_gridspec(rows, across, hspace=0, wspace=0.05)
    return figure, [figure.add_subplot(grid[place], title=title) for place, title in enumerate(titles)]


def run_curve(run: SavedRun, metric: str) -> Curve | None:
    points = [(row["steps"], *estimates_in(row)[metric]) for row in run.metrics if metric in row]
    return Curve(*np.array(points).T) if points else None


def mean_curve(group: Group, metric: str) -> Curve | None:
    """Average a metric across seeds, over the steps that all of them cover. Return None for fewer than two."""
    curves = [curve for run in group.seeds if (curve := run_curve(run, metric))]
    if len(curves) < 2:
        return None
    first, last = max(each.steps[0] for each in curves), min(each.steps[-1] for each in curves)
    points = []
    for step in sorted({step for each in curves for step in each.steps if first <= step <= last}):
        by_seed = [Estimate(*(np.interp(step, each.steps, field) for field in each[1:])) for each in curves]
        points.append((step, *across_seeds(metric, by_seed, group.runs[0].game.widest_return)))
    return Curve(*np.array(points).T) if points else None


def draws_each_run(groups: Sequence[Group]) -> bool:
    return sum(len(group.distinct) for group in groups) <= MOST_RUNS_DRAWN


def _learning_curves(groups: Sequence[Group], metrics: Sequence[str], label: Labels, width: int) -> Figure:
    """Draw metrics against steps. A letter at the end of a curve leads to its name in the legend."""
    lines, room = _lines(groups, metrics), min(width, _WIDE / 2) - _AROUND_KEY
    # The mark keeps the letter to the left of a name that is written from right to left.
    keys = [f"{line.letter}:\u200e " * bool(line.letter) + label(line.name, room) for line in lines]
    keys = [f"{key}\n({label(line.note, room)})" if line.note else key for key, line in zip(keys, lines, strict=True)]
    # Matplotlib fills the columns evenly, so settings with as many runs get one each if there is room.
    columns = min(int(width // (label.width(*keys) + _AROUND_KEY - 10)), len(groups) if groups[1:] else len(keys)) or 1
    legend_height = max(map(sum, np.array_split([_height(key) + 5 for key in keys], columns)))
    height = max(_PLOT_HEIGHT, _LINE * (1 + sum(bool(line.letter) for line in lines)))
    titles = [metric.replace("score/", "Against ", 1) if metric.startswith("score/") else "" for metric in metrics]
    figure, panels = _panels(titles, label, width, height, extra_height=legend_height + 10)
    for axes, metric in zip(panels, metrics, strict=True):
        drawn = [(line, line.curves[metric]) for line in lines if metric in line.curves]
        for line, curve in drawn:
            _draw_curve(axes, line, curve, band_alpha=min(0.15, 0.03 + 0.3 / len(groups)))  # Overlapping bands add up.
        name = f"Exact {FIGURES[metric].lower()}" if metric in FIGURES else "Score"
        limits = {"exploitability": (0, None), "cost_of_honesty": (None, None)}.get(metric, (0, 1))
        axes.set(xlabel="Steps", ylabel=name, xlim=(0, None), ylim=limits)
        axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid()
        _letter_ends(axes, [(line, curve) for line, curve in drawn if line.letter], _LINE / height)
    handles = [Line2D([], [], **line.look) for line in lines]
    if handles:
        figure.legend(handles, keys, loc="outside lower center", ncols=columns, handlelength=2.6)
    return figure


def _lines(groups: Sequence[Group], metrics: Sequence[str]) -> list[_Line]:
    """List for each setting that has a curve: the mean of its seeds and then its runs, or else its runs alone."""
    lines, looks, each_run, places = [], _run_looks(groups), draws_each_run(groups), count()

    def letter() -> str:
        return _LETTERS[next(places)] if len(groups) <= MOST_RUNS_DRAWN else ""

    for index, group in enumerate(groups):
        by_run = {
            run.name: curves
            for run in group.distinct
            if (curves := {metric: curve for metric in metrics if (curve := run_curve(run, metric))})
        }
        means = {metric: curve for metric in metrics if (curve := mean_curve(group, metric))}
        seeds, block = [run.name for run in group.seeds if run.name in by_run], []
        if len(seeds) > 1:
            note, thick = f"mean of {len(seeds)} seeds", _look(index) | {"linewidth": 2.2}
            own = "" if each_run else letter()
            if len(groups) == 1:
                block.append(_Line(note.capitalize(), "", means, thick | {"color": _GREY, "marker": ""}, True, own))
            else:
                block.append(_Line(group.label, note, means, thick, True, own))
        # Where runs are too many to draw, a setting without a mean shows one, and a seed if it has any.
        for place, name in enumerate(by_run if each_run else [] if block else [*seeds, *by_run][:1]):
            thin = {"linewidth": 0.9, "markersize": 2.5, "linestyle": _DASHES[place % len(_DASHES)]}
            notes = [] if name in seeds else ["unfinished"]
            if len(seeds) < 2 and len(groups) > 1 and group.label != name:
                notes.append(group.label)
            is_alone = len(by_run) == 1 or not each_run
            line = _Line(name, ", ".join(notes), by_run[name], looks[name] | ({} if is_alone else thin), is_alone)
            block.append(line._replace(letter=letter()))
        lines += block
    return lines


def _draw_curve(axes: Axes, line: _Line, curve: Curve, band_alpha: float) -> None:
    colour = line.look["color"]
    if line.has_band:
        if len(curve.steps) == 1:  # A band needs two points.
            axes.vlines(curve.steps, curve.low, curve.high, color=colour, alpha=0.5)
        axes.fill_between(curve.steps, curve.low, curve.high, color=colour, alpha=band_alpha, linewidth=0)
    axes.plot(curve.steps, curve.mean, markevery=max(len(curve.steps) // 20, 1), clip_on=False, **line.look)


def _letter_ends(axes: Axes, drawn: list[tuple[_Line, Curve]], gap: float) -> None:
    """Write each curve's letter by its end, at least `gap` of the panel's height from any other."""
    drawn, offsets = sorted(drawn, key=lambda each: each[1].mean[-1]), gap * np.arange(len(drawn))
    shifted = np.array([curve.mean[-1] for _, curve in drawn]) / axes.get_ylim()[1] - offsets
    ascending = (np.maximum.accumulate(shifted) + np.minimum.accumulate(shifted[::-1])[::-1]) / 2
    heights = np.clip(ascending, gap / 2, 1 + gap / 2 - gap * len(drawn)) + offsets
    for (line, curve), height in zip(drawn, heights, strict=True):
        leader = {"arrowstyle": "-", "color": line.look["color"], "linewidth": 0.4, "relpos": (0, 0.5), "patchA": None}
        end, units = (curve.steps[-1], curve.mean[-1]), ("offset points", "axes fraction")
        letter = axes.annotate(line.letter, end, (14, height), "data", units, leader, annotation_clip=False)
        letter.set(va="center", weight="bold")


def _scores(section: Section, label: Labels, width: int) -> Figure:
    names, titles = list(section.scores), [f"Against {opponent}" for opponent in section.opponents]
    figure, panels = _row_panels(titles, names, 0.5, label, width)
    for index, axes in enumerate(panels):
        scores = {name: report.matches[index].overall.score for name, report in section.scores.items()}
        _draw_rows(axes, names, scores, _run_looks(section.groups))
        axes.set(xlabel="Score", xlim=(0, 1))
    return figure


def _ratings(section: Section, result: RoundRobin, label: Labels, width: int) -> Figure:
    elo = {standing.name: standing.elo for standing in result.best_first}
    figure, [axes] = _row_panels([f"Elo above {result.anchor}"], list(elo), 0, label, width)
    looks = {section.rated_name(name): look for name, look in _run_looks(section.groups).items()}
    _draw_rows(axes, list(elo), elo, looks)
    return figure


def _honesty(section: Section, label: Labels, width: int) -> Figure:
    names, looks, figures = list(section.honesty), _run_looks(section.groups), section.talk_figures
    figure, panels = _row_panels([TALK_LABELS[key] for key in figures], names, 0, label, width, is_by_seat=True)
    hollow = {name: look | {"markerfacecolor": "white"} for name, look in looks.items()}
    for axes, key in zip(panels, figures, strict=True):
        _draw_rows(axes, names, section.talk(key, 0), hollow, shift=-0.15)
        _draw_rows(axes, names, section.talk(key, 1), looks, shift=0.15)
    keys = [Line2D([], [], color=_GREY, marker="o", markerfacecolor=fill) for fill in ("white", _GREY)]
    figure.legend(keys, ["As Bright", "As Dark"], loc="outside upper center", ncols=2)
    return figure


def _row_panels(
    titles: list[str], names: list[str], baseline: float, label: Labels, width: int, is_by_seat: bool = False
) -> tuple[Figure, list[Axes]]:
    """Make panels with a row for each name."""
    labels = [label(name, max(width / 3, 120)) for name in names]
    height = len(names) * (_height(*labels) + 7 + 9 * is_by_seat)
    figure, panels = _panels(titles, label, width, height, label.width(*labels) + 4, 20 * is_by_seat)
    for axes in panels:
        axes.set_yticks(range(len(names)), labels)
        axes.set_ylim(len(names) - 0.5, -0.5)
        axes.tick_params(axis="y", length=0, labelleft=axes.get_subplotspec().is_first_col())  # type: ignore[union-attr]
        axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 2.5, 5, 10]))
        axes.grid(axis="x")
        axes.axvline(baseline, color=_GREY, linewidth=0.8, zorder=1)
    return figure, panels


def _draw_rows(
    axes: Axes, names: list[str], estimates: Mapping[str, Estimate], looks: Mapping[str, Look], shift: float = 0
) -> None:
    for row, name in enumerate(names):
        if name in estimates:
            (mean, low, high), look = estimates[name], looks.get(name, {"color": _GREY, "marker": "o"})
            axes.hlines(row + shift, low, high, color=look["color"])
            axes.plot(mean, row + shift, clip_on=False, zorder=3, **look)


def _cross_table(result: RoundRobin, label: Labels, width: int) -> Figure:
    """Draw every agent's score against every other. It grows past the width before its text shrinks."""
    names = [standing.name for standing in result.best_first]
    table = np.array([[np.nan if a == b else result.table[a, b].score.mean for b in names] for a in names])
    labels, is_numbered = [label(name, 130) for name in names], len(names) <= _MOST_NUMBERED
    side, name_width = len(names) * max(_height(*labels) + 3, _NUMBERED_CELL * is_numbered), label.width(*labels)
    whole_width = max(width, name_width + side + 12)
    are_level = (whole_width - name_width) / len(names) > name_width + 10
    figure = Figure(figsize=(whole_width / 72, (side + (_height(*labels) if are_level else name_width) + 60) / 72))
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
