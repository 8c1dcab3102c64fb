"""Rollouts: the learner's decisions between two updates, their advantages, and minibatches of them.

Decisions made in one step on equal observations share one pass of the network, which makes PPO several times faster
in Das. So some tensors have a row for each decision, and others a row for each unique observation. Under a
recurrent network no two decisions share one.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..agents.network_base import Outputs, Sequences, as_network, unroll
from ..agents.neural import hand_log_probs
from ..agents.softmax import LegalActions, masked_log_softmax
from ..core.jit import Array
from .gae import compiled_gae
from .worker_group import ALONE, WorkerGroup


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
        """Return each decision's advantage and lambda-return, and the indices of the decisions that have them."""
        seats, deciding, values = self.seats, self.deciding, np.zeros(self.seats.shape, np.float32)
        # Adding the potential to the value gives the TD errors of the shaped rewards.
        values[deciding] = self.values + self.potentials
        advantages, defined = compiled_gae(
            seats, deciding, values, self.rewards, self.done, gamma, gae_lambda, self.turns
        )
        return advantages[deciding], advantages[deciding] + self.values, np.flatnonzero(defined[deciding])

    def sequence_ids(self) -> Array:
        """Number each decision by its sequence: one seat's decisions within one game."""
        steps, games = self.seats.shape
        ended_before = self.done.cumsum(axis=0) - self.done
        return np.asarray(((np.arange(games) * steps + ended_before) * 2 + self.seats)[self.deciding])


def find_streaks(seats: Array, done: Array) -> tuple[Array, Array]:
    """Number each step by its streak, and mark the steps that start one. All arrays are [time, game].

    A streak is one seat's consecutive steps, such as a pick and its landing.
    """
    starts = np.ones(seats.shape, bool)
    starts[1:] = (seats[1:] != seats[:-1]) | done[:-1]
    return np.maximum.accumulate(starts * starts.cumsum().reshape(starts.shape)) - 1, starts


class Minibatch(NamedTuple):
    """Some decisions of a rollout, with the network's present outputs for them.

    The fields up to `returns`, with `new_log_probs`, `values` and `entropy`, have a row for each decision, and are all
    that most losses need. Equal observations share one pass of the network, so the fields from `unique` on, and
    `log_probs`, have a row for each unique observation.

    Attributes:
        rows: Each decision's index in the rollout.
        inverse: Its index in the fields of unique observations, so that `x[inverse]` has a row for each decision.
        actions: The action played.
        old_log_probs: Of that action, when it was played.
        advantages: By GAE, unless `prepare` has replaced them.
        returns: Lambda-returns, likewise.
        unique: Each unique observation's index in the rollout.
        share: Its share of the minibatch's decisions, so that `x @ share` is a mean over decisions.
        features: The network's input.
        masks: The legal actions.
        outputs: The network's present outputs.
        legal: The legal actions' `ids`, padded to the longest row. Its `log_softmax(logits)` has that shape.
        legal_log_probs: The network's present log probabilities of those.
        sequences: How the rows follow each other, for a recurrent network.
    """

    # One row for each decision
    rows: Tensor
    inverse: Tensor
    actions: Tensor
    old_log_probs: Tensor
    advantages: Tensor
    returns: Tensor
    # One row for each unique observation
    unique: Tensor
    share: Tensor
    features: Tensor
    masks: Tensor
    outputs: Outputs
    legal: LegalActions
    legal_log_probs: Tensor
    sequences: Sequences | None = None

    def __repr__(self) -> str:
        return f"<Minibatch of {len(self.rows):,} decisions on {len(self.unique):,} unique observations>"

    def outputs_of(self, network: nn.Module) -> Outputs:
        """Run another network on the minibatch, and return its outputs for each unique observation.

        Args:
            network: One of the same kind as the learner's.
        """
        return _outputs(network, self.features, self.sequences)

    @property
    def log_probs(self) -> Tensor:
        """The present log probability of every action, for each unique observation."""
        return masked_log_softmax(self.outputs.logits, self.masks)

    @property
    def new_log_probs(self) -> Tensor:
        """The present log probability of each decision's action."""
        places = (self.legal.ids.index_select(0, self.inverse) == self.actions[:, None]).max(dim=1).indices
        return self.legal_log_probs.flatten().index_select(0, self.inverse * self.legal.ids.shape[1] + places)

    @property
    def values(self) -> Tensor:
        """The present value of each decision."""
        return self.outputs.value.index_select(0, self.inverse)

    @property
    def entropy(self) -> Tensor:
        """The entropy of the present policy at each decision."""
        return -(self.legal_log_probs.softmax(dim=1) * self.legal_log_probs).sum(dim=1).index_select(0, self.inverse)


def _outputs(network: nn.Module, features: Tensor, sequences: Sequences | None) -> Outputs:
    return Outputs(*network(features)) if sequences is None else unroll(network, features, sequences)


