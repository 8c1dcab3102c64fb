"""Running a learner: updates, evaluations, logs and checkpoints."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.tensorboard import SummaryWriter

from ..agents import checkpoints
from ..agents.loading import load
from ..envs.chance import derive_seed
from ..envs.checks import InputError
from ..envs.stored import fresh_path
from ..evaluation.report import evaluate
from . import run_folder
from .algorithms import learner_type
from .config import Config, load_config
from .plot import plot_exploitability

Listener = Callable[[Config, dict[str, Any]], None]
# Anything else would change what the saved state means.
_CHANGEABLE_ON_RESUME = ("total_steps", "device", "threads", "evaluation", "checkpoints")


class Interrupted(KeyboardInterrupt):
    """The run was asked to stop, and has saved a checkpoint."""

    def __init__(self, folder: Path, signal_number: int) -> None:
        super().__init__(f"training stopped, and can be resumed from {folder}")
        self.folder, self.signal_number = folder, signal_number


def train(
    config: Config | str | os.PathLike[str] | Mapping[str, Any],
    overrides: Iterable[str] = (),
    out: str | os.PathLike[str] | None = None,
    *,
    trust_code: bool = False,
    on_update: Listener | None = None,
) -> Path:
    """Train from scratch, and return the run folder. `on_update` gets the config and each row of metrics."""
    name = Path(config).stem if isinstance(config, str | os.PathLike) else None
    config = load_config(config.model_dump() if isinstance(config, Config) else config, overrides, trust_code)
    folder = fresh_path(name or config.game) if out is None else Path(out)
    run_folder.check_unused(folder)
    # Built first, so that a mistake in the config leaves no folder behind.
    run = _Run(config, folder, trust_code, on_update)
    folder.mkdir(parents=True, exist_ok=True)
    with run_folder.locked(folder):
        run_folder.check_unused(folder)
        run_folder.create(folder, config)
        run.finish()
    return folder


def resume(
    folder: str | os.PathLike[str],
    overrides: Iterable[str] = (),
    *,
    trust_code: bool = False,
    on_update: Listener | None = None,
) -> Path:
    """Continue a run from its latest checkpoint. A larger `total_steps` extends it."""
    folder = Path(folder)
    run_folder.check_is_run(folder)
    with run_folder.locked(folder):
        stored = load_config(folder / run_folder.CONFIG, trust_code=trust_code).resolved()
        config = load_config(stored, overrides)
        for key, value in config.resolved().items():
            if value != stored[key] and key not in _CHANGEABLE_ON_RESUME:
                raise InputError(f"{key} cannot change on resuming. These can: {', '.join(_CHANGEABLE_ON_RESUME)}")
        run = _Run(config, folder, trust_code, on_update)
        for latest in checkpoints.list_checkpoints(folder)[-1:]:
            run.restore(latest)
        run_folder.write_config(folder, config)
        run.finish()
    return folder


class _Run:
    def __init__(self, config: Config, folder: Path, trust_code: bool, on_update: Listener | None) -> None:
        self.config, self.folder, self.on_update = config, folder, on_update
        self.learner = learner_type(config.algorithm)(config, trust_code)
        self.game = config.make_game()
        self.opponents = [
            load(name, config.game, game_options=config.game_options, trust_code=trust_code)
            for name in config.evaluation_opponents
        ]

    def restore(self, checkpoint: Path) -> None:
        steps = checkpoints.read_description(checkpoint).steps
        weights, state = checkpoint / checkpoints.WEIGHTS, checkpoint / checkpoints.TRAINING_STATE
        checkpoints.load_weights(self.learner.agent.network, checkpoints.read_tensors(weights), weights)
        tensors = checkpoints.read_tensors(state)
        try:
            self.learner.restore(steps, tensors)
        except (RuntimeError, KeyError, ValueError) as error:
            raise InputError(f"{state} does not fit the run's config: {' '.join(str(error).split())[:300]}") from None

    def finish(self) -> None:
        config, learner = self.config, self.learner
        earlier = run_folder.rewind_metrics(self.folder, learner.steps)
        started = time.perf_counter() - (earlier[-1]["seconds"] if earlier else 0)
        board = SummaryWriter(str(self.folder / run_folder.TENSORBOARD), purge_step=learner.steps + 1)
        with closing(board), _torch_threads(config.threads), _deferred_signals() as signals:
            while learner.steps < config.total_steps:
                before, metrics, rating = learner.steps, learner.update(), None
                if self._is_due(config.evaluation.every_steps, before):
                    scores, rating = self._evaluate()
                    metrics |= scores
                for name, value in metrics.items():
                    board.add_scalar(name, value, learner.steps)
                row = {"steps": learner.steps, "seconds": round(time.perf_counter() - started, 2), **metrics}
                run_folder.append_metrics(self.folder, row)
                stopping = bool(signals)
                if stopping or rating is not None or self._is_due(config.checkpoints.every_steps, before):
                    self._save(rating)
                if "exploitability" in row:
                    plot_exploitability(run_folder.read_metrics(self.folder), self.folder / run_folder.PLOT)
                if self.on_update:
                    self.on_update(config, row)
                if stopping:
                    raise Interrupted(self.folder, signals[0])

    def _is_due(self, every: int, steps_before: int) -> bool:
        steps = self.learner.steps
        return steps >= self.config.total_steps or steps // every > steps_before // every

    def _evaluate(self) -> tuple[dict[str, float], float | None]:
        """The metrics, and one number by which to rank this checkpoint."""
        seed = derive_seed(self.config.seed, "evaluation during training")
        report = evaluate(self.learner.agent, self.opponents, games=self.config.evaluation.games, seed=seed)
        scores, metrics = [match.overall.score for match in report.matches], {}
        for match, score in zip(report.matches, scores, strict=True):
            for prefix, value in zip(("score", "score_low", "score_high"), score, strict=True):
                metrics[f"{prefix}/{match.opponent}"] = value
        if report.exploitability is not None:
            return metrics | {"exploitability": report.exploitability}, -report.exploitability
        return metrics, float(np.mean([score.mean for score in scores])) if scores else None

    def _save(self, rating: float | None) -> None:
        learner = self.learner
        description = checkpoints.Description(
            game=self.game.name,
            env_version=self.game.env_version,
            game_options=self.game.option_values(),
            network=self.config.network,
            steps=learner.steps,
            rating=rating,
        )
        files = {checkpoints.WEIGHTS: learner.agent.network.state_dict(), checkpoints.TRAINING_STATE: learner.state()}
        checkpoints.write_checkpoint(checkpoints.checkpoint_folder(self.folder, learner.steps), description, files)
        run_folder.prune_checkpoints(self.folder, self.config.checkpoints.keep)


@contextmanager
def _torch_threads(count: int) -> Iterator[None]:
    """The thread count changes how sums round, so it belongs to the config."""
    previous = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(previous)


@contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Note a first Ctrl-C or SIGTERM, so that the update can end and be saved. A second stops at once."""
    received: list[int] = []

    def note(number: int, _: object) -> None:
        if received:
            raise KeyboardInterrupt
        received.append(number)

    in_main_thread = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM) if in_main_thread}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
