"""A replay as one HTML page that needs nothing else."""

import json
import os
from pathlib import Path

from ...core.files import user_path, write_atomically
from ...core.graphics.scene import Scene
from ...core.graphics.vector import svg_parts
from ...core.outputs import check_output_file
from .film import Film
from .frame import VIEWS, Frame

_TEMPLATE = Path(__file__).with_name("page.html")
_TITLE = b"<title>Dasolus replay<"


def write_html(film: Film, path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
    """Write a film as one HTML page that needs nothing else, and return its path.

    The page holds all three views, so it is not for a player who must not know the hidden parts.

    Args:
        film: Up to 2,000 frames.
        path: The file to write. One that exists must be the page of a replay.
        overwrite: Replace an existing file whatever it holds.
    """
    write_atomically(file := checked_page_path(path, overwrite), as_html(film))
    return file


def checked_page_path(path: str | os.PathLike[str], overwrite: bool = False) -> Path:
    check_output_file(file := user_path(path), "a replay page", lambda start: _TITLE in start, overwrite)
    return file


def as_html(film: Film) -> str:
    film.check_drawable()
    # Frames share most of their shapes, so the page has each shape once and each picture as a list of numbers.
    shapes: dict[str, int] = {}

    def numbered(scene: Scene) -> list[int]:
        return [shapes.setdefault(shape, len(shapes)) for shape in svg_parts(scene)]

    def entry(frame: Frame) -> dict[str, object]:
        return {
            "step": frame.step,
            "positions": [film.position(frame, view) for view in VIEWS],
            "captions": frame.captions,
            "lie": frame.is_lie,
            "pictures": [numbered(frame.scene(view)) for view in VIEWS],
            "parts": [list(map(numbered, frame.scene_parts(view))) for view in VIEWS],
            "words": ["\n".join(frame.words(view)) for view in VIEWS],
        }

    frames = [entry(frame) for frame in film.frames]
    data = {"heading": film.heading(), "views": film.view_names, "view": film.view, "notes": film.notes}
    data |= {"frames": frames, "shapes": list(shapes)}
    # Without a `<` no name can end the script element.
    text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    return _TEMPLATE.read_text(encoding="utf-8").replace("REPLAY_DATA", text)
