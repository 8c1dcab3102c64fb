"""Configs as plain mappings: files that extend each other, and overrides."""

import os
import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from .errors import InputError, tidy_name, unknown
from .files import MAX_NESTING, check_version, read_limited
from .user_code import import_path_of
from .yaml_files import Key, parse_yaml, spelling

MAX_EXTENDS = 10
SHIPPED = Path(__file__).parents[1] / "configs"

Overrides = Iterable[str] | Mapping[str, Any]


class Override(str):
    """An entry of a dict of overrides. Its `value` is used as it is, and its text, `KEY=...`, shows what it names."""

    value: Any


class Patch(dict[Any, Any]):
    """Keys that overrides set inside a default, or inside shorthand such as a number for a schedule.

    Only the setting's type can spell that out, so `Settings` applies it.
    """

    def __init__(self, keys: Mapping[Any, Any], base: Any, is_dotted: bool) -> None:
        super().__init__(keys)
        self.base = base  # None for the default.
        self.is_dotted = is_dotted  # A dotted key needs something to reach into, while a mapping may replace `base`.

    def over(self, spelled_out: Any) -> dict[Any, Any]:
        if self.is_dotted and self.base is not None and not isinstance(spelled_out, Mapping):
            raise InputError(f"{reprlib.repr(self.base)} has no keys to override: give the whole value")
        result = dict(spelled_out) if isinstance(spelled_out, Mapping) else {}
        for given, value in self.items():
            before = result.get(key := key_in(result, given))
            is_inside = isinstance(value, Patch) and value.base is None and isinstance(before, Mapping)
            result[key] = value.over(before) if is_inside else value
        return result


class Layer(NamedTuple):
    """One file, mapping or list of overrides among those that make up a config."""

    given: Mapping[str, Any]
    values: dict[str, Any]  # Those given, laid over the layers before.
    file: Path | None = None


Prune = Callable[[Mapping[str, Any], Mapping[str, Any]], Mapping[str, Any]]


def _keep_all(values: Mapping[str, Any], _: Mapping[str, Any]) -> Mapping[str, Any]:
    return values


def read_layers(
    source: object,
    overrides: list[str],
    newest: int,
    shipped: Path = SHIPPED,
    migrate: Callable[[Mapping[str, Any]], dict[str, Any]] = dict,
    prune: Prune = _keep_all,
) -> list[Layer]:
    """Read a shipped name, a file or a mapping, after all that it `extends` and before the overrides.

    `newest` is the latest `format_version` that can be read, and each file or mapping goes through `migrate`.
    `prune(values, given)` returns the values so far without those that a layer replaces under another name.
    """
    if not isinstance(source, Mapping | str | os.PathLike):
        raise InputError(f"name a config by a shipped name or the path of a YAML file, not {reprlib.repr(source)}")
    file, found = None if isinstance(source, Mapping) else find_config(source, shipped), []
    for _ in range(MAX_EXTENDS + 1):
        given = parse_yaml(read_limited(file), str(file), keep_spelling=True) if file else source
        if not isinstance(given, Mapping):
            raise InputError(f"{file} must hold a mapping of keys to values")
        found.append((given := migrate(given), file))
        version = given.pop(key_in(given, "format_version"), newest)
        check_version(getattr(version, "value", version), newest, str(file or "the config"))
        if not (file := _pop_extends(given, file, shipped)):
            break
    else:
        raise InputError(f"{file}: configs extend each other in a circle, or more than {MAX_EXTENDS} deep")
    layers: list[Layer] = []
    for given, file in reversed(found):
        layers.append(Layer(given, merged(prune(layers[-1].values, given), given) if layers else given, file))
    return [*layers, override_layer(layers[-1].values, overrides, prune)]


def _pop_extends(given: dict[str, Any], file: Path | None, shipped: Path) -> Path | None:
    name = given.pop(key := key_in(given, "extends"), None)
    if name is None and not isinstance(key, Key):
        return None
    if not isinstance(name, str | os.PathLike) or not str(name).strip():
        fault = f"is {reprlib.repr(name)}" if name else "is empty"
        raise InputError(f"{place_of(key)}extends {fault}: name one shipped config or one file, or remove the key")
    try:
        return find_config(name, shipped, file.parent if file else Path())
    except InputError as error:
        raise InputError(f"{place_of(key)}extends: {error}") from None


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


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Lay `changes` over `base`, section by section. Weights and a set-up are meant whole, and replace the base's."""
    entries = {spelling(key): (key, value) for key, value in base.items()}
    for key, value in changes.items():
        _, before = entries.get(spelling(key), (key, None))
        if isinstance(before, Mapping) and _merges(key, value):
            value = merged(before, value or {})
        entries[spelling(key)] = key, value
    return dict(entries.values())


