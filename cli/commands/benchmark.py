"""`dasolus benchmark`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ...core.console import console, say
from ..arguments import Json, Ray, RayAddress, TrustCode, ray_target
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
) -> None:
    """Measure an agent by the protocol that papers cite. Repeat the command to continue after an interruption."""
    from ... import evaluation
    from ...core.files import fresh_path
    from ..progress_bar import progress_bar
    from ..tables.scorecards import show_scorecard

    path = out or fresh_path("scorecard", ".json")
    try:
        with progress_bar() as show:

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
                ray=ray_target(ray, ray_address),
                trust_code=trust_code,
                on_job=show_job,
            )
    except KeyboardInterrupt:
        say("Stopped. To continue, repeat the command in this folder.", errors=True)
        raise typer.Exit(130) from None
    print(as_json(scorecard.as_json())) if json else show_scorecard(scorecard)
    say(f"The scorecard is in {path}", errors=json)
