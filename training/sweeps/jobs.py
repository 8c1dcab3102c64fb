"""Training a sweep's runs as the jobs of a worker pool. A run that fails does not stop the others."""

import gc
import multiprocessing
import os
import shutil
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from ...adapters.workers import JobError, Key, LongJob, RayWorkers, Workers
from ...agents.checkpoints import CHECKPOINTS, list_checkpoints
from ...core.concurrency import deferred_signals, describe_ending
from ...core.errors import AgentError, InputError, TrainingError, with_same_advice
from ...core.files import write_atomically
from ...core.user_code import notes_and_frames
from .. import run_folder
from ..config import Config
from ..trainer import resume
from ..training_loop import Interrupted

_BEGUN = ".begun"  # In a run's folder while it trains, and so also after its process was killed.
_MESSAGE_SECONDS = 1.0

Progress = Callable[[Path, int, int], None]  # A run, its steps so far, and its total.
Files = dict[str, bytes]  # By their paths within a run folder.


class Update(NamedTuple):
    """A job's message to the driver."""

    steps: int = 0
    files: Files | None = None
    error: str | None = None


def train_all(workers: Workers, runs: Mapping[Path, Config], trust_code: bool, show: Progress) -> dict[Path, str]:
    """Train each run to its end, and return the errors of those that failed.

    A Ray worker need not share the driver's disk, so it trains a copy and sends back each checkpoint.
    """
    errors, is_remote = {}, isinstance(workers, RayWorkers)

    def prepare(run: Path) -> LongJob:
        if not is_remote:
            return LongJob(with_same_advice(partial(_train, run, trust_code)))
        config = runs[run]
        with _using(run):
            run_folder.protect_metrics(run, config)
            work = with_same_advice(partial(_train_copy, str(run), _read(run), trust_code))
        return LongJob(work, config.threads * config.workers, config.device != "cpu", config.device.startswith("cuda"))

    def receive(run: Path, update: Update) -> None:
        if update.files:
            with _using(run):
                _write(run, update.files)
                run_folder.TensorBoardWriter(run / run_folder.TENSORBOARD, run_folder.read_metrics(run))
                run_folder.prune_checkpoints(run, runs[run].checkpoints.keep)
        if update.error is None:
            show(run, update.steps, runs[run].total_steps)
        else:
            errors[run] = update.error

    # A run that took the whole sweep down with it must not do so again before the others have had their turn.
    order = sorted(runs, key=lambda run: (run / _BEGUN).stat().st_mtime_ns if (run / _BEGUN).exists() else 0)
    lost = workers.follow(order, prepare, receive)
    return errors | {run: str(error) for run, error in lost.items()}


def describe(error: Exception) -> str:
    """Put an error into words, with the user's own frames on further lines. One that is not ours names its type."""
    if isinstance(error, InputError | AgentError | TrainingError):
        summary = str(error)
    else:
        place = traceback.extract_tb(error.__traceback__)[-1]
        summary = f"{type(error).__name__}{f': {error}' if str(error) else ''} ({place.filename}, line {place.lineno})"
    return "\n".join([summary, *notes_and_frames(error)])


def _train(run: Path, trust_code: bool, send: Callable[[Update], None]) -> bool:
    """Train a run where it lies, and return whether that succeeded."""
    is_sending = False

    def on_update(_: Config, row: dict[str, Any]) -> None:
        nonlocal is_sending
        is_sending = True
        send(Update(row["steps"]))
        is_sending = False

    with suppress(OSError):  # Training names what is wrong with a folder that cannot be written.
        (run / _BEGUN).touch()
    try:
        resume(run, trust_code=trust_code, on_update=on_update, progress=False)
        return True
    except Exception as error:
        if is_sending:  # It is from the caller's `on_progress`, and no fault of the run's.
            raise
        send(Update(error=describe(error)))
    finally:
        with suppress(OSError):
            (run / _BEGUN).unlink()
    gc.collect()  # The next run may need the memory that this one's cycles hold.
    return False


