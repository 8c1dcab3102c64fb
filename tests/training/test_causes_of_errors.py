"""A failed run names its cause: the settings that take memory, or the lines of the user's code."""

import pytest
import torch
from training_helpers import TINY

from dasolus.envs import InputError
from dasolus.training import Callback, TrainingError, sweep, train

SHORT = [*TINY, "total_steps=256", "game_options.series=match"]
FAULTY = """
from dasolus.training import PPO, Callback

def deep(*_):
    raise ValueError("my bug")

class Watcher(Callback):
    on_update = deep

class Checker(PPO):
    check_config = classmethod(deep)
"""


@pytest.fixture
def faulty(tmp_path, monkeypatch):
    (tmp_path / "faulty_parts.py").write_text(FAULTY)
    (tmp_path / "faulty_import.py").write_text(FAULTY + "deep()")
    monkeypatch.syspath_prepend(tmp_path)


@pytest.mark.parametrize(
    "override",
    [
        "shaping.potential=faulty_parts:deep",
        "network.name=faulty_parts:deep",
        "callbacks=faulty_parts:deep",
        "algorithm=faulty_parts:Checker",
        "algorithm=faulty_import:Checker",
    ],
)
def test_the_command_shows_the_users_frames(override, faulty, dasolus):
    status, _, errors = dasolus("train", "das", *SHORT, override)
    assert status == 2 and 'in deep\n    raise ValueError("my bug")' in errors


def test_so_does_a_sweep_from_its_other_process(faulty, dasolus):
    status, _, errors = dasolus("sweep", "das", *SHORT, "callbacks=faulty_parts:Watcher", "--seeds", 0, "--trust-code")
    assert status == 1 and 'in deep\n    raise ValueError("my bug")' in errors


def test_a_rollout_too_large_for_memory_names_the_settings(tmp_path, monkeypatch):
    empty = torch.empty
    monkeypatch.setattr(torch, "empty", lambda *size, **more: empty(*((2**58,) if size[0] == 256 else size), **more))
    with pytest.raises(InputError, match=r"not enough memory.*learner\.num_envs \(16\), learner\.rollout_steps \(16\)"):
        train("das", SHORT, tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("allocate", [torch.empty, bytearray])
def test_so_does_an_allocation_later_in_the_run(allocate, tmp_path):
    class Hungry(Callback):
        def on_update(self, run, metrics):
            allocate(2**58)

    with pytest.raises(TrainingError, match=r"not enough memory.*learner\.minibatch_size \(64\)"):
        train("das", SHORT, tmp_path, callbacks=Hungry())


def test_a_varied_key_that_a_whole_section_would_replace_is_refused(tmp_path):
    with pytest.raises(InputError, match="give the same config"):
        sweep("das", SHORT, tmp_path, vary={"ppo.clip": [0.1, 0.3], "ppo": [{"clip": 0.2}]})
