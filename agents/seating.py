"""Who sits where in a batch of games, and the opponents' actions. Training and the single-agent envs share it."""

import reprlib
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from ..core.errors import AgentError, InputError
from ..core.jit import Array, kernel
from ..envs.batch import Step
from ..envs.game import Game
from .base import Agent
from .faults import View, checked_actions, find_row
from .game_streams import GameStreams, opponent_seed
from .loading import load_for
from .memories import Memories
from .row_draws import RowDraws

LEARNER = -1


def load_pool(pool: Any, game: Game, trust_code: bool) -> tuple[list[Agent], list[float]]:
    """Agents and their weights, from one agent, a list of agents or (agent, weight) pairs, or a dict of weights."""
    entries = list(pool.items()) if isinstance(pool, Mapping) else pool if isinstance(pool, list | tuple) else [pool]
    pairs = [entry if isinstance(entry, list | tuple) and len(entry) == 2 else (entry, 1) for entry in entries]
    weights = [_as_float(weight) for _, weight in pairs]
    if not all(0 <= weight < np.inf for weight in weights) or not any(weights):
        given = reprlib.repr([weight for _, weight in pairs])
        raise InputError(f"a pool needs finite weights of zero or more, and at least one above zero, not {given}")
    return [load_for(game, agent, trust_code=trust_code) for agent, _ in pairs], weights


def _as_float(weight: Any) -> float:
    """NaN for what no float can hold."""
    try:
        return float(weight) if isinstance(weight, Real) else np.nan
    except OverflowError:
        return np.nan


def _shares(weights: Sequence[float]) -> Array:
    """Scaled by a power of two first, which rounds nothing and keeps the sum of huge weights finite."""
    scaled = np.ldexp(np.asarray(weights, np.float64), -np.frexp(float(max(weights)))[1])
    return scaled / scaled.sum()


class Seating:
    """`players` is [game, seat]: LEARNER, or an index into the `agents` that each method is given.

    `memories` has a place for each game's opponent.
    """

    def __init__(self, size: int, seat: int | None, seats_first: bool = False) -> None:
        """`seat` is the learner's, or None for a random one. `seats_first` orders the draws, which seeds fix."""
        self.players = np.full((size, 2), LEARNER)
        self._seat, self._seats_first = seat, seats_first
        self.memories = Memories(size)

    @property
    def learner_seats(self) -> Array:
        return (self.players[:, 0] != LEARNER).astype(np.int64)

    @property
    def opponents(self) -> Array:
        """LEARNER in self-play, where it has both seats."""
        return self.players.max(axis=1)

    def actors(self, step: Step) -> Array:
        return np.where(step.player, self.players[:, 1], self.players[:, 0])

    def draw(
        self,
        agents: Sequence[Agent],
        weights: Sequence[float],
        games: Array,
        random: np.random.Generator,
        open_seats: Array | None = None,
    ) -> None:
        """Seat the `games` that are starting. The first weight is that of self-play, and the rest are the agents'.

        A learner with no seat of its own takes the `open_seats`, or else random ones.
        """

        def draw_seats() -> Array | int:
            if self._seat is not None:
                return self._seat
            return random.integers(2, size=len(games)) if open_seats is None else open_seats

        seats = draw_seats() if self._seats_first else None
        opponents = LEARNER + random.choice(len(weights), len(games), p=_shares(weights))
        seats = draw_seats() if seats is None else seats
        self.players[games, seats], self.players[games, 1 - seats] = LEARNER, opponents
        self.clear_memories(agents, games, random)

    def clear_memories(self, agents: Sequence[Agent], games: Array, random: np.random.Generator) -> None:
        for index, agent in enumerate(agents):
            if agent.one_game_at_a_time or agent.carries_state:
                self.memories.clear(agent, games[self.opponents[games] == index], random)

    def check_copies(self, agents: Sequence[Agent]) -> None:
        """Refuse at once any agent that could not be given a game."""
        for agent in agents:
            if agent.one_game_at_a_time:
                self.memories.copy_for(agent, 0)

    def act(
        self, agents: Sequence[Agent], step: Step, seed: int | GameStreams | None, active: Array | bool = True
    ) -> Array:
        """Actions for the `active` games in which an opponent is to act. Zero in the rest.

        `seed` is the batch's, for messages, or the streams of games that each have a seed of their own.
        """
        actions = np.zeros(len(self.players), np.int64)
        active = np.full(len(actions), active) if isinstance(active, bool) else active
        for index, agent in enumerate(agents):
            rows = _games_awaiting(index, self.players, step.player, active)
            if agent.one_game_at_a_time:
                for row in rows.tolist():
                    actions[row] = _act(self.memories.copy_for(agent, row), np.array([row]), step, seed)[0]
            elif len(rows):
                states = self.memories.states_of(agent) if agent.carries_state else None
                actions[rows] = _act(agent, rows, step, seed, states)
        return actions

    def in_use(self) -> list[int]:
        """The agents who are in some game."""
        return np.setdiff1d(self.players, [LEARNER]).tolist()

    def renumber(self, agents: Sequence[Agent], new_indices: Mapping[int, int]) -> None:
        """Go over to another list of `agents`. Games in progress keep their opponents."""
        before = self.players.copy()
        for old, new in new_indices.items():
            self.players[before == old] = new
        self.memories.keep_only(list(agents))


@kernel
def _games_awaiting(agent: int, players: Array, to_act: Array, active: Array) -> Array:
    games, found = np.empty(len(players), np.int64), 0
    for game in range(len(players)):
        games[found] = game
        found += active[game] & (players[game, to_act[game]] == agent)
    return games[:found]


def reseed(agents: Sequence[Agent], seed: int) -> None:
    """Agents that play one game at a time are left out, since they are seeded as each of their games begins."""
    for index, agent in enumerate(agents):
        if not agent.one_game_at_a_time:
            agent.reset(opponent_seed(seed, index))


def _act(agent: Agent, rows: Array, step: Step, seed: int | GameStreams | None, states: Array | None = None) -> Array:
    if not isinstance(seed, GameStreams) and (actions := agent.act_unchecked(step, rows)) is not None:
        return actions
    view: View = {"observation": step.observation[rows], "action_mask": step.action_mask[rows]}
    draws = None
    if states is not None:
        view["state"] = states[rows]
    if isinstance(seed, GameStreams) and not agent.one_game_at_a_time:
        draws = RowDraws(keys=seed.next_keys(agent, rows, step.player[rows]), owner=agent)
    try:
        actions = checked_actions(agent, view, draws)
    except AgentError as error:
        row, cause = find_row(agent, view, error)
        game = "some game" if row is None else f"game {rows[row]}, as player_{step.player[rows[row]]},"
        seeds = seed.describe(None if row is None else rows[row]) if isinstance(seed, GameStreams) else f"seed {seed}"
        raise AgentError(f"{cause} (in {game} of a batch of {agent.game.env_id} with {seeds})") from cause
    if states is not None:
        states[rows] = view["state"]
    return actions
