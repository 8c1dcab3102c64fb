"""A scene as pixels, through Matplotlib's Agg renderer, which needs no display.

Matplotlib is slow to import, so the functions import it themselves.
"""

import unicodedata
import warnings
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from .errors import whole_between
from .jit import Array
from .scene import Box, Circle, Paint, Point, Polygon, Scene, Shape, Tagged, Text, arc

if TYPE_CHECKING:
    from matplotlib.path import Path

DEFAULT_WIDTH = 960
INSTALL_A_FONT = "name a font for their script in font.family, in your matplotlibrc"
_POINTS_PER_INCH = 72  # At this resolution Matplotlib's line widths are pixels.
_ANCHORS = {"start": 0, "middle": 0.5, "end": 1}
_JOINERS = "\u200c\u200d"  # Invisible, but part of the spelling in Persian and in Indic scripts.


def to_pixels(scene: Scene, width: int = DEFAULT_WIDTH) -> Array:
    """Paint a scene as `(height, width, 3)` bytes."""
    from matplotlib.backends.backend_agg import RendererAgg
    from matplotlib.colors import to_rgb
    from matplotlib.transforms import Affine2D

    width = whole_between("the width", width, 160, 8000)
    scale = width / scene.width
    height = round(scene.height * scale)
    renderer = RendererAgg(width, height, _POINTS_PER_INCH)
    to_canvas = Affine2D().translate(-scene.corner[0], -scene.corner[1]).scale(scale, -scale).translate(0, height)

    def draw(shape: Shape) -> None:
        if isinstance(shape, Tagged):
            for inner in shape.shapes:
                draw(inner)
            return
        coat = Paint(shape.colour) if isinstance(shape, Text) else shape.paint
        pen, thickness = renderer.new_gc(), coat.width * scale if coat.stroke else 0
        pen.set_snap(False)
        pen.set_joinstyle("round")
        pen.set_capstyle("round")
        pen.set_linewidth(thickness)
        pen.set_foreground(coat.stroke or "black")
        if coat.dashed:
            pen.set_dashes(0, [2.5 * thickness] * 2)
        renderer.draw_path(pen, _outline(shape), to_canvas, to_rgb(coat.fill) if coat.fill else None)

    for shape in scene.shapes:
        draw(shape)
    return np.asarray(renderer.buffer_rgba())[..., :3].copy()


def text_width(text: str, size: float, bold: bool = False) -> float:
    return _lettering(text, bold)[1] * size


def drawable(text: str) -> str:
    """Compose accents, which macOS stores apart, make any space a plain one, and any control character `?`."""
    return "".join(
        letter if letter.isprintable() or letter in _JOINERS else " " if unicodedata.category(letter) == "Zs" else "?"
        for letter in unicodedata.normalize("NFC", text)
    )


def fonts_for(text: str) -> tuple[list[str], set[str]]:
    """Return the font families to draw a text in, and the letters that they lack.

    The first is DejaVu Sans, which comes with Matplotlib. Those in its `font.family` setting supply other scripts.
    """
    from matplotlib import font_manager, rcParams

    families, lacking = list[str](), set(text)
    for family in ("DejaVu Sans", *rcParams["font.family"]):
        if lacking or not families:
            font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties(family=[family])))
            lacking = {letter for letter in lacking if not font.get_char_index(ord(letter))}
            families.append(font.family_name)
    return families, lacking


def _outline(shape: Polygon | Circle | Box | Text) -> "Path":
    from matplotlib.path import Path

    match shape:
        case Polygon(points, _, closed):
            return Path([*points, points[0]], closed=True) if closed else Path(points)
        case Circle(x, y, radius, _):
            return Path.circle((x, y), radius)
        case Box(left, top, width, height, paint, rounding):
            near, far = (left + rounding, top + rounding), (left + width - rounding, top + height - rounding)
            centres = ((far[0], near[1]), far, (near[0], far[1]), near)
            rim: list[Point] = []
            for quarter, (x, y) in enumerate(centres):
                rim += arc(x, y, rounding, quarter / 4, (quarter + 1) / 4, 6) if rounding else [(x, y)]
            return _outline(Polygon(rim, paint))
        case Text(x, _, text, size, _, anchor, bold):
            glyphs, advance = _lettering(text, bold)
            origin = (x - _ANCHORS[anchor] * advance * size, shape.baseline)
            return Path(np.asarray(glyphs.vertices) * (size, -size) + origin, glyphs.codes)


@lru_cache(maxsize=4096)
def _lettering(text: str, bold: bool) -> tuple["Path", float]:
    """Return the outlines and the width of a text at size 1. A `$` stays a `$`."""
    from matplotlib.font_manager import FontProperties
    from matplotlib.path import Path
    from matplotlib.textpath import text_to_path

    families, lacking = fonts_for(text := drawable(text))
    if lacking:
        warnings.warn(f"no font has some letters of {text!r}, so their codes are drawn: {INSTALL_A_FONT}", stacklevel=1)
        text = "".join(ascii(letter)[1:-1] if letter in lacking else letter for letter in text)
    font = FontProperties(family=families, style="normal", weight=700 if bold else 400, size=1)
    corners, codes = text_to_path.get_text_path(font, text, ismath=False)
    points = np.reshape(corners, (-1, 2)) / text_to_path.FONT_SCALE
    # The space after the last letter is about that before the first.
    across = points[np.asarray(codes) != Path.CLOSEPOLY, 0]
    return Path(points, codes), float(across.min() + across.max()) if len(across) else 0
