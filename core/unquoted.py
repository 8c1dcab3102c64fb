"""Unquoted values in configs. Only a setting's type can say whether `1.10` is a number or a name."""

import re
from collections.abc import Mapping
from pathlib import PurePath
from types import UnionType
from typing import Annotated, Any, Literal, Self, Union, get_args, get_origin

from pydantic import BaseModel

from .errors import InputError
from .files import MAX_NESTING

_AMBIGUOUS = re.compile(r"\s*[-+]?0*[1-9][\d_]*\.\d{3}\s*")
_DEEPEST = 5 * MAX_NESTING  # Only a program's own data gets this far, and it may hold itself.


class Unquoted(str):
    """Text that YAML reads as a number or a truth value."""

    value: bool | int | float

    @classmethod
    def of(cls, text: str, value: bool | int | float) -> Self:
        unquoted = cls(text)
        unquoted.value = value
        return unquoted

    def __repr__(self) -> str:
        return str(self)


def refuse_ambiguous(text: str) -> None:
    """For a whole number. In much of the world the point in 100.000 separates thousands."""
    if _AMBIGUOUS.fullmatch(text):
        whole, _, thousands = text.strip().partition(".")
        raise InputError(
            f"{whole}.{thousands} is ambiguous, since the point may separate thousands: "
            f"write a whole number such as {whole}{thousands} or {whole}"
        )


def read_as(wanted: Any, given: Any, _depth: int = 0) -> Any:
    """`given` with each `Unquoted` as its text where the type `wanted` takes text, and as its value elsewhere."""
    if not isinstance(given, str) and type(given) not in (list, dict):
        return given
    if _depth > _DEEPEST:
        raise InputError(f"it is nested more than {MAX_NESTING} levels deep")
    kinds = _alternatives(wanted)
    models = [kind for kind in kinds if _is_subclass(kind, BaseModel)]
    if models and (models == kinds or isinstance(given, dict)):
        return given  # The model's own fields will read it.
    mappings = [get_args(kind) for kind in kinds if _is_subclass(get_origin(kind), Mapping) and get_args(kind)]
    containers = [kind for kind in kinds if get_origin(kind) is not Literal and get_args(kind)]
    if isinstance(given, dict):
        inner = mappings[0][-1] if mappings else wanted
        return {key: read_as(inner, value, _depth + 1) for key, value in given.items()}
    # As shorthand, a list may stand for a mapping's keys, and one item for a list.
    if isinstance(given, list):
        items = get_args(containers[0]) if containers else (wanted,)
        if len(items) != len(given) or ... in items or items in mappings:
            items = items[:1] * len(given)
        return [read_as(item, value, _depth + 1) for item, value in zip(items, given, strict=True)]
    if containers == kinds:
        return read_as(get_args(kinds[0])[0], given, _depth + 1)
    return _read_scalar(kinds, given)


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
    """The members of a union, bare of their annotations, and without None."""
    if get_origin(wanted) is Annotated:
        return _alternatives(get_args(wanted)[0])
    if get_origin(wanted) in (Union, UnionType):
        return [kind for member in get_args(wanted) if member is not type(None) for kind in _alternatives(member)]
    return [wanted]


def _is_subclass(kind: Any, base: Any) -> bool:
    return isinstance(kind, type) and get_origin(kind) is None and issubclass(kind, base)
