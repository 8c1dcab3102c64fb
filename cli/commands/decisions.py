"""`dasolus decisions`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ...core.console import say
from ..arguments import Dataset, NoPosteriors, TrustCode


def decisions(
    replays: Annotated[list[Path], Argument(metavar="REPLAYS...", help="Replays, or folders of them.")],
    out: Annotated[Path, Option(metavar="FILE", help="A .parquet or .csv file.")],
    dataset: Dataset = False,
    no_posteriors: NoPosteriors = False,
    agent: Annotated[
        list[str] | None, Option(metavar="NAME[=AGENT]", help="A player's agent, for its posterior; repeatable.")
    ] = None,
    trust_code: TrustCode = False,
) -> None:
    """Write every decision of saved games as a table."""
    from ...core.files import user_path
    from ...evaluation import write_decisions

    # A run's folder may have an equals sign in its own name.
    pairs = [(each, "", "") if user_path(each).exists() else each.partition("=") for each in agent or ()]
    agents = {name: given or name for name, _, given in pairs}
    rows = write_decisions(
        replays, out, dataset=dataset, posteriors=not no_posteriors, agents=agents, trust_code=trust_code
    )
    say(f"Wrote {rows:,} decisions to {out}")
