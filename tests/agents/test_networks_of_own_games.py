"""A game's networks and pretrained agents are those that its parts name."""

import dataclasses

import pytest
from torch import nn

from dasolus.agents import load
from dasolus.agents.networks import NetworkSettings, build_network
from dasolus.envs import Das, DubhSolus, InputError, das_v0, register_game
from dasolus.training import load_config


class Linear(nn.Module):
    def __init__(self, game, settings):
        super().__init__()
        self.layer = nn.Linear(game.num_features, game.num_actions + 1)

    def forward(self, features):
        outputs = self.layer(features)
        return outputs[:, 1:], outputs[:, 0]


class LinearDas(Das):
    name, parts = "linear_das", dataclasses.replace(Das.parts, networks={1: {"default": Linear}})


class OtherSolus(DubhSolus):
    name, parts = "other_solus", DubhSolus.parts


@pytest.fixture(autouse=True, scope="module")
def registered():
    for game in (LinearDas, OtherSolus):
        register_game(game)


def test_a_game_names_its_default_network_and_keeps_the_mlp():
    assert isinstance(build_network(LinearDas(), NetworkSettings()), Linear)
    assert not isinstance(build_network(LinearDas(), NetworkSettings(name="flat")), Linear)
    with pytest.raises(InputError, match="gru_size is for the built-in networks"):
        build_network(LinearDas(), NetworkSettings(gru_size=4))


def test_a_shipped_network_plays_a_game_whose_roster_names_it():
    agent, step = load("pretrained", "linear_das"), das_v0.batch(4, seed=0).reset()
    assert type(agent.game) is LinearDas
    assert agent.probabilities(step) == pytest.approx(load("pretrained", "das").probabilities(step))


@pytest.mark.parametrize("config", ["dubh_solus_pretrained", "dubh_solus_pretrained_2"])
def test_expert_iteration_refuses_a_subclass_whose_rules_its_search_lacks(config):
    with pytest.raises(InputError, match="needs game: dubh_solus"):
        load_config(config, ["game=other_solus"])
