"""PettingZoo's simultaneous API, for either game."""

from collections.abc import Mapping
from typing import Any

from pettingzoo import ParallelEnv

from ..core.errors import IllegalActionError, InputError
from ..core.jit import Array
from .base_env import BaseEnv
from .game import PLAYERS, seat_of

Observations = dict[str, dict[str, Array]]
Infos = dict[str, dict[str, Any]]


class SimultaneousEnv(BaseEnv, ParallelEnv):
    """A PettingZoo Parallel env, as `parallel_env()` returns it.

    A player with no decision is offered one idle action, and whatever it sends is ignored. Das tiles are laid in one
    simultaneous step, unless a player leads in seals.

    Attributes:
        game: The game and its options.
    """

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> tuple[Observations, Infos]:
        """Start a game, and return both players' views and infos.

        Args:
            seed: Fixes this episode, and those that later resets start. Without it the random stream runs on.
            options: `"hands"` in Dubh Solus or `"rolls"` in Das fixes chance. `"state"` gives an unfinished `GameState`
                to continue a copy of.
        """
        self._deal(seed, options)
        return {player: self.observe(player) for player in PLAYERS}, self._infos()

    def observe(self, agent: str) -> dict[str, Array]:
        """Return a player's view. With no decision to make, its mask offers only the idle action.

        Args:
            agent: `"player_0"` or `"player_1"`.
        """
        state = self._current
        view = state.observe(agent)
        if not state.over and seat_of(agent) != state.player:
            if self.game.both_act(state.records):
                view["action_mask"] = state.observe(state.player)["action_mask"]
            else:
                view["action_mask"][self.game.idle_action] = 1
        return view

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[Observations, dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        """Play the action of each player who has a decision.

        Args:
            actions: Action ids by player. One with no decision may be left out.

        Returns:
            Views, rewards, terminations, truncations and infos, each by player.

        Raises:
            IllegalActionError: A mask does not offer its action, and the env was made with `illegal="raise"`.
        """
        state = self._current
        if not self.agents:
            raise InputError("the game is over: call reset()")
        if self.game.both_act(state.records):
            self._play_together([self._action_of(player, actions) for player in PLAYERS])
        else:
            self._play(self._action_of(PLAYERS[state.player], actions))
        if state.over:
            self.agents = []
        self._show()
        return (
            {player: self.observe(player) for player in PLAYERS},
            dict(zip(PLAYERS, state.returns, strict=True)),
            dict.fromkeys(PLAYERS, state.over),
            dict.fromkeys(PLAYERS, False),
            self._infos(),
        )

    def _action_of(self, player: str, actions: Mapping[str, Any]) -> int:
        if not isinstance(actions, Mapping) or player not in actions:
            raise InputError(f"step() needs a dict with an action for {player}, who has a decision to make")
        return self.game.action_id(actions[player])

    def _play_together(self, actions: list[int]) -> None:
        offered = self._current.observe(0)["action_mask"]
        first_legal, second_legal = (bool(offered[action]) for action in actions)
        if self.illegal == "raise" and first_legal and not second_legal:
            trial = self.clone_state()
            trial.apply(actions[0])
            raise IllegalActionError(trial.explain_illegal(actions[1]))
        if self.illegal == "forfeit" and not first_legal and not second_legal:
            self._forfeit(None, PLAYERS)
            return
        self._play(actions[0])
        if first_legal:
            self._play(actions[1])
