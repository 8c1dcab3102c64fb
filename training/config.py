"""A whole training config, and reading one."""

import inspect
import math
import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import ConfigDict, TypeAdapter, ValidationInfo, field_validator, model_validator
from pydantic.fields import FieldInfo

from ..agents.networks import build_network, has_own_material_prior, takes_material_prior
from ..core.config_files import (
    Layer,
    Overrides,
    key_in,
    listed_overrides,
    merged,
    override_layer,
    read_layers,
    texts_in,
)
from ..core.errors import InputError, tidy_name
from ..core.extras import require
from ..core.files import MAX_FILE_BYTES, json_text, read_limited
from ..core.migrations import CONFIG_VERSION, migrated, refuse_old_keys
from ..core.rng import derive_seed
from ..core.settings import patched, read_as, read_fields
from ..core.user_code import import_object, refuse_code
from ..core.yaml_files import dump_yaml, parse_yaml
from ..envs.game import PLAYERS, without_replaced
from ..envs.registry import all_scenarios, read_option, refuse_game_code
from .algorithms import BUILT_IN, algorithm_name, learner_type
from .algorithms.expert_iteration.learner import ExpertSettings
from .algorithms.ppo import PPOSettings
from .algorithms.rnad import RNaDSettings
from .python_values import as_plain_values, settings_with_objects, with_objects
from .settings import FROZEN, RunSettings

_WITHOUT_CODE = "without code"  # A context in which no learner is looked up, and a user's section is kept as written.
# Limits that a huge number merely lifts, relative weights, and options that only a user's own code reads.
_OF_ANY_SIZE = ("learner.max_grad_norm", "rnad.logit_limit", "opponents", "network.options", "callbacks")
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


