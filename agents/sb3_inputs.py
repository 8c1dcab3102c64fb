"""The inputs of a Stable-Baselines3 policy, made as the wrappers of its training env made them.

A wrapper is applied only if the user supplies it, the model's spaces require it, or the model's live env holds it.
The observations that a model has recorded only check the result.
"""

import copy
import math
import os
import reprlib
from abc import ABC
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

import gymnasium
import numpy as np

from ..core.errors import InputError, advice
from ..core.extras import require
from ..core.files import user_path
from ..core.jit import Array
from ..core.user_code import how_to_consent
from ..envs.game import Game
from ..envs.layout import Layout
from ..envs.registry import make_game, one_game_per_layout, registered_game
from .neural import fitted
from .sb3_files import SHARED_NAMES, had_vec_normalize, own_statistics_path, statistics_beside, unpickle_statistics

vec_env = require("stable_baselines3.common.vec_env", "sb3")

OWN_AGENT = "give an agent of your own, whose act(view) calls the model's predict"
# Wrappers that are repeated here, or that leave observations and actions alone.
_KNOWN_WRAPPERS = {
    *("VecFrameStack", "VecMonitor", "VecCheckNan", "VecVideoRecorder", "ShapedRewards"),
    *("Monitor", "ActionMasker", "OrderEnforcing", "PassiveEnvChecker", "TimeLimit", "RecordEpisodeStatistics"),
    *("RecordVideo", "RenderCollection", "HumanRendering", "TransformReward", "ClipReward", "NormalizeReward"),
}


class Model(NamedTuple):
    name: str
    policy: Any  # A private copy, on the CPU and in evaluation mode.
    attributes: dict[str, Any]  # The algorithm's. A bare policy has none.
    env: Any = None
    path: Path | None = None


class Encoder(NamedTuple):
    """Makes one frame: the game's features, its raw observation, or what the user's `preprocess` returns."""

    game: Game
    is_raw: bool = False
    preprocess: Callable[[dict[str, Array]], Any] | None = None

    @property
    def layout(self) -> Layout:
        return self.game.layout if self.is_raw else self.game.feature_layout

    def __call__(self, observations: Array, masks: Array) -> Any:
        observations = fitted(observations, self.game.layout)
        if self.preprocess is None:
            return observations if self.is_raw else self.game.features(observations)
        rows = zip(observations, masks.copy(), strict=True)
        frames = [copy.deepcopy(self.preprocess({"observation": seen, "action_mask": mask})) for seen, mask in rows]
        if isinstance(frames[0], Mapping):
            return {key: np.array([frame[key] for frame in frames]) for key in frames[0]}
        return np.array(frames)


class Statistics:
    """A snapshot of a `VecNormalize`. Unlike that, it can be copied and pickled without an env."""

    def __init__(self, wrapper: Any) -> None:
        self._kind = type(wrapper)
        kept = {key: value for key, value in vars(wrapper).items() if key not in ("venv", "class_attributes")}
        self.state = copy.deepcopy(kept)

    def __call__(self, batch: Any) -> Any:
        wrapper = object.__new__(self._kind)
        wrapper.__setstate__(self.state)
        return wrapper.normalize_obs(batch)


class Inputs:
    """Encodes, then stacks and normalises in the order that the statistics' shape requires. A stack is one game's."""

    def __init__(self, model: Model, encoder: Encoder, frame: Any, statistics: Statistics | None) -> None:
        """Check the shapes against `frame`, which is a batch from the encoder."""
        self.encoder, self._statistics, self._space = encoder, statistics, model.policy.observation_space
        wanted, made = _sizes(self._space), {key: part[0].size for key, part in _parts(frame).items()}
        self._frames = sum(wanted.values()) // max(sum(made.values()), 1)
        is_stacked = self._frames > 1 and (model.env is None or _wrappers(model.env, vec_env.VecFrameStack))
        if wanted != {key: size * self._frames if is_stacked else size for key, size in made.items()}:
            one = {key: part[0] for key, part in frame.items()} if isinstance(frame, Mapping) else frame[0]
            raise InputError(f"preprocess returns {_shape_text(one)}, and the model reads {_shape_text(self._space)}")
        normalised = statistics.state["observation_space"] if statistics else self._space
        if _sizes(normalised) not in (made, wanted):
            raise InputError(
                f"the VecNormalize statistics are for observations of {_shape_text(normalised)}, and the model "
                f"reads {_shape_text(self._space)}: give those that were saved with it"
            )
        self._normalises_first = _sizes(normalised) == made
        self._stacks: dict[str, Array] = {}
        self.has_memory = self._frames > 1 or hasattr(encoder.preprocess, "reset")

    def reset(self) -> None:
        self._stacks = {}
        getattr(self.encoder.preprocess, "reset", lambda: None)()

    def inputs(self, observations: Array, masks: Array) -> Any:
        batch = self.encoder(observations, masks)
        if self._statistics and self._normalises_first:
            batch = self._statistics(batch)
        if self._frames > 1:
            self._stacks = {key: self._stacked(key, frame) for key, frame in _parts(batch).items()}
            batch = self._stacks if isinstance(batch, Mapping) else self._stacks[""]
        return self._statistics(batch) if self._statistics and not self._normalises_first else batch

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Copy only the memory, since a batch makes a copy for each game."""
        double = copy.copy(self)
        if hasattr(self.encoder.preprocess, "reset"):
            double.encoder = self.encoder._replace(preprocess=copy.deepcopy(self.encoder.preprocess, memo))
        return double

    def _stacked(self, key: str, frame: Array) -> Array:
        """Push a frame as `VecFrameStack` does: after zeros, and truncated to the space's dtype."""
        space = _parts(self._space)[key]
        axis = 1 if frame.shape[-1] == space.shape[-1] else -1
        stack = self._stacks.get(key, np.zeros((1, *space.shape), space.dtype))
        older = np.split(stack, [frame.shape[axis]], axis)[1]
        return np.concatenate([older, frame.astype(space.dtype)], axis)


