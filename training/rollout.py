"""On-policy data: collecting the learner's decisions, estimating their advantages, and cutting minibatches.

Decisions made in one step on equal observations share one pass of the network, which spares a small game most of
its work. So some tensors have a row for each decision, and others a row for each unique observation.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..agents.network_base import Outputs, masked_log_softmax, probs_of
from ..agents.neural import NeuralAgent, hand_log_probs
from ..agents.sampling import sample
from ..core.jit import Array, kernel
from .games import TrainingGames
from .opponents import OpponentPool
from .settings import RunSettings
from .shaping import load_potential
from .worker_group import ALONE, WorkerGroup

_RECORDED = ("masks", "policies", "hand_priors", "observation_index", "actions", "log_probs", "opposing_hands")


class Timeline(NamedTuple):
    """Who acted and who was paid. Arrays are [time, game], but `values` and `potentials` are by decision."""

    seats: Array
    deciding: Array  # Where the learner acted.
    values: Array
    rewards: Array  # Also by seat.
    done: Array
    potentials: Array | float = 0.0  # For reward shaping.
    turns: Array | None = None  # Those that the acting seat has finished, if discounting is by turn.

    def gae(self, gamma: float, gae_lambda: float) -> tuple[Array, Array, Array]:
        """The advantage and the lambda-return of each decision, and the indices of those that have them."""
        seats, deciding, values = self.seats, self.deciding, np.zeros(self.seats.shape, np.float32)
        # Adding the potential to the value gives the TD errors of the shaped rewards.
        values[deciding] = self.values + self.potentials
        advantages, defined = gae_by_seat(
            seats, deciding, values, self.rewards, self.done, gamma, gae_lambda, self.turns
        )
        return advantages[deciding], advantages[deciding] + self.values, np.flatnonzero(defined[deciding])


@kernel
def gae_by_seat(
    seats: Array,
    deciding: Array,
    values: Array,
    rewards: Array,
    done: Array,
    gamma: float,
    gae_lambda: float,
    turns: Array | None = None,
) -> tuple[Array, Array]:
    """Generalised advantage estimates (Schulman et al., 2016) along each seat's own decisions, and where defined.

    A decision's reward is all that its seat is paid until it next decides, whoever's action brings that about. A
    seat's last decision in an unfinished game has no advantage: the one before bootstraps from its value. Given
    `turns`, neither gamma nor lambda applies between two decisions of one turn.
    """
    advantages, defined = np.zeros(seats.shape, np.float32), np.zeros(seats.shape, np.bool_)
    for game in range(seats.shape[1]):
        for seat in range(2):
            next_value = next_advantage = reward = 0.0
            has_next_value, next_turn = False, -1
            for time in range(len(seats) - 1, -1, -1):
                if done[time, game]:
                    next_value = next_advantage = reward = 0.0
                    has_next_value = True
                reward += rewards[time, game, seat]
                if not deciding[time, game] or seats[time, game] != seat:
                    continue
                discount, decay = gamma, gae_lambda
                if turns is not None:
                    if turns[time, game] == next_turn:
                        discount = decay = 1.0
                    next_turn = turns[time, game]
                if has_next_value:
                    td_error = reward + discount * next_value - values[time, game]
                    next_advantage = td_error + discount * decay * next_advantage
                    advantages[time, game], defined[time, game] = next_advantage, True
                next_value, reward, has_next_value = values[time, game], 0.0, True
    return advantages, defined


class Minibatch(NamedTuple):
    """Some decisions of a rollout, with the network's present outputs for them."""

    # One row for each decision
    rows: Tensor  # Its index in the rollout.
    inverse: Tensor  # Its index in the fields of unique observations.
    actions: Tensor
    old_log_probs: Tensor  # Of its action, when it was played.
    advantages: Tensor
    returns: Tensor
    # One row for each unique observation
    unique: Tensor  # Its index in the rollout.
    share: Tensor  # Of the minibatch's decisions, so that `x @ share` is a mean over decisions.
    features: Tensor
    masks: Tensor
    outputs: Outputs
    log_probs: Tensor  # Of every action.

    @property
    def new_log_probs(self) -> Tensor:
        """Of each decision's action."""
        return self.log_probs.flatten().index_select(0, self.inverse * self.log_probs.shape[1] + self.actions)

    @property
    def values(self) -> Tensor:
        """For each decision."""
        return self.outputs.value.index_select(0, self.inverse)


