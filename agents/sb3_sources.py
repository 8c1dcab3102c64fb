"""What playing needs from a Stable-Baselines3 model, read from its zip or copied from the object."""

import copy
import os
import pickle
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import torch

from ..core.errors import InputError
from ..core.extras import require
from .sb3_files import saved_attributes

_NEEDED = ("policy_class", "policy_kwargs", "observation_space", "action_space", "_last_obs", "_last_original_obs")


class Source(NamedTuple):
    name: str
    policy: Any  # Ours alone, on the CPU and in evaluation mode.
    attributes: Mapping[str, Any]  # The algorithm's. A bare policy has none.
    env: Any = None
    path: Path | None = None

    @property
    def last_inputs(self) -> Any:
        """What the policy was last given in training, or None."""
        return self.attributes.get("_last_obs")

    @property
    def last_originals(self) -> Any:
        """Observations before `VecNormalize`. On-policy algorithms record them only if there is one."""
        return self.attributes.get("_last_original_obs")

    @property
    def is_off_policy(self) -> bool:
        return "train_freq" in self.attributes


def read_zip(path: Path) -> Source:
    """This unpickles. Only the policy is rebuilt, because an algorithm's own `load` reseeds every global generator."""
    reader, saved = require("stable_baselines3.common.save_util", "sb3"), saved_attributes(path)
    # Schedules and the like may need code that playing does not.
    skipped = {key: value for key, value in saved.items() if key not in _NEEDED}
    _search_working_folder()
    try:
        data, parameters, _ = reader.load_from_zip_file(path, custom_objects=skipped, device="cpu")
        if lost := [key for key in _NEEDED if key in saved and key not in data]:
            raise ImportError(f"its {lost[0]} cannot be unpickled")
        schedule = () if "n_delta" in data else (lambda _: 0.0,)  # The policies of ARS have no optimiser.
        spaces = data["observation_space"], data["action_space"]
        policy = data["policy_class"](*spaces, *schedule, **data["policy_kwargs"])
        policy.load_state_dict(parameters["policy"])
    except ImportError as error:
        raise InputError(
            f"{path} needs code that cannot be imported ({error}): install it, or work in the folder that holds it"
        ) from error
    except Exception as error:
        raise InputError(
            f"{path} cannot be read as a Stable-Baselines3 model: {type(error).__name__}: {error}"
        ) from error
    return Source(str(path), policy.eval(), data, path=path)


def read_object(model: Any) -> Source:
    """A model, or a bare policy."""
    name = type(model).__name__
    if isinstance(model, torch.nn.Module):
        return Source(name, _snapshot(model, name), {})
    return Source(name, _snapshot(model.policy, name), vars(model), model.get_env())


def read_statistics(path: Path) -> Any:
    """This unpickles a `VecNormalize`. It has no env, so only its own attributes can be used."""
    _search_working_folder()
    try:
        wrapper = pickle.loads(path.read_bytes())
    except Exception as error:
        raise InputError(f"{path} cannot be read as a saved VecNormalize: {type(error).__name__}: {error}") from error
    if not isinstance(wrapper, require("stable_baselines3.common.vec_env", "sb3").VecNormalize):
        raise InputError(f"{path} holds a {type(wrapper).__name__}, and not a saved VecNormalize")
    return wrapper


def _search_working_folder() -> None:
    """A pickle names the user's classes by their modules, which are looked for where import paths are."""
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())


def _snapshot(policy: Any, name: str) -> Any:
    policy = getattr(policy, "_orig_mod", policy)  # Inside `torch.compile`.
    # Training leaves tensors behind that are part of a graph, and those cannot be copied.
    leftovers = getattr(policy, "optimizer", None), getattr(getattr(policy, "action_dist", None), "distribution", None)
    replaced: dict[int, Any] = {id(each): None for each in leftovers}
    for module in policy.modules():
        replaced |= {id(each): each.detach().clone() for each in vars(module).values() if torch.is_tensor(each)}
    try:
        return copy.deepcopy(policy, replaced).cpu().eval()
    except Exception as error:
        raise InputError(
            f"the policy of {name} cannot be copied ({type(error).__name__}: {error}): give the saved model instead"
        ) from error
