"""PPO's critic of the whole state."""

import numpy as np
import pytest
import torch
from training_helpers import same_weights

from dasolus.agents import load
from dasolus.core.errors import InputError
from dasolus.envs import dubh_solus_v0
from dasolus.training import PPO, load_config, read_metrics, resume, train

SMALL = [
    *("workers=1", "game_options.turn_limit=4", "total_steps=1024", "evaluation.against=[]"),
    "learner={num_envs: 16, rollout_steps: 16, minibatch_size: 128, stagger_steps: 20, learning_rate: 4e-3}",
    "ppo={entropy: 0.1, critic_learning_rate: 3e-3}",
]


def turn(observations):
    return dubh_solus_v0.OBSERVATION.read(observations, "turn") / 10


def bonus(observations, actions, hidden):
    return (actions % 7) / 10


class Keeping(PPO):
    """Keeps each rollout, and what the critic made of its states before it learned from them."""

    def __init__(self, config):
        super().__init__(config, False)
        play, critic = self.collector.play, self.checkpointed["state_critic"]

        def note():
            step, batch = self.collector.step, self.collector.batch
            value = critic.state_values(critic.encode(self.game, step.observation, batch.hidden(step.player)))
            margins = np.zeros((len(batch), 2))
            margins[step.done] = self.game.margins(step.final_state[step.done]) if step.done.any() else 0
            self.seen.append((step.player.copy(), value.detach().numpy(), turn(step.observation), margins))

        def noting(actions, random):
            step = play(actions, random)
            note()
            return step

        self.collector.play, self.note = noting, note

    def learn(self, progress, random):
        self.seen = []
        self.note()
        return super().learn(progress, random)

    def prepare(self, rollout):
        self.rollout = rollout
        return rollout


@pytest.mark.parametrize(
    "more",
    [
        [],
        ["opponents=random", "learner.gamma=0.9", "ppo.critic_margin=0", f"reward_bonus={__name__}:bonus"],
        [f"shaping.potential={__name__}:turn"],
    ],
)
def test_the_advantages_are_those_of_a_plain_loop_over_both_seats_steps(more):
    learner = Keeping(config := load_config("dubh_solus", [*SMALL, *more], trust_code=True))
    learner.update(), learner.update()
    seats, values, potentials, margins = map(np.stack, zip(*learner.seen, strict=True))
    timeline, gamma, share = learner.rollout.timeline, config.learner.gamma, config.ppo.critic_margin
    values = values + np.where(seats, -potentials, potentials) * bool(config.shaping.potential)
    rewards = timeline.rewards + share * ((margins[1:] / (21 * 3 / 8)).clip(-1, 1) - np.sign(margins[1:]))
    expected = []
    for start, game in zip(*np.nonzero(timeline.deciding), strict=True):
        seat, total, weight = seats[start, game], 0, 1
        own = values[:, game] * (1 - 2 * seat)
        for time in range(start, len(rewards)):
            ended, passes = timeline.done[time, game], seats[time + 1, game] != seats[time, game]
            total += weight * (rewards[time, game, seat] + (not ended) * gamma**passes * own[time + 1] - own[time])
            weight *= (not ended) * (gamma * config.learner.gae_lambda) ** passes
        expected.append(total)
    assert timeline.done.any() and np.std(expected) > 0.01
    assert learner.rollout.advantages.numpy() == pytest.approx(expected, abs=1e-4)


def test_the_critic_learns_and_the_run_resumes_exactly_and_plays_without_it(tmp_path):
    run = train("dubh_solus", SMALL, tmp_path / "whole")
    shorter = train("dubh_solus", [*SMALL, "total_steps=512"], tmp_path / "parts")
    assert same_weights(resume(shorter, ["total_steps=1024"]), run) and read_metrics(run)[-1]["critic_loss"] > 0
    assert not same_weights(train("dubh_solus", [*SMALL, "ppo.critic_learning_rate=0"], tmp_path / "fixed"), run)
    view = dubh_solus_v0.batch(2).reset()
    assert view.action_mask[[0, 1], load(run).act(view)].all()


def test_a_users_network_learns_from_it_and_values_span_the_points(tmp_path):
    overrides = [*SMALL, "network.name=flat", "network.feature_set=1", "game_options.reward=points"]
    learner = Keeping(load_config("dubh_solus", overrides))
    before = learner.network.policy.weight.clone()
    learner.update()
    assert not torch.equal(before, learner.network.policy.weight) and learner.rollout.returns.abs().max() > 1


@pytest.mark.parametrize(
    ("config", "override", "message"),
    [
        ("das", "ppo.critic=state", "Das has no critic of the whole state"),
        ("dubh_solus_ppo", "ppo.critic_margin=0.2", "ppo.critic is not state"),
        ("dubh_solus_sb3", "ppo.critic=state", "does not read it"),
        ("dubh_solus", "learner.discount_by=turn", "discounts whenever the other seat"),
    ],
)
def test_a_setting_that_cannot_act_is_refused(config, override, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train(config, [override], tmp_path)
