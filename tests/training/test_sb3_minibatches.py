"""MaskablePPO trains whatever its minibatches leave over."""

import math

import pytest
from training_helpers import TINY

from dasolus.training import read_metrics, train


@pytest.mark.parametrize("size", [2, 8, 26])
def test_a_rollout_that_would_leave_one_decision_over_is_learned_from(size, tmp_path):
    decisions = [
        "learner.num_envs=1",
        f"learner.rollout_steps={27 if size == 26 else 25}",
        f"learner.minibatch_size={size}",
    ]
    run = train("das_sb3", [*TINY, *decisions, "total_steps=100", "evaluation.against=[]"], tmp_path)
    last = read_metrics(run)[-1]
    assert last["steps"] >= 100 and math.isfinite(last["policy_loss"]) and last["update_kl"] > 0
