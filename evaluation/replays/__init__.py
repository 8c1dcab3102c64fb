"""Viewing a replay: its frames, in the terminal, as a GIF or a still picture, or as one HTML page."""

import io
import json
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from ...core.errors import InputError, advice, one_of, whole_between
from ...core.files import check_output_file, user_path, write_atomically
from ...core.jit import Array
from ...core.raster import DEFAULT_WIDTH, text_width, to_pixels
from ...core.scene import GOLD, MARGIN, NIGHT, SVG_DEFAULTS, WHITE, Box, Paint, Scene, Shape, Text, svg_parts, to_svg
from ...envs.game import PLAYERS, seat_of
from ...envs.game_state import GameState
from ...envs.replay import Replay

__all__ = ["Film", "step_through", "transcript", "write_gif", "write_html", "write_picture"]

TRUTH = 2  # A view is a seat, 0 or 1, or this.
VIEWS = (0, 1, TRUTH)


@dataclass(frozen=True)
class Frame:
    """One moment of a replay."""

    step: int  # How many actions have been played.
    state: GameState
    captions: tuple[str, ...]  # By view. Each says only what that view can know.
    is_lie: bool = False
    speaker: int = 0
    replies: tuple[str, ...] = ()  # The language model's that led to it.

    def words(self, view: int) -> list[str]:
        """Return the replies as lines. Only the speaker's own view and the whole truth show them."""
        if view not in (self.speaker, TRUTH):
            return []
        who = self.state.game.seat_names[self.speaker].title()
        return [
            line
            for reply in self.replies
            for line in (f"{who} replied:", *(f"  {each}" for each in reply.splitlines()))
        ]

    def scene(self, view: int) -> Scene:
        return self.state.scene("all" if view == TRUTH else view)

    def scene_parts(self, view: int) -> list[Scene]:
        game = self.state.game
        return list(game.required_part("drawing").scene_parts(*self.visible(view), game=game))

    def text(self, view: int) -> str:
        return self.state.game.describe(*self.visible(view))

    def visible(self, view: int) -> tuple[Array, Array | None]:
        return self.state.visible("all" if view == TRUTH else view)


def by_view(caption: Callable[[int], str]) -> tuple[str, ...]:
    return tuple(map(caption, VIEWS))


def for_all(caption: str) -> tuple[str, ...]:
    return (caption,) * len(VIEWS)


MAX_DRAWN_FRAMES = 2000
_LONGEST_NAME = 36
_UNFINISHED, _CUT_SHORT = "The replay ends here: play was left unfinished.", "The part shown ends here: play went on."


class Film:
    """A replay, or a part of it, as the captioned frames that every viewer takes.

    Args:
        replay: The game.
        view: The view to start in: a player, a seat's name such as `"dark"`, or `"all"` for the hidden parts too.
        first: The first step. Step `n` is the state after `n` actions.
        last: The last step. By default, the end.
    """

    def __init__(self, replay: Replay, view: str | int = 0, first: int = 0, last: int | None = None) -> None:
        self.replay = replay
        seats = replay.game.seat_names
        names = dict(zip((*PLAYERS, "all", *seats), (0, 1, TRUTH, 0, 1), strict=True))
        self.view = names[one_of("view", view, names)] if isinstance(view, str) else seat_of(view)
        self.view_names = (seats[0].title(), seats[1].title(), "Whole truth")
        captions = replay.game.required_part("captions")
        self.notes: tuple[str, ...] = captions.NOTES  # By view, and often empty.
        end = len(replay) if last is None else whole_between("the last step", last, 0, len(replay))
        first = whole_between("the first step", first, 0, end)
        frames = list(_frames(replay, end))
        self.frames = [frame for frame in frames if frame.step >= first]
        # How many frames a player could expect, who did not know when the game would end.
        self.expected: int = len(self.frames)
        if last is None:
            self.expected += captions.full_length(replay.game) - len(frames)
        self._ending = _CUT_SHORT if end < len(replay) else _UNFINISHED if replay.outcome is None else ""

    def __repr__(self) -> str:
        steps = f"steps {self.frames[0].step} to {self.frames[-1].step}"
        return f"<Film of {self.heading(_LONGEST_NAME)}: {steps}, view {self.view_names[self.view]!r}>"

    def caption(self, frame: Frame, view: int) -> str:
        """Return a frame's caption. The last one says so if it is not the end of the game."""
        return f"{frame.captions[view]} {self._ending}".rstrip() if frame is self.frames[-1] else frame.captions[view]

    def heading(self, longest_name: int | None = None) -> str:
        names = [_shortened(name, longest_name or len(name)) for name in self.replay.players]
        return " against ".join(f"{name} ({seat})" for name, seat in zip(names, self.view_names, strict=False))

    def position(self, frame: Frame, view: int = TRUTH) -> str:
        """Return the step, and in the whole truth also the game's length, which a player did not know."""
        return f"Step {frame.step}" + (f" of {len(self.replay)}" if view == TRUTH else "")

    def check_drawable(self) -> None:
        if len(self.frames) > MAX_DRAWN_FRAMES:
            raise InputError(
                f"{len(self.frames):,} frames are over the limit of {MAX_DRAWN_FRAMES:,} for one file: "
                f"choose a part with {advice('first= and last=', '--from and --to')}"
            )


