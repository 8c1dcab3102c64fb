"""Playing a match between two agents: the same chance for both games of a pair, with the seats swapped."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..agents.base import Agent
from ..agents.chat.agent import Usage, chat_agent_in
from ..agents.faults import is_forfeit, may_forfeit
from ..agents.loading import load_for
from ..agents.rosters import members_of, split_manners
from ..core.errors import InputError, whole_between
from ..core.jit import Array
from ..core.rng import derive_seed
from ..core.user_code import is_import_path
from ..envs.game import Game
from ..envs.text import Conversation, Transcript
from .games import Finished, GameCallback, View, chance_seeds, play_games
from .matches import Match, Pairs

MAX_GAMES = 1_000_000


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
    is_factory = any(isinstance(each, str) and is_import_path(split_manners(each)[0]) for each in members_of(source))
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
