"""The features derived from observations."""

import numpy as np
import pytest
from env_helpers import REFERENCE_GAMES, every_setup, many_states, picked, reference_states, start

from dasolus.envs import das_v0, dubh_solus_v0
from dasolus.envs.dubh_solus_v0 import FEATURES, GLOBAL_FEATURES, HANDS, MIRROR, TRIANGLE_FEATURES


def bounds(module, options):
    if module is das_v0:
        layout = das_v0.SERIES_FEATURES if "series" in options else das_v0.FEATURES
        return layout.low, layout.high
    return (
        np.append(np.tile(getattr(TRIANGLE_FEATURES, end), 49), getattr(GLOBAL_FEATURES, end))
        for end in ("low", "high")
    )


@every_setup
def test_features_lie_in_their_bounds_and_are_the_same_in_a_batch(module, options):
    states = (
        many_states(module, options)
        if module is das_v0
        else reference_states(REFERENCE_GAMES[7 if "glas" in options else 2])
    )
    observations = np.array([state.observe(seat)["observation"] for state in states for seat in range(2)])
    features, (low, high) = module.features(observations), bounds(module, options)
    assert features.dtype == np.float32
    assert (features >= low).all() and (features <= high + 1e-5).all()
    assert np.array_equal(features[::9], [module.features(observation) for observation in observations[::9]])


def test_das_features_give_the_worth_of_each_aspect_and_the_sensed_tiles():
    state = start(das_v0, chance={"rolls": ["life", "gold"]}, seals=(0, 10_000))
    state.apply(0)
    features = das_v0.features(state.observe(1))
    assert das_v0.FEATURES.read(features, "worth") * 3 == pytest.approx(np.array([[1, 2, 3, 2, 1], [3, 2, 1, 1, 1]]))
    assert np.argwhere(das_v0.FEATURES.read(features, "sensed")).tolist() == [[1, 1], [2, 2], [3, 3], [4, 4]]
    assert np.argwhere(das_v0.FEATURES.read(features, "patron_pair")).tolist() == [[2, 0]]


def test_das_features_show_the_opponents_habits():
    state = start(das_v0, chance={"rolls": ["gold", "tears"]}, series="match", tribe="tears")
    for action in (0, 119):  # The guest lays 5 4 3 2 1, with its patron in column 0 and the host's facing column 1.
        state.apply(action)
    features = das_v0.features(state.observe(0))
    assert das_v0.SERIES_FEATURES.read(features, "mean_tiles").tolist() == [1, 0.5, 0, -0.5, -1]
    assert np.argwhere(das_v0.SERIES_FEATURES.read(features, "habits")).tolist() == [[0, 4], [1, 3], [2, 3]]


def position(bright, dark, **rest):
    return dubh_solus_v0.position(bright=bright, dark=dark, hands=[(2, 1, 1, 1)] * 2, **rest)


def plane(state, name):
    """A feature of the player to act, by the board's own numbers."""
    planes = TRIANGLE_FEATURES.read(
        FEATURES.read(dubh_solus_v0.features(state.observe(state.player)), "triangles"), name
    )
    return planes[MIRROR] if state.player else planes


def marked(state, name):
    return np.argwhere(plane(state, name)).tolist()


def test_what_each_piece_can_achieve():
    state = position(
        {"farmer": [27, 11, 24], "genius": [22]}, {"farmer": [28], "sailor": [9]}, waiting={"bright": ["spirit"]}
    )
    assert marked(state, "can_capture") == [[22, 1], [27, 2]]
    assert marked(state, "can_capture_on_star") == [[22, 1]]
    assert marked(state, "can_block") == [[27, 2]]
    assert marked(state, "can_gain") == marked(state, "can_enter") == marked(state, "can_return") == [[11, 2], [22, 1]]
    landing = picked(state, "farmer", 27)
    assert marked(landing, "landing") == [[11], [26], [28]]
    assert (marked(landing, "landing_blocks"), marked(landing, "landing_captures")) == ([[11]], [[28]])


def test_a_threat_is_the_chance_that_the_opposing_hand_reaches():
    state = position({"farmer": [27, 26, 26], "spirit": [28]}, {"farmer": [3]})
    chance = dubh_solus_v0.belief(state.observe(0))[~np.isin(HANDS[:, 2], (1, 2))].sum()
    assert marked(state, "threat") == [[27]]
    assert plane(state, "threat")[27] == pytest.approx(chance)


def test_no_return_is_promised_while_every_home_is_taken():
    state = position({"spirit": [8]}, {"spirit": [29, 25, 33]}, waiting={"bright": ["sailor"]})
    assert marked(state, "can_return") == marked(picked(state, "spirit", 8), "landing_returns") == []


def test_a_turned_piece_is_promised_nothing_for_straying():
    state = position({"spirit": [36]}, {"farmer": [9], "spirit": [7]}, turned={"farmer": [8]}, to_move="dark")
    assert marked(state, "can_return") == marked(state, "can_gain") == [[7, 0], [9, 2]]
    assert marked(picked(state, "farmer", 8), "landing_returns") == []
