"""Writing a report's page, figures and data. An earlier report in the folder is replaced, and nothing else is."""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

import jinja2

from ...agents.faults import changed_options
from ...core.errors import InputError
from ...core.files import (
    check_output_file,
    check_output_folder,
    contents,
    fresh_path,
    json_text,
    user_path,
    wrap,
    write_atomically,
)
from ...core.raster import INSTALL_A_FONT
from ...envs.registry import GAMES
from ...evaluation.dubh_solus.metrics import DEFAULT_LISTENER
from ...evaluation.exporting import check_results_file
from ...evaluation.grades import FIGURES
from ...evaluation.pairings import count_pairs
from .figures import MOST_RUNS_DRAWN, Labels, draw, draws_each_run
from .sections import TALK_LABELS, read_sections
from .verdicts import verdict_on

_PAGE, _DATA, _FIGURES = "report.html", "report.json", "figures"
_FORMAT, _FORMAT_VERSION = "dasolus-report", 2  # Version 1 spelled a setting's `learner.*` as `ppo.*`.
_FOR_TEMPLATE = {
    "labels": TALK_LABELS,
    "exact_labels": FIGURES,
    "listener": DEFAULT_LISTENER,
    "most_runs_drawn": MOST_RUNS_DRAWN,
}
_FIGURE_KINDS = "learning_curves|exploitability|scores|cross_table|ratings|honesty"


def write_report(
    runs: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    out: str | os.PathLike[str] | None = None,
    *,
    against: Sequence[str] | None = None,
    games: int = 200,
    seed: int = 0,
    trust_code: bool = False,
    on_progress: Callable[[str], None] | None = None,
) -> Path:
    """Score the latest checkpoint of each run, write a page with its figures and data, and return the page's path.

    Args:
        runs: One folder or several: run folders, or folders that hold runs, such as a sweep's. An unfinished run is
            scored, but is no seed of its setting.
        out: The report's folder. An earlier report there is replaced. By default, a new one under `runs`.
        against: The opponents' names or paths. The last is the anchor of the ratings. By default, those of `evaluate`.
        games: For each match. An even number.
        seed: Fixes the deals and the agents' random draws.
        trust_code: Allow what can run code as it loads: Stable-Baselines3 zips, and import paths that are stored in a
            config or a checkpoint.
        on_progress: Called with each line of progress, and each remark on a run that is left out.
    """
    count_pairs(games)
    folder = fresh_path("report") if out is None else user_path(out)
    _check_folder(folder)
    say = on_progress or (lambda _: None)
    sections, left_out = read_sections([runs] if isinstance(runs, str | os.PathLike) else runs, trust_code)
    for name, error in left_out.items():
        say(f"{name} is left out: {error}")
    for section in sections:
        section.set_opponents([against] if isinstance(against, str) else against, trust_code)
    for section in sections:
        section.measure(games, seed, trust_code, say)

    label = Labels(name for section in sections for name in section.names)
    files, parts, stored, seen = dict[str, bytes](), [], [], Counter[str]()
    for section in sections:
        game, verdict, pictures = section.game, verdict_on(section, len(sections) == 1), draw(section, label)
        seen[game.name] += 1
        stem, title = game.name + f"_{seen[game.name]}" * (seen[game.name] > 1), game.title + changed_options(game)
        for name, (wide, _) in pictures.items():
            files |= {f"{stem}_{name}.{suffix}": content for suffix, content in wide.files.items()}
        parts.append({"id": stem, "title": title, "section": section, "verdict": verdict, "pictures": pictures})
        stored.append(section.as_json() | {"verdict": verdict.as_json()})
    if label.numbers:
        say(f"No font has some letters of the names, so the figures number them: {INSTALL_A_FONT}")
    about = {"games": games, "seed": seed, "version": version("dasolus"), "left_out": left_out}
    text = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    template = jinja2.Template(text, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    page = template.render(about | _FOR_TEMPLATE, parts=parts, numbers=label.numbers, draws_each_run=draws_each_run)

    # In this order the next report can replace the folder, wherever the writing is cut short.
    for stale in _check_folder(folder):  # Checked again, since the games take long.
        stale.unlink()
    data = wrap(about | {"figures": list(files), "sections": stored}, _FORMAT, _FORMAT_VERSION)
    write_atomically(folder / _DATA, json_text(data))
    (folder / _FIGURES).mkdir(exist_ok=True)
    for name, content in files.items():
        write_atomically(folder / _FIGURES / name, content)
    write_atomically(folder / _PAGE, page.encode(errors="replace"))  # A folder's name need not be valid Unicode.
    return folder / _PAGE


def _check_folder(folder: Path) -> list[Path]:
    """Refuse a folder in which a report would replace a user's file. Return the figures of an earlier report."""
    if folder.suffix.lower() == ".html":
        raise InputError(f"--out names a folder, for the page and its figures, and not a file such as {folder}")
    check_output_folder(folder)
    check_output_folder(folder / _FIGURES)
    check_output_file(folder / _PAGE, "a report", lambda start: b"<title>Dasolus report</title>" in start)
    check_results_file(folder / _DATA, [_FORMAT])
    present = contents(folder / _FIGURES) if (folder / _FIGURES).exists() else []
    try:
        names = json.loads((folder / _DATA).read_bytes())["figures"]
        earlier = [path for path in present if path.name in names and not path.is_dir()]
    except (OSError, ValueError, TypeError, KeyError):
        earlier = []
    games = "|".join(re.escape(kind.name) for kind in GAMES.values())
    for path in (path for path in present if path not in earlier):
        # Without regard to case, as some disks are.
        if re.fullmatch(rf"({games})(_\d+)?_({_FIGURE_KINDS})\.(svg|png)", path.name, re.IGNORECASE):
            raise InputError(f"{path} is a figure that no report wrote there: choose another --out")
    return earlier
