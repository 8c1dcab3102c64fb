"""Recording the games of an evaluation, and saving them as replays."""

import os
import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..agents.base import Agent
from ..core.errors import InputError
from ..core.files import user_path
from ..core.jit import Array
from ..core.outputs import check_output_folder, contents
from ..envs.game import PLAYERS, Game
from ..envs.replay import Replay
from ..envs.replay_format import MAX_NAME_LENGTH
from .decisions.steps import Played
from .games import GameCallback, View, chance_seeds

MAX_REPLAYS = 100_000
_RESULTS = {1: "won", 0: "drawn", -1: "lost"}
_REPLAY_FILES = "pair_*_player_?_*.json"


class RecordedMatch(NamedTuple):
    names: tuple[str, str]
    actions: Sequence[list[list[int]]]  # Each pair's game, for each seat of the first agent's.
    replies: Sequence[Sequence[Mapping[Any, list[str]]]] = ()  # Likewise, by step, which JSON may have made text.

    def replays(self, game: Game, seed: int) -> Iterator[tuple[int, int, Replay]]:
        """Each with the first agent's seat, and its pair."""
        for seat, games in enumerate(self.actions):
            players = [name[:MAX_NAME_LENGTH] for name in (self.names[seat], self.names[1 - seat])]
            for pair, (own_seed, played) in enumerate(zip(chance_seeds(seed, len(games)).tolist(), games, strict=True)):
                replies = {int(step): own for step, own in self.replies[seat][pair].items()} if self.replies else None
                yield seat, pair, Replay(game, played, seed=own_seed, players=players, forfeit=True, replies=replies)

    def played(self, game: Game, seed: int, number: int, agents: Sequence[Agent]) -> Iterator[Played]:
        """For the table of decisions. `number` counts the matches from 0."""
        for seat, pair, replay in self.replays(game, seed):
            yield Played(replay, f"match {number + 1}, pair {pair}", (agents[seat], agents[1 - seat]))


class ActionRecorder(GameCallback):
    def __init__(self, games: int) -> None:
        self.actions: list[list[int]] = [[] for _ in range(games)]
        self.replies: list[dict[int, list[str]]] = [{} for _ in range(games)]

    def on_replies(self, game: int, replies: list[str]) -> None:
        self.replies[game][len(self.actions[game]) + 1] = replies

    def on_actions(self, games: Array, seat: int, view: View, hidden: Array, actions: Array) -> None:
        for game, action in zip(games.tolist(), actions.tolist(), strict=True):
            self.actions[game].append(action)


class ReplayFolder:
    """Holds a folder for each match. Made before any game is played, so that a mistake shows at once."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        game: Game,
        games: int,
        matches: int,
        seed: int,
        begun: Sequence[RecordedMatch] = (),
    ) -> None:
        """`begun` holds the matches that were recorded before a stop. Their replays may be there already."""
        self._path, self._game, self._matches, self._seed = user_path(path), game, matches, seed
        if games * matches > MAX_REPLAYS:
            raise InputError(f"{games * matches:,} replays are over the limit of {MAX_REPLAYS:,}: play fewer games")
        self._seeds = chance_seeds(seed, games // 2).tolist()
        self._earlier = set(contents(self._path) if self._path.is_dir() else ())
        if self._path.is_file() or not all(self._holds_only(each, begun) for each in self._earlier):
            raise InputError(f"{self._path} exists and is not an empty folder: choose another for the replays")
        check_output_folder(self._path)
        self._path.mkdir(parents=True, exist_ok=True)

    def save(self, number: int, match: RecordedMatch) -> None:
        folder = self._path / f"{number + 1:0{len(str(self._matches))}}_{_title(match.names)}"
        is_own = folder in self._earlier
        self._remove_earlier(match.names)
        try:
            folder.mkdir(exist_ok=is_own)
        except FileExistsError:  # Another command found the folder empty too, and these games must not mix with its.
            folder = folder.with_name(f"{folder.name}-{secrets.token_hex(4)}")
        for seat, pair, replay in match.replays(self._game, self._seed):
            assert replay.outcome is not None
            padded, result = f"{pair:0{len(str(len(self._seeds) - 1))}}", _RESULTS[replay.outcome[seat]]
            replay.save(folder / f"pair_{padded}_{PLAYERS[seat]}_{result}.json")

    def _holds_only(self, folder: Path, begun: Sequence[RecordedMatch]) -> bool:
        """Another round robin's folder can have the same title, so the games themselves are compared."""
        halves = [half for match in begun if _title(match.names) == _title_of(folder) for half in match.actions]
        ours = {(seed, tuple(played)) for half in halves for seed, played in zip(self._seeds, half, strict=False)}
        found = map(Replay.load, folder.glob(_REPLAY_FILES))
        return bool(ours) and all((replay.seed, tuple(replay.actions)) in ours for replay in found)

    def _remove_earlier(self, names: tuple[str, str]) -> None:
        """A mended agent's games may have other results, and in a changed field the match has another number."""
        for folder in [each for each in self._earlier if _title_of(each) in (_title(names), _title(names[::-1]))]:
            self._earlier.remove(folder)
            for replay in folder.glob(_REPLAY_FILES):
                replay.unlink()
            if not any(folder.iterdir()):
                folder.rmdir()


def _title_of(folder: Path) -> str:
    return folder.name.partition("_")[2]


def _title(names: tuple[str, str]) -> str:
    # A path's end says more than its start.
    return "_v_".join(re.sub(r"[^\w+@-]+", "_", name, flags=re.ASCII)[-40:].strip("_") for name in names)
