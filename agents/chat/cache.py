"""The file that keeps a language model's replies."""

import hashlib
import secrets
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ...core.errors import InputError
from ...core.files import check_output_file, check_output_folder, check_version, user_path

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
