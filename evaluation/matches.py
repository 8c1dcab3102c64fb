"""The results of a match of paired games, and the tallies that sum them up."""

import base64
import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..agents.chat.agent import Usage
from ..core.jit import Array
from ..core.tables import Part, Table, Tabular
from ..envs.game import Game
from ..envs.replay import MAX_NAME_LENGTH, Replay
from ..envs.text import Message
from .games import Finished, chance_seeds
from .intervals import Estimate, bounded_mean, margin_mean

WITHOUT_FORFEITS = tuple(f"{name}_without_forfeits" for name in ("games", "score", "score_low", "score_high"))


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


@dataclass(frozen=True, repr=False)
class Tally(Tabular):
    """Results from the agent's side. A win scores 1, a draw 1/2, and a loss 0 even if both lose.

    Attributes:
        wins: Games won.
        draws: Games drawn.
        losses: Games lost.
        score: The mean score.
        mean_return: The mean reward for a game.
        margin: In star triangles or points, as `reward="points"` pays it.
        won_both_seats: None in the tally of one seat.
        forfeits: The games that the agent forfeited, and those that the opponent did. None if neither could.
        without_forfeits: Its strength apart from those: the tally of the pairs in which neither side forfeited a game,
            or in one seat of such games. None if there are none, or if `forfeits` is.
    """

    wins: int
    draws: int
    losses: int
    score: Estimate
    mean_return: float
    margin: Estimate
    won_both_seats: BothSeats | None
    forfeits: tuple[int, int] | None = None
    without_forfeits: "Tally | None" = None

    @property
    def games(self) -> int:
        """How many it counts."""
        return self.wins + self.draws + self.losses

    def display(self) -> Iterator[Part]:
        headings = ["Wins", "Draws", "Losses", "Score [95% interval]", "Mean return", "Mean margin [95%]"]
        row = [self.wins, self.draws, self.losses, self.score, f"{self.mean_return:+z.3f}", self.margin.signed(2)]
        yield Table(headings, [row], (0, 1, 2, 4))
        yield from forfeit_tables({"Its opponent": self})

    def as_json(self) -> dict[str, Any]:
        """Return the figures as a dict for JSON."""
        apart = {
            "forfeits": dict(zip(("agent", "opponent"), self.forfeits or (), strict=False)),
            "without_forfeits": self.without_forfeits and self.without_forfeits.as_json(),
        }
        return {
            "games": self.games,
            "wins": self.wins,
            "draws": self.draws,
            "losses": self.losses,
            "score": self.score.mean,
            "interval": [self.score.low, self.score.high],
            "mean_return": self.mean_return,
            "margin": self.margin.as_json(),
            **({"won_both_seats": self.won_both_seats._asdict()} if self.won_both_seats else {}),
            **(apart if self.forfeits else {}),
        }


