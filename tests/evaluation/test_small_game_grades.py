"""Solutions and exact grades in small games of Dubh Solus, for every form of agent."""

import json

import numpy as np
import pytest

from dasolus.agents import ChatAgent, load
from dasolus.envs import InputError
from dasolus.evaluation import (
    Solution,
    best_response,
    compare,
    evaluate,
    exploitability,
    grade,
    policy_of,
    public_tree,
    round_robin,
    solve,
)

GAME = "dubh_solus"
TALK = {"deal": [[1, 1, 2, 1], [2, 1, 1, 1]], "stops": [1, 0], "questions_per_stop": 1, "questions": [["fire", 2]]}
# Its values are known from a linear program over the plain rules.
KNOWN = TALK | {
    "setup": {"bright": {"spirit": [11], "farmer": [47]}, "dark": {"spirit": [3], "farmer": [8]}},
    "turn_limit": 2,
}
TINY = TALK | {"setup": {"bright": {"farmer": [25]}, "dark": {"farmer": [22]}}, "turn_limit": 2}


def by_memory(view, memory):
    """Probabilities that depend on a number, which is then changed by all that was seen."""
    weights = view["action_mask"] * (1 + (np.arange(275) * memory) % 7) ** 2
    return weights / weights.sum(), (3 * memory + int(view["observation"].sum())) % 101


class WithState:
    def initial_state(self):
        return np.array([1])

    def probabilities(self, view, state):
        return by_memory(view, state)


class WithReset:
    def reset(self, seed):
        self.memory = 1

    def probabilities(self, view):
        probs, self.memory = by_memory(view, self.memory)
        return probs


class Acting:
    """Only its `act` changes its memory, as play calls no other method."""

    def reset(self, seed):
        self.memory, self.rng = 1, np.random.default_rng(seed)

    def probabilities(self, view):
        return by_memory(view, self.memory)[0]

    def act(self, view):
        probs, self.memory = by_memory(view, self.memory)
        return self.rng.choice(275, p=probs)


def asked_in_turn(tree, step, first):
    """Build a policy plainly: one state at a time, from the memory that the previous decision left."""
    policy, memories = np.zeros(tree.num_sequences), {-1: first}
    for state in range(tree.num_states):
        view = {key: rows[0] for key, rows in tree.views([state]).items()}
        probs, memory = step(view, memories[tree.previous[state]])
        for sequence in range(*tree.offsets[state : state + 2]):
            policy[sequence], memories[sequence] = probs[tree.actions[sequence]], memory
    return policy


@pytest.mark.parametrize(
    ("changes", "value", "of_uniform"),
    [({}, 0.023810, 0.898991), ({"lie_cost": 0.25}, 0.142857, 0.961491), ({"dark_may_lie": False}, 0.5, 0.901690)],
)
def test_known_values(changes, value, of_uniform):
    assert solve(game=GAME, **KNOWN, **changes).value == pytest.approx(value, abs=2e-4)
    assert exploitability("random", KNOWN | changes, game=GAME) == pytest.approx(of_uniform, abs=2e-6)


def test_a_solution_describes_and_plays_its_policy():
    solution = solve(game=GAME, tolerance=0.01, **KNOWN)
    assert isinstance(solution, Solution) and solution.num_states == 78_163
    assert solution.values == (solution.value, -solution.value) and 0 < solution.lie_rate < 1
    for graded in (solution.policy, solution.agent()):
        assert exploitability(graded, KNOWN, game=GAME) == pytest.approx(solution.exploitability, abs=1e-5)
    assert solution.exploitability <= 0.01
    assert [mix["hand"] for mix in solution.opening()] == TALK["deal"]
    for mix in solution.opening():
        assert sum(choice["probability"] for choice in mix["choices"]) == pytest.approx(1, abs=1e-5)
        assert all(len(choice["actions"]) == 1 + choice["name"].startswith("pick") for choice in mix["choices"])


