"""Version 1 of configs. It had the keys of `learner` under `ppo`, where files, overrides and programs still may."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from ..agents.networks import build_network, has_own_material_prior
from ..core.checks import tidy_name
from ..core.config_files import key_in, merged, with_overrides
from ..core.errors import InputError
from ..core.files import read_limited
from ..core.settings import Key, Settings
from ..core.yaml_files import parse_yaml
from .algorithms.ppo import PPOSettings
from .settings import LearnerSettings, RunSettings

SHARED_KEYS = frozenset(LearnerSettings.model_fields)
_KEYS_OF_VERSION_1 = SHARED_KEYS - {"discount_by", "stagger_steps"}
AnyConfig = TypeVar("AnyConfig", bound=RunSettings)


class PPOSection(PPOSettings, LearnerSettings):
    """`config.ppo`, which also shows the values of `config.learner`."""


def upgraded(values: Mapping[str, Any]) -> dict[str, Any]:
    """The values with any shared keys moved from `ppo` to `learner`."""
    ppo_key, learner_key = key_in(values, "ppo"), key_in(values, "learner")
    ppo, learner = values.get(ppo_key), values.get(learner_key) or {}
    if isinstance(ppo, Settings) and not learner:
        ppo = dict(ppo)
    learner = dict(learner) if isinstance(learner, Settings) else learner
    if not isinstance(ppo, Mapping) or not isinstance(learner, Mapping):
        return dict(values)
    moved: dict[str, Any] = {}
    for key in (key for key in ppo if tidy_name(key) in SHARED_KEYS):
        placed = Key(key)
        placed.place, placed.written_under = getattr(key, "place", ""), "ppo"
        if placed.place and key_in(learner, key) in learner:
            raise InputError(f"{placed.place}: {key} is given under both ppo and learner: keep the second")
        moved[placed] = ppo[key]
    if not moved:
        return dict(values)
    own = {key: value for key, value in ppo.items() if key not in moved}
    # A program may have dumped a config in one layout, and set a key in the other.
    is_dump = {tidy_name(key) for key in moved} >= _KEYS_OF_VERSION_1
    shared = merged(moved, learner) if is_dump else merged(learner, moved)
    return {**values, ppo_key: own, learner_key: shared}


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
    """`ppo={...}` replaces the shared keys too, as it did, unless `learner` is among the overrides."""
    paths = [[tidy_name(key) for key in override.partition("=")[0].split(".")] for override in overrides]
    result = dict(values)
    for override, path in zip(overrides, paths, strict=True):
        if path == ["ppo"] and all(each[0] != "learner" for each in paths):
            result.pop(key_in(result, "learner"), None)
        result = upgraded(with_overrides(result, [override]))
    return result
