"""A scene as pixels, through Matplotlib's Agg renderer. It needs no display."""

import warnings
from functools import cache, lru_cache

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_rgb
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D

from ..jit import Array
from .fonts import INSTALL_A_FONT, drawable, fonts_for
from .scene import Box, Circle, Paint, Point, Polygon, Scene, Shape, Tagged, Text, arc

_POINTS_PER_INCH = 72  # At this resolution Matplotlib's line widths are pixels.
_ANCHORS = {"start": 0, "middle": 0.5, "end": 1}


def paint(scene: Scene, width: int) -> Array:
    """`(height, width, 3)` bytes."""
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


def _outline(shape: Polygon | Circle | Box | Text) -> Path:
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
def _lettering(text: str, bold: bool) -> tuple[Path, float]:
    """The outlines and the width of a text at size 1. A `$` stays a `$`."""
    text = drawable(text)
    families, lacking = fonts_for(text)
    if lacking:
        warnings.warn(f"no font has some letters of {text!r}, so their codes are drawn: {INSTALL_A_FONT}", stacklevel=1)
        text = "".join(ascii(letter)[1:-1] if letter in lacking else letter for letter in text)
    font = _font(bold)
    if families[1:]:
        font = FontProperties(family=families, style="normal", weight=700 if bold else 400, size=1)
    corners, codes = text_to_path.get_text_path(font, text, ismath=False)
    points = np.reshape(corners, (-1, 2)) / text_to_path.FONT_SCALE
    # The space after the last letter is about that before the first.
    across = points[np.asarray(codes) != Path.CLOSEPOLY, 0]
    return Path(points, codes), float(across.min() + across.max()) if len(across) else 0


@cache
def _font(bold: bool) -> FontProperties:
    return FontProperties(fname=f"{matplotlib.get_data_path()}/fonts/ttf/DejaVuSans{'-Bold' * bold}.ttf", size=1)
