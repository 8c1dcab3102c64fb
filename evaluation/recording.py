"""Saving the games of matches as replays."""

import os
import re
import secrets
from collections.abc import Iterator
from pathlib import Path

from ..core.errors import InputError
from ..core.files import user_path
from ..core.outputs import check_output_folder, contents
from ..envs.game import PLAYERS
from ..envs.replay import Replay
from ..envs.replay_format import MAX_NAME_LENGTH
from .games import chance_seeds
from .matches import (
    ActionRecorder,  # noqa: F401  # MOVED
    Match,
)

MAX_REPLAYS = 100_000
_RESULTS = {1: "won", 0: "drawn", -1: "lost"}
_REPLAY_FILES = "pair_*_player_?_*.json"


def replays_of(match: Match, seed: int) -> Iterator[tuple[int, int, Replay]]:
    """Yield each recorded game, after the agent's seat and the pair."""
    names = [name[:MAX_NAME_LENGTH] for name in (match.agent, match.opponent)]
    for seat, games in enumerate(match.actions):
        players = [names[seat], names[1 - seat]]
        for pair, (deal, actions) in enumerate(zip(chance_seeds(seed, len(games)).tolist(), games, strict=True)):
            replies = {int(step): own for step, own in match.replies[seat][pair].items()} if match.replies else None
            yield seat, pair, Replay(match.game, actions, seed=deal, players=players, forfeit=True, replies=replies)


class ReplayFolder:
    """Holds a folder for each match. Made before any game is played, so that a mistake shows at once."""

    def __init__(self, path: str | os.PathLike[str], games: int, matches: int, seed: int, begun: list[Match]) -> None:
        """`begun` holds the matches that were recorded before a stop. Their replays may be there already."""
        self._path, self._matches, self._seed = user_path(path), matches, seed
        if games * matches > MAX_REPLAYS:
            raise InputError(f"{games * matches:,} replays are over the limit of {MAX_REPLAYS:,}: play fewer games")
        self._seeds = chance_seeds(seed, games // 2).tolist()
        self._earlier = set(contents(self._path) if self._path.is_dir() else ())
        if self._path.is_file() or not all(self._holds_only(each, begun) for each in self._earlier):
            raise InputError(f"{self._path} exists and is not an empty folder: choose another for the replays")
        check_output_folder(self._path)
        self._path.mkdir(parents=True, exist_ok=True)

    def save(self, number: int, match: Match) -> None:
        folder = self._path / f"{number + 1:0{len(str(self._matches))}}_{_title(match.agent, match.opponent)}"
        is_own = folder in self._earlier
        self._remove_earlier(match.agent, match.opponent)
        try:
            folder.mkdir(exist_ok=is_own)
        except FileExistsError:  # Another command found the folder empty too, and these games must not mix with its.
            folder = folder.with_name(f"{folder.name}-{secrets.token_hex(4)}")
        for seat, pair, replay in replays_of(match, self._seed):
            assert replay.outcome is not None
            padded, result = f"{pair:0{len(str(len(self._seeds) - 1))}}", _RESULTS[replay.outcome[seat]]
            replay.save(folder / f"pair_{padded}_{PLAYERS[seat]}_{result}.json")

    def _holds_only(self, folder: Path, begun: list[Match]) -> bool:
        """Whether all of a folder's games are in these matches. Another round robin's can have the same title."""
        titled = [match for match in begun if _title(match.agent, match.opponent) == _title_of(folder)]
        halves = [half for match in titled for half in match.actions]
        ours = {(seed, tuple(played)) for half in halves for seed, played in zip(self._seeds, half, strict=False)}
        found = map(Replay.load, folder.glob(_REPLAY_FILES))
        return bool(ours) and all((replay.seed, tuple(replay.actions)) in ours for replay in found)

    def _remove_earlier(self, *names: str) -> None:
        """Remove a match's replays from before a stop, since its results or its number may have changed."""
        for folder in [each for each in self._earlier if _title_of(each) in (_title(*names), _title(*names[::-1]))]:
            self._earlier.remove(folder)
            for replay in folder.glob(_REPLAY_FILES):
                replay.unlink()
            if not any(folder.iterdir()):
                folder.rmdir()


def _title_of(folder: Path) -> str:
    return folder.name.partition("_")[2]


def _title(*names: str) -> str:
    # A path's end says more than its start.
    return "_v_".join(re.sub(r"[^\w+@-]+", "_", name, flags=re.ASCII)[-40:].strip("_") for name in names)
