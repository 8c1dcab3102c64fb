"""A Ray instance that stays on this machine, or a connection to the user's cluster."""

import atexit
import logging
import os
import re
import reprlib
import signal
import site
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import platformdirs

from ..core.errors import InputError
from ..core.extras import require
from ..core.jit import cache_root

__all__ = ["ClusterError", "connected", "local_ray"]

_ADDRESS = re.compile(r"(?:ray://)?(?P<host>[\w.-]+|\[[0-9a-fA-F:]+\]):(?P<port>[0-9]{1,5})")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_ANSWER_SECONDS = 10


class ClusterError(OSError):
    """Ray could not be reached, or could not finish a job."""


@contextmanager
def local_ray(num_cpus: int | None = 1) -> Iterator[None]:
    """Start Ray on loopback for a `with` block, with no dashboard and no usage reports, and shut it down afterwards.

    Args:
        num_cpus: The cores that it may use. None takes them all.
    """
    ray, home = require("ray", "ray"), _home().name
    # Even with reports off, Ray asks cloud metadata servers where it runs, unless its home holds this file.
    Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    # With another home, the workers would lose the user's packages, compile every kernel and list every font again.
    kept = {
        "PYTHONUSERBASE": site.getuserbase(),
        "NUMBA_CACHE_DIR": str(cache_root()),
        "XDG_CACHE_HOME": platformdirs.user_cache_dir(),
    }
    with _on_loopback():
        try:
            with _variables(HOME=home, USERPROFILE=home, **kept):
                ray.init(
                    address="local",
                    num_cpus=num_cpus,
                    include_dashboard=False,
                    object_store_memory=2**28,
                    logging_level=logging.WARNING,
                    _node_ip_address="127.0.0.1",
                )
            yield
        finally:
            ray.shutdown()


@contextmanager
def connected(where: bool | str) -> Iterator[None]:
    """Connect to Ray for a `with` block. A connection that was already open is left so.

    Args:
        where: True is the Ray that this process already uses, or else a local one with every core. `"HOST:PORT"` or
            `"ray://HOST:PORT"` is the address of a cluster.

    Raises:
        ClusterError: The cluster does not answer, or cannot be joined.
    """
    if require("ray", "ray").is_initialized() and where is True:
        yield
        return
    # Ray's own handler of SIGTERM aborts the process before it has shut down, and outlasts the connection.
    previous, in_main_thread = signal.getsignal(signal.SIGTERM), threading.current_thread() is threading.main_thread()
    try:
        with local_ray(None) if where is True else _cluster(where):
            if in_main_thread:
                signal.signal(signal.SIGTERM, signal.default_int_handler)
            yield
    finally:
        if in_main_thread and previous is not None:
            signal.signal(signal.SIGTERM, previous)


def is_own_instance() -> bool:
    """Whether this process started the Ray that it uses, which then gains no further nodes."""
    node = require("ray", "ray")._private.worker._global_node
    return node is not None and bool(node.is_head())


@contextmanager
def _cluster(where: object) -> Iterator[None]:
    ray = require("ray", "ray")
    found = _ADDRESS.fullmatch(where) if isinstance(where, str) else None
    if not found or not 0 < int(found["port"]) < 2**16:
        raise InputError(f"a Ray address must look like HOST:PORT or ray://HOST:PORT, not {reprlib.repr(where)}")
    if ray.is_initialized():
        raise InputError("this process is already connected to Ray: pass ray=True to use that connection")
    host = found["host"].strip("[]")
    try:
        # Ray itself would go on trying for minutes.
        socket.create_connection((host, int(found["port"])), _ANSWER_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise ClusterError(f"no Ray cluster answers at {where}: {error}") from None
    with _on_loopback() if host in _LOOPBACK else nullcontext():
        try:
            ray.init(address=where, logging_level=logging.WARNING)
        except Exception as error:
            ray.shutdown()
            reason = " ".join(str(error.__cause__ or error).split())[:1000]
            raise ClusterError(f"cannot join the Ray cluster at {where}: {reason}") from error
        try:
            yield
        finally:
            ray.shutdown()


@cache
def _home() -> TemporaryDirectory[str]:
    """Make one home for all of a process's instances, since Ray makes its access token once, and keeps it there."""
    home = TemporaryDirectory()
    atexit.register(home.cleanup)
    return home


@contextmanager
def _on_loopback() -> Iterator[None]:
    # Unless clusters are off, Ray swaps a loopback address for an outward one. Despite its name the variable
    # applies on Linux too. It reaches Ray's new processes, while this one has already read it into a constant.
    constants: Any = require("ray._private.ray_constants", "ray")
    previous, constants.ENABLE_RAY_CLUSTER = constants.ENABLE_RAY_CLUSTER, False
    try:
        with _variables(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"):
            yield
    finally:
        constants.ENABLE_RAY_CLUSTER = previous


@contextmanager
def _variables(**values: str) -> Iterator[None]:
    """Set some environment variables, which is the only way to pass them to the processes that Ray starts."""
    previous = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)
        os.environ.update(previous)
