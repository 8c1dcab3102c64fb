"""Figures of the runs' metrics against steps. A letter at the end of a curve leads to its name in the legend."""

import math
from collections.abc import Sequence
from itertools import count, pairwise, product
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from .labels import Labels
from .runs import Curve, Group
from .style import GREY, Layout, Look, look, run_looks

MOST_RUNS_DRAWN = 30
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.5, 1, 1.5)))
_LETTERS = ["".join(letters) for size in (1, 2) for letters in product(ascii_uppercase, repeat=size)]
# In points.
_PLOT_HEIGHT, _AROUND_PLOT, _LETTER_HEIGHT, _LETTER_ROOM, _AROUND_KEY = 160, 62, 10.5, 26, 62


class _Line(NamedTuple):
    name: str
    note: str  # A second line in the legend.
    curves: dict[str, Curve]  # By metric.
    look: Look
    has_band: bool
    letter: str = ""


def draws_each_run(groups: Sequence[Group]) -> bool:
    return sum(len(group.distinct) for group in groups) <= MOST_RUNS_DRAWN


def learning_curves(groups: Sequence[Group], metrics: Sequence[str], label: Labels, layout: Layout) -> Figure:
    blocks = _lines(groups, metrics)
    lines = [line for block in blocks for line in block]
    columns = _legend_columns(blocks, label, layout)
    legend_height = max((sum(5 + 11 * len(text.split("\n")) for _, text in column) for column in columns), default=0)
    plot_height = max(_PLOT_HEIGHT, _LETTER_HEIGHT * (1 + sum(bool(line.letter) for line in lines)))
    figure, panels = layout.panels(len(metrics), plot_height + _AROUND_PLOT, legend_height + 10)
    panel_width = layout.width / layout.across(len(metrics))
    for axes, metric in zip(panels, metrics, strict=True):
        drawn = [(line, line.curves[metric]) for line in lines if metric in line.curves]
        for line, curve in drawn:
            _draw(axes, line, curve, band_alpha=min(0.15, 0.03 + 0.3 / len(blocks)))  # Overlapping bands add up.
        if metric.startswith("score/"):
            title = label(f"Against {metric.removeprefix('score/')}", panel_width - 55, wrap=True)
            axes.set(title=title, ylabel="Score", ylim=(0, 1))
        else:
            axes.set(ylabel="Exact exploitability", ylim=(0, None))
        plot_width, last = panel_width - 50, max((curve.steps[-1] for _, curve in drawn), default=1) or 1
        axes.set(xlabel="Steps", xlim=(0, last * plot_width / (plot_width - _LETTER_ROOM)))
        axes.xaxis.set_major_locator(MaxNLocator(int(plot_width // 40), steps=[1, 2, 5, 10], integer=True))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid()
        _letter_ends(axes, [(line, curve) for line, curve in drawn if line.letter], plot_width, plot_height)
    if keys := [key for column in columns for key in column]:
        handles, texts = zip(*keys, strict=True)
        figure.legend(handles, texts, loc="outside lower center", ncols=len(columns), frameon=False, handlelength=2.6)
    return figure


def _lines(groups: Sequence[Group], metrics: Sequence[str]) -> list[list[_Line]]:
    """For each setting that has a curve: the mean of its seeds and then its runs, or else its runs alone."""
    blocks, looks, each_run, places = [], run_looks(groups), draws_each_run(groups), count()

    def letter() -> str:
        return _LETTERS[next(places)] if len(groups) <= MOST_RUNS_DRAWN else ""

    for index, group in enumerate(groups):
        by_run = {
            run.name: curves
            for run in group.distinct
            if (curves := {metric: Curve(*points) for metric in metrics if (points := run.curve(metric)).size})
        }
        means = {metric: curve for metric in metrics if (curve := group.curve(metric)) and curve.steps.size}
        seeds, block = [run.name for run in group.seeds if run.name in by_run], []
        if len(seeds) > 1:
            note, thick = f"mean of {len(seeds)} seeds", look(index) | {"linewidth": 2.2}
            own = "" if each_run else letter()
            if len(groups) == 1:
                block.append(_Line(note.capitalize(), "", means, thick | {"color": GREY, "marker": ""}, True, own))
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
        if block:
            blocks.append(block)
    return blocks


def _draw(axes: Axes, line: _Line, curve: Curve, band_alpha: float) -> None:
    colour = line.look["color"]
    if line.has_band:
        if len(curve.steps) == 1:  # A band needs two points.
            axes.vlines(curve.steps, curve.low, curve.high, color=colour, alpha=0.5)
        axes.fill_between(curve.steps, curve.low, curve.high, color=colour, alpha=band_alpha, linewidth=0)
    axes.plot(curve.steps, curve.mean, markevery=max(len(curve.steps) // 20, 1), clip_on=False, **line.look)


def _letter_ends(axes: Axes, drawn: list[tuple[_Line, Curve]], width: float, height: float) -> None:
    """Curves that end at about the same step share a column of letters."""
    step_size, top = axes.get_xlim()[1] / width, axes.get_ylim()[1]
    left = sorted(drawn, key=lambda each: each[1].mean[-1])
    while left:
        last = max(curve.steps[-1] for _, curve in left)
        edge = last - _LETTER_ROOM * step_size
        column, left = [e for e in left if e[1].steps[-1] > edge], [e for e in left if e[1].steps[-1] <= edge]
        heights = _spread([curve.mean[-1] / top for _, curve in column], _LETTER_HEIGHT / height)
        for (line, curve), share in zip(column, heights, strict=True):
            x, y, colour = last + 12 * step_size, share * top, line.look["color"]
            axes.plot(
                [curve.steps[-1], x], [curve.mean[-1], y], color=colour, linewidth=0.4, scalex=False, scaley=False
            )
            axes.text(x + step_size, y, line.letter, va="center_baseline", weight="bold", in_layout=False)


def _spread(wanted: list[float], gap: float) -> list[float]:
    """Places between 0 and 1, at least `gap` apart, near the ascending ones that are wanted."""
    offsets = gap * np.arange(len(wanted))
    shifted = np.array(wanted) - offsets
    ascending = (np.maximum.accumulate(shifted) + np.minimum.accumulate(shifted[::-1])[::-1]) / 2
    return list(np.clip(ascending, gap / 2, 1 - gap / 2 - offsets[-1]) + offsets)


def _legend_columns(blocks: list[list[_Line]], label: Labels, layout: Layout) -> list[list[tuple[Line2D, str]]]:
    """Of equal length, and with a setting's runs under it."""
    lines = [line for block in blocks for line in block]
    if not lines:
        return []
    room = layout.width / min(layout.most_across, 2) - _AROUND_KEY
    names = label.distinct([line.name for line in lines], room, wrap=True)
    keys = []
    for line, name in zip(lines, names, strict=True):
        # The mark keeps the letter to the left of a name that is written from right to left.
        text = (f"{line.letter}:\u200e " if line.letter else "") + name
        keys.append((Line2D([], [], **line.look), f"{text}\n({label(line.note, room)})" if line.note else text))
    most = max(int(layout.width // (label.width(text for _, text in keys) + _AROUND_KEY - 10)), 1)
    sizes = [len(block) for block in blocks] if len(blocks) > 1 else [1] * len(keys)
    together = math.ceil(len(sizes) / most)
    ends = [sum(sizes[:place]) for place in range(0, len(sizes) + together, together)]
    columns = [keys[start:end] for start, end in pairwise(ends)]
    blank = (Line2D([], [], linestyle=""), "")
    return [column + [blank] * (max(map(len, columns)) - len(column)) for column in columns]
