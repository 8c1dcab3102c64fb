"""Keeping one run's failure from stopping the others."""

import gc
import traceback
from pathlib import Path
from typing import Any

from ...core.errors import AgentError, InputError, TrainingError
from ...core.user_code import notes_and_frames
from ..config import Config
from ..trainer import resume
from ..training_loop import Listener


def attempt(run: Path, trust_code: bool, on_update: Listener) -> str | None:
    """Train the run to its end, or return its error. One that `on_update` raises is the caller's, and is raised."""
    is_callers = False

    def listen(config: Config, row: dict[str, Any]) -> None:
        nonlocal is_callers
        is_callers = True
        on_update(config, row)
        is_callers = False

    try:
        resume(run, trust_code=trust_code, on_update=listen)
        return None
    except Exception as error:
        if is_callers:
            raise
        failure = describe(error)
    gc.collect()  # The next run may need the memory that this one's cycles hold.
    return failure


def describe(error: Exception) -> str:
    """Put an error into words, with the user's own frames on further lines. One that is not ours names its type."""
    if isinstance(error, InputError | AgentError | TrainingError):
        summary = str(error)
    else:
        place = traceback.extract_tb(error.__traceback__)[-1]
        summary = f"{type(error).__name__}{f': {error}' if str(error) else ''} ({place.filename}, line {place.lineno})"
    return "\n".join([summary, *notes_and_frames(error)])
