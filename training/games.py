"""The batch of games that a learner trains in, and the pool of opponents inside it."""

import copy
import os
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..agents.base import Agent
from ..agents.checkpoints import find_checkpoint
from ..agents.loading import load_for
from ..agents.neural import NeuralAgent
from ..agents.recurrent_agent import neural_agent
from ..agents.rosters import agent_path, digest_of
from ..agents.seating import LEARNER, Seating
from ..agents.states import copied_states
from ..core.errors import InputError, tidy_name
from ..core.jit import Array
from ..core.rng import derive_seed, stream
from ..core.user_code import refuse_code
from ..envs.batch import Batch, Step
from ..envs.game import PLAYERS
from .python_values import each_agent, is_object_name, object_name
from .settings import PAST, SELF, RunSettings, WeightedGame
from .talk import TalkAgent, network_of, whole_agent
from .training_state import section
from .worker_group import current_group

_CHANGED = "opponents"  # The entry of the state that holds them, once they are not the config's.
_BY_NAME = (
    "checkpoints store opponents by name: give names, paths or package.module:factory. "
    "An object must be among the config's opponents from the start, if need be with the weight 0"
)
# While a seat's learner is built, `self` means this agent, and `past` its past.
PARTNER = ContextVar[NeuralAgent | TalkAgent | None]("the other seat's agent", default=None)


class OpponentPool:
    """Who the learner can face: itself, named agents, and frozen copies from its past."""

    def __init__(self, config: RunSettings, learner: NeuralAgent, trust_code: bool) -> None:
        self._config, self._learner, self.trust_code = config, learner, trust_code
        self._partner = [partner] if (partner := PARTNER.get()) else []
        self._named: dict[str, Agent] = {}
        self._past: list[NeuralAgent | TalkAgent] = []
        self._seatings: list[Seating] = []
        self.changes = 0
        played_by = getattr(partner, "moves_by", None) if partner else config.moves_by
        self._past_moves_by = played_by and pinned_name(played_by)  # Each copy from the past loads it again.
        # Of the move policies and the named opponents, as they were when they were loaded.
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
        return [*partner, *(self._shares[name] for name in self._named), *past]

    @property
    def self_weight(self) -> float:
        return 0.0 if self._partner else self._weight_of(SELF)

    @property
    def opponents(self) -> dict[str, float]:
        """In the form of a config's."""
        return {name: weight for name, weight in self._weights.items() if weight > 0}

    def serve(self, seating: Seating) -> None:
        """Make this the seating's pool, now and after every change."""
        self._seatings.append(seating)
        self._update_seatings()

    def set_opponents(self, opponents: Any) -> None:
        """Change to opponents in the form of a config's. A game in progress keeps the one that it began with."""
        given = self._parsed(each_agent(opponents, self._name_of), "set_opponents")
        weights = {name: weight for name, weight in given.items() if weight}
        # Those still in a game stay with no weight, so that a checkpoint can name them.
        busy = [agent for seating in self._seatings for agent in seating.playing()]
        self._use(weights | {name: 0.0 for name, agent in self._named.items() if agent in busy and name not in weights})
        self.changes += 1

    def add_past_if_due(self, steps_before: int, steps: int) -> None:
        """Add a frozen copy every `past.every_steps`. Past the limit, the oldest one's games pass to the next."""
        every, keep = self._config.past.every_steps, self._config.past.keep
        if not self._weight_of(PAST) or steps // every == steps_before // every:
            return
        self._past.append(self._frozen_learner())
        if len(self._past) > keep:
            for agent, newer in pairwise(map(network_of, self._past)):
                agent.network = newer.network
            self._past.pop()
        self._update_seatings()

    def state_dict(self) -> dict[str, Any]:
        state: dict[str, Any] = {_CHANGED: self._weights} if self.changes else {}
        for index, agent in enumerate(self._past):
            state |= agent.network.state_dict(prefix=f"{index}.")
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if _CHANGED in state:
            weights = self._parsed(state[_CHANGED], "the checkpoint")
            if not self.trust_code:
                refuse_code([name for name in weights if not is_object_name(name)], "the checkpoint")
            self._use(weights)
            self.changes += 1
        self._past = [self._frozen_learner() for _ in {name.split(".")[0] for name in state} - {_CHANGED}]
        for index, agent in enumerate(self._past):
            agent.network.load_state_dict(section(state, str(index)))
        self._update_seatings()

    def _name_of(self, agent: Any) -> str:
        if (name := agent if isinstance(agent, str) else object_name(agent, self._config._objects)) is None:
            raise InputError(_BY_NAME)
        return name

    def _parsed(self, opponents: Any, source: str) -> dict[str, float]:
        weights = RunSettings.parse({"game": self._config.game, "opponents": opponents}, source).opponents
        if any(is_object_name(name) and name not in self._config.opponents for name in weights):
            raise InputError(_BY_NAME)
        return weights

    def _use(self, weights: dict[str, float]) -> None:
        names = [name for name in weights if tidy_name(name) not in (SELF, PAST)]
        self._named = {name: self._named.get(name) or self._load(name) for name in names}
        self._weights = weights
        self._shares = {name: weight / max(weights.values()) for name, weight in weights.items()}  # Sums stay finite.
        if self._weight_of(PAST) and not self._past:
            self._past = [self._frozen_learner()]
        self._update_seatings()

    def _update_seatings(self) -> None:
        for seating in self._seatings:
            seating.set_pool(self.agents, self.weights, self.self_weight)

    def _load(self, name: str) -> Agent:
        seed = derive_seed(self._config.seed, name)
        agent = load_for(self._learner.game, self._config.agent_source(name), seed, self.trust_code)
        if agent.needs_whole_games and self._config.learner.stagger_steps:
            raise InputError(f"the opponent {name} must see each game from its start: set learner.stagger_steps to 0")
        if any(len(seating.players) > 1 for seating in self._seatings):
            copied_states(agent, 1)  # One that cannot be copied is refused before the pool changes.
        if is_object_name(name):
            agent.key_stream.restart(seed)  # An `Agent` would go on from wherever its stream stood.
        else:
            self.digests[name] = digest_of(name)
        return agent

    def _weight_of(self, kind: str) -> float:
        return sum(share for name, share in self._shares.items() if tidy_name(name) == kind)

    def _frozen_learner(self) -> NeuralAgent | TalkAgent:
        source = network_of(self._partner[0]) if self._partner else self._learner
        frozen = neural_agent(source.trained_on, 0, frozen_copy(source.network), source.settings)
        return whole_agent(frozen, self._past_moves_by, self._config.seed, self.trust_code)


