import copy
import pickle
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode

from dasolus.agents import Agent, AgentError
from dasolus.envs import IllegalActionError, InputError, das_v0, dubh_solus_v0

DAS, DUBH_SOLUS = "dasolus/Das-v0", "dasolus/DubhSolus-v0"
CASES = [(DAS, {}), (DAS, {"series": "match", "seals": (0, 2)}), (DUBH_SOLUS, {"turn_limit": 3})]


def first_legal(view):
    return int(view["action_mask"].argmax())


def last_legal(view):
    return int(np.flatnonzero(view["action_mask"])[-1])


@pytest.mark.parametrize("observation", ["features", "raw"])
@pytest.mark.parametrize(("env_id", "options"), CASES)
def test_gymnasiums_own_checker_passes(env_id, options, observation):
    check_env(
        gymnasium.make(env_id, observation=observation, render_mode="ansi", **options).unwrapped,
        skip_render_check=False,
    )


def test_an_id_with_the_module_prefix_needs_no_import_and_brings_no_torch():
    program = f"import gymnasium, sys; gymnasium.make('dasolus.envs:{DAS}').reset(); print('torch' in sys.modules)"
    assert (
        subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout == "False\n"
    )


@pytest.mark.parametrize("seat", [0, 1])
@pytest.mark.parametrize(("env_id", "options"), CASES)
def test_the_learner_sees_and_earns_what_its_seat_does_in_the_aec_env(env_id, options, seat):
    module = das_v0 if env_id == DAS else dubh_solus_v0
    env = gymnasium.make(env_id, opponent=last_legal, seat=seat, reward="points", **options)
    aec, random = module.env(reward="points", **options), np.random.default_rng(0)
    for seed in range(10):
        aec.reset(seed=seed)
        (seen, info), reward, terminated = env.reset(seed=seed), 0, False
        for agent in aec.agent_iter():
            view, true_reward, over, _, _ = aec.last()
            if agent != f"player_{seat}":
                aec.step(None if over else last_legal(view))
                continue
            assert np.array_equal(seen, module.features(view)) and seen in env.observation_space
            offered = [env.action_space.n - 1] if over else np.flatnonzero(view["action_mask"])
            assert np.array_equal(np.flatnonzero(env.get_wrapper_attr("action_masks")()), offered)
            assert (reward, terminated, info["seat"]) == (true_reward, over, seat)
            action = None if over else random.choice(np.flatnonzero(info["action_mask"]))
            aec.step(action)
            if not over:
                seen, reward, terminated, _, info = env.step(action)


@pytest.mark.parametrize(("env_id", "options"), CASES)
def test_a_reset_in_the_middle_of_a_game_leaves_nothing_of_it(env_id, options):
    played, idle = (gymnasium.make(env_id, opponent=last_legal, seat=0, **options).unwrapped for _ in range(2))
    (_, info), _ = played.reset(seed=0), idle.reset(seed=0)
    for steps in range(1, 6):
        for _ in range(steps):
            _, _, over, _, info = played.step(first_legal(info))
            if over:
                break
        (seen, info), (expected, _) = played.reset(), idle.reset(options={})
        assert np.array_equal(seen, expected)
        assert played.replay().final_state.to_json() == idle.replay().final_state.to_json()


def test_seats_are_random_or_named():
    env = gymnasium.make(DAS)
    env.reset(seed=0)
    assert 70 < sum(env.reset()[1]["seat"] for _ in range(200)) < 130
    assert gymnasium.make(DUBH_SOLUS, seat="Dark").reset()[1]["seat"] == 1


def opposing_layouts(env, games):
    layouts = []
    for _ in range(games):
        env.reset()
        layouts.append(tuple(das_v0.OBSERVATION.read(env.step(0)[0], "tiles")[1]))
    return layouts


def test_a_pool_follows_its_weights_and_a_change_waits_for_the_next_game():
    env = gymnasium.make(
        DAS, opponent={first_legal: 3, last_legal: 1, "random": 0}, patrons=False, observation="raw", seat=0
    )
    env.reset(seed=0)
    layouts = opposing_layouts(env, 400)
    assert len(set(layouts)) == 2 and 260 < layouts.count((1, 2, 3, 4, 5)) < 340
    env.unwrapped.set_opponent(first_legal)
    env.reset()
    env.unwrapped.set_opponent([last_legal])
    assert das_v0.OBSERVATION.read(env.step(0)[0], "tiles")[1].tolist() == [1, 2, 3, 4, 5]
    assert set(opposing_layouts(env, 5)) == {(5, 4, 3, 2, 1)}


