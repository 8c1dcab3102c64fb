"""The agents that one side of a comparison stands for."""

import os
import warnings
from collections.abc import Iterator, Sequence, Set
from itertools import pairwise
from pathlib import Path
from typing import Any

from ..agents.identity import digest_of
from ..agents.loading import is_named, split_manners
from ..agents.user_agents import name_of
from ..core.errors import InputError
from ..core.files import natural_order, read_limited
from ..core.user_code import is_import_path
from ..core.yaml_files import parse_yaml
from ..envs.catalogue import make_game

MAX_SEEDS = 100
NO_PART_OF_A_SETTING = ("seed", "device", "threads", "evaluation", "checkpoints")  # Keys of a config.
# What a run meant by leaving out a key that did not yet exist.
_NOT_IN_VERSION_1: dict[str, Any] = {"shaping": {"potential": None, "weight": 1.0}, "callbacks": [], "workers": 1}
_NOT_IN_VERSION_1 |= {"moves_by": None, "reward_bonus": None, "seats": {}, "game_mix": []}
_LATER_IN_LEARNER = {"stagger_steps": 0, "discount_by": "decision"}
_LATER_IN_NETWORK = {"feature_set": 1, "gru_size": 0}
_DEFAULT_CLIP = 10_000.0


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
    path, manners = split_manners(os.path.expanduser(agent))
    if not os.path.isdir(path) or (isinstance(agent, str) and is_named(path)):
        return []
    # It imports torch.
    from ..agents.checkpoints import (
        CHECKPOINTS,
        DESCRIPTION,
        RUN_CONFIG,
        RUN_DESCRIPTION,
        find_checkpoint,
        read_description,
    )

    folder = Path(path)
    if folder.name == CHECKPOINTS or any((folder / name).exists() for name in (RUN_DESCRIPTION, DESCRIPTION)):
        return []
    runs = sorted((each.parent for each in folder.glob(f"*/{RUN_DESCRIPTION}")), key=natural_order)
    if not runs and (deeper := sorted(folder.glob(f"*/*/{RUN_DESCRIPTION}"))):
        raise InputError(f"{folder} holds settings, and not seeds: name one of them, such as {deeper[0].parents[1]}")
    configs = {run: _read_config(run / RUN_CONFIG) for run in runs[: MAX_SEEDS + 1]}
    _check_one_setting(configs)
    if len(runs) <= MAX_SEEDS:
        steps = {run: read_description(find_checkpoint(run)).steps for run in runs}
        runs = _one_for_each_seed(configs, steps)
    return ["+".join([str(run), *manners]) for run in runs]


def without_unread_clip(config: dict[str, Any]) -> dict[str, Any]:
    """Every run stores R-NaD's clip, whose default has changed. That sets no other learner's runs apart."""
    algorithm, rnad = str(config.get("algorithm")), config.get("rnad")
    if algorithm == "rnad" or is_import_path(algorithm) or not isinstance(rnad, dict):
        return config
    return config | {"rnad": rnad | {"advantage_limit": _DEFAULT_CLIP}}


def _read_config(path: Path) -> dict[str, Any]:
    """In a form that does not depend on the release that wrote it."""
    config = parse_yaml(read_limited(path), str(path))
    if not isinstance(config, dict) or not isinstance(config.get("total_steps"), int):
        raise InputError(f"{path} is not the config of a run")
    try:
        ppo = {**_LATER_IN_LEARNER, **config.get("ppo", {}), **config.pop("learner", {})}
        config["network"] = {**_LATER_IN_NETWORK, **config.get("network", {})}
    except TypeError:
        raise InputError(f"{path} is not the config of a run") from None
    options = make_game(config.get("game", ""), config.get("game_options")).all_option_values()
    return (
        _NOT_IN_VERSION_1 | without_unread_clip(config) | {"format_version": None, "ppo": ppo, "game_options": options}
    )


def _check_one_setting(configs: dict[Path, dict[str, Any]]) -> None:
    for (first, expected), (run, config) in pairwise(configs.items()):
        for key in {**expected, **config}:
            if key not in NO_PART_OF_A_SETTING and config.get(key) != expected.get(key):
                raise InputError(
                    f"{first} and {run} differ in {key}, so they are not seeds of one setting. "
                    "To pool them all the same, list them"
                )


def _one_for_each_seed(configs: dict[Path, dict[str, Any]], steps: dict[Path, int]) -> list[Path]:
    """The run that has trained furthest."""
    kept: dict[str, Path] = {}
    for run in sorted(configs, key=lambda run: -steps[run]):
        first, total = kept.setdefault(str(configs[run].get("seed")), run), configs[run]["total_steps"]
        if first != run:
            warnings.warn(f"{run} is a copy of {first}, or has its seed, so it does not count as another", stacklevel=2)
        elif steps[run] < total:
            warnings.warn(
                f"{run} counts as a seed, but has trained only {steps[run]:,} of {total:,} steps", stacklevel=2
            )
    return [run for run in configs if run in kept.values()]
