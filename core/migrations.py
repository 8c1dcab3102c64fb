"""The migration of old configs and sweep plans. Version 1 had the keys of `learner` under `ppo`.

It goes by the keys and not by `format_version`, which most files leave out.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from .config_files import key_in, place_of
from .errors import InputError, tidy_name
from .files import read_limited
from .user_code import is_import_path
from .yaml_files import Key, parse_yaml

CONFIG_VERSION = 2
_LEARNER_KEYS = (
    *("num_envs", "rollout_steps", "epochs", "minibatch_size", "learning_rate", "gamma", "gae_lambda"),
    *("value_weight", "belief_weight", "max_grad_norm", "average_rate", "stagger_steps", "discount_by"),
)
# What a stored run means by leaving out a key that did not yet exist.
_ADDED: dict[str, Any] = {"workers": 1, "moves_by": None, "reward_bonus": None, "callbacks": [], "game_mix": []}
_ADDED_TO_SECTIONS: dict[str, dict[str, Any]] = {
    "seats": {},
    "shaping": {"potential": None, "weight": 1.0},
    "learner": {"stagger_steps": 0, "discount_by": "decision"},
    "network": {"feature_set": 1, "gru_size": 0},
    "ppo": {
        "critic": "network",
        "critic_learning_rate": {"start": 3e-3, "end": 1e-5},
        "critic_epochs": 1,
        "critic_lambda": 0.75,
        "critic_margin": 0.0,
    },
    "expert": {
        "imitation": {"start": 0.0, "end": 0.0},
        "final_temperature": None,
        "lopsided_temperature": 1.0,
        "optimiser": "adam",
    },
}


def migrated(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return one file's values in today's layout, in each seat's section too."""
    result = _with_moved_keys(values)
    if isinstance(seats := result.get(key := key_in(result, "seats")), Mapping):
        result[key] = {name: _with_moved_keys(own) if isinstance(own, Mapping) else own for name, own in seats.items()}
    return result


def _with_moved_keys(values: Mapping[str, Any]) -> dict[str, Any]:
    ppo_key, learner_key = key_in(values, "ppo"), key_in(values, "learner")
    if not (old := _old_keys(values)) or not isinstance(values.get(learner_key), Mapping | None):
        return dict(values)
    ppo, learner = dict(values[ppo_key]), dict(values.get(learner_key) or {})
    for key in old:
        if key_in(learner, key) in learner:
            raise InputError(f"{place_of(key)}{key} is given under both ppo and learner: keep the second")
        moved = Key(key)
        moved.place, moved.written_under = getattr(key, "place", ""), "ppo"
        learner[moved] = ppo.pop(key)
    return {**values, ppo_key: ppo, learner_key: learner}


def _old_keys(values: Mapping[str, Any]) -> list[str]:
    ppo = values.get(key_in(values, "ppo"))
    return [key for key in ppo if tidy_name(key) in _LEARNER_KEYS] if isinstance(ppo, Mapping) else []


def refuse_old_keys(values: Mapping[str, Any]) -> None:
    """Refuse what no migration has seen, such as an override, if it has a key of version 1."""
    for key in map(tidy_name, _old_keys(values)):
        raise InputError(f"ppo.{key} is now learner.{key}: use that name")


def migrated_key(key: str) -> str:
    """Return a dotted key of a stored sweep plan under today's name."""
    parts = key.split(".")
    at = 2 * (tidy_name(parts[0]) == "seats")
    match [tidy_name(part) for part in parts[at : at + 2]]:
        case ["ppo", name] if name in _LEARNER_KEYS:
            parts[at] = "learner"
    return ".".join(parts)


def migrated_overrides(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield a stored plan's dotted keys and values, with each section that can hold an old key taken apart."""
    for key, value in values.items():
        match [tidy_name(part) for part in f"{prefix}{key}".split(".")]:
            case ["ppo"] | ["seats"] | ["seats", _] | ["seats", _, "ppo"] if value and isinstance(value, Mapping):
                yield from migrated_overrides(value, f"{prefix}{key}.")
            case _:
                yield migrated_key(f"{prefix}{key}"), value


def read_run_config(path: Path) -> dict[str, Any]:
    """Read a run's `config.yaml` as plain values, which do not depend on the release that wrote it."""
    stored = parse_yaml(read_limited(path), str(path))
    values = _ADDED | migrated(stored) if isinstance(stored, dict) else {}
    sections = {name: values.get(name, {}) for name in _ADDED_TO_SECTIONS}
    if not isinstance(values.get("total_steps"), int) or not all(isinstance(each, dict) for each in sections.values()):
        raise InputError(f"{path} is not the config of a run")
    values.pop("format_version", None)
    # Every run stores R-NaD's clip, whose default has changed. That must not set another built-in learner's runs apart.
    algorithm = str(values.get("algorithm"))
    if algorithm != "rnad" and not is_import_path(algorithm) and isinstance(values.get("rnad"), dict):
        values["rnad"]["advantage_limit"] = 100.0
    return values | {name: _ADDED_TO_SECTIONS[name] | section for name, section in sections.items()}
