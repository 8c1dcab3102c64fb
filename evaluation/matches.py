"""Paired games between two agents: the same chance for both games of a pair, with the seats swapped."""

import base64
import copy
import io
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..agents.base import Agent
from ..agents.chat.agent import Usage
from ..agents.forfeits import may_forfeit
from ..core.checks import whole_between
from ..core.errors import InputError
from ..core.jit import Array
from ..core.rng import derive_seed
from ..envs.game import Game
from .games import Finished, GameCallback, chance_seeds, play_games
from .intervals import Estimate, bounded_mean, margin_mean
from .usage import UsageRecorder, usage_json

MAX_GAMES, MAX_TOTAL_GAMES = 1_000_000, 100_000_000


class BothSeats(NamedTuple):
    """The shares of the pairs that one agent won from both seats. The deal alone cannot have decided those.

    Attributes:
        agent: Those that the agent won twice.
        opponent: Those that the opponent won twice.
        either: Their sum.
    """

    agent: float
    opponent: float
    either: float


@dataclass(frozen=True)
class Tally:
    """Results from the agent's side. A win scores 1, a draw 1/2, and a loss 0 even if both lose.

    Attributes:
        wins: Games won.
        draws: Games drawn.
        losses: Games lost.
        score: The mean score.
        mean_return: The mean reward for a game.
        margin: In star triangles or points, as `reward="points"` pays it.
        won_both_seats: None in the tally of one seat.
    """

    wins: int
    draws: int
    losses: int
    score: Estimate
    mean_return: float
    margin: Estimate
    won_both_seats: BothSeats | None

    def as_json(self) -> dict[str, Any]:
        """Return the figures as a dict for JSON."""
        return {
            "games": self.wins + self.draws + self.losses,
            "wins": self.wins,
            "draws": self.draws,
            "losses": self.losses,
            "score": self.score.mean,
            "interval": [self.score.low, self.score.high],
            "mean_return": self.mean_return,
            "margin": self.margin.as_json(),
            **({"won_both_seats": self.won_both_seats._asdict()} if self.won_both_seats else {}),
        }


class Pairs(NamedTuple):
    """A match without its states. Arrays are [agent or opponent, pair, the agent's seat]. Pairs are independent."""

    outcomes: Array
    returns: Array
    margins: Array
    widest_margin: float

    @classmethod
    def joined(cls, parts: Sequence["Pairs"]) -> "Pairs":
        outcomes, returns, margins = (np.concatenate([part[field] for part in parts], axis=1) for field in range(3))
        return cls(outcomes, returns, margins, parts[0].widest_margin)

    def packed(self) -> str:
        """As short text, for a JSON file."""
        content = io.BytesIO()
        np.savez_compressed(content, *self)
        return base64.b64encode(content.getvalue()).decode()

    @classmethod
    def unpacked(cls, text: str) -> "Pairs":
        outcomes, returns, margins, widest = np.load(io.BytesIO(base64.b64decode(text))).values()
        return cls(outcomes, returns, margins, float(widest))

    @property
    def scores(self) -> Array:
        """[agent or opponent, pair]"""
        return (self.outcomes.mean(axis=2) + 1) / 2

    def tally(self, side: int = 0, seats: Sequence[int] = (0, 1)) -> Tally:
        """The agent's, or with `side=1` the opponent's, over the games in which the agent had these seats."""
        outcomes, returns, margins = (array[side][:, seats] for array in (self.outcomes, self.returns, self.margins))
        wins, draws, losses = (int((outcomes == outcome).sum()) for outcome in (1, 0, -1))
        score = bounded_mean((outcomes.mean(axis=1) + 1) / 2)
        margin = margin_mean(margins.mean(axis=1), self.widest_margin)
        both_seats = self.won_both_seats(side) if len(seats) == 2 else None
        return Tally(wins, draws, losses, score, float(returns.mean()), margin, both_seats)

    def won_both_seats(self, side: int = 0) -> BothSeats:
        twice = (self.outcomes[[side, 1 - side]] == 1).all(axis=2)
        return BothSeats(float(twice[0].mean()), float(twice[1].mean()), float(twice.any(axis=0).mean()))

    def as_json(self) -> dict[str, Any]:
        seats = {f"player_{seat}": self.tally(seats=[seat]).as_json() for seat in range(2)}
        return {**self.tally().as_json(), "by_seat": seats}


