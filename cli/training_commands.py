"""The commands that train, and that report on runs."""

import os
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from ..core.console import say
from .arguments import (
    Against,
    GameName,
    GameOptions,
    Json,
    Overrides,
    Ray,
    RayAddress,
    SameAgents,
    TrustCode,
    count_option,
    opponent_names,
    parse_options,
    ray_target,
)
from .evaluation_commands import evaluate
from .output import as_json, show_table

_DEMO_CONFIGS = {"das": "das_demo", "dubh_solus": "dubh_solus_demo"}
_TO_START_FROM = ("dubh_solus", "das", "dubh_solus_expert", "dubh_solus_fine_tune")
_CONFIG = "A YAML file, or a shipped name such as das or dubh_solus. `dasolus configs` lists them."


def configs(json: Json = False) -> None:
    """List the shipped configs, with those to start from first."""
    from ..core.config_files import SHIPPED, shipped_names

    def summary(name: str) -> str:
        return (SHIPPED / f"{name}.yaml").read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")

    names = [*_TO_START_FROM, *(name for name in shipped_names() if name not in _TO_START_FROM)]
    rows = [{"name": name, "start_here": name in _TO_START_FROM, "summary": summary(name)} for name in names]
    if json:
        print(as_json(rows))
        return
    for heading, start_here in (("Start from", True), ("Others", False)):
        cells = ([row["name"], row["summary"]] for row in rows if row["start_here"] == start_here)
        show_table([heading, "What it trains"], cells)
    say("To train one: dasolus train NAME")


def train(
    config: Annotated[str | None, Argument(help=_CONFIG)] = None,
    overrides: Overrides = None,
    out: Annotated[Path | None, Option(help="The new run's folder. By default, one under runs/.")] = None,
    resume: Annotated[Path | None, Option(help="A run folder to continue.")] = None,
    trust_code: TrustCode = False,
) -> None:
    """Train an agent, or continue a run."""
    from .. import training
    from ..envs import InputError
    from ..training.distributed import is_launched_follower
    from ..training.run_folder import evaluate_command, resume_command, stopped_at
    from .progress import training_progress

    if resume is not None and (out is not None or (config is not None and "=" not in config)):
        raise InputError("--resume continues a run in its own folder with its own config: give no CONFIG or --out")
    if resume is None and (config is None or ("=" in config and not os.path.exists(os.path.expanduser(config)))):
        raise InputError("name a config, such as das or dubh_solus, or continue a run with --resume DIR")
    try:
        with training_progress() as show:
            if resume is not None:
                settings = [*filter(None, [config]), *(overrides or ())]
                folder = training.resume(resume, settings, trust_code=trust_code, on_update=show)
            else:
                folder = training.train(str(config), overrides or (), out, trust_code=trust_code, on_update=show)
    except training.Interrupted as stop:
        if not is_launched_follower():
            outcome = "Stopped and saved" if stop.saved else "Stopped at once, back to the latest checkpoint"
            say(f"{outcome}. To continue: {resume_command(stop.folder, trust_code)}", errors=True)
        raise typer.Exit(128 + stop.signal_number) from None
    if is_launched_follower():  # Worker 0 reports, and this machine may not have the folder.
        return
    if (steps := stopped_at(folder)) in [row["steps"] for row in training.read_metrics(folder)[-1:]]:
        say(f"A callback stopped the run after {steps:,} steps.")
    say(f"The run is in {folder}. To score it: {evaluate_command(folder)}")


def sweep(
    config: Annotated[str | None, Argument(help=_CONFIG)] = None,
    overrides: Overrides = None,
    seeds: Annotated[str | None, Option(metavar="0-4,9", help="Seeds and ranges of them. By default, 0-2.")] = None,
    vary: Annotated[list[str] | None, Option(metavar="KEY=A,B", help="Values to try for a key; repeatable.")] = None,
    out: Annotated[Path | None, Option(help="The new sweep's folder. By default, one under runs/.")] = None,
    resume: Annotated[Path | None, Option(help="A sweep's folder to continue.")] = None,
    json: Json = False,
    ray: Ray = False,
    ray_address: RayAddress = None,
    trust_code: TrustCode = False,
) -> None:
    """Train a config over several seeds and settings, or continue a sweep."""
    from .. import training
    from ..envs import InputError
    from ..training.sweeps.plan import parse_seeds, parse_variations
    from ..training.sweeps.running import report_command
    from .progress import progress_bar
    from .results import show_sweep

    if resume is not None and (config or seeds or vary or out):
        raise InputError("--resume continues a sweep as it was planned: give no CONFIG, settings, --seeds or --out")
    if resume is None and config is None:
        raise InputError("name a config, such as das or dubh_solus, or continue a sweep with --resume DIR")
    flags = ["--ray"] * ray + ([] if ray_address is None else ["--ray-address", ray_address])
    trust = ["--trust-code"] * trust_code
    try:
        with progress_bar() as show:
            shared: dict[str, Any] = {"ray": ray_target(ray, ray_address), "trust_code": trust_code, "isolated": True}
            if resume is not None:
                result = training.resume_sweep(resume, on_progress=_adding_up(show), **shared)
            else:
                shared |= {
                    "seeds": parse_seeds("0-2" if seeds is None else seeds),
                    "vary": parse_variations(vary or ()),
                }
                result = training.sweep(str(config), overrides or (), out, on_progress=_adding_up(show), **shared)
    except training.Interrupted as stop:
        command = shlex.join(["dasolus", "sweep", "--resume", str(stop.folder), *flags, *trust])
        say(f"Stopped. To continue: {command}", errors=True)
        raise typer.Exit(128 + stop.signal_number) from None
    print(as_json(result.as_json())) if json else show_sweep(result)
    command = report_command(result.folder, [outcome.run for outcome in result.outcomes])
    say(f"The runs and results.csv are in {result.folder}. To compare them: {command}", errors=json)
    if failures := [f"Error: {outcome.run}: {outcome.error}" for outcome in result.outcomes if outcome.error]:
        say(*"\n".join(failures).split("\n"), errors=True)
        raise typer.Exit(1)


