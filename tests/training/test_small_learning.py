"""The learners in small games of Dubh Solus."""

from importlib import import_module

import pytest
from manual_helpers import ROOT

from dasolus.core.errors import InputError
from dasolus.evaluation import exploitability
from dasolus.training import load_config, read_metrics, train

# The config's recipe, in a game of one piece a side.
BRIEFLY = [
    "game_options.setup={bright: {farmer: [25]}, dark: {farmer: [22]}}",
    "game_options.deal=[[1, 1, 2, 1], [2, 1, 1, 1]]",
    "total_steps=40000",
    "learner={num_envs: 256, minibatch_size: 256, average_rate: 1}",
]


@pytest.mark.parametrize("label", ["magnet", "rnad", "nfsp"])
def test_each_compared_learner_becomes_less_exploitable(label, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    overrides = import_module("benchmarks.small_learning").CONTENDERS[label].overrides
    run = train("dubh_solus_small", [*overrides, *BRIEFLY], tmp_path, trust_code=True)
    options = load_config("dubh_solus_small", BRIEFLY).make_game().all_option_values()
    assert read_metrics(run)[-1]["exploitability"] < 0.8 * exploitability("random", options, game="dubh_solus")


def test_mccfr_refuses_a_small_game_although_it_can_be_solved():
    with pytest.raises(InputError, match="only single games of Das"):
        load_config({"game": "dubh_solus", "game_options": {"scenario": "small"}, "algorithm": "mccfr"})