def find_encoder(model: Model, named: str | None, options: Mapping[str, Any] | None, preprocess: Any) -> Encoder:
    """Take the game from the model's actions, and the encoding from `preprocess` or else its observation space."""
    space, actions = model.policy.observation_space, model.policy.action_space
    built_in = [game for game in one_game_per_layout() if actions == gymnasium.spaces.Discrete(game.num_actions)]
    games = [make_game(named, each) for each in registered_game(named).layout_options] if named else built_in
    if not games or actions != gymnasium.spaces.Discrete(games[0].num_actions):
        if built_in:
            raise InputError(f"{model.name} plays {built_in[0].lookup_name}, not {named}")
        raise InputError(
            f"{model.name} has the actions {actions}, which are not those of {named or 'either game'}. "
            f"If a wrapper translates them, {OWN_AGENT}"
        )
    if _find_wrapper(model.env, gymnasium.ActionWrapper):
        raise InputError(f"{model.name} was trained under a wrapper that changes its actions: {OWN_AGENT}")
    if preprocess is not None:
        if not callable(preprocess):
            raise InputError(f"preprocess must be a function of a view, not {reprlib.repr(preprocess)}")
        # One with a memory is copied, since it may serve another agent too.
        own = copy.deepcopy(preprocess) if hasattr(preprocess, "reset") else preprocess
        return Encoder(games[0].with_options(options), preprocess=own)
    if name := _find_wrapper(model.env, _UnknownWrapper):
        raise InputError(
            f"{model.name} was trained under {name}, and would play without it: {_how_to_preprocess()}. If it leaves "
            f"observations alone, that function is the env module's features. If it changes actions, {OWN_AGENT}"
        )
    encoders = [Encoder(game, is_raw) for game in games for is_raw in (False, True)]
    encoders += [Encoder(game.with_feature_set(later)) for game in games for later in game.feature_sets[1:]]
    # A single frame comes before a stack of smaller ones.
    fitting = sorted((each for each in encoders if _has_space(each.layout, space)), key=lambda each: -each.layout.size)
    if not fitting:
        raise InputError(
            f"{model.name} reads {_shape_text(space)}, with bounds that are neither those of the features nor of the "
            f"raw observation of {games[0].title}: {_how_to_preprocess()}"
        )
    original = model.attributes.get("_last_original_obs")
    if _contradicts(fitting[0], model.attributes.get("_last_obs") if original is None else original):
        raise InputError(f"{model.name} holds an observation that its game does not give: {_how_to_preprocess()}")
    return fitting[0]


def find_statistics(model: Model, encoder: Encoder, given: Any, trust_code: bool) -> Statistics | None:
    """Take the statistics from `given`, which is `vec_normalize=`, from the model's env, or from beside its zip."""
    in_env, last = _wrappers(model.env, vec_env.VecNormalize), model.attributes.get("_last_obs")
    if sum(each.norm_obs for each in in_env) > 1 or len(_wrappers(model.env, vec_env.VecFrameStack)) > 1:
        raise InputError(f"{model.name} has VecNormalize or VecFrameStack twice in its env: {OWN_AGENT}")
    if given is False:
        return None
    if isinstance(given, str | os.PathLike):
        if not trust_code:
            raise InputError(f"loading the statistics {given} unpickles them, which can run code: {how_to_consent()}")
        return Statistics(unpickle_statistics(user_path(given)))
    if wrappers := in_env if given is None else _wrappers(given, vec_env.VecNormalize):
        wrapper = max(wrappers, key=lambda each: each.norm_obs)
        outside = [each for each in _wrappers(model.env, _UnknownWrapper) if wrapper in _wrappers(each, type(wrapper))]
        if given is None and outside and wrapper.norm_obs and not _were_saved_together(Statistics(wrapper), last):
            raise InputError(
                f"{model.name} has {type(outside[0]).__name__} outside VecNormalize, but preprocess comes before that: "
                "normalise in preprocess and pass vec_normalize=False, or the env if it leaves observations alone"
            )
        return Statistics(wrapper)
    if given is not None:
        raise InputError(f"vec_normalize must be a VecNormalize, its saved file or False, not {reprlib.repr(given)}")
    had_one = had_vec_normalize(model.attributes)
    # An off-policy model's last input settles it: it came from the live env, or normalising would have changed it.
    is_plain = last is not None and (model.env is not None if encoder.preprocess else not _contradicts(encoder, last))
    if had_one is False or (had_one is None and is_plain):
        return None
    if model.path and (path := statistics_beside(model.path)):
        statistics = Statistics(unpickle_statistics(path))
        if path.name in SHARED_NAMES and not _were_saved_together(statistics, last):
            raise InputError(
                f"the statistics in {path} may be those of another model or moment than {model.name}. If they are "
                f"the right ones, copy them to {own_statistics_path(model.path)}, or {_how_to_pass('vec_normalize')}"
            )
        return statistics
    if model.attributes.get("num_timesteps") == 0:
        return None
    remedy = f"{_how_to_pass('vec_normalize')}: the VecNormalize, its file, or False if observations were left alone"
    if model.path:
        remedy = f"save them with env.save({str(own_statistics_path(model.path))!r}), or {remedy}"
    if had_one:
        raise InputError(f"{model.name} was trained under VecNormalize, and needs its statistics: {remedy}")
    raise InputError(f"{model.name} does not show whether it was trained under VecNormalize statistics: {remedy}")


