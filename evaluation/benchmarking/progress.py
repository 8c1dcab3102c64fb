"""The finished jobs of a benchmark, kept in a file so that it can continue after an interruption."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ...core.errors import InputError
from ...core.files import sync, write_atomically, writing
from ...core.json_files import unwrap, wrap

_FORMAT, _FORMAT_VERSION = "dasolus-benchmark-progress", 1
_LINE_START = f'{{"format": "{_FORMAT}"'.encode()


class Finished(NamedTuple):
    result: dict[str, Any]
    seconds: float


class Progress:
    """A line of JSON for each job. Only lines with this `key`, which names the agent and the protocol, are read."""

    def __init__(self, path: Path | None, key: str) -> None:
        self.path, self._key = path, key
        self.finished: dict[str, Finished] = {}
        if path is None:
            return
        with writing(path):  # So that an unusable path shows before any game is played.
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        with path.open("rb") as file:
            if not _LINE_START.startswith(file.read(len(_LINE_START)).strip()[: len(_LINE_START) - 1]):
                raise InputError(f"{path} exists, and does not hold a benchmark's progress")
        for line in path.read_bytes().splitlines():
            with suppress(json.JSONDecodeError, UnicodeDecodeError):  # A kill can cut a line short.
                entry = unwrap(json.loads(line), _FORMAT, _FORMAT_VERSION, str(path))
                if entry["key"] == key:
                    self.finished[entry["job"]] = Finished(entry["result"], entry["seconds"])

    def add(self, job: str, finished: Finished) -> None:
        self.finished[job] = finished
        if self.path is not None:
            line = json.dumps(wrap({"key": self._key, "job": job, **finished._asdict()}, _FORMAT, _FORMAT_VERSION))
            with writing(self.path):
                with self.path.open("a") as file:
                    file.write(f"\n{line}")  # The break comes first, to end a line that was cut short.
                sync(self.path)

    def discard(self) -> None:
        """Other agents' jobs stay, if the file holds any."""
        self.finished = {}
        if self.path is None or not self.path.exists():
            return
        lines, own = self.path.read_bytes().splitlines(), f'"key": "{self._key}"'.encode()
        if others := [line for line in lines if line.endswith(b"}") and own not in line]:
            write_atomically(self.path, b"\n".join(others))
        else:
            self.path.unlink(missing_ok=True)
