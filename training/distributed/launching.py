"""Giving a run the workers that its config asks for."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch.distributed as dist

from ...core.errors import InputError
from ..config import Config
from ..worker_group import LEADER, WorkerGroup
from .leader import Leader
from .local import local_followers
from .torchrun import LaunchedFollowers, launched_workers


def check_workers(config: Config) -> None:
    launched = launched_workers()
    if config.workers > 1 and not (dist.is_available() and dist.is_gloo_available()):
        raise InputError(f"workers: {config.workers} needs torch.distributed with Gloo, which this torch lacks")
    if 1 < launched != config.workers:
        raise InputError(
            f"torchrun started {launched} processes, but the run has workers: {config.workers}. "
            f"To share a new run among them, set workers={launched}. For several seeds, use dasolus sweep"
        )


def check_alone(work: str) -> None:
    """Refuse work that each of torchrun's processes would repeat."""
    if (launched := launched_workers()) > 1:
        raise InputError(f"torchrun's {launched} processes cannot share {work}: start it without torchrun")


@contextmanager
def leading(config: Config, trust_code: bool) -> Iterator[Leader]:
    """When it ends, so has every follower's part in the run."""
    group = WorkerGroup(LEADER, config.workers, is_local=launched_workers() == 1)
    with ExitStack() as endings:
        # The connection closes last, since that waits for any exchange that a live follower has not finished.
        endings.callback(group.disconnect)
        if config.workers == 1:
            yield Leader(config, trust_code, group, None)
        elif launched_workers() == 1:
            yield Leader(config, trust_code, group, endings.enter_context(local_followers(config, trust_code)))
        else:
            leader = Leader(config, trust_code, group, LaunchedFollowers())
            endings.push(lambda _, error, __: leader.dismiss(error))
            yield leader
