"""Configs that set the option `deal`."""

import numpy as np
import pytest
from safetensors.numpy import load_file
from training_helpers import TINY, checkpoints, same_weights

from dasolus.agents import load
from dasolus.agents.loading import load_for
from dasolus.envs import InputError, dubh_solus_v0
from dasolus.evaluation import evaluate
from dasolus.training import load_config, resume, train

SHORT = [*TINY, "workers=1", "game_options.turn_limit=2", "learner.learning_rate=1e-3", "ppo.entropy=0.01"]
CONFIG = """
extends: dubh_solus_ppo
game_options:
  deal:
    bright: even
    dark:
      - [1, 2, 1, 1]
      - [2, 1, 1, 1]
"""
DEAL = {"bright": "even", "dark": [[1, 2, 1, 1], [2, 1, 1, 1]]}


@pytest.fixture
def config(tmp_path):
    (tmp_path / "mine.yaml").write_text(CONFIG)
    return tmp_path / "mine.yaml"


def test_a_run_trains_resumes_and_is_evaluated_under_its_deal(config, tmp_path):
    whole = train(config, SHORT, tmp_path / "whole")
    resumed = resume(train(config, [*SHORT, "total_steps=512"], tmp_path / "half"), ["total_steps=1024"])
    assert same_weights(whole, resumed)
    tensors = load_file(checkpoints(resumed)[-1] / "training.safetensors")
    [states] = [value for key, value in tensors.items() if key.endswith(".state")]
    assert np.unique(states[:, dubh_solus_v0.OBSERVATION.size :], axis=0).tolist() == DEAL["dark"]
    assert load(whole).game.all_option_values()["deal"] == DEAL
    for options, deal in (({}, DEAL), ({"deal": "deck"}, "deck")):
        assert evaluate(whole, "random", games=2, game_options=options).as_json()["game_options"]["deal"] == deal
    assert load_for(dubh_solus_v0.env().game, whole).game.options.deal == "deck"


def test_an_override_replaces_the_deal_or_one_side_of_it(config):
    def deal(override):
        return load_config(config, override).make_game().all_option_values()["deal"]

    assert deal("game_options.deal=[[5, 0, 0, 0]]") == [[5, 0, 0, 0]]
    assert deal("game_options.deal.dark=even") == "even"


def test_a_bad_hand_is_refused(config):
    config.write_text(CONFIG.replace("[2, 1, 1, 1]", "[2, 2, 1, 1]"))
    with pytest.raises(InputError, match=r"mine.yaml.*deal: .*not \[2, 2, 1, 1\]"):
        load_config(config)
