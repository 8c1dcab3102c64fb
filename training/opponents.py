"""Who the learner can face: itself, named agents, and frozen copies from its past."""

import copy
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise
from pathlib import Path
from typing import Any

from torch import nn

from ..agents.base import Agent
from ..agents.checkpoints import find_checkpoint
from ..agents.identity import digest_of
from ..agents.loading import load_for
from ..agents.neural import NeuralAgent
from ..agents.recurrent_agent import neural_agent
from ..agents.rosters import is_named, split_manners
from ..agents.seating import Seating
from ..core.checks import tidy_name
from ..core.errors import InputError
from ..core.rng import derive_seed
from ..core.user_code import refuse_code
from .settings import PAST, SELF, RunSettings
from .talk import TalkAgent, network_of, whole_agent
from .training_state import section

_CHANGED = "opponents"  # The entry of the state that holds them, once they are not the config's.
_PARTNER = ContextVar[NeuralAgent | TalkAgent | None]("the other seat's agent", default=None)


@contextmanager
def playing_against(partner: NeuralAgent | TalkAgent) -> Iterator[None]:
    """For a learner that is built here, `self` is that agent, and `past` its past."""
    token = _PARTNER.set(partner)
    try:
        yield
    finally:
        _PARTNER.reset(token)


class OpponentPool:
    def __init__(self, config: RunSettings, learner: NeuralAgent, trust_code: bool) -> None:
        self._config, self._learner, self.trust_code = config, learner, trust_code
        self._partner = [partner] if (partner := _PARTNER.get()) else []
        self._named: dict[str, Agent] = {}
        self._past: list[NeuralAgent | TalkAgent] = []
        self.seatings: list[Seating] = []  # Those that index `agents`.
        self.changes = 0
        self.history: list[dict[str, float]] = []  # What `set_opponents` has been given in this process.
        played_by = getattr(partner, "moves_by", None) if partner else config.moves_by
        self._past_mover = played_by and pinned_name(played_by)  # Each copy from the past loads it again.
        # Of the movers and the named opponents, as they were when they were loaded.
        self.digests = {name: digest_of(name) for name in (config.moves_by, played_by) if name}
        self._use({name: weight for name, weight in config.opponents.items() if weight > 0})

    @property
    def agents(self) -> list[Agent]:
        """Everyone but the learner itself."""
        return [*self._partner, *self._named.values(), *self._past]

    @property
    def weights(self) -> list[float]:
        past = [self._weight_of(PAST) / len(self._past) for _ in self._past]
        partner = [self._weight_of(SELF) for _ in self._partner]
        return [*partner, *(self._weights[name] / self._unit for name in self._named), *past]

    @property
    def self_weight(self) -> float:
        return 0.0 if self._partner else self._weight_of(SELF)

    @property
    def opponents(self) -> dict[str, float]:
        """In the form of a config's."""
        return {name: weight for name, weight in self._weights.items() if weight > 0}

    def set_opponents(self, opponents: Any) -> None:
        """Takes what a config's `opponents` does. A game in progress keeps the opponent that it began with."""
        entries = opponents if isinstance(opponents, Mapping | list | tuple) else [opponents]
        if not all(isinstance(entry, str | os.PathLike) for entry in entries):
            raise InputError("checkpoints store opponents by name: give names, paths or package.module:factory")
        named = {str(key): entries[key] for key in entries} if isinstance(entries, Mapping) else opponents
        given = self._parsed(str(named) if isinstance(named, os.PathLike) else named, "set_opponents")
        weights = {name: weight for name, weight in given.items() if weight}
        before = self.agents
        busy = [before[index] for seating in self.seatings for index in seating.in_use()]
        self._use(weights | {name: 0.0 for name, agent in self._named.items() if agent in busy and name not in weights})
        for seating in self.seatings:
            seating.renumber(self.agents, {index: self.agents.index(before[index]) for index in seating.in_use()})
        self.changes += 1
        self.history.append(weights)

    def add_past_if_due(self, steps_before: int, steps: int) -> None:
        """Past the limit, the oldest copy goes, and its games pass on to the next."""
        every, keep = self._config.past.every_steps, self._config.past.keep
        if not self._weight_of(PAST) or steps // every == steps_before // every:
            return
        past = [*self._past, self._frozen_learner()]
        if len(past) <= keep or not past[0].one_game_at_a_time:
            self._past = past[-keep:]
            return
        for agent, newer in pairwise(map(network_of, past)):  # Its games have copies of it, which must go on.
            agent.network = newer.network

    def state_dict(self) -> dict[str, Any]:
        state: dict[str, Any] = {_CHANGED: self._weights} if self.changes else {}
        for index, agent in enumerate(self._past):
            state |= agent.network.state_dict(prefix=f"{index}.")
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if _CHANGED in state:
            weights = self._parsed(state[_CHANGED], "the checkpoint")
            if not self.trust_code:
                refuse_code(weights, "the checkpoint")
            self._use(weights)
            self.changes += 1
        self._past = [self._frozen_learner() for _ in {name.split(".")[0] for name in state} - {_CHANGED}]
        for index, agent in enumerate(self._past):
            agent.network.load_state_dict(section(state, str(index)))

    def _parsed(self, opponents: Any, source: str) -> dict[str, float]:
        return RunSettings.parse({"game": self._config.game, "opponents": opponents}, source).opponents

    def _use(self, weights: dict[str, float]) -> None:
        names = [name for name in weights if tidy_name(name) not in (SELF, PAST)]
        self._named = {name: self._named.get(name) or self._load(name) for name in names}
        self._weights, largest = weights, max(weights.values())
        self._unit = 1.0 if 1e-300 < largest < 1e300 else largest  # So that sums and shares stay within a float.
        if self._weight_of(PAST) and not self._past:
            self._past = [self._frozen_learner()]

    def _load(self, name: str) -> Agent:
        agent = load_for(self._learner.game, name, derive_seed(self._config.seed, name), self.trust_code)
        self.digests[name] = digest_of(name)
        return agent

    def _weight_of(self, kind: str) -> float:
        return sum(weight / self._unit for name, weight in self._weights.items() if tidy_name(name) == kind)

    def _frozen_learner(self) -> NeuralAgent | TalkAgent:
        source = network_of(self._partner[0]) if self._partner else self._learner
        frozen = neural_agent(source.trained_on, 0, frozen_copy(source.network), source.settings)
        return whole_agent(frozen, self._past_mover, self._config.seed, self.trust_code)


def pinned_name(name: str) -> str:
    """An agent's name, with a run folder replaced by its latest checkpoint, since the run may still be training."""
    mover, manners = split_manners(os.path.expanduser(name))
    if os.path.isdir(mover) and not is_named(mover):
        mover = str(find_checkpoint(Path(mover)).absolute())
    return "+".join([mover, *manners])


def frozen_copy(network: nn.Module) -> nn.Module:
    try:
        return copy.deepcopy(network).requires_grad_(False).eval()
    except (TypeError, RuntimeError) as error:  # From a lock, an open file, or a tensor that is not a graph leaf.
        raise InputError(
            f"training needs copies of the network, but {type(network).__name__} cannot be copied ({error}). "
            "Keep that part outside it, or give it a __deepcopy__"
        ) from error