@dataclass(frozen=True)
class Match:
    """An agent's paired games against one opponent.

    Attributes:
        opponent: Its name.
        by_agent_seat: The games in which the agent had seat 0, and seat 1. Both are in the order of the deals.
        game: The game and the options that were played.
        usage: The agent's and the opponent's, if either could forfeit.
    """

    opponent: str
    by_agent_seat: tuple[Finished, Finished]
    game: Game
    usage: tuple[Usage, ...] = ()

    @cached_property
    def pairs(self) -> Pairs:
        halves = [(half.outcomes, half.returns, self.game.margins(half.states)) for half in self.by_agent_seat]
        outcomes, returns, margins = (
            np.stack([first.T, second.T[::-1]], axis=2) for first, second in zip(*halves, strict=True)
        )
        return Pairs(outcomes, returns, margins, self.game.widest_margin)

    @property
    def overall(self) -> Tally:
        """The agent's results over both seats."""
        return self.pairs.tally()

    def in_seat(self, seat: int) -> Tally:
        """Return the agent's results in one seat.

        Args:
            seat: 0 or 1.
        """
        return self.pairs.tally(seats=[seat])

    def as_json(self) -> dict[str, Any]:
        """Return the results, overall and by seat, as a dict for JSON."""
        usage = usage_json(dict(zip(("agent", "opponent"), self.usage, strict=False)))
        return {"opponent": self.opponent, **self.pairs.as_json(), **usage}


def count_pairs(games: int) -> int:
    if whole_between("the number of games", games, 2, MAX_GAMES) % 2:
        raise InputError(f"games are played in pairs, so their number must be even, not {games}")
    return games // 2


def check_total_games(matches: int, games: int) -> None:
    if matches * games > MAX_TOTAL_GAMES:
        raise InputError(f"{matches:,} matches of {games:,} games are over the limit of {MAX_TOTAL_GAMES:,} games")


def play_seat(
    game: Game,
    agent: Agent,
    opponent: Agent,
    seat: int,
    games: int,
    seed: int,
    callbacks: Sequence[GameCallback] = (),
    number: int = 0,
    order: int = 0,
) -> Finished:
    """The half of a match in which the agent has this seat.

    Matches with another `number` have the same deals, but other random draws for the agents. With another `order`
    only the order in which a user's agent meets the deals is different.
    """
    agent, opponent = _unplayed(agent), _unplayed(opponent)
    players = (agent, opponent) if seat == 0 else (opponent, agent)
    agent_seed = derive_seed(seed, "agents", 2 * number + seat)
    return play_games(game, players, chance_seeds(seed, count_pairs(games)), agent_seed, callbacks, order)


def play_match(
    game: Game,
    agent: Agent,
    opponent: Agent,
    games: int,
    seed: int,
    callbacks: Sequence[Sequence[GameCallback]] = ((), ()),
    number: int = 0,
    order: int = 0,
) -> Match:
    """`callbacks` holds those for each seat of the agent's."""
    counters = [[UsageRecorder(players)] for players in ((agent, opponent), (opponent, agent))]
    if not (may_forfeit(agent) or may_forfeit(opponent)):
        counters = [[], []]
    first, second = (
        play_seat(game, agent, opponent, seat, games, seed, [*counters[seat], *callbacks[seat]], number, order)
        for seat in (0, 1)
    )
    usage = [
        one.by_seat[side].plus(other.by_seat[1 - side]) for one, other in zip(*counters, strict=True) for side in (0, 1)
    ]
    return Match(opponent.name, (first, second), game, tuple(usage))


def _unplayed(agent: Agent) -> Agent:
    """A copy, which has seen none of the deals. Without `reset` every copy would repeat the same random draws."""
    if agent.is_unshared and not agent.is_built_in and hasattr(agent.unwrapped, "reset"):
        with suppress(Exception):  # One that holds a lock or a connection plays itself.
            return copy.deepcopy(agent)
    return agent
