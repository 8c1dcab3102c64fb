"""The commands that train, and that report on runs."""

import os
import shlex
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from ..core.console import console, say
from ..core.errors import InputError
from ..core.tables import Table, show
from .arguments import (
    Against,
    AgentName,
    ConfigName,
    GameName,
    GameOptions,
    Json,
    Overrides,
    Ray,
    RayAddress,
    SameAgents,
    TrustCode,
    count_option,
    parse_agent,
    parse_agents,
    parse_options,
    ray_target,
)
from .evaluation_commands import evaluate
from .output import as_json, print_result

_DEMO_CONFIGS = {"das": "das_demo", "dubh_solus": "dubh_solus_demo"}
_TO_START_FROM = ("dubh_solus", "das", "dubh_solus_expert", "dubh_solus_fine_tune")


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
        cells = [[row["name"], row["summary"]] for row in rows if row["start_here"] == start_here]
        show([Table([heading, "What it trains"], cells)])
    say("To train one: dasolus train NAME")


def train(
    config: ConfigName = None,
    overrides: Overrides = None,
    out: Annotated[Path | None, Option(help="The new run's folder. By default, one under runs/.")] = None,
    resume: Annotated[Path | None, Option(help="A run folder to continue.")] = None,
    trust_code: TrustCode = False,
) -> None:
    """Train an agent, or continue a run."""
    from .. import training
    from ..training.distributed import is_launched_follower
    from ..training.run_folder import evaluate_command, stopped_at

    if resume is not None and (out is not None or (config is not None and "=" not in config)):
        raise InputError("--resume continues a run in its own folder with its own config: give no CONFIG or --out")
    if resume is None and (config is None or ("=" in config and not os.path.exists(os.path.expanduser(config)))):
        raise InputError("name a config, such as das or dubh_solus, or continue a run with --resume DIR")
    try:
        if resume is not None:
            settings = [*filter(None, [config]), *(overrides or ())]
            folder = training.resume(resume, settings, trust_code=trust_code, progress=True)
        else:
            folder = training.train(str(config), overrides or (), out, trust_code=trust_code, progress=True)
    except training.Interrupted as stop:
        outcome = "Stopped and saved" if stop.saved else "Stopped at once, back to the latest checkpoint"
        for to_continue in getattr(stop, "__notes__", ()):  # Only worker 0 has one.
            say(f"{outcome}. {to_continue}", errors=True)
        raise typer.Exit(128 + stop.signal_number) from None
    if is_launched_follower():  # Worker 0 reports, and this machine may not have the folder.
        return
    if (steps := stopped_at(folder)) in [row["steps"] for row in training.read_metrics(folder)[-1:]]:
        say(f"A callback stopped the run after {steps:,} steps.")
    say(f"The run is in {folder}. To score it: {evaluate_command(folder)}")


def sweep(
    config: ConfigName = None,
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
    from ..training.sweeps.plan import parse_seeds, parse_variations
    from ..training.sweeps.running import report_command

    if resume is not None and (config or seeds or vary or out):
        raise InputError("--resume continues a sweep as it was planned: give no CONFIG, settings, --seeds or --out")
    if resume is None and config is None:
        raise InputError("name a config, such as das or dubh_solus, or continue a sweep with --resume DIR")
    flags = ["--ray"] * ray + ([] if ray_address is None else ["--ray-address", ray_address])
    trust = ["--trust-code"] * trust_code
    try:
        with redirect_stdout(sys.stderr):  # So that `--json` prints only JSON.
            shared: dict[str, Any] = {"ray": ray_target(ray, ray_address), "trust_code": trust_code, "isolated": True}
            if resume is not None:
                result = training.resume_sweep(resume, progress=True, **shared)
            else:
                shared |= {
                    "seeds": parse_seeds("0-2" if seeds is None else seeds),
                    "vary": parse_variations(vary or ()),
                }
                result = training.sweep(str(config), overrides or (), out, progress=True, **shared)
    except training.Interrupted as stop:
        command = shlex.join(["dasolus", "sweep", "--resume", str(stop.folder), *flags, *trust])
        say(f"Stopped. To continue: {command}", errors=True)
        raise typer.Exit(128 + stop.signal_number) from None
    print_result(result, json)
    command = report_command(result.folder, [outcome.run for outcome in result.outcomes])
    say(f"The runs and results.csv are in {result.folder}. To compare them: {command}", errors=json)
    if failures := [f"Error: {outcome.run}: {outcome.error}" for outcome in result.outcomes if outcome.error]:
        say(*"\n".join(failures).split("\n"), errors=True)
        raise typer.Exit(1)


def report(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Run folders, or folders of them such as a sweep's.")],
    out: Annotated[Path | None, Option(help="The report's folder. By default, one under runs/.")] = None,
    against: Against = None,
    games: Annotated[int, count_option("Games in each match, played in pairs. 0 draws only the logged curves.")] = 200,
    seed: Annotated[int, Option(help="Fixes the deals and the agents' random draws.")] = 0,
    label: Annotated[
        list[str] | None, Option(metavar="TEXT", help="One for each RUN, in order. Those with one label are pooled.")
    ] = None,
    band: Annotated[str, Option(metavar="ci|sem|std|range|none", help="Around each mean across seeds.")] = "ci",
    each_run: Annotated[bool, Option("--each-run", help="Also draw each run's own curve.")] = False,
    log_x: Annotated[bool, Option("--log-x", help="Put steps on a log axis.")] = False,
    log_y: Annotated[bool, Option("--log-y", help="Put exploitability on a log axis.")] = False,
    trust_code: TrustCode = False,
) -> None:
    """Turn runs into one HTML page, with its figures as SVG, PNG and PDF, and its tables as LaTeX."""
    from ..training import write_report

    if label and len(label) != len(runs):
        raise InputError(f"give --label once for each RUN: there are {len(runs)}, and {len(label)} labels")
    by_label: dict[str, list[Path]] = {}
    for text, run in zip(label or (), runs, strict=False):
        by_label.setdefault(text, []).append(run)
    page = write_report(
        by_label or runs,
        out,
        against=parse_agents(against),
        games=games,
        seed=seed,
        band=band,
        each_run=each_run,
        log_x=log_x,
        log_y=log_y,
        trust_code=trust_code,
        on_progress=lambda news: say(news, errors=True),
    )
    say(f"The report is {page}, and its figures and tables are in {page.with_name('figures')}")


def exploit(
    agent: AgentName,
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

    try:
        with redirect_stdout(sys.stderr):  # So that `--json` prints only JSON.
            result = training.exploit(
                parse_agent(agent),
                overrides or (),
                out,
                steps=steps,
                game=game,
                games=games,
                seed=seed,
                game_options=parse_options(option),
                start_from=start_from,
                trust_code=trust_code,
                responders=responders,
                same_agents=same_agents,
                progress=console(errors=True).is_terminal,
            )
    except training.Interrupted as stop:
        outcome, folder = "Stopped and saved" if stop.saved else "Stopped", shlex.quote(str(stop.folder.parent))
        say(f"{outcome}. To continue, repeat the command with --out {folder}", errors=True)
        raise typer.Exit(128 + stop.signal_number) from None
    print_result(result, json)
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
