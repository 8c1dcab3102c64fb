"""Running long jobs in this process, in a child process or on Ray."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, redirect_stdout, suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

from ...adapters import workers
from ...adapters.workers import Key, LongJob, ThisProcess, Workers
from ...core.concurrency import deferred_signals, describe_ending


class Signalled(KeyboardInterrupt):
    """Ctrl-C or SIGTERM stopped the work."""

    def __init__(self, signal_number: int) -> None:
        self.signal_number = signal_number


class ChildProcess(ThisProcess):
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
            raise Signalled(signals[0])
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


def open_workers(ray: bool | str, isolated: bool = False) -> AbstractContextManager[Workers]:
    return nullcontext(ChildProcess()) if isolated and ray is False else workers.open_workers(ray)
