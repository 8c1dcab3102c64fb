"""Proximal policy optimisation, with masked actions and an optional magnet.

Schulman et al. (2017), "Proximal Policy Optimization Algorithms", arXiv:1707.06347. The magnet is a KL penalty
towards a slow moving average of the policy, after Sokota et al. (2023), "A Unified Approach to Reinforcement
Learning, Quantal Response Equilibria, and Two-Player Zero-Sum Games", arXiv:2206.05825.
"""

from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from ...agents.network_base import masked_log_softmax
from ...core.errors import InputError
from ...core.settings import Real, Settings
from ..collector import Collector
from ..learner import Learner, MeanMetrics, move_towards
from ..opponents import frozen_copy
from ..rollout_data import Minibatch, Rollout
from ..schedule import Schedule, Scheduled, Share
from ..settings import RunSettings


class PPOSettings(Settings):
    clip: Annotated[Real, Field(gt=0)] = 0.2  # How far from 1 the probability ratio still has a gradient.
    entropy: Scheduled = Schedule(start=0.05, end=0.01)  # The weight of the entropy bonus.
    magnet_weight: Scheduled = Schedule(start=0, end=0)  # The weight of the KL penalty.
    magnet_rate: Share = 0.01  # How far the magnet moves towards the network in an update.
    normalise_advantages: bool = True  # Within each minibatch.


class PPO(Learner):
    """Proximal policy optimisation with masked actions, as `algorithm: ppo` runs it.

    The optional magnet is a KL penalty towards a slow moving average of the network. A subclass may override `loss`.

    Args:
        config: The run's config. It reads the sections `ppo` and `learner`.
        trust_code: Whether the agents that the config names may run code as they load.
    """

    section, settings_type = "ppo", PPOSettings
    supports_shaping = supports_workers = supports_discount_by_turn = True
    supports_recurrence = supports_moves_by = supports_reward_bonus = supports_game_mix = True

    def __init__(self, config: RunSettings, trust_code: bool) -> None:
        super().__init__(config, trust_code)
        self.ppo: PPOSettings = config.section("ppo")
        self.optimiser = torch.optim.Adam(self.network.parameters(), eps=1e-5, fused=True)
        self.collector, self.magnet = Collector(self.acting, self.pool, config), frozen_copy(self.network)
        self.checkpointed |= {"games": self.collector, "magnet": self.magnet}

    def learn(self, progress: float, random: np.random.Generator) -> tuple[int, dict[str, float]]:
        """Collect a rollout, minimise `loss` on its minibatches for `learner.epochs` passes, and move the magnet.

        Args:
            progress: The share of `total_steps` taken, from 0 to 1.
            random: This update's generator.

        Returns:
            The steps played, and the metrics.
        """
        shared, figures = self.config.learner, MeanMetrics()
        learning_rate = self.optimiser.param_groups[0]["lr"] = shared.learning_rate.at(progress)

        rollout = self.collector.collect(random)  # It comes with GAE advantages and lambda-returns.
        for _ in range(shared.epochs):
            for batch in rollout.minibatches(self.network, shared.minibatch_size, random):
                loss, parts = self._loss(rollout, batch, progress)
                self.gradient_step(loss)
                figures.add(parts)
        move_towards(self.magnet, self.network, self.ppo.magnet_rate)

        schedules = {"learning_rate": learning_rate, "entropy_weight": self.ppo.entropy.at(progress)}
        return shared.num_envs * shared.rollout_steps, figures.means() | rollout.metrics() | schedules

    def loss(self, rollout: Rollout, batch: Minibatch, progress: float) -> tuple[Tensor, dict[str, Tensor]]:
        """Compute the clipped surrogate loss, with the value loss, the entropy bonus, and any magnet and belief head.

        Args:
            rollout: This update's decisions.
            batch: Some of them, with the network's present outputs.
            progress: The share of `total_steps` taken, from 0 to 1.

        Returns:
            The scalar to minimise, and a dict of figures to log.
        """
        ppo, shared = self.ppo, self.config.learner
        log_probs, probs, advantages = batch.log_probs, batch.log_probs.softmax(dim=1), batch.advantages
        if ppo.normalise_advantages:
            advantages = (advantages - advantages.mean()) / (advantages.std(correction=0) + 1e-8)

        log_ratio = batch.new_log_probs - batch.old_log_probs
        ratio = log_ratio.exp()
        clipped_ratio = ratio.clamp(1 - ppo.clip, 1 + ppo.clip)
        policy_loss = -torch.minimum(ratio * advantages, clipped_ratio * advantages).mean()
        value_loss = (batch.values - batch.returns).square().mean()
        entropy = -(probs * log_probs).sum(dim=1) @ batch.share
        loss = policy_loss + shared.value_weight * value_loss - ppo.entropy.at(progress) * entropy
        parts = {
            "policy_loss": policy_loss,
            "value_loss": value_loss,
            "entropy": entropy,
            "update_kl": (ratio - 1 - log_ratio).mean(),
            "clip_fraction": (clipped_ratio != ratio).float().mean(),
        }

        if magnet_weight := ppo.magnet_weight.at(progress):
            magnet_log_probs = masked_log_softmax(batch.outputs_of(self.magnet).logits, batch.masks)
            parts["magnet_kl"] = (probs * (log_probs - magnet_log_probs)).sum(dim=1) @ batch.share
            loss = loss + magnet_weight * parts["magnet_kl"]
        if batch.outputs.hand_logits is not None:
            parts |= rollout.belief_losses(batch, batch.outputs.hand_logits)
            loss = loss + shared.belief_weight * parts["hand_log_loss"]
        return loss, parts

    def _loss(self, rollout: Rollout, batch: Minibatch, progress: float) -> tuple[Tensor, dict[str, Tensor]]:
        return self.loss(rollout, batch, progress)  # Learners of release 0.1 override this name.


def refuse_magnet(config: RunSettings) -> None:
    """For the other built-in learners, whose configs often extend one of PPO's."""
    weight = config.section("ppo").magnet_weight
    if weight.start or weight.end:
        raise InputError(f"ppo.magnet_weight needs algorithm: ppo. For {config.algorithm}, set it to 0")
