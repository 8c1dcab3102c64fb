"""Masked PPO with an entropy schedule and a KL term towards a magnet: a slowly moving average of the policy."""

import copy
from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from ..agents.networks import Outputs, build_network
from ..agents.neural import NeuralAgent, hand_log_chances, masked_log_softmax
from ..envs.chance import derive_seed
from ..envs.checks import InputError, TrainingError
from .config import Config
from .opponents import OpponentPool, section
from .rollout import Collector, Rollout


def _checked_device(name: str) -> torch.device:
    try:
        device = torch.device(("cuda" if torch.cuda.is_available() else "cpu") if name == "auto" else name)
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0][:200]
        raise InputError(f"device {name!r} cannot be used ({reason}). Use cpu, auto, or a GPU such as cuda:0") from None
    return device


class PPO:
    def __init__(self, config: Config) -> None:
        self.config, self.settings, game = config, config.ppo, config.make_game()
        self.steps = 0
        self.network = build_network(game, config.network, derive_seed(config.seed, "weights"))
        self.network.to(_checked_device(config.device))
        self.magnet, average = (copy.deepcopy(self.network).requires_grad_(False) for _ in range(2))
        # What is evaluated and saved. With an average_rate of 1 it is the network itself.
        self.agent = NeuralAgent(game, 0, average, config.network)
        self.optimiser = torch.optim.Adam(self.network.parameters(), eps=1e-5, fused=True)
        learner = NeuralAgent(game, 0, self.network, config.network)
        self.pool = OpponentPool(config, learner)
        self.pool.seat_new_games(np.arange(self.settings.num_envs), np.random.default_rng(config.seed))
        self.collector = Collector(learner, self.pool, self.settings, derive_seed(config.seed, "games"))

    def update(self) -> dict[str, float]:
        """Collect one rollout and learn from it."""
        settings, progress = self.settings, self.steps / self.config.total_steps
        # Every draw follows from the seed and the step count, so a resumed run has no generator to restore.
        random = np.random.default_rng([self.config.seed, 1, self.steps])
        self.pool.reseed(derive_seed(self.config.seed, "opponents", self.steps))
        rollout = self.collector.collect(random)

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
        _move_towards(self.magnet, self.network, settings.magnet_rate)
        before, self.steps = self.steps, self.steps + settings.num_envs * settings.rollout_steps
        # Early on, the plain mean of all updates keeps the untrained weights from lingering.
        _move_towards(self.agent.network, self.network, max(settings.average_rate, 1 - before / self.steps))
        self.pool.remember(before, self.steps)

        metrics = {name: float(np.mean(values)) for name, values in history.items()}
        if len(rollout.game_returns):
            metrics["return_against_opponents"] = float(rollout.game_returns.mean())
        return metrics | {"learning_rate": learning_rate, "entropy_weight": entropy_weight}

    def _loss(
        self, rollout: Rollout, rows: Tensor, entropy_weight: float, magnet_weight: float
    ) -> tuple[Tensor, dict[str, Tensor]]:
        settings, rows = self.settings, rows.to(self.agent.device)
        features, masks = rollout.features.index_select(0, rows), rollout.masks.index_select(0, rows)
        outputs = Outputs(*self.network(features))
        log_chances = masked_log_softmax(outputs.logits, masks)
        chances = log_chances.softmax(dim=1)

        advantages = rollout.advantages[rows]
        if settings.normalise_advantages:
            advantages = (advantages - advantages.mean()) / (advantages.std(correction=0) + 1e-8)
        log_ratio = log_chances.gather(1, rollout.actions[rows, None])[:, 0] - rollout.log_chances[rows]
        ratio = log_ratio.exp()
        clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
        parts = {
            "policy_loss": -torch.minimum(ratio * advantages, clipped * advantages).mean(),
            "value_loss": (outputs.value - rollout.returns[rows]).square().mean(),
            "entropy": -(chances * log_chances).sum(dim=1).mean(),
            "update_kl": (ratio - 1 - log_ratio).mean(),
        }
        loss = parts["policy_loss"] + settings.value_weight * parts["value_loss"] - entropy_weight * parts["entropy"]
        if magnet_weight:
            magnet_log_chances = masked_log_softmax(self.magnet(features)[0], masks)
            parts["magnet_kl"] = (chances * (log_chances - magnet_log_chances)).sum(dim=1).mean()
            loss = loss + magnet_weight * parts["magnet_kl"]
        if outputs.hand_logits is not None:
            odds, hands = rollout.deck_odds[rows], rollout.opposing_hands[rows]
            parts["hand_log_loss"] = nn.functional.nll_loss(hand_log_chances(outputs.hand_logits, odds), hands)
            parts["deck_log_loss"] = -odds.gather(1, hands[:, None]).log().mean()
            loss = loss + settings.belief_weight * parts["hand_log_loss"]
        return loss, parts

    def _descend(self, loss: Tensor) -> None:
        self.optimiser.zero_grad()
        loss.backward()
        norm = nn.utils.clip_grad_norm_(self.network.parameters(), self.settings.max_grad_norm)
        if not (loss + norm).isfinite():
            raise TrainingError(f"the loss is not finite after {self.steps:,} steps: try a lower ppo.learning_rate")
        self.optimiser.step()

    def state(self) -> dict[str, Tensor]:
        """All that resuming needs beside the agent's weights."""
        moments = self.optimiser.state_dict()["state"]
        names = [name for name, _ in self.network.named_parameters()]
        arrays = self.collector.games.snapshot() | {"seating": self.pool.seating}
        sections = {
            "network": self.network.state_dict(),
            "magnet": self.magnet.state_dict(),
            "past": self.pool.state(),
            "games": {name: torch.from_numpy(array) for name, array in arrays.items()},
            **{f"optimiser.{names[index]}": values for index, values in moments.items()},
        }
        return {f"{prefix}.{name}": tensor for prefix, tensors in sections.items() for name, tensor in tensors.items()}

    def restore(self, steps: int, state: Mapping[str, Tensor]) -> None:
        self.steps = steps
        self.network.load_state_dict(section(state, "network"))
        self.magnet.load_state_dict(section(state, "magnet"))
        self.pool.restore(section(state, "past"))
        moments = [section(state, f"optimiser.{name}") for name, _ in self.network.named_parameters()]
        kept = {index: values for index, values in enumerate(moments) if values}
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": kept})
        arrays = {name: tensor.numpy() for name, tensor in section(state, "games").items()}
        self.pool.seating[:] = arrays.pop("seating")
        self.collector.step = self.collector.games.restore(arrays)


@torch.no_grad()
def _move_towards(follower: nn.Module, leader: nn.Module, rate: float) -> None:
    for own, target in zip(follower.parameters(), leader.parameters(), strict=True):
        own.lerp_(target, rate)
