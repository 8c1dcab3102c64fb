"""Any agent's policy over the public tree of a small game. One with a memory is shown its own decisions in order."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial

import numpy as np

from ...agents.base import Agent, RandomAgent, View
from ...agents.dubh_solus.exact.tree import TreeAgent, tree_of
from ...agents.faults import stated_probs
from ...agents.imagined_play import fits
from ...agents.user_agents import RowError
from ...core.jit import Array
from ...core.rng import derive_seed
from ...envs.dubh_solus.record import NUM_ACTIONS
from ...envs.dubh_solus.view import OBSERVATION
from ...envs.game import Game
from ..games import GameCallback, chance_seeds, play_games
from ..tabulating import Tabulator

_ROWS_AT_ONCE = 512  # More would spill from the processor's cache.
_CHECKED_GAMES = 300  # In each seat.

# Given states of the tree and the agent's memory before each, it returns their probabilities and the next memories.
Ask = Callable[[Array, Array], tuple[Array, Array]]


class TreeTabulator(Tabulator):
    """Unless it asks `everywhere`, it leaves uniform play wherever the agent's actions and true answers never lead."""

    most_calls, most_calls_by_default = 100_000_000, 2_000_000

    def __init__(self, agent: Agent, game: Game, everywhere: bool = False) -> None:
        super().__init__(agent, game)
        self.tree, self._everywhere = tree_of(game), everywhere

    @cached_property
    def calls_per_sample(self) -> int:
        states, calls = self._states_with_a_choice(), 0
        while len(states):
            calls += len(states)
            earlier = self.tree.previous[states if self.agent.has_memory else states[:0]]
            states = self._states_of(earlier[earlier >= 0])
        return calls

    @property
    def stated_calls(self) -> int:
        return len(self._states_with_a_choice())

    def _states_with_a_choice(self) -> Array:
        return np.flatnonzero(np.diff(self.tree.offsets) > 1)

    def _stated(self, seed: int) -> Array | None:
        agent, self._planned = self.agent, self.tree.num_states
        if type(agent) is TreeAgent and agent.tree is self.tree:  # It need not be asked, which matters in a population.
            totals = np.add.reduceat(agent.policy, self.tree.offsets[:-1], dtype=np.float64)
            return np.asarray(agent.policy / totals.repeat(np.diff(self.tree.offsets)), np.float32)
        if not agent.is_built_in:
            agent.reset(seed)
        policy = self._walk(partial(self._ask_one_by_one, seed) if agent.one_game_at_a_time else self._ask)
        # An agent that keeps its memory in itself may draw other probabilities at each reset.
        if agent.samples_its_probabilities and not agent.one_game_at_a_time:
            return policy
        return policy if self._plays(policy, derive_seed(seed, "check")) else None

    def _sampled(self, samples: int, seed: int) -> Array:
        def ask(states: Array, memories: Array) -> tuple[Array, Array]:
            masks = self.tree.views(states)["action_mask"]
            counts, free = np.zeros(masks.shape), masks.sum(axis=1) > 1
            own_seed = derive_seed(seed, "states", int(states[0]))
            counts[free] = self._counts(samples, own_seed, states[free].tolist(), self._sampled_actions)
            return self._frequencies(counts, masks), memories

        return self._walk(ask)

    def _walk(self, ask: Ask) -> Array:
        """Fill in a policy, depth first in batches, so that few of the agent's memories are held at once."""
        tree, policy = self.tree, self.tree.uniform()
        is_needed = (tree.truthful(policy) > policy) | self._everywhere
        by_previous = np.argsort(tree.previous, kind="stable")
        previous = tree.previous[by_previous]
        firsts = by_previous[: previous.searchsorted(0)]
        pending = [(firsts, np.zeros(len(firsts), np.int64), self.agent.new_states(1))]
        while pending:
            states, rows, memories = pending.pop()
            if len(states) > _ROWS_AT_ONCE:
                pending.append((states[_ROWS_AT_ONCE:], rows[_ROWS_AT_ONCE:], memories))
                states, rows = states[:_ROWS_AT_ONCE], rows[:_ROWS_AT_ONCE]
            probs, memories = ask(states, memories[rows])
            starts, ends = tree.offsets[states], tree.offsets[states + 1]
            sequences, rows = _ranges(starts, ends)
            policy[sequences] = probs[rows, tree.actions[sequences]]
            places, rows = _ranges(previous.searchsorted(starts), previous.searchsorted(ends))
            if (kept := (policy[previous[places]] > 0) | is_needed[previous[places]]).any():
                pending.append((by_previous[places[kept]], rows[kept], memories))
        return policy

    def _ask(self, states: Array, memories: Array) -> tuple[Array, Array]:
        view = self.tree.views(states)
        answer = stated_probs(self.agent, view["observation"], view["action_mask"], memories)
        self._advance(len(states))
        return answer

    def _ask_one_by_one(self, seed: int, states: Array, memories: Array) -> tuple[Array, Array]:
        """An object remembers only one game, so each state gets a new one, which is played up to it."""
        probs = self.tree.views(states)["action_mask"].astype(np.float64)
        is_free = probs.sum(axis=1) > 1
        for row in np.flatnonzero(is_free):
            self.agent.reset(seed)
            (observations, masks, actions), memory = self._history(states[row]), self.agent.new_states(1)
            for observation, mask, action in zip(observations, masks, actions, strict=False):
                memory = self._take(observation, mask, action, memory)
            probs[row] = stated_probs(self.agent, observations[-1:], masks[-1:], memory)[0]
            self._advance(1)
        self._advance(int((~is_free).sum()))
        return probs, memories

    def _take(self, observation: Array, mask: Array, action: int, memory: Array) -> Array:
        """Show an object a decision by the method that play calls. Its own `act` is offered only this action."""
        if self.agent.samples_its_probabilities:
            return stated_probs(self.agent, observation[None], mask[None], memory)[1]
        with suppress(RowError):  # It may not heed that mask. Whether its play fits the policy is checked afterwards.
            _, memory = self._draw(observation, (np.arange(NUM_ACTIONS) == action).astype(np.int8), memory)
        return memory

    def _sampled_actions(self, state: int, count: int) -> Array:
        """Draw at one state, in those of some new games in which an agent with a memory plays its way there."""
        (observations, masks, actions), memories = self._history(state), self.agent.new_states(count)
        for observation, mask, action in zip(observations, masks, actions, strict=False):
            drawn, memories = self._draw(observation, mask, memories)
            self._advance(count)
            if not len(memories := memories[drawn == action]):
                return drawn[:0]
        return self._draw(observations[-1], masks[-1], memories)[0]

    def _history(self, state: int) -> tuple[Array, Array, Array]:
        """Return the observations and masks that the agent must see up to a state, and its actions between them."""
        states, sequences = [state], list[int]()
        while self.agent.has_memory and (sequence := self.tree.previous[states[0]]) >= 0:
            states, sequences = [int(self._states_of(sequence)), *states], [sequence, *sequences]
        view = self.tree.views(states)
        return view["observation"], view["action_mask"], self.tree.actions[sequences]

    def _states_of(self, sequences: Array) -> Array:
        return self.tree.offsets.searchsorted(sequences, "right") - 1

    def _plays(self, policy: Array, seed: int) -> bool:
        """Whether its actions in real games against uniform play fit this policy."""
        for seat in range(2):
            players = [self.agent if place == seat else RandomAgent(self.game) for place in range(2)]
            check = _FitCheck(self.tree.agent(policy), seat)
            play_games(self.game, players, chance_seeds(seed, _CHECKED_GAMES), seed, [check])
            if not check.fits():
                return False
        return True