def test_illegal_actions_and_mistakes():
    env = gymnasium.make(DAS, patrons=False)
    env.reset()
    with pytest.warns(UserWarning, match="forfeited"):
        assert env.step(125)[1:3] == (-1, True)
    with pytest.raises(InputError, match="call reset"):
        env.step(0)
    env = gymnasium.make(DAS, patrons=False, illegal="raise")
    env.reset()
    with pytest.raises(IllegalActionError):
        env.step(125)
    assert env.step(0)[2]
    with pytest.raises(AgentError, match=r"illegal action 125.*seed 7"):
        gymnasium.make(DAS, opponent=lambda view: 125, seat=1).reset(seed=7)
    rogue = type("Rogue", (Agent,), {"choose": lambda self, observations, masks, keys: 125})(das_v0.env().game)
    with pytest.raises(AgentError, match="'Rogue' played the illegal action"):
        gymnasium.make(DAS, opponent=rogue, seat=1).reset(seed=7)
    for mistake in (
        {"seat": 2},
        {"opponent": {"random": -1}},
        {"opponent": []},
        {"opponent": "greedy"},
        {"tribes": "life"},
    ):
        with pytest.raises(InputError):
            gymnasium.make(DAS, **mistake)


def test_a_copy_continues_identically():
    env = gymnasium.make(DUBH_SOLUS, opponent="greedy").unwrapped
    env.reset(seed=1)
    env.step(env.action_masks().argmax())
    doubles = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    for _ in range(10):
        action = env.action_masks().argmax()
        seen = env.step(action)[0]
        assert all(np.array_equal(double.step(action)[0], seen) for double in doubles)


@pytest.mark.parametrize("mode", list(AutoresetMode))
@pytest.mark.parametrize(("env_id", "options"), CASES)
def test_the_native_vector_env_equals_gymnasiums_own(env_id, options, mode):
    settings = {"num_envs": 6, "opponent": last_legal, "seat": 1, **options}
    native = gymnasium.make_vec(env_id, autoreset_mode=mode, **settings)
    plain = gymnasium.make_vec(env_id, vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode}, **settings)
    assert type(native).__name__ == "NativeVectorEnv" and native.metadata["autoreset_mode"] is mode
    assert np.array_equal(native.reset(seed=5)[0], plain.reset(seed=5)[0])
    random, endings = np.random.default_rng(0), 0
    for _ in range(40):
        masks = native.action_masks()
        assert masks.any(axis=1).all()
        assert np.array_equal(native.call("action_masks"), masks) and np.array_equal(plain.call("action_masks"), masks)
        actions = (random.random(masks.shape) * masks).argmax(axis=1)
        (*ours, our_info), (*theirs, their_info) = native.step(actions), plain.step(actions)
        assert all(map(np.array_equal, ours, theirs)) and our_info.keys() == their_info.keys()
        assert np.array_equal(our_info["action_mask"], their_info["action_mask"])
        terminated = ours[2]
        endings += terminated.sum()
        if "final_obs" in their_info:
            assert all(map(np.array_equal, our_info["final_obs"], their_info["final_obs"]))
        if mode is AutoresetMode.DISABLED and terminated.any():
            with pytest.raises(InputError, match="reset_mask"):
                native.step(actions)
            assert np.array_equal(*(envs.reset(options={"reset_mask": terminated})[0] for envs in (native, plain)))
    assert endings > 6


def test_changing_a_vector_envs_opponent_leaves_games_in_progress_alone():
    envs = gymnasium.make_vec(
        DAS, 4, opponent=first_legal, patrons=False, observation="raw", seat=0, autoreset_mode="disabled"
    )
    envs.reset(seed=0)
    envs.set_opponent(last_legal)
    envs.reset(options={"reset_mask": np.array([True, False, True, False])})
    envs.set_opponent("random")
    assert das_v0.OBSERVATION.read(envs.step(np.zeros(4, int))[0], "tiles")[:, 1, 0].tolist() == [5, 1, 5, 1]
