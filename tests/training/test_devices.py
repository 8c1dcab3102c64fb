"""No learner mixes tensors of two devices. A stand-in takes the GPU's place, in a process of its own."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest
import stand_in_device
import torch
from device_helpers import CASES, EXAMPLES, train_resume_and_play

from dasolus.agents.network_base import FlatNetwork
from dasolus.training import load_config
from dasolus.training.algorithms import BUILT_IN


@pytest.fixture(scope="module")
def on_stand_in():
    with (
        pytest.MonkeyPatch.context() as patch,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), stand_in_device.register) as pool,
    ):
        patch.syspath_prepend(EXAMPLES)
        yield lambda *arguments: pool.submit(train_resume_and_play, stand_in_device.NAME, *arguments).result()


@pytest.mark.parametrize("case", CASES)
def test_a_learner_keeps_to_its_device(case, on_stand_in, tmp_path):
    on_stand_in(tmp_path, *CASES[case])


class MakesACpuTensor(FlatNetwork):
    def forward(self, features):
        return super().forward(features + torch.zeros(features.shape))


class IndexesACpuTensor(FlatNetwork):
    def forward(self, features):
        return super().forward(torch.arange(2.0)[(features > 0).long()].to(features.device))


class CallsNumpy(FlatNetwork):
    def forward(self, features):
        return super().forward(features / max(features.numpy().max(), 1))


@pytest.mark.parametrize(
    ("network", "message"),
    [(MakesACpuTensor, "add.* on the CPU"), (IndexesACpuTensor, "index.* on the CPU"), (CallsNumpy, "numpy")],
)
def test_a_network_that_would_fail_on_a_gpu_is_caught(network, message, on_stand_in, tmp_path):
    case = "das", f"network.name={__name__}:{network.__name__}"
    train_resume_and_play("cpu", tmp_path / "cpu", *case)
    with pytest.raises((RuntimeError, TypeError), match=message):
        on_stand_in(tmp_path / "stand_in", *case)


def test_every_built_in_learner_has_a_case():
    shipped = [config for config, *_ in CASES.values() if isinstance(config, str)]
    assert {load_config(config).algorithm for config in shipped} == set(BUILT_IN)
