"""`dasolus demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from ...core.console import say
from .evaluate import evaluate
from .train import train

CONFIGS = {"das": "das_demo", "dubh_solus": "dubh_solus_ppo"}


def demo(
    out: Annotated[Path | None, Option(help="The folder for both runs. By default, one under runs/.")] = None,
) -> None:
    """Train an agent for each game, and score both."""
    from ...core.files import fresh_path, user_path
    from ...training.run_folder import check_unused

    out = user_path(out or fresh_path("demo"))
    for game in CONFIGS:
        check_unused(out / game)
    for game, config in CONFIGS.items():
        say("", f"Training on {game}")
        train(config, out=out / game)
        evaluate([str(out / game)])
    say("", "It trained on even deals. Here it is on the deck's, where the cards decide most games")
    evaluate([str(out / "dubh_solus")], option=["deal=deck"])
