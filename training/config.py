"""A whole training config, and reading one."""

import inspect
import math
import os
import reprlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, Self

from pydantic import ConfigDict, Field, TypeAdapter, ValidationInfo, field_validator, model_validator

from ..agents.networks import takes_material_prior
from ..core.checks import tidy_name
from ..core.config_files import find_config, key_in, listed_overrides, merged, read_config
from ..core.errors import InputError
from ..core.extras import require
from ..core.files import MAX_FILE_BYTES
from ..core.json_files import json_text
from ..core.rng import derive_seed
from ..core.settings import Settings
from ..core.unquoted import read_as
from ..core.user_code import import_object, import_path_of, refuse_code
from ..core.yaml_files import dump_yaml, parse_yaml
from ..envs.catalogue import GAMES
from ..envs.game import PLAYERS
from .algorithms import BUILT_IN, algorithm_name, learner_type
from .algorithms.expert_iteration.settings import ExpertSettings
from .algorithms.expert_iteration.stages import ExpertLearner
from .algorithms.rnad import RNaDSettings
from .config_v1 import SHARED_KEYS, PPOSection, upgraded, with_upgraded_overrides
from .number_range import check_range
from .seat_settings import seat_values
from .settings import LearnerSettings, RunSettings

FORMAT_VERSION = 2
_WITHOUT_CODE = "without code"  # A context in which no learner is looked up, and a user's section is kept as written.


