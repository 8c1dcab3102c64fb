"""R-NaD learns, resumes exactly, and does what the method says."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from training_helpers import PAST, SET_1, TINY, checkpoints, same_weights, untimed_metrics

from dasolus.envs import InputError
from dasolus.evaluation import evaluate, exploitability
from dasolus.training import TrainingError, load_config, read_metrics, resume, train
from dasolus.training.algorithms.rnad import neurd_losses, with_kl_penalties
from dasolus.training.rollout import Timeline


def saved_network(checkpoint, name):
    tensors = load_file(checkpoint / "training.safetensors")
    return np.concatenate([tensors[key].ravel() for key in sorted(tensors) if key.startswith(f"{name}.")])


def test_self_play_makes_das_far_less_exploitable_than_uniform_play(tmp_path):
    run = train("das_rnad", ["total_steps=1e6", "learner.average_rate=0.2", "evaluation.against=[]"], tmp_path)
    assert exploitability(run) < 0.3 < exploitability("random")


def test_short_games_of_dubh_solus_are_learned_in_both_seats(tmp_path):
    settings = ["game_options.turn_limit=6", "total_steps=40000", "opponents=random", "learner.num_envs=64"]
    rnad = ["algorithm=rnad", "rnad={eta: 0.01, replace_every_steps: 50000, target_rate: 0.5, advantage_limit: 10}"]
    shared = ["learner.value_weight=5", "learner.gae_lambda=0.6", "learner.average_rate=1"]
    run = train(SET_1, [*settings, *rnad, *shared, "evaluation.against=[]"], tmp_path)
    match = evaluate(run, "random", games=200).matches[0]
    assert min(match.in_seat(seat).score.mean for seat in range(2)) > 0.75


@pytest.mark.parametrize(
    ("config", "extra"),
    [("das_rnad", []), ("dubh_solus_rnad", ["game_options.turn_limit=5", "network.belief_head=true"])],
)
def test_a_split_run_equals_a_continuous_one(config, extra, tmp_path):
    """The split falls after two replacements, while the newer anchor is still taking over."""
    settings = [*TINY, *extra, "total_steps=1792", "rnad.replace_every_steps=500", "evaluation.against=[]"]
    whole = train(config, [*settings, "opponents=self,past,random", PAST], tmp_path / "whole")
    split = Path(shutil.copytree(whole, tmp_path / "split"))
    for late in checkpoints(split)[4:]:
        shutil.rmtree(late)
    resume(split)
    assert same_weights(whole, split) and untimed_metrics(whole) == untimed_metrics(split)


def test_the_target_becomes_the_anchor_once_a_period(tmp_path):
    saved = checkpoints(train("das_rnad", [*TINY, "rnad.replace_every_steps=512"], tmp_path))
    anchors = [saved_network(each, "anchor") for each in saved]
    assert not np.array_equal(anchors[0], anchors[1])
    assert np.array_equal(anchors[1], saved_network(saved[1], "target")) and np.array_equal(anchors[1], anchors[2])
    assert np.array_equal(anchors[3], saved_network(saved[3], "target"))
    assert np.array_equal(saved_network(saved[3], "earlier_anchor"), anchors[1])


def test_eta_holds_the_policy_near_its_anchor(tmp_path):
    settings = [*TINY, "total_steps=8192", "checkpoints.every_steps=1e9", "evaluation={every_steps: 1e9, against: []}"]
    weak, strong = (
        read_metrics(train("das_rnad", [*settings, f"rnad.eta={eta}"], tmp_path / eta)) for eta in ("0", "5")
    )
    assert strong[-1]["anchor_kl"] < weak[-1]["anchor_kl"] / 5


def test_a_kl_penalty_is_paid_to_the_other_seat_and_only_for_the_learners_decisions():
    seats, deciding = np.array([[0], [1], [1], [0]]), np.array([[True], [True], [False], [True]])
    done = np.arange(4)[:, None] == 3
    timeline = Timeline(seats, deciding, np.zeros(3, np.float32), np.float32(done[..., None] * [1, -1]), done)
    penalised = with_kl_penalties(timeline, np.array([0.5, 0.25, 0.125]))
    assert not penalised.rewards.sum(axis=2).any()
    assert penalised.gae(1.0, 1.0)[1].tolist() == [1 - 0.5 + 0.25 - 0.125, -1 - 0.25 + 0.125, 1 - 0.125]


def test_logits_follow_their_advantages_however_unlikely_but_stop_at_the_limit():
    def moves(advantages):
        logits = torch.tensor([[9.0, -9.0, 0.0, 50.0]], requires_grad=True)
        neurd_losses(logits, torch.tensor([[True, True, True, False]]), torch.tensor([advantages]), 4).backward()
        return (-logits.grad[0]).tolist()

    assert moves([-1.0, 1.0, 0.0, 7.0]) == [-1, 1, 0, 0]
    assert moves([1.0, -1.0, 0.0, 7.0]) == [0, 0, 0, 0]


def test_the_default_clip_cuts_the_layouts_of_uniform_play_and_the_references_does_not(tmp_path):
    """Each has a probability of 1/120."""
    settings = [*TINY, "total_steps=1", "evaluation.against=[]", "learner.epochs=1"]
    shipped, loose = (
        read_metrics(train("das_rnad", [*settings, *extra], tmp_path / name))[-1]["clip_fraction"]
        for name, extra in (("shipped", []), ("loose", ["rnad.advantage_limit=10000"]))
    )
    assert shipped > 0.5 and loose == 0
    for config in ("das_rnad", {"game": "das", "algorithm": "rnad"}):
        assert load_config(config).rnad.advantage_limit == 100
    assert load_config(resume(tmp_path / "loose", ["total_steps=300"]) / "config.yaml").rnad.advantage_limit == 10_000


@pytest.mark.parametrize("algorithm", ["rnad", "mccfr"])
def test_a_magnet_is_refused_if_it_is_given_and_not_if_it_is_inherited(algorithm, tmp_path):
    settings = [*TINY, f"algorithm={algorithm}", "total_steps=1", "evaluation.against=[]"]
    with pytest.raises(InputError, match=rf"ppo\.magnet_weight cannot act, since algorithm: {algorithm}"):
        train("das", [*settings, "ppo.magnet_weight=0.1"], tmp_path)
    assert "magnet_kl" not in read_metrics(train("das", settings, tmp_path))[-1]


def test_mistakes_are_named(tmp_path):
    with pytest.raises(InputError, match=r"rnad\.logit_limit"):
        load_config("das_rnad", ["rnad.logit_limit=0"])
    with pytest.raises(TrainingError, match="not finite"):
        train("das_rnad", [*TINY, "learner.value_weight=3e38"], tmp_path)
