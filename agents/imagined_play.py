"""What an agent would do in games that it never played, each with a memory of its own.

A memory may hold private random draws. Each imagined game therefore has several, the particles of a particle filter:
those that would have played the real action are kept, in proportion to its probability.
"""

from collections import Counter
from contextlib import suppress
from functools import cached_property

import numpy as np

from ..core.checks import whole_between
from ..core.errors import AgentError, ServiceError
from ..core.jit import Array
from ..core.rng import branches
from .base import Agent, ExactAgent
from .copies import CopyError, private_copy, reseeded_copy
from .faults import View, rows_of_view
from .forfeits import decide, may_forfeit
from .row_draws import RowDraws
from .sampling import sample
from .stated_probabilities import CHECKED_ACTIONS, CHECKED_DECISIONS, fits, warn_of_misfit
from .stateful import probabilities_in

DEFAULT_SAMPLES, MAX_SAMPLES = 16, 10_000
_FAULT = -1  # In place of an action.
_CHECKED_AT_ONCE, _ROWS_AT_ONCE = 32, 8192
_CHECK, _RESAMPLE = 2**32, 2**33  # Branches of a row's key. Its draws take the lowest.


class ImaginedPlay:
    """For agents with a state or with no memory. `memories` is [imagined game, particle, ...], and changes in place.

    Games with equal `keys` get the same random draws.
    """

    def __init__(self, agent: Agent, samples: int, figure: str) -> None:
        """`figure` names what is being measured, for a warning."""
        self.agent, self.samples, self._figure = agent, whole_between("samples", samples, 1, MAX_SAMPLES), figure
        self.states_probabilities = isinstance(agent, ExactAgent)
        self._particles_differ, self._checked = False, Counter[int]()

    @property
    def has_memory(self) -> bool:
        return self.agent.carries_state or self.agent.one_game_at_a_time

    @property
    def is_exact(self) -> bool:
        """So far. Its actions may yet turn out not to fit its probabilities, or its memory to be random."""
        return self.states_probabilities and not self._particles_differ

    def new_memories(self, *shape: int) -> Array:
        particles = self.samples if self.has_memory and not self.states_probabilities else 1
        return np.tile(self.agent.blank_state, (*shape, particles, 1))

    def probs_of(self, view: View, actions: Array, memories: Array, keys: Array) -> Array:
        """The probability of each row's action, or else its share of `samples` draws."""
        self._check_stated(view, memories, keys)
        at_once = max(_ROWS_AT_ONCE // (memories.shape[1] if self.states_probabilities else self.samples), 1)
        parts = [slice(first, first + at_once) for first in range(0, len(actions), at_once)]
        return np.concatenate(
            [self._filter(rows_of_view(view, part), actions[part], memories[part], keys[part]) for part in parts]
        )

    def follow(self, view: View, actions: Array, memories: Array, keys: Array) -> None:
        """Every particle is shown the decision and takes that action, however unlikely."""
        if self.has_memory and len(actions):
            rows, shown, trials, draws = _trials(view, memories, keys, memories.shape[1])
            self._take(shown, actions[rows], trials, draws)
            memories[:] = trials.reshape(memories.shape)

    def draw(self, view: View, memories: Array, keys: Array) -> Array:
        """An action for each row by the stated probabilities of its first particle, which goes on past it."""
        return sample(self._stated(view, np.empty(0), memories[:, 0], keys), keys)

    def _filter(self, view: View, actions: Array, memories: Array, keys: Array) -> Array:
        count = memories.shape[1] if self.states_probabilities else self.samples
        rows, shown, trials, draws = _trials(view, memories, keys, count)
        if self.states_probabilities:
            weights = self._stated(shown, actions[rows], trials, draws)[np.arange(len(rows)), actions[rows]]
        else:
            drawn = self._act(shown, trials, draws)
            weights = (drawn == actions[rows]).astype(float)
            if may_forfeit(self.agent):
                is_legal = (drawn != _FAULT) & (shown["action_mask"][np.arange(len(rows)), drawn] != 0)
                weights = _without_forfeits(weights, is_legal, count)
        weights = weights.reshape(len(actions), count)
        self._particles_differ |= not np.allclose(weights, weights[:, :1])
        if self.has_memory:
            kept = _systematic_resampling(weights, memories.shape[1])
            memories[:] = trials[kept + count * np.arange(len(actions))[:, None]]
            self._separate(memories, np.diff(kept, prepend=-1) == 0, branches(keys, _RESAMPLE))
        return np.asarray(weights.mean(axis=1))

    def _check_stated(self, view: View, memories: Array, keys: Array) -> None:
        """Go over to sampling if the first decisions of some phase do not fit the agent's probabilities."""
        agent = self.agent
        if not self.states_probabilities or not isinstance(agent, ExactAgent) or agent.samples_its_probabilities:
            return
        phases = agent.game.layout.read(view["observation"], "phase").argmax(axis=1)
        for phase in np.unique(phases).tolist():
            due = min(CHECKED_DECISIONS - self._checked[phase], _CHECKED_AT_ONCE)
            rows = np.random.default_rng(0).permutation(np.flatnonzero(phases == phase))[:due]
            self._checked[phase] += len(rows)
            with suppress(CopyError):  # Sampling would need copies too.
                if len(rows) and not self._fits(rows_of_view(view, rows), memories[rows, :1], keys[rows]):
                    warn_of_misfit(agent, self._figure)
                    self.states_probabilities = False
                    return

    def _fits(self, view: View, memories: Array, keys: Array) -> bool:
        rows, shown, trials, draws = _trials(view, memories, branches(keys, _CHECK), CHECKED_ACTIONS)
        self._separate(trials[:, None], np.ones((len(rows), 1), bool), draws)
        played, counts = self._act(shown, trials, draws), np.zeros(view["action_mask"].shape)
        np.add.at(counts, (rows[played != _FAULT], played[played != _FAULT]), 1)
        return fits(counts, self._peek(view, memories[:, 0], keys), view["action_mask"])

    # The rest take one particle for each row.

    @cached_property
    def _double(self) -> Agent:
        """Imagined positions must not enter the records or the random stream of a user's agent that is playing."""
        return self.agent if self.agent.is_built_in and not self.agent.one_game_at_a_time else private_copy(self.agent)

    def _peek(self, view: View, particles: Array, keys: Array) -> Array:
        """The stated probabilities, leaving the particles as they are."""
        return self._stated(view, np.empty(0), particles.copy(), keys)

    def _stated(self, view: View, actions: Array, particles: Array, keys: Array) -> Array:
        """The stated probabilities. The particles go on past the `actions`."""
        assert isinstance(self.agent, ExactAgent)
        return probabilities_in(self.agent, np.arange(len(keys)), view["observation"], view["action_mask"], particles)

    def _act(self, view: View, particles: Array, keys: Array, may_fail: bool = False) -> Array:
        """An agent whose real plans were not followed may fail later on. That counts as some other action."""
        try:
            shown = view | {"state": particles} if self.has_memory else view
            return decide(self._double, shown, RowDraws(keys=keys, owner=self._double)).actions
        except AgentError as error:
            if isinstance(error, CopyError | ServiceError) or (
                not may_fail and (particles == self.agent.blank_state).all()
            ):
                raise
        if len(keys) == 1:
            return np.array([_FAULT])
        halves = slice(len(keys) // 2), slice(len(keys) // 2, None)
        return np.concatenate(
            [self._act(rows_of_view(view, half), particles[half], keys[half], True) for half in halves]
        )

    def _take(self, view: View, actions: Array, particles: Array, keys: Array) -> None:
        if self.states_probabilities:
            self._stated(view, actions, particles, keys)
            return
        # An agent may not heed a mask that offers only the real action. It must still see the decision.
        if (failed := self._act(_offering(view, actions), particles, keys, may_fail=True) == _FAULT).any():
            retried = particles[failed]
            self._act(rows_of_view(view, failed), retried, keys[failed])
            particles[failed] = retried

    def _separate(self, memories: Array, repeated: Array, keys: Array) -> None:
        """Make the `repeated` particles independent of those that they repeat. Numbers already are."""


class ImaginedCopies(ImaginedPlay):
    """For an agent that keeps its memory to itself. Each particle is a copy of it, made when it is first needed."""

    def new_memories(self, *shape: int) -> Array:
        return np.full((*shape, self.samples), None)

    def _peek(self, view: View, particles: Array, keys: Array) -> Array:
        probs = np.empty(view["action_mask"].shape)
        for row, particle in enumerate(self._started(particles, keys)):
            probs[row] = reseeded_copy(particle, int(keys[row])).probabilities(rows_of_view(view, row))
        return probs

    def _stated(self, view: View, actions: Array, particles: Array, keys: Array) -> Array:
        # In play only `act` is called, and `probabilities` might change the memory a second time.
        probs = self._peek(view, particles, keys)
        self._take(view, actions, particles, keys)
        return probs

    def _act(self, view: View, particles: Array, keys: Array, may_fail: bool = False) -> Array:
        actions, is_new = np.full(len(keys), _FAULT), [each is None for each in particles]
        for row, double in enumerate(self._started(particles, keys)):
            try:
                actions[row] = decide(double, rows_of_view(view, slice(row, row + 1))).actions[0]
            except AgentError as error:
                if isinstance(error, ServiceError) or (is_new[row] and not may_fail):
                    raise
        return actions

    def _take(self, view: View, actions: Array, particles: Array, keys: Array) -> None:
        # One that only states probabilities is never told its action, so cannot remember it.
        only_states = isinstance(self.agent, ExactAgent) and self.agent.samples_its_probabilities
        self._act(view if only_states else _offering(view, actions), particles, keys, may_fail=True)

    def _separate(self, memories: Array, repeated: Array, keys: Array) -> None:
        for row, particle in np.argwhere(repeated).tolist():
            if memories[row, particle] is not None:
                memories[row, particle] = reseeded_copy(memories[row, particle], int(keys[row]) ^ particle)

    def _fits(self, view: View, memories: Array, keys: Array) -> bool:
        self._started(memories[:, 0], keys)
        return super()._fits(view, memories, keys)

    def _started(self, particles: Array, keys: Array) -> Array:
        for row in [row for row, each in enumerate(particles) if each is None]:
            particles[row] = reseeded_copy(self._double, int(keys[row]))
            particles[row].reset(int(keys[row]) >> 32)
        return particles


def can_be_modelled(agent: Agent) -> bool:
    """Exactly, and quickly enough for a search: by its stated probabilities, and without copies."""
    return isinstance(agent, ExactAgent) and not agent.one_game_at_a_time


def imagined_play(agent: Agent, samples: int, figure: str) -> ImaginedPlay:
    return (ImaginedCopies if agent.one_game_at_a_time else ImaginedPlay)(agent, samples, figure)


def _trials(view: View, memories: Array, keys: Array, count: int) -> tuple[Array, View, Array, Array]:
    """`count` trials of each row: the row that each is of, its view, its particle and its key."""
    rows, numbers = np.divmod(np.arange(len(keys) * count), count)
    return rows, rows_of_view(view, rows), memories[rows, numbers % memories.shape[1]], branches(keys[rows], numbers)


def _without_forfeits(matches: Array, is_legal: Array, count: int) -> Array:
    """A forfeit is not some other action, so it takes the share of its row's legal draws, or 1 if there are none."""
    matches, is_legal = matches.reshape(-1, count), is_legal.reshape(-1, count)
    legal = is_legal.sum(axis=1, keepdims=True)
    return np.where(is_legal, matches, np.where(legal, matches.sum(axis=1, keepdims=True) / legal.clip(1), 1))


def _systematic_resampling(weights: Array, count: int) -> Array:
    """For each row, `count` indices in proportion to its weights. Where all are zero, they are taken as equal."""
    if weights.shape[1] == 1:
        return np.zeros(weights.shape, np.int64)
    passed = np.where(weights.any(axis=1, keepdims=True), weights, 1).cumsum(axis=1)
    return np.array([np.searchsorted(row, (np.arange(count) + 0.5) / count * row[-1]) for row in passed])


def _offering(view: View, actions: Array) -> View:
    masks = np.zeros_like(view["action_mask"])
    masks[np.arange(len(actions)), actions] = 1
    return view | {"action_mask": masks}
