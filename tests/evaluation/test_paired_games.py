"""Paired evaluation: chance, scoring, intervals and users' agents."""

import csv
import sys
from importlib import import_module

import numpy as np
import pytest

from dasolus.agents import load
from dasolus.envs import InputError, das_v0, dubh_solus_v0
from dasolus.evaluation import as_csv, best_response, compare, evaluate, round_robin
from dasolus.evaluation.intervals import margin_mean
from dasolus.evaluation.pairings import Pairing, play_match
from dasolus.evaluation.runner import load_agents

SIMPLE_MATCH = {"patrons": False, "series": "match"}


def lays(tiles):
    return lambda view: das_v0.LAYOUTS.tolist().index(tiles)


def test_a_pair_shares_its_deal_and_swaps_the_seats():
    def asker(view):
        return 252 if view["action_mask"][252] else np.argmax(view["action_mask"])

    report = evaluate(asker, "greedy", game="dubh_solus", games=20, game_options={"turn_limit": 1})
    layout, (first, second) = dubh_solus_v0.OBSERVATION, (half.states for half in report.matches[0].by_agent_seat)
    assert np.array_equal(first[:, layout["hand"]], second[:, layout["hand"]])
    assert np.array_equal(first[:, layout.size :], second[:, layout.size :])
    assert len(np.unique(first[:, layout["hand"]], axis=0)) > 3
    assert (layout.read(first, "stops_left") == [2, 3]).all()
    assert (layout.read(second, "stops_left") == [3, 2]).all()


def test_a_pair_shares_its_rolls_across_batches():
    first, second = evaluate("xen", "min_lew", games=2100).matches[0].by_agent_seat
    patrons = [das_v0.OBSERVATION.read(half.states, "patrons") for half in (first, second)]
    assert np.array_equal(*patrons)
    assert len(patrons[0]) == 1050
    assert not np.array_equal(patrons[0][:26], patrons[0][1024:])


def test_the_seed_settles_the_report():
    first, again, other = (evaluate("nash", games=100, seed=seed).as_json()["results"] for seed in (1, 1, 2))
    assert first == again != other
    assert [result["opponent"] for result in first] == ["random", "conservative"]
    for result in first:
        assert result["games"] == 100
        assert result["score"] == pytest.approx((result["wins"] + result["draws"] / 2) / 100)
        assert result["wins"] == sum(seat["wins"] for seat in result["by_seat"].values())


def test_a_double_loss_scores_nothing_and_a_drawn_game_half():
    agents = lays([1, 2, 3, 4, 5]), lays([5, 4, 3, 2, 1])
    match = evaluate(*agents, game="das", games=4, game_options=SIMPLE_MATCH).matches[0].overall
    assert (match.losses, match.score.mean, match.mean_return) == (4, 0, -1)
    final = evaluate(*agents, game="das", games=2, game_options=SIMPLE_MATCH | {"series": "final"}).matches[0].overall
    assert (final.draws, final.score.mean) == (2, 0.5)


def test_the_points_reward_changes_the_return_but_not_the_score():
    agents, options = (lays([2, 3, 4, 5, 1]), lays([5, 4, 3, 2, 1])), SIMPLE_MATCH | {"reward": "points"}
    overall = evaluate(*agents, game="das", games=4, game_options=options).matches[0].overall
    assert (overall.wins, overall.score.mean, overall.mean_return) == (4, 1, 6)
    assert overall.score.low < 0.9


@pytest.mark.parametrize(
    ("agents", "options"),
    [
        (("jun_pyo", "xen"), {"tribe": "blood"}),
        (("faa", "xen"), {"series": "match"}),
        (("jun_pyo", "xen"), {"series": "final"}),
        (("greedy", "random"), {"turn_limit": 30, "deal": "even"}),
    ],
)
def test_the_margin_is_what_the_points_reward_pays(agents, options):
    plain, paid = (
        evaluate(*agents, games=40, game_options=options | {"reward": reward}).matches[0]
        for reward in ("outcome", "points")
    )
    assert plain.overall.margin == paid.overall.margin
    assert plain.overall.margin.low < plain.overall.margin.mean < plain.overall.margin.high
    assert plain.overall.margin.mean == pytest.approx(paid.overall.mean_return) != plain.overall.mean_return
    assert [plain.in_seat(seat).margin.mean for seat in (0, 1)] == [paid.in_seat(seat).mean_return for seat in (0, 1)]