def _how_to_pass(keyword: str) -> str:
    return advice(f"pass {keyword}= to load", f"name a package.module:factory that passes {keyword}= to load")


def _how_to_preprocess() -> str:
    view = "{'observation': ..., 'action_mask': ...}"
    return f"{_how_to_pass('preprocess')}: a function from a view, {view}, to the observation that your env gave"


def _has_space(layout: Layout, space: Any) -> bool:
    """Whether the bounds are the layout's, or as `VecFrameStack` repeats them."""
    frames = math.prod(space.shape or ()) // layout.size
    bounds = np.repeat([layout.low, layout.high], frames, axis=1)
    return isinstance(space, gymnasium.spaces.Box) and np.array_equal([space.low, space.high], bounds)


def _contradicts(encoder: Encoder, recorded: Array | None) -> bool:
    """Whether the encoder cannot have made a batch that SB3 recorded.

    A game's frames are in bounds and hold a one-hot field, and no two in a row are equal.
    """
    if recorded is None:
        return False
    if recorded.shape[-1] % encoder.layout.size:
        return True
    frames = recorded.reshape(len(recorded), -1, encoder.layout.size)
    outside = (frames < encoder.layout.low - 1e-4) | (frames > encoder.layout.high + 1e-4)
    repeated = (frames[:, 1:] == frames[:, :-1]).all(axis=2) & frames[:, 1:].any(axis=2)
    return bool(outside.any() or repeated.any() or not (frames == 1).any())


def _were_saved_together(statistics: Statistics, last_inputs: Any) -> bool:
    """Whether the wrapper's last observations, normalised, are exactly the end of the policy's last inputs."""
    if last_inputs is None or (originals := statistics.state.get("old_obs")) is None:
        return False
    given = _parts(last_inputs)
    return all(
        key in given and np.array_equal(given[key][..., -part.shape[-1] :], part.astype(given[key].dtype))
        for key, part in _parts(statistics(originals)).items()
    )


class _UnknownWrapper(ABC):  # noqa: B024
    """Matches every wrapper but the known ones. As a class it can also be asked about in a worker process."""

    @classmethod
    def __subclasshook__(cls, kind: type) -> bool:
        return kind.__name__ not in _KNOWN_WRAPPERS and not issubclass(kind, vec_env.VecNormalize)


def _find_wrapper(env: Any, kind: type) -> str | None:
    """Name a wrapper of this kind, around the vector env or around one of its Gymnasium envs."""
    unwrap = require("stable_baselines3.common.env_util", "sb3").unwrap_wrapper
    inner = [unwrap(each, kind) for base in _wrappers(env, vec_env.DummyVecEnv) for each in base.envs]
    for wrapper in filter(None, _wrappers(env, vec_env.VecEnvWrapper) + inner):
        if isinstance(wrapper, kind):
            return type(wrapper).__name__
    in_workers = (any(base.env_is_wrapped(kind)) for base in _wrappers(env, vec_env.SubprocVecEnv) if not base.closed)
    return "a wrapper in its worker processes" if any(in_workers) else None


def _wrappers(env: Any, kind: type) -> list[Any]:
    """Return the layers of a vector env that are of this kind, from the outside in."""
    inner = _wrappers(env.venv, kind) if isinstance(env, vec_env.VecEnvWrapper) else []
    return [env, *inner] if isinstance(env, kind) else inner


def _parts(given: Any) -> dict[str, Any]:
    """Return the entries of a Dict observation or space, and any other as a single entry."""
    return dict(given) if isinstance(given, Mapping) else {"": given}


def _sizes(space: Any) -> dict[str, int]:
    return {key: math.prod(part.shape) for key, part in _parts(space).items()}


def _shape_text(given: Any) -> str:
    if isinstance(given, Mapping):
        return f"a dict of {', '.join(f'{key} {part.shape}' for key, part in given.items())}"
    return f"shape {given.shape}"
