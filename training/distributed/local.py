"""Followers as child processes on this machine. They talk over loopback by default, and never outlive the leader."""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import cloudpickle
import torch.distributed as dist

from ...agents.networks import register_network, registered_network
from ...core.errors import InputError
from ...core.processes import describe_ending
from ...core.user_code import import_object, import_paths_in
from ..algorithms import ALGORITHMS, BUILT_IN, register_learner
from ..config import Config, load_config
from ..worker_group import WorkerGroup, WorkerLost
from . import orders
from .follower import follow

_POLL_SECONDS, _EXIT_SECONDS = 0.02, 2


class LocalFollowers:
    def __init__(self, store: Any, processes: dict[int, subprocess.Popen[bytes]]) -> None:
        self._store, self._processes = store, processes

    def connect(self, group: WorkerGroup) -> None:
        # Connecting would wait for minutes on one that died as it started.
        while not self._store.check([f"ready/{rank}" for rank in self._processes]):
            if any(process.poll() is not None for process in self._processes.values()):
                raise WorkerLost("a worker did not start")
            time.sleep(_POLL_SECONDS)
        group.connect(self._store, orders.CONNECT_TIMEOUT)

    def fault(self) -> orders.Fault | None:
        """One that loses its connection leaves with status 0, and so is not taken for the cause."""
        deadline = time.monotonic() + _EXIT_SECONDS
        while not (fault := orders.first_fault(self._store)) and time.monotonic() < deadline:
            for rank, process in self._processes.items():
                if status := process.poll():
                    return orders.first_fault(self._store) or orders.Fault(f"worker {rank} {describe_ending(status)}")
            time.sleep(_POLL_SECONDS)
        return fault


@contextmanager
def local_followers(config: Config, trust_code: bool) -> Iterator[LocalFollowers]:
    """New interpreters, since neither torch's threads nor CUDA survive a fork. They do not run the user's script."""
    code, processes = _code_of_this_process(config), {}
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    with tempfile.TemporaryDirectory(prefix="dasolus-workers-") as folder, ExitStack() as endings:
        Path(folder, "code").write_bytes(code)
        for rank in range(1, config.workers):
            arguments = map(str, (folder, rank, config.workers, int(trust_code)))
            # In a session of its own it misses a terminal's Ctrl-C, which is the leader's to handle.
            processes[rank] = process = subprocess.Popen(
                [sys.executable, "-P", "-m", __package__, *arguments],
                stdin=subprocess.PIPE,
                stdout=2,
                env=environment | {"LOCAL_RANK": str(rank)},
                start_new_session=True,
            )
            endings.enter_context(process)
            endings.callback(process.kill)
        yield LocalFollowers(dist.FileStore(str(Path(folder, "store"))), processes)


def run_follower(folder: str, rank: str, size: str, trust_code: str) -> None:
    """The whole life of a child process."""
    threading.Thread(target=_end_with_leader, args=(folder,), daemon=True).start()
    store = dist.FileStore(str(Path(folder, "store")))

    def accept(stored: dict[str, Any]) -> Config:
        _adopt_code(*pickle.loads(Path(folder, "code").read_bytes()))
        return load_config(stored)

    store.set(f"ready/{rank}", "")
    with suppress(Exception):  # The leader reports it.
        follow(WorkerGroup(int(rank), int(size), is_local=True), store, accept, bool(int(trust_code)))
    os._exit(0)


def _end_with_leader(folder: str) -> None:
    """The leader holds the other end of standard input, which closes however it dies."""
    os.read(sys.stdin.fileno(), 1)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def _code_of_this_process(config: Config) -> bytes:
    """What the config names that another process cannot import: registered code, and that of a script or notebook."""
    learners = {name: kind for name, kind in ALGORITHMS.items() if name == config.algorithm and name not in BUILT_IN}
    networks = {name: factory for name in config.named_networks if (factory := registered_network(name))}
    paths = [
        path for name in config.named_code_of_workers for path in import_paths_in(name) if path.startswith("__main__:")
    ]
    try:
        return bytes(cloudpickle.dumps((learners, networks, {path: import_object(path) for path in paths})))
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"workers: {config.workers} needs copies of the code that the config names, which cannot be made "
            f"({error}). Move it to a module, and name it as package.module:name"
        ) from error


def _adopt_code(learners: dict[str, Any], networks: dict[str, Any], of_main: dict[str, Any]) -> None:
    for name, kind in learners.items():
        register_learner(name, kind)
    for name, factory in networks.items():
        register_network(name, factory)
    for path, value in of_main.items():
        setattr(sys.modules["__main__"], path.partition(":")[2], value)
