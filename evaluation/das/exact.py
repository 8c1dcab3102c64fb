"""The grader of Das: exact solutions of one game. A policy is each seat's `Strategy`."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any, NoReturn

import numpy as np

from ...agents.base import ExactAgent
from ...agents.das import solver
from ...agents.das.roster import plays_of
from ...agents.das.strategy import MIDDLE, Strategy, TableAgent, patron_columns, sights
from ...core.errors import InputError, advice, one_of, tidy_name
from ...core.jit import Array
from ...core.tables import Part, Table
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


@dataclass(frozen=True, repr=False)
class DasSolution(Solution):
    """A `Solution` of one game of Das.

    Attributes:
        seats: Each seat's strategy and values, which the methods read.
        is_response: Whether it is a best response to an agent, and no equilibrium.
    """

    seats: tuple[solver.Evaluated, solver.Evaluated]
    is_response: bool = False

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
        agent = TableAgent(self.game, seed, self._strategy)
        agent.name = "best_response" if self.is_response else "equilibrium"
        return agent

    def display(self, against: str = "the agent", patrons: str | None = None) -> Iterator[Part]:
        names, pairs, (host_value, guest_value) = self._patron_names, _patron_pairs(self.game, patrons), self.values
        kind = f"Best response to {against}" if self.is_response else "Equilibrium"
        yield f"{kind} in {self.game.label('Das')}"
        yield f"Value: {host_value:+z.4f} as host, {guest_value:+z.4f} as guest ({self.note})"
        if wilds := self.wilds():
            values = [[names[host], *(f"{each:+z.4f}" for each in row)] for host, row in enumerate(self.patron_values)]
            yield Table(["Host's value: its patron \\ the guest's", *names.values()], values, range(1, 6))
            choices = [
                ("host", "", wilds["host"]),
                *(("guest", names[c], each) for c, each in enumerate(wilds["guest"])),
            ]
            taken = [[*who, " or ".join(names[int(c)] for c in np.flatnonzero(probs))] for *who, probs in choices]
            yield Table(["On a wild", "Host's patron", "Takes"], taken)
        for host, guest in pairs:
            for seat, own, opposing in ((0, host, guest), (1, guest, host)):
                where = f", patron {names[own]} against {names[opposing]}" * (own != NONE)
                yield f"The {self.game.seat_names[seat]}'s layouts{where}"
                yield self._mix_table(self.mixes(seat, own, opposing))
        if len(names) > 1 and len(pairs) == 1:
            yield f"For other patrons, {advice('call mix', 'add for example --patrons blood,death or --patrons all')}"

    def as_json(self, against: str | None = None, patrons: str | None = None) -> dict[str, Any]:
        return {
            "game_options": self.game.all_option_values(),
            "against": against,
            "value": self.value,
            "note": self.note,
            "values": list(self.values),
            "patron_values": self.patron_values.tolist(),
            "wilds": self.wilds(),
            "mixes": [
                {
                    "host_patron": self._patron_names[host].lower(),
                    "guest_patron": self._patron_names[guest].lower(),
                    "host": self.mixes(0, host, guest),
                    "guest": self.mixes(1, guest, host),
                }
                for host, guest in _patron_pairs(self.game, patrons)
            ],
        }

    @property
    def _patron_names(self) -> dict[int, str]:
        return dict(enumerate(column_names(self.game.options.tribe))) if self.game.options.patrons else {NONE: "none"}

    def _mix_table(self, mixes: list[dict[str, Any]]) -> Table:
        """List the layouts. A seal leader has a mix for everything that it can sense."""
        sensed = ["Sensed, from the opponent's left"] * (len(mixes) > 1)
        rows = [
            [
                *[" ".join(str(tile or "?") for tile in mix["sensed"]) * (index == 0)] * len(sensed),
                f"{layout['probability']:.2%}",
                *layout["tiles"],
                ", ".join(layout["plays"]),
            ]
            for mix in mixes
            for index, layout in enumerate(mix["layouts"])
        ]
        headings = [*sensed, "How often", *column_names(self.game.options.tribe), "Named plays"]
        return Table(headings, rows, range(len(sensed), len(headings) - 1))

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
    raise InputError(
        'Das evaluates only agents. For an array over the public tree of Dubh Solus, give game="dubh_solus"'
    )


def solve(game: Game, tolerance: float | None) -> DasSolution:
    if tolerance is not None:
        raise InputError("Das is solved exactly, by linear programming, so it takes no tolerance")
    host, guest = solver.equilibrium(game.options)
    return DasSolution(game, (host.value, guest.value), None, (host, guest))


def respond(game: Game, policy: list[Strategy], samples: int | None) -> DasSolution:
    host, guest = (solver.respond(game.options, seat, policy[1 - seat]) for seat in range(2))
    return DasSolution(game, (host.value, guest.value), samples, (host, guest), is_response=True)


def mixed(game: Game, policies: list[list[Strategy]], weights: Array) -> list[Strategy]:
    """Weigh each policy's layouts by its chance of having that patron: by a roll, or by its choice on a wild."""
    strategies = []
    for own in zip(*policies, strict=True):
        wilds, layouts = map(np.array, zip(*own, strict=True))
        reach = (weights[:, None, None] * (1 + wilds.mT[:, : wilds.shape[1]]))[..., None, None]
        strategies.append(Strategy(np.tensordot(weights, wilds, 1), (reach * layouts).sum(axis=0) / reach.sum(axis=0)))
    return strategies


def honesty(response: DasSolution) -> dict[str, float]:
    return {}


def earned(response: DasSolution, policy: list[Strategy]) -> float:
    options, seats = response.game.options, enumerate(response.seats)
    return sum(solver.expected_return(options, seat, own.strategy, policy[1 - seat]) for seat, own in seats) / 2


def _patron_pairs(game: Game, names: str | None) -> list[tuple[int, int]]:
    """Return the columns that `host,guest` or `all` stands for. By default both patrons are in the middle."""
    options = game.options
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
