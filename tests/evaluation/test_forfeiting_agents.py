"""Any agent can be evaluated with forfeits in place of errors."""

import json
from itertools import count

import numpy as np
import pytest

from dasolus.agents import Agent, AgentError, ExactAgent, ServiceError, load
from dasolus.envs import Replay, das_v0, dubh_solus_v0
from dasolus.envs.dubh_solus.view import OBSERVATION
from dasolus.evaluation import GameFault, compare, evaluate, grade, round_robin

SHORT = {"game": "dubh_solus", "game_options": {"turn_limit": 4}}


class FailsOnce:
    def __init__(self, fault, batched=False):
        self.fault, self.batched, self.calls = fault, batched, count()

    def act(self, view):
        return self.fault(view) if next(self.calls) == 5 else view["action_mask"].argmax(axis=-1)


FAULTS = {"raises": lambda _: 1 / 0, "illegal": lambda view: view["action_mask"].argmin(axis=-1), "text": lambda _: "a"}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("batched", [False, True])
def test_a_fault_loses_its_own_game_and_no_other(fault, batched, tmp_path):
    sound = evaluate(lambda view: view["action_mask"].argmax(), "random", games=20, **SHORT).matches[0]
    match = evaluate(
        FailsOnce(FAULTS[fault], batched), "random", games=20, forfeits=True, replays=tmp_path, **SHORT
    ).matches[0]
    assert [usage.forfeits for usage in match.usage] == [1, 0] and not sound.usage
    assert np.array_equal(match.by_agent_seat[1].states, sound.by_agent_seat[1].states)
    [lost] = [replay for replay in map(Replay.load, tmp_path.glob("*/*")) if replay.forfeit]
    assert lost.outcome == (-1, 1)


class Uniform:
    def probabilities(self, view):
        return view["action_mask"] / view["action_mask"].sum()


def test_it_changes_no_result_of_a_sound_agent_and_does_not_outlast_the_call():
    plain, tolerant = (evaluate(Uniform(), "greedy", games=12, forfeits=each, **SHORT) for each in (False, True))
    assert np.array_equal(plain.matches[0].by_agent_seat[0].states, tolerant.matches[0].by_agent_seat[0].states)
    broken = load(lambda _: -1, "das")
    assert evaluate(broken, "random", games=4, forfeits=True, samples=1).matches[0].overall.losses == 4
    with pytest.raises(GameFault):
        evaluate(broken, "random", games=4)


def test_an_agent_whose_probabilities_fail_is_still_graded_with_a_note():
    class AsHostOnly:
        def probabilities(self, view):
            return view["action_mask"] / view["action_mask"].sum() * (view["observation"][0] == 0)

    with pytest.warns(UserWarning):
        report = evaluate(
            AsHostOnly(), "random", game="das", games=4, game_options={"patrons": False}, forfeits=True, samples=5
        )
    assert report.matches[0].usage[0].forfeits == 2 and "forfeited 50.0%" in report.grade.note


def test_opponents_round_robins_and_comparisons_forfeit_too():
    def broken(_):
        raise ValueError

    assert evaluate("greedy", broken, games=4, forfeits=True, **SHORT).matches[0].usage[1].forfeits == 4
    assert round_robin(["random", broken, "greedy"], games=4, forfeits=True, **SHORT).usage["broken"].forfeits == 8
    assert compare(broken, "random", games=4, forfeits=True, **SHORT).a.score == 0


def test_the_commands_take_the_flag(dasolus, write):
    write("def make():\n    return lambda view: 999\n", "forfeiting_agent.py")
    shared = "--game", "dubh_solus", "--games", 4, "--forfeits"
    result = json.loads(dasolus("evaluate", "forfeiting_agent:make", *shared, "--json")[1])["results"][0]
    assert result["usage"]["agent"]["forfeits"] == result["losses"] == 4
    for command in ("evaluate", "compare"):
        assert "Forfeits" in dasolus(command, "forfeiting_agent:make", "random", *shared)[1]


def test_a_subclass_that_returns_a_ragged_list_has_a_fault_like_any_other():
    class Ragged(Agent):
        def choose(self, observations, masks, keys):
            raise NotImplementedError

        def act(self, observation, state=None):
            return [0, [1, 2]]

    agent = Ragged(load("random", "dubh_solus").game)
    with pytest.raises(GameFault, match="raised ValueError"):
        evaluate(agent, "random", games=2, **SHORT)
    assert evaluate(agent, "random", games=2, forfeits=True, **SHORT).matches[0].usage[0].forfeits == 2


