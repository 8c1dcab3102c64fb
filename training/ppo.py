"""Masked PPO with an entropy schedule and a KL term towards a magnet: a slowly moving average of the policy."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from ..agents.networks import Outputs
from ..agents.neural import hand_log_chances, masked_log_softmax
from ..envs.checks import TrainingError
from .config import Config
from .learner import Learner, move_towards
from .opponents import frozen_copy, section
from .rollout import Collector, Rollout


class PPO(Learner):
    def __init__(self, config: Config, trust_code: bool) -> None:
        super().__init__(config, trust_code)
        self.magnet = frozen_copy(self.network)
        self.optimiser = torch.optim.Adam(self.network.parameters(), eps=1e-5, fused=True)
        self.collector = Collector(self.acting, self.pool, config)

    def _learn(self, progress: float, random: np.random.Generator) -> tuple[int, dict[str, float]]:
        settings = self.settings
        self.network.eval()
        rollout = self.collector.collect(random)
        self.network.train()
        learning_rate = self.optimiser.param_groups[0]["lr"] = settings.learning_rate.at(progress)
        entropy_weight, magnet_weight = settings.entropy.at(progress), settings.magnet_weight.at(progress)
        history = defaultdict(list)
        minibatches = max(round(len(rollout.usable) / settings.minibatch_size), 1)
        for _ in range(settings.epochs if len(rollout.usable) > 1 else 0):
            for rows in np.array_split(random.permutation(rollout.usable), minibatches):
                loss, parts = self._loss(rollout, torch.from_numpy(rows), entropy_weight, magnet_weight)
                self._descend(loss)
                for name, part in parts.items():
                    history[name].append(part.item())
        move_towards(self.magnet, self.network, settings.magnet_rate)

        metrics = {name: float(np.mean(values)) for name, values in history.items()}
        if len(rollout.game_returns):
            metrics["return_against_opponents"] = float(rollout.game_returns.mean())
        metrics |= {"learning_rate": learning_rate, "entropy_weight": entropy_weight}
        return settings.num_envs * settings.rollout_steps, metrics

    def _loss(
        self, rollout: Rollout, rows: Tensor, entropy_weight: float, magnet_weight: float
    ) -> tuple[Tensor, dict[str, Tensor]]:
        settings, rows = self.settings, rows.to(self.agent.device)
        situations, situation, repeats = rollout.situations[rows].unique(return_inverse=True, return_counts=True)
        share = repeats / len(rows)
        features, masks = rollout.features.index_select(0, situations), rollout.masks.index_select(0, situations)
        outputs = Outputs(*self.network(features))
        log_chances = masked_log_softmax(outputs.logits, masks)
        chances = log_chances.softmax(dim=1)

        advantages = rollout.advantages[rows]
        if settings.normalise_advantages:
            advantages = (advantages - advantages.mean()) / (advantages.std(correction=0) + 1e-8)
        log_ratio = (
            log_chances.flatten().index_select(0, situation * masks.shape[1] + rollout.actions[rows])
            - rollout.log_chances[rows]
        )
        ratio = log_ratio.exp()
        clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
        parts = {
            "policy_loss": -torch.minimum(ratio * advantages, clipped * advantages).mean(),
            "value_loss": (outputs.value.index_select(0, situation) - rollout.returns[rows]).square().mean(),
            "entropy": -(chances * log_chances).sum(dim=1) @ share,
            "update_kl": (ratio - 1 - log_ratio).mean(),
        }
        loss = parts["policy_loss"] + settings.value_weight * parts["value_loss"] - entropy_weight * parts["entropy"]
        if magnet_weight:
            magnet_log_chances = masked_log_softmax(self.magnet(features)[0], masks)
            parts["magnet_kl"] = (chances * (log_chances - magnet_log_chances)).sum(dim=1) @ share
            loss = loss + magnet_weight * parts["magnet_kl"]
        if outputs.hand_logits is not None:
            odds, hands = rollout.deck_odds[situations], rollout.opposing_hands[rows]
            parts["hand_log_loss"] = nn.functional.nll_loss(
                hand_log_chances(outputs.hand_logits, odds).index_select(0, situation), hands
            )
            parts["deck_log_loss"] = -odds[situation, hands].log().mean()
            loss = loss + settings.belief_weight * parts["hand_log_loss"]
        return loss, parts

    def _descend(self, loss: Tensor) -> None:
        self.optimiser.zero_grad()
        loss.backward()
        norm = nn.utils.clip_grad_norm_(self.network.parameters(), self.settings.max_grad_norm)
        if not (loss + norm).isfinite():
            raise TrainingError(f"the loss is not finite after {self.steps:,} steps: try a lower ppo.learning_rate")
        self.optimiser.step()

    def _sections(self) -> dict[str, Mapping[str, Tensor]]:
        return super()._sections() | {"magnet": self.magnet.state_dict(), "games": self.collector.state()}

    def restore(self, steps: int, state: Mapping[str, Tensor]) -> None:
        super().restore(steps, state)
        self.magnet.load_state_dict(section(state, "magnet"))
        self.collector.restore(section(state, "games"))
