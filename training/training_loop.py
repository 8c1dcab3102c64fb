"""Running a learner: updates, evaluations, logs, checkpoints and callbacks."""

import hashlib
import inspect
import math
import signal
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..agents import checkpoints
from ..agents.identity import digest_of
from ..agents.loading import load_for
from ..core.errors import InputError, TrainingError
from ..core.files import replacing
from ..core.rng import derive_seed
from ..core.torch_threads import torch_threads
from ..core.user_code import import_object
from ..envs.batch import Batch
from ..envs.catalogue import make_game
from ..evaluation.intervals import Estimate
from ..evaluation.report import Report, evaluate
from . import run_folder
from .callbacks import Callback, Run, load_callbacks
from .config import Config
from .distributed.leader import Leader
from .learner import as_numbers, reported_memory
from .plot import plot_exploitability
from .tensorboard_writer import TensorBoardWriter

Listener = Callable[[Config, dict[str, Any]], None]
_LARGEST_LOGIT = 1e8  # Further out, masking no longer keeps an agent to legal actions.


class Interrupted(KeyboardInterrupt):
    """A run or a sweep was asked to stop. Its arguments are also its attributes.

    Args:
        folder: Where it can be resumed from.
        signal_number: The signal that stopped it.
        saved: Whether it has saved a checkpoint. A second Ctrl-C cuts that short.
    """

    def __init__(self, folder: Path, signal_number: int, saved: bool = True) -> None:
        super().__init__(folder, signal_number, saved)
        self.folder, self.signal_number, self.saved = folder, signal_number, saved

    def __str__(self) -> str:
        return f"training stopped, and can be resumed from {self.folder}"


