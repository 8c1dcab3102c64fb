"""Dubh Solus's second feature set."""

import hashlib

import numpy as np
import pytest
from env_helpers import REFERENCE_GAMES, picked, random_actions, reference_states, start

from dasolus.envs import InputError, dubh_solus_v0
from dasolus.envs.dubh_solus_v0 import ACTION_FEATURES, FEATURES_V2, GLOBAL_FEATURES_V2, features_v2

ASK, NO, YES = 252, 272, 273


def table(features):
    return FEATURES_V2.read(features, "actions")


def action_ids(features):
    """-1 for an empty row."""
    return np.round(ACTION_FEATURES.read(table(features), "action") * 275).astype(int) - 1


def column(state, name):
    """Its entries other than 0 for the player to act, by action id."""
    features = features_v2(state.observe(state.player))
    values = ACTION_FEATURES.read(table(features), name).tolist()
    return {action: value for action, value in zip(action_ids(features).tolist(), values, strict=True) if value}


def position(bright, dark, **rest):
    return dubh_solus_v0.position(bright=bright, dark=dark, hands=[(2, 1, 1, 1)] * 2, **rest)


@pytest.mark.parametrize("options", [{}, {"glas": True, "stops": 10}, {"deal": "even", "return_on_capture": True}])
def test_it_has_a_row_for_each_legal_pick_or_landing_and_keeps_its_bounds(options):
    games, generator = dubh_solus_v0.batch(24, seed=1, **options), np.random.default_rng(0)
    step = games.reset()
    for _ in range(280):
        features, waiting = features_v2(step.observation), features_v2(games.observe(1 - step.player))
        for ids, mask in zip(action_ids(features), step.action_mask, strict=True):
            assert sorted(ids[ids >= 0]) == np.flatnonzero(mask[:ASK]).tolist()
        assert not table(features)[action_ids(features) < 0].any() and not table(waiting).any()
        for layout, name in ((ACTION_FEATURES, "actions"), (GLOBAL_FEATURES_V2, "globals")):
            part = FEATURES_V2.read(np.concatenate([features, waiting]), name)
            assert (part >= layout.low).all() and (part <= layout.high + 1e-5).all()
        step = games.step(random_actions(step.action_mask, generator))
    assert np.array_equal(features_v2(step.observation), [features_v2(row) for row in step.observation])


def test_contradictions_about_different_suits_look_different():
    def after_yes_then_no(suit):
        state = start(dubh_solus_v0, chance={"hands": [[1, 1, 1, 2], [2, 1, 1, 1]]})
        for action in (ASK + 5 * suit, YES, ASK + 5 * suit, NO):
            state.apply(action)
        return state.observe(0)

    fire, water = after_yes_then_no(0), after_yes_then_no(1)
    assert np.array_equal(dubh_solus_v0.features(fire), dubh_solus_v0.features(water))
    for suit, view in enumerate((fire, water)):
        answers = GLOBAL_FEATURES_V2.read(FEATURES_V2.read(features_v2(view), "globals"), "answers")
        assert np.argwhere(answers).tolist() == [[1, suit, 0, 0], [1, suit, 0, 1]]


def test_a_row_says_what_its_action_would_do():
    state = position({"farmer": [27, 11, 24], "genius": [22]}, {"farmer": [28], "sailor": [9]})
    genius, farmer = 49, 98
    assert column(state, "captures").keys() == {genius + 22, farmer + 27}
    assert column(state, "captures_on_star").keys() == {genius + 22}
    assert column(state, "blocks") == {farmer + 27: 1}
    assert column(state, "gives_up") == {farmer + 11: 1}
    landing = picked(state, "farmer", 27)
    assert column(landing, "lands").keys() == {196 + 11, 196 + 26, 196 + 28}
    assert (column(landing, "blocks").keys(), column(landing, "captures").keys()) == ({196 + 11}, {196 + 28})


def test_a_landing_that_can_be_captured_counts_half():
    def landings(dark):
        return column(picked(position({"farmer": [27], "spirit": [0, 0]}, dark), "farmer", 27), "lands")

    assert landings({"genius": [9]})[196 + 26] == 1  # A genius cannot capture a farmer.
    assert landings({"genius": [9], "farmer": [25]})[196 + 26] == 0.5


@pytest.mark.parametrize(
    ("features", "digest"),
    [
        (dubh_solus_v0.features, "a9299fb6c6448179"),
        (features_v2, "b3cf4ce27aee3e07"),
        (dubh_solus_v0.features_v3, "b53dbf0d794ba50d"),
    ],
    ids=["1", "2", "3"],
)
def test_each_sets_values_are_pinned(features, digest):
    """Checkpoints read them. New values need a new set."""
    states = [state for game in REFERENCE_GAMES[::3] for state in reference_states(game)]
    values = features(np.array([state.observe(seat)["observation"] for state in states for seat in range(2)]))
    assert hashlib.sha256(values.astype("<f4").tobytes()).hexdigest()[:16] == digest


def test_a_bad_observation_is_refused():
    observation = start(dubh_solus_v0).observe(0)["observation"].copy()
    observation[0] = 99
    with pytest.raises(InputError, match="pieces must hold whole numbers"):
        features_v2(observation)


def test_a_made_up_observation_with_too_many_pieces_fills_the_table_and_no_more():
    crowded = start(dubh_solus_v0).observe(0)["observation"].copy()
    dubh_solus_v0.OBSERVATION.read(crowded, "pieces")[0, :, :28] = 1
    features = features_v2(crowded)
    assert (action_ids(features) >= 0).all()
    assert not GLOBAL_FEATURES_V2.read(FEATURES_V2.read(features, "globals"), "picked").any()
