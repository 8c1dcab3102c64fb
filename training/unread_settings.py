"""Refusing settings that a new run would never read."""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from ..agents.checkpoints import RUN_DESCRIPTION
from ..agents.networks import is_built_in
from ..core.checks import tidy_name
from ..core.config_files import SHIPPED, find_config, key_in, read_mapping, shipped_names
from ..core.errors import InputError
from .algorithms import BUILT_IN, learner_type
from .config import Config, load_config, read_without_code
from .config_v1 import upgraded, with_upgraded_overrides
from .settings import PAST, SELF

_SECTIONS = ("ppo", "rnad", "expert")
_SKIPPED = {
    "sb3_maskable_ppo": ("ppo.magnet_rate",),
    "expert_iteration": ("learner.gamma", "learner.value_weight", "learner.belief_weight"),
    "expert_iteration_2": ("learner.gamma",),
    "mccfr": ("learner.gamma", "learner.gae_lambda"),
}
_RELEASED_DEFAULTS = {"rnad": {"advantage_limit": 10_000.0}}  # Runs of every learner have stored these.
# A run's own config, from any release, has all of these.
_SPELLED_OUT = (
    *("game", "game_options", "algorithm", "total_steps", "seed", "device", "threads", "seat", "opponents"),
    *("network", "ppo", "past", "evaluation", "checkpoints"),
)
_SHARED_BY_SEATS = "learner.num_envs", "learner.rollout_steps"
_ABSENT = object()


class _Unread(NamedTuple):
    reason: str
    decided_by: str  # The key whose value leaves it unread.


def check_unread(
    source: str | os.PathLike[str] | Mapping[str, Any],
    overrides: Sequence[str],
    configs: Sequence[Config],
    has_callbacks: bool = False,
) -> None:
    """Refuse a setting of the user's that none of `configs`, which are made from `source` and `overrides`, reads.

    A setting is no mistake if it comes from a shipped config, or if a later file or an override has switched off what
    read it, as `algorithm=rnad` does.
    """
    _check_seats(configs)
    unread = [
        dict(_unread(own, has_callbacks)) | _replaced_by_seats(config)
        for config in configs
        for own in config.learning_settings()
    ]
    if configs[0].seats:
        unread[0].pop("seat", None)
        unread[0].pop("expert.respond", None)
    stored, defaults = [config.as_stored() for config in configs], load_config({"game": configs[0].game}).as_stored()
    typed, written = with_upgraded_overrides({}, list(overrides)), list(_users_layers(source))
    already_unread = _unread_without_overrides(source, has_callbacks) if written and overrides else {}
    for path, (reason, decided_by) in unread[0].items():
        values = [value for each in stored if (value := _find(each, path)[1]) != _find(defaults, path)[1]]
        is_typed = _find(typed, path)[0] is not None
        # Even its default, typed for a learner that was not chosen, shows that the user expects that learner.
        is_misdirected = is_typed and decided_by == "algorithm" and _find(typed, decided_by)[0] is None
        if not (values or is_misdirected) or not all(path in each for each in unread):
            continue
        layers = written if path in already_unread and not is_typed else [typed, *written]
        layer = next((each for each in layers if any(_find(each, key)[0] for key in (path, decided_by))), {})
        if (key := _find(layer, path)[0]) is None:
            continue
        if all(key_in(layer, each) in layer for each in _SPELLED_OUT):
            if values[0] in [_find(each, path)[1] for each in (*_shipped(), _RELEASED_DEFAULTS)]:
                continue
            # A run's own config must train again, whatever it holds.
            if not isinstance(source, Mapping) and find_config(source).with_name(RUN_DESCRIPTION).exists():
                warnings.warn(f"{path} has no effect on this run, since {reason}", stacklevel=3)
                continue
        place = f"{key.place}: " if getattr(key, "place", "") else ""
        raise InputError(f"{place}{path} cannot act, since {reason}: remove it")


def _check_seats(configs: Sequence[Config]) -> None:
    """Refuse a seat's own setting that it reads in none of the runs that give it."""
    seats = [
        (name, config.seats.get(name), dict(_unread(own, True)))
        for config in configs
        for name, own in zip(config.make_game().seat_names, config.seat_settings(), strict=False)
    ]
    for name, _, unread in seats:
        for path, (reason, _) in unread.items():
            givers = [each for other, given, each in seats if other == name and _find(given, path)[0]]
            if givers and all(path in each for each in givers):
                raise InputError(f"seats.{name}.{path} cannot act, since {reason}: remove it")


