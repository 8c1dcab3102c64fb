"""Config files that extend each other, and `KEY=VALUE` overrides, as plain mappings."""

import os
import reprlib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from .checks import tidy_name, unknown
from .errors import InputError
from .files import MAX_NESTING, read_limited
from .json_files import check_version
from .unquoted import read_as
from .yaml_files import parse_yaml, spelling

MAX_EXTENDS = 10
SHIPPED = Path(__file__).parents[1] / "configs"
# A file's list of opponents is meant whole, not as additions to those of the file that it extends.
_REPLACED_WHOLE = ("opponents",)


def shipped_names(folder: Path = SHIPPED) -> list[str]:
    return sorted(path.stem for path in folder.glob("*.yaml"))


def find_config(name: str | os.PathLike[str], shipped: Path = SHIPPED, beside: Path = Path()) -> Path:
    path = beside / os.path.expanduser(name)
    if os.path.isfile(path):
        return path
    if tidy_name(str(name)) in shipped_names(shipped):
        return shipped / f"{tidy_name(str(name))}.yaml"
    if Path(name).suffix or len(Path(name).parts) > 1:
        raise InputError(f"there is no config file at {path}")
    raise InputError(f"{unknown('config', str(name), shipped_names(shipped))}, or the path of a YAML file")


def read_config(
    path: Path,
    newest: int,
    shipped: Path = SHIPPED,
    upgrade: Callable[[dict[str, Any]], dict[str, Any]] = dict,
    _depth: int = 0,
) -> dict[str, Any]:
    """A file's values, laid over those of the config that it `extends`. Each file is first given to `upgrade`."""
    values = read_mapping(path)
    check_version(read_as(Any, values.pop(key_in(values, "format_version"), newest)), newest, str(path))
    values = upgrade(values)
    if (extends := key_in(values, "extends")) not in values:
        return values
    if _depth >= MAX_EXTENDS:
        raise InputError(f"{path}: configs extend each other in a circle, or more than {MAX_EXTENDS} deep")
    name = values.pop(extends)
    if not isinstance(name, str) or not name.strip():
        fault = f"is {reprlib.repr(name)}" if name else "is empty"
        raise InputError(f"{extends.place}: extends {fault}: name one shipped config or one file, or remove the key")
    try:
        base = find_config(name, shipped, path.parent)
    except InputError as error:
        raise InputError(f"{extends.place}: extends: {error}") from None
    return merged(read_config(base, newest, shipped, upgrade, _depth + 1), values)


def read_mapping(path: Path) -> dict[str, Any]:
    """One file's own values, as they are spelled."""
    values = parse_yaml(read_limited(path), str(path), keep_spelling=True)
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold a mapping of keys to values")
    return values


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    entries = {spelling(key): (key, value) for key, value in base.items()}
    for key, value in changes.items():
        _, before = entries.get(spelling(key), (key, None))
        if isinstance(before, Mapping) and isinstance(value, Mapping | None) and spelling(key) not in _REPLACED_WHOLE:
            value = merged(before, value or {})
        entries[spelling(key)] = key, value
    return dict(entries.values())


def listed_overrides(given: Iterable[str]) -> list[str]:
    """One override needs no list."""
    overrides = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(each, str) for each in overrides):
        raise InputError(f"overrides must be a list of KEY=VALUE strings, not {reprlib.repr(given)}")
    return overrides


def with_overrides(values: Mapping[str, Any], overrides: Iterable[str]) -> dict[str, Any]:
    """Apply `a.b=value` settings. Each value is read as YAML. A mapping is merged as by `extends`, but `{}` resets."""
    result = dict(values)
    for override in overrides:
        path, equals, text = override.partition("=")
        keys = [key.strip() for key in path.split(".")]
        if not equals or not all(keys):
            raise InputError(f"an override must look like KEY=VALUE, not {reprlib.repr(override)}")
        if len(keys) > MAX_NESTING:
            raise InputError(f"the override {reprlib.repr(override)} is more than {MAX_NESTING} levels deep")
        value = parse_yaml(text, f"the value of {path}", keep_spelling=True)
        result = _with_nested(result, keys, value, override)
    return result


def _with_nested(values: Mapping[str, Any], keys: list[str], value: Any, override: str) -> dict[str, Any]:
    key, *inner = keys
    old = key_in(values, key)
    if inner:
        section = values.get(old)
        if not isinstance(section, Mapping | None):
            raise InputError(f"in {override!r}, {key} has no keys: give its whole value, as in {key}=VALUE")
        value = _with_nested(section or {}, inner, value, override)
    elif override.rstrip().endswith("=") and isinstance(values.get(old), Mapping):  # As from an unset variable.
        raise InputError(f"{override!r} has no value. To reset that whole section, give {{}}")
    elif value and isinstance(value, Mapping):
        [value] = merged({key: values.get(old)}, {key: value}).values()
    # The new key takes the old one's position, but not its line in a file.
    return {key if each == old else each: kept for each, kept in values.items()} | {key: value}


def key_in(values: Mapping[str, Any], key: Any) -> Any:
    """`key` as `values` spells it, if it is there."""
    wanted = spelling(key)
    return next((each for each in values if spelling(each) == wanted), key)
