"""Choosing a feature set in the adapters."""

import gymnasium
import numpy as np
import pytest
from sb3_contrib import MaskablePPO

from dasolus.adapters.pettingzoo_features import Features
from dasolus.adapters.sb3 import BothSeatsVecEnv, NativeVecEnv, TrianglePolicy
from dasolus.envs import InputError, dubh_solus_v0
from dasolus.evaluation import evaluate

MAKERS = {
    "single": lambda **settings: gymnasium.make("dasolus/DubhSolus-v0", **settings).reset(seed=0)[0],
    "vector": lambda **settings: gymnasium.make_vec("dasolus/DubhSolus-v0", 3, **settings).reset(seed=0)[0],
    "sb3": lambda **settings: NativeVecEnv("dubh_solus", 3, seed=0, **settings).reset(),
    "both seats": lambda **settings: BothSeatsVecEnv("dubh_solus", 3, seed=0, **settings).reset(),
}


@pytest.mark.parametrize("first_observation", MAKERS.values(), ids=MAKERS)
def test_an_env_gives_the_set_that_is_asked_for(first_observation):
    raw = first_observation(observation="raw")
    assert np.array_equal(first_observation(), dubh_solus_v0.features(raw))
    assert np.array_equal(first_observation(feature_set=2), dubh_solus_v0.features_v2(raw))


def test_the_pettingzoo_wrapper_gives_it_too():
    env = Features(dubh_solus_v0.env(), feature_set=2)
    env.reset(seed=0)
    view = env.observe("player_0")
    assert np.array_equal(view["observation"], dubh_solus_v0.features_v2(env.unwrapped.observe("player_0")))
    assert env.observation_space("player_0").contains(view)


@pytest.mark.parametrize(
    ("game", "settings", "cause"),
    [
        ("das", {"feature_set": 2}, "feature"),
        ("dubh_solus", {"feature_set": 4}, "feature"),
        ("dubh_solus", {"feature_set": 2, "observation": "raw"}, "needs observation='features'"),
    ],
)
def test_a_set_that_cannot_be_given_is_refused(game, settings, cause):
    with pytest.raises(InputError, match=cause):
        NativeVecEnv(game, 2, **settings)


def test_an_sb3_model_of_set_2_is_recognised_when_it_is_evaluated():
    env = NativeVecEnv("dubh_solus", 4, seed=0, feature_set=2, turn_limit=3)
    model = MaskablePPO(TrianglePolicy, env, n_steps=8, batch_size=32, n_epochs=1, seed=0).learn(32)
    report = evaluate(model, "random", game="dubh_solus", games=4, game_options={"turn_limit": 3})
    assert report.matches[0].overall.as_json()["games"] == 4
