"""Monte Carlo CFR approaches an equilibrium from sampled games, under several options at once."""

import pytest
from training_helpers import resumes_exactly

from dasolus.envs import InputError
from dasolus.evaluation import exploitability
from dasolus.training import load_config, train

SMALL = ["network={width: 64, depth: 1}", "learner.num_envs=1024", "learner.rollout_steps=8", "evaluation.against=[]"]
SIMPLE = "game_options.patrons=false"


def test_one_network_learns_both_sides_of_a_seal_lead_and_another_tribe(tmp_path):
    options = [{"seals": [2, 0]}, {"seals": [0, 2]}, {"seals": [2, 0], "tribe": "life"}]
    mix = f"game_mix={[{'options': each} for each in options]}"
    fit = ["learner.epochs=24", "learner.minibatch_size=128", "learner.learning_rate={start: 2e-2, end: 1e-3}"]
    run = train("das_pretrained_2", [*SMALL, SIMPLE, mix, *fit, "total_steps=4000000"], tmp_path)
    for each in options:
        assert exploitability(run, each) < 0.6 * exploitability("random", each | {"patrons": False})


def test_it_learns_to_choose_a_patron(tmp_path):
    fit = ["learner.epochs=16", "learner.minibatch_size=128", "learner.learning_rate={start: 2e-2, end: 1e-3}"]
    run = train("das_pretrained_2", [*SMALL, "game_mix=[]", *fit, "total_steps=6000000"], tmp_path)
    assert exploitability(run) < 0.15


def test_a_resumed_run_ends_with_the_same_weights(tmp_path):
    settings = [*SMALL, "total_steps=100000", "checkpoints.every_steps=1"]
    assert resumes_exactly("das_pretrained_2", settings, 50_000, tmp_path)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["game=dubh_solus", "game_mix=[]"], "only single games of Das"),
        (["game_options.series=final"], "only single games of Das"),
        (["opponents=nash"], "both seats against each other"),
        (["seat=player_0"], "both seats against each other"),
        (["start_from=pretrained_2"], "starts empty"),
        (["workers=2"], "workers=1"),
        (["learner.stagger_steps=2"], "whole games"),
    ],
)
def test_what_cannot_act_is_refused(overrides, message):
    with pytest.raises(InputError, match=message):
        load_config("das_pretrained_2", overrides)
