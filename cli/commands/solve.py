"""`dasolus solve`."""

import sys
from contextlib import redirect_stdout
from typing import Annotated

from typer import Argument, Option

from ..arguments import GameOptions, Json, Samples, TrustCode, parse_options
from ..output import as_json


def solve(
    options: Annotated[
        list[str] | None, Argument(metavar="[KEY=VALUE]...", help="Das's options, such as tribe=life.")
    ] = None,
    patrons: Annotated[str | None, Option(metavar="HOST,GUEST", help="Whose layouts to show; or all.")] = None,
    against: Annotated[str | None, Option(metavar="AGENT", help="Find the best response to this agent.")] = None,
    option: GameOptions = None,
    json: Json = False,
    trust_code: TrustCode = False,
    samples: Samples = None,
) -> None:
    """Solve one game of Das exactly."""
    from ...agents import load
    from ...envs import InputError
    from ...evaluation.das import exact
    from ..tables.solutions import show_solution, solution_json

    rules = parse_options([*(options or ()), *(option or ())])
    if against is None:
        if samples is not None:
            raise InputError("--samples is for the agent of --against")
        solution = exact.solve(**rules)
    else:
        with redirect_stdout(sys.stderr if json else sys.stdout):  # An agent may print.
            agent = load(against, "das", game_options=rules, trust_code=trust_code)
            solution = exact.best_response(agent, rules, exact.DEFAULT_SAMPLES if samples is None else samples)
    pairs = exact.patron_pairs(solution, patrons)
    print(as_json(solution_json(solution, pairs, against))) if json else show_solution(solution, pairs, against)
