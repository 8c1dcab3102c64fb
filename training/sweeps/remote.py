"""Training runs on Ray. A worker trains in a folder of its own, and sends each checkpoint to the driver."""

import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from ...agents.checkpoints import CHECKPOINTS, list_checkpoints
from ...core.errors import InputError, TrainingError
from ...core.files import write_atomically
from ...core.ray_workers import JobError, LongJob, RayWorkers
from .. import run_folder
from ..config import Config
from ..tensorboard_writer import TensorBoardWriter
from .failures import attempt

_MESSAGE_SECONDS = 1.0

Files = dict[str, bytes]  # By their paths within a run folder.


class Message(NamedTuple):
    steps: int
    files: Files


def train_on(
    workers: RayWorkers, runs: Mapping[Path, Config], trust_code: bool, show: Callable[[Path, int], None]
) -> dict[Path, str]:
    def prepare(run: Path) -> LongJob:
        needed = [run / name for name in (run_folder.CONFIG, run_folder.ABOUT, run_folder.METRICS)]
        with _failing_the_job(), run_folder.locked(run):
            run_folder.protect_metrics(run, runs[run])
            files = _read(run, [*needed, *list_checkpoints(run)[-1:]])
        device = runs[run].device
        work = partial(_train, str(run), files, trust_code)
        return LongJob(
            work, runs[run].threads * runs[run].workers, wants_gpu=device != "cpu", needs_gpu=device.startswith("cuda")
        )

    def receive(run: Path, message: Message) -> None:
        if message.files:
            with _failing_the_job(), run_folder.locked(run):
                _write(run, message.files)
                TensorBoardWriter(run / run_folder.TENSORBOARD, run_folder.read_metrics(run))
                run_folder.prune_checkpoints(run, runs[run].checkpoints.keep)
        show(run, message.steps)

    errors = workers.follow(runs, prepare, receive)
    return {run: "on a Ray worker, " * (not isinstance(error, JobError)) + str(error) for run, error in errors.items()}


@contextmanager
def _failing_the_job() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        raise JobError(str(error)) from error


def _train(name: str, files: Files, trust_code: bool, send: Callable[[Message], None]) -> None:
    with TemporaryDirectory(prefix="dasolus-run-") as temporary:
        run = Path(temporary)
        _write(run, files)
        known, last_sent = list_checkpoints(run)[-1:], 0.0

        def report(_: Config, row: dict[str, Any]) -> None:
            nonlocal known, last_sent
            latest = list_checkpoints(run)[-1:]
            if latest != known or time.monotonic() - last_sent > _MESSAGE_SECONDS:
                send(Message(row["steps"], _read(run, _saved(run) if latest != known else [])))
                known, last_sent = latest, time.monotonic()

        if (error := attempt(run, trust_code, report)) is not None:
            raise TrainingError(error.replace(temporary, name))
        if (steps := run_folder.stopped_at(run)) is not None:
            send(Message(steps, _read(run, _saved(run))))


def _saved(run: Path) -> list[Path]:
    return [run / run_folder.METRICS, run / run_folder.PLOT, *list_checkpoints(run)[-1:], run / run_folder.ABOUT]


def _read(run: Path, paths: Iterable[Path]) -> Files:
    files = (file for path in paths for file in (path.rglob("*") if path.is_dir() else [path]) if file.is_file())
    return {file.relative_to(run).as_posix(): file.read_bytes() for file in files}


def _write(run: Path, files: Files) -> None:
    """Each file, and then each checkpoint, appears whole or not at all."""
    arriving = run / ".arriving"
    shutil.rmtree(arriving, ignore_errors=True)
    for name, content in files.items():
        write_atomically(arriving / name, content)
    logs = [arriving / name for name in files if not name.startswith(f"{CHECKPOINTS}/")]
    # `run.json` comes last, since it says what has been saved.
    for source in sorted([*logs, *list_checkpoints(arriving)], key=lambda path: path.name == run_folder.ABOUT):
        target = run / source.relative_to(arriving)
        target.parent.mkdir(exist_ok=True)
        if not target.is_dir():
            source.replace(target)
    shutil.rmtree(arriving, ignore_errors=True)
