"""The option `deal`: its odds against brute force, and every form in which a game is started or stored."""

import copy
import json
import pickle
from math import comb, prod

import gymnasium
import numpy as np
import pytest
from env_helpers import fields, random_actions, random_states, same, start
from plain.dubh_solus import HANDS
from safetensors.numpy import load, save
from scipy.stats import chisquare

from dasolus.envs import InputError, Replay, dubh_solus_v0
from dasolus.envs.dubh_solus_v0 import OBSERVATION

EVEN = [hand for hand in HANDS if hand[0] >= 2 and 0 in hand]
LISTED = [(0, 5, 0, 0), (1, 4, 0, 0), (1, 1, 1, 2)]
BY_SIDE = {"bright": [(5, 0, 0, 0), (0, 0, 0, 5)], "dark": [(4, 1, 0, 0), (0, 1, 0, 4), (3, 2, 0, 0)]}
SETS = {
    "deck": ("deck", HANDS, HANDS),
    "even": ("even", EVEN, EVEN),
    "listed": (LISTED, LISTED, LISTED),
    "by_side": (BY_SIDE, *BY_SIDE.values()),
    "one_side": ({"bright": "deck", "dark": LISTED}, HANDS, LISTED),
}
every_deal = pytest.mark.parametrize(("deal", "bright", "dark"), SETS.values(), ids=SETS)
limited = pytest.mark.parametrize("deal", ["even", BY_SIDE], ids=["even", "by_side"])


def odds(bright, dark):
    """By pair of hands, from the ways to draw ten cards of 52."""
    ways = {
        (first, second): prod(comb(13, a) * comb(13 - a, b) for a, b in zip(first, second, strict=True))
        for first in bright
        for second in dark
    }
    total = sum(ways.values())
    return {pair: count / total for pair, count in ways.items()}


def dealt(states):
    own, opposing = OBSERVATION.read(states, "hand").tolist(), states[:, OBSERVATION.size :].tolist()
    return list(zip(map(tuple, own), map(tuple, opposing), strict=True))


def assert_drawn_from(probs, draws):
    assert set(draws) <= set(probs)
    numbers = {key: number for number, key in enumerate(probs)}
    counts = np.bincount([numbers[draw] for draw in draws], minlength=len(probs))
    expected = np.array(list(probs.values())) * len(draws)
    bins = np.unique(np.where(expected < 5, expected.argmax(), np.arange(len(probs))), return_inverse=True)[1]
    assert bins.max() == 0 or chisquare(np.bincount(bins, counts), np.bincount(bins, expected)).pvalue > 1e-3


def test_the_even_set_has_19_hands():
    assert len(EVEN) == sum(fields(start(dubh_solus_v0, deal="even"))["possible_hands"][0]) == 19


@every_deal
def test_hands_follow_the_decks_odds_within_the_sets(deal, bright, dark):
    games = dubh_solus_v0.batch(40_000, deal=deal)
    games.reset()
    assert_drawn_from(odds(bright, dark), dealt(games.state()))


def test_a_deal_that_the_deck_would_all_but_never_give_is_quick():
    games = dubh_solus_v0.batch(10_000, deal=[[5, 0, 0, 0]])
    games.reset()
    assert set(dealt(games.state())) == {((5, 0, 0, 0), (5, 0, 0, 0))}


@every_deal
def test_the_deal_shows_only_in_the_possible_hands(deal, bright, dark):
    state = start(dubh_solus_v0, deal=deal)
    by_deck = start(dubh_solus_v0, chance={"hands": dealt(state.vector()[None])[0]})
    for seat, sets in enumerate([(bright, dark), (dark, bright)]):
        possible = [[int(hand in hands) for hand in HANDS] for hands in sets]
        assert fields(state, seat) == fields(by_deck, seat) | {"possible_hands": possible}


