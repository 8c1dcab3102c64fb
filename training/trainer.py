"""Starting a run, and resuming one."""

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ..agents import checkpoints
from ..agents.rosters import agent_path
from ..core.concurrency import deferred_signals
from ..core.config_files import listed_overrides
from ..core.console import say
from ..core.errors import InputError
from ..core.files import check_output_folder, user_path
from ..core.user_code import refuse_code
from . import run_folder
from .callbacks import Callback
from .config import Config, as_trained, check_range, load_config, read_without_code
from .distributed import check_workers, follow, is_launched_follower, leading
from .training_loop import Listener, TrainingLoop, reported_writes
from .unread_settings import check_unread

# Anything else would change what the saved state means.
CHANGEABLE_ON_RESUME = ("total_steps", "device", "threads", "evaluation", "checkpoints", "callbacks")


def train(
    config: Config | str | os.PathLike[str] | Mapping[str, Any],
    overrides: Iterable[str] = (),
    out: str | os.PathLike[str] | None = None,
    *,
    trust_code: bool = False,
    on_update: Listener | None = None,
    callbacks: Callback | Iterable[Callback] = (),
) -> Path:
    """Start a new run, train it to its end, and return its folder.

    Args:
        config: A shipped name, a YAML file, a mapping or a `Config`.
        overrides: `KEY=VALUE` strings, such as `"ppo.clip=0.1"`.
        out: A new or empty folder. By default, a new one under `runs`.
        trust_code: Allow what can run code as it loads: Stable-Baselines3 zips, and import paths that are stored in a
            config or a checkpoint.
        on_update: Called with the config and each row of metrics.
        callbacks: They are called after the config's own.

    Raises:
        Interrupted: Ctrl-C or SIGTERM stopped the run.
        TrainingError: The run cannot go on, as after a loss that is not finite, a full disk or a lost worker.
    """
    name = Path(config).stem if isinstance(config, str | os.PathLike) else None
    overrides = listed_overrides(overrides)
    config = load_config(config, overrides, trust_code)
    config.check_new_run()
    check_unread([config], has_callbacks=bool(callbacks))
    check_workers(config)
    if is_launched_follower():
        return follow(config, overrides, trust_code)
    folder = None if out is None else user_path(out)
    if folder is None:
        check_output_folder(run_folder.RUNS)
    else:
        run_folder.check_unused(folder)
    with leading(config, trust_code) as group:
        # Built first, so that a mistake in the config leaves no folder behind.
        loop = TrainingLoop(config, trust_code, group, on_update, callbacks)
        folder = folder or run_folder.claim_fresh(name or config.game)
        folder.mkdir(parents=True, exist_ok=True)
        with run_folder.locked(folder), deferred_signals() as signals:
            run_folder.check_unused(folder)
            with reported_writes("No run was started"):
                run_folder.create(folder, config, loop.digests)
            return loop.run(folder, signals)


def resume(
    folder: str | os.PathLike[str],
    overrides: Iterable[str] = (),
    *,
    trust_code: bool = False,
    on_update: Listener | None = None,
    callbacks: Callback | Iterable[Callback] = (),
) -> Path:
    """Continue a run from its latest checkpoint, and return its folder.

    Args:
        folder: The run folder.
        overrides: `KEY=VALUE` strings for `total_steps`, `device`, `threads`, `evaluation`, `checkpoints` or
            `callbacks`. A larger `total_steps` extends the run.
        trust_code: Allow what can run code as it loads: Stable-Baselines3 zips, and import paths that are stored in a
            config or a checkpoint.
        on_update: Called with the config and each row of metrics.
        callbacks: Those that were given in Python are not stored, so give them again.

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
        changed = [key for key, value in config.as_stored().items() if value != stored.get(key)]
        if fixed := [key for key in changed if key not in CHANGEABLE_ON_RESUME]:
            raise InputError(f"{fixed[0]} cannot change on resuming. These can: {', '.join(CHANGEABLE_ON_RESUME)}")
        if changed:
            config.check_storable()
        if not (found := checkpoints.list_checkpoints(folder)):
            check_range(stored)
        check_workers(config)
        group = endings.enter_context(leading(config, trust_code))
        loop = TrainingLoop(config, trust_code, group, on_update, callbacks, found)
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
