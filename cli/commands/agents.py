"""`dasolus agents`."""

from typing import Annotated

from typer import Option

from ..arguments import Json
from ..output import as_json, show_table


def agents(game: Annotated[str | None, Option(help="das or dubh_solus.")] = None, json: Json = False) -> None:
    """List the agents that have names."""
    from ...agents.loading import listing

    rows = listing(game)
    print(as_json(rows)) if json else show_table(["Game", "Name", "What it does"], (list(row.values()) for row in rows))
