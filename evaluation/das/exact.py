"""The grader of Das: exact solutions of one game. A policy is each seat's `Strategy`."""

from dataclasses import dataclass
from itertools import product
from typing import Any, NoReturn

import numpy as np

from ...agents.base import ExactAgent
from ...agents.das import solver
from ...agents.das.roster import plays_of
from ...agents.das.strategy import MIDDLE, Strategy, TableAgent, patron_columns, sights
from ...core.errors import InputError, one_of, tidy_name
from ...core.jit import Array
from ...envs.das.game import DasOptions
from ...envs.das.rules import COLUMNS, LAYOUTS, NONE
from ...envs.das.text import column_names
from ...envs.game import Game, seat_of
from ..grades import Solution
from .tabulating import DasTabulator

Tabulator = DasTabulator
UNSOLVABLE_NOTE = (
    "Exact values, best responses and exploitability exist here only for a single game. In a series the best "
    "layout depends on the standing and on the opponent's habits, and a match can be lost by both, so series "
    "are measured by playing them."
)


@dataclass(frozen=True)
class DasSolution(Solution):
    """A `Solution` of one game of Das.

    Attributes:
        seats: Each seat's strategy and values, which the methods read.
    """

    seats: tuple[solver.Evaluated, solver.Evaluated]

    @property
    def patron_values(self) -> Array:
        """The host's expected return once both patrons are known, by its patron's column and then the guest's."""
        return self.seats[0].patron_values.copy()

    def mix(
        self, player: str | int, own_patron: int = NONE, opposing_patron: int = NONE, sensed: Any = None
    ) -> list[dict[str, Any]]:
        """Return the layouts to mix for two patrons, likeliest first.

        Args:
            player: `"player_0"`, `"player_1"`, 0 or 1.
            own_patron: Its patron's column, from 0 to 4. Leave it out in simple Das.
            opposing_patron: Likewise for the opponent.
            sensed: The opposing tiles that a seal leader has seen, by the opponent's column, 0 where unseen.

        Returns:
            For each layout, its `tiles` from their owner's left, its `probability`, and the named `plays` that it is.
        """
        seat, columns = seat_of(player), patron_columns(self.game.options)
        if own_patron not in columns or opposing_patron not in columns:
            raise InputError("patrons are columns from 0 to 4 in standard Das, and are left out in simple Das")
        shown = [0] * 5 if sensed is None else list(sensed)
        seen = sights(self.game.options, seat).tiles.tolist()
        if shown not in seen:
            raise InputError(f"with these seals player_{seat} cannot have sensed {shown}")
        probs = self.seats[seat].strategy.layouts[max(own_patron, 0), max(opposing_patron, 0), seen.index(shown)]
        return [
            {
                "tiles": LAYOUTS[layout].tolist(),
                "probability": float(probs[layout]),
                "plays": plays_of(LAYOUTS[layout].tolist(), own_patron, opposing_patron),
            }
            for layout in np.argsort(-probs, kind="stable")[: np.count_nonzero(probs)]
        ]

    def mixes(self, player: str | int, own_patron: int = NONE, opposing_patron: int = NONE) -> list[dict[str, Any]]:
        """Return `mix` for everything that the player can sense. Without a seal lead that is one entry.

        Args:
            player: `"player_0"`, `"player_1"`, 0 or 1.
            own_patron: Its patron's column, from 0 to 4. Leave it out in simple Das.
            opposing_patron: Likewise for the opponent.

        Returns:
            Dicts with the tiles `sensed`, and the `layouts` for them.
        """
        seen = sights(self.game.options, seat_of(player)).tiles.tolist()
        return [{"sensed": shown, "layouts": self.mix(player, own_patron, opposing_patron, shown)} for shown in seen]

    def wilds(self) -> dict[str, Any] | None:
        """Return the probability of each column on a wild: the `host`'s, and the `guest`'s by the host's patron.

        It is None without patrons.
        """
        host, guest = (seat.strategy.wild.tolist() for seat in self.seats)
        return {"host": host[0], "guest": guest} if self.game.options.patrons else None

    def agent(self, seed: int | None = 0) -> ExactAgent:
        """Make an agent that plays these strategies. It refuses a game with other options.

        Args:
            seed: Of its random stream.
        """
        return TableAgent(self.game, seed, self._strategy)

    def _strategy(self, options: DasOptions, seat: int) -> Strategy:
        if options != self.game.options:
            raise InputError(
                f"this solution is for {self.game.all_option_values()}, and cannot play under other options. "
                "The agent nash plays an equilibrium under any"
            )
        return self.seats[seat].strategy


def check_solvable(game: Game) -> None:
    if not game.is_solvable:
        raise InputError(UNSOLVABLE_NOTE)


def checked_policy(game: Game, given: Array) -> NoReturn:
    raise InputError('Das grades only agents. For an array over the public tree of Dubh Solus, give game="dubh_solus"')


def solve(game: Game, tolerance: float | None) -> DasSolution:
    if tolerance is not None:
        raise InputError("Das is solved exactly, by linear programming, so it takes no tolerance")
    return _solution(game, *solver.equilibrium(game.options))


def respond(game: Game, policy: list[Strategy], samples: int | None) -> DasSolution:
    host, guest = (solver.respond(game.options, seat, policy[1 - seat]) for seat in range(2))
    return _solution(game, host, guest, samples)


def honesty(response: DasSolution) -> dict[str, float]:
    return {}


def earned(response: DasSolution, policy: list[Strategy]) -> float:
    options, seats = response.game.options, enumerate(response.seats)
    return sum(solver.expected_return(options, seat, own.strategy, policy[1 - seat]) for seat, own in seats) / 2


def _solution(game: Game, host: solver.Evaluated, guest: solver.Evaluated, samples: int | None = None) -> DasSolution:
    return DasSolution(game, (host.value, guest.value), samples, (host, guest))


def patron_pairs(solution: DasSolution, names: str | None) -> list[tuple[int, int]]:
    """Return the columns that `host,guest` or `all` stands for. By default both patrons are in the middle."""
    options = solution.game.options
    if not options.patrons:
        if names is not None:
            raise InputError("simple Das has no patrons")
        return [(NONE, NONE)]
    if names is None or tidy_name(names) == "all":
        return [(MIDDLE, MIDDLE)] if names is None else list(product(range(COLUMNS), range(COLUMNS)))
    aspects = [name.lower() for name in column_names(options.tribe)]
    if names.count(",") != 1:
        raise InputError(f"patrons must be HOST,GUEST or all, with each of the two from: {', '.join(aspects)}")
    host, guest = (aspects.index(one_of("Aspect", name, aspects)) for name in names.split(","))
    return [(host, guest)]
