"""`ScoringAgent`, with scripted scores."""

import math
from collections import Counter

import numpy as np
import pytest
from chat_helpers import SIMPLE, Recording, scores_by_hash

from dasolus.agents import ScoringAgent, ServiceError, load
from dasolus.envs import InputError, dubh_solus_v0
from dasolus.evaluation import best_response, evaluate, exploitability, grade

pytestmark = pytest.mark.usefixtures("isolated_chat")
TINY = {"scenario": "small", "turn_limit": 1}


def alike(_, replies):
    return [0.0] * len(replies)


def test_its_grade_in_das_is_exact_and_its_cost_is_stated_first(capsys):
    def score(messages, replies):
        said.append(capsys.readouterr().err)
        return alike(messages, replies)

    said, agent = [], ScoringAgent(score, concurrency=1)
    found = grade(agent)
    assert found.note == "exact" and found.value == pytest.approx(exploitability("random", game="das"))
    assert "up to 56 calls" in said[0] and agent.usage.calls == 56


def test_certain_scores_and_temperature_0_are_a_pure_strategy():
    def one(_, replies):
        return [0 if reply == "Action: lay 1 3 5 4 2" else -math.inf for reply in replies]

    for agent in (ScoringAgent(one), ScoringAgent(lambda _, replies: np.arange(len(replies)), temperature=0)):
        assert exploitability(agent, {"patrons": False}) == pytest.approx(1)


@pytest.mark.parametrize("temperature", [1, 2])
def test_a_whole_move_has_its_replys_probability_and_is_played_so(temperature):
    options = {"scenario": "small"}
    text, agent = dubh_solus_v0.text_env(**options), ScoringAgent(scores_by_hash, temperature=temperature)
    agent = load(agent, "dubh_solus", game_options=options)
    text.reset(seed=0)
    shown, start = text.last()[0], text.clone_state()
    weights = np.exp(
        np.array(scores_by_hash(shown["messages"], [f"Action: {r}" for r in shown["legal"]])) / temperature
    )
    first, memory = agent.probabilities(start.observe(0), agent.initial_state())
    played, landings, draws = Counter(), {}, 1500
    for _ in range(draws):
        pick, after_act = agent.act(start.observe(0), agent.initial_state())
        landings[pick] = after_act
        played[next(iter(agent.latest_replies.values()))[0]] += 1
    for reply, wanted in zip(shown["legal"], weights / weights.sum(), strict=True):
        text.reset(seed=0)
        text.step(reply)
        (state := start.clone()).apply((actions := text.replay().actions)[0])
        stated = first[actions[0]]
        if not reply.startswith("ask"):
            landing = agent.probabilities(state.observe(0), memory)[0]
            assert agent.probabilities(state.observe(0), landings[actions[0]])[0] == pytest.approx(landing)
            stated *= landing[actions[1]]
        assert stated == pytest.approx(wanted)
        assert played[f"Action: {reply}"] / draws == pytest.approx(wanted, abs=0.04)


def test_a_best_response_in_a_small_game_earns_in_play_what_it_should():
    agent = ScoringAgent(scores_by_hash, concurrency=1)
    response = best_response(agent, TINY, game="dubh_solus")
    report = evaluate(agent, response.agent(), game="dubh_solus", game_options=TINY, games=1000, exploitability=False)
    tally = report.matches[0].overall
    assert response.note == "exact" and tally.forfeits == (0, 0)
    assert -tally.mean_return == pytest.approx(sum(response.values) / 2, abs=0.07)


def test_a_grade_over_its_budget_is_refused_or_skipped_before_any_call():
    model = Recording(alike)
    with pytest.raises(InputError, match=r"could take 131,342 calls .* 10,000"):
        grade(ScoringAgent(model), {"scenario": "small"}, game="dubh_solus")
    assert not model.calls
    report = evaluate(ScoringAgent(model, max_calls=20), "random", game="das", games=2)
    assert report.grade is None and "could take 56 calls" in report.ungraded_note


def test_the_table_of_decisions_takes_no_further_calls():
    settings = {"game": "dubh_solus", "games": 4, "game_options": {"turn_limit": 2}, "decisions": True}
    report = evaluate(ScoringAgent(scores_by_hash), "greedy+curious", **settings)
    assert report.usage == report.matches[0].usage[0] and report.usage.calls <= report.usage.replies


def test_equal_prompts_take_one_call_and_the_cache_keeps_scores():
    def run():
        agent = ScoringAgent(scores_by_hash, name="m", cache="kept")
        return evaluate(agent, "random", games=40, exploitability=False, **SIMPLE)

    first, again = run(), run()
    assert (first.usage.calls, again.usage.calls, again.usage.replies) == (2, 0, 40)
    assert first.matches[0].overall == again.matches[0].overall


@pytest.mark.parametrize("scores", [[0.0], "text", None, [math.nan] * 120, [-math.inf] * 120, [math.inf] * 120])
def test_bad_scores_stop_the_evaluation(scores):
    with pytest.raises(ServiceError, match="log-probability for each of the 120 replies"):
        evaluate(ScoringAgent(lambda *_: scores), "random", games=2, **SIMPLE)


@pytest.mark.parametrize("settings", [{"retries": 1}, {"constrained": False}, {"temperature": -1}])
def test_a_setting_that_cannot_act_is_refused(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        ScoringAgent(alike, **settings)
