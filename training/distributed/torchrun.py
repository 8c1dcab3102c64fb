"""Workers that `torchrun` has launched, on one machine or several. Each runs the user's own command."""

import itertools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch.distributed as dist

from ...core.errors import InputError
from ...core.user_code import refuse_code
from ..config import Config, load_config, named_code_in
from ..worker_group import LEADER, WorkerGroup
from . import orders
from .follower import follow

_RUNS = itertools.count()  # A script may train several times, on every worker alike.
_FOLLOWED: list[Path] = []


def launched_workers() -> int:
    """How many processes `torchrun` started, or 1 without it."""
    return int(os.environ.get("WORLD_SIZE", 1)) if dist.is_available() and dist.is_torchelastic_launched() else 1


def is_launched_follower() -> bool:
    return launched_workers() > 1 and int(os.environ["RANK"]) != LEADER


def has_followed() -> bool:
    """Whether this process has worked on a run that another leads."""
    return bool(_FOLLOWED)


class LaunchedFollowers:
    def __init__(self) -> None:
        self._store = _store()

    def connect(self, group: WorkerGroup) -> None:
        group.connect(self._store, orders.CONNECT_TIMEOUT)

    def fault(self) -> orders.Fault | None:
        return orders.first_fault(self._store)


def follow_leader(own: Config | None, overrides: Sequence[str], trust_code: bool) -> tuple[Path, int | None]:
    """Returns the leader's run folder, and any signal that stopped it. One that resumes has no config of its `own`."""

    def accept(stored: dict[str, Any]) -> Config:
        if own is None and not trust_code:
            refuse_code(named_code_in(stored), "the leader's config", overrides)
        config = own or load_config(stored, overrides)
        if changed := [key for key, value in config.as_stored().items() if value != stored.get(key)]:
            raise InputError(f"its {changed[0]} differs from the leader's: give every torchrun the same command")
        return config

    last = follow(WorkerGroup(int(os.environ["RANK"]), launched_workers()), _store(), accept, trust_code)
    _FOLLOWED.append(folder := Path(last["folder"]))
    return folder, last["signal"]


def _store() -> Any:
    """The launcher's store outlives a restart of its workers, so each run has keys of its own."""
    store, _, _ = next(dist.rendezvous("env://", timeout=orders.CONNECT_TIMEOUT))
    return dist.PrefixStore(f"dasolus/{os.environ.get('TORCHELASTIC_RESTART_COUNT', 0)}/{next(_RUNS)}", store)
