"""The on-policy loop of epochs and minibatches, and on it PPO, with masked actions and an optional magnet.

Schulman et al. (2017), "Proximal Policy Optimization Algorithms", arXiv:1707.06347. The magnet is a KL penalty
towards a slow moving average of the policy, after Sokota et al. (2023), "A Unified Approach to Reinforcement
Learning, Quantal Response Equilibria, and Two-Player Zero-Sum Games", arXiv:2206.05825.
"""

from typing import Annotated, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from ...core.errors import InputError, TrainingError
from ...core.settings import AnyCase, Real, Settings, between
from ..collector import Collector
from ..games import frozen_copy
from ..learner import Learner, MeanMetrics, polyak_update
from ..rollout import Minibatch, Rollout
from ..settings import LearningRate, RunSettings, Schedule, Scheduled, Share
from ..state_critic import StateCritic

Loss = tuple[Tensor, dict[str, Tensor]]  # What to minimise, and the figures to log.


class OnPolicyLearner(Learner):
    """The base of learners that differ only in their loss on fresh rollouts. Subclass it and implement `loss`.

    It applies all of the config's `learner` settings, with Adam.

    Args:
        config: The run's config.
        trust_code: Whether the agents that the config names may run code as they load.
    """

    supports_shaping = supports_workers = supports_discount_by_turn = True
    supports_recurrence = supports_moves_by = supports_reward_bonus = supports_game_mix = True
    adam_betas = 0.9, 0.999

    def __init__(self, config: RunSettings, trust_code: bool) -> None:
        super().__init__(config, trust_code)
        self.optimiser = torch.optim.Adam(self.network.parameters(), betas=self.adam_betas, eps=1e-5, fused=True)
        self.checkpointed["games"] = self.collector = Collector(self.acting, self.pool, config)

    def loss(self, rollout: Rollout, batch: Minibatch, progress: float) -> Loss:
        """Compute the loss of the policy and of the value. That of a belief head is added to it.

        Args:
            rollout: This update's decisions.
            batch: Some of them, with the network's present outputs.
            progress: The share of `total_steps` taken, from 0 to 1.

        Returns:
            The scalar to minimise, and a dict of figures to log.
        """
        raise NotImplementedError

    def prepare(self, rollout: Rollout) -> Rollout:
        """Return the rollout to learn from. Override it to replace the advantages and returns before any gradient step.

        Args:
            rollout: As it was played. Its `_replace` makes a changed copy.
        """
        return rollout

    def learn(self, progress: float, random: np.random.Generator) -> tuple[int, dict[str, float]]:
        """Collect a rollout, `prepare` it, and minimise `loss` on its minibatches for `learner.epochs` passes.

        Args:
            progress: The share of `total_steps` taken, from 0 to 1.
            random: This update's generator.

        Returns:
            The steps played, and the metrics.
        """
        shared, figures = self.config.learner, MeanMetrics()
        learning_rate = self.optimiser.param_groups[0]["lr"] = shared.learning_rate.at(progress)

        rollout = self._collect(progress, random, figures)
        rollout = self.prepare(rollout) if len(rollout.usable) > 1 else rollout
        for _ in range(shared.epochs):
            for batch in rollout.minibatches(self.network, shared.minibatch_size, random):
                if not isinstance(result := self.loss(rollout, batch, progress), tuple):
                    raise TrainingError(
                        f"{type(self).__name__}.loss must return the loss, and a dict of figures to log"
                    )
                loss, parts = result
                if batch.outputs.hand_logits is not None:
                    parts |= rollout.belief_losses(batch, batch.outputs.hand_logits)
                    loss = loss + shared.belief_weight * parts["hand_log_loss"]
                self.gradient_step(loss)
                figures.add(parts)

        metrics = figures.means() | rollout.metrics() | {"learning_rate": learning_rate}
        return shared.num_envs * shared.rollout_steps, metrics

    def _collect(self, progress: float, random: np.random.Generator, figures: MeanMetrics) -> Rollout:
        """Play a rollout, which comes with GAE advantages and lambda-returns."""
        return self.collector.collect(random)


class PPOSettings(Settings):
    clip: Annotated[Real, Field(gt=0)] = 0.2  # How far from 1 the probability ratio still has a gradient.
    entropy: Scheduled = Schedule(start=0.05, end=0.01)  # The weight of the entropy bonus.
    magnet_weight: Scheduled = Schedule(start=0, end=0)  # The weight of the KL penalty.
    magnet_rate: Share = 0.01  # How far the magnet moves towards the network in an update.
    normalise_advantages: bool = True  # Within each minibatch.
    critic: Annotated[Literal["network", "state"], AnyCase] = "network"  # Whose values give the advantages.
    critic_learning_rate: LearningRate = Schedule(start=3e-3, end=1e-5)
    critic_epochs: Annotated[int, between(1, 100)] = 1
    critic_lambda: Share = 0.75
    critic_margin: Share = 0.0  # The share of the final reward that goes by the margin.


