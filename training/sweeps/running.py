"""Starting a sweep and resuming one: checking its settings, making its run folders, and reading them again."""

import os
import shlex
import shutil
import signal
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from ...adapters.workers import Workers, open_workers
from ...agents.loading import load
from ...agents.rosters import digest_of
from ...core.config_files import Overrides, listed_overrides
from ...core.errors import InputError, advice, tidy_name
from ...core.files import (
    check_output_folder,
    contents,
    partial_path,
    partial_paths,
    remove_partials,
    sync,
    sync_folder,
    user_path,
    writing,
)
from ...core.progress import ProgressDisplay
from ...core.user_code import import_path_of, refuse_code
from ...evaluation.seed_sets import SavedRun
from .. import run_folder
from ..config import Config, as_trained, load_config, read_without_code
from ..distributed import check_alone
from ..python_values import plain
from ..trainer import CHANGEABLE_ON_RESUME
from ..training_loop import Interrupted
from ..unread_settings import check_unread
from .jobs import ChildProcess, Progress, train_all
from .plan import PLAN, Plan, Setting
from .results import CSV, JSON, Sweep, check_results_files, write_results


def sweep(
    config: str | os.PathLike[str] | Mapping[str, Any],
    overrides: Overrides = (),
    out: str | os.PathLike[str] | None = None,
    *,
    seeds: Iterable[int] = range(3),
    vary: Mapping[str, Sequence[Any]] | None = None,
    ray: bool | str = False,
    isolated: bool = False,
    trust_code: bool = False,
    on_progress: Progress | None = None,
    progress: bool | None = None,
) -> Sweep:
    """Train a config with every combination of some settings and seeds, and compare each setting with the first.

    A run that fails does not stop the others. Its error is in the result.

    Args:
        config: A shipped name, a YAML file or a mapping.
        overrides: For every run: a dict such as `{"ppo.clip": 0.1}`, or `KEY=VALUE` strings.
        out: A new or empty folder. By default, a new one under `runs`.
        seeds: Each setting is trained with all of them.
        vary: The values to try, by key. Keys are as in overrides.
        ray: True runs on the Ray that is already connected, or else on a local one. `"HOST:PORT"` uses a cluster.
        isolated: Train in another process, so that a run which is killed for its memory does not end this one. A script
            then needs `if __name__ == "__main__":`.
        trust_code: Needed for any import path, even a typed one, since runs start from their stored configs.
        on_progress: Called with a run's folder, its steps so far, and its total.
        progress: Whether to show a bar. By default, in a notebook and at an interactive prompt.

    Raises:
        Interrupted: Ctrl-C or SIGTERM stopped the sweep.
    """
    check_alone("a sweep")
    if isinstance(seeds, str) or not isinstance(seeds, Iterable):
        raise InputError(f"seeds must be a list of seeds, such as range(5), not {seeds!r}")
    if not isinstance(vary or {}, Mapping):
        raise InputError(f"vary must map keys to lists of values, such as {{'ppo.clip': [0.1, 0.2]}}, not {vary!r}")
    varied = {
        key: list(map(import_path_of, values)) if isinstance(values, list) else values
        for key, values in plain(vary or {}).items()
    }
    plan = Plan.parse({"seeds": list(seeds), "vary": varied}, "sweep")
    overrides = listed_overrides(overrides)
    _check_keys(overrides, plan.vary)
    folder = run_folder.checked_out(out, _check_unused)
    choices = [setting.overrides for setting in plan.settings(Path())]
    configs = [_checked_config(config, [*overrides, *choice], trust_code) for choice in choices]
    _check_distinct(choices, configs)
    check_unread(configs)
    with _showing(progress, on_progress) as show, _pool(ray, isolated) as workers:
        name = "sweep" if isinstance(config, Mapping) else f"{Path(config).stem}-sweep"
        folder = run_folder.claim(folder, name)
        with run_folder.locked(folder):
            runs = _create(folder, plan, configs)
            with _stopping(folder):
                for run, own in runs.items():
                    show(run, 0, own.total_steps)
                return write_results(folder, plan, train_all(workers, runs, trust_code, show), trust_code)