class Rollout(NamedTuple):
    # One row for each unique observation
    features: Tensor
    masks: Tensor
    policies: Tensor  # The log probabilities of all actions, as they were played.
    hand_priors: Tensor  # Empty without a belief head, like `opposing_hands`.
    # One row for each decision of the learner's
    observation_index: Tensor
    actions: Tensor
    log_probs: Tensor
    opposing_hands: Tensor
    advantages: Tensor
    returns: Tensor
    usable: Array  # The decisions that have an advantage.
    game_returns: Array  # The learner's returns in finished games against others.
    timeline: Timeline
    workers: WorkerGroup = ALONE

    def minibatches(self, network: nn.Module, size: int, random: np.random.Generator) -> Iterator[Minibatch]:
        """One epoch, in equal parts of about `size` decisions over all workers. A lone one is not learned from."""
        usable = self.workers.counts(len(self.usable))
        count = min(max(round(sum(usable) / size), 1), *usable)
        for part in np.array_split(random.permutation(self.usable), count) if min(usable) > 1 else ():
            rows = torch.from_numpy(part).to(self.features.device)
            unique, inverse, repeats = self.observation_index[rows].unique(return_inverse=True, return_counts=True)
            features, masks = self.features.index_select(0, unique), self.masks.index_select(0, unique)
            outputs = Outputs(*network(features))
            yield Minibatch(
                rows=rows,
                inverse=inverse,
                actions=self.actions[rows],
                old_log_probs=self.log_probs[rows],
                advantages=self.advantages[rows],
                returns=self.returns[rows],
                unique=unique,
                share=repeats / len(rows),
                features=features,
                masks=masks,
                outputs=outputs,
                log_probs=masked_log_softmax(outputs.logits, masks),
            )

    def belief_losses(self, batch: Minibatch, hand_logits: Tensor) -> dict[str, Tensor]:
        """The belief head's log loss on the opposing hand, and the prior's to compare it with."""
        priors, hands = self.hand_priors[batch.unique], self.opposing_hands[batch.rows]
        guesses = hand_log_probs(hand_logits, priors).index_select(0, batch.inverse)
        return {
            "hand_log_loss": nn.functional.nll_loss(guesses, hands),
            "deck_log_loss": -priors[batch.inverse, hands].log().mean(),
        }

    def metrics(self) -> dict[str, float]:
        """Each is left out where it is not defined."""
        metrics = {"return_against_opponents": float(self.game_returns.mean())} if len(self.game_returns) else {}
        returns = self.returns.cpu().numpy()[self.usable]
        if len(returns) and returns.var() > 0:
            errors = returns - self.timeline.values[self.usable]
            metrics["explained_variance"] = float(1 - errors.var() / returns.var())
        return metrics


# Learners of release 0.1 know some fields by other names.
for _kind, _names in (
    (Minibatch, {"situation": "inverse", "situations": "unique", "log_chances": "log_probs"}),
    (Rollout, {"situations": "observation_index", "log_chances": "log_probs", "deck_odds": "hand_priors"}),
):
    for _old, _new in _names.items():
        setattr(_kind, _old, getattr(_kind, _new))


