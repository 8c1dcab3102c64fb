"""Finding runs, and grouping those that differ only in their seed."""

import json
import math
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...agents.checkpoints import list_checkpoints, read_tensors, steps_of, weights_in
from ...agents.identity import digest_of
from ...core.errors import InputError
from ...core.files import natural_order, user_path
from ...core.jit import Array
from ...evaluation.intervals import Estimate
from ...evaluation.seed_sets import NO_PART_OF_A_SETTING, is_finished, without_unread_clip
from .. import run_folder
from ..algorithms.rnad import RNaDSettings
from ..config import Config, read_without_code
from ..sweeps.across_seeds import across_seeds, estimate_in, is_strength

MAX_RUNS, MAX_SETTINGS = 1000, 64
_MAX_DEPTH, _LONGEST_LABEL = 3, 60


class Run(NamedTuple):
    name: str
    folder: Path
    config: Config
    metrics: list[dict[str, Any]]
    checkpoint: Path | None  # The latest.
    finished: bool = False

    @property
    def steps(self) -> int:
        """Those of the checkpoint that is scored or, without one, of the last metrics."""
        if self.checkpoint:
            return steps_of(self.checkpoint)
        return self.metrics[-1]["steps"] if self.metrics else 0

    def curve(self, metric: str) -> Array:
        """[steps or a field of an `Estimate`, point]"""
        points = [(row["steps"], *estimate_in(row, metric)) for row in self.metrics if metric in row]
        return np.array(points).reshape(-1, 4).T


class Curve(NamedTuple):
    steps: Array
    mean: Array
    low: Array
    high: Array


class Group(NamedTuple):
    """The runs of one setting."""

    label: str
    differences: dict[str, Any]  # From the other groups that play by the same rules.
    runs: list[Run]
    repeats: dict[str, str]  # The name of each run that is no further seed, and of the one that counts for it.

    @property
    def distinct(self) -> list[Run]:
        return [run for run in self.runs if run.name not in self.repeats]

    @property
    def seeds(self) -> list[Run]:
        """The runs that count for the setting. An unfinished one speaks only for itself."""
        return [run for run in self.distinct if run.finished]

    def curve(self, metric: str) -> Curve | None:
        """The mean across seeds, over the steps that all of them cover. None for fewer than two."""
        curves = [curve for run in self.seeds if (curve := run.curve(metric)).size]
        if len(curves) < 2:
            return None
        steps = np.unique(np.concatenate([each[0] for each in curves]))
        steps = steps[(steps >= max(each[0, 0] for each in curves)) & (steps <= min(each[0, -1] for each in curves))]
        table = np.array([[np.interp(steps, each[0], field) for field in each[1:]] for each in curves])
        widest = self.runs[0].config.make_game().widest_return
        by_step = [across_seeds(metric, list(map(Estimate._make, each)), widest) for each in table.transpose(2, 0, 1)]
        return Curve(steps, *np.array(by_step).reshape(-1, 3).T)


def find_runs(
    paths: Iterable[str | os.PathLike[str]], on_damaged: Callable[[str, str], None] | None = None
) -> list[Run]:
    """Each path is a run folder, or a folder with runs in it, such as a sweep's.

    With `on_damaged`, which gets its name and the error, a damaged run is left out unless it is one of the paths.
    """
    found: dict[Path, Path] = {}
    given = [user_path(each) for each in paths]
    for path in given:
        before, is_empty = len(found), True
        for folder in _run_folders(path, _MAX_DEPTH):
            found.setdefault(folder.resolve(), folder)
            is_empty = False
            if len(found) > MAX_RUNS:
                raise InputError(
                    f"a report takes up to {MAX_RUNS:,} runs, and {path} brings it from {before} past that"
                )
        if is_empty:
            raise InputError(f"{path} is not a run folder, and has none in it")
    if not found:
        raise InputError("a report needs at least one run folder")
    shared = Path(os.path.commonpath([folder.parent for folder in found]))
    runs, errors, named = [], [], {path.resolve() for path in given}
    for real, folder in found.items():
        name = real.relative_to(shared).as_posix()
        try:
            runs.append(_read_run(name, folder))
        except InputError as error:
            if on_damaged is None or real in named:
                raise
            errors.append(error)
            on_damaged(name, str(error))
    if not runs:
        raise errors[0]
    return runs


