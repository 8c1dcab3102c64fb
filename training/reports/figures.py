"""A report's figures. A setting keeps its colour and marker throughout."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from ...evaluation.intervals import Estimate
from ...evaluation.round_robins import RoundRobin
from .labels import Labels
from .measuring import TALK_LABELS, Section
from .runs import Group

# Okabe and Ito's colours, which stay apart without full colour vision.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS, _GREY = "osD^vP<>Xh", "#666666"
_WIDTH, _ROW_HEIGHT, _PANELS_ACROSS = 9.0, 0.27, 3
_MOST_CELLS_NUMBERED, _MOST_SEEDS_DRAWN = 20, 30
_STYLE = {
    "text.parse_math": False,  # A dollar sign in a name is no formula.
    "svg.hashsalt": "dasolus",
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.alpha": 0.3,
    "figure.constrained_layout.use": True,
}


@contextmanager
def report_style(label: Labels) -> Iterator[None]:
    """Figures are both made and saved within this."""
    with style.context(["default", _STYLE, {"font.family": label.families}]):
        yield


def learning_curves(groups: Sequence[Group], metrics: Sequence[str], label: Labels) -> Figure:
    legend_rows = math.ceil(len(groups) / 2)
    figure, panels = _panels(len(metrics), 3.2, extra_height=0.2 * legend_rows)
    few_runs = sum(len(group.seeds) for group in groups) <= _MOST_SEEDS_DRAWN
    for axes, metric in zip(panels, metrics, strict=True):
        for index, group in enumerate(groups):
            curve, look = group.curve(metric), _look(index)
            if curve is None:
                continue
            for run in group.seeds if few_runs and len(group.seeds) > 1 else ():
                axes.plot(*run.curve(metric)[:2], ".-", color=look["color"], linewidth=0.6, markersize=2, alpha=0.45)
            if len(curve.steps) == 1:  # A band needs two points.
                axes.vlines(curve.steps, curve.low, curve.high, color=look["color"], alpha=0.5)
            axes.fill_between(curve.steps, curve.low, curve.high, color=look["color"], alpha=0.15, linewidth=0)
            axes.plot(curve.steps, curve.mean, markevery=max(len(curve.steps) // 20, 1), clip_on=False, **look)
        if metric.startswith("score/"):
            axes.set(title=f"Against {label(metric.removeprefix('score/'))}", ylabel="Score", ylim=(0, 1))
        else:
            axes.set(ylabel="Exact exploitability", ylim=(0, None))
        axes.set(xlabel="Steps", xlim=(0, None))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid()
    handles = [Line2D([], [], **_look(index)) for index in range(len(groups))]
    keys = [f" {label(group.label, 60)} ({len(group.seeds)} seed{'s' * (len(group.seeds) > 1)})" for group in groups]
    figure.legend(handles, keys, loc="outside lower center", ncols=2, frameon=False)
    return figure


def scores(section: Section, label: Labels) -> Figure:
    figure, panels = _panels(len(section.opponents), _rows_height(len(section.scores)))
    for index, (axes, opponent) in enumerate(zip(panels, section.opponents, strict=True)):
        _intervals(axes, list(section.scores), section.scores_against(index), _looks(section), label)
        axes.axvline(0.5, color=_GREY, linewidth=0.8)
        axes.set(title=f"Against {label(opponent)}", xlabel="Score", xlim=(0, 1))
    return figure


def ratings(section: Section, result: RoundRobin, label: Labels) -> Figure:
    figure, (axes,) = _panels(1, _rows_height(len(result.names)))
    elo = {standing.name: standing.elo for standing in result.best_first}
    _intervals(axes, list(elo), elo, _looks(section), label)
    axes.axvline(0, color=_GREY, linewidth=0.8)
    axes.set(xlabel=f"Elo above {label(result.anchor)}")
    return figure


def cross_table(result: RoundRobin, label: Labels) -> Figure:
    names = [standing.name for standing in result.best_first]
    table = np.array([[np.nan if a == b else result.table[a, b].score.mean for b in names] for a in names])
    figure = Figure(figsize=(_WIDTH, 0.8 + 0.32 * len(names)))
    axes, places = figure.subplots(), range(len(names))
    cells = axes.pcolormesh(table, cmap="RdBu", vmin=0, vmax=1, edgecolors="white", linewidth=1)
    axes.set_xticks([place + 0.5 for place in places], [str(place + 1) for place in places])
    # The marks keep the number on the right of a name that is written from right to left.
    rows = [f"\u200e{label(names[place])}\u200e  {place + 1}" for place in places]
    axes.set_yticks([place + 0.5 for place in places], rows)
    axes.invert_yaxis()
    axes.tick_params(length=0, labeltop=True, labelbottom=False, labelsize=9 if len(names) < 30 else 6)
    axes.spines[:].set_visible(False)
    for (row, column), score in np.ndenumerate(table) if len(names) <= _MOST_CELLS_NUMBERED else ():
        if row != column:
            colour = "white" if abs(score - 0.5) > 0.3 else "black"
            axes.text(column + 0.5, row + 0.5, f"{score:.2f}", ha="center", va="center", color=colour, size=8)
    figure.colorbar(cells, label="The row's score", pad=0.02, aspect=2.5 * len(names) + 4)
    return figure


def honesty(section: Section, label: Labels) -> Figure:
    names, looks = list(section.honesty), _looks(section)
    figure, panels = _panels(len(section.talk_figures), _rows_height(1.5 * len(names)), extra_height=0.25)
    hollow = {name: look | {"markerfacecolor": "white"} for name, look in looks.items()}
    for axes, key in zip(panels, section.talk_figures, strict=True):
        _intervals(axes, names, section.talk(key, 0), hollow, label, shift=-0.18)
        _intervals(axes, names, section.talk(key, 1), looks, label, shift=0.18)
        axes.axvline(0, color=_GREY, linewidth=0.8)
        axes.set_xlabel(TALK_LABELS[key].replace(", ", ",\n"))
    keys = [Line2D([], [], color=_GREY, marker="o", markerfacecolor=fill) for fill in ("white", _GREY)]
    figure.legend(keys, ["As Bright", "As Dark"], loc="outside lower center", ncols=2, frameon=False)
    return figure


def _panels(count: int, height: float, extra_height: float = 0) -> tuple[Figure, list[Axes]]:
    rows = math.ceil(count / _PANELS_ACROSS)
    figure = Figure(figsize=(_WIDTH, rows * height + extra_height))
    return figure, [figure.add_subplot(rows, math.ceil(count / rows), place + 1) for place in range(count)]


def _rows_height(rows: float) -> float:
    return 1.0 + _ROW_HEIGHT * rows


def _intervals(
    axes: Axes,
    names: list[str],
    estimates: Mapping[str, Estimate],
    looks: Mapping[str, Any],
    label: Labels,
    shift: float = 0,
) -> None:
    for row, name in enumerate(names):
        if name in estimates:
            (mean, low, high), look = estimates[name], looks.get(name, {"color": _GREY, "marker": "o", "markersize": 4})
            axes.hlines(row + shift, low, high, color=look["color"])
            axes.plot(mean, row + shift, clip_on=False, zorder=3, **look)
    axes.set_yticks(range(len(names)), map(label, names))
    axes.set_ylim(len(names) - 0.4, -0.6)
    place = axes.get_subplotspec()
    axes.tick_params(axis="y", length=0, labelleft=place is None or place.is_first_col())
    axes.grid(axis="x")


def _look(index: int) -> dict[str, Any]:
    return {"color": _COLOURS[index % len(_COLOURS)], "marker": _MARKERS[index % len(_MARKERS)], "markersize": 4}


def _looks(section: Section) -> dict[str, dict[str, Any]]:
    return {run.name: _look(index) for index, group in enumerate(section.groups) for run in group.runs}
