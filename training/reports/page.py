"""From run folders to a report's page."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

import jinja2

from ...agents.faults import changed_options
from ...core.files import fresh_path, user_path
from ...core.graphics.fonts import INSTALL_A_FONT
from ...evaluation.matches import count_pairs
from ...evaluation.report import DEFAULT_LISTENER
from .curves import MOST_RUNS_DRAWN, draws_each_run
from .figures import draw
from .folder import PAGE, check_folder, write_folder
from .labels import Labels
from .measuring import TALK_LABELS, measure, opponents_for
from .runs import find_runs, group_runs
from .verdicts import verdict_on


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
    verdicts = [verdict_on(section, is_only_section=len(sections) == 1) for section in sections]
    for section, verdict in zip(sections, verdicts, strict=True):
        game = section.game
        seen[game.name] += 1
        stem, pictures = game.name + f"_{seen[game.name]}" * (seen[game.name] > 1), draw(section, label)
        for name, picture in pictures.items():
            files |= {f"{stem}_{name}.svg": picture.wide.svg, f"{stem}_{name}.png": picture.png}
        title = game.title + changed_options(game)
        parts.append({"id": stem, "title": title, "section": section, "verdict": verdict, "pictures": pictures})
    if label.numbers:
        say(f"No font has some letters of the names, so the figures number them: {INSTALL_A_FONT}")
    about = {"games": games, "seed": seed, "version": version("dasolus"), "left_out": left_out}
    page = _template().render(
        parts=parts,
        labels=TALK_LABELS,
        listener=DEFAULT_LISTENER,
        numbers=label.numbers,
        draws_each_run=draws_each_run,
        most_runs_drawn=MOST_RUNS_DRAWN,
        **about,
    )
    stored = [each.as_json() | {"verdict": verdict.as_json()} for each, verdict in zip(sections, verdicts, strict=True)]
    data = about | {"figures": list(files), "sections": stored}
    write_folder(folder, page, data, files)
    return folder / PAGE


def _template() -> jinja2.Template:
    text = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    return jinja2.Template(text, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
