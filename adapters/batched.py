"""The batch of games under the Gymnasium and SB3 envs, shown as rows that each belong to one seat of one game."""

import reprlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from ..agents.seating import Seating, load_pool, next_key, parse_seat, reseed
from ..core.errors import InputError, as_array, one_of, whole_between
from ..core.jit import Array, kernel
from ..core.rng import branches, stream, streams, uniform
from ..envs.base_env import CopyDetector, ForfeitWarner
from ..envs.batch import Batch, Step
from ..envs.game_state import GameState, read_options
from ..envs.registry import make_game
from ..envs.rendering import Renderer
from ..envs.replay import Replay

# What only the making of an env can set, beside the game's options.
_FIXED = {
    *("game", "game_options", "observation", "feature_set", "illegal", "render_view", "opponent", "seat", "trust_code"),
    *("scenario", "autoreset_mode", "observation_space", "action_space"),
}


class BatchedGames(ABC):
    """Games that stand still when they end. `seats` has each row's seat, and `forfeited` whether it forfeited."""

    rows_per_game = 1

    def __init__(
        self,
        game: str,
        size: int,
        observation: str = "features",
        illegal: str = "forfeit",
        render_mode: str | None = None,
        render_view: str | None = None,
        game_options: Mapping[str, Any] | None = None,
        feature_set: int = 1,
        **options: Any,
    ) -> None:
        for name in sorted(options.keys() & dict(game_options or {})):
            raise InputError(f"the option {name} is given both directly and in game_options: give it once")
        self.game = make_game(game, {**(game_options or {}), **options}).with_feature_set(feature_set)
        self.renderer = Renderer(render_mode, render_view)
        self._batch = Batch(self.game, size, None, autoreset=False, illegal=illegal)
        self.num_games, self.size = self._batch.size, self._batch.size * self.rows_per_game
        self._derived = one_of("kind of observation", observation, ("features", "raw")) == "features"
        if feature_set != 1 and not self._derived:
            raise InputError(f"feature_set={feature_set} needs observation='features'")
        layout = self.game.feature_layout if self._derived else self.game.layout
        dtype = np.dtype("float32" if self._derived else "int16")
        self.observation_space = spaces.Box(layout.low.astype(dtype), layout.high.astype(dtype), dtype=dtype)
        self.action_space: spaces.Space[Any] = spaces.Discrete(self.game.num_actions)
        self.seats, self.forfeited = np.arange(self.size) % self.rows_per_game, np.zeros(self.size, np.bool_)
        self._every_game, self._forfeit_warner = np.ones(self.num_games, np.bool_), ForfeitWarner()
        self._latest: Step | None = None

    def reset(self, seeds: Any = None, options: Any = None, active: Array | None = None) -> None:
        """Restart the games of the `active` rows, or all.

        `seeds` is one for each game, or one from which they count up. `options` is one dict, or one for each game.
        """
        starting = self._every_game if active is None else active[:: self.rows_per_game].copy()
        seeds, has_state = self.seed_of_each(seeds), np.zeros(self.num_games, np.bool_)
        [games] = starting.nonzero()
        chosen = None if len(games) == self.num_games else starting
        if seeds is None and options is None and self._latest is not None:
            self._batch.reset_in_place(self._latest, starting)
        elif isinstance(options, list | tuple):
            self._latest = self._batch.reset(seeds=seeds, active=chosen, options=options)
            has_state[:] = [isinstance(each, Mapping) and each.get("state") is not None for each in options]
        else:
            chance, states = read_options(self.game, options)
            fixed: dict[str, Any] = {self.game.chance_option: chance, "states": states}
            self._latest = self._batch.reset(seeds=seeds, active=chosen, **fixed)
            has_state[:] = states is not None
        self.forfeited[slice(None) if active is None else active] = False
        self._start(games, seeds, has_state)
        if starting[0]:
            self._show()

    @abstractmethod
    def step(self, actions: Any) -> Array:
        """Take an action from each row, and return each row's reward."""

    @abstractmethod
    def raw_observations(self) -> Array: ...

    @property
    def done(self) -> Array:
        return self._step.done.repeat(self.rows_per_game)

    @abstractmethod
    def masks(self, dtype: type = np.bool_) -> Array:
        """Return the legal actions. A row with no decision offers the idle one, so that a masked policy can choose."""

    def observe(self, rows: Array | None = None) -> Array:
        seen = self.raw_observations() if rows is None else self.raw_observations()[rows]
        return self.game.features(seen) if self._derived else seen.copy()

    def render(self, row: int, mode: str | None = None) -> Any:
        """Render that row's view, unless `render_view` chose another."""
        return self.renderer.render(self._batch.clone_state(row // self.rows_per_game), int(self.seats[row]), mode)

    def close(self) -> None:
        self.renderer.close()

    def seed_of_each(self, seeds: Any) -> Any:
        if seeds is None or (np.iterable(seeds) and not isinstance(seeds, str)):
            return seeds
        return np.uint64(whole_between("a seed", seeds, 0, 2**64 - 1)) + np.arange(self.num_games, dtype=np.uint64)

    @property
    def _step(self) -> Step:
        if self._latest is None:
            raise InputError("call reset() first")
        return self._latest

    def _start(self, games: Array, seeds: Any, has_state: Array) -> None:  # noqa: B027
        """Bring the `games` that were just dealt to the user's first decision."""

    def _play(self, actions: Any, rows: Array) -> None:
        """Play the user's action in each running game. `rows` has the row that acts in each, to mark a forfeit."""
        if self._batch.step_if_legal(step := self._step, actions):
            return
        running, offered = np.flatnonzero(~step.done), step.action_mask.copy()
        self._batch.step(actions, out=step)
        self.forfeited[rows[running]] = offered[running, np.asarray(actions)[running]] == 0
        self._forfeit_warner.warn()

    def _show(self) -> None:
        """Show only the first row in human mode, since each picture stays for a while."""
        if self.renderer.mode == "human":
            self.render(0)


class SeatedGames(BatchedGames):
    """A row for each game, with the opponent inside. After `reset` or `step`, each is over or waits for the learner.

    Each game has its own random stream for its seats, opponents and their actions, so it plays as it would alone.
    One that the opponent ends before the learner's first decision takes a step all the same, since a reset cannot pay.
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
        self.actions_played, self._trust_code, self._seat = 0, trust_code, parse_seat(self.game, seat)
        self._seating, self._copy_detector = Seating(self.size), CopyDetector()
        self._rows, self._running = np.arange(self.size), 0
        self._streams = branches(stream(None, "seating"), self._rows)
        self._done, self._unpaid = np.zeros(self.size, np.bool_), np.zeros(self.size, np.float32)
        self._waiting, self._keys = np.zeros(self.size, np.bool_), np.zeros(self.size, np.uint64)
        self.record: tuple[GameState, list[int]] | None = None  # The start and the actions, of a single game only.
        self.set_opponent(opponent)

    def set_opponent(self, opponent: Any) -> None:
        pool, weights = load_pool(opponent, self.game, self._trust_code)
        added = [agent for agent in pool if agent not in self._seating.agents]
        self._seating.set_pool(pool, weights)
        reseed(added, int(self._streams[0]))

    @property
    def done(self) -> Array:
        return self._done

    def step(self, actions: Any) -> Array:
        """Play on to the learner's next decision."""
        done = self._step.done
        is_shown = not done[0]
        self._play(actions, self._rows)
        self._note_played(actions, self._running)
        self._let_opponents_play()
        rewards, self._unpaid, self._done = self._unpaid, np.zeros(self.size, np.float32), done.copy()
        if is_shown:
            self._show()
        return rewards

    def raw_observations(self) -> Array:
        return self._step.observation

    def masks(self, dtype: type = np.bool_) -> Array:
        return self._step.action_mask.astype(dtype)

    def replay(self) -> Replay:
        if self.record is None:
            raise InputError("call reset() first")
        (start, actions), names = self.record, ["learner", self._seating.playing()[0].name]
        players = names[::-1] if self.seats[0] else names
        return Replay(self.game, actions, start=start, players=players, forfeit=True)

    def close(self) -> None:
        super().close()
        self._seating.give_back()

    def _start(self, games: Array, seeds: Any, has_state: Array) -> None:
        if self.size == 1 and len(games):
            self.record = (self._batch.clone_state(0), [])
        self._seed_streams(games, seeds)
        lots, open_seats = _draw_lots(games, self._streams, has_state, self._step.player)
        self.seats[games] = seats = open_seats if self._seat is None else self._seat
        self._seating.start(games, lots, seats)
        self._done = self._done.copy()  # The caller may hold the last step's.
        self._unpaid[games] = self._done[games] = 0
        self._let_opponents_play()
        if self._running < self.size and (self._step.done & has_state)[games].any():
            raise InputError("the opponent ended a given state before the learner could act: give the learner its turn")

    def _seed_streams(self, games: Array, seeds: Any) -> None:
        """Seed the streams of the `games` that were given a seed, and the opponents if every stream is new."""
        known, are_all_new = self._seating.seeds, False
        if self._copy_detector.is_new():  # Copies of a game that was never seeded must not play alike.
            unseeded = np.flatnonzero([seed is None for seed in known])
            self._streams[unseeded] = branches(stream(None, "seating"), unseeded)
            are_all_new = len(unseeded) == self.size
        if seeds is not None:
            given = np.array(seeds, object)
            seeded = games[[seed is not None for seed in given[games]]]
            known[seeded], self._streams[seeded] = given[seeded], streams(given[seeded], "seating")
            are_all_new |= len(seeded) == self.size
        if are_all_new:  # Otherwise a generator that an opponent shares with running games would be disturbed.
            reseed(self._seating.agents, int(self._streams[0]))

    def _note_played(self, actions: Any, count: int) -> None:
        self.actions_played += count
        if self.record is not None and count:
            self.record[1].append(int(actions[0]))

    def _let_opponents_play(self) -> None:
        """Play up to the learner's next decisions. Its rewards, from the latest step on, add up in `_unpaid`."""
        step, waiting, keys = self._step, self._waiting, self._keys
        arrays = step.rewards, step.player, step.done, self.seats, self._streams, self._unpaid, waiting, keys
        while (counts := _pay_and_find_waiting(*arrays))[0]:
            actions = self._seating.act(step, waiting, lambda _, games: keys.take(games))
            self._batch.step_in_place(step, actions, waiting)
            self._note_played(actions, counts[0])
        self._running = counts[1]
        if self._running < self.size:  # Finished games show seat 0 and no action, and no opponent will read them.
            [finished] = step.done.nonzero()
            step.observation[finished] = self._batch.observe_some(finished, self.seats[finished])
            step.action_mask[finished, self.game.idle_action] = 1
            if self.size == 1:
                self._seating.give_back()


@kernel
def _draw_lots(games: Array, streams: Array, has_state: Array, players: Array) -> tuple[Array, Array]:
    """Return each game's lot, and the seat of a learner without one of its own: in a given state, the one to act."""
    lots, seats = np.empty(len(games)), np.empty(len(games), np.int64)
    for index, game in enumerate(games):
        key = next_key(streams, game)
        lots[index], seats[index] = uniform(key), players[game] if has_state[game] else np.int64(key) & 1
    return lots, seats


@kernel
def _pay_and_find_waiting(
    rewards: Array,
    players: Array,
    done: Array,
    seats: Array,
    streams: Array,
    unpaid: Array,
    waiting: Array,
    keys: Array,
) -> tuple[int, int]:
    """Add the learner's rewards to `unpaid`, and flag and draw a key for each game that is `waiting` for its opponent.

    Return the numbers of games that wait and that are running.
    """
    for game, seat in enumerate(seats):
        unpaid[game] += rewards[game, seat]
        waiting[game] = players[game] != seat and not done[game]
        if waiting[game]:
            keys[game] = next_key(streams, game)
    return waiting.sum(), len(done) - done.sum()


class BothSeatsGames(BatchedGames):
    """Row `2 * game + seat`. In each step one seat of a game acts, and the other's action is ignored."""

    rows_per_game = 2

    def step(self, actions: Any) -> Array:
        actions, acting = as_array(actions), self._acting_rows()
        if actions.shape != (self.size,):
            raise InputError(f"actions must be {self.size} whole numbers, two for each game, not shape {actions.shape}")
        self._play(actions[acting], acting)
        self._show()
        return self._step.rewards.flatten()

    def raw_observations(self) -> Array:
        return np.stack([self._batch.observe(seat)["observation"] for seat in range(2)], axis=1).reshape(self.size, -1)

    def masks(self, dtype: type = np.bool_) -> Array:
        masks: Array = np.zeros((self.size, self.game.num_actions), dtype)
        masks[:, self.game.idle_action], running = True, ~self._step.done
        masks[self._acting_rows()[running]] = self._step.action_mask[running]
        return masks

    def _acting_rows(self) -> Array:
        return 2 * np.arange(self.num_games) + self._step.player


class GamesEnv:
    """A mixin for an env whose `render_mode` is that of its games, so that setting it takes effect."""

    games: BatchedGames

    @property
    def render_mode(self) -> str | None:
        return self.games.renderer.mode

    @render_mode.setter
    def render_mode(self, mode: str | None) -> None:
        self.games.renderer.mode = Renderer(mode, None).mode


class OpponentEnv(GamesEnv):
    """A mixin for an env with the opponent inside."""

    games: SeatedGames

    def set_opponent(self, opponent: Any) -> None:
        """Change the opponent, from each game's next reset.

        Args:
            opponent: Anything that `load` takes, or a pool to draw from for each game: a list, a list of
                `(agent, weight)`, or a dict of weights.
        """
        self.games.set_opponent(opponent)


class SubEnvs:
    """Attributes and methods by sub-env, as Gymnasium and SB3 ask for them, for vector envs that hold no sub-envs.

    `indices` is None for all sub-envs, one index, or several.
    """

    def __init__(self, env: Any) -> None:
        self._env, self._games = env, env.games
        self._own: dict[str, dict[int, Any]] = {}  # The values that were set for some sub-envs only.

    def rows(self, indices: Any = None) -> list[int]:
        every = range(self._games.size)
        if indices is None:
            return list(every)
        try:
            return [every[index] for index in (indices if np.iterable(indices) else [indices])]
        except (IndexError, TypeError):
            raise InputError(f"indices must be from 0 to {every[-1]}, not {reprlib.repr(indices)}") from None

    def get(self, name: str, indices: Any = None) -> list[Any]:
        rows, own = self.rows(indices), self._own.get(name, {})
        if name in ("action_masks", "render"):
            return [lambda row=row: self.call(name, row)[0] for row in rows]
        source = self._games if name in ("observation_space", "action_space") else self._env
        return [own[row] if row in own else getattr(source, name) for row in rows]

    def set(self, name: str, values: Sequence[Any], indices: Any = None) -> None:
        """Set an attribute, with a value for each of the `indices`."""
        by_row = dict(zip(self.rows(indices), values, strict=True))
        is_alike = len(by_row) == self._games.size and all(value is values[0] for value in values)
        if name in _FIXED or name in self._games.game.all_option_values():
            remedy = "call set_opponent" if name == "opponent" else "make another env"
            raise InputError(f"setting {name} would change nothing: {remedy}")
        if name == "render_mode" and (len(by_row) < self._games.size or len(set(values)) > 1):
            raise InputError("render_mode is the same for all games")
        if is_alike or name == "render_mode":
            setattr(self._env, name, values[0])
            self._own.pop(name, None)
        else:
            self._own.setdefault(name, {}).update(by_row)

    def call(self, name: str, indices: Any, /, *args: Any, **kwargs: Any) -> list[Any]:
        rows = self.rows(indices)
        if name == "action_masks":
            return list(self._env.action_masks(*args, **kwargs)[slice(None) if indices is None else rows])
        if name == "render":
            return [self._games.render(row, *args, **kwargs) for row in rows]
        if name != "set_opponent":
            raise AttributeError(f"the games offer action_masks, render and set_opponent, not {name}")
        if len(set(rows)) != self._games.size:
            raise InputError("set_opponent applies to all games: give a weighted pool to mix opponents")
        self._env.set_opponent(*args, **kwargs)
        return [None] * len(rows)
