"""A population of agents as one agent, which draws a member for each game and seat."""

import reprlib
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from ..core.errors import InputError
from ..core.jit import Array
from ..core.rng import branches
from ..envs.game import Game
from .base import Agent, StatefulAgent, decide_in
from .chat.agent import refuse_language_model
from .dubh_solus.manners import reads_opponent
from .sampling import sample
from .user_agents import has_public_calls

_DRAW = 2**43  # Branches of a row's key, from this one on, that no member draws from.
_LONGEST_NAME = 60


def is_weights(agent: object) -> TypeGuard[Mapping[Any, Any]]:
    """Whether it is a mapping of agents to weights, and no agent object that happens to be a mapping."""
    return isinstance(agent, Mapping) and not has_public_calls(agent)


def checked_weights(weights: Sequence[Any]) -> list[float]:
    """Return the weights of a pool or a population as floats."""
    faults = [each for each in weights if not (isinstance(each, Real) and 0 <= float(each) < np.inf)]
    if faults or not any(weights):
        raise InputError(
            "a population needs finite weights of zero or more, and at least one above zero, not "
            + reprlib.repr(faults[0] if faults else list(weights))
        )
    return [float(weight) for weight in weights]


def population_name(names: Sequence[str], weights: Sequence[float]) -> str:
    """Return a name such as `{xen: 0.25, counter: 0.75}`, or else the number of members."""
    shares = [f"{name}: {share:.3g}" for name, share in zip(names, _normalised(weights), strict=True) if share]
    name = "{" + ", ".join(shares) + "}"
    return name if len(name) <= _LONGEST_NAME else f"population of {len(shares)}"


def _normalised(weights: Sequence[float]) -> Array:
    scaled = np.divide(weights, max(weights))  # So that the sum stays finite.
    return np.asarray(scaled / scaled.sum())


class _Fields(NamedTuple):
    """Views of the cells of a batch of states that come before the members' own."""

    drawn: Array  # The member that plays the game, or -1.
    phase: Array  # Of the previous decision, or -1.
    weights: Array  # Each member's probability, given the seat's actions before the pending decision.
    pending: Array  # The bytes of a decision that the members have yet to be shown, or zeros.


