"""Possible hands, beliefs and proven lies, against brute force."""

from math import comb, prod

import numpy as np
import pytest
from env_helpers import REFERENCE_GAMES, fields, moved, random_actions, start
from plain import dubh_solus as plain
from plain.dubh_solus import ASK, NO, PASS, YES

from dasolus.envs import InputError, dubh_solus_v0
from dasolus.envs.dubh_solus_v0 import HANDS, OBSERVATION, belief, proven_lies

PUBLIC = np.r_[tuple(OBSERVATION[name] for name in OBSERVATION if name not in ("hand", "possible_hands"))]
# [suit, n - 1, no or yes, hand]: whether that answer is true
TRUE_FOR = np.array([[[HANDS[:, suit] < n, HANDS[:, suit] >= n] for n in range(1, 6)] for suit in range(4)])


def deck_odds(own):
    return np.array([prod(comb(13 - held, count) for held, count in zip(own, hand, strict=True)) for hand in HANDS])


def replay_under_every_hand(game, side):
    """After each action: what the other side sees, and the hands of `side` with which all has gone the same."""
    alike = np.array([hand in game.get("sets", [HANDS.tolist()] * 2)[side] for hand in HANDS.tolist()])
    deals = np.array([game["hands"]] * 56)
    deals[alike, side] = HANDS[alike]
    true = HANDS.tolist().index(game["hands"][side])
    games = dubh_solus_v0.batch(56, autoreset=False, **game["options"])
    step = games.reset(hands=deals)
    for action in game["actions"]:
        alike = alike & (step.action_mask[:, action] == 1)
        step = games.step(np.full(56, action), active=alike)
        seen = games.observe(1 - side)["observation"]
        alike = alike & (seen[:, PUBLIC] == seen[true, PUBLIC]).all(axis=1)
        yield seen[true], games.observe(side)["observation"][true], alike


def test_the_hands_are_all_56():
    assert list(map(tuple, HANDS.tolist())) == plain.HANDS


def under_a_deal(game, seed):
    """The same game under the even deal if that allows it, and else under random sets that do."""
    even = [hand for hand in HANDS.tolist() if hand[0] >= 2 and 0 in hand]
    if all(hand in even for hand in game["hands"]):
        return game | {"options": game["options"] | {"deal": "even"}, "sets": [even] * 2}
    sets = [[hand, *np.random.default_rng([seed, *hand]).permutation(HANDS)[:20].tolist()] for hand in game["hands"]]
    return game | {"options": game["options"] | {"deal": {"bright": sets[0], "dark": sets[1]}}, "sets": sets}


@pytest.mark.parametrize("game", [*REFERENCE_GAMES, *map(under_a_deal, REFERENCE_GAMES, range(100))])
@pytest.mark.parametrize("side", [0, 1])
def test_beliefs_equal_brute_force(game, side):
    observations, own_views, possible = map(np.array, zip(*replay_under_every_hand(game, side), strict=True))
    assert np.array_equal(OBSERVATION.read(observations, "possible_hands")[:, 1], possible)
    assert np.array_equal(OBSERVATION.read(own_views, "possible_hands")[:, 0], possible)

    said = np.zeros((len(possible), 4, 5, 2), int)
    for index, (action, actor) in enumerate(zip(game["actions"], game["actor"], strict=True)):
        if action in (NO, YES) and actor == side:
            said[(slice(index, None), *divmod(game["actions"][index - 1] - ASK, 5), action - NO)] += 1
    for trust in (0, 0.3, 0.9):
        likelihood = ((trust * TRUE_FOR + (1 - trust) / 2) ** said[..., None]).prod(axis=(1, 2, 3))
        weights = possible * deck_odds(game["hands"][1 - side]) * likelihood
        np.testing.assert_allclose(belief(observations, trust), weights / weights.sum(axis=1, keepdims=True))
    could_be_true = (TRUE_FOR & possible[:, None, None, None]).any(axis=4)
    assert np.array_equal(proven_lies(observations), said * ~could_be_true)


@pytest.mark.parametrize(
    "options", [{"stops": 10, "questions_per_stop": 10}, {"glas": True}, {"stops": 0}, {"deal": "even"}], ids=str
)
def test_the_true_hand_is_never_ruled_out_even_by_full_trust(options):
    games, generator = dubh_solus_v0.batch(32, **options), np.random.default_rng(0)
    step = games.reset()
    for _ in range(400):
        step = games.step(random_actions(step.action_mask, generator))
        is_true = (games.hidden(step.player)[:, None] == HANDS).all(axis=2)
        chances = belief(step.observation, trust=1)
        assert (chances[is_true] > 0).all()
        np.testing.assert_allclose(chances.sum(axis=1), 1)


def possible_counts(state, side, suit):
    return set(HANDS[np.array(fields(state)["possible_hands"][side], bool), suit].tolist())


def position(bright, dark, earth=1, **rest):
    return dubh_solus_v0.position(bright=bright, dark=dark, hands=[(3 - earth, 1, earth, 1)] * 2, **rest)


def test_a_move_shows_that_a_kind_is_free_or_has_enough_cards():
    state = position({"farmer": [27]}, {"spirit": [40]}, earth=3)
    assert possible_counts(moved(state, "farmer", 27, 1), 0, 2) == {0, 3, 4, 5}
    assert possible_counts(moved(state, "farmer", 27, 28), 0, 2) == {0, 1, 2, 3, 4, 5}


@pytest.mark.parametrize(("earth", "counts"), [(1, {1}), (2, {0, 2, 3, 4, 5})])
def test_a_piece_being_turned_or_not_tells_of_brights_cards(earth, counts):
    state = position({"farmer": [21], "spirit": [36]}, {"spirit": [22, 47]}, earth, to_move="dark")
    assert possible_counts(moved(state, "spirit", 47, 48), 0, 2) == counts


@pytest.mark.parametrize(("earth", "action", "counts"), [(1, PASS, {1}), (2, 2 * 49 + 21, {0, 2, 3, 4, 5})])
def test_a_pass_or_a_pick_tells_of_the_cards(earth, action, counts):
    state = position({"farmer": [21]}, {"spirit": [22, 48]}, earth)
    state.apply(action)
    assert possible_counts(state, 0, 2) == counts


def test_a_lie_is_proven_once_darks_own_play_contradicts_it():
    state = position({"spirit": [22, 48, 36]}, {"farmer": [21]})
    for action in (ASK + 11, YES):  # Dark claims two earth cards, with which its farmer could move.
        state.apply(action)
    state = moved(state, "spirit", 36, 37)
    assert not proven_lies(state.observe(0)).any()
    state.apply(PASS)
    assert np.argwhere(proven_lies(state.observe(0))).tolist() == [[2, 1, 1]]


@pytest.mark.parametrize("trust", [-0.1, 1.5, float("nan"), "high"])
def test_trust_must_be_a_chance(trust):
    with pytest.raises(InputError, match="from 0 to 1"):
        belief(start(dubh_solus_v0).observe(0), trust)
