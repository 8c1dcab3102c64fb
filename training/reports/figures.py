"""A section's figures: learning curves, rows of estimates with their intervals, and the cross-table."""

import base64
import io
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import count, pairwise, product
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from ...core.jit import Array
from ...evaluation.intervals import Estimate
from ...evaluation.round_robins import RoundRobin
from ...evaluation.seed_sets import Group, SavedRun, across_seeds
from ..sweeps.results import estimates_in
from .sections import TALK_LABELS, Section
from .style import GREY, NARROW, STYLE, WIDE, Labels, Layout, Look, look, run_looks

MOST_RUNS_DRAWN, _MOST_NUMBERED = 30, 20
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.5, 1, 1.5)))
_LETTERS = ["".join(letters) for size in (1, 2) for letters in product(ascii_uppercase, repeat=size)]
_OPPONENT: Look = {"color": GREY, "marker": "o", "markersize": 4}
# In points: for curves, for rows of estimates, and for the cross-table.
_PLOT_HEIGHT, _AROUND_PLOT, _LETTER_HEIGHT, _LETTER_ROOM, _AROUND_KEY = 160, 62, 10.5, 26, 62
_ROW_HEIGHT, _NAME_HEIGHT, _AROUND_ROWS = 18, 10, 66
_NUMBERED_CELL, _PLAIN_CELL, _WIDEST_CELL, _MARGIN, _SCALE_HEIGHT, _SCALE_WIDTH = 25, 13, 110, 8, 50, 130


class Picture(NamedTuple):
    """A figure in one layout."""

    files: dict[str, bytes]  # By suffix.
    widths: float  # As a multiple of its layout's. Above 1, the page lets it scroll.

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
    makers: dict[str, Callable[[Labels, Layout], Figure]] = {}
    if scores := [metric for metric in section.metrics if metric != "exploitability"]:
        makers["learning_curves"] = partial(_learning_curves, section.groups, scores)
    if "exploitability" in section.metrics:
        makers["exploitability"] = partial(_learning_curves, section.groups, ["exploitability"])
    if section.cross_table:
        makers["scores"] = partial(_scores, section)
        makers["cross_table"] = partial(_cross_table, section.cross_table)
        makers["ratings"] = partial(_ratings, section, section.cross_table)
    if section.honesty:
        makers["honesty"] = partial(_honesty, section)
    with style.context(["default", STYLE, {"font.family": label.families}]):
        return {name: (_picture(make, label, WIDE), _picture(make, label, NARROW)) for name, make in makers.items()}


def _picture(make: Callable[[Labels, Layout], Figure], label: Labels, layout: Layout) -> Picture:
    figure, svg, png = make(label, layout), io.BytesIO(), io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    if layout is WIDE:
        figure.set_layout_engine("none")  # Laying it out again would take as long as drawing it.
        figure.savefig(png, format="png", dpi=160)
    return Picture({"svg": svg.getvalue(), "png": png.getvalue()}, round(72 * figure.get_figwidth() / layout.width, 3))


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


def _learning_curves(groups: Sequence[Group], metrics: Sequence[str], label: Labels, layout: Layout) -> Figure:
    """Draw metrics against steps. A letter at the end of a curve leads to its name in the legend."""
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
            _draw_curve(axes, line, curve, band_alpha=min(0.15, 0.03 + 0.3 / len(blocks)))  # Overlapping bands add up.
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
    """List for each setting that has a curve: the mean of its seeds and then its runs, or else its runs alone."""
    blocks, looks, each_run, places = [], run_looks(groups), draws_each_run(groups), count()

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


