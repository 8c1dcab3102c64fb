"""A game as a PettingZoo AEC env whose observations are prompts and whose actions are replies."""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from gymnasium import spaces

from ..agents.faults import conversations_of
from ..agents.seating import Seating, load_pool, next_keys, parse_seat, reseed
from ..core.errors import InputError
from ..core.rng import branches, stream
from ..envs.aec import TurnEnv
from ..envs.game import PLAYERS, Game, seat_of
from ..envs.guide import View
from ..envs.replay import MAX_NAME_LENGTH, Replay
from ..envs.text import Conversation, PromptSettings, Transcript


class _AnyText(spaces.Text):
    def contains(self, x: Any) -> bool:
        return isinstance(x, str)


class _Any(spaces.Space[Any]):
    """Every list or every dict. Gymnasium's own spaces hold no lists, and no dicts with free keys."""

    def __init__(self, kind: type) -> None:
        super().__init__()
        self._kind = kind

    def contains(self, x: Any) -> bool:
        return isinstance(x, self._kind)

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        return self._kind()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Any) and other._kind is self._kind


class TextEnv(TurnEnv):
    """A PettingZoo AEC env for language models, as `text_env()` returns it.

    A step is one reply. Forced actions are played without asking. After an invalid reply the same player is asked
    again, with the reason, and after its last retry it forfeits. Rewards come only at the end.

    A player's info has `forfeit`, and its own `invalid_replies`, `cut_off_replies` and `lies` so far in this game.

    Attributes:
        game: The game and its options.
        settings: Its `PromptSettings`.
    """

    def __init__(
        self,
        game: Game,
        settings: PromptSettings,
        opponent: Any,
        seat: str | int | None,
        trust_code: bool,
        render_mode: str | None,
        render_view: str | None,
    ) -> None:
        super().__init__(game, render_mode, render_view=render_view)
        game.required_part("text")
        if opponent is None and seat is not None:
            raise InputError("seat is the model's against an opponent, and there is none: give opponent= too")
        self.settings, self._fixed_seat = settings, parse_seat(game, "random" if seat is None else seat)
        self.metadata["name"] += "_text"
        self._seating = None if opponent is None else Seating(1)
        if self._seating:
            self._seating.set_pool(*load_pool(opponent, game, trust_code))
        if self._fixed_seat is not None:
            self.possible_agents = [PLAYERS[self._fixed_seat]]
        self.action_spaces = {player: _AnyText(20) for player in self.possible_agents}
        self.observation_spaces = {
            player: spaces.Dict(messages=_Any(list), legal=_Any(list), schema=_Any(dict))
            for player in self.possible_agents
        }
        self._conversation: Conversation | None = None

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> None:
        """Start a game, and play up to the first decision of a model.

        Args:
            seed: Deals what `env()` does for it, and also fixes the seat, the opponent and its random draws.
            options: As in `env()`.
        """
        self._deal(seed, options)
        self._transcript = Transcript(self.game)
        if self._seating:
            self._keys = branches(stream(self._seed, "seating"), np.array([self._episode]))
            if seed is not None:
                self._seating.seeds[0] = seed
                reseed(self._seating.agents, int(self._keys[0]))
            key = next_keys(self._keys, np.zeros(1, int))
            open_seat = self._current.player if "start" in self._origin else int(key[0]) % 2
            seat = open_seat if self._fixed_seat is None else self._fixed_seat
            self._seating.start(np.zeros(1, int), (key >> 11) * 2.0**-53, seat)
            self.agents = [PLAYERS[seat]]
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = self.rewards.copy()
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = self.terminations.copy()
        self.infos = {
            each: {"forfeit": False, "invalid_replies": 0, "cut_off_replies": 0, "lies": 0} for each in self.agents
        }
        self._play_on()

    def observe(self, agent: str) -> dict[str, Any]:
        """Return a player's `messages`, its `legal` replies, and the JSON `schema` of `{"action": a legal reply}`.

        All three are empty for a player who is not to reply.

        Args:
            agent: `"player_0"` or `"player_1"`.
        """
        if seat_of(agent) != self._current.player or not (asked := self._conversation):
            return {"messages": [], "legal": [], "schema": {}}
        return {"messages": [dict(each) for each in asked.messages], "legal": list(asked.legal), "schema": asked.schema}

    def step(self, action: Any) -> None:
        """Read a reply of `agent_selection`, and play up to the next decision of a model.

        Args:
            action: The reply, as `read_reply` reads it. None for a player whose game is over.
        """
        self._states()
        if not self.agents:
            raise InputError("the game is over: call reset()")
        if self.terminations[player := self.agent_selection] or self.truncations[player]:
            self._leave(action)
            return
        if not (asked := self._conversation):
            raise InputError("an error has interrupted this game: call reset()")
        is_valid, info = asked.hear(action), self.infos[player].copy()
        info["invalid_replies"] += not is_valid
        info["cut_off_replies"] += asked.was_cut_off
        info["lies"] += asked.move in asked.decision.guide.lies(asked.decision)
        self.infos[player] = info | {"forfeit": asked.is_forfeit}
        if asked.move:
            self._transcript.add(len(self._actions) + 1, asked, asked.decision.view)
            for each in asked.move:
                self._apply(each, asked.is_forfeit)
            self._play_on()

    def replay(self, players: Sequence[str] | None = None) -> Replay:
        """Return the game since the reset as a replay, finished or not, with its prompts and replies.

        Args:
            players: Names for the two seats.
        """
        self._states()
        if players is None and self._seating:
            opponent = self._seating.playing()[0].name[:MAX_NAME_LENGTH]
            players = [
                player if index < 0 else opponent
                for player, index in zip(PLAYERS, self._seating.players[0], strict=True)
            ]
        replay = super().replay(players)
        replay.replies, replay.prompts = dict(self._transcript.replies), dict(self._transcript.prompts)
        return replay

    def close(self) -> None:
        """Close any window that rendering has opened, and let other envs have the opponent."""
        super().close()
        if self._seating:
            self._seating.give_back()

    def _apply(self, action: int, forfeit: bool = False) -> None:
        self._current.apply(action, forfeit=forfeit)
        self._actions.append(action)

    def _ask_opponent(self, seating: Seating, view: View) -> int:
        step: Any = SimpleNamespace(player=np.array([self._current.player]), **{key: view[key][None] for key in view})
        keys = next_keys(self._keys, np.zeros(1, int))
        [action] = seating.act(step, np.ones(1, bool), lambda *_: keys)
        for conversation in conversations_of(seating.agents[seating.opponents[0]], keys).values():
            self._transcript.add(len(self._actions) + 1, conversation, view)
        return int(action)

    def _play_on(self) -> None:
        """Play the opponent's actions and the forced ones, and then ask a model or pay each."""
        state, self._conversation = self._current, None
        while not state.over:
            player, view = PLAYERS[state.player], state.observe(state.player)
            if self._seating and player not in self.agents:
                self._apply(self._ask_opponent(self._seating, view))
            elif np.count_nonzero(view["action_mask"]) == 1:
                self._apply(int(view["action_mask"].argmax()))
            else:
                self.agent_selection, self._conversation = player, Conversation(view, self.game, self.settings)
                break
        else:
            self.rewards = {each: state.returns[seat_of(each)] for each in self.agents}
            self._cumulative_rewards = self.rewards.copy()
            self.agent_selection, self.terminations = self.agents[0], dict.fromkeys(self.agents, True)
            if self._seating:
                self._seating.give_back()
        self._show()
