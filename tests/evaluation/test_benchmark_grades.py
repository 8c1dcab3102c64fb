"""The benchmark's exact grades in Dubh Solus, and the scorecard of an agent that cannot have them."""

import json
import time
from pathlib import Path

import pytest

from dasolus.evaluation import benchmark, grade, scorecards
from dasolus.evaluation.protocols import PROTOCOLS

TINY = {
    "setup": {"bright": {"spirit": [11]}, "dark": {"spirit": [3]}},
    "deal": [[1, 1, 2, 1], [2, 1, 1, 1]],
    "turn_limit": 1,
    "stops": [1, 0],
    "questions_per_stop": 1,
    "questions": [["fire", 2]],
}
OPTIONS = {"small": TINY, "medium": TINY | {"lie_cost": 0.25}}


@pytest.fixture(autouse=True)
def short_version_2(tmp_path, monkeypatch):
    """Make version 2 one short match, and grades in tiny games."""
    monkeypatch.chdir(tmp_path)
    protocol = PROTOCOLS[2]["dubh_solus"]
    match = protocol.matches[0]._replace(options={"turn_limit": 1}, games=2, quick_games=2)
    grades = tuple(plan._replace(options=OPTIONS[plan.name]) for plan in protocol.grades)
    monkeypatch.setitem(PROTOCOLS[2], "dubh_solus", protocol._replace(matches=(match,), grades=grades, honesty=None))


class First:
    batched = True

    def act(self, view):
        return view["action_mask"].argmax(axis=1)


class Misfit(First):
    def probabilities(self, view):
        return view["action_mask"] / view["action_mask"].sum(axis=1, keepdims=True)


class Slow:
    batched = True

    def probabilities(self, view):
        time.sleep(0.02)
        return Misfit().probabilities(view)


def test_the_grades_are_those_of_grade_and_the_headline_stays_the_rating():
    card = benchmark("greedy+bluffer", version=2, out="card.json")
    assert card.grades == {name: grade("greedy+bluffer", own, game="dubh_solus") for name, own in OPTIONS.items()}
    assert card.grades["small"] != card.grades["medium"]
    assert card.elo is not None and card.exploitability is None and not card.ungraded
    stored = json.loads(Path("card.json").read_text())
    assert not {"exploitability", "ungraded"} & stored.keys()
    for entry in stored["grades"]:
        again = grade("greedy+bluffer", entry["game_options"], game="dubh_solus")
        assert again == card.grades[entry["name"]] and entry["cost_of_honesty"] == again.cost_of_honesty


def test_the_quick_form_says_that_it_leaves_out_medium(dasolus):
    status, table, errors = dasolus("benchmark", "greedy", "--version", 2, "--quick")
    assert status == 0 and "Job 2 of 2" in errors
    assert f"{grade('greedy', TINY, game='dubh_solus').value:.4f}" in table and "Das:" not in table
    assert "No exploitability in medium: the quick form leaves it out" in table


@pytest.mark.parametrize(("agent", "reason"), [(First(), "states no probabilities"), (Misfit(), "do not fit")])
def test_an_agent_that_cannot_be_graded_exactly_is_rated_and_told_why(agent, reason):
    card = benchmark(agent, "dubh_solus", version=2).as_json()
    assert "elo" in card and card["grades"] == [] and list(card["ungraded"]) == ["small", "medium"]
    assert all(reason in why for why in card["ungraded"].values())


def test_a_grade_that_could_take_too_long_is_left_out(monkeypatch):
    monkeypatch.setattr(scorecards, "TRIAL_SECONDS", 0.001)
    assert list(benchmark(Slow(), "dubh_solus", version=2).grades) == ["small", "medium"]
    monkeypatch.setattr(scorecards, "MOST_SECONDS", 0.01)
    card = benchmark(Slow(), "dubh_solus", version=2)
    assert card.elo is not None and not card.grades and "could take" in card.ungraded["medium"]


@pytest.mark.parametrize("agent", ["greedy", "search_fast"])
def test_it_continues_after_the_grades_to_the_same_scorecard(agent):
    def stop(name, done, total):
        if done == 2:
            raise KeyboardInterrupt

    whole = benchmark(agent, version=2)
    with pytest.raises(KeyboardInterrupt):
        benchmark(agent, version=2, on_job=stop)
    continued = benchmark(agent, version=2)
    assert continued.timing["jobs_from_earlier"] == 2
    assert continued.as_json() | {"timing": None} == whole.as_json() | {"timing": None}
