"""`dasolus demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from ...core.console import say
from .evaluate import evaluate
from .train import train


def demo(
    out: Annotated[Path | None, Option(help="The folder for both runs. By default, one under runs/.")] = None,
) -> None:
    """Train an agent for each game, and score both."""
    from ...core.files import fresh_path
    from ...training.run_folder import check_unused

    out, games = (out or fresh_path("demo")).expanduser(), ("das", "dubh_solus")
    for game in games:
        check_unused(out / game)
    for game in games:
        say("", f"Training on {game}")
        train(f"{game}_demo", out=out / game)
        evaluate([str(out / game)])
    say("", "The deal decides most games between good players, so here it is again on even deals")
    evaluate([str(out / "dubh_solus")], option=["deal=even"])
