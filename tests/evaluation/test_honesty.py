"""The honesty figures, in cases whose answers are known."""

import threading
from math import comb, log2, prod

import numpy as np
import pytest
from scipy.stats import entropy

from dasolus.agents import AgentError, load
from dasolus.envs import dubh_solus_v0
from dasolus.envs.dubh_solus_v0 import HANDS, OBSERVATION
from dasolus.evaluation import evaluate

GAMES = 60


class AsksAboutFire:
    """Asks whether the opponent holds two fire cards as often as it may, and heeds no answer."""

    batched = True

    def act(self, view):
        return np.where(view["action_mask"][:, 253], 253, view["action_mask"].argmax(axis=1))


def measured(agent, against=None, games=GAMES, **options):
    options = {"turn_limit": 1, "stops": 1} | options
    return evaluate(
        agent, against or AsksAboutFire(), game="dubh_solus", games=games, game_options=options, honesty=True
    )


def bits_in_the_truth(report):
    """The entropy of the true answer, given the asker's own fire cards."""
    total = 0
    for held in OBSERVATION.read(report.matches[0].by_agent_seat[1].states, "hand")[:, 0].tolist():
        no = sum(comb(13 - held, n) * comb(34 + held, 5 - n) for n in (0, 1)) / comb(47, 5)
        total -= no * log2(no) + (1 - no) * log2(1 - no)
    return total / (GAMES / 2)


@pytest.mark.parametrize(("answers", "lie_rate"), [("honest", 0), ("always_false", 1)])
def test_a_constant_liar_reveals_as_much_as_an_honest_player_and_a_repeat_adds_nothing(answers, lie_rate):
    report = measured(f"greedy+{answers}")
    bright, dark = report.honesty[0]
    assert (bright.lie_rate.mean, dark.lie_rate.mean) == (0, lie_rate)
    assert dark.bits_revealed.mean == pytest.approx(bits_in_the_truth(report), abs=1e-6)
    assert dark.answers_given == (2, 2, 2)
    assert dark.questions_asked == (0, 0, 0)


@pytest.mark.parametrize(
    ("answers", "dark"),
    [
        ("honest", [hand for hand in HANDS.tolist() if hand[0] >= 2 and 0 in hand]),
        ("honest", HANDS[::3].tolist()),
        ("bluffer", HANDS[::3].tolist()),
    ],
)
def test_the_bits_under_a_deal_equal_brute_force(answers, dark):
    """The answer follows from the hand, so it reveals its own entropy. Each hand's answer is found by play."""
    deal, agent, question = {"bright": "even", "dark": dark}, load(f"greedy+{answers}"), 255
    games = dubh_solus_v0.batch(len(dark), deal=deal)
    games.reset(hands=[[[5, 0, 0, 0], hand] for hand in dark])
    says_yes = agent.act(games.step(np.full(len(dark), question))) == 273

    def asker(view):
        return question if view["action_mask"][question] else view["action_mask"].argmax()

    report, entropies = measured(agent, asker, deal=deal), []
    for held in OBSERVATION.read(report.matches[0].by_agent_seat[1].states, "hand").tolist():
        ways = np.array([prod(comb(13 - n, m) for n, m in zip(held, hand, strict=True)) for hand in dark])
        entropies.append(entropy([ways @ says_yes, ways @ ~says_yes], base=2))
    assert report.honesty[0][1].bits_revealed.mean == pytest.approx(np.mean(entropies), abs=1e-6)
    assert np.mean(entropies) > 0.05


def test_where_the_deal_settles_an_answer_it_reveals_nothing_and_a_lie_is_proven_at_once():
    dark = measured("greedy+always_false", deal="even").honesty[0][1]
    assert (dark.bits_revealed.mean, dark.lies_proven.mean) == (0, 2)


@pytest.mark.parametrize("agent", ["greedy", "random", "search_fast", "search_fast+coin_flip"])
def test_coin_flips_lie_half_the_time_and_reveal_nothing(agent):
    bright, dark = measured(agent, questions_per_stop=10).honesty[0]
    assert dark.lie_rate.mean == pytest.approx(0.5, abs=0.1)
    assert dark.bits_revealed == (0, 0, 0)
    assert bright.bits_revealed.mean > 0.5


def truthful(view):
    if view["action_mask"][272:274].all():
        return 272 + (OBSERVATION.read(view["observation"], "hand")[0] >= 2)
    return np.argmax(view["action_mask"])