def _draw_curve(axes: Axes, line: _Line, curve: Curve, band_alpha: float) -> None:
    colour = line.look["color"]
    if line.has_band:
        if len(curve.steps) == 1:  # A band needs two points.
            axes.vlines(curve.steps, curve.low, curve.high, color=colour, alpha=0.5)
        axes.fill_between(curve.steps, curve.low, curve.high, color=colour, alpha=band_alpha, linewidth=0)
    axes.plot(curve.steps, curve.mean, markevery=max(len(curve.steps) // 20, 1), clip_on=False, **line.look)


def _letter_ends(axes: Axes, drawn: list[tuple[_Line, Curve]], width: float, height: float) -> None:
    """Write each curve's letter at its end. Those that end at about the same step share a column."""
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
    """Return places between 0 and 1, at least `gap` apart, near the ascending ones that are wanted."""
    offsets = gap * np.arange(len(wanted))
    shifted = np.array(wanted) - offsets
    ascending = (np.maximum.accumulate(shifted) + np.minimum.accumulate(shifted[::-1])[::-1]) / 2
    return list(np.clip(ascending, gap / 2, 1 - gap / 2 - offsets[-1]) + offsets)


def _legend_columns(blocks: list[list[_Line]], label: Labels, layout: Layout) -> list[list[tuple[Line2D, str]]]:
    """Arrange the legend in columns of equal length, with a setting's runs under it."""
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


def _scores(section: Section, label: Labels, layout: Layout) -> Figure:
    names = list(section.scores)
    figure, panels, room = _panels(len(section.opponents), names, 0.5, label, layout)
    for index, (axes, opponent) in enumerate(zip(panels, section.opponents, strict=True)):
        scores = {name: report.matches[index].overall.score for name, report in section.scores.items()}
        _draw_rows(axes, names, scores, run_looks(section.groups))
        axes.set(title=label(f"Against {opponent}", room, wrap=True), xlabel="Score", xlim=(0, 1))
    return figure


def _ratings(section: Section, result: RoundRobin, label: Labels, layout: Layout) -> Figure:
    elo = {standing.name: standing.elo for standing in result.best_first}
    figure, (axes,), room = _panels(1, list(elo), 0, label, layout)
    looks = {section.rated_name(name): look for name, look in run_looks(section.groups).items()}
    _draw_rows(axes, list(elo), elo, looks)
    axes.set(xlabel=label(f"Elo above {result.anchor}", room, wrap=True))
    return figure


def _honesty(section: Section, label: Labels, layout: Layout) -> Figure:
    names, looks = list(section.honesty), run_looks(section.groups)
    figure, panels, room = _panels(len(section.talk_figures), names, 0, label, layout, is_by_seat=True)
    hollow = {name: look | {"markerfacecolor": "white"} for name, look in looks.items()}
    for axes, key in zip(panels, section.talk_figures, strict=True):
        _draw_rows(axes, names, section.talk(key, 0), hollow, shift=-0.11)
        _draw_rows(axes, names, section.talk(key, 1), looks, shift=0.11)
        axes.set_title(label(TALK_LABELS[key], room, wrap=True))
    keys = [Line2D([], [], color=GREY, marker="o", markerfacecolor=fill) for fill in ("white", GREY)]
    figure.legend(keys, ["As Bright", "As Dark"], loc="outside upper center", ncols=2, frameon=False)
    return figure


def _panels(
    count: int, names: list[str], baseline: float, label: Labels, layout: Layout, is_by_seat: bool = False
) -> tuple[Figure, list[Axes], float]:
    """Make panels with a row for each name, and also return the room for a panel's title.

    The names stand to the left, or above each row where that would leave a lone panel too little room.
    """
    across, beside = layout.across(count), layout.width / 3
    labels = label.distinct(names, layout.width - 30 if layout.most_across == 1 else beside)
    are_above = layout.most_across == 1 and label.width(labels) > beside
    row_height = _ROW_HEIGHT * (1.5 if is_by_seat else 1) + _NAME_HEIGHT * are_above
    figure, panels = layout.panels(count, _AROUND_ROWS + row_height * len(names), 20 * is_by_seat)
    for place, axes in enumerate(panels):
        axes.set_ylim(len(names) - 0.5, -0.5 - 0.4 * are_above)
        axes.set_yticks([])
        if are_above:
            axes.spines["left"].set_visible(False)
            plate = {"facecolor": "white", "linewidth": 0, "pad": 0.5}
            for row, text in enumerate(labels):
                where = axes.get_yaxis_transform()
                axes.text(0, row - 0.28, text, transform=where, bbox=plate, zorder=1.5, in_layout=False)
        elif place % across == 0:
            axes.set_yticks(range(len(names)), labels)
        axes.tick_params(axis="y", length=0)
        axes.xaxis.set_major_locator(MaxNLocator(4 if across < 3 else 3, steps=[1, 2, 2.5, 5, 10]))
        axes.grid(axis="x")
        axes.axvline(baseline, color=GREY, linewidth=0.8, zorder=1)
    return figure, panels, (layout.width - label.width(labels) * (not are_above)) / across - 24


def _draw_rows(
    axes: Axes, names: list[str], estimates: Mapping[str, Estimate], looks: Mapping[str, Look], shift: float = 0
) -> None:
    for row, name in enumerate(names):
        if name in estimates:
            (mean, low, high), look = estimates[name], looks.get(name, _OPPONENT)
            axes.hlines(row + shift, low, high, color=look["color"])
            axes.plot(mean, row + shift, clip_on=False, zorder=3, **look)


def _cross_table(result: RoundRobin, label: Labels, layout: Layout) -> Figure:
    """Draw every agent's score against every other. It grows wider than its layout before its text shrinks."""
    names = [standing.name for standing in result.best_first]
    table = np.array([[np.nan if a == b else result.table[a, b].score.mean for b in names] for a in names])
    count, is_numbered = len(names), len(names) <= _MOST_NUMBERED
    cell_height = _NUMBERED_CELL if is_numbered else _PLAIN_CELL
    # A row without numbers is too low for two lines, so its name gets a longer one.
    rows = label.distinct(names, min(0.36 * layout.width, 130) if is_numbered else 160, wrap=is_numbered)
    name_width = label.width(rows)
    left = name_width + _MARGIN
    cell_width = float(np.clip((layout.width - left - _MARGIN) / count, cell_height, _WIDEST_CELL))
    level = label.distinct(names, cell_width - 6, wrap=True)
    are_level = is_numbered and cell_width > 60 and not any("…" in each for each in level)
    width = max(layout.width, left + count * cell_width + _MARGIN)
    height = _SCALE_HEIGHT + count * cell_height + (24 if are_level else name_width) + _MARGIN
    figure = Figure(figsize=(width / 72, height / 72))

    def box(*points: float) -> tuple[float, float, float, float]:
        return points[0] / width, points[1] / height, points[2] / width, points[3] / height

    axes = figure.add_axes(box(left, _SCALE_HEIGHT, count * cell_width, count * cell_height))
    cells = axes.pcolormesh(table, cmap="RdBu", vmin=0, vmax=1, edgecolors="white", linewidth=1)
    middles = np.arange(count) + 0.5
    axes.xaxis.tick_top()
    axes.set_xticks(middles, level if are_level else rows, rotation=0 if are_level else 90)
    for text in () if are_level else axes.get_xticklabels():
        text.set_multialignment("left")
    axes.set_yticks(middles, rows)
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    for (row, column), score in np.ndenumerate(table) if is_numbered else ():
        if row != column:
            colour = "white" if abs(score - 0.5) > 0.3 else "black"
            axes.text(column + 0.5, row + 0.5, f"{score:.2f}", ha="center", va="center", color=colour)
    scale = figure.add_axes(box(min(left, layout.width - _SCALE_WIDTH - 2 * _MARGIN), 33, _SCALE_WIDTH, 7))
    figure.colorbar(cells, cax=scale, orientation="horizontal", label="The row's score", ticks=[0, 0.5, 1])
    return figure