class Collector(TrainingGames):
    def __init__(self, learner: NeuralAgent, pool: OpponentPool, config: RunSettings) -> None:
        super().__init__(pool, config)
        self._learner, self._potential, settings = learner, load_potential(config), config.learner
        # By far the largest array, so it is allocated once.
        rows = len(self.batch) * settings.rollout_steps
        self._features = torch.empty(rows, learner.game.num_features, device=learner.device)
        self._filled = 0

    def collect(self, random: np.random.Generator) -> Rollout:
        """Play `learner.rollout_steps` actions in every game."""
        settings = self._config.learner
        shape = settings.rollout_steps, len(self.batch)
        seats, deciding, done = np.zeros(shape, np.int64), np.zeros(shape, bool), np.zeros(shape, bool)
        values, potentials, rewards = (np.zeros(each, np.float32) for each in (shape, shape, (*shape, 2)))
        turns = np.zeros(shape, np.int64) if settings.discount_by == "turn" else None
        recorded: dict[str, list[Array]] = defaultdict(list)
        actions, game_returns, self._filled = np.zeros(len(self.batch), np.int64), [], 0
        self._learner.network.eval()
        for time in range(settings.rollout_steps):
            seats[time], deciding[time] = self.step.player, self.deciding
            if turns is not None:
                turns[time] = self.batch.game.turns_taken(self.step.observation)
            if len(rows := np.flatnonzero(deciding[time])):
                actions[rows], values[time, rows] = self._decide(rows, recorded, random)
                if self._potential:
                    potentials[time, rows] = self._potential(self.step.observation[rows])
            step = self.play(actions, random)
            rewards[time], done[time] = step.rewards, step.done
            game_returns.append(self.finished_returns)
        self._learner.network.train()
        timeline = Timeline(seats, deciding, values[deciding], rewards, done, potentials[deciding], turns)
        arrays = {name: np.concatenate(recorded[name] or [np.zeros(0, np.float32)]) for name in _RECORDED}
        arrays["advantages"], arrays["returns"], usable = timeline.gae(settings.gamma, settings.gae_lambda)
        return Rollout(
            features=self._features[: self._filled],
            usable=usable,
            timeline=timeline,
            workers=self._workers,
            game_returns=np.concatenate(game_returns),
            **{name: torch.from_numpy(array).to(self._learner.device) for name, array in arrays.items()},
        )

    @torch.no_grad()
    def _decide(
        self, rows: Array, recorded: dict[str, list[Array]], random: np.random.Generator
    ) -> tuple[Array, Array]:
        """Sample the learner's actions in these games, record them, and return them with their values."""
        game, seen = self._learner.game, self.step.observation[rows]
        first, inverse = unique_observations(seen)
        seen, masks, start = seen[first], self.step.action_mask[rows[first]] != 0, self._filled
        self._filled += len(seen)
        self._features[start : self._filled] = features = self._learner.inputs(seen)
        outputs = Outputs(*self._learner.network(features))
        log_probs = masked_log_softmax(outputs.logits.cpu(), torch.from_numpy(masks))
        keys = random.integers(2**64, size=len(rows), dtype=np.uint64)
        actions = sample(probs_of(log_probs), keys, inverse)
        recorded["masks"].append(masks)
        recorded["policies"].append(log_probs.numpy())
        recorded["observation_index"].append(start + inverse)
        recorded["actions"].append(actions)
        recorded["log_probs"].append(log_probs.numpy()[inverse, actions])
        if self._learner.settings.belief_head:
            # The true hand is a label for the belief head, and never an input.
            recorded["hand_priors"].append(game.hand_prior(seen).astype(np.float32))
            recorded["opposing_hands"].append(game.hand_labels(self.batch.hidden(self.step.player)[rows]))
        return actions, outputs.value.cpu().numpy()[inverse]


def unique_observations(observations: Array) -> tuple[Array, Array]:
    """As `np.unique` over rows, in the order of their bytes: the first index of each, and the inverse."""
    # Sorting 64-bit hashes is far quicker than sorting whole rows.
    hashes = _hashes(observations, _hash_multipliers(observations.shape[1]))
    _, first, group = np.unique(hashes, return_index=True, return_inverse=True)
    order = observations[first].view(f"V{observations[0].nbytes}")[:, 0].argsort()
    return first[order], order.argsort()[group]


@kernel
def _hashes(rows: Array, multipliers: Array) -> Array:
    hashes = np.empty(len(rows), np.uint64)
    for index in range(len(rows)):
        row, total = rows[index], np.uint64(0)
        for column in range(len(row)):
            total += np.uint64(row[column]) * multipliers[column]
        hashes[index] = total
    return hashes


@cache
def _hash_multipliers(size: int) -> Array:
    return np.random.default_rng(0).integers(2**64, size=size, dtype=np.uint64)
