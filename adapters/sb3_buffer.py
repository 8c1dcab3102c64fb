"""A rollout buffer for MaskablePPO in which a trajectory runs from one decision of its seat to the next.

Saved models name its class by this module, so it cannot move.
"""

from collections.abc import Generator
from typing import Any

import numpy as np
from torch import Tensor

from ..core.errors import InputError
from ..core.extras import require
from ..core.jit import Array

require("sb3_contrib", "sb3")

from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer  # noqa: E402

_SAMPLED = ("observations", "actions", "values", "log_probs", "advantages", "returns", "action_masks")


class DecisionBuffer(MaskableRolloutBuffer):
    """A rollout buffer for MaskablePPO that leaves out each step whose mask offers one action.

    That step's reward goes to the decision before, with no discount. Give the class as `rollout_buffer_class`.
    """

    def compute_returns_and_advantage(self, last_values: Tensor, dones: Array) -> None:
        """Compute GAE over decisions.

        The last decision of a running game is no sample, and the one before it bootstraps from its value.

        Args:
            last_values: Not used, since they may be those of waiting seats, which are never trained.
            dones: For each sub-env, whether its last step ended a game.
        """
        decides = np.count_nonzero(self.action_masks, axis=2) > 1
        ends = np.vstack([self.episode_starts[1:], dones]).astype(bool)
        self._is_sample = np.zeros_like(decides)
        has_successor = np.zeros(self.n_envs, bool)
        ahead = np.zeros(self.n_envs, np.float32)  # The lambda-return from the step after this one.
        for step in reversed(range(self.buffer_size)):
            values, has_successor = self.values[step], has_successor | ends[step]
            ahead = self.rewards[step] + np.where(ends[step], 0, ahead)
            self._is_sample[step] = decides[step] & has_successor
            self.advantages[step] = np.where(self._is_sample[step], ahead - values, 0)
            ahead = np.where(decides[step], self.gamma * (values + self.gae_lambda * self.advantages[step]), ahead)
            has_successor |= decides[step]
        self.returns = self.advantages + self.values

    def get(self, batch_size: int | None = None) -> Generator[Any, None, None]:
        """Yield the decisions in shuffled minibatches of equal size.

        Args:
            batch_size: Their least size, since the advantages of a last minibatch of one would be NaN. With None, or
                with fewer decisions, there is one minibatch.
        """
        if not self.generator_ready:
            for name in _SAMPLED:
                setattr(self, name, getattr(self, name)[self._is_sample])
            self.generator_ready = True
        count = len(self.values)
        if count < 2:
            raise InputError(f"a rollout held {count} finished decisions, too few to learn from: raise n_steps")
        for rows in np.array_split(np.random.permutation(count), max(1, count // (batch_size or count))):
            yield self._get_samples(rows)
