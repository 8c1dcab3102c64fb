"""A scene as pixels, through Matplotlib's Agg renderer, which needs no display.

Agg rasterises each shape once, and a picture is composited from the cached results.
Matplotlib is slow to import, so the functions import it themselves.
"""

import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from .errors import whole_between
from .jit import Array, kernel_without_allocation
from .scene import Box, Circle, Paint, Point, Polygon, Scene, Shape, Tagged, Text, arc

if TYPE_CHECKING:
    from matplotlib.path import Path

DEFAULT_WIDTH = 960
INSTALL_A_FONT = "name a font for their script in font.family, in your matplotlibrc"
_POINTS_PER_INCH = 72  # At this resolution Matplotlib's line widths are pixels.
_ANCHORS = {"start": 0, "middle": 0.5, "end": 1}
_JOINERS = "\u200c\u200d"  # Invisible, but part of the spelling in Persian and in Indic scripts.
_MOST_CACHED_BYTES = 64_000_000
_ENTRY_BYTES = 1000  # About what a cached shape takes beside its pixels.

_Plain: TypeAlias = Polygon | Circle | Box | Text


class _Window(NamedTuple):
    """Where a scene's coordinates fall in a picture."""

    corner: Point
    scale: float
    width: int
    height: int


class _Runs(NamedTuple):
    """The pixels of one shape, as horizontal runs of one colour."""

    starts: Array  # Places in the flattened picture.
    lengths: Array
    colours: Array  # RGBA.


class _RunCache(dict[tuple[_Plain, _Window], _Runs]):
    """Rasterised shapes. Their sizes vary too much for a limit on their number, so the limit is on bytes."""

    size = 0

    def __missing__(self, key: tuple[_Plain, _Window]) -> _Runs:
        if self.size > _MOST_CACHED_BYTES:
            self.clear()
            self.size = 0
        runs = self[key] = _rasterised(*key)
        self.size += _ENTRY_BYTES + sum(array.nbytes for array in runs)
        return runs


_RUNS = _RunCache()


def to_pixels(scene: Scene, width: int = DEFAULT_WIDTH) -> Array:
    """Paint a scene as `(height, width, 3)` bytes."""
    width = whole_between("the width", width, 160, 8000)
    scale = width / scene.width
    window = _Window(scene.corner, scale, width, round(scene.height * scale))
    picture = np.full(window.height * width * 3, 255, np.uint8)
    for shape in _untagged(scene.shapes):
        _composite(picture, *_RUNS[shape, window])
    return picture.reshape(window.height, width, 3)


def text_width(text: str) -> float:
    """Return the width of a text at size 1."""
    return _lettering(text, False)[1]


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


def _untagged(shapes: Sequence[Shape]) -> Iterator[_Plain]:
    for shape in shapes:
        if isinstance(shape, Tagged):
            yield from _untagged(shape.shapes)
        else:
            yield shape


@kernel_without_allocation
def _composite(picture: Array, starts: Array, lengths: Array, colours: Array) -> None:
    for run in range(len(starts)):
        pixels = picture[3 * starts[run] : 3 * (starts[run] + lengths[run])]
        colour, alpha = (colours[run, 0], colours[run, 1], colours[run, 2]), colours[run, 3]
        for pixel in range(len(pixels) // 3):
            for channel in range(3):
                at, new = 3 * pixel + channel, colour[channel]
                pixels[at] = new if alpha == 255 else (new * alpha + pixels[at] * (255 - alpha) + 127) // 255


def _rasterised(shape: _Plain, window: _Window) -> _Runs:
    """Draw a shape on a transparent canvas that just holds the part of it in the window."""
    from matplotlib.backends.backend_agg import RendererAgg
    from matplotlib.colors import to_rgb
    from matplotlib.transforms import Affine2D

    coat = Paint(shape.colour) if isinstance(shape, Text) else shape.paint
    outline, thickness = _outline(shape), coat.width * window.scale if coat.stroke else 0
    points, size = (np.asarray(outline.vertices) - window.corner) * window.scale, (window.width, window.height)
    left, top = (points.min(axis=0, initial=np.inf) - thickness).clip(0, np.subtract(size, 1)).astype(int)
    right, bottom = (points.max(axis=0, initial=0) + thickness + 1).clip((left + 1, top + 1), size).astype(int)

    renderer = RendererAgg(right - left, bottom - top, _POINTS_PER_INCH)
    pen = renderer.new_gc()
    pen.set_snap(False)
    pen.set_joinstyle("round")
    pen.set_capstyle("round")
    pen.set_linewidth(thickness)
    pen.set_foreground(coat.stroke or "black")
    if coat.dashed:
        pen.set_dashes(0, [2.5 * thickness] * 2)
    to_canvas = Affine2D().translate(-window.corner[0], -window.corner[1]).scale(window.scale, -window.scale)
    renderer.draw_path(pen, outline, to_canvas.translate(-left, bottom), to_rgb(coat.fill) if coat.fill else None)
    return _encoded(np.asarray(renderer.buffer_rgba()), top * window.width + left, window.width)


def _encoded(canvas: Array, corner: int, width: int) -> _Runs:
    """Find the visible runs of an RGBA canvas, which starts at the place `corner` of a picture this wide."""
    packed = canvas.view(np.uint32)[..., 0]
    is_start = np.ones(packed.shape, bool)
    np.not_equal(packed[:, 1:], packed[:, :-1], out=is_start[:, 1:])
    starts = np.flatnonzero(is_start)
    lengths, visible = np.diff(starts, append=packed.size), canvas.reshape(-1, 4)[starts, 3] > 0
    rows, columns = np.divmod(starts[visible], packed.shape[1])
    places = corner + rows * width + columns
    return _Runs(places.astype(np.int32), lengths[visible].astype(np.int32), canvas[rows, columns])


def _outline(shape: _Plain) -> "Path":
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
            return _outline(Polygon(tuple(rim), paint))
        case Text(x, _, text, size, _, anchor, bold):
            glyphs, advance = _lettering(text, bold)
            origin = (x - _ANCHORS[anchor] * advance * size, shape.baseline)
            return Path(np.asarray(glyphs.vertices) * (size, -size) + origin, glyphs.codes)


@lru_cache(maxsize=1024)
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
