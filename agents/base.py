"""The agent contract, `Agent.decide_batch`, and the public methods that are built on it."""

import copy
from abc import ABCMeta, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..core.errors import InputError, as_array, whole_between
from ..core.jit import Array
from ..envs.batch import MAX_BATCH, Step
from ..envs.game import Game
from ..envs.layout import Layout
from .sampling import KeyStream, find_undecided, legal_probs, sample_legal, sample_uniformly

View = dict[str, Array]
AgentT = TypeVar("AgentT", bound="Agent")
_ROWS_AT_ONCE = 512  # A network is several times slower on batches that spill from the processor's cache.


class _AgentType(ABCMeta):
    def __instancecheck__(cls, instance: Any) -> bool:
        """Count as an `ExactAgent` every agent that has probabilities. For a wrapper that depends on what it wraps."""
        if cls is ExactAgent:
            return isinstance(instance, Agent) and instance.has_probabilities
        return super().__instancecheck__(instance)


class Agent(metaclass=_AgentType):
    """The base of every agent that `load` returns. Subclass it and implement `choose`, or see `ExactAgent`.

    It checks its input, handles batches and masks, and keeps random streams that differ by seat.

    Args:
        game: The game and its options, such as an env's `game`.
        seed: Of its random stream. None draws one from the operating system.

    Attributes:
        name (str): For reports.
    """

    batched = True
    has_probabilities = False
    # The memory of a new game. Each cell is a float, or an object with `reset(seed)` that keeps a memory in itself.
    blank_state: Array = np.zeros(0)
    forfeits_on_fault = False  # In evaluation, in place of an error.
    has_shown_fault = False  # Only the cause of its first forfeit is printed.
    _kept: Array | None = None  # Each seat's state, for a caller of `act` that plays one game and passes none.

    def __init__(self, game: Game, seed: int | None = 0) -> None:
        self.game, self.name, self.key_stream = game, type(self).__name__, KeyStream(seed)
        # Whether only our own code makes its decisions. That carries nothing from one game to the next.
        self.is_built_in = type(self).__module__.startswith("dasolus.agents.")

    def __repr__(self) -> str:
        return f"<agent {self.name!r} of {self.game.env_id}>"

    def decide_batch(self, observations: Array, masks: Array, states: Array, keys: Array | None) -> tuple[Array, Array]:
        """Return an action for each row, and the next states. This is the one call by which the package plays.

        Every row has a legal action, and takes all of its random draws from its key. Without `keys`, an agent that
        `has_probabilities` returns those in place of the actions.
        """
        assert keys is not None
        actions = np.empty(len(masks), np.int64)
        actions.fill(self.game.idle_action)
        if len(rows := find_undecided(masks, 1, actions)):  # `take` costs a third of what indexing does.
            actions[rows] = self.choose(observations.take(rows, 0), masks.take(rows, 0), keys.take(rows))
        return actions, states

    @abstractmethod
    def choose(self, observations: Array, masks: Array, keys: Array) -> Array:
        """Return a legal action for each row. `act` calls it, and may leave out rows with only one.

        Args:
            observations: Checked raw observations, with a batch axis.
            masks: 1 for each legal action.
            keys: A 64-bit key for each row. Take all of that row's random draws from it.
        """

    def act(self, observation: Mapping[str, Any] | Step, state: Any = None) -> Any:
        """Sample an action.

        Args:
            observation: A view, with or without a leading batch axis, or a batch's `Step`.
            state: The memory, from `initial_state` or the previous call. An agent with a memory needs it for a batch.
                Without it, the agent keeps the memory of one game until `reset`.

        Returns:
            An action id, or an array of them for a batch. Given a `state`, a pair of that and the next state.
        """
        observations, masks = self._unpack(view := as_view(observation))
        memory = self._given_or_kept(observations, state)
        keys = self.next_keys(self.game.layout.read(observations, "seat"))
        actions = self._decide_publicly(observations, masks, memory, keys)
        result = actions if as_array(view["action_mask"]).ndim == 2 else int(actions[0])
        return result if state is None else (result, memory.reshape(np.shape(state)))

    def reset(self, seed: int | None = None) -> None:
        """Forget the game in progress.

        Args:
            seed: Starts the agent's random stream over. Without it that runs on.
        """
        self._kept = None
        if seed is not None:
            self.key_stream.restart(seed)

    def initial_state(self, games: int | None = None) -> Array:
        """Return the memory of a new game. It is empty for an agent that needs none.

        Args:
            games: For a batch, the number of rows.
        """
        shape = () if games is None else (whole_between("the number of games", games, 0, MAX_BATCH),)
        return np.tile(self.blank_state[self.number_cells].astype(np.float64), (*shape, 1))

    def in_seat(self, seat: int) -> "Agent":
        """Return the agent that plays for it in one seat. That is itself, unless it has a network for each seat.

        Args:
            seat: 0 or 1.
        """
        return self

    def new_states(self, games: int) -> Array:
        """Return the states of new games. All rows share any objects: see `copied_states`."""
        return self.blank_state[None].repeat(games, axis=0)

    def next_keys(self, seats: Array) -> Array:
        """Draw a key for each row from the agent's own stream."""
        return self.key_stream.next(seats)

    def layout_of(self, observations: Array) -> Layout:
        """Return the layout that fits. A Das agent also plays a series, whose observation adds fields to the end."""
        width = as_array(observations).shape[-1:]
        return next((layout for layout in self.game.layouts if width == (layout.size,)), self.game.layout)

    @property
    def has_memory(self) -> bool:
        return len(self.blank_state) > 0

    @property
    def one_game_at_a_time(self) -> bool:
        """Whether its state holds an object, which can remember only one game."""
        return self.blank_state.dtype == object

    @property
    def object_cells(self) -> list[Any]:
        """The objects in its state."""
        return [cell for cell in self.blank_state if not isinstance(cell, float)] if self.one_game_at_a_time else []

    @property
    def number_cells(self) -> Any:
        """The index of the cells of its state that are numbers. Only those pass through the public methods."""
        if self.one_game_at_a_time:
            return np.array([isinstance(cell, float) for cell in self.blank_state])
        return slice(None)

    @property
    def needs_every_decision(self) -> bool:
        """Whether a wrapper must also show it the decisions that it makes in its place."""
        return self.has_memory and not self.one_game_at_a_time

    @property
    def samples_its_probabilities(self) -> bool:
        """Whether its actions are certain to follow its probabilities. A user's own `act` may play something else."""
        return False

    @property
    def needs_whole_games(self) -> bool:
        """Whether it cannot take over a game that began without it."""
        return False

    @property
    def unwrapped(self) -> object:
        """The object that makes the decisions, inside any wrappers."""
        return self

    def _decide_publicly(self, observations: Array, masks: Array, memory: Array, keys: Array | None) -> Array:
        """Decide rows of which some may have no legal action, and update `memory` in place."""
        return self.decide_batch(observations, masks, memory, keys)[0]  # Without a memory, it leaves such rows out.

    def _given_or_kept(self, observations: Array, given: Any) -> Array:
        """Return a row for each observation: a checked copy of a caller's state, or else a view of the kept one."""
        games, size = len(observations), len(self.blank_state[self.number_cells])
        if given is not None:
            states = as_array(given)
            if states.shape not in [(games, size), *[(size,)] * (games == 1)] or states.dtype.kind not in "iuf":
                raise InputError(
                    f"the state of agent {self.name!r} must be {size:,} numbers for each of the {games:,} games, as "
                    f"initial_state gives them, not {states.dtype} of shape {states.shape}"
                )
            return states.astype(np.float64).reshape(games, size)
        if not size:
            return np.zeros((games, 0))
        if games != 1:
            raise InputError(
                f"agent {self.name!r} has a memory, so a batch needs a state for each game: pass "
                "agent.initial_state(games) as the second argument, and from then on the state that it returns"
            )
        if self._kept is None:
            self._kept = self.initial_state(2)
        seat = int(self.game.layout.read(observations, "seat")[0])
        return self._kept[seat : seat + 1]

    def _unpack(self, observation: Mapping[str, Any]) -> tuple[Array, Array]:
        if not isinstance(observation, Mapping) or "observation" not in observation or "action_mask" not in observation:
            raise InputError("an agent needs a dict with 'observation' and 'action_mask', as an env gives it")
        given, masks = as_array(observation["observation"]), np.asarray(observation["action_mask"])
        observations = self.layout_of(given).rows(given, f"a {self.game.name} observation")
        wanted = (*given.shape[:-1], self.game.num_actions)
        if masks.shape != wanted:
            raise InputError(f"the action mask must have shape {wanted}, not {masks.shape}")
        if masks.ndim == 1 and not np.count_nonzero(masks):
            raise InputError("the action mask is all zero: it is not this player's turn to act")
        return observations, np.not_equal(masks, 0, order="C").reshape(-1, self.game.num_actions).view(np.int8)


