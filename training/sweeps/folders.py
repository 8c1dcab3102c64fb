"""Making a sweep's run folders, and reading them again."""

import shlex
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ...agents.identity import digest_of
from ...core.errors import InputError
from ...core.files import partial_path, partial_paths, remove_partials, sync, sync_folder, writing
from ...core.outputs import check_output_folder, contents
from ...core.user_code import refuse_code
from .. import run_folder
from ..config import Config, read_without_code
from ..config_v1 import as_trained
from ..trainer import CHANGEABLE_ON_RESUME
from .plan import PLAN, Plan, Setting


def check_unused(folder: Path) -> None:
    """What a sweep left when it was killed within `create` is no obstacle."""
    check_output_folder(folder)
    if (folder / PLAN).exists():
        raise InputError(f"{folder} already holds a sweep: continue it with --resume, or choose another --out")
    runs = set(_unstarted_runs(folder))
    settings = {run.parent for run in runs}
    ours = {folder / run_folder.LOCK, *partial_paths(folder / PLAN), *settings, *runs}
    for run in runs:
        ours |= {run / run_folder.CONFIG, run / run_folder.ABOUT, *run_folder.unfinished_files(run)}
    if any(set(contents(each)) - ours for each in {folder, *settings, *runs} if each.exists()):
        raise InputError(f"{folder} exists and is not an empty folder: choose another --out")


def create(folder: Path, plan: Plan, configs: Sequence[Config]) -> None:
    """The plan's unfinished file shows which folders are ours, and its renaming makes them a sweep."""
    check_unused(folder)
    digests = {name: digest_of(name) for name in {name for config in configs for name in config.named_agents}}
    _remove(folder, _unstarted_runs(folder))
    remove_partials(folder / PLAN)
    partial = partial_path(folder / PLAN)
    try:
        with writing(folder / PLAN):
            partial.write_text(plan.as_text(), encoding="utf-8")
            sync(partial)
            for setting, config in zip(plan.settings(folder), configs, strict=True):
                for seed, run in setting.runs.items():
                    _create_run(run, config, seed, {name: digests[name] for name in config.named_agents})
    except BaseException:
        _remove(folder, plan.runs(folder))
        partial.unlink(missing_ok=True)  # Last, in case this too is interrupted.
        raise
    partial.replace(folder / PLAN)
    sync_folder(folder)


def read_configs(folder: Path, plan: Plan, trust_code: bool) -> tuple[dict[Path, Config], dict[Path, str]]:
    """Each sound run's config, and each other's error. A deleted run is made again, from another seed's config."""
    configs, errors = dict[Path, Config](), {}
    for setting in plan.settings(folder):
        sound = None
        for seed, run in sorted(setting.runs.items(), key=lambda item: _is_deleted(item[1])):
            try:
                if sound is not None and _is_deleted(run):
                    config = as_trained(configs[sound], sound / run_folder.CONFIG)
                    _create_run(run, config, seed, run_folder.recorded_agents(sound))
                configs[run] = _read_config(run, setting, seed)
            except (InputError, OSError) as error:
                errors[run] = str(error)
                continue
            if not trust_code:
                refuse_code(configs[run].named_code, str(run / run_folder.CONFIG))
            sound = sound or run
    return {run: configs[run] for run in plan.runs(folder) if run in configs}, errors


def report_command(folder: Path, runs: Iterable[Path]) -> str:
    trust_code = False
    for run in runs:
        with suppress(InputError):
            trust_code |= read_without_code(run / run_folder.CONFIG).plays_with_own_code
    return shlex.join(["dasolus", "report", str(folder), *["--trust-code"] * trust_code])


def _create_run(run: Path, config: Config, seed: int, digests: Mapping[str, str]) -> None:
    run.mkdir(parents=True, exist_ok=True)
    run_folder.create(run, config.model_copy(update={"seed": seed}), digests)


def _read_config(run: Path, setting: Setting, seed: int) -> Config:
    if not (run / run_folder.ABOUT).is_file():
        raise InputError(f"{run / run_folder.ABOUT} is missing: delete the folder to have that seed trained")
    run_folder.check_is_run(run)
    config = read_without_code(run / run_folder.CONFIG)
    if config.seed != seed:
        raise InputError(f"it holds a run of seed {config.seed}, not {seed}: delete it to have that seed trained")
    _check_setting(run / run_folder.CONFIG, config, setting)
    return config


def _is_deleted(run: Path) -> bool:
    return not run.exists() or (run.is_dir() and set(contents(run)) <= {run / run_folder.LOCK})


def _check_setting(path: Path, config: Config, setting: Setting) -> None:
    """Resuming may extend a run or change some keys, and only its code could read a user's section."""
    wanted = read_without_code(path, setting.overrides).as_stored()
    free = *CHANGEABLE_ON_RESUME, *(config.model_extra or ())
    for key, value in config.as_stored().items():
        if value < wanted[key] if key == "total_steps" else key not in free and value != wanted[key]:
            raise InputError(f"it holds a run with another {key} than this setting's: delete it to have that trained")


def _unstarted_runs(folder: Path) -> list[Path]:
    runs = []
    for path in partial_paths(folder / PLAN):
        with suppress(InputError):  # No run is made until the file is whole.
            runs += Plan.read_file(path).runs(folder)
    return runs


def _remove(folder: Path, runs: Iterable[Path]) -> None:
    for top in {folder / run.relative_to(folder).parts[0] for run in runs}:
        if top.exists():
            shutil.rmtree(top)
