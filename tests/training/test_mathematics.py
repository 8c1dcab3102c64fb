"""The learners' formulas, against figures worked by hand and against plain loops."""

import copy
import math

import numpy as np
import pytest
import torch

from dasolus.agents.network_base import Outputs
from dasolus.agents.softmax import LegalActions
from dasolus.training import PPO, Minibatch, load_config
from dasolus.training.algorithms.expert_iteration.expert import UNRATED, Turns
from dasolus.training.collector import unique_observations
from dasolus.training.rollout import Timeline

SMALL = {"game": "das", "network": {"width": 8}, "learner": {"num_envs": 64, "rollout_steps": 8}}


def ppo(*overrides):
    return PPO(load_config(SMALL, overrides), False)


def weights(network):
    return torch.nn.utils.parameters_to_vector(network.parameters()).detach().clone()


def test_gae_by_hand_across_both_seats():
    """Seat 0 acts twice, seat 1 once, seat 0 again, and seat 1's last action wins. Gamma is 0.9 and lambda 0.5."""
    seats, done = np.array([[0], [0], [1], [0], [1]]), np.arange(5)[:, None] == 4
    values, rewards = np.float32([0.1, 0.2, -0.3, 0.4, 0.5]), np.float32(done[..., None] * [-1, 1])
    advantages, returns, usable = Timeline(seats, seats >= 0, values, rewards, done).gae(0.9, 0.5)
    # Seat 0's TD errors are 0.08, 0.16 and -1.4. Seat 1's are 0.75 and 0.5. Each later one counts 0.45 as much.
    assert advantages == pytest.approx([-0.1315, -0.47, 0.975, -1.4, 0.5])
    assert returns == pytest.approx([-0.0315, -0.27, 0.675, -1, 1], abs=1e-6)
    assert usable.tolist() == [0, 1, 2, 3, 4]


def plain_lambda_return(chain, gamma, gae_lambda):
    """The weighted mean of n-step returns. `chain` has each decision's (reward, value of what follows it)."""
    n_step = [
        sum(gamma**k * reward for k, (reward, _) in enumerate(chain[:n])) + gamma**n * chain[n - 1][1]
        for n in range(1, len(chain) + 1)
    ]
    shorter = sum((1 - gae_lambda) * gae_lambda**n * each for n, each in enumerate(n_step[:-1]))
    return shorter + gae_lambda ** (len(chain) - 1) * n_step[-1]


@pytest.mark.parametrize("shaped", [False, True])
@pytest.mark.parametrize(("gamma", "gae_lambda"), [(1.0, 0.7), (0.9, 0.5), (0.8, 0.0)])
def test_lambda_returns_are_the_weighted_mean_of_n_step_returns(gamma, gae_lambda, shaped):
    random, shape = np.random.default_rng(0), (20, 12)
    seats, done = random.integers(2, size=shape), random.random(shape) < 0.15
    deciding = (seats == 0) | (np.arange(12) % 2 == 0)  # In every other game seat 1 is an opponent.
    rewards = random.normal(size=(*shape, 2)).astype(np.float32)
    values, potentials = random.normal(size=(2, *shape)).astype(np.float32) * np.float32([1, shaped])[:, None, None]
    timeline = Timeline(seats, deciding, values[deciding], rewards, done, potentials[deciding])
    advantages, returns, usable = timeline.gae(gamma, gae_lambda)

    expected = {}
    for index, (time, game) in enumerate(zip(*np.nonzero(deciding), strict=True)):
        seat, end = seats[time, game], next((t for t in range(time, 20) if done[t, game]), None)
        own = [t for t in range(time, 20 if end is None else end + 1) if seats[t, game] == seat]
        chain = []
        for now, following in zip(own, own[1:] if end is None else [*own[1:], None], strict=False):
            paid = rewards[now : end + 1 if following is None else following, game, seat].sum()
            value, potential = (0, 0) if following is None else (values[following, game], potentials[following, game])
            chain.append((paid + gamma * potential - potentials[now, game], value))
        if chain:
            expected[index] = plain_lambda_return(chain, gamma, gae_lambda)
    assert usable.tolist() == list(expected) and len(expected) < deciding.sum()
    assert returns[usable] == pytest.approx(list(expected.values()), abs=1e-4)
    assert advantages[usable] == pytest.approx((returns - values[deciding])[usable], abs=1e-5)


