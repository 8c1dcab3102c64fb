"""Running independent jobs, in this process or on Ray.

On Ray each job travels with copies of its arguments, so workers need not share the driver's disk. Ray is an optional
extra, so the functions import it themselves.
"""

import os
import threading
import warnings
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from importlib import import_module
from importlib.metadata import version
from itertools import chain
from queue import SimpleQueue
from typing import Any, NamedTuple, TypeVar

from ..core.concurrency import torch_threads
from ..core.errors import AgentError, InputError, TrainingError
from ..core.user_code import user_frames
from .ray_instance import ClusterError, connected, is_own_instance

ATTEMPTS = 4
_OUR_ERRORS = (InputError, AgentError, TrainingError, OSError)

Result = TypeVar("Result")
Key = TypeVar("Key", bound=Hashable)


class LongJob(NamedTuple):
    work: Callable[[Callable[[Any], None]], Any]  # It is given a function that sends a message to the driver.
    cpus: int = 1
    wants_gpu: bool = False  # It takes one if the cluster has any.
    needs_gpu: bool = False  # It waits for one.


class JobError(Exception):
    """Raised on the driver, it fails the job that is being prepared or heard, and no other."""


class Workers:
    """Runs jobs in this process. Its subclasses run them elsewhere."""

    def run(
        self, jobs: Iterable[Callable[[], Result]], on_result: Callable[[int, Result], None] | None = None
    ) -> Iterator[Result]:
        """Yield the jobs' results in order. A job may be run on a copy of its arguments, and more than once.

        `on_result` gets each job's index and result as soon as it ends, which may be before its turn.
        """
        for index, job in enumerate(jobs):
            with torch_threads(1):  # As on Ray, so that the results are the same.
                result = job()
            if on_result:
                on_result(index, result)
            yield result

    def follow(
        self, keys: Iterable[Key], prepare: Callable[[Key], LongJob], on_message: Callable[[Key, Any], None]
    ) -> dict[Key, Exception]:
        """Run a job for each key, and return the errors of those that failed.

        A job whose worker dies is prepared anew, so that it can go on from what its messages have told the driver.
        """
        for key in keys:
            prepare(key).work(partial(on_message, key))
        return {}


@contextmanager
def open_workers(ray: bool | str) -> Iterator[Workers]:
    """Open a pool. `ray` is False for this process, True for Ray on this machine, or the address of a cluster."""
    if ray is False:
        yield Workers()
    else:
        with connected(ray):
            yield RayWorkers()