def _adding_up(show: Callable[[str, int, int], None]) -> Callable[[Path, int, int], None]:
    runs: dict[Path, tuple[int, int]] = {}

    def update(run: Path, steps: int, total: int) -> None:
        if steps >= total and run in runs and runs[run][0] < total:
            say(f"Finished {run}", errors=True)
        runs[run] = min(steps, total), total
        finished = sum(done == due for done, due in runs.values())
        show(f"{finished} of {len(runs)} runs", *map(sum, zip(*runs.values(), strict=True)))

    return update


def report(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Run folders, or folders of them such as a sweep's.")],
    out: Annotated[Path | None, Option(help="The report's folder. By default, one under runs/.")] = None,
    against: Against = None,
    games: Annotated[int, count_option("Games in each match, played in pairs.")] = 200,
    seed: int = 0,
    trust_code: TrustCode = False,
) -> None:
    """Turn runs into one HTML page, with its figures as files too."""
    from ..training import write_report

    page = write_report(
        runs,
        out,
        against=opponent_names(against),
        games=games,
        seed=seed,
        trust_code=trust_code,
        on_progress=lambda news: say(news, errors=True),
    )
    say(f"The report is {page}, and its figures are in {page.with_name('figures')}")


def exploit(
    agent: Annotated[str, Argument(help="A name, a checkpoint, a run folder or package.module:factory.")],
    overrides: Overrides = None,
    game: GameName = None,
    steps: Annotated[int | None, count_option("The training budget for each seat. By default, the config's.")] = None,
    games: Annotated[int, count_option("Fresh games that measure the responders, half in each seat.")] = 2000,
    seed: int = 0,
    option: GameOptions = None,
    start_from: Annotated[str | None, Option(metavar="AGENT", help="Start from this network's weights.")] = None,
    responders: Annotated[
        str | None,
        Option(metavar="A,B", help="Those to try: trained, posterior_search and any agents.", show_default="all"),
    ] = None,
    out: Annotated[Path | None, Option(help="The folder for both runs. By default, one under runs/.")] = None,
    json: Json = False,
    trust_code: TrustCode = False,
    same_agents: SameAgents = False,
) -> None:
    """Bound an agent's exploitability from below, by the best of several responders for each seat."""
    from .. import training
    from .progress import progress_bar
    from .results import show_exploitation

    try:
        with progress_bar() as show:

            def show_update(config: training.Config, row: dict[str, Any]) -> None:
                earlier = config.total_steps * (config.seat == "player_1")
                show(f"Training as {config.seat}", earlier + row["steps"], 2 * config.total_steps)

            result = training.exploit(
                agent,
                overrides or (),
                out,
                steps=steps,
                game=game,
                games=games,
                seed=seed,
                game_options=parse_options(option),
                start_from=start_from,
                trust_code=trust_code,
                on_update=show_update,
                responders=responders,
                on_match=lambda match: show(match, 0, 1),
                same_agents=same_agents,
            )
    except training.Interrupted as stop:
        outcome, folder = "Stopped and saved" if stop.saved else "Stopped", shlex.quote(str(stop.folder.parent))
        say(f"{outcome}. To continue, repeat the command with --out {folder}", errors=True)
        raise typer.Exit(128 + stop.signal_number) from None
    print(as_json(result.as_json())) if json else show_exploitation(result)
    say(f"The responders and the result are in {result.folder}", errors=json)


def demo(
    out: Annotated[Path | None, Option(help="The folder for both runs. By default, one under runs/.")] = None,
) -> None:
    """Train an agent for each game, and score both."""
    from ..core.files import fresh_path, user_path
    from ..training.run_folder import check_unused

    out = user_path(out or fresh_path("demo"))
    for game in _DEMO_CONFIGS:
        check_unused(out / game)
    for game, config in _DEMO_CONFIGS.items():
        say("", f"Training on {game}")
        train(config, out=out / game)
        evaluate([str(out / game)])
    say("", "It trained on even deals. Here it is on the deck's, where the cards decide most games")
    evaluate([str(out / "dubh_solus")], option=["deal=deck"])