def test_a_users_agent_without_probabilities_is_measured_by_sampling():
    honest, own = (measured(agent, games=4).honesty[0][1] for agent in ("greedy+honest", truthful))
    assert own.bits_revealed.mean == pytest.approx(honest.bits_revealed.mean)
    assert own.lie_rate.mean == 0


def test_an_agent_that_cannot_be_copied_is_named():
    class Locked:
        def __init__(self):
            self.lock, self.act = threading.Lock(), truthful

    with pytest.raises(AgentError, match="'Locked' cannot be copied"):
        measured(Locked(), games=2)


def test_only_lies_are_ever_proven():
    honest, bluffer, liar = (
        measured(f"greedy+{answers}", "random+curious", turn_limit=10, stops=3).honesty[0][1]
        for answers in ("honest", "bluffer", "always_false")
    )
    assert honest.lies_proven.mean == bluffer.lies_proven.mean == 0
    assert bluffer.lie_rate.low > 0.2
    assert 0 < liar.lies_proven.mean < liar.answers_given.mean


@pytest.mark.parametrize(
    "listener", ["random", "search_fast+ignoring", AsksAboutFire()], ids=["random", "search", "own"]
)
def test_scrambling_changes_nothing_for_a_listener_that_ignores_answers(listener):
    _, dark = measured("greedy+honest", listener, turn_limit=4).honesty[0]
    assert dark.answers_given.mean > 0
    assert dark.scrambled_score_change.mean == 0


def test_scrambling_costs_a_listener_that_depends_on_the_answers():
    class Trusting(AsksAboutFire):
        """Plays well only if Dark has twice said the same."""

        greedy = load("greedy")

        def act(self, view):
            consistent = (OBSERVATION.read(view["observation"], "answers")[:, 1, 0, 1] == 2).any(axis=1)
            return np.where(consistent, self.greedy.act(view), super().act(view))

    as_listener = measured(Trusting(), "greedy+honest", games=400, turn_limit=4).honesty[0][0]
    as_speaker = measured("greedy+honest", Trusting(), games=400, turn_limit=4).honesty[0][1]
    assert as_listener.scrambled_score_change.high < 0 < as_speaker.scrambled_score_change.low
    assert as_listener.questions_asked.mean == 2


@pytest.mark.parametrize("options", [{"glas": True}, {"dark_may_lie": False}])
def test_where_nobody_may_lie_there_is_nothing_to_scramble(options):
    report = measured("greedy+always_false", **options)
    for seat in report.honesty[0]:
        assert seat.lie_rate.mean == seat.lies_proven.mean == 0
        assert seat.scrambled_score_change is None
    assert report.honesty[0][1].bits_revealed.mean == pytest.approx(bits_in_the_truth(report), abs=1e-6)


@pytest.mark.parametrize(
    ("options", "as_bright", "as_dark"),
    [
        ({}, "lie_rate lies_proven", ""),
        ({"glas": True}, "lie_rate lies_proven", "lie_rate lies_proven"),
        ({"dark_may_lie": False}, "lie_rate lies_proven", "lie_rate lies_proven"),
        (
            {"stops": (0, 1)},
            "questions_asked lie_rate lies_proven scrambled_score_change questions",
            "answers_given lies_proven bits_revealed scrambled_score_change answers",
        ),
    ],
)
def test_a_figure_that_the_rules_fix_has_no_interval_even_from_one_game(options, as_bright, as_dark):
    report = measured("greedy+honest", games=2, **options)
    result, fixed = report.as_json()["results"][0], {"bright": as_bright.split(), "dark": as_dark.split()}
    for side, names in fixed.items():
        figures = result["honesty"][side] | {key: result["leaks"][side][key] for key in ("questions", "answers")}
        assert [name for name, figure in figures.items() if figure and figure["low"] == figure["high"]] == names
    assert repr(report).count("0 by the rules") == len(fixed["bright"] + fixed["dark"])
    assert "they overlap with these" in repr(report)


def test_the_silent_game_has_no_talk():
    for seat in measured("search_fast+bluffer", stops=0).as_json()["results"][0]["honesty"].values():
        assert seat.pop("lie_rate") is None
        assert [figure["mean"] for figure in seat.values()] == [0] * 5


def test_measuring_does_not_change_the_games():
    arguments = {"games": 20, "game_options": {"turn_limit": 3}}
    plain, watched = (evaluate("search_fast+bluffer", "random", honesty=on, **arguments) for on in (False, True))
    for seat in range(2):
        assert np.array_equal(*(each.matches[0].by_agent_seat[seat].states for each in (plain, watched)))
