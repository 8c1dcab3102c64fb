"""The finished jobs of a long measurement, kept in a file so that it can continue after an interruption."""

import hashlib
import json
import secrets
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..core.console import say
from ..core.files import sync, write_atomically, writing
from ..core.json_files import unwrap, wrap
from ..core.outputs import check_output_file

_FORMAT, _FORMAT_VERSION = "dasolus-progress", 1
_SINCE_RELEASE = "0.1.0"  # Part of every key. A release in which a job gives another result puts its own number here.
_LINE_START = f'{{"format": "{_FORMAT}"'.encode()
_SECONDS_BETWEEN_SYNCS = 2  # A match can take less time than a sync, which matters only in a power cut.


class Finished(NamedTuple):
    result: dict[str, Any]
    seconds: float


def timed(job: Callable[[], dict[str, Any]]) -> Finished:
    started = time.perf_counter()
    return Finished(job(), time.perf_counter() - started)


def key_of(about: object) -> str:
    return hashlib.sha256(ascii(about).encode()).hexdigest()[:16]


class Progress:
    """A line of JSON for each job. Only lines with this `key`, which stands for the settings, are read."""

    def __init__(self, path: Path | None, key: str) -> None:
        self.path, self._key = path, key_of((key, _SINCE_RELEASE))
        self.finished: dict[str, Finished] = {}
        self._next_sync = 0.0
        if path is None:
            return
        # A kill can cut even the first line short.
        check_output_file(
            path, "saved progress", lambda start: _LINE_START.startswith(start.strip()[: len(_LINE_START)])
        )
        for line in path.read_bytes().splitlines() if path.is_file() else ():
            with suppress(json.JSONDecodeError, UnicodeDecodeError):  # A kill can cut a line short.
                entry = unwrap(json.loads(line), _FORMAT, _FORMAT_VERSION, str(path))
                if entry["key"] == self._key:
                    self.finished[entry["job"]] = Finished(entry["result"], entry["seconds"])

    def add(self, jobs: Mapping[str, Finished]) -> None:
        self.finished |= jobs
        if self.path is None:
            return
        with writing(self.path):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a") as file:
                # The break comes first, to end a line that was cut short.
                file.writelines(f"\n{line}" for line in self._lines(jobs))
            if time.perf_counter() >= self._next_sync:
                sync(self.path)
                self._next_sync = time.perf_counter() + _SECONDS_BETWEEN_SYNCS

    def discard(self, jobs: Collection[str] | None = None) -> None:
        """Remove these jobs, or all. The jobs of other settings stay, and a file with none left is deleted."""
        self.finished = {job: each for job, each in self.finished.items() if jobs is not None and job not in jobs}
        if self.path is None or not self.path.is_file():
            return
        lines, own = self.path.read_bytes().splitlines(), f'"key": "{self._key}"'.encode()
        others = [line for line in lines if line.endswith(b"}") and own not in line]
        if kept := [*others, *(line.encode() for line in self._lines(self.finished))]:
            write_atomically(self.path, b"\n".join(kept))
        else:
            self.path.unlink(missing_ok=True)

    def discard_unproven(self, jobs: Collection[str], advice: str) -> None:
        """Discard the jobs of agents that may have changed. A copy is kept, in case the `advice` comes too late."""
        if not jobs or self.path is None:
            return
        if advice:
            copy = self.path.with_stem(f"{self.path.stem}-earlier-{secrets.token_hex(4)}")
            write_atomically(copy, "\n".join(self._lines(self.finished)))
            advice += f", with {copy} as the progress"
        self.discard(jobs)
        say(f"Saved results ({len(jobs):,}) are measured again{advice}", errors=True)

    def _lines(self, jobs: Mapping[str, Finished]) -> list[str]:
        entries = ({"key": self._key, "job": job, **finished._asdict()} for job, finished in jobs.items())
        return [json.dumps(wrap(entry, _FORMAT, _FORMAT_VERSION)) for entry in entries]


def same_agents_advice(unproven: Collection[str]) -> str:
    """A further sentence on how to reuse the work of these agents, or nothing if there are none."""
    return (
        f". A change in {', '.join(unproven)} could go unnoticed, so such work is reused only if you say that there "
        "was none: add --same-agents, or in Python same_agents=True"
    ) * bool(unproven)
