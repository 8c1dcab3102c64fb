"""Any agent's whole strategy in one game of Das, from its probabilities or by sampling its actions."""

import time
from collections.abc import Sequence
from functools import partial

import numpy as np

from ...agents.base import Agent, ExactAgent
from ...agents.chat.budgets import check_sampling_budget
from ...agents.das.strategy import Strategy, tabulate
from ...agents.das.wilds import Decision, averaged_over_wilds, wild_before
from ...agents.faults import View, rows_of_view
from ...agents.forfeits import decide
from ...agents.stated_probabilities import CHECKED_ACTIONS, CHECKED_DECISIONS, fits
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
        self._agent, self._game = agent, game
        self._asked = self._planned = self._notices = 0
        self._last_notice = time.perf_counter()
        self._drawn = self._forfeited = 0.0

    @property
    def forfeited(self) -> float:
        """The share of the sampled actions that were illegal."""
        return float(self._forfeited / max(self._drawn, 1))

    def stated(self, seed: int) -> list[Strategy] | None:
        """For each seat. None if the agent does not play the probabilities that it states."""
        agent, fitting = self._agent, True
        assert isinstance(agent, ExactAgent)
        # A user's agent with a memory may draw other probabilities at each reset.
        is_steady = agent.is_built_in or not agent.one_game_at_a_time
        checked = 0 if agent.samples_its_probabilities and is_steady else CHECKED_ACTIONS
        self._plan(sum(count + checked * min(count, CHECKED_DECISIONS) for count in self._decisions()))

        def probs_of(views: View) -> Array:
            nonlocal fitting
            probs = self._probs(agent, seed, views)
            if checked and fitting:
                rows = np.random.default_rng(seed).permutation(len(probs))[:CHECKED_DECISIONS]
                some = rows_of_view(views, rows)
                counts = self._counts(checked, derive_seed(seed, "check"), some)
                fitting = fits(counts, probs[rows], some["action_mask"])
            return probs

        strategies = [tabulate(self._game, seat, probs_of) for seat in range(2)]
        return strategies if fitting else None

    def sampled(self, samples: int, seeds: list[int]) -> list[list[Strategy]]:
        """For each seed and seat, the frequencies of `samples` actions at each decision.

        A strategy cannot forfeit, so those are left out, and a decision with nothing else gets uniform play.
        """

        def frequencies(seed: int, views: View) -> Array:
            counts = self._counts(samples, seed, views)
            legal = counts * views["action_mask"]
            self._drawn, self._forfeited = self._drawn + counts.sum(), self._forfeited + (counts - legal).sum()
            legal = np.where(legal.any(axis=1, keepdims=True), legal, views["action_mask"])
            return legal / legal.sum(axis=1, keepdims=True)

        self._plan(self.sampling_calls(samples, len(seeds)))
        check_sampling_budget(self._agent, self._planned, "sampling its strategy", "lower the samples")
        return [[tabulate(self._game, seat, partial(frequencies, seed)) for seat in range(2)] for seed in seeds]

    def sampling_calls(self, samples: int, seeds: int) -> int:
        return sum(self._decisions()) * samples * seeds

    def _probs(self, agent: ExactAgent, seed: int, views: View) -> Array:
        if agent.one_game_at_a_time:
            rows = []
            for observation, mask in zip(views["observation"], views["action_mask"], strict=True):
                agent.reset(seed)  # Each decision is of another game.
                rows.append(agent.probabilities({"observation": observation, "action_mask": mask}))
                self._advance(1)
            probs = np.array(rows)
        elif agent.carries_state:
            decisions = zip(views["observation"], views["action_mask"], strict=True)
            probs = np.array([averaged_over_wilds(decision, partial(_probs_along, agent)) for decision in decisions])
            self._advance(len(probs))
        else:
            if isinstance(agent, UserAgent):
                agent.reset(seed)
            probs = np.asarray(agent.probabilities(views))
            self._advance(len(probs))
        masks = views["action_mask"]
        # A subclass may have replaced `probabilities`, and with it the checks on weights.
        if probs.shape != masks.shape or not (probs >= 0).all():
            raise AgentError(f"agent {agent.name!r} gave probabilities that are negative, NaN or of the wrong shape")
        if not np.allclose([probs.sum(axis=1), (probs * masks).sum(axis=1)], 1, atol=1e-3):
            raise AgentError(f"agent {agent.name!r} gave probabilities that do not sum to 1 over the legal actions")
        return probs

    def _counts(self, samples: int, seed: int, views: View) -> Array:
        agent, counts = self._agent, np.zeros(views["action_mask"].shape)
        # An agent with a memory may settle its choice as it is reset, so each of its samples is a game of its own.
        rounds, at_once = (samples, 1) if agent.one_game_at_a_time else (1, samples)
        for row in range(len(counts)):
            repeated = {key: np.repeat(rows[row : row + 1], at_once, axis=0) for key, rows in views.items()}
            for repeat in range(rounds):
                agent.reset(derive_seed(seed, "sampling", row * rounds + repeat))
                counts[row] += np.bincount(_sampled_actions(agent, repeated), minlength=agent.game.num_actions)
                self._advance(at_once)
        return counts

    def _decisions(self) -> list[int]:
        """How many there are in each batch that `tabulate` asks about."""
        sizes = []

        def count(views: View) -> Array:
            sizes.append(len(views["action_mask"]))
            return views["action_mask"]

        for seat in range(2):
            tabulate(self._game, seat, count)
        return sizes

    def _plan(self, calls: int) -> None:
        self._asked, self._planned = 0, calls

    def _advance(self, calls: int) -> None:
        self._asked += calls
        # The pauses grow, so that hours of grading do not fill a log.
        pause = SECONDS_BETWEEN_NOTICES * (1 + self._notices // 4)
        if time.perf_counter() - self._last_notice >= pause and self._asked < self._planned:
            news = f"Grading {self._agent.name}: {self._asked:,} of {self._planned:,} calls"
            say(news + _SHORTER * (not self._notices), errors=True)
            self._last_notice, self._notices = time.perf_counter(), self._notices + 1


def _probs_along(agent: ExactAgent, decisions: Sequence[Decision]) -> list[Array]:
    state, found = agent.initial_state(), []
    for observation, mask in decisions:
        probs, state = agent.probabilities({"observation": observation, "action_mask": mask}, state)
        found.append(probs)
    return found


def _sampled_actions(agent: Agent, repeated: View) -> Array:
    """At one decision, repeated. An agent with a state also comes to it by a wild, whenever it chooses that patron."""
    if not agent.carries_state:
        return decide(agent, repeated).actions
    count = len(repeated["action_mask"])
    after_roll = decide(agent, repeated | {"state": agent.initial_state(count)}).actions
    if (wild := wild_before((repeated["observation"][0], repeated["action_mask"][0]))) is None:
        return after_roll
    (observation, mask), choice, states = *wild, agent.initial_state(count)
    at_wild = {"observation": np.tile(observation, (count, 1)), "action_mask": np.tile(mask, (count, 1))}
    has_chosen_it = decide(agent, at_wild | {"state": states}).actions == choice
    if not has_chosen_it.any():
        return after_roll
    after_wild = rows_of_view(repeated | {"state": states}, has_chosen_it)
    return np.concatenate([after_roll, decide(agent, after_wild).actions])
