"""Stops, questions and answers."""

import pytest
from env_helpers import fields, moved, picked
from plain.dubh_solus import ASK, NO, YES

from dasolus.envs import dubh_solus_v0

TWO_FIRE, THREE_FIRE = ASK + 1, ASK + 2


def position(**rest):
    return dubh_solus_v0.position(bright={"spirit": [27]}, dark={"spirit": [42]}, hands=[(2, 1, 1, 1)] * 2, **rest)


def after(state, *actions):
    state = state.clone()
    for action in actions:
        state.apply(action)
    return state


def may_ask(state):
    return ASK in state.legal_actions()


@pytest.mark.parametrize("options", [{"to_move": "dark"}, {"glas": True}, {"dark_may_lie": False}], ids=str)
def test_a_truthful_side_is_offered_only_the_true_answer(options):
    state = position(**options)
    assert after(state, TWO_FIRE).legal_actions() == [YES]
    assert after(state, THREE_FIRE).legal_actions() == [NO]


def test_dark_answers_as_it_likes():
    state = after(position(), TWO_FIRE)
    assert (state.player, state.legal_actions()) == (1, [NO, YES])


def test_a_stop_allows_two_questions_even_the_same_and_costs_no_move():
    once = after(position(), TWO_FIRE, YES)
    twice = after(once, TWO_FIRE, NO)
    assert fields(once)["stops_left"] == fields(twice)["stops_left"] == [2, 3]
    assert (twice.player, twice.legal_actions()) == (0, [27])
    assert fields(twice, 0)["answers"][1][0][1] == fields(twice, 1)["answers"][0][0][1] == [1, 1]


def test_the_last_stop_still_allows_its_second_question_but_none_in_a_later_turn():
    state = after(position(stops_left=(1, 3)), TWO_FIRE, YES)
    assert may_ask(state)
    state = moved(state, "spirit", 27, 28)
    assert may_ask(state)
    assert not may_ask(moved(state, "spirit", 42, 41))


def test_no_question_follows_a_pick():
    assert not may_ask(picked(position(), "spirit", 27))


def test_the_silent_game_has_no_questions():
    assert position(stops=0).legal_actions() == [27]
