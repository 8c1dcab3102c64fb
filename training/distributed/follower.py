"""A worker other than the leader."""

import json
from collections.abc import Callable
from typing import Any

from ...agents.checkpoints import tensor_bytes
from ...core.errors import TrainingError
from ...core.signals import deferred_signals
from ...core.torch_threads import torch_threads
from ...core.user_code import import_paths_in
from ..algorithms import build_learner
from ..config import Config
from ..learner import as_numbers, reported_memory
from ..worker_group import WorkerGroup, WorkerLost
from . import orders


def follow(
    group: WorkerGroup, store: Any, accept: Callable[[dict[str, Any]], Config], trust_code: bool
) -> dict[str, Any]:
    """Do as the leader orders, and return its last order. `accept` makes a config of the leader's stored one."""
    try:
        with deferred_signals() as signals:
            group.connect(store, orders.CONNECT_TIMEOUT)
            last = _obey(group, accept, trust_code, signals)
    except WorkerLost as error:
        raise (orders.first_fault(store) or orders.Fault(str(error))).as_error() from None
    except Exception as error:
        orders.report_fault(store, group.rank, error)
        raise
    finally:
        group.disconnect()
    if last["error"]:
        raise TrainingError(f"the leader stopped: {last['error']}")
    return last


def _obey(
    group: WorkerGroup, accept: Callable[[dict[str, Any]], Config], trust_code: bool, signals: list[int]
) -> dict[str, Any]:
    order, _ = orders.receive_order(group)
    if order["kind"] == orders.STOP:
        return order
    config = accept(order["config"])
    learner = build_learner(config, trust_code, group)
    # A script's code reaches a follower without its file, so only stored agents can be compared.
    stored = {name: digest for name, digest in learner.pool.digests.items() if not import_paths_in(name)}
    group.gather(json.dumps(stored).encode())
    with torch_threads(config.threads), reported_memory(config):
        while True:
            order, tensors = orders.receive_order(group)
            if order["kind"] == orders.STOP:
                return order
            for opponents in order["opponents"]:
                learner.pool.set_opponents(opponents)
            reply = b""
            if order["kind"] == orders.RESTORE:
                learner.restore(order["steps"], orders.state_of(group.rank, tensors))
            elif order["kind"] == orders.UPDATE:
                learner.network.load_state_dict(tensors)
                for parameter, is_trained in zip(learner.network.parameters(), order["trained"], strict=True):
                    parameter.requires_grad_(is_trained)
                reply = json.dumps({"metrics": as_numbers(learner.update()), "signals": signals}).encode()
            else:
                reply = tensor_bytes(learner.state())
            group.gather(reply)
