"""Starting a run, and resuming one."""

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ..agents import checkpoints
from ..agents.rosters import agent_path
from ..core.concurrency import deferred_signals
from ..core.config_files import Overrides, listed_overrides
from ..core.console import say
from ..core.errors import InputError
from ..core.files import user_path
from ..core.progress import ProgressDisplay
from ..core.user_code import refuse_code
from ..evaluation.grades import FIGURES
from . import run_folder
from .callbacks import Callback
from .config import Config, as_trained, check_range, load_config, read_without_code
from .distributed import check_workers, follow, is_launched_follower, leading
from .python_values import settings_with_objects
from .training_loop import Listener, TrainingLoop, reported_writes
from .unread_settings import check_unread

# Anything else would change what the saved state means.
CHANGEABLE_ON_RESUME = ("total_steps", "device", "threads", "evaluation", "checkpoints", "callbacks")


def train(
    config: Config | str | os.PathLike[str] | Mapping[str, Any],
    overrides: Overrides = (),
    out: str | os.PathLike[str] | None = None,
    *,
    trust_code: bool = False,
    on_update: Listener | None = None,
    callbacks: Callback | Iterable[Callback] = (),
    progress: bool | None = None,
) -> Path:
    """Start a new run, train it to its end, and return its folder.

    `opponents` and `evaluation.against` take anything that `load` takes. An object is stored only by its name, as
    `NAME (object)`, so `resume` needs it again.

    Args:
        config: A shipped name, a YAML file, a mapping or a `Config`.
        overrides: A dict such as `{"ppo.clip": 0.1}`, or `KEY=VALUE` strings such as `"ppo.clip=0.1"`.
        out: A new or empty folder. By default, a new one under `runs`.
        trust_code: Allow what can run code as it loads: Stable-Baselines3 zips, and import paths that are stored in a
            config or a checkpoint.
        on_update: Called with the config and each row of metrics.
        callbacks: They are called after the config's own.
        progress: Whether to show a bar and each evaluation. By default, only in a notebook or at an interactive prompt.

    Raises:
        Interrupted: Ctrl-C or SIGTERM stopped the run.
        TrainingError: The run cannot go on, as after a loss that is not finite, a full disk or a lost worker.
    """
    name = Path(config).stem if isinstance(config, str | os.PathLike) else None
    overrides = listed_overrides(overrides)
    config = load_config(config, overrides, trust_code)
    config.check_new_run(takes_objects=True)
    check_unread([config], has_callbacks=bool(callbacks))
    check_workers(config)
    if is_launched_follower():
        return follow(config, overrides, trust_code)
    folder = run_folder.checked_out(out, run_folder.check_unused)
    with ProgressDisplay(progress, "steps") as display, leading(config, trust_code) as group:
        # Built first, so that a mistake in the config leaves no folder behind.
        loop = TrainingLoop(config, trust_code, group, showing(display, on_update), callbacks)
        folder = run_folder.claim(folder, name or config.game)
        with run_folder.locked(folder), deferred_signals() as signals:
            run_folder.check_unused(folder)
            with reported_writes("No run was started"):
                run_folder.create(folder, config, loop.digests)
            return loop.run(folder, signals)


