"""The processes that share one run, as a learner sees them: its rank, and sums and messages over torch.distributed."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from ..core.errors import TrainingError
from ..core.rng import derive_seed

LEADER = 0
UPDATE_TIMEOUT = timedelta(minutes=30)  # A process that dies is noticed at once. This is for a machine that vanishes.
_POLL = timedelta(seconds=1)


class WorkerLost(TrainingError):
    """Another worker has died, failed, or stopped answering."""


class WorkerGroup:
    """The processes that share one run, as a learner's `worker_group`.

    Every worker must make the same calls in the same order. In a group of one, none of them communicates.

    Attributes:
        rank (int): This worker's number. The leader's is 0.
        size (int): The number of workers.
    """

    def __init__(self, rank: int = LEADER, size: int = 1, *, is_local: bool = False) -> None:
        self.rank, self.size, self._is_local = rank, size, is_local
        self._backend: Any = None

    def connect(self, store: Any, timeout: timedelta) -> None:
        """The group is private, so that a user's own default process group is left alone."""
        interface = os.environ.get("GLOO_SOCKET_IFNAME")
        try:
            with _starting_batch_threads():
                options = _loopback_options(timeout) if self._is_local and not interface else timeout
                self._backend = dist.ProcessGroupGloo(store, self.rank, self.size, options)
        except RuntimeError as error:
            where = f" on GLOO_SOCKET_IFNAME={interface}" if interface else ""
            raise WorkerLost(f"the workers could not connect{where} ({_first_line(error)})") from None

    def disconnect(self) -> None:
        self._backend = None

    def share_of(self, total: int) -> int:
        """This worker's part of so many games."""
        return len(range(self.rank, total, self.size))

    def seed(self, run_seed: int) -> int:
        """For the draws that must differ between workers."""
        return run_seed if self.size == 1 else derive_seed(run_seed, "worker", self.rank)

    def counts(self, own: int) -> list[int]:
        """Return every worker's number, by rank.

        Args:
            own: This worker's number.
        """
        counts = torch.zeros(self.size, dtype=torch.int64)
        counts[self.rank] = own
        return self._summed(counts).tolist()

    def average_gradients(self, parameters: Sequence[Tensor]) -> None:
        """In one message. A parameter that is frozen, or that no worker's loss has reached, has no gradient."""
        if self.size == 1:
            return
        own = [torch.zeros_like(each) if each.grad is None else each.grad.to_dense() for each in parameters]
        reached = torch.tensor([float(each.grad is not None) for each in parameters], device=own[0].device)
        joined = self._summed(torch.cat([*(each.reshape(-1) for each in own), reached]).cpu()).div_(self.size)
        *means, reached = joined.split([*(each.numel() for each in own), len(own)])
        for parameter, gradient, mean, is_reached in zip(parameters, own, means, reached.tolist(), strict=True):
            parameter.grad = gradient.copy_(mean.view_as(gradient)) if is_reached and parameter.requires_grad else None

    def broadcast(self, content: bytes = b"", timeout: timedelta = UPDATE_TIMEOUT) -> bytes:
        """The leader's `content`."""
        options = dist.BroadcastOptions()
        options.rootRank, options.timeout = LEADER, timeout
        length = torch.tensor([len(content)])
        self._run("broadcast", [length], options)
        buffer = _padded(content, int(length))
        self._run("broadcast", [buffer], options)
        return buffer[: int(length)].numpy().tobytes()

    def gather(self, content: bytes) -> list[bytes]:
        """On the leader, every worker's `content`, by rank. Elsewhere, nothing."""
        options, lengths = dist.GatherOptions(), self.counts(len(content))
        options.rootRank, options.timeout = LEADER, UPDATE_TIMEOUT
        buffers = [_padded(b"", max(lengths)) for _ in lengths if self.rank == LEADER]
        self._run("gather", [buffers] if buffers else [], [_padded(content, max(lengths))], options)
        return [buffer[:length].numpy().tobytes() for buffer, length in zip(buffers, lengths, strict=False)]

    def _summed(self, values: Tensor) -> Tensor:
        if self.size > 1:
            options = dist.AllreduceOptions()
            options.timeout = UPDATE_TIMEOUT
            self._run("allreduce", [values], options)
        return values

    def _run(self, collective: str, *arguments: Any) -> None:
        try:
            work = getattr(self._backend, collective)(*arguments)
            while not work.is_completed():
                with suppress(RuntimeError):  # Python handles a signal only between these waits.
                    work.wait(_POLL)
            work.wait()
        except RuntimeError as error:
            raise WorkerLost(f"the connection to another worker was lost ({_first_line(error)})") from None


ALONE = WorkerGroup()
_CURRENT = ContextVar("worker group", default=ALONE)


def current_group() -> WorkerGroup:
    """That of the learner which is being built. A learner's constructor has no argument for it."""
    return _CURRENT.get()


@contextmanager
def building_for(group: WorkerGroup) -> Iterator[None]:
    token = _CURRENT.set(group)
    try:
        yield
    finally:
        _CURRENT.reset(token)


@contextmanager
def _starting_batch_threads() -> Iterator[None]:
    """Threads that start here never preempt another when they wake.

    With every core busy, Gloo's reader would preempt its writer, and spin on that one's lock for milliseconds.
    """
    with ExitStack() as endings:
        with suppress(AttributeError, OSError):  # It needs Linux.
            if os.sched_getscheduler(0) == os.SCHED_OTHER:
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
                endings.callback(os.sched_setscheduler, 0, os.SCHED_OTHER, os.sched_param(0))
        yield


def _loopback_options(timeout: timedelta) -> Any:
    """Gloo would listen on the address of the host's name. Loopback's interface has no one name on all systems."""
    options = dist.ProcessGroupGloo._Options()  # type: ignore[attr-defined]
    options._timeout, options._devices = timeout, [dist.ProcessGroupGloo.create_device(hostname="127.0.0.1")]
    return options


def _padded(content: bytes, length: int) -> Tensor:
    return torch.frombuffer(bytearray(content.ljust(max(length, 1), b"\0")), dtype=torch.uint8)


def _first_line(error: Exception) -> str:
    """Without the place in Gloo's source that it starts with."""
    return str(error).partition("\n")[0].split("] ", 1)[-1].split(". ")[0][:200]
