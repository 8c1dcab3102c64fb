"""Looking at a replay: in the terminal, as a GIF or a still picture, or as one HTML page."""

from .film import Film
from .page import write_html
from .pictures import write_gif, write_picture
from .terminal import step_through, transcript

__all__ = ["Film", "step_through", "transcript", "write_gif", "write_html", "write_picture"]
