"""What every built-in agent shares: batches, masks, and random streams that differ by seat."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..core.checks import as_array, whole_between
from ..core.errors import AgentError, InputError
from ..core.jit import Array
from ..core.rng import branches, stream
from ..envs.batch import MAX_BATCH, Step
from ..envs.game import Game
from ..envs.layout import Layout
from .row_draws import CURRENT_DRAWS, RowDraws
from .sampling import LARGEST_WEIGHT, find_undecided, keys_of_rows, sample, sample_legal, sample_uniformly

_NEXT_CALL = 2**40  # A branch of a key that no agent draws from.


class Agent(ABC):
    """The base of every agent that `load` returns. Subclass it and implement `choose`, or see `ExactAgent`.

    It checks its input, handles batches and masks, and keeps random streams that differ by seat.

    Args:
        game: The game and its options, such as an env's `game`.
        seed: Of its random stream. None draws one from the operating system.

    Attributes:
        name (str): For reports.
    """

    batched = True
    one_game_at_a_time = False  # True for an agent that keeps the memory of its game to itself.
    blank_state: Array = np.zeros(0)  # For one that hands its memory to the caller: that of a new game.
    _kept: Array | None = None  # Each seat's state, for a caller that plays one game and passes none.
    is_unshared = False  # The user holds no reference to it, so a copy can play in its place.
    is_kept_by_factory = False  # As in a global, a cache or a list.
    needs_every_decision = True  # For its state, also those that a wrapper makes in its place.
    forfeits_on_fault = False  # In evaluation, in place of an error.
    has_shown_fault = False  # Only the cause of its first forfeit is printed.

    def __init__(self, game: Game, seed: int | None = 0) -> None:
        self.game = game
        self.name = type(self).__name__
        self.restart_stream(seed)

    def reset(self, seed: int | None = None) -> None:
        """Forget the game in progress.

        Args:
            seed: Starts the agent's random stream over. Without it that runs on.
        """
        self._kept = None
        if seed is not None:
            self.restart_stream(seed)

    def initial_state(self, games: int | None = None) -> Array:
        """Return the memory of a new game. It is empty for an agent that needs none.

        Args:
            games: For a batch, the number of rows.
        """
        shape = () if games is None else (whole_between("the number of games", games, 0, MAX_BATCH),)
        return np.tile(self.blank_state, (*shape, 1))

    def act(self, observation: Mapping[str, Any] | Step, state: Any = None) -> Any:
        """Sample an action.

        Args:
            observation: A view, with or without a leading batch axis, or a batch's `Step`.
            state: The memory, from `initial_state` or the previous call. An agent with a memory needs it for a batch.
                Without it, the agent keeps the memory of one game until `reset`.

        Returns:
            An action id, or an array of them for a batch. Given a `state`, a pair of that and the next state.
        """
        observation = as_view(observation)
        observations, masks = self._unpack(observation)
        states = None if state is None else self._checked_states(state, len(masks))
        if states is None and self.carries_state:
            states = self._kept_states(observations)
        keys, actions = self.next_keys(observations), np.full(len(masks), self.game.idle_action)
        rows = find_undecided(masks, 0 if self.one_game_at_a_time or self.carries_state else 1, actions)
        if len(rows) and states is None:
            actions[rows] = self.choose(observations[rows], masks[rows], keys[rows])
        elif len(rows) and states is not None:
            own = states[rows]
            actions[rows], states[rows] = self.choose_with_state(observations[rows], masks[rows], keys[rows], own), own
        result = actions if np.ndim(observation["action_mask"]) == 2 else int(actions[0])
        return result if state is None else (result, np.reshape(states, np.shape(state)))  # type: ignore[arg-type]

    def act_unchecked(self, step: Step, games: Array) -> Array | None:
        """What `act` would play in these rows of a batch's own Step, if the agent has a quicker way to it."""
        return None

    @abstractmethod
    def choose(self, observations: Array, masks: Array, keys: Array) -> Array:
        """Return a legal action for each row. `act` calls it, and may leave out rows with only one.

        Args:
            observations: Checked raw observations, with a batch axis.
            masks: 1 for each legal action.
            keys: A 64-bit key for each row. Take all of that row's random draws from it.
        """

    def choose_with_state(self, observations: Array, masks: Array, keys: Array, states: Array) -> Array:
        """As `choose`, with a state for each row, which it changes in place."""
        return self.choose(observations, masks, keys)

    @property
    def carries_state(self) -> bool:
        return len(self.blank_state) > 0

    def in_seat(self, seat: int) -> "Agent":
        """Return the agent that plays for it in one seat. That is itself, unless it has a network for each seat.

        Args:
            seat: 0 or 1.
        """
        return self

    @property
    def unwrapped(self) -> object:
        """The object that makes the decisions, inside any wrappers."""
        return self

    @property
    def is_built_in(self) -> bool:
        """Whether its decisions are made by our own code, which carries nothing from one game to the next."""
        return type(self.unwrapped).__module__.startswith("dasolus.agents.")

    def layout_of(self, observations: Array) -> Layout:
        """Any Das agent can play both a single game and a series, whose observation adds fields to the end."""
        fitting = (layout for layout in self.game.layouts if np.shape(observations)[-1:] == (layout.size,))
        return next(fitting, self.game.layout)

    def restart_stream(self, seed: int | None) -> None:
        self._stream, self._calls = stream(seed, "agent"), 0

    def _kept_states(self, observations: Array) -> Array:
        if not self.carries_state:
            return np.zeros((len(observations), 0))
        if len(observations) != 1:
            raise InputError(
                f"agent {self.name!r} has a memory, so a batch needs a state for each game: pass "
                "agent.initial_state(games) as the second argument, and from then on the state that it returns"
            )
        if self._kept is None:
            self._kept = self.initial_state(2)
        seat = int(self.game.layout.read(observations, "seat")[0])
        return self._kept[seat : seat + 1]

    def _checked_states(self, given: Any, games: int) -> Array:
        """A copy, with a row for each game."""
        states, size = as_array(given), len(self.blank_state)
        if states.shape not in [(games, size), *[(size,)] * (games == 1)] or states.dtype.kind not in "iuf":
            raise InputError(
                f"the state of agent {self.name!r} must be {size:,} numbers for each of the {games:,} games, as "
                f"initial_state gives them, not {states.dtype} of shape {states.shape}"
            )
        return states.astype(np.float64).reshape(games, size)

    def next_keys(self, observations: Array) -> Array:
        draws = CURRENT_DRAWS.get() or RowDraws()
        # A subclass may call `act` several times, and on other rows than it was given.
        if draws.owner is self and (keys := draws.keys) is not None and len(keys) == len(observations):
            draws.keys = branches(keys, _NEXT_CALL)
            return keys
        if (rows := draws.unshuffled_rows) is None or len(rows) != len(observations):
            rows = np.arange(len(observations))
        # Seats draw from different streams, or two equally seeded copies would mirror each other.
        seats = self.game.layout.read(observations, "seat").astype(np.int64)
        keys = keys_of_rows(self._stream, self._calls, rows.astype(np.int64), seats)
        self._calls += 1
        return keys

    def _unpack(self, observation: Mapping[str, Any]) -> tuple[Array, Array]:
        if not isinstance(observation, Mapping) or not {"observation", "action_mask"} <= observation.keys():
            raise InputError("an agent needs a dict with 'observation' and 'action_mask', as an env gives it")
        observations = self.layout_of(observation["observation"]).rows(observation, f"a {self.game.name} observation")
        masks = np.asarray(observation["action_mask"])
        wanted = (*np.shape(observation["observation"])[:-1], self.game.num_actions)
        if masks.shape != wanted:
            raise InputError(f"the action mask must have shape {wanted}, not {masks.shape}")
        if masks.ndim == 1 and not masks.any():
            raise InputError("the action mask is all zero: it is not this player's turn to act")
        return observations, np.not_equal(masks, 0, order="C").reshape(-1, self.game.num_actions).view(np.int8)


