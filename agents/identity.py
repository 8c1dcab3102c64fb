"""Telling whether two names or paths stand for the same agent."""

import hashlib
import inspect
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..core.checks import tidy_name
from ..core.errors import InputError
from ..core.user_code import import_object, is_import_path
from ..envs.catalogue import make_game
from .rosters import READS, is_named, split_manners
from .sb3_files import POLICY, is_saved_model, read_member, statistics_beside, with_zip_suffix


def digest_of(agent: str | os.PathLike[str], import_code: bool = True) -> str:
    """The same for a copy of a run or a model.

    It changes with the weights, with the statistics beside an SB3 model, with the source file of a factory, or with
    an agent that it names as its model or its mover. A factory that a checkpoint names is not imported, since that
    needs consent, so only its name counts.
    """
    mover, manners = split_manners(agent) if isinstance(agent, str) else (os.fspath(agent), [])
    content = os.fsencode(mover)
    # What cannot be read here is left for `load` to refuse.
    with suppress(InputError, OSError, TypeError, RecursionError):
        if isinstance(agent, str) and is_named(mover):
            content = tidy_name(mover).encode()
        elif is_import_path(mover):
            content += Path(inspect.getfile(import_object(mover))).read_bytes() if import_code else b""
        elif is_saved_model(model := with_zip_suffix(mover)):
            statistics = statistics_beside(model)
            content = read_member(model, POLICY) + (statistics.read_bytes() if statistics else b"")
        else:
            # Only neural agents pay for importing torch.
            from .checkpoints import find_checkpoint, read_description, weights_in

            files = weights_in(find_checkpoint(model))
            movers = filter(None, (read_description(file.parent).moves_by for file in files))
            content = b"".join(file.read_bytes() for file in files)
            content += "".join(digest_of(each, import_code=False) for each in movers).encode()
    manners = [digest_of(each.removeprefix(READS), import_code) if each.startswith(READS) else each for each in manners]
    return hashlib.sha256(content + repr(sorted(manners)).encode()).hexdigest()


def is_fixed_by_digest(agent: Any) -> bool:
    """Whether an equal digest proves that an agent which loads is unchanged.

    That holds for named agents and for checkpoints of the built-in networks. A user's code may read anything, and a
    language model's name may come to stand for other weights.
    """
    if not isinstance(agent, str | os.PathLike):
        return False
    mover, manners = split_manners(agent) if isinstance(agent, str) else (os.fspath(agent), [])
    others = [each.removeprefix(READS) for each in manners if each.startswith(READS)]
    if not (isinstance(agent, str) and is_named(mover)):
        if is_import_path(mover) or not os.path.exists(path := with_zip_suffix(mover)) or is_saved_model(path):
            return False
        from .checkpoints import find_checkpoint, read_description, weights_in
        from .networks import is_built_in

        for file in weights_in(find_checkpoint(path)):
            about = read_description(file.parent)
            if not is_built_in(make_game(about.lookup_name), about.network):
                return False
            others += filter(None, [about.moves_by])
    return all(map(is_fixed_by_digest, others))
