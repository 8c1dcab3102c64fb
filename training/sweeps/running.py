"""Starting a sweep, and resuming one."""

import os
import signal
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ...agents.loading import load
from ...core.checks import tidy_name
from ...core.config_files import listed_overrides
from ...core.errors import InputError
from ...core.files import remove_partials, user_path
from ...core.outputs import check_output_folder
from ...core.user_code import import_path_of, refuse_code
from .. import run_folder
from ..config import Config, load_config
from ..config_v1 import with_released_keys
from ..distributed.launching import check_alone
from ..training_loop import Interrupted
from ..unread_settings import check_unread
from . import folders
from .comparing import compare_settings
from .isolated import train_isolated
from .local import train_here
from .plan import Plan
from .results import Sweep, check_results_files, saved_steps

Progress = Callable[[Path, int, int], None]  # A run, its steps so far, and its total.
# Takes the runs, `trust_code`, and whom to tell their steps. Returns the error of each run that failed.
TrainAll = Callable[[Mapping[Path, Config], bool, Callable[[Path, int], None]], dict[Path, str]]


def sweep(
    config: str | os.PathLike[str] | Mapping[str, Any],
    overrides: Iterable[str] = (),
    out: str | os.PathLike[str] | None = None,
    *,
    seeds: Iterable[int] = range(3),
    vary: Mapping[str, Sequence[Any]] | None = None,
    ray: bool | str = False,
    isolated: bool = False,
    trust_code: bool = False,
    on_progress: Progress | None = None,
) -> Sweep:
    """Train a config with every combination of some settings and seeds, and compare each setting with the first.

    A run that fails does not stop the others. Its error is in the result.

    Args:
        config: A shipped name, a YAML file or a mapping.
        overrides: `KEY=VALUE` strings for every run.
        out: A new or empty folder. By default, a new one under `runs`.
        seeds: Each setting is trained with all of them.
        vary: The values to try, by key. Keys are as in overrides.
        ray: True runs on the Ray that is already connected, or else on a local one. `"HOST:PORT"` uses a cluster.
        isolated: Train in another process, so that a run which is killed for its memory does not end this one. A script
            then needs `if __name__ == "__main__":`.
        trust_code: Needed for any import path, even a typed one, since runs start from their stored configs.
        on_progress: Called with a run's folder, its steps so far, and its total.

    Raises:
        Interrupted: Ctrl-C or SIGTERM stopped the sweep.
    """
    check_alone("a sweep")
    if isinstance(seeds, str) or not isinstance(seeds, Iterable):
        raise InputError(f"seeds must be a list of seeds, such as range(5), not {seeds!r}")
    if not isinstance(vary or {}, Mapping):
        raise InputError(f"vary must map keys to lists of values, such as {{'ppo.clip': [0.1, 0.2]}}, not {vary!r}")
    varied = {
        key: list(map(import_path_of, values)) if isinstance(values, list | tuple | range) else values
        for key, values in (vary or {}).items()
    }
    plan = Plan.parse({"seeds": list(seeds), "vary": varied}, "sweep")
    overrides = listed_overrides(overrides)
    _check_keys(overrides, plan.vary)
    folder = None if out is None else user_path(out)
    if folder is None:
        check_output_folder(run_folder.RUNS)
    else:
        folders.check_unused(folder)
    configs = [_checked_config(config, [*overrides, *each.overrides], trust_code) for each in plan.settings(Path())]
    _check_distinct(plan, configs)
    check_unread(config, [*overrides, *plan.settings(Path())[0].overrides], configs)
    with _trainer(ray, isolated) as train_all:
        name = "sweep" if isinstance(config, Mapping) else f"{Path(config).stem}-sweep"
        folder = folder or run_folder.claim_fresh(name)
        folder.mkdir(parents=True, exist_ok=True)
        with run_folder.locked(folder):
            folders.create(folder, plan, configs)
            return _finish(folder, plan, train_all, trust_code, on_progress)


