"""A critic that sees the whole state, hidden parts included. It serves training alone, so the policy cannot peek.

Pinto et al. (2017), "Asymmetric Actor Critic for Image-Based Robot Learning", arXiv:1710.06542.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..core.jit import Array
from ..envs.batch import Batch, Step
from .gae import compiled_gae
from .rollout import Rollout, find_streaks
from .settings import RunSettings
from .shaping import load_potential

_ROWS_AT_ONCE = 2048
_FULL_MARGIN = 3 / 8  # Of the widest. Any more counts the same.


class _States(NamedTuple):
    """By time and game, up to the state after a rollout's last step."""

    inputs: Array  # The critic's records as bytes, since NumPy would copy records field by field.
    seats: Array
    potentials: Array  # For seat 0.
    margin_rewards: Array  # By seat, what the margin adds to the rewards of the step before.


class StateCritic:
    """Values every state of a rollout for seat 0, and takes the game to be zero-sum.

    So an action's first TD error comes from the state that it leads to, without the luck of the opponent's reply.
    A streak of one seat's steps, as a pick and its landing, has one value, and nothing is discounted within it.
    """

    def __init__(self, config: RunSettings, margin_weight: float, device: torch.device) -> None:
        self._margin_weight = margin_weight
        self._game, self._settings, self._potential = config.make_game(), config.learner, load_potential(config)
        self._scale = max(each.game.widest_return for each in config.mixed_games())
        self.network = self._game.required_part("critic")().to(device)
        self.optimiser = torch.optim.Adam(self.network.parameters(), betas=(0.9, 0.99), fused=True)
        self._recorded: list[_States] = []

    def record(self, batch: Batch, step: Step) -> None:
        """Record the games' present states, for `estimate`."""
        inputs = self.network.encode(self._game, step.observation, batch.hidden(step.player))
        potentials = self._potential(step.observation) if self._potential else np.zeros(len(inputs), np.float32)
        added, seats = np.zeros_like(step.rewards), step.player.astype(np.int64)
        self._input_type = inputs.dtype
        if self._margin_weight and step.done.any():
            margins = self._game.margins(step.final_state[step.done]) / (_FULL_MARGIN * self._game.widest_margin)
            added[step.done] = self._margin_weight * (self._scale * margins.clip(-1, 1) - step.rewards[step.done])
        as_bytes = inputs.view(f"V{inputs.itemsize}")
        self._recorded.append(_States(as_bytes, seats, np.where(seats, -potentials, potentials), added))

    def estimate(self, rollout: Rollout, critics_lambda: float) -> Rollout:
        """Return the rollout with this critic's advantages and returns, and set the targets for `losses`."""
        inputs, seats, potentials, added = map(np.stack, zip(*self._recorded, strict=True))
        self._recorded = []
        paid = rollout.timeline.rewards + added[1:], rollout.timeline.done
        rewards, done = (np.concatenate([each, np.zeros_like(each[:1])]) for each in paid)
        streaks, starts = find_streaks(seats, done)
        self._inputs = inputs[starts]
        with torch.no_grad():
            parts = np.array_split(self._inputs, 1 + len(self._inputs) // _ROWS_AT_ONCE)
            values = torch.cat([self._values(part) for part in parts]).cpu().numpy()[streaks]

        def gae(seat: int, rewards: Array, gae_lambda: float) -> Array:
            own, everywhere = (1 - 2 * seat) * (values + potentials), np.ones(seats.shape, bool)
            acting, gamma = np.full_like(seats, seat), self._settings.gamma
            return compiled_gae(acting, everywhere, own, rewards, done, gamma, gae_lambda, streaks)[0]

        # A reward bonus is one seat's alone, so the critic learns half the difference.
        targets = values + gae(0, (rewards - rewards[:, :, ::-1]) / 2, critics_lambda)
        self._targets = torch.from_numpy(targets[starts]).to(rollout.returns.device)
        deciding = np.nonzero(rollout.timeline.deciding)
        advantages = np.where(seats, *(gae(seat, rewards, self._settings.gae_lambda) for seat in (1, 0)))[deciding]
        returns = advantages + np.where(seats, -values, values)[deciding]
        return rollout._replace(
            advantages=torch.from_numpy(advantages).to(rollout.returns.device),
            returns=torch.from_numpy(returns).to(rollout.returns.device),
            usable=np.arange(len(advantages)),
        )

    def losses(self, rollout: Rollout, rng: np.random.Generator) -> Iterator[Tensor]:
        """Yield the squared error of each minibatch of one epoch."""
        count = rollout.workers.num_minibatches(len(self._inputs), self._settings.minibatch_size)
        for rows in np.array_split(rng.permutation(len(self._inputs)), count) if count else ():
            yield (self._values(self._inputs[rows]) - self._targets[rows]).square().mean()

    def _values(self, inputs: Array) -> Tensor:
        return self._scale * self.network.state_values(inputs.view(self._input_type))
