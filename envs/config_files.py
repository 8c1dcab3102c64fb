"""YAML files and `KEY=VALUE` overrides, as plain mappings."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from .checks import InputError, tidy_name, unknown
from .stored import check_version, read_limited

FORMAT_VERSION = 1
MAX_NESTING, MAX_VALUES, MAX_EXTENDS = 20, 20_000, 10
SHIPPED = Path(__file__).parents[1] / "configs"
# A file's list of opponents is meant whole, not as additions to those of the file that it extends.
_REPLACED_WHOLE = ("opponents",)


class _Loader(yaml.SafeLoader):
    """Also refuses duplicate keys and input of absurd depth or size."""

    depth = values = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth, self.values = self.depth + 1, self.values + 1
        if self.depth > MAX_NESTING or self.values > MAX_VALUES:
            limits = f"more than {MAX_NESTING} levels deep or {MAX_VALUES:,} values long"
            raise yaml.MarkedYAMLError(problem=limits, problem_mark=self.get_mark())
        is_alias = self.check_event(yaml.AliasEvent)
        node: Any = super().compose_node(parent, index)
        if is_alias:
            # An alias counts as all that it stands for. One that has no size yet lies inside its own anchor.
            self.values += getattr(node, "size", MAX_VALUES)
            if self.values > MAX_VALUES:
                raise yaml.MarkedYAMLError(problem="aliases expand too far", problem_mark=self.get_mark())
        else:
            children = node.value if isinstance(node, yaml.SequenceNode) else []
            if isinstance(node, yaml.MappingNode):
                children = [child for pair in node.value for child in pair]
                self._refuse_duplicates(children[::2])
            node.size = 1 + sum(child.size for child in children)
        self.depth -= 1
        return node

    def _refuse_duplicates(self, keys: list[yaml.Node]) -> None:
        seen = set()
        for key in keys:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"the key {key.value!r} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))


# YAML 1.1 reads 3e-4 and 1e6 as text.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?(\d[\d_]*\.?\d*|\.\d+)[eE][-+]?\d+$"), list("-+.0123456789")
)


def parse_yaml(content: bytes | str, source: str) -> Any:
    try:
        return yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        place = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{source}{place}: {error.problem}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{source} is not readable YAML: {' '.join(str(error).split())}") from None


def shipped_names(folder: Path = SHIPPED) -> list[str]:
    return sorted(path.stem for path in folder.glob("*.yaml"))


def find_config(name: str | os.PathLike[str], shipped: Path = SHIPPED, beside: Path = Path()) -> Path:
    if os.path.isfile(beside / name):
        return beside / name
    if tidy_name(str(name)) in shipped_names(shipped):
        return shipped / f"{tidy_name(str(name))}.yaml"
    if Path(name).suffix or len(Path(name).parts) > 1:
        raise InputError(f"there is no config file at {beside / name}")
    raise InputError(f"{unknown('config', str(name), shipped_names(shipped))}, or the path of a YAML file")


def read_config(path: Path, shipped: Path = SHIPPED, _depth: int = 0) -> dict[str, Any]:
    """A file's values, laid over those of the config that it `extends`, if any."""
    values = parse_yaml(read_limited(path), str(path))
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold a mapping of keys to values")
    check_version(values.pop("format_version", FORMAT_VERSION), FORMAT_VERSION, str(path))
    if "extends" not in values:
        return values
    if _depth >= MAX_EXTENDS:
        raise InputError(f"{path}: configs extend each other in a circle, or more than {MAX_EXTENDS} deep")
    base = find_config(str(values.pop("extends")), shipped, path.parent)
    return merged(read_config(base, shipped, _depth + 1), values)


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in changes.items():
        both_mappings = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        result[key] = merged(base[key], value) if both_mappings and key not in _REPLACED_WHOLE else value
    return result


def with_overrides(values: Mapping[str, Any], overrides: Iterable[str]) -> dict[str, Any]:
    """Apply `a.b=value` settings. Each value is read as YAML and replaces what was there."""
    result = dict(values)
    for override in overrides:
        path, equals, text = override.partition("=")
        if not equals or not path:
            raise InputError(f"an override must look like KEY=VALUE, not {override!r}")
        *parents, last = path.strip().split(".")
        branch = result
        for key in parents:
            if not isinstance(branch.setdefault(key, {}), Mapping):
                raise InputError(f"in {override!r}, {key} is a single value and has no keys")
            branch[key] = dict(branch[key])
            branch = branch[key]
        branch[last] = parse_yaml(text, f"the value of {path}")
    return result


def dump_config(values: Mapping[str, Any]) -> str:
    return yaml.safe_dump({"format_version": FORMAT_VERSION, **values}, sort_keys=False, allow_unicode=True)
