"""The networks' compiled parts and shared passes change no result."""

import copy

import numpy as np
import pytest
import torch

from dasolus.agents import load
from dasolus.agents.networks import NetworkSettings, build_network
from dasolus.core.errors import InputError
from dasolus.envs import dubh_solus_v0


@pytest.fixture(scope="module")
def steps():
    """Consecutive steps of some games, with talk, picks and landings."""
    games, agent, seen = dubh_solus_v0.batch(6, seed=0), load("random", "dubh_solus"), []
    step = games.reset()
    for _ in range(48):
        seen.append({"observation": step.observation, "action_mask": step.action_mask})
        step = games.step(agent.act(step))
    return seen[:6] + seen[-6:]


def joined(steps):
    return {key: np.concatenate([view[key] for view in steps]) for key in steps[0]}


def alone(agent, view):
    """Each row's probabilities from a pass of its own."""
    found = []
    for row in range(len(view["action_mask"])):
        agent.network.train(False)
        found.append(agent.probabilities({key: each[row] for key, each in view.items()}))
    return np.stack(found)


def test_a_landing_has_the_same_probabilities_after_its_pick_beside_it_and_alone(steps):
    agent = load("pretrained_2", "dubh_solus")
    expected = alone(agent, joined(steps))
    assert np.concatenate([agent.probabilities(view) for view in steps]) == pytest.approx(expected, abs=1e-4)
    assert agent.probabilities(joined(steps)) == pytest.approx(expected, abs=1e-4)
    backwards = {key: each[::-1] for key, each in joined(steps).items()}
    assert agent.probabilities(backwards)[::-1] == pytest.approx(expected, abs=1e-4)


def test_new_weights_take_effect_between_a_pick_and_its_landing(steps):
    agent = load("pretrained_2", "dubh_solus")
    other = build_network(agent.game, agent.settings, 1).arriving.state_dict()
    agent.probabilities(steps[-2])
    agent.network.arriving.load_state_dict(other)
    assert dubh_solus_v0.OBSERVATION.read(steps[-1]["observation"], "picked_kind").any()
    assert agent.probabilities(steps[-1]) == pytest.approx(alone(agent, steps[-1]), abs=1e-5)


@pytest.mark.parametrize("feature_set", [2, 3])
def test_each_parameters_gradient_is_the_slope_of_the_outputs(steps, feature_set):
    game, view = dubh_solus_v0.env().game.with_feature_set(feature_set), joined(steps[4:8])
    network = build_network(game, NetworkSettings(feature_set=feature_set, width=8, depth=2)).double()
    features, legal = torch.from_numpy(game.features(view["observation"])).double(), view["action_mask"] != 0
    generator = torch.Generator().manual_seed(0)
    noise = lambda like: torch.randn(like.shape, generator=generator, dtype=torch.float64)  # noqa: E731
    learned = {name: each for name, each in network.named_parameters() if each.requires_grad}
    for each in learned.values():
        each.data += 0.05 * noise(each)
    weights = noise(legal[legal])

    def output(network):
        logits, value, _ = network(features)
        return logits.masked_fill(~torch.from_numpy(legal), -1e9).log_softmax(1)[legal] @ weights + value.sum()

    output(network).backward()
    for name, each in learned.items():
        direction, moved = noise(each), copy.deepcopy(network)
        moved.get_parameter(name).data += 1e-7 * direction
        slope = (output(moved) - output(network)).item() / 1e-7
        assert (each.grad * direction).sum().item() == pytest.approx(slope, rel=1e-3, abs=1e-4), name


@pytest.fixture(params=[2, 3])
def network_and_features(request, steps):
    game = dubh_solus_v0.env().game.with_feature_set(request.param)
    network = build_network(game, NetworkSettings(feature_set=request.param, depth=2))
    return network, torch.from_numpy(game.features(joined(steps)["observation"]))


def test_features_that_a_kernel_cannot_read_are_refused(network_and_features):
    network, features = network_and_features
    with pytest.raises(InputError, match="must have the shape"):
        network(features[:, :-50])
    with pytest.raises(InputError, match="no gradient with respect to them"):
        network(features.requires_grad_())


@torch.no_grad()
def test_other_precisions_give_about_the_same_values(network_and_features):
    network, features = network_and_features
    features = torch.cat([features, features])
    features[len(features) // 2 :, -30:] += 0.5  # Only the end of a row tells these from the others.
    expected = network(features).value
    with torch.autocast("cpu"):
        assert torch.allclose(network(features).value.float(), expected, atol=5e-3)
    assert torch.allclose(network.double()(features.double()).value.float(), expected, atol=1e-6)


@pytest.mark.parametrize("field", ["stops_left", "asked", "question"])
def test_a_network_that_cannot_see_the_talks_state_still_has_logits_for_it(steps, field):
    game, view = dubh_solus_v0.env().game.with_feature_set(3), joined(steps)
    network, seen = build_network(game, NetworkSettings(feature_set=3, blank=(field,))), view["observation"].copy()
    seen[:, game.layout[field]] = 0
    logits = network(torch.from_numpy(game.features(seen))).logits
    assert logits[view["action_mask"][:, 252:274].any(axis=1), 252:].any(dim=1).all()
