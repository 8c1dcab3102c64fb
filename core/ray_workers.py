"""Running jobs on Ray. Each travels with copies of its arguments, so workers need not share the driver's disk."""

import os
import warnings
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from importlib.metadata import version
from itertools import count, islice
from typing import Any, NamedTuple, TypeVar

from .errors import AgentError, InputError, TrainingError
from .ray_instance import ClusterError, connected, is_own_instance, ray
from .torch_threads import torch_threads
from .user_code import user_frames

ATTEMPTS = 4
_POLL_SECONDS = 0.25
_OUR_ERRORS = (InputError, AgentError, TrainingError, OSError)
_WORKER_LOST = (
    ray.exceptions.WorkerCrashedError,
    ray.exceptions.NodeDiedError,
    ray.exceptions.ObjectLostError,
    ray.exceptions.OutOfMemoryError,
    ray.exceptions.TaskCancelledError,
    ray.exceptions.RayActorError,
)
# The only actor is the mailbox, which has no other cause to die.
_NO_MEMORY = (ray.exceptions.OutOfMemoryError, ray.exceptions.RayActorError)

Result = TypeVar("Result")
Key = TypeVar("Key", bound=Hashable)


class LongJob(NamedTuple):
    work: Callable[[Callable[[Any], None]], None]  # It is given a function that sends a message to the driver.
    cpus: int = 1
    wants_gpu: bool = False  # It takes one if the cluster has any.
    needs_gpu: bool = False  # It waits for one.


class JobError(Exception):
    """Raised on the driver, it fails the job that is being prepared or heard, and no other."""


