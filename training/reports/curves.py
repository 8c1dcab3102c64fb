"""Learning curves: each setting's mean across seeds, with a band. They need only the runs' logs."""

import math
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullFormatter

from ...core.errors import InputError, one_of, unknown
from ...core.jit import Array
from ...evaluation.grades import FIGURES
from ...evaluation.intervals import Estimate, plain_mean
from ...evaluation.seed_sets import Group, SavedRun, across_seeds
from ..sweeps.results import estimates_in
from .figures import DASHES, GREY, LINE, WIDE, Labels, Look, PaperFigure, as_text, look_of, make_panels, text_height
from .groups import Runs, differences, label_groups, read_groups, remarks

BANDS = {
    "ci": " with 95% interval",
    "sem": " ± standard error",
    "std": " ± standard deviation",
    "range": " with lowest and highest",
    "none": "",
}
_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabde"  # Past so many runs, a report names none of them.
_PLOT_HEIGHT, _AROUND_KEY = 160, 62  # In points.
_INCHES, _INCHES_A_KEY = (5.0, 3.2), 0.21
_AT_ZERO: Look = {"marker": "v", "linestyle": "", "markerfacecolor": "white", "markersize": 6}


@dataclass
class CurveOptions:
    """How curves are drawn. The fields are arguments of `learning_curves`."""

    band: str = "ci"
    each_run: bool = False
    log_x: bool = False
    log_y: bool = False

    def __post_init__(self) -> None:
        self.band = one_of("band", self.band, BANDS)


class Curve(NamedTuple):
    steps: Array
    mean: Array
    low: Array
    high: Array


class _Line(NamedTuple):
    """A setting's mean, or one of its runs."""

    setting: int
    name: str
    note: str  # Follows the name in the legend.
    curves: dict[str, Curve]  # By metric.
    look: Look
    is_mean: bool = False
    letter: str = ""


def learning_curves(
    runs: Runs,
    metric: str | None = None,
    *,
    band: str = "ci",
    each_run: bool = False,
    log_x: bool = False,
    log_y: bool = False,
    ax: Axes | None = None,
    trust_code: bool = False,
) -> Figure:
    """Draw a logged metric against steps, as each setting's mean across seeds with a band. No games are played.

    A mean spans the steps that all of its seeds cover, and each seed is interpolated linearly between its own
    evaluations. A run that is unfinished, repeats a seed or is damaged is left out with a warning. A setting with no
    finished run shows its unfinished ones, and the legend says so.

    Args:
        runs: By label, a run folder, a folder of one setting's seeds, or a list of those to pool. Labels are plain
            text. Or one folder or several without labels, such as a sweep's, whose runs are grouped by setting.
        metric: A key of `metrics.jsonl`, such as `"exploitability"`, `"score/greedy"` or `"entropy"`. By default
            exploitability, or if it was not logged, the score against the last evaluation opponent.
        band: `"ci"` is Student's 95% interval across seeds, and never narrower than the games allow. `"sem"` and
            `"std"` are one standard error or deviation either way, `"range"` spans the seeds, and `"none"` has no band.
            A lone seed has none either, except that under `"ci"` scores have the interval over their games if every
            setting has one seed.
        each_run: Also draw each run as a thin line.
        log_x: Put steps on a log axis.
        log_y: Put the metric on a log axis. A mean of 0 or less is marked on the lower edge.
        ax: Draw on these axes. By default, on a new figure 5 inches wide, with its legend below.
        trust_code: Needed for a run whose game is an import path.

    Returns:
        The Matplotlib figure, in the style of your `rcParams`. A new one displays in a notebook, and its `savefig`
        embeds TrueType fonts and writes no date. It is not pyplot's, so for `plt.show()` give `ax`.
    """
    options = CurveOptions(band, each_run, log_x, log_y)
    if ax is not None and not isinstance(ax, Axes):
        raise InputError(f"ax must be one Matplotlib Axes, not a {type(ax).__name__}")
    groups, left_out = read_groups(runs, trust_code)
    label_groups(groups, differences(groups, trust_code))
    metric = _chosen(groups, metric)
    lacking = [run.name for group in groups for run in group.seeds if not run_curve(run, metric)]
    for remark in (*remarks(groups, left_out), *(f"{name} is left out: it logged no {metric}" for name in lacking)):
        warnings.warn(remark, stacklevel=2)

    axes = ax or PaperFigure(figsize=_INCHES, layout="constrained").add_subplot()
    lines, title = _lines(groups, [metric], options, len(axes.get_legend_handles_labels()[0]))
    handles, keys = axes.get_legend_handles_labels()
    with_mean = {line.setting for line in lines if line.is_mean}
    for line, drawn in zip(lines, _draw(axes, lines, metric, options), strict=True):
        if line.is_mean or line.setting not in with_mean:  # A run is named only for lack of a mean.
            drawn.set_label(as_text(line.name + f" ({line.note})" * bool(line.note)))
            handles, keys = [*handles, drawn], [*keys, str(drawn.get_label())]
    if options.log_y and _has_zeros(lines, metric):
        handles, keys = [*handles, Line2D([], [], color=GREY, **_AT_ZERO)], [*keys, "0 or less"]
    axes.set_ylabel(FIGURES.get(metric) or as_text(re.sub("^score/", "Score against ", metric)))
    figure, place = axes.figure.figure, dict[str, Any]()
    if ax is None:
        axes.spines[["top", "right"]].set_visible(False)
        columns = max(52 // (max(map(len, keys)) + 8), 1)  # By the letters that fit across.
        figure.set_figheight(_INCHES[1] + _INCHES_A_KEY * math.ceil(len(keys) / columns))
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 3.6, "ncols": columns}
    axes.legend(handles, keys, title=title, title_fontsize="small", edgecolor="none", **place)
    return figure


