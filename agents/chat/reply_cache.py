"""Replies on disk, so that none is paid for twice."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ...core.errors import InputError
from ...core.files import user_path
from ...core.json_files import check_version
from ...core.outputs import check_output_file

_APPLICATION_ID, _FORMAT_VERSION = int.from_bytes(b"DASR"), 1
_APPLICATION_ID_AT = 68  # In an SQLite file's header.


class ReplyCache:
    """An SQLite table of keys and replies. The file is made with the first reply."""

    def __init__(self, path: Path) -> None:
        self.path, self._lock = user_path(path).absolute(), threading.Lock()
        check_output_file(self.path, "saved replies", lambda start: start[_APPLICATION_ID_AT:].startswith(b"DASR"))
        self.get("")

    def get(self, key: str) -> str | None:
        if not self.path.exists():
            return None
        with self._opened() as database:
            found = database.execute("SELECT reply FROM replies WHERE key = ?", [key]).fetchone()
        return found and found[0]

    def put(self, key: str, reply: str) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._opened() as database:
            database.execute("INSERT OR REPLACE INTO replies VALUES (?, ?)", [key, reply])

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, closing(sqlite3.connect(self.path, timeout=60)) as database, database:
                if not database.execute("PRAGMA user_version").fetchone()[0]:
                    database.executescript(
                        "BEGIN IMMEDIATE; CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, reply TEXT); "
                        f"PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {_FORMAT_VERSION}; COMMIT"
                    )
                check_version(database.execute("PRAGMA user_version").fetchone()[0], _FORMAT_VERSION, str(self.path))
                yield database
        except sqlite3.Error as error:
            raise InputError(f"cannot keep replies in {self.path}: {error}") from None
