"""The agents that one side of a comparison stands for."""

import os
import shlex
from collections.abc import Iterator, Sequence, Set
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from ..agents.identity import digest_of
from ..agents.rosters import is_named, split_manners
from ..agents.user_agents import name_of
from ..core.errors import InputError
from ..core.files import natural_order, read_limited
from ..core.json_files import parse_json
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


class SeedSet(NamedTuple):
    name: str | None  # None for a single agent, which goes by its own name, and not by its setting's.
    agents: list[Any]
    repeats: dict[str, str]  # Each that is no further seed, and the one that counts for it.


def as_list(given: Any) -> list[Any]:
    if given is None:
        return []
    if isinstance(given, Set):
        return sorted(given, key=str)
    return list(given) if isinstance(given, Sequence | Iterator) and not isinstance(given, str) else [given]


def seed_set(given: Any) -> SeedSet:
    """A folder of runs stands for those runs. A single agent is taken as it is, even an unfinished run."""
    parts, repeats = as_list(given), dict[str, str]()
    agents = [agent for part in parts for agent in _runs_in(part, repeats) or [part]]
    if not 1 <= len(agents) <= MAX_SEEDS:
        raise InputError(f"a side of a comparison takes from 1 to {MAX_SEEDS} agents, not {len(agents):,}")
    if agents == parts[:1]:
        return SeedSet(None, agents, repeats)
    distinct: dict[object, Any] = {}
    for agent in agents:
        _check_finished(agent)
        key = digest_of(agent) if isinstance(agent, str | os.PathLike) else id(agent)
        if key in distinct:
            repeats[_name(agent)] = _name(distinct[key])
        distinct.setdefault(key, agent)
    name = _name(parts[0]) + f" and {len(distinct) - 1} more" * (len(parts) > 1)
    return SeedSet(name if len(distinct) > 1 else None, list(distinct.values()), repeats)


def is_finished(run: Path, steps: int, total_steps: int) -> bool:
    """Whether a run's training ended at `steps`: it used its budget, or a callback stopped it there."""
    from ..agents.checkpoints import RUN_DESCRIPTION  # It imports torch.

    about = parse_json(read_limited(run / RUN_DESCRIPTION), str(run / RUN_DESCRIPTION))
    return steps >= total_steps or (isinstance(about, dict) and about.get("stopped_at") == steps)


def without_unread_clip(config: dict[str, Any], default: float | None = None) -> dict[str, Any]:
    """Every run stores R-NaD's clip, whose default differs by release. That sets no other learner's runs apart."""
    algorithm, rnad = str(config.get("algorithm")), config.get("rnad")
    if algorithm == "rnad" or is_import_path(algorithm) or not isinstance(rnad, dict):
        return config
    return config | {"rnad": rnad | {"advantage_limit": default}}


def _name(agent: Any) -> str:
    return os.fspath(agent) if isinstance(agent, str | os.PathLike) else name_of(agent)


def _folder_of(agent: Any) -> tuple[Path | None, list[str]]:
    """The folder that an agent names, if any, and its manners."""
    if not isinstance(agent, str | os.PathLike):
        return None, []
    path, manners = split_manners(os.path.expanduser(agent))
    return Path(path) if os.path.isdir(path) and not (isinstance(agent, str) and is_named(path)) else None, manners


def _runs_in(agent: Any, repeats: dict[str, str]) -> list[str]:
    """One run for each seed in a folder of runs. The others are added to `repeats`."""
    folder, manners = _folder_of(agent)
    if folder is None:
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

    if folder.name == CHECKPOINTS or any((folder / name).exists() for name in (RUN_DESCRIPTION, DESCRIPTION)):
        return []
    runs = sorted((each.parent for each in folder.glob(f"*/{RUN_DESCRIPTION}")), key=natural_order)
    if not runs and (deeper := sorted(folder.glob(f"*/*/{RUN_DESCRIPTION}"))):
        raise InputError(f"{folder} holds settings, and not seeds: name one of them, such as {deeper[0].parents[1]}")
    configs = {run: _read_config(run / RUN_CONFIG) for run in runs[: MAX_SEEDS + 1]}
    _check_one_setting(configs)
    if len(runs) <= MAX_SEEDS:
        steps, kept = {run: read_description(find_checkpoint(run)).steps for run in runs}, dict[str, Path]()
        progress = {run: (is_finished(run, steps[run], configs[run]["total_steps"]), steps[run]) for run in runs}
        for run in sorted(runs, key=progress.__getitem__, reverse=True):
            if (first := kept.setdefault(str(configs[run].get("seed")), run)) != run:
                repeats[str(run)] = str(first)
        runs = [run for run in runs if run in kept.values()]
    return ["+".join([str(run), *manners]) for run in runs]


def _check_finished(agent: Any) -> None:
    """Refuse an unfinished run as a seed. A checkpoint that is named outright is the user's choice."""
    if (folder := _folder_of(agent)[0]) is None:
        return
    from ..agents.checkpoints import CHECKPOINTS, RUN_CONFIG, RUN_DESCRIPTION, find_checkpoint, read_description

    run = folder.parent if folder.name == CHECKPOINTS else folder
    if not (run / RUN_DESCRIPTION).exists():
        return
    latest = find_checkpoint(run)
    steps, total = read_description(latest).steps, _read_config(run / RUN_CONFIG)["total_steps"]
    if not is_finished(run, steps, total):
        raise InputError(
            f"{run} is unfinished, at {steps:,} of {total:,} steps, so it is not a seed of its setting. Finish it with "
            f"dasolus train --resume {shlex.quote(str(run))}, or list the other runs, with {latest} if it should count"
        )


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
