"""`dasolus benchmark`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ...core.console import console, say
from ..arguments import Json, Progress, Ray, RayAddress, SameAgents, TrustCode, ray_target
from ..output import as_json


def benchmark(
    agent: Annotated[str, Argument(help="A name, a checkpoint, a run folder or package.module:factory.")],
    game: Annotated[str | None, Option(help="das or dubh_solus, unless the agent settles it.")] = None,
    quick: Annotated[bool, Option("--quick", help="Far fewer games: for a look, and not for a paper.")] = False,
    version: Annotated[int, Option(help="The protocol's version.")] = 1,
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
    from ... import evaluation
    from ...core.files import fresh_path
    from ..progress_bar import progress_bar
    from ..stopping import showing_finished_matches
    from ..tables.scorecards import show_scorecard

    path = out or fresh_path("scorecard", ".json")
    with showing_finished_matches(), progress_bar() as show:

        def show_job(name: str, done: int, total: int) -> None:
            show(name, done, total)
            if not console(errors=True).is_terminal:  # A log gets no bar.
                say(f"Job {done + 1} of {total}: {name}", errors=True)

        scorecard = evaluation.benchmark(
            agent,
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
    print(as_json(scorecard.as_json())) if json else show_scorecard(scorecard)
    say(f"The scorecard is in {path}", errors=json)
