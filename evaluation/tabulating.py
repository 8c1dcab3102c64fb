"""Asking an agent for its whole policy, from its probabilities or by sampling its actions. Each game has a subclass."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..agents.base import Agent
from ..agents.chat.agent import chat_agent_in, check_sampling_budget, keeping_replies
from ..agents.faults import actions_or_forfeits, forfeiting, may_forfeit, raise_unless_forfeit
from ..agents.imagined_play import warn_of_misfit
from ..core.console import Notices, say
from ..core.errors import AgentError, InputError, advice, whole_between
from ..core.jit import Array
from ..core.rng import derive_seed
from ..envs.game import Game

OnCalls = Callable[[int, int], None]  # Given the calls so far, and the most that there can be.
DEFAULT_SAMPLES, _MAX_SAMPLES = 1000, 100_000


def checked_samples(samples: int) -> int:
    return whole_between("samples", samples, 1, _MAX_SAMPLES)


class Tabulator(ABC):
    """Asks one agent at every decision. If that takes long, it says how far it is on the error stream.

    A policy covers both seats, in the form that the game's grader takes.
    """

    most_calls = math.inf  # Sampling that could take more is refused.
    most_calls_by_default = math.inf  # Likewise, unless the user has chosen the samples.

    def __init__(self, agent: Agent, game: Game) -> None:
        self.agent, self.game, self._notices = agent, game, Notices()
        self._asked = self._planned = self._drawn = self._forfeits = 0
        self._is_sampling = False
        self.on_calls: OnCalls | None = None

    @property
    @abstractmethod
    def calls_per_sample(self) -> int:
        """The most calls that drawing one action at every decision takes."""

    @property
    def has_probabilities(self) -> bool:
        return self.agent.has_probabilities

    @property
    def stated_calls(self) -> int:
        """The most calls that asking a language model for its probabilities takes."""
        return self.calls_per_sample

    @abstractmethod
    def _stated(self, seed: int) -> Any:
        """Return the policy of an agent with probabilities, or None if its actions do not fit them."""

    @abstractmethod
    def _sampled(self, samples: int, seed: int) -> Any:
        """Return a policy of `_frequencies`."""

    @property
    def forfeited(self) -> float:
        """The share of the sampled actions that were illegal."""
        return self._forfeits / max(self._drawn, 1)

    @property
    def default_samples(self) -> int | None:
        """None if the agent is sampled only when the user chooses a number."""
        return DEFAULT_SAMPLES if 2 * DEFAULT_SAMPLES * self.calls_per_sample <= self.most_calls_by_default else None

    def stated(self, seed: int) -> Any:
        """Return its policy, or None unless it plays probabilities that it states."""
        if not self.has_probabilities:
            return None
        if chat_agent_in(self.agent):
            check_sampling_budget(self.agent, self.stated_calls, "an exact evaluation", "choose a smaller game")
            cost = f"up to {self.stated_calls:,} calls, each of which scores the legal replies to one prompt"
            say(f"{self.agent.name}: its exact evaluation takes {cost}.", errors=True)
        try:
            with keeping_replies([self.agent], ("exact grade", self.game.as_json())):
                return self._stated(seed)
        except AgentError as error:
            raise_unless_forfeit(self.agent, error)
            return None

    def policies(self, samples: int | None, seeds: list[int]) -> tuple[list[Any], int | None]:
        """Return the stated policy once and None, or else a sampled one for each seed and the number of samples."""
        samples = None if samples is None else checked_samples(samples)
        if (stated := self.stated(seeds[0])) is not None:
            return [stated], None
        if self.has_probabilities:
            warn_of_misfit(self.agent, "the best response to it")
        if (samples := samples or self.default_samples) is None:
            raise InputError(
                f"agent {self.agent.name!r} does not play probabilities that it states, so it must be sampled, and "
                f"each sample takes up to {self.calls_per_sample * len(seeds):,} calls here. To allow that, give "
                + advice("samples=", "--samples")
            )
        self._start_sampling(samples, len(seeds))
        check_sampling_budget(self.agent, self._planned, "sampling its strategy", "lower the samples")
        with keeping_replies([self.agent], ("grade", self.game.as_json(), samples, seeds)):
            return [self._sampled(samples, seed) for seed in seeds], samples

    def checked_calls(self, samples: int, policies: int) -> int:
        """Return the calls that sampling this many policies could take, unless they are over the limit."""
        if (calls := self.calls_per_sample * samples * policies) > self.most_calls:
            allowed = int(self.most_calls * samples // calls)
            raise InputError(
                f"sampling agent {self.agent.name!r} could take {calls:,} calls, and the limit is {self.most_calls:,}: "
                + (f"give at most {allowed:,} samples" if allowed else "choose a smaller game")
            )
        return calls

    def _start_sampling(self, samples: int, policies: int) -> None:
        self._asked, self._planned, self._is_sampling = 0, self.checked_calls(samples, policies), True

    def _counts(self, samples: int, seed: int, decisions: Sequence[Any], draw: Callable[[Any, int], Array]) -> Array:
        """Count each action at each decision. `draw` takes one of those, and the number of new games to draw in."""
        agent, counts = self.agent, np.zeros((len(decisions), self.game.num_actions))
        # An agent with a memory may settle its choice as it is reset, so each of its samples is a game of its own.
        rounds, at_once = (samples, 1) if agent.one_game_at_a_time else (1, samples)
        for row, decision in enumerate(decisions):
            for repeat in range(rounds):
                agent.reset(derive_seed(seed, "sampling", row * rounds + repeat))
                counts[row] += np.bincount(draw(decision, at_once), minlength=counts.shape[1])
                self._advance(at_once)
        return counts

    def _draw(self, observation: Array, mask: Array, states: Array) -> tuple[Array, Array]:
        """Draw an action at one decision for each of the `states`, and return the next ones too."""
        observations, masks = (np.tile(each, (len(states), 1)) for each in (observation, mask))
        keys = self.agent.next_keys(self.agent.game.layout.read(observations, "seat"))
        return actions_or_forfeits(self.agent, observations, masks, states, keys)

    def _frequencies(self, counts: Array, masks: Array) -> Array:
        """A policy cannot forfeit, so those samples are left out, and a decision with no other gets uniform play."""
        legal = counts * masks
        self._forfeits, self._drawn = self._forfeits + int((counts - legal).sum()), self._drawn + int(counts.sum())
        legal = np.where(legal.any(axis=1, keepdims=True), legal, masks)
        return np.asarray(legal / legal.sum(axis=1, keepdims=True))

    def _advance(self, calls: int) -> None:
        self._asked += calls
        if self.on_calls:
            self.on_calls(self._asked, self._planned)
        if self._asked < self._planned:
            news = f"Exploitability of {self.agent.name}: {self._asked:,} of at most {self._planned:,} calls"
            remedy = f". To shorten that, lower {advice('samples=', '--samples')}" * self._is_sampling
            remedy += f". `evaluate` skips it with {advice('exploitability=False', '--no-exploitability')}"
            self._notices.say(news + remedy * (not self._notices.count))


class PopulationTabulator(Tabulator):
    """Mixes the policies of a population's members. Only those that do not play stated probabilities are sampled."""

    def __init__(self, agent: Agent, members: Sequence[Tabulator], mix: Callable[[list[Any]], Any]) -> None:
        super().__init__(agent, members[0].game)
        self.most_calls, self.most_calls_by_default = members[0].most_calls, members[0].most_calls_by_default
        self._members, self._mix, self._exact = members, mix, dict[Tabulator, Any]()
        for member in members:
            member._notices = self._notices

    @property
    def has_probabilities(self) -> bool:
        return all(member.has_probabilities for member in self._members)

    @property
    def calls_per_sample(self) -> int:
        return sum(each.calls_per_sample for each in self._members if not self._may_be_exact(each))

    @property
    def forfeited(self) -> float:
        return sum(each._forfeits for each in self._members) / max(sum(each._drawn for each in self._members), 1)

    def _stated(self, seed: int) -> Any:
        policies = self._stated_by_members(seed)
        return None if any(policy is None for policy in policies) else self._mix(policies)

    def _sampled(self, samples: int, seed: int) -> Any:
        policies = self._stated_by_members(seed)
        with forfeiting([each.agent for each in self._members], may_forfeit(self.agent)):
            for place, member in enumerate(self._members):
                if policies[place] is None:
                    member._start_sampling(samples, 1)
                    policies[place] = member._sampled(samples, derive_seed(seed, "member", place))
        return self._mix(policies)

    def _may_be_exact(self, member: Tabulator) -> bool:
        return member.has_probabilities and self._exact.get(member, ()) is not None

    def _stated_by_members(self, seed: int) -> list[Any]:
        with forfeiting([each.agent for each in self._members], may_forfeit(self.agent)):
            for place, member in enumerate(self._members):
                if member not in self._exact:
                    member.on_calls = self.on_calls and partial(self._pass_on_calls, place)
                    self._exact[member] = member.stated(seed)
        return list(self._exact.values())

    def _pass_on_calls(self, place: int, calls: int, most_calls: int) -> None:
        assert self.on_calls
        self.on_calls(place * most_calls + calls, len(self._members) * most_calls)
