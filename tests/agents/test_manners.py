"""Ways of answering, listening and asking, with built-in movers and a user's own."""

import numpy as np
import pytest
from agent_helpers import ASK, NO, YES, FirstLegal, Uniform, play_batch, repeated, stacked, start, to_act

from dasolus.agents import load
from dasolus.envs import InputError, dubh_solus_v0
from dasolus.envs.dubh_solus_v0 import HANDS, OBSERVATION, proven_lies

TRUTH = np.array([[hand[suit] >= n for suit in range(4) for n in range(1, 6)] for hand in HANDS])
every_mover = pytest.mark.parametrize(
    "mover",
    ["random", "greedy", "search_fast", pytest.param(FirstLegal(), id="act"), pytest.param(Uniform(), id="odds")],
)


@pytest.fixture(scope="module")
def questions():
    """Dark's view of each question with each hand."""
    views = []
    for hand in HANDS:
        opening = start("dubh_solus", chance={"hands": [[2, 1, 1, 1], hand]})
        for question in range(20):
            state = opening.clone()
            state.apply(ASK + question)
            views.append(to_act(state))
    return stacked(views)


def says_yes(mover, answers, questions, seed=0):
    return (load(mover, "dubh_solus", seed, answers=answers).act(questions) == YES).reshape(TRUTH.shape)


@every_mover
def test_each_way_of_answering(mover, questions):
    assert np.array_equal(says_yes(mover, "honest", questions), TRUTH)
    assert np.array_equal(says_yes(mover, "always_false", questions), ~TRUTH)
    flips = says_yes(mover, "coin_flip", questions)
    assert flips[TRUTH].mean() == pytest.approx(0.5, abs=0.1)
    assert flips[~TRUTH].mean() == pytest.approx(0.5, abs=0.1)


@every_mover
def test_the_bluffer_answers_for_one_other_hand(mover, questions):
    said = says_yes(mover, "bluffer", questions)
    assert np.array_equal(said, says_yes(mover, "bluffer", questions, seed=1))
    assert (said[:, None] == TRUTH).all(axis=2).any(axis=1).all()
    # No other hand allows all that five cards of one suit do.
    assert np.array_equal((said == TRUTH).all(axis=1), HANDS.max(axis=1) == 5)


@pytest.mark.parametrize("hands", [HANDS[(HANDS[:, 0] >= 2) & (HANDS.min(axis=1) == 0)], HANDS[::5], HANDS[:1]])
def test_the_bluffer_invents_the_furthest_hand_that_the_deal_allows_without_being_told_the_deal(hands):
    truths = {tuple(hand): TRUTH[HANDS.tolist().index(hand)] for hand in hands.tolist()}
    games, bluffer = dubh_solus_v0.batch(20, deal={"bright": [[2, 1, 1, 1]], "dark": hands}), load("greedy+bluffer")
    for hand, truth in truths.items():
        games.reset(hands=[[2, 1, 1, 1], hand])
        said = bluffer.act(games.step(ASK + np.arange(20))) == YES
        covering = [
            truths[other] for other in truths if all(n == 0 or 0 < m <= n for m, n in zip(hand, other, strict=True))
        ]
        assert any(np.array_equal(said, each) for each in covering)
        assert (said != truth).sum() == max((each != truth).sum() for each in covering)


@pytest.mark.parametrize("mover", ["random", "greedy"])
@pytest.mark.parametrize("options", [{}, {"spirits_ignore_cards": True}, {"deal": "even"}])
def test_the_bluffers_moves_never_prove_a_lie_although_a_plain_liars_do(mover, options):
    def proven(answers):
        players = [load("random+curious", "dubh_solus"), load(mover, "dubh_solus", answers=answers)]
        *_, (batch, _, _) = play_batch("dubh_solus", players, 64, turn_limit=20, **options)
        return proven_lies(batch.observe(0)).sum()

    assert proven("bluffer") == 0 < proven("always_false")


