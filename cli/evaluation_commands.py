"""The commands that measure agents."""

import os
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..core.console import console, say
from ..core.tables import Table, show
from .arguments import (
    Against,
    AgentName,
    Dataset,
    Forfeits,
    GameName,
    GameOptions,
    Json,
    NoPosteriors,
    Overrides,
    Progress,
    Prompts,
    Ray,
    RayAddress,
    SameAgents,
    Samples,
    TrustCode,
    count_option,
    parse_agent,
    parse_agents,
    parse_options,
    ray_target,
)
from .output import as_json, print_result, printable_csv, showing_finished_matches, showing_progress


def evaluate(
    agents: Annotated[
        list[str],
        Argument(
            metavar="AGENT...",
            help="Names, checkpoints, run folders, package.module:factory, openai://MODEL@ADDRESS, hf://MODEL, or "
            "populations such as '{xen: 1, counter: 3}'.",
        ),
    ],
    game: GameName = None,
    against: Against = None,
    games: Annotated[int, count_option("Games against each opponent, played in pairs.")] = 1000,
    seed: int = 0,
    option: GameOptions = None,
    honesty: Annotated[bool, Option("--honesty", help="Also measure one agent's questions and lies.")] = False,
    checkpoints: Annotated[bool, Option("--checkpoints", help="Rate every checkpoint of each run folder.")] = False,
    spread: Annotated[int | None, Option(metavar="N", help="Rate N checkpoints of each run, evenly spread.")] = None,
    anchor: Annotated[str | None, Option(help="The agent rated 0. By default, the first.")] = None,
    json: Json = False,
    csv: Annotated[bool, Option("--csv", help="Print CSV instead of tables.")] = False,
    out: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Also write a .json, .csv or .tex; repeatable.")
    ] = None,
    replays: Annotated[Path | None, Option(metavar="DIR", help="Save every game in this new folder.")] = None,
    ray: Ray = False,
    ray_address: RayAddress = None,
    trust_code: TrustCode = False,
    progress: Progress = None,
    same_agents: SameAgents = False,
    samples: Samples = None,
    no_exploitability: Annotated[bool, Option("--no-exploitability", help="Skip the exact evaluation.")] = False,
    leak_games: Annotated[
        int | None, Option(metavar="N", help="With --honesty: games in each seat whose moves are read too.")
    ] = None,
    forfeits: Forfeits = False,
    decisions: Annotated[
        Path | None, Option(metavar="FILE", help="Write every decision to this .parquet or .csv file.")
    ] = None,
    dataset: Dataset = False,
    prompts: Prompts = False,
    no_posteriors: NoPosteriors = False,
) -> None:
    """Score an agent in paired games, or rate several in a round robin."""
    from .. import evaluation
    from ..core.files import user_path
    from ..envs import InputError
    from ..evaluation import round_robins
    from ..evaluation.exporting import EVALUATION_FORMATS, SUFFIXES, check_results_file

    of_runs, opponents = checkpoints or spread is not None, parse_agents(against)
    field, is_round_robin = list(map(parse_agent, agents)), of_runs or len(agents) > 1
    if json and csv:
        raise InputError("give --json or --csv, not both. --out writes files of either kind")
    if leak_games is not None and not honesty:
        raise InputError("--leak-games is for --honesty")
    if honesty and is_round_robin:
        raise InputError("--honesty measures one agent, and not a round robin")
    if not is_round_robin and (ray or same_agents or {anchor, ray_address, progress} != {None}):
        flags = "--progress and --same-agents" if progress or same_agents else "--anchor and --ray"
        raise InputError(f"{flags} are for a round robin: name several agents, or a run with --checkpoints")
    replays, decisions, progress = (path and user_path(path) for path in (replays, decisions, progress))
    files = [check_results_file(path, EVALUATION_FORMATS, SUFFIXES) for path in out or ()]
    if replays is not None and any(replays.resolve().is_relative_to(path.resolve()) for path in files):
        raise InputError(f"--replays {replays} makes a folder where --out names a file")
    if decisions is not None and decisions.resolve() in [path.resolve() for path in (*files, progress) if path]:
        raise InputError(f"--decisions {decisions} needs a file of its own")
    shared: dict[str, Any] = {"game": game, "games": games, "seed": seed, "game_options": parse_options(option)}
    shared |= {
        "replays": replays,
        "trust_code": trust_code,
        "samples": samples,
        "exploitability": not no_exploitability,
        "forfeits": forfeits,
        "decisions": decisions,
        "dataset": dataset,
        "prompts": prompts,
        "posteriors": not no_posteriors,
    }

    result: evaluation.Report | evaluation.RoundRobin
    if is_round_robin:
        field += [each for each in opponents if each not in field]
        with showing_progress() as update:
            result = evaluation.round_robin(
                round_robins.with_checkpoints(field, spread) if of_runs else field,
                anchor=anchor,
                progress=progress,
                same_agents=same_agents,
                ray=ray_target(ray, ray_address),
                on_match=lambda done, total: update(f"{done} of {total} matches", done, total),
                **shared,
            )
    else:
        # An agent may print.
        with showing_finished_matches(), redirect_stdout(sys.stderr if json or csv else sys.stdout):
            result = evaluation.evaluate(field[0], opponents or None, honesty=honesty, leak_games=leak_games, **shared)

    try:
        for path in files:
            evaluation.export(result, path)
    finally:  # A full disk must not cost the results.
        print(printable_csv(evaluation.as_csv(result))) if csv else print_result(result, json)
    for path in files:
        say(f"The results are in {path}", errors=json or csv)
    if decisions is not None:
        say(f"The decisions are in {decisions}", errors=json or csv)
    if replays is not None:
        say(f"The games are in {replays}. To see one: dasolus replay FILE", errors=json or csv)