def _merges(key: Any, value: Any) -> bool:
    return isinstance(value, Mapping | None) and spelling(key) not in ("opponents", "against", "setup")


def listed_overrides(given: Overrides) -> list[str]:
    """Check the type of some overrides, and list them as `KEY=VALUE` strings. A single one needs no list."""
    if isinstance(given, Mapping):
        return [_override(key, value) for key, value in given.items()]
    overrides = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(each, str) for each in overrides):
        raise InputError(f"overrides must be a list of KEY=VALUE strings, or a dict, not {reprlib.repr(given)}")
    return overrides


def _override(key: object, value: Any) -> Override:
    if not isinstance(key, str) or "=" in key:
        raise InputError(f"the key of an override must be a name such as 'ppo.clip', not {reprlib.repr(key)}")
    override = Override(f"{key}={list(texts_in(value))}")
    override.value = value
    return override


def texts_in(value: Any, depth: int = 0) -> Iterator[str]:
    """Yield the text among some keys and values, with a class or a function as its import path."""
    if isinstance(value, Mapping | list | tuple):
        for each in (*value, *value.values()) if isinstance(value, Mapping) else value:
            yield from texts_in(each, deeper(depth))
    elif isinstance(value, str) or callable(value):
        with suppress(InputError):  # An agent, or what is registered by name, need have no import path.
            yield import_path_of(value)


def deeper(depth: int) -> int:
    """Count one more level of a recursion over a program's own data, which may hold itself."""
    if depth > 5 * MAX_NESTING:
        raise InputError(f"a value is nested more than {MAX_NESTING} levels deep")
    return depth + 1


def override_layer(values: Mapping[str, Any], overrides: list[str], prune: Prune = _keep_all) -> Layer:
    return Layer(given := with_overrides({}, overrides), with_overrides(prune(values, given), overrides))


def with_overrides(values: Mapping[str, Any], overrides: Iterable[str]) -> dict[str, Any]:
    """Apply `a.b=value` settings. Text is read as YAML. A mapping is merged as by `extends`, but `{}` resets."""
    result = dict(values)
    for override in overrides:
        path, equals, text = override.partition("=")
        keys = [key.strip() for key in path.split(".")]
        if not equals or not all(keys):
            raise InputError(f"an override must look like KEY=VALUE, not {reprlib.repr(override)}")
        if len(keys) > MAX_NESTING:
            raise InputError(f"the override {reprlib.repr(override)} is more than {MAX_NESTING} levels deep")
        if isinstance(override, Override):
            value = override.value
        else:
            value = parse_yaml(text, f"the value of {path}", keep_spelling=True)
        result = _with_nested(result, keys, value, override)
    return result


def _with_nested(values: Any, keys: list[str], value: Any, override: str, is_dotted: bool = True) -> dict[str, Any]:
    key, *inner = keys
    section = values if isinstance(values, Mapping) else {}
    before = section.get(old := key_in(section, key))
    if inner:
        value = _with_nested(before, inner, value, override)
    elif override.rstrip().endswith("=") and isinstance(before, Mapping):  # As from an unset variable.
        raise InputError(f"{override!r} has no value. To reset that whole section, give {{}}")
    elif _merges(key, value) and (value or (isinstance(before, Mapping) and not is_dotted)):
        for name, each in (value or {}).items():
            before = _with_nested(before, [name], each, override, is_dotted=False)
        value = before
    # The new key takes the old one's position, but not its line in a file.
    result = {key if each == old else each: kept for each, kept in section.items()} | {key: value}
    if isinstance(values, Patch):
        return Patch(result, values.base, values.is_dotted)
    return result if isinstance(values, Mapping) else Patch(result, values, is_dotted)


def key_in(values: Mapping[str, Any], key: Any) -> Any:
    """Return `key` as `values` spells it, if it is there."""
    wanted = spelling(key)
    return next((each for each in values if spelling(each) == wanted), key)


def place_of(key: object) -> str:
    """Return the start of an error about a key: its file and line, if it has them."""
    return f"{key.place}: " if isinstance(key, Key) and key.place else ""
