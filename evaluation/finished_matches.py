"""Keeping the finished matches of a round robin, a comparison or a league when it is stopped or an agent fails."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Literal

from ..agents.base import Agent
from ..agents.chat.settings import is_model_name
from ..agents.identity import digest_of, is_fixed_by_digest
from ..core.errors import InputError
from ..core.files import fresh_path, user_path
from ..core.workers import Workers, open_workers
from .progress import Finished, Progress, key_of, same_agents_advice, timed

Record = dict[str, Any]  # JSON values. Keys that start with an underscore are not for people to read.
ProgressFile = str | os.PathLike[str] | Literal[False] | None  # False keeps nothing.
_PLAYER_KEYS = ("agent", "opponent", "host", "guest")  # Where a record names who played.


def identity_of(given: Any, loaded: Agent) -> str:
    """The agent's digest, or an object's name. Saved work is never reused under another."""
    return digest_of(given) if isinstance(given, str | os.PathLike) else loaded.name


class FinishedMatches:
    def __init__(self, workers: Workers, progress: Progress, unproven: list[str], advice: str) -> None:
        """The saved matches of the `unproven` agents are not reused."""
        self._workers, self._progress, self._unproven, self._advice = workers, progress, unproven, advice
        self.earlier = [finished.result for finished in progress.finished.values()]  # Under these settings.
        self.records: list[Record] = []

    def play(self, matches: Iterable[tuple[object, Callable[[], Record]]]) -> Iterator[Record]:
        """Each match is all that its result depends on, and a job. One that finished earlier is not played again."""
        self._discard_unproven()
        jobs, earlier = [(key_of(about), job) for about, job in matches], set(self._progress.finished)
        due = [(name, job) for name, job in jobs if name not in earlier]
        self.records += [self._progress.finished[name].result for name, _ in jobs if name in earlier]

        def keep(index: int, finished: Finished) -> None:
            self._progress.add({due[index][0]: finished})
            self.records.append(finished.result)

        results = self._workers.run((partial(timed, job) for _, job in due), keep)
        for name, _ in jobs:
            yield (self._progress.finished[name] if name in earlier else next(results)).result

    def _discard_unproven(self) -> None:
        """Only as play begins, so that a call which is refused costs no saved match."""
        names, self._unproven = self._unproven, []
        saved = self._progress.finished.items() if names else ()
        jobs = {job for job, each in saved if any(each.result.get(key) in names for key in _PLAYER_KEYS)}
        self._progress.discard_unproven(jobs, self._advice)


@contextmanager
def keeping_matches(
    kind: str,
    settings: object,
    agents: Iterable[tuple[str, Any]],
    path: ProgressFile,
    same_agents: bool,
    ray: bool | str,
) -> Iterator[FinishedMatches]:
    """Matches go to the file at `path` as they finish, or without one to a new file if something goes wrong.

    The exception then has them as `finished_matches`, and a note on how to continue. Success removes the file.
    `agents` has each name, with what the user gave for it.
    """
    if not (path is False or isinstance(path, str | os.PathLike | None)):
        raise InputError(f"progress must be the path of a file, or False, not {path!r}")
    if same_agents and not path:
        raise InputError("same_agents is for continuing: name the file of saved matches as progress")
    unproven = {name: given for name, given in agents if not is_fixed_by_digest(given)}
    # A named model needs no flag to continue: its matches are played again from the replies that it has kept.
    advice = same_agents_advice([name for name, given in unproven.items() if not is_model_name(str(given))])
    progress = Progress(None if path is None or path is False else user_path(path), key_of((kind, settings)))
    with open_workers(ray) as workers:
        matches = FinishedMatches(workers, progress, [] if same_agents else list(unproven), advice)
        try:
            yield matches
        except BaseException as error:
            if matches.records and path is not False:
                readable = [{key: each[key] for key in each if not key.startswith("_")} for each in matches.records]
                vars(error)["finished_matches"] = readable
                error.add_note(_saved(len(readable), progress, kind) + advice)
            raise
    progress.discard()


def _saved(count: int, progress: Progress, kind: str) -> str:
    if progress.path is None:
        progress.path = fresh_path(kind, ".progress")
        try:
            progress.add(progress.finished)
        except OSError as error:
            return f"The finished matches could not be saved: {error}"
    return (
        f"The finished matches ({count:,}) are in {progress.path}. To continue, repeat the command with "
        "that file as --progress, or in Python as progress="
    )
