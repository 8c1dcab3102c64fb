"""Version 1 of configs. It had the keys of `learner` under `ppo`, where files, overrides and programs still may."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from ..agents.networks import build_network, has_own_material_prior
from ..core.checks import tidy_name
from ..core.config_files import key_in, with_overrides
from ..core.errors import InputError
from ..core.files import read_limited
from ..core.settings import Key, Settings
from ..core.yaml_files import parse_yaml
from .algorithms.ppo import PPOSettings
from .settings import LearnerSettings, RunSettings

SHARED_KEYS = frozenset(LearnerSettings.model_fields)
AnyConfig = TypeVar("AnyConfig", bound=RunSettings)


class PPOSection(PPOSettings, LearnerSettings):
    """`config.ppo`, which also shows the values of `config.learner`."""


def upgraded(values: Mapping[str, Any], is_override: bool = False) -> dict[str, Any]:
    """The values with any shared keys moved from `ppo` to `learner`, in each seat's section too.

    A key under both is refused, unless an override has just put it under `ppo`.
    """
    values, seats_key = dict(values), key_in(values, "seats")
    if isinstance(seats := values.get(seats_key), Mapping):
        values[seats_key] = {
            name: upgraded(own, is_override) if isinstance(own, Mapping) else own for name, own in seats.items()
        }
    ppo_key, learner_key = key_in(values, "ppo"), key_in(values, "learner")
    ppo, learner = values.get(ppo_key), values.get(learner_key) or {}
    learner = dict(learner) if isinstance(learner, Settings) else learner
    if isinstance(ppo, Settings) and isinstance(learner, Mapping):  # It repeats what `learner` holds.
        ppo = {key: value for key, value in ppo if key not in learner or learner[key] != value}
    if not isinstance(ppo, Mapping) or not isinstance(learner, Mapping):
        return values
    moved: dict[str, Any] = {}
    for key in (key for key in ppo if tidy_name(key) in SHARED_KEYS):
        placed = Key(key)
        placed.place, placed.written_under = getattr(key, "place", ""), "ppo"
        if key_in(learner, key) in learner and not is_override:
            place = f"{placed.place}: " if placed.place else ""
            raise InputError(f"{place}{key} is given under both ppo and learner: keep the second")
        moved[placed] = ppo[key]
    if not moved:
        return values
    own = {key: value for key, value in ppo.items() if key not in moved}
    kept = {key: value for key, value in learner.items() if key_in(moved, key) not in moved}
    return {**values, ppo_key: own, learner_key: kept | moved}


def as_trained(config: AnyConfig, path: Path) -> AnyConfig:
    """The config of the run stored at `path`. In version 1, only a network that added the prior itself had one."""
    is_old = config.network.material_prior and parse_yaml(read_limited(path), str(path)).get("format_version") == 1
    if is_old and not has_own_material_prior(build_network(config.make_game(), config.network)):
        return config.model_copy(update={"network": config.network.model_copy(update={"material_prior": 0.0})})
    return config


def with_released_keys(values: Mapping[str, Any]) -> dict[str, Any]:
    """Dotted keys as version 1 spelled them."""
    return {re.sub(r"^learner\.", "ppo.", key): value for key, value in values.items()}


def with_upgraded_overrides(values: Mapping[str, Any], overrides: list[str]) -> dict[str, Any]:
    """Apply overrides to upgraded values. A shared key under `ppo` acts as it does under `learner`."""
    upgraded(with_overrides({}, overrides))  # Refuses a key that is given under both.
    result = dict(values)
    for override in overrides:
        path, _, text = override.partition("=")
        keys = path.split(".")
        depth = 2 * (tidy_name(keys[0]) == "seats")
        match [tidy_name(key) for key in keys[depth : depth + 2]]:
            case ["ppo", key] if key in SHARED_KEYS:
                override = f"{'.'.join([*keys[:depth], 'learner', *keys[depth + 1 :]])}={text}"
        result = upgraded(with_overrides(result, [override]), is_override=True)
    return result
