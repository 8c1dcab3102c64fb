"""The progress display of a long job: a bar with lines above it, in a terminal, a notebook or a log."""

import reprlib
import sys
import time
from collections import deque
from importlib import import_module
from typing import Any, Self

from rich.console import Group
from rich.padding import Padding
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn, TimeRemainingColumn
from rich.text import Text

from .console import console, printable
from .errors import InputError

_LINES_IN_A_CELL = 10  # The latest.
_SECONDS_BETWEEN_DRAWINGS = 0.5  # Each is a message to the notebook.


class ProgressDisplay:
    """Shows a job's progress within a `with` block: on the error stream, or as one output of a notebook's cell.

    Args:
        wanted: None shows it in a notebook and at an interactive prompt, and nowhere else.
        unit: What is counted. With it the count and the time left are shown.
        transient: Remove the bar at the end. A log, which can have no bar meanwhile, gets each new label as a line.
    """

    def __init__(self, wanted: bool | None = None, unit: str = "", transient: bool = False) -> None:
        if wanted is not None and not isinstance(wanted, bool):
            raise InputError(f"progress must be True, False or None, not {reprlib.repr(wanted)}")
        errors = console(errors=True)
        is_interactive = errors.is_jupyter or (hasattr(sys, "ps1") and errors.is_terminal)
        self._is_shown, self._transient = is_interactive if wanted is None else wanted, transient
        self._in_notebook = self._is_shown and errors.is_jupyter
        self._logs_labels = transient and not errors.is_jupyter and not errors.is_terminal
        columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
        counted = TextColumn("{task.completed:,.0f} " + unit), TimeElapsedColumn(), TimeRemainingColumn()
        # In a notebook rich would need ipywidgets to draw it.
        is_live = self._is_shown and not self._in_notebook and not self._logs_labels
        self._bar = Progress(
            *columns, *(counted if unit else counted[1:2]), console=errors, transient=transient, disable=not is_live
        )
        self._task = self._bar.add_task("Starting", total=None)
        self._label: str | None = None
        self._lines: deque[str] = deque(maxlen=_LINES_IN_A_CELL)
        self._output: Any = None
        self._drawn_at = 0.0

    def __enter__(self) -> Self:
        self._bar.start()
        self._draw()
        return self

    def __exit__(self, *_: object) -> None:
        if self._transient or self._label is None:
            self._bar.remove_task(self._task)
        self._bar.stop()
        self._draw()

    def update(self, label: str, done: int, total: int) -> None:
        """Set the bar's label, the work done and its total."""
        is_new, self._label = label != self._label, label
        self._bar.update(self._task, description=printable(label), completed=done, total=total)
        if is_new and self._logs_labels:
            self.say(label)
        if is_new or time.monotonic() - self._drawn_at >= _SECONDS_BETWEEN_DRAWINGS:
            self._draw()

    def say(self, line: str) -> None:
        """Add a line above the bar. A notebook shows it with the next update."""
        if self._in_notebook:
            self._lines.append(printable(line))
        elif self._is_shown:
            self._bar.console.print(printable(line), soft_wrap=True)

    def _draw(self) -> None:
        """Make or replace the notebook's output."""
        if not self._in_notebook:
            return
        shown = Padding(Group(*map(Text, self._lines), self._bar.get_renderable()), 0, expand=False)
        if self._output is None:
            self._output = import_module("IPython.display").display(shown, display_id=True)
        else:
            self._output.update(shown)
        self._drawn_at = time.monotonic()
