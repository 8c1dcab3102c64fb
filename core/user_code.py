"""Users' code by its import path, `package.module:name`. A file runs none without the user's consent."""

import importlib
import inspect
import os
import re
import reprlib
import site
import sys
import traceback
from collections.abc import Callable, Iterable, Sequence
from itertools import dropwhile
from types import FrameType
from typing import Any
from urllib.parse import parse_qsl

from .errors import InputError, advice, tidy_name

REMOTE_MODEL = "openai://"
_IMPORT_PATH = re.compile(r"([A-Za-z_][\w.]*):([A-Za-z_]\w*)")
_named_packages: set[str] = set()  # These are the user's own even if they are installed.


def how_to_consent() -> str:
    return f"pass {advice('trust_code=True', '--trust-code')} if you trust it"


def is_import_path(text: str) -> bool:
    return _IMPORT_PATH.fullmatch(text) is not None


def import_path_of(given: Any) -> Any:
    """Turn a class or a function into its import path, which a config can store. Anything else stays as it is."""
    if not callable(given):
        return given
    module, name = getattr(given, "__module__", ""), getattr(given, "__qualname__", "")
    if getattr(sys.modules.get(module), name, None) is not given:
        raise InputError(
            f"{reprlib.repr(given)} cannot be stored in a config: give a class or a function that is defined at the "
            "top level of a module"
        )
    return f"{module}:{name}"


def checked_import_path(given: Any) -> str:
    path = import_path_of(given)
    if not isinstance(path, str) or not is_import_path(path):
        raise InputError(f"must look like package.module:name, not {reprlib.repr(given)}")
    return path


def search_working_folder() -> None:
    """Let an import path or a pickle find the user's modules in the working folder."""
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())


def import_object(path: str) -> Any:
    """Import `package.module:name`. The working folder is searched last."""
    module, name = path.split(":")
    search_working_folder()
    _named_packages.add(module.partition(".")[0])
    try:
        return getattr(importlib.import_module(module), name)
    except Exception as error:
        raise InputError(f"cannot import {path}: {type(error).__name__}: {error}") from error


def user_frames(error: BaseException | None) -> str:
    """Format the part of a traceback that runs through the user's code, for an error and its causes. It may be empty.

    A traceback does not survive pickling, so a worker adds this text to its error as a note.
    """
    lines: list[str] = []
    while error is not None:
        # What called this package, such as the user's own script, is not where the fault lies.
        frames = list(dropwhile(lambda each: _package_of(each[0]) != "dasolus", traceback.walk_tb(error.__traceback__)))
        frames = frames or list(traceback.walk_tb(error.__traceback__))
        shown = dropwhile(lambda each: not _is_users(each[0]), frames)
        if stack := traceback.StackSummary.extract(each for each in shown if _package_of(each[0]) != "dasolus"):
            lines = ["Traceback (most recent call last):\n", *stack.format(), *lines]
        error = error.__cause__
    return "".join(lines).rstrip()


def notes_and_frames(error: BaseException) -> list[str]:
    """Return the lines to show beside an error's message. Frames from another process are among its notes."""
    return [line for text in (*getattr(error, "__notes__", ()), user_frames(error)) for line in text.splitlines()]


def _package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _is_users(frame: FrameType) -> bool:
    package, file = _package_of(frame), frame.f_code.co_filename
    is_installed = file.startswith(("<frozen", *site.getsitepackages(), site.getusersitepackages()))
    return package != "dasolus" and (
        package in _named_packages or not (is_installed or package in sys.stdlib_module_names)
    )


def takes_state(owner: object, method: Callable[..., Any]) -> bool:
    """Whether the owner has `initial_state`, and its method needs a second argument to pass that in."""
    if not callable(getattr(owner, "initial_state", None)):
        return False
    try:
        inspect.signature(method).bind(None)
    except TypeError:
        return True
    return False


def import_paths_in(name: str) -> list[str]:
    """List the import paths in an agent's name, as in `search+reads=mine:Model` or `hf://MODEL?prompt=mine:words`."""
    parts = [part.split("+")[0] for part in re.split(r"\+\w+=", name)]
    settings = [setting for part in [name, *parts] for setting in parse_qsl(part.partition("?")[2])]
    prompts = [value for key, value in settings if tidy_name(key) == "prompt"]
    return [path for path in dict.fromkeys(parts + prompts) if is_import_path(path)]


def refuse_code(names: Iterable[str], source: str, typed: Sequence[str] = ()) -> None:
    """Refuse the import paths and remote models among a file's names. Having typed one is consent enough."""
    for name in names:
        # The start of a longer name is another address, as port 80 is to port 8000.
        if REMOTE_MODEL in name and not any(re.search(rf"{re.escape(name)}(?![\w./@-]|:\w)", text) for text in typed):
            raise InputError(
                f"{source} names the model {name!r}, which can send a key to its address: {how_to_consent()}"
            )
        for path in import_paths_in(name):
            if not any(re.search(rf"(?<![\w.]){re.escape(path)}(?!\w)", text) for text in typed):
                raise InputError(f"{source} names the import path {name!r}, which runs code: {how_to_consent()}")
