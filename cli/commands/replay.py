"""`dasolus replay`."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ...core.console import console, say

_FPS, _WIDTH = 1.0, 960


def replay(
    file: Annotated[Path, Argument(help="A replay's JSON record.")],
    view: Annotated[str, Option(help="player_0, player_1, a seat's name, or all for the whole truth.")] = "player_0",
    gif: Annotated[Path | None, Option(metavar="FILE", help="Write an animated GIF.")] = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write one self-contained page.")] = None,
    picture: Annotated[Path | None, Option(metavar="FILE", help="Write the last step as .svg or .png.")] = None,
    first: Annotated[int, Option("--from", metavar="STEP", help="The first step to show.")] = 0,
    last: Annotated[int | None, Option("--to", metavar="STEP", help="The last step to show.")] = None,
    fps: Annotated[float, Option(help="The GIF's frames a second.")] = _FPS,
    width: Annotated[int, Option(help="The width of a GIF or PNG in pixels.")] = _WIDTH,
) -> None:
    """Step through a saved game, or write it as a GIF, a page or a picture."""
    from ...core.files import user_path
    from ...envs import InputError, Replay
    from ...evaluation import replays
    from ...evaluation.replays.page import checked_page_path
    from ...evaluation.replays.pictures import checked_picture_path

    film = replays.Film(Replay.load(file), view, first, last)
    file, (picture, gif, html) = user_path(file), (path and user_path(path) for path in (picture, gif, html))
    outputs = [path for path in (picture, gif, html) if path is not None]
    if len({path.resolve() for path in (file, *outputs)}) <= len(outputs):
        raise InputError("each output needs a file of its own, which is not the record")
    is_svg = picture is not None and picture.suffix.lower() == ".svg"
    if fps != _FPS and gif is None:
        raise InputError("--fps is for --gif")
    if width != _WIDTH and gif is None and (picture is None or is_svg):
        raise InputError("--width is for a GIF or a PNG")
    for path in outputs:  # Before any is written.
        checked_page_path(path) if path is html else checked_picture_path(path)
    if picture is not None:
        say(f"Wrote {replays.write_picture(film, picture, width)}")
    if gif is not None:
        say(f"Wrote {replays.write_gif(film, gif, fps, width)}")
    if html is not None:
        say(f"Wrote {replays.write_html(film, html)}")
    if not outputs and sys.stdin.isatty() and sys.stdout.isatty():
        replays.step_through(film, _show_screen, typer.getchar)
    elif not outputs:
        say(*replays.transcript(film))


def _show_screen(lines: list[str]) -> None:
    console().clear()
    say(*lines)
