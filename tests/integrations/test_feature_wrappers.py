"""These run in every library's environment, since each pins its own Gymnasium and PettingZoo."""

import numpy as np
import pytest
from pettingzoo.test import api_test, parallel_api_test

from dasolus.adapters.pettingzoo_features import Features, ParallelFeatures
from dasolus.envs import das_v0, dubh_solus_v0

pytestmark = [
    pytest.mark.parametrize(
        ("module", "options"), [(das_v0, {}), (das_v0, {"series": "match"}), (dubh_solus_v0, {"turn_limit": 4})]
    ),
    pytest.mark.filterwarnings("ignore::UserWarning:pettingzoo"),
]


def test_pettingzoos_checks_pass(module, options):
    api_test(Features(module.env(**options)), num_cycles=50)
    parallel_api_test(ParallelFeatures(module.parallel_env(**options)), num_cycles=50)


def test_the_aec_wrapper_shows_features_and_keeps_masks(module, options):
    env = Features(module.env(illegal="raise", **options))
    env.reset(seed=0)
    for agent in env.agent_iter():
        view, _, terminated, _, _ = env.last()
        raw = env.unwrapped.observe(agent)
        assert env.observation_space(agent).contains(view)
        assert np.array_equal(view["observation"], module.features(raw))
        assert np.array_equal(view["action_mask"], raw["action_mask"])
        env.step(None if terminated else view["action_mask"].argmax())


def test_the_parallel_wrapper_shows_features_and_keeps_masks(module, options):
    env = ParallelFeatures(module.parallel_env(illegal="raise", **options))
    views, _ = env.reset(seed=0)
    while env.agents:
        for agent, view in views.items():
            raw = env.unwrapped.observe(agent)
            assert env.observation_space(agent).contains(view)
            assert np.array_equal(view["observation"], module.features(raw))
            assert np.array_equal(view["action_mask"], raw["action_mask"])
        views, *_ = env.step({agent: view["action_mask"].argmax() for agent, view in views.items()})