class ExactAgent(Agent):
    """An agent that knows the probability of each of its actions. Subclass it and implement `weigh`.

    Args:
        game: The game and its options, such as an env's `game`.
        seed: Of its random stream. None draws one from the operating system.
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
        observation = as_view(observation)
        observations, masks = self._unpack(observation)
        states = self._kept_states(observations).copy() if state is None else self._checked_states(state, len(masks))
        probs = masks.astype(np.float64)
        rows = np.count_nonzero(masks, axis=1) > (0 if self.carries_state else 1)
        if rows.any():
            own = states[rows]
            weights = self._offered(self.weigh_with_state(observations[rows], masks[rows], own), masks[rows])
            probs[rows], states[rows] = weights / weights.sum(axis=1, keepdims=True), own
        probs = self.game.layout.shaped_like(observation, probs)
        return probs if state is None else (probs, states.reshape(np.shape(state)))

    def choose(self, observations: Array, masks: Array, keys: Array) -> Array:
        return self._draw(self.weigh(observations, masks), masks, keys)

    def weigh_with_state(self, observations: Array, masks: Array, states: Array) -> Array:
        """As `weigh`, with a state for each row, which it changes in place."""
        return self.weigh(observations, masks)

    @abstractmethod
    def weigh(self, observations: Array, masks: Array) -> Array:
        """Return each action's weight for each row: finite, zero or more, and in any scale. The mask is applied after.

        Args:
            observations: Checked raw observations, with a batch axis.
            masks: 1 for each legal action.
        """

    @property
    def samples_its_probabilities(self) -> bool:
        """False if the user's own code chooses the actions, and so may play something else."""
        methods = (
            (self.act, Agent.act),
            (self.choose, ExactAgent.choose),
            (self.probabilities, ExactAgent.probabilities),
        )
        return all(getattr(own, "__func__", None) is inherited for own, inherited in methods)

    def _draw(self, weights: Array, masks: Array, keys: Array) -> Array:
        given, drawn = np.asarray(weights, np.float64), np.empty(len(keys), np.int64)
        if given.shape == masks.shape and sample_legal(
            np.require(given, None, ["C", "W"]), np.not_equal(masks, 0, order="C").view(np.int8), keys, drawn
        ):
            return drawn
        return sample(self._offered(given, masks), keys)

    def _offered(self, given: Array, masks: Array) -> Array:
        weights = np.where(masks, np.asarray(given, np.float64), 0)
        least, most = weights.min(initial=0), weights.max(initial=0)
        if not 0 <= least <= most < np.inf:
            fault = "negative" if least < 0 else "infinite" if most == np.inf else "NaN"
            raise AgentError(
                f"agent {self.name!r} gave a legal action a weight that is {fault}. "
                "Weights must be finite and zero or more: take the softmax of logits"
            )
        if most > LARGEST_WEIGHT:
            weights /= weights.max(axis=1, keepdims=True).clip(min=1)
        # A caller's own narrower mask can leave none of the agent's choices.
        stranded = ~weights.any(axis=1)
        weights[stranded] = masks[stranded]
        return weights


class RandomAgent(ExactAgent):
    def weigh(self, observations: Array, masks: Array) -> Array:
        return masks

    def act_unchecked(self, step: Step, games: Array) -> Array | None:
        if type(self) is not RandomAgent or {"act", "choose", "weigh"} & vars(self).keys():
            return None
        self._calls += 1
        return sample_uniformly(step.action_mask, step.player, games, self._stream, self._calls - 1)


class Entry(NamedTuple):
    """A named agent. `make` takes the game and a seed, then the agent's own keywords."""

    make: Callable[..., Agent]
    summary: str
    keywords: tuple[str, ...] = ()


RANDOM = Entry(RandomAgent, "Any legal action, with equal probability.")


def as_view(given: Mapping[str, Any] | Step) -> Mapping[str, Any]:
    return {"observation": given.observation, "action_mask": given.action_mask} if isinstance(given, Step) else given