def test_the_options_settle_the_game():
    assert solve(**TINY) == solve(game=GAME, **TINY) and solve(reward="points").game.name == "das"
    assert grade(WithState(), TINY) == grade(policy_of(WithState(), TINY), TINY)


def test_a_response_keeps_the_array_that_it_answers():
    tree = public_tree(**TINY)
    response, expected = best_response(policy := tree.uniform(), TINY), tree.best_response(policy)
    policy[:] = tree.likeliest(policy)
    assert (response.policy == expected).all()


def test_a_best_response_earns_its_values_in_play():
    response = best_response("greedy+always_false", KNOWN)
    assert response.note == "exact" and response.exploitability > 0
    assert np.mean(response.values) == pytest.approx(exploitability("greedy+always_false", KNOWN))
    [match] = evaluate(response.agent(), "greedy+always_false", games=4000, exploitability=False).matches
    assert [match.in_seat(seat).mean_return for seat in (0, 1)] == pytest.approx(response.values, abs=0.07)


@pytest.mark.parametrize("agent", [WithState, WithReset, Acting])
def test_an_agent_with_a_memory_is_shown_its_own_decisions_in_order(agent):
    tree = public_tree(**TINY)
    assert (np.diff(tree.offsets) == 1).any()  # Forced decisions change its memory too.
    assert np.allclose(policy_of(agent(), TINY), asked_in_turn(tree, by_memory, 1))


def test_a_recurrent_network_under_a_manner_is_graded_by_its_own_memory(tmp_path):
    from dasolus.training import read_metrics, train

    config = {"game": GAME, "game_options": TINY, "total_steps": 1, "network": {"gru_size": 4, "width": 4}}
    run = train(config | {"learner": {"num_envs": 2}, "evaluation": {"games": 2}}, out=tmp_path / "run")
    agent = load(f"{run}+honest")
    expected = asked_in_turn(public_tree(**TINY), agent.probabilities, agent.initial_state())
    assert np.allclose(policy_of(agent), expected, atol=1e-6)
    figures = grade(run).figures  # The checkpoint settles the game.
    assert len(figures) == 3 and {key: read_metrics(run)[-1][key] for key in figures} == pytest.approx(figures)


def test_the_cost_of_honesty_is_what_true_answers_would_lose():
    nash = solve(game=GAME, **KNOWN).agent()
    honest, liar = (load(nash, answers=manner) for manner in ("honest", "always_false"))
    against_truth = best_response(honest).value
    for agent in (nash, liar):
        assert grade(agent).cost_of_honesty == pytest.approx(against_truth - best_response(agent).value, abs=1e-6)
    assert grade(nash).cost_of_honesty >= 0.5 - 0.023810 - 1e-3
    assert (grade(honest).cost_of_honesty, grade(honest).lie_rate, grade(liar).lie_rate) == (0, 0, 1)


def test_lies_that_only_cost_have_a_negative_figure_and_silence_has_no_lie_rate():
    liar = grade("greedy+always_false", TINY | {"lie_cost": 0.25})  # It never asks as Bright.
    assert (liar.cost_of_honesty, liar.lie_rate) == (pytest.approx(-0.25), 1)
    assert "lie_rate" not in grade("greedy", TINY | {"stops": 0}).as_json()


@pytest.mark.parametrize("phase", ["moves", "answers"])
def test_play_that_does_not_fit_is_not_exact(phase):
    stated = load("random", GAME, game_options=KNOWN)

    class Misfit:
        batched, probabilities = True, staticmethod(stated.probabilities)

        def act(self, view):
            is_answer = view["action_mask"][:, 272] == 1
            return np.where(is_answer == (phase == "answers"), view["action_mask"].argmax(axis=1), stated.act(view))

    assert evaluate(Misfit(), "random", game=GAME, game_options=KNOWN, games=2).grade is None
    with pytest.raises(InputError, match="does not play probabilities"):
        policy_of(Misfit(), KNOWN)


