"""A report's page and figures."""

import base64
import io
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from ...agents.faults import changed_options
from ...core.files import fresh_path
from ...core.graphics.fonts import INSTALL_A_FONT
from ...evaluation.matches import count_pairs
from ...evaluation.report import DEFAULT_LISTENER
from . import figures
from .folder import PAGE, check_folder, write_folder
from .labels import Labels
from .measuring import TALK_LABELS, Section, measure, opponents_for
from .runs import find_runs, group_runs, strength_metrics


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
    """Score the latest checkpoint of each run, and write the page, its figures and its data. Returns the page."""
    count_pairs(games)
    folder = fresh_path("report") if out is None else Path(out).expanduser()
    check_folder(folder)
    say = on_progress or (lambda _: None)
    left_out: dict[str, str] = {}
    grouped = group_runs(find_runs([runs] if isinstance(runs, str | os.PathLike) else runs, left_out.__setitem__))
    for name, error in left_out.items():
        say(f"{name} is left out: {error}")
    named, fields = [against] if isinstance(against, str) else against, []
    for groups in grouped:
        members = [run for group in groups for run in group.runs]
        fields.append((groups, opponents_for(members[0].config.make_game(), members, named, trust_code)))
    sections = [measure(*field, games, seed, trust_code, say) for field in fields]

    label = Labels(name for section in sections for name in section.names)
    files, parts, seen = dict[str, bytes](), [], Counter[str]()
    for section in sections:
        game = section.game
        seen[game.name] += 1
        stem, pictures = game.name + f"_{seen[game.name]}" * (seen[game.name] > 1), {}
        with figures.report_style(label):
            for name, figure in _figures(section, label):
                svg = files[f"{stem}_{name}.svg"] = _saved(figure, "svg", metadata={"Date": None})
                files[f"{stem}_{name}.png"] = _saved(figure, "png", dpi=160)
                pictures[name] = base64.b64encode(svg).decode()
        title = game.title + changed_options(game)
        parts.append({"id": stem, "title": title, "section": section, "pictures": pictures})
    if label.numbers:
        say(f"No font has some letters of the names, so the figures number them: {INSTALL_A_FONT}")
    about = {"games": games, "seed": seed, "version": version("dasolus"), "left_out": left_out}
    page = _template().render(
        parts=parts, labels=TALK_LABELS, listener=DEFAULT_LISTENER, numbers=label.numbers, **about
    )
    data = about | {"figures": list(files), "sections": [section.as_json() for section in sections]}
    write_folder(folder, page, data, files)
    return folder / PAGE


def _figures(section: Section, label: Labels) -> Iterator[tuple[str, Figure]]:
    metrics = strength_metrics(section.groups)
    if scores := [metric for metric in metrics if metric != "exploitability"]:
        yield "learning_curves", figures.learning_curves(section.groups, scores, label)
    if "exploitability" in metrics:
        yield "exploitability", figures.learning_curves(section.groups, ["exploitability"], label)
    if section.cross_table:
        yield "scores", figures.scores(section, label)
        yield "cross_table", figures.cross_table(section.cross_table, label)
        yield "ratings", figures.ratings(section, section.cross_table, label)
    if section.honesty:
        yield "honesty", figures.honesty(section, label)


def _saved(figure: Figure, kind: str, **settings: Any) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format=kind, **settings)
    return content.getvalue()


def _template() -> jinja2.Template:
    text = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    return jinja2.Template(text, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