class Pairs(NamedTuple):
    """A match's results. Arrays are [agent or opponent, pair, the agent's seat]. Pairs are independent."""

    outcomes: Array
    returns: Array
    margins: Array
    widest_margin: float
    forfeits: Array | None = None  # None if neither side could.

    def __repr__(self) -> str:
        return f"<{self.outcomes.shape[1]:,} pairs of games>"

    @classmethod
    def of(cls, game: Game, halves: Sequence[Finished], forfeits: Array | None = None) -> "Pairs":
        by_half = [(half.outcomes, half.returns, game.margins(half.states)) for half in halves]
        outcomes, returns, margins = (np.stack([one.T, other.T[::-1]], 2) for one, other in zip(*by_half, strict=True))
        return cls(outcomes, returns, margins, game.widest_margin, forfeits)

    @classmethod
    def joined(cls, parts: Sequence["Pairs"]) -> "Pairs":
        outcomes, returns, margins = (np.concatenate([each[field] for each in parts], axis=1) for field in range(3))
        forfeits = [each.forfeits for each in parts if each.forfeits is not None]
        whole = cls(outcomes, returns, margins.astype(float), parts[0].widest_margin)
        return whole._replace(forfeits=np.concatenate(forfeits, axis=1)) if len(forfeits) == len(parts) else whole

    def played_out(self, seats: Sequence[int] = (0, 1)) -> Array:
        """Return for each pair whether neither side forfeited its games with the agent in these seats."""
        forfeits = np.zeros(self.outcomes.shape, bool) if self.forfeits is None else self.forfeits
        return np.asarray(~forfeits[:, :, seats].any(axis=(0, 2)))

    @property
    def scores(self) -> Array:
        """[agent or opponent, pair]"""
        return (self.outcomes.mean(axis=2) + 1) / 2

    def tally(self, side: int = 0, seats: Sequence[int] = (0, 1)) -> Tally:
        """Tally the games in which the agent had these seats: for it, or with `side=1` for the opponent."""
        outcomes, returns, margins = (array[side][:, seats] for array in (self.outcomes, self.returns, self.margins))
        wins, draws, losses = (int((outcomes == outcome).sum()) for outcome in (1, 0, -1))
        score = bounded_mean((outcomes.mean(axis=1) + 1) / 2)
        margin = margin_mean(margins.mean(axis=1), self.widest_margin)
        both_seats = self.won_both_seats(side) if len(seats) == 2 else None
        tally = Tally(wins, draws, losses, score, float(returns.mean()), margin, both_seats)
        if self.forfeits is None:
            return tally
        own, other = self.forfeits[[side, 1 - side]][:, :, seats].sum(axis=(1, 2)).tolist()
        kept = self.played_out(seats)
        rest = Pairs(self.outcomes[:, kept], self.returns[:, kept], self.margins[:, kept], self.widest_margin)
        return replace(tally, forfeits=(own, other), without_forfeits=rest.tally(side, seats) if kept.any() else None)

    def won_both_seats(self, side: int = 0) -> BothSeats:
        twice = (self.outcomes[[side, 1 - side]] == 1).all(axis=2)
        return BothSeats(float(twice[0].mean()), float(twice[1].mean()), float(twice.any(axis=0).mean()))

    def as_json(self) -> dict[str, Any]:
        seats = {f"player_{seat}": self.tally(seats=[seat]).as_json() for seat in range(2)}
        return {**self.tally().as_json(), "by_seat": seats}


@dataclass(frozen=True, repr=False)
class Match(Tabular):
    """An agent's paired games against one opponent.

    Attributes:
        opponent: Its name.
        by_agent_seat: The games in which the agent had seat 0, and seat 1. Both are in the order of the deals.
        game: The game and the options that were played.
        usage: The agent's and the opponent's, if either could forfeit.
        agent: The agent's name.
        pairs: The results of each pair of games, which `overall` and `in_seat` sum up.
        actions: By the agent's seat and the pair, where they are needed for replays. Empty in a `Report`.
        replies: Likewise a language model's, by step.
        figures: What the game's metrics found, by the name of the field of `Report` that lists them.
        prompts: As `replies`, the messages that were not the standard prompt.
    """

    opponent: str
    by_agent_seat: tuple[Finished, ...]  # Empty in a match that was saved or sent from a worker.
    game: Game
    usage: tuple[Usage, ...]
    agent: str
    pairs: Pairs
    actions: Sequence[list[list[int]]]
    replies: Sequence[Sequence[Mapping[Any, list[str]]]]  # JSON may have made the steps text.
    figures: Mapping[str, Any]
    prompts: Sequence[Sequence[Mapping[Any, list[Message]]]] = ()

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

    def display(self) -> Iterator[Part]:
        yield from score_tables([self])
        yield from forfeit_tables({self.opponent: self.overall})

    def as_json(self) -> dict[str, Any]:
        """Return the results, overall and by seat, as a dict for JSON."""
        usage = usage_json(dict(zip(("agent", "opponent"), self.usage, strict=False)))
        return {"opponent": self.opponent, **self.pairs.as_json(), **usage}

    def replays(self, seed: int) -> Iterator[tuple[int, int, Replay]]:
        """Yield each recorded game, after the agent's seat and the pair."""
        names = [name[:MAX_NAME_LENGTH] for name in (self.agent, self.opponent)]
        for seat, games in enumerate(self.actions):
            players = [names[seat], names[1 - seat]]
            for pair, (deal, actions) in enumerate(zip(chance_seeds(seed, len(games)).tolist(), games, strict=True)):
                words: dict[str, Any] = {
                    name: {int(step): own for step, own in kept[seat][pair].items()}
                    for name, kept in (("replies", self.replies), ("prompts", self.prompts))
                    if kept
                }
                yield seat, pair, Replay(self.game, actions, seed=deal, players=players, forfeit=True, **words)

    def as_record(self) -> dict[str, Any]:
        arrays = io.BytesIO()
        np.savez_compressed(arrays, *(each for each in self.pairs if each is not None))
        pairs = base64.b64encode(arrays.getvalue()).decode()
        words = {"_replies": self.replies, "_prompts": self.prompts}
        return {"_pairs": pairs, "_actions": self.actions, "_usage": self.usage, **words}

    @classmethod
    def from_record(cls, game: Game, record: Mapping[str, Any], figures: Mapping[str, Any] | None = None) -> "Match":
        forfeits: Sequence[Array] = ()
        if "_pairs" in record:
            outcomes, returns, margins, _, *forfeits = np.load(io.BytesIO(base64.b64decode(record["_pairs"]))).values()
        else:  # The benchmark of 0.1.0 saved lists, and none for its honesty games.
            outcomes, returns, margins = (np.array(record.get(key, ())) for key in ("outcomes", "outcomes", "margins"))
        agent, opponent = record.get("agent", ""), record.get("opponent", "")
        usage, actions, replies, prompts = (
            record.get(key, ()) for key in ("_usage", "_actions", "_replies", "_prompts")
        )
        pairs = Pairs(outcomes, returns, margins, game.widest_margin, *forfeits)
        usage = tuple(Usage(*own) for own in usage)
        return cls(opponent, (), game, usage, agent, pairs, actions, replies, figures or {}, prompts)


