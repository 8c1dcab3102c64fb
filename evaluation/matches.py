"""Paired games between two agents: the same chance for both games of a pair, with the seats swapped."""

import base64
import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..agents.base import Agent
from ..agents.chat.agent import Usage, chat_agent_in
from ..agents.faults import is_forfeit, may_forfeit
from ..agents.loading import load_for
from ..agents.rosters import split_manners
from ..core.errors import InputError, whole_between
from ..core.jit import Array
from ..core.rng import derive_seed
from ..core.user_code import is_import_path
from ..envs.game import Game
from ..envs.replay import MAX_NAME_LENGTH, Replay
from ..envs.text import Conversation, Message, Transcript
from .games import Finished, GameCallback, View, chance_seeds, play_games
from .intervals import Estimate, bounded_mean, margin_mean

MAX_GAMES = 1_000_000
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


@dataclass(frozen=True)
class Match:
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
    def from_record(cls, game: Game, record: Mapping[str, Any], metrics: "Metrics | None" = None) -> "Match":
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
        figures = metrics.from_record(record) if metrics else {}
        return cls(opponent, (), game, usage, agent, pairs, actions, replies, figures, prompts)


@dataclass(frozen=True, eq=False)
class Player:
    """A loaded agent, with the `source` that the user gave for it and, if that is a factory, the way to call it."""

    name: str
    agent: Agent
    source: Any = None
    factory: Callable[[int], Agent] | None = None  # Takes a seed.

    def new_agent(self, seed: int) -> Agent:
        """Call the factory, for an agent that has seen no deal. Any other agent is used as given."""
        if self.factory is None:
            return self.agent
        made = self.factory(seed)
        made.forfeits_on_fault, made.has_shown_fault = self.agent.forfeits_on_fault, self.agent.has_shown_fault
        return made


class Metrics(Protocol):
    """Measures more than the score of a pairing's agent. A game's `metrics` part makes one, as `evaluate` calls it."""

    opponents: tuple[str, ...]  # In place of the game's default ones, if there are any.
    times_played: int  # How often each game is played.
    sampling_calls: float  # The most further calls of a language model, in each match.
    needs_actions: bool

    def callbacks(self, seat: int, seed: int) -> list[GameCallback]:
        """Return new callbacks for the half of a match in which the agent has this seat."""

    def figures(self, pairing: "Pairing", match: Match, callbacks: list[list[Any]]) -> dict[str, Any]:
        """Return the match's `figures`, from what the callbacks of each seat saw."""

    def as_record(self, figures: Mapping[str, Any]) -> dict[str, Any]:
        """Return the figures that are saved with a match, as JSON values."""

    def from_record(self, record: Mapping[str, Any]) -> dict[str, Any]:
        """Undo `as_record`."""


class Pairing(NamedTuple):
    """A match that is to be played. `number` and `order` are those of `play_half`."""

    game: Game
    agent: Player
    opponent: Player
    games: int
    seed: int
    number: int = 0
    order: int = 0
    metrics: Metrics | None = None
    block: str = ""  # The name under which it is saved, if it is only a part of a longer match.

    @property
    def players(self) -> tuple[Player, Player]:
        return self.agent, self.opponent

    @property
    def times_played(self) -> int:
        return self.metrics.times_played if self.metrics else 1

    def for_worker(self) -> "Pairing":
        """Call the factories now for each half of the match, since a worker need not have the files that they read."""

        def with_agents_made(side: int, player: Player) -> Player:
            if player.factory is None:
                return player
            seeds = (_factory_seed(self.seed, self.number, seat, side) for seat in (0, 1))
            made = {seed: [player.factory(seed) for _ in range(self.times_played)] for seed in seeds}
            return replace(player, factory=lambda seed: made[seed].pop())

        return self._replace(agent=with_agents_made(0, self.agent), opponent=with_agents_made(1, self.opponent))


def load_player(game: Game, source: Any, seed: int = 0, trust_code: bool = False, agent: Agent | None = None) -> Player:
    """Load a player, unless its `agent` is given. A language model is made once, since it has one budget and cache."""
    load = partial(load_for, game, source, trust_code=trust_code)
    agent = load(seed) if agent is None else agent
    is_factory = isinstance(source, str) and is_import_path(split_manners(source)[0])
    return Player(agent.name, agent, source, load if is_factory and not chat_agent_in(agent) else None)


def count_pairs(games: int) -> int:
    if whole_between("the number of games", games, 2, MAX_GAMES) % 2:
        raise InputError(f"games are played in pairs, so their number must be even, not {games}")
    return games // 2


