"""Writing results to files: JSON, CSV, LaTeX, and folders of replays."""

import csv
import io
import json
import os
import re
import secrets
import zlib
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..core.files import check_output_file, check_output_folder, contents, starts_document, user_path, write_atomically
from ..envs.game import PLAYERS
from ..envs.replay import Replay
from .matches import Match

EVALUATION_FORMATS = "dasolus-evaluation", "dasolus-round-robin"  # One command writes both: either replaces the other.
SUFFIXES = ".json", ".csv", ".tex"
FORMULA_STARTS = "=+-@\t\r"  # A spreadsheet runs a cell that starts with one of these.
_CSV_START = re.compile(rb"\W*agent,(opponent,seat,wins|elo,elo_low),")
MAX_REPLAYS = 100_000
_RESULTS = {1: "won", 0: "drawn", -1: "lost"}
_REPLAY_FILES = "pair_*_player_?_*.json"


def encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()  # A folder's name need not be UTF-8.


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    """Format rows as CSV. Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    lines = []
    for row in rows:
        line = io.StringIO()
        # The writer quotes only the characters of its own line ending, and the default has both.
        csv.writer(line).writerow(
            f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple(FORMULA_STARTS)) else cell for cell in row
        )
        lines.append(line.getvalue().removesuffix("\r\n") + "\n")
    return encodable("".join(lines))


def as_csv(result: Any) -> str:
    """Return a result as CSV text.

    Args:
        result: A report gives a row for each opponent and seat, and a round robin one for each agent.
    """
    if not hasattr(result, "as_rows"):
        raise InputError(f"only a Report or a RoundRobin can be written as CSV, not a {type(result).__name__}")
    return csv_text(result.as_rows())


def check_results_file(
    path: str | os.PathLike[str],
    formats: Sequence[str],
    suffixes: Sequence[str] | None = (".json",),
    overwrite: bool = False,
) -> Path:
    """Check where results will go. An existing file must hold JSON in one of the `formats`, or our CSV or LaTeX."""
    path = user_path(path)
    if suffixes and (path.suffix.lower() not in suffixes or os.path.isdir(path)):
        raise InputError(f"cannot write results to {path}: name a file that ends in {' or '.join(suffixes)}")
    if suffixes and path.suffix.lower() == ".tex":
        check_output_file(path, "exported tables that are unedited", lambda _: _is_our_latex(path), overwrite)
    else:
        is_ours = _CSV_START.match if suffixes and path.suffix.lower() == ".csv" else partial(starts_document, formats)
        check_output_file(path, "earlier results of this kind", is_ours, overwrite)
    return path


def export(result: Any, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write a result as JSON, CSV or LaTeX.

    Args:
        result: From `evaluate` or `round_robin` or, but for CSV, from `compare` or `benchmark`. For LaTeX, any result
            that has `tables`, or one `Table`.
        path: A `.json`, `.csv` or `.tex` file. One that exists must hold earlier results of this kind, or exported
            tables that have not been edited.
        overwrite: Replace an existing file whatever it holds.
    """
    suffix = user_path(path).suffix.lower()
    if suffix == ".tex" and hasattr(result, "to_latex"):
        write_atomically(check_results_file(path, (), SUFFIXES, overwrite), _with_checksum(result.to_latex()))
        return
    if not hasattr(result, "as_json") or "format" not in (document := result.as_json()):
        raise InputError(
            f"export takes the result of evaluate, round_robin, compare or benchmark, not a {type(result).__name__}"
            + ", unless it is to a .tex file" * hasattr(result, "to_latex")
        )
    formats = EVALUATION_FORMATS if document["format"] in EVALUATION_FORMATS else [document["format"]]
    path = check_results_file(path, formats, SUFFIXES, overwrite)
    write_atomically(
        path, as_csv(result) if suffix == ".csv" else json.dumps(document, indent=2, allow_nan=False) + "\n"
    )


def _with_checksum(latex: str) -> str:
    """Put a comment first, by which a later export knows that the file is ours and that nobody has edited it."""
    return (
        f"% dasolus-tables 1, checksum {zlib.crc32(latex.encode()):08x}. They need \\usepackage{{booktabs}}.\n{latex}"
    )


def _is_our_latex(path: Path) -> bool:
    text = path.read_text("utf-8", "replace")
    return text == _with_checksum(text.partition("\n")[2])


class ReplayFolder:
    """Holds a folder for each match. Made before any game is played, so that a mistake shows at once."""

    def __init__(self, path: str | os.PathLike[str], games: int, matches: int, seed: int, begun: list[Match]) -> None:
        """`games` counts those of all matches. `begun` were recorded before a stop, so may have replays already."""
        self._path, self._matches, self._seed = user_path(path), matches, seed
        if games > MAX_REPLAYS:
            raise InputError(f"{games:,} replays are over the limit of {MAX_REPLAYS:,}: play fewer games")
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
        for seat, pair, replay in match.replays(self._seed):
            assert replay.outcome is not None
            padded, result = f"{pair:0{len(str(len(match.actions[0]) - 1))}}", _RESULTS[replay.outcome[seat]]
            replay.save(folder / f"pair_{padded}_{PLAYERS[seat]}_{result}.json")

    def _holds_only(self, folder: Path, begun: list[Match]) -> bool:
        """Whether all of a folder's games are in these matches. Another round robin's can have the same title."""
        titled = [match for match in begun if _title(match.agent, match.opponent) == _title_of(folder)]
        ours = {(replay.seed, tuple(replay.actions)) for match in titled for *_, replay in match.replays(self._seed)}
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
