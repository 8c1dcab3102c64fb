"""A population's exact figures, against calculations in which the drawn member is one more hidden card."""

import copy
import pickle
import zlib
from collections import defaultdict

import numpy as np
import pyspiel
import pytest
from plain import das as plain_das

import dasolus.adapters.openspiel  # noqa: F401  It registers the games.
from dasolus.agents import load
from dasolus.envs import InputError, das_v0
from dasolus.evaluation import best_response, evaluate, exploitability, grade, policy_of, public_tree, round_robin
from dasolus.evaluation.ratings import nash_weights

GAME = pyspiel.load_game(
    "dasolus_dubh_solus(setup=farmer:7:13;genius:0:8:48,deal=1:1:2:1+2:1:1:1,turn_limit=1,"
    "bright_stops=1,dark_stops=0,questions_per_stop=1,questions=fire:2,lie_cost=0.25)"
)
OPTIONS, NO, YES = GAME.rules.all_option_values(), 272, 273


class Quirky:
    """It has strong and arbitrary preferences at every decision."""

    def __init__(self, seed):
        self.seed = seed

    def probabilities(self, view):
        rng = np.random.default_rng([self.seed, zlib.crc32(view["observation"].tobytes())])
        weights = view["action_mask"] * rng.random(len(view["action_mask"])) ** 8
        return weights / weights.sum()


class QuirkyWithReset(Quirky):
    def reset(self, seed):
        pass


class Hiding:
    """Passes on a population's public calls, so that its members are not seen."""

    def __init__(self, agent):
        self.initial_state, self._agent = agent.initial_state, agent

    def probabilities(self, view, state):
        return self._agent.probabilities(view, state)


POOL = {Quirky(0): 0.2, Quirky(1): 0.3, Quirky(2): 0.5}


def is_true(state, answer):
    hand = GAME.rules.layout.read(state.view(1)["observation"], "hand")
    return (hand[0] >= 2) == (answer == YES)


def response_value(worlds, seat, truthful=False):
    """What a best response earns over (state, member, weight), which are alike to it, or are split until they are."""
    total, own, pending = 0.0, defaultdict(list), list(worlds)
    while pending:
        state, member, weight = pending.pop()
        if state.is_terminal():
            total += weight * state.returns()[seat]
        elif state.current_player() == seat:
            own[state.information_state_string(seat)].append((state, member, weight))
        elif state.is_chance_node():
            pending += [(state.child(card), member, weight * prob) for card, prob in state.chance_outcomes()]
        else:
            probs, legal = member.probabilities(state.view(1 - seat)), state.legal_actions()
            if truthful and YES in legal:
                probs = {answer: is_true(state, answer) for answer in legal}
            pending += [(state.child(action), member, weight * probs[action]) for action in legal]
    for alike in own.values():
        total += max(
            response_value([(state.child(action), *rest) for state, *rest in alike], seat, truthful)
            for action in alike[0][0].legal_actions()
        )
    return total


def answers(state, bright, dark):
    """The expected numbers of false answers and of all answers."""
    if state.is_chance_node():
        return sum(prob * answers(state.child(card), bright, dark) for card, prob in state.chance_outcomes())
    if state.current_player() == 1:
        return np.array([dark.probabilities(state.view(1))[NO if is_true(state, YES) else YES], 1])
    return bright.probabilities(state.view(0))[253] * answers(state.child(253), bright, dark)


def test_exploitability_cost_of_honesty_and_lie_rate_in_dubh_solus():
    worlds = [(GAME.new_initial_state(), member, weight) for member, weight in POOL.items()]
    values, found = [response_value(worlds, seat) for seat in range(2)], grade(POOL, OPTIONS, game="dubh_solus")
    false, asked = sum(v * w * answers(worlds[0][0], a, b) for a, v in POOL.items() for b, w in POOL.items())
    assert best_response(POOL, OPTIONS, game="dubh_solus").values == pytest.approx(values, abs=1e-6)
    assert found.value == pytest.approx(sum(values) / 2, abs=1e-6) and found.note == "exact"
    assert found.cost_of_honesty == pytest.approx(response_value(worlds, 0, truthful=True) - values[0], abs=1e-6)
    assert found.lie_rate == pytest.approx(false / asked, abs=1e-6)
    # The simpler ways to mix them give other figures.
    tree, policy = public_tree(**OPTIONS), policy_of(POOL, OPTIONS)
    average = sum(weight * policy_of(member, OPTIONS) for member, weight in POOL.items())
    assert tree.exploitability(policy) == pytest.approx(found.value, abs=1e-6)
    assert abs(tree.exploitability(average) - found.value) > 1e-3
    assert abs(grade(policy, OPTIONS, game="dubh_solus").cost_of_honesty - found.cost_of_honesty) > 1e-3


def test_the_cost_of_honesty_is_what_honest_members_lose():
    plain, honest = (load(POOL, "dubh_solus", game_options=OPTIONS, **keys) for keys in ({}, {"answers": "honest"}))
    lost = best_response(honest).value - best_response(plain).value
    assert grade(plain).cost_of_honesty == pytest.approx(lost, abs=1e-6) and grade(honest).lie_rate == 0


