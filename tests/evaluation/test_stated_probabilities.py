"""A figure is called exact only if it rests on real probabilities, which the agent really plays."""

import json

import numpy as np
import pytest

from dasolus.agents import AgentError, ExactAgent, load
from dasolus.envs import InputError, das_v0, dubh_solus_v0
from dasolus.evaluation import (
    GameFault,
    PosteriorTracker,
    best_response,
    compare,
    evaluate,
    exploitability,
    grade,
    round_robin,
)

NASH = load("nash")


class Weighing(ExactAgent):
    def __init__(self, change):
        super().__init__(das_v0.batch(1).game)
        self.change = change

    def weigh(self, observations, masks):
        return self.change(NASH.weigh(observations, masks), masks)


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda weights, _: np.log(weights + 0.5), "negative"),
        (lambda weights, _: weights * np.nan, "NaN"),
        (lambda weights, _: weights + np.inf, "infinite"),
    ],
)
def test_weights_that_are_no_weights_are_an_error(change, fault):
    with pytest.raises(AgentError, match=f"'Weighing' gave a legal action a weight that is {fault}"):
        exploitability(Weighing(change))
    with pytest.raises(GameFault, match=fault):
        evaluate(Weighing(change), games=2)


@pytest.mark.parametrize(
    "change", [lambda weights, masks: np.where(masks, weights, -np.inf), lambda weights, _: weights * 1.7e308]
)
def test_any_scale_and_any_weight_of_an_illegal_action_will_do(change):
    assert exploitability(Weighing(change)) < 1e-6


@pytest.mark.parametrize(("change", "fault"), [(np.negative, "negative"), (np.square, "do not sum to 1")])
def test_a_subclasss_own_probabilities_are_checked(change, fault):
    class Own(Weighing):
        def probabilities(self, view):
            return change(NASH.probabilities(view))

    with pytest.raises(AgentError, match=fault):
        exploitability(Own(None))


class Stating:
    """States the probabilities of `nash`, and plays what `rule` makes of them."""

    batched, probabilities = True, staticmethod(NASH.probabilities)

    def __init__(self, rule, seed=0):
        self.rule, self.random = rule, np.random.default_rng(seed)

    def act(self, view):
        weights = self.rule(self.probabilities(view), view["action_mask"])
        return (weights / self.random.exponential(size=weights.shape)).argmax(axis=1)


def one_hot(weights):
    return np.eye(weights.shape[1])[weights.argmax(axis=1)]


@pytest.mark.parametrize(
    "rule",
    [
        lambda _, masks: one_hot(masks),
        lambda probs, _: one_hot(probs),
        lambda probs, _: probs**2,
        lambda probs, masks: probs + 0.02 * masks / masks.sum(axis=1, keepdims=True),
    ],
    ids=["first legal", "argmax", "a lower temperature", "a little exploration"],
)
def test_play_that_does_not_fit_is_graded_as_it_is_played(rule):
    class Stated(ExactAgent):
        def weigh(self, observations, masks):
            return rule(NASH.probabilities({"observation": observations, "action_mask": masks}), masks)

    with pytest.warns(UserWarning, match="do not fit its stated probabilities"):
        result = grade(Stating(rule))
    assert "do not fit" in result.note
    assert result.lower - 0.02 <= exploitability(Stated(NASH.game)) <= result.value + 1e-9


def test_play_that_fits_is_exact_on_every_seed():
    assert {grade(Stating(lambda probs, _: probs, seed), seed=seed).note for seed in range(10)} == {"exact"}


@pytest.mark.filterwarnings("ignore:the actions of agent")
def test_no_result_takes_a_misfit_for_exact():
    class Subclass(Weighing):
        def choose(self, observations, masks, keys):
            return masks.argmax(axis=1)

    agent = Subclass(lambda weights, _: weights)
    assert evaluate(agent, games=2).exploitability is None
    assert evaluate(agent, games=2, samples=20).exploitability > 0.9
    assert best_response(agent).note != "exact"
    assert compare(agent, "nash", games=2).exploitability_difference is None


def test_probabilities_that_are_drawn_at_each_reset_are_not_exact():
    class Moody:
        def reset(self, seed):
            self.random = np.random.default_rng(seed).random(das_v0.batch(1).game.num_actions)

        def probabilities(self, view):
            return one_hot((self.random * view["action_mask"])[None])[0]

    with pytest.warns(UserWarning, match="do not fit"):
        assert grade(Moody(), {"patrons": False}, samples=400).value < 0.2  # It is uniform, which is optimal here.


