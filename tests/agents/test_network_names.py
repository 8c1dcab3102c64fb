import pytest
from torch import nn

from dasolus.agents import networks
from dasolus.agents.networks import register_network


def test_registering_another_spelling_of_a_built_in_name_warns(monkeypatch):
    monkeypatch.setattr(networks, "_FOR_ANY_GAME", dict(networks._FOR_ANY_GAME))
    with pytest.warns(UserWarning, match="'Flat' means the built-in network flat"):
        register_network("Flat", nn.Linear)