class TrainingLoop:
    def __init__(self, leader: Leader, on_update: Listener | None, callbacks: Callback | Iterable[Callback]) -> None:
        self.leader, self.on_update = leader, on_update
        self.config, self.trust_code = config, trust_code = leader.config, leader.trust_code
        self.game = config.make_game()
        leader.build()
        self.learner = leader.learner
        self.learner.state()  # What a checkpoint cannot hold should show now.
        self.callbacks = load_callbacks(config, callbacks)
        self.openings = Batch(self.game, 8).reset().observation
        self.opponents = [load_for(self.game, name, trust_code=trust_code) for name in config.evaluation_opponents]
        self._digests = {name: digest_of(name) for name in config.named_agents if name not in self.learner.pool.digests}
        for path in config.named_rewards:
            with suppress(OSError, TypeError):  # Code that was typed at a prompt has no source.
                self._digests[path] = hashlib.sha256(inspect.getsource(import_object(path)).encode()).hexdigest()

    @property
    def digests(self) -> dict[str, str]:
        """Of every agent and reward function that bears on the rest of the run, by name."""
        return self._digests | self.learner.pool.digests

    def restore(self, checkpoint: Path) -> None:
        _check_same_run(checkpoint, self._description(None))
        for part, (agent, description) in self.learner.saved_networks().items():
            _check_same_run(checkpoint / part, description)
            weights = checkpoint / part / checkpoints.WEIGHTS
            checkpoints.load_weights(agent.network, checkpoints.read_tensors(weights), weights)
        state = checkpoint / checkpoints.TRAINING_STATE
        steps, tensors = checkpoints.read_description(checkpoint).steps, checkpoints.read_tensors(state)
        try:
            self.leader.restore(steps, tensors)
        except (RuntimeError, KeyError, ValueError) as error:
            raise InputError(f"{state} does not fit the run's config: {' '.join(str(error).split())[:300]}") from error
        for name in self.config.starting_agents:
            self._digests.pop(name, None)

    def finish(self, folder: Path, signals: list[int]) -> None:
        """Train until the end, a callback's stop or one of the `signals`."""
        command = run_folder.resume_command(folder, self.trust_code)
        self._advice = f"What was saved is unharmed. To continue: {command}"
        self.leader.folder, self.leader.advice = folder, self._advice
        run = Run(self.config, self.learner, folder)
        with reported_writes(self._advice):
            earlier = run_folder.rewind(folder, self.learner.steps)
            run_folder.prune_checkpoints(folder, self.config.checkpoints.keep)
            if self.learner.steps >= self.config.total_steps:
                return
            self._tensorboard = TensorBoardWriter(folder / run_folder.TENSORBOARD, earlier)
        self.leader.start_followers()
        with torch_threads(self.config.threads), self._callbacks_running(run):
            try:
                with reported_memory(self.config):
                    self._loop(run, signals, earlier[-1]["seconds"] if earlier else 0)
            except KeyboardInterrupt:
                raise Interrupted(folder, signal.SIGINT, saved=False) from None
            if signals:
                raise Interrupted(folder, signals[0])

    def _loop(self, run: Run, signals: list[int], seconds_before: float) -> None:
        config, learner = self.config, self.learner
        self._started, saved_at, evaluated = time.perf_counter() - seconds_before, learner.steps, False
        while learner.steps < config.total_steps and not signals and not run.stopped:
            before, metrics = learner.steps, self.leader.update(signals)
            self._check_finite(as_numbers(metrics))
            self._call("on_update", run, metrics)
            evaluated = run.stopped or self._is_due(config.evaluation.every_steps, before)
            rating = self._evaluate(run, metrics) if evaluated else None
            row = self._log(run, metrics)
            # The checkpoint comes last, so that whichever one survives has all its logs.
            if rating is not None or self._is_due(config.checkpoints.every_steps, before):
                saved_at = self._save(run, rating)
            if self.on_update:
                self.on_update(config, row)
        rating = None
        if run.stopped and not evaluated:  # The update's own row is already written.
            rating = self._evaluate(run, metrics := {})
            self._log(run, metrics)
        if saved_at != learner.steps or (run.stopped and not learner.steps):
            self._save(run, rating)
        if run.stopped:
            with reported_writes(self._advice):
                run_folder.update_about(run.folder, stopped_at=learner.steps)

    def _call(self, hook: str, *arguments: Any) -> None:
        for callback in self.callbacks:
            getattr(callback, hook)(*arguments)

    @contextmanager
    def _callbacks_running(self, run: Run) -> Iterator[None]:
        """Each callback that has started is told of the end, even if another fails."""
        with ExitStack() as endings:
            for callback in self.callbacks:
                callback.on_start(run)
                endings.push(partial(_tell_end, callback, run))
            yield

    def _check_finite(self, metrics: Mapping[str, float]) -> None:
        """Whatever the learner, ruined weights are never saved, where they would push out sound ones."""
        steps, losses = self.learner.steps, [value for name, value in metrics.items() if name.endswith("loss")]
        for agent, _ in self.learner.saved_networks().values():
            if not np.isfinite(losses).all() or not all(each.isfinite().all() for each in agent.network.parameters()):
                raise TrainingError(
                    f"the loss or a weight is not finite after {steps:,} steps: try a lower learning rate"
                )
            if not agent.logits(self.openings).amax(dim=1).abs().max() < _LARGEST_LOGIT:
                raise TrainingError(f"the network has diverged after {steps:,} steps: try a lower learning rate")

    def _is_due(self, every: int, steps_before: int) -> bool:
        steps = self.learner.steps
        return steps >= self.config.total_steps or steps // every > steps_before // every

    def _evaluate(self, run: Run, metrics: dict[str, float]) -> float | None:
        """Add the figures to `metrics`, and return one number by which to rank this checkpoint."""
        seed = derive_seed(self.config.seed, "evaluation during training")
        own = self.config.evaluation
        report = evaluate(
            self.learner.agent,
            self.opponents,
            games=own.games,
            seed=seed,
            honesty=own.honesty,
            leak_games=own.leak_games if own.honesty else None,
        )
        metrics |= _honesty_metrics(report)
        scores = [match.overall.score for match in report.matches]
        for match, score in zip(report.matches, scores, strict=True):
            for prefix, value in zip(("score", "score_low", "score_high"), score, strict=True):
                metrics[f"{prefix}/{match.opponent}"] = value
        if report.exploitability is not None:
            metrics["exploitability"] = report.exploitability
        self._call("on_evaluation", run, report, metrics)
        if report.exploitability is not None:
            return -report.exploitability
        return float(np.mean([score.mean for score in scores])) if scores else None

    def _log(self, run: Run, metrics: Mapping[str, Any]) -> dict[str, float]:
        finite = {name: value for name, value in as_numbers(metrics).items() if math.isfinite(value)}
        row = {"steps": self.learner.steps, "seconds": round(time.perf_counter() - self._started, 2), **finite}
        with reported_writes(self._advice):
            run_folder.append_metrics(run.folder, row)
            self._tensorboard.add(row)
            if "exploitability" in row:
                with replacing(run.folder / run_folder.PLOT) as path:
                    plot_exploitability(run_folder.read_metrics(run.folder), path)
        self._call("on_log", run, dict(row))
        return row

    def _description(self, rating: float | None) -> checkpoints.Description:
        if not self.config.seats:
            return self._with_mover(self.learner.saved_networks()[""].description).model_copy(update={"rating": rating})
        own: Any = {"network": self.config.network, "steps": self.learner.steps, "rating": rating, "by_seat": True}
        return checkpoints.Description(**self.game.as_json(), **own)

    def _with_mover(self, description: checkpoints.Description) -> checkpoints.Description:
        return description.model_copy(update={"mover_digest": self.digests.get(description.moves_by or "")})

    def _save(self, run: Run, rating: float | None) -> int:
        """Return the steps saved."""
        learner, checkpoint = self.learner, checkpoints.checkpoint_folder(run.folder, self.learner.steps)
        files: dict[str, Any] = {checkpoints.TRAINING_STATE: self.leader.state()}
        for part, (agent, description) in learner.saved_networks().items():
            files[Path(part, checkpoints.WEIGHTS).as_posix()] = agent.network.state_dict()
            files[Path(part, checkpoints.DESCRIPTION).as_posix()] = self._with_mover(description)
        with reported_writes(self._advice):
            run_folder.sync_metrics(run.folder)
            checkpoints.write_checkpoint(checkpoint, self._description(rating), files)
            self._record_save(run.folder)
            run_folder.prune_checkpoints(run.folder, self.config.checkpoints.keep)
        changes = learner.pool.changes
        self._call("on_checkpoint", run, checkpoint)
        if learner.pool.changes != changes:  # A run that resumes from here must face the new opponents too.
            with reported_writes(self._advice):
                checkpoints.replace_tensors(checkpoint / checkpoints.TRAINING_STATE, self.leader.state())
                self._record_save(run.folder)
        return learner.steps

    def _record_save(self, folder: Path) -> None:
        agents = run_folder.recorded_agents(folder) | self.digests
        run_folder.update_about(folder, saved_at=self.learner.steps, agents=agents)


