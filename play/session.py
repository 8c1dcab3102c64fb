"""A person's games against an agent: their seats, seeds, moves and replays."""

import os
import secrets
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..agents import Agent, AgentError
from ..agents.faults import actions_or_forfeits, conversations_of
from ..core.console import say
from ..core.errors import IllegalActionError, InputError, one_of, whole_between
from ..core.files import check_output_folder, user_path
from ..core.jit import Array
from ..core.rng import derive_seed
from ..envs.game import PLAYERS, Game
from ..envs.guide import Guide, Move
from ..envs.replay import MAX_NAME_LENGTH, Replay
from ..envs.text import Transcript

_PERSON = "human"


class Session:
    """One game. Its true state and seed stay in here: except for `replay`, all follows from what the person sees."""

    def __init__(self, agent: Agent, seat: int, seed: int, agent_seed: int) -> None:
        self.game, self.seat, self.opponent = agent.game, seat, agent.name
        self.guide: Guide = self.game.required_part("text")(self.game, seat)
        self._agent, self._seed = agent, seed
        self._state = Replay(self.game, (), seed=seed).final_state
        self._actions: list[int] = []
        self._transcript = Transcript(self.game)  # A language model's.
        self.view = self._state.observe(seat)
        self._settlement: list[str] = []
        self.log: list[str] = []
        self.answer: str | None = None  # To the question that the person has just asked.
        self.lessons = self.guide.due(self.view)  # In the order in which they came up.
        self.old_lessons = 0  # How many had come up before the person's last move.
        agent.reset(agent_seed)
        self._memory = agent.new_states(1)

    @property
    def over(self) -> bool:
        return self._state.over

    @property
    def to_act(self) -> bool:
        return bool(self.view["action_mask"].any())

    @property
    def visible(self) -> tuple[Array, Array | None]:
        """The person's observation, and the hidden part once the rules show it."""
        return self._state.visible(self.seat)

    @property
    def prompt(self) -> str:
        """What is wanted of the person now, or how the game ended."""
        return " ".join([self.guide.prompt(self.view), *self._settlement[-1:]])

    def play(self, move: Move) -> None:
        if not self.to_act:
            raise IllegalActionError("the game is over" if self.over else "it is not your turn")
        # Trying the actions on the true state would let a refusal show what happens after the first of them.
        if move not in self.guide.legal_moves(self.view):
            raise IllegalActionError("that is not a legal move now")
        self.old_lessons, self.answer = len(self.lessons), None
        for action in move:
            self._apply(action, is_seen=True)

    def let_opponent_play(self) -> None:
        """Play the agent's actions until the person is to act."""
        if self.over or self.to_act:
            raise InputError("it is not your opponent's turn")
        while not self.over and not self.to_act:
            action = self._ask_agent()
            self._apply(action, is_seen=not self.game.is_secret(action))

    def replay(self) -> Replay:
        """Return the replay. It shows everything, so it is for when no more will be played."""
        players = [_PERSON, self.opponent[-MAX_NAME_LENGTH:]][:: -1 if self.seat else 1]
        words: dict[str, Any] = {"replies": self._transcript.replies, "prompts": self._transcript.prompts}
        return Replay(self.game, self._actions, seed=self._seed, players=players, forfeit=True, **words)

    def _ask_agent(self) -> int:
        seats = np.array([1 - self.seat])
        (observations, masks), keys = self.game.observe(self._state.records, seats), self._agent.next_keys(seats)
        try:
            [action], self._memory = actions_or_forfeits(self._agent, observations, masks, self._memory, keys)
        except InputError as error:  # It must not pass for a mistake of the person's, which the page is told in full.
            raise AgentError(f"agent {self.opponent!r} refused its view: {error}") from error
        for conversation in conversations_of(self._agent, keys).values():
            self._transcript.add(len(self._actions) + 1, conversation, self._state.observe(1 - self.seat))
        return int(action)

    def _apply(self, action: int, is_seen: bool) -> None:
        is_forfeit = action not in self._state.legal_actions()
        self._state.apply(action, forfeit=is_forfeit)
        self._actions.append(action)
        before, self.view = self.view, self._state.observe(self.seat)
        if is_forfeit:
            self.log.append("Your opponent named no legal action, and forfeits.")
        else:
            self.log += self.guide.narrate(before, action if is_seen else None, self.view)
            self.answer = self.guide.answer_heard(before, action) or self.answer
        if (hidden := self.visible[1]) is not None:
            self._settlement = self.guide.settlement(self.view, hidden)
            self.log += self._settlement
        self.lessons += [key for key in self.guide.due(self.view) if key not in self.lessons]


