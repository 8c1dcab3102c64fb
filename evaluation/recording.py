"""Saving the games of an evaluation as replays."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from ..core.errors import InputError
from ..core.jit import Array
from ..core.outputs import check_output_folder, contents
from ..envs.game import PLAYERS, Game
from ..envs.replay import Replay
from ..envs.replay_format import MAX_NAME_LENGTH
from .games import GameCallback, View, chance_seeds

MAX_REPLAYS = 100_000
_RESULTS = {1: "won", 0: "drawn", -1: "lost"}


class ActionRecorder(GameCallback):
    def __init__(self, games: int) -> None:
        self.actions: list[list[int]] = [[] for _ in range(games)]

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
        begun: Sequence[tuple[str, str]] = (),
    ) -> None:
        """`begun` names the sides of each match that was recorded before a stop. Its replays may be there already."""
        self._path, self._game, self._matches = Path(path), game, matches
        if games * matches > MAX_REPLAYS:
            raise InputError(f"{games * matches:,} replays are over the limit of {MAX_REPLAYS:,}: play fewer games")
        ours = set(map(_title, begun))
        if self._path.exists() and (
            not self._path.is_dir() or any(each.name.partition("_")[2] not in ours for each in contents(self._path))
        ):
            raise InputError(f"{self._path} exists and is not an empty folder: choose another for the replays")
        check_output_folder(self._path)
        self._seeds = chance_seeds(seed, games // 2).tolist()
        self._path.mkdir(parents=True, exist_ok=True)

    def save(self, match: int, names: tuple[str, str], actions: Sequence[list[list[int]]]) -> None:
        """`actions` holds each pair's game for each seat of the first agent's."""
        folder = self._path / f"{match + 1:0{len(str(self._matches))}}_{_title(names)}"
        for earlier in folder.glob("pair_*_player_?_*.json"):  # A mended agent's games may have other results.
            earlier.unlink()
        for seat, games in enumerate(actions):
            players = [name[:MAX_NAME_LENGTH] for name in (names[seat], names[1 - seat])]
            for pair, (seed, played) in enumerate(zip(self._seeds, games, strict=True)):
                replay = Replay(self._game, played, seed=seed, players=players)
                assert replay.outcome is not None
                number, result = f"{pair:0{len(str(len(games) - 1))}}", _RESULTS[replay.outcome[seat]]
                replay.save(folder / f"pair_{number}_{PLAYERS[seat]}_{result}.json")


def _title(names: tuple[str, str]) -> str:
    # A path's end says more than its start.
    return "_v_".join(re.sub(r"[^\w+@-]+", "_", name, flags=re.ASCII)[-40:].strip("_") for name in names)
