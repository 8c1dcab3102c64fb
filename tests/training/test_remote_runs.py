"""The files that travel between a sweep and its Ray workers. A stand-in runs each job in this process."""

import shutil
from contextlib import nullcontext

import pytest
from training_helpers import TINY, checkpoints, contents

from dasolus.adapters.workers import RayWorkers, Workers
from dasolus.envs import InputError
from dasolus.training import resume, resume_sweep, sweep


class InProcess(RayWorkers):
    follow = Workers.follow

    def __init__(self):
        pass


def stand_in(ray):
    return nullcontext(InProcess() if ray else Workers())


def test_a_checkpoint_with_a_network_for_each_seat_arrives_whole(tmp_path, monkeypatch):
    def last_checkpoint(name, ray):
        settings = [*TINY, "total_steps=512", "game_options.series=match", "seats={host: {}, guest: {}}"]
        [outcome] = sweep("das", settings, tmp_path / name, seeds=[0], ray=ray).outcomes
        folder = checkpoints(outcome.run)[-1]
        return {path.relative_to(folder).as_posix(): content for path, content in contents(folder).items()}

    monkeypatch.setattr("dasolus.training.sweeps.running.open_workers", stand_in)
    here, remote = last_checkpoint("here", False), last_checkpoint("remote", True)
    assert sorted(remote) == sorted(here) and "player_1/weights.safetensors" in remote
    assert remote["player_1/weights.safetensors"] == here["player_1/weights.safetensors"]


def test_metrics_outlast_checkpoints_that_were_moved_away(tmp_path, monkeypatch):
    monkeypatch.setattr("dasolus.training.sweeps.running.open_workers", stand_in)
    settings = [*TINY, "total_steps=512", "game_options.series=match"]
    run = sweep("das", settings, tmp_path, seeds=[0], ray=True).outcomes[0].run
    logged = (run / "metrics.jsonl").read_bytes()
    shutil.rmtree(checkpoints(run)[-1])
    assert resume_sweep(tmp_path, ray=True).outcomes[0].error is None
    assert (run / "earlier_metrics_1.jsonl").read_bytes() == logged
    shutil.rmtree(run / "checkpoints")
    with pytest.raises(InputError, match="was saved after 512 steps"):
        resume(run)
