"""Batches that step in several threads."""

import copy
import multiprocessing
import pickle
import threading

import numpy as np
import pytest
from env_helpers import both_games, every_setup, random_actions, same

from dasolus.envs import IllegalActionError, InputError, das_v0, dubh_solus_v0

ARRAYS = ("observation", "action_mask", "player", "rewards", "done", "final_observation", "final_state")


def trace(games, count=40):
    """All that a batch returns, through idle games, illegal actions, reused buffers and partial resets."""
    generator, step, seen = np.random.default_rng(0), games.reset(), []
    for number in range(count):
        slips, active = generator.random((2, len(games))) < [[0.05], [0.9]]
        actions = np.where(slips, step.action_mask.argmin(axis=1), random_actions(step.action_mask, generator))
        step = games.step(actions, active, out=step if number % 2 else None)
        seen.append([getattr(step, name).copy() for name in ARRAYS])
        if number % 10 == 9:
            step = games.reset(active=step.done.copy())
    return [*seen, games.snapshot()]


@every_setup
@pytest.mark.parametrize(("threads", "autoreset"), [(2, True), (3, False), (20, True)])
def test_threads_change_no_result(module, options, threads, autoreset):
    alone, shared = (module.batch(11, 5, autoreset, "forfeit", count, **options) for count in (1, threads))
    assert same(trace(alone), trace(shared))


@pytest.mark.parametrize(("module", "size"), [(das_v0, 30_001), (dubh_solus_v0, 3001)], ids=["das", "dubh_solus"])
def test_a_batch_too_large_for_one_block_is_stepped_whole(module, size):
    alone, shared = (module.batch(size, illegal="forfeit", threads=count) for count in (1, 2))
    assert same(trace(alone, 3), trace(shared, 3))
    step = shared.step(shared.reset().action_mask.argmax(axis=1))
    assert same(step.observation, shared.observe(step.player)["observation"])


@both_games
def test_an_illegal_action_in_one_threads_share_moves_no_game_in_anothers(module, options):
    games = module.batch(4, illegal="raise", threads=2, **options)
    masks, before = games.reset().action_mask, games.state()
    with pytest.raises(IllegalActionError, match="in game 3"):
        games.step(np.where(np.arange(4) == 3, masks.argmin(axis=1), masks.argmax(axis=1)))
    assert same(games.state(), before)


def test_copies_and_pickles_of_a_running_batch_go_on_alike():
    games = das_v0.batch(9, illegal="forfeit", threads=2)
    trace(games, 3)
    copies = copy.deepcopy(games), pickle.loads(pickle.dumps(games))
    expected = trace(games)
    assert all(each.threads == 2 and same(trace(each), expected) for each in copies)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_starts_threads_of_its_own():
    games = das_v0.batch(9, illegal="forfeit", threads=2)
    trace(games, 3)
    expected = trace(copy.deepcopy(games))

    def check():
        assert same(trace(games), expected) and threading.active_count() == 2

    child = multiprocessing.get_context("fork").Process(target=check, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_threads_end_with_their_batch_and_one_thread_starts_none():
    before = set(threading.enumerate())
    games = das_v0.batch(9)
    games.reset()
    assert set(threading.enumerate()) <= before
    games = das_v0.batch(9, threads=3)
    games.reset()
    started = set(threading.enumerate()) - before
    del games
    for thread in started:
        thread.join(10)
    assert started and not any(thread.is_alive() for thread in started)


@pytest.mark.parametrize("threads", [0, 257, 1.5, "2", True])
def test_a_bad_count_says_what_is_allowed(threads):
    with pytest.raises(InputError, match="threads must be a whole number from 1 to 256"):
        das_v0.batch(4, threads=threads)