def test_honesty_rests_on_the_answers_that_are_given():
    class Honest:
        batched = True
        act = staticmethod(load("greedy+honest").act)
        probabilities = staticmethod(load("greedy+coin_flip").probabilities)

    settings = {"games": 8, "honesty": True, "game": "dubh_solus", "game_options": {"turn_limit": 3}}
    with pytest.warns(UserWarning, match="what its answers reveal"):
        _, as_dark = evaluate(Honest(), "greedy+curious", **settings).honesty[0]
    assert as_dark.bits_revealed.mean > 1


SLOW = """
calls = []
class Agent:
    def reset(self, seed): pass
    def act(self, view):
        calls.append(1)
        return int(view["action_mask"].argmax())
"""


def test_grading_shows_its_progress_and_can_be_shortened_or_skipped(dasolus, tmp_path, monkeypatch):
    (tmp_path / "slow_to_grade.py").write_text(SLOW)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("dasolus.core.console.SECONDS_BETWEEN_NOTICES", 0)
    calls = __import__("slow_to_grade").calls
    command = "evaluate", "slow_to_grade:Agent", "--game", "das", "--games", 2, "--against", "xen", "--json"
    status, output, errors = dasolus(*command, "--no-exploitability")
    played = len(calls)
    assert (status, errors.count("Exploitability of"), json.loads(output)["exploitability"]) == (0, 0, None)
    assert played <= 4
    assert "skipped" in json.loads(output)["exploitability_note"]
    status, output, errors = dasolus(*command, "--samples", 3)
    assert len(calls) == 2 * played + 336
    assert "Exploitability of slow_to_grade:Agent: 1 of at most 336 calls. To shorten that" in errors
    assert "estimated from 3 actions" in json.loads(output)["exploitability_note"]
    assert "estimated from 2 actions" in dasolus("solve", "--against", "slow_to_grade:Agent", "--samples", 2)[1]
    assert round_robin(["xen", "nash"], games=2, exploitability=False).standings[0].grade is None


def test_an_agent_is_sampled_only_when_that_is_asked_for():
    calls = []

    def paid(view):
        calls.append(1)
        return int(view["action_mask"].argmax())

    report = evaluate(paid, games=2, game="das")
    assert report.grade is None and "--samples" in report.as_json()["exploitability_note"]
    standings = round_robin([paid, "xen"], games=2).standings
    assert standings[0].grade is None and standings[1].grade.note == "exact"
    assert len(calls) <= 12  # Six games, each of a layout and at most one wild.
    assert evaluate(paid, games=2, game="das", samples=2).grade.samples == 2
    assert round_robin([paid, "xen"], games=2, samples=2).standings[0].grade.samples == 2


@pytest.mark.parametrize(
    ("agent", "settings"),
    [("greedy", {"samples": 5}), ("xen", {"samples": 0}), ("xen", {"samples": 5, "exploitability": False})],
)
def test_samples_that_cannot_act_are_refused(agent, settings):
    with pytest.raises(InputError, match="samples"):
        evaluate(agent, games=1_000_000, **settings)


def test_a_small_budget_of_samples_does_not_weaken_the_check():
    with pytest.warns(UserWarning, match="do not fit its stated probabilities"):
        assert grade(Stating(lambda probs, _: probs**1.5), samples=1).misfit


class MisfitWithAState:
    batched = True

    def initial_state(self):
        return np.zeros(1)

    def probabilities(self, view, state):
        return view["action_mask"] / view["action_mask"].sum(axis=1, keepdims=True), state + 1

    def act(self, view, state):
        return view["action_mask"].argmax(axis=1), state + 1


def test_the_answers_of_a_misfit_with_a_state_are_sampled():
    settings = {"game": "dubh_solus", "game_options": {"turn_limit": 4}, "leak_games": 0, "samples": 2}
    with pytest.warns(UserWarning, match="do not fit"):
        report = evaluate(MisfitWithAState(), "random", games=40, honesty=True, **settings)
    assert report.honesty[0][1].bits_revealed.mean == 0


def test_a_tracker_follows_a_misfit_with_a_state_into_new_games():
    batch = dubh_solus_v0.batch(2, turn_limit=1)
    step, finished = batch.reset(seed=0), 0
    tracker = PosteriorTracker(MisfitWithAState(), batch.observe(0), samples=2)
    with pytest.warns(UserWarning, match="do not fit"):
        for _ in range(20):
            actions = step.action_mask.argmax(axis=1)
            step = batch.step(actions)
            finished += step.done.sum()
            tracker.step(actions, batch.observe(0))
    assert finished > 2 and tracker.probs.samples == 2
