"""Telling whether two names or paths stand for the same agent."""

import hashlib
import inspect
import os
from contextlib import suppress
from pathlib import Path

from ..core.checks import tidy_name
from ..core.errors import InputError
from ..core.user_code import import_object, is_import_path
from .loading import READS, is_named, split_manners
from .sb3_files import POLICY, is_saved_model, read_member, statistics_beside, with_zip_suffix


def digest_of(agent: str | os.PathLike[str]) -> str:
    """The same for a copy of a run or a model.

    It changes with the weights, with the statistics beside an SB3 model, with the source file of a factory, or with
    an agent that it names as its model or its mover.
    """
    mover, manners = split_manners(agent) if isinstance(agent, str) else (os.fspath(agent), [])
    content = os.fsencode(mover)
    # What cannot be read here is left for `load` to refuse.
    with suppress(InputError, OSError, TypeError, RecursionError):
        if isinstance(agent, str) and is_named(mover):
            content = tidy_name(mover).encode()
        elif is_import_path(mover):
            content += Path(inspect.getfile(import_object(mover))).read_bytes()
        elif is_saved_model(model := with_zip_suffix(mover)):
            statistics = statistics_beside(model)
            content = read_member(model, POLICY) + (statistics.read_bytes() if statistics else b"")
        else:
            # Only neural agents pay for importing torch.
            from .checkpoints import find_checkpoint, read_description, weights_in

            files = weights_in(find_checkpoint(model))
            movers = filter(None, (read_description(file.parent).moves_by for file in files))
            content = b"".join(file.read_bytes() for file in files) + "".join(map(digest_of, movers)).encode()
    manners = [digest_of(each.removeprefix(READS)) if each.startswith(READS) else each for each in manners]
    return hashlib.sha256(content + repr(sorted(manners)).encode()).hexdigest()
