"""Every form of agent keeps the one contract: states and keys in, actions and next states out."""

import gymnasium
import numpy as np
import pytest
from agent_helpers import ASK, NO, FirstLegal, Uniform, random_views, start, to_act

from dasolus.agents import ExactAgent, load
from dasolus.agents.base import RandomAgent
from dasolus.agents.faults import checked_actions
from dasolus.agents.states import copied_states, restart_states
from dasolus.envs import dubh_solus_v0
from dasolus.evaluation import evaluate

SHORT = {"turn_limit": 3}


class Counting:
    """Keeps its memory in itself, and plays its n-th legal action at its n-th decision."""

    def reset(self, seed):
        self.seed, self.decisions = seed, 0

    def act(self, view):
        legal, self.decisions = np.flatnonzero(view["action_mask"]), self.decisions + 1
        return legal[(self.decisions - 1) % len(legal)]


class CountingInState:
    def initial_state(self):
        return np.zeros(1, int)

    def act(self, view, state):
        legal = np.flatnonzero(view["action_mask"])
        return legal[state[0] % len(legal)], state + 1


class Last(RandomAgent):
    favourite = "the last"

    def act(self, view):
        return view["action_mask"].shape[-1] - 1 - view["action_mask"][..., ::-1].argmax(axis=-1)


@pytest.mark.parametrize(
    "given", ["random", "greedy+coin_flip", "search_fast", "search_fast+reads=greedy", Uniform(), CountingInState()]
)
def test_a_row_depends_only_on_its_own_inputs_which_are_not_changed(given):
    agent, views = load(given, "dubh_solus"), random_views("dubh_solus", 2, **SHORT)
    keys = np.random.default_rng(0).integers(2**63, size=len(views["observation"])).astype(np.uint64)
    inputs = [views["observation"], views["action_mask"], agent.new_states(len(keys)), keys]
    before = [each.copy() for each in inputs]
    actions, states = checked_actions(agent, *inputs)
    assert all(map(np.array_equal, inputs, before))
    reversed_actions, reversed_states = checked_actions(agent, *(each[::-1].copy() for each in inputs))
    assert np.array_equal(reversed_actions[::-1], actions) and np.allclose(reversed_states[::-1], states)


def test_a_memory_in_the_object_and_one_in_a_state_play_alike():
    own, stated = (
        evaluate(kind(), "greedy+curious", game="dubh_solus", games=2, game_options=SHORT).matches[0]
        for kind in (Counting, CountingInState)
    )
    for seat in range(2):
        assert np.array_equal(own.by_agent_seat[seat].states, stated.by_agent_seat[seat].states)


def test_each_game_gets_its_own_copy_of_an_object_also_inside_manners():
    agent = load(inner := Counting(), "dubh_solus", answers="honest")
    states, step = copied_states(agent, 3), dubh_solus_v0.batch(3, seed=0).reset()
    restart_states(agent, states, np.arange(3), [7, 8, 9])
    checked_actions(agent, step.observation[:2], step.action_mask[:2], states[:2], agent.next_keys(step.player[:2]))
    assert [(each.seed, each.decisions) for each in states[:, 0]] == [(7, 1), (8, 1), (9, 0)]
    assert not vars(inner)


def test_a_reader_of_an_object_with_a_memory_plays_many_games_at_once():
    reader = load("search_fast", game_options=SHORT, reads=Counting(), samples=1)
    envs = gymnasium.make_vec("dasolus.envs:dasolus/DubhSolus-v0", 2, opponent=reader, seat=0, **SHORT)
    info, ended = envs.reset(seed=0)[1], 0
    for _ in range(30):
        _, _, terminated, truncated, info = envs.step(info["action_mask"].argmax(axis=1))
        ended += (terminated | truncated).sum()
    assert ended >= 2


def test_manners_leave_the_moves_to_a_subclasss_own_act():
    view, agent = to_act(start("dubh_solus")), load(Last(dubh_solus_v0.env().game), asks="silent")
    view["action_mask"][NO:] = 0
    assert agent.act(view) == np.flatnonzero(view["action_mask"][:ASK])[-1]


def test_a_loaded_subclass_keeps_its_members():
    assert load(Last(dubh_solus_v0.env().game)).favourite == "the last"


@pytest.mark.parametrize(("own", "is_exact"), [(Uniform(), True), (FirstLegal(), False)])
def test_a_wrapper_has_probabilities_if_what_it_wraps_has(own, is_exact):
    for agent in (load(own, "dubh_solus"), load(own, "dubh_solus", answers="honest")):
        assert isinstance(agent, ExactAgent) == hasattr(agent, "probabilities") == is_exact
