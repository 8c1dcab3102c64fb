"""A batch of games seen from one seat, with the opponents playing inside it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from ..agents.base import Agent
from ..agents.opposition import NOBODY, Opposition, load_pool, reseed
from ..envs.batch import Batch, Step
from ..envs.catalogue import make_game
from ..envs.chance import derive_seed
from ..envs.checks import InputError, one_of, tidy_name, whole_between
from ..envs.game import PLAYERS, seat_of
from ..envs.jit import Array
from ..envs.table import RENDER_MODES


class SeatedGames:
    """After `reset` or `step`, each game is either over or waiting for the learner."""

    def __init__(
        self,
        game: str,
        size: int,
        opponent: Any = "random",
        seat: str | int = "random",
        observation: str = "features",
        illegal: str = "forfeit",
        render_mode: str | None = None,
        trust_code: bool = False,
        game_options: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> None:
        self.game = make_game(game, {**(game_options or {}), **options})
        self.render_mode = None if render_mode is None else one_of("render_mode", render_mode, RENDER_MODES)
        self._batch = Batch(self.game, size, None, autoreset=False, illegal=illegal)
        self.size, self.actions_played = self._batch.size, 0
        self._fixed_seat = self._parse_seat(seat)
        self._derived = one_of("kind of observation", observation, ("features", "raw")) == "features"
        layout = self.game.feature_layout if self._derived else self.game.layout
        dtype = np.dtype("float32" if self._derived else "int16")
        self.observation_space = spaces.Box(layout.low.astype(dtype), layout.high.astype(dtype), dtype=dtype)
        self.action_space: spaces.Space[Any] = spaces.Discrete(self.game.num_actions)
        self.seats, self._facing = np.zeros(size, np.int64), np.full(size, NOBODY)
        self._agents: list[Agent] = []
        self._opposition, self._trust_code = Opposition(size), trust_code
        self._latest: Step | None = None
        self._seed: int | None = None
        self._random = np.random.default_rng()
        self.set_opponent(opponent)

    def set_opponent(self, opponent: Any) -> None:
        """Games in progress keep the opponent that they began with."""
        pool, chances = load_pool(opponent, self.game, self._trust_code)
        reseed([agent for agent in pool if agent not in self._agents], int(self._random.integers(2**32)))
        busy, position = np.unique(self._facing, return_inverse=True)
        kept = [self._agents[index] for index in busy if index != NOBODY]
        self._facing = np.where(self._facing == NOBODY, NOBODY, len(pool) + position - (NOBODY in busy))
        self._agents, self._chances = [*pool, *kept], chances
        self._opposition.keep_only(self._agents)

    def reset(self, seeds: Any = None, options: Mapping[str, Any] | None = None, active: Array | None = None) -> None:
        """`seeds` is one for each game, or one from which they count up."""
        chance: dict[str, Any] = {self.game.chance_option: (options or {}).get(self.game.chance_option)}
        if seeds is not None and np.ndim(seeds) == 0:
            seeds = np.uint64(whole_between("a seed", seeds, 0, 2**64 - 1)) + np.arange(self.size, dtype=np.uint64)
        self._latest = self._batch.reset(seeds=seeds, active=active, **chance)
        games = np.arange(self.size) if active is None else np.flatnonzero(active)
        if seeds is not None:
            self._seed = int(seeds[0])
            self._random = np.random.default_rng(derive_seed(self._seed, "seats and opponents"))
            reseed(self._agents[: len(self._chances)], self._seed)
        self.seats[games] = self._random.integers(2, size=len(games)) if self._fixed_seat is None else self._fixed_seat
        self._facing[games] = self._random.choice(len(self._chances), len(games), p=self._chances)
        self._opposition.begin(self._agents, games, self._facing[games], self._random)
        self._let_opponents_play()

    def step(self, actions: Any) -> Array:
        """Play on to the learner's next decision, and return its rewards. Finished games stand still."""
        playing = ~self.done
        self._latest = self._batch.step(actions, playing, out=self._step)
        self.actions_played += int(playing.sum())
        return self._own_rewards() + self._let_opponents_play()

    @property
    def done(self) -> Array:
        return self._step.done.copy()

    def masks(self) -> Array:
        return self._step.action_mask != 0

    def observe(self, games: Array | slice = slice(None)) -> Array:
        step = self._step
        seen = self._batch.observe(self.seats)["observation"] if step.done.any() else step.observation
        return self.game.features(seen[games]) if self._derived else seen[games].copy()

    def render(self, index: int) -> str | None:
        """The learner's view."""
        text = self._batch.clone_state(index).render(int(self.seats[index]))
        if self.render_mode == "human":
            print(text, end="\n\n")
        return text if self.render_mode == "ansi" else None

    @property
    def _step(self) -> Step:
        if self._latest is None:
            raise InputError("call reset() first")
        return self._latest

    def _parse_seat(self, seat: str | int) -> int | None:
        if not isinstance(seat, str):
            return seat_of(seat)
        names = (*PLAYERS, *self.game.seat_names)
        return None if tidy_name(seat) == "random" else names.index(one_of("seat", seat, (*names, "random"))) % 2

    def _own_rewards(self) -> Array:
        return self._step.rewards[np.arange(self.size), self.seats]

    def _let_opponents_play(self) -> Array:
        rewards, step = np.zeros(self.size, np.float32), self._step
        while (waiting := (step.player != self.seats) & ~step.done).any():
            actions = self._opposition.act(self._agents, np.where(waiting, self._facing, NOBODY), step, self._seed)
            self._batch.step(actions, waiting, out=step)
            self.actions_played += int(waiting.sum())
            rewards += self._own_rewards()
        return rewards
