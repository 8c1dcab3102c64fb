"""Working out which wrappers a Stable-Baselines3 model was trained under. Its zip does not list them.

The evidence is its spaces, the last observations that it keeps, and the env of a model that is still in memory.
"""

import os
import re
import reprlib
from collections.abc import Iterator, Mapping
from typing import Any

import gymnasium
import numpy as np

from ..core.errors import InputError
from ..core.extras import require
from ..core.files import user_path
from ..core.user_code import CONSENT
from ..envs.catalogue import one_game_per_layout
from ..envs.game import Game
from .sb3_files import SHARED_NAMES, own_statistics_path, statistics_beside
from .sb3_inputs import Encoder, Normaliser, parts_of, shape_text
from .sb3_sources import Source, read_statistics

OWN_AGENT = "give an agent of your own, whose act(view) calls the model's predict"
_PREPROCESS = (
    "pass preprocess= to load: a function from a view, {'observation': ..., 'action_mask': ...}, to the observation "
    "that your env gave. On the command line, name a package.module:factory that does so"
)
# Wrappers that are followed here, or that leave observations and actions alone.
_UNDERSTOOD = {
    *("VecFrameStack", "VecMonitor", "VecCheckNan", "VecVideoRecorder", "ShapedRewards"),
    *("Monitor", "ActionMasker", "OrderEnforcing", "PassiveEnvChecker", "TimeLimit", "RecordEpisodeStatistics"),
    *("RecordVideo", "RenderCollection", "HumanRendering", "TransformReward", "ClipReward", "NormalizeReward"),
}


def find_encoder(source: Source, named: str | None, options: Mapping[str, Any] | None, preprocess: Any) -> Encoder:
    games, space = _games_with_actions(source, named), source.policy.observation_space
    if _is_wrapped(source.env, gymnasium.ActionWrapper):
        raise InputError(f"{source.name} was trained under a wrapper that changes its actions: {OWN_AGENT}")
    if preprocess is not None:
        if not callable(preprocess):
            raise InputError(f"preprocess must be a function of a view, not {reprlib.repr(preprocess)}")
        return Encoder(games[0].with_options(options), preprocess=preprocess)
    encoders = [Encoder(game, is_raw) for game in games for is_raw in (False, True)]
    encoders += [Encoder(game.with_feature_set(later)) for game in games for later in game.feature_sets[1:]]
    fitting = [each for each in encoders if space.shape == (each.layout.size,)]
    fitting += [each for each in encoders if _is_stack_of(space, each)]
    if not fitting:
        raise InputError(
            f"{source.name} reads {shape_text(space)}, which is neither the features nor the raw observation of "
            f"{games[0].title}: {_PREPROCESS}"
        )
    seen = source.last_inputs if source.last_originals is None else source.last_originals
    looks_changed = seen is not None and not fitting[0].could_have_made(seen)
    if looks_changed or _is_wrapped(source.env, gymnasium.ObservationWrapper):
        raise InputError(f"{source.name} was trained under a wrapper that changes its observations: {_PREPROCESS}")
    if unknown := [name for name in _wrapper_names(source.env) if name not in _UNDERSTOOD]:
        raise InputError(
            f"{source.name} was trained under {unknown[0]}, and would play without it: {_PREPROCESS}. If it leaves "
            f"observations alone, that function is the env module's features. If it changes actions, {OWN_AGENT}"
        )
    return fitting[0]


def check_remembers_only_decisions(source: Source) -> None:
    """For a model with a memory. A zip shows both seats only by its `DecisionBuffer`."""
    hint = ""
    if source.env is None:
        hint = ". If it was, though with DecisionBuffer, pass the model itself with that env set"
        had_both_seats = "dasolus.adapters.sb3_buffer" in str(source.attributes.get("rollout_buffer_class"))
    else:
        had_both_seats = any(kind.__name__ == "BothSeatsVecEnv" for kind in type(source.env.unwrapped).__mro__)
    if had_both_seats:
        raise InputError(
            f"{source.name} was trained on both seats, so its memory also took in the steps in which a seat waits, "
            f"which no agent is shown. Train a model with stacked frames or an LSTM on NativeVecEnv{hint}"
        )


def find_normaliser(source: Source, encoder: Encoder, frames: int, given: Any, trust_code: bool) -> Normaliser | None:
    """`given` is the keyword `vec_normalize`."""
    in_env = _normalising_wrappers(source.env)
    if len(in_env) > 1 or len(_wrappers(source.env, "VecFrameStack")) > 1:
        raise InputError(f"{source.name} has VecNormalize or VecFrameStack twice in its env: {OWN_AGENT}")
    if given is not None:
        return _given_normaliser(given, trust_code)
    if _wrappers(source.env, "VecNormalize"):
        return Normaliser(in_env[0]) if in_env else None
    if (is_needed := _needs_statistics(source, encoder, frames)) is False:
        return None
    if source.path and (path := statistics_beside(source.path)):
        normaliser = Normaliser(read_statistics(path))
        if path.name in SHARED_NAMES and not _were_saved_together(source, normaliser):
            raise InputError(
                f"the statistics in {path} may be those of another model or moment than {source.name}. If they are "
                f"the right ones, copy them to {own_statistics_path(source.path)}, or pass vec_normalize= to load"
            )
        return normaliser
    remedy = "pass vec_normalize= to load: the VecNormalize, its saved file, or False if observations were left alone"
    if source.path:
        remedy = f"save them with env.save({str(own_statistics_path(source.path))!r}), or {remedy}"
    if is_needed:
        raise InputError(f"{source.name} was trained under VecNormalize, and needs its statistics: {remedy}")
    if source.attributes.get("num_timesteps") != 0:
        raise InputError(f"{source.name} does not show whether it was trained under VecNormalize: {remedy}")
    return None


