"""Changing a run's length on resuming."""

import shutil
from pathlib import Path

import pytest
from training_helpers import TINY, checkpoints, contents, same_weights

from dasolus.envs import InputError
from dasolus.training import load_config, read_metrics, resume, train

RELEASED_EXPERT = Path(__file__).parents[1] / "data" / "stored" / "run_v1_dubh_solus_expert"


@pytest.fixture
def run(tmp_path):
    return train("das", [*TINY, "total_steps=1000", "evaluation.against=[]"], tmp_path / "run")


def test_a_change_that_cannot_act_leaves_the_run_as_it_was(run):
    before = contents(run)
    with pytest.raises(InputError, match="already taken 1,024 steps, so total_steps=500 cannot act"):
        resume(run, ["total_steps=500"])
    for override in ("total_steps=1010", "total_steps=1024", "evaluation.games=8", "checkpoints.every_steps=1"):
        with pytest.raises(InputError, match=r"already taken 1,024 steps.* cannot act"):
            resume(run, [override])
    with pytest.raises(InputError, match="could not be resumed"):
        resume(run, ["total_steps=2000", f"evaluation.against=[&a {'é' * 2000}{', *a' * 300}]"])
    resume(run, ["total_steps=1000", "threads=2"])
    assert contents(run) == before


def test_a_finished_run_can_be_pruned_and_an_unfinished_one_shortened(run):
    for late in checkpoints(run)[2:]:
        shutil.rmtree(late)
    assert read_metrics(resume(run, ["total_steps=600"]))[-1]["steps"] == 768
    resume(run, ["checkpoints.keep=1"])
    stored = load_config(run / "config.yaml")
    assert (stored.total_steps, stored.checkpoints.keep, len(checkpoints(run))) == (600, 1, 2)


def test_expert_iteration_never_goes_back_to_the_critic_alone(tmp_path):
    run = Path(shutil.copytree(RELEASED_EXPERT, tmp_path / "whole"))
    rows = read_metrics(resume(run, ["total_steps=3200", "checkpoints.every_steps=1"]))[2:]
    rates = [row["learning_rate"] for row in rows if "policy_loss" in row]
    assert len(rates) == len(rows) and rates == sorted(rates, reverse=True) and rates[-1] < rates[0] == 0.005
    split = Path(shutil.copytree(run, tmp_path / "split"))
    for late in checkpoints(split)[2:]:
        shutil.rmtree(late)
    assert same_weights(resume(split), run)


def test_a_run_that_has_not_left_value_pretraining_says_so_and_stays_in_it_for_longer(tmp_path):
    settings = [*TINY, "learner.num_envs=4", "game_options.turn_limit=4", "expert.drill_share=0.5", "total_steps=900"]
    with pytest.warns(UserWarning, match="its policy is untrained"):
        run = train("dubh_solus_pretrained", settings, tmp_path)
    rows = read_metrics(resume(run, ["total_steps=2000"]))
    assert ["policy_loss" in row for row in rows[:3]] == [False, False, True]
