"""Randomness that no two envs, and no two games, may share."""

import copy
import multiprocessing
import pickle
from functools import partial

import gymnasium
import numpy as np
import pytest

from dasolus.adapters.sb3 import BothSeatsVecEnv, NativeVecEnv
from dasolus.agents import AgentError, load
from dasolus.envs import InputError, das_v0, dubh_solus_v0

DAS, DUBH_SOLUS = "dasolus/Das-v0", "dasolus/DubhSolus-v0"
each_copy = pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))], ids=["copy", "pickle"]
)


def reset_and_state(env, seed=None):
    env.reset(seed=seed)
    return env.state()


def reset_gymnasium(env, seed=None):
    return env.reset(seed=seed)[0]


def reset_sb3(env, seed=None):
    seed is None or env.seed(seed)
    return env.reset()


FIXED = {"seat": 0, "observation": "raw"}
FORMS = {
    "aec": (dubh_solus_v0.env, reset_and_state),
    "parallel": (dubh_solus_v0.parallel_env, reset_and_state),
    "batch": (partial(dubh_solus_v0.batch, 2, seed=None), reset_and_state),
    "single": (partial(gymnasium.make, DUBH_SOLUS, **FIXED), reset_gymnasium),
    "vector": (partial(gymnasium.make_vec, DUBH_SOLUS, 2, **FIXED), reset_gymnasium),
    "sb3": (partial(NativeVecEnv, "dubh_solus", 2, **FIXED), reset_sb3),
    "both_seats": (partial(BothSeatsVecEnv, "dubh_solus", 1, observation="raw"), reset_sb3),
}
each_form = pytest.mark.parametrize(("make", "reset"), FORMS.values(), ids=FORMS)


def deals(env, reset):
    return b"".join(reset(env).tobytes() for _ in range(12))


@each_form
@each_copy
@pytest.mark.parametrize("resets", [0, 1])
def test_copies_of_an_env_that_was_never_seeded_deal_their_own_hands(make, reset, duplicate, resets):
    env = make()
    for _ in range(resets):
        reset(env)
    assert len({deals(each, reset) for each in [duplicate(env), duplicate(env), env]}) == 3


@each_form
@each_copy
def test_copies_of_a_seeded_env_deal_alike(make, reset, duplicate):
    env = make()
    reset(env)
    reset(env, seed=4)
    assert len({deals(each, reset) for each in [duplicate(env), duplicate(env), env]}) == 1


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_workers_deal_their_own_hands():
    env = gymnasium.make(DUBH_SOLUS, **FIXED)
    env.reset()
    envs = gymnasium.vector.AsyncVectorEnv([lambda: env] * 2, context="fork")
    try:
        first, second = np.stack([envs.reset()[0] for _ in range(12)], axis=1)
    finally:
        envs.close()
    assert not np.array_equal(first, second)


@each_copy
def test_unseeded_copies_have_their_own_seats_and_opponents_moves(duplicate):
    def seats_and_layouts(env):
        games = [(env.reset()[1]["seat"], das_v0.OBSERVATION.read(env.step(0)[0], "tiles")) for _ in range(40)]
        return [seat for seat, _ in games], [tiles.tolist() for _, tiles in games]

    for seat, differing in (("random", 0), (0, 1)):
        env = gymnasium.make(DAS, patrons=False, observation="raw", seat=seat)
        env.reset()
        assert seats_and_layouts(duplicate(env))[differing] != seats_and_layouts(duplicate(env))[differing]


@each_copy
def test_an_unseeded_copy_finishes_the_game_in_progress_identically(duplicate):
    env = gymnasium.make(DAS, series="match").unwrapped
    env.reset()
    twin, over = duplicate(env), False
    while not over:
        action = env.action_masks().argmax()
        seen, _, over, _, _ = env.step(action)
        assert np.array_equal(twin.step(action)[0], seen)


@each_copy
def test_an_unseeded_copy_of_a_batch_restarts_games_in_its_own_way_and_its_snapshot_says_how(duplicate):
    def rolls(games):
        masks = games.observe(0)["action_mask"] | games.observe(1)["action_mask"]
        for _ in range(8):
            masks = games.step(masks.argmax(axis=1)).action_mask
        return games.state()

    games, restored = das_v0.batch(32, seed=None), das_v0.batch(32, seed=None)
    games.reset(seeds=[7] + [None] * 31)
    first, second = duplicate(games), duplicate(games)
    restored.restore(first.snapshot())
    ours, theirs = rolls(first), rolls(second)
    assert np.array_equal(ours[0], theirs[0]) and not np.array_equal(ours, theirs)
    assert np.array_equal(rolls(duplicate(restored)), ours)


def test_the_replay_of_an_unseeded_copy_is_its_game_even_after_a_refused_reset():
    env = dubh_solus_v0.env()
    env.reset()
    twin = copy.deepcopy(env)
    with pytest.raises(InputError):
        twin.reset(options={"hands": "none"})
    assert twin.replay().final_state.to_json() == env.clone_state().to_json()
    twin.reset()
    assert twin.replay().final_state.to_json() == twin.clone_state().to_json()


class Remembers:
    def reset(self, seed):
        self.random = np.random.default_rng(seed)

    def act(self, view):
        return self.random.choice(np.flatnonzero(view["action_mask"]))


def play(envs, steps):
    """All that each game shows: [step, game, :]."""
    seen = []
    for _ in range(steps):
        observations, rewards, over, _, infos = envs.step(np.argmax(envs.call("action_masks"), axis=1))
        seen.append(np.column_stack([observations, rewards, over, infos["seat"]]))
    return np.array(seen)


