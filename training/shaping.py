"""Users' changes to the rewards: potential-based shaping (Ng, Harada and Russell, 1999), and a plain bonus."""

import reprlib
from collections.abc import Callable

import numpy as np

from ..core.errors import InputError, as_array
from ..core.jit import Array
from ..core.user_code import import_object
from ..envs.batch import Batch
from .settings import RunSettings

Potential = Callable[[Array], Array]


def load_potential(config: RunSettings) -> Potential | None:
    """Return the config's weighted potential, which maps a batch of raw observations to one number each.

    It is tried once here, so that a mistake shows before a run starts.

    Args:
        config: The run's config. Without a `shaping.potential` the result is None.
    """
    if config.shaping.potential is None:
        return None
    potential = _checked(config.shaping.potential, "potential", config.shaping.weight)
    potential(Batch(config.make_game(), 3).reset().observation)
    return potential


def load_bonus(config: RunSettings) -> Callable[[Array, Array, Array], Array] | None:
    """Return the config's function of the observations, the actions and the hidden parts, after trying it once."""
    if config.reward_bonus is None:
        return None
    bonus, step = _checked(config.reward_bonus, "reward_bonus", 1.0), (games := Batch(config.make_game(), 3)).reset()
    bonus(step.observation, step.action_mask.argmax(axis=1), games.hidden(step.player))
    return bonus


def _checked(path: str, role: str, weight: float) -> Callable[..., Array]:
    function = import_object(path)

    def call(observations: Array, *more: Array) -> Array:
        try:
            result = function(observations.copy(), *(each.copy() for each in more))
        except Exception as error:
            raise InputError(f"the {role} {path} raised {type(error).__name__}: {error}") from error
        values = as_array(result)
        if values.shape != (len(observations),) or values.dtype.kind not in "biuf" or not np.isfinite(values).all():
            raise InputError(
                f"the {role} {path} must return a finite number for each of the {len(observations)} observations "
                f"in its batch, not {reprlib.repr(result)}"
            )
        return weight * values.astype(np.float32)

    return call
