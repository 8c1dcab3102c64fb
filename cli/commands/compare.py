"""`dasolus compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ...core.console import say
from ..arguments import (
    Forfeits,
    GameOptions,
    Json,
    Progress,
    Ray,
    RayAddress,
    SameAgents,
    TrustCode,
    count_option,
    opponent_names,
    parse_options,
    ray_target,
)
from ..output import as_json

_SIDE = "An agent, or a set of seeds: a folder of runs, or agents joined by commas."


def compare(
    a: Annotated[str, Argument(help=_SIDE)],
    b: Annotated[str, Argument(help="Likewise.")],
    against: Annotated[
        list[str] | None, Option(metavar="C,D", help="Common opponents. By default they play each other.")
    ] = None,
    game: Annotated[str | None, Option(help="das or dubh_solus, unless an agent settles it.")] = None,
    games: Annotated[int, count_option("Games in each match, played in pairs.")] = 1000,
    seed: int = 0,
    option: GameOptions = None,
    json: Json = False,
    out: Annotated[Path | None, Option(metavar="FILE", help="Also write the result to this .json file.")] = None,
    ray: Ray = False,
    ray_address: RayAddress = None,
    trust_code: TrustCode = False,
    progress: Progress = None,
    same_agents: SameAgents = False,
    forfeits: Forfeits = False,
) -> None:
    """Say whether A is better than B, from games on the same deals."""
    from ... import evaluation
    from ...core.files import write_atomically
    from ...core.json_files import json_text
    from ...evaluation.comparisons import FORMAT
    from ...evaluation.exporting import check_results_file
    from ..progress_bar import progress_bar
    from ..stopping import showing_finished_matches
    from ..tables.comparisons import show_comparison

    path = None if out is None else check_results_file(out, [FORMAT])
    with showing_finished_matches(), progress_bar() as show:
        result = evaluation.compare(
            opponent_names([a]),
            opponent_names([b]),
            opponent_names(against),
            game=game,
            games=games,
            seed=seed,
            game_options=parse_options(option),
            ray=ray_target(ray, ray_address),
            trust_code=trust_code,
            progress=progress,
            same_agents=same_agents,
            forfeits=forfeits,
            on_match=lambda done, total: show(f"{done} of {total} matches", done, total),
        )
    try:
        if path is not None:
            write_atomically(path, json_text(result.as_json()))
    finally:  # Neither a full disk nor a closed pipe may cost the result.
        print(as_json(result.as_json())) if json else show_comparison(result)
    if path is not None:
        say(f"The result is in {path}", errors=json)
