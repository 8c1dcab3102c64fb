import json
import random
import subprocess
import sys
from functools import partial

import gymnasium
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecMonitor, VecNormalize

from dasolus.adapters.sb3 import NativeVecEnv, ShapedRewards, TrianglePolicy
from dasolus.agents import load
from dasolus.envs import InputError, das_v0, dubh_solus_v0
from dasolus.evaluation import evaluate, run_league
from dasolus.training import read_metrics, train

DAS = "dasolus.envs:dasolus/Das-v0"


def last_legal(view):
    return int(np.flatnonzero(view["action_mask"])[-1])


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    model = MaskablePPO("MlpPolicy", NativeVecEnv("das", 8, illegal="raise"), n_steps=16, learning_rate=0.01, seed=3)
    path = tmp_path_factory.mktemp("sb3") / "my model.zip"
    model.learn(256).save(path)
    return model, path


@pytest.mark.parametrize("env_id", [DAS, "dasolus/DubhSolus-v0"])
def test_sb3s_own_checker_passes(env_id):
    check_env(gymnasium.make(env_id).unwrapped)


def test_the_native_vec_env_equals_dummy_vec_env():
    settings = {"opponent": [last_legal, "random"], "turn_limit": 2}
    envs = (
        NativeVecEnv("dubh_solus", 4, **settings),
        DummyVecEnv([partial(gymnasium.make, "dasolus/DubhSolus-v0", **settings)] * 4),
    )
    for env in envs:
        env.seed(2)
    assert np.array_equal(*(env.reset() for env in envs))
    chance, endings = np.random.default_rng(0), 0
    for _ in range(40):
        masks, expected_masks = (np.stack(env.env_method("action_masks")) for env in envs)
        assert np.array_equal(masks, expected_masks)
        actions = (chance.random(masks.shape) * masks).argmax(axis=1)
        (*ours, our_infos), (*theirs, their_infos) = (env.step(actions) for env in envs)
        assert all(map(np.array_equal, ours, theirs))
        for index in np.flatnonzero(ours[2]):
            endings += 1
            assert np.array_equal(our_infos[index]["terminal_observation"], their_infos[index]["terminal_observation"])
    assert endings > 4


@pytest.mark.filterwarnings("error")
def test_evaluate_policy_reports_the_games_own_returns_under_vec_normalize(saved):
    env = VecNormalize(NativeVecEnv("das", 4, seed=0))
    returns, _ = evaluate_policy(saved[0], env, 60, deterministic=False, return_episode_rewards=True)
    assert set(returns) == {-1, 0, 1}


def test_a_vec_monitor_still_writes_its_file(saved, tmp_path):
    with pytest.warns(UserWarning, match="already wrapped"):
        env = VecMonitor(NativeVecEnv("das", 1, seed=0), str(tmp_path), info_keywords=("forfeit",))
    returns, _ = evaluate_policy(saved[0], env, 5, return_episode_rewards=True)
    env.close()
    rows = [line.split(",") for line in (tmp_path / "monitor.csv").read_text().splitlines()[2:]]
    assert [(float(row[0]), row[-1]) for row in rows] == [(each, "False") for each in returns]


def test_masks_work_under_spawned_workers():
    env = SubprocVecEnv([partial(gymnasium.make, DAS, illegal="raise")] * 2, start_method="spawn")
    try:
        assert MaskablePPO("MlpPolicy", env, n_steps=32).learn(64).num_timesteps == 64
    finally:
        env.close()


def shaped_rewards(potential):
    env = ShapedRewards(NativeVecEnv("das", 4, seed=0, series="match"), potential, 0.5)
    env.reset()
    return np.array([env.step(env.action_masks().argmax(axis=1))[1] for _ in range(6)])


def test_a_potential_may_be_a_column_of_the_observations():
    column = das_v0.env(series="match").game.layout["games_played"].start
    assert np.array_equal(
        shaped_rewards(lambda seen: seen[:, column]), shaped_rewards(lambda seen: seen[:, column].copy())
    )


def test_a_potential_gives_one_number_for_each_game():
    with pytest.raises(InputError, match=r"one number for each of the 4 games, not shape \(4, 1\)"):
        shaped_rewards(lambda seen: seen[:, :1])


def triangle_policy(**network):
    env = NativeVecEnv("dubh_solus", 1)
    return TrianglePolicy(env.observation_space, env.action_space, lambda _: 0.001, network=network)


@pytest.mark.parametrize("network", [{"gru_size": 4}, {"name": "moves"}])
def test_the_triangle_policy_refuses_a_network_that_it_cannot_run(network):
    with pytest.raises(InputError, match="from the features alone"):
        triangle_policy(**network)


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"network": {"blank": ["possible_hands"]}}, "network.blank"),
        ({"network": {"belief_head": True}}, "network.belief_head"),
        ({"net_arch": [256, 256]}, "net_arch"),
        ({"activation_fn": torch.nn.ReLU}, "activation_fn"),
    ],
)
def test_a_setting_that_cannot_act_stops_a_new_model_and_not_a_saved_one(settings, name, tmp_path):
    env = NativeVecEnv("dubh_solus", 2, turn_limit=2)
    model = MaskablePPO(TrianglePolicy, env, n_steps=4, batch_size=8, n_epochs=1, policy_kwargs=settings)
    with pytest.raises(InputError, match=f"cannot apply {name}"):
        model.learn(8)
    assert model.num_timesteps == 0
    model.save(tmp_path / "model.zip")
    assert MaskablePPO.load(tmp_path / "model.zip", env).learn(8).num_timesteps == 8


