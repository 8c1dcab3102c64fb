"""PettingZoo's turn-by-turn API, for either game."""

from collections.abc import Mapping
from typing import Any

from pettingzoo import AECEnv

from ..core.errors import InputError
from ..core.jit import Array
from .base_env import BaseEnv
from .game import PLAYERS

_FIRST, _SECOND = PLAYERS


class TurnEnv(BaseEnv, AECEnv):
    """A PettingZoo AEC env, as `env()` returns it.

    One player may act several times running. Rewards come only at the end, and nothing truncates by itself. A player's
    info is `{"forfeit": bool}`.

    Attributes:
        game: The game and its options.
    """

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> None:
        """Start a game.

        Args:
            seed: Fixes this episode, and those that later resets start. Without it the random stream runs on.
            options: `"hands"` in Dubh Solus or `"rolls"` in Das fixes chance. `"state"` gives an unfinished `GameState`
                to continue a copy of.
        """
        self._deal(seed, options)
        self.agent_selection = PLAYERS[self._current.player]
        self.rewards = {_FIRST: 0.0, _SECOND: 0.0}
        self._cumulative_rewards = self.rewards.copy()
        self.terminations = {_FIRST: False, _SECOND: False}
        self.truncations = self.terminations.copy()
        self.infos = self._infos()

    def observe(self, agent: str) -> dict[str, Array]:
        """Return a player's view. Its mask is all zeros if that player is not to act.

        Args:
            agent: `"player_0"` or `"player_1"`.
        """
        return self._current.observe(agent)

    def step(self, action: Any) -> None:
        """Play one action for `agent_selection`.

        Args:
            action: An action id, or None for a player whose game is over.

        Raises:
            IllegalActionError: The mask does not offer it, and the env was made with `illegal="raise"`.
        """
        state = self._current
        if not self.agents:
            raise InputError("the game is over: call reset()")
        if self.terminations[self.agent_selection] or self.truncations[self.agent_selection]:
            self._leave(action)
            return
        self._play(self.game.action_id(action))
        if state.over:
            # The only rewards come now, so they are also all that each player has had since last acting.
            first, second = state.returns
            self.rewards = {_FIRST: first, _SECOND: second}
            self._cumulative_rewards = self.rewards.copy()
            self.terminations = {_FIRST: True, _SECOND: True}
            for player in self._offenders:
                self.infos[player] = self.infos[player] | {"forfeit": True}
            self.agent_selection = PLAYERS[1 - PLAYERS.index(self.agent_selection)]
        else:
            self.agent_selection = PLAYERS[state.player]
        self._show()

    def _leave(self, action: Any) -> None:
        """Remove a finished player, faster than PettingZoo's `_was_dead_step`. Half of all calls in Das are these."""
        if action is not None:
            raise InputError("a player whose game is over must step with None")
        agent = self.agent_selection
        del self.terminations[agent], self.truncations[agent], self.infos[agent]
        del self.rewards[agent], self._cumulative_rewards[agent]
        self.agents.remove(agent)
        for other in self.agents:
            self.agent_selection, self.rewards[other] = other, 0.0
            if not self.terminations[other]:  # A wrapper has cut the game short, and one player cannot go on alone.
                self.truncations[other] = True
