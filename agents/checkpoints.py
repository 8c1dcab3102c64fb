"""The checkpoint format: a folder of safetensors files and one JSON description. Nothing in it is pickled."""

import hashlib
import re
import shutil
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any

import safetensors.torch
from pydantic import Field
from torch import Tensor, nn

from ..core.errors import InputError, advice
from ..core.files import json_text, partial_path, read_document, sync, sync_folder, wrap, write_atomically, writing
from ..core.settings import Real, Settings, between
from ..core.user_code import refuse_code
from ..envs.game import PLAYERS, lookup_name
from ..envs.registry import GAMES, make_game
from .networks import NetworkSettings, build_network
from .neural import NeuralAgent
from .recurrent_agent import neural_agent
from .sb3_files import zip_members

DESCRIPTION, WEIGHTS, TRAINING_STATE = "checkpoint.json", "weights.safetensors", "training.safetensors"
CHECKPOINTS, RUN_DESCRIPTION, RUN_CONFIG = "checkpoints", "run.json", "config.yaml"  # Within a run folder.
_FORMAT = "dasolus-checkpoint"
# Version 2 adds `network.feature_set`, 3 `network.gru_size`, `moves_by` and `by_seat`, and 4 the last two fields.
_FORMAT_VERSION = 4


class Description(Settings):
    """The contents of `checkpoint.json`."""

    game: str
    env_version: int
    game_options: dict[str, Any]
    network: NetworkSettings
    steps: Annotated[int, between(0, 2**62)]
    rating: Real | None = None  # From the evaluation at this step, if there was one. Higher is better.
    moves_by: str | None = None  # The agent that moves, if the network only talks.
    by_seat: bool = False  # It has no weights of its own, but a checkpoint in a folder for each seat.
    mover_digest: str | None = None  # The `digest_of` the agent in `moves_by`, as it was in training.
    checksums: dict[str, str] = Field(default_factory=dict)  # The SHA-256 of the files beside it, by name.

    @property
    def lookup_name(self) -> str:
        return lookup_name(self.game, self.env_version)


def checkpoint_folder(run: Path, steps: int) -> Path:
    return run / CHECKPOINTS / f"step_{steps:012d}"


def steps_of(checkpoint: Path) -> int:
    """Return the steps in the name of a run's checkpoint."""
    return int(checkpoint.name.removeprefix("step_"))


def list_checkpoints(run: Path) -> list[Path]:
    """List a run folder's checkpoints, oldest first."""
    return sorted(path for path in (run / CHECKPOINTS).glob("step_*") if re.fullmatch(r"step_\d+", path.name))


def find_checkpoint(path: Path) -> Path:
    """Find the checkpoint folder that a path means: itself, the one that it lies in, or a run's latest."""
    if path.is_file() and path.name in (DESCRIPTION, WEIGHTS):
        return path.parent
    if (path / DESCRIPTION).exists():
        return path
    if (members := zip_members(path)) is not None:
        raise InputError(f"{path} is {_describe_zip(members)}")
    found = list_checkpoints(path.parent if path.name == CHECKPOINTS else path) if path.is_dir() else []
    if not found:
        raise InputError(f"{path} is neither a checkpoint (a folder with {DESCRIPTION}) nor a run folder that has one")
    return found[-1]


def _describe_zip(members: list[str]) -> str:
    names = {PureWindowsPath(member).name for member in members}  # It splits at either kind of slash.
    if RUN_DESCRIPTION in names or DESCRIPTION in names:
        kind = "run folder" if RUN_DESCRIPTION in names else "checkpoint"
        return f"a zipped {kind}: unzip it, and give the folder"
    if "data.pkl" in names:
        return (
            "a file of torch.save, which does not say what it is for. If it is a Stable-Baselines3 policy, read it "
            "with its class's load and give the object, or save the whole model"
        )
    return "a zip file, but neither a Stable-Baselines3 model nor a zipped checkpoint. If it holds one, unzip it"


def tensor_bytes(tensors: Mapping[str, Tensor]) -> bytes:
    return safetensors.torch.save({key: tensor.detach().cpu().contiguous().clone() for key, tensor in tensors.items()})


def weights_in(folder: Path) -> list[Path]:
    return [folder / part / WEIGHTS for part in (PLAYERS if read_description(folder).by_seat else [""])]


