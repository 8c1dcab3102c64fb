"""The config's `seats`: how the settings of each seat's learner differ from the run's."""

import reprlib
from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ..core.checks import one_of, tidy_name
from ..core.config_files import key_in, merged
from ..core.errors import InputError
from ..envs.game import PLAYERS

FROZEN = "frozen"
_TRUTH = TypeAdapter(bool, config={"defer_build": True})
_OF_THE_RUN = (
    *("game", "game_options", "game_mix", "algorithm", "total_steps", "seed", "device", "threads", "workers"),
    *("seat", "seats"),
    *("opponents", "past", "callbacks", "evaluation", "checkpoints"),
)


def by_seat_name(given: Mapping[str, Any], names: tuple[str, str]) -> dict[str, Any]:
    """Checked, and under the game's own names for its seats. The values are checked once they are merged."""
    seats: dict[str, Any] = {}
    for key, values in given.items():
        name = names[(*PLAYERS, *names).index(one_of("seat", key, (*names, *PLAYERS))) % 2]
        if not isinstance(values, Mapping | None):
            raise InputError(f"{key} must be a mapping of keys to values, not {reprlib.repr(values)}")
        seats[name] = merged(seats.get(name, {}), {tidy_name(key): value for key, value in (values or {}).items()})
    for name, values in seats.items():
        if shared := [key for key in values if key in _OF_THE_RUN]:
            raise InputError(f"{name} cannot have its own {shared[0]}, which is the whole run's")
        try:
            values |= {FROZEN: _TRUTH.validate_python(values[FROZEN])} if FROZEN in values else {}
        except ValidationError:
            raise InputError(f"{name}.frozen must be true or false, not {reprlib.repr(values[FROZEN])}") from None
    if seats and all(seats.get(name, {}).get(FROZEN) for name in names):
        raise InputError("both are frozen, so nothing would be trained")
    return seats


def seat_values(run: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """A seat's whole config, from the run's as it is stored."""
    own = {key: value for key, value in own.items() if key != FROZEN}
    values = merged(run, own)
    # Another network's options would mean nothing to this one.
    if isinstance(network := own.get("network"), Mapping) and key_in(network, "name") in network:
        values["network"] = merged(run["network"] | {"options": {}}, network)
    return values | {"seats": {}}
