"""Regularised Nash dynamics (R-NaD).

Perolat et al. (2022), "Mastering the Game of Stratego with Model-Free Multiagent Reinforcement Learning",
arXiv:2206.15378. A player pays its opponent a KL penalty for straying from a regularisation policy. That game has
one equilibrium, which NeuRD updates approach without cycling. It then becomes the next regularisation policy, and so
on towards an equilibrium of the real game.
"""

from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from ...agents.softmax import masked_log_softmax
from ...core.jit import Array
from ...core.settings import Real, Settings
from ..games import frozen_copy
from ..learner import polyak_update
from ..rollout import Minibatch, Rollout, Timeline
from ..settings import RunSettings, Steps, Weight
from .ppo import Loss, OnPolicyLearner


class RNaDSettings(Settings):
    eta: Weight = 0.2  # The weight of the KL penalty.
    replace_every_steps: Steps = 200_000  # How often the target network becomes the regularisation policy.
    target_rate: Annotated[Real, Field(gt=0, le=1)] = 0.3  # How far the target network moves in an update.
    logit_limit: Annotated[Real, Field(gt=0)] = 4.0  # NeuRD's threshold on centred logits.
    # The clip on importance-weighted advantages. OpenSpiel's is 10,000, which trains a weaker agent on Das.
    advantage_limit: Annotated[Real, Field(gt=0)] = 100.0


class RNaD(OnPolicyLearner):
    """Regularised Nash dynamics, as `algorithm: rnad` runs it: NeuRD updates in a game with a KL penalty.

    Args:
        config: The run's config. It reads the sections `rnad` and `learner`.
        trust_code: Whether the agents that the config names may run code as they load.
    """

    section, settings_type = "rnad", RNaDSettings
    supports_workers, supports_recurrence = True, False
    adam_betas = 0.0, 0.999  # Momentum would feed the cycling.

    def __init__(self, config: RunSettings, trust_code: bool) -> None:
        super().__init__(config, trust_code)
        self.rnad: RNaDSettings = config.section("rnad")
        # A moving average of the network, and the last two regularisation policies.
        self.target, self.reg_policy, self.previous_reg_policy = (frozen_copy(self.network) for _ in range(3))
        self.checkpointed |= {
            "target": self.target,
            "anchor": self.reg_policy,
            "earlier_anchor": self.previous_reg_policy,
        }
        self._reg_log_probs = torch.empty(0)  # For each unique observation of the current rollout.

    def learn(self, progress: float, random: np.random.Generator) -> tuple[int, dict[str, float]]:
        """Learn from one rollout, move the target network, and replace the regularisation policy if that is due.

        Args:
            progress: The share of `total_steps` taken, from 0 to 1.
            random: This update's generator.
        """
        steps, metrics = super().learn(progress, random)
        polyak_update(self.target, self.network, self.rnad.target_rate)
        every = self.rnad.replace_every_steps
        if (self.steps + steps) // every > self.steps // every:
            self.previous_reg_policy.load_state_dict(self.reg_policy.state_dict())
            self.reg_policy.load_state_dict(self.target.state_dict())
        return steps, metrics

    @torch.no_grad()
    def prepare(self, rollout: Rollout) -> Rollout:
        """Estimate the advantages in the regularised game, by the target network's values.

        Args:
            rollout: As it was played.
        """
        rnad, shared = self.rnad, self.config.learner
        # A new regularisation policy takes over gradually, during the first half of its period.
        alpha = min(1.0, 2 * (self.steps % rnad.replace_every_steps) / rnad.replace_every_steps)
        self._reg_log_probs = self._log_probs(self.reg_policy, rollout)
        if alpha < 1:
            self._reg_log_probs.lerp_(self._log_probs(self.previous_reg_policy, rollout), 1 - alpha)
        kl = (rollout.policies.exp() * (rollout.policies - self._reg_log_probs)).sum(dim=1)
        values = torch.cat([self.target(features)[1] for features in rollout.features.split(shared.minibatch_size)])
        kl_by_decision, values_by_decision = (each[rollout.observation_index].cpu().numpy() for each in (kl, values))
        timeline = with_kl_penalties(rollout.timeline, rnad.eta * kl_by_decision)._replace(values=values_by_decision)
        advantages, returns, _ = timeline.gae(shared.gamma, shared.gae_lambda)
        return rollout._replace(
            advantages=torch.from_numpy(advantages).to(values.device),
            returns=torch.from_numpy(returns).to(values.device),
        )

    def loss(self, rollout: Rollout, batch: Minibatch, progress: float) -> Loss:
        """Compute the NeuRD loss, with the value loss.

        Args:
            rollout: This update's decisions.
            batch: Some of them, with the network's present outputs.
            progress: Not used.
        """
        rnad, log_probs = self.rnad, batch.log_probs.detach()
        probs, log_ratios = log_probs.exp(), log_probs - self._reg_log_probs[batch.unique]
        weighted = batch.advantages / batch.old_log_probs.exp()
        clipped = weighted.clamp(-rnad.advantage_limit, rnad.advantage_limit)
        action_values = _mean_by_action(batch, clipped) - rnad.eta * log_ratios
        advantages = action_values - (probs * action_values).sum(dim=1, keepdim=True)
        parts = {
            "policy_loss": neurd_losses(batch.outputs.logits, batch.masks, advantages, rnad.logit_limit) @ batch.share,
            "value_loss": (batch.values - batch.returns).square().mean(),
            "entropy": batch.entropy.detach().mean(),
            "anchor_kl": (probs * log_ratios).sum(dim=1) @ batch.share,
            "clip_fraction": (clipped != weighted).float().mean(),
        }
        return parts["policy_loss"] + self.config.learner.value_weight * parts["value_loss"], parts

    def _log_probs(self, network: nn.Module, rollout: Rollout) -> Tensor:
        parts = rollout.features.split(self.config.learner.minibatch_size)
        return masked_log_softmax(torch.cat([network(features)[0] for features in parts]), rollout.masks)


def _mean_by_action(batch: Minibatch, values: Tensor) -> Tensor:
    """Average over each unique observation's decisions, by action. A decision counts as 0 for the others."""
    sums = torch.zeros_like(batch.log_probs)
    sums.view(-1).index_add_(0, batch.inverse * sums.shape[1] + batch.actions, values)
    return sums / (batch.share * len(batch.rows))[:, None]


def with_kl_penalties(timeline: Timeline, penalties: Array) -> Timeline:
    """Move each decision's penalty from its seat's reward to the other's, so that a zero-sum game stays one."""
    rewards, (time, game) = timeline.rewards.copy(), np.nonzero(timeline.deciding)
    seat = timeline.seats[time, game]
    rewards[time, game, seat] -= penalties
    rewards[time, game, 1 - seat] += penalties
    return timeline._replace(rewards=rewards)


def neurd_losses(logits: Tensor, masks: Tensor, advantages: Tensor, limit: float) -> Tensor:
    """Compute NeuRD's loss, by which each legal logit moves with its advantage, but not further out than the limit."""
    centred = logits - (logits * masks).sum(dim=1, keepdim=True) / masks.sum(dim=1, keepdim=True)
    free = masks & torch.where(advantages > 0, centred < limit, centred > -limit)
    return -(centred * advantages * free).sum(dim=1)
