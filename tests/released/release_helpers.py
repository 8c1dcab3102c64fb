"""Describes the public interface, and the weights that short runs end with.

At a release, `python tests/released/release_helpers.py NAME` records both. A recording is never made again.
"""

import inspect
import json
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file
from typer.main import get_command

from dasolus.cli.main import app
from dasolus.core.config_files import shipped_names
from dasolus.training import load_config, train

RECORDED = Path(__file__).parents[1] / "data" / "released"

# By module: the names that the manual or an example uses. None stands for its `__all__`.
PUBLIC = {
    "envs": None,
    "envs.das_v0": None,
    "envs.dubh_solus_v0": None,
    "envs.drawing": None,
    "envs.game": ["Game", "PLAYERS", "seat_of"],
    "agents": None,
    "agents.networks": [
        *("NetworkSettings", "Outputs", "FlatNetwork", "TriangleNetwork", "NetworkFactory", "MOVES"),
        *("register_network", "check_network", "build_network"),
    ],
    "adapters.gymnasium_env": ["SingleEnv", "NativeVectorEnv"],
    "adapters.openspiel": ["AgentPolicy", "resampler", "SpielGame", "SpielState"],
    "adapters.pettingzoo_features": ["Features", "ParallelFeatures"],
    "adapters.sb3": ["NativeVecEnv", "NetworkPolicy", "TrianglePolicy"],
    "evaluation": None,
    "evaluation.replays": None,
    "training": None,
    "training.learner": ["Learner"],
    "training.on_policy": ["OnPolicyLearner", "Minibatch", "Loss", "value_loss"],
    "training.rollout": ["Rollout"],
    "cli.main": ["main"],
}

_SHORT = [
    *("ppo.num_envs=16", "ppo.rollout_steps=16", "ppo.minibatch_size=64", "network.width=8", "total_steps=1024"),
    "evaluation.against=[]",
]
_FIVE_TURNS = "game_options.turn_limit=5"
RUNS = {
    "ppo_das": ("das", "ppo.magnet_rate=0.3", "ppo.epochs=2"),
    "ppo_das_match": ("das_match_blank", "opponents=self,past,faa,xen"),
    "ppo_dubh_solus": ("dubh_solus_belief", _FIVE_TURNS, "network.depth=2"),
    "ppo_one_seat": ("dubh_solus", _FIVE_TURNS, "seat=1", "opponents=greedy,past"),
    # Recorded with a clip of 100, which runs stored by that release still have.
    "rnad_das": ("das_rnad", "rnad.replace_every_steps=500", "rnad.advantage_limit=100"),
    "rnad_dubh_solus": ("dubh_solus_rnad", _FIVE_TURNS, "rnad.replace_every_steps=500", "opponents=self,random"),
    "sb3_das": ("das_sb3", "opponents=self,past,xen"),
    "sb3_dubh_solus": ("dubh_solus_sb3", _FIVE_TURNS),
    # With the config's own seed, the rounding of AVX-512 and of AVX2 leads to different weights.
    "expert_iteration": ("dubh_solus_pretrained", _FIVE_TURNS, "total_steps=5000", "expert.drill_share=0.5", "seed=3"),
}


def parameters(function):
    """Each parameter's name, kind, and default if it has one."""
    found = inspect.signature(function).parameters.values()
    return [[each.name, each.kind.name, None if each.default is each.empty else repr(each.default)] for each in found]


def members(kind):
    """The public attributes that our own classes give `kind`."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith("dasolus")]
    names = {name for base in ours for name in (*vars(base), *vars(base).get("__annotations__", ()))}
    return sorted(name for name in names if not name.startswith(("_", "model_")) or name == "__init__")


def interface():
    """By dotted path: a function's parameters, or None for anything else."""
    described = {}
    for path, names in PUBLIC.items():
        module = import_module(f"dasolus.{path}")
        for name in names or module.__all__:
            value = getattr(module, name)
            described[f"{path}:{name}"] = parameters(value) if inspect.isroutine(value) else None
            for member in members(value) if isinstance(value, type) else ():
                inner = getattr(value, member, None)
                described[f"{path}:{name}.{member}"] = (
                    parameters(inner) if callable(inner) and inspect.isroutine(inner) else None
                )
    return described


def commands():
    """By command and parameter: its flags, whether it is required, takes a value and repeats, and its default."""
    group = get_command(app)
    return {
        name: {
            each.name: [each.opts, each.required, not getattr(each, "is_flag", False), each.multiple, each.default]
            for each in command.params
        }
        for name, command in {"": group, **group.commands}.items()
    }


def fingerprint(name, folder):
    """A random projection of each tensor that a short run ends with: the weights that play, and the learner's own."""
    config, *overrides = RUNS[name]
    if "past" in load_config(config, overrides).opponents:
        overrides.append("past={every_steps: 256, keep: 2}")
    checkpoint = max((train(config, [*_SHORT, *overrides], folder) / "checkpoints").iterdir())
    tensors = load_file(checkpoint / "weights.safetensors")
    tensors |= {
        key: value for key, value in load_file(checkpoint / "training.safetensors").items() if "network." in key
    }
    return {key: float(np.random.default_rng(0).normal(size=each.size) @ each.ravel()) for key, each in tensors.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        weights = {name: fingerprint(name, Path(scratch, name)) for name in RUNS}
    parts = {"interface": interface(), "commands": commands(), "weights": weights}
    lines = (
        f' "{part}": {{\n' + ",\n".join(f'  "{key}": {json.dumps(value)}' for key, value in entries.items()) + "\n }"
        for part, entries in parts.items()
    )
    with (RECORDED / f"{sys.argv[1]}.json").open("x") as file:
        file.write("{\n" + ",\n".join([*lines, f' "configs": {json.dumps(shipped_names())}']) + "\n}\n")
