"""Two agents as one, each of which plays its own seat."""

from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np

from ..core.jit import Array
from ..envs.game import Game, seat_of
from .base import Agent, ExactAgent
from .stateful import ExactStatefulAgent, StatefulAgent, choose_in, probabilities_in


class SeatPair(StatefulAgent):
    """Its state is those of both agents, side by side."""

    def __init__(self, game: Game, seed: int | None, by_seat: Sequence[Agent]) -> None:
        super().__init__(game, seed)
        self.by_seat = tuple(by_seat)
        self.blank_state = np.concatenate([agent.blank_state for agent in by_seat])
        self.one_game_at_a_time = any(agent.one_game_at_a_time for agent in by_seat)

    @property
    def is_built_in(self) -> bool:
        return all(agent.is_built_in for agent in self.by_seat)

    def reset(self, seed: int | None = None) -> None:
        super().reset(seed)
        for agent in self.by_seat:
            agent.reset(seed)

    def in_seat(self, seat: int) -> Agent:
        return self.by_seat[seat_of(seat)]

    def choose_with_state(self, observations: Array, masks: Array, keys: Array, states: Array) -> Array:
        actions = np.empty(len(masks), np.int64)
        for agent, rows, own in self._seats(observations, states):
            actions[rows] = choose_in(agent, rows, observations, masks, keys, own)
        return actions

    def _seats(self, observations: Array, states: Array) -> Iterator[tuple[Agent, Array, Array]]:
        """Each agent that has a decision, with its rows and its part of the states."""
        parts = np.hsplit(states, [len(self.by_seat[0].blank_state)])
        for seat, agent in enumerate(self.by_seat):
            if len(rows := np.flatnonzero(self.game.layout.read(observations, "seat") == seat)):
                yield agent, rows, parts[seat]


class ExactSeatPair(SeatPair, ExactStatefulAgent):
    @property
    def samples_its_probabilities(self) -> bool:
        return all(cast(ExactAgent, agent).samples_its_probabilities for agent in self.by_seat)

    def weigh_with_state(self, observations: Array, masks: Array, states: Array) -> Array:
        weights = np.empty(masks.shape)
        for agent, rows, own in self._seats(observations, states):
            weights[rows] = probabilities_in(cast(ExactAgent, agent), rows, observations, masks, own)
        return weights


def seat_pair(game: Game, seed: int | None, by_seat: Sequence[Agent]) -> SeatPair:
    is_exact = all(isinstance(agent, ExactAgent) for agent in by_seat)
    return (ExactSeatPair if is_exact else SeatPair)(game, seed, by_seat)
