"""Named values that are validated as a whole, with errors that give each fault's key and line."""

import re
import reprlib
from collections.abc import Collection, Iterable, Mapping
from pathlib import PurePath
from types import UnionType
from typing import Annotated, Any, Literal, Self, Union, get_args, get_origin

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic.fields import FieldInfo

from .config_files import Patch, deeper
from .errors import InputError, is_whole, tidy_name, unknown, whole_between
from .yaml_files import Key, Unquoted

_MOST_FAULTS_SHOWN = 5
_AMBIGUOUS = re.compile(r"\s*[-+]?0*[1-9][\d_]*\.\d{3}\s*")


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


def read_whole(what: str, given: Any, low: int, high: int) -> int:
    """Read a whole number in a range as any setting's is read, so that "2" and 2.0 will do."""
    number = _number(given)
    return whole_between(what, int(number) if isinstance(number, float) and number.is_integer() else number, low, high)


def between(low: int, high: int) -> BeforeValidator:
    """Validator for a whole number, whose error gives both ends of the range."""
    return BeforeValidator(lambda value: read_whole("it", value, low, high))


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
    def _read_by_type(cls, given: Any, info: Any) -> Any:
        field = cls.model_fields[info.field_name]
        return read_as(field.annotation, patched(given, field))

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
            prefix = "" if places[-2:-1] == places[-1:] else f"{places[-1]}: "
            parts.append(prefix + (f"{path}: " if path else "") + _explain(fault))
        if len(faults) > _MOST_FAULTS_SHOWN:
            parts.append(f"and {len(faults) - _MOST_FAULTS_SHOWN:,} more")
        cause = faults[0].get("ctx", {}).get("error")  # It may come from a user's code, whose frames are wanted.
        raise InputError("; ".join(parts)) from cause


def _is_section(field: FieldInfo) -> bool:
    return field.default_factory is dict or (isinstance(field.default, Settings) and not field.metadata)


def _locate(fault: Mapping[str, Any], values: Any) -> tuple[str, str]:
    """Return the file and line, if any, of the innermost key on the way to a fault, and the fault's path."""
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


def patched(given: Any, field: FieldInfo) -> Any:
    """Apply a `Patch` to its base, or to the field's default, as the field's type spells that out."""
    if not isinstance(given, Patch):
        return given
    if given.base is None and field.is_required():
        return dict(given)
    base = field.get_default(call_default_factory=True) if given.base is None else given.base
    adapter = TypeAdapter[Any](field.rebuild_annotation())
    return given.over(adapter.dump_python(adapter.validate_python(read_as(field.annotation, base))))


def refuse_ambiguous(text: str) -> None:
    """Refuse 100.000 as a whole number, since in much of the world its point separates thousands."""
    if _AMBIGUOUS.fullmatch(text):
        whole, _, thousands = text.strip().partition(".")
        raise InputError(
            f"{whole}.{thousands} is ambiguous, since the point may separate thousands: "
            f"write a whole number such as {whole}{thousands} or {whole}"
        )


def read_as(wanted: Any, given: Any, _depth: int = 0) -> Any:
    """Replace each `Unquoted` by its text where the type `wanted` takes text, and by its value elsewhere."""
    if not isinstance(given, str) and type(given) not in (list, dict, Patch):
        return given
    if wanted is Any and type(given) is list and all(type(each) is int for each in given):  # As in a saved state.
        return list(given)
    kinds = _alternatives(wanted)
    models = [kind for kind in kinds if _is_subclass(kind, BaseModel)]
    if models and (models == kinds or isinstance(given, dict)):
        return given  # The model's own fields will read it.
    mappings = [get_args(kind) for kind in kinds if _is_subclass(get_origin(kind), Mapping) and get_args(kind)]
    containers = [kind for kind in kinds if get_origin(kind) is not Literal and get_args(kind)]
    if isinstance(given, dict):
        given = given.over(None) if isinstance(given, Patch) else given
        inner = mappings[0][-1] if mappings else wanted
        return {key: read_as(inner, value, deeper(_depth)) for key, value in given.items()}
    # As shorthand, a list may stand for a mapping's keys, and one item for a list.
    if isinstance(given, list):
        items = get_args(containers[0]) if containers else (wanted,)
        if len(items) != len(given) or ... in items or items in mappings:
            items = items[:1] * len(given)
        return [read_as(item, value, deeper(_depth)) for item, value in zip(items, given, strict=True)]
    if containers == kinds:
        return read_as(get_args(kinds[0])[0], given, deeper(_depth))
    return _read_scalar(kinds, given)


def read_fields(wanted: Any, given: Any) -> Any:
    """Do as `read_as` does, and within models too. It is for values that are stored before their model sees them."""
    if not (_is_subclass(wanted, BaseModel) and isinstance(given, dict)):
        return read_as(Any, read_as(wanted, given))
    kinds = {name: field.annotation for name, field in wanted.model_fields.items()}
    values = given.over(None) if isinstance(given, Patch) else given
    return {key: read_fields(kinds.get(tidy_name(key), Any), value) for key, value in values.items()}


def _read_scalar(kinds: list[Any], given: str) -> Any:
    takes_text = any(
        given in get_args(kind) if get_origin(kind) is Literal else _is_subclass(kind, str | PurePath) for kind in kinds
    )
    if int in kinds and float not in kinds and (isinstance(given, Unquoted) or not takes_text):
        refuse_ambiguous(given)
    if not isinstance(given, Unquoted):
        return given
    takes_value = bool in kinds if isinstance(given.value, bool) else int in kinds or float in kinds
    return str(given) if takes_text and not takes_value else given.value


def _alternatives(wanted: Any) -> list[Any]:
    """List the members of a union, without their annotations and without None."""
    if get_origin(wanted) is Annotated:
        return _alternatives(get_args(wanted)[0])
    if get_origin(wanted) in (Union, UnionType):
        return [kind for member in get_args(wanted) if member is not type(None) for kind in _alternatives(member)]
    return [wanted]


def _is_subclass(kind: Any, base: Any) -> bool:
    return isinstance(kind, type) and get_origin(kind) is None and issubclass(kind, base)
