"""Who the learner faces in each of its games."""

import copy
from collections.abc import Mapping

import numpy as np
from torch import Tensor

from ..agents.base import Agent
from ..agents.loading import load
from ..agents.neural import NeuralAgent
from ..envs.chance import derive_seed
from ..envs.checks import InputError, tidy_name
from ..envs.game import PLAYERS
from ..envs.jit import Array
from .config import PAST, SELF, Config

LEARNER = -1


class OpponentPool:
    """Draws an opponent and a seat for each new game. In self-play the learner takes both seats."""

    def __init__(self, config: Config, learner: NeuralAgent) -> None:
        self._learner, self._past_settings = learner, config.past
        self._fixed_seat = PLAYERS.index(config.seat) if config.seat in PLAYERS else None
        weights = {name: weight for name, weight in config.opponents.items() if weight > 0}
        self._self_weight = sum(weight for name, weight in weights.items() if tidy_name(name) == SELF)
        self._past_weight = sum(weight for name, weight in weights.items() if tidy_name(name) == PAST)
        self._weights = {name: weight for name, weight in weights.items() if tidy_name(name) not in (SELF, PAST)}
        self._named = [load(name, config.game, game_options=learner.game.option_values()) for name in self._weights]
        for agent in self._named:
            if agent.one_game_at_a_time:
                raise InputError(
                    f"the opponent {agent.name!r} has a reset() and takes one game at a time, but training plays "
                    "many at once: give it `batched = True`, or no reset()"
                )
        self._past: list[NeuralAgent] = []
        # [game, seat]: LEARNER, or an index into `agents`
        self.seating = np.full((config.ppo.num_envs, 2), LEARNER)
        self.remember(0, 0)

    @property
    def agents(self) -> list[Agent]:
        return [*self._named, *self._past]

    def reseed(self, seed: int) -> None:
        for index, agent in enumerate(self.agents):
            agent.reset(derive_seed(seed, "opponent", index))

    def seat_new_games(self, games: Array, random: np.random.Generator) -> None:
        past_weights = [self._past_weight / len(self._past) for _ in self._past]
        weights = np.array([self._self_weight, *self._weights.values(), *past_weights])
        opponents = random.choice(len(weights), len(games), p=weights / weights.sum()) + LEARNER
        seats = random.integers(2, size=len(games)) if self._fixed_seat is None else self._fixed_seat
        self.seating[games, seats] = LEARNER
        self.seating[games, 1 - seats] = opponents

    def remember(self, steps_before: int, steps: int) -> None:
        """Freeze a copy of the learner when one is due. Past the limit, it replaces the oldest."""
        every, keep = self._past_settings.every_steps, self._past_settings.keep
        if not self._past_weight or (self._past and steps // every == steps_before // every):
            return
        self._past = [*self._past, self._frozen_copy()][-keep:]

    def state(self) -> dict[str, Tensor]:
        return {
            f"{index}.{name}": tensor
            for index, agent in enumerate(self._past)
            for name, tensor in agent.network.state_dict().items()
        }

    def restore(self, state: Mapping[str, Tensor]) -> None:
        self._past = [self._frozen_copy() for _ in {name.split(".")[0] for name in state}]
        for index, agent in enumerate(self._past):
            agent.network.load_state_dict(section(state, str(index)))

    def _frozen_copy(self) -> NeuralAgent:
        learner = self._learner
        return NeuralAgent(learner.game, 0, copy.deepcopy(learner.network).requires_grad_(False), learner.settings)


def section(tensors: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    """The entries named `prefix.something`, without the prefix."""
    return {name.removeprefix(f"{prefix}."): value for name, value in tensors.items() if name.startswith(f"{prefix}.")}
