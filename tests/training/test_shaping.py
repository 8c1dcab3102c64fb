"""Reward shaping by a user's potential, and the material prior."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from training_helpers import SET_1, TINY, checkpoints, same_weights

from dasolus.adapters.sb3 import NativeVecEnv, ShapedRewards
from dasolus.agents import load
from dasolus.agents.dubh_solus.networks import TriangleNetwork
from dasolus.agents.networks import NetworkSettings, build_network
from dasolus.envs import InputError, dubh_solus_v0
from dasolus.training import PPO, exploit, load_config, register_network, resume, sweep, train

SHORT = [*TINY, "game_options.turn_limit=5", "total_steps=512", "evaluation.against=[]", "opponents=self,greedy"]
STORED = Path(__file__).parents[1] / "data" / "stored"


def material(observations):
    overall = dubh_solus_v0.FEATURES.read(dubh_solus_v0.features(observations), "globals")
    return dubh_solus_v0.GLOBAL_FEATURES.read(overall, "material")


def one_number(observations):
    return 0.5


def undefined(observations):
    return np.full(len(observations), np.nan)


class Linear(torch.nn.Linear):
    def __init__(self, game, settings):
        super().__init__(game.num_features, game.num_actions + 1)

    def forward(self, features):
        outputs = super().forward(features)
        return outputs[:, 1:], outputs[:, 0]


class AroundTriangles(torch.nn.Sequential):
    def __init__(self, game, settings):
        super().__init__(TriangleNetwork(game, settings))


register_network("linear", Linear)
register_network("around_triangles", AroundTriangles)


@pytest.mark.parametrize(
    ("config", "network"),
    [(SET_1, "default"), (SET_1, "flat"), ("dubh_solus_rnad", "linear"), ("dubh_solus_sb3", "linear")],
)
def test_a_potential_acts_on_any_network_and_a_weight_of_zero_does_not(config, network, tmp_path):
    settings = [*SHORT, f"network.name={network}", "network.material_prior=0"]
    plain = train(config, settings, tmp_path / "plain")
    for weight in (0, 5):
        shaping = f"shaping={{potential: '{__name__}:material', weight: {weight}}}"
        assert same_weights(train(config, [*settings, shaping], tmp_path / str(weight)), plain) == (weight == 0)


def test_shaping_gives_the_advantages_of_the_same_potential_in_the_value_and_leaves_the_rewards_true():
    def rollout(**changes):
        values = {"game": "dubh_solus", "opponents": "random", "learner": {"num_envs": 8, "gamma": 0.9}} | changes
        return PPO(load_config(values, ["game_options.turn_limit=5"]), False).collector.collect(
            np.random.default_rng(0)
        )

    plain, shaped = rollout(), rollout(shaping={"potential": material, "weight": 5})
    assert torch.allclose(shaped.advantages, rollout(network={"material_prior": 5}).advantages, atol=1e-5)
    assert not torch.allclose(shaped.advantages, plain.advantages, atol=0.1)
    assert shaped.game_returns.tolist() == plain.game_returns.tolist() != []


def test_for_sb3_a_games_discounted_shaping_adds_up_to_minus_the_first_potential():
    env, random = NativeVecEnv("dubh_solus", 4, seed=0, turn_limit=4, observation="raw"), np.random.default_rng(0)
    shaped = ShapedRewards(env, lambda observations: 1 + 10 * material(observations), 0.9)
    expected, discounts, finished = -1 - 10 * material(shaped.reset()), np.ones(4), 0
    for _ in range(40):
        observations, rewards, done, infos = shaped.step((env.action_masks() * random.random((4, 275))).argmax(axis=1))
        expected -= discounts * rewards
        for game in np.flatnonzero(done):
            assert infos[game]["episode"]["r"] in (-1, 0, 1)
            assert expected[game] + discounts[game] * infos[game]["episode"]["r"] == pytest.approx(0, abs=1e-4)
        expected[done] = -1 - 10 * material(observations)[done]
        discounts, finished = np.where(done, 1, 0.9 * discounts), finished + done.sum()
    assert finished >= 8


def test_only_resuming_a_shaped_run_needs_consent(tmp_path):
    whole = train(SET_1, [*SHORT, f"shaping.potential={__name__}:material"], tmp_path / "whole")
    split = shutil.copytree(whole, tmp_path / "split")
    shutil.rmtree(checkpoints(split)[-1])
    with pytest.raises(InputError, match="trust_code=True"):
        resume(split)
    assert load(split) and same_weights(resume(split, trust_code=True), whole)


@pytest.mark.parametrize(
    ("config", "shaping", "message"),
    [
        ("das", {"potential": one_number}, "one_number must return a finite number for each of the 3 observations"),
        ("das_sb3", {"potential": undefined}, "must return a finite number"),
        ("das", {"potential": material}, "material raised InputError"),
        ("das", {"potential": lambda observations: 0}, "defined at the top level"),
        ("das", {"weight": 2}, "needs a potential"),
        ("dubh_solus_pretrained", {"potential": material}, "expert_iteration does not shape rewards"),
    ],
)
def test_a_mistake_is_named_before_a_folder_is_made(config, shaping, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train(load_config(config).model_dump() | {"shaping": shaping}, TINY, tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("name", ["default", "flat", "linear", "around_triangles"])
def test_the_material_prior_is_added_once_to_any_networks_value(name, tmp_path):
    batch = dubh_solus_v0.batch(4)
    step, anyone = batch.reset(), load("random", "dubh_solus")
    for _ in range(30):
        step = batch.step(anyone.act(step))
    features = torch.from_numpy(dubh_solus_v0.features(step.observation))
    none, five = (
        build_network(batch.game, NetworkSettings(name=name, material_prior=each))(features) for each in (0, 5)
    )
    assert torch.equal(none[0], five[0]) and material(step.observation).any()
    assert (five[1] - none[1]).tolist() == pytest.approx(5 * material(step.observation), abs=1e-5)
    settings = [*SHORT, f"network.name={name}"]
    runs = [train(SET_1, [*settings, f"network.material_prior={each}"], tmp_path / each) for each in "05"]
    assert not same_weights(*runs)


@pytest.mark.parametrize("start", [train, sweep])
@pytest.mark.parametrize("config", ["das", "dubh_solus_pretrained"])
def test_the_material_prior_is_refused_where_it_cannot_act(config, start, tmp_path):
    with pytest.raises(InputError, match="material_prior cannot act"):
        start(config, [*TINY, "network.material_prior=5"], tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_stored_run_with_a_prior_that_could_not_act_still_opens(tmp_path):
    run = shutil.copytree(STORED / "run_v1_das", tmp_path / "run")
    for path in (run / "config.yaml", checkpoints(run)[0] / "checkpoint.json"):
        path.write_text(re.sub(r'(material_prior"?): 0.0', r"\1: 5", path.read_text()))
    assert load(run).settings.material_prior == 5
    assert exploit("xen", ["learner.num_envs=4"], tmp_path / "responders", steps=1, games=2, start_from=run).seats
    assert len(checkpoints(resume(run, ["total_steps=65"]))) == 2


@pytest.mark.parametrize("name", ["default", "flat", "around_triangles"])
def test_a_run_of_version_1_resumes_with_the_prior_that_it_really_had(name, tmp_path):
    had = 0 if name == "flat" else 2
    whole = train(SET_1, [*SHORT, f"network.name={name}", f"network.material_prior={had}"], tmp_path / "whole")
    old = shutil.copytree(whole, tmp_path / "old")
    shutil.rmtree(checkpoints(old)[-1])
    (old / "config.yaml").write_text(json.dumps({"format_version": 1} | load_config(old / "config.yaml").resolved()))
    for path in (old / "config.yaml", checkpoints(old)[0] / "checkpoint.json"):
        path.write_text(path.read_text().replace('"material_prior": 0.0', '"material_prior": 2.0'))
    assert same_weights(resume(old), whole)
