"""The shipped networks, and the search that one of them guides."""

from importlib.resources import files

import numpy as np
import pytest
from agent_helpers import ASK, start, to_act

from dasolus.agents import load
from dasolus.agents.checkpoints import read_description
from dasolus.envs.registry import make_game
from dasolus.evaluation import evaluate, exploitability
from dasolus.training import load_config
from dasolus.training.algorithms.expert_iteration.expert import play_itself

SHIPPED = files("dasolus.agents.pretrained")


@pytest.mark.parametrize("game", ["das", "dubh_solus"])
@pytest.mark.parametrize("suffix", ["", "_2"])
def test_each_network_is_the_end_of_its_shipped_config(game, suffix):
    config, description = load_config(f"{game}_pretrained{suffix}"), read_description(SHIPPED / f"{game}{suffix}")
    assert description.network == config.network
    assert config.total_steps <= description.steps < 1.01 * config.total_steps


@pytest.mark.parametrize("game", ["das", "dubh_solus"])
def test_each_network_of_the_first_generation_is_small(game):
    assert sum(len(file.read_bytes()) for file in (SHIPPED / game).iterdir()) < 5e6


def test_all_the_weights_are_under_ten_megabytes():
    assert 5e6 < sum(file.stat().st_size for file in SHIPPED.glob("*/*.safetensors")) < 10e6


def test_the_weights_still_fit_the_features():
    assert exploitability(load("pretrained", "das")) < 0.02
    assert evaluate("pretrained", "greedy", game="dubh_solus", games=100).matches[0].overall.score.low > 0.6


def test_it_asks_and_its_free_answers_say_nothing():
    agent, state = load("pretrained", "dubh_solus"), start("dubh_solus")
    question = agent.act(to_act(state))
    assert ASK <= question < ASK + 20
    state.apply(question)
    assert agent.probabilities(to_act(state))[ASK + 20 : ASK + 22].tolist() == [0.5, 0.5]


def test_the_compiled_critic_equals_the_trained_one():
    critic = load("pretrained", "dubh_solus").network.critic
    turns, _ = play_itself(critic.compiled(), make_game("dubh_solus").blank(2), 0.05, np.arange(2, dtype=np.uint64))
    values = critic(turns.inputs.ravel()).detach().numpy()
    assert values.std() > 0.1
    assert turns.values.ravel() == pytest.approx(values, abs=1e-4)
