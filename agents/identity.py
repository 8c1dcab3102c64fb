"""Telling whether two names or paths stand for the same agent."""

import hashlib
import inspect
import os
from contextlib import suppress
from pathlib import Path

from ..core.checks import tidy_name
from ..core.errors import InputError
from ..core.user_code import import_object, is_import_path
from .loading import is_named, split_manners


def digest_of(agent: str | os.PathLike[str]) -> str:
    """The same for a copy of a run or a model. It changes with the weights, or with the source file of a factory."""
    mover, manners = split_manners(agent) if isinstance(agent, str) else (os.fspath(agent), [])
    content = os.fsencode(mover)
    # What cannot be read here is left for `load` to refuse.
    with suppress(InputError, OSError, TypeError):
        if isinstance(agent, str) and is_named(mover):
            content = tidy_name(mover).encode()
        elif is_import_path(mover):
            content += Path(inspect.getfile(import_object(mover))).read_bytes()
        elif mover.lower().endswith(".zip"):
            content = Path(mover).read_bytes()
        else:
            from .checkpoints import WEIGHTS, find_checkpoint  # Only neural agents pay for importing torch.

            content = (find_checkpoint(Path(mover)) / WEIGHTS).read_bytes()
    return hashlib.sha256(content + repr(sorted(manners)).encode()).hexdigest()
