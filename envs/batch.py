"""Many games stepped at once."""

import copy
import json
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from ..core.concurrency import ThreadPool
from ..core.errors import IllegalActionError, InputError, as_array, one_of, unknown, whole_between
from ..core.files import check_version, parse_json
from ..core.jit import Array, BufferPool
from ..core.rng import branches, stream, streams
from .base_env import ILLEGAL_MODES, CopyDetector
from .batch_starts import checked_stagger, random_actions, set_up
from .game import Game, seat_of
from .game_state import GameState, as_bytes, contrast, with_unobserved

MAX_BATCH, MAX_THREADS = 1_000_000, 256
# Threads take blocks as they come free, so that a slow core holds up little.
_BLOCKS_A_THREAD = 4
_INT16, _INT8 = np.dtype(np.int16), np.dtype(np.int8)
_COUNTERS = ("chance", "streams", "episodes")
_SNAPSHOT_VERSION = 2  # It adds `options`. Version 1 has no `format_version`.


class Step:
    """What a batch returns from a reset or a step. The first axis of every array is the game.

    `observation`, `action_mask` and `player` are for whoever acts next, which after an automatic reset is in the new
    game. `rewards`, `done` and the two `final_` arrays are of the game that has just moved.

    Args:
        game: The batch's game.
        size: Its number of games.
        spares: Its pool of memory for the large arrays.

    Attributes:
        observation (Array): Raw observations, as int16.
        action_mask (Array): 1 for each legal action, as int8.
        player (Array): The seat to act, 0 or 1.
        rewards (Array): `(games, 2)`, by seat. They are paid once, in the step that ends a game.
        done (Array): Whether the game is over.
    """

    def __init__(self, game: Game, size: int, spares: BufferPool) -> None:
        self.observation = spares.empty((size, game.layout.size), _INT16)
        self.action_mask = spares.empty((size, game.num_actions), _INT8)
        self.player = np.empty(size, np.int64)
        self.rewards = np.empty((size, 2), np.float32)
        self.done = np.empty(size, np.bool_)
        self._game = game
        self._ended = spares.empty((size,), game.record)

    def __repr__(self) -> str:
        return f"<Step of {len(self.done):,} games of {self._game.env_id}, {self.done.sum():,} done>"

    @cached_property
    def final_observation(self) -> Array:
        """Both seats' last observations, `(games, 2, size)`, where `done`. Zeros elsewhere."""
        ended = self._ended[self.done]
        final = np.zeros((len(self.done), 2, self._game.layout.size), np.int16)
        for seat in range(2):
            final[self.done, seat] = self._game.observe(ended, np.full(len(ended), seat))[0]
        return final

    @cached_property
    def final_state(self) -> Array:
        """The last `state()` where `done`. Zeros elsewhere."""
        states = self._game.states(self._ended[self.done])
        final = np.zeros((len(self.done), states.shape[1]), np.int16)
        final[self.done] = states
        return final


