"""Expert iteration learns, resumes exactly, and gives a network that can guide a search."""

import numpy as np
import pytest
from training_helpers import TINY, resumes_exactly

from dasolus.agents import load
from dasolus.envs import InputError
from dasolus.evaluation import evaluate
from dasolus.training import exploit, load_config, read_metrics, train
from dasolus.training.algorithms.expert_iteration.expert import Turns

SHORT = ["game_options.turn_limit=6", "learner.num_envs=32", "learner.rollout_steps=12", "evaluation.against=[]"]


def test_short_games_are_learned_in_both_seats(tmp_path):
    run = train("dubh_solus_pretrained", [*SHORT, "total_steps=60000", "expert.drill_share=0.6"], tmp_path)
    regrets = [row["regret"] for row in read_metrics(run) if "regret" in row]
    assert regrets[-1] < regrets[0] / 2
    for agent in (run, load("pretrained_search", checkpoint=run, depth=2, game_options={"turn_limit": 6})):
        match = evaluate(agent, "random", games=60).matches[0]
        assert min(match.in_seat(seat).score.mean for seat in range(2)) > 0.9


@pytest.mark.parametrize("stop_at", [3000, 5000], ids=["pretraining", "distillation"])
def test_a_resumed_run_ends_with_the_same_weights(stop_at, tmp_path):
    settings = [*TINY, "game_options.turn_limit=4", "total_steps=6000", "expert.drill_share=0.5"]
    assert resumes_exactly("dubh_solus_pretrained", settings, stop_at, tmp_path)


def test_with_no_decay_a_line_of_best_moves_is_worth_its_end():
    values = np.random.default_rng(0).uniform(-1, 1, (5, 1))
    best, ended = np.append(-values[1:], [[0.7]], axis=0), np.arange(5)[:, None] == 4
    wanted = pytest.approx([0.7, -0.7, 0.7, -0.7, 0.7])
    assert Turns(None, values, best[:, None], ended, np.zeros_like(ended)).lambda_returns(1.0)[:, 0] == wanted
    # A responder expects the blunder that was made, and not the better move.
    best[1] = 0.99
    assert Turns(None, values, best[:, None], ended, np.arange(5)[:, None] == 1).lambda_returns(1.0)[:, 0] == wanted


def test_a_responder_can_start_from_the_shipped_network(tmp_path):
    settings = {"game": "dubh_solus", "games": 20, "game_options": {"turn_limit": 4}, "start_from": "pretrained"}
    result = exploit("random", ["learner.num_envs=8"], tmp_path, steps=1, responders="trained", **settings)
    assert result.lower_bound.mean > 0.8


@pytest.mark.parametrize(
    ("config", "override"),
    [
        ("dubh_solus", "algorithm=expert_iteration"),
        ("dubh_solus", "network.name=moves"),
        ("das", "network.name=moves"),
        ("dubh_solus_pretrained", "network.belief_head=true"),
    ],
)
def test_the_network_and_the_learner_must_fit(config, override):
    with pytest.raises(InputError, match="moves"):
        load_config(config, [override])


def test_a_network_without_a_critic_cannot_guide_the_search(tmp_path):
    with pytest.raises(InputError, match="no critic"):
        load("pretrained_search", checkpoint=train("dubh_solus_ppo", [*TINY, "total_steps=1", "workers=1"], tmp_path))