class RayWorkers(Workers):
    """Runs each job as a Ray generator, which yields the job's messages and then its result.

    Ray's own retries are off, since with any at all it repeats a job that it killed for memory without limit.
    """

    def __init__(self) -> None:
        import ray

        # A nested function travels by value, so a worker that lacks dasolus can run it and raise the import error.
        def job(module: str, *arguments: Any) -> Iterator[Any]:
            yield from import_module(module)._events_of(*arguments)

        # A process that has used a GPU stays on that card, and keeps its memory. `.options` cannot set `max_calls`.
        self._remote, self._remote_once = (ray.remote(max_retries=0, max_calls=calls)(job) for calls in (0, 1))
        self._stamp = version("dasolus"), os.getcwd()
        self._cpus = int(ray.cluster_resources().get("CPU", 0))

    def run(
        self, jobs: Iterable[Callable[[], Result]], on_result: Callable[[int, Result], None] | None = None
    ) -> Iterator[Result]:
        def prepare(numbered: tuple[int, Callable[[], Result]]) -> LongJob:
            return LongJob(lambda _: numbered[1]())

        # Results and errors wait for their turn, so that all is as it is without Ray.
        ended, due = dict[int, Any](), 0
        with closing(self._outcomes(enumerate(jobs), prepare, lambda *_: None)) as outcomes:
            for (index, _), outcome in outcomes:
                ended[index] = outcome
                if on_result and not isinstance(outcome, Exception):
                    on_result(index, outcome)
                while due in ended:
                    if isinstance(outcome := ended.pop(due), Exception):
                        raise outcome
                    yield outcome
                    due += 1

    def follow(
        self, keys: Iterable[Key], prepare: Callable[[Key], LongJob], on_message: Callable[[Key, Any], None]
    ) -> dict[Key, Exception]:
        return {key: end for key, end in self._outcomes(keys, prepare, on_message) if isinstance(end, Exception)}

    def _outcomes(
        self, keys: Iterable[Any], prepare: Callable[[Any], LongJob], on_message: Callable[[Any, Any], None]
    ) -> Generator[tuple[Any, Any], None, None]:
        """Yield each key as its job ends, with its result or its error."""
        import ray

        waiting: Iterator[tuple[Any, int]] = ((key, 1) for key in keys)  # With the number of its next attempt.
        running: dict[Any, tuple[Any, int]] = {}
        # Ray need not kill the job that took the memory. So those killed wait for the rest, and then run fewer at once.
        short_of_memory: list[tuple[Any, int]] = []
        at_once = max(4 * self._cpus, 32)  # Enough to keep every core busy, without a copy of every job's arguments.
        try:
            while True:
                while len(running) < at_once and (entry := next(waiting, None)):
                    try:
                        running[self._start(prepare(entry[0]))] = entry
                    except JobError as error:
                        yield entry[0], error
                if not running:
                    if not short_of_memory:
                        return
                    is_last = any(attempt == ATTEMPTS for _, attempt in short_of_memory)
                    at_once = 1 if is_last else max(min(at_once, self._cpus) // 2, 1)
                    waiting, short_of_memory = iter(short_of_memory), []
                    continue
                [task], _ = ray.wait(list(running))
                key, attempt = running.pop(task)
                is_end, content = _next_event(task)
                if not is_end:
                    running[task] = key, attempt  # Now at the back, so that every job is heard in turn.
                    try:
                        on_message(key, content)
                    except JobError as error:
                        del running[task]
                        _cancel([task])
                        yield key, error
                elif not isinstance(content, _LostWorker):
                    yield key, content
                elif attempt == ATTEMPTS:
                    cause = ", the last time for lack of memory" * content.lacked_memory
                    yield key, ClusterError(f"the Ray worker died in each of {ATTEMPTS} attempts at one job{cause}")
                elif content.lacked_memory:
                    short_of_memory.append((key, attempt + 1))
                else:
                    waiting = chain([(key, attempt + 1)], waiting)
        finally:
            if ray.is_initialized():  # Ray may outlive this call.
                _cancel(list(running))

    def _start(self, job: LongJob) -> Any:
        from ray import cloudpickle

        try:
            pickled = cloudpickle.dumps(job.work)  # As bytes, since Ray's own copies of arrays are read-only.
        except Exception as error:
            raise InputError(f"an agent cannot be copied to Ray's workers: {type(error).__name__}: {error}") from error
        needs = _needs(job)
        remote = self._remote_once if needs["num_gpus"] else self._remote
        return remote.options(**needs).remote(__name__, pickled, *self._stamp)


class _LostWorker(NamedTuple):
    lacked_memory: bool


def _needs(job: LongJob) -> dict[str, float]:
    """Return the resources to ask for: no more than a live node has, except a GPU that an autoscaler may add."""
    import ray

    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    with_gpu = [node for node in nodes if node.get("GPU", 0) >= 1]
    gpu = (job.wants_gpu or job.needs_gpu) if with_gpu else job.needs_gpu and not is_own_instance()
    if gpu and not with_gpu:
        warnings.warn("no node of the Ray cluster has a GPU, so jobs that need one wait until one joins", stacklevel=1)
    cpus = max((node.get("CPU", 0) for node in (with_gpu if gpu else nodes)), default=1)
    # A node with a GPU may offer no cores, to keep other jobs off it.
    return {"num_cpus": max(min(job.cpus, cpus), int(not gpu)), "num_gpus": int(gpu)}


def _next_event(task: Any) -> tuple[bool, Any]:
    """Return whether a job has ended, and its next message, its result or its error."""
    import ray
    from ray import exceptions

    try:
        return ray.get(next(task))
    except exceptions.OutOfMemoryError:
        return True, _LostWorker(lacked_memory=True)
    except (exceptions.WorkerCrashedError, exceptions.NodeDiedError, exceptions.ObjectLostError):
        return True, _LostWorker(lacked_memory=False)
    except exceptions.RayError as error:
        cause = getattr(error, "cause", None) or error
        if isinstance(cause, _OUR_ERRORS):  # They read as they would without Ray.
            return True, cause
        failure = ClusterError(f"{type(cause).__name__}: {' '.join(str(cause).split())[:300]}")
        if isinstance(cause, ModuleNotFoundError) and cause.name == "dasolus":
            failure = ClusterError("a Ray worker cannot import dasolus: install it on every node")
        failure.__cause__ = error
        return True, failure


def _cancel(tasks: list[Any]) -> None:
    import ray

    if ends := [task.completed() for task in tasks]:
        # Ray 2.61 aborts the driver if a task is cancelled just after it has given its result.
        _, unfinished = ray.wait(ends, num_returns=len(ends), timeout=0, fetch_local=False)
        for task in unfinished:
            ray.cancel(task, force=True)


def _events_of(pickled: bytes, release: str, folder: str) -> Iterator[tuple[bool, Any]]:
    """Run a job on a worker. It sends messages by a callback, so it gets a thread while this one yields them."""
    from ray import cloudpickle

    if version("dasolus") != release:
        raise InputError(f"a Ray worker has dasolus {version('dasolus')}, and this machine has {release}")
    with suppress(OSError):  # Where the disk is shared, relative paths then mean what they do to the driver.
        os.chdir(folder)
    try:
        work = cloudpickle.loads(pickled)
    except ImportError as error:
        raise InputError(f"a Ray worker cannot load an agent ({error}): install its code on every node") from None
    events = SimpleQueue[tuple[bool, Any]]()

    def call() -> None:
        try:
            with torch_threads(1):
                result = work(lambda message: events.put((False, message)))
        except BaseException as error:
            if frames := user_frames(error):
                error.add_note(frames)
            result = error
        events.put((True, result))

    threading.Thread(target=call, daemon=True).start()
    while not (event := events.get())[0]:
        yield event
    if isinstance(event[1], BaseException):
        raise event[1]
    yield event