_SIDE = "An agent, or a set of seeds: a folder of runs, or agents joined by commas."


def compare(
    a: Annotated[str, Argument(help=_SIDE)],
    b: Annotated[str, Argument(help="Likewise.")],
    against: Annotated[
        list[str] | None, Option(metavar="C,D", help="Common opponents. By default they play each other.")
    ] = None,
    game: GameName = None,
    games: Annotated[int, count_option("Games in each match, played in pairs.")] = 1000,
    seed: int = 0,
    option: GameOptions = None,
    json: Json = False,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the result to this .json or .tex file.")
    ] = None,
    ray: Ray = False,
    ray_address: RayAddress = None,
    trust_code: TrustCode = False,
    progress: Progress = None,
    same_agents: SameAgents = False,
    forfeits: Forfeits = False,
) -> None:
    """Say whether A is better than B, from games on the same deals."""
    from .. import evaluation
    from ..evaluation.comparisons import FORMAT
    from ..evaluation.exporting import check_results_file

    path = None if out is None else check_results_file(out, [FORMAT], (".json", ".tex"))
    with showing_progress() as update:
        result = evaluation.compare(
            parse_agents([a]),
            parse_agents([b]),
            parse_agents(against),
            game=game,
            games=games,
            seed=seed,
            game_options=parse_options(option),
            ray=ray_target(ray, ray_address),
            trust_code=trust_code,
            progress=progress,
            same_agents=same_agents,
            forfeits=forfeits,
            on_match=lambda done, total: update(f"{done} of {total} matches", done, total),
        )
    try:
        if path is not None:
            evaluation.export(result, path)
    finally:  # Neither a full disk nor a closed pipe may cost the result.
        print_result(result, json)
    if path is not None:
        say(f"The result is in {path}", errors=json)


def benchmark(
    agent: AgentName,
    game: GameName = None,
    quick: Annotated[bool, Option("--quick", help="Far fewer games: for a look, and not for a paper.")] = False,
    version: Annotated[int, Option(help="The protocol's. In Dubh Solus, 2 adds exploitability and opponents.")] = 1,
    json: Json = False,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="The scorecard's .json file. By default, one under runs/.")
    ] = None,
    ray: Ray = False,
    ray_address: RayAddress = None,
    trust_code: TrustCode = False,
    progress: Progress = None,
    same_agents: SameAgents = False,
) -> None:
    """Measure an agent by the protocol that papers cite.

    Repeat the command to continue after an interruption, with --same-agents for an agent of your own.
    """
    from .. import evaluation
    from ..core.files import fresh_path

    path = out or fresh_path("scorecard", ".json")
    with showing_progress() as update:

        def show_job(name: str, done: int, total: int) -> None:
            update(name, done, total)
            if not console(errors=True).is_terminal:  # A log gets no bar.
                say(f"Job {done + 1} of {total}: {name}", errors=True)

        scorecard = evaluation.benchmark(
            parse_agent(agent),
            game,
            quick=quick,
            version=version,
            out=path,
            progress=progress or True,
            ray=ray_target(ray, ray_address),
            trust_code=trust_code,
            on_job=show_job,
            same_agents=same_agents,
        )
    print_result(scorecard, json)
    say(f"The scorecard is in {path}", errors=json)


