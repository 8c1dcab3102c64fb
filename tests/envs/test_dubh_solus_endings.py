"""Set positions for the outright win and the count."""

import pytest
from env_helpers import fields, moved, pieces

from dasolus.envs import dubh_solus_v0

HANDS = [(2, 1, 1, 1)] * 2
COUNT, OUTRIGHT = [1, 0, 0], [0, 1, 0]


def position(bright, dark, **rest):
    return dubh_solus_v0.position(bright=bright, dark=dark, hands=HANDS, **rest)


@pytest.mark.parametrize(("reward", "pay"), [("outcome", 1), ("points", 21)])
def test_capturing_the_last_piece_wins_though_others_are_waiting(reward, pay):
    state = moved(position({"spirit": [27]}, {"genius": [11]}, reward=reward), "spirit", 27, 11)
    assert (state.returns, fields(state)["ending"]) == ([pay, -pay], OUTRIGHT)


def test_there_is_no_outright_win_without_a_piece_on_the_star():
    assert not moved(position({"spirit": [27]}, {"genius": [28]}), "spirit", 27, 28).over


def test_shutting_in_wins_though_the_piece_can_still_move():
    state = moved(position({"spirit": [0, 22, 22, 47, 46]}, {"farmer": [21]}), "spirit", 46, 47)
    assert (state.returns, fields(state)["ending"]) == ([1, -1], OUTRIGHT)
    assert pieces(state, 1) == {"farmer": [21]}


def test_dark_wins_outright_in_the_same_way():
    state = position({"farmer": [21]}, {"spirit": [0, 22, 22, 47, 46]}, to_move="dark")
    assert moved(state, "spirit", 46, 47).returns == [-1, 1]


def test_a_piece_that_only_its_cards_hold_back_is_not_shut_in():
    assert not moved(position({"spirit": [0]}, {"farmer": [21]}), "spirit", 0, 1).over


def test_a_piece_stuck_on_the_star_prevents_an_outright_win():
    assert not moved(position({"spirit": [0, 0, 7, 7, 22, 23]}, {"farmer": [8]}), "spirit", 23, 22).over


def test_only_the_side_that_has_just_moved_can_win_outright():
    state = moved(position({"spirit": [0, 22, 22, 47, 47]}, {"farmer": [21]}, to_move="dark"), "farmer", 21, 48)
    assert not state.over
    assert moved(state, "spirit", 0, 1).returns == [1, -1]


def test_turning_the_last_piece_wins_in_the_same_turn():
    state = position({"farmer": [21]}, {"spirit": [0, 22, 47]}, to_move="dark")
    assert moved(state, "spirit", 47, 48).returns == [-1, 1]


@pytest.mark.parametrize(
    ("bright", "reward", "returns"),
    [
        ([0, 1, 2, 27], "outcome", [1, -1]),
        ([0, 1, 2, 27], "points", [2, -2]),
        ([0, 0, 0, 27], "outcome", [0, 0]),
        ([27], "points", [-1, 1]),
    ],
)
def test_the_count_of_star_triangles_follows_darks_last_turn(bright, reward, returns):
    state = position({"spirit": bright}, {"spirit": [42]}, turns_played=59, reward=reward)
    state = moved(state, "spirit", 27, 28)
    assert not state.over
    state = moved(state, "spirit", 42, 18)
    assert (state.returns, fields(state)["ending"]) == (returns, COUNT)


def test_an_outright_win_in_the_last_turn_comes_before_the_count():
    state = position({"genius": [11]}, {"spirit": [27]}, to_move="dark", turns_played=59, reward="points")
    assert moved(state, "spirit", 27, 11).returns == [-21, 21]
