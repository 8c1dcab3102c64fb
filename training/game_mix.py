"""Training under several sets of game options at once. Each of a batch's games keeps one set."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from ..core.errors import InputError
from ..core.jit import Array
from ..core.settings import Real, Settings
from ..envs.batch import Batch
from ..envs.game import Game

MAX_ENTRIES = 64


class MixEntry(Settings):
    weight: Annotated[Real, Field(gt=0)] = 1.0
    options: dict[str, Any] = Field(default_factory=dict)  # Those that differ from `game_options`.


class WeightedGame(NamedTuple):
    game: Game
    weight: float


def weighted_games(game: Game, entries: Sequence[MixEntry]) -> list[WeightedGame]:
    mix = [WeightedGame(game.with_options(entry.options), entry.weight) for entry in entries or [MixEntry()]]
    if any(each.game.layout is not game.layout for each in mix):
        raise InputError("a single game and a series have different observations, so one run cannot mix them")
    return mix


def entries_by_game(mix: Sequence[WeightedGame], size: int) -> Array:
    """Each game's index into `mix`. Every entry has a game, and the rest go by weight, in a fixed shuffled order."""
    weights = np.array([each.weight for each in mix]) / max(each.weight for each in mix)
    ends = np.round(weights.cumsum() / weights.sum() * (size - len(mix))).astype(int)
    return np.random.default_rng(0).permutation(np.repeat(np.arange(len(mix)), 1 + np.diff(ends, prepend=0)))


def blank_games(mix: Sequence[WeightedGame], size: int) -> Array:
    """Records that are ready to be started."""
    records, entries = mix[0].game.blank(size), entries_by_game(mix, size)
    for index, each in enumerate(mix):
        records[entries == index] = each.game.unstarted
    return records


class MixedBatch(Batch):
    """For games that restart by themselves, which keeps their options."""

    def __init__(self, mix: Sequence[WeightedGame], size: int, seed: int) -> None:
        super().__init__(mix[0].game, size, seed, illegal="raise")
        self._mix = mix

    def _blank_records(self) -> Array:
        return blank_games(self._mix, self.size)

    def _saved_records(self, observations: Array, hidden: Array, snapshot: Mapping[str, Array]) -> Array:
        records, entries = self.game.rebuild(observations, hidden), entries_by_game(self._mix, self.size)
        for index, each in enumerate(self._mix):
            own = records[entries == index]
            if not each.game.has_same_rules(each.game.of_observation(observations[entries == index][0])):
                raise InputError("the saved games were played under another game_mix")
            each.game.adopt(own)
            records[entries == index] = own
        return records
