"""What the leader and its followers send each other: JSON and safetensors, and never a pickle."""

import json
import traceback
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Any, NamedTuple

import safetensors.torch
import torch
from torch import Tensor

from ...agents.checkpoints import tensor_bytes
from ...core.errors import InputError, TrainingError
from ...core.user_code import user_frames
from ..training_state import section
from ..worker_group import WorkerGroup

BUILD, RESTORE, UPDATE, SAVE, STOP = "build", "restore", "update", "save", "stop"
CONNECT_TIMEOUT = timedelta(minutes=5)
_ORDER_TIMEOUT = timedelta(days=1)  # The leader may be evaluating.
_FAULT = "fault"  # In the store, which outlives a follower's connection.
_WORKERS = "#workers"  # In a training state.
Tensors = Mapping[str, Tensor]


class Fault(NamedTuple):
    """Why a worker was lost, and the traceback of the user's code in it."""

    cause: str
    frames: str = ""

    def as_error(self, advice: str = "") -> TrainingError:
        error = TrainingError(f"{self.cause.rstrip('.')}. {advice}" if advice else self.cause)
        if self.frames:
            error.add_note(self.frames)
        return error


def send_order(group: WorkerGroup, order: Mapping[str, Any], tensors: Tensors) -> None:
    group.broadcast(json.dumps(order).encode() + b"\n" + tensor_bytes(tensors))


def receive_order(group: WorkerGroup) -> tuple[dict[str, Any], dict[str, Tensor]]:
    order, _, tensors = group.broadcast(timeout=_ORDER_TIMEOUT).partition(b"\n")
    return json.loads(order), safetensors.torch.load(tensors)


def report_fault(store: Any, rank: int, error: BaseException) -> None:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = "" if isinstance(error, InputError | TrainingError) else f" ({frame.filename}, line {frame.lineno})"
    fault = Fault(f"worker {rank} failed with {type(error).__name__}: {error}{place}", user_frames(error))
    with suppress(RuntimeError):  # The store may have gone with its launcher.
        store.compare_set(_FAULT, "", json.dumps(fault))


def first_fault(store: Any) -> Fault | None:
    with suppress(RuntimeError):
        return Fault(*json.loads(store.get(_FAULT))) if store.check([_FAULT]) else None
    return None


def joined_state(states: list[Tensors]) -> dict[str, Tensor]:
    """The leader's training state, and under `#RANK.` each part of a follower's that differs, such as its games."""
    shared, joined = states[0], {**states[0], _WORKERS: torch.tensor(len(states))}
    for rank, state in enumerate(states[1:], 1):
        differing = {_part(key) for key in state.keys() | shared.keys() if not _equal(state.get(key), shared.get(key))}
        joined |= {f"#{rank}.{key}": value for key, value in state.items() if _part(key) in differing}
    return joined


def workers_in(joined: Tensors) -> int:
    return int(joined.get(_WORKERS, 1))


def state_of(rank: int, joined: Tensors) -> dict[str, Tensor]:
    own = section(joined, f"#{rank}")
    replaced = {_part(key) for key in own}
    return {key: value for key, value in joined.items() if _part(key) not in replaced and key[0] != "#"} | own


def _part(key: str) -> str:
    return key.partition(".")[0]


def _equal(first: Tensor | None, second: Tensor | None) -> bool:
    return first is not None and second is not None and torch.equal(first.cpu(), second.cpu())
