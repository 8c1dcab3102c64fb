"""What a command shows while it works, and when it is stopped."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Any

import typer
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn, TimeRemainingColumn

from ..core.console import console, printable, say
from ..evaluation.grades import FIGURES
from ..evaluation.intervals import Estimate

if TYPE_CHECKING:  # Importing it loads torch.
    from ..training import Config


@contextmanager
def training_progress() -> Iterator[Callable[["Config", dict[str, Any]], None]]:
    """Show a progress bar for a run, with a line for each evaluation."""
    counter = TextColumn("{task.completed:,.0f} steps")
    columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), counter
    with Progress(*columns, TimeElapsedColumn(), TimeRemainingColumn(), console=console(errors=True)) as bar:

        def show(config: "Config", row: dict[str, Any]) -> None:
            if not bar.task_ids:  # A resumed run's earlier steps must not count towards its speed.
                bar.add_task(config.game, total=config.total_steps, completed=row["steps"])
            bar.update(bar.task_ids[0], completed=row["steps"])
            figures = [f"{value:.3f} against {key[6:]}" for key, value in row.items() if key.startswith("score/")]
            figures += [f"{label.lower()} {row[key]:z.3f}" for key, label in FIGURES.items() if key in row]
            if figures:
                bar.console.print(printable(f"{row['steps']:>12,} steps: {', '.join(figures)}"), soft_wrap=True)

        yield show


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Show a bar on a terminal, and yield a function of its label, the work done and the total.

    Meanwhile anything printed, by Ray or by an agent, goes to the error stream, so that `--json` prints only JSON.
    """
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    errors = console(errors=True)
    bar = Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal)
    with redirect_stdout(sys.stderr), bar:
        task = bar.add_task("Working", total=None)
        yield lambda label, done, total: bar.update(task, description=printable(label), completed=done, total=total)


_MOST_SHOWN = 50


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
