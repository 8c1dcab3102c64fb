"""`dasolus evaluate`."""

import os
from typing import Annotated

from typer import Argument, Option

from ..arguments import GameOptions, Json, TrustCode, parse_options
from ..output import as_json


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
    from ... import evaluation
    from ..reports import show_report

    names = [name.strip() for text in against or () for name in ([text] if os.path.exists(text) else text.split(","))]
    report = evaluation.evaluate(
        agent,
        names or None,
        game=game,
        games=games,
        seed=seed,
        game_options=parse_options(option),
        honesty=honesty,
        trust_code=trust_code,
    )
    print(as_json(report.as_json())) if json else show_report(report)
