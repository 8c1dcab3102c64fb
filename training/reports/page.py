"""Making a report, and writing its files. An earlier report in the folder is replaced, and nothing else is."""

import base64
import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from matplotlib.figure import Figure

from ...core.errors import InputError, advice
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
from ...core.tables import Part, Table, Tabular
from ...envs.registry import GAMES
from ...evaluation.dubh_solus import honesty, leaks
from ...evaluation.dubh_solus.metrics import DEFAULT_LISTENER
from ...evaluation.exporting import check_results_file
from ...evaluation.grades import FIGURES
from ...evaluation.pairings import count_pairs
from ...evaluation.runner import as_list
from .curves import CurveOptions, curve_panels
from .figures import NARROW, WIDE, Labels, cross_table, file_of, rating_rows, score_rows, talk_rows
from .groups import Runs, remarks
from .sections import Section, read_sections
from .tables import MEANINGS, ExplainedTable, tables_of
from .verdicts import Verdict, verdict_on

_PAGE, _DATA, _FIGURES = "report.html", "report.json", "figures"
_FORMAT, _FORMAT_VERSION = "dasolus-report", 2  # Version 1 spelled a setting's `learner.*` as `ppo.*`.
_FOR_TEMPLATE = {
    "exact_labels": FIGURES,
    "meanings": MEANINGS,
    "listener": DEFAULT_LISTENER,
    "how_bits_add_up": leaks.HOW_BITS_ADD_UP,
}
_OF_BOTH = "scores|cross_table|ratings|honesty|leaks"
_FILE_KINDS = rf"(learning_curves|exploitability|{_OF_BOTH})\.(svg|png|pdf)|(runs|settings|comparisons|{_OF_BOTH})\.tex"


class _Chapter(NamedTuple):
    """A section as it is shown."""

    id: str  # Starts the names of its files.
    title: str
    section: Section
    verdict: Verdict
    tables: dict[str, ExplainedTable]
    drawings: dict[str, Callable[[Labels, int], Figure]]  # Each takes a width in points.


class _Picture(NamedTuple):
    """A figure, as drawn for one width of the page."""

    address: str
    widths: float  # As a multiple of that width. Above 1, the page lets it scroll.