def resume_sweep(
    folder: str | os.PathLike[str],
    *,
    ray: bool | str = False,
    isolated: bool = False,
    trust_code: bool = False,
    on_progress: Progress | None = None,
    progress: bool | None = None,
) -> Sweep:
    """Continue every unfinished run of a sweep from its latest checkpoint. It does not matter where they ran before.

    Args:
        folder: The sweep's folder.
        ray: True runs on the Ray that is already connected, or else on a local one. `"HOST:PORT"` uses a cluster.
        isolated: Train in another process, as in `sweep`.
        trust_code: Needed for any import path in the runs' configs.
        on_progress: Called with a run's folder, its steps so far, and its total.
        progress: Whether to show a bar. By default, in a notebook and at an interactive prompt.
    """
    check_alone("a sweep")
    folder = user_path(folder)
    plan = Plan.read(folder)
    check_results_files(folder)
    unfinished, errors = {}, dict[Path, str]()
    with (
        _showing(progress, on_progress) as show,
        run_folder.locked(folder),
        _pool(ray, isolated) as workers,
        _stopping(folder),
    ):
        remove_partials(folder / JSON, folder / CSV)
        for setting in plan.settings(folder):
            for run, config in _read_runs(setting, errors, trust_code):
                show(run.folder, run.steps, min(run.steps, config.total_steps) if run.finished else config.total_steps)
                if not run.finished:
                    unfinished[run.folder] = config
        return write_results(folder, plan, errors | train_all(workers, unfinished, trust_code, show), trust_code)


@contextmanager
def _showing(wanted: bool | None, on_progress: Progress | None) -> Iterator[Progress]:
    """Show one bar for the steps of all the runs, and pass each report on."""
    runs: dict[Path, tuple[int, int]] = {}

    def show(run: Path, steps: int, total: int) -> None:
        if steps >= total and run in runs and runs[run][0] < total:
            display.say(f"Finished {run}")
        runs[run] = min(steps, total), total
        finished = sum(done == due for done, due in runs.values())
        display.update(f"{finished} of {len(runs)} runs", *map(sum, zip(*runs.values(), strict=True)))
        if on_progress:
            on_progress(run, steps, total)

    with ProgressDisplay(wanted, "steps") as display:
        yield show


def report_command(folder: Path, runs: Iterable[Path]) -> str:
    """Return the command that reports on a sweep, with `--trust-code` if its runs need that."""
    trust_code = False
    for run in runs:
        with suppress(InputError):
            trust_code |= read_without_code(run / run_folder.CONFIG).plays_with_own_code
    return shlex.join(["dasolus", "report", str(folder), *["--trust-code"] * trust_code])


def _pool(ray: bool | str, isolated: bool) -> AbstractContextManager[Workers]:
    return nullcontext(ChildProcess()) if isolated and ray is False else open_workers(ray)


def _check_keys(overrides: list[str], varied: Iterable[str]) -> None:
    """Refuse, however it is spelled, a key whose value another would replace."""
    if any(tidy_name(override.partition("=")[0]) == "seed" for override in overrides):
        raise InputError(f"a sweep sets each run's seed: list them with {advice('seeds=', '--seeds')}")
    spellings: dict[str, str] = {}
    for key in varied:
        setting = ".".join(map(tidy_name, key.split(".")))
        if setting == "seed":
            raise InputError(f"seed cannot be varied like a setting: list the seeds with {advice('seeds=', '--seeds')}")
        if spellings.setdefault(setting, key) != key:
            raise InputError(f"{spellings[setting]} and {key} are one setting: give all of its values under one key")


def _check_distinct(choices: list[list[str]], configs: list[Config]) -> None:
    """Refuse settings that come to the same, as when a whole section replaces a key that is varied before it."""
    seen: dict[str, list[str]] = {}
    for choice, config in zip(choices, configs, strict=True):
        if (first := seen.setdefault(config.as_yaml(), choice)) != choice:
            raise InputError(f"{' '.join(first)} and {' '.join(choice)} give the same config: keep one")


def _checked_config(source: Any, overrides: list[str], trust_code: bool) -> Config:
    """Load a setting's config and its agents, so that a mistake shows before any run is trained."""
    config = load_config(source, overrides, trust_code)
    if not trust_code:
        # Having typed them is not enough here, since every run is started from its stored config.
        refuse_code(config.named_code, "the sweep's config")
    config.check_new_run()
    for name in config.named_agents:
        load(name, config.game, game_options=config.game_options, trust_code=trust_code)
    return config