def league(
    config: Annotated[str, Argument(help="A YAML file, or a shipped name: tournament or ten_years.")],
    overrides: Overrides = None,
    out: Annotated[Path | None, Option(help="The JSON file to write. By default, a new one under runs/.")] = None,
    all_brackets: Annotated[bool, Option("--all-brackets", help="Print more than the last year's majors.")] = False,
    json: Json = False,
    ray: Ray = False,
    ray_address: RayAddress = None,
    trust_code: TrustCode = False,
    progress: Progress = None,
    same_agents: SameAgents = False,
) -> None:
    """Run a Das tournament, or years of the four cities' calendar."""
    from ..core.files import check_output_folder, fresh_path, user_path, write_atomically
    from ..evaluation import run_league
    from ..evaluation.das.leagues import FORMAT
    from ..evaluation.exporting import check_results_file

    if out is not None:
        out = check_results_file(out / "league.json" if os.path.isdir(user_path(out)) else out, [FORMAT], suffixes=None)
    elif not json:
        check_output_folder(Path("runs"))
    with showing_progress():
        result = run_league(
            config,
            overrides or (),
            ray=ray_target(ray, ray_address),
            trust_code=trust_code,
            progress=progress,
            same_agents=same_agents,
        )
    out = out or (None if json else fresh_path("league", ".json"))
    try:
        if out is not None:
            write_atomically(out, as_json(result) + "\n")
    finally:  # Neither a full disk nor a closed pipe may cost the results.
        print(as_json(result)) if json else show(result.display(all_brackets))
    if out is not None:
        say(f"All brackets and ranks are in {out}", errors=json)


def solve(
    options: Annotated[
        list[str] | None, Argument(metavar="[KEY=VALUE]...", help="The game's options: tribe=life, scenario=small.")
    ] = None,
    game: Annotated[str | None, Option(help="das or dubh_solus. By default das, unless the rest settles it.")] = None,
    against: Annotated[str | None, Option(metavar="AGENT", help="Find the best response to this agent.")] = None,
    patrons: Annotated[str | None, Option(metavar="HOST,GUEST", help="Das: whose layouts to show; or all.")] = None,
    tolerance: Annotated[float | None, Option(help="Dubh Solus: stop at this exploitability, or else 0.0001.")] = None,
    option: GameOptions = None,
    json: Json = False,
    trust_code: TrustCode = False,
    samples: Samples = None,
) -> None:
    """Solve one game of Das, or a small game of Dubh Solus."""
    from ..envs import Das, InputError
    from ..envs.registry import make_game
    from ..evaluation import exact

    rules = parse_options([*(options or ()), *(option or ())])
    if against is None and samples is not None:
        raise InputError("--samples is for the agent of --against")
    if against is not None and tolerance is not None:
        raise InputError("--tolerance is for an equilibrium: a best response is exact")
    with redirect_stdout(sys.stderr if json else sys.stdout):  # An agent may print.
        if against is None:
            agent, played = None, make_game(exact.chosen_game(game, rules), rules)
        else:
            agent, played = exact.load_with_game(parse_agent(against), game, rules, 0, trust_code)
        if patrons is not None and not isinstance(played, Das):
            raise InputError(f"--patrons is for Das: {played.title} has none")
        if agent is None:
            solution = exact.grader_of(played).solve(played, tolerance)
        else:
            solution = exact.best_response(agent, rules, samples)
    shown = {key: value for key, value in {"against": against, "patrons": patrons}.items() if value is not None}
    print_result(solution, json, **shown)


def agents(game: Annotated[str | None, Option(help="das or dubh_solus.")] = None, json: Json = False) -> None:
    """List the agents that have names."""
    from ..agents.rosters import listing

    rows = listing(game)
    print(as_json(rows)) if json else show([Table(["Game", "Name", "What it does"], [[*row.values()] for row in rows])])
