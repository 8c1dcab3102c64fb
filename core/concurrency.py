"""Threads, signals and exit statuses."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Self, TypeVar

Part = TypeVar("Part")


class ThreadPool:
    """Shares work that releases the GIL among the calling thread and `size - 1` more, which start on first use."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._pool: ThreadPoolExecutor | None = None
        self._process = 0

    def __reduce__(self) -> tuple[type[Self], tuple[int]]:
        return type(self), (self._size,)

    def share(self, work: Callable[[Part], None], parts: list[Part]) -> None:
        """Call `work` once on each part. Threads take parts as they come free, so a slow core delays little."""
        waiting = iter(parts)

        def work_through() -> None:
            for part in waiting:
                work(part)

        if self._size == 1:
            return work_through()
        if self._pool is None or self._process != os.getpid():  # A forked child inherits no threads.
            self._pool, self._process = ThreadPoolExecutor(self._size - 1, "dasolus"), os.getpid()
        others = [self._pool.submit(work_through) for _ in range(self._size - 1)]
        try:
            work_through()
        finally:
            # Even after an error, no thread may still be writing when the caller goes on.
            others = [other for other in others if not other.cancel()]
            wait(others)
        for other in others:
            other.result()


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Collect Ctrl-C and SIGTERM in a list. A second Ctrl-C stops at once, but not SIGTERM: schedulers repeat it."""
    received: list[int] = []

    def note(number: int, _: object) -> None:
        if received and number == signal.SIGINT:
            raise KeyboardInterrupt
        received.append(number)

    in_main_thread = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM) if in_main_thread}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            # A handler that was not set from Python reads as None.
            signal.signal(number, signal.SIG_DFL if handler is None else handler)


def describe_ending(status: int) -> str:
    """Put a process's exit status into words. It is minus the signal's number if one killed it."""
    if status >= 0:
        return f"ended with status {status}"
    return f"was killed by signal {-status}{', as happens when memory runs out' * (-status == signal.SIGKILL)}"


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Set torch's thread count, which changes how sums round, and restore it on exit. It never imports torch."""
    torch = sys.modules.get("torch")
    if torch is None:
        yield
        return
    previous = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(previous)
