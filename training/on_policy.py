"""A base for learners that differ only in their loss on fresh rollouts."""

import numpy as np
import torch
from torch import Tensor

from ..core.errors import TrainingError
from .collector import Collector
from .learner import Learner, MeanMetrics
from .rollout_data import Minibatch, Rollout
from .settings import RunSettings

__all__ = ["Loss", "Minibatch", "OnPolicyLearner", "Rollout", "value_loss"]

Loss = tuple[Tensor, dict[str, Tensor]]  # What to minimise, and the figures to log.


class OnPolicyLearner(Learner):
    """Subclass it and implement `loss`."""

    supports_shaping = supports_workers = supports_discount_by_turn = True
    supports_recurrence = supports_moves_by = supports_reward_bonus = supports_game_mix = True
    adam_betas = 0.9, 0.999

    def __init__(self, config: RunSettings, trust_code: bool) -> None:
        super().__init__(config, trust_code)
        self.optimiser = torch.optim.Adam(self.network.parameters(), betas=self.adam_betas, eps=1e-5, fused=True)
        self.checkpointed["games"] = self.collector = Collector(self.acting, self.pool, config)

    @classmethod
    def missing_hook(cls) -> str | None:
        hooks = "loss", "_loss", "learn", "_learn"
        return "loss" if all(getattr(cls, name) is getattr(OnPolicyLearner, name) for name in hooks) else None

    def loss(self, rollout: Rollout, batch: Minibatch, progress: float) -> Loss:
        """The loss of the policy and of the value. That of a belief head is added to it."""
        raise NotImplementedError

    def prepare(self, rollout: Rollout) -> Rollout:
        """Override it to replace the advantages and returns before any gradient step."""
        return rollout

    def learn(self, progress: float, random: np.random.Generator) -> tuple[int, dict[str, float]]:
        shared, figures = self.config.learner, MeanMetrics()
        rollout = self.collector.collect(random)
        rollout = self._prepared(rollout) if len(rollout.usable) > 1 else rollout
        learning_rate = self.optimiser.param_groups[0]["lr"] = shared.learning_rate.at(progress)
        for _ in range(shared.epochs):
            for batch in rollout.minibatches(self.network, shared.minibatch_size, random):
                loss, parts = self._loss(rollout, batch, progress)
                if batch.outputs.hand_logits is not None:
                    parts |= rollout.belief_losses(batch, batch.outputs.hand_logits)
                    loss = loss + shared.belief_weight * parts["hand_log_loss"]
                self.gradient_step(loss)
                figures.add(parts)
        metrics = figures.means() | rollout.metrics() | {"learning_rate": learning_rate}
        return shared.num_envs * shared.rollout_steps, metrics

    # Learners of release 0.1 override these names.

    def _loss(self, rollout: Rollout, batch: Minibatch, progress: float) -> Loss:
        result = self.loss(rollout, batch, progress)
        if not isinstance(result, tuple):
            raise TrainingError(f"{type(self).__name__}.loss must return the loss, and a dict of figures to log")
        return result

    def _prepared(self, rollout: Rollout) -> Rollout:
        return self.prepare(rollout)


def value_loss(rollout: Rollout, batch: Minibatch) -> Tensor:
    return (batch.values - rollout.returns[batch.rows]).square().mean()
