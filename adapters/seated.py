"""A batch of games seen from one seat, with the opponents playing inside it."""

from typing import Any

import numpy as np

from ..agents.base import Agent
from ..agents.game_streams import GameStreams, seating_generator
from ..agents.seating import Seating, load_pool, reseed
from ..core.checks import one_of, tidy_name
from ..core.errors import InputError
from ..core.jit import Array
from ..envs.copy_detector import CopyDetector
from ..envs.game import PLAYERS, seat_of
from ..envs.game_state import GameState
from ..envs.replay import Replay
from .batched import BatchedGames


class SeatedGames(BatchedGames):
    """A row for each game. After `reset` or `step`, each is either over or waiting for the learner.

    Seats, opponents and their moves come from streams that the games share, unless a game has a seed of its own.
    """

    def __init__(
        self,
        game: str,
        size: int,
        opponent: Any = "random",
        seat: str | int = "random",
        trust_code: bool = False,
        **settings: Any,
    ) -> None:
        super().__init__(game, size, **settings)
        self.actions_played = 0
        self._seating = Seating(self.size, self._parse_seat(seat), seats_first=True)
        self._agents: list[Agent] = []
        self._trust_code = trust_code
        self._record: tuple[GameState, list[int]] | None = None  # The start and the actions, of a single game only.
        self._seed: int | None = None
        self._random, self._copy_detector = np.random.default_rng(), CopyDetector()
        self._own = GameStreams(self.size)
        self.set_opponent(opponent)

    def set_opponent(self, opponent: Any) -> None:
        """Games in progress keep the opponent that they began with."""
        pool, weights = load_pool(opponent, self.game, self._trust_code)
        self._seating.check_copies([agent for agent, weight in zip(pool, weights, strict=True) if weight])
        added, busy = [agent for agent in pool if agent not in self._agents], self._seating.in_use()
        reseed(added, int(self._random.integers(2**32)))
        self._agents, self._weights = [*pool, *(self._agents[index] for index in busy)], weights
        self._seating.renumber(self._agents, {old: len(pool) + place for place, old in enumerate(busy)})
        self._own.change_agents(self._agents, added)

    def reset(self, seeds: Any = None, options: Any = None, active: Array | None = None) -> None:
        active = None if active is None or active.all() else active
        has_state = self._deal(seeds, options, active)
        games = np.arange(self.size) if active is None else np.flatnonzero(active)
        if self.size == 1 and len(games):
            self._record = (self._batch.clone_state(0), [])
        self.forfeited[games] = False
        self._seed_opponents(seeds, games)
        self._seat(games, has_state)
        self._let_opponents_play(np.zeros((self.size, 2), np.float32))
        if (self._step.done & has_state)[games].any():
            raise InputError("the opponent ended a given state before the learner could act: give the learner its turn")
        if active is None or active[0]:
            self._show()

    def step(self, actions: Any) -> Array:
        """Play on to the learner's next decision."""
        running = ~self.done
        self.forfeited[self._play_and_find_forfeits(actions)] = True
        self._note_played(actions, running)
        rewards = self._step.rewards.copy()
        self._let_opponents_play(rewards)
        if running[0]:
            self._show()
        return np.where(self.seats, rewards[:, 1], rewards[:, 0])

    @property
    def seats(self) -> Array:
        return self._seating.learner_seats

    def raw_observations(self) -> Array:
        if len(finished := np.flatnonzero(self._step.done)):  # Their rows show seat 0, and no opponent will read them.
            self._step.observation[finished] = self._batch.observe_some(finished, self.seats[finished])
        return self._step.observation

    def svg(self) -> str | None:
        """The first game's picture, if it has started."""
        return None if self._latest is None else self.render(0, "svg")

    def replay(self) -> Replay:
        if self._record is None:
            raise InputError("call reset() first")
        (start, actions), names = self._record, ["learner", self._agents[self._seating.opponents[0]].name]
        players = names[::-1] if self.seats[0] else names
        return Replay(self.game, actions, start=start, players=players, forfeit=True)

    def close(self) -> None:
        super().close()
        self._seating.memories.give_back()

    def _parse_seat(self, seat: str | int) -> int | None:
        if not isinstance(seat, str):
            return seat_of(seat)
        names = (*PLAYERS, *self.game.seat_names)
        return None if tidy_name(seat) == "random" else names.index(one_of("seat", seat, (*names, "random"))) % 2

    def _seed_opponents(self, seeds: Any, games: Array) -> None:
        """The shared streams are seeded only with every game, so that no running game's opponent is disturbed."""
        pool = self._agents[: len(self._weights)]
        if self._seed is None and self._copy_detector.is_new():
            self._random = np.random.default_rng()
            reseed(pool, int(self._random.integers(2**32)))
        if seeds is None:
            return
        if np.ndim(seeds) == 0 and len(games) == self.size:
            self._own = GameStreams(self.size)
            self._seed_shared(int(seeds), pool)
            return
        each = self.seed_of_each(seeds)
        given = {game: int(each[game]) for game in games.tolist() if each[game] is not None}
        for game, seed in given.items():
            self._own.seed(game, seed, pool)
        if len(given) == self.size:  # For a user's agent that has one generator for all its games.
            self._seed_shared(int(np.random.SeedSequence(list(given.values())).generate_state(1)[0]), pool)

    def _seed_shared(self, seed: int, pool: list[Agent]) -> None:
        self._seed, self._random = seed, seating_generator(seed)
        reseed(pool, seed)

    def _seat(self, games: Array, has_state: Array) -> None:
        """A learner with no seat of its own takes the side that is to act in a given state."""
        own, given = self._own.has_seed[games], has_state[games]
        groups = [(games[~own & ~given], self._random), (games[~own & given], self._random)]
        groups += [(np.array([game]), self._own.generators[game]) for game in games[own].tolist()]
        for group, random in groups:
            if len(group):
                to_act = self._step.player[group] if has_state[group[0]] else None
                self._seating.draw(self._agents, [0, *self._weights], group, random, to_act)

    def _note_played(self, actions: Any, active: Array) -> None:
        self.actions_played += int(np.count_nonzero(active))
        if self._record is not None and active[0]:
            self._record[1].append(int(actions[0]))

    def _let_opponents_play(self, rewards: Array) -> None:
        """Adds what each seat is paid meanwhile to `rewards`."""
        step, seats, own = self._step, self.seats, self._own
        while np.count_nonzero(waiting := (step.player != seats) & ~step.done):
            actions = self._seating.act(self._agents, step, self._seed, waiting & ~own.has_seed)
            if own.generators:
                actions += self._seating.act(self._agents, step, own, waiting & own.has_seed)
            self._batch.step_unchecked(step, actions, waiting)
            self._note_played(actions, waiting)
            rewards += step.rewards
        if self.size == 1 and step.done[0]:
            self._seating.memories.give_back()
