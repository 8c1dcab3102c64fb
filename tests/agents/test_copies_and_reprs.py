"""Agents that play from tables can be kept, copied and sent to workers, and trees and networks print briefly."""

import copy
import pickle
import tracemalloc

import numpy as np
import pytest

from dasolus.agents import load
from dasolus.agents.dubh_solus.exact.solver import equilibrium
from dasolus.envs import InputError, das_v0, dubh_solus_v0
from dasolus.evaluation import best_response, public_tree, solve
from dasolus.training import register_network

SMALL, LEAD = {"scenario": "small"}, {"seals": [0, 2]}


def uniform_agent():
    return (tree := public_tree(**SMALL)).agent(tree.uniform(), seed=3)


@pytest.fixture(params=["tree", "named", "response"])
def agent_and_step(request):
    if request.param == "tree":
        return uniform_agent(), dubh_solus_v0.batch(64, **SMALL).reset()
    agent = load("xen", game_options=LEAD) if request.param == "named" else best_response("xen", LEAD).agent()
    return agent, das_v0.batch(64, **LEAD).reset()


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda agent: pickle.loads(pickle.dumps(agent))])
def test_a_copy_plays_alike_from_a_random_stream_of_its_own(agent_and_step, duplicate):
    agent, step = agent_and_step
    twin, state = duplicate(agent), agent.initial_state(64)
    first, second = (agent.act(step, state)[0] for _ in range(2))
    assert not np.array_equal(first, second)
    assert np.array_equal(twin.act(step, state)[0], first)
    assert len({agent: 1, twin: 2}) == 2


def test_a_deep_copy_does_not_copy_the_tables(agent_and_step):
    tracemalloc.start()
    try:
        copy.deepcopy(agent_and_step[0])
        assert tracemalloc.get_traced_memory()[1] < 100_000
    finally:
        tracemalloc.stop()


def test_a_deep_copy_keeps_its_tree_after_other_games_were_built():
    agent = uniform_agent()
    for cost in range(2):
        public_tree(**SMALL, stops=0, turn_limit=1, lie_cost=cost)
    assert copy.deepcopy(agent).tree is agent.tree


def test_an_agent_keeps_its_policy_when_the_array_is_reused():
    tree, step = public_tree(**SMALL), dubh_solus_v0.batch(4, **SMALL).reset()
    agent = tree.agent(policy := tree.uniform())
    before = agent.probabilities(step, agent.initial_state(4))[0]
    policy[:] = tree.likeliest(policy)
    assert np.array_equal(agent.probabilities(step, agent.initial_state(4))[0], before)


def test_trees_equilibria_and_networks_say_what_they_are():
    tree = public_tree(**SMALL)
    assert repr(tree).startswith(f"<PublicTree of Dubh Solus, scenario=small: {tree.num_states:,} information states")
    assert f"scenario=small: value {equilibrium(tree.game).value:+.4f}, exploitability" in repr(equilibrium(tree.game))
    agent = load("pretrained_2", "dubh_solus", argmax=True)
    count = sum(each.numel() for each in agent.network.parameters())
    assert repr(agent).startswith(f"<agent 'pretrained_2' of dubh_solus_v0: BeliefNetwork of {count:,} parameters")
    assert repr(agent).endswith("feature_set=3, argmax>")
    assert "ScaledLinear(in_features=128, out_features=64, scale=0.3)" in repr(agent.network)


def test_a_flag_is_no_tolerance():
    with pytest.raises(InputError, match="tolerance must be a number"):
        solve("dubh_solus", tolerance=True, **SMALL)


@pytest.mark.parametrize(("name", "factory"), [(None, print), ("", print), ("mine", "module:factory")])
def test_a_network_that_could_never_be_built_is_not_registered(name, factory):
    with pytest.raises(InputError, match="cannot be registered"):
        register_network(name, factory)