class ExactAgent(Agent):
    """An agent that knows the probability of each of its actions. Subclass it and implement `weigh`.

    Args:
        game: The game and its options, such as an env's `game`.
        seed: Of its random stream. None draws one from the operating system.
    """

    has_probabilities = True

    def decide_batch(self, observations: Array, masks: Array, states: Array, keys: Array | None) -> tuple[Array, Array]:
        if keys is not None:
            return super().decide_batch(observations, masks, states, keys)
        probs = masks.astype(np.float64)
        undecided = find_undecided(masks, 1, np.empty(len(masks), np.int64))
        for first in range(0, len(undecided), _ROWS_AT_ONCE):
            rows = undecided[first : first + _ROWS_AT_ONCE]
            probs[rows] = legal_probs(self.weigh(observations[rows], masks[rows]), masks[rows], self.name)
        return probs, states

    def choose(self, observations: Array, masks: Array, keys: Array) -> Array:
        return sample_legal(self.weigh(observations, masks), masks, keys, self.name)

    @abstractmethod
    def weigh(self, observations: Array, masks: Array) -> Array:
        """Return each action's weight for each row: finite, zero or more, and in any scale. The mask is applied after.

        Args:
            observations: Checked raw observations, with a batch axis.
            masks: 1 for each legal action.
        """

    def probabilities(self, observation: Mapping[str, Any] | Step, state: Any = None) -> Any:
        """Return the probability of every action. In a batch, a row with no legal action is all zero.

        Args:
            observation: A view, with or without a leading batch axis, or a batch's `Step`.
            state: The memory, as in `act`. Without it the agent's own is read and not changed, so call this before
                `act`.

        Returns:
            The probabilities. Given a `state`, a pair of those and the next state.
        """
        observations, masks = self._unpack(view := as_view(observation))
        memory = self._given_or_kept(observations, state).copy()
        probs = self.game.layout.shaped_like(view, self._decide_publicly(observations, masks, memory, None))
        return probs if state is None else (probs, memory.reshape(np.shape(state)))

    @property
    def samples_its_probabilities(self) -> bool:
        return getattr(self.choose, "__func__", None) is ExactAgent.choose


