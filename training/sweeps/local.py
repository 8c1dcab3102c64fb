"""Training a sweep's runs in this process."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from ..config import Config
from .failures import attempt

_BEGUN = ".begun"  # In a run's folder while it trains, and so also after its process was killed.


def train_here(runs: Mapping[Path, Config], trust_code: bool, show: Callable[[Path, int], None]) -> dict[Path, str]:
    return {run: error for run, error in train_each(killed_last(runs), trust_code, show) if error is not None}


def killed_last(runs: Iterable[Path]) -> list[Path]:
    """A run that took the whole sweep down with it must not do so again before the others have had their turn."""
    return sorted(runs, key=lambda run: (run / _BEGUN).stat().st_mtime_ns if (run / _BEGUN).exists() else 0)


def train_each(
    runs: Iterable[Path], trust_code: bool, show: Callable[[Path, int], None]
) -> Iterator[tuple[Path, str | None]]:
    """Each run as it ends, with its error."""

    def show_row(run: Path, _: Config, row: dict[str, Any]) -> None:
        show(run, row["steps"])

    for run in runs:
        with suppress(OSError):  # Training names what is wrong with a folder that cannot be written.
            (run / _BEGUN).touch()
        try:
            error = attempt(run, trust_code, partial(show_row, run))
        finally:
            with suppress(OSError):
                (run / _BEGUN).unlink()
        yield run, error