def _check_unused(folder: Path) -> None:
    check_output_folder(folder)
    elsewhere = run_folder.another_out()
    if (folder / PLAN).exists():
        how = advice("resume_sweep", "--resume")
        raise InputError(f"{folder} already holds a sweep: continue it with {how}, or {elsewhere}")
    ours = {folder, folder / run_folder.LOCK}
    if drafts := partial_paths(folder / PLAN):  # A sweep was stopped within `_create`, before any run began.
        ours |= {*drafts, *folder.glob("[0-9]*_*/")}
        for run in [*folder.glob("seed_*/"), *folder.glob("*/seed_*/")]:
            ours |= {run, run / run_folder.CONFIG, run / run_folder.ABOUT, *run_folder.unfinished_files(run)}
    if any(set(contents(each)) - ours for each in ours if each.is_dir()):
        raise InputError(f"{folder} exists and is not an empty folder: {elsewhere}")


def _create(folder: Path, plan: Plan, configs: Sequence[Config]) -> dict[Path, Config]:
    """Make the runs, and return their configs. The sweep exists once the plan's draft is renamed."""
    _check_unused(folder)
    for abandoned in filter(Path.is_dir, contents(folder)):
        shutil.rmtree(abandoned)
    remove_partials(folder / PLAN)
    digests = {name: digest_of(name) for name in {name for config in configs for name in config.named_agents}}
    runs, draft = {}, partial_path(folder / PLAN)
    with writing(folder / PLAN):
        draft.write_text(plan.as_text(), encoding="utf-8")
        sync(draft)
    for setting, config in zip(plan.settings(folder), configs, strict=True):
        for seed, run in setting.runs.items():
            runs[run] = _create_run(run, config, seed, {name: digests[name] for name in config.named_agents})
    draft.rename(folder / PLAN)
    sync_folder(folder)
    return runs


def _create_run(run: Path, config: Config, seed: int, digests: Mapping[str, str]) -> Config:
    run.mkdir(parents=True, exist_ok=True)
    run_folder.create(run, config := config.model_copy(update={"seed": seed}), digests)
    return config


@contextmanager
def _stopping(folder: Path) -> Iterator[None]:
    """Make Ctrl-C and SIGTERM name the sweep's folder, and not a run's."""
    try:
        yield
    except KeyboardInterrupt as stop:
        raise Interrupted(folder, getattr(stop, "signal_number", signal.SIGINT)) from None


def _read_runs(setting: Setting, errors: dict[Path, str], trust_code: bool) -> list[tuple[SavedRun, Config]]:
    """Read a setting's runs, and add the damaged ones to `errors`. A deleted one is made again from another seed's."""
    configs, sound = dict[Path, Config](), dict[Path, SavedRun]()
    deleted = [run for run in setting.runs.values() if _is_deleted(run)]
    for seed, run in sorted(setting.runs.items(), key=lambda item: item[1] in deleted):
        try:
            if run in deleted and (other := next(iter(configs), None)):
                config = as_trained(configs[other], other / run_folder.CONFIG)
                _create_run(run, config, seed, run_folder.recorded_agents(other))
            configs[run] = _config_of(run, setting, seed, trust_code)
            sound[run] = SavedRun.read(run, trust_code)
        except (InputError, OSError) as error:
            errors[run] = str(error)
        if run in configs and not trust_code:
            refuse_code(configs[run].named_code, str(run / run_folder.CONFIG))
    return [(sound[run], configs[run]) for run in setting.runs.values() if run in sound]


def _is_deleted(run: Path) -> bool:
    return not run.exists() or (run.is_dir() and set(contents(run)) <= {run / run_folder.LOCK})


def _config_of(run: Path, setting: Setting, seed: int, trust_code: bool) -> Config:
    """Read a run's config, and refuse one that is not of this setting and seed."""
    if not (run / run_folder.ABOUT).is_file():
        raise InputError(f"{run / run_folder.ABOUT} is missing: delete the folder to have that seed trained")
    run_folder.check_is_run(run)
    config = read_without_code(run / run_folder.CONFIG, trust_code=trust_code)
    if config.seed != seed:
        raise InputError(f"it holds a run of seed {config.seed}, not {seed}: delete it to have that seed trained")
    # Laid over the stored options, the run's own scenario would replace those that were given beside it.
    own = f'game_options.scenario="{config.make_game().scenario}"'
    wanted = read_without_code(run / run_folder.CONFIG, [each for each in setting.overrides if each != own]).as_stored()
    # Resuming may extend a run or change some keys, and only its code could read a user's section.
    free = *CHANGEABLE_ON_RESUME, *(config.model_extra or ())
    for key, value in config.as_stored().items():
        if value < wanted[key] if key == "total_steps" else key not in free and value != wanted[key]:
            raise InputError(f"it holds a run with another {key} than this setting's: delete it to have that trained")
    return config
