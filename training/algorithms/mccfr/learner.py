"""Outcome-sampling MCCFR with linear weights, and a network that is fitted to its average strategy.

Lanctot, Waugh, Zinkevich and Bowling (2009), "Monte Carlo Sampling for Regret Minimization in Extensive Games". The
weights and the network are as in Brown, Lerer, Gross and Sandholm (2019), "Deep Counterfactual Regret Minimization",
arXiv:1811.00164, but the regrets stay in a table. It sees observations and the returns of sampled games, and no more.
"""

import numpy as np
import torch

from ....agents.network_base import masked_log_softmax
from ....core.checks import tidy_name
from ....core.errors import InputError
from ....envs.das.view import AT
from ...game_mix import blank_games
from ...learner import Learner, MeanMetrics
from ...settings import SELF, RunSettings
from ..ppo import refuse_magnet
from .table import RegretTable


class MCCFR(Learner):
    section, supports_game_mix = "learner", True

    def __init__(self, config: RunSettings, trust_code: bool) -> None:
        super().__init__(config, trust_code)
        self.optimiser = torch.optim.Adam(self.network.parameters(), betas=(0.9, 0.99), fused=True)
        self.games = blank_games(config.mixed_games(), config.learner.num_envs)
        self.checkpointed["table"] = self.table = RegretTable(len(config.mixed_games()))

    @classmethod
    def check_config(cls, config: RunSettings) -> None:
        refuse_magnet(config)
        name = f"algorithm: {config.algorithm}"
        if not config.make_game().is_solvable:
            raise InputError(f"{name} keeps a table of observations, so it plays only single games of Das")
        if config.seat != "both" or {tidy_name(key) for key, weight in config.opponents.items() if weight} != {SELF}:
            raise InputError(f"{name} learns both seats against each other: remove opponents, seat and seats")
        if config.start_from:
            raise InputError(f"{name} fits the network to a table that starts empty: remove start_from")
        if config.learner.stagger_steps:
            raise InputError(f"{name} plays whole games: set learner.stagger_steps=0")
        super().check_config(config)

    def learn(self, progress: float, random: np.random.Generator) -> tuple[int, dict[str, float]]:
        if self.pool.changes:
            raise InputError(f"algorithm: {self.config.algorithm} plays only itself, so its opponents cannot be set")
        shared = self.config.learner
        keys = random.integers(2**64, size=shared.rollout_steps, dtype=np.uint64)
        steps = sum(self.table.iterate(self.games, key) for key in keys)
        learning_rate = self.optimiser.param_groups[0]["lr"] = shared.learning_rate.at(progress)
        return steps, self._fit_network(random) | {"learning_rate": learning_rate, "observations": len(self.table.rows)}

    def _fit_network(self, random: np.random.Generator) -> dict[str, float]:
        shared, rows, figures = self.config.learner, self.table.rows, MeanMetrics()
        weights = np.sqrt(rows["visits"])  # Common observations matter most, and rare ones must still be learned.
        arrays = (
            rows["average"] / rows["average"].sum(axis=1, keepdims=True),
            rows["value"] / rows["visits"],
            rows["mask"],
        )
        strategies, values, masks = (
            torch.from_numpy(each.astype(np.float32)).to(self.acting.device) for each in arrays
        )
        shape = max(shared.epochs * len(rows) // shared.minibatch_size, 1), shared.minibatch_size
        for batch in random.choice(len(rows), shape, p=weights / weights.sum()):
            observations = rows["observation"][batch]
            observations[:, AT.seat] = random.integers(2, size=len(batch))
            logits, guesses, *_ = self.network(self.acting.inputs(observations))
            targets, log_probs = strategies[batch], masked_log_softmax(logits, masks[batch] != 0)
            divergence = (targets.xlogy(targets) - targets * log_probs).sum(dim=1).mean()
            value_loss = (guesses - values[batch]).square().mean()
            self.gradient_step(divergence + shared.value_weight * value_loss)
            figures.add({"policy_loss": divergence, "value_loss": value_loss})
        return figures.means()