def _blocks(size: int, threads: int) -> list[slice]:
    """Split the games into equal slices."""
    count = 1 if threads == 1 else min(threads * _BLOCKS_A_THREAD, size)
    return [slice(size * index // count, size * (index + 1) // count) for index in range(count)]


class Batch:
    """Many games that step together, as `batch()` returns them.

    A game's chance depends only on the seed, its index and its episode number.

    Args:
        game: The game and its options, such as an env's `game`.
        size: The number of games, from 1 to 1,000,000.
        seed: From 0 to 2**64 - 1. None draws one from the operating system.
        autoreset: Whether a finished game restarts within the same step. Otherwise it stands still until a reset.
        illegal: For an action that the mask does not offer: `"raise"` raises `IllegalActionError`, and `"forfeit"`
            loses the game.
        threads: The threads that share each step, from 1 to 256. They change no result.
        stagger: Whether `reset` plays random actions to spread the games from their start to their end, so that a
            short rollout sees every phase. With True, game `i` is `i / size` of the way through a random game. With a
            number, it has played that share of so many steps, and restarted if it ended.
    """

    def __init__(
        self,
        game: Game,
        size: int,
        seed: int | None = 0,
        autoreset: bool = True,
        illegal: str = "raise",
        threads: int = 1,
        *,
        stagger: bool | int = False,
    ) -> None:
        self.game = game
        self.size = whole_between("the number of games", size, 1, MAX_BATCH)
        self.autoreset = bool(autoreset)
        self.illegal = one_of("value of illegal", illegal, ILLEGAL_MODES)
        self.threads = whole_between("threads", threads, 1, MAX_THREADS)
        self.stagger = checked_stagger(stagger, self.autoreset)
        self._blocks = _blocks(self.size, self.threads)
        self._thread_pool = ThreadPool(min(self.threads, len(self._blocks)))
        self._buffers = BufferPool()
        self._streams = branches(stream(seed, "env"), np.arange(self.size))
        self._unseeded, self._copy_detector = np.full(self.size, seed is None), CopyDetector()
        self._episodes = np.full(self.size, -1, np.int64)
        self._everyone, self._no_actions = np.ones(self.size, np.bool_), np.zeros(self.size, np.int64)
        self._started: Array | None = None

    def __len__(self) -> int:
        return self.size

    def __repr__(self) -> str:
        return f"<Batch of {self.size:,} games of {self.game!r}>"

    def reset(
        self,
        *,
        seed: int | None = None,
        seeds: Any = None,
        active: Any = None,
        states: Any = None,
        options: Any = None,
        **chance: Any,
    ) -> Step:
        """Start the next episode of every game, or of the `active` ones.

        With `stagger`, random actions follow, from the opening or from the `states`. A reset with `active` plays none,
        and nor does an automatic one.

        Args:
            seed: Starts the batch over from this seed.
            seeds: In place of `seed`, one for each game, which then has the chance of `env.reset(seed=...)` with it. A
                game whose seed is None runs on.
            active: A boolean for each game. The others are left as they are.
            states: Take the place of the opening: one `GameState` for all games, or a list with one for each game, or
                for each active game. A row of `state()` may stand for a `GameState`. Chance that is still to come is
                the episode's, so that games that start alike do not roll alike.
            options: For each game, what a single env's reset takes as options.
            **chance: `hands` in Dubh Solus, or `rolls` in Das, fix chance for this episode, for all games alike or one
                by one.
        """
        for name in chance:
            if name != self.game.chance_option:
                allowed = "seed", "seeds", "active", self.game.chance_option, "states", "options"
                raise unknown("reset argument", name, allowed)
        if seed is not None and seeds is not None:
            raise InputError("give seed or seeds, not both")
        stagger = self.stagger if active is None else False
        if stagger and stagger is not True and any(each is not None for each in (states, options, *chance.values())):
            raise InputError(
                f"a game may end within stagger={stagger} steps, and lose the start that you give it: use stagger=True"
            )
        self._draw_streams_if_copied()
        sources, episodes, seeded = self._streams, self._episodes + 1, np.full(self.size, seed is not None)
        if seed is not None:
            sources, episodes = branches(stream(seed, "env"), np.arange(self.size)), np.zeros_like(episodes)
        if seeds is not None:
            seeds, seeded = self._checked_seeds(seeds)
            sources = np.where(seeded, branches(streams(seeds, "env"), 0), sources)
            episodes[seeded] = 0
        records = self._blank_records()
        self.game.kernels.start(records, sources, episodes)
        starting = self._everyone if active is None else self._one_each("active", active, "b")
        set_up(self.game, records, starting, chance.get(self.game.chance_option), states, options)
        if active is not None:
            fresh, records = records, self._records
            as_bytes(records)[starting] = as_bytes(fresh)[starting]
            sources, episodes = np.where(starting, sources, self._streams), np.where(starting, episodes, self._episodes)
        self._started, self._streams, self._episodes = records, sources, episodes
        self._unseeded = self._unseeded & ~(seeded & starting)
        if not stagger:
            return self._show()
        keys = branches(streams(sources, "stagger"), episodes)
        return self.play_head_starts(self._random_lengths(keys) if stagger is True else stagger, keys)

    def play_head_starts(self, lengths: Array | int, keys: Array) -> Step:
        """Play `i / size` of `lengths` random actions in game `i`. `lengths` and `keys` are for all games, or each."""
        counts, keys, step = np.arange(self.size) * lengths // self.size, np.resize(keys, self.size), self._show()
        for played in range(counts.max()):
            self._play(step, random_actions(step.action_mask, step.player, keys, played), counts > played)
        return self._show()  # Without the rewards of games that ended on the way.

    def step(self, actions: Any, active: Any = None, out: Step | None = None) -> Step:
        """Play one action in each game. Finished games stand still.

        Args:
            actions: An action id for each game, for whoever is to act there.
            active: A boolean for each game. The others stand still, whatever their action.
            out: An earlier `Step` of this batch to overwrite. Without it the arrays returned are new.

        Raises:
            IllegalActionError: A mask does not offer its action, unless `illegal="forfeit"`. No game then moves.
        """
        active = self._everyone if active is None else np.array(self._one_each("active", active, "b"))
        actions = self._checked_actions(actions, active)
        self._draw_streams_if_copied()
        if out is None:
            return self._play(Step(self.game, self.size, self._buffers), actions, active)
        if not isinstance(out, Step) or out._game is not self.game or len(out.done) != self.size:
            raise InputError("out must be a Step that this batch returned earlier")
        vars(out).pop("final_observation", None)
        vars(out).pop("final_state", None)
        return self._play(out, actions, active)

    def step_if_legal(self, step: Step, given: Any) -> bool:
        """Play an action in every game as `step_in_place` does. If one is illegal, play none and return False."""
        actions = self._one_each("actions", given, "iu").astype(np.int64)
        if is_legal := self.game.kernels.first_illegal(self._records, actions, self._everyone) < 0:
            self.step_in_place(step, actions, self._everyone)
        return is_legal

    def step_in_place(self, step: Step, actions: Array, active: Array) -> None:
        """Play legal actions into the latest Step, at the cost of the `active` games alone.

        It is for a batch without `autoreset`, and leaves out the `final_` arrays.
        """
        self.game.kernels.step(0, self.size, *self._arguments(step, actions, active), True, False)

    def reset_in_place(self, step: Step, active: Array) -> None:
        """Reset the `active` games into the latest Step, as `step_in_place` plays them."""
        self._draw_streams_if_copied()
        self.game.kernels.step(0, self.size, *self._arguments(step, self._no_actions, active), True, True)

    def observe(self, player: Any) -> dict[str, Array]:
        """Return one player's view of every game.

        Args:
            player: `"player_0"`, `"player_1"`, 0 or 1, or an array with a seat for each game.
        """
        observations, masks = self.game.observe(self._records, self._seats(player))
        return {"observation": observations, "action_mask": masks}

    def observe_some(self, games: Array, seats: Array) -> Array:
        """Return the observation of one seat in each of the games with these indices."""
        records = np.ndarray(len(games), self.game.record, as_bytes(self._records).take(games, 0))
        return self.game.observe(records, seats)[0]

    def hidden(self, player: Any) -> Array:
        """Return all that `observe(player)` leaves out, with a row for each game.

        Args:
            player: As in `observe`.
        """
        return self.game.hidden(self._records, self._seats(player))

    def state(self) -> Array:
        """Return a row for each game: player_0's observation, then what it leaves out."""
        return self.game.states(self._records)

    def clone_state(self, index: int) -> GameState:
        """Return an independent copy of one game.

        Args:
            index: Its place in the batch.
        """
        index = whole_between("a game's index", index, 0, self.size - 1)
        return GameState(self.game, self._records[index : index + 1]).clone()

    def snapshot(self) -> dict[str, Array]:
        """Return plain integer arrays from which `restore` continues exactly."""
        self._draw_streams_if_copied()
        return {
            "state": self.state(),
            "chance": self._records["chance"].astype(np.int64),
            "streams": self._streams.astype(np.int64),
            "episodes": self._episodes.copy(),
            "format_version": np.array([_SNAPSHOT_VERSION]),
            "options": np.array(list(json.dumps(self.game.unobserved_values()).encode()), np.uint8),
        }

    def restore(self, snapshot: Mapping[str, Array]) -> Step:
        """Continue from a snapshot, and return what the games then show.

        Args:
            snapshot: From `snapshot()` of a batch with the same size and options.
        """
        if not isinstance(snapshot, Mapping) or not {"state", *_COUNTERS} <= set(snapshot):
            raise InputError(f"a snapshot must be a dict with the keys state, {', '.join(_COUNTERS)}")
        check_version(next(iter(np.ravel(snapshot.get("format_version", 1))), None), _SNAPSHOT_VERSION, "the snapshot")
        chance, sources, episodes = (self._one_each(name, snapshot[name], "i") for name in _COUNTERS)
        game, states = self.game, as_array(snapshot["state"])
        shape = (self.size, game.layout.size + game.hidden_layout.size)
        if states.shape != shape:
            raise InputError(f"the snapshot's state must have the shape {shape}, not {states.shape}")
        observations, hidden = np.hsplit(states, [game.layout.size])
        records = self._saved_records(observations, hidden, snapshot)
        self._check_restored(records, states)
        records["chance"] = chance.astype(np.uint64)
        self._started, self._streams = records, sources.astype(np.uint64)
        self._episodes, self._unseeded = episodes.astype(np.int64), ~self._everyone
        return self._show()

    @property
    def _records(self) -> Array:
        if self._started is None:
            raise InputError("call reset() first")
        return self._started

    def _blank_records(self) -> Array:
        """Return a record for each game. Training's `MixedBatch` overrides this and `_saved_records`."""
        return self.game.many_unstarted(self.size)

    def _saved_records(self, observations: Array, hidden: Array, snapshot: Mapping[str, Array]) -> Array:
        game, text = self.game, as_array(snapshot.get("options", list(b"{}"))).astype(np.uint8).tobytes()
        options = parse_json(text, "the snapshot's options")
        saved = with_unobserved(game.of_observation(observations[0]), options, "the snapshot")
        if saved.options != game.options:
            theirs, ours = contrast(saved, game)
            raise InputError(f"the snapshot has {theirs}, but the batch has {ours}")
        records = game.rebuild(observations, hidden)
        game.adopt(records)
        return records

    def _check_restored(self, records: Array, states: Array) -> None:
        """Refuse a row that has other options than this batch's game in its place, or that contradicts itself."""
        game, saved, own = self.game, records.copy(), self._blank_records()
        for each in (saved, own):  # A start keeps only the options, so with equal chance the two must look alike.
            game.kernels.start(each, self._streams, np.zeros(self.size, np.int64))
        saved, own, size = game.states(saved), game.states(own), game.layout.size
        for row in np.flatnonzero((saved != own).any(axis=1)):
            theirs, ours = contrast(*(game.of_observation(each[row, :size]) for each in (saved, own)))
            raise InputError(f"game {row} of the snapshot has {theirs}, but the batch has {ours}")
        for row in np.flatnonzero((game.states(records) != states).any(axis=1)):
            raise InputError(f"game {row} of the snapshot is not a row of state(): its fields contradict each other")

    def _draw_streams_if_copied(self) -> None:
        """Reseed the unseeded games of a copied batch, from their next episodes on."""
        if self._copy_detector.is_new() and self._unseeded.any():
            fresh = branches(stream(None, "env"), np.arange(self.size))
            self._streams = np.where(self._unseeded, fresh, self._streams)

    def _random_lengths(self, keys: Array) -> Array:
        """Return how many steps each game would last under the actions that `play_head_starts` draws from `keys`."""
        trial = copy.copy(self)
        trial._started, trial.autoreset = self._records.copy(), False
        step, lengths = trial._show(), np.zeros(self.size, np.int64)
        while (running := ~step.done).any():
            trial._play(step, random_actions(step.action_mask, step.player, keys, lengths.max()), running)
            lengths += running
        return lengths

    def _show(self) -> Step:
        """Return a new Step of the games as they stand."""
        return self._play(Step(self.game, self.size, self._buffers), self._no_actions, ~self._everyone)

    def _play(self, step: Step, actions: Array, active: Array) -> Step:
        """Play the `active` games' actions, and fill in `step`."""
        given, play = self._arguments(step, actions, active), self.game.kernels.step
        self._thread_pool.share(lambda block: play(block.start, block.stop, *given, False, False), self._blocks)
        return step

    def _arguments(self, step: Step, actions: Array, active: Array) -> tuple[Any, ...]:
        """Return what the step kernel reads, and then what it writes."""
        given = self._records, actions, active, self._streams, self._episodes, self.autoreset
        return *given, step.rewards, step.done, step._ended, step.player, step.observation, step.action_mask

    def _one_each(self, name: str, given: Any, kinds: str) -> Array:
        array = as_array(given)
        if array.shape != (self.size,) or array.dtype.kind not in kinds:
            wanted = "booleans" if kinds == "b" else "whole numbers"
            raise InputError(
                f"{name} must be {self.size} {wanted}, one for each game, not {array.dtype} of shape {array.shape}"
            )
        return array

    def _checked_seeds(self, given: Any) -> tuple[Array, Array]:
        """Return each game's seed, and whether it has one."""
        seeded = self._everyone
        # NumPy makes objects of a list with None, and floats of some with seeds past 2**63.
        if (array := as_array(given)).shape == (self.size,) and array.dtype.kind in "Of":
            seeded = np.array([each is not None for each in given])
            whole = [0 if each is None else whole_between("each of the seeds", each, 0, 2**64 - 1) for each in given]
            array = np.array(whole, np.uint64)
        if (self._one_each("seeds", array, "iu") < 0).any():
            raise InputError("seeds must not be negative")
        return array, seeded

    def _checked_actions(self, given: Any, active: Array) -> Array:
        records, given = self._records, self._one_each("actions", given, "iu")
        actions, count = given.astype(np.int64), self.game.num_actions
        if self.illegal == "raise":
            if (index := self.game.kernels.first_illegal(records, actions, active)) < 0:
                return actions
            if 0 <= actions[index] < count:
                reason = self.clone_state(index).explain_illegal(int(actions[index]))
                raise IllegalActionError(f"in game {index}, {reason}")
        unsigned = actions.view(np.uint64)  # A negative action is then a huge one, and one pass finds both.
        if unsigned.max() >= count and (outside := (unsigned >= count) & active & ~records["over"]).any():
            index = int(np.argmax(outside))
            raise InputError(f"an action must be from 0 to {count - 1}, not {given[index]} (game {index})")
        return actions

    def _seats(self, player: Any) -> Array:
        if np.ndim(player) == 0:
            return np.full(self.size, seat_of(player), np.int64)
        seats = self._one_each("players", player, "iu")
        if ((seats < 0) | (seats > 1)).any():
            raise InputError("every seat must be 0 or 1")
        return seats.astype(np.int64)
