"""The JSON record of a replay: reading it as people write it, and writing it compactly."""

import json
import reprlib
from typing import Annotated, Any

from pydantic import Field

from ..core.checks import is_whole, tidy_name
from ..core.errors import InputError
from ..core.files import MAX_FILE_BYTES, MAX_NESTING
from ..core.json_files import JsonSyntaxError, parse_json, unwrap, wrap
from ..core.settings import Seed, Settings, between
from ..core.yaml_files import parse_yaml

FORMAT, FORMAT_VERSION = "dasolus-replay", 2  # Version 2 adds `replies`, and is written only where there are any.
MAX_NAME_LENGTH = 1000
_EXACT_IN_JSON = 2**53  # Many readers round larger numbers.

_Outcome = Annotated[int, between(-1, 1)]


class Stored(Settings):
    env: str
    options: dict[str, Any] = Field(default_factory=dict)
    players: list[Any] | None = None
    seed: Seed = 0
    episode: Annotated[int, between(0, 2**63 - 1)] = 0
    chance: Any = None
    start: dict[str, Any] | None = None
    actions: list[Any]
    replies: dict[Annotated[int, between(1, 2**31)], list[str]] | None = None
    forfeit: bool = False
    outcome: tuple[_Outcome, _Outcome] | None = None
    checksum: str | None = None


def write_record(content: dict[str, Any]) -> str:
    """One key to a line, leaving out those that have their defaults."""
    kept = {key: value for key, value in content.items() if value != Stored.model_fields[key].default}
    if kept.get("seed", 0) > _EXACT_IN_JSON:
        kept["seed"] = str(kept["seed"])
    document, longest = wrap(kept, FORMAT, FORMAT_VERSION if "replies" in kept else 1), MAX_FILE_BYTES
    while True:
        text = "{\n" + ",\n".join(f'  "{key}": {json.dumps(value)}' for key, value in document.items()) + "\n}\n"
        if len(text) <= MAX_FILE_BYTES or "replies" not in kept or not longest:
            return text
        longest = longest * 3 // 4  # A file past the limit would not open again.
        document["replies"] = {step: [_ending(each, longest) for each in own] for step, own in kept["replies"].items()}


def _ending(reply: str, longest: int) -> str:
    """The action comes last."""
    return reply if len(reply) <= longest else "\u2026" + reply[len(reply) - longest :]


def read_record(text: str | bytes, source: str) -> Stored:
    document = _tidied(_parse(text, source), source)
    if isinstance(document, dict) and isinstance(document.get("format"), str):
        document["format"] = document["format"].lower()
    stored = Stored.parse(unwrap(document, FORMAT, FORMAT_VERSION, source), source)
    return stored.model_copy(update={"actions": list(map(_unquoted, stored.actions))})


def _unquoted(action: Any) -> Any:
    """Whatever is not a number stays, for the replay to refuse at its step."""
    try:
        return int(action) if isinstance(action, str) else action
    except ValueError:
        return action


class _Pairs(list[tuple[Any, Any]]):
    """A JSON object before its keys have been checked."""


def _parse(text: str | bytes, source: str) -> Any:
    try:
        return parse_json(text, source, _Pairs)
    except JsonSyntaxError as error:
        fault = error
    try:
        # A record edited by hand may have comments, trailing commas or 1_000, which YAML reads.
        return parse_yaml(text, source)
    except InputError as error:
        raise InputError(f"{fault}. Nor is it YAML ({error})") from None


def _tidied(value: Any, source: str, place: str = "", depth: int = 0) -> Any:
    """Keys in lower case and each given once, whole numbers as ints, and nothing nested too deep."""
    if depth > MAX_NESTING:
        raise InputError(f"{source} is nested more than {MAX_NESTING} levels deep")
    if isinstance(value, _Pairs | dict):
        tidied = {}
        for key, inner in value.items() if isinstance(value, dict) else value:
            name = tidy_name(str(key))
            if name in tidied:
                raise InputError(f"{source}: the key {reprlib.repr(place + name)} is given twice")
            tidied[name] = _tidied(inner, source, f"{place}{name}.", depth + 1)
        return tidied
    if isinstance(value, list):
        return [inner if is_whole(inner) else _tidied(inner, source, place, depth + 1) for inner in value]
    is_exact = isinstance(value, float) and value.is_integer() and abs(value) <= _EXACT_IN_JSON
    return int(value) if is_exact else value