class StatefulAgent(Agent):
    """An agent that implements `decide_batch` itself, since it has a memory or wraps agents that may have one.

    A wrapper's state is those of its `parts`, side by side.
    """

    parts: Sequence[Agent] = ()

    def __init__(self, game: Game, seed: int | None = 0, parts: Sequence[Agent] = ()) -> None:
        Agent.__init__(self, game, seed)
        if parts:
            self.parts = parts
            self.blank_state = np.concatenate([part.blank_state for part in parts])
            self.has_probabilities = all(part.has_probabilities for part in parts)
            self.is_built_in &= all(part.is_built_in for part in parts)

    @abstractmethod
    def decide_batch(
        self, observations: Array, masks: Array, states: Array, keys: Array | None
    ) -> tuple[Array, Array]: ...

    def choose(self, observations: Array, masks: Array, keys: Array) -> Array:
        return self._decide_publicly(observations, masks, self._given_or_kept(observations, None), keys)

    def weigh(self, observations: Array, masks: Array) -> Array:
        return np.asarray(self.probabilities({"observation": observations, "action_mask": masks}))

    @property
    def probabilities(self) -> Any:
        if not self.has_probabilities:
            raise AttributeError(f"agent {self.name!r} has no probabilities")
        return partial(ExactAgent.probabilities, self)  # type: ignore[arg-type]

    def reset(self, seed: int | None = None) -> None:
        super().reset(seed)
        for part in self.parts:
            part.reset(seed)

    def _decide_publicly(self, observations: Array, masks: Array, memory: Array, keys: Array | None) -> Array:
        results = np.zeros(masks.shape) if keys is None else np.full(len(masks), self.game.idle_action)
        if len(rows := find_undecided(masks, 0, np.empty(len(masks), np.int64))):
            states, cells = self.new_states(len(rows)), self.number_cells
            states[:, cells] = memory[rows]
            own_keys = None if keys is None else keys[rows]
            results[rows], states = self.decide_batch(observations[rows], masks[rows], states, own_keys)
            memory[rows] = states[:, cells]
        return results

    def from_weights(self, weights: Array, masks: Array, keys: Array | None) -> Array:
        """Return what `decide_batch` gives for these weights: sampled actions, or without keys probabilities."""
        return legal_probs(weights, masks, self.name) if keys is None else sample_legal(weights, masks, keys, self.name)

    def split(self, states: Array) -> list[Array]:
        """Return a copy of each part's states."""
        columns = np.hsplit(states, np.cumsum([len(part.blank_state) for part in self.parts[:-1]], dtype=int))
        return [own.astype(part.blank_state.dtype) for part, own in zip(self.parts, columns, strict=True)]

    @property
    def needs_every_decision(self) -> bool:
        return any(part.needs_every_decision for part in self.parts) if self.parts else super().needs_every_decision

    @property
    def needs_whole_games(self) -> bool:
        return any(part.needs_whole_games for part in self.parts)

    @property
    def samples_its_probabilities(self) -> bool:
        return self.has_probabilities and all(part.samples_its_probabilities for part in self.parts)


