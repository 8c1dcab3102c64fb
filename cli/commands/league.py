"""`dasolus league`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ...core.console import say
from ..arguments import Json, Overrides, Progress, Ray, RayAddress, SameAgents, TrustCode, ray_target
from ..output import as_json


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
    from ...core.files import fresh_path, user_path, write_atomically
    from ...core.outputs import check_output_folder
    from ...evaluation import run_league
    from ...evaluation.das.league.calendar import FORMAT
    from ...evaluation.exporting import check_results_file
    from ..progress_bar import progress_bar
    from ..stopping import showing_finished_matches
    from ..tables.leagues import show_league

    if out is not None:
        out = check_results_file(out / "league.json" if os.path.isdir(user_path(out)) else out, [FORMAT], suffixes=None)
    elif not json:
        check_output_folder(Path("runs"))
    with showing_finished_matches(), progress_bar():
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
        print(as_json(result)) if json else show_league(result, all_brackets)
    if out is not None:
        say(f"All brackets and ranks are in {out}", errors=json)
