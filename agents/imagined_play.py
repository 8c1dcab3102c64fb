"""What an agent would do in games that it never played, each with a memory of its own.

A memory may hold private random draws. Each imagined game therefore has several, the particles of a particle filter:
those that would have played the real action are kept, in proportion to its probability.
"""

import warnings
from collections import Counter
from contextlib import suppress
from functools import cached_property

import numpy as np
from scipy.special import gammaln, xlogy

from ..core.errors import AgentError, ServiceError, whole_between
from ..core.jit import Array
from ..core.rng import branches
from .base import Agent, View, rows_of_view
from .chat.agent import chat_agent_in
from .faults import actions_or_forfeits, may_forfeit, stated_probs
from .sampling import sample
from .states import CopyError, PrivateCopy, restart_states

DEFAULT_SAMPLES, MAX_SAMPLES = 16, 10_000
CHECKED_DECISIONS, CHECKED_ACTIONS = 64, 50  # The most decisions in one check of `fits`, and the actions drawn at each.
_FAULT = -1  # In place of an action.
_CHECKED_AT_ONCE, _ROWS_AT_ONCE = 32, 8192
_CHECK, _RESAMPLE = 2**32, 2**33  # Branches of a row's key. Its draws take the lowest.
_FALSE_ALARMS = 1e-7
_TEMPERATURES = np.array([0.5, 0.8, 1.25, 2.0])[:, None, None]
_CONCENTRATIONS = np.array([1.0, 10.0, 100.0])[:, None, None]


