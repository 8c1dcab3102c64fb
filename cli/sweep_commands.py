"""The commands that train over seeds and settings, and that report on runs."""

import shlex
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from ..core.console import say
from .arguments import (
    Against,
    ConfigName,
    Json,
    Overrides,
    Ray,
    RayAddress,
    TrustCode,
    count_option,
    opponent_names,
    ray_target,
)
from .output import print_result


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
    from ..envs import InputError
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
    from ..envs import InputError
    from ..training import write_report

    if label and len(label) != len(runs):
        raise InputError(f"give --label once for each RUN: there are {len(runs)}, and {len(label)} labels")
    by_label: dict[str, list[Path]] = {}
    for text, run in zip(label or (), runs, strict=False):
        by_label.setdefault(text, []).append(run)
    page = write_report(
        by_label or runs,
        out,
        against=opponent_names(against),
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
