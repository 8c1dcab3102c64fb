"""Running independent jobs, in this process or on Ray."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Protocol, TypeVar

from .torch_threads import torch_threads

Result = TypeVar("Result")


class Workers(Protocol):
    def run(
        self, jobs: Iterable[Callable[[], Result]], on_result: Callable[[int, Result], None] | None = None
    ) -> Iterator[Result]:
        """The jobs' results, in their order. A job may be run on a copy of its arguments, and more than once.

        `on_result` gets each job's index and result as soon as it ends, which may be before its turn.
        """


class ThisProcess:
    def run(
        self, jobs: Iterable[Callable[[], Result]], on_result: Callable[[int, Result], None] | None = None
    ) -> Iterator[Result]:
        for index, job in enumerate(jobs):
            with torch_threads(1):  # As on Ray, so that the results are the same.
                result = job()
            if on_result:
                on_result(index, result)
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
