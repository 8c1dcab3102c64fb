"""Reading the runs that a report or a figure is given, as labelled settings."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from ...core.errors import InputError
from ...core.files import user_path
from ...evaluation.seed_sets import Group, SavedRun, group_by_setting, run_folders, varied_keys
from ..config import parse_without_code
from ..sweeps.results import read_run
from ..unread_settings import unread_settings

MAX_RUNS, MAX_SETTINGS = 1000, 64
_MAX_DEPTH, _LONGEST_LABEL = 3, 60

Folders: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
Runs: TypeAlias = Folders | Mapping[str, Folders]


def read_groups(runs: Runs, trust_code: bool) -> tuple[list[Group], dict[str, str]]:
    """Read the runs into a group for each label, or without labels for each setting.

    Also returns the error of each damaged run, by its name. That of a run which is itself one of the paths is raised.
    """
    if not isinstance(runs, Mapping):
        read, left_out = _read(_paths(runs), trust_code)
        return group_by_setting(read.values()), left_out
    by_label = {label: _paths(folders) for label, folders in runs.items()}
    read, left_out = _read([path for paths in by_label.values() for path in paths], trust_code)
    groups = [_labelled(str(label), paths, read) for label, paths in by_label.items()]
    for name, count in Counter(run.name for group in groups for run in group.runs).items():
        if count > 1:
            raise InputError(f"these labels give two runs the name {name!r}: change one")
    return groups, left_out


def _paths(folders: Folders) -> list[Path]:
    listed = list(folders) if isinstance(folders, Iterable) and not isinstance(folders, str) else [folders]
    for each in listed:
        if not isinstance(each, str | os.PathLike):
            raise InputError(f"runs are given by their folders, not as a {type(each).__name__}")
    return list(map(user_path, listed))


def _read(paths: list[Path], trust_code: bool) -> tuple[dict[Path, SavedRun], dict[str, str]]:
    """Return the sound runs at or under the paths by their real paths, and the errors of the others by their names."""
    found = dict[Path, Path]()
    for path in paths:
        if not (folders := list(run_folders(path, _MAX_DEPTH))):
            raise InputError(f"{path} is not a run folder, and has none in it")
        found |= {real: folder for folder in folders if (real := folder.resolve()) not in found}
    if not 1 <= len(found) <= MAX_RUNS:
        raise InputError(f"give from 1 to {MAX_RUNS:,} runs, not {len(found):,}")
    shared, named = os.path.commonpath([real.parent for real in found]), {path.resolve() for path in paths}
    read, left_out = {}, {}
    for real, folder in found.items():
        name = real.relative_to(shared).as_posix()
        try:
            read[real] = replace(read_run(folder, trust_code), name=name)
        except InputError as error:
            if real in named:
                raise
            left_out[name] = str(error)
    if not read:
        raise InputError(next(iter(left_out.values())))
    return read, left_out


def _labelled(label: str, paths: list[Path], read: Mapping[Path, SavedRun]) -> Group:
    """Pool the runs under the paths, and name each by the label and its seed."""
    if not label.strip():
        raise InputError("a label cannot be empty")
    runs = dict[Path, SavedRun]()
    for path in paths:
        own = {real: read[real] for folder in run_folders(path, _MAX_DEPTH) if (real := folder.resolve()) in read}
        if len(groups := group_by_setting(own.values())) > 1:
            raise InputError(
                f"{path} holds settings that differ in {varied_keys(groups)[0]}, and {label!r} can name only one: "
                "give each setting's folder its own label. To pool them all the same, list the runs"
            )
        runs |= own
    if not runs:
        raise InputError(f"{label!r} has no run that can be read")
    first, *others = runs.values()
    if stranger := next((run for run in others if run.game.as_json() != first.game.as_json()), None):
        raise InputError(f"{first.folder} and {stranger.folder} play by different rules, so they cannot share a label")
    seeds = Counter(run.config["seed"] for run in runs.values())

    def name(run: SavedRun) -> str:
        return f"{label}, seed {run.config['seed']}" if seeds[run.config["seed"]] == 1 else f"{label}, {run.name}"

    return Group([replace(run, name=name(run) if others else label) for run in runs.values()], label)


def differences(groups: Sequence[Group], trust_code: bool) -> list[dict[str, Any]]:
    """Return for each group the values in which the groups differ, less those that its runs do not read."""
    varied = varied_keys(groups)
    return [dict(_acting(group.runs[0], varied, trust_code)) if varied else {} for group in groups]


def _acting(run: SavedRun, keys: list[str], trust_code: bool) -> Iterator[tuple[str, Any]]:
    unread: Iterable[str] = ()
    with suppress(InputError):  # A config that no longer trains can still be reported on.
        unread = unread_settings(parse_without_code(run.config, str(run.folder), trust_code), has_callbacks=False)
    for key in keys:
        if not any(f"{key}.".startswith(f"{path}.") for path in unread):
            yield key, run.setting.get(key)


def in_words(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={'none' if value is None else value}" for key, value in values.items())


def label_groups(groups: Sequence[Group], apart: Sequence[Mapping[str, Any]]) -> None:
    """Label each group that has no label: by what sets it apart if that is short, or else by its folder."""
    if len(groups) > MAX_SETTINGS:
        raise InputError(f"up to {MAX_SETTINGS} settings can be compared, not {len(groups)}")
    labels = list(map(in_words, apart)) if groups[1:] else [str(groups[0].runs[0].config["algorithm"])]
    are_short = all(0 < len(label) <= _LONGEST_LABEL for label in labels)
    if not are_short or len(set(labels)) < len(labels) or all(len(group.distinct) == 1 for group in groups):
        stems = [os.path.commonpath([run.name for run in group.distinct]) for group in groups]
        labels = [
            stem if stem and stems.count(stem) == 1 else f"{group.distinct[0].name} and {len(group.distinct) - 1} more"
            for stem, group in zip(stems, groups, strict=True)
        ]
    for group, label in zip(groups, labels, strict=True):
        group.label = group.label or label


def remarks(groups: Iterable[Group], left_out: Mapping[str, str]) -> Iterator[str]:
    """Name each run that does not count as a seed, and say why."""
    for name, error in left_out.items():
        yield f"{name} is left out: {error}"
    for group in groups:
        for name, counted in group.repeats.items():
            yield f"{name} has the seed or the weights of {counted}, so it does not count as another seed"
        for run in (run for run in group.distinct if not run.finished):
            total = run.config["total_steps"]
            yield f"{run.name} has trained {run.steps:,} of {total:,} steps, so it is not yet a seed"
