"""Reading files up to a limit, and writing them atomically."""

import glob
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from .errors import InputError

MAX_FILE_BYTES, MAX_NESTING = 1_000_000, 20
_STEM_LETTERS = 50  # A temporary name must fit wherever the file's own does.


def user_path(given: str | os.PathLike[str]) -> Path:
    """With a leading `~` expanded. Unlike `Path.expanduser`, it takes `~name` as it stands if there is no such user."""
    return Path(os.path.expanduser(given))


def read_limited(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_FILE_BYTES:,} bytes")
    return content


def write_atomically(path: Path, content: str | bytes) -> None:
    data = content.encode() if isinstance(content, str) else content
    with writing(path):
        if path.exists() and not path.is_file():  # A pipe or a device must not be replaced by a file.
            path.write_bytes(data)
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as partial:
            partial.write_bytes(data)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which then takes the place of `path`. A failure or a kill leaves the old file whole."""
    target = Path(os.path.realpath(path))
    partial = partial_path(target)
    try:
        with writing(path):
            yield partial
            sync(partial)
            partial.replace(target)
    finally:
        with suppress(OSError):
            partial.unlink()


def partial_path(path: Path) -> Path:
    """A new name under which to write `path` until it is whole, so that no two writers share one.

    The suffix stays last, since some libraries go by it.
    """
    return path.with_name(f".{path.stem[:_STEM_LETTERS]}.partial-{secrets.token_hex(4)}{path.suffix}")


def partial_paths(path: Path) -> list[Path]:
    """What writers of `path` have under way, or left when they were killed."""
    return sorted(path.parent.glob(f".{glob.escape(path.stem[:_STEM_LETTERS])}.partial*{glob.escape(path.suffix)}"))


def remove_partials(*paths: Path) -> None:
    """Delete what killed writers of these files left. The caller must hold the lock that keeps out live ones."""
    for path in paths:
        for partial in partial_paths(path):
            partial.unlink()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Have a failed write name `path`. A full disk names no file by itself."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None


def sync(path: Path) -> None:
    """Wait until a file is on the disk, so that it outlasts a power cut."""
    with path.open("ab") as file:
        os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    """Likewise for a folder's list of names, on the systems that can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def natural_order(path: Path) -> list[str | int]:
    """A sort key that puts `seed_2` before `seed_10`, and a sweep's settings in their order."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", str(path)))]


def fresh_path(name: str, suffix: str = "") -> Path:
    """A new path under `runs`. The random part sets apart commands that start in the same second."""
    return Path("runs", f"{name}-{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(4)}{suffix}")