_SEEDS = 2**64
_SECRET_BITS = 53  # Too many to search, and few enough for any JSON reader.


class FinishedGame(NamedTuple):
    seat: str
    result: str
    replay: Replay


class Sitting:
    """The games of one `dasolus play`."""

    def __init__(self, agent: Agent, seat: str = "0", seed: int | None = None, save: Path | None = None) -> None:
        self._agent, self.save = agent, save and user_path(save)
        self._seed = None if seed is None else whole_between("the seed", seed, 0, _SEEDS - 1)
        if self.save is not None:
            _check_free(self.save)
        self.id = secrets.token_hex(8)  # Tells it from an earlier one on the same port, whose pages may still be open.
        self.games = 0
        self.finished: list[FinishedGame] = []
        self.version = 0  # Rises with every change, so that a move made on an outdated page can be refused.
        self._start(_seat_named(seat, agent.game, seed))

    def play(self, move: Move) -> None:
        self.session.play(move)
        self._changed()

    def let_opponent_play(self) -> None:
        self.session.let_opponent_play()
        self._changed()

    def start_again(self, swap_seats: bool) -> None:
        if not self.session.over:
            raise InputError("finish this game first")
        self._start(self.session.seat ^ swap_seats)
        self._changed()

    def close(self) -> None:
        """Keep a game that was left unfinished."""
        if self.session.log and not self.session.over:
            self._keep()

    def _start(self, seat: int) -> None:
        if self._seed is None:
            # Drawn apart, so that neither one game's replay nor the agent's choices give away a deal.
            seed, agent_seed = secrets.randbits(_SECRET_BITS), secrets.randbits(32)
        else:
            seed = (self._seed + self.games) % _SEEDS
            agent_seed = derive_seed(seed, "opponent")
        self.session = Session(self._agent, seat, seed, agent_seed)
        self.games, self.saved = self.games + 1, False

    def _changed(self) -> None:
        self.version += 1
        if (session := self.session).over:
            self.finished.append(
                FinishedGame(session.guide.seat_phrases[session.seat], session.prompt, session.replay())
            )
            self._keep()

    def _keep(self) -> None:
        if (first := self.save) is None:
            return
        paths = (first.with_stem(f"{first.stem}-{number}") if number > 1 else first for number in count(1))
        self.save_replay(next(path for path in paths if not os.path.lexists(path)))

    def save_replay(self, path: Path) -> None:
        """Save the replay. A failure is only reported, since the game can still be saved elsewhere."""
        try:
            _check_free(path)
            self.session.replay().save(path)
        except (InputError, OSError) as error:
            say(f"The replay was not saved: {error}", errors=True)
        else:
            say(f"Saved the replay as {path}")
            self.saved = True


def _check_free(path: Path) -> None:
    if os.path.lexists(path):
        raise InputError(f"{path} exists already: name a new file for the replay")
    check_output_folder(path.parent)


def _seat_named(name: str, game: Game, seed: int | None) -> int:
    names = (*game.seat_names, *PLAYERS, "0", "1", "random")
    chosen = one_of("seat", name, names)
    if chosen == "random":
        return secrets.randbits(1) if seed is None else derive_seed(seed, "seat") % 2
    return names.index(chosen) % 2