def _chosen(groups: Sequence[Group], metric: str | None) -> str:
    """Return the metric to draw, and refuse one that a setting lacks."""
    logged = [dict.fromkeys(name for run in _counted(group) for row in run.metrics for name in row) for group in groups]
    if metric is None:
        shared = [name for name in logged[0] if all(name in each for each in logged)]
        if not (usual := [name for name in shared if name == "exploitability" or name.startswith("score/")]):
            raise InputError("these runs have logged neither exploitability nor a score in common: name a metric=")
        return "exploitability" if "exploitability" in usual else usual[-1]
    for group, own in zip(groups, logged, strict=True):
        if not isinstance(metric, str) or metric not in own:
            raise InputError(f"{group.label}: {unknown('metric', metric, own)}")
    return metric


def _counted(group: Group) -> list[SavedRun]:
    return group.seeds or group.distinct


def run_curve(run: SavedRun, metric: str) -> Curve | None:
    """Return what a run logged. A score has the interval over its games."""
    rows = [row for row in run.metrics if isinstance(row.get(metric), int | float)]
    points = [(row["steps"], *estimates_in(row).get(metric, [row[metric]] * 3)) for row in rows]
    return Curve(*np.array(points, float).T) if points else None


def mean_curve(group: Group, metric: str, band: str = "ci") -> Curve | None:
    """Average a metric across seeds, over the steps that all of them cover. Return None if there are none."""
    curves = [curve for run in _counted(group) if (curve := run_curve(run, metric))]
    if len(curves) < 2:
        return next(iter(curves), None)
    steps = np.unique(np.concatenate([each.steps for each in curves]))
    steps = steps[(steps >= max(each.steps[0] for each in curves)) & (steps <= min(each.steps[-1] for each in curves))]
    if not len(steps):
        return None
    # [step, field of an estimate, seed]
    figures = np.array([[np.interp(steps, each.steps, field) for field in each[1:]] for each in curves]).T
    values, mean = figures[:, 0], figures[:, 0].mean(axis=1)
    if band == "range":
        return Curve(steps, mean, values.min(axis=1), values.max(axis=1))
    if band != "ci":
        reach = values.std(axis=1, ddof=1) * {"sem": len(curves) ** -0.5, "std": 1, "none": 0}[band]
        return Curve(steps, mean, mean - reach, mean + reach)
    if metric in FIGURES or metric.startswith("score/"):
        widest = group.runs[0].game.widest_return
        points = [across_seeds(metric, [Estimate(*seed) for seed in step.T], widest) for step in figures]
    else:
        points = list(map(plain_mean, values))
    return Curve(steps, *np.array(points).T)


