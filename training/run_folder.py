"""The files of one run: its description, config, metrics, TensorBoard log and checkpoints."""

import json
import os
import platform
import shlex
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from importlib.metadata import version
from itertools import count, pairwise
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from tensorboard.compat.proto.event_pb2 import Event  # type: ignore[import-untyped]
from tensorboard.summary.writer.record_writer import RecordWriter  # type: ignore[import-untyped]

from ..agents import checkpoints
from ..agents.checkpoints import CHECKPOINTS, list_checkpoints
from ..core import files
from ..core.errors import InputError, advice, is_whole
from ..core.files import json_text, parse_json, partial_paths, wrap, write_atomically, writing
from ..core.user_code import is_import_path, refuse_code
from .config import Config, read_without_code
from .python_values import settings_with_objects

CONFIG, ABOUT = checkpoints.RUN_CONFIG, checkpoints.RUN_DESCRIPTION
METRICS, TENSORBOARD, PLOT, LOCK = "metrics.jsonl", "tensorboard", "exploitability.png", ".lock"
RUNS = Path("runs")
_FORMAT, _FORMAT_VERSION = "dasolus-run", 1


def checked_out(out: str | os.PathLike[str] | None, check: Callable[[Path], None]) -> Path | None:
    """Return the folder that the user named, once it has passed `check`. Without one, check that `runs` will do."""
    if out is None:
        files.check_output_folder(RUNS)
        return None
    check(folder := files.user_path(out))
    return folder


def claim(folder: Path | None, name: str) -> Path:
    """Make the folder that `checked_out` returned, or else a new one under `runs`."""
    claimed = folder or files.fresh_path(name)
    claimed.mkdir(parents=True, exist_ok=folder is not None)
    return claimed


def another_out() -> str:
    return f"choose another {advice('out=', '--out')}"


def check_unused(folder: Path) -> None:
    files.check_output_folder(folder)
    if (folder / ABOUT).exists():
        how = advice(f"resume({str(folder)!r})", "--resume")
        raise InputError(f"{folder} already holds a run: continue it with {how}, or {another_out()}")
    ours = {folder / LOCK}
    if partial_paths(folder / ABOUT):  # A process was killed inside `create`.
        ours |= {folder / CONFIG, *unfinished_files(folder)}
    if folder.exists() and set(files.contents(folder)) - ours:
        raise InputError(f"{folder} exists and is not an empty folder: {another_out()}")


def unfinished_files(folder: Path) -> list[Path]:
    """List the temporary files of a `create` that was killed."""
    return [*partial_paths(folder / ABOUT), *partial_paths(folder / CONFIG)]


def check_is_run(folder: Path) -> None:
    if not (folder / ABOUT).is_file():
        how = advice("train(..., out=)", "--out")
        raise InputError(f"{folder} is not a run folder: it has no {ABOUT}. To start a run there, use {how}")
    _read_about(folder)


def _read_about(folder: Path) -> dict[str, Any]:
    about = files.read_document(folder / ABOUT, _FORMAT, _FORMAT_VERSION)
    if not isinstance(about.get("agents", {}), dict) or not is_whole(about.get("saved_at", 0)):
        raise InputError(f"{folder / ABOUT} is damaged: its agents must be a mapping, and its saved_at a whole number")
    return about


def update_about(folder: Path, **changes: Any) -> None:
    """Set keys of `run.json`."""
    write_atomically(folder / ABOUT, json_text(wrap(_read_about(folder) | changes, _FORMAT, _FORMAT_VERSION)))


def record_save(folder: Path, steps: int, digests: Mapping[str, str]) -> None:
    update_about(folder, saved_at=steps, agents=recorded_agents(folder) | dict(digests))


def stopped_at(folder: Path) -> int | None:
    """Return the steps after which a callback last stopped the run."""
    return _read_about(folder).get("stopped_at")


def recorded_agents(folder: Path) -> dict[str, str]:
    """Return the digest of each agent that the run has loaded, by name."""
    return dict(_read_about(folder).get("agents", {}))


def changed_agent(folder: Path, digests: Mapping[str, str]) -> str | None:
    """Return the first name that stood for another agent earlier in the run."""
    recorded = recorded_agents(folder)
    return next((name for name, digest in digests.items() if recorded.get(name, digest) != digest), None)


def locked(folder: Path) -> AbstractContextManager[Any]:
    """Lock the folder. The lock dies with its process, so a killed run leaves nothing to clear away."""
    try:
        return FileLock(folder / LOCK).acquire(timeout=0)
    except Timeout:
        raise InputError(f"another process is training in {folder}") from None