def test_an_agent_without_probabilities_is_sampled_with_its_memory():
    class Planner:
        """Draws one number for its whole game, so its later decisions depend on its earlier ones."""

        batched, rng = True, np.random.default_rng(0)

        def initial_state(self):
            return np.array([-1])

        def act(self, view, state):
            state = np.where(state < 0, self.rng.integers(2, size=state.shape), state)
            return (view["action_mask"] * np.where(state, np.arange(1, 276), np.arange(275, 0, -1))).argmax(1), state

    tree = public_tree(**TINY)
    expected, plans = tree.uniform(), {-1: np.ones(2)}
    for state in range(tree.num_states):
        (start, end), before = tree.offsets[state : state + 2], plans[tree.previous[state]]
        for sequence in range(start, end):
            plans[sequence] = before * [sequence == start, sequence == end - 1]
            expected[sequence] = plans[sequence].sum() / before.sum() if before.any() else expected[sequence]
    result = grade(Planner(), TINY, samples=400, game=GAME)
    assert (result.samples, result.cost_of_honesty) == (400, None)
    assert [result.value, result.lower] == pytest.approx([tree.exploitability(expected)] * 2, abs=0.05)


def test_sampling_that_would_take_long_is_refused_before_any_call():
    def paid(*_):
        raise AssertionError("it was called")

    with pytest.raises(InputError, match="give samples="):
        grade(paid, KNOWN, game=GAME)
    with pytest.raises(InputError, match=r"give at most \d"):
        evaluate(paid, game=GAME, game_options=KNOWN, samples=10_000)
    with pytest.raises(InputError, match="budget"):
        grade(ChatAgent(paid), KNOWN, samples=1, game=GAME)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: solve(game=GAME), "too large"),
        (lambda: grade("greedy"), "too large"),
        (lambda: solve(tolerance=0.01), "no tolerance"),
        (lambda: solve(game=GAME, tolerance=0, **TINY), "tolerance"),
        (lambda: grade(np.ones(3)), "game="),
        (lambda: best_response(np.ones(3), TINY, game=GAME), "a policy must be"),
        (lambda: grade("xen", game=GAME), "plays das"),
        (lambda: solve(scenario="small", lie_cots=1), "unknown key 'lie_cots'"),
        (lambda: grade("random", {"scenario": "smal"}), "unknown scenario"),
    ],
)
def test_what_cannot_be_solved_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_evaluations_have_the_grade_only_in_a_small_game():
    settings, expected = {"games": 2, "game_options": KNOWN}, grade("greedy+coin_flip", KNOWN)
    for honesty in (False, True):
        report = evaluate("greedy+coin_flip", "random", honesty=honesty, **settings)
        assert report.grade == expected and report.as_json()["lie_rate"] == pytest.approx(0.5)
    assert round_robin(["greedy+coin_flip", "random"], progress=False, **settings).standings[0].grade == expected
    difference = compare("greedy+coin_flip", "random", progress=False, **settings).exploitability_difference
    assert difference.mean == pytest.approx(expected.value - 0.898991, abs=1e-5)
    assert "--samples" in evaluate("search_fast", "random", **settings).as_json()["exploitability_note"]
    assert "exploitability" not in json.dumps(evaluate("greedy", "random", games=2).as_json())


def test_the_commands_print_solutions_and_grades(dasolus):
    options = [f"{key}={json.dumps(value)}" for key, value in KNOWN.items()]
    _, text, _ = dasolus("solve", "--game", GAME, *options)
    assert all(part in text for part in ("78,163", "+0.023", "lie rate", "1 1 2 1", "ask: "))
    document = json.loads(dasolus("solve", *options, "--against", "greedy", "--json")[1])
    assert document.items() >= grade("greedy", KNOWN).figures.items()
    assert "Cost of honesty of greedy+honest: 0.0000" in dasolus("solve", *options, "--against", "greedy+honest")[1]
    _, text, _ = dasolus("evaluate", "greedy+coin_flip", "--games", 2, *(f"-o{each}" for each in options))
    assert "Cost of honesty: " in text and "Exact lie rate as Dark: 50.0%" in text
