"""A batch of games seen from one seat, with the opponents playing inside it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from ..agents.base import Agent
from ..agents.seating import Seating, load_pool, reseed
from ..core.checks import one_of, tidy_name, whole_between
from ..core.errors import InputError
from ..core.jit import Array
from ..core.rng import derive_seed
from ..envs.batch import Batch, Step
from ..envs.catalogue import make_game
from ..envs.game import PLAYERS, seat_of
from ..envs.game_state import GameState
from ..envs.rendering import Renderer
from ..envs.replay import Replay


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
        render_view: str | None = None,
        trust_code: bool = False,
        game_options: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> None:
        self.game = make_game(game, {**(game_options or {}), **options})
        self.renderer = Renderer(render_mode, render_view)
        self.render_mode = self.renderer.mode
        self._batch = Batch(self.game, size, None, autoreset=False, illegal=illegal)
        self.size, self.actions_played = self._batch.size, 0
        self._seating = Seating(self.size, self._parse_seat(seat), seats_first=True)
        self._derived = one_of("kind of observation", observation, ("features", "raw")) == "features"
        layout = self.game.feature_layout if self._derived else self.game.layout
        dtype = np.dtype("float32" if self._derived else "int16")
        self.observation_space = spaces.Box(layout.low.astype(dtype), layout.high.astype(dtype), dtype=dtype)
        self.action_space: spaces.Space[Any] = spaces.Discrete(self.game.num_actions)
        self._agents: list[Agent] = []
        self._trust_code = trust_code
        self._latest: Step | None = None
        self._seed: int | None = None
        self._record: tuple[GameState, list[int]] | None = None  # The start and the actions, of a single game only.
        self._random = np.random.default_rng()
        self.set_opponent(opponent)

    def set_opponent(self, opponent: Any) -> None:
        """Games in progress keep the opponent that they began with."""
        pool, self._weights = load_pool(opponent, self.game, self._trust_code)
        reseed([agent for agent in pool if agent not in self._agents], int(self._random.integers(2**32)))
        busy = self._seating.in_use()
        self._agents = [*pool, *(self._agents[index] for index in busy)]
        self._seating.renumber(self._agents, {old: len(pool) + place for place, old in enumerate(busy)})

    def reset(self, seeds: Any = None, options: Mapping[str, Any] | None = None, active: Array | None = None) -> None:
        """`seeds` is one for each game, or one from which they count up. The option `state` is a batch's `states`."""
        chance: dict[str, Any] = {self.game.chance_option: (options or {}).get(self.game.chance_option)}
        states = (options or {}).get("state")
        if seeds is not None and np.ndim(seeds) == 0:
            seeds = np.uint64(whole_between("a seed", seeds, 0, 2**64 - 1)) + np.arange(self.size, dtype=np.uint64)
        self._latest = self._batch.reset(seeds=seeds, active=active, states=states, **chance)
        if self.size == 1 and (active is None or active[0]):
            self._record = (self._batch.clone_state(0), [])
        games = np.arange(self.size) if active is None else np.flatnonzero(active)
        if seeds is not None:
            self._seed = int(seeds[0])
            self._random = np.random.default_rng(derive_seed(self._seed, "seats and opponents"))
            reseed(self._agents[: len(self._weights)], self._seed)
        to_act = None if states is None else self._latest.player[games]
        self._seating.draw(self._agents, [0, *self._weights], games, self._random, to_act)
        self._let_opponents_play()
        if states is not None and self._step.done[games].any():
            raise InputError("the opponent ended a given state before the learner could act: give the learner its turn")

    def step(self, actions: Any) -> Array:
        """Play on to the learner's next decision, and return its rewards. Finished games stand still."""
        playing = ~self.done
        self._play(actions, playing)
        return self._own_rewards() + self._let_opponents_play()

    @property
    def seats(self) -> Array:
        return self._seating.learner_seats

    @property
    def done(self) -> Array:
        return self._step.done.copy()

    def masks(self) -> Array:
        return self._step.action_mask != 0

    def observe(self, games: Array | slice = slice(None)) -> Array:
        seen = self.raw_observations()
        return self.game.features(seen[games]) if self._derived else seen[games].copy()

    def raw_observations(self) -> Array:
        """The learner's, in every game."""
        return self._batch.observe(self.seats)["observation"] if self._step.done.any() else self._step.observation

    def render(self, index: int) -> Any:
        """The learner's view, unless `render_view` chose another."""
        return self.renderer.render(self._batch.clone_state(index), int(self.seats[index]))

    def svg(self) -> str | None:
        """The first game's picture, if it has started."""
        view = self.renderer.view or int(self.seats[0])
        return None if self._latest is None else self._batch.clone_state(0).svg(view)

    def replay(self) -> Replay:
        if self._record is None:
            raise InputError("call reset() first")
        (start, actions), names = self._record, ["learner", self._agents[self._seating.opponents[0]].name]
        players = names[::-1] if self.seats[0] else names
        return Replay(self.game, actions, start=start, players=players, forfeit=True)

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

    def _play(self, actions: Any, active: Array) -> None:
        self._batch.step(actions, active, out=self._step)
        self.actions_played += int(active.sum())
        if self._record is not None and active[0]:
            self._record[1].append(int(actions[0]))

    def _own_rewards(self) -> Array:
        return self._step.rewards[np.arange(self.size), self.seats]

    def _let_opponents_play(self) -> Array:
        rewards, step, seats = np.zeros(self.size, np.float32), self._step, self.seats
        while (waiting := (step.player != seats) & ~step.done).any():
            self._play(self._seating.act(self._agents, step, self._seed, waiting), waiting)
            rewards += self._own_rewards()
        return rewards
