"""NFSP, a learner outside the package that is not on-policy."""

import importlib
import shutil
from pathlib import Path

import numpy as np
import pytest
from training_helpers import PAST, TINY, checkpoints, same_weights, untimed_metrics

from dasolus.evaluation import exploitability
from dasolus.training import read_metrics, resume, train

EXAMPLES = Path(__file__).parents[2] / "examples"
CONFIG = EXAMPLES / "nfsp.yaml"
SMALL = [*TINY, "nfsp.replay_size=500", "nfsp.reservoir_size=200", "nfsp.target_every_steps=500"]


@pytest.fixture(autouse=True)
def nfsp(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return importlib.import_module("nfsp")


def test_its_exact_exploitability_falls_below_that_of_uniform_play(tmp_path):
    quick = ["total_steps=5e5", "nfsp.q_learning_rate=0.01", "nfsp.replay_size=30000", "evaluation.against=[]"]
    run = train(CONFIG, quick, tmp_path, trust_code=True)
    assert exploitability(run) == read_metrics(run)[-1]["exploitability"] < exploitability("random") - 0.04


@pytest.mark.parametrize(
    "game",
    [["game_options.series=match", "opponents=self,past,xen", PAST], ["game=dubh_solus", "game_options.turn_limit=4"]],
)
def test_a_split_run_equals_a_continuous_one(game, tmp_path):
    whole = train(CONFIG, [*SMALL, *game, "checkpoints.keep=0"], tmp_path / "whole", trust_code=True)
    split = shutil.copytree(whole, tmp_path / "split")
    for late in checkpoints(split)[2:]:
        shutil.rmtree(late)
    resume(split, trust_code=True)
    assert same_weights(whole, split) and untimed_metrics(whole) == untimed_metrics(split)


def test_against_a_fixed_opponent_it_averages_best_responses(tmp_path):
    quick = ["total_steps=2e5", "learner.num_envs=256", "nfsp.q_learning_rate=0.01", "nfsp.epsilon=0.2"]
    run = train(CONFIG, [*quick, "opponents=xen", "evaluation.against=xen"], tmp_path, trust_code=True)
    assert read_metrics(run)[-1]["score_low/xen"] > 0.7


def test_the_reservoir_is_uniform_over_all_that_it_was_given_and_the_replay_buffer_recent(nfsp):
    random, reservoir, replay = np.random.default_rng(0), nfsp.ReservoirBuffer(2000), nfsp.ReplayBuffer(2000)
    for part in np.arange(40_000).reshape(-1, 500):
        reservoir.add(random, action=part)
        replay.add(random, action=part)
    assert np.bincount(reservoir.columns["action"] // 10_000).tolist() == pytest.approx([500] * 4, abs=70)
    assert sorted(replay.columns["action"]) == list(range(38_000, 40_000))
