"""Learners that have the rules compiled in, or that only talk, under the options of small games."""

import json

import numpy as np
import pytest
from training_helpers import TINY

from dasolus.agents import load
from dasolus.envs import dubh_solus_v0
from dasolus.training import read_metrics, train

FIRE_2, YES = 253, 273
# A first move can end the game, or leave a side with no piece.
DUEL = {
    "setup": {"bright": {"farmer": [23]}, "dark": {"farmer": [10]}},
    "deal": [[2, 1, 1, 1], [1, 1, 2, 1]],
    "turn_limit": 2,
    "stops": [2, 0],
    "questions": [["fire", 2]],
    "lie_cost": 1,
}
SETTINGS = [*TINY, "workers=1", "game_mix=[]", "evaluation.against=[]", f"game_options={json.dumps(DUEL)}"]


@pytest.mark.parametrize(
    ("config", "overrides"),
    [("dubh_solus_pretrained", ["expert.drill_share=0.5", "total_steps=4500"]), ("dubh_solus_talk", [])],
)
def test_it_trains_with_one_piece_a_side(config, overrides, tmp_path):
    last = read_metrics(train(config, [*SETTINGS, *overrides], tmp_path))[-1]
    losses = [value for name, value in last.items() if name.endswith("policy_loss")]
    assert losses and np.isfinite(losses).all()


def test_expert_iteration_learns_not_to_pay_for_lies(tmp_path):
    overrides = ["expert.drill_share=0", "total_steps=4000", "learner.learning_rate=0.02", "opponents={self: 1}"]
    agent = load(train("dubh_solus_pretrained_2", [*SETTINGS, *overrides], tmp_path))
    games = dubh_solus_v0.batch(16, seed=0, **DUEL)
    games.reset()
    step = games.step(np.full(16, FIRE_2))
    is_true = dubh_solus_v0.OBSERVATION.read(step.observation, "hand")[:, 0] >= 2
    assert agent.probabilities(step)[:, YES] == pytest.approx(is_true * 1.0, abs=0.2) and 0 < is_true.sum() < 16