class RandomAgent(ExactAgent):
    def weigh(self, observations: Array, masks: Array) -> Array:
        return masks

    def decide_batch(self, observations: Array, masks: Array, states: Array, keys: Array | None) -> tuple[Array, Array]:
        if keys is None or not self.is_built_in:
            return super().decide_batch(observations, masks, states, keys)
        return sample_uniformly(masks, np.arange(len(masks)), keys), states

    def _decide_publicly(self, observations: Array, masks: Array, memory: Array, keys: Array | None) -> Array:
        return super().decide_batch(observations, masks, memory, keys)[0]  # The quick way needs a legal action.


class Entry(NamedTuple):
    """A named agent. `make` takes the game and a seed, then the agent's own keywords."""

    make: Callable[..., Agent]
    summary: str
    keywords: tuple[str, ...] = ()
    only_if_solvable: bool = False  # It refuses options under which the game is too large to solve.


RANDOM = Entry(RandomAgent, "Any legal action, with equal probability.")


def decide_in(agent: Agent, rows: Array, observations: Array, masks: Array, states: Array, keys: Array | None) -> Array:
    """Call `decide_batch` on some rows, and update their `states` in place."""
    own_keys = None if keys is None else keys[rows]
    results, states[rows] = agent.decide_batch(observations[rows], masks[rows], states[rows], own_keys)
    return results


def object_state(memory: object) -> Array:
    """Return the `blank_state` of an agent whose memory is this object, which has `reset(seed)`."""
    return np.fromiter([memory], object)


def as_view(given: Mapping[str, Any] | Step) -> Mapping[str, Any]:
    return {"observation": given.observation, "action_mask": given.action_mask} if isinstance(given, Step) else given


def rows_of_view(view: View, rows: Array | slice | int) -> View:
    return {key: each[rows] for key, each in view.items()}


def copy_sharing(agent: AgentT, shared: object, memo: dict[int, Any]) -> AgentT:
    """Make a deep copy that shares one part, which is large and never changes. It is for a `__deepcopy__`."""
    memo[id(agent)], memo[id(shared)] = (twin := copy.copy(agent)), shared
    vars(twin).update(copy.deepcopy(vars(agent), memo))
    return twin