def resume(
    folder: str | os.PathLike[str],
    overrides: Overrides = (),
    *,
    trust_code: bool = False,
    on_update: Listener | None = None,
    callbacks: Callback | Iterable[Callback] = (),
    same_agents: bool = False,
    progress: bool | None = None,
) -> Path:
    """Continue a run from its latest checkpoint, and return its folder.

    Args:
        folder: The run folder.
        overrides: As in `train`. They may change `total_steps`, `device`, `threads`, `evaluation`, `checkpoints` or
            `callbacks`. A larger `total_steps` extends the run. Each setting that held an agent object must be given
            again, as it was.
        trust_code: Allow what can run code as it loads: Stable-Baselines3 zips, and import paths that are stored in a
            config or a checkpoint.
        on_update: Called with the config and each row of metrics.
        callbacks: Those that were given in Python are not stored, so give them again.
        same_agents: Say that the agent objects which are given again are unchanged, since that cannot be checked.
        progress: As in `train`.

    Raises:
        Interrupted: Ctrl-C or SIGTERM stopped the run.
        TrainingError: The run cannot go on.
    """
    folder = user_path(folder)
    overrides = listed_overrides(overrides)
    if is_launched_follower():
        return follow(None, overrides, trust_code)
    run_folder.check_is_run(folder)
    with run_folder.locked(folder), ExitStack() as endings:
        path = folder / run_folder.CONFIG
        if not trust_code:
            _ask_for_trust_in_agents(path)
        trained = as_trained(load_config(path, trust_code=trust_code), path)
        stored = trained.as_stored()
        config = load_config(stored, overrides)
        changed = _checked_changes(stored, config, same_agents)
        if changed:
            config.check_storable()
        if not (found := checkpoints.list_checkpoints(folder)):
            check_range(stored)
        check_workers(config)
        display = endings.enter_context(ProgressDisplay(progress, "steps"))
        group = endings.enter_context(leading(config, trust_code))
        loop = TrainingLoop(config, trust_code, group, showing(display, on_update), callbacks, found)
        if changed and loop.learner.steps >= config.total_steps:
            config = _changed_without_training(trained, config, loop.learner.steps)
        if loop.learner.steps < config.total_steps and (name := run_folder.changed_agent(folder, loop.digests)):
            kind = "reward function" if name in config.named_rewards else "agent"
            raise InputError(
                f"{name!r} is not the {kind} that this run had: it has changed since, or the run was started in "
                "another working folder. Put it back, or to go on with this one, remove its entry from agents in "
                f"{folder / run_folder.ABOUT}"
            )
        for name in loop.digests.keys() - run_folder.recorded_agents(folder).keys():
            if file := agent_path(name)[0]:
                say(f"The run has no record of {name}, which from now on is {os.path.abspath(file)}", errors=True)
        with deferred_signals() as signals:
            with reported_writes("The run is as it was"):
                run_folder.protect_metrics(folder, trained)
                if config.as_stored() != stored:
                    run_folder.write_config(folder, config)
            return loop.run(folder, signals)


def showing(display: ProgressDisplay, then: Listener | None) -> Listener:
    """Return a listener that shows a run's steps and a line for each evaluation, and `then` calls another."""

    def show(config: Config, row: dict[str, Any]) -> None:
        figures = [f"{value:.3f} against {key[6:]}" for key, value in row.items() if key.startswith("score/")]
        figures += [f"{label.lower()} {row[key]:z.3f}" for key, label in FIGURES.items() if key in row]
        seat = f" as {config.seat}" * (config.seat != "both")
        if figures:
            display.say(f"{row['steps']:>12,} steps{seat}: {', '.join(figures)}")
        display.update(config.game + seat, row["steps"], config.total_steps)
        if then:
            then(config, row)

    return show


def _checked_changes(stored: dict[str, Any], config: Config, same_agents: bool) -> list[str]:
    """List the keys that resuming would change. Refuse whatever could make it another experiment."""
    config.check_objects()
    held, wanted = settings_with_objects(stored), config.as_stored()
    changed = [key for key, value in wanted.items() if value != stored.get(key)]
    # The games in progress know their opponents by position.
    if list(config.opponents.items()) != list(stored["opponents"].items()):
        raise InputError(
            f"opponents cannot change on resuming, nor can their order: the run has {stored['opponents']}, "
            f"not {config.opponents}"
        )
    if fixed := [key for key in changed if key not in CHANGEABLE_ON_RESUME]:
        raise InputError(f"{fixed[0]} cannot change on resuming. These can: {', '.join(CHANGEABLE_ON_RESUME)}")
    if not same_agents and (unproven := [name for name in config._objects if repr(name) in str(held)]):
        raise InputError(
            f"a change in {', '.join(unproven)} could go unnoticed, so the run goes on only if you say that there was "
            "none: add same_agents=True"
        )
    return changed


def _ask_for_trust_in_agents(path: Path) -> None:
    """Refuse agents that run the user's code, and say what consent to them covers."""
    names = read_without_code(path).named_agents
    try:
        refuse_code(names, str(path))
    except InputError as error:
        raise InputError(
            f"{error}. With that you also say that what it reads, such as its weights, is as it was in this run"
        ) from None


def _changed_without_training(stored: Config, wanted: Config, steps: int) -> Config:
    """Keep only a change to pruning, and refuse any other, since no step is left for it to act on."""
    pruned = stored.checkpoints.model_copy(update={"keep": wanted.checkpoints.keep})
    result = stored.model_copy(update={"checkpoints": pruned})
    for key in ("total_steps", "evaluation", "checkpoints", "callbacks"):
        if wanted.as_stored()[key] != result.as_stored()[key]:
            change = f"total_steps={wanted.total_steps}" if key == "total_steps" else f"the change to {key}"
            raise InputError(
                f"the run has already taken {steps:,} steps, so {change} cannot act. "
                "To extend it, give a larger total_steps"
            )
    return result
