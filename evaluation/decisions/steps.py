"""Some games played through together, with a row for each decision."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...agents.base import Agent
from ...core.jit import Array
from ...envs.game import Game
from ...envs.replay import Replay
from ..forfeits import is_forfeit


class Played(NamedTuple):
    replay: Replay
    source: str
    agents: Sequence[Agent | None]  # By seat, where they are known.


class Steps:
    """The games must have the same options.

    Attributes:
        records, actions: By step and game. A game that has ended stands still.
        games, steps: Each row's place in those. The rows go by game, and then by step.
    """

    def __init__(self, game: Game, played: Sequence[Played]) -> None:
        self.game, self.played = game, played
        # Two forfeits at once are stored as no action.
        taken = [[action for action in each.replay.actions if action is not None] for each in played]
        lengths = np.array([len(own) for own in taken])
        is_played = np.arange(lengths.max())[:, None] < lengths
        self.games, self.steps = is_played.T.nonzero()
        self.actions = np.zeros(is_played.shape, np.int64)
        self.actions[self.steps, self.games] = [action for own in taken for action in own]
        self.records = np.zeros((len(is_played) + 1, len(played)), game.record)
        self.records[0] = [next(each.replay.states()).records[0] for each in played]
        # NumPy would copy records field by field.
        self._bytes = self.records.view(f"V{game.record.itemsize}")
        for step, active in enumerate(is_played):
            self._bytes[step + 1] = self._bytes[step]
            game.kernels.advance(self.records[step + 1], self.actions[step], active)

        self.before, self.after = self.at(self.steps, self.games), self.at(self.steps + 1, self.games)
        self.seats, self.chosen = self.before["player"].astype(np.int64), self.actions[self.steps, self.games]
        self.observations, self.masks = game.observe(self.before, self.seats)
        self.is_forfeit = is_forfeit(self.masks, self.chosen)

    def at(self, steps: Array | int, games: Array) -> Array:
        return self._bytes[steps, games].view(self.game.record)

    def by_seat(self, values: Sequence[Sequence[object]]) -> Array:
        """Each row's entry of values by game and seat."""
        return np.array(values)[self.games, self.seats]