def play_half(
    game: Game,
    agent: Player,
    opponent: Player,
    seat: int,
    games: int,
    seed: int,
    callbacks: Sequence[GameCallback] = (),
    number: int = 0,
    order: int = 0,
) -> Finished:
    """Play the half of a match in which the agent has this seat.

    Matches with another `number` have the same deals, but other random draws for the agents. With another `order`
    only the order in which a user's agent meets the deals is different.
    """
    players = agent, opponent
    agents = [player.new_agent(_factory_seed(seed, number, seat, side)) for side, player in enumerate(players)]
    deals, agent_seed = chance_seeds(seed, count_pairs(games)), derive_seed(seed, "agents", 2 * number + seat)
    finished = play_games(game, [agents[seat], agents[1 - seat]], deals, agent_seed, callbacks, order)
    for player, made in zip(players, agents, strict=True):
        player.agent.has_shown_fault = made.has_shown_fault
    return finished


def play_match(pairing: Pairing, record_actions: bool = False) -> Match:
    """Play both halves of a match."""
    game, agent, opponent, games, seed, number, order, metrics, _ = pairing
    agents, halves = [agent.agent, opponent.agent], []
    counters = [_UsageCounter(agents, seat, games // 2) for seat in (0, 1) if any(map(may_forfeit, agents))]
    is_recorded = record_actions or (metrics and metrics.needs_actions)
    recorders = [ActionRecorder(game, games // 2) for _ in (0, 1) if is_recorded]
    callbacks = [metrics.callbacks(seat, seed) if metrics else [] for seat in (0, 1)]
    for seat in (0, 1):
        # The counter comes first, so that it leaves out the calls that other callbacks make.
        own = [*counters[seat : seat + 1], *callbacks[seat], *recorders[seat : seat + 1]]
        halves.append(play_half(game, agent, opponent, seat, games, seed, own, number, order))
    usage = tuple(first.plus(second) for first, second in zip(*(each.by_side for each in counters), strict=True))
    pairs = Pairs.of(game, halves, np.stack([each.forfeits for each in counters], axis=2) if counters else None)
    actions = [half.actions for half in recorders]
    replies = [[each.replies for each in half.transcripts] for half in recorders]
    prompts = [[each.prompts for each in half.transcripts] for half in recorders]
    match = Match(opponent.name, tuple(halves), game, usage, agent.name, pairs, actions, replies, {}, prompts)
    return replace(match, figures=metrics.figures(pairing, match, callbacks)) if metrics else match


def _factory_seed(seed: int, number: int, seat: int, side: int) -> int:
    """Differs by side, or two agents from one factory would mirror each other."""
    return derive_seed(seed, f"factory {side}", 2 * number + seat)


class ActionRecorder(GameCallback):
    def __init__(self, game: Game, games: int) -> None:
        self.actions: list[list[int]] = [[] for _ in range(games)]
        self.transcripts = [Transcript(game) for _ in range(games)]

    def on_conversation(self, game: int, conversation: Conversation, view: View) -> None:
        self.transcripts[game].add(len(self.actions[game]) + 1, conversation, view)

    def on_actions(self, games: Array, seat: int, view: View, hidden: Array, actions: Array) -> None:
        for game, action in zip(games.tolist(), actions.tolist(), strict=True):
            self.actions[game].append(action)


class _UsageCounter(GameCallback):
    """Counts the calls and forfeits of an agent and its opponent, in the half in which the agent has this seat."""

    def __init__(self, agents: Sequence[Agent], seat: int, games: int) -> None:
        self._agents, self._seat, self._before = agents, seat, Usage()
        self.by_side, self.forfeits = [Usage(), Usage()], np.zeros((2, games), bool)

    def on_observation(self, games: Array, seat: int, view: View) -> View:
        self._before = usage_of(self._agents[seat ^ self._seat])
        return view

    def on_actions(self, games: Array, seat: int, view: View, hidden: Array, actions: Array) -> None:
        side, forfeits = seat ^ self._seat, is_forfeit(view["action_mask"], actions)
        self.forfeits[side, games[forfeits]] = True
        spent = usage_of(self._agents[side]).plus(self._before, -1)._replace(forfeits=int(forfeits.sum()))
        self.by_side[side] = self.by_side[side].plus(spent)


def usage_of(agent: Agent) -> Usage:
    return chat.usage if (chat := chat_agent_in(agent)) else Usage()


def usage_json(usage: dict[str, Usage]) -> dict[str, object]:
    return {"usage": {name: own._asdict() for name, own in usage.items()}} if usage else {}
