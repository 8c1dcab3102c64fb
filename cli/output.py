"""The consoles. Markup is off, so that users' text stays text."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

_PIPED_WIDTH = 200


def console(errors: bool = False) -> Console:
    stream = sys.stderr if errors else sys.stdout
    width = None if stream.isatty() else _PIPED_WIDTH
    return Console(stderr=errors, markup=False, highlight=False, emoji=False, width=width)


def printable(text: object) -> str:
    """Escapes control characters, which could drive the terminal, and letters that its encoding lacks."""
    shown = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in str(text))
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return shown.encode(encoding, "backslashreplace").decode(encoding)


def say(*lines: str, errors: bool = False) -> None:
    console(errors).print("\n".join(map(printable, lines)), soft_wrap=True)


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]], numbers: Sequence[int] = ()) -> None:
    """`numbers` lists the columns to align on the right."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for index, heading in enumerate(headings):
        table.add_column(printable(heading), justify="right" if index in numbers else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    console().print(table)


def as_json(document: Any) -> str:
    return json.dumps(document, indent=2, allow_nan=False)
