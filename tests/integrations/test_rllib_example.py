import os

import pytest
import ray
import torch
from integration_helpers import lead_over_random, load_example, weights

from dasolus.adapters.ray_instance import local_ray
from dasolus.envs import IllegalActionError

example = load_example("rllib_ppo")


def test_the_env_raises_on_an_illegal_action():
    env = example.make_env({})
    env.reset(seed=0)
    with pytest.raises(IllegalActionError):
        env.step({"player_0": 274})


def test_training_improves_the_policy_on_a_local_instance():
    def act(features, masks):
        logits = module.forward_inference({"obs": {"observation": features, "action_mask": masks}})
        return torch.distributions.Categorical(logits=logits["action_dist_inputs"]).sample()

    home = os.environ.get("HOME")
    with local_ray():
        assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
        assert os.environ.get("HOME") == home
        algorithm = example.build()
        # Otherwise RLlib could swallow an illegal action and restart the env.
        assert not algorithm.config.restart_failed_sub_environments
        module = algorithm.get_module("both_seats")
        first_weights, first_lead = weights(module.policy_head), lead_over_random(act)
        example.train(algorithm, iterations=10)
        last_lead = lead_over_random(act)
        algorithm.stop()
    assert not ray.is_initialized()
    assert not torch.equal(weights(module.policy_head), first_weights)
    assert last_lead > first_lead + 0.3
