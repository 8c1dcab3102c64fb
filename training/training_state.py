"""The parts of a learner as named tensors, which is all that a checkpoint can hold."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from ..core.errors import InputError
from ..core.files import parse_json
from .worker_group import WorkerGroup

_JSON, _GROUPS = "#json", "#groups"  # Entries for what is not a tensor, and for an optimiser's hyperparameters.
_WORKERS = "#workers"  # How many shared the run, if several did.


def section(tensors: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    """Return the entries named `prefix.something`, without the prefix."""
    return {name.removeprefix(f"{prefix}."): value for name, value in tensors.items() if name.startswith(f"{prefix}.")}


def tensors_of(part: Any, network: nn.Module, name: str) -> Mapping[str, Tensor]:
    try:
        if isinstance(part, Tensor | np.ndarray):
            return {"value": torch.as_tensor(part)}
        state = _optimiser_state(part, network) if isinstance(part, Optimizer) else part.state_dict()
        plain = {key: value for key, value in state.items() if not isinstance(value, Tensor)}
        if parse_json(text := json.dumps(plain), "what is not a tensor") != plain:
            raise TypeError("JSON would change it")
    except (AttributeError, TypeError, InputError) as error:
        wanted = "an array, a tensor, or a state_dict of tensors and JSON values"
        raise InputError(f"a checkpoint cannot hold {name!r} ({error}): give {wanted}") from error
    tensors = {key: value for key, value in state.items() if key not in plain}
    return tensors | ({_JSON: torch.tensor(list(text.encode()), dtype=torch.uint8)} if plain else {})


def load_part(part: Any, tensors: Mapping[str, Tensor], network: nn.Module) -> None:
    state: dict[str, Any] = dict(tensors)
    if _JSON in state:
        state |= parse_json(bytes(state.pop(_JSON).tolist()), "the training state")
    if isinstance(part, Tensor | np.ndarray):
        if state["value"].shape != part.shape:
            raise ValueError(f"an array of shape {tuple(part.shape)} was saved with {tuple(state['value'].shape)}")
        torch.as_tensor(part).detach().copy_(state["value"])  # For an array, that shares its memory.
    elif isinstance(part, Optimizer):
        moments = [section(state, name) for name in _parameter_names(part, network)]
        part.load_state_dict(part.state_dict() | {"state": {index: each for index, each in enumerate(moments) if each}})
        for group, saved in zip(part.param_groups, state.get(_GROUPS, ()), strict=False):
            group |= saved
    else:
        part.load_state_dict(state)


def _optimiser_state(optimiser: Optimizer, network: nn.Module) -> dict[str, Any]:
    names, state = _parameter_names(optimiser, network), optimiser.state_dict()["state"]
    # A scheduler changes the learning rate in place.
    groups = [{key: each for key, each in group.items() if isinstance(each, float)} for group in optimiser.param_groups]
    return {f"{names[index]}.{key}": each for index in state for key, each in state[index].items()} | {_GROUPS: groups}


def _parameter_names(optimiser: Optimizer, network: nn.Module) -> list[str]:
    """Name the parameters as the network does, or else by their position."""
    names = {id(parameter): name for name, parameter in network.named_parameters()}
    parameters = (parameter for group in optimiser.param_groups for parameter in group["params"])
    return [names.get(id(parameter), f"#{index}") for index, parameter in enumerate(parameters)]


def joined_state(own: Mapping[str, Tensor], group: WorkerGroup) -> dict[str, Tensor]:
    """Gather the leader's state, and under `#RANK.` each part of another worker's that differs, such as its games."""
    if group.size == 1:
        return dict(own)
    shared = group.broadcast_tensors(own)
    same = {key for key in own.keys() & shared.keys() if torch.equal(own[key].cpu(), shared[key])}
    differing = {_part(key) for key in (own.keys() | shared.keys()) - same if not group.is_leader}
    for each in group.gather_tensors({f"#{group.rank}.{key}": own[key] for key in own if _part(key) in differing}):
        shared |= each
    return shared | {_WORKERS: torch.tensor(group.size)}


def own_state(joined: Mapping[str, Tensor], group: WorkerGroup) -> dict[str, Tensor]:
    """Pick this worker's state from what `joined_state` gave."""
    if (saved := int(joined.get(_WORKERS, 1))) != group.size:
        raise ValueError(f"it was saved with workers: {saved}, and not {group.size}")
    own = section(joined, f"#{group.rank}")
    replaced = {_part(key) for key in own}
    return {key: value for key, value in joined.items() if _part(key) not in replaced and key[0] != "#"} | own


def _part(key: str) -> str:
    return key.partition(".")[0]