def pinned_name(name: str) -> str:
    """Replace a run folder in an agent's name by its latest checkpoint, since the run may still be training."""
    path, modifiers = agent_path(name)
    if path is None or not path.is_dir():
        return os.path.expanduser(name)
    return "+".join([str(find_checkpoint(path).absolute()), *modifiers])


def frozen_copy(network: nn.Module) -> nn.Module:
    try:
        return copy.deepcopy(network).requires_grad_(False).eval()
    except (TypeError, RuntimeError) as error:  # From a lock, an open file, or a tensor that is not a graph leaf.
        raise InputError(
            f"training needs copies of the network, but {type(network).__name__} cannot be copied ({error}). "
            "Keep that part outside it, or give it a __deepcopy__"
        ) from error


class TrainingGames:
    """This worker's share of `learner.num_envs` games, with the config's opponents inside. They restart by themselves.

    Args:
        pool: The learner's `pool` of opponents.
        config: The run's config.

    Attributes:
        step: What the games now show.
        batch (Batch): The games themselves.
        finished_returns (Array): The learner's, in the games against others that the latest `play` ended.
    """

    def __init__(self, pool: OpponentPool, config: RunSettings) -> None:
        self._pool, self._config, self._workers = pool, config, current_group()
        self._seed, size = self._workers.seed(config.seed), self._workers.share_of(config.learner.num_envs)
        mix, seed = config.mixed_games(), derive_seed(self._seed, "games")
        self.batch = MixedBatch(mix, size, seed) if config.game_mix else Batch(mix[0].game, size, seed)
        self.batch.reset()
        keys = stream(derive_seed(self._seed, "stagger"), "agent")
        self.step: Step = self.batch.play_head_starts(config.learner.stagger_steps, keys)
        self._seating = Seating(size, config.seed)
        pool.serve(self._seating)
        self._seat_new_games(np.arange(size), np.random.default_rng(self._seed))
        self.finished_returns = np.zeros(0, np.float32)

    @property
    def deciding(self) -> Array:
        """For each game, whether the learner is to act."""
        return self._seating.actors(self.step) == LEARNER

    def play(self, actions: Array, random: np.random.Generator) -> Step:
        """Play one action in every game: the learner's where `deciding`, and the opponent's elsewhere.

        Args:
            actions: An action id for each game. It must be legal where `deciding`, and is ignored elsewhere.
            random: Draws the seats and opponents of new games.

        Returns:
            `step`, overwritten in place.
        """
        self.batch.step(np.where(self.deciding, actions, self._opposing_actions()), out=self.step)
        ended = np.flatnonzero(self.step.done)
        self.finished_returns = self.step.rewards[ended][self._seating.players[ended, ::-1] != LEARNER]
        self._seat_new_games(ended, random)
        return self.step

    def state_dict(self) -> dict[str, Tensor]:
        """Return the games in progress as tensors. A learner's `checkpointed` saves them through this."""
        arrays = self.batch.snapshot() | {"seating": self._seating.players}
        if (states := self._seating.numeric_states()).size:
            arrays["opposing_states"] = states
        return {name: torch.from_numpy(array) for name, array in arrays.items()}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        """Continue from saved games. An opponent that keeps its memory to itself starts afresh.

        Args:
            state: What `state_dict` returned.
        """
        arrays, seating = {name: tensor.numpy() for name, tensor in state.items()}, self._seating
        self.step, seating.players[:] = self.batch.restore(arrays), arrays["seating"]
        seating.clear_memories(np.arange(len(self.batch)), np.random.default_rng(self._seed).random(len(self.batch)))
        if "opposing_states" in arrays:
            seating.restore_states(arrays["opposing_states"])

    def _opposing_actions(self, active: Array | None = None) -> Array:
        """Let the opponents act. Each update seeds their streams, so a checkpoint need not hold them."""
        active = np.ones(len(self.batch), np.bool_) if active is None else active
        return self._seating.act(self.step, active, lambda agent, games: agent.next_keys(self.step.player[games]))

    def _seat_new_games(self, games: Array, random: np.random.Generator) -> None:
        lots, seat = random.random(len(games)), self._config.seat
        self._seating.start(
            games, lots, PLAYERS.index(seat) if seat in PLAYERS else random.integers(2, size=len(games))
        )