@every_deal
def test_the_first_belief_and_resampling_are_the_deals_odds_given_ones_own_hand(deal, bright, dark):
    state, joint = start(dubh_solus_v0, seed=3, deal=deal), odds(bright, dark)
    for seat in range(2):
        view, own = state.observe(seat), tuple(fields(state, seat)["hand"])
        given = {pair[1 - seat]: prob for pair, prob in joint.items() if pair[seat] == own}
        given = {hand: prob / sum(given.values()) for hand, prob in given.items()}
        assert dubh_solus_v0.belief(view) == pytest.approx([given.get(hand, 0) for hand in HANDS])
        draws = [tuple(dubh_solus_v0.sample_state(view, seed).hidden(seat).tolist()) for seed in range(150)]
        assert_drawn_from(given, draws)


@pytest.mark.parametrize(
    ("spelling", "plain"),
    [
        (HANDS, "deck"),
        ({"bright": "deck", "dark": " Deck"}, "deck"),
        (np.array(EVEN[::-1]), "EVEN"),
        ({"Dark": set(LISTED), "BRIGHT": LISTED * 2}, LISTED),
        ([["1", "4", "0", "0"], [1.0, 1.0, 1.0, 2.0], [0, 5, 0, 0]], LISTED),
    ],
)
def test_equal_sets_are_one_deal(spelling, plain):
    first, second = (start(dubh_solus_v0, seed=5, deal=deal) for deal in (spelling, plain))
    assert first.to_json() == second.to_json()
    assert {first.game.options} == {second.game.options}


@limited
def test_every_form_deals_alike_and_restarts_within_the_sets(deal):
    first = start(dubh_solus_v0, seed=7, deal=deal, turn_limit=1)
    parallel, games = (
        dubh_solus_v0.parallel_env(deal=deal, turn_limit=1),
        dubh_solus_v0.batch(8, 7, deal=deal, turn_limit=1),
    )
    single = gymnasium.make("dasolus/DubhSolus-v0", deal=deal, turn_limit=1, seat=0, observation="raw")
    parallel.reset(seed=7)
    step, generator = games.reset(), np.random.default_rng(0)
    assert same([parallel.state(), games.state()[0]], [first.vector()] * 2)
    assert same(single.reset(seed=7)[0], first.observe(0)["observation"])
    games, seen = pickle.loads(pickle.dumps(games)), set()
    for _ in range(100):
        step = games.step(random_actions(step.action_mask, generator))
        seen |= set(dealt(games.state()))
    assert len(seen) > 3 and seen <= set(odds(*((EVEN, EVEN) if deal == "even" else deal.values())))


@limited
def test_saved_resampled_and_rebuilt_states_go_on_in_the_env(deal):
    env = dubh_solus_v0.env(deal=deal, turn_limit=4)
    for state in random_states(dubh_solus_v0, {"deal": deal, "turn_limit": 4}, 0)[:-2:3]:
        view, loaded = state.observe(1), dubh_solus_v0.load_state(state.to_json())
        assert loaded.game.options == state.game.options and loaded.to_json() == state.to_json()
        for each in (loaded, dubh_solus_v0.sample_state(view, 0), dubh_solus_v0.rebuild_state(view, state.hidden(1))):
            env.reset(options={"state": each})
            assert same(env.observe("player_1"), view)
            assert env.clone_state().game.options == Replay.from_json(env.replay().to_json()).game.options
            assert env.clone_state().game.options == state.game.options


@limited
def test_a_replay_keeps_the_deal(deal):
    env = dubh_solus_v0.env(deal=deal, turn_limit=3)
    env.reset(seed=2)
    env.reset()
    while not env.clone_state().over:
        env.step(env.clone_state().legal_actions()[-1])
    assert Replay.from_json(env.replay().to_json()).final_state.to_json() == env.clone_state().to_json()


@limited
def test_a_snapshot_goes_on_into_the_same_new_deals_and_no_other_batch_takes_it(deal):
    games, restored, by_deck = (
        dubh_solus_v0.batch(4, seed, deal=each, turn_limit=1) for seed, each in enumerate((deal, deal, "deck"))
    )
    steps = [games.reset(), restored.restore(load(save(games.snapshot())))]
    by_deck.reset()
    for _ in range(20):
        steps = [
            each.step(step.action_mask.argmax(axis=1)) for each, step in zip((games, restored), steps, strict=True)
        ]
        assert same(games.state(), restored.state())
    for source, target in ((games, by_deck), (by_deck, games)):
        with pytest.raises(InputError, match="but the batch has"):
            target.restore(source.snapshot())
    with pytest.raises(InputError, match="format version 3"):
        restored.restore(games.snapshot() | {"format_version": np.array([3])})