class RayWorkers:
    """Ray's own retries are off, since with any at all it repeats a job that it killed for memory without limit."""

    def __init__(self) -> None:
        self._remote_call, self._remote_report = _remote(_call), _remote(_call_reporting)
        # A process that has used a GPU stays on that card, and keeps its memory. `.options` cannot set this.
        self._remote_report_once = _remote(_call_reporting, max_calls=1)
        self._stamp = version("dasolus"), os.getcwd()
        self._cpus = int(ray.cluster_resources().get("CPU", 0))
        # Enough to keep every core busy, without holding a copy of every job's arguments.
        self._at_once = max(4 * self._cpus, 32)

    def run(
        self, jobs: Iterable[Callable[[], Result]], on_result: Callable[[int, Result], None] | None = None
    ) -> Iterator[Result]:
        unsent, running = enumerate(map(_pack, jobs)), dict[Any, tuple[int, bytes, int]]()
        ended: dict[int, Any] = {}  # Results and errors wait for their turn, so that all is as it is without Ray.

        def send(index: int, job: bytes, attempt: int) -> None:
            running[self._remote_call.remote(job, *self._stamp)] = index, job, attempt

        def receive() -> None:
            [task], _ = ray.wait(list(running))
            index, job, attempt = running.pop(task)
            try:
                ended[index] = _result(task)
            except _WORKER_LOST as error:
                if attempt < ATTEMPTS:
                    send(index, job, attempt + 1)
                else:
                    ended[index] = _lost_too_often(error)
            except Exception as error:
                ended[index] = error
            else:
                if on_result:
                    on_result(index, ended[index])

        with _cancelling(running):
            for due in count():
                while due not in ended:
                    for index, job in islice(unsent, self._at_once - len(running)):
                        send(index, job, 1)
                    if not running:
                        return
                    receive()
                if isinstance(outcome := ended.pop(due), Exception):
                    raise outcome
                yield outcome

    def follow(
        self, keys: Iterable[Key], prepare: Callable[[Key], LongJob], on_message: Callable[[Key, Any], None]
    ) -> dict[Key, Exception]:
        """Run a job for each key, and return the errors of those that failed.

        A job whose worker dies is prepared anew, so that it can go on from what its messages have told the driver.
        """
        waiting, attempts, errors = deque(keys), Counter[Key](), dict[Key, Exception]()
        running: dict[Any, Key] = {}
        # Ray need not kill the job that took the memory. So those killed wait for the rest, and then run fewer at once.
        short_of_memory: list[Key] = []
        at_once, mailbox = self._at_once, _start_mailbox()

        def try_again(key: Key, error: Exception) -> None:
            if attempts[key] == ATTEMPTS:
                errors[key] = _lost_too_often(error)
            elif isinstance(error, _NO_MEMORY):
                short_of_memory.append(key)
            else:
                waiting.appendleft(key)

        with _cancelling(running):
            while waiting or running or short_of_memory:
                if not waiting and not running:
                    is_last = max(attempts[key] for key in short_of_memory) == ATTEMPTS - 1
                    at_once = 1 if is_last else max(min(at_once, self._cpus) // 2, 1)
                    waiting, short_of_memory = deque(short_of_memory), []
                while waiting and len(running) < at_once:
                    attempts[key := waiting.popleft()] += 1
                    try:
                        running[self._start(prepare(key), key, mailbox)] = key
                    except JobError as error:
                        errors[key] = error
                ended, _ = ray.wait(list(running), timeout=_POLL_SECONDS)
                try:
                    messages = _result(mailbox.take.remote())
                except _NO_MEMORY as error:
                    _cancel(list(running))
                    for key in running.values():
                        if key not in errors:
                            try_again(key, error)
                    running.clear()
                    mailbox = _start_mailbox()
                    continue
                for key, message in messages:
                    try:
                        if key not in errors:
                            on_message(key, message)
                    except JobError as error:
                        errors[key] = error
                        _cancel([task for task in running if running[task] == key])
                for task in ended:
                    if (key := running.pop(task)) in errors:
                        continue
                    try:
                        _result(task)
                    except _WORKER_LOST as error:
                        try_again(key, error)
                    except ray.exceptions.RayTaskError as error:
                        errors[key] = ClusterError(f"{type(error.cause).__name__}: {error.cause}")
                    except _OUR_ERRORS as error:
                        errors[key] = error
        return errors

    def _start(self, job: LongJob, key: Hashable, mailbox: Any) -> Any:
        needs = _needs(job)
        remote = self._remote_report_once if needs["num_gpus"] else self._remote_report
        return remote.options(**needs).remote(_pack(job.work), *self._stamp, key, mailbox)


@contextmanager
def ray_workers(where: bool | str) -> Iterator[RayWorkers]:
    with connected(where):
        yield RayWorkers()


def _needs(job: LongJob) -> dict[str, float]:
    """No more than one live node has, or the job would wait for ever. But an autoscaler adds only what is asked for."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    with_gpu = [node for node in nodes if node.get("GPU", 0) >= 1]
    gpu = (job.wants_gpu or job.needs_gpu) if with_gpu else job.needs_gpu and not is_own_instance()
    if gpu and not with_gpu:
        warnings.warn("no node of the Ray cluster has a GPU, so jobs that need one wait until one joins", stacklevel=1)
    cpus = max((node.get("CPU", 0) for node in (with_gpu if gpu else nodes)), default=1)
    # A node with a GPU may offer no cores, to keep other jobs off it.
    return {"num_cpus": max(min(job.cpus, cpus), int(not gpu)), "num_gpus": int(gpu)}


def _lost_too_often(last: Exception) -> ClusterError:
    cause = ", the last time for lack of memory" * isinstance(last, ray.exceptions.OutOfMemoryError)
    return ClusterError(f"the Ray worker died in each of {ATTEMPTS} attempts at one job{cause}")


def _remote(function: Callable[..., Any], **options: Any) -> Any:
    """A nested function travels by value, so a worker that lacks dasolus can run it and raise the import error."""
    module, name = function.__module__, function.__name__

    def job(*arguments: Any) -> Any:
        return getattr(import_module(module), name)(*arguments)

    return ray.remote(max_retries=0, **options)(job)


def _start_mailbox() -> Any:
    class Mailbox:  # Nested for the same reason.
        def __init__(self) -> None:
            self._messages: list[Any] = []

        def put(self, key: Hashable, message: Any) -> None:
            self._messages.append((key, message))

        def take(self) -> list[Any]:
            messages, self._messages = self._messages, []
            return messages

    # The head node is the one that the cluster cannot lose.
    mailbox = ray.remote(Mailbox).options(num_cpus=0, resources={"node:__internal_head__": 0.001}).remote()
    ray.wait([mailbox.take.remote()])  # Before any job, since Ray kills the newest workers first when memory runs out.
    return mailbox


def _pack(job: Callable[..., Any]) -> bytes:
    """As bytes, since Ray's own copies of arrays are read-only."""
    try:
        return bytes(ray.cloudpickle.dumps(job))
    except Exception as error:
        raise InputError(f"an agent cannot be copied to Ray's workers: {type(error).__name__}: {error}") from error


def _unpack(pickled: bytes, release: str, folder: str) -> Any:
    if version("dasolus") != release:
        raise InputError(f"a Ray worker has dasolus {version('dasolus')}, and this machine has {release}")
    with suppress(OSError):  # Where the disk is shared, relative paths then mean what they do to the driver.
        os.chdir(folder)
    try:
        return ray.cloudpickle.loads(pickled)
    except ImportError as error:
        raise InputError(f"a Ray worker cannot load an agent ({error}): install its code on every node") from None


def _call(pickled: bytes, release: str, folder: str) -> Any:
    job = _unpack(pickled, release, folder)
    try:
        with torch_threads(1):
            return job()
    except _OUR_ERRORS as error:
        if frames := user_frames(error):
            error.add_note(frames)
        raise


def _call_reporting(pickled: bytes, release: str, folder: str, key: Hashable, mailbox: Any) -> None:
    sent: deque[Any] = deque(maxlen=1)
    try:
        _unpack(pickled, release, folder)(lambda message: sent.append(mailbox.put.remote(key, message)))
    finally:
        # Messages arrive in order. Waiting for each would make Ray lend this job's core to another.
        ray.get(list(sent))


def _result(task: Any) -> Any:
    """An error of ours is raised as it would be without Ray."""
    try:
        return ray.get(task)
    except _WORKER_LOST:
        raise
    except ray.exceptions.RayError as error:
        cause = getattr(error, "cause", None)
        if isinstance(cause, _OUR_ERRORS):
            raise cause from None
        if isinstance(cause, ModuleNotFoundError) and cause.name == "dasolus":
            raise ClusterError("a Ray worker cannot import dasolus: install it on every node") from error
        if isinstance(error, ray.exceptions.RayTaskError):
            raise
        raise ClusterError(f"Ray failed: {' '.join(str(error).split())[:300]}") from error


@contextmanager
def _cancelling(tasks: Iterable[Any]) -> Iterator[None]:
    """Whatever is left in `tasks` at the end is stopped, since Ray may outlive this call."""
    try:
        yield
    finally:
        if ray.is_initialized():
            _cancel(list(tasks))


def _cancel(tasks: list[Any]) -> None:
    if tasks:
        # Ray 2.61 aborts the driver if a task is cancelled just after it has given its result.
        _, unfinished = ray.wait(tasks, num_returns=len(tasks), timeout=0, fetch_local=False)
        for task in unfinished:
            ray.cancel(task, force=True)
