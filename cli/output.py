"""Tables, JSON and CSV, as the commands print them."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.table import Table

from ..core.console import console, printable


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


def printable_csv(text: str) -> str:
    """Escape the control characters that could drive a terminal. Tabs and line feeds stay, since they may be data."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: printable(found[0]), text.removesuffix("\n"))
