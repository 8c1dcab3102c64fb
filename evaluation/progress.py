"""Running the jobs of a long measurement on workers, and saving their results so that it can continue after a stop."""

import hashlib
import json
import os
import secrets
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, Literal

from ..adapters.workers import RayWorkers, Workers, open_workers
from ..agents.chat.settings import is_model_name
from ..agents.populations import Population
from ..agents.rosters import digest_of, is_fixed_by_digest
from ..core.console import say
from ..core.errors import InputError, advice
from ..core.files import check_output_file, fresh_path, sync, unwrap, user_path, wrap, write_atomically, writing
from .pairings import Player

Record = dict[str, Any]  # A job's result, in JSON values. Keys that start with an underscore are not for people.
Job = Callable[[], Record]
ProgressFile = str | os.PathLike[str] | Literal[False] | None  # False keeps nothing.

_FORMAT, _FORMAT_VERSION = "dasolus-progress", 1
_JOBS_VERSION = "0.1.0"  # Change it when a job comes to give another result, so that saved ones are not reused.
_LINE_START = f'{{"format": "{_FORMAT}"'.encode()
_PLAYER_KEYS = ("agent", "opponent", "host", "guest")  # Where a record names who played.
_SECONDS_BETWEEN_SYNCS = 2  # A match can take less time than a sync, which matters only in a power cut.


def key_of(about: object) -> str:
    return hashlib.sha256(ascii(about).encode()).hexdigest()[:16]


def identity_of(player: Player) -> str:
    """Return the agent's digest, or an object's name. Saved work is never reused under another."""
    is_object = not (isinstance(player.source, str | os.PathLike) or isinstance(player.agent, Population))
    return player.agent.name if is_object else digest_of(player.source)


def same_agents_advice(unproven: Collection[str]) -> str:
    """Return a further sentence on how to reuse the work of these agents, or nothing if there are none."""
    return (
        f". A change in {', '.join(unproven)} could go unnoticed, so such work is reused only if you say that there "
        f"was none: add {advice('same_agents=True', '--same-agents')}"
    ) * bool(unproven)


