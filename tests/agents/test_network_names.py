import pytest
from torch import nn

from dasolus.agents import networks
from dasolus.agents.networks import register_network
from dasolus.envs import InputError


def test_registering_another_spelling_of_a_built_in_name_is_refused(monkeypatch):
    monkeypatch.setattr(networks, "_REGISTERED", {})
    with pytest.raises(InputError, match="'Flat' cannot be registered"):
        register_network("Flat", nn.Linear)
