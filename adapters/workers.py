"""Running independent jobs, in this process or on Ray."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Protocol, TypeVar

Result = TypeVar("Result")


class Workers(Protocol):
    def run(self, jobs: Iterable[Callable[[], Result]]) -> Iterator[Result]:
        """The jobs' results, in their order. A job may be run on a copy of its arguments, and more than once."""


class ThisProcess:
    def run(self, jobs: Iterable[Callable[[], Result]]) -> Iterator[Result]:
        for job in jobs:
            with one_torch_thread():
                result = job()
            yield result


@contextmanager
def open_workers(ray: bool | str) -> Iterator[Workers]:
    """`ray` is False for this process, True for Ray on this machine, or the address of a cluster."""
    if ray is False:
        yield ThisProcess()
        return
    from .ray_workers import ray_workers

    with ray_workers(ray) as workers:
        yield workers


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """The thread count changes how sums round, so a job gets the same one wherever it runs."""
    torch = sys.modules.get("torch")
    if torch is None:
        yield
        return
    previous = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(previous)