def das_response_value(pool, seat):
    """Standard Das by backward induction, over the chance that the opponent has each patron and lays each layout."""
    env, joint = das_v0.env(), np.zeros((5, 5, 120))
    views = {}
    for seed in range(2000):  # Play until every decision of the opponent's has been seen.
        env.reset(seed=seed)
        while not any(env.terminations.values()):
            view = env.observe(env.agent_selection)
            if env.agent_selection == f"player_{1 - seat}":
                patrons = das_v0.OBSERVATION.read(view["observation"], "patrons")
                views[tuple(row.argmax() if row.any() else None for row in patrons)] = view
            env.step(view["action_mask"].argmax())
        if len(views) == (30 if seat == 0 else 26):
            break
    for own, other in np.ndindex(5, 5):
        for member, weight in pool.items():
            wild = member.probabilities(views[None, own if seat == 0 else None])[120 + other]
            joint[own, other] += weight * (1 + wild) / 6 * member.probabilities(views[other, own])[:120]
    layouts = plain_das.LAYOUTS
    points = np.array(
        [[[plain_das.points(a, b, patron, "gold") for b in layouts] for a in layouts] for patron in range(5)]
    )
    best = np.array([[(np.sign(points[a] - points[b].T) @ joint[a, b]).max() for b in range(5)] for a in range(5)])
    by_roll = best.sum(axis=1, keepdims=True) if seat == 0 else best
    return (by_roll.sum(axis=0) + by_roll.max(axis=0)).sum() / 6


def test_exploitability_in_das():
    values = [das_response_value(POOL, seat) for seat in range(2)]
    assert best_response(POOL).values == pytest.approx(values, abs=1e-9)


@pytest.mark.parametrize(("game", "options"), [("das", {}), ("das", {"patrons": False}), ("dubh_solus", OPTIONS)])
def test_its_own_probabilities_and_members_with_reset_give_the_same_figure(game, options):
    with_reset = dict(zip([QuirkyWithReset(0), Quirky(1), Quirky(2)], POOL.values(), strict=True))
    forms = POOL, Hiding(load(POOL, game, game_options=options)), with_reset
    wanted, *others = (exploitability(each, options, game=game) for each in forms)
    assert others == pytest.approx([wanted] * 2, abs=1e-6)


def test_only_members_without_probabilities_are_sampled():
    def first(view):
        return view["action_mask"].argmax()

    class First:
        def probabilities(self, view):
            return np.eye(126)[first(view)]

    found = grade({first: 1, "nash": 1}, samples=2)
    assert found.samples == 2 and not found.misfit
    assert found.value == pytest.approx(found.lower) == pytest.approx(exploitability({First(): 1, "nash": 1}))
    assert evaluate({first: 1, "nash": 1}, games=2).grade is None


def test_a_best_response_earns_its_value_against_the_members_that_are_drawn():
    response = best_response(pool := {"xen": 1, "jun_pyo": 3})
    tally = evaluate(response.agent(), pool, games=4000).matches[0].overall
    assert tally.mean_return == pytest.approx(np.mean(response.values), abs=0.04)


def test_the_nash_mixture_of_a_cycle_and_its_ties():
    cycle = np.array([[0, -1, 2], [1, 0, -3], [-2, 3, 0]])
    assert nash_weights(cycle) == pytest.approx([3 / 6, 2 / 6, 1 / 6])
    assert nash_weights(cycle[np.ix_(*[[0, 1, 2, 0]] * 2)]) == pytest.approx([3 / 12, 2 / 6, 1 / 6, 3 / 12])
    assert nash_weights(np.zeros((4, 4))) == pytest.approx([0.25] * 4)
    assert nash_weights(cycle - (1 - np.eye(3))) == pytest.approx(nash_weights(cycle))  # Double losses.
    assert nash_weights(np.array([[0, 1e-6], [-1e-6, 0]])).tolist() == [1, 0]


def test_the_nash_mixture_is_unbeaten_and_does_not_depend_on_the_order():
    rng = np.random.default_rng(0)
    for count in (2, 3, 5, 8, 12, 20) * 3:
        payoffs, order = np.triu(rng.integers(-1, 2, (count, count)), 1), rng.permutation(count)
        weights = nash_weights(payoffs := payoffs - payoffs.T)
        assert (weights @ payoffs).min() > -1e-6 and weights.sum() == pytest.approx(1)
        assert nash_weights(payoffs[np.ix_(order, order)]) == pytest.approx(weights[order], abs=1e-6)


def test_a_round_robin_gives_its_matrix_its_mixture_and_that_agent():
    names = ["xen", "conservative", "counter", "jun_pyo"]
    result = round_robin(names, games=100, game_options={"series": "match"})
    matrix, document = result.payoff_matrix, result.as_json()
    assert matrix[2, 1] == result.table["counter", "conservative"].mean_return > 0.5 and not matrix.diagonal().any()
    assert (np.array([*result.nash_mixture.values()]) @ (matrix - matrix.T)).min() > -1e-6
    assert (document["names"], document["payoff_matrix"]) == (names, matrix.tolist())
    assert document["nash_mixture"] == result.nash_mixture and list(result.nash_mixture) == names
    agent, support = result.nash_agent(), {name: weight for name, weight in result.nash_mixture.items() if weight}
    assert dict(zip((member.name for member in agent.members), agent.weights, strict=True)) == pytest.approx(support)


def test_a_round_robin_of_any_agents_can_be_pickled():
    result = round_robin(["xen", lambda view: view["action_mask"].argmax()], games=2)
    for double in (pickle.loads(pickle.dumps(result)), copy.deepcopy(result)):
        assert double.nash_mixture == result.nash_mixture
        with pytest.raises(InputError, match="has no agents"):
            double.nash_agent()