class Config(RunSettings):
    """A whole training config, validated and immutable, as `load_config` returns it.

    Each key of the config is an attribute, as in `config.total_steps` and `config.learner.gamma`. A user's learner adds
    its own section, as one more attribute. An agent that was given as an object appears as `NAME (object)`.

    Attributes:
        ppo: The settings of PPO.
        rnad: Those of R-NaD.
        expert: Those of expert iteration.
    """

    model_config = ConfigDict(extra="allow")

    ppo: PPOSettings = PPOSettings()
    rnad: RNaDSettings = RNaDSettings()
    expert: ExpertSettings = ExpertSettings()

    @field_validator("algorithm", mode="before")
    @classmethod
    def _known_algorithm(cls, given: Any, info: ValidationInfo) -> Any:
        if info.context == _WITHOUT_CODE and not callable(given):
            return tidy_name(given) if tidy_name(given) in BUILT_IN else given
        learner_type(name := algorithm_name(given))
        return name

    @field_validator("seats", mode="before")
    @classmethod
    def _read_seats(cls, given: Any) -> Any:
        given = patched(given, cls.model_fields["seats"])
        return {name: read_fields(cls, own) for name, own in given.items()} if isinstance(given, dict) else given

    @model_validator(mode="wrap")
    @classmethod
    def _with_the_learners_section(cls, values: Any, validate: Any, info: ValidationInfo) -> Any:
        if not isinstance(values, Mapping):
            return validate(values)
        refuse_old_keys(values)
        values, objects = as_plain_values(values)
        # Only a user's learner can say which further keys there may be.
        is_built_in = tidy_name(values.get(key_in(values, "algorithm"), "ppo")) in BUILT_IN
        own = {key: values[key] for key in values if not is_built_in and tidy_name(key) not in cls.model_fields}
        config = validate({key: value for key, value in values.items() if key not in own})
        if info.context == _WITHOUT_CODE:
            config.model_extra.update({tidy_name(key): read_as(Any, value) for key, value in own.items()})
        else:
            learner = learner_type(config.algorithm)
            if (section := learner.section) not in cls.model_fields:
                kind: Any = learner.settings_type
                given = patched(own.pop(key_in(own, section), None), FieldInfo.from_annotation(kind))
                config.model_extra.update(TypeAdapter(dict[str, kind]).validate_python({section: given or {}}))
            cls.refuse_unknown_keys(own, [*cls.model_fields, *config.model_extra])
            if config.seats and section == "expert":
                raise InputError(f"algorithm: {config.algorithm} learns from both seats' turns, so takes no seats")
        vars(config).update(_context=info.context, _objects=objects)
        return config

    @cached_property
    def _seats(self) -> list[Self]:
        if not self.seats:
            return []
        run, configs = self.as_stored(), []
        total_steps = math.ceil(self.total_steps / sum(not self.is_frozen(seat) for seat in range(2)))
        for seat, name in enumerate(self.seat_names):
            given = {key: value for key, value in self.seats.get(name, {}).items() if key != FROZEN}
            # Another network's options would mean nothing to this one.
            is_renamed = isinstance(network := given.get("network"), Mapping) and key_in(network, "name") in network
            values = merged(run | {"network": run["network"] | {"options": {}}} if is_renamed else run, given)
            values |= {"seats": {}, "seat": PLAYERS[seat], "seed": derive_seed(self.seed, "seat", seat)}
            own = self.parse(values | {"total_steps": total_steps}, f"seats.{name}", vars(self)["_context"])
            vars(own)["_objects"] = self._objects
            configs.append(own)
            if self.is_frozen(seat) and own.start_from is None:
                advice = "For a scripted player, use opponents"
                raise InputError(f"seats.{name} is frozen, so it needs start_from. {advice}")
            if self.is_frozen(seat) and (unread := given.keys() - {"start_from"}):
                fault = f"its {min(unread)} cannot act: remove it"
                raise InputError(f"seats.{name} is frozen and plays as its start_from does, so {fault}")
            for key in ("num_envs", "rollout_steps"):
                if getattr(own.learner, key) != getattr(self.learner, key):
                    raise InputError(f"the seats share the steps equally, so {name} cannot have its own learner.{key}")
        return configs

    def seat_settings(self) -> list[Self]:
        return list(self._seats)

    def learning_settings(self) -> list[Self]:
        """Return the config of each learner that the run trains."""
        return [own for seat, own in enumerate(self.seat_settings()) if not self.is_frozen(seat)] or [self]

    @cached_property
    def _layers(self) -> list[Layer]:
        """The files and overrides that it was made from, which `load_config` records."""
        return [Layer(values := self._as_given(), values)]

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Return a copy.

        Args:
            update: New values, by top-level key. They are not validated.
            deep: Whether to copy nested values too.
        """
        copy = super().model_copy(update=update, deep=deep)
        for outdated in ("_layers", "_seats") if update else ():
            vars(copy).pop(outdated, None)
        return copy

    def as_stored(self) -> dict[str, Any]:
        """Return every value spelled out, so that later changes of defaults cannot alter a stored run."""
        values = self._dumped()
        values["game_options"] = self.make_game().stored_option_values()
        values["evaluation"]["against"] = list(self.evaluation_opponents)
        return values

    def resolved(self) -> dict[str, Any]:
        """Return the same as `as_stored`."""
        return self.as_stored()

    def as_yaml(self) -> str:
        """Return the text of a run's `config.yaml`."""
        return dump_yaml({"format_version": CONFIG_VERSION, **self.as_stored()})

    def _as_given(self) -> dict[str, Any]:
        """Return its values with its agent objects among them, and any that `model_copy` has put there."""
        own = {key: getattr(self, key) for key in ("opponents", "start_from", "moves_by", "seats")}
        values = self._dumped(exclude={*own, "evaluation"}) | own | {"evaluation": dict(self.evaluation)}
        return with_objects(values, self._objects)

    def _dumped(self, exclude: set[str] | None = None) -> dict[str, Any]:
        try:
            return self.model_dump(mode="json", exclude=exclude)
        except (ValueError, TypeError) as error:
            kinds = "text, numbers, truth values, lists and mappings"
            raise InputError(f"a config can hold only {kinds}: {error}") from None

    def check_storable(self) -> None:
        """Refuse a config that would be over the limits on input once stored, or would then mean something else."""
        stored, text = self.as_stored(), self.as_yaml()
        try:
            # A checkpoint holds the network's options as JSON.
            if max(len(json_text(stored)), len(text.encode())) > MAX_FILE_BYTES:
                raise InputError(f"it is larger than the limit of {MAX_FILE_BYTES:,} bytes")
            values = parse_yaml(text, "its config.yaml", keep_spelling=True)
            spelled_out: Any = {"game_options": True, "evaluation": {"against"}}
            ours, theirs = (each.model_dump(exclude=spelled_out) for each in (self, load_config(values)))
            if changed := [key for key in ours if ours[key] != theirs[key]]:
                raise InputError(f"{changed[0]} would change")
        except InputError as error:
            raise InputError(f"the run could not be resumed from this config once it is stored: {error}") from None

    def settings_with_objects(self) -> dict[str, Any]:
        """Return the overrides that give its agent objects to `resume`."""
        return settings_with_objects(self._as_given())

    def check_objects(self) -> None:
        """Refuse a config that has the name of an agent object without the object, as a stored one does."""
        if not self._objects and (settings := settings_with_objects(self.as_stored())):
            raise InputError(
                "the config names agents that were given as objects, which cannot be stored. Give all of these "
                f"settings again as overrides in Python, with each object in place of its name: {settings}. "
                "Resuming also needs same_agents=True"
            )

    def check_new_run(self, takes_objects: bool = False) -> None:
        """Check what a run needs in order to start, but a stored one does not in order to open."""
        self.check_objects()
        if self._objects and not takes_objects:
            raise InputError(
                f"these runs start from their stored configs, which cannot hold {next(iter(self._objects))}: "
                "give a name, a path or package.module:factory in its place, or call train for each run"
            )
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
    source: Config | str | os.PathLike[str] | Mapping[str, Any], overrides: Overrides = (), trust_code: bool = False
) -> Config:
    """Read and validate a training config.

    Args:
        source: A shipped name, a YAML file, a mapping or a `Config`. A mapping may have `extends`, as a file may.
        overrides: A dict such as `{"ppo.clip": 0.1}`, or `KEY=VALUE` strings such as `"ppo.clip=0.1"`.
        trust_code: Allow import paths that a file stores. Those in a mapping or an override need no consent.
    """
    overrides = listed_overrides(overrides)
    if isinstance(source, Config):
        layers, files = [*source._layers, override_layer(source._as_given(), overrides, _without_replaced)], []
    else:
        layers = _read_layers(source, overrides)
        files = [] if trust_code else [layer.file for layer in layers if layer.file]
    values, name = layers[-1].values, os.fspath(source) if isinstance(source, str | os.PathLike) else "config"

    def ask_consent(names: list[str]) -> None:
        if files:
            typed = [*overrides, *(texts_in(source) if isinstance(source, Mapping) else ())]
            refuse_code(names, str(files[-1]), typed)

    ask_consent(_names_under(values, "game", "algorithm"))  # Parsing imports these.
    config = Config.parse(values, name)
    ask_consent(config.named_code)  # This parses the seats' configs too, which checks them.
    for own in config.learning_settings():
        try:
            learner_type(own.algorithm).check_config(own)
        except ValueError as error:
            seat = f"seats.{own.seat_names[PLAYERS.index(own.seat)]}: " if config.seats else ""
            raise InputError(f"{name}: {seat}{error}") from error
    vars(config)["_layers"] = layers
    return config


