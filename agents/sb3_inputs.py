"""Turning our observations into a Stable-Baselines3 policy's inputs, as its training env's wrappers did."""

import copy
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from ..core.errors import InputError
from ..core.extras import require
from ..core.jit import Array
from ..envs.game import Game
from ..envs.layout import Layout
from .faults import View
from .neural import fitted


def parts_of(given: Any) -> dict[str, Any]:
    """The entries of a Dict observation or space, and any other as a single entry."""
    return dict(given) if isinstance(given, Mapping) else {"": given}


class Encoder:
    """One frame: the game's features, its raw observation, or what the user's `preprocess` makes of the view."""

    def __init__(self, game: Game, is_raw: bool = False, preprocess: Callable[[View], Any] | None = None) -> None:
        self.game, self.is_raw, self.preprocess = game, is_raw, preprocess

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

    def could_have_made(self, batch: Any) -> bool:
        """Whether these frames, stacked or not, look unchanged. Scaling breaks the bounds or the one-hot fields."""
        if np.shape(batch)[-1] % self.layout.size:
            return False
        frames = np.reshape(batch, (len(batch), -1, self.layout.size))
        in_bounds = (frames > self.layout.low - 1e-4) & (frames < self.layout.high + 1e-4)
        is_whole = not self.is_raw or (frames == np.round(frames)).all()
        # `VecFrameStack` pads with zeros. Gymnasium's wrapper repeats the first frame.
        repeats = (frames[:, 1:] == frames[:, :-1]).all(axis=2) & frames[:, 1:].any(axis=2)
        return bool(in_bounds.all() and (frames == 1).any() and is_whole and not repeats.any())


class Normaliser:
    """A `VecNormalize` as it is now, without its env. It can be copied and pickled any number of times."""

    def __init__(self, wrapper: Any) -> None:
        self._kind = type(wrapper)
        kept = {key: value for key, value in vars(wrapper).items() if key not in ("venv", "class_attributes")}
        self._state = copy.deepcopy(kept)
        self.space, self.last_originals = kept["observation_space"], kept.get("old_obs")

    def __call__(self, batch: Any) -> Any:
        wrapper = object.__new__(self._kind)
        wrapper.__setstate__(self._state)
        return wrapper.normalize_obs(batch)


class Inputs:
    """Encodes, then stacks and normalises in whichever order fits the statistics. A stack is that of one game."""

    def __init__(self, encoder: Encoder, space: Any, sample: Any, normaliser: Normaliser | None) -> None:
        """`space` is the policy's, and `sample` a batch from the encoder."""
        self.encoder, self._normaliser, self._is_new_game = encoder, normaliser, True
        frames = count_frames(space, sample)
        self._stack = _frame_stack(space, sample, frames) if frames > 1 else None
        self._normalises_first = normaliser is None or _sizes(normaliser.space) == _frame_sizes(sample)
        if normaliser and not self._normalises_first and _sizes(normaliser.space) != _sizes(space):
            raise InputError(
                f"the VecNormalize statistics are for observations of {shape_text(normaliser.space)}, and the model "
                f"reads {shape_text(space)}: give those that were saved with it"
            )

    @property
    def has_memory(self) -> bool:
        return self._stack is not None or hasattr(self.encoder.preprocess, "reset")

    def reset(self) -> None:
        self._is_new_game = True
        if reset := getattr(self.encoder.preprocess, "reset", None):
            reset()

    def __call__(self, observations: Array, masks: Array) -> Any:
        batch = self.encoder(observations, masks)
        if self._normaliser and self._normalises_first:
            batch = self._normaliser(batch)
        if self._stack:
            batch = self._stack.reset(batch) if self._is_new_game else self._stack.update(batch, [False], [{}])[0]
            self._is_new_game = False
        return self._normaliser(batch) if self._normaliser and not self._normalises_first else batch

    def __deepcopy__(self, memo: dict[int, Any]) -> "Inputs":
        """Only the memory is copied, since a batch of games makes a copy for each."""
        double = copy.copy(self)
        double._stack, double.encoder = copy.deepcopy(self._stack, memo), copy.copy(self.encoder)
        if hasattr(self.encoder.preprocess, "reset"):
            double.encoder.preprocess = copy.deepcopy(self.encoder.preprocess, memo)
        return double


def count_frames(space: Any, sample: Any) -> int:
    """How many of the encoder's frames make one input."""
    wanted, made = _sizes(space), _frame_sizes(sample)
    frames = sum(wanted.values()) // max(sum(made.values()), 1)
    if wanted != {key: size * frames for key, size in made.items()}:
        one = {key: part[0] for key, part in sample.items()} if isinstance(sample, Mapping) else sample[0]
        raise InputError(f"preprocess returns {shape_text(one)}, and the model reads {shape_text(space)}")
    return frames


def shape_text(given: Any) -> str:
    if isinstance(given, Mapping):
        return f"a dict of {', '.join(f'{key} {part.shape}' for key, part in given.items())}"
    return f"shape {given.shape}"


def _sizes(space: Any) -> dict[str, int]:
    return {key: math.prod(part.shape) for key, part in parts_of(space).items()}


def _frame_sizes(batch: Any) -> dict[str, int]:
    return {key: part[0].size for key, part in parts_of(batch).items()}


def _frame_stack(space: Any, sample: Any, frames: int) -> Any:
    """SB3's own stack, in the space's dtype: over raw observations it truncates what `VecNormalize` gave it."""
    boxes: dict[str, Any] = {}
    orders = {}
    for key, part in parts_of(space).items():
        shape = parts_of(sample)[key].shape[1:]
        boxes[key] = spaces.Box(0, 1, shape, part.dtype)
        orders[key] = "first" if shape[-1:] == part.shape[-1:] else "last"
    one, order = (spaces.Dict(boxes), orders) if isinstance(space, Mapping) else (boxes[""], orders[""])
    return require("stable_baselines3.common.vec_env", "sb3").StackedObservations(1, frames, one, order)
