"""Compiled kernels on disk, where they can be neither stale nor damaged.

Numba's own cache watches only the file that defines a kernel, and loads whatever its files hold. Ours is a folder
named after a digest of all the source that a kernel can depend on, and each of its files begins with a checksum.
"""

import hashlib
import inspect
import os
import pickle
import sys
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
import platformdirs
from numba.core.serialize import dumps

from .imported_files import imported_files, source_of

_CHECKSUM_BYTES = hashlib.sha256().digest_size


class KernelFiles:
    """Stands in for numba's `IndexDataCacheFile`. With a file for each signature, processes share no index."""

    def __init__(self, folder: Path, function: Callable[..., Any]) -> None:
        self._folder, self._name = folder, function.__name__
        # The source as it is now, since a module can be edited and reloaded.
        source = Path(inspect.getfile(function)).read_bytes()
        self._identity = hashlib.sha256(source).hexdigest(), function.__module__, function.__code__.co_firstlineno

    def load(self, key: object) -> Any:
        """None has numba compile the kernel, and save it again."""
        try:
            stored = self._path(key).read_bytes()
        except OSError:
            return None
        checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        return pickle.loads(content) if checksum == self._checksum(key, content) else None

    def save(self, key: object, compiled: Any) -> None:
        content = dumps(compiled)
        with suppress(OSError):  # A full disk costs the next process its time, and no more.
            self._path(key).write_bytes(self._checksum(key, content) + content)

    def flush(self) -> None:
        for path in self._folder.glob(f"{self._name}-*.kernel"):
            path.unlink(missing_ok=True)

    def _path(self, key: object) -> Path:
        digest = hashlib.sha256(repr((self._identity, key)).encode()).hexdigest()
        return self._folder / f"{self._name}-{digest[:32]}.kernel"

    def _checksum(self, key: object, content: bytes) -> bytes:
        """It covers the name, so that no file passes for another."""
        return hashlib.sha256(self._path(key).name.encode() + content).digest()


def cache_folder(functions: Iterable[Callable[..., Any]]) -> Path | None:
    """Where a kernel built from `functions` belongs, or None if nothing can be written there."""
    return _folder(frozenset((each.__module__, Path(inspect.getfile(each))) for each in functions))


@cache
def _folder(sources: frozenset[tuple[str, Path]]) -> Path | None:
    modules, files = zip(*sources, strict=True)
    switches = sys.implementation.cache_tag, numba.__version__, np.__version__, numba.config.BOUNDSCHECK
    digest = hashlib.sha256(repr(switches).encode())
    for file in sorted(imported_files([*modules, __name__], files), key=str):
        digest.update(source_of(file))
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("dasolus"))
    folder = root / f"kernels-{digest.hexdigest()[:20]}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return folder
