import pytest
import torch
from integration_helpers import lead_over_random, load_example, weights
from tensordict import TensorDict

from dasolus.envs import IllegalActionError

example = load_example("torchrl_ppo")


def test_the_env_raises_on_an_illegal_action():
    env = example.make_env()
    with pytest.raises(IllegalActionError):
        env.step(env.reset().set(example.ACTION, torch.tensor([274, 274])))


def test_training_improves_the_policy():
    def act(features, masks):
        return actor(TensorDict({example.FEATURES: features, example.MASK: masks}, [len(masks)]))[example.ACTION]

    env = example.make_env()
    actor, critic = example.build(env)
    first_weights, first_lead = weights(actor), lead_over_random(act)
    example.train(env, actor, critic, iterations=16)
    assert not torch.equal(weights(actor), first_weights)
    assert lead_over_random(act) > first_lead + 0.3