def create(folder: Path, config: Config, digests: Mapping[str, str]) -> None:
    versions = {name: version(name) for name in ("dasolus", "torch", "numpy", "numba")}
    about: dict[str, Any] = {"command": sys.argv, "versions": {"python": platform.python_version(), **versions}}
    about |= {"agents": dict(digests), "saved_at": 0}
    try:
        # The unfinished ABOUT shows that the config is ours, and its renaming makes the folder a run.
        with files.replacing(folder / ABOUT) as partial:
            partial.write_text(json_text(wrap(about, _FORMAT, _FORMAT_VERSION)), encoding="utf-8")
            write_config(folder, config)
    finally:
        if not (folder / ABOUT).exists():
            (folder / CONFIG).unlink(missing_ok=True)
    files.sync_folder(folder)


def how_to_resume(folder: Path, config: Config, trust_code: bool) -> str:
    """Write the call or the command that continues a run. A typed import path is now stored, and so needs consent."""
    try:
        refuse_code(config.named_code, CONFIG)
    except InputError:
        trust_code = True
    start, consent = f"resume({str(folder)!r}", ", trust_code=True" * trust_code
    if objects := settings_with_objects(config.as_stored()):
        return f"{start}, {objects}, same_agents=True{consent}), with each object in place of its name"
    command = shlex.join(["dasolus", "train", "--resume", str(folder), *["--trust-code"] * trust_code])
    return advice(f"{start}{consent})", command)


def evaluate_command(folder: Path) -> str:
    config = read_without_code(folder / CONFIG)
    game = ["--game", config.game] * is_import_path(config.game)  # A checkpoint holds only the game's name.
    return shlex.join(["dasolus", "evaluate", str(folder), *game, *["--trust-code"] * config.plays_with_own_code])


def write_config(folder: Path, config: Config) -> None:
    write_atomically(folder / CONFIG, config.as_yaml())


def read_metrics(folder: str | os.PathLike[str]) -> list[dict[str, Any]]:
    """Read a run's `metrics.jsonl`, as one dict for each update. A last line that a crash cut short is left out.

    Args:
        folder: The run folder. The list is empty if it has logged nothing yet.

    Raises:
        InputError: The folder holds no run.
    """
    folder = files.user_path(folder)
    if not (folder / METRICS).exists() and not (folder / ABOUT).exists():
        raise InputError(f"there is no run folder at {folder}, so there are no metrics to read")
    return [row for row, _ in _metrics_and_ends(folder / METRICS)]


def _metrics_and_ends(path: Path) -> Iterator[tuple[dict[str, Any], int]]:
    """Yield each row, with the length of the file up to the end of its line."""
    end = 0
    for number, line in enumerate(path.read_bytes().split(b"\n")[:-1] if path.exists() else [], 1):
        end += len(line) + 1
        if line.strip():
            row = parse_json(line, f"{path}, line {number}")
            if not isinstance(row, dict) or not is_whole(row.get("steps")) or "seconds" not in row:
                raise InputError(f"{path}, line {number} is not a row of metrics: it needs steps and seconds")
            yield row, end


def append_metrics(folder: Path, row: dict[str, Any]) -> None:
    with writing(folder / METRICS), (folder / METRICS).open("ab") as file:
        file.write(json.dumps(row).encode() + b"\n")


def sync_metrics(folder: Path) -> None:
    with writing(folder / METRICS):
        files.sync(folder / METRICS)


def protect_metrics(folder: Path, config: Config) -> None:
    """Before resuming a run whose latest checkpoint is gone, copy its metrics aside. Refuse one that has lost all."""
    steps = max(map(checkpoints.steps_of, list_checkpoints(folder)), default=None)
    saved, path = _last_saved(folder, config), folder / METRICS
    if saved <= (steps or 0):
        return
    if path.exists() and path.stat().st_size:
        if steps is None:
            raise InputError(
                f"{folder} was saved after {saved:,} steps, but has no checkpoint in {folder / CHECKPOINTS}: put them "
                f"back. To train it again from step 0, move its {METRICS} away too"
            )
        copies = (folder / f"earlier_metrics_{number}.jsonl" for number in count(1))
        write_atomically(next(copy for copy in copies if not copy.exists()), path.read_bytes())
    update_about(folder, saved_at=steps or 0)


