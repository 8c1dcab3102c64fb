"""Keeping the finished matches of a round robin, a comparison or a league when it is stopped or an agent fails."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from ..agents.base import Agent
from ..agents.identity import digest_of
from ..core.errors import InputError
from ..core.files import fresh_path
from ..core.workers import Workers, open_workers
from .progress import Finished, Progress, key_of, timed

Record = dict[str, Any]  # JSON values. Keys that start with an underscore are not for people to read.
_SECONDS_BETWEEN_WRITES = 2


def identity_of(given: Any, loaded: Agent) -> str:
    """It changes with an agent's weights or source file. An object has only its name."""
    return digest_of(given) if isinstance(given, str | os.PathLike) else loaded.name


class FinishedMatches:
    def __init__(self, workers: Workers, progress: Progress) -> None:
        self.workers, self._progress = workers, progress
        self.records: list[Record] = []
        self._unwritten: dict[str, Finished] = {}
        self._written_at = time.perf_counter()

    def play(self, matches: Iterable[tuple[object, Callable[[], Record]]]) -> Iterator[Record]:
        """Each match is all that its result depends on, and a job. One that finished earlier is not played again."""
        jobs, earlier = [(key_of(about), job) for about, job in matches], set(self._progress.finished)
        results = self.workers.run(partial(timed, job) for name, job in jobs if name not in earlier)
        for name, _ in jobs:
            if name in earlier:
                finished = self._progress.finished[name]
            else:
                finished = self._unwritten[name] = next(results)
            self.records.append(finished.result)
            if self._progress.path and time.perf_counter() - self._written_at > _SECONDS_BETWEEN_WRITES:
                self.write()
            yield finished.result

    def write(self) -> None:
        self._progress.add(self._unwritten)
        self._unwritten, self._written_at = {}, time.perf_counter()


@contextmanager
def keeping_matches(
    kind: str, settings: object, path: str | os.PathLike[str] | None, ray: bool | str
) -> Iterator[FinishedMatches]:
    """Matches go to the file at `path` as they finish, or without one to a new file if something goes wrong.

    The exception then has them as `finished_matches`, and a note on how to continue. Success removes the file.
    """
    if not isinstance(path, str | os.PathLike | None):
        raise InputError(f"progress must be the path of a file, not {path!r}")
    progress = Progress(None if path is None else Path(path), key_of((kind, settings)))
    with open_workers(ray) as workers:
        matches = FinishedMatches(workers, progress)
        try:
            yield matches
        except (Exception, KeyboardInterrupt) as error:
            if matches.records:
                readable = [{key: each[key] for key in each if not key.startswith("_")} for each in matches.records]
                vars(error)["finished_matches"] = readable
                error.add_note(_saved(matches, progress, kind))
            raise
    progress.discard()


def _saved(matches: FinishedMatches, progress: Progress, kind: str) -> str:
    progress.path = progress.path or fresh_path(kind, ".progress")
    try:
        matches.write()
    except OSError as error:
        return f"The finished matches could not be saved: {error}"
    return (
        f"The finished matches ({len(matches.records):,}) are in {progress.path}. To continue, repeat the command with "
        "that file as --progress, or in Python as progress="
    )