def _train_copy(name: str, files: Files, trust_code: bool, send: Callable[[Update], None]) -> None:
    with TemporaryDirectory(prefix="dasolus-run-") as temporary:
        _write(run := Path(temporary), files)
        known, last_sent = list_checkpoints(run)[-1:], 0.0

        def forward(update: Update) -> None:
            nonlocal known, last_sent
            latest = list_checkpoints(run)[-1:]
            if update.error is not None:
                send(Update(error=f"on a Ray worker, {update.error.replace(temporary, name)}"))
            elif latest != known or time.monotonic() - last_sent > _MESSAGE_SECONDS:
                send(Update(update.steps, _read(run) if latest != known else None))
                known, last_sent = latest, time.monotonic()

        if _train(run, trust_code, forward) and (steps := run_folder.stopped_at(run)) is not None:
            send(Update(steps, _read(run)))


@contextmanager
def _using(run: Path) -> Iterator[None]:
    """Lock a run on the driver. An error fails that run's job alone."""
    try:
        with run_folder.locked(run):
            yield
    except (InputError, OSError) as error:
        raise JobError(str(error)) from error


def _read(run: Path) -> Files:
    """Read a run's config, its logs and its latest checkpoint."""
    paths = [run / name for name in (run_folder.CONFIG, run_folder.METRICS, run_folder.PLOT, run_folder.ABOUT)]
    paths += [path for latest in list_checkpoints(run)[-1:] for path in latest.rglob("*")]
    return {path.relative_to(run).as_posix(): path.read_bytes() for path in paths if path.is_file()}


def _write(run: Path, files: Files) -> None:
    """Write files into a run, so that each log and then each checkpoint appears whole or not at all."""
    arriving = run / ".arriving"
    shutil.rmtree(arriving, ignore_errors=True)
    for name, content in files.items():
        write_atomically(arriving / name, content)
    logs = [arriving / name for name in files if not name.startswith(f"{CHECKPOINTS}/")]
    # `run.json` comes last, since it says what has been saved.
    for source in sorted([*logs, *list_checkpoints(arriving)], key=lambda path: path.name == run_folder.ABOUT):
        target = run / source.relative_to(arriving)
        target.parent.mkdir(exist_ok=True)
        if not target.is_dir():
            source.replace(target)
    shutil.rmtree(arriving, ignore_errors=True)


class ChildProcess(Workers):
    """Runs long jobs in a child process, one at a time. If it is killed, its job fails and a new child goes on."""

    def follow(
        self, keys: Iterable[Key], prepare: Callable[[Key], LongJob], on_message: Callable[[Key, Any], None]
    ) -> dict[Key, Exception]:
        errors, child = dict[Key, Exception](), None
        with deferred_signals() as signals, ExitStack() as children:
            for key in keys:
                if child is None or not child.is_alive():
                    child, pipe = children.enter_context(_child())
                for message in _messages(child, pipe, prepare(key), signals):
                    on_message(key, message)
                if signals:
                    break
                if child.exitcode is not None:
                    errors[key] = ChildProcessError(f"its process {describe_ending(child.exitcode)}")
        if signals:
            raise Interrupted(Path(), signals[0])  # The sweep raises it again with its folder.
        return errors


@contextmanager
def _child() -> Iterator[tuple[BaseProcess, Connection]]:
    context = multiprocessing.get_context("spawn")  # Neither torch's threads nor CUDA survive a fork.
    ours, theirs = context.Pipe()
    child = context.Process(target=_serve, args=(theirs,))
    with theirs, ExitStack() as restore:
        # The child inherits this, and so prints no traceback from its imports on Ctrl-C.
        if threading.current_thread() is threading.main_thread():
            restore.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN))
        child.start()
    try:
        with ours:
            yield child, ours
        child.join()
    finally:
        child.kill()
        child.join()


def _messages(child: BaseProcess, pipe: Connection, job: LongJob, signals: list[int]) -> Iterator[Any]:
    """Have the child run a job, and yield its messages until it ends or the child dies."""
    with suppress(EOFError, OSError):
        pipe.send(job.work)
        while child.is_alive() or pipe.poll():  # The child's own children can hold the pipe open after its death.
            if signals:
                child.terminate()  # A job that trains saves its run first.
            if pipe.poll(0.1):
                if (message := pipe.recv()) is None:
                    return
                yield message
    child.join()


def _serve(pipe: Connection) -> None:
    def die_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    threading.Thread(target=die_with_parent, daemon=True).start()
    with redirect_stdout(sys.stderr), suppress(EOFError):  # So that `--json` prints only JSON.
        try:
            while True:
                pipe.recv()(pipe.send)
                pipe.send(None)
        except KeyboardInterrupt as stop:
            sys.exit(128 + getattr(stop, "signal_number", signal.SIGINT))
