"""Seats, opponents and the opponents' actions in a batch of games. Training and the single-agent envs share them."""

from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from ..core.errors import AgentError, one_of, tidy_name
from ..core.jit import Array, kernel, rule
from ..core.rng import branch, derive_seed
from ..envs.batch import Step
from ..envs.game import PLAYERS, Game, seat_of
from .base import Agent, RandomAgent
from .faults import RowError, checked_actions
from .loading import load_for
from .populations import checked_weights, is_weights
from .sampling import sample_uniformly
from .states import copied_states, restart_states

LEARNER = -1
# Single envs that were given the same object, by its id: the one whose game it is playing.
_BORROWERS: "WeakValueDictionary[int, Seating]" = WeakValueDictionary()


def load_pool(pool: Any, game: Game, trust_code: bool) -> tuple[list[Agent], list[float]]:
    """Load agents and weights from one agent, a list of agents or (agent, weight) pairs, or a dict of weights."""
    entries = list(pool.items()) if is_weights(pool) else pool if isinstance(pool, list | tuple) else [pool]
    pairs = [entry if isinstance(entry, list | tuple) and len(entry) == 2 else (entry, 1) for entry in entries]
    weights = checked_weights([weight for _, weight in pairs])
    return [load_for(game, agent, trust_code=trust_code) for agent, _ in pairs], weights


def parse_seat(game: Game, seat: str | int) -> int | None:
    """Read a seat, a player or a seat's name. `"random"` gives None."""
    if not isinstance(seat, str):
        return seat_of(seat)
    names = (*PLAYERS, *game.seat_names)
    return None if tidy_name(seat) == "random" else names.index(one_of("seat", seat, (*names, "random"))) % 2


def reseed(agents: Sequence[Agent], seed: int) -> None:
    """Seed the users' objects that have one generator for all games. The rest are seeded as each game starts."""
    for index, agent in enumerate(agents):
        if not agent.one_game_at_a_time:
            agent.reset(derive_seed(seed, "opponent", index))