class Progress:
    """Runs the jobs that are not yet saved. Its file has a line of JSON for each, and may hold other settings' too."""

    def __init__(
        self, workers: Workers, file: ProgressFile, settings: object, players: Iterable[Player], same_agents: bool
    ) -> None:
        self._workers, self._key = workers, key_of((key_of(settings), _JOBS_VERSION))
        self.is_kept = file is not False  # Without a file, results are written to a new one after an error.
        self.path = path = None if file is None or file is False else user_path(file)
        self.saved: dict[str, dict[str, Any]] = {}  # By job: its `result` and its `seconds`.
        self.finished: list[Record] = []  # Of the jobs that were asked for.
        self.is_remote, self._next_sync = isinstance(workers, RayWorkers), 0.0
        unproven = {player.name: player.source for player in players if not is_fixed_by_digest(player.source)}
        self._distrusted = set() if same_agents else set(unproven)
        # A named model needs no flag to continue: its matches are played again from the replies that it has kept.
        self.advice = same_agents_advice([name for name, source in unproven.items() if not is_model_name(str(source))])
        if path is None:
            return
        # A kill can cut any line short, even the first.
        check_output_file(path, "saved progress", lambda text: _LINE_START.startswith(text.strip()[: len(_LINE_START)]))
        for line in path.read_bytes().splitlines() if path.is_file() else ():
            with suppress(json.JSONDecodeError, UnicodeDecodeError):
                entry = unwrap(json.loads(line), _FORMAT, _FORMAT_VERSION, str(path))
                if entry["key"] == self._key:
                    self.saved[entry["job"]] = {"result": entry["result"], "seconds": entry["seconds"]}

    def run(self, names: Sequence[str], make_job: Callable[[int], Job]) -> Iterator[Record]:
        """Return the jobs' results, lazily and in order. A name must stand for all that its result depends on."""
        self._discard_distrusted()  # Only now, so that a call which is refused costs no saved work.
        earlier = set(self.saved)
        due = [index for index, name in enumerate(names) if name not in earlier]
        self.finished += [self.saved[name]["result"] for name in names if name in earlier]

        def keep(place: int, entry: dict[str, Any]) -> None:
            self.saved[names[due[place]]] = entry
            self.finished.append(entry["result"])
            self.append([names[due[place]]])

        results = self._workers.run((partial(_timed, make_job(index)) for index in due), keep)
        return ((self.saved[name] if name in earlier else next(results))["result"] for name in names)

    def append(self, jobs: Iterable[str]) -> None:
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

    def discard(self, jobs: Collection[str]) -> None:
        """Remove these jobs. Those of other settings stay, and a file with none left is deleted."""
        self.saved = {job: entry for job, entry in self.saved.items() if job not in jobs}
        if self.path is None or not self.path.is_file():
            return
        lines, own = self.path.read_bytes().splitlines(), f'"key": "{self._key}"'.encode()
        others = [line for line in lines if line.endswith(b"}") and own not in line]
        if kept := [*others, *(line.encode() for line in self._lines(self.saved))]:
            write_atomically(self.path, b"\n".join(kept))
        else:
            self.path.unlink(missing_ok=True)

    def _discard_distrusted(self) -> None:
        """Discard the jobs of agents that may have changed. A copy is kept, in case the advice comes too late."""
        names, self._distrusted, remedy, jobs = self._distrusted, set(), self.advice, set()
        for job, entry in self.saved.items() if names else ():
            played = {entry["result"][key] for key in _PLAYER_KEYS if key in entry["result"]}
            if not played or played & names:  # The benchmark's jobs name nobody, since all are one agent's.
                jobs.add(job)
        if not jobs or self.path is None:
            return
        if remedy:
            copy = self.path.with_stem(f"{self.path.stem}-earlier-{secrets.token_hex(4)}")
            write_atomically(copy, "\n".join(self._lines(self.saved)))
            remedy += f", with {copy} as the progress"
        self.discard(jobs)
        say(f"Saved results ({len(jobs):,}) are measured again{remedy}", errors=True)

    def _lines(self, jobs: Iterable[str]) -> list[str]:
        entries = ({"key": self._key, "job": job, **self.saved[job]} for job in jobs)
        return [json.dumps(wrap(entry, _FORMAT, _FORMAT_VERSION)) for entry in entries]


@contextmanager
def open_progress(
    settings: tuple[Any, ...], players: Iterable[Player], path: ProgressFile, same_agents: bool, ray: bool | str
) -> Iterator[Progress]:
    """Save results to `path` as they finish, or without one to a new file, named for `settings[0]`, after an error.

    The exception then has the `finished_matches`, and a note on how to continue. Success removes the file.
    """
    if not (path is False or isinstance(path, str | os.PathLike | None)):
        raise InputError(f"progress must be the path of a file, or False, not {path!r}")
    if same_agents and not path:
        raise InputError("same_agents is for continuing: name the file of saved results as progress")
    with open_workers(ray) as workers:
        progress = Progress(workers, path, settings, players, same_agents)
        try:
            yield progress
        except BaseException as error:
            if progress.finished and progress.is_kept:
                matches = [each for each in progress.finished if each.keys() & _PLAYER_KEYS]
                readable = [{key: each[key] for key in each if not key.startswith("_")} for each in matches]
                vars(error)["finished_matches"] = readable
                error.add_note(_save_after_error(progress, settings[0]) + progress.advice)
            raise
    progress.discard(progress.saved)


def _save_after_error(progress: Progress, kind: str) -> str:
    """Write the results if they are in no file yet, and say how to continue."""
    how = "in this folder"
    if progress.path is None:
        progress.path, how = fresh_path(kind, ".progress"), f"with that file as {advice('progress=', '--progress')}"
        try:
            progress.append(progress.saved)
        except OSError as error:
            return f"The finished matches could not be saved: {error}"
    count, call = len(progress.finished), advice("call", "command")
    return f"The finished matches ({count:,}) are in {progress.path}. To continue, repeat the {call} {how}"


def _timed(job: Job) -> dict[str, Any]:
    started = time.perf_counter()
    return {"result": job(), "seconds": time.perf_counter() - started}
