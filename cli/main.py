"""The commands. Each imports what it needs as it runs, so that `--help` is quick."""

import os
import shlex
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from .output import as_json, say, show_table

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

Overrides = Annotated[list[str] | None, Argument(metavar="[KEY=VALUE]...", help="Settings that replace the config's.")]
GameOptions = Annotated[
    list[str] | None, Option("--option", "-o", metavar="KEY=VALUE", help="A game option; repeatable.")
]
Json = Annotated[bool, Option("--json", help="Print JSON instead of tables.")]
TrustCode = Annotated[bool, Option("--trust-code", help="Allow what a file names to run code.")]


def _show_version(asked: bool) -> None:
    if asked:
        say(f"dasolus {version('dasolus')}")
        raise typer.Exit


@app.callback()
def _start(
    _: Annotated[bool, Option("--version", callback=_show_version, is_eager=True, help="Print the version.")] = False,
) -> None:
    """Train, evaluate and solve agents for Das and Dubh Solus."""
    from ..envs.jit import on_first_compile

    on_first_compile(lambda: say("Compiling the game kernels. They are kept for later runs.", errors=True))


@app.command()
def train(
    config: Annotated[str | None, Argument(help="A YAML file, or a shipped name such as das or dubh_solus.")] = None,
    overrides: Overrides = None,
    out: Annotated[Path | None, Option(help="The new run's folder. By default, one under runs/.")] = None,
    resume: Annotated[Path | None, Option(help="A run folder to continue.")] = None,
    trust_code: TrustCode = False,
) -> None:
    """Train an agent, or continue a run."""
    from .. import training
    from ..envs import InputError
    from .progress import training_progress

    if resume is not None and (out is not None or (config is not None and "=" not in config)):
        raise InputError("--resume continues a run in its own folder with its own config: give no CONFIG or --out")
    if resume is None and config is None:
        raise InputError("name a config, such as das or dubh_solus, or continue a run with --resume DIR")
    try:
        with training_progress() as show:
            if resume is not None:
                settings = [*filter(None, [config]), *(overrides or ())]
                folder = training.resume(resume, settings, trust_code=trust_code, on_update=show)
            else:
                folder = training.train(str(config), overrides or (), out, trust_code=trust_code, on_update=show)
    except training.Interrupted as stop:
        command = shlex.join(["dasolus", "train", "--resume", str(stop.folder), *["--trust-code"] * trust_code])
        say(f"Stopped and saved. To continue: {command}", errors=True)
        raise typer.Exit(128 + stop.signal_number) from None
    say(f"The run is in {folder}. To score it: {shlex.join(['dasolus', 'evaluate', str(folder)])}")


@app.command()
def evaluate(
    agent: Annotated[str, Argument(help="A name, a checkpoint, a run folder or package.module:factory.")],
    game: Annotated[str | None, Option(help="das or dubh_solus, unless the agent settles it.")] = None,
    against: Annotated[list[str] | None, Option(metavar="A,B", help="The opponents.")] = None,
    games: Annotated[int, Option(help="Games against each opponent, played in pairs.")] = 1000,
    seed: int = 0,
    option: GameOptions = None,
    honesty: Annotated[bool, Option("--honesty", help="Also measure its questions and lies.")] = False,
    json: Json = False,
    trust_code: TrustCode = False,
) -> None:
    """Score an agent in paired games."""
    from .. import evaluation
    from .reports import show_report

    names = [name.strip() for text in against or () for name in ([text] if os.path.exists(text) else text.split(","))]
    report = evaluation.evaluate(
        agent,
        names or None,
        game=game,
        games=games,
        seed=seed,
        game_options=_options(option),
        honesty=honesty,
        trust_code=trust_code,
    )
    print(as_json(report.as_json())) if json else show_report(report)


@app.command()
def solve(
    options: Annotated[
        list[str] | None, Argument(metavar="[KEY=VALUE]...", help="Das's options, such as tribe=life.")
    ] = None,
    patrons: Annotated[str | None, Option(metavar="HOST,GUEST", help="Whose layouts to show; or all.")] = None,
    against: Annotated[str | None, Option(metavar="AGENT", help="Find the best response to this agent.")] = None,
    option: GameOptions = None,
    json: Json = False,
    trust_code: TrustCode = False,
) -> None:
    """Solve one game of Das exactly."""
    from ..agents import load
    from ..evaluation import exact
    from .reports import show_solution, solution_json

    rules = _options([*(options or ()), *(option or ())])
    if against is None:
        solution = exact.solve(**rules)
    else:
        solution = exact.best_response(load(against, "das", game_options=rules, trust_code=trust_code), rules)
    pairs = exact.patron_pairs(solution, patrons)
    print(as_json(solution_json(solution, pairs, against))) if json else show_solution(solution, pairs, against)


@app.command()
def league(
    config: Annotated[str, Argument(help="A YAML file, or a shipped name: tournament or ten_years.")],
    overrides: Overrides = None,
    out: Annotated[Path | None, Option(help="The JSON file to write. By default, a new one under runs/.")] = None,
    all_brackets: Annotated[bool, Option("--all-brackets", help="Print more than the last year's majors.")] = False,
    json: Json = False,
    trust_code: TrustCode = False,
) -> None:
    """Run a Das tournament, or years of the four cities' calendar."""
    from ..envs.stored import fresh_path, write_atomically
    from ..evaluation import run_league
    from .reports import show_league

    result = run_league(config, overrides or (), trust_code=trust_code)
    print(as_json(result)) if json else show_league(result, all_brackets)
    if out is not None or not json:
        out = out or fresh_path("league", ".json")
        out = out / "league.json" if out.is_dir() else out
        write_atomically(out, as_json(result) + "\n")
        say(f"All brackets and ranks are in {out}", errors=json)


@app.command()
def agents(game: Annotated[str | None, Option(help="das or dubh_solus.")] = None, json: Json = False) -> None:
    """List the agents that have names."""
    from ..agents.loading import listing

    rows = listing(game)
    print(as_json(rows)) if json else show_table(["Game", "Name", "What it does"], (list(row.values()) for row in rows))


@app.command()
def demo(
    out: Annotated[Path | None, Option(help="The folder for both runs. By default, one under runs/.")] = None,
) -> None:
    """Train an agent for each game, and score both."""
    from ..envs.stored import fresh_path

    out = out or fresh_path("demo")
    for game in ("das", "dubh_solus"):
        say("", f"Training on {game}")
        train(f"{game}_demo", out=out / game)
        evaluate(str(out / game))


def _options(settings: list[str] | None) -> dict[str, Any]:
    from ..envs.config_files import with_overrides

    return with_overrides({}, settings or ())


def main() -> None:
    try:
        app()
    except Exception as error:
        from ..agents import AgentError
        from ..envs.checks import InputError, TrainingError

        if not isinstance(error, InputError | AgentError | TrainingError | OSError):
            raise
        say(f"Error: {error}", errors=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
