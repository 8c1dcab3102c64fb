"""The loop that every worker runs: updates, and on rank 0 also evaluations, logs, checkpoints and callbacks."""

import hashlib
import inspect
import math
import signal
import time
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
from torch import Tensor, nn

from ..agents import checkpoints
from ..agents.base import Agent
from ..agents.checkpoints import DESCRIPTION, TRAINING_STATE, WEIGHTS, Description
from ..agents.loading import load_for
from ..agents.rosters import digest_of
from ..core.concurrency import torch_threads
from ..core.errors import InputError, TrainingError
from ..core.rng import derive_seed
from ..core.user_code import import_object, import_paths_in
from ..envs.batch import Batch
from ..envs.game import PLAYERS
from ..envs.registry import make_game
from ..evaluation.intervals import Estimate
from ..evaluation.report import Report, evaluate
from . import run_folder
from .algorithms import build_learner
from .callbacks import Callback, Run, load_callbacks
from .config import Config
from .learner import as_numbers, reported_memory
from .python_values import each_agent
from .talk import TalkAgent, network_of
from .training_state import joined_state, own_state
from .worker_group import WorkerGroup, WorkerLost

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

    def _noting(self, notes: list[str]) -> Self:
        self.__notes__ = notes
        return self


class TrainingLoop:
    """Builds a learner, restores it from the last of the `saved` checkpoints, and trains it.

    Every worker runs one. The leader, rank 0, alone evaluates, calls callbacks and uses the run folder.
    """

    def __init__(
        self,
        config: Config,
        trust_code: bool,
        group: WorkerGroup,
        on_update: Listener | None = None,
        callbacks: Callback | Iterable[Callback] = (),
        saved: Sequence[Path] = (),
    ) -> None:
        self.config, self.trust_code, self.group, self.on_update = config, trust_code, group, on_update
        self.learner = learner = build_learner(config, trust_code, group)
        learner.state()  # What a checkpoint cannot hold should show now.
        self.callbacks = load_callbacks(config, callbacks) if group.is_leader else []
        self._digests: dict[str, str] = {}
        self._check_same_agents()
        game, parts = learner.game, PLAYERS if config.seats else [""]  # A checkpoint's folders that hold the agents.
        self._agents = {part: learner.agent.in_seat(seat) for seat, part in enumerate(parts)}
        if group.is_leader:
            self._openings = Batch(game, 8).reset().observation
            self._opponents = [self._evaluation_opponent(each) for each in config.evaluation_opponents]
            self._digests = {name: digest_of(name) for name in config.named_agents if name not in self.digests}
            for path in config.named_rewards:
                with suppress(OSError, TypeError):  # Code that was typed at a prompt has no source.
                    self._digests[path] = hashlib.sha256(inspect.getsource(import_object(path)).encode()).hexdigest()
        self._restore(saved)
        self._changes_shared = learner.pool.changes
        self._signal = 0  # The one that all workers have agreed to stop for.

    @property
    def digests(self) -> dict[str, str]:
        """Of every agent and reward function that bears on the rest of the run, by name."""
        return self._digests | dict(ChainMap(*(pool.digests for pool in self.learner.opponent_pools)))

    def run(self, folder: Path, signals: list[int]) -> Path:
        """Train until the end, a callback's stop or one of the `signals`. Return the leader's `folder`."""
        self._signals, self._advice, is_finished = signals, "", self.learner.steps >= self.config.total_steps
        notes = []
        if self.group.is_leader:
            notes = [f"To continue: {run_folder.how_to_resume(folder, self.config, self.trust_code)}"]
            self._advice = f"What was saved is unharmed. {notes[0]}"
            with reported_writes(self._advice):
                earlier = run_folder.rewind(folder, self.learner.steps)
                run_folder.prune_checkpoints(folder, self.config.checkpoints.keep)
                self._started = time.perf_counter() - (earlier[-1]["seconds"] if earlier else 0)
                if not is_finished:
                    self._tensorboard = run_folder.TensorBoardWriter(folder / run_folder.TENSORBOARD, earlier)
        run = Run(self.config, self.learner, Path(self.group.broadcast(str(folder))))
        if is_finished:
            return run.folder
        with torch_threads(self.config.threads), self._callbacks_running(run):
            try:
                with reported_memory(self.config):
                    self._loop(run)
            except KeyboardInterrupt:
                raise Interrupted(run.folder, signal.SIGINT, saved=False)._noting(notes) from None
            except WorkerLost as error:
                error.args = (f"{str(error).rstrip('.')}. {self._advice}".rstrip(),)
                raise
            if self._signal:
                raise Interrupted(run.folder, self._signal)._noting(notes)
        return run.folder

    def _evaluation_opponent(self, given: str | dict[str, float]) -> tuple[str, Agent]:
        """Load a named agent, an object or a population, and return it with its name in the metrics."""
        agent = load_for(self.learner.game, each_agent(given, self.config.agent_source), trust_code=self.trust_code)
        if isinstance(given, str):
            return given, agent
        return "{" + ", ".join(f"{name}: {weight:g}" for name, weight in given.items()) + "}", agent

    def _loop(self, run: Run) -> None:
        config, learner, group = self.config, self.learner, self.group
        saved_at, evaluated = learner.steps, False
        self._synchronise(run)
        while learner.steps < config.total_steps and not self._signal and not run.stopped:
            before, metrics, rating = learner.steps, self._update(), None
            if group.is_leader:
                self._check_finite(metrics)
                self._call("on_update", run, metrics)
                evaluated = run.stopped or self._is_due(config.evaluation.every_steps, before)
                rating = self._evaluate(run, metrics) if evaluated else None
                row = self._log(run, metrics)
            # The checkpoint comes last, so that whichever one survives has all its logs.
            if group.broadcast(rating is not None or self._is_due(config.checkpoints.every_steps, before)):
                saved_at = self._save(run, rating)
            if self.on_update:
                self.on_update(config, row)
            self._synchronise(run)
        rating = None
        if group.is_leader and run.stopped and not evaluated:  # The update's own row is already written.
            rating = self._evaluate(run, metrics := {})
            self._log(run, metrics)
        if saved_at != learner.steps or (run.stopped and not learner.steps):
            self._save(run, rating)
        if group.is_leader and run.stopped:
            with reported_writes(self._advice):
                run_folder.update_about(run.folder, stopped_at=learner.steps)
        self._synchronise(run)  # No worker returns before the run folder is whole.

    def _update(self) -> dict[str, float]:
        """Update the learner, and average each metric over the workers. Each also learns of the others' signals."""
        figures, signals = zip(*self.group.gather([as_numbers(self.learner.update()), self._signals[:1]]), strict=True)
        if not self._signals:
            self._signals += chain(*signals)
        names = dict.fromkeys(chain(*figures))
        return {name: sum(values := [each[name] for each in figures if name in each]) / len(values) for name in names}

    def _synchronise(self, run: Run) -> None:
        """Copy from the leader whether to stop, the network's buffers, and what a callback may have changed."""
        network, pool = self.learner.network, self.learner.pool
        opponents = None if pool.changes == self._changes_shared else pool.opponents
        trained, first = [each.requires_grad for each in network.parameters()], self._signals[0] if self._signals else 0
        run.stopped, self._signal, opponents, trained = self.group.broadcast([run.stopped, first, opponents, trained])
        weights = self.group.broadcast_tensors(network.state_dict())
        if not self.group.is_leader:
            network.load_state_dict(weights)
            for parameter, is_trained in zip(network.parameters(), trained, strict=True):
                parameter.requires_grad_(is_trained)
            if opponents:
                run.set_opponents(opponents)
        self._changes_shared = pool.changes

    def _is_due(self, every: int, steps_before: int) -> bool:
        steps = self.learner.steps
        return steps >= self.config.total_steps or steps // every > steps_before // every

    def _call(self, hook: str, *arguments: Any) -> None:
        for callback in self.callbacks:
            getattr(callback, hook)(*arguments)

    @contextmanager
    def _callbacks_running(self, run: Run) -> Iterator[None]:
        """Start the callbacks, and tell each one that has started of the end, even if another fails."""
        with ExitStack() as endings:
            for callback in self.callbacks:
                callback.on_start(run)
                endings.push(partial(_tell_end, callback, run))
            yield

    def _check_same_agents(self) -> None:
        # A script's code reaches a child process without its file, so only stored agents can be compared.
        first, *others = self.group.gather(self.digests)
        for rank, digests in enumerate(others, 1):
            if names := [name for name in first if first[name] != digests[name] and not import_paths_in(name)]:
                raise InputError(f"{names[0]!r} is another agent for worker {rank}: give every worker the same files")

    def _check_finite(self, metrics: Mapping[str, float]) -> None:
        """Stop before ruined weights are saved, where they would push out sound ones."""
        steps, losses = self.learner.steps, [value for name, value in metrics.items() if name.endswith("loss")]
        for agent in map(network_of, self._agents.values()):
            if not np.isfinite(losses).all() or not all(each.isfinite().all() for each in agent.network.parameters()):
                raise self.learner.not_finite()
            if not agent.logits(self._openings).amax(dim=1).abs().max() < _LARGEST_LOGIT:
                raise TrainingError(f"the network has diverged after {steps:,} steps: try a lower learning rate")

    def _evaluate(self, run: Run, metrics: dict[str, float]) -> float | None:
        """Evaluate the agent, add the figures to `metrics`, and return a rating by which to rank the checkpoint."""
        own, seed = self.config.evaluation, derive_seed(self.config.seed, "evaluation during training")
        honesty: Any = {"honesty": True, "leak_games": own.leak_games} if own.honesty else {}
        report = evaluate(
            self.learner.agent,
            [agent for _, agent in self._opponents],
            games=own.games,
            seed=seed,
            exploitability=own.exploitability,
            **honesty,
        )
        names, scores = [name for name, _ in self._opponents], [match.overall.score for match in report.matches]
        metrics |= _honesty_metrics(report, names)
        for name, score in zip(names, scores, strict=True):
            for prefix, value in zip(("score", "score_low", "score_high"), score, strict=True):
                metrics[f"{prefix}/{name}"] = value
        metrics |= report.grade.figures if report.grade else {}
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
                run_folder.plot_exploitability(run.folder)
        self._call("on_log", run, dict(row))
        return row

    def _save(self, run: Run, rating: float | None) -> int:
        """Write a checkpoint with every worker's state, and return its steps."""
        checkpoint, state = checkpoints.checkpoint_folder(run.folder, self.learner.steps), self._state(run)
        if self.group.is_leader:
            descriptions = self._descriptions()
            own = descriptions.pop("").model_copy(update={"rating": rating})
            files: dict[str, Any] = {f"{part}/{DESCRIPTION}": each for part, each in descriptions.items()}
            files |= {str(Path(part, WEIGHTS)): agent.network.state_dict() for part, agent in self._agents.items()}
            with reported_writes(self._advice):
                run_folder.sync_metrics(run.folder)
                checkpoints.write_checkpoint(checkpoint, own, {TRAINING_STATE: state} | files)
                run_folder.record_save(run.folder, self.learner.steps, self.digests)
                run_folder.prune_checkpoints(run.folder, self.config.checkpoints.keep)
            self._call("on_checkpoint", run, checkpoint)
        # A run that resumes from here must face any opponents that those callbacks have chosen.
        if self.group.broadcast(self.learner.pool.changes != self._changes_shared):
            state = self._state(run)
            if self.group.is_leader:
                with reported_writes(self._advice):
                    checkpoints.replace_tensors(checkpoint / TRAINING_STATE, state)
                    run_folder.record_save(run.folder, self.learner.steps, self.digests)
        return self.learner.steps

    def _state(self, run: Run) -> dict[str, Tensor]:
        self._synchronise(run)
        return joined_state(self.learner.state(), self.group)

    def _descriptions(self) -> dict[str, Description]:
        """Describe a checkpoint and each seat's part of it, by their folders within it."""
        steps, game = self.learner.steps, self.learner.game
        found = {"": Description(**game.as_json(), network=self.config.network, steps=steps, by_seat=True)}
        for part, agent in self._agents.items():
            own, moves_by = network_of(agent), agent.moves_by if isinstance(agent, TalkAgent) else None
            about: Any = {"steps": steps, "moves_by": moves_by, "mover_digest": self.digests.get(moves_by or "")}
            found[part] = Description(**own.trained_on.as_json(), network=own.settings, **about)
        return found

    def _restore(self, saved: Sequence[Path]) -> None:
        """Restore the leader from its disk, and the other workers from the leader."""
        try:
            state = self._load(saved[-1]) if saved else {}
        except InputError as error:
            way_out = f". To resume from {saved[-2].name}, move {saved[-1]} out of the run" if saved[1:] else ""
            raise InputError(f"{error}{way_out}") from error
        steps, state = self.group.broadcast(self.learner.steps), self.group.broadcast_tensors(state)
        averages = nn.ModuleList(agent.network for agent in self._agents.values())
        weights = self.group.broadcast_tensors(averages.state_dict() if state else {})
        if state and not self.group.is_leader:
            averages.load_state_dict(weights)
            self.learner.restore(steps, own_state(state, self.group))

    def _load(self, checkpoint: Path) -> dict[str, Tensor]:
        stored = {part: _matching(checkpoint / part, own) for part, own in self._descriptions().items()}
        for part, agent in self._agents.items():
            weights = checkpoint / part / WEIGHTS
            checkpoints.load_weights(agent.network, checkpoints.read_tensors(weights, stored[part]), weights)
        state = checkpoints.read_tensors(path := checkpoint / TRAINING_STATE, stored[""])
        try:
            self.learner.restore(stored[""].steps, own_state(state, self.group))
        except (RuntimeError, KeyError, ValueError) as error:
            raise InputError(f"{path} does not fit the run's config: {' '.join(str(error).split())[:300]}") from error
        for name in self.config.starting_agents:
            self._digests.pop(name, None)
        return state


def _matching(checkpoint: Path, own: Description) -> Description:
    """Read a checkpoint's description, and refuse one from another run."""
    description = checkpoints.read_description(checkpoint)
    theirs, ours = (each.model_dump(exclude={"network": {"material_prior"}}) for each in (description, own))
    if description.lookup_name == own.lookup_name:  # One from before an option existed does not name it.
        theirs["game_options"] = make_game(own.lookup_name, description.game_options).stored_option_values()
    for key in ("game", "env_version", "game_options", "network", "moves_by", "by_seat"):
        if theirs[key] != ours[key]:
            raise InputError(f"{checkpoint} is from another run: it differs from this one's config in its {key}")
    return description


def _honesty_metrics(report: Report, opponents: Sequence[str]) -> dict[str, float]:
    """Name each figure's mean as `honesty/SIDE/FIGURE/OPPONENT` or likewise under `leaks`."""
    return {
        f"{kind}/{side}/{name}/{opponent}": figure.mean
        for kind, by_match in (("honesty", report.honesty), ("leaks", report.leaks))
        for opponent, by_seat in zip(opponents, by_match, strict=False)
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