class Population(StatefulAgent):
    """What `load` makes of a dict of weights. It draws one member for each game and seat, which plays all of it.

    Its `probabilities` are the mixture's behavioural strategy: a member counts by its weight, times the probability
    that it would have taken the seat's earlier actions. It has them in Das and Dubh Solus, if every member has, and
    none has `reset`. In those games it also notices a new game by itself, if it is not reset.

    Attributes:
        members: Those of a weight above zero. A population among them is replaced by its own members.
        weights: Their probabilities, which sum to 1.
    """

    members: list[Agent]
    weights: Array

    def __init__(self, game: Game, seed: int | None, members: Sequence[Agent], weights: Sequence[float]) -> None:
        flat = list[tuple[Agent, float]]()
        for agent, share in zip(members, _normalised(weights), strict=True):
            inner = zip(agent.members, agent.weights, strict=True) if isinstance(agent, Population) else [(agent, 1)]
            flat += [(member, share * weight) for member, weight in inner if share * weight]
        self.members, self.weights = [member for member, _ in flat], np.array([weight for _, weight in flat])
        for member in self.members:
            refuse_language_model(member, "a population")
        super().__init__(game, seed, self.members)
        self.name = population_name([member.name for member in members], weights)
        # An object cannot be shown another member's game.
        self.has_probabilities &= self._history is not None and not self.one_game_at_a_time
        view_bytes = 2 * max(layout.size for layout in game.layouts) + game.num_actions
        own = np.concatenate([[-1, -1], self.weights, np.zeros(self.has_probabilities * (view_bytes + 2) // 3)])
        self._own_cells, self.blank_state = len(own), np.concatenate([own, self.blank_state])

    @property
    def reads_opponent(self) -> bool:
        return any(map(reads_opponent, self.members))

    def decide_batch(self, observations: Array, masks: Array, states: Array, keys: Array | None) -> tuple[Array, Array]:
        return self._decide(observations, masks, states, keys, follows_all=keys is None)

    def _decide_publicly(self, observations: Array, masks: Array, memory: Array, keys: Array | None) -> Array:
        if history := self._history:
            # Callers do not reset agents that seem to have no memory, and one member would then play every game.
            is_new = history.is_first_decision(observations, memory[:, 1]) & masks.any(axis=1)
            memory[is_new] = self.initial_state()
        if keys is None or not self.has_probabilities:
            return super()._decide_publicly(observations, masks, memory, keys)
        actions = np.full(len(masks), self.game.idle_action)
        if (rows := masks.any(axis=1)).any():  # A caller may ask for the probabilities at any later decision.
            actions[rows], memory[rows] = self._decide(observations[rows], masks[rows], memory[rows], keys[rows], True)
        return actions

    def _decide(
        self, observations: Array, masks: Array, states: Array, keys: Array | None, follows_all: bool
    ) -> tuple[Array, Array]:
        """Do as `decide_batch` does. Unless it `follows_all`, the drawn member gets all of the weight, which is quick.

        Otherwise the decision is left pending, since only the next observation shows which action was taken.
        """
        own, memories = states[:, : self._own_cells].astype(np.float64), self.split(states[:, self._own_cells :])
        count = len(self.members)
        fields = _Fields(own[:, 0], own[:, 1], own[:, 2 : 2 + count], own[:, 2 + count :])
        self._catch_up(fields, memories, observations)
        if keys is not None and (rows := fields.drawn < 0).any():
            # A population inside one of its members has a narrower state, and so another branch.
            fields.drawn[rows] = sample(fields.weights[rows], branches(keys[rows], _DRAW + len(self.blank_state)))
        shares = fields.weights if keys is None else fields.drawn[:, None] == np.arange(count)
        results = np.zeros(masks.shape) if keys is None else np.zeros(len(masks), np.int64)
        for place in np.flatnonzero(shares.any(axis=0)):
            rows, memory = shares[:, place] > 0, memories[place].copy() if follows_all else memories[place]
            found = decide_in(self.members[place], rows, observations, masks, memory, keys)
            results[rows] += found if keys is not None else shares[rows, place, None] * found
        if self._history:
            fields.phase[:] = self.game.layout.read(observations, "phase").argmax(axis=1)
        if follows_all:
            fields.pending[:] = _packed(observations, masks, fields.pending.shape[1])
        else:
            fields.weights[:] = shares
        return results, np.hstack([own, *memories])

    def _catch_up(self, fields: _Fields, memories: list[Array], now: Array) -> None:
        """Show the members the pending decision, and weigh each by its probability of the action that was taken."""
        if not (is_pending := fields.pending.any(axis=1)).any():
            return
        assert self._history
        before, masks = _unpacked(fields.pending, now.shape[1], self.game.num_actions)
        taken, weights = np.zeros(masks.shape), np.zeros(fields.weights.shape)
        taken[is_pending] = self._history.previous_actions(self.game, *(x[is_pending] for x in (before, masks, now)))
        for place, member in enumerate(self.members):
            if (rows := is_pending & ((fields.weights[:, place] > 0) | (fields.drawn == place))).any():
                probs = decide_in(member, rows, before, masks, memories[place], None)
                weights[rows, place] = fields.weights[rows, place] * (probs * taken[rows]).sum(axis=1)
        totals = weights.sum(axis=1, keepdims=True)
        np.divide(weights, totals, out=fields.weights, where=totals > 0)  # If none would have, they stay as they were.
        fields.pending[:] = 0

    @property
    def _history(self) -> Any:
        return self.game.part("history")


def _packed(observations: Array, masks: Array, cells: int) -> Array:
    """Return each row's observation and mask in so many cells. Three bytes to a cell are exact in float32 too."""
    content = np.hstack([np.ascontiguousarray(observations, np.int16).view(np.uint8), masks.astype(np.uint8)])
    triples = np.pad(content, ((0, 0), (0, 3 * cells - content.shape[1]))).reshape(len(masks), cells, 3)
    return np.pad(triples, ((0, 0), (0, 0), (0, 1))).view("<u4")[..., 0]


def _unpacked(packed: Array, size: int, num_actions: int) -> tuple[Array, Array]:
    content = np.ascontiguousarray(packed, "<u4")[..., None].view(np.int8)[..., :3].reshape(len(packed), -1)
    return content[:, : 2 * size].view(np.int16), content[:, 2 * size : 2 * size + num_actions]
