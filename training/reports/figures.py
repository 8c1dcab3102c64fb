"""A section's figures, each as files and as a picture for the page in both layouts."""

import base64
import io
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from . import intervals
from .cross_table import cross_table
from .curves import learning_curves
from .labels import Labels
from .measuring import Section
from .runs import strength_metrics
from .style import NARROW, WIDE, Layout, report_style


class Drawing(NamedTuple):
    svg: bytes
    widths: float  # As a multiple of its layout's. Above 1, the page lets it scroll.

    @property
    def address(self) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg).decode()


class Picture(NamedTuple):
    wide: Drawing
    narrow: Drawing
    png: bytes  # Of the wide one.


def draw(section: Section, label: Labels) -> dict[str, Picture]:
    pictures = {}
    with report_style(label):
        for name, make in _makers(section):
            wide, narrow = make(label, WIDE), make(label, NARROW)
            pictures[name] = Picture(_drawing(wide, WIDE), _drawing(narrow, NARROW), _saved(wide, "png", dpi=160))
    return pictures


def _makers(section: Section) -> Iterator[tuple[str, Callable[[Labels, Layout], Figure]]]:
    metrics = strength_metrics(section.groups)
    if scores := [metric for metric in metrics if metric != "exploitability"]:
        yield "learning_curves", partial(learning_curves, section.groups, scores)
    if "exploitability" in metrics:
        yield "exploitability", partial(learning_curves, section.groups, ["exploitability"])
    if section.cross_table:
        yield "scores", partial(intervals.scores, section)
        yield "cross_table", partial(cross_table, section.cross_table)
        yield "ratings", partial(intervals.ratings, section, section.cross_table)
    if section.honesty:
        yield "honesty", partial(intervals.honesty, section)


def _drawing(figure: Figure, layout: Layout) -> Drawing:
    svg = _saved(figure, "svg", metadata={"Date": None})
    figure.set_layout_engine("none")  # Laying it out again for the PNG would take as long as drawing it.
    return Drawing(svg, round(72 * figure.get_figwidth() / layout.width, 3))


def _saved(figure: Figure, kind: str, **settings: Any) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format=kind, **settings)
    return content.getvalue()
