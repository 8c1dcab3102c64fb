from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from dasolus.training import read_metrics, resume, train

TINY = [
    "learner.num_envs=16",
    "learner.rollout_steps=16",
    "learner.minibatch_size=64",
    "network.width=8",
    "total_steps=1024",
    "evaluation={every_steps: 512, games: 4, against: [random]}",
    "checkpoints.every_steps=256",
]
PAST = "past={every_steps: 256, keep: 2}"
SET_1 = Path(__file__).parents[1] / "data" / "set_1.yaml"  # Dubh Solus in one process, against a pool.


def checkpoints(run):
    return sorted((run / "checkpoints").glob("step_*"))


def same_weights(first, second):
    ours, theirs = (load_file(checkpoints(run)[-1] / "weights.safetensors") for run in (first, second))
    return all(np.array_equal(ours[name], theirs[name]) for name in ours)


class Stop(Exception):
    pass


def resumes_exactly(config, overrides, stop_after, folder):
    """Whether a run that is stopped after so many steps, and resumed, ends with the weights of one that is not."""

    def stop(_, row):
        if row["steps"] > stop_after:
            raise Stop

    with pytest.raises(Stop):
        train(config, overrides, folder / "stopped", on_update=stop)
    return same_weights(resume(folder / "stopped"), train(config, overrides, folder / "whole"))


def untimed_metrics(run):
    return [{key: value for key, value in row.items() if key != "seconds"} for row in read_metrics(run)]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}
