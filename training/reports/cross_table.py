"""The figure of every agent's score against every other. It grows wider than its layout before its text shrinks."""

import numpy as np
from matplotlib.figure import Figure

from ...evaluation.round_robins import RoundRobin
from .labels import Labels
from .style import Layout

_MOST_NUMBERED = 20
# In points.
_NUMBERED_CELL, _PLAIN_CELL, _WIDEST_CELL, _MARGIN, _SCALE_HEIGHT, _SCALE_WIDTH = 25, 13, 110, 8, 50, 130


def cross_table(result: RoundRobin, label: Labels, layout: Layout) -> Figure:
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
