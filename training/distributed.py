"""Starting the workers of a run: child processes on this machine, or those that `torchrun` has launched.

Each worker runs the same `TrainingLoop` on its share of the games, and they average their gradients at every step.
"""

import itertools
import json
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle
import torch.distributed as dist

from ..agents.loading import load_for
from ..agents.networks import register_network, registered_network
from ..core.concurrency import deferred_signals, describe_ending
from ..core.errors import InputError, TrainingError, advice
from ..core.user_code import import_object, import_paths_in, refuse_code, user_frames
from ..envs.registry import game_type, register_game
from .algorithms import ALGORITHMS, BUILT_IN
from .config import Config, load_config, parse_without_code
from .python_values import is_object_name
from .training_loop import TrainingLoop
from .worker_group import ALONE, CONNECT_TIMEOUT, WorkerGroup, WorkerLost

_POLL_SECONDS, _EXIT_SECONDS = 0.02, 2
_FAULT = "fault"  # The first failure's key in the store, which outlives a worker's connection.
_RUNS = itertools.count()  # A script may train several times, on every worker alike.
Children = Sequence[subprocess.Popen[bytes]]  # Of ranks 1 and up.


def launched_workers() -> int:
    """Return how many processes `torchrun` started, or 1 without it."""
    return int(os.environ.get("WORLD_SIZE", 1)) if dist.is_available() and dist.is_torchelastic_launched() else 1


def is_launched_follower() -> bool:
    return launched_workers() > 1 and int(os.environ["RANK"]) > 0


def check_workers(config: Config) -> None:
    launched = launched_workers()
    if config.workers > 1 and not (dist.is_available() and dist.is_gloo_available()):
        raise InputError(f"workers: {config.workers} needs Gloo, which this build of torch lacks: set workers=1")
    if 1 < launched != config.workers:
        raise InputError(
            f"torchrun started {launched} processes, but the run has workers: {config.workers}. "
            f"To share a new run among them, set workers={launched}. For several seeds, use "
            + advice("sweep()", "dasolus sweep")
        )


def check_alone(work: str) -> None:
    """Refuse work that each of torchrun's processes would repeat."""
    if (launched := launched_workers()) > 1:
        raise InputError(f"torchrun's {launched} processes cannot share {work}: start it without torchrun")


@contextmanager
def leading(config: Config, trust_code: bool) -> Iterator[WorkerGroup]:
    """Connect to the other workers as rank 0. Without `torchrun`, start them, and end them on exit."""
    if config.workers == 1:
        yield ALONE
    elif launched_workers() > 1:
        with _connected(0, config.workers, _launchers_store(), is_local=False) as group:
            group.broadcast(config.as_stored())
            yield group
    else:
        with _children(config, trust_code) as (store, children):
            with _connected(0, config.workers, store, is_local=True, children=children) as group:
                yield group


def follow(own: Config | None, overrides: Sequence[str], trust_code: bool) -> Path:
    """Train as one of `torchrun`'s other ranks. One that resumes may lack the run folder, and so its `own` config."""
    with _connected(int(os.environ["RANK"]), launched_workers(), _launchers_store(), is_local=False) as group:
        stored = group.broadcast(None)
        if own is None and not trust_code:
            refuse_code(parse_without_code(stored, "config").named_code, "the leader's config", overrides)
        config = own or load_config(stored, overrides)
        if changed := [key for key, value in config.as_stored().items() if value != stored.get(key)]:
            raise InputError(f"its {changed[0]} differs from the leader's: give every torchrun the same command")
        config.check_objects()
        with deferred_signals() as signals:
            return TrainingLoop(config, trust_code, group).run(Path(), signals)


def _launchers_store() -> Any:
    """Open torchrun's store. It outlives a restart of the workers, so each run has keys of its own."""
    store, _, _ = next(dist.rendezvous("env://", timeout=CONNECT_TIMEOUT))
    return dist.PrefixStore(f"dasolus/{os.environ.get('TORCHELASTIC_RESTART_COUNT', 0)}/{next(_RUNS)}", store)


@contextmanager
def _connected(rank: int, size: int, store: Any, is_local: bool, children: Children = ()) -> Iterator[WorkerGroup]:
    """Join the group. An error is left in the store, where the others look once they lose the connection."""
    group = WorkerGroup(rank, size)
    try:
        group.connect(store, is_local, partial(_find_fault, store, children))
        yield group
    except Exception as error:
        if not isinstance(error, WorkerLost):
            frame = traceback.extract_tb(error.__traceback__)[-1]
            place = "" if isinstance(error, InputError | TrainingError) else f" ({frame.filename}, line {frame.lineno})"
            fault = f"worker {rank} failed with {type(error).__name__}: {error}{place}", user_frames(error)
            with suppress(RuntimeError):  # The store may have gone with its launcher.
                store.compare_set(_FAULT, "", json.dumps(fault))
        raise
    finally:
        for child in children:  # Closing the connection would wait for any exchange that a live one has not finished.
            child.kill()
        group.disconnect()


