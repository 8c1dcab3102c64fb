"""`dasolus evaluate`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ...core.console import say
from ..arguments import (
    Against,
    Dataset,
    Forfeits,
    GameOptions,
    Json,
    NoPosteriors,
    Progress,
    Ray,
    RayAddress,
    SameAgents,
    Samples,
    TrustCode,
    count_option,
    opponent_names,
    parse_options,
    ray_target,
)
from ..output import as_json, printable_csv


def evaluate(
    agents: Annotated[
        list[str],
        Argument(
            metavar="AGENT...",
            help="Names, checkpoints, run folders, package.module:factory, openai://MODEL@ADDRESS or hf://MODEL.",
        ),
    ],
    game: Annotated[str | None, Option(help="das or dubh_solus, unless an agent settles it.")] = None,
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
    out: Annotated[list[Path] | None, Option(metavar="FILE", help="Also write a .json or .csv; repeatable.")] = None,
    replays: Annotated[Path | None, Option(metavar="DIR", help="Save every game in this new folder.")] = None,
    ray: Ray = False,
    ray_address: RayAddress = None,
    trust_code: TrustCode = False,
    progress: Progress = None,
    same_agents: SameAgents = False,
    samples: Samples = None,
    no_exploitability: Annotated[bool, Option("--no-exploitability", help="Das: skip the grading.")] = False,
    leak_games: Annotated[
        int | None, Option(metavar="N", help="With --honesty: games in each seat whose moves are read too.")
    ] = None,
    forfeits: Forfeits = False,
    decisions: Annotated[
        Path | None, Option(metavar="FILE", help="Write every decision to this .parquet or .csv file.")
    ] = None,
    dataset: Dataset = False,
    no_posteriors: NoPosteriors = False,
) -> None:
    """Score an agent in paired games, or rate several in a round robin."""
    from ... import evaluation
    from ...core.files import user_path
    from ...envs import InputError
    from ...evaluation import round_robins
    from ...evaluation.exporting import EVALUATION_FORMATS, check_results_file
    from ..progress_bar import progress_bar
    from ..stopping import showing_finished_matches
    from ..tables.evaluations import show_report, show_round_robin

    of_runs, opponents = checkpoints or spread is not None, opponent_names(against)
    is_round_robin = of_runs or len(agents) > 1
    if json and csv:
        raise InputError("give --json or --csv, not both. --out writes files of either kind")
    if leak_games is not None and not honesty:
        raise InputError("--leak-games is for --honesty")
    if honesty and is_round_robin:
        raise InputError("--honesty measures one agent, and not a round robin")
    if not is_round_robin and (anchor is not None or ray or ray_address is not None):
        raise InputError("--anchor and --ray are for a round robin: name several agents, or a run with --checkpoints")
    if not is_round_robin and (progress is not None or same_agents):
        raise InputError(
            "--progress and --same-agents are for a round robin: name several agents, or a run with --checkpoints"
        )
    replays, decisions, progress = (path and user_path(path) for path in (replays, decisions, progress))
    files = [check_results_file(path, EVALUATION_FORMATS, (".json", ".csv")) for path in out or ()]
    if replays is not None and any(replays.resolve().is_relative_to(path.resolve()) for path in files):
        raise InputError(f"--replays {replays} makes a folder where --out names a file")
    if decisions is not None and decisions.resolve() in [
        path.resolve() for path in (*files, *filter(None, [progress]))
    ]:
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
        "posteriors": not no_posteriors,
    }

    result: evaluation.Report | evaluation.RoundRobin
    if is_round_robin:
        field = [*agents, *(name for name in opponents if name not in agents)]
        with showing_finished_matches(), progress_bar() as show:
            result = evaluation.round_robin(
                round_robins.with_checkpoints(field, spread) if of_runs else field,
                anchor=anchor,
                progress=progress,
                same_agents=same_agents,
                ray=ray_target(ray, ray_address),
                on_match=lambda done, total: show(f"{done} of {total} matches", done, total),
                **shared,
            )
    else:
        # An agent may print.
        with showing_finished_matches(), redirect_stdout(sys.stderr if json or csv else sys.stdout):
            result = evaluation.evaluate(agents[0], opponents or None, honesty=honesty, leak_games=leak_games, **shared)

    try:
        for path in files:
            evaluation.export(result, path)
    finally:  # A full disk must not cost the results.
        if json or csv:
            print(as_json(result.as_json()) if json else printable_csv(evaluation.as_csv(result)))
        else:
            show_report(result) if isinstance(result, evaluation.Report) else show_round_robin(result)
    for path in files:
        say(f"The results are in {path}", errors=json or csv)
    if decisions is not None:
        say(f"The decisions are in {decisions}", errors=json or csv)
    if replays is not None:
        say(f"The games are in {replays}. To see one: dasolus replay FILE", errors=json or csv)
