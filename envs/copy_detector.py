"""Telling a copy from its original, so that copies of an env that was never seeded do not share their chance."""

import os
from typing import Self


class CopyDetector:
    def __init__(self) -> None:
        self._process: int | None = None

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        return type(self), ()

    def is_new(self) -> bool:
        """True at the first call, and again at the first in each pickled copy, deep copy or forked child."""
        known, self._process = self._process, os.getpid()
        return known != self._process
