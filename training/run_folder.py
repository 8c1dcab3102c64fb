"""The files of one run."""

import json
import platform
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..agents.checkpoints import list_checkpoints, read_description
from ..envs.checks import InputError
from ..envs.config_files import dump_config
from ..envs.stored import parse_json, read_limited, unwrap, wrap, write_atomically
from .config import Config

CONFIG, ABOUT, METRICS, TENSORBOARD, PLOT = (
    "config.yaml",
    "run.json",
    "metrics.jsonl",
    "tensorboard",
    "exploitability.png",
)
_LOCK = ".lock"
_FORMAT, _FORMAT_VERSION = "dasolus-run", 1


def check_unused(folder: Path) -> None:
    if (folder / ABOUT).exists():
        raise InputError(f"{folder} already holds a run: continue it with --resume, or choose another --out")
    if folder.exists() and (not folder.is_dir() or any(path.name != _LOCK for path in folder.iterdir())):
        raise InputError(f"{folder} exists and is not an empty folder: choose another --out")


def check_is_run(folder: Path) -> None:
    if not (folder / ABOUT).is_file():
        raise InputError(f"{folder} is not a run folder: it has no {ABOUT}")
    source = str(folder / ABOUT)
    unwrap(parse_json(read_limited(folder / ABOUT), source), _FORMAT, _FORMAT_VERSION, source)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The lock dies with its process, so a killed run leaves nothing to clear away."""
    lock = FileLock(folder / _LOCK)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(f"another process is training in {folder}") from None
    try:
        yield
    finally:
        lock.release()


def create(folder: Path, config: Config) -> None:
    versions = {name: version(name) for name in ("dasolus", "torch", "numpy", "numba")}
    about = {"command": sys.argv, "versions": {"python": platform.python_version(), **versions}}
    write_config(folder, config)
    write_atomically(folder / ABOUT, json.dumps(wrap(about, _FORMAT, _FORMAT_VERSION), indent=2) + "\n")


def write_config(folder: Path, config: Config) -> None:
    write_atomically(folder / CONFIG, dump_config(config.resolved()))


def read_metrics(folder: str | Path) -> list[dict[str, Any]]:
    """One dict for each update. A last line that a crash cut short is left out."""
    path = Path(folder, METRICS)
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    return [parse_json(line, f"{path}, line {number}") for number, line in enumerate(lines, 1) if line.strip()]


def append_metrics(folder: Path, row: dict[str, Any]) -> None:
    with (folder / METRICS).open("a", encoding="utf-8") as file:
        file.write(json.dumps(row) + "\n")


def rewind_metrics(folder: Path, steps: int) -> list[dict[str, Any]]:
    """Drop the rows after a checkpoint, since resuming from it writes them again."""
    kept = [row for row in read_metrics(folder) if row["steps"] <= steps]
    write_atomically(folder / METRICS, "".join(json.dumps(row) + "\n" for row in kept))
    return kept


def prune_checkpoints(folder: Path, keep: int) -> None:
    """Keep the latest `keep` and the best rated. Zero keeps them all."""
    found = list_checkpoints(folder)
    if not keep or len(found) <= keep:
        return
    rated = [(rating, path) for path in found if (rating := read_description(path).rating) is not None]
    for path in found[:-keep]:
        if not rated or path != max(rated)[1]:
            # Renamed first, so that a half-deleted checkpoint is never taken for a whole one.
            shutil.rmtree(path.rename(path.with_name(f".{path.name}.pruned")))
