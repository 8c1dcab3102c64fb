"""Random draws that do not depend on a row's place in a batch.

They are set around a call of `act`, and not put in its view, which a user's subclass may inspect or rebuild.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from ..core.jit import Array


@dataclass
class RowDraws:
    """For each row, where it was before a shuffle, or else the key for its next draws."""

    unshuffled_rows: Array | None = None
    keys: Array | None = None
    owner: object = None  # Whose keys they are. An agent that it consults has a seed of its own.


CURRENT_DRAWS = ContextVar[RowDraws | None]("row draws", default=None)


@contextmanager
def drawing_with(draws: RowDraws | None) -> Iterator[None]:
    token = CURRENT_DRAWS.set(draws)
    try:
        yield
    finally:
        CURRENT_DRAWS.reset(token)
