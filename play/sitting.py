"""The games of one `dasolus play`: their seats, seeds and replays."""

import os
import secrets
from itertools import count
from pathlib import Path
from typing import NamedTuple

from ..agents import Agent
from ..core.checks import one_of, whole_between
from ..core.console import say
from ..core.errors import InputError
from ..core.files import user_path
from ..core.rng import derive_seed
from ..envs.game import PLAYERS, Game
from ..envs.replay import Replay
from ..envs.text.guide import Move
from .session import Session

_SEEDS = 2**64
_SECRET_BITS = 53  # Too many to search, and few enough for any JSON reader.


class FinishedGame(NamedTuple):
    seat: str
    result: str
    replay: Replay


class Sitting:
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
            seat, result = session.guide.seat_phrases[session.seat], session.guide.prompt(session.view)
            self.finished.append(FinishedGame(seat, result, session.replay()))
            self._keep()

    def _keep(self) -> None:
        if (first := self.save) is None:
            return
        paths = (first.with_stem(f"{first.stem}-{number}") if number > 1 else first for number in count(1))
        self.save_replay(next(path for path in paths if not os.path.lexists(path)))

    def save_replay(self, path: Path) -> None:
        """A failure is reported and not raised, since the game can still be saved elsewhere."""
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
    folder = next(parent for parent in path.absolute().parents if os.path.exists(parent))
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"cannot save the replay as {path}: {folder} is not a folder that can be written to")


def _seat_named(name: str, game: Game, seed: int | None) -> int:
    names = (*game.seat_names, *PLAYERS, "0", "1", "random")
    chosen = one_of("seat", name, names)
    if chosen == "random":
        return secrets.randbits(1) if seed is None else derive_seed(seed, "seat") % 2
    return names.index(chosen) % 2
