"""Figures with a row for each agent, which shows an estimate and its interval."""

from collections.abc import Mapping
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ...evaluation.intervals import Estimate
from ...evaluation.round_robins import RoundRobin
from .labels import Labels
from .measuring import TALK_LABELS, Section
from .style import GREY, Layout, Look, run_looks

# In points.
_ROW_HEIGHT, _NAME_HEIGHT, _AROUND_ROWS = 18, 10, 66
_OPPONENT: Look = {"color": GREY, "marker": "o", "markersize": 4}


class _Panels(NamedTuple):
    figure: Figure
    axes: list[Axes]
    room: float  # For a panel's title.


def scores(section: Section, label: Labels, layout: Layout) -> Figure:
    names = list(section.scores)
    figure, panels, room = _panels(len(section.opponents), names, label, layout)
    for index, (axes, opponent) in enumerate(zip(panels, section.opponents, strict=True)):
        _draw(axes, names, section.scores_against(index), run_looks(section.groups))
        axes.axvline(0.5, color=GREY, linewidth=0.8, zorder=1)
        axes.set(title=label(f"Against {opponent}", room, wrap=True), xlabel="Score", xlim=(0, 1))
    return figure


def ratings(section: Section, result: RoundRobin, label: Labels, layout: Layout) -> Figure:
    elo = {standing.name: standing.elo for standing in result.best_first}
    figure, (axes,), room = _panels(1, list(elo), label, layout)
    _draw(axes, list(elo), elo, {section.rated_name(name): look for name, look in run_looks(section.groups).items()})
    axes.axvline(0, color=GREY, linewidth=0.8, zorder=1)
    axes.set(xlabel=label(f"Elo above {result.anchor}", room, wrap=True))
    return figure


def honesty(section: Section, label: Labels, layout: Layout) -> Figure:
    names, looks = list(section.honesty), run_looks(section.groups)
    figure, panels, room = _panels(len(section.talk_figures), names, label, layout, 1.5 * _ROW_HEIGHT, extra_height=20)
    hollow = {name: look | {"markerfacecolor": "white"} for name, look in looks.items()}
    for axes, key in zip(panels, section.talk_figures, strict=True):
        _draw(axes, names, section.talk(key, 0), hollow, shift=-0.11)
        _draw(axes, names, section.talk(key, 1), looks, shift=0.11)
        axes.axvline(0, color=GREY, linewidth=0.8, zorder=1)
        axes.set_title(label(TALK_LABELS[key], room, wrap=True))
    keys = [Line2D([], [], color=GREY, marker="o", markerfacecolor=fill) for fill in ("white", GREY)]
    figure.legend(keys, ["As Bright", "As Dark"], loc="outside upper center", ncols=2, frameon=False)
    return figure


def _panels(
    count: int,
    names: list[str],
    label: Labels,
    layout: Layout,
    row_height: float = _ROW_HEIGHT,
    extra_height: float = 0,
) -> _Panels:
    """With their rows named: to the left, or above each row where that would leave a lone panel too little room."""
    across, beside = layout.across(count), layout.width / 3
    labels = label.distinct(names, layout.width - 30 if layout.most_across == 1 else beside)
    are_above = layout.most_across == 1 and label.width(labels) > beside
    row_height += _NAME_HEIGHT * are_above
    figure, panels = layout.panels(count, _AROUND_ROWS + row_height * len(names), extra_height)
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
    return _Panels(figure, panels, (layout.width - label.width(labels) * (not are_above)) / across - 24)


def _draw(
    axes: Axes, names: list[str], estimates: Mapping[str, Estimate], looks: Mapping[str, Look], shift: float = 0
) -> None:
    for row, name in enumerate(names):
        if name in estimates:
            (mean, low, high), look = estimates[name], looks.get(name, _OPPONENT)
            axes.hlines(row + shift, low, high, color=look["color"])
            axes.plot(mean, row + shift, clip_on=False, zorder=3, **look)
