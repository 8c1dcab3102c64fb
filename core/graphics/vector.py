"""A scene as SVG. It has no ids, styles or scripts, so any number can be inlined in one page."""

from html import escape

from .scene import Box, Circle, Paint, Polygon, Scene, Shape, Tagged, Text

_FONTS = "'DejaVu Sans', Verdana, Arial, sans-serif"
# Only tagged shapes take clicks, so that labels and arrows hide nothing from the pointer.
SVG_DEFAULTS = f'<g font-family="{_FONTS}" stroke-linejoin="round" stroke-linecap="round" pointer-events="none">'


def to_svg(scene: Scene) -> str:
    return "\n".join(svg_parts(scene))


def svg_parts(scene: Scene) -> list[str]:
    """The SVG, one shape to an entry."""
    window = " ".join(map(_number, (*scene.corner, scene.width, scene.height)))
    size = f'viewBox="{window}" width="{scene.width}" height="{scene.height}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} role="img" aria-label="{escape(scene.title)}">'
    return [opening, SVG_DEFAULTS, *map(_element, scene.shapes), "</g></svg>"]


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
            tags = "".join(f' data-{key}="{escape(str(value))}"' for key, value in data.items())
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
