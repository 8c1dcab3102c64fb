"""A run uses its config's `threads` from first to last, however many cores the machine has."""

import pytest
import torch
from training_helpers import SET_1, TINY, same_weights

from dasolus.core.concurrency import torch_threads
from dasolus.training import Callback, train

SHORT = ["total_steps=1", "evaluation.against=[]", "network.width=64"]


@pytest.mark.parametrize("config", ["das", "das_rnad", "das_sb3", SET_1])
def test_a_seed_gives_the_same_weights_whatever_torchs_own_thread_count(config, tmp_path):
    for count in (1, 2):
        with torch_threads(count):
            train(config, [*SHORT, "learner.num_envs=16"], tmp_path / str(count))
    assert same_weights(tmp_path / "1", tmp_path / "2")


def test_callbacks_run_on_the_configs_threads_and_the_caller_keeps_its_own(tmp_path):
    counts = set()

    class Counting(Callback):
        def on_start(self, *_):
            counts.add(torch.get_num_threads())

        on_update = on_end = on_start

    with torch_threads(2):
        train("das", TINY, tmp_path / "run", callbacks=Counting())
        assert (counts, torch.get_num_threads()) == ({1}, 2)
