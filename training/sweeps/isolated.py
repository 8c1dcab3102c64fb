"""Training a sweep's runs in a child process. If it is killed, its run fails, and another child takes the rest."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout, suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path

from ...core.processes import describe_ending
from ...core.signals import deferred_signals
from ..config import Config
from ..training_loop import Interrupted
from .local import killed_last, train_each

_POLL_SECONDS = 0.1


def train_isolated(runs: Mapping[Path, Config], trust_code: bool, show: Callable[[Path, int], None]) -> dict[Path, str]:
    left, errors = deque(killed_last(runs)), {}
    with deferred_signals() as signals:
        while left:
            with _child(list(left), trust_code) as (child, news, orders):
                for message in _messages(child, news, orders, signals):
                    if isinstance(message, int):
                        show(left[0], message)
                    elif message is None:
                        left.popleft()
                    else:
                        errors[left.popleft()] = message
                child.join()
            if signals:
                raise Interrupted(next(iter(left or runs)), signals[0])
            if left:
                errors[left.popleft()] = f"its process {describe_ending(child.exitcode or 0)}"
    return errors


@contextmanager
def _child(runs: list[Path], trust_code: bool) -> Iterator[tuple[BaseProcess, Connection, Connection]]:
    # Not forked, since neither torch's threads nor CUDA survive that.
    context = multiprocessing.get_context("spawn")
    (news, its_news), (its_orders, orders) = context.Pipe(duplex=False), context.Pipe(duplex=False)
    child = context.Process(target=_train, args=(its_news, its_orders, trust_code))
    with news, orders:
        with its_news, its_orders, _ignoring_ctrl_c():
            child.start()
        try:
            with suppress(BrokenPipeError):
                orders.send(runs)
            yield child, news, orders
        finally:
            child.kill()
            child.join()


@contextmanager
def _ignoring_ctrl_c() -> Iterator[None]:
    """The child inherits this, and so prints no traceback from its imports."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def _messages(
    child: BaseProcess, news: Connection, orders: Connection, signals: list[int]
) -> Iterator[int | str | None]:
    """Steps so far, or at a run's end its error. The child's own children can hold the pipe open after its death."""
    while child.is_alive() or news.poll():
        try:
            if signals:
                with suppress(BrokenPipeError):
                    orders.send("stop")
            if not news.poll(_POLL_SECONDS):
                continue
            message = news.recv()
        except (EOFError, OSError):
            return
        yield message


def _train(news: Connection, orders: Connection, trust_code: bool) -> None:
    runs = orders.recv()
    threading.Thread(target=_obey, args=(orders,), daemon=True).start()
    try:
        with redirect_stdout(sys.stderr):  # So that `--json` prints only JSON.
            for _, error in train_each(runs, trust_code, lambda _, steps: news.send(steps)):
                news.send(error)
    except KeyboardInterrupt as stop:
        sys.exit(128 + getattr(stop, "signal_number", signal.SIGINT))


def _obey(orders: Connection) -> None:
    """Save and stop when told to, and do not outlive the parent."""
    with suppress(EOFError):
        while orders.recv():
            signal.raise_signal(signal.SIGTERM)
    os._exit(1)
