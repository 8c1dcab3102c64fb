"""What a command shows while it works, and when it is stopped."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import typer

from ..core.console import console, say
from ..core.progress import ProgressDisplay
from ..evaluation.intervals import Estimate

_MOST_SHOWN = 50


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Show a bar on a terminal, and yield a function of its label, the work done and the total.

    Meanwhile anything printed, by Ray or by an agent, goes to the error stream, so that `--json` prints only JSON.
    """
    with redirect_stdout(sys.stderr), ProgressDisplay(console(errors=True).is_terminal, transient=True) as display:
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
    if "host" in match:
        return f"{match['host']} against {match['guest']}: {match['winner'] or 'nobody'} won"
    return f"{match['agent']} against {match['opponent']}: {Estimate(match['score'], *match['interval'])}"
