"""PettingZoo's turn-by-turn API, for either game."""

from collections.abc import Mapping
from typing import Any

from pettingzoo import AECEnv

from .checks import InputError
from .game import PLAYERS
from .jit import Array
from .table import Table


class TurnEnv(Table, AECEnv):
    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> None:
        self._deal(seed, options)
        self.agent_selection = PLAYERS[self._current.player]
        self.rewards = dict.fromkeys(PLAYERS, 0.0)
        self._cumulative_rewards = dict.fromkeys(PLAYERS, 0.0)
        self.terminations = dict.fromkeys(PLAYERS, False)
        self.truncations = dict.fromkeys(PLAYERS, False)
        self.infos: dict[str, dict[str, Any]] = {player: {} for player in PLAYERS}
        self._skip_agent_selection = None

    def observe(self, agent: str) -> dict[str, Array]:
        return self._current.observe(agent)

    def step(self, action: Any) -> None:
        state = self._current
        if not self.agents:
            raise InputError("the game is over: call reset()")
        if self.terminations[self.agent_selection]:
            self._was_dead_step(action)
            return
        self._play(state.action_id(action))
        if state.over:
            # The only rewards come now, so they are also all that each player has had since last acting.
            self.rewards = dict(zip(PLAYERS, state.returns, strict=True))
            self._cumulative_rewards = dict(self.rewards)
            self.terminations = dict.fromkeys(PLAYERS, True)
            self.agent_selection = PLAYERS[1 - PLAYERS.index(self.agent_selection)]
        else:
            self.agent_selection = PLAYERS[state.player]
        self._show()
