"""Checking where results will go, before the work that makes them."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from .errors import InputError

_FILE_MANAGERS_FILES = (".ds_store", ".directory", ".localized", "thumbs.db", "desktop.ini")
_START_BYTES = 4096


def contents(folder: Path) -> list[Path]:
    """What a folder holds, less what a file manager leaves there unasked. `._NAME` is macOS's, on other disks."""
    return [
        path
        for path in folder.iterdir()
        if path.name.lower() not in _FILE_MANAGERS_FILES and not path.name.startswith("._")
    ]


def check_output_folder(folder: Path) -> None:
    """Refuse a folder that can be neither written to nor made."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"cannot write to {folder}: {nearest} is not a folder that can be written to")
    _check_name(folder)


def check_output_file(path: Path, kind: str, is_of_kind: Callable[[bytes], object], overwrite: bool = False) -> None:
    """Refuse a file that cannot be written or, unless `overwrite`, that holds something else.

    `is_of_kind` gets its first bytes.
    """
    _check_name(path)
    if path.is_dir():
        raise InputError(f"cannot write to {path}: it is a folder")
    if path.exists() and not path.is_file():  # A pipe or a device has nothing to lose.
        return
    check_output_folder(Path(os.path.realpath(path)).parent if path.is_symlink() else path.parent)
    if path.exists():
        with path.open("rb") as file:
            start = file.read(_START_BYTES)
        if start.strip() and not (overwrite or is_of_kind(start)):
            raise InputError(f"{path} exists and does not hold {kind}, so it is not replaced: name another file")


def starts_document(formats: Iterable[str], start: bytes) -> bool:
    """Whether these are the first bytes of one of our JSON files, in one of these formats."""
    return bool(re.match(rf'\W*\{{\s*"format"\s*:\s*"({"|".join(formats)})"'.encode(), start))


def _check_name(path: Path) -> None:
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError):
        pass
    except OSError as error:  # Such as a name that is too long.
        raise InputError(f"cannot write to {path}: {error.strerror}") from None
