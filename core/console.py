"""The consoles. Markup is off, so that users' text stays text."""

import sys
import time

from rich.console import Console

_PIPED_WIDTH = 200
SECONDS_BETWEEN_NOTICES = 5.0


def console(errors: bool = False) -> Console:
    stream = sys.stderr if errors else sys.stdout
    width = None if stream.isatty() else _PIPED_WIDTH
    return Console(stderr=errors, markup=False, highlight=False, emoji=False, width=width)


def printable(text: object, encoding: str | None = None) -> str:
    """Escape control characters, which could drive a terminal, and letters that the encoding, or stdout's, lacks."""
    shown = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in str(text))
    encoding = encoding or getattr(sys.stdout, "encoding", None) or "utf-8"
    return shown.encode(encoding, "backslashreplace").decode(encoding)


def say(*lines: str, errors: bool = False) -> None:
    console(errors).print("\n".join(map(printable, lines)), soft_wrap=True)


class Notices:
    """Tells the error stream how far a long job is. The pauses grow, so that hours of work do not fill a log."""

    def __init__(self) -> None:
        self.count, self._last = 0, time.perf_counter()

    def say(self, news: str) -> None:
        """Print the news, if a notice is due."""
        if time.perf_counter() - self._last >= SECONDS_BETWEEN_NOTICES * (1 + self.count // 4):
            say(news, errors=True)
            self.count, self._last = self.count + 1, time.perf_counter()
