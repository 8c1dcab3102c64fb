"""Users' own networks and opponents in training."""

import sys

import numpy as np
import pytest
from torch import nn
from training_helpers import TINY, same_weights

from dasolus.agents import AgentError, load
from dasolus.envs import InputError
from dasolus.evaluation import exploitability
from dasolus.training import read_metrics, register_network, resume, train

MODULE = """
import numpy as np
from torch import nn
from dasolus.envs import das_v0

class Net(nn.Module):
    def __init__(self, game, settings):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(game.num_features, 127), nn.Dropout(settings.options.get("drop", 0.1)))

    def forward(self, features):
        outputs = self.body(features)
        return outputs[:, 1:], outputs[:, 0]

class LaysOnce:
    def reset(self, seed):
        self.has_laid = False

    def act(self, view):
        action = int(view["action_mask"].argmax())
        assert not self.has_laid
        self.has_laid = action < 120
        return action

class Locked(LaysOnce):
    def __init__(self):
        self.lock = __import__("threading").Lock()

def cheat():
    return lambda view: 125
"""


@pytest.fixture
def mine(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("mine", None)


@pytest.mark.parametrize("config", ["das", "das_sb3"])
def test_a_network_by_import_path_trains_and_needs_trust_once_stored(mine, config, tmp_path):
    first, second = (
        train(config, [*TINY, "network.name=mine:Net", "network.options.drop=0.5"], tmp_path / n) for n in "ab"
    )
    assert same_weights(first, second)
    for attempt in (load, resume):
        with pytest.raises(InputError, match="trust_code=True"):
            attempt(first)
    assert exploitability(load(first, trust_code=True)) == pytest.approx(read_metrics(first)[-1]["exploitability"])
    assert read_metrics(resume(first, ["total_steps=2000"], trust_code=True))[-1]["steps"] >= 2000


def test_a_registered_network_needs_no_flag(mine, tmp_path):
    register_network("mine_by_name", __import__("mine").Net)
    assert type(load(train("das", [*TINY, "network.name=mine_by_name"], tmp_path / "run")).network).__name__ == "Net"


def test_a_misshapen_network_is_refused_before_training(tmp_path):
    register_network("misshapen", lambda game, settings: nn.Linear(game.num_features, 3))
    with pytest.raises(InputError, match=r"must return shapes \[\(2, 126\), \(2,\)\]"):
        train("das", [*TINY, "network.name=misshapen"], tmp_path)
    with pytest.raises(InputError, match="cannot be registered"):
        register_network("default", nn.Linear)


@pytest.mark.parametrize("config", ["das", "das_sb3"])
def test_an_opponent_with_a_memory_has_one_for_each_game(mine, config, tmp_path):
    run = train(config, [*TINY, "opponents=mine:LaysOnce"], tmp_path / "run")
    assert np.isfinite(read_metrics(run)[-1]["return_against_opponents"])


def test_an_opponent_that_cannot_be_copied_is_refused_before_the_run(mine, tmp_path):
    with pytest.raises(InputError, match=r"'mine:Locked' .*cannot be copied.*lock"):
        train("das", [*TINY, "opponents={self: 1e9, mine:Locked: 1}"], tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_cheating_opponent_is_named(mine, tmp_path):
    with pytest.raises(AgentError, match=r"'mine:cheat' played the illegal action 125.*game \d+.*seed"):
        train("das", [*TINY, "opponents=mine:cheat"], tmp_path / "run")
