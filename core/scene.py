"""A picture as a list of plain shapes, and as SVG. Pixels start from the same list, so the two cannot differ.

Coordinates are pixels from the top left corner, and later shapes cover earlier ones.
Shapes are immutable and hashable: a game's frames share most of theirs, so each is written or rasterised only once.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from html import escape
from typing import Literal, NamedTuple, TypeAlias

# The page and the colours that all games share. Colour only repeats what shape or lightness already says.
WIDTH, HEIGHT, MARGIN, HEADER = 1280, 896, 16, 72
PAPER, PANEL, WHITE = "#fbfaf6", "#f0eee6", "#ffffff"
INK, NIGHT, MUTED, RULE = "#1d1f27", "#262a3d", "#5f6370", "#b9b7ad"
GOLD, ALERT = "#f2c14e", "#b3261e"

_FONTS = "'DejaVu Sans', Verdana, Arial, sans-serif"
# Only tagged shapes take clicks, so that labels and arrows hide nothing from the pointer.
SVG_DEFAULTS = f'<g font-family="{_FONTS}" stroke-linejoin="round" stroke-linecap="round" pointer-events="none">'

Point: TypeAlias = tuple[float, float]
Points: TypeAlias = tuple[Point, ...]


class Paint(NamedTuple):
    fill: str | None = None
    stroke: str | None = None
    width: float = 1
    dashed: bool = False


class Polygon(NamedTuple):
    points: Points
    paint: Paint
    closed: bool = True


class Circle(NamedTuple):
    x: float
    y: float
    radius: float
    paint: Paint


class Box(NamedTuple):
    left: float
    top: float
    width: float
    height: float
    paint: Paint
    rounding: float = 0


class Text(NamedTuple):
    x: float
    y: float  # The middle of a capital letter.
    text: str
    size: float
    colour: str
    anchor: Literal["start", "middle", "end"] = "start"
    bold: bool = False

    @property
    def baseline(self) -> float:
        return self.y + 0.365 * self.size


class Tagged(NamedTuple):
    """Shapes that a page can find and click, by the `data-` attributes that they get in SVG."""

    shapes: tuple["Shape", ...]
    data: tuple[tuple[str, str | int], ...]


Shape: TypeAlias = Polygon | Circle | Box | Text | Tagged


class Scene(NamedTuple):
    width: int
    height: int
    title: str
    shapes: list[Shape]
    corner: Point = (0, 0)  # The top left of what is shown.


def tagged(shapes: Sequence[Shape], **data: str | int) -> Tagged:
    return Tagged(tuple(shapes), tuple(data.items()))


def line(start: Point, end: Point, colour: str, width: float = 1) -> Polygon:
    return Polygon((start, end), Paint(stroke=colour, width=width), closed=False)


def placed(outline: Sequence[Point], x: float, y: float, scale: float) -> Points:
    """Scale and move an outline that is drawn around the origin."""
    return tuple((x + scale * across, y + scale * down) for across, down in outline)


def arc(x: float, y: float, radius: float, start: float, end: float, steps: int = 16) -> Points:
    """List points along an arc. Angles are in turns, clockwise from the top."""
    angles = (math.tau * (start + (end - start) * step / steps) for step in range(steps + 1))
    return tuple((x + radius * math.sin(angle), y - radius * math.cos(angle)) for angle in angles)


def star(x: float, y: float, radius: float, tips: int, inner: float) -> Points:
    outer_ring, inner_ring = (arc(x, y, reach, 0, 1, 2 * tips) for reach in (radius, radius * inner))
    return tuple((inner_ring if corner % 2 else outer_ring)[corner] for corner in range(2 * tips))


def page(title: str, subtitle: str, status: str, detail: str = "") -> list[Shape]:
    return [
        Box(0, 0, WIDTH, HEIGHT, Paint(PAPER)),
        Text(MARGIN, 27, title, 24, INK, bold=True),
        Text(MARGIN, 54, subtitle, 16, MUTED),
        Text(WIDTH - MARGIN, 27, status, 21, INK, "end", bold=True),
        Text(WIDTH - MARGIN, 54, detail, 16, MUTED, "end"),
    ]


def part_header(left: float, width: float, subtitle: str, status: str, detail: str, size: float) -> list[Shape]:
    """Draw the header of a board that is shown without its panels."""
    return [
        Text(left + 6, 19, subtitle, size, MUTED),
        Text(left + 6, 52, status, size, INK, bold=True),
        Text(left + width - 6, 19, detail, size, INK, "end"),
    ]


def heading(x: float, y: float, text: str) -> Text:
    return Text(x, y, text.upper(), 13, MUTED, bold=True)


def badge(x: float, y: float, text: str, fill: str, colour: str = WHITE, size: float = 13) -> list[Shape]:
    """Draw a short label on a pill, centred on the point."""
    width, height = size * (0.68 * len(text) + 1), size * 1.5
    return [
        Box(x - width / 2, y - height / 2, width, height, Paint(fill), height / 2),
        Text(x, y, text, size, colour, "middle", bold=True),
    ]


def to_svg(scene: Scene) -> str:
    """Write SVG with no ids, styles or scripts, so that any number can be inlined in one page."""
    return "\n".join(svg_parts(scene))


def svg_parts(scene: Scene) -> list[str]:
    """Write SVG as a list, with one shape to an entry."""
    window = " ".join(map(_number, (*scene.corner, scene.width, scene.height)))
    size = f'viewBox="{window}" width="{scene.width}" height="{scene.height}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} role="img" aria-label="{escape(scene.title)}">'
    return [opening, SVG_DEFAULTS, *map(_element, scene.shapes), "</g></svg>"]


@lru_cache(maxsize=8192)
def _element(shape: Shape, tags: str = "") -> str:
    match shape:
        case Polygon(points, paint, closed):
            corners = " ".join(f"{_number(x)},{_number(y)}" for x, y in points)
            return f'<{"polygon" if closed else "polyline"}{tags} points="{corners}"{_paint(paint)}/>'
        case Circle(x, y, radius, paint):
            return f"<circle{tags}{_numbers(cx=x, cy=y, r=radius)}{_paint(paint)}/>"
        case Box(left, top, width, height, paint, rounding):
            return f"<rect{tags}{_numbers(x=left, y=top, width=width, height=height, rx=rounding)}{_paint(paint)}/>"
        case Text(x, _, text, size, colour, anchor, bold):
            font = f' font-size="{_number(size)}" fill="{colour}" text-anchor="{anchor}"' + ' font-weight="bold"' * bold
            return f"<text{tags}{_numbers(x=x, y=shape.baseline)}{font}>{escape(text)}</text>"
        case Tagged(shapes, data):
            tags = "".join(f' data-{key}="{escape(str(value))}"' for key, value in data)
            tags += ' pointer-events="visiblePainted"'
            return _element(shapes[0], tags) if len(shapes) == 1 else f"<g{tags}>{''.join(map(_element, shapes))}</g>"


def _paint(paint: Paint) -> str:
    stroke = f' stroke="{paint.stroke}" stroke-width="{_number(paint.width)}"' if paint.stroke else ""
    dashes = f' stroke-dasharray="{_number(2.5 * paint.width)}"' if paint.dashed else ""
    return f' fill="{paint.fill or "none"}"{stroke}{dashes}'


def _numbers(**values: float) -> str:
    return "".join(f' {name}="{_number(value)}"' for name, value in values.items())


def _number(value: float) -> str:
    return f"{value:.1f}".removesuffix(".0")