class Config(RunSettings):
    """A whole training config, validated and immutable, as `load_config` returns it.

    Each key of the config is an attribute, as in `config.total_steps` and `config.learner.gamma`. A user's learner adds
    its own section, as one more attribute.

    Attributes:
        learner: The settings that the algorithms share. Dumps have its keys under `ppo`.
        ppo: The settings of PPO.
        rnad: Those of R-NaD.
        expert: Those of expert iteration.
    """

    model_config = ConfigDict(extra="allow")

    learner: LearnerSettings = Field(LearnerSettings(), exclude=True)
    ppo: PPOSection = PPOSection()
    rnad: RNaDSettings = RNaDSettings()
    expert: ExpertSettings = ExpertSettings()

    @field_validator("algorithm", mode="before")
    @classmethod
    def _known_algorithm(cls, given: Any, info: ValidationInfo) -> Any:
        if info.context == _WITHOUT_CODE and not callable(given):
            return tidy_name(given) if tidy_name(given) in BUILT_IN else given
        learner_type(name := algorithm_name(given))
        return name

    @model_validator(mode="wrap")
    @classmethod
    def _with_the_learners_section(cls, values: Any, validate: Any, info: ValidationInfo) -> Any:
        if not isinstance(values, Mapping):
            return validate(values)
        values = upgraded(values)
        algorithm = values.get(key_in(values, "algorithm"), "ppo")
        # Only a user's learner can say which further keys there may be.
        further = [key for key in values if tidy_name(key) not in cls.model_fields]
        own = {} if tidy_name(algorithm) in BUILT_IN else {key: values.pop(key) for key in further}
        config = validate(values)
        vars(config)["ppo"] = config.ppo.model_copy(update=dict(config.learner))
        if info.context == _WITHOUT_CODE:
            config.model_extra.update({tidy_name(key): read_as(Any, value) for key, value in own.items()})
            return config
        learner = learner_type(config.algorithm)
        if learner.section not in cls.model_fields:
            given = {learner.section: own.pop(key_in(own, learner.section), None) or {}}
            config.model_extra.update(TypeAdapter(dict[str, learner.settings_type]).validate_python(given))  # type: ignore[name-defined]
        cls.refuse_unknown_keys(own, [*cls.model_fields, *config.model_extra])
        if config.seats and issubclass(learner, ExpertLearner):
            raise InputError(f"algorithm: {config.algorithm} learns from the turns of both seats, so takes no seats")
        for seat, settings in enumerate(config.seat_settings()):  # Parsing them has checked each.
            config._check_seat(seat, settings)
        if not config.seats:
            learner.check_config(config)
        return config

    def seat_settings(self, import_code: bool = True) -> list[Self]:
        if not self.seats:
            return []
        run, names, configs = self.as_stored(), GAMES[self.game].seat_names, []
        learning = sum(not self.is_frozen(seat) for seat in range(2))
        for seat, name in enumerate(names):
            values = seat_values(run, self.seats.get(name, {}))
            values |= {"seat": PLAYERS[seat], "seed": derive_seed(self.seed, "seat", seat)}
            values["total_steps"] = math.ceil(self.total_steps / learning)
            is_checked = import_code and not self.is_frozen(seat)
            configs.append(self.parse(values, f"seats.{name}", None if is_checked else _WITHOUT_CODE))
        return configs

    def learning_settings(self) -> list[Self]:
        """Those of each learner that the run trains."""
        return [own for seat, own in enumerate(self.seat_settings()) if not self.is_frozen(seat)] or [self]

    def _check_seat(self, seat: int, own: Self) -> None:
        name = GAMES[self.game].seat_names[seat]
        if self.is_frozen(seat) and own.start_from is None:
            raise InputError(f"seats.{name} is frozen, so it needs start_from. For a scripted player, use opponents")
        if self.is_frozen(seat) and (unread := self.seats[name].keys() - {"frozen", "start_from"}):
            raise InputError(
                f"seats.{name} is frozen and plays as its start_from does, so its {min(unread)} cannot act: remove it"
            )
        for key in ("num_envs", "rollout_steps"):
            if getattr(own.learner, key) != getattr(self.learner, key):
                raise InputError(
                    f"the seats share the run's steps equally, so {name} cannot have its own learner.{key}"
                )

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Return a copy, and keep `ppo` and `learner` in agreement, whichever of them is replaced.

        Args:
            update: New values, by top-level key. They are not validated.
            deep: Whether to copy nested values too.
        """
        changes = dict(update or {})
        if "learner" in changes:
            changes["ppo"] = changes.get("ppo", self.ppo).model_copy(update=dict(changes["learner"]))
        elif "ppo" in changes:
            changes["learner"] = LearnerSettings(**{key: getattr(changes["ppo"], key) for key in SHARED_KEYS})
        return super().model_copy(update=changes, deep=deep)

    def resolved(self) -> dict[str, Any]:
        """Return every value spelled out, in the layout of version 1."""
        values = _dumped(self)
        values["game_options"] = self.make_game().all_option_values()
        values["evaluation"]["against"] = list(self.evaluation_opponents)
        return values

    def as_stored(self) -> dict[str, Any]:
        """Return `resolved` in today's layout, so that later changes of defaults cannot alter a stored run."""
        values = upgraded(self.resolved())
        return values | {"learner": {str(key): value for key, value in values["learner"].items()}}

    def as_yaml(self) -> str:
        """Return the text of a run's `config.yaml`."""
        return dump_yaml({"format_version": FORMAT_VERSION, **self.as_stored()})

    def check_storable(self) -> None:
        """Resuming needs the stored config to be within the limits on input, and to mean the same."""
        stored = self.as_stored()
        try:
            # A checkpoint holds the network's options as JSON.
            if len(json_text(stored)) > MAX_FILE_BYTES or len((text := self.as_yaml()).encode()) > MAX_FILE_BYTES:
                raise InputError(f"it is larger than the limit of {MAX_FILE_BYTES:,} bytes")
            values = parse_yaml(text, "its config.yaml", keep_spelling=True)
            del values["format_version"]
            spelled_out: Any = {"game_options": True, "evaluation": {"against"}}
            ours, theirs = (each.model_dump(exclude=spelled_out) for each in (self, load_config(values)))
            if changed := [key for key in ours if ours[key] != theirs[key]]:
                raise InputError(f"{changed[0]} would change")
        except InputError as error:
            raise InputError(f"the run could not be resumed from this config once it is stored: {error}") from None

    def check_new_run(self) -> None:
        """What a run needs in order to start, but a stored one does not in order to open."""
        check_range(self.as_stored())
        self.check_storable()
        for network in [own.network for own in self.learning_settings()]:
            if network.material_prior and not takes_material_prior(self.make_game(), network):
                raise InputError(
                    f"network.material_prior cannot act on the network {network.name} in {self.game}: set it to 0"
                )
        for module, extra in learner_type(self.algorithm).required_extras.items():
            require(module, extra)
        for path in self.named_hooks:
            import_object(path)
        for callback in self.callbacks:
            try:
                inspect.signature(import_object(callback.name)).bind(**callback.options)
            except TypeError as error:
                raise InputError(f"the options of the callback {callback.name} do not fit it: {error}") from None