@pytest.mark.parametrize("pairs", [10, 50])
def test_the_margins_interval_covers_its_mean_and_is_not_much_wider_than_it_need_be(pairs):
    margins = evaluate("nash", "xen", games=20_000).matches[0].pairs.margins[0].mean(axis=1)
    found = [margin_mean(sample, 7) for sample in np.random.default_rng(0).choice(margins, (1000, pairs))]
    assert 0.93 <= np.mean([each.low <= margins.mean() <= each.high for each in found]) <= 0.97
    assert margin_mean(np.full(pairs, 7), 7).low < 7


def test_the_margin_counts_star_triangles():
    match = evaluate("greedy", "random", games=20, game_options={"turn_limit": 3}).matches[0]
    for seat, half in enumerate(match.by_agent_seat):
        held = dubh_solus_v0.OBSERVATION.read(half.states, "pieces")[..., :21].any(axis=2).sum(axis=2)
        assert match.in_seat(seat).margin.mean == pytest.approx((held[:, seat] - held[:, 1 - seat]).mean())


@pytest.mark.parametrize("options", [{}, SIMPLE_MATCH])
def test_pairs_won_from_both_seats_are_counted_for_each_side(options):
    report = evaluate("nash", "random", games=400, game_options=options)
    as_host, as_guest = (half.outcomes == 1 for half in report.matches[0].by_agent_seat)
    agent, opponent = (as_host[:, 0] & as_guest[:, 1]).mean(), (as_host[:, 1] & as_guest[:, 0]).mean()
    result = report.as_json()["results"][0]
    assert result["won_both_seats"] == pytest.approx({"agent": agent, "opponent": opponent, "either": agent + opponent})
    assert min(agent, opponent) > 0 and "won_both_seats" not in result["by_seat"]["player_0"]
    both, host, _ = csv.DictReader(as_csv(report).splitlines())
    assert (float(both["won_both_seats_opponent"]), host["won_both_seats_opponent"]) == (opponent, "")
    assert float(host["margin_low"]) == result["by_seat"]["player_0"]["margin"]["low"]
    table = round_robin(["nash", "random"], games=400, game_options=options).table
    assert table["nash", "random"] == report.matches[0].overall
    assert table["random", "nash"].won_both_seats[:2] == (opponent, agent)
    assert table["random", "nash"].margin == pytest.approx(-table["nash", "random"].margin)


@pytest.mark.parametrize("opponent", ["random", "conservative"])
def test_intervals_cover_the_true_score(opponent):
    response = best_response(load(opponent, "das"))
    truth, agent = (np.mean(response.values) + 1) / 2, response.agent()
    scores = [evaluate(agent, opponent, games=100, seed=seed).matches[0].overall.score for seed in range(60)]
    assert sum(score.low <= truth <= score.high for score in scores) >= 54
    assert max(score.high - score.low for score in scores) < 0.25


class Diarist:
    def __init__(self):
        self.seeds, self.games = [], []

    def reset(self, seed):
        self.seeds.append(seed)
        self.games.append([])

    def act(self, view):
        self.games[-1].append(int(dubh_solus_v0.OBSERVATION.read(view["observation"], "turn")))
        return np.argmax(view["action_mask"])


@pytest.mark.parametrize("manners", [{}, {"answers": "honest"}])
def test_an_agent_with_a_memory_is_reset_before_every_game_and_sees_one_at_a_time(manners):
    diarist = Diarist()
    evaluate(load(diarist, "dubh_solus", **manners), "greedy", games=6, game_options={"turn_limit": 2})
    assert diarist.games == [[0, 0, 2, 2]] * 3 + [[1, 1, 3, 3]] * 3
    assert len(set(diarist.seeds)) == 6