class Seating:
    """The learner's seat and its opponent in each game of a batch, with the opponents' memories.

    It draws nothing itself. Like an agent, it is given its random numbers.

    Attributes:
        players: `[game, seat]`: LEARNER, or an index into `agents`.
        agents: The pool, and after it those who have left it but are still in a game.
        seeds: For messages, the seed that each game was given for itself, or None.
    """

    def __init__(self, size: int, seed: int | None = None) -> None:
        """`seed` is the whole batch's, for messages."""
        self.players, self.seeds = np.full((size, 2), LEARNER), np.full(size, None)
        self.agents: list[Agent] = []
        self._seed, self._thresholds = seed, np.ones(1)
        self._states: dict[Agent, Array] = {}
        self._borrowed: object = None
        self._found = np.zeros(size, np.int64)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self._borrowed is not None:
            _BORROWERS[id(self._borrowed)] = self

    @property
    def opponents(self) -> Array:
        """LEARNER in self-play, where it has both seats."""
        return self.players.max(axis=1)

    def actors(self, step: Step) -> Array:
        return np.where(step.player, self.players[:, 1], self.players[:, 0])

    def playing(self) -> list[Agent]:
        """The agents who are in some game."""
        return [self.agents[index] for index in np.setdiff1d(self.players, [LEARNER])]

    def set_pool(self, agents: Sequence[Agent], weights: Sequence[float], self_weight: float = 0.0) -> None:
        """Draw from these agents from now on. Games in progress keep their opponents."""
        for agent, weight in zip(agents, weights, strict=True):
            if weight and len(self.players) > 1:
                self._states_of(agent)  # One that cannot be copied is refused before anything changes.
        listed = [*agents, *(agent for agent in self.playing() if agent not in agents)]
        indices = [listed.index(agent) if agent in listed else LEARNER for agent in self.agents]
        self.players[:], self.agents = np.array([*indices, LEARNER])[self.players], listed
        self._states = {agent: states for agent, states in self._states.items() if agent in listed}
        totals = np.cumsum(np.array([self_weight, *weights]) / max([self_weight, *weights]))  # Scaled to stay finite.
        self._thresholds = totals / totals[-1]

    def start(self, games: Array, lots: Array, seats: Array | int) -> None:
        """Seat the learner in the `games` that begin. Each one's lot, uniform in [0, 1), draws its opponent."""
        self.players[games, seats] = LEARNER
        self.players[games, 1 - seats] = LEARNER + self._thresholds.searchsorted(lots, "right")
        self.clear_memories(games, lots)

    def clear_memories(self, games: Array, lots: Array) -> None:
        """Give each game's opponent a new state. An object in it is seeded by the last bits of the game's lot."""
        for index, agent in enumerate(self.agents):
            if agent.has_memory and (own := self.opponents[games] == index).any():
                if len(self.players) == 1 and agent.one_game_at_a_time:
                    self._states[agent] = self._borrow(agent)
                restart_states(agent, self._states_of(agent), games[own], lots[own] * 2**53 % 2**32)

    def act(self, step: Step, active: Array, keys_for: Callable[[Agent, Array], Array]) -> Array:
        """Return the actions of the opponents who are to act in the `active` games, and zero elsewhere.

        `keys_for` gives an agent's random keys for some games.
        """
        actions = np.zeros(len(self.players), np.int64)
        for index, agent in enumerate(self.agents):
            if not len(games := self._found[: _find_awaiting(index, self.players, step.player, active, self._found)]):
                continue
            if type(agent) is RandomAgent:  # It needs no copy of the observations, and no check.
                actions[games] = sample_uniformly(step.action_mask, games, keys_for(agent, games))
                continue
            states = self._states_of(agent)
            given = step.observation.take(games, 0), step.action_mask.take(games, 0), states.take(games, 0)
            try:
                actions[games], after = checked_actions(agent, *given, keys_for(agent, games))
            except RowError as error:
                place = self._describe(None if error.row is None else games[error.row], step, agent.game)
                raise AgentError(f"{error} (in {place})") from error
            if agent.has_memory:
                states[games] = after
        return actions

    def numeric_states(self) -> Array:
        """Return each game's opponent's state, padded to the widest. An object's own memory is left out."""
        saved = np.zeros((len(self.players), max((len(agent.blank_state) for agent, _ in self._numeric()), default=0)))
        for agent, games in self._numeric():
            saved[games, : len(agent.blank_state)] = self._states_of(agent)[games]
        return saved

    def restore_states(self, saved: Array) -> None:
        for agent, games in self._numeric():
            self._states_of(agent)[games] = saved[games, : len(agent.blank_state)]

    def give_back(self) -> None:
        """Let other single envs play with the object that this one has borrowed."""
        _BORROWERS.pop(id(self._borrowed), None)
        self._borrowed = None

    def _borrow(self, agent: Agent) -> Array:
        """A single game is played by the user's object itself, unless that is in the middle of another."""
        self.give_back()
        if _BORROWERS.setdefault(id(agent.unwrapped), self) is not self:
            return copied_states(agent, 1)
        self._borrowed = agent.unwrapped
        return agent.new_states(1)

    def _states_of(self, agent: Agent) -> Array:
        if agent not in self._states:
            self._states[agent] = copied_states(agent, len(self.players))
        return self._states[agent]

    def _numeric(self) -> list[tuple[Agent, Array]]:
        """The agents in play whose states are numbers, each with its games."""
        numeric = ((index, each) for index, each in enumerate(self.agents) if not each.one_game_at_a_time)
        return [(agent, self.opponents == index) for index, agent in numeric if index in self.players]

    def _describe(self, index: int | None, step: Step, game: Game) -> str:
        where = "some game" if index is None else f"game {index}, as player_{step.player[index]},"
        own = None if index is None else self.seeds[index]
        seed = f"seed {self._seed}" if own is None else f"seed {own} for that game"
        return f"{where} of a batch of {game.env_id} with {seed}"


@rule
def next_key(streams: Array, game: int) -> np.uint64:
    """Draw a key from a game's stream, and move that stream on."""
    key, streams[game] = branch(streams[game], 0), branch(streams[game], 1)
    return key


@kernel
def next_keys(streams: Array, games: Array) -> Array:
    keys = np.empty(len(games), np.uint64)
    for index, game in enumerate(games):
        keys[index] = next_key(streams, game)
    return keys


@kernel
def _find_awaiting(agent: int, players: Array, to_act: Array, active: Array, games: Array) -> int:
    """List in `games` the active ones in which this agent is to act, and return their number."""
    found = 0
    for game in range(len(players)):
        games[found] = game
        found += active[game] & (players[game, to_act[game]] == agent)
    return found
