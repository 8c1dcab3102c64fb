"""Learning to ask and answer, by policy gradient.

Talk changes no position, only what the players know. So its reward is the regret of the opponent's later moves less
that of the player's own, both by a critic that sees the hands. That leaves out the luck that is in a result. On
another agent's turn the regret is that of the move which the network would have made in its place. What Dark
pays for its lies is added.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ....agents.dubh_solus.belief_network import BeliefNetwork
from ....agents.neural import NeuralAgent
from ....agents.sampling import sample
from ....agents.softmax import legal_softmax, masked_log_softmax
from ....core.jit import Array
from ....envs.dubh_solus.record import ASK
from ....envs.dubh_solus.view import AT

_DISCOUNT = 0.95  # For each turn of either side. Moves soon give a hand away, whatever was said.
# The weights of the entropy, in units of value. That of answers is higher, since any chance pattern in them is a leak.
_QUESTION_TEMPERATURE, _ANSWER_TEMPERATURE = 0.0005, 0.002
_SCALE = 10  # It brings the gradient to about the size of the policy's.


class Decisions(NamedTuple):
    turns: Array  # Within the rollout.
    games: Array
    observations: Array
    masks: Array
    choices: Array


class TalkRecord:
    """Talks for the learner during one rollout, and keeps its decisions."""

    def __init__(self, agent: NeuralAgent, network: BeliefNetwork, random: np.random.Generator) -> None:
        self._agent, self._network, self._random = agent, network, random
        self._parts: list[Decisions] = []
        self.turn = 0

    @torch.no_grad()
    def __call__(self, games: Array, observations: Array, masks: Array) -> Array:
        keys = self._random.integers(2**64, size=len(games), dtype=np.uint64)
        choices = sample(legal_softmax(self._logits(observations), masks), keys)
        self._parts.append(Decisions(np.full(len(games), self.turn), games, observations, masks, choices))
        return ASK + choices

    def losses(self, regrets: Array, ended: Array, parts: int) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield the loss and the entropy of each of so many minibatches. Both arrays are by turn and game."""
        if not self._parts:
            yield from [(torch.zeros((), requires_grad=True), torch.zeros(()))] * parts
            return
        made = Decisions(*map(np.concatenate, zip(*self._parts, strict=True)))
        advantages = advantages_of(made, regrets, ended)
        temperatures = np.where(made.observations[:, AT.question], _ANSWER_TEMPERATURE, _QUESTION_TEMPERATURE)
        for rows in np.array_split(self._random.permutation(max(len(advantages), parts)) % len(advantages), parts):
            logits = self._logits(made.observations[rows])
            log_probs = masked_log_softmax(logits, torch.from_numpy(made.masks[rows]).to(logits.device))
            chosen = log_probs[np.arange(len(rows)), made.choices[rows]]
            entropy = -(log_probs.softmax(dim=1) * log_probs).sum(dim=1)
            gain = torch.from_numpy(advantages[rows]).to(chosen) * chosen
            gain = gain + torch.from_numpy(temperatures[rows]).to(entropy) * entropy
            yield -_SCALE * gain.mean(), entropy.mean()

    def _logits(self, observations: Array) -> Tensor:
        features = self._agent.inputs(observations)
        with torch.no_grad():
            belief = self._network.believe(features)[1]
        return self._network.talk_head(features, belief)


def advantages_of(made: Decisions, regrets: Array, ended: Array) -> Array:
    """Return each decision's discounted return, less the mean of its seat's questions or answers."""
    to_come = np.zeros((len(regrets) + 1, regrets.shape[1]))  # For the side whose turn it is.
    for turn in reversed(range(len(regrets))):
        to_come[turn] = -regrets[turn] - _DISCOUNT * to_come[turn + 1] * ~ended[turn]
    seats, is_answer = made.observations[:, AT.seat], made.observations[:, AT.question] > 0
    returns, kinds = np.where(is_answer, -1, 1) * to_come[made.turns, made.games], 2 * seats + is_answer
    return np.asarray(returns - (np.bincount(kinds, returns) / np.bincount(kinds).clip(1))[kinds])
