"""What trained responders earn: in Das beside the exact figure, and in Dubh Solus against the agents named."""

import argparse
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from dasolus.evaluation.intervals import Estimate
from dasolus.training import Exploitation, exploit

from .common import REPORTING_SEED, print_table, training_seconds

DAS_AGENTS = ("conservative", "random", "jun_pyo", "nash")
# A game of Das is so short that its figure can be nearly free of noise.
GAMES = {"das": 200_000, "dubh_solus": 4000}


def _signed(estimate: Estimate) -> str:
    return "{:+.3f} [{:+.3f}, {:+.3f}]".format(*estimate)


def _row(result: Exploitation) -> list[str]:
    seconds = sum(training_seconds(seat.run) for seat in result.seats)
    figures = [*(seat.earned for seat in result.seats), result.lower_bound]
    exact = [f"{result.exact.value:.3f}"] if result.exact else []
    return [f"`{result.agent}`", f"{result.seats[0].steps:,}", f"{seconds:.0f}", *map(_signed, figures), *exact]


def _rows(game: str, agents: Sequence[str], out: Path, steps: int | None, warm: bool) -> Iterator[list[str]]:
    for agent in agents:
        folder = out / re.sub(r"\W+", "_", f"{game} {agent} {steps or 'default'}{' warm' * warm}")
        start = agent if warm else None
        yield _row(
            exploit(
                agent,
                out=folder,
                game=game,
                steps=steps,
                games=GAMES[game],
                seed=REPORTING_SEED,
                start_from=start,
                responders=responders,
            )
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game", choices=GAMES)
    parser.add_argument("agents", nargs="*", help=f"by default {', '.join(DAS_AGENTS)}; or greedy")
    parser.add_argument("--steps", type=int, help="for each seat; by default the responder config's")
    parser.add_argument("--warm", action="store_true", help="start each responder from its target's weights")
    parser.add_argument("--out", type=Path, default=Path("runs/responders"), help="finished runs there are reused")
    given = parser.parse_args()
    is_das = given.game == "das"
    seats = ("As host", "As guest") if is_das else ("As Bright", "As Dark")
    headings = ["Agent", "Steps a seat", "Seconds", *seats, "Lower bound", *["Exact"] * is_das]
    agents = given.agents or (DAS_AGENTS if is_das else ["greedy"])
    print_table(headings, _rows(given.game, agents, given.out, given.steps, given.warm))


if __name__ == "__main__":
    main()