def group_runs(runs: list[Run]) -> list[list[Group]]:
    """A list of groups for each game and choice of its options, since only those can be compared."""
    sections: dict[str, dict[str, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        rules = json.dumps([run.config.game, run.config.make_game().option_values()])
        sections[rules][json.dumps(_setting(run), sort_keys=True)].append(run)
    return [_labelled(list(section.values())) for section in sections.values()]


def strength_metrics(groups: list[Group]) -> list[str]:
    rows = (row for group in groups for run in group.runs for row in run.metrics)
    return list(dict.fromkeys(name for row in rows for name in row if is_strength(name)))


def _run_folders(path: Path, depth: int) -> Iterator[Path]:
    if (path / run_folder.ABOUT).is_file():
        yield path
    elif depth and path.is_dir():
        for inner in sorted(path.iterdir(), key=natural_order):
            yield from _run_folders(inner, depth - 1)


def _read_run(name: str, folder: Path) -> Run:
    run_folder.check_is_run(folder)
    config, metrics = read_without_code(folder / run_folder.CONFIG), run_folder.read_metrics(folder)
    for number, row in enumerate(metrics, 1):
        if not all(map(_is_sound, row.items())):
            raise InputError(f"{folder / run_folder.METRICS}, row {number} has a figure that is not a number")
    if checkpoint := next(reversed(list_checkpoints(folder)), None):
        for weights in weights_in(checkpoint):
            read_tensors(weights)
    run = Run(name, folder, config, metrics, checkpoint)
    return run._replace(finished=is_finished(folder, run.steps, config.total_steps))


def _is_sound(entry: tuple[str, Any]) -> bool:
    name, value = entry
    is_shown = name.startswith(("steps", "seconds", "score", "exploitability"))
    return not is_shown or (isinstance(value, int | float) and math.isfinite(value))


def _setting(run: Run) -> dict[str, Any]:
    stored = without_unread_clip(run.config.as_stored(), RNaDSettings().advantage_limit)
    return dict(_flattened({key: value for key, value in stored.items() if key not in NO_PART_OF_A_SETTING}))


def _flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping) and value.keys() == {"start", "end"}:
            yield prefix + key, value["start"] if value["start"] == value["end"] else "{start} to {end}".format(**value)
        elif isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _repeats(runs: list[Run]) -> dict[str, str]:
    """Runs of one seed are not independent, even where they differ. The furthest trained counts for them all."""
    counted: dict[int | str, str] = {}
    repeats = {}
    for run in sorted(
        runs, key=lambda run: (bool(run.checkpoint), run.finished, run.steps, len(run.metrics)), reverse=True
    ):
        marks: list[int | str] = [run.config.seed, *([digest_of(run.checkpoint)] if run.checkpoint else [])]
        first = next((counted[mark] for mark in marks if mark in counted), run.name)
        counted = dict.fromkeys(marks, first) | counted
        if first != run.name:
            repeats[run.name] = first
    return repeats


def _labelled(groups: list[list[Run]]) -> list[Group]:
    """By what tells them apart, if that is short, or else by their folders."""
    if len(groups) > MAX_SETTINGS:
        raise InputError(f"a report compares up to {MAX_SETTINGS} settings of one game, not {len(groups)}")
    settings = [_setting(runs[0]) for runs in groups]
    keys = dict.fromkeys(key for each in settings for key in each)
    varied = [key for key in keys if any(each.get(key) != settings[0].get(key) for each in settings)]
    differences = [{key: each.get(key) for key in varied} for each in settings]
    labels = [", ".join(f"{key}={value}" for key, value in each.items()) for each in differences]
    repeats = list(map(_repeats, groups))
    seeds = [[run for run in runs if run.name not in each] for runs, each in zip(groups, repeats, strict=True)]
    if not varied or max(map(len, labels)) > _LONGEST_LABEL or all(len(runs) == 1 for runs in seeds):
        shared = [os.path.commonpath([run.name for run in runs]) for runs in seeds]
        uses = Counter(shared)
        labels = [
            stem if stem and uses[stem] == 1 else f"{runs[0].name} and {len(runs) - 1} more"
            for stem, runs in zip(shared, seeds, strict=True)
        ]
    return [Group(*parts) for parts in zip(labels, differences, groups, repeats, strict=True)]
