import pytest
import torch
from integration_helpers import load_example, weights

from dasolus.adapters.pettingzoo_features import Features
from dasolus.envs import IllegalActionError, dubh_solus_v0

example = load_example("tianshou_dqn")


def test_the_env_raises_on_an_illegal_action():
    with pytest.raises(IllegalActionError):
        example.make_env().step(125)


def test_training_improves_the_policy():
    players = example.build()
    first_weights, first_lead = weights(players), example.mean_lead(players)
    example.train(players, steps=10_000)
    assert not torch.equal(weights(players), first_weights)
    assert example.mean_lead(players) > first_lead + 0.3


def test_the_same_code_trains_on_dubh_solus(monkeypatch):
    def make_env():
        return example.PettingZooEnv(Features(dubh_solus_v0.env(illegal="raise", turn_limit=2)))

    monkeypatch.setitem(example.build.__globals__, "make_env", make_env)
    monkeypatch.setitem(example.build.__globals__, "LONGEST_GAME", 32)
    players = example.build()
    first_weights = weights(players)
    example.train(players, steps=200)
    assert len(first_weights) > dubh_solus_v0.FEATURES.size * 64
    assert not torch.equal(weights(players), first_weights)
