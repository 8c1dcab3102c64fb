"""The loop that PPO and R-NaD share: play a rollout, then take gradient steps on minibatches of it."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..agents.networks import Outputs
from ..agents.neural import hand_log_chances, masked_log_softmax
from .config import Config
from .learner import Learner
from .opponents import section
from .rollout import Collector, Rollout

Loss = tuple[Tensor, dict[str, Tensor]]  # What to descend, and the parts to log.


class Minibatch(NamedTuple):
    # One row for each decision
    rows: Tensor  # Its index in the rollout.
    situation: Tensor  # Its index in the fields below.
    # One row for each situation
    situations: Tensor  # Its index in the rollout.
    share: Tensor  # Of the minibatch's decisions.
    features: Tensor
    masks: Tensor
    outputs: Outputs
    log_chances: Tensor


class OnPolicyLearner(Learner):
    adam_betas = 0.9, 0.999

    def __init__(self, config: Config, trust_code: bool) -> None:
        super().__init__(config, trust_code)
        self.optimiser = torch.optim.Adam(self.network.parameters(), betas=self.adam_betas, eps=1e-5, fused=True)
        self.collector = Collector(self.acting, self.pool, config)

    @abstractmethod
    def _loss(self, rollout: Rollout, batch: Minibatch, progress: float) -> Loss:
        """The loss of the policy and of the value. That of a belief head is added to it."""

    def _prepared(self, rollout: Rollout) -> Rollout:
        """A chance to replace the advantages and returns before any gradient step."""
        return rollout

    def _learn(self, progress: float, random: np.random.Generator) -> tuple[int, dict[str, float]]:
        settings = self.settings
        self.network.eval()
        rollout = self.collector.collect(random)
        learning_rate = self.optimiser.param_groups[0]["lr"] = settings.learning_rate.at(progress)
        metrics = self._fit(self._prepared(rollout), progress, random) if len(rollout.usable) > 1 else {}
        if len(rollout.game_returns):
            metrics["return_against_opponents"] = float(rollout.game_returns.mean())
        return settings.num_envs * settings.rollout_steps, metrics | {"learning_rate": learning_rate}

    def _fit(self, rollout: Rollout, progress: float, random: np.random.Generator) -> dict[str, float]:
        self.network.train()
        history = defaultdict(list)
        minibatches = max(round(len(rollout.usable) / self.settings.minibatch_size), 1)
        for _ in range(self.settings.epochs):
            for rows in np.array_split(random.permutation(rollout.usable), minibatches):
                batch = self._minibatch(rollout, torch.from_numpy(rows).to(self.agent.device))
                loss, parts = self._loss(rollout, batch, progress)
                if batch.outputs.hand_logits is not None:
                    parts |= _hand_losses(rollout, batch, batch.outputs.hand_logits)
                    loss = loss + self.settings.belief_weight * parts["hand_log_loss"]
                self._descend(loss)
                for name, part in parts.items():
                    history[name].append(part.detach())
        # Read once, since each read makes a GPU wait.
        return {name: float(np.mean(torch.stack(values).tolist())) for name, values in history.items()}

    def _minibatch(self, rollout: Rollout, rows: Tensor) -> Minibatch:
        situations, situation, repeats = rollout.situations[rows].unique(return_inverse=True, return_counts=True)
        features, masks = rollout.features.index_select(0, situations), rollout.masks.index_select(0, situations)
        outputs = Outputs(*self.network(features))
        log_chances = masked_log_softmax(outputs.logits, masks)
        return Minibatch(rows, situation, situations, repeats / len(rows), features, masks, outputs, log_chances)

    def _sections(self) -> dict[str, Mapping[str, Tensor]]:
        return super()._sections() | {"games": self.collector.state()}

    def restore(self, steps: int, state: Mapping[str, Tensor]) -> None:
        super().restore(steps, state)
        self.collector.restore(section(state, "games"))


def value_loss(rollout: Rollout, batch: Minibatch) -> Tensor:
    return (batch.outputs.value.index_select(0, batch.situation) - rollout.returns[batch.rows]).square().mean()


def _hand_losses(rollout: Rollout, batch: Minibatch, hand_logits: Tensor) -> dict[str, Tensor]:
    odds, hands = rollout.deck_odds[batch.situations], rollout.opposing_hands[batch.rows]
    guesses = hand_log_chances(hand_logits, odds).index_select(0, batch.situation)
    return {
        "hand_log_loss": nn.functional.nll_loss(guesses, hands),
        "deck_log_loss": -odds[batch.situation, hands].log().mean(),
    }
