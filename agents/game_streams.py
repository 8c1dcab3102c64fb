"""Random streams for the games of a batch that have seeds of their own. Each draws as a single env with its seed."""

from collections.abc import Sequence

import numpy as np

from ..core.jit import Array
from ..core.rng import branches, derive_seed, stream
from .base import Agent

_UNSEEDED = -1  # In place of a count of calls.


def seating_generator(seed: int) -> np.random.Generator:
    return np.random.default_rng(derive_seed(seed, "seats and opponents"))


def opponent_seed(seed: int, index: int) -> int:
    return derive_seed(seed, "opponent", index)


class GameStreams:
    """`generators` draw each such game's seats and opponents. The opponents' moves are drawn from `next_keys`."""

    def __init__(self, size: int) -> None:
        self.has_seed = np.zeros(size, np.bool_)
        self.generators: dict[int, np.random.Generator] = {}
        self._seeds: dict[int, int] = {}
        self._streams: dict[Agent, tuple[Array, Array]] = {}  # For each game: the key, and the calls so far.

    def seed(self, game: int, seed: int, pool: Sequence[Agent]) -> None:
        self.has_seed[game], self._seeds[game], self.generators[game] = True, seed, seating_generator(seed)
        for _, calls in self._streams.values():
            calls[game] = _UNSEEDED
        self._restart(game, seed, pool)

    def change_agents(self, agents: Sequence[Agent], added: Sequence[Agent]) -> None:
        self._streams = {agent: streams for agent, streams in self._streams.items() if agent in agents}
        for game, generator in self.generators.items():
            self._restart(game, int(generator.integers(2**32)), added)

    def next_keys(self, agent: Agent, games: Array, seats: Array) -> Array:
        """The key that `Agent.act` would draw in each of the `games`, if that were its only one."""
        streams, calls = self._streams_of(agent)
        for game in games[calls[games] == _UNSEEDED].tolist():  # The agent was out of the pool when it was seeded.
            self._restart(game, derive_seed(self._seeds[game], "returning opponent"), [agent])
        keys = branches(branches(branches(streams[games], calls[games]), 0), seats)
        calls[games] += 1
        return keys

    def describe(self, game: int | None) -> str:
        return "a seed for each game" if game is None else f"seed {self._seeds[game]} for that game"

    def _restart(self, game: int, seed: int, agents: Sequence[Agent]) -> None:
        for index, agent in enumerate(agents):
            streams, calls = self._streams_of(agent)
            streams[game], calls[game] = stream(opponent_seed(seed, index), "agent")[0], 0

    def _streams_of(self, agent: Agent) -> tuple[Array, Array]:
        if agent not in self._streams:
            self._streams[agent] = np.zeros(len(self.has_seed), np.uint64), np.full(len(self.has_seed), _UNSEEDED)
        return self._streams[agent]