def _games_with_actions(source: Source, named: str | None) -> list[Game]:
    """Two versions of a game may have the same spaces, so only the one that was named is kept."""
    actions = source.policy.action_space
    games = [game for game in one_game_per_layout() if actions == gymnasium.spaces.Discrete(game.num_actions)]
    if not games:
        raise InputError(
            f"{source.name} has the actions {actions}, which are not those of either game. "
            f"If a wrapper translates them, {OWN_AGENT}"
        )
    if named is not None and all(game.lookup_name != named for game in games):
        raise InputError(f"{source.name} plays {games[0].lookup_name}, not {named}")
    return [game for game in games if named in (None, game.lookup_name)]


def _is_stack_of(space: Any, encoder: Encoder) -> bool:
    """The bounds must be as `VecFrameStack` orders them. Gymnasium's stack has another order, and other padding."""
    if not isinstance(space, gymnasium.spaces.Box) or len(space.shape) != 1:
        return False
    frames = space.shape[0] // encoder.layout.size
    return np.array_equal(space.high, np.repeat(encoder.layout.high, frames))


def _needs_statistics(source: Source, encoder: Encoder, frames: int) -> bool | None:
    """None where the model does not show it."""
    can_be_judged = source.last_inputs is not None and encoder.preprocess is None
    if can_be_judged and not encoder.could_have_made(source.last_inputs):
        return True
    if source.last_originals is not None and not source.is_off_policy:
        # Unchanged inputs mean that only rewards were normalised, unless a stack of integers truncated them.
        return not can_be_judged or (frames > 1 and encoder.is_raw)
    if source.last_inputs is not None and (can_be_judged or not source.is_off_policy or source.env is not None):
        return False
    return None


def _given_normaliser(given: Any, trust_code: bool) -> Normaliser | None:
    if given is False:
        return None
    if isinstance(given, str | os.PathLike):
        if not trust_code:
            raise InputError(f"loading the statistics {given} unpickles them, which can run code: {CONSENT}")
        return Normaliser(read_statistics(user_path(given)))
    if not (wrappers := _normalising_wrappers(given) or _wrappers(given, "VecNormalize")):
        raise InputError(f"vec_normalize must be a VecNormalize, its saved file or False, not {reprlib.repr(given)}")
    return Normaliser(wrappers[0])


def _were_saved_together(source: Source, normaliser: Normaliser) -> bool:
    """Then the wrapper's last observations, normalised, are the end of the policy's last inputs."""
    if source.last_inputs is None or normaliser.last_originals is None:
        return False
    given, made = parts_of(source.last_inputs), parts_of(normaliser(normaliser.last_originals))
    return all(
        key in given and np.array_equal(given[key][..., -part.shape[-1] :], part.astype(given[key].dtype))
        for key, part in made.items()
    )


def _layers(env: Any) -> Iterator[Any]:
    yield env
    if isinstance(env, _vec_env().VecEnvWrapper):
        yield from _layers(env.venv)


def _wrappers(env: Any, kind: str) -> list[Any]:
    return [each for each in _layers(env) if isinstance(each, getattr(_vec_env(), kind))]


def _normalising_wrappers(env: Any) -> list[Any]:
    return [each for each in _wrappers(env, "VecNormalize") if each.norm_obs]


def _holders_of_gymnasium_envs(env: Any) -> list[Any]:
    """Closed workers cannot answer."""
    return _wrappers(env, "DummyVecEnv") + [each for each in _wrappers(env, "SubprocVecEnv") if not each.closed]


def _is_wrapped(env: Any, kind: type) -> bool:
    return any(any(base.env_is_wrapped(kind)) for base in _holders_of_gymnasium_envs(env))


def _wrapper_names(env: Any) -> list[str]:
    """A Gymnasium env may be in another process, so it is asked for its text: `<Wrapper<Wrapper<Env<id>>>>`."""
    texts = [text for base in _holders_of_gymnasium_envs(env) for text in base.env_method("__str__")]
    inner = [name for text in texts for name in re.findall(r"<(\w+)(?=<\w+(?:<| instance>))", text)]
    outer = [each for each in _wrappers(env, "VecEnvWrapper") if not isinstance(each, _vec_env().VecNormalize)]
    return [*(type(each).__name__ for each in outer), *inner]


def _vec_env() -> Any:
    return require("stable_baselines3.common.vec_env", "sb3")