def test_the_critics_td_lambda_targets_by_hand():
    """The sides alternate, so an error one turn ahead counts against the mover. The second turn ends a game."""
    values, best = np.array([[0.1], [0.2], [0.3], [-0.2], [0.4]]), np.array([[0.0], [0.6], [0.1], [UNRATED], [0.8]])
    ended = np.arange(5)[:, None] == 1
    targets = Turns(None, values, best[:, None], ended, np.zeros_like(ended)).lambda_returns(0.5)
    # From the end: 0.8, an error of 0.4; a pass keeps its value, -0.2 - 0.2; 0.1 + 0.1; 0.6 as it is; 0 - 0.2.
    assert targets[:, 0] == pytest.approx([-0.2, 0.6, 0.2, -0.4, 0.8])


def test_clipping_by_hand():
    """Every action now has probability 0.5, and each ratio is tried with an advantage of either sign."""
    ratios, advantages = torch.tensor([1.5, 1.5, 0.6, 0.6, 1.1]), torch.tensor([2.0, -1.0, 3.0, -4.0, 1.0])
    logits, rows = torch.zeros(5, 2, requires_grad=True), torch.arange(5)
    legal = LegalActions.of(torch.ones(5, 2, dtype=torch.bool))
    batch = Minibatch(
        *(rows, rows, torch.zeros(5, dtype=torch.int64), (0.5 / ratios).log(), advantages, torch.full((5,), 3.0)),
        *(rows, torch.full((5,), 0.2), None, None, Outputs(logits, torch.ones(5)), legal, legal.log_softmax(logits)),
    )
    loss, parts = ppo("ppo={clip: 0.2, normalise_advantages: false, entropy: 0.1}").loss(None, batch, 0.0)
    policy_loss = -(1.2 * 2 - 1.5 + 0.6 * 3 - 0.8 * 4 + 1.1) / 5
    assert parts["policy_loss"].item() == pytest.approx(policy_loss, abs=1e-6)
    assert parts["clip_fraction"].item() == pytest.approx(0.8)
    assert loss.item() == pytest.approx(policy_loss + 0.5 * 2**2 - 0.1 * math.log(2))
    loss.backward()
    # A ratio that has gone past the clip in its advantage's direction has no gradient.
    assert (-10 * logits.grad[:, 0]).tolist() == pytest.approx([0, -1.5, 1.8, 0, 1.1], abs=1e-5)


def test_the_gradients_norm_is_clipped():
    learner = ppo("learner.max_grad_norm=0.5")
    bias = learner.network.policy.bias
    before = bias.detach().clone()
    learner.gradient_step(3 * bias[0] + 4 * bias[1], torch.optim.SGD([bias], lr=1.0))
    assert (before - bias.detach())[:3].tolist() == pytest.approx([0.3, 0.4, 0], abs=1e-6)


def test_the_saved_weights_are_the_plain_mean_at_first_and_then_a_moving_average():
    learner, seen = ppo("learner.average_rate=0.25", "learner.learning_rate=0.05"), []
    for update in range(1, 7):
        learner.update()
        seen.append(weights(learner.network))
        if update <= 4:
            expected = sum(seen) / update
        else:
            expected = 0.75 * expected + 0.25 * seen[-1]
        assert torch.allclose(weights(learner.agent.network), expected, atol=1e-6)
    assert not torch.allclose(expected, seen[-1], atol=1e-2)


