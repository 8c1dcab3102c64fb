"""`dasolus report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ...core.console import say
from ..arguments import Against, TrustCode, count_option, opponent_names


def report(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Run folders, or folders of them such as a sweep's.")],
    out: Annotated[Path | None, Option(help="The report's folder. By default, one under runs/.")] = None,
    against: Against = None,
    games: Annotated[int, count_option("Games in each match, played in pairs.")] = 200,
    seed: int = 0,
    trust_code: TrustCode = False,
) -> None:
    """Turn runs into one HTML page, with its figures as files too."""
    from ...training import write_report

    page = write_report(
        runs,
        out,
        against=opponent_names(against),
        games=games,
        seed=seed,
        trust_code=trust_code,
        on_progress=lambda news: say(news, errors=True),
    )
    say(f"The report is {page}, and its figures are in {page.with_name('figures')}")
