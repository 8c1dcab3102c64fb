"""A replay as one HTML page that needs nothing else."""

import json
import os
from pathlib import Path

from ...core.files import write_atomically
from ...core.graphics.vector import svg_parts
from .film import Film
from .frame import VIEWS, Frame

_TEMPLATE = Path(__file__).with_name("page.html")


def write_html(film: Film, path: str | os.PathLike[str]) -> Path:
    """The page holds all three views, so it is not for a player who must not know the hidden parts."""
    film.check_drawable()
    # Frames share most of their shapes, so the page has each shape once and each picture as a list of numbers.
    shapes: dict[str, int] = {}

    def entry(frame: Frame) -> dict[str, object]:
        pictures = [[shapes.setdefault(part, len(shapes)) for part in svg_parts(frame.scene(view))] for view in VIEWS]
        words = ["\n".join(frame.words(view)) for view in VIEWS]
        return {
            "step": frame.step,
            "captions": frame.captions,
            "lie": frame.is_lie,
            "pictures": pictures,
            "words": words,
        }

    frames = [entry(frame) for frame in film.frames]
    data = {"heading": film.heading(), "views": film.view_names, "view": film.view, "steps": len(film.replay)}
    # Without a `<` no name can end the script element.
    text = json.dumps(data | {"frames": frames, "shapes": list(shapes)}, separators=(",", ":")).replace("<", "\\u003c")
    write_atomically(Path(path), _TEMPLATE.read_text(encoding="utf-8").replace("REPLAY_DATA", text))
    return Path(path)