def _lines(
    groups: Sequence[Group], metrics: Sequence[str], options: CurveOptions, earlier: int = 0
) -> tuple[list[_Line], str]:
    """List each setting's mean, and then any of its runs that are drawn. Also return what the means and bands are.

    `earlier` counts the lines that the legend already has.
    """
    seeds = [
        {metric: count for metric in metrics if (count := sum(bool(run_curve(run, metric)) for run in _counted(group)))}
        for group in groups
    ]
    counts = {count for own in seeds for count in own.values()}
    is_over_games = counts == {1} and options.band == "ci" and any(each.startswith("score/") for each in metrics)
    is_uniform, lines = len(counts) == 1 and not earlier, []
    for index, (group, own) in enumerate(zip(groups, seeds, strict=True), earlier):
        means = {metric: curve for metric in own if (curve := mean_curve(group, metric, options.band))}
        # Beside bands across seeds, a lone seed's narrow band over its games would mislead.
        lone = [] if is_over_games else [metric for metric in means if own[metric] == 1]
        means |= {metric: means[metric]._replace(low=means[metric].mean, high=means[metric].mean) for metric in lone}
        if means:
            sizes = " or ".join(map(str, sorted(set(own.values()))))
            notes = [f"{sizes} seed{'s' * (sizes != '1')}"] * (not is_uniform) + ["unfinished"] * (not group.seeds)
            lines.append(_Line(index, group.label, ", ".join(notes), means, look_of(index) | {"linewidth": 1.8}, True))
        # Seeds that share no steps have no mean, and so are drawn themselves.
        singly = [metric for metric in metrics if (options.each_run and group.distinct[1:]) or metric not in means]
        for place, run in enumerate(group.distinct):
            if curves := {metric: curve for metric in singly if (curve := run_curve(run, metric))}:
                thin = {"linewidth": 0.7, "markersize": 2, "linestyle": DASHES[place % len(DASHES)], "alpha": 0.8}
                lines.append(_Line(index, run.name, "unfinished" * (not run.finished), curves, look_of(index) | thin))
    if counts <= {1} or not any(line.is_mean for line in lines):
        return lines, "With 95% interval over games" * is_over_games
    return lines, (f"Mean of {max(counts)} seeds" if is_uniform else "Mean across seeds") + BANDS[options.band]


def _has_zeros(lines: Sequence[_Line], metric: str) -> bool:
    return any((line.curves[metric].mean <= 0).any() for line in lines if metric in line.curves)