@pytest.mark.parametrize(
    ("env_id", "settings"),
    [
        (DAS, {"opponent": {"random": 2, "conservative": 1, f"{__name__}:Remembers": 1}, "series": "match"}),
        (DUBH_SOLUS, {"opponent": ["random", "random+coin_flip"], "turn_limit": 2}),
    ],
)
@pytest.mark.parametrize("seed", [5, [5, 2**64 - 1, 5]], ids=["one", "list"])
def test_each_game_plays_as_a_single_env_with_its_seed(env_id, settings, seed):
    def trace(envs):
        seen = [envs.reset(seed=seed)[0], play(envs, 12)]
        seen += [envs.reset(seed=[1, 2, 3], options={"reset_mask": np.array([False, True, False])})[0], play(envs, 12)]
        envs.call("set_opponent", "random")
        seen += [play(envs, 12), envs.reset(seed=[None, None, 9])[0], play(envs, 12)]
        return [*seen, envs.reset(seed=20, options={"reset_mask": np.array([True, False, True])})[0], play(envs, 12)]

    native, plain = (
        trace(gymnasium.make_vec(env_id, 3, vectorization_mode=mode, observation="raw", **settings))
        for mode in (None, "sync")
    )
    assert [np.array_equal(*pair) for pair in zip(native, plain, strict=True)] == [True] * 9


def test_one_seed_is_the_list_that_counts_up_from_it_whatever_the_number_of_games():
    def trace(size, seed):
        envs = gymnasium.make_vec(DAS, size, opponent=["random", "xen"], observation="raw")
        envs.reset(seed=seed)
        return play(envs, 20)

    assert np.array_equal(trace(5, 7)[:, 2:4], trace(2, [9, 10]))


@pytest.mark.parametrize("seeds", [lambda seed: [0, seed], lambda seed: [None, seed], lambda seed: seed])
def test_seeding_one_game_seeds_its_seat_and_leaves_the_other_game_alone(seeds):
    envs, seats, other_game = gymnasium.make_vec(DUBH_SOLUS, 2, observation="raw"), set(), set()
    for seed in range(8):
        envs.reset(seed=3)
        play(envs, 2)
        seats.add(envs.reset(seed=seeds(seed), options={"reset_mask": np.array([False, True])})[1]["seat"][1])
        other_game.add(play(envs, 6)[:, 0].tobytes())
    assert seats == {0, 1} and len(other_game) == 1


def test_an_earlier_opponent_can_return_after_a_list_of_seeds():
    def trace():
        earlier = load("random", "das")
        envs = gymnasium.make_vec(DAS, 2, opponent=earlier)
        envs.reset(seed=0)
        envs.call("set_opponent", "conservative")
        envs.reset(seed=[1, 2])
        envs.call("set_opponent", earlier)
        return play(envs, 12)

    assert np.array_equal(trace(), trace())


def test_a_returning_opponent_draws_by_the_latest_seeds_and_not_by_earlier_ones():
    def trace(first_seeds):
        earlier = load("random", "das")
        envs = gymnasium.make_vec(DAS, 2, opponent=earlier)
        envs.reset(seed=first_seeds)
        envs.call("set_opponent", "conservative")
        envs.reset(seed=[1, 2])
        envs.call("set_opponent", earlier)
        return play(envs, 12)

    assert np.array_equal(trace([3, 4]), trace([5, 6]))


def test_one_seed_starts_the_whole_env_over_after_a_list():
    used, new = (gymnasium.make_vec(DAS, 4, observation="raw") for _ in range(2))
    used.reset(seed=[1, None, 3, 4])
    play(used, 2)
    assert np.array_equal(used.reset(seed=0)[0], new.reset(seed=0)[0]) and np.array_equal(play(used, 9), play(new, 9))


def test_a_list_of_seeds_also_fixes_an_opponent_with_one_generator_for_all_games():
    class Batched(Remembers):
        batched = True

        def act(self, views):
            return (self.random.random(views["action_mask"].shape) * views["action_mask"]).argmax(axis=1)

    def trace():
        envs = gymnasium.make_vec(DAS, 2, opponent=Batched(), observation="raw")
        envs.reset(seed=[4, 8])
        return play(envs, 8)

    assert np.array_equal(trace(), trace())


def test_sb3_takes_a_seed_for_each_game():
    env, single = NativeVecEnv("dubh_solus", 3, observation="raw"), gymnasium.make(DUBH_SOLUS, observation="raw")
    assert env.seed(4) == [4, 5, 6] and env.seed([9, 2, 9]) == [9, 2, 9]
    assert np.array_equal(env.reset(), [single.reset(seed=seed)[0] for seed in (9, 2, 9)])


def test_an_opponents_fault_names_the_games_own_seed():
    envs = gymnasium.make_vec(DAS, 2, opponent=lambda view: 125, seat=1)
    with pytest.raises(AgentError, match=r"illegal action 125 \(in game 0.* seed 11 for that game"):
        envs.reset(seed=[11, 12])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"seed": [1]}, "seeds must be 2 whole numbers"),
        ({"seed": [None, -1]}, "seeds must be a whole number from 0"),
        ({"seed": [None, 1.5]}, "not 1.5"),
        ({"seed": [[1], [2, 3]]}, "seeds must be a whole number"),
        ({"seed": "12"}, "a seed must be a whole number"),
        ({"options": {"reset_mask": [0, 1]}}, "reset_mask must be 2 booleans"),
        ({"options": "hands"}, "must be a dict"),
    ],
)
def test_bad_seeds_and_masks_are_refused_and_change_nothing(arguments, message):
    envs = gymnasium.make_vec(DAS, 2, observation="raw")
    envs.reset(seed=[1, 2])
    twin = copy.deepcopy(envs)
    with pytest.raises(InputError, match=message):
        envs.reset(**arguments)
    assert np.array_equal(play(envs, 5), play(twin, 5))
