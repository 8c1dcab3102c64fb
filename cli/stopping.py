"""What a command says of its finished matches when it is stopped, or when an agent fails."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import typer

from ..core.console import say
from ..evaluation.intervals import Estimate

_MOST_SHOWN = 50


@contextmanager
def showing_finished_matches() -> Iterator[None]:
    """On the error stream, so that nothing takes them for the whole result."""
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
