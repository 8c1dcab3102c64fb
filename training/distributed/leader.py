"""The learner of the process that owns the run, kept in step with those of its followers, if it has any."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol

import safetensors.torch
from torch import Tensor

from ...core.errors import InputError
from ..algorithms import build_learner
from ..config import Config
from ..learner import as_numbers
from ..worker_group import LEADER, WorkerGroup, WorkerLost
from . import orders


class Followers(Protocol):
    """However they were launched."""

    def connect(self, group: WorkerGroup) -> None: ...

    def fault(self) -> orders.Fault | None:
        """What is known of why one was lost."""


class Leader:
    def __init__(self, config: Config, trust_code: bool, group: WorkerGroup, followers: Followers | None) -> None:
        self.config, self.group, self._followers = config, group, followers
        self.trust_code, self.folder, self.advice = trust_code, Path(), "No run was started"
        self._is_connected, self._is_busy, self._changes_sent = False, False, 0
        self._restored: tuple[int, orders.Tensors] | None = None

    def build(self) -> None:
        self.learner = build_learner(self.config, self.trust_code, self.group)

    def restore(self, steps: int, state: orders.Tensors) -> None:
        if (saved := orders.workers_in(state)) != self.group.size:
            raise ValueError(f"it was saved with workers: {saved}, and not {self.group.size}")
        self.learner.restore(steps, orders.state_of(LEADER, state))
        self._restored = steps, state

    def start_followers(self) -> None:
        """They build their learners, and take up any restored state. A finished run never needs them to."""
        if self._followers is None or self._is_connected:
            return
        with self._exchanging():
            self._connect()
        for rank, reply in enumerate(self._order(orders.BUILD, {}, config=self.config.as_stored())[1:], 1):
            for name, digest in json.loads(reply).items():
                if digest != self.learner.pool.digests[name]:
                    raise InputError(f"{name!r} is another agent for worker {rank}: give every worker the same files")
        if self._restored:
            self._order(orders.RESTORE, self._restored[1], steps=self._restored[0])
        self._restored = None

    def update(self, signals: list[int]) -> dict[str, float]:
        """Returns each metric's mean over the workers. Signals that followers got are added to `signals`."""
        if self._followers is None:
            return self.learner.update()

        def update() -> bytes:
            return json.dumps({"metrics": as_numbers(self.learner.update()), "signals": []}).encode()

        # The weights go along, so that buffers, and what a callback has changed or frozen, are the same everywhere.
        network = self.learner.network
        trained = [each.requires_grad for each in network.parameters()]
        replies = [
            json.loads(each) for each in self._order(orders.UPDATE, network.state_dict(), update, trained=trained)
        ]
        signals += [number for reply in replies for number in reply["signals"]]
        figures = [reply["metrics"] for reply in replies]
        names = dict.fromkeys(name for each in figures for name in each)
        return {name: sum(values := [each[name] for each in figures if name in each]) / len(values) for name in names}

    def state(self) -> Mapping[str, Tensor]:
        if self._followers is None:
            return self.learner.state()
        return orders.joined_state(
            [self.learner.state(), *map(safetensors.torch.load, self._order(orders.SAVE, {})[1:])]
        )

    def dismiss(self, error: BaseException | None) -> None:
        """Tell the followers how the run ended. In the middle of an exchange, only the lost connection can."""
        with suppress(WorkerLost):
            if self._followers is not None and not self._is_busy:
                self._connect()
                signal_number = getattr(error, "signal_number", None)
                reason = None if error is None or signal_number else str(error) or type(error).__name__
                ending = {"folder": str(self.folder), "signal": signal_number, "error": reason}
                orders.send_order(self.group, {"kind": orders.STOP, **ending}, {})

    def _connect(self) -> None:
        if self._followers and not self._is_connected:
            self._followers.connect(self.group)
            self._is_connected = True

    def _order(
        self, kind: str, tensors: orders.Tensors, own_part: Callable[[], bytes] = bytes, **details: Any
    ) -> list[bytes]:
        """Returns every worker's reply. Each order brings the changes of opponents since the last."""
        changes = self.learner.pool.history[self._changes_sent :] if kind != orders.BUILD else []
        self._changes_sent += len(changes)
        with self._exchanging():
            orders.send_order(self.group, {"kind": kind, "opponents": changes, **details}, tensors)
            return self.group.gather(own_part())

    @contextmanager
    def _exchanging(self) -> Iterator[None]:
        self._is_busy = True
        try:
            yield
        except WorkerLost as error:
            fault = self._followers.fault() if self._followers else None
            raise (fault or orders.Fault(str(error))).as_error(self.advice) from None
        self._is_busy = False