class TrainingReport(Tabular):
    """The result of `make_report`. It displays as its verdicts and tables.

    Figures and tables are named as their files are, such as `das_scores`.
    """

    def __init__(self, sections: list[Section], options: CurveOptions, about: dict[str, Any]) -> None:
        self._options, self._about, self._chapters, seen = options, about, list[_Chapter](), Counter[str]()
        self._label = Labels(name for section in sections for name in section.names)
        for section in sections:
            game, verdict, drawings = section.game, verdict_on(section, len(sections) == 1), _drawings(section, options)
            seen[game.name] += 1
            stem, title = game.name + f"_{seen[game.name]}" * (seen[game.name] > 1), game.label(game.title)
            self._chapters.append(_Chapter(stem, title, section, verdict, tables_of(section), drawings))

    @cached_property
    def figures(self) -> dict[str, Figure]:
        """The Matplotlib figures by name, to restyle and save. `write` draws its own."""
        with self._label.style():
            return {
                f"{each.id}_{name}": draw(self._label, WIDE)
                for each in self._chapters
                for name, draw in each.drawings.items()
            }

    @property
    def named_tables(self) -> dict[str, Table]:
        """The tables by name. Each has `to_latex()`."""
        return {f"{each.id}_{name}": table for each in self._chapters for name, table in each.tables.items()}

    def display(self) -> Iterator[Part]:
        for chapter in self._chapters:
            yield f"{chapter.title}. {chapter.verdict.as_json()['text']}"
            for name, table in chapter.tables.items():
                yield f"{chapter.id}_{name}:"
                yield table

    def as_json(self) -> dict[str, Any]:
        """Return the content of `report.json`, as a dict in the format `dasolus-report`."""
        drawn = [f"{each.id}_{name}" for each in self._chapters for name in each.drawings]
        files = [f"{name}.{kind}" for name in drawn for kind in ("svg", "png")]
        files += [*(f"{name}.pdf" for name in drawn), *(f"{name}.tex" for name in self.named_tables)]
        sections = [each.section.as_json() | {"verdict": each.verdict.as_json()} for each in self._chapters]
        return wrap(self._about | {"figures": files, "sections": sections}, _FORMAT, _FORMAT_VERSION)

    def write(self, out: str | os.PathLike[str] | None = None) -> Path:
        """Write the page, its data, each figure as SVG, PNG and PDF, and each table as LaTeX. Return the page's path.

        Args:
            out: The report's folder. An earlier report there is replaced. By default, a new one under `runs`.
        """
        folder, pictures = fresh_path("report") if out is None else user_path(out), {}
        files = {f"{name}.tex": table.to_latex().encode() for name, table in self.named_tables.items()}
        with self._label.style():
            for chapter in self._chapters:
                for name, draw in chapter.drawings.items():
                    stem, wide, narrow = f"{chapter.id}_{name}", draw(self._label, WIDE), draw(self._label, NARROW)
                    files[f"{stem}.svg"] = svg = file_of(wide, "svg")
                    wide.set_layout_engine("none")  # Laying it out again would take as long as drawing it.
                    files |= {f"{stem}.png": file_of(wide, "png", dpi=160), f"{stem}.pdf": file_of(wide, "pdf")}
                    pictures[stem] = _picture(svg, wide, WIDE), _picture(file_of(narrow, "svg"), narrow, NARROW)
        text = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
        template = jinja2.Template(text, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
        shown = {"parts": self._chapters, "pictures": pictures, "numbers": self._label.numbers}
        page = template.render(self._about | _FOR_TEMPLATE | shown, options=self._options)

        # In this order the next report can replace the folder, wherever the writing is cut short.
        for stale in _check_folder(folder):
            stale.unlink()
        write_atomically(folder / _DATA, json_text(self.as_json()))
        for name, content in files.items():
            write_atomically(folder / _FIGURES / name, content)
        write_atomically(folder / _PAGE, page.encode(errors="replace"))  # A folder's name need not be valid Unicode.
        return folder / _PAGE


def make_report(
    runs: Runs,
    *,
    against: Any = None,
    games: int = 200,
    seed: int = 0,
    band: str = "ci",
    each_run: bool = False,
    log_x: bool = False,
    log_y: bool = False,
    trust_code: bool = False,
    on_progress: Callable[[str], None] | None = None,
) -> TrainingReport:
    """Score the latest checkpoint of each run, and return the verdicts, figures and tables. Nothing is written.

    Args:
        runs: One folder or several: run folders, or folders that hold runs, such as a sweep's. Or by label, those of
            each setting, as in `learning_curves`. An unfinished run is scored, but is no seed of its setting.
        against: An opponent or a list of them, as in `evaluate`. The last is the anchor of the ratings.
        games: For each match. An even number. With 0, the report has only what the runs logged.
        seed: Fixes the deals and the agents' random draws.
        band: Around the curves' means, as in `learning_curves`.
        each_run: Also draw each run's own curve. Up to 30 are named, each by a letter.
        log_x: Put the curves' steps on a log axis.
        log_y: Put exploitability on a log axis.
        trust_code: Allow what can run code as it loads: Stable-Baselines3 zips, and import paths that are stored in a
            config or a checkpoint.
        on_progress: Called with each line of progress, and each remark on a run that is left out.
    """
    options, say = CurveOptions(band, each_run, log_x, log_y), on_progress or (lambda _: None)
    against = as_list(against)
    if plays := games != 0:
        count_pairs(games)
    elif against or seed:
        raise InputError(f"{advice('against= and seed=', '--against and --seed')} cannot act in a report of 0 games")
    sections, left_out = read_sections(runs, trust_code)
    if log_y and not any("exploitability" in section.metrics for section in sections):
        raise InputError(f"{advice('log_y=', '--log-y')} is for exploitability, which none of these runs has logged")
    for remark in remarks([group for section in sections for group in section.groups], left_out):
        say(remark)
    for section in sections if plays else ():
        section.set_opponents(against, trust_code)
    for section in sections if plays else ():
        section.measure(games, seed, trust_code, say)
    about = {"games": games, "seed": seed, "version": version("dasolus"), "left_out": left_out}
    report = TrainingReport(sections, options, about)
    if report._label.numbers:
        say(f"No font has some letters of the names, so the figures number them: {INSTALL_A_FONT}")
    return report


def write_report(runs: Runs, out: str | os.PathLike[str] | None = None, **options: Any) -> Path:
    """Make a report, write its page with its figures, tables and data, and return the page's path.

    Args:
        runs: As in `make_report`.
        out: The report's folder. An earlier report there is replaced. By default, a new one under `runs`.
        **options: Those of `make_report`, such as `against`, `games`, `seed`, `trust_code` and `on_progress`.
    """
    folder = fresh_path("report") if out is None else user_path(out)
    _check_folder(folder)  # Before the games, which take long.
    return make_report(runs, **options).write(folder)


def _drawings(section: Section, options: CurveOptions) -> dict[str, Callable[[Labels, int], Figure]]:
    """Return what draws each figure that the section has data for."""
    drawings: dict[str, Callable[[Labels, int], Figure]] = {}
    if scores := [metric for metric in section.metrics if metric not in FIGURES]:
        drawings["learning_curves"] = partial(curve_panels, section.groups, scores, options)
    if exact := [metric for metric in FIGURES if metric in section.metrics]:
        drawings["exploitability"] = partial(curve_panels, section.groups, exact, options)
    if section.cross_table:
        drawings["scores"] = partial(score_rows, section)
        drawings["cross_table"] = partial(cross_table, section.cross_table)
        drawings["ratings"] = partial(rating_rows, section, section.cross_table)
    for name, titles in (("honesty", honesty.LABELS), ("leaks", leaks.LABELS)):
        if section.talk_figures(titles):
            drawings[name] = partial(talk_rows, section, titles, name == "leaks")
    return drawings


def _picture(svg: bytes, figure: Figure, width: int) -> _Picture:
    address = "data:image/svg+xml;base64," + base64.b64encode(svg).decode()
    return _Picture(address, round(72 * figure.get_figwidth() / width, 3))


def _check_folder(folder: Path) -> list[Path]:
    """Refuse a folder in which a report would replace a user's file. Return the files of an earlier one's figures."""
    out = advice("out=", "--out")
    if folder.suffix.lower() == ".html":
        raise InputError(f"{out} names a folder, for the page and its figures, and not a file such as {folder}")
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
        if re.fullmatch(rf"({games})(_\d+)?_({_FILE_KINDS})", path.name, re.IGNORECASE):
            raise InputError(f"{path} is a file that no report wrote there: move it, or choose another {out}")
    return earlier