class PPO(OnPolicyLearner):
    """Proximal policy optimisation with masked actions, as `algorithm: ppo` runs it.

    The optional magnet is a KL penalty towards a slow moving average of the network. A subclass may override `loss`
    and `prepare`.

    Args:
        config: The run's config. It reads the sections `ppo` and `learner`.
        trust_code: Whether the agents that the config names may run code as they load.
    """

    section, settings_type, supports_workers = "ppo", PPOSettings, True
    _critic: StateCritic | None = None

    def __init__(self, config: RunSettings, trust_code: bool) -> None:
        super().__init__(config, trust_code)
        self.ppo: PPOSettings = config.section("ppo")
        self.checkpointed["magnet"] = self.magnet = frozen_copy(self.network)
        if self.ppo.critic == "state":
            self._critic = StateCritic(config, self.ppo.critic_margin, self.acting.device)
            self.checkpointed |= {"state_critic": self._critic.network, "state_optimiser": self._critic.optimiser}

    @classmethod
    def check_config(cls, config: RunSettings) -> None:
        """Also refuse `ppo.critic: state` in a game that has no such critic.

        Args:
            config: The config, as it is loaded.
        """
        super().check_config(config)
        if config.section("ppo").critic == "state" and (game := config.make_game()).parts.critic is None:
            raise InputError(f"{game.title} has no critic of the whole state: set ppo.critic=network")

    def _collect(self, progress: float, random: np.random.Generator, figures: MeanMetrics) -> Rollout:
        if not (critic := self._critic):
            return super()._collect(progress, random, figures)
        rollout = critic.estimate(self.collector.collect(random, critic.record), self.ppo.critic_lambda)
        critic.optimiser.param_groups[0]["lr"] = self.ppo.critic_learning_rate.at(progress)
        for _ in range(self.ppo.critic_epochs):
            for loss in critic.losses(rollout, random):
                self.gradient_step(loss, critic.optimiser)
                figures.add({"critic_loss": loss})
        return rollout

    def learn(self, progress: float, random: np.random.Generator) -> tuple[int, dict[str, float]]:
        """Learn from one rollout, and move the magnet.

        Args:
            progress: The share of `total_steps` taken, from 0 to 1.
            random: This update's generator.
        """
        steps, metrics = super().learn(progress, random)
        polyak_update(self.magnet, self.network, self.ppo.magnet_rate)
        return steps, metrics | {"entropy_weight": self.ppo.entropy.at(progress)}

    def loss(self, rollout: Rollout, batch: Minibatch, progress: float) -> Loss:
        """Compute the clipped surrogate loss, with the value loss, the entropy bonus and any magnet's penalty.

        Args:
            rollout: This update's decisions.
            batch: Some of them, with the network's present outputs.
            progress: The share of `total_steps` taken, from 0 to 1.
        """
        ppo, advantages = self.ppo, batch.advantages
        if ppo.normalise_advantages:
            advantages = (advantages - advantages.mean()) / (advantages.std(correction=0) + 1e-8)

        log_ratio = batch.new_log_probs - batch.old_log_probs
        ratio = log_ratio.exp()
        clipped_ratio = ratio.clamp(1 - ppo.clip, 1 + ppo.clip)
        policy_loss = -torch.minimum(ratio * advantages, clipped_ratio * advantages).mean()
        value_loss = (batch.values - batch.returns).square().mean()
        entropy = batch.entropy.mean()
        loss = policy_loss + self.config.learner.value_weight * value_loss - ppo.entropy.at(progress) * entropy
        parts = {
            "policy_loss": policy_loss,
            "value_loss": value_loss,
            "entropy": entropy,
            "update_kl": (ratio - 1 - log_ratio).mean(),  # What others log as approx_kl.
            "clip_fraction": (clipped_ratio != ratio).float().mean(),
        }

        if magnet_weight := ppo.magnet_weight.at(progress):
            ours, magnets = batch.legal_log_probs, batch.legal.log_softmax(batch.outputs_of(self.magnet).logits)
            kl = (ours.softmax(dim=1) * (ours - magnets)).sum(dim=1)
            parts["magnet_kl"] = kl.index_select(0, batch.inverse).mean()
            loss = loss + magnet_weight * parts["magnet_kl"]
        return loss, parts


def refuse_magnet(config: RunSettings) -> None:
    """Refuse PPO's magnet for another built-in learner, whose config often extends one of PPO's."""
    weight = config.section("ppo").magnet_weight
    if weight.start or weight.end:
        raise InputError(f"ppo.magnet_weight needs algorithm: ppo. For {config.algorithm}, set it to 0")
