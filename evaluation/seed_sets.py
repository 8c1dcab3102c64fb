"""The agents that one side of a comparison stands for."""

import os
import warnings
from collections.abc import Iterator, Sequence, Set
from pathlib import Path
from typing import Any

from ..agents.identity import digest_of
from ..agents.loading import is_named, split_manners
from ..agents.user_agents import name_of
from ..core.errors import InputError
from ..core.files import natural_order, read_limited
from ..core.yaml_files import parse_yaml

MAX_SEEDS = 100
NO_PART_OF_A_SETTING = ("seed", "device", "threads", "evaluation", "checkpoints")  # Keys of a config.


def as_list(given: Any) -> list[Any]:
    if given is None:
        return []
    if isinstance(given, Set):
        return sorted(given, key=str)
    return list(given) if isinstance(given, Sequence | Iterator) and not isinstance(given, str) else [given]


def seed_set(given: Any) -> tuple[str | None, list[Any]]:
    """Its name, unless it is a single agent, and its agents. A folder of runs stands for those runs."""
    parts = as_list(given)
    agents = [agent for part in parts for agent in _runs_in(part) or [part]]
    if not 1 <= len(agents) <= MAX_SEEDS:
        raise InputError(f"a side of a comparison takes from 1 to {MAX_SEEDS} agents, not {len(agents):,}")
    if agents == parts[:1]:
        return None, agents
    distinct: dict[object, Any] = {}
    for agent in agents:
        key = digest_of(agent) if isinstance(agent, str | os.PathLike) else id(agent)
        if key in distinct:
            warnings.warn(f"{agent} is a copy of {distinct[key]}, so it does not count as another seed", stacklevel=3)
        distinct.setdefault(key, agent)
    first = os.fspath(parts[0]) if isinstance(parts[0], str | os.PathLike) else name_of(parts[0])
    return first + f" and {len(distinct) - 1} more" * (len(parts) > 1 and len(distinct) > 1), list(distinct.values())


def _runs_in(agent: Any) -> list[str]:
    if not isinstance(agent, str | os.PathLike):
        return []
    path, manners = split_manners(os.fspath(agent))
    if not os.path.isdir(path) or (isinstance(agent, str) and is_named(path)):
        return []
    from ..agents.checkpoints import CHECKPOINTS, DESCRIPTION, RUN_CONFIG, RUN_DESCRIPTION  # It imports torch.

    folder = Path(path)
    if folder.name == CHECKPOINTS or any((folder / name).exists() for name in (RUN_DESCRIPTION, DESCRIPTION)):
        return []
    runs = sorted((each.parent for each in folder.glob(f"*/{RUN_DESCRIPTION}")), key=natural_order)
    if not runs and (deeper := sorted(folder.glob(f"*/*/{RUN_DESCRIPTION}"))):
        raise InputError(f"{folder} holds settings, and not seeds: name one of them, such as {deeper[0].parents[1]}")
    _check_one_setting([run / RUN_CONFIG for run in runs[: MAX_SEEDS + 1]])
    return ["+".join([str(run), *manners]) for run in runs]


def _check_one_setting(paths: list[Path]) -> None:
    configs = [parse_yaml(read_limited(path), str(path)) for path in paths]
    for path, config in zip(paths, configs, strict=True):
        if not isinstance(config, dict):
            raise InputError(f"{path} must hold a mapping of keys to values")
        for key in {**configs[0], **config}:
            if key not in NO_PART_OF_A_SETTING and config.get(key) != configs[0].get(key):
                raise InputError(
                    f"{paths[0].parent} and {path.parent} differ in {key}, so they are not seeds of one setting. "
                    "To pool them all the same, list them"
                )
