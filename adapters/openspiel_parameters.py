"""Options as OpenSpiel's parameters, which are only numbers, flags and text without commas.

In a text, `;` parts Bright's value from Dark's, `+` parts the items of a list, and `:` the fields of an item.
"""

from collections.abc import Mapping
from typing import Any

from ..core.errors import InputError
from ..core.yaml_files import parse_yaml
from ..envs.dubh_solus.record import SIDES
from ..envs.game import Game

_SIDES_STOPS = tuple(f"{side}_stops" for side in SIDES)
# OpenSpiel fills in defaults itself. These stand for "not given", or they would replace a scenario's own values.
_NOT_GIVEN = dict.fromkeys(("scenario", "setup", "questions", "deal"), "") | dict.fromkeys(
    ("turn_limit", "questions_per_stop", "stops", *_SIDES_STOPS), -1
)


def specification(kind: type[Game]) -> dict[str, Any]:
    """Return every parameter, with its default."""
    return parameters_of(kind()) | ({"lie_cost": 0.0, **_NOT_GIVEN} if kind.scenarios else {})


def parameters_of(game: Game) -> dict[str, Any]:
    """Write a game's options as parameters."""
    values = game.stored_option_values()
    if "seals" in values:
        values["host_seals"], values["guest_seals"] = values.pop("seals")
    if isinstance(values.get("stops"), list):
        values |= zip(_SIDES_STOPS, values.pop("stops"), strict=True)
    if "setup" in values:
        values["setup"] = {side: [[kind, *at] for kind, at in army.items()] for side, army in values["setup"].items()}
    return {name: _as_text(value) if isinstance(value, list | dict) else value for name, value in values.items()}


def game_of(kind: type[Game], parameters: Mapping[str, Any]) -> Game:
    """Read parameters as a game's options."""
    values = {
        name: value for name, value in {**specification(kind), **parameters}.items() if value != _NOT_GIVEN.get(name)
    }
    if "host_seals" in values:
        values["seals"] = [values.pop("host_seals"), values.pop("guest_seals")]
    values |= {name: _parse(name, values[name]) for name in ("deal", "setup", "questions") if name in values}
    stops = {side: values.pop(name) for side, name in enumerate(_SIDES_STOPS) if name in values}
    game: Any = kind(values)
    return game.with_options({"stops": [stops.get(*own) for own in enumerate(game.stops_by_side)]}) if stops else game


def _as_text(value: Any) -> str:
    if isinstance(value, dict):
        return ";".join(map(_as_text, value.values()))
    return value if isinstance(value, str) else "+".join(":".join(map(str, item)) for item in value) or "[]"


def _parse(name: str, text: str) -> Any:
    """Read what `_as_text` writes, or JSON. The options check the result."""
    source = f"the parameter {name}"
    if text.lstrip().startswith(("[", "{", "null")):
        return parse_yaml(text, source)
    sides: list[Any] = [
        [parse_yaml(f"[{item.replace(':', ',')}]", source) for item in side.split("+")] if ":" in side else side
        for side in text.split(";")
    ]
    if len(sides) > 2 or (name == "setup" and (len(sides) < 2 or str in map(type, sides))):
        example = "spirit:11+farmer:47:48;spirit:3" if name == "setup" else "Bright's value;Dark's value"
        raise InputError(f"{source} must look like {example}, not {text!r}")
    if name == "setup":
        sides = [_army(items) for items in sides]
    return dict(zip(SIDES, sides, strict=True)) if len(sides) == 2 else sides[0]


def _army(items: Any) -> dict[str, list[int]]:
    army: dict[str, list[int]] = {}
    for item in items:
        army.setdefault(str(*item[:1]), []).extend(item[1:])
    return army
