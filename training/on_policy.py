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

    @classmethod
    def missing_hook(cls) -> str | None:
        hooks = "loss", "_loss", "learn", "_learn"
        return "loss" if all(getattr(cls, name) is getattr(OnPolicyLearner, name) for name in hooks) else None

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