def test_states_snapshots_and_replays_are_written_in_the_newest_format():
    games = dubh_solus_v0.batch(1, deal="deck")
    games.reset(seed=0)
    assert games.snapshot()["format_version"].tolist() == [2]
    for stored, version in ((games.clone_state(0), 2), (Replay(games.game, []), 3)):
        written = json.loads(stored.to_json())
        assert (written["format_version"], written["options"]["deal"]) == (version, "deck")


def test_a_position_starts_with_the_deals_hands_possible():
    pieces = {"bright": {"farmer": [21]}, "dark": {"spirit": [22]}, "hands": [[5, 0, 0, 0], [3, 2, 0, 0]]}
    state, env = dubh_solus_v0.position(**pieces, deal=BY_SIDE), dubh_solus_v0.env(deal=BY_SIDE)
    env.reset(options={"state": state})
    assert np.sum(fields(env.clone_state())["possible_hands"], axis=1).tolist() == [2, 3]
    with pytest.raises(InputError, match=r"Bright may hold the hand .*same deal"):
        env.reset(options={"state": dubh_solus_v0.position(**pieces)})
    with pytest.raises(InputError, match=r"Bright is given the hand \[5, 0, 0, 0\]"):
        dubh_solus_v0.position(**pieces, deal=LISTED)


def test_fixed_hands_must_be_in_their_sets_and_a_refusal_changes_nothing():
    allowed, outside = [[5, 0, 0, 0], [4, 1, 0, 0]], [[5, 0, 0, 0], [5, 0, 0, 0]]
    env, games = dubh_solus_v0.env(deal=BY_SIDE), dubh_solus_v0.batch(2, deal=BY_SIDE)
    env.reset(options={"hands": allowed})
    games.reset(hands=allowed)
    before = copy.deepcopy((env.state(), games.snapshot()))
    for attempt in (
        lambda: env.reset(options={"hands": outside}),
        lambda: games.reset(hands=[allowed, outside]),
        lambda: Replay(env.game, [], chance=outside),
    ):
        with pytest.raises(InputError, match=r"Dark is given the hand \[5, 0, 0, 0\], which deal=.* does not allow"):
            attempt()
    assert same(before, (env.state(), games.snapshot()))


@pytest.mark.parametrize(
    ("options", "message"), [({"deal": "even"}, "may hold the hand"), ({"glas": True}, "observation shows False")]
)
def test_a_saved_state_must_fit_its_options(options, message):
    saved = json.loads(start(dubh_solus_v0).to_json()) | {"format_version": 2, "options": options}
    with pytest.raises(InputError, match=message):
        dubh_solus_v0.load_state(json.dumps(saved))


@pytest.mark.parametrize(
    ("deal", "message"),
    [
        ("evn", "Did you mean 'even'"),
        ([], "a list of 1 to 1,000 hands"),
        (None, "a list of 1 to 1,000 hands"),
        ([[2, 1, 1, 1]] * 1001, "a list of 1 to 1,000 hands"),
        ([2, 1, 1, 1], "A hand is four whole counts"),
        ([[2, 1, 1, 1], [2, 1, 1]], "A hand is four whole counts"),
        ([[2, 1, 1, 1], [2, 2, 1, 1]], r"not \[2, 2, 1, 1\]"),
        ([[2.5, 0.5, 1, 1]], "whole"),
        ([[True, 2, 1, 1]], "whole"),
        ({"bright": EVEN}, "needs bright and dark"),
        ({"bright": EVEN, "black": EVEN}, "unknown side 'black'"),
        ({"bright": [], "dark": EVEN}, "a list of 1 to 1,000 hands"),
    ],
)
def test_a_bad_deal_is_refused(deal, message):
    with pytest.raises(InputError, match=f"deal: .*{message}"):
        dubh_solus_v0.env(deal=deal)
