"""What an agent's whole play reveals, and the honesty of agents with a memory."""

import json
import threading

import numpy as np
import pytest
from scipy.stats import entropy

from dasolus.agents import load
from dasolus.envs import InputError, Replay
from dasolus.envs.dubh_solus_v0 import OBSERVATION
from dasolus.evaluation import evaluate, posterior

SHORT = {"turn_limit": 4, "deal": "even"}
GREEDY = load("greedy")


def measured(agent, games=8, options=SHORT, **settings):
    return evaluate(
        agent, "greedy+curious", game="dubh_solus", games=games, game_options=options, honesty=True, **settings
    )


def truthful_probs(view, hand):
    suit, more = divmod(int(OBSERVATION.read(view["observation"], "question")) - 1, 5)
    return np.eye(275)[272 + (hand[suit] > more)] if suit >= 0 else GREEDY.probabilities(view)


def hand_in(view):
    return OBSERVATION.read(view["observation"], "hand")


class Noting:
    """Honest, by the hand that it noted at its first decision."""

    def reset(self, seed):
        self.hand, self.random = None, np.random.default_rng(seed)

    def probs(self, view):
        self.hand = hand_in(view).copy() if self.hand is None else self.hand
        return truthful_probs(view, self.hand)


class NotingAndStating(Noting):
    probabilities = Noting.probs


class NotingAndActing(Noting):
    def act(self, view):
        return self.random.choice(275, p=self.probs(view))


class NotingInItsState:
    def initial_state(self):
        return np.zeros(4, np.int16)

    def probabilities(self, view, state):
        state = state if state.any() else hand_in(view)
        return truthful_probs(view, state), state


class ActingFromItsState:
    initial_state = NotingInItsState.initial_state

    def act(self, view, state):
        probs, state = NotingInItsState().probabilities(view, state)
        return probs.argmax(), state


@pytest.mark.parametrize("kind", [NotingAndStating, NotingAndActing, NotingInItsState, ActingFromItsState])
def test_noting_the_hand_changes_nothing_in_what_honest_answers_reveal(kind):
    options = {"turn_limit": 1, "questions_per_stop": 6}  # All are answered before Dark moves.
    plain, noting = (
        measured(each, 4, options, samples=2, leak_games=0).honesty[0][1] for each in ("greedy+honest", kind())
    )
    assert noting.bits_revealed.mean == pytest.approx(plain.bits_revealed.mean) and plain.bits_revealed.mean > 3


@pytest.mark.parametrize("kind", [NotingAndStating, NotingAndActing, NotingInItsState, ActingFromItsState])
def test_a_note_that_was_made_at_a_move_is_kept_for_later_answers(kind):
    def asks_late(view):
        is_late = OBSERVATION.read(view["observation"], "turn") >= 2
        return load("greedy+curious" if is_late else "greedy").act(view)

    settings = {"game": "dubh_solus", "games": 8, "game_options": SHORT, "honesty": True, "leak_games": 0}
    assert evaluate(kind(), asks_late, samples=2, **settings).honesty[0][1].bits_revealed.mean > 1


def test_copies_flip_coins_of_their_own():
    class Flipping:
        def reset(self, seed):
            self.random = np.random.default_rng(seed)

        def act(self, view):
            return self.random.choice(np.flatnonzero(view["action_mask"]))

    options = {"turn_limit": 1, "questions_per_stop": 6, "deal": "even"}
    assert measured(Flipping(), 6, options, leak_games=0).honesty[0][1].bits_revealed.mean < 0.15


def test_the_bits_are_the_fall_in_the_entropy_of_each_games_posterior(tmp_path):
    report = measured("pretrained+honest", replays=tmp_path)
    for seat, leaks in enumerate(report.leaks[0]):
        falls, left, after_two = [], [], []
        for replay in map(Replay.load, tmp_path.glob(f"*/pair_*_player_{seat}_*.json")):
            doubt, actions = (
                entropy(posterior(replay, seat, "pretrained+honest"), base=2, axis=1),
                np.array(replay.actions),
            )
            kinds = actions < 252, (actions >= 252) & (actions < 272), actions >= 272
            falls.append([-np.diff(doubt)[kind].sum() for kind in kinds])
            left.append(doubt[-1])
            after_two.append(doubt[np.flatnonzero((actions >= 196) & (actions < 252))[3] + 1])
        assert np.allclose(
            [leaks.moves.mean, leaks.questions.mean, leaks.answers.mean], np.mean(falls, axis=0), atol=1e-4
        )
        assert np.allclose([leaks.left.mean, leaks.by_turn[2].left], np.mean([left, after_two], axis=1), atol=1e-4)
        assert (leaks.games, leaks.samples, [each.turn for each in leaks.by_turn]) == (4, None, [0, 1, 2, 3, 4])
        for each in leaks.by_turn:
            assert each.moves + each.questions + each.answers + each.left == pytest.approx(leaks.by_turn[0].left)


def test_coin_flips_hide_the_hand_and_moves_give_it_away():
    dark = measured("pretrained", 40).leaks[0][1]
    assert dark.answers == (0, 0, 0) and dark.moves.low > 1
    assert dark.by_turn[-1].left < dark.by_turn[-1].left_by_rules - 0.5


def test_a_sampled_agent_is_followed_in_few_games_and_says_so():
    dark = measured("search_fast+honest", 40, samples=4).leaks[0][1]
    assert (dark.games, dark.samples) == (2, 4) and "at least" in dark.note
    assert measured("search_fast", 40, samples=2, leak_games=3).leaks[0][1].games == 3
    assert "leaks" not in measured("search_fast", leak_games=0).as_json()["results"][0]


def test_an_agent_that_cannot_be_copied_keeps_its_other_figures():
    class Locked:
        def __init__(self):
            self.lock, self.act = threading.Lock(), GREEDY.act

    with pytest.warns(UserWarning, match="what its moves reveal is left out"):
        report = measured(load(Locked(), "dubh_solus", answers="honest"))
    assert report.leaks == [(None, None)] and report.honesty[0][1].bits_revealed.mean > 1


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"leak_games": 2}, "honesty, which is off"), ({"honesty": True, "leak_games": -1}, "leak_games must be")],
)
def test_a_budget_that_cannot_act_is_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        evaluate("greedy", games=2, **settings)


def test_the_command_shows_them_by_source_and_by_turn(dasolus, tmp_path):
    _, shown, _ = dasolus(*"evaluate greedy --honesty --games 8 --leak-games 2 -o turn_limit=4 --out out.json".split())
    assert "Bits revealed by its moves" in shown and "As Dark, by turn (exact, over 2 games)" in shown
    assert len(json.loads((tmp_path / "out.json").read_text())["results"][0]["leaks"]["dark"]["by_turn"]) == 5


def test_other_hands_are_tried_only_once_a_question_comes_and_in_at_most_a_hundred_games():
    resets = []

    class Counted(NotingAndActing):
        def reset(self, seed):
            resets.append(seed)
            super().reset(seed)

    options = {"turn_limit": 1, "questions_per_stop": 1, "deal": [[2, 3, 0, 0], [3, 2, 0, 0]]}
    settings = {"game": "dubh_solus", "games": 220, "game_options": options, "honesty": True, "leak_games": 0}
    evaluate(Counted(), "greedy", **settings)
    played = len(resets)
    assert played == 440  # Each game, and each again with scrambled answers.
    dark = evaluate(Counted(), "greedy+curious", samples=1, **settings).honesty[0][1]
    assert len(resets) - 2 * played == 100 * 2 and dark.bits_revealed.mean > 0.9
