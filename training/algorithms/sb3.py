"""Stable-Baselines3's MaskablePPO as a learner. It trains our networks, so its checkpoints are like any other.

PPO (Schulman et al., 2017, arXiv:1707.06347), with the masking of Huang and Ontanon (2020), "A Closer Look at Invalid
Action Masking in Policy Gradient Algorithms", arXiv:2006.14171.
"""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from torch import Tensor

from ...core.errors import InputError
from ...core.extras import require
from ...core.rng import derive_seed
from ..learner import Learner
from ..settings import RunSettings
from ..shaping import load_potential
from .ppo import PPOSettings, refuse_magnet

_METRICS = {
    "policy_gradient_loss": "policy_loss",
    "value_loss": "value_loss",
    "approx_kl": "update_kl",
    "clip_fraction": "clip_fraction",
    "explained_variance": "explained_variance",
}


class SB3Learner(Learner):
    section, settings_type = "ppo", PPOSettings
    supports_shaping = True
    required_extras: ClassVar = {"sb3_contrib": "sb3"}

    def __init__(self, config: RunSettings, trust_code: bool) -> None:
        from ...adapters.sb3 import NativeVecEnv, NetworkPolicy, ShapedRewards  # They need the extra.

        super().__init__(config, trust_code)
        self.ppo: PPOSettings = config.section("ppo")
        shared, potential = config.learner, load_potential(config)
        self.env = NativeVecEnv(
            config.game,
            shared.num_envs,
            derive_seed(config.seed, "games"),
            seat="random" if config.seat == "both" else config.seat,
            illegal="raise",
            game_options=config.game_options,
            feature_set=config.network.feature_set,
        )
        self.model = require("sb3_contrib", "sb3").MaskablePPO(
            NetworkPolicy,
            self.env if potential is None else ShapedRewards(self.env, potential, shared.gamma),
            n_steps=shared.rollout_steps,
            batch_size=self._minibatch_size(),
            n_epochs=shared.epochs,
            gamma=shared.gamma,
            gae_lambda=shared.gae_lambda,
            clip_range=self.ppo.clip,
            normalize_advantage=self.ppo.normalise_advantages,
            vf_coef=shared.value_weight,
            max_grad_norm=shared.max_grad_norm,
            stats_window_size=shared.num_envs * shared.rollout_steps,
            policy_kwargs={"network": self.network},
            device=self.agent.device,
        )
        self.model.set_logger(require("stable_baselines3.common.logger", "sb3").Logger(None, []))
        self.optimiser = self.model.policy.optimizer

    @classmethod
    def check_config(cls, config: RunSettings) -> None:
        refuse_magnet(config)
        if config.network.belief_head or config.network.blank:
            raise InputError("network.belief_head and network.blank need algorithm: ppo or rnad")
        if config.learner.stagger_steps:
            raise InputError(f"algorithm: {config.algorithm} does not stagger games: set learner.stagger_steps=0")
        super().check_config(config)

    def _minibatch_size(self) -> int:
        """Return a size that leaves no last minibatch of one, whose normalised advantage would be NaN."""
        shared = self.config.learner
        size = shared.minibatch_size
        while self.ppo.normalise_advantages and shared.num_envs * shared.rollout_steps % size == 1:
            size += 1
        return size

    def learn(self, progress: float, random: np.random.Generator) -> tuple[int, dict[str, float]]:
        from ...agents.sb3_agents import random_state_kept

        model, games, pool = self.model, self.env.games, self.pool
        learning_rate, model.ent_coef = self.config.learner.learning_rate.at(progress), self.ppo.entropy.at(progress)
        model.lr_schedule = lambda _: learning_rate
        games.set_opponent([(self.acting, pool.self_weight), *zip(pool.agents, pool.weights, strict=True)])
        before = games.actions_played
        with random_state_kept():
            np.random.seed(random.integers(2**32))  # SB3 shuffles with NumPy's global generator.
            try:
                model.learn(model.n_steps * model.n_envs, log_interval=None, reset_num_timesteps=False)
            finally:
                if not all(weights.isfinite().all() for weights in self.network.parameters()):
                    raise self.not_finite()
        logged = model.logger.name_to_value
        metrics = {ours: float(logged[f"train/{theirs}"]) for theirs, ours in _METRICS.items()}
        if model.ep_info_buffer:
            metrics["return_against_opponents"] = float(np.mean([episode["r"] for episode in model.ep_info_buffer]))
            model.ep_info_buffer.clear()
        metrics |= {"entropy": -float(logged["train/entropy_loss"]), "learning_rate": learning_rate}
        return games.actions_played - before, metrics | {"entropy_weight": model.ent_coef}

    def restore(self, steps: int, state: Mapping[str, Tensor]) -> None:
        """Restore the state, and deal new games from a new seed, since those in progress are not saved."""
        super().restore(steps, state)
        self.env.seed(derive_seed(self.config.seed, "games", steps))
