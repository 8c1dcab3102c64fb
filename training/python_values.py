"""Turning what a program puts in a config into plain values, which a run can store.

An agent that is given as an object is stored as `NAME (object)`. The config keeps the object beside that name, and a
config that is read back has only the name.
"""

import copy
import os
from collections.abc import Callable, Iterator, Mapping, Set
from functools import partial
from itertools import chain, count
from numbers import Number
from typing import Any

import numpy as np

from ..agents.rosters import is_named
from ..agents.user_agents import name_of
from ..core.config_files import Patch, deeper
from ..core.errors import InputError, tidy_name
from ..core.user_code import import_path_of
from ..core.yaml_files import spelling
from ..evaluation.runner import as_list
from ..evaluation.seed_sets import OBJECT_MARK

_LONGEST_NAME = 60
_SINGLE_AGENTS = ("start_from", "moves_by", "seats.*.start_from", "seats.*.moves_by")
# Objects of one name are numbered in this order. The evaluation's come last, since resuming may change them.
_AGENTS = ("opponents", *_SINGLE_AGENTS, "evaluation.against")
_CODE = ("network.name", "seats.*.network.name", "seats.*.reward_bonus", "seats.*.shaping.potential")


class _Holder(str):
    """An object's name, with the object. Unlike some objects, it can be a key."""

    agent: Any


def is_object_name(name: object) -> bool:
    return isinstance(name, str) and name.endswith(OBJECT_MARK)


def as_plain_values(values: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return a config's values as YAML can hold them, and its agent objects by the names that now stand for them."""
    objects, lacking = dict[str, Any](), list[str]()

    def name(agent: Any) -> Any:
        if isinstance(agent, _Holder):
            agent = agent.agent
        elif isinstance(agent, str):
            lacking.extend([agent] * (OBJECT_MARK in agent))
            return agent
        elif agent is None or isinstance(agent, Number):
            return agent
        if not (known := object_name(agent, objects)):
            stem, taken = name_of(agent).replace("<lambda>", "lambda")[:_LONGEST_NAME], set(map(spelling, objects))
            names = (f"{stem}{number}{OBJECT_MARK}" for number in chain([""], (f" {each}" for each in count(2))))
            objects[known := next(each for each in names if spelling(each) not in taken)] = agent
        return known

    values = _at_agents(values, lambda _, given: each_agent(given, name))
    for place in _CODE:
        values = _at(values, place.split("."), lambda _, given: import_path_of(given))
    # A name without its object must not come to stand for another object of that name.
    return plain(values), {} if lacking else objects


def with_objects(values: Mapping[str, Any], objects: Mapping[str, Any]) -> dict[str, Any]:
    """Put the objects back into a config's values, for `as_plain_values` to name again."""

    def held(name: Any) -> Any:
        if not isinstance(name, str) or name not in objects:
            return name
        holder = _Holder(name)
        holder.agent = objects[name]
        return holder

    return _at_agents(values, lambda _, given: each_agent(given, held))


def settings_with_objects(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of a stored config's settings that name an object, by their dotted keys."""
    found = {}

    def note(key: str, given: Any) -> None:
        if OBJECT_MARK in str(given):
            found[key] = given

    _at_agents(values, note)
    return found


def object_name(agent: Any, objects: Mapping[str, Any]) -> str | None:
    return next((name for name, each in objects.items() if each is agent), None)


def each_agent(given: Any, change: Callable[[Any], Any], depth: int = 0) -> Any:
    """Apply `change` to one agent, to each of a list, or to each key of a dict of weights. A path becomes text."""
    inner = partial(each_agent, change=change, depth=deeper(depth))
    if isinstance(given, Patch):
        return Patch(inner(dict(given)), inner(given.base), given.is_dotted)
    if isinstance(given, Mapping):
        if len(weights := {change(_as_text(agent)): weight for agent, weight in given.items()}) < len(given):
            raise InputError("one agent is given twice among the weights: give it once, with their sum")
        return weights
    return [inner(each) for each in as_list(given)] if _is_several(given) else change(_as_text(given))


def _is_several(given: Any) -> bool:
    return type(given) in (list, tuple) or isinstance(given, Set | Iterator)


def _as_text(agent: Any) -> Any:
    """Spell a path so that it cannot be taken for a name, as `xen` or `self` would be."""
    if not isinstance(agent, os.PathLike):
        return agent
    path = os.fspath(agent)
    is_name_too = is_named(path) or tidy_name(path) in ("self", "past") or (":" in path and os.sep not in path)
    return os.path.join(os.curdir, path) if is_name_too else path


def _at_agents(values: Mapping[str, Any], change: Callable[[str, Any], Any]) -> dict[str, Any]:
    """Apply `change` to the dotted key and the value of each setting that holds agents."""

    def as_several(key: str, given: Any) -> Any:
        # Only text is split at its commas, and not the name of a path or of an object.
        return change(key, given if isinstance(given, str | Mapping | None) or _is_several(given) else [given])

    for place in _AGENTS:
        values = _at(values, place.split("."), change if place in _SINGLE_AGENTS else as_several)
    return dict(values)


def _at(values: Any, keys: list[str], change: Callable[[str, Any], Any], found: tuple[str, ...] = ()) -> Any:
    """Return a copy with what is under these keys changed. `*` matches any key."""
    if not keys:
        return change(".".join(found), values)
    if not isinstance(values, Mapping):
        return values
    result = copy.copy(values) if isinstance(values, Patch) else dict(values)
    for key in values:
        if keys[0] in ("*", tidy_name(key)):
            result[key] = _at(values[key], keys[1:], change, (*found, str(key)))
    return result


def plain(value: Any, depth: int = 0) -> Any:
    """Replace NumPy's values by Python's, tuples by lists, and paths by text, in keys too."""
    inner = partial(plain, depth=deeper(depth))
    if isinstance(value, Patch):
        return Patch(inner(dict(value)), inner(value.base), value.is_dotted)
    if isinstance(value, Mapping):
        return {_as_text(key): inner(each) for key, each in value.items()}
    if type(value) in (list, tuple, range):
        return [inner(each) for each in value]
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return os.fspath(value) if isinstance(value, os.PathLike) else value
