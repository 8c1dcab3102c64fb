"""The consoles. Markup is off, so that users' text stays text."""

import sys

from rich.console import Console

_PIPED_WIDTH = 200


def console(errors: bool = False) -> Console:
    stream = sys.stderr if errors else sys.stdout
    width = None if stream.isatty() else _PIPED_WIDTH
    return Console(stderr=errors, markup=False, highlight=False, emoji=False, width=width)


def printable(text: object) -> str:
    """Escape control characters, which could drive the terminal, and letters that its encoding lacks."""
    shown = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in str(text))
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return shown.encode(encoding, "backslashreplace").decode(encoding)


def say(*lines: str, errors: bool = False) -> None:
    console(errors).print("\n".join(map(printable, lines)), soft_wrap=True)