def _description_bytes(description: Description, checksums: Mapping[str, str]) -> bytes:
    values = description.model_dump(mode="json") | {"checksums": checksums}
    return json_text(wrap(values, _FORMAT, _FORMAT_VERSION)).encode()


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def write_checkpoint(
    folder: Path, description: Description, files: Mapping[str, Mapping[str, Tensor] | Description]
) -> None:
    """Write a checkpoint, which appears whole or not at all. A file may be in a folder inside it."""
    entries = {Path(name): content for name, content in {**files, DESCRIPTION: description}.items()}
    tensors = {path: tensor_bytes(each) for path, each in entries.items() if not isinstance(each, Description)}
    contents = dict(tensors)
    for path, each in entries.items():
        if isinstance(each, Description):
            beside = {file.name: _checksum(content) for file, content in tensors.items() if file.parent == path.parent}
            contents[path] = _description_bytes(each, beside)
    partial = partial_path(folder)
    try:
        with writing(folder):
            partial.mkdir(parents=True)
            for name, content in contents.items():
                (partial / name).parent.mkdir(exist_ok=True)
                (partial / name).write_bytes(content)
                sync(partial / name)
            for inner in {(partial / name).parent for name in contents}:
                sync_folder(inner)
            partial.rename(folder)
            sync_folder(folder.parent)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def replace_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    """Replace one file of a checkpoint. It has no checksum meanwhile, so that a kill leaves the checkpoint sound."""
    description, content = read_description(path.parent), tensor_bytes(tensors)
    others = {name: each for name, each in description.checksums.items() if name != path.name}
    write_atomically(path.with_name(DESCRIPTION), _description_bytes(description, others))
    write_atomically(path, content)
    checksums = description.checksums | {path.name: _checksum(content)}
    write_atomically(path.with_name(DESCRIPTION), _description_bytes(description, checksums))


def read_description(folder: Path) -> Description:
    path = folder / DESCRIPTION
    description = Description.parse(read_document(path, _FORMAT, _FORMAT_VERSION), str(path))
    if description.lookup_name not in GAMES:
        raise InputError(
            f"{folder} is for {description.game}_v{description.env_version}, which this release lacks. If the game is "
            f"your own, {advice('call register_game first', 'name it as in --game module:Class')}"
        )
    return description


def open_checkpoint(path: Path, game: str | None) -> tuple[Path, Description]:
    """Find the checkpoint that a path means, read its description, and refuse it if it is for another game."""
    description = read_description(folder := find_checkpoint(path))
    if game not in (None, description.lookup_name):
        raise InputError(f"{path} plays {description.lookup_name}, not {game}")
    return folder, description


def read_tensors(path: Path, description: Description) -> dict[str, Tensor]:
    """Read one file of a checkpoint, and verify its checksum if the description beside it has one."""
    try:
        tensors = safetensors.torch.load(content := path.read_bytes())
    except OSError as error:
        raise InputError(f"{path} is missing or unreadable: {error.strerror}") from None
    except (safetensors.SafetensorError, KeyError) as error:  # The second for a type of number that torch lacks.
        raise InputError(f"{path} is cut short, damaged or not a safetensors file: {error}") from None
    if description.checksums.get(path.name) not in (None, _checksum(content)):
        raise InputError(
            f"{path} is damaged or was changed: it does not match its checksum. If you changed it on purpose, "
            f"remove its entry from checksums in {path.with_name(DESCRIPTION)}"
        )
    return tensors


def load_weights(network: nn.Module, tensors: Mapping[str, Tensor], source: Path) -> None:
    try:
        network.load_state_dict(tensors)
    except RuntimeError as error:
        raise InputError(f"{source} does not fit its network: {' '.join(str(error).split())[:300]}") from None
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise InputError(f"{source} holds weights that are not finite")


def load_network(
    folder: Path, about: Description, seed: int | None, options: Any, trust_code: bool, argmax: bool
) -> NeuralAgent:
    """Load the checkpoint's own network. Game options that are not given stay as they were in training."""
    if about.by_seat:
        raise InputError(f"{folder} has a network for each seat: name one, such as {folder / PLAYERS[0]}")
    if not trust_code:
        refuse_code([about.network.name], str(folder / DESCRIPTION))
    trained = make_game(about.lookup_name, about.game_options)
    network = build_network(trained, about.network)
    load_weights(network, read_tensors(folder / WEIGHTS, about), folder / WEIGHTS)
    agent = neural_agent(trained, seed, network.eval(), about.network, argmax)
    agent.game = trained.with_options(options)
    return agent