def _last_saved(folder: Path, config: Config) -> int:
    """Return the steps of the latest checkpoint that the run has written, whether or not it is still there."""
    if "saved_at" in (about := _read_about(folder)):
        return int(about["saved_at"])
    # Older runs have no record. They saved at their end, and wherever one was due and they went on.
    rows = [{"steps": 0}]
    with suppress(InputError):
        rows.extend(row for row, _ in _metrics_and_ends(folder / METRICS))
    if (last := rows[-1]["steps"]) >= config.total_steps or last == about.get("stopped_at"):
        return last
    every, saved = config.checkpoints.every_steps, 0
    for before, row in pairwise(rows[:-1]):
        is_rated = any(name.startswith(("score/", "exploitability")) for name in row)
        if is_rated or row["steps"] // every > before["steps"] // every:
            saved = row["steps"]
    return saved


def rewind(folder: Path, steps: int) -> list[dict[str, Any]]:
    """Drop all that came after a checkpoint, since resuming from it writes that again. Return the metrics kept."""
    kept, length = [], 0
    # What follows the checkpoint's own row is never read: a power cut can leave anything there.
    for row, end in _metrics_and_ends(folder / METRICS) if steps else ():
        if row["steps"] <= steps:
            kept.append(row)
            length = end
        if row["steps"] >= steps:
            break
    if (folder / METRICS).exists():
        os.truncate(folder / METRICS, length)
    for unfinished in (folder / CHECKPOINTS).glob(".step_*"):
        shutil.rmtree(unfinished, ignore_errors=True)
    rewritten = checkpoints.DESCRIPTION, checkpoints.TRAINING_STATE
    in_checkpoints = [each / name for each in list_checkpoints(folder) for name in rewritten]
    files.remove_partials(*(folder / name for name in (ABOUT, CONFIG, PLOT)), *in_checkpoints)
    return kept


def prune_checkpoints(folder: Path, keep: int) -> None:
    """Keep the latest `keep`, the best rated, and any that cannot be read. Zero keeps them all."""
    found = list_checkpoints(folder)
    if not keep or len(found) <= keep:
        return
    ratings = {}
    for path in found:
        with suppress(InputError):
            ratings[path] = checkpoints.read_description(path).rating
    _, best = max(((rating, path) for path, rating in ratings.items() if rating is not None), default=(None, None))
    for path in found[:-keep]:
        if path in ratings and path != best:
            # Renamed first, so that a half-deleted checkpoint is never taken for a whole one.
            shutil.rmtree(path.rename(path.with_name(f".{path.name}.pruned")))


def plot_exploitability(folder: Path) -> None:
    """Draw a run's exact exploitability against its steps."""
    rows = [row for row in read_metrics(folder) if "exploitability" in row]
    steps, values = [row["steps"] for row in rows], [row["exploitability"] for row in rows]
    figure = Figure(figsize=(6, 3.6), dpi=120, layout="constrained")
    axes = figure.subplots()
    axes.plot(steps, values, marker="o", markersize=3, clip_on=False)
    axes.set(xlabel="Steps", ylabel="Exact exploitability", xlim=(0, None), ylim=(0, None))
    axes.set_title(f"{values[-1]:.3f} after {steps[-1]:,} steps", loc="left")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    with files.replacing(folder / PLOT) as path:
        figure.savefig(path)


class TensorBoardWriter:
    """Writes a run's metrics as a TensorBoard log.

    Torch's writer prints a thread's traceback on a full disk, and cannot take back what a killed run logged.
    """

    def __init__(self, folder: Path, earlier: Sequence[Mapping[str, Any]]) -> None:
        """Write the log afresh from the `earlier` rows of metrics, so that the two always agree."""
        folder.mkdir(exist_ok=True)
        for old in folder.glob("events.out.tfevents.*.dasolus"):
            old.unlink()
        # A TensorBoard that is already watching notices a new name, but not new contents under an old one.
        self._path = folder / f"events.out.tfevents.{time.time():.3f}.dasolus"
        self._start = time.time() - (earlier[-1]["seconds"] if earlier else 0)
        self._append([Event(wall_time=self._start, file_version="brain.Event:2"), *map(self._event, earlier)])

    def add(self, row: Mapping[str, Any]) -> None:
        self._append([self._event(row)])

    def _event(self, row: Mapping[str, Any]) -> Event:
        event = Event(wall_time=self._start + row["seconds"], step=row["steps"])
        for name, value in row.items():
            if name not in ("steps", "seconds"):
                event.summary.value.add(tag=name, simple_value=value)
        return event

    def _append(self, events: Sequence[Event]) -> None:
        with writing(self._path), self._path.open("ab") as file:
            for event in events:
                RecordWriter(file).write(event.SerializeToString())