def test_the_magnet_follows_the_network_at_its_rate():
    learner = ppo("ppo.magnet_weight=0.1", "ppo.magnet_rate=0.3", "learner.learning_rate=0.05")
    expected = start = weights(learner.network)
    for _ in range(3):
        learner.update()
        expected = 0.7 * expected + 0.3 * weights(learner.network)
        assert torch.allclose(weights(learner.magnet), expected, atol=1e-6)
    assert not torch.allclose(expected, start, atol=1e-2)


def test_equal_observations_are_merged_and_no_others():
    observations = np.random.default_rng(0).integers(3, size=(200, 4)).astype(np.int16)
    first, inverse = unique_observations(observations)
    assert len(first) == len(np.unique(observations, axis=0)) < 100
    assert np.array_equal(observations[first][inverse], observations)


@pytest.mark.parametrize("game", ["game=das", "game_options.series=match"])
def test_the_loss_on_merged_observations_is_that_of_a_plain_loop_over_decisions(game):
    learner = ppo(game, "ppo.magnet_weight=0.7", "ppo.entropy=0.3", "learner.learning_rate=0.05", "ppo.magnet_rate=0.3")
    learner.update()
    # Play by the magnet and learn with the network, so that the ratios are not 1.
    random, trained = np.random.default_rng(0), copy.deepcopy(learner.network)
    learner.network.load_state_dict(learner.magnet.state_dict())
    rollout = learner.collector.collect(random)
    (batch,) = rollout.minibatches(trained, 10**6, random)
    assert len(batch.unique) < len(batch.rows) == len(rollout.usable)
    loss, parts = learner.loss(rollout, batch, 0.0)

    advantages, terms = rollout.advantages[rollout.usable], []
    for row in rollout.usable:
        seen = rollout.observation_index[row]
        features, legal = rollout.features[seen][None], rollout.masks[seen]
        logits, value, _ = trained(features)
        policy, magnet = (
            torch.distributions.Categorical(logits=each[0][legal]) for each in (logits, learner.magnet(features)[0])
        )
        action = legal[: rollout.actions[row]].sum()
        assert magnet.log_prob(action).item() == pytest.approx(rollout.log_probs[row].item(), abs=1e-5)
        ratio = (policy.log_prob(action) - rollout.log_probs[row]).exp()
        advantage = (rollout.advantages[row] - advantages.mean()) / advantages.std(correction=0)
        surrogate = min(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage)
        penalty = 0.7 * torch.distributions.kl_divergence(policy, magnet) - 0.3 * policy.entropy()
        terms.append(-surrogate + 0.5 * (value[0] - rollout.returns[row]) ** 2 + penalty)
    plain = torch.stack(terms).mean()
    assert loss.item() == pytest.approx(plain.item(), abs=1e-5) and 0 < parts["clip_fraction"] < 1
    for ours, theirs in zip(*(torch.autograd.grad(each, trained.parameters()) for each in (loss, plain)), strict=True):
        assert torch.allclose(ours, theirs, atol=1e-5)


def test_decisions_that_share_an_observation_sample_their_own_actions():
    rollout = ppo("game_options.patrons=false").collector.collect(np.random.default_rng(0))
    assert len(rollout.features) == 8 and len(rollout.actions[rollout.observation_index == 0].unique()) > 30


def test_explained_variance_by_hand():
    rollout = ppo().collector.collect(np.random.default_rng(0))
    timeline = rollout.timeline._replace(values=np.float32([1, -1, 2, 0, 9]))
    known = rollout._replace(timeline=timeline, returns=torch.tensor([2.0, -2, 2, -2, 5]), usable=np.arange(4))
    # The errors 1, -1, 0 and -2 have the variance 1.25, and the returns 4.
    assert known.metrics()["explained_variance"] == pytest.approx(0.6875)
    assert "explained_variance" not in known._replace(returns=torch.ones(5)).metrics()
