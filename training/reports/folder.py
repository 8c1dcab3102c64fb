"""A report's folder. An earlier report in it is replaced, and nothing else is."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ...core.files import write_atomically
from ...core.json_files import json_text, wrap
from ...core.outputs import check_output_file, check_output_folder, contents
from ...envs.catalogue import GAMES
from ...evaluation.exporting import check_results_file

PAGE, DATA, FIGURES = "report.html", "report.json", "figures"
_FORMAT, _FORMAT_VERSION = "dasolus-report", 1
_TITLE = b"<title>Dasolus report</title>"
_FIGURE_KINDS = "learning_curves|exploitability|scores|cross_table|ratings|honesty"


def check_folder(folder: Path) -> None:
    if folder.suffix.lower() == ".html":
        raise InputError(f"--out names a folder, for the page and its figures, and not a file such as {folder}")
    check_output_folder(folder)
    check_output_folder(folder / FIGURES)
    check_output_file(folder / PAGE, "a report", lambda start: _TITLE in start)
    check_results_file(folder / DATA, [_FORMAT])
    ours, games = _earlier_figures(folder), "|".join(re.escape(kind.name) for kind in GAMES.values())
    for path in contents(folder / FIGURES) if (folder / FIGURES).exists() else ():
        # Without regard to case, as some disks are.
        would_be_replaced = re.fullmatch(rf"({games})(_\d+)?_({_FIGURE_KINDS})\.(svg|png)", path.name.lower())
        if would_be_replaced and path not in ours:
            raise InputError(f"{path} is a figure that no report wrote there: choose another --out")


def write_folder(folder: Path, page: str, data: dict[str, Any], figures: Mapping[str, bytes]) -> None:
    """In an order that leaves a folder which the next report can replace, wherever it is cut short."""
    check_folder(folder)  # Again, since the games take long.
    for stale in _earlier_figures(folder):
        stale.unlink()
    write_atomically(folder / DATA, json_text(wrap(data, _FORMAT, _FORMAT_VERSION)))
    (folder / FIGURES).mkdir(exist_ok=True)
    for name, content in figures.items():
        write_atomically(folder / FIGURES / name, content)
    # A folder's name need not be valid Unicode.
    write_atomically(folder / PAGE, page.encode(errors="replace").decode())


def _earlier_figures(folder: Path) -> list[Path]:
    try:
        names = json.loads((folder / DATA).read_bytes())["figures"]
        return [path for path in contents(folder / FIGURES) if path.name in names and not os.path.isdir(path)]
    except (OSError, ValueError, TypeError, KeyError):
        return []