def usage_json(usage: dict[str, Usage]) -> dict[str, object]:
    return {"usage": {name: own._asdict() for name, own in usage.items()}} if usage else {}


def score_tables(matches: Sequence[Match]) -> Iterator[Table]:
    """Yield one agent's scores by opponent and seat, and then its margins."""
    rows, margins, for_points = [], [], any(match.game.options.reward == "points" for match in matches)
    for match in matches:
        seats = "both", *(name.title() for name in match.game.seat_names)
        for seat, tally in zip(seats, [match.overall, match.in_seat(0), match.in_seat(1)], strict=True):
            rows.append([match.opponent * (seat == "both"), seat, tally.wins, tally.draws, tally.losses, tally.score])
            rows[-1] += [f"{tally.mean_return:+.3f}"] * for_points
        shares = (f"{share:.1%}" for share in match.pairs.won_both_seats())
        margins.append([match.opponent, match.overall.margin.signed(2), *shares])
    headings = ["Against", "Seat", "Wins", "Draws", "Losses", "Score [95% interval]", *["Mean margin"] * for_points]
    yield Table(headings, rows, (2, 3, 4, 6))
    yield Table(["Against", "Mean margin [95%]", "Won both seats", "Lost both", "Either"], margins, (2, 3, 4))


def forfeit_tables(tallies: Mapping[str, Tally]) -> Iterator[Table]:
    """Yield the forfeits by opponent and the scores without them, if there were any."""
    rows = []
    for name, tally in tallies.items():
        if tally.forfeits and any(tally.forfeits):
            rest = tally.without_forfeits
            rows.append([name, *tally.forfeits, *((rest.games, rest.score) if rest else (0, "-"))])
    if rows:
        headings = ["Against", "Forfeited", "Won by forfeit", "Games in other pairs", "Their score [95%]"]
        yield Table(headings, rows, (1, 2, 3))


def usage_tables(usage: Mapping[str, Usage]) -> Iterator[Part]:
    """Yield the calls and tokens of each agent that has any to count."""
    counted = {name: own for name, own in usage.items() if any(own)}
    rows = [
        [name, own.calls, own.replies, own.invalid_replies - own.cut_off_replies, own.cut_off_replies, own.forfeits]
        for name, own in counted.items()
    ]
    if rows:
        yield Table(["", "Calls", "Replies", "Bad moves", "Cut off", "Forfeits"], rows, range(1, 6))
    elif usage:
        yield "No game was forfeited."
    if any(own.prompt_tokens or own.completion_tokens for own in counted.values()):
        tokens = [[name, f"{own.prompt_tokens:,}", f"{own.completion_tokens:,}"] for name, own in counted.items()]
        yield Table(["", "Tokens in prompts", "Tokens in replies"], tokens, (1, 2))