def _check_same_run(checkpoint: Path, own: checkpoints.Description) -> None:
    description = checkpoints.read_description(checkpoint)
    theirs, ours = (each.model_dump(exclude={"network": {"material_prior"}}) for each in (description, own))
    if description.lookup_name == own.lookup_name:  # One from before an option existed does not name it.
        theirs["game_options"] = make_game(own.lookup_name, description.game_options).all_option_values()
    for key in ("game", "env_version", "game_options", "network", "moves_by", "by_seat"):
        if theirs[key] != ours[key]:
            raise InputError(f"{checkpoint} is from another run: it differs from this one's config in its {key}")


def _honesty_metrics(report: Report) -> dict[str, float]:
    """Each figure's mean, as `honesty/SIDE/FIGURE/OPPONENT` or likewise under `leaks`."""
    return {
        f"{kind}/{side}/{name}/{match.opponent}": figure.mean
        for kind, by_match in (("honesty", report.honesty), ("leaks", report.leaks))
        for match, by_seat in zip(report.matches, by_match, strict=False)
        for side, figures in zip(report.game.seat_names, by_seat, strict=True)
        for name, figure in (vars(figures) if figures else {}).items()
        if isinstance(figure, Estimate)
    }


def _tell_end(callback: Callback, run: Run, _: object, error: BaseException | None, __: object) -> None:
    callback.on_end(run, error)


@contextmanager
def reported_writes(advice: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TrainingError(f"cannot write {error.filename}: {error.strerror}. {advice}") from None
