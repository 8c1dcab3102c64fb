"""Calling a language model: the cache, the budget, and retries when the service fails."""

import hashlib
import json
import os
import re
import secrets
import sqlite3
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NoReturn

from filelock import FileLock, Timeout

from ...core.console import say
from ...core.errors import InputError, ServiceError
from ...core.files import check_output_file, check_output_folder, check_version, user_path
from ...envs.text import Message

Complete = Callable[[list[Message]], str]

_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 120.0
_TRANSIENT_STATUSES = (408, 429, *range(500, 600))
_TRANSIENT_NAMES = re.compile("Timeout|RateLimit|Connect")  # Every client library has error classes of its own.
_PLACEHOLDER = re.compile(r"[a-z]{0,9}|.{0,5}")  # For a server without keys, as "x" or "ollama". Replies may hold it.
_SECONDS_BETWEEN_NOTICES = 30
_APPLICATION_ID, _FORMAT_VERSION = int.from_bytes(b"DASR"), 1
_APPLICATION_ID_AT = 68  # In an SQLite file's header.


class ReplyCache:
    """An SQLite table of replies, so that none is paid for twice. The file is made with the first reply."""

    def __init__(self, path: Path) -> None:
        self.path, self._lock = user_path(path).absolute(), threading.Lock()
        self._unwritten: dict[str, str] = {}
        self._is_closed = False
        check_output_file(self.path, "saved replies", lambda start: start[_APPLICATION_ID_AT:].startswith(b"DASR"))
        self.get("")

    def get(self, key: str) -> str | None:
        with self._lock:
            if not self.path.exists():
                return None
            with self._opened() as database:
                found = database.execute("SELECT reply FROM replies WHERE key = ?", [key]).fetchone()
        return found and found[0]

    def put(self, key: str, reply: str) -> None:
        self._unwritten[key] = reply
        self.flush()

    def flush(self) -> None:
        """Write every reply that has been put, also those whose threads still wait for their turn."""
        with self._lock:
            if self._is_closed or not (replies := self._unwritten.copy()):
                return
            with self._opened() as database:
                database.executemany("INSERT OR REPLACE INTO replies VALUES (?, ?)", replies.items())
            for key in replies:
                del self._unwritten[key]

    def close(self) -> None:
        """Take no more replies. A call that was abandoned may yet return one."""
        with self._lock:
            self._is_closed = True

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=60)) as database, database:
                if not database.execute("PRAGMA user_version").fetchone()[0]:
                    database.executescript(
                        "BEGIN IMMEDIATE; CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, reply TEXT); "
                        f"PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {_FORMAT_VERSION}; COMMIT"
                    )
                check_version(database.execute("PRAGMA user_version").fetchone()[0], _FORMAT_VERSION, str(self.path))
                yield database
        except (sqlite3.Error, OSError) as error:
            raise InputError(f"cannot keep replies in {self.path}: {error}") from None


@contextmanager
def cache_until_finished(work: object) -> Iterator[ReplyCache]:
    """Open the cache that an unfinished attempt at this work left, or a new one, and delete it if the block succeeds.

    It is locked meanwhile, so that another attempt at the same time gets a file of its own.
    """
    folder, stem = Path("runs").absolute(), f"replies-{hashlib.sha256(ascii(work).encode()).hexdigest()[:16]}"
    check_output_folder(folder)
    folder.mkdir(exist_ok=True)
    for path in [*sorted(folder.glob(f"{stem}-*.sqlite")), folder / f"{stem}-{secrets.token_hex(4)}.sqlite"]:
        with suppress(Timeout):
            (lock := FileLock(path.with_suffix(".lock"))).acquire(blocking=False)
            break
    try:
        with closing(ReplyCache(path)) as cache:
            yield cache
        path.unlink(missing_ok=True)
    finally:
        lock.release()
        with suppress(OSError):
            path.with_suffix(".lock").unlink()


