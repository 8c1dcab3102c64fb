"""What the commands print: their progress, and results as tables, JSON or CSV."""

import json
import re
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import typer

from ..core.console import console, printable, say
from ..core.tables import show

_MOST_SHOWN = 50


def as_json(document: Any) -> str:
    return json.dumps(document, indent=2, allow_nan=False)


def print_result(result: Any, json: bool, **shown: Any) -> None:
    """Print a result's JSON or its tables. `shown` are arguments of both of its methods."""
    print(as_json(result.as_json(**shown))) if json else show(result.display(**shown))


def printable_csv(text: str) -> str:
    """Escape the control characters that could drive a terminal. Tabs and line feeds stay, since they may be data."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: printable(found[0]), text.removesuffix("\n"))


@contextmanager
def showing_progress() -> Iterator[Callable[[str, int, int], None]]:
    """Show a bar on a terminal, and yield a function of its label, the work done and the total.

    Meanwhile anything printed, by Ray or by an agent, goes to the error stream, so that `--json` prints only JSON.
    """
    from ..core.progress import ProgressDisplay

    display = ProgressDisplay(console(errors=True).is_terminal, transient=True)
    with showing_finished_matches(), redirect_stdout(sys.stderr), display:
        yield display.update


@contextmanager
def showing_finished_matches() -> Iterator[None]:
    """After a stop or an error, print the finished matches on the error stream, apart from any whole result."""
    received = signal.SIGINT

    def stop(number: int, _: object) -> None:
        nonlocal received
        received = signal.Signals(number)
        raise KeyboardInterrupt

    previous = signal.signal(signal.SIGTERM, stop)  # That is how a scheduler ends a job.
    try:
        yield
    except BaseException as error:
        finished = getattr(error, "finished_matches", [])
        for match in finished[-_MOST_SHOWN:]:
            say(_summary(match), errors=True)
        if not isinstance(error, Exception):  # An error's notes are printed with it.
            say("Stopped.", *getattr(error, "__notes__", []), errors=True)
        if isinstance(error, KeyboardInterrupt):
            raise typer.Exit(128 + received) from None
        raise
    finally:
        signal.signal(signal.SIGTERM, previous)


def _summary(match: dict[str, Any]) -> str:
    from ..evaluation.intervals import Estimate

    if "host" in match:
        return f"{match['host']} against {match['guest']}: {match['winner'] or 'nobody'} won"
    return f"{match['agent']} against {match['opponent']}: {Estimate(match['score'], *match['interval'])}"
