"""Masked PPO with an entropy schedule and a KL term towards a magnet: a slowly moving average of the policy."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from ..agents.neural import masked_log_softmax
from .config import Config
from .learner import move_towards
from .on_policy import Loss, Minibatch, OnPolicyLearner, value_loss
from .opponents import frozen_copy, section
from .rollout import Rollout


class PPO(OnPolicyLearner):
    def __init__(self, config: Config, trust_code: bool) -> None:
        super().__init__(config, trust_code)
        self.magnet = frozen_copy(self.network)

    def _learn(self, progress: float, random: np.random.Generator) -> tuple[int, dict[str, float]]:
        steps, metrics = super()._learn(progress, random)
        move_towards(self.magnet, self.network, self.settings.magnet_rate)
        return steps, metrics | {"entropy_weight": self.settings.entropy.at(progress)}

    def _loss(self, rollout: Rollout, batch: Minibatch, progress: float) -> Loss:
        settings, rows, log_chances = self.settings, batch.rows, batch.log_chances
        entropy_weight, magnet_weight = settings.entropy.at(progress), settings.magnet_weight.at(progress)
        chances = log_chances.softmax(dim=1)
        advantages = rollout.advantages[rows]
        if settings.normalise_advantages:
            advantages = (advantages - advantages.mean()) / (advantages.std(correction=0) + 1e-8)
        played = batch.situation * log_chances.shape[1] + rollout.actions[rows]
        log_ratio = log_chances.flatten().index_select(0, played) - rollout.log_chances[rows]
        ratio = log_ratio.exp()
        clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
        parts = {
            "policy_loss": -torch.minimum(ratio * advantages, clipped * advantages).mean(),
            "value_loss": value_loss(rollout, batch),
            "entropy": -(chances * log_chances).sum(dim=1) @ batch.share,
            "update_kl": (ratio - 1 - log_ratio).mean(),
        }
        loss = parts["policy_loss"] + settings.value_weight * parts["value_loss"] - entropy_weight * parts["entropy"]
        if magnet_weight:
            magnet_log_chances = masked_log_softmax(self.magnet(batch.features)[0], batch.masks)
            parts["magnet_kl"] = (chances * (log_chances - magnet_log_chances)).sum(dim=1) @ batch.share
            loss = loss + magnet_weight * parts["magnet_kl"]
        return loss, parts

    def _sections(self) -> dict[str, Mapping[str, Tensor]]:
        return super()._sections() | {"magnet": self.magnet.state_dict()}

    def restore(self, steps: int, state: Mapping[str, Tensor]) -> None:
        super().restore(steps, state)
        self.magnet.load_state_dict(section(state, "magnet"))
