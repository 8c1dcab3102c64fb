"""The processes that share one run: their ranks, and sums and messages over torch.distributed.

Messages are JSON or safetensors, and never a pickle, since Gloo does not authenticate its peers.
"""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from datetime import timedelta
from typing import Any

import safetensors.torch
import torch
import torch.distributed as dist
from torch import Tensor

from ..agents.checkpoints import tensor_bytes
from ..core.errors import TrainingError
from ..core.rng import derive_seed

CONNECT_TIMEOUT = timedelta(minutes=5)
_TIMEOUT = timedelta(minutes=30)  # A process that dies is noticed at once. This is for a machine that vanishes.
_LEADER_TIMEOUT = timedelta(days=1)  # It may be evaluating.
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

    def __init__(self, rank: int = 0, size: int = 1) -> None:
        self.rank, self.size, self.is_leader = rank, size, rank == 0
        self._backend: Any = None

    def connect(self, store: Any, is_local: bool, find_fault: Callable[[], WorkerLost | None]) -> None:
        """Join a private group, which leaves a user's own default one alone. `find_fault` says why it broke."""
        self._find_fault, interface = find_fault, os.environ.get("GLOO_SOCKET_IFNAME")
        try:
            with _starting_batch_threads():
                options = _loopback_options() if is_local and not interface else CONNECT_TIMEOUT
                self._backend = dist.ProcessGroupGloo(store, self.rank, self.size, options)
        except RuntimeError as error:
            where = f" on GLOO_SOCKET_IFNAME={interface}" if interface else ""
            raise WorkerLost(f"the workers could not connect{where} ({_first_line(error)})") from None

    def disconnect(self) -> None:
        self._backend = None

    def share_of(self, total: int) -> int:
        """Return this worker's part of so many games."""
        return len(range(self.rank, total, self.size))

    def seed(self, run_seed: int) -> int:
        """Derive a seed for the draws that must differ between workers."""
        return run_seed if self.size == 1 else derive_seed(run_seed, "worker", self.rank)

    def counts(self, own: int) -> list[int]:
        """Return every worker's number, by rank.

        Args:
            own: This worker's number.
        """
        return self._summed(int(own) * (torch.arange(self.size) == self.rank)).tolist()

    def num_minibatches(self, own: int, size: int) -> int:
        """Return into how many parts every worker splits its rows: none, if a worker has fewer than two.

        Args:
            own: This worker's number of rows.
            size: About how many rows a part has, over all workers.
        """
        rows = self.counts(own)
        return min(max(round(sum(rows) / size), 1), *rows) if min(rows) > 1 else 0

    def average_gradients(self, parameters: Sequence[Tensor]) -> None:
        """Average the gradients in one message. A parameter that is frozen, or that no loss has reached, gets none."""
        if self.size == 1:
            return
        parameters = [each for each in parameters if each.requires_grad]
        own = [torch.zeros_like(each) if each.grad is None else each.grad.to_dense() for each in parameters]
        reached = torch.tensor([float(each.grad is not None) for each in parameters], device=own[0].device)
        joined = self._summed(torch.cat([*(each.reshape(-1) for each in own), reached]).cpu()).div_(self.size)
        *means, reached = joined.split([*(each.numel() for each in own), len(own)])
        for parameter, gradient, mean, is_reached in zip(parameters, own, means, reached.tolist(), strict=True):
            parameter.grad = gradient.copy_(mean.view_as(gradient)) if is_reached else None

    def gather(self, value: Any, timeout: timedelta = _TIMEOUT) -> list[Any]:
        """Return every worker's JSON value, by rank."""
        return [json.loads(each) for each in self._gather(json.dumps(value).encode(), timeout)]

    def broadcast(self, value: Any) -> Any:
        """Wait for the leader, and return its JSON value."""
        return self.gather(value)[0] if self.is_leader else self.gather(None, _LEADER_TIMEOUT)[0]

    def gather_tensors(self, tensors: Mapping[str, Tensor]) -> list[dict[str, Tensor]]:
        if self.size == 1:
            return [dict(tensors)]
        return [safetensors.torch.load(each) for each in self._gather(tensor_bytes(tensors), _TIMEOUT)]

    def broadcast_tensors(self, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return self.gather_tensors(tensors if self.is_leader else {})[0]

    def _gather(self, content: bytes, timeout: timedelta) -> list[bytes]:
        """Gather messages of any length, as the sum of buffers in which each worker fills only its own stretch."""
        lengths = self._summed(len(content) * (torch.arange(self.size) == self.rank), timeout).tolist()
        buffer = torch.zeros(sum(lengths), dtype=torch.uint8)
        buffer.split(lengths)[self.rank].copy_(torch.frombuffer(bytearray(content), dtype=torch.uint8))
        return [each.numpy().tobytes() for each in self._summed(buffer).split(lengths)]

    def _summed(self, values: Tensor, timeout: timedelta = _TIMEOUT) -> Tensor:
        if self.size == 1:
            return values
        options = dist.AllreduceOptions()
        options.timeout = timeout
        try:
            work = self._backend.allreduce([values], options)
            while not work.is_completed():
                with suppress(RuntimeError):  # Python handles a signal only between these waits.
                    work.wait(_POLL)
            work.wait()
        except RuntimeError as error:
            lost = WorkerLost(f"the connection to another worker was lost ({_first_line(error)})")
            raise self._find_fault() or lost from None
        return values


ALONE = WorkerGroup()
CURRENT_GROUP = ContextVar("worker group", default=ALONE)


def current_group() -> WorkerGroup:
    """Return the group of the learner that is being built, whose constructor has no argument for it."""
    return CURRENT_GROUP.get()


@contextmanager
def set_within(variable: ContextVar[Any], value: Any) -> Iterator[None]:
    """Set a context variable for the length of a block."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


@contextmanager
def _starting_batch_threads() -> Iterator[None]:
    """Start threads under SCHED_BATCH, so that they never preempt another when they wake.

    With every core busy, Gloo's reader would preempt its writer, and spin on that one's lock for milliseconds.
    """
    with ExitStack() as endings:
        with suppress(AttributeError, OSError):  # It needs Linux.
            if os.sched_getscheduler(0) == os.SCHED_OTHER:
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
                endings.callback(os.sched_setscheduler, 0, os.SCHED_OTHER, os.sched_param(0))
        yield


def _loopback_options() -> Any:
    """Bind Gloo to loopback, whose interface has no one name on all systems. It would use the host name's address."""
    options = dist.ProcessGroupGloo._Options()  # type: ignore[attr-defined]
    options._timeout, options._devices = CONNECT_TIMEOUT, [dist.ProcessGroupGloo.create_device(hostname="127.0.0.1")]
    return options


def _first_line(error: Exception) -> str:
    """Shorten Gloo's message, and drop the place in its source that it starts with."""
    return str(error).partition("\n")[0].split("] ", 1)[-1].split(". ")[0][:200]