def entries_by_game(mix: Sequence[WeightedGame], size: int) -> Array:
    """Return each game's index into `mix`. Every entry has one, and the rest go by weight, in a fixed shuffle."""
    weights = np.array([each.weight for each in mix]) / max(each.weight for each in mix)
    ends = np.round(weights.cumsum() / weights.sum() * (size - len(mix))).astype(int)
    return np.random.default_rng(0).permutation(np.repeat(np.arange(len(mix)), 1 + np.diff(ends, prepend=0)))


def blank_games(mix: Sequence[WeightedGame], size: int) -> Array:
    """Return records that are ready to be started, each with its entry's options."""
    records, entries = mix[0].game.blank(size), entries_by_game(mix, size)
    for index, each in enumerate(mix):
        records[entries == index] = each.game.unstarted
    return records


class MixedBatch(Batch):
    """A batch under several sets of game options. A game restarts by itself, and keeps its set."""

    def __init__(self, mix: Sequence[WeightedGame], size: int, seed: int) -> None:
        super().__init__(mix[0].game, size, seed)
        self._mix = mix

    def _blank_records(self) -> Array:
        return blank_games(self._mix, self.size)

    def _saved_records(self, observations: Array, hidden: Array, snapshot: Mapping[str, Array]) -> Array:
        records, entries = self._blank_records(), entries_by_game(self._mix, self.size)
        for index, each in enumerate(self._mix):
            each.game.adopt(own := each.game.rebuild(observations[entries == index], hidden[entries == index]))
            records[entries == index] = own
        return records