def _find_fault(store: Any, children: Children) -> WorkerLost | None:
    """Say why a worker was lost. A child that has failed or lost its connection ends with status 0."""
    with suppress(RuntimeError):
        if store.check([_FAULT]):
            cause, frames = json.loads(store.get(_FAULT))
            lost = WorkerLost(cause)
            lost.__notes__ = [frames] if frames else []
            return lost
    deadline = time.monotonic() + _EXIT_SECONDS
    while children and time.monotonic() < deadline:
        for rank, child in enumerate(children, 1):
            if status := child.poll():
                return WorkerLost(f"worker {rank} {describe_ending(status)}")
        time.sleep(_POLL_SECONDS)
    return None


@contextmanager
def _children(config: Config, trust_code: bool) -> Iterator[tuple[Any, Children]]:
    """Start new interpreters, since neither torch's threads nor CUDA survive a fork. None runs the user's script."""
    job, children = _job(config, trust_code), []
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    command = [sys.executable, "-P", "-c", f"import {__name__} as own, sys; own.run_child(*sys.argv[1:])"]
    with tempfile.TemporaryDirectory(prefix="dasolus-workers-") as folder, ExitStack() as endings:
        Path(folder, "job").write_bytes(job)
        for rank in range(1, config.workers):
            child = subprocess.Popen(
                [*command, folder, str(rank), str(config.workers)],
                stdin=subprocess.PIPE,
                stdout=2,
                env=environment | {"LOCAL_RANK": str(rank)},
                start_new_session=True,  # So that it misses a terminal's Ctrl-C, which is the leader's to handle.
            )
            children.append(endings.enter_context(child))
            endings.callback(child.kill)
        store = dist.FileStore(str(Path(folder, "store")))
        # Connecting would wait for minutes on one that died as it started.
        while not store.check([f"ready/{rank}" for rank in range(1, config.workers)]):
            if any(child.poll() is not None for child in children):
                raise _find_fault(store, children) or WorkerLost("a worker did not start")
            time.sleep(_POLL_SECONDS)
        yield store, children


def _job(config: Config, trust_code: bool) -> bytes:
    """Pickle the config, its agent objects, and the code that a child cannot import: registered, or in a script."""
    learners = {name: kind for name, kind in ALGORITHMS.items() if name == config.algorithm and name not in BUILT_IN}
    networks = {name: factory for name in config.named_networks if (factory := registered_network(name))}
    objects = {
        name: _pickled_agent(config, name, trust_code) for name in filter(is_object_name, config.training_agents)
    }
    names = [config.game, config.algorithm, *config.named_networks, *config.training_agents, *config.named_rewards]
    paths = [path for name in names if name not in objects for path in import_paths_in(name)]
    of_main = {path.partition(":")[2]: import_object(path) for path in paths if path.startswith("__main__:")}
    job = config.as_stored(), trust_code, game_type(config.game), learners, networks, of_main, objects
    try:
        return bytes(cloudpickle.dumps(job))
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"workers: {config.workers} needs copies of the code that the config names, which cannot be made "
            f"({error}). Move it to a module, and name it as package.module:name"
        ) from error


def _pickled_agent(config: Config, name: str, trust_code: bool) -> bytes:
    # Loaded first, since an SB3 model then leaves its envs and its logger behind.
    agent = load_for(config.make_game(), config.agent_source(name), trust_code=trust_code)
    try:
        return bytes(cloudpickle.dumps(agent))
    except Exception as error:  # A user's `__getstate__` may raise anything.
        raise InputError(
            f"workers: {config.workers} needs a copy of {name} in each, but it cannot be pickled ({error}). "
            "Set workers=1, or name a function that makes it, as package.module:factory"
        ) from error


def run_child(folder: str, rank: str, size: str) -> None:
    """Train as a child of the leader, which reports any error."""
    threading.Thread(target=_end_with_leader, args=(folder,), daemon=True).start()
    store = dist.FileStore(str(Path(folder, "store")))
    store.set(f"ready/{rank}", "")
    with suppress(Exception, KeyboardInterrupt), _connected(int(rank), int(size), store, is_local=True) as group:
        stored, trust_code, game, learners, networks, of_main, objects = pickle.loads(Path(folder, "job").read_bytes())
        register_game(game)
        ALGORITHMS.update(learners)
        for name, factory in networks.items():
            register_network(name, factory)
        vars(sys.modules["__main__"]).update(of_main)
        config = load_config(stored)
        config._objects.update({name: pickle.loads(each) for name, each in objects.items()})
        with deferred_signals() as signals:
            TrainingLoop(config, trust_code, group).run(Path(), signals)
    os._exit(0)


def _end_with_leader(folder: str) -> None:
    """Exit once standard input closes. The leader holds its other end, so that happens however the leader dies."""
    os.read(sys.stdin.fileno(), 1)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)