def load_config(
    source: str | os.PathLike[str] | Mapping[str, Any], overrides: Iterable[str] = (), trust_code: bool = False
) -> Config:
    """Read and validate a training config.

    Args:
        source: A shipped name, a YAML file or a mapping. A mapping may have `extends`, as a file may.
        overrides: `KEY=VALUE` strings, such as `"ppo.clip=0.1"`.
        trust_code: Allow import paths that a file stores. Those in a mapping or an override need no consent.
    """
    overrides = listed_overrides(overrides)
    if isinstance(source, Mapping):
        own, name = upgraded(source), "config"
        file = own.pop(key_in(own, "extends"), None)
        values = own if file is None else merged(_read(file), own)
    else:
        own, file, values, name = {}, source, _read(source), os.fspath(source)
    values = _spelled_out(values)
    overridden = with_upgraded_overrides(values, overrides)
    if file is not None and not trust_code:
        refuse_code(named_code_in(overridden, name), os.fspath(file), [*overrides, *_texts_in(own)])
    with suppress(InputError):  # Only now may a user's learner be imported, to spell its section out too.
        learner = learner_type(algorithm_name(overridden.get(key_in(overridden, "algorithm"), "ppo")))
        if learner.settings_type and learner.section not in Config.model_fields:
            key = key_in(values, learner.section)
            values[key] = _dumped(learner.settings_type.parse(values.get(key) or {}, name))
    return Config.parse(with_upgraded_overrides(values, overrides), name)


def plain_value(key: str, given: Any) -> Any:
    """A value that was parsed with its spelling, as the setting of that dotted key reads it."""
    wanted: Any = Config
    for name in map(tidy_name, key.split(".")):
        if wanted is Config and name == "game_options":
            return read_as(int, given)  # Every number among them is whole.
        field = getattr(wanted, "model_fields", {}).get(name)
        wanted = field.annotation if field else Any
    if hasattr(wanted, "model_fields") and isinstance(given, dict):
        return {name: plain_value(f"{key}.{name}", value) for name, value in given.items()}
    return read_as(Any, read_as(wanted, given))


def named_code_in(values: Mapping[str, Any], source: str = "config") -> list[str]:
    """Found without importing any of it."""
    return Config.parse(values, source, _WITHOUT_CODE).named_code


def read_without_code(path: os.PathLike[str], overrides: Iterable[str] = ()) -> Config:
    """A config to look at, and not to train. It needs neither the learner's code nor consent."""
    return Config.parse(with_upgraded_overrides(_read(path), list(overrides)), os.fspath(path), _WITHOUT_CODE)


def _read(source: str | os.PathLike[str]) -> dict[str, Any]:
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"name a config by a shipped name or the path of a YAML file, not {reprlib.repr(source)}")
    return read_config(find_config(source), FORMAT_VERSION, upgrade=upgraded)


def _texts_in(value: Any) -> list[str]:
    """Every key and value as text, with a class or a function as its import path."""
    if isinstance(value, Mapping | list | tuple):
        return [text for each in (value.items() if isinstance(value, Mapping) else value) for text in _texts_in(each)]
    with suppress(InputError):  # What is registered by name need have no import path.
        return [str(import_path_of(value))]
    return []


def _dumped(settings: Settings, include: set[str] | None = None) -> dict[str, Any]:
    try:
        return settings.model_dump(mode="json", include=include)
    except (ValueError, TypeError) as error:
        raise InputError(f"a config can hold only text, numbers, truth values, lists and mappings: {error}") from None


def _spelled_out(values: dict[str, Any]) -> dict[str, Any]:
    """Shorthand and defaults are spelled out where possible, so that an override can reach inside them."""
    with suppress(InputError):
        config = Config.parse(values, "", _WITHOUT_CODE)
        spelled_out = upgraded(_dumped(config, set(Config.model_fields)))
        # These are still to be checked, so they keep their lines.
        unchecked = [key for key in values if tidy_name(key) == "algorithm" or tidy_name(key) not in spelled_out]
        return merged(spelled_out, {key: values[key] for key in unchecked})
    return values