def _replaced_by_seats(config: Config) -> dict[str, _Unread]:
    """The run's settings of which every seat that would read them has its own."""
    if not config.seats:
        return {}
    paths = [
        path
        for section, value in config.as_stored().items()
        for path in ([f"{section}.{key}" for key in value] if isinstance(value, Mapping) else [section])
        if path not in _SHARED_BY_SEATS
    ]

    def inherits(seat: int, path: str) -> bool:
        if config.is_frozen(seat) and path != "start_from":
            return False
        key, value = _find(config.seats.get(names[seat]), path)
        return key is None or isinstance(value, Mapping)  # A mapping is merged with the run's.

    names, replaced = config.make_game().seat_names, _Unread("every seat that would read it has its own", "seats")
    return {path: replaced for path in paths if not any(inherits(seat, path) for seat in range(2))}


def _unread_without_overrides(source: Any, has_callbacks: bool) -> dict[str, _Unread]:
    """An override has switched a setting off only if it was read before."""
    with suppress(InputError):  # It may be whole only with its overrides.
        config = load_config(source) if isinstance(source, Mapping) else read_without_code(source)
        return dict(_unread(config, has_callbacks))
    return {}


def unread_sections(config: Config) -> list[str]:
    """Those of the other built-in learners."""
    is_ours = config.algorithm in BUILT_IN
    return [section for section in _SECTIONS if is_ours and section != learner_type(config.algorithm).section]


def _unread(config: Config, has_callbacks: bool) -> Iterator[tuple[str, _Unread]]:
    if not config.evaluation.honesty:
        yield "evaluation.leak_games", _Unread("evaluation.honesty is off", "evaluation.honesty")
    if not config.evaluation_opponents:
        yield "evaluation.honesty", _Unread("evaluation.against is empty", "evaluation.against")
    if config.algorithm not in BUILT_IN:  # A user's learner may read anything.
        return
    if not config.network.belief_head:
        yield "learner.belief_weight", _Unread("network.belief_head is off", "network.belief_head")
    if is_built_in(config.make_game(), config.network):
        yield "network.options", _Unread(f"the network {config.network.name} takes no options", "network.name")
    if config.algorithm == "ppo" and not (config.ppo.magnet_weight.start or config.ppo.magnet_weight.end):
        yield "ppo.magnet_rate", _Unread("ppo.magnet_weight is 0", "ppo.magnet_weight")
    if config.algorithm == "expert_iteration_2" and not config.expert.drill_share:
        yield "expert.exploration", _Unread("expert.drill_share is 0", "expert.drill_share")
    opponents = {tidy_name(name) for name, weight in config.opponents.items() if weight}
    are_final = not (has_callbacks or config.callbacks)  # A callback may bring in other opponents.
    if are_final and PAST not in opponents:
        for path in ("past.every_steps", "past.keep"):
            yield path, _Unread(f"{PAST} is not among the opponents", "opponents")
    if are_final and opponents == {SELF}:
        alone = _Unread(f"the only opponent is {SELF}, so that the learner has both seats", "opponents")
        yield "expert.respond", alone
        if config.algorithm != "sb3_maskable_ppo":  # It learns in one seat even then.
            yield "seat", alone
    stored = config.as_stored()
    of_others = [f"{section}.{key}" for section in unread_sections(config) for key in stored[section]]
    for path in (*of_others, *_SKIPPED.get(config.algorithm, ())):
        yield path, _Unread(f"algorithm: {config.algorithm} does not read it", "algorithm")


def _users_layers(source: Any, beside: Path = Path()) -> Iterator[dict[str, Any]]:
    """The source's own values, and then those of each file that it extends, up to a shipped config."""
    if not isinstance(source, Mapping):
        if (path := find_config(source, beside=beside)).parent == SHIPPED:
            return
        source, beside = read_mapping(path), path.parent
    yield upgraded(source)
    if (base := source.get(key_in(source, "extends"))) is not None:
        yield from _users_layers(base, beside)


def _find(values: Any, path: str) -> tuple[Any, Any]:
    """The innermost key of a dotted path as `values` has it, and its value."""
    for name in path.split("."):
        if not isinstance(values, Mapping) or (key := key_in(values, name)) not in values:
            return None, _ABSENT
        values = values[key]
    return key, values


@cache
def _shipped() -> list[dict[str, Any]]:
    return [read_without_code(SHIPPED / f"{name}.yaml").as_stored() for name in shipped_names()]
