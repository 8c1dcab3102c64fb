"""However few the games or the seeds, a figure and its interval stay within what is possible."""

import json
import math
from functools import cache
from itertools import product

import numpy as np
import pytest
from scipy.stats import entropy

from dasolus.envs import dubh_solus_v0
from dasolus.envs.dubh_solus_v0 import OBSERVATION
from dasolus.evaluation import compare, evaluate, round_robin

DAS_AGENTS = ["random", "conservative", "xen", "nash", "counter", "min_lew"]


def assert_within(figure, lowest, highest):
    assert lowest <= figure.low <= figure.mean <= figure.high <= highest + 1e-9, figure


@cache
def most_bits(deal):
    """The entropy of the opposing hand at the deal, with the own hand that leaves the most."""
    games = dubh_solus_v0.batch(20_000, deal=deal)
    return entropy(dubh_solus_v0.belief(games.reset().observation), base=2, axis=1).max()


@pytest.mark.parametrize("agent", ["greedy+honest", "search_fast+bluffer", "pretrained"])
@pytest.mark.parametrize("deal", ["deck", "even"])
def test_honesty_and_leaks(agent, deal):
    options, most = {"turn_limit": 2, "deal": deal}, most_bits(deal)
    for games, seed in product((2, 4, 6), range(3)):
        settings = {"games": games, "seed": seed, "game_options": options, "samples": 2}
        report = evaluate(agent, "random+curious", game="dubh_solus", honesty=True, **settings)
        for talk, leaks in zip(report.honesty[0], report.leaks[0], strict=True):
            for count in (talk.questions_asked, talk.answers_given, talk.lies_proven):
                assert_within(count, 0, 4)
            assert_within(talk.lie_rate, 0, 1)
            parts = leaks.moves, leaks.questions, leaks.answers, leaks.left
            for bits in (talk.bits_revealed, *parts):
                assert_within(bits, 0, most)
            assert sum(each.mean for each in parts) == pytest.approx(leaks.by_turn[0].left)
            assert all(0 <= bits <= most + 1e-9 for turn in leaks.by_turn for bits in turn[1:])
        asked = OBSERVATION.read(report.matches[0].by_agent_seat[1].states, "answers")[:, 1].sum()
        assert report.honesty[0][1].answers_given.mean == pytest.approx(asked / (games / 2))
        assert_within(report.honesty[0][1].scrambled_score_change, -1, 1)
        json.dumps(report.as_json(), allow_nan=False)


def test_one_game_leaves_the_whole_range():
    report = evaluate("greedy+honest", "random+curious", games=2, game_options={"turn_limit": 1}, honesty=True)
    assert report.honesty[0][1].answers_given == (2, 0, 2)
    assert report.leaks[0][1].moves[1:] == pytest.approx((0, most_bits("deck")))


def test_log_losses():
    for games, seed in product((2, 4, 6), range(3)):
        report = evaluate(
            "pretrained_2", "greedy", game="dubh_solus", games=games, seed=seed, game_options={"turn_limit": 2}
        )
        [guesses] = report.hand_guesses
        for loss in (guesses.head, guesses.deck_odds):
            assert_within(loss, 0, math.inf)
        stored = json.loads(json.dumps(report.as_json(), allow_nan=False))["results"][0]["hand_log_loss"]
        assert (stored["head"]["high"] is None) == (games == 2)


@pytest.mark.parametrize("reward", ["outcome", "points"])
def test_scores_margins_and_differences(reward):
    random = np.random.default_rng(0)
    for seed, (games, seeds, against) in enumerate(product((2, 4), (1, 2), (None, "tra_gar"))):
        a, b = random.permutation(DAS_AGENTS)[: 2 * seeds].reshape(2, seeds).tolist()
        settings = {"game": "das", "games": games, "seed": seed, "game_options": {"reward": reward, "patrons": False}}
        result = compare(a, b, against, **settings)
        widest, most = result.game.widest_margin, result.game.widest_return
        assert_within(result.difference, -1, 1)
        assert_within(result.margin_difference, -2 * widest, 2 * widest)
        assert_within(result.exploitability_difference, -most, most)
        assert 0 <= result.probability_of_improvement <= 1
        field = round_robin([*a, *b], exploitability=False, **settings)
        for standing in field.standings:
            assert_within(standing.score, 0, 1)
            assert_within(standing.elo, -8000, 8000)
        for tally in field.table.values():
            assert_within(tally.score, 0, 1)
            assert_within(tally.margin, -widest, widest)
