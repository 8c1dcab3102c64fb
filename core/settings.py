"""Named values that are validated as a whole, with errors that give each fault's key and line."""

import reprlib
from collections.abc import Collection, Iterable, Mapping
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, field_validator, model_validator
from pydantic.fields import FieldInfo

from .checks import is_whole, tidy_name, unknown, whole_between
from .errors import InputError
from .unquoted import read_as

_MOST_FAULTS_SHOWN = 5


class Key(str):
    """A key that was read from a file. An error about its value can then name the line."""

    place = ""
    written_under = ""  # Its section as the user spelled it, if it has since been moved to another.


class _PlacedError(InputError):
    """Its message begins with a file and a line."""


class _UnknownKeyError(InputError):
    key: object


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"must be a number, not {value}")
    if isinstance(value, str):  # In quotes, or with a leading zero.
        for parse in (int, float):
            try:
                return parse(value)
            except ValueError:
                continue
    return value.item() if isinstance(value, np.generic) else value


def between(low: int, high: int) -> BeforeValidator:
    """Validator for a whole number, whose error gives both ends of the range."""

    def check(value: Any) -> int:
        number = _number(value)
        if isinstance(number, float) and number.is_integer():
            number = int(number)
        return whole_between("it", number, low, high)

    return BeforeValidator(check)


AnyCase = BeforeValidator(tidy_name)
Real = Annotated[float, BeforeValidator(_number)]
Seed = Annotated[int, between(0, 2**64 - 1)]


class Settings(BaseModel):
    """Immutable named values, validated as a whole. Subclass it for a learner's own section of the config.

    It is a pydantic model that refuses unknown keys, and reads keys in any letter case.
    """

    # By default, a dump would turn an infinity among free-form options into None.
    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, ser_json_inf_nan="constants", defer_build=True, validate_default=True
    )

    @field_validator("*", mode="before")
    @classmethod
    def _read_unquoted(cls, given: Any, info: Any) -> Any:
        return read_as(cls.model_fields[info.field_name].annotation, given)

    @model_validator(mode="before")
    @classmethod
    def _tidy_keys(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        fields, tidied = cls.model_fields, {}
        cls.refuse_unknown_keys(values, fields)
        for key, value in values.items():
            name = key if key in fields else tidy_name(key)
            # A section whose lines are all commented out reads as None.
            if value is not None or not _is_section(fields[name]):
                tidied[name] = value
        return tidied

    @staticmethod
    def refuse_unknown_keys(keys: Iterable[Any], allowed: Collection[str]) -> None:
        for key in keys:
            if key not in allowed and tidy_name(key) not in allowed:
                error = _UnknownKeyError(str(unknown("key", key, allowed)))
                error.key = key
                raise error

    @classmethod
    def parse(cls, values: object, source: str, context: Any = None) -> Self:
        """Validate some values, and return them as an instance.

        Args:
            values: A mapping of keys to values.
            source: What the error calls them, unless they came from a file, whose line it then names.
            context: For pydantic's validators.

        Raises:
            InputError: It lists the faults, each with its key.
        """
        try:
            return cls.model_validate(values, context=context)
        except ValidationError as error:
            faults = error.errors()
        parts, places = list[str](), list[str]()
        for fault in faults[:_MOST_FAULTS_SHOWN]:
            place, path = _locate(fault, values)
            places.append(place or source)
            is_placed = not path and isinstance(fault.get("ctx", {}).get("error"), _PlacedError)
            prefix = "" if is_placed or places[-2:-1] == places[-1:] else f"{places[-1]}: "
            parts.append(prefix + (f"{path}: " if path else "") + _explain(fault))
        if len(faults) > _MOST_FAULTS_SHOWN:
            parts.append(f"and {len(faults) - _MOST_FAULTS_SHOWN:,} more")
        cause = faults[0].get("ctx", {}).get("error")  # It may come from a user's code, whose frames are wanted.
        raise (InputError if places[0] == source else _PlacedError)("; ".join(parts)) from cause


def _is_section(field: FieldInfo) -> bool:
    return field.default_factory is dict or (isinstance(field.default, Settings) and not field.metadata)


def _locate(fault: Mapping[str, Any], values: Any) -> tuple[str, str]:
    """Where the innermost key on the way to a fault was written, if it came from a file, and the fault's path."""
    error, place, path = fault.get("ctx", {}).get("error"), "", list(map(str, fault["loc"]))
    for depth, part in enumerate((*fault["loc"], *([error.key] if isinstance(error, _UnknownKeyError) else []))):
        if isinstance(values, list) and is_whole(part) and part < len(values):
            values = values[part]
        elif isinstance(values, Mapping) and (found := [each for each in values if tidy_name(each) == tidy_name(part)]):
            key, values = found[-1], values[found[-1]]
            place = key.place if isinstance(key, Key) else ""
            if isinstance(key, Key) and key.written_under:
                path[depth - 1] = key.written_under
        else:
            break
    return place, ".".join(path)


def _explain(fault: Mapping[str, Any]) -> str:
    if fault["type"] == "value_error":
        return str(fault["ctx"]["error"])
    if fault["type"] == "missing":
        return "is required"
    if fault["type"] == "model_type":
        return f"must be a mapping of keys to values, not {reprlib.repr(fault['input'])}"
    return f"{fault['msg'].replace('Input should', 'must')}, not {reprlib.repr(fault['input'])}"
