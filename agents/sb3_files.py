"""Finding and reading a saved Stable-Baselines3 model and its `VecNormalize` statistics."""

import json
import os
import pickle
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..core.extras import require
from ..core.user_code import search_working_folder

DATA, POLICY = "data", "policy.pth"  # Within the zip.
SHARED_NAMES = "vecnormalize.pkl", "vec_normalize.pkl"  # RL Zoo's, and that of SB3's manual.
_UNPICKLED = ("policy_class", "policy_kwargs", "observation_space", "action_space", "_last_obs", "_last_original_obs")


@contextmanager
def refusing(problem: str, remedy: str = "") -> Iterator[None]:
    """Turn any error from a user's file or model into an `InputError`."""
    try:
        yield
    except Exception as error:
        raise InputError(f"{problem} ({type(error).__name__}: {str(error)[:300]}){remedy}") from error


def zip_members(path: Path) -> list[str] | None:
    """List the files in a zip, or return None for anything but a readable one."""
    if not os.path.isfile(path):
        return None
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.namelist()
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
        return None


def with_zip_suffix(path: str | os.PathLike[str]) -> Path:
    """Add `.zip` to a path that exists only with it, as SB3's `load` does."""
    path = os.path.expanduser(path)
    longer = f"{path}.zip"
    return Path(longer if not os.path.exists(path) and os.path.isfile(longer) else path)


def is_saved_model(path: Path) -> bool:
    """Tell a model by its contents, since `model.save("lr_0.01")` adds no suffix, and a damaged zip by its name."""
    if (members := zip_members(path)) is None:
        return os.path.isfile(path) and path.suffix.lower() == ".zip"
    return DATA in members and POLICY in members


def read_member(path: Path, name: str) -> bytes:
    with refusing(f"{path} cannot be read as a zip file, and may be cut short"), zipfile.ZipFile(path) as archive:
        return archive.read(name)


def unpickle_model(path: Path) -> tuple[Any, dict[str, Any]]:
    """Return the policy and the algorithm's attributes. The algorithm's `load` would reseed global generators."""
    reader, saved = require("stable_baselines3.common.save_util", "sb3"), _saved_attributes(path)
    # Schedules and the like may need code that playing does not.
    skipped = {key: value for key, value in saved.items() if key not in _UNPICKLED}
    search_working_folder()
    remedy = ". If it needs code of yours, install that, or work in the folder that holds it"
    with refusing(f"{path} cannot be read as a Stable-Baselines3 model", remedy):
        data, parameters, _ = reader.load_from_zip_file(path, custom_objects=skipped, device="cpu")
        if lost := saved.keys() - data.keys():  # SB3 only warns.
            raise ImportError(f"its {min(lost)} cannot be unpickled")
        schedule = () if "n_delta" in data else (lambda _: 0.0,)  # The policies of ARS have no optimiser.
        spaces = data["observation_space"], data["action_space"]
        policy = data["policy_class"](*spaces, *schedule, **data["policy_kwargs"])
        policy.load_state_dict(parameters["policy"])
    return policy.eval(), data


def unpickle_statistics(path: Path) -> Any:
    """Return a saved `VecNormalize`, which has no env."""
    search_working_folder()
    with refusing(f"{path} cannot be read as a saved VecNormalize"):
        wrapper = pickle.loads(path.read_bytes())
    if not isinstance(wrapper, require("stable_baselines3.common.vec_env", "sb3").VecNormalize):
        raise InputError(f"{path} holds a {type(wrapper).__name__}, and not a saved VecNormalize")
    return wrapper


def had_vec_normalize(attributes: dict[str, Any]) -> bool | None:
    """Return what an algorithm's attributes record of a `VecNormalize`, or None if they leave it open.

    An on-policy algorithm keeps the original observations only if there is one. An off-policy one always keeps them.
    """
    if not attributes.get("num_timesteps") or "_last_original_obs" not in attributes or "train_freq" in attributes:
        return None
    return attributes["_last_original_obs"] is not None


def own_statistics_path(model: Path) -> Path:
    """Return the path for this model's own statistics. A checkpoint's are named as by `CheckpointCallback`."""
    if checkpoint := re.fullmatch(r"(.*)_(\d+_steps)", _stem(model)):
        return model.with_name(f"{checkpoint[1]}_vecnormalize_{checkpoint[2]}.pkl")
    return model.with_name(f"{_stem(model)}_vecnormalize.pkl")


def statistics_beside(model: Path) -> Path | None:
    """Find a model's statistics, without unpickling. One that was trained without has none, whatever lies beside it."""
    if had_vec_normalize(_saved_attributes(model)) is False:
        return None
    folder, zoo_name = model.parent, SHARED_NAMES[0]
    # RL Zoo keeps one file for all of a run's models, in a folder named after the env.
    in_zoo = [each.with_name(zoo_name) for each in folder.glob("*/args.yml")]
    places = [
        own_statistics_path(model),
        folder / _stem(model) / zoo_name,
        *(folder / name for name in SHARED_NAMES),
        *(in_zoo if len(in_zoo) == 1 else ()),
    ]
    return next((place for place in places if os.path.isfile(place)), None)


def _saved_attributes(path: Path) -> dict[str, Any]:
    """Read the model's attributes, with those that are pickled left so."""
    content = read_member(path, DATA)
    with refusing(f"{path} cannot be read as a Stable-Baselines3 model"):
        return dict(json.loads(content))


def _stem(model: Path) -> str:
    return model.stem if model.suffix.lower() == ".zip" else model.name