def resume_sweep(
    folder: str | os.PathLike[str],
    *,
    ray: bool | str = False,
    isolated: bool = False,
    trust_code: bool = False,
    on_progress: Progress | None = None,
) -> Sweep:
    """Continue every unfinished run of a sweep from its latest checkpoint. It does not matter where they ran before.

    Args:
        folder: The sweep's folder.
        ray: True runs on the Ray that is already connected, or else on a local one. `"HOST:PORT"` uses a cluster.
        isolated: Train in another process, as in `sweep`.
        trust_code: Needed for any import path in the runs' configs.
        on_progress: Called with a run's folder, its steps so far, and its total.
    """
    check_alone("a sweep")
    folder = user_path(folder)
    plan = Plan.read(folder)
    check_results_files(folder)
    with run_folder.locked(folder), _trainer(ray, isolated) as train_all:
        remove_partials(folder / "results.json", folder / "results.csv")
        return _finish(folder, plan, train_all, trust_code, on_progress)


def _check_keys(overrides: list[str], varied: Iterable[str]) -> None:
    """Refuse, however it is spelled, a key whose value another would replace."""
    if any(tidy_name(override.partition("=")[0]) == "seed" for override in overrides):
        raise InputError("a sweep sets each run's seed: list them with --seeds")
    spellings: dict[str, str] = {}
    for key in varied:
        [setting] = with_released_keys({".".join(map(tidy_name, key.split("."))): None})
        if setting == "seed":
            raise InputError("seed cannot be varied like a setting: list the seeds")
        if spellings.setdefault(setting, key) != key:
            raise InputError(f"{spellings[setting]} and {key} are one setting: give all of its values under one key")


def _check_distinct(plan: Plan, configs: list[Config]) -> None:
    """Refuse settings that come to the same, as when a whole section replaces a key that is varied before it."""
    seen: dict[str, list[str]] = {}
    for setting, config in zip(plan.settings(Path()), configs, strict=True):
        if (first := seen.setdefault(config.as_yaml(), setting.overrides)) != setting.overrides:
            raise InputError(f"{' '.join(first)} and {' '.join(setting.overrides)} give the same config: keep one")


def _checked_config(source: Any, overrides: list[str], trust_code: bool) -> Config:
    """A mistake in the last setting should not wait for all the others to be trained."""
    config = load_config(source, overrides, trust_code)
    if not trust_code:
        # Having typed them is not enough here, since every run is started from its stored config.
        refuse_code(config.named_code, "the sweep's config")
    config.check_new_run()
    for name in config.named_agents:
        load(name, config.game, game_options=config.game_options, trust_code=trust_code)
    return config


def _finish(folder: Path, plan: Plan, train_all: TrainAll, trust_code: bool, on_progress: Progress | None) -> Sweep:
    unfinished, show = {}, on_progress or (lambda run, steps, total: None)
    try:
        configs, errors = folders.read_configs(folder, plan, trust_code)
        for run, config in configs.items():
            try:
                steps = saved_steps(run)
                due = steps if run_folder.stopped_at(run) == steps else config.total_steps
            except (InputError, OSError) as error:
                errors[run] = str(error)
                continue
            show(run, steps, due)
            if steps < due:
                unfinished[run] = config
        errors |= train_all(unfinished, trust_code, lambda run, steps: show(run, steps, unfinished[run].total_steps))
        result = Sweep.read(folder, plan, errors)
        result.write()  # Now, so that a fault in the games that follow loses nothing.
        comparisons, unplayable = compare_settings(result.settings, configs, trust_code)
        result = replace(Sweep.read(folder, plan, errors | unplayable), comparisons=comparisons)
    except KeyboardInterrupt as stop:
        raise Interrupted(folder, getattr(stop, "signal_number", signal.SIGINT)) from None
    result.write()
    return result


@contextmanager
def _trainer(ray: bool | str, isolated: bool) -> Iterator[TrainAll]:
    if ray is False:
        yield train_isolated if isolated else train_here
        return
    from ...core.ray_workers import ray_workers
    from .remote import train_on

    with ray_workers(ray) as workers:
        yield partial(train_on, workers)
