"""Agents that hand their memory to the caller, and so play many games at once."""

import gymnasium
import numpy as np
import pytest

from dasolus.agents import AgentError, load
from dasolus.envs import InputError, das_v0, dubh_solus_v0
from dasolus.envs.dubh_solus_v0 import OBSERVATION
from dasolus.evaluation import GameFault, evaluate, grade

SHORT = {"turn_limit": 3}


class Checking:
    """Remembers its hand, its seat and the last turn, and fails if it is given the memory of another game."""

    batched = True

    def __init__(self):
        self.most_at_once, self.longest = 0, 0

    def initial_state(self):
        return np.full(7, -1)

    def act(self, view, state):
        seen = view["observation"]
        now = np.column_stack([*(OBSERVATION.read(seen, name) for name in ("hand", "seat", "turn")), state[:, 6] + 1])
        is_new = state[:, 6] < 0
        assert (now[is_new, 5] <= 1).all()
        assert (now[~is_new, :5] == state[~is_new, :5]).all() and np.isin((now - state)[~is_new, 5], (0, 1, 2)).all()
        self.most_at_once, self.longest = max(self.most_at_once, len(seen)), max(self.longest, now[:, 6].max() + 1)
        return view["action_mask"].argmax(axis=1), now


@pytest.mark.parametrize("manners", [{}, {"answers": "coin_flip", "asks": "curious"}], ids=str)
def test_evaluation_plays_all_games_at_once(manners):
    agent = Checking()
    evaluate(load(agent, "dubh_solus", **manners), "random", games=40, game_options=SHORT)
    assert agent.most_at_once == 20 and agent.longest >= 6


def test_one_object_can_take_both_seats():
    agent = Checking()
    evaluate(agent, agent, game="dubh_solus", games=8, game_options=SHORT)
    assert agent.longest == 6


def test_a_vector_env_clears_a_games_state_as_it_restarts_and_keeps_it_through_a_change_of_opponent():
    first, second = Checking(), Checking()
    envs = gymnasium.make_vec("dasolus.envs:dasolus/DubhSolus-v0", 16, opponent=[first, "random"], **SHORT)
    (_, info), random = envs.reset(seed=0), np.random.default_rng(0)
    for step in range(60):
        if step == 23:
            envs.unwrapped.set_opponent(second)
        info = envs.step((info["action_mask"] * random.random((16, 275))).argmax(axis=1))[4]
    assert min(first.most_at_once, second.most_at_once) > 2 and min(first.longest, second.longest) >= 6


def test_in_one_game_it_keeps_each_seats_state_itself_until_it_is_reset():
    inner, env = Checking(), dubh_solus_v0.env(**SHORT)
    agent = load(inner, "dubh_solus")
    for seed in range(2):
        env.reset(seed=seed)
        agent.reset()
        while not any(env.terminations.values()):
            env.step(agent.act(env.observe(env.agent_selection)))
    assert inner.longest == 6


def test_a_batch_needs_states_and_they_are_not_changed_in_place():
    agent, step = load(Checking(), "dubh_solus"), dubh_solus_v0.batch(3).reset()
    with pytest.raises(InputError, match=r"initial_state\(games\)"):
        agent.act(step)
    with pytest.raises(InputError, match="7 numbers for each of the 3 games"):
        agent.act(step, agent.initial_state(2))
    actions, after = agent.act(step, before := agent.initial_state(3))
    assert actions.shape == (3,) and (before == -1).all() and (after[:, 6] == 0).all()


def test_an_agent_without_a_memory_takes_the_same_calls():
    step, agent = dubh_solus_v0.batch(3).reset(), load("greedy")
    actions, state = agent.act(step, agent.initial_state(3))
    assert state.shape == (3, 0) and actions.tolist() == load("greedy").act(step).tolist()


class Faulty:
    def __init__(self, result):
        self.result = result

    def initial_state(self):
        return np.zeros(2, np.int8)

    def act(self, view, state):
        return self.result(view["action_mask"].argmax(), state)


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        (lambda action, state: action, "its result and its next state"),
        (lambda action, state: (action, state[:1]), r"shape \(2,\)"),
        (lambda action, state: (action, state + 0.5), "must be int8"),
        (lambda action, state: (action, [300, 0]), "must fit in int8"),
        (lambda action, state: (274, state), "illegal action"),
    ],
)
def test_a_fault_is_named_with_its_game(result, cause):
    with pytest.raises(GameFault, match=f"{cause}.*env seed"):
        evaluate(Faulty(result), "random", game="dubh_solus", games=4)


def test_an_agent_whose_state_is_optional_is_called_without_one():
    class Optional:
        returns_state = False

        def initial_state(self):
            return np.zeros(2)

        def act(self, view, state=None):
            action = view["action_mask"].argmax()
            return (action, np.zeros(2)) if self.returns_state else action

    agent = Optional()
    assert evaluate(agent, "random", game="dubh_solus", games=2, game_options=SHORT).matches
    agent.returns_state = True
    with pytest.raises(AgentError, match="must have no default"):
        evaluate(agent, "random", game="dubh_solus", games=2)


class AfterAWild:
    """Plays `nash` after a roll. On a wild it takes the first column, and then lays its first layout."""

    batched, nash = True, load("nash")

    def initial_state(self):
        return np.zeros(1, bool)

    def probs(self, view, state):
        masks = view["action_mask"]
        is_wild = state[:, 0] | (masks[:, 0] == 0)
        return np.where(
            is_wild[:, None], np.eye(masks.shape[1])[masks.argmax(axis=1)], self.nash.probabilities(view)
        ), is_wild[:, None]


class StatesAfterAWild(AfterAWild):
    probabilities = AfterAWild.probs


class ActsAfterAWild(AfterAWild):
    random = np.random.default_rng(0)

    def act(self, view, state):
        probs, state = self.probs(view, state)
        return (probs.cumsum(axis=1) < self.random.random((len(probs), 1))).sum(axis=1), state


def test_exploitability_takes_in_what_it_remembers_of_a_wild():
    class Averaged:
        batched = True

        def probabilities(self, view):
            rolled, chosen = (
                AfterAWild().probs(view, np.full((len(view["action_mask"]), 1), each))[0] for each in (False, True)
            )
            share = das_v0.OBSERVATION.read(view["observation"], "patrons")[:, 0, :1] / 2
            return (1 - share) * rolled + share * chosen

    expected = grade(Averaged()).value
    assert expected > 0.05 and grade(StatesAfterAWild()).value == pytest.approx(expected)
    assert grade(ActsAfterAWild(), samples=4000).value == pytest.approx(expected, abs=0.03)


def test_an_openspiel_policy_is_given_the_games_history():
    pyspiel = pytest.importorskip("pyspiel")
    from dasolus.adapters.openspiel import AgentPolicy

    game, random, wilds = pyspiel.load_game("dasolus_das"), np.random.default_rng(0), 0
    policy = AgentPolicy(game, StatesAfterAWild())
    for _ in range(30):
        state, has_chosen = game.new_initial_state(), [False, False]
        while not state.is_terminal():
            seat, legal = state.current_player(), state.legal_actions()
            if seat >= 0 and has_chosen[seat]:
                assert policy.action_probabilities(state)[0] == 1
                wilds += 1
            elif seat >= 0:
                has_chosen[seat] = legal[0] > 0
            state.apply_action(random.choice(legal))
    assert wilds
