"""Users' code that follows a run, and may steer it."""

import reprlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..core.errors import InputError, unknown
from ..core.user_code import import_object
from ..evaluation.report import Report
from .config import Config
from .learner import Learner


class Run:
    """What a callback sees of a run in progress. Its arguments are also its attributes.

    Args:
        config: The run's config.
        learner: Its `network` is being trained, its `agent` is what is evaluated, and its `steps` count the actions
            played.
        folder: The run folder.
    """

    def __init__(self, config: Config, learner: Learner, folder: Path) -> None:
        self.config, self.learner, self.folder = config, learner, folder
        self.stopped = False

    @property
    def opponents(self) -> dict[str, float]:
        """A copy of the present opponents' weights, by name."""
        return self.learner.pool.opponents

    def set_opponents(self, opponents: Any) -> None:
        """Change the opponents, for the games that start from now on. Checkpoints keep the change.

        Args:
            opponents: As in a config: names, paths or import paths, as a list or with weights. An object must be among
                the config's own opponents, where its weight may be 0.
        """
        for pool in self.learner.opponent_pools:
            pool.set_opponents(opponents)

    def stop(self) -> None:
        """End the run after this update, with an evaluation and a checkpoint."""
        self.stopped = True


class Callback:
    """Follows a run, and may steer it. Override any of these methods, which are called in this order."""

    def on_start(self, run: Run) -> None:
        """Called before the first update, also on resuming.

        Args:
            run: The run in progress.
        """

    def on_update(self, run: Run, metrics: dict[str, float]) -> None:
        """Called after each update.

        Args:
            run: The run in progress.
            metrics: The update's figures. Finite numbers that are added to it are saved.
        """

    def on_evaluation(self, run: Run, report: Report, metrics: dict[str, float]) -> None:
        """Called after each evaluation.

        Args:
            run: The run in progress.
            report: The evaluation's result.
            metrics: The figures, now with the evaluation's too. Finite numbers that are added to it are saved.
        """

    def on_log(self, run: Run, row: dict[str, float]) -> None:
        """Called with each row of `metrics.jsonl`, once it is written.

        Args:
            run: The run in progress.
            row: The figures, with `steps` and `seconds`.
        """

    def on_checkpoint(self, run: Run, checkpoint: Path) -> None:
        """Called with each checkpoint, once it is on the disk.

        Args:
            run: The run in progress.
            checkpoint: Its folder.
        """

    def on_end(self, run: Run, error: BaseException | None) -> None:
        """Called however the run ends.

        Args:
            run: The run in progress.
            error: What is about to be raised, such as `Interrupted`, or None.
        """


_HOOKS = [name for name in vars(Callback) if name.startswith("on_")]


def load_callbacks(config: Config, given: Callback | Iterable[Callback]) -> list[Callback]:
    """Build the config's callbacks, add those given in Python, and check them all."""
    callbacks = []
    for entry in config.callbacks:
        factory = import_object(entry.name)
        try:
            callbacks.append(factory(**entry.options))
        except Exception as error:
            raise InputError(f"the callback {entry.name} raised {type(error).__name__}: {error}") from error
    callbacks += given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for callback in callbacks:
        if not isinstance(callback, Callback):
            raise InputError(
                f"a callback must be an instance of dasolus.training.Callback, not {reprlib.repr(callback)}"
            )
        # A misspelled hook would never be called.
        for name in dir(type(callback)):
            if name.startswith("on_") and name not in _HOOKS:
                raise unknown(f"hook of {type(callback).__name__}:", name, _HOOKS)
    return callbacks
