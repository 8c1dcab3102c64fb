"""Any agent's whole strategy in one game of Das, from its probabilities or by sampling its actions."""

import time
from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np

from ...agents.base import Agent, View, rows_of_view
from ...agents.chat.agent import check_sampling_budget, keeping_replies
from ...agents.das.strategy import Decision, Strategy, averaged_over_wilds, tabulate, wild_before
from ...agents.faults import actions_or_forfeits, raise_unless_forfeit, stated_probs
from ...agents.imagined_play import CHECKED_ACTIONS, CHECKED_DECISIONS, fits, warn_of_misfit
from ...agents.user_agents import UserAgent
from ...core.console import say
from ...core.errors import AgentError
from ...core.jit import Array
from ...core.rng import derive_seed
from ...envs.game import Game

SECONDS_BETWEEN_NOTICES = 5.0
_SHORTER = ". To shorten that, lower --samples. `dasolus evaluate` also takes --no-exploitability"


class Tabulator:
    """Asks one agent at every decision. If that takes long, it says how far it is on the error stream."""

    def __init__(self, agent: Agent, game: Game) -> None:
        self.agent, self.game = agent, game
        self.forfeited = 0.0  # The share of the sampled actions that were illegal.
        self._asked = self._planned = self._notices = 0
        self._last_notice = time.perf_counter()

    @property
    def decisions(self) -> int:
        return sum(self._sizes)

    def strategies(self, samples: int, seeds: list[int]) -> tuple[list[list[Strategy]], int | None]:
        """Return both seats' stated strategies once and None, or else sampled ones for each seed and `samples`.

        A strategy cannot forfeit, so those samples are left out, and a decision with nothing else gets uniform play.
        """
        if stated := self.stated(seeds[0]):
            return [stated], None
        if self.agent.has_probabilities:
            warn_of_misfit(self.agent, "the best response to it")
        totals = np.zeros(2)

        def frequencies(seed: int, views: View) -> Array:
            counts = self._counts(samples, seed, views)
            legal = counts * views["action_mask"]
            totals[:] += (counts - legal).sum(), counts.sum()
            self.forfeited = float(totals[0] / totals[1])
            legal = np.where(legal.any(axis=1, keepdims=True), legal, views["action_mask"])
            return legal / legal.sum(axis=1, keepdims=True)

        self._asked, self._planned = 0, self.decisions * samples * len(seeds)
        check_sampling_budget(self.agent, self._planned, "sampling its strategy", "lower the samples")
        with keeping_replies([self.agent], ("grade", self.game.as_json(), samples, seeds)):
            return [self._for_both_seats(partial(frequencies, seed)) for seed in seeds], samples

    def stated(self, seed: int) -> list[Strategy] | None:
        """Return each seat's strategy, or None unless the agent plays probabilities that it states."""
        agent, fitting = self.agent, True
        if not agent.has_probabilities:
            return None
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
                counts = self._counts(checked, derive_seed(seed, "check"), some)
                fitting = fits(counts, probs[rows], some["action_mask"])
            return probs

        try:
            strategies = self._for_both_seats(probs_of)
        except AgentError as error:
            raise_unless_forfeit(agent, error)
            return None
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

    def _counts(self, samples: int, seed: int, views: View) -> Array:
        agent, counts = self.agent, np.zeros_like(views["action_mask"], float)
        # An agent with a memory may settle its choice as it is reset, so each of its samples is a game of its own.
        rounds, at_once = (samples, 1) if agent.one_game_at_a_time else (1, samples)
        for row in range(len(counts)):
            decision = views["observation"][row], views["action_mask"][row]
            for repeat in range(rounds):
                agent.reset(derive_seed(seed, "sampling", row * rounds + repeat))
                counts[row] += np.bincount(_sampled_actions(agent, decision, at_once), minlength=counts.shape[1])
                self._advance(at_once)
        return counts

    def _advance(self, calls: int) -> None:
        self._asked += calls
        # The pauses grow, so that hours of grading do not fill a log.
        pause = SECONDS_BETWEEN_NOTICES * (1 + self._notices // 4)
        if time.perf_counter() - self._last_notice >= pause and self._asked < self._planned:
            news = f"Grading {self.agent.name}: {self._asked:,} of {self._planned:,} calls"
            say(news + _SHORTER * (not self._notices), errors=True)
            self._last_notice, self._notices = time.perf_counter(), self._notices + 1


def _probs_along(agent: Agent, seed: int, decisions: Sequence[Decision]) -> list[Array]:
    """Return the probabilities at each of a new game's decisions in turn."""
    if agent.one_game_at_a_time:
        agent.reset(seed)
    states, found = agent.new_states(1), []
    for observation, mask in decisions:
        [probs], states = stated_probs(agent, observation[None], mask[None], states)
        found.append(probs)
    return found


def _sampled_actions(agent: Agent, decision: Decision, count: int) -> Array:
    """Sample one decision. An agent with a state also comes to it by a wild, whenever it chooses that patron."""

    def draw(at: Decision, states: Array) -> tuple[Array, Array]:
        observations, masks = (np.tile(each, (len(states), 1)) for each in at)
        keys = agent.next_keys(agent.game.layout.read(observations, "seat"))
        return actions_or_forfeits(agent, observations, masks, states, keys)

    after_roll, _ = draw(decision, agent.new_states(count))
    if not agent.has_memory or agent.one_game_at_a_time or (wild := wild_before(decision)) is None:
        return after_roll
    chosen, states = draw(wild[0], agent.new_states(count))
    states = states[chosen == wild[1]]
    return np.concatenate([after_roll, draw(decision, states)[0]]) if len(states) else after_roll
