"""A replay as text."""

from collections.abc import Callable, Iterator

from .film import Film
from .frame import VIEWS, Frame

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
        view = {"v": (view + 1) % len(VIEWS), "1": 0, "2": 1, "3": 2}.get(key, view)


def _lines(film: Film, frame: Frame, view: int) -> list[str]:
    caption = f"{film.position(frame, view)}. {frame.captions[view]}"
    return [caption, *frame.text(view).splitlines(), *frame.words(view)]
