"""Any agent's whole strategy in one game of Das, from its probabilities or by sampling its actions."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np

from ...agents.base import Agent, View, rows_of_view
from ...agents.das.strategy import Decision, Strategy, averaged_over_wilds, tabulate, wild_before
from ...agents.faults import stated_probs
from ...agents.imagined_play import CHECKED_ACTIONS, CHECKED_DECISIONS, fits
from ...agents.user_agents import UserAgent
from ...core.jit import Array
from ...core.rng import derive_seed
from ..tabulating import Tabulator


class DasTabulator(Tabulator):
    @property
    def calls_per_sample(self) -> int:
        return sum(self._sizes)

    def _sampled(self, samples: int, seed: int) -> list[Strategy]:
        return self._for_both_seats(
            lambda views: self._frequencies(self._counts_at(views, samples, seed), views["action_mask"])
        )

    def _stated(self, seed: int) -> list[Strategy] | None:
        agent, fitting = self.agent, True
        # A user's agent with a memory may draw other probabilities at each reset.
        is_steady = agent.is_built_in or not agent.one_game_at_a_time
        checked = 0 if agent.samples_its_probabilities and is_steady else CHECKED_ACTIONS
        self._planned = sum(size + checked * min(size, CHECKED_DECISIONS) for size in self._sizes)

        def probs_of(views: View) -> Array:
            nonlocal fitting
            probs = self._probs(seed, views)
            if checked and fitting:
                rows = np.random.default_rng(seed).permutation(len(probs))[:CHECKED_DECISIONS]
                some = rows_of_view(views, rows)
                counts = self._counts_at(some, checked, derive_seed(seed, "check"))
                fitting = fits(counts, probs[rows], some["action_mask"])
            return probs

        strategies = self._for_both_seats(probs_of)
        return strategies if fitting else None

    def _for_both_seats(self, probs_of: Callable[[View], Array]) -> list[Strategy]:
        return [tabulate(self.game, seat, probs_of) for seat in range(2)]

    @cached_property
    def _sizes(self) -> list[int]:
        """The number of decisions in each batch that `tabulate` asks about."""
        sizes = []

        def count(views: View) -> Array:
            sizes.append(len(views["action_mask"]))
            return views["action_mask"]

        self._for_both_seats(count)
        return sizes

    def _probs(self, seed: int, views: View) -> Array:
        agent, observations, masks = self.agent, views["observation"], views["action_mask"]
        if not agent.has_memory:
            if isinstance(agent, UserAgent):
                agent.reset(seed)
            self._advance(len(masks))
            return stated_probs(agent, observations, masks, agent.new_states(len(masks)))[0]
        probs, along = np.empty(masks.shape), partial(_probs_along, agent, seed)
        for row, decision in enumerate(zip(observations, masks, strict=True)):
            probs[row] = along([decision])[0] if agent.one_game_at_a_time else averaged_over_wilds(decision, along)
            self._advance(1)
        return probs

    def _counts_at(self, views: View, samples: int, seed: int) -> Array:
        decisions = list(zip(views["observation"], views["action_mask"], strict=True))
        return self._counts(samples, seed, decisions, self._sampled_actions)

    def _sampled_actions(self, decision: Decision, count: int) -> Array:
        """Sample one decision. An agent with a state also comes to it by a wild, whenever it chooses that patron."""
        agent = self.agent
        after_roll, _ = self._draw(*decision, agent.new_states(count))
        if not agent.has_memory or agent.one_game_at_a_time or (wild := wild_before(decision)) is None:
            return after_roll
        chosen, states = self._draw(*wild[0], agent.new_states(count))
        states = states[chosen == wild[1]]
        return np.concatenate([after_roll, self._draw(*decision, states)[0]]) if len(states) else after_roll


def _probs_along(agent: Agent, seed: int, decisions: Sequence[Decision]) -> list[Array]:
    """Return the probabilities at each of a new game's decisions in turn."""
    if agent.one_game_at_a_time:
        agent.reset(seed)
    states, found = agent.new_states(1), []
    for observation, mask in decisions:
        [probs], states = stated_probs(agent, observation[None], mask[None], states)
        found.append(probs)
    return found