@pytest.mark.parametrize("answers", ["always_false", "coin_flip", "bluffer"])
def test_forced_answers_stay_true(answers):
    agent = load("greedy", answers=answers)
    for options in ({"glas": True}, {"dark_may_lie": False}):
        state = start("dubh_solus", chance={"hands": [[2, 1, 1, 1]] * 2}, **options)
        state.apply(ASK)
        assert set(agent.act(repeated(to_act(state), 20))) == {YES}


def told(*answers, **options):
    """Bright's view once Dark, who holds two fire cards, has answered questions about fire."""
    state = start("dubh_solus", chance={"hands": [[2, 1, 1, 1]] * 2}, questions_per_stop=5, **options)
    for at_least, answer in answers:
        state.apply(ASK + at_least - 1)
        state.apply(answer)
    return to_act(state)


def heard(view, listens):
    """The opposing hands and the number of answers that a user's mover is shown."""
    shown = []

    def mover(view):
        shown.append(view["observation"])
        return np.argmax(view["action_mask"])

    load(mover, "dubh_solus", listens=listens).act(view)
    possible, answers = (OBSERVATION.read(shown[0], name)[1] for name in ("possible_hands", "answers"))
    return set(HANDS[possible == 1, 0].tolist()), answers.sum()


def test_each_way_of_listening():
    view, any_fire = told((4, YES)), set(range(6))
    assert heard(view, "credulous") == heard(view, "wary") == ({4, 5}, 1)
    assert heard(view, "ignoring") == (any_fire, 0)
    # As if Dark's moves had since shown that it holds fewer than four.
    OBSERVATION.read(view["observation"], "possible_hands")[1, HANDS[:, 0] >= 4] = 0
    OBSERVATION.read(view["observation"], "answers")[1, 0, 1, 1] = 1
    assert heard(view, "credulous") == ({2, 3}, 2)
    assert heard(view, "wary") == heard(view, "ignoring") == ({0, 1, 2, 3}, 0)


def test_a_credulous_listener_survives_contradictions():
    assert heard(told((3, YES), (3, NO), (3, YES)), "credulous") == ({3, 4, 5}, 3)


@pytest.mark.parametrize("listens", ["credulous", "ignoring", "wary"])
def test_every_listener_keeps_answers_that_had_to_be_true(listens):
    assert heard(told((2, YES), dark_may_lie=False), listens) == ({2, 3, 4, 5}, 1)


def test_only_a_listening_searchers_moves_depend_on_the_answers():
    def moves(listens, answer):
        players = [load("search_fast+silent", listens=listens), load("greedy")]
        actions = []
        for _, step, _ in play_batch("dubh_solus", [load("greedy")] * 2, 8, turn_limit=6):
            if step.player[0] == 0:
                seen = step.observation.copy()
                OBSERVATION.read(seen, "answers")[:, 1, 0, 0, answer] = 1
                actions.append(players[0].act({"observation": seen, "action_mask": step.action_mask}))
        return np.array(actions)

    assert np.array_equal(moves("ignoring", 0), moves("ignoring", 1))
    assert not np.array_equal(moves("credulous", 0), moves("credulous", 1))


@every_mover
def test_each_way_of_asking(mover):
    views = repeated(to_act(start("dubh_solus")), 40)
    assert set(load(mover, "dubh_solus", asks="curious").act(views)) == {
        load("search").act(to_act(start("dubh_solus")))
    }
    assert (load(mover, "dubh_solus", asks="silent").act(views) < ASK).all()


def test_manners_leave_the_movers_own_chances_alone():
    view = to_act(start("dubh_solus"))
    assert np.allclose(load("greedy+bluffer+wary").probabilities(view), load("greedy").probabilities(view))


@pytest.mark.parametrize(
    ("name", "message"),
    [("greedy+honest+bluffer", "cannot be combined"), ("nash+honest", "Das has no"), ("greedy+honets", "honest")],
)
def test_bad_manners_are_refused(name, message):
    with pytest.raises(InputError, match=message):
        load(name)
