"""Reading files up to a limit, checking where results will go, writing atomically, and versioned JSON documents."""

import glob
import json
import os
import re
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from .errors import InputError, is_whole

MAX_FILE_BYTES, MAX_NESTING = 1_000_000, 20
_STEM_LETTERS = 50  # A temporary name must fit wherever the file's own does.
_FILE_MANAGERS_FILES = (".ds_store", ".directory", ".localized", "thumbs.db", "desktop.ini")
_START_BYTES = 4096


def user_path(given: str | os.PathLike[str]) -> Path:
    """Expand a leading `~`. Unlike `Path.expanduser`, it takes `~name` as it stands if there is no such user."""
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
    """Yield a path to write to, which then replaces `path`. A failure or a kill leaves the old file whole."""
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
    """Make up a temporary name for `path`, which no two writers share.

    The suffix stays last, since some libraries go by it.
    """
    return path.with_name(f".{path.stem[:_STEM_LETTERS]}.partial-{secrets.token_hex(4)}{path.suffix}")


def partial_paths(path: Path) -> list[Path]:
    """List the temporary files of `path`: those being written, and those that killed writers left."""
    return sorted(path.parent.glob(f".{glob.escape(path.stem[:_STEM_LETTERS])}.partial*{glob.escape(path.suffix)}"))


def remove_partials(*paths: Path) -> None:
    """Delete what killed writers of these files left. The caller must hold the lock that keeps out live ones."""
    for path in paths:
        for partial in partial_paths(path):
            partial.unlink()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Make the error of a failed write name `path`. A full disk names no file by itself."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None


def sync(path: Path) -> None:
    """Wait until a file is on the disk, so that it outlasts a power cut."""
    with path.open("ab") as file:
        os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    """Wait until a folder's list of names is on the disk, on the systems that can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def natural_order(path: Path) -> list[str | int]:
    """Return a sort key that puts `seed_2` before `seed_10`, and a sweep's settings in their order."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", str(path)))]


def fresh_path(name: str, suffix: str = "") -> Path:
    """Make up a new path under `runs`. The random part sets apart commands that start in the same second."""
    return Path("runs", f"{name}-{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(4)}{suffix}")


def contents(folder: Path) -> list[Path]:
    """List a folder, less what a file manager leaves there unasked. `._NAME` is macOS's, on other disks."""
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


class JsonSyntaxError(InputError):
    """The text is within the limits, but is not JSON."""


def parse_json(text: str | bytes, source: str, object_pairs_hook: Callable[[Any], Any] | None = None) -> Any:
    if not isinstance(text, str | bytes):
        raise InputError(f"{source} must be JSON text, not {type(text).__name__}")
    if len(text) > MAX_FILE_BYTES:
        raise InputError(f"{source} is larger than the limit of {MAX_FILE_BYTES:,} bytes")
    try:
        # Given bytes, the parser recognises a byte-order mark.
        content = text.encode(errors="surrogatepass") if isinstance(text, str) else text
        return json.loads(content, object_pairs_hook=object_pairs_hook)
    except RecursionError:
        raise InputError(f"{source} is not valid JSON: it is nested more than {MAX_NESTING} levels deep") from None
    except ValueError as error:
        raise JsonSyntaxError(f"{source} is not valid JSON: {error}") from None


def wrap(content: dict[str, Any], name: str, version: int) -> dict[str, Any]:
    return {"format": name, "format_version": version, **content}


def unwrap(document: Any, name: str, newest: int, source: str) -> dict[str, Any]:
    """Return a document's content, if it is of the named format and not from a later release."""
    if not isinstance(document, dict) or document.get("format") != name:
        raise InputError(f"{source} is not in the {name} format")
    check_version(document.get("format_version"), newest, source)
    return {key: value for key, value in document.items() if key not in ("format", "format_version")}


def json_text(document: Any) -> str:
    return json.dumps(document, indent=2) + "\n"


def read_document(path: Path, name: str, newest: int) -> dict[str, Any]:
    """Read a JSON file, and `unwrap` it."""
    return unwrap(parse_json(read_limited(path), str(path)), name, newest, str(path))


def check_version(version: object, newest: int, source: str) -> None:
    if not is_whole(version) or version < 1:
        raise InputError(f"{source} has no valid format_version")
    if version > newest:
        raise InputError(
            f"{source} has format version {version}, and this release reads up to {newest}: upgrade dasolus"
        )