class ImaginedPlay:
    """Asks an agent about imagined games, whose `memories` are [game, particle, cell of a state] and change in place.

    A cell for an object is None until its copy is first needed. Games with equal `keys` get the same random draws.
    """

    def __init__(self, agent: Agent, samples: int, figure: str) -> None:
        """Model this agent. `figure` names what is being measured, for a warning."""
        self.agent, self.samples, self._figure = agent, whole_between("samples", samples, 1, MAX_SAMPLES), figure
        self.states_probabilities = agent.has_probabilities
        self._particles_differ, self._checked = False, Counter[int]()

    @property
    def is_exact(self) -> bool:
        """Whether it is exact so far. Its actions may yet not fit its probabilities, or its memory prove random."""
        return self.states_probabilities and not self._particles_differ

    def new_memories(self, *shape: int) -> Array:
        agent, blank = self.agent, self.agent.blank_state
        may_be_random = agent.one_game_at_a_time or (agent.has_memory and not self.states_probabilities)
        blank = np.where(agent.number_cells, blank, np.array(None)) if agent.one_game_at_a_time else blank
        return np.tile(blank, (*shape, self.samples if may_be_random else 1, 1))

    def probs_of(self, view: View, actions: Array, memories: Array, keys: Array) -> Array:
        """Return the probability of each row's action, or else its share of `samples` draws."""
        self._check_stated(view, memories, keys)
        at_once = max(_ROWS_AT_ONCE // (memories.shape[1] if self.states_probabilities else self.samples), 1)
        parts = [slice(first, first + at_once) for first in range(0, len(actions), at_once)]
        return np.concatenate(
            [self._filter(rows_of_view(view, part), actions[part], memories[part], keys[part]) for part in parts]
        )

    def follow(self, view: View, actions: Array, memories: Array, keys: Array) -> None:
        """Show every particle the decision, and make it take that action, however unlikely."""
        if self.agent.has_memory and len(actions):
            rows, shown, trials, draws = _trials(view, memories, keys, memories.shape[1])
            self._take(shown, actions[rows], trials, draws)
            memories[:] = trials.reshape(memories.shape)

    def draw(self, view: View, memories: Array, keys: Array) -> Array:
        """Draw an action for each row by the stated probabilities of its first particle, which goes on past it."""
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
        if self.agent.has_memory:
            kept = _systematic_resampling(weights, memories.shape[1])
            memories[:] = trials[kept + count * np.arange(len(actions))[:, None]]
            self._separate(memories, np.diff(kept, prepend=-1) == 0, branches(keys, _RESAMPLE))
        return np.asarray(weights.mean(axis=1))

    def _check_stated(self, view: View, memories: Array, keys: Array) -> None:
        """Go over to sampling if the first decisions of some phase do not fit the agent's probabilities."""
        agent = self.agent
        if not self.states_probabilities or agent.samples_its_probabilities:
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
        self._start(memories[:, 0], keys)
        rows, shown, trials, draws = _trials(view, memories, branches(keys, _CHECK), CHECKED_ACTIONS)
        self._separate(trials[:, None], np.ones((len(rows), 1), bool), draws)
        played, counts = self._act(shown, trials, draws), np.zeros(view["action_mask"].shape)
        np.add.at(counts, (rows[played != _FAULT], played[played != _FAULT]), 1)
        return fits(counts, self._peek(view, memories[:, 0], keys), view["action_mask"])

    # The rest take one particle for each row.

    @cached_property
    def _copy(self) -> PrivateCopy:
        return PrivateCopy(self.agent)

    def _peek(self, view: View, particles: Array, keys: Array) -> Array:
        """Return the stated probabilities, and leave the particles as they are."""
        self._start(particles, keys)
        self._separate(trials := particles[:, None].copy(), np.ones((len(keys), 1), bool), keys)
        return stated_probs(self.agent, view["observation"], view["action_mask"], trials[:, 0])[0]

    def _stated(self, view: View, actions: Array, particles: Array, keys: Array) -> Array:
        """Return the stated probabilities. The particles go on past the `actions`."""
        if self.agent.one_game_at_a_time:  # In play only `act` is called, and both might change its memory.
            probs = self._peek(view, particles, keys)
            self._take(view, actions, particles, keys)
        else:
            probs, particles[:] = stated_probs(self.agent, view["observation"], view["action_mask"], particles)
        return probs

    def _act(self, view: View, particles: Array, keys: Array, may_fail: bool = False) -> Array:
        """Draw actions. An agent whose real plans were not followed may fail, which counts as some other action."""
        has_objects = self.agent.one_game_at_a_time
        if len(keys) == 1 or not has_objects:  # An object cannot be asked again after another row's fault.
            is_new = self._start(particles, keys) if has_objects else (particles == self.agent.blank_state).all()
            # Imagined positions must not enter the records or the random stream of a user's agent that is playing.
            agent = self.agent if self.agent.is_built_in else self._copy.agent
            try:
                seen, masks = view["observation"], view["action_mask"]
                actions, particles[:] = actions_or_forfeits(agent, seen, masks, particles, keys)
                return actions
            except AgentError as error:
                if isinstance(error, ServiceError) or (is_new and not may_fail):
                    raise
            if len(keys) == 1:
                return np.array([_FAULT])
            may_fail = True
        halves = slice(len(keys) // 2), slice(len(keys) // 2, None)
        return np.concatenate(
            [self._act(rows_of_view(view, half), particles[half], keys[half], may_fail) for half in halves]
        )

    def _take(self, view: View, actions: Array, particles: Array, keys: Array) -> None:
        """Let the particles go on past these actions."""
        if self.agent.one_game_at_a_time:
            # One that only states probabilities is never told its action, so cannot remember it.
            self._act(view if self.agent.samples_its_probabilities else _offering(view, actions), particles, keys, True)
        elif self.states_probabilities:
            self._stated(view, actions, particles, keys)
        elif (failed := self._act(_offering(view, actions), particles, keys, may_fail=True) == _FAULT).any():
            # An agent may not heed a mask that offers only the real action. It must still see the decision.
            retried = particles[failed]
            self._act(rows_of_view(view, failed), retried, keys[failed])
            particles[failed] = retried

    def _start(self, particles: Array, keys: Array) -> bool:
        """Give their objects to the particles that have none yet, and return whether there were any."""
        if particles.dtype != object:
            return False
        rows = [row for row, cells in enumerate(particles) if any(cell is None for cell in cells)]
        for row in rows:
            particles[row] = self._copy.reseeded(self._copy.agent.blank_state, int(keys[row]))
            restart_states(self.agent, particles, np.array([row]), [int(keys[row]) >> 32])
        return bool(rows)

    def _separate(self, memories: Array, repeated: Array, keys: Array) -> None:
        """Make the `repeated` particles independent of those that they repeat. Numbers already are."""
        for row, particle in np.argwhere(repeated & self.agent.one_game_at_a_time).tolist():
            memories[row, particle] = self._copy.reseeded(memories[row, particle], int(keys[row]) ^ particle)


def can_be_modelled(agent: Agent) -> bool:
    """Whether it can be, exactly and quickly enough for a search: by its stated probabilities, and without copies."""
    return agent.has_probabilities and not agent.one_game_at_a_time and not chat_agent_in(agent)


def fits(counts: Array, probs: Array, masks: Array) -> bool:
    """Whether `counts` of actions could have been drawn from `probs`. All three are [decision, action].

    The alternatives are other temperatures, and Dirichlet priors around `probs`. Each is tried at every decision, and
    at all together. By Markov's inequality a likelihood ratio is seldom large under the truth, however few the samples.
    """
    tempered = probs ** (1 / _TEMPERATURES)
    at_temperatures = xlogy(counts, tempered / tempered.sum(axis=2, keepdims=True)).sum(axis=2)
    prior = _CONCENTRATIONS * (0.95 * probs + 0.05 * masks / masks.sum(axis=1, keepdims=True)) + 1e-12
    total = prior.sum(axis=2)
    under_priors = (gammaln(prior + counts) - gammaln(prior)).sum(axis=2)
    under_priors -= gammaln(total + counts.sum(axis=1)) - gammaln(total)
    stated = xlogy(counts, probs).sum(axis=1)
    if np.isinf(stated).any():  # It played an action of probability 0.
        return False
    log_ratios = np.vstack([at_temperatures, under_priors]) - stated
    tried = np.append(log_ratios, log_ratios.sum(axis=1))
    return bool(tried.max() < np.log(len(tried) / _FALSE_ALARMS))


def warn_of_misfit(agent: Agent, figure: str) -> None:
    warnings.warn(
        f"the actions of agent {agent.name!r} do not fit its stated probabilities, as when act takes the likeliest "
        f"action. So {figure} is estimated from what it plays, and is not exact",
        stacklevel=2,
    )


def _trials(view: View, memories: Array, keys: Array, count: int) -> tuple[Array, View, Array, Array]:
    """Make `count` trials of each row: the row that each is of, its view, its particle and its key."""
    rows, numbers = np.divmod(np.arange(len(keys) * count), count)
    return rows, rows_of_view(view, rows), memories[rows, numbers % memories.shape[1]], branches(keys[rows], numbers)


def _without_forfeits(matches: Array, is_legal: Array, count: int) -> Array:
    """Give a forfeit, which is not some other action, the share of its row's legal draws, or 1 if there are none."""
    matches, is_legal = matches.reshape(-1, count), is_legal.reshape(-1, count)
    legal = is_legal.sum(axis=1, keepdims=True)
    return np.where(is_legal, matches, np.where(legal, matches.sum(axis=1, keepdims=True) / legal.clip(1), 1))


def _systematic_resampling(weights: Array, count: int) -> Array:
    """Return `count` indices for each row, in proportion to its weights, which count as equal if all are zero."""
    if weights.shape[1] == 1:
        return np.zeros(weights.shape, np.int64)
    passed = np.where(weights.any(axis=1, keepdims=True), weights, 1).cumsum(axis=1)
    return np.array([np.searchsorted(row, (np.arange(count) + 0.5) / count * row[-1]) for row in passed])


def _offering(view: View, actions: Array) -> View:
    masks = np.zeros_like(view["action_mask"])
    masks[np.arange(len(actions)), actions] = 1
    return view | {"action_mask": masks}
