"""Finding a saved Stable-Baselines3 model and its `VecNormalize` statistics. Nothing here unpickles."""

import json
import os
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

from ..core.errors import InputError

DATA, POLICY = "data", "policy.pth"  # Within the zip.
SHARED_NAMES = "vecnormalize.pkl", "vec_normalize.pkl"  # RL Zoo's, and that of SB3's manual.


def zip_members(path: Path) -> list[str] | None:
    """None for anything but a readable zip file."""
    if not os.path.isfile(path):
        return None
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.namelist()
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
        return None


def with_zip_suffix(path: str | os.PathLike[str]) -> Path:
    """`model.save("x")` writes `x.zip`, and SB3 loads that as "x"."""
    path = os.path.expanduser(path)
    longer = f"{path}.zip"
    return Path(longer if not os.path.exists(path) and os.path.isfile(longer) else path)


def is_saved_model(path: Path) -> bool:
    """By its contents, since `model.save("lr_0.01")` adds no suffix. A damaged zip has only its name to go by."""
    if (members := zip_members(path)) is None:
        return os.path.isfile(path) and path.suffix.lower() == ".zip"
    return DATA in members and POLICY in members


def read_member(path: Path, name: str) -> bytes:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.read(name)
    except (OSError, EOFError, KeyError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} cannot be read as a zip file, and may be cut short: {error}") from None


def saved_attributes(path: Path) -> dict[str, Any]:
    """The model's attributes, with those that are pickled left so."""
    content = read_member(path, DATA)
    try:
        return dict(json.loads(content))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} cannot be read as a Stable-Baselines3 model: {error}") from None


def own_statistics_path(model: Path) -> Path:
    """Where the statistics of this model alone are looked for. A checkpoint's are named as by `CheckpointCallback`."""
    if checkpoint := re.fullmatch(r"(.*)_(\d+_steps)", _stem(model)):
        return model.with_name(f"{checkpoint[1]}_vecnormalize_{checkpoint[2]}.pkl")
    return model.with_name(f"{_stem(model)}_vecnormalize.pkl")


def statistics_beside(model: Path) -> Path | None:
    """None also for a model that was trained without any, whatever else its folder holds."""
    attributes = saved_attributes(model)
    if attributes.get("_last_obs") is not None and attributes.get("_last_original_obs", "excluded") is None:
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


def _stem(model: Path) -> str:
    return model.stem if model.suffix.lower() == ".zip" else model.name