def _frames(replay: Replay, last: int) -> Iterator[Frame]:
    frames = replay.game.part("captions")
    yield frames.opening(next(replay.states()))
    replies: list[str] = []
    for step, (action, (before, after)) in enumerate(
        zip(replay.actions[:last], pairwise(replay.states()), strict=False), 1
    ):
        replies += replay.replies.get(step, ())  # Those of a pick wait for the frame of its landing.
        is_forfeit = replay.forfeit and step == len(replay)
        for frame in (
            [_forfeit(step, before, action, after, step in replay.replies)]
            if is_forfeit
            else frames.frames_of(step, before, action, after, step == last)
        ):
            yield replace(frame, speaker=before.player, replies=tuple(replies))
            replies = []


def _forfeit(step: int, before: GameState, action: int | None, after: GameState, has_replied: bool) -> Frame:
    if action is None:
        return Frame(step, after, for_all("Both players forfeit by illegal actions."))
    game, seat = before.game, before.player
    if has_replied:
        return Frame(step, after, for_all(f"{game.seat_names[seat].title()} forfeits, having given no valid reply."))

    def caption(view: int) -> str:
        is_unseen = view == 1 - seat and game.is_secret(action)
        which = "" if is_unseen else f": {action} ({game.action_name(action)})"
        return f"{game.seat_names[seat].title()} forfeits by an illegal action{which}."

    return Frame(step, after, by_view(caption))


def _shortened(name: str, longest: int) -> str:
    """Shorten a name to its end, which in a path says the most, and escape what cannot be printed."""
    shown = name if len(name) <= longest else "…" + name[1 - longest :]
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in shown)


KEYS = "Right, space or Enter: on. Left or b: back. g and G: start and end. v, 1, 2, 3: view. q: quit."
# Arrow, Home and End keys as Unix terminals send them, then as Windows does.
_STRIDES = {
    **dict.fromkeys(("\x1b[C", "\x1bOC", "\xe0M", " ", "\r", "\n", "n"), 1),
    **dict.fromkeys(("\x1b[D", "\x1bOD", "\xe0K", "b", "p"), -1),
}
_START, _END = ("\x1b[H", "\x1b[1~", "\xe0G", "g"), ("\x1b[F", "\x1b[4~", "\xe0O", "G")


def transcript(film: Film) -> Iterator[str]:
    """Yield a film as lines of text, for every frame in turn.

    Args:
        film: The frames to show.
    """
    yield from filter(None, [film.heading(), film.notes[film.view]])
    for frame in film.frames:
        yield from ["", *_lines(film, frame, film.view)]


def step_through(film: Film, show: Callable[[list[str]], None], read_key: Callable[[], str]) -> None:
    """Show a film as text, one screen after each key, until the user quits.

    Args:
        film: The frames to show.
        show: Displays the lines of one screen.
        read_key: Waits for a key, and returns it as the terminal sends it. `"q"` or an empty string quits.
    """
    index, view, last = 0, film.view, len(film.frames) - 1
    while True:
        show([film.heading(), *_lines(film, film.frames[index], view), "", *filter(None, [film.notes[view]]), KEYS])
        key = read_key()
        if key in ("q", "Q", "\x1b", ""):
            return
        index = 0 if key in _START else last if key in _END else min(max(index + _STRIDES.get(key, 0), 0), last)
        view = {"v": (view + 1) % len(VIEWS), "1": 0, "2": 1, "3": TRUTH}.get(key, view)


def _lines(film: Film, frame: Frame, view: int) -> list[str]:
    caption = f"{film.position(frame, view)}. {film.caption(frame, view)}"
    return [caption, *frame.text(view).splitlines(), *frame.words(view)]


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
    """Return a film as the text of its page."""
    film.check_drawable()
    # Frames share most of their shapes, so the page has each shape once and each picture as a list of numbers.
    shapes: dict[str, int] = {}

    def numbered(scene: Scene) -> list[int]:
        return [shapes.setdefault(shape, len(shapes)) for shape in svg_parts(scene)]

    def entry(frame: Frame) -> dict[str, object]:
        return {
            "step": frame.step,
            "positions": [film.position(frame, view) for view in VIEWS],
            "captions": [film.caption(frame, view) for view in VIEWS],
            "lie": frame.is_lie,
            "pictures": [numbered(frame.scene(view)) for view in VIEWS],
            "parts": [list(map(numbered, frame.scene_parts(view))) for view in VIEWS],
            "words": ["\n".join(frame.words(view)) for view in VIEWS],
        }

    frames = [entry(frame) for frame in film.frames]
    data = {"heading": film.heading(), "views": film.view_names, "view": film.view, "notes": film.notes}
    data |= {"span": film.expected - 1, "frames": frames, "shapes": list(shapes)}
    # Without a `<` no name can end the script element.
    text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    return _TEMPLATE.read_text(encoding="utf-8").replace("REPLAY_DATA", text)


MIN_FPS, MAX_FPS = 0.1, 50
MAX_GIF_PIXELS = 2_000_000_000  # Pillow holds all the frames, at a byte a pixel.
_STRIP, _CAPTION_SIZE = 76, 21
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
    scene, caption = frame.scene(film.view), film.caption(frame, film.view)
    top, room = scene.height, scene.width - 2 * MARGIN
    size = min(_CAPTION_SIZE, room / text_width(caption))
    strip: list[Shape] = [
        Box(0, top, scene.width, _STRIP + 2, Paint(NIGHT)),
        Text(MARGIN, top + 24, caption, size, GOLD if frame.is_lie and film.view == TRUTH else WHITE),
        Text(MARGIN, top + 55, film.heading(_LONGEST_NAME), 16, WHITE),
        Text(scene.width - MARGIN, top + 55, film.position(frame, film.view), 16, WHITE, "end"),
    ]
    return scene._replace(height=top + _STRIP, shapes=[*scene.shapes, *strip])
