"""Refusing settings that a new run would never read."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from ..agents.checkpoints import RUN_CONFIG, RUN_DESCRIPTION
from ..agents.networks import is_built_in
from ..core.config_files import SHIPPED, key_in, place_of, shipped_names
from ..core.errors import InputError, tidy_name
from .algorithms import BUILT_IN, learner_type
from .config import Config, parse_without_code, read_without_code
from .settings import PAST, SELF

_SECTIONS = ("ppo", "rnad", "expert")
_OF_STATE_CRITIC = ("ppo.critic_learning_rate", "ppo.critic_epochs", "ppo.critic_lambda", "ppo.critic_margin")
_SKIPPED = {
    "sb3_maskable_ppo": ("ppo.magnet_rate", "ppo.critic", *_OF_STATE_CRITIC),
    "expert_iteration": ("learner.gamma", "learner.value_weight", "learner.belief_weight"),
    "expert_iteration_2": ("learner.gamma",),
    "mccfr": ("learner.gamma", "learner.gae_lambda"),
}
# A stored config, from any release, has all of these.
_SPELLED_OUT = ("game_options", "algorithm", "seed", "device", "threads", "seat", "network", "past", "checkpoints")
_EARLIER_DEFAULTS = {"rnad": {"advantage_limit": 10_000.0}}  # Runs of every learner have stored these.


def check_unread(configs: Sequence[Config], has_callbacks: bool = False) -> None:
    """Refuse a setting that the user gave, and that none of these runs reads."""
    unread = [unread_settings(config, has_callbacks) for config in configs]
    for config, reasons in zip(configs, unread, strict=True):
        for path, reason in reasons.items():
            if all(path in each for each in unread) and (key := _given_in_vain(config, path, has_callbacks)):
                raise InputError(f"{place_of(key)}{path} cannot act, since {reason}: remove it")


def _given_in_vain(config: Config, path: str, has_callbacks: bool) -> str | None:
    """Return the key that gave an unread setting, unless the setting is inherited or a default."""
    if path.startswith("seats."):
        return _find({"seats": config.seats}, path)[0]
    layers = config._layers
    givers = [index for index, layer in enumerate(layers) if _find(layer.given, path)[0]]
    if not givers:
        return None
    given, _, file = layers[givers[-1]]
    key, value = _find(given, path)[0], _find(config.as_stored(), path)[1]
    if file and (file.parent == SHIPPED or (file.name == RUN_CONFIG and file.with_name(RUN_DESCRIPTION).exists())):
        return None
    if value == _find(Config(game=config.game).as_stored(), path)[1]:
        # Even its default, typed for a learner that was not chosen, shows that the user expects that learner.
        is_typed = len(layers) > 1 and given is layers[-1].given and not _find(given, "algorithm")[0]
        return key if is_typed and path.partition(".")[0] in unread_sections(config) else None
    # A copy of a stored config spells out what its run inherited.
    if all(each in given for each in _SPELLED_OUT) and value in [_find(each, path)[1] for each in _shipped_values()]:
        return None
    # A later file or an override may switch off what read it, as `algorithm=rnad` does.
    for layer in layers[givers[-1] : -1]:
        with suppress(InputError):  # It may be whole only with the later ones.
            if path not in unread_settings(parse_without_code(layer.values, ""), has_callbacks):
                return None
    return key


def unread_settings(config: Config, has_callbacks: bool) -> dict[str, str]:
    """Return why each setting that a run does not read is not read, by its dotted key."""
    if not config.seats:
        return dict(_unread_by_learner(config, has_callbacks))
    unread, readers = dict[str, str](), []
    for seat, (name, own) in enumerate(zip(config.seat_names, config.seat_settings(), strict=True)):
        reasons = dict(_unread_by_learner(own, has_callbacks))
        unread |= {f"seats.{name}.{path}": reason for path, reason in reasons.items()}
        readers.append((config.is_frozen(seat), config.seats.get(name), reasons))
    for section, values in config.as_stored().items():
        for path in [f"{section}.{key}" for key in values] if isinstance(values, Mapping) else [section]:
            heirs = [
                reasons
                for is_frozen, given, reasons in readers
                if (path == "start_from" or not is_frozen) and not _replaces(given, path)
            ]
            if all(path in reasons for reasons in heirs):
                unread[path] = heirs[0][path] if heirs else "every seat that would read it has its own"
    return unread


def _replaces(given: Any, path: str) -> bool:
    """Whether a seat's own settings replace the run's. A mapping is only merged, and the games are shared."""
    key, value = _find(given, path)
    return bool(key) and not isinstance(value, Mapping) and path not in ("learner.num_envs", "learner.rollout_steps")


def _unread_by_learner(config: Config, has_callbacks: bool) -> Iterator[tuple[str, str]]:
    if not config.evaluation.honesty:
        yield "evaluation.leak_games", "evaluation.honesty is off"
    if not config.evaluation_opponents:
        yield "evaluation.honesty", "evaluation.against is empty"
    if config.algorithm not in BUILT_IN:  # A user's learner may read anything.
        return
    if not config.network.belief_head:
        yield "learner.belief_weight", "network.belief_head is off"
    if is_built_in(config.make_game(), config.network):
        yield "network.options", f"the network {config.network.name} takes no options"
    if not (config.ppo.magnet_weight.start or config.ppo.magnet_weight.end):
        yield "ppo.magnet_rate", "ppo.magnet_weight is 0"
    if config.ppo.critic != "state":
        yield from ((path, "ppo.critic is not state") for path in _OF_STATE_CRITIC)
    elif config.algorithm == "ppo":
        yield "learner.discount_by", "ppo.critic: state discounts whenever the other seat comes to act"
    if config.algorithm == "expert_iteration_2" and not config.expert.drill_share:
        yield "expert.exploration", "expert.drill_share is 0"
    opponents = {tidy_name(name) for name, weight in config.opponents.items() if weight}
    are_final = not (has_callbacks or config.callbacks)  # A callback may bring in other opponents.
    if are_final and PAST not in opponents:
        for path in ("past.every_steps", "past.keep"):
            yield path, f"{PAST} is not among the opponents"
    if are_final and opponents == {SELF}:
        # Stable-Baselines3 learns in one seat even then.
        for path in ("expert.respond",) if config.algorithm == "sb3_maskable_ppo" else ("expert.respond", "seat"):
            yield path, f"the only opponent is {SELF}, so that the learner has both seats"
    of_others = [f"{section}.{key}" for section in unread_sections(config) for key, _ in config.section(section)]
    for path in (*of_others, *_SKIPPED.get(config.algorithm, ())):
        yield path, f"algorithm: {config.algorithm} does not read it"


def unread_sections(config: Config) -> list[str]:
    """List the sections of the other built-in learners."""
    is_ours = config.algorithm in BUILT_IN
    return [section for section in _SECTIONS if is_ours and section != learner_type(config.algorithm).section]


def _find(values: Any, path: str) -> tuple[Any, Any]:
    """Return the innermost key of a dotted path as `values` spells it, and its value, or else None twice."""
    for name in path.split("."):
        if not isinstance(values, Mapping) or (key := key_in(values, name)) not in values:
            return None, None
        values = values[key]
    return key, values


@cache
def _shipped_values() -> list[dict[str, Any]]:
    return [_EARLIER_DEFAULTS, *(read_without_code(SHIPPED / f"{name}.yaml").as_stored() for name in shipped_names())]