def read_without_code(path: os.PathLike[str], overrides: Iterable[str] = (), trust_code: bool = False) -> Config:
    """Read a config to look at, and not to train. Of the code that it names, it needs only the game."""
    values = _read_layers(path, list(overrides))[-1].values
    return parse_without_code(values, os.fspath(path), trust_code)


def _read_layers(source: object, overrides: list[str]) -> list[Layer]:
    return read_layers(source, overrides, CONFIG_VERSION, migrate=migrated, prune=_without_replaced)


def _without_replaced(values: Mapping[str, Any], layer: Mapping[str, Any]) -> Mapping[str, Any]:
    """Drop the options, in the mix too, that a scenario replaces if the next layer names one."""
    if not isinstance(changes := layer.get(key_in(layer, "game_options")), Mapping):
        return values

    def pruned(section: Any, name: str) -> Any:
        if not isinstance(section, Mapping) or not isinstance(section.get(key := key_in(section, name)), Mapping):
            return section
        return {**section, key: without_replaced(section[key], changes, all_scenarios())}

    if isinstance(mix := values.get(key := key_in(values, "game_mix")), list | tuple):
        values = {**values, key: [pruned(entry, "options") for entry in mix]}
    return dict(pruned(values, "game_options"))


def parse_without_code(values: Mapping[str, Any], source: str, trust_code: bool = False) -> Config:
    """Validate a config's values without importing the code that they name, except the game's."""
    if not trust_code:
        refuse_game_code(_names_under(values, "game"), source)
    config = Config.parse(values, source, _WITHOUT_CODE)
    config.seat_settings()  # Parsing them checks them.
    return config


def _names_under(values: Mapping[str, Any], *keys: str) -> list[str]:
    return [value for key, value in values.items() if tidy_name(key) in keys and isinstance(value, str)]


def as_trained(config: Config, path: Path) -> Config:
    """Return the config of the run stored at `path`. In version 1, only a network that added a prior itself had one."""
    is_old = config.network.material_prior and parse_yaml(read_limited(path), str(path)).get("format_version") == 1
    if is_old and not has_own_material_prior(build_network(config.make_game(), config.network)):
        return config.model_copy(update={"network": config.network.model_copy(update={"material_prior": 0.0})})
    return config


def plain_value(key: str, given: Any) -> Any:
    """Read a value that was parsed with its spelling as the setting of that dotted key would."""
    wanted: Any = Config
    names = [tidy_name(name) for name in key.split(".")]
    if names == ["game_options"] and isinstance(given, dict):
        return {name: read_option(name, value) for name, value in given.items()}
    if names[0] == "game_options":
        return read_option(names[-1], given)
    for name in names[2:] if names[0] == "seats" else names:
        field = getattr(wanted, "model_fields", {}).get(name)
        wanted = field.annotation if field else Any
    return read_fields(wanted, given)


def check_range(value: Any, path: str = "", largest: float = _LARGEST_FLOAT32) -> None:
    """Refuse a number in a stored config that a network's 32-bit floats, or else JSON, cannot hold."""
    largest = math.inf if path in _OF_ANY_SIZE else largest
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            check_range(inner, f"{path}.{key}" if path else str(key), largest)
    elif isinstance(value, float) and not math.isfinite(value):
        raise InputError(f"{path} must be a finite number, not {value}")
    elif isinstance(value, float) and abs(value) > largest:
        raise InputError(f"{path} must be at most {largest:.2g} in size, the most that float32 holds, not {value:g}")
