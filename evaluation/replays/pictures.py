"""A replay as an animated GIF, or its last frame as a still picture."""

import io
import os
from pathlib import Path

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from ...core.checks import one_of
from ...core.errors import InputError
from ...core.files import user_path, write_atomically
from ...core.graphics.pixels import DEFAULT_WIDTH, to_pixels
from ...core.graphics.scene import Box, Paint, Scene, Shape, Text
from ...core.graphics.style import GOLD, MARGIN, NIGHT, WHITE
from ...core.graphics.vector import SVG_DEFAULTS, to_svg
from ...core.outputs import check_output_file
from .film import Film
from .frame import TRUTH, Frame

MIN_FPS, MAX_FPS = 0.1, 50
MAX_GIF_PIXELS = 2_000_000_000  # Pillow holds all the frames, at a byte a pixel.
_STRIP, _LONGEST_NAME, _CAPTION_SIZE = 76, 36, 21
_LAST_FRAME_PAUSES, _PALETTE_SAMPLES = 4, 6
_COMMENT = "Dasolus replay"  # In each GIF and PNG, so that none but ours is replaced.


def write_gif(
    film: Film, path: str | os.PathLike[str], fps: float = 1.0, width: int = DEFAULT_WIDTH, *, overwrite: bool = False
) -> Path:
    """Write a film as an animated GIF with captions, and return its path.

    Args:
        film: Up to 2,000 frames.
        path: The file to write. One that exists must be a picture of a replay.
        fps: Frames a second, from 0.1 to 50.
        width: In pixels, from 160 to 8,000.
        overwrite: Replace an existing file whatever it holds.
    """
    file = checked_picture_path(path, overwrite)
    film.check_drawable()
    if not MIN_FPS <= fps <= MAX_FPS:
        raise InputError(f"fps must be from {MIN_FPS} to {MAX_FPS}, not {fps}")
    frames = film.frames

    def pixels(frame: Frame) -> Image.Image:
        return Image.fromarray(to_pixels(_captioned(film, frame), width))

    if len(frames) * np.prod(pixels(frames[0]).size) > MAX_GIF_PIXELS:
        raise InputError(f"a GIF may have {MAX_GIF_PIXELS:,} pixels in all: choose fewer steps or a smaller width")
    # With one palette for all frames, each is stored as its difference from the one before.
    samples = [pixels(frames[index]) for index in set(np.linspace(0, len(frames) - 1, _PALETTE_SAMPLES, dtype=int))]
    palette = Image.fromarray(np.vstack([np.asarray(sample) for sample in samples])).quantize(
        255, Image.Quantize.FASTOCTREE
    )
    images = (pixels(frame).quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    durations = [round(1000 / fps)] * len(frames)
    durations[-1] *= _LAST_FRAME_PAUSES
    content = io.BytesIO()
    next(images).save(
        content, "GIF", save_all=True, append_images=images, duration=durations, loop=0, optimize=True, comment=_COMMENT
    )
    write_atomically(file, content.getvalue())
    return file


def write_picture(
    film: Film, path: str | os.PathLike[str], width: int = DEFAULT_WIDTH, *, overwrite: bool = False
) -> Path:
    """Write a film's last frame as a picture, and return its path.

    Args:
        film: Its last frame is drawn in its view.
        path: An `.svg` or `.png` file. One that exists must be a picture of a replay.
        width: Of a PNG, in pixels, from 160 to 8,000.
        overwrite: Replace an existing file whatever it holds.
    """
    path, scene = checked_picture_path(path, overwrite), film.frames[-1].scene(film.view)
    if one_of("kind of picture", path.suffix, (".svg", ".png")) == ".svg":
        write_atomically(path, to_svg(scene))
    else:
        write_png(scene, path, width)
    return path


def checked_picture_path(path: str | os.PathLike[str], overwrite: bool = False) -> Path:
    check_output_file(file := user_path(path), "a picture of a replay", _is_ours, overwrite)
    return file


def _is_ours(start: bytes) -> bool:
    if start.startswith(b"<svg"):
        return SVG_DEFAULTS.encode() in start
    return start.startswith((b"GIF8", b"\x89PNG")) and _COMMENT.encode() in start


def write_png(scene: Scene, path: Path, width: int) -> None:
    content, text = io.BytesIO(), PngInfo()
    text.add_text("Comment", _COMMENT)
    Image.fromarray(to_pixels(scene, width)).save(content, "PNG", optimize=True, pnginfo=text)
    write_atomically(path, content.getvalue())


def _captioned(film: Film, frame: Frame) -> Scene:
    from ...core.graphics.raster import text_width

    scene, caption = frame.scene(film.view), frame.captions[film.view]
    top, room = scene.height, scene.width - 2 * MARGIN
    size = min(_CAPTION_SIZE, room / text_width(caption, 1))
    strip: list[Shape] = [
        Box(0, top, scene.width, _STRIP + 2, Paint(NIGHT)),
        Text(MARGIN, top + 24, caption, size, GOLD if frame.is_lie and film.view == TRUTH else WHITE),
        Text(MARGIN, top + 55, film.heading(_LONGEST_NAME), 16, WHITE),
        Text(scene.width - MARGIN, top + 55, film.position(frame, film.view), 16, WHITE, "end"),
    ]
    return scene._replace(height=top + _STRIP, shapes=[*scene.shapes, *strip])
