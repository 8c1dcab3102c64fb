"""Batches whose games start at different stages."""

import numpy as np
import pytest
from env_helpers import both_games, random_actions, same

from dasolus.envs import Batch, InputError, das_v0, dubh_solus_v0

HANDS = [[2, 1, 1, 1], [0, 0, 5, 0]]


def turns(step):
    return dubh_solus_v0.OBSERVATION.read(step.observation, "turn")


@pytest.mark.parametrize("options", [{}, {"turn_limit": 10}, {"scenario": "small"}])
def test_games_spread_evenly_over_their_whole_length(options):
    games = dubh_solus_v0.batch(200, stagger=True, **options)
    step = games.reset()
    quarters = np.histogram(turns(step), 4, (0, 2 * games.game.options.turn_limit))[0]
    assert 20 <= quarters.min() and quarters.max() <= 90
    assert step.action_mask.any(axis=1).all() and not step.done.any() and not step.rewards.any()
    assert not turns(dubh_solus_v0.batch(200, **options).reset()).any()


@pytest.mark.parametrize(
    ("module", "options", "stagger"),
    [(das_v0, {"patrons": False}, True), (das_v0, {"patrons": False}, 6), (dubh_solus_v0, {"turn_limit": 3}, True)],
)
def test_some_games_end_in_every_step(module, options, stagger):
    def endings(stagger):
        games, rng = module.batch(300, stagger=stagger, **options), np.random.default_rng(0)
        step = games.reset()
        assert not step.done.any() and not step.rewards.any()
        return [(step := games.step(random_actions(step.action_mask, rng))).done.sum() for _ in range(30)]

    assert min(endings(False)) == 0 < min(endings(stagger))


def test_a_number_gives_each_game_its_share_of_so_many_steps():
    step = dubh_solus_v0.batch(10, stagger=40, stops=0).reset()
    assert turns(step).tolist() == list(range(0, 20, 2))  # A turn is a pick and a landing.


@both_games
@pytest.mark.parametrize("stagger", [True, 30])
def test_the_seed_alone_settles_the_head_starts(module, options, stagger):
    games = module.batch(40, seed=3, stagger=stagger, **options)
    first, second, again = (games.reset(seed=seed).observation for seed in (None, None, 3))
    assert same(first, again) and not same(first, second) and not same(first, games.reset(seed=4).observation)
    assert same(first, Batch(games.game, 40, 3, threads=3, stagger=stagger).reset().observation)


def test_a_staggered_game_keeps_its_hands_and_its_episode():
    plain, games = (dubh_solus_v0.batch(20, turn_limit=5, stagger=each) for each in (False, True))
    for given in ({}, {}, {"seeds": list(range(20))}, {"hands": HANDS}):
        plain.reset(**given)
        assert turns(games.reset(**given)).any() and same(games.hidden(0), plain.hidden(0))
    assert (games.hidden(0) == HANDS[1]).all()


def test_games_spread_from_a_given_state_to_the_end():
    games = dubh_solus_v0.batch(60, turn_limit=10, stagger=True)
    start = turns(games.reset())[30]
    assert start > 5 and set(turns(games.reset(states=games.clone_state(30)))) == set(range(start, 20))


@pytest.mark.parametrize("autoreset", [True, False])
def test_later_games_start_from_the_opening(autoreset):
    games, rng = dubh_solus_v0.batch(30, autoreset=autoreset, stagger=True, turn_limit=3), np.random.default_rng(0)
    step, ended = games.reset(), 0
    assert turns(step).max() == 5 and not step.done.any()
    for _ in range(36):  # No game lasts longer.
        done = (step := games.step(random_actions(step.action_mask, rng))).done
        step = step if autoreset else games.reset(active=done)
        ended += done.sum()
        assert not turns(step)[done].any()
    assert ended >= 30


@both_games
def test_a_snapshot_is_restored_as_it_stands(module, options):
    games = module.batch(20, stagger=True, **options)
    step = games.reset()
    for stagger in (True, False):
        other = module.batch(20, 9, stagger=stagger, **options)
        assert same(other.restore(games.snapshot()).observation, step.observation)


@pytest.mark.parametrize("stagger", [1, -1, 0.5, "yes", None, 100_001])
def test_another_value_is_refused(stagger):
    with pytest.raises(InputError, match="stagger must be True, False or a number of steps"):
        das_v0.batch(4, stagger=stagger)


def test_a_number_is_refused_where_a_game_must_not_restart():
    with pytest.raises(InputError, match="needs autoreset"):
        das_v0.batch(4, autoreset=False, stagger=8)
    games = dubh_solus_v0.batch(4, stagger=8)
    games.reset()
    before = games.snapshot()
    for given in ({"hands": HANDS}, {"states": games.clone_state(0)}, {"options": [{"hands": HANDS}] * 4}):
        with pytest.raises(InputError, match="use stagger=True"):
            games.reset(**given)
    assert same(games.snapshot(), before)
