"""Every learner trains, resumes and plays on a GPU. Run with `make test-gpu`."""

import pytest
import torch
from device_helpers import CASES, EXAMPLES, train_resume_and_play

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason=f"torch {torch.__version__} finds no CUDA GPU")


@pytest.mark.parametrize("case", CASES)
def test_a_learner_trains_resumes_and_plays(case, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    train_resume_and_play("cuda", tmp_path, *CASES[case])


@pytest.mark.parametrize("case", ["ppo_set_2", "expert_iteration_2"])
def test_two_workers_share_a_run(case, tmp_path):
    train_resume_and_play("cuda", tmp_path, *CASES[case], "workers=2")