def test_the_triangle_policy_trains_and_survives_saving(tmp_path):
    env = NativeVecEnv("dubh_solus", 4, illegal="raise", turn_limit=3)
    model = MaskablePPO(TrianglePolicy, env, n_steps=16, policy_kwargs={"network": {"width": 8, "depth": 2}}, seed=0)
    before = model.policy.parameters_to_vector()
    model.learn(64).save(tmp_path / "model.zip")
    assert not np.array_equal(before, model.policy.parameters_to_vector())
    assert np.array_equal(
        MaskablePPO.load(tmp_path / "model.zip").policy.parameters_to_vector(), model.policy.parameters_to_vector()
    )
    assert -1 <= evaluate_policy(model, env, 4, deterministic=False)[0] <= 1
    game = dubh_solus_v0.env()
    game.reset(seed=0)
    view = game.observe("player_0")
    expected = model.policy.get_distribution(torch.tensor(dubh_solus_v0.features(view)[None]), view["action_mask"])
    found = load(tmp_path / "model.zip", trust_code=True).probabilities(view)
    assert found == pytest.approx(expected.distribution.probs[0].detach().numpy(), abs=1e-6)


def test_a_zip_plays_as_its_model_does_and_leaves_random_state_alone(saved):
    model, path = saved
    torch.manual_seed(10), np.random.seed(11), random.seed(12)
    states = torch.get_rng_state(), np.random.get_state()[1].copy(), random.getstate()
    agent, env = load(path, trust_code=True), das_v0.env()
    env.reset(seed=0)
    view = env.observe("player_0")
    assert view["action_mask"][agent.act(view)]
    assert torch.equal(states[0], torch.get_rng_state()) and np.array_equal(states[1], np.random.get_state()[1])
    assert states[2] == random.getstate()
    expected = model.policy.get_distribution(torch.tensor(das_v0.features(view)[None]), view["action_mask"])
    assert agent.probabilities(view) == pytest.approx(expected.distribution.probs[0].detach().numpy(), abs=1e-6)


def test_a_zip_needs_the_flag_wherever_it_is_named(saved, dasolus, tmp_path):
    path = str(saved[1])
    small = ["total_steps=1", "learner.num_envs=8", f"opponents={{{json.dumps(path)}: 1}}"]
    uses = [
        lambda **flag: gymnasium.make(DAS, opponent=path, **flag).reset(),
        lambda **flag: evaluate("xen", path, games=2, **flag),
        lambda **flag: run_league({"players": [path, "xen"]}, **flag),
        lambda **flag: read_metrics(train("das", small, tmp_path / "run", **flag)),
    ]
    for use in uses:
        with pytest.raises(InputError, match="trust_code=True"):
            use()
        assert use(trust_code=True)
    for command in (["evaluate", path, "--games", 2], ["solve", "--against", path]):
        assert dasolus(*command)[0] == 2 and dasolus(*command, "--trust-code")[0] == 0


@pytest.mark.parametrize(("algorithm", "observation"), [(PPO, "raw"), (DQN, "features")])
def test_models_trained_without_masks_are_masked_when_they_play(algorithm, observation, tmp_path):
    settings = {"buffer_size": 10} if algorithm is DQN else {}
    algorithm("MlpPolicy", gymnasium.make(DAS, observation=observation, series="match"), **settings).save(
        tmp_path / "m.zip"
    )
    report = evaluate(tmp_path / "m.zip", "xen", games=20, trust_code=True).as_json()
    assert report["results"][0]["games"] == 20 and report["game_options"]["series"] == "match"


def test_other_zips_are_refused(saved, tmp_path):
    PPO("MlpPolicy", "CartPole-v1").save(tmp_path / "pole.zip")
    (tmp_path / "torn.zip").write_bytes(saved[1].read_bytes()[:500])
    for path, message in ((tmp_path / "pole.zip", "either game"), (tmp_path / "torn.zip", "cannot be read")):
        with pytest.raises(InputError, match=message):
            load(path, trust_code=True)
    with pytest.raises(InputError, match="plays das"):
        load(saved[1], "dubh_solus", trust_code=True)


def test_without_the_extra_the_command_says_how_to_install_it(tmp_path):
    program = "import sys; sys.modules['sb3_contrib'] = None; from dasolus.cli.main import main; main()"
    result = subprocess.run(
        [sys.executable, "-c", program, "train", "das_sb3"], capture_output=True, text=True, cwd=tmp_path
    )
    assert result.returncode == 2 and 'pip install -e ".[sb3]"' in result.stderr and "Traceback" not in result.stderr
