"""What responders earn: in Das beside the exact figure, and in Dubh Solus against the agents named."""

import argparse
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from dasolus.training import Exploitation, exploit

from .common import REPORTING_SEED, print_table, training_seconds

DAS_AGENTS = ("conservative", "random", "jun_pyo", "nash")
# A game of Das is so short that its figure can be nearly free of noise.
GAMES = {"das": 200_000, "dubh_solus": 4000}


def _row(result: Exploitation) -> list[str]:
    seconds = sum(training_seconds(seat.run) for seat in result.seats if seat.run)
    seats = [f"{seat.earned.signed()}, `{name}`" for seat, name in zip(result.seats, result.responders, strict=True)]
    exact = [f"{result.exact.value:.3f}"] if result.exact else []
    return [
        f"`{result.agent}`",
        f"{result.seats[0].steps:,}",
        f"{seconds:.0f}",
        *seats,
        result.lower_bound.signed(),
        *exact,
    ]


def _rows(given: argparse.Namespace, agents: Sequence[str]) -> Iterator[list[str]]:
    settings: Any = {
        "game": given.game,
        "steps": given.steps,
        "games": given.games or GAMES[given.game],
        "seed": REPORTING_SEED,
    }
    settings |= {"game_options": {"deal": "even"} if given.even else {}, "responders": given.responders}
    for agent in agents:
        name = f"{given.game} {agent} {given.steps or 'default'}{' warm' * given.warm}{' even' * given.even}"
        start = agent if given.warm else None
        yield _row(exploit(agent, out=given.out / re.sub(r"\W+", "_", name), start_from=start, **settings))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game", choices=GAMES)
    parser.add_argument("agents", nargs="*", help=f"by default {', '.join(DAS_AGENTS)}; or greedy")
    parser.add_argument("--steps", type=int, help="for each seat; by default the responder config's")
    parser.add_argument("--warm", action="store_true", help="start each responder from its target's weights")
    parser.add_argument("--games", type=int, help=f"by default {GAMES}")
    parser.add_argument("--even", action="store_true", help="on even deals")
    parser.add_argument("--responders", help="as for dasolus exploit")
    parser.add_argument("--out", type=Path, default=Path("runs/responders"), help="finished runs there are reused")
    given = parser.parse_args()
    is_das = given.game == "das"
    seats = ("As host", "As guest") if is_das else ("As Bright", "As Dark")
    headings = ["Agent", "Steps a seat", "Seconds", *seats, "Lower bound", *["Exact"] * is_das]
    agents = given.agents or (DAS_AGENTS if is_das else ["greedy"])
    print_table(headings, _rows(given, agents))


if __name__ == "__main__":
    main()