class ServiceFailsOnce(Uniform):
    def __init__(self, call):
        self.call, self.calls = call, 0

    def probabilities(self, view):
        self.calls += 1
        if self.calls == self.call:
            raise ServiceError("the service is down")
        return super().probabilities(view)


@pytest.mark.parametrize(
    "settings",
    [
        {"game": "das", "game_options": {"patrons": False}},
        {**SHORT, "decisions": True},
        {**SHORT, "honesty": True},
        {**SHORT, "honesty": True, "leak_games": 0},
    ],
)
def test_a_failed_service_stops_what_is_measured_besides_the_games(settings):
    sound = ServiceFailsOnce(0)
    evaluate(sound, "random", games=2, forfeits=True, **settings)
    with pytest.raises(ServiceError):
        evaluate(ServiceFailsOnce(sound.calls), "random", games=2, forfeits=True, **settings)


def test_a_comparison_does_not_sample_an_agent_whose_probabilities_fail():
    agent, simple = ServiceFailsOnce(0), {"game": "das", "game_options": {"patrons": False}}
    agent.probabilities = lambda view: ServiceFailsOnce.probabilities(agent, view) * 0
    result = compare(agent, "random", games=4, forfeits=True, **simple)
    assert result.a.score == 0 and result.exploitability_difference is None
    assert agent.calls < 10


class FailsWithSomeHands(Uniform):
    def probabilities(self, view):
        if OBSERVATION.read(view["observation"], "hand")[0] == 3:
            raise ValueError("an odd hand")
        return super().probabilities(view)


class FailsWithAState:
    def initial_state(self):
        return np.zeros(1)

    def probabilities(self, view, state):
        return FailsWithSomeHands().probabilities(view), state + 1


class FailsWithAMemory(FailsWithSomeHands):
    def reset(self, seed):
        pass


@pytest.mark.parametrize("kind", [FailsWithSomeHands, FailsWithAState, FailsWithAMemory])
def test_honesty_is_measured_for_an_agent_whose_probabilities_fail(kind):
    settings = {"games": 8, "honesty": True, "samples": 2, **SHORT}
    with pytest.warns(UserWarning, match="an odd hand") as caught:
        report = evaluate(kind(), "random", forfeits=True, **settings)
    assert any("estimated from what it plays" in str(each.message) for each in caught)
    assert np.isfinite(report.honesty[0][1].bits_revealed).all() and None in report.leaks[0]
    with pytest.raises(AgentError, match="an odd hand"):
        evaluate(kind(), "random", **settings)


def test_an_agent_that_cannot_be_hashed_forfeits_too():
    class Unhashable(Agent):
        __hash__ = None  # As for a dataclass.

        def choose(self, observations, masks, keys):
            raise KeyError

    [match] = evaluate(Unhashable(load("xen").game), "xen", games=2, forfeits=True).matches
    assert match.usage[0].forfeits == 2


def test_a_subclass_whose_weights_fail_has_a_fault_like_any_other():
    class Broken(ExactAgent):
        def weigh(self, observations, masks):
            raise KeyError("no such table")

    with pytest.raises(AgentError, match="'Broken' raised KeyError"):
        grade(Broken(das_v0.env().game))
    report = evaluate(Broken(das_v0.env().game), "random", games=4, forfeits=True)
    assert report.matches[0].overall.losses == 4 and report.exploitability is None


def test_a_subclass_whose_weights_fail_only_with_other_hands_keeps_its_results():
    class OwnHandOnly(ExactAgent):
        def weigh(self, observations, masks):
            if len(masks) > 1:  # With forfeits, real games come one at a time.
                raise KeyError("no such table")
            return masks

    agent = OwnHandOnly(dubh_solus_v0.env(turn_limit=3).game)
    with pytest.warns(UserWarning, match="'OwnHandOnly' raised KeyError"):
        report = evaluate(agent, "greedy+curious", games=2, forfeits=True, honesty=True, samples=2)
    assert report.leaks == [(None, None)] and report.matches[0].usage[0].forfeits == 0