class Rollout(NamedTuple):
    """The learner's decisions between two updates.

    The fields up to `hand_priors` have a row for each unique observation, and those from `observation_index` to
    `returns` a row for each decision.

    Attributes:
        features: The network's input.
        masks: The legal actions.
        policies: The log probabilities of all actions, as they were played.
        hand_priors: The deck's odds for the opposing hand. Empty without a belief head, like `opposing_hands`.
        observation_index: Each decision's index among the unique observations.
        actions: The action played.
        log_probs: Of that action, when it was played.
        opposing_hands: The true one, as a row of `HANDS`.
        advantages: By GAE, along each seat's own decisions.
        returns: Lambda-returns.
        usable: The indices of the decisions that have an advantage.
        game_returns: The learner's returns in finished games against others.
        timeline: Who acted and who was paid, by time and game. Its `gae(gamma, gae_lambda)` gives the advantages, the
            returns and `usable`.
        workers: The processes that share the run.
        states: A recurrent network's, before each decision.
    """

    # One row for each unique observation
    features: Tensor
    masks: Tensor
    policies: Tensor
    hand_priors: Tensor
    # One row for each decision of the learner's
    observation_index: Tensor
    actions: Tensor
    log_probs: Tensor
    opposing_hands: Tensor
    advantages: Tensor
    returns: Tensor
    usable: Array
    game_returns: Array
    timeline: Timeline
    workers: WorkerGroup = ALONE
    states: Tensor | None = None

    def __repr__(self) -> str:
        return f"<Rollout of {len(self.actions):,} decisions, {len(self.usable):,} usable>"

    def minibatches(self, network: nn.Module, size: int, random: np.random.Generator) -> Iterator[Minibatch]:
        """Yield one epoch of the usable decisions, in equal parts. A lone decision is not learned from.

        For a recurrent network the parts hold whole sequences, which start from their states as they were played.

        Args:
            network: It is run on each part as that is yielded.
            size: About how many decisions a part has, over all workers.
            random: Shuffles the decisions.
        """
        for part, sequences in self._parts(size, random, as_network(network).shares_turns):
            rows = torch.from_numpy(part).to(self.features.device)
            if sequences is None:
                unique, inverse = self.observation_index[rows].unique(return_inverse=True)
            else:
                unique, inverse = rows, torch.arange(len(rows), device=rows.device)
            features, masks = self.features.index_select(0, unique), self.masks.index_select(0, unique)
            outputs, legal = _outputs(network, features, sequences), LegalActions.of(masks)
            yield Minibatch(
                rows=rows,
                inverse=inverse,
                actions=self.actions[rows],
                old_log_probs=self.log_probs[rows],
                advantages=self.advantages[rows],
                returns=self.returns[rows],
                unique=unique,
                share=inverse.bincount() / len(rows),
                features=features,
                masks=masks,
                outputs=outputs,
                legal=legal,
                legal_log_probs=legal.log_softmax(outputs.logits),
                sequences=sequences,
            )

    def _parts(self, size: int, rng: np.random.Generator, by_streak: bool) -> Iterator[tuple[Array, Sequences | None]]:
        if not (count := self.workers.num_minibatches(len(self.usable), size)):
            return
        if self.states is None:
            if by_streak:
                ids = find_streaks(self.timeline.seats, self.timeline.done)[0][self.timeline.deciding][self.usable]
                shuffled = self.usable[rng.permutation(ids.max() + 1)[ids].argsort(kind="stable")]
            else:
                shuffled = rng.permutation(self.usable)
            yield from ((part, None) for part in np.array_split(shuffled, count))
            return
        ids = self.timeline.sequence_ids()[self.usable]
        shuffled = rng.permutation(np.unique(ids))
        for chosen in np.array_split(shuffled, min(count, *self.workers.counts(len(shuffled)))):
            order, batch_sizes = _packed(ids[is_chosen := np.isin(ids, chosen)])
            part = self.usable[is_chosen][order]
            yield part, Sequences(self.states[part[: batch_sizes[0]]], batch_sizes)

    def belief_losses(self, batch: Minibatch, hand_logits: Tensor) -> dict[str, Tensor]:
        """Return the belief head's `hand_log_loss` on the opposing hand, and the prior's `deck_log_loss` to compare.

        Args:
            batch: A minibatch of this rollout.
            hand_logits: The head's output for its unique observations.
        """
        priors, hands = self.hand_priors[batch.unique], self.opposing_hands[batch.rows]
        guesses = hand_log_probs(hand_logits, priors).index_select(0, batch.inverse)
        return {
            "hand_log_loss": nn.functional.nll_loss(guesses, hands),
            "deck_log_loss": -priors[batch.inverse, hands].log().mean(),
        }

    def metrics(self) -> dict[str, float]:
        """Return `return_against_opponents` and `explained_variance`. Each is left out where it is not defined."""
        metrics = {"return_against_opponents": float(self.game_returns.mean())} if len(self.game_returns) else {}
        returns = self.returns.cpu().numpy()[self.usable]
        if len(returns) and returns.var() > 0:
            errors = returns - self.timeline.values[self.usable]
            metrics["explained_variance"] = float(1 - errors.var() / returns.var())
        return metrics


def _packed(ids: Array) -> tuple[Array, list[int]]:
    """Return the order that decisions take in a PackedSequence, and its batch sizes. `ids` are in time order."""
    _, sequence, lengths = np.unique(ids, return_inverse=True, return_counts=True)
    place = np.empty(len(ids), np.int64)
    place[sequence.argsort(kind="stable")] = np.arange(len(ids)) - np.repeat(lengths.cumsum() - lengths, lengths)
    return np.lexsort((sequence, -lengths[sequence], place)), np.bincount(place).tolist()