def test_one_memory_cannot_sit_in_both_seats():
    diarist = Diarist()
    for agent in (diarist, load(diarist, "dubh_solus", answers="honest")):
        with pytest.raises(InputError, match="an object of its own"):
            evaluate(agent, diarist, game="dubh_solus")


FACTORIES = """
import random

class Seeded:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def act(self, view):
        return self.random.randrange(120)

class Resetting(Seeded):
    def reset(self, seed):
        self.random.seed(seed)
"""


@pytest.mark.parametrize("path", ["paired_bots:Seeded", "paired_bots:Resetting"])
def test_a_factory_can_play_itself_without_mirroring(path, tmp_path, monkeypatch):
    (tmp_path / "paired_bots.py").write_text(FACTORIES)
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    report = evaluate(path, path, game="das", games=40, game_options=SIMPLE_MATCH)
    tiles = das_v0.SERIES_OBSERVATION.read(report.matches[0].by_agent_seat[0].states, "tiles")
    assert (tiles[:, 0] == tiles[:, 1]).all(axis=1).sum() < 3
    assert report.agent == report.matches[0].opponent == path


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"games": 3}, "must be even"),
        ({"games": 0}, "from 2 to"),
        ({"seed": -1}, "a seed must be"),
        ({"against": "greedy"}, "plays dubh_solus, not das"),
        ({"honesty": True}, "Das has no questions"),
        ({"game": "das", "game_options": {"glas": True}}, "unknown key"),
    ],
)
def test_mistakes_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        evaluate("nash", **arguments)


LEARNERS = """
MADE, KEPT = [], []

class Learner:
    '''Plays otherwise with each game that it has seen.'''

    def __init__(self):
        MADE.append(None)
        self.games = 0

    def reset(self, seed):
        self.games += 1

    def act(self, view):
        legal = view["action_mask"].nonzero()[0]
        return legal[7 * self.games % len(legal)]

def kept():
    KEPT.append(Learner())
    return KEPT[-1]
"""


@pytest.fixture
def learners(tmp_path, monkeypatch):
    (tmp_path / "paired_learners.py").write_text(LEARNERS)
    monkeypatch.syspath_prepend(tmp_path)
    yield import_module("paired_learners")
    del sys.modules["paired_learners"]


@pytest.mark.parametrize(
    "measure",
    [
        lambda agent, **rules: evaluate(agent, ["xen", "nash"], **rules).as_json()["results"],
        lambda agent, **rules: round_robin({"own": agent, "xen": "xen", "nash": "nash"}, **rules).table,
        lambda agent, **rules: compare(agent, "faa", ["xen", "nash"], **rules).difference,
    ],
    ids=["evaluate", "round robin", "compare"],
)
def test_a_factory_is_called_for_each_half_whether_or_not_it_keeps_its_agents(measure, learners):
    rules = {"game": "das", "games": 20}
    assert measure("paired_learners:kept", **rules) == measure("paired_learners:Learner", **rules)
    assert [each.games for each in learners.KEPT] == [0, 10, 10, 10, 10]  # The first is loaded to check it.


def test_an_object_plays_every_half_itself(learners):
    for agent in (learners.Learner(), load("paired_learners:Learner", "das")):
        evaluate(agent, ["xen", "nash"], game="das", games=20)
        assert getattr(agent, "unwrapped", agent).games == 40
    assert len(learners.MADE) == 2


def test_a_worker_gets_the_agents_that_a_factory_would_make_here(tmp_path, monkeypatch):
    (tmp_path / "paired_bots.py").write_text(FACTORIES)
    monkeypatch.syspath_prepend(tmp_path)
    game, players = load_agents(["paired_bots:Seeded"] * 2, "das", SIMPLE_MATCH, 0, False)
    pairing = Pairing(game, *players, 20, 1)
    expected, sent = play_match(pairing).as_json(), pairing.for_worker()
    monkeypatch.delattr("paired_bots.Seeded.__init__")
    assert play_match(sent).as_json() == expected
