"""The agents that one side of a comparison stands for."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..agents.identity import digest_of
from ..agents.loading import is_named, split_manners
from ..core.errors import InputError

MAX_SEEDS = 100


def as_list(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, Sequence) and not isinstance(given, str) else [given]


def seed_set(given: Any) -> tuple[str | None, list[Any]]:
    """Its name, unless it is a single agent, and its agents. A folder of runs stands for those runs."""
    parts = as_list(given)
    agents = [agent for part in parts for agent in _runs_in(part) or [part]]
    if not 1 <= len(agents) <= MAX_SEEDS:
        raise InputError(f"a side of a comparison takes from 1 to {MAX_SEEDS} agents, not {len(agents):,}")
    distinct: dict[object, Any] = {}
    for agent in agents:
        key = digest_of(agent) if isinstance(agent, str | os.PathLike) else id(agent)
        if key in distinct:
            warnings.warn(f"{agent} is a copy of {distinct[key]}, so it does not count as another seed", stacklevel=3)
        distinct.setdefault(key, agent)
    if agents == parts[:1]:
        return None, agents
    first = os.fspath(parts[0]) if isinstance(parts[0], str | os.PathLike) else _name_of(parts[0])
    return first + f" and {len(distinct) - 1} more" * (len(parts) > 1 and len(distinct) > 1), list(distinct.values())


def _name_of(agent: object) -> str:
    return str(getattr(agent, "name", None) or getattr(agent, "__name__", type(agent).__name__))


def _runs_in(agent: Any) -> list[str]:
    if not isinstance(agent, str | os.PathLike):
        return []
    path, manners = split_manners(os.fspath(agent))
    if not os.path.isdir(path) or (isinstance(agent, str) and is_named(path)):
        return []
    from ..agents.checkpoints import CHECKPOINTS, DESCRIPTION, RUN_DESCRIPTION  # It imports torch.

    folder = Path(path)
    if folder.name == CHECKPOINTS or any((folder / name).exists() for name in (RUN_DESCRIPTION, DESCRIPTION)):
        return []
    runs = sorted((each.parent for each in folder.glob(f"*/{RUN_DESCRIPTION}")), key=lambda run: (len(run.name), run))
    if not runs and (deeper := sorted(folder.glob(f"*/*/{RUN_DESCRIPTION}"))):
        raise InputError(f"{folder} holds settings, and not seeds: name one of them, such as {deeper[0].parents[1]}")
    return ["+".join([str(run), *manners]) for run in runs]