class Service:
    """Calls a model for an agent and its copies, from any number of threads."""

    def __init__(
        self, complete: Complete, identity: str, cache: ReplyCache | None, attempts: int, max_calls: int | None
    ) -> None:
        self.complete, self.identity, self.cache = complete, identity, cache
        self.keeps_unfinished = False  # Whether an evaluation lends it a cache.
        self.keys: Mapping[str, str] = {}  # By variable, those that the model is called with.
        self._attempts, self.max_calls = attempts, max_calls
        self.counts, self._lock = Counter[str](), threading.Lock()
        self._last_notices = {"progress": time.monotonic(), "failure": -float("inf")}

    def __deepcopy__(self, _: object) -> "Service":
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError("a language model's calls are limited and counted in one process, so it cannot be pickled")

    def count(self, what: str) -> None:
        with self._lock:
            self.counts[what] += 1

    def reply(self, messages: list[Message], draw: int, stop: threading.Event) -> str:
        """Return a cached or a new reply. `draw` tells equal prompts apart, so that a mixed strategy stays mixed."""
        key, cache = hashlib.sha256(json.dumps([self.identity, draw, messages]).encode()).hexdigest(), self.cache
        try:
            reply = cache.get(key) if cache else None
            if reply is None:
                reply = self._scrubbed(self._call(messages, stop)).encode(errors="replace").decode()
                if cache:
                    cache.put(key, reply)
        except InputError as error:  # A full disk is no fault of the model's play either.
            raise ServiceError(str(error)) from None
        if stop.is_set():
            raise Stopped
        self.count("replies")
        self._notify("progress", f"Calls so far: {self.counts['calls']:,}")
        return reply

    def _call(self, messages: list[Message], stop: threading.Event) -> str:
        attempt = 0
        while not stop.is_set():
            self._spend_call()
            attempt += 1
            try:
                reply = self.complete([dict(message) for message in messages])
            except Exception as error:
                if stop.is_set():
                    break
                if attempt == self._attempts or not _is_transient(error):
                    self._fail(error, attempt)
                self._notify("failure", self._scrubbed(f"Trying again after {type(error).__name__}: {error}"))
                stop.wait(_pause(error, attempt))
                continue
            if not isinstance(reply, str):
                raise self._error(f"the model's function returned {type(reply).__name__}, and must return a string")
            return reply
        raise Stopped

    def _notify(self, kind: str, news: str) -> None:
        with self._lock:
            if time.monotonic() - self._last_notices[kind] >= _SECONDS_BETWEEN_NOTICES:
                self._last_notices[kind] = time.monotonic()
                say(news, errors=True)

    def _spend_call(self) -> None:
        with self._lock:
            if self.max_calls is not None and self.counts["calls"] >= self.max_calls:
                raise self._error(f"the model has had its max_calls of {self.max_calls:,}")
            self.counts["calls"] += 1

    def _fail(self, error: Exception, attempts: int) -> NoReturn:
        trace, tries = "".join(traceback.format_exception(error)), f" {attempts} times" * (attempts > 1)
        failure = self._error(self._scrubbed(f"the model failed{tries}: {type(error).__name__}: {error}"))
        raise failure from error if self._scrubbed(trace) == trace else None

    def _scrubbed(self, text: str) -> str:
        return without_secrets(text, self.keys)

    def _error(self, cause: str) -> ServiceError:
        kept = ""
        if self.cache and self.cache.path.exists():
            kept = f" Its replies are kept in {self.cache.path}: the same call continues from them."
        return ServiceError(f"{cause.rstrip('.')}. No game is scored as lost for that.{kept}")


class Stopped(Exception):
    """Another game has failed, or the user has interrupted."""


def without_secrets(text: str, keys: Mapping[str, str] | None = None) -> str:
    """Replace these keys, and those in the environment, by their variables' names. A server may quote a key."""
    usual = {name: value for name, value in os.environ.items() if name.upper().endswith(("_KEY", "_TOKEN"))}
    for name, value in [*(keys or {}).items(), *usual.items()]:
        if not _PLACEHOLDER.fullmatch(secret := value.strip()):
            text = text.replace(secret, f"[{name}]")
    return text


def _is_transient(error: Any) -> bool:
    status = getattr(error, "status_code", None) or getattr(getattr(error, "response", None), "status_code", None)
    status = status or getattr(error, "code", None)
    return status in _TRANSIENT_STATUSES or any(_TRANSIENT_NAMES.search(kind.__name__) for kind in type(error).__mro__)


def _pause(error: Any, attempt: int) -> float:
    """Return the seconds to wait. That doubles each time, unless the server says how long to wait."""
    seconds = _FIRST_PAUSE * 2 ** (attempt - 1)
    with suppress(AttributeError, KeyError, TypeError, ValueError):
        seconds = float(error.response.headers["retry-after"])
    return seconds if 0 <= seconds <= _LONGEST_PAUSE else _LONGEST_PAUSE