class _FitCheck(GameCallback):
    """Counts one seat's actions at each decision, beside the probabilities that another agent has there."""

    def __init__(self, stated: Agent, seat: int) -> None:
        self._stated, self._seat, self._memories = stated, seat, stated.new_states(_CHECKED_GAMES)
        # Phases are tested apart, or the many moves would drown the few answers.
        self._phases = defaultdict[bytes, dict[bytes, Array]](dict)

    def on_actions(self, games: Array, seat: int, view: View, hidden: Array, actions: Array) -> None:
        if seat != self._seat:
            return
        observations, masks = view["observation"], view["action_mask"]
        stated, self._memories[games] = self._stated.decide_batch(observations, masks, self._memories[games], None)
        for seen, mask, probs, action in zip(observations, masks, stated, actions, strict=True):
            decisions = self._phases[OBSERVATION.read(seen, "phase").tobytes()]
            decisions.setdefault(seen.tobytes() + probs.tobytes(), np.array([0 * probs, probs, mask]))[0, action] += 1

    def fits(self) -> bool:
        return all(fits(*np.stack(list(decisions.values()), axis=1)) for decisions in self._phases.values())


def _ranges(starts: Array, ends: Array) -> tuple[Array, Array]:
    """Return the numbers in each range in turn, and the index of each one's range."""
    lengths = ends - starts
    rows = np.arange(len(lengths)).repeat(lengths)
    return np.arange(len(rows)) + (ends - lengths.cumsum())[rows], rows
