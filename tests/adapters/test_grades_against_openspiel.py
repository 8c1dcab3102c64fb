"""Exact grades in Dubh Solus against OpenSpiel's, which walks every history of the game and shares no solver code."""

import io
from importlib import import_module
from pathlib import Path

import numpy as np
import pyspiel
import pytest
from open_spiel.python import policy
from open_spiel.python.algorithms import exploitability

from dasolus import evaluation
from dasolus.adapters.openspiel import AgentPolicy
from dasolus.envs import dubh_solus_v0

# A genius that lands on 47 hems in the farmer on 7, unless Bright has the two earth cards to pass through it.
GAME = pyspiel.load_game(
    "dasolus_dubh_solus(setup=farmer:7:13;genius:0:8:48,deal=1:1:2:1+2:1:1:1,turn_limit=1,"
    "bright_stops=1,dark_stops=0,questions_per_stop=1,questions=fire:2,lie_cost=0.25)"
)
OPTIONS = GAME.rules.all_option_values()
TWO_EARTH, ONE_EARTH = map(dubh_solus_v0.HANDS.tolist().index, ([1, 1, 2, 1], [2, 1, 1, 1]))


def after(*actions):
    state = GAME.new_initial_state()
    for action in actions:
        state.apply_action(action)
    return state


def test_the_game_has_dependent_hands_a_lie_cost_and_a_turning_that_decides_it():
    odds = [dict(after(bright).chance_outcomes())[ONE_EARTH] for bright in (ONE_EARTH, TWO_EARTH)]
    assert odds[1] - odds[0] > 0.04
    mirror = dubh_solus_v0.MIRROR
    moves = 2 * 49 + 13, 196 + 14, 49 + mirror[48], 196 + mirror[47]
    ends = [after(bright, ONE_EARTH, *moves) for bright in (ONE_EARTH, TWO_EARTH)]
    assert [dubh_solus_v0.OBSERVATION.read(end.view(0)["observation"], "turned").sum() for end in ends] == [1, 0]
    assert [end.returns() for end in ends] == [[-1, 1], [0, 0]]
    assert after(TWO_EARTH, ONE_EARTH, 253, 272, *moves).returns() == [0.25, -0.25]


def test_uniform_play_gets_the_same_grade():
    theirs = exploitability.exploitability(GAME, policy.UniformRandomPolicy(GAME))
    assert evaluation.exploitability("random", OPTIONS, game="dubh_solus") == pytest.approx(theirs, abs=1e-6)
    assert theirs > 0.1


def test_a_random_policy_gets_the_same_grade_as_an_array_and_as_an_agent():
    tree = evaluation.public_tree(**OPTIONS)
    probs = np.concatenate([*map(np.random.default_rng(0).dirichlet, map(np.ones, np.diff(tree.offsets)))])
    theirs = exploitability.exploitability(GAME, AgentPolicy(GAME, tree.agent(probs)))
    for graded in (probs, tree.agent(probs)):
        assert evaluation.exploitability(graded, OPTIONS, game="dubh_solus") == pytest.approx(theirs, abs=1e-6)
    assert abs(theirs - tree.exploitability(tree.uniform())) > 0.01


def test_the_benchmarks_file_is_the_same_game(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    tree, text = evaluation.public_tree(**OPTIONS), io.StringIO()
    assert import_module("benchmarks.efg").write_efg(GAME.rules, text) == tree.num_states
    game = pyspiel.load_efg_game(text.getvalue())
    theirs = pyspiel.exploitability(game, pyspiel.UniformRandomPolicy(game))
    assert tree.exploitability(tree.uniform()) == pytest.approx(theirs, abs=1e-6)