def _draw(axes: Axes, lines: Sequence[_Line], metric: str, options: CurveOptions) -> list[Line2D]:
    """Draw lines that all have this metric, and set up the axes."""
    pairs, drawn = [(line, line.curves[metric]) for line in lines], []
    alpha = min(0.18, 0.04 + 0.4 / max(sum(line.is_mean for line in lines), 1))  # Overlapping bands add up.
    earlier_bottom = axes.get_ylim()[0] if axes.has_data() and axes.get_yscale() == "log" else np.inf
    for line, (steps, mean, low, high) in pairs:
        colour = line.look["color"]
        if line.is_mean and (low < high).any():
            if len(steps) == 1:  # A band needs two points.
                axes.vlines(steps, low, high, color=colour, alpha=0.5)
            axes.fill_between(steps, low, high, color=colour, alpha=alpha, linewidth=0)
        drawn += axes.plot(steps, mean, markevery=max(len(steps) // 12, 1), zorder=2 + line.is_mean, **line.look)
        if options.log_y and len(zeros := steps[mean <= 0]):
            edge: Look = {"transform": axes.get_xaxis_transform(), "clip_on": False, "zorder": 4}
            axes.plot(zeros, np.zeros(len(zeros)), color=colour, **_AT_ZERO, **edge)

    # With `auto=None` the axes still make room for what the user draws later.
    if options.log_y:
        # A band can reach 0, so the lines set the lower edge.
        positive = [value for _, curve in pairs for value in curve.mean if value > 0]
        if not positive and earlier_bottom == np.inf:
            axes.set_ylim(1e-3, 1)
        axes.set_yscale("log")
        top = max(axes.get_ylim()[1], max(positive, default=0) * 1.1)
        axes.set_ylim(min(min(positive, default=1.5e-3) / 1.5, earlier_bottom), top, auto=None)
        decades = np.ptp(np.log10(axes.get_ylim()))
        axes.yaxis.set_major_locator(LogLocator(subs=(1,) if decades > 3 else (1, 2, 5) if decades > 0.9 else "all"))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(NullFormatter())
    elif metric == "exploitability":
        axes.set_ylim(0, None, auto=None)
    elif metric == "lie_rate" or metric.startswith("score/"):
        axes.set_ylim(-0.02, 1.02, auto=None)
    if options.log_x:
        axes.set_xscale("log", nonpositive="mask")
        decades = np.ptp(np.log10(axes.get_xlim()))
        axes.xaxis.set_major_locator(LogLocator(subs=(1,) if decades > 2.2 else (1, 2, 5)))
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.set_xlim(0, None, auto=None)
        axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.set_xlabel("Steps")
    axes.grid(alpha=0.3)
    return drawn


def curve_panels(
    groups: Sequence[Group], metrics: Sequence[str], options: CurveOptions, label: Labels, width: int
) -> Figure:
    """Draw a report's panel for each metric. A letter at the end of a single run leads to its name in the legend."""
    lines, title = _lines(groups, metrics, options)
    letters = iter(_LETTERS if sum(not line.is_mean for line in lines) <= len(_LETTERS) else "")
    lines = [line if line.is_mean else line._replace(letter=next(letters, "")) for line in lines]
    named, room = [line for line in lines if line.is_mean or line.letter], min(width, WIDE / 2) - _AROUND_KEY
    # The mark keeps the letter to the left of a name that is written from right to left.
    keys = [f"{line.letter}:\u200e " * bool(line.letter) + label(line.name, room) for line in named]
    keys = [f"{key}\n({line.note})" if line.note else key for key, line in zip(keys, named, strict=True)]
    handles = [Line2D([], [], **line.look) for line in named]
    if options.log_y and _has_zeros(lines, "exploitability"):
        handles, keys = [*handles, Line2D([], [], color=GREY, **_AT_ZERO)], [*keys, "0"]
    # Matplotlib fills the columns evenly, so settings with as many runs get one each if there is room.
    columns = min(int(width // (label.width(*keys) + _AROUND_KEY - 10)), len(groups) if groups[1:] else len(keys)) or 1
    legend_height = max(map(sum, np.array_split([text_height(key) + 5 for key in keys], columns))) + 16 * bool(title)
    height = max(_PLOT_HEIGHT, LINE * (1 + sum(bool(line.letter) for line in lines)))
    titles = [metric.replace("score/", "Against ", 1) if metric.startswith("score/") else "" for metric in metrics]
    figure, panels = make_panels(titles, label, width, height, extra_height=legend_height + 10)
    for axes, metric in zip(panels, metrics, strict=True):
        own = [line for line in lines if metric in line.curves]
        _draw(axes, own, metric, replace(options, log_y=options.log_y and metric == "exploitability"))
        axes.set_ylabel(FIGURES.get(metric, "Score"))
        _letter_ends(axes, [(line, line.curves[metric]) for line in own if line.letter], LINE / height)
    figure.legend(handles, keys, title=title, loc="outside lower center", ncols=columns, handlelength=2.6)
    return figure


def _letter_ends(axes: Axes, drawn: list[tuple[_Line, Curve]], gap: float) -> None:
    """Write each curve's letter by its end, at least `gap` of the panel's height from any other."""
    drawn, offsets = sorted(drawn, key=lambda each: each[1].mean[-1]), gap * np.arange(len(drawn))
    ends = np.array([(curve.steps[-1], max(curve.mean[-1], axes.get_ylim()[0])) for _, curve in drawn]).reshape(-1, 2)
    shifted = (axes.transScale + axes.transLimits).transform(ends)[:, 1] - offsets
    ascending = (np.maximum.accumulate(shifted) + np.minimum.accumulate(shifted[::-1])[::-1]) / 2
    heights = np.clip(ascending, gap / 2, 1 + gap / 2 - gap * len(drawn)) + offsets
    for (line, _), end, height in zip(drawn, ends, heights, strict=True):
        leader = {"arrowstyle": "-", "color": line.look["color"], "linewidth": 0.4, "relpos": (0, 0.5), "patchA": None}
        units = "offset points", "axes fraction"
        letter = axes.annotate(line.letter, tuple(end), (14, height), "data", units, leader, annotation_clip=False)
        letter.set(va="center", weight="bold")
