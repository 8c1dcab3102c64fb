"""The settings of a run that do not depend on its algorithm."""

import os
import reprlib
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    JsonValue,
    Tag,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from ..agents.networks import NetworkSettings, check_network
from ..core.config_files import key_in, merged
from ..core.errors import InputError, is_whole, one_of, tidy_name
from ..core.settings import AnyCase, Real, Seed, Settings, between, read_as, read_fields
from ..core.user_code import checked_import_path, import_paths_in
from ..envs.game import PLAYERS, Game
from ..envs.registry import game_reference, game_type, make_game
from ..evaluation.dubh_solus.metrics import DEFAULT_LISTENER
from ..evaluation.pairings import MAX_GAMES, count_pairs
from .python_values import is_object_name

SELF, PAST, FROZEN = "self", "past", "frozen"
MAX_ROLLOUT_BYTES = 16 * 2**30
MAX_LEARNING_RATE = 1e20  # Far past any that works, and short of overflowing the optimiser.
_OF_THE_WHOLE_RUN = (
    *("game", "game_options", "game_mix", "algorithm", "total_steps", "seed", "device", "threads", "workers"),
    *("seat", "seats", "opponents", "past", "callbacks", "evaluation", "checkpoints"),
)

Weight = Annotated[Real, Field(ge=0)]
Share = Annotated[Real, Field(ge=0, le=1)]


class Schedule(Settings):
    """A setting that follows a straight line from the start of the run to its end.

    Attributes:
        start: Its first value, zero or more.
        end: Its last value, zero or more.
    """

    start: Weight
    end: Weight

    def at(self, progress: float) -> float:
        """Return the value at some point of the run.

        Args:
            progress: The share of `total_steps` taken. It is clipped to lie from 0 to 1.
        """
        return self.start + (self.end - self.start) * min(max(progress, 0.0), 1.0)


def _checked_learning_rate(schedule: Schedule) -> Schedule:
    if max(schedule.start, schedule.end) > MAX_LEARNING_RATE:
        raise InputError(f"a learning rate must be at most {MAX_LEARNING_RATE:g}")
    return schedule


Scheduled = Annotated[
    Schedule, BeforeValidator(lambda v: v if isinstance(v, Mapping | Schedule) else {"start": v, "end": v})
]
"""The type for a field of `Settings` that holds a `Schedule`. It takes `{start, end}`, or a number for a constant."""
LearningRate = Annotated[Scheduled, AfterValidator(_checked_learning_rate)]


def _as_list(value: Any) -> Any:
    return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


def _as_weights(value: Any) -> Any:
    """Spell out a list, whose entries are names of weight 1, or pairs of a name and a weight."""
    if not isinstance(entries := _as_list(value), list | tuple):
        return entries
    pairs = [each if isinstance(each, list) and len(each) == 2 else (each, 1.0) for each in entries]
    if strays := [name for name, _ in pairs if isinstance(name, Mapping | list | None)]:
        raise InputError(
            f"a list holds only names, not {reprlib.repr(strays[0])}. Weights look like {{self: 2, past: 1}}"
        )
    for name, times in Counter(str(name) for name, _ in pairs).items():
        if times > 1:
            raise InputError(f"{name!r} is listed {times} times: give it a weight instead, as in {{{name}: {times}}}")
    return {str(name): weight for name, weight in pairs}


def _checked_weights(weights: dict[str, float]) -> dict[str, float]:
    if not any(weights.values()):
        raise InputError("it needs at least one weight above zero")
    for name, weight in weights.items():
        stem, plus, _ = name.partition("+")
        if weight and plus and tidy_name(stem) in (SELF, PAST) and not os.path.exists(name):
            raise InputError(
                f"{name!r}: {SELF} and {PAST} take no talk modifiers, since they are the learner's own network. "
                "Modifiers can follow a named agent, a checkpoint or a run folder"
            )
    return weights


def _checked_games(games: int) -> int:
    count_pairs(games)
    return games


def _callback_entries(value: Any) -> Any:
    """Spell out the shorthand: one callback needs no list, and one without options no mapping."""
    entries = _as_list(value if read_as(Any, value) else [])
    entries = entries if isinstance(entries, list | tuple) else [entries]
    return [entry if isinstance(entry, Mapping | Settings) else {"name": entry} for entry in entries]


Steps = Annotated[int, between(1, 10**12)]
Weights = Annotated[dict[str, Weight], AfterValidator(_checked_weights)]
Opponents = Annotated[Weights, BeforeValidator(_as_weights)]
NameOrWeights = Annotated[
    Annotated[str, Tag("name")] | Annotated[Weights, Tag("weights")],
    Discriminator(lambda given: "weights" if isinstance(given, Mapping) else "name"),
]
ImportPath = Annotated[str, BeforeValidator(checked_import_path)]


class LearnerSettings(Settings):
    """What all learners share. docs/training.md describes each."""

    num_envs: Annotated[int, between(1, 65_536)] = 256
    rollout_steps: Annotated[int, between(8, 4096)] = 32
    epochs: Annotated[int, between(1, 100)] = 2
    minibatch_size: Annotated[int, between(2, 10**7)] = 512
    learning_rate: LearningRate = Schedule(start=1e-3, end=1e-4)
    gamma: Share = 1.0
    gae_lambda: Share = 0.95
    value_weight: Weight = 0.5
    belief_weight: Weight = 0.1
    max_grad_norm: Annotated[Real, Field(gt=0)] = 1.0
    average_rate: Annotated[Real, Field(gt=0, le=1)] = 1.0
    stagger_steps: Annotated[int, between(0, 100_000)] = 0
    discount_by: Annotated[Literal["decision", "turn"], AnyCase] = "decision"


class MixEntry(Settings):
    weight: Annotated[Real, Field(gt=0)] = 1.0
    options: dict[str, Any] = Field(default_factory=dict)  # Those that differ from `game_options`.


class WeightedGame(NamedTuple):
    game: Game
    weight: float


def weighted_games(game: Game, entries: Sequence[MixEntry]) -> list[WeightedGame]:
    mix = [WeightedGame(game.with_options(entry.options), entry.weight) for entry in entries or [MixEntry()]]
    if any(each.game.layout is not game.layout for each in mix):
        raise InputError("a single game and a series have different observations, so one run cannot mix them")
    return mix


class ShapingSettings(Settings):
    potential: ImportPath | None = None
    weight: Real = 1.0

    @model_validator(mode="after")
    def _check_as_a_whole(self) -> Self:
        if self.potential is None and self.weight != 1:
            raise InputError("a weight needs a potential: set shaping.potential=package.module:function")
        return self


class CallbackSettings(Settings):
    name: ImportPath
    options: dict[str, JsonValue] = Field(default_factory=dict)


class PastSettings(Settings):
    every_steps: Steps = 200_000
    keep: Annotated[int, between(1, 100)] = 4


class EvaluationSettings(Settings):
    every_steps: Steps = 500_000
    games: Annotated[int, between(2, MAX_GAMES), AfterValidator(_checked_games)] = 200
    against: Annotated[
        tuple[NameOrWeights, ...] | None, BeforeValidator(lambda v: [v] if isinstance(v, Mapping) else _as_list(v))
    ] = None
    exploitability: bool = True
    honesty: bool = False
    leak_games: Annotated[int, between(0, MAX_GAMES)] | None = None


class CheckpointSettings(Settings):
    every_steps: Steps = 500_000
    keep: Annotated[int, between(0, 10**6)] = 0


class RunSettings(Settings):
    """A `Config` without the algorithms' own sections."""

    game: Annotated[str, BeforeValidator(game_reference)]
    game_options: dict[str, Any] = Field(default_factory=dict)
    game_mix: Annotated[tuple[MixEntry, ...], Field(max_length=64)] = ()
    algorithm: str = "ppo"
    total_steps: Steps = 1_000_000
    seed: Seed = 0
    device: Annotated[str, AnyCase] = "cpu"
    threads: Annotated[int, between(1, 256)] = 1
    workers: Annotated[int, between(1, 256)] = 1
    seat: Annotated[
        Literal["both", "player_0", "player_1"], AnyCase, BeforeValidator(lambda v: f"player_{v}" if is_whole(v) else v)
    ] = "both"
    opponents: Opponents = Field(default={SELF: 1.0})
    network: NetworkSettings = NetworkSettings()
    start_from: str | None = None
    moves_by: str | None = None
    reward_bonus: ImportPath | None = None
    seats: dict[str, Any] = Field(default_factory=dict)  # For each seat's learner, how its settings differ.
    learner: LearnerSettings = LearnerSettings()
    shaping: ShapingSettings = ShapingSettings()
    callbacks: Annotated[tuple[CallbackSettings, ...], BeforeValidator(_callback_entries)] = ()
    past: PastSettings = PastSettings()
    evaluation: EvaluationSettings = EvaluationSettings()
    checkpoints: CheckpointSettings = CheckpointSettings()

    # These are checked as fields, so that a fault gets its line.

    @field_validator("game")
    @classmethod
    def _known_game(cls, reference: str) -> str:
        game_type(reference)
        return reference

    @field_validator("game_options", mode="before")
    @classmethod
    def _fit_options(cls, given: Any, info: ValidationInfo) -> Any:
        if "game" in info.data and isinstance(given, Mapping):
            game_type(info.data["game"]).options_type.model_validate(given)
        return given

    @field_validator("game_mix", mode="before")
    @classmethod
    def _refuse_ambiguous_options(cls, given: Any, info: ValidationInfo) -> Any:
        for entry in given if isinstance(given, list) and "game" in info.data else ():
            if isinstance(entry, Mapping):
                read_fields(game_type(info.data["game"]).options_type, entry.get(key_in(entry, "options")))
        return given

    @field_validator("game_mix")
    @classmethod
    def _fit_mix(cls, entries: tuple[MixEntry, ...], info: ValidationInfo) -> tuple[MixEntry, ...]:
        if entries and {"game", "game_options"} <= info.data.keys():
            weighted_games(make_game(info.data["game"], info.data["game_options"]), entries)
        return entries

    @field_validator("network")
    @classmethod
    def _fit_network(cls, network: NetworkSettings, info: ValidationInfo) -> NetworkSettings:
        if {"game", "game_options"} <= info.data.keys():
            check_network(make_game(info.data["game"], info.data["game_options"]), network)
        return network

    @field_validator("seats")
    @classmethod
    def _fit_seats(cls, given: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        """Put them under the game's own names for its seats. `Config` checks their values."""
        if "game" not in info.data:
            return given
        seats, names = dict[str, Any](), game_type(info.data["game"]).seat_names
        for key, values in given.items():
            name = names[(*PLAYERS, *names).index(one_of("seat", key, (*names, *PLAYERS))) % 2]
            if not isinstance(values, Mapping | None):
                raise InputError(f"{key} must be a mapping of keys to values, not {reprlib.repr(values)}")
            own = seats[name] = merged(seats.get(name, {}), {tidy_name(k): v for k, v in (values or {}).items()})
            if shared := [each for each in own if each in _OF_THE_WHOLE_RUN]:
                raise InputError(f"{name} cannot have its own {shared[0]}, which is the whole run's")
            try:
                own |= {FROZEN: TypeAdapter(bool).validate_python(own[FROZEN])} if FROZEN in own else {}
            except ValueError:
                raise InputError(f"{name}.frozen must be true or false, not {reprlib.repr(own[FROZEN])}") from None
        if all(seats.get(name, {}).get(FROZEN) for name in names):
            raise InputError("both are frozen, so nothing would be trained")
        return seats

    @model_validator(mode="after")
    def _check_as_a_whole(self) -> Self:
        game = self.make_game()
        if self.learner.num_envs * self.learner.rollout_steps * game.num_features * 4 > MAX_ROLLOUT_BYTES:
            raise InputError(f"learner.num_envs times learner.rollout_steps needs over {MAX_ROLLOUT_BYTES >> 30} GiB")
        for name, least in (("num_envs", self.workers), ("minibatch_size", 2 * self.workers)):
            if getattr(self.learner, name) < least:
                raise InputError(f"{self.workers} workers share learner.{name}, so it must be at least {least}")
        if self.learner.num_envs < (least := self.workers * len(self.game_mix)):
            raise InputError(
                f"each worker needs a game for each entry of game_mix: set learner.num_envs={least} or more"
            )
        if self.learner.discount_by == "turn" and not game.has_long_turns:
            raise InputError(f"learner.discount_by must be decision in {game.title}, whose turns take no more than one")
        for key, value in (("moves_by", self.moves_by is not None), ("evaluation.honesty", self.evaluation.honesty)):
            if value and not game.allows_questions:
                raise InputError(f"{key} needs a game with questions: Dubh Solus, with at least one stop")
        if is_object_name(self.moves_by):
            raise InputError("checkpoints load moves_by again, so give a name, a path or package.module:factory")
        if self.seats and self.seat != "both":
            raise InputError("with seats, each has a learner of its own: remove seat, and freeze one if need be")
        return self

    def make_game(self) -> Game:
        """Return the game, under the config's options and with its network's feature set."""
        return make_game(self.game, self.game_options).with_feature_set(self.network.feature_set)

    def mixed_games(self) -> list[WeightedGame]:
        """Return the games of `game_mix`, or else the one game."""
        return weighted_games(self.make_game(), self.game_mix)

    def section(self, name: str) -> Any:
        """Return an algorithm's own settings, which `Config` adds."""
        return dict(self)[name]

    def seat_settings(self) -> list[Self]:
        """Return each seat's whole config, if there are `seats`. It takes a `Config` to work them out."""
        return []

    def agent_source(self, name: str) -> Any:
        """Return what `load` takes for one of its agents: the name itself, or the object that it stands for."""
        return self._objects[name] if is_object_name(name) else name

    @cached_property
    def _objects(self) -> dict[str, Any]:
        """The agents that were given as objects, by name. A `Config` collects them, and shares them with its seats."""
        return {}

    def is_frozen(self, seat: int) -> bool:
        return bool(self.seats.get(self.seat_names[seat], {}).get(FROZEN))

    @property
    def seat_names(self) -> tuple[str, str]:
        return game_type(self.game).seat_names

    @property
    def evaluation_opponents(self) -> tuple[str | dict[str, float], ...]:
        if self.evaluation.against is not None:
            return self.evaluation.against
        return (DEFAULT_LISTENER,) if self.evaluation.honesty else game_type(self.game).parts.opponents

    @property
    def training_agents(self) -> list[str]:
        """The names of the agents that every worker loads, objects too. Only the leader evaluates."""
        opponents = [name for name in self.opponents if tidy_name(name) not in (SELF, PAST)]
        return [*opponents, *(name for each in self._learners for name in (each.start_from, each.moves_by) if name)]

    @property
    def named_agents(self) -> list[str]:
        """The agents that a run loads by name, and was not given as objects."""
        evaluated = [name for each in self.evaluation_opponents for name in ([each] if isinstance(each, str) else each)]
        return [name for name in (*self.training_agents, *evaluated) if not is_object_name(name)]

    @property
    def starting_agents(self) -> set[str]:
        """The agents that only give a learner its first weights, and so do not bear on a run with a checkpoint."""
        starts = [each.start_from for seat, each in enumerate(self._learners) if not self.is_frozen(seat)]
        return {name for name in starts if name and self.named_agents.count(name) == starts.count(name)}

    @property
    def named_rewards(self) -> list[str]:
        return [path for each in self._learners for path in (each.shaping.potential, each.reward_bonus) if path]

    @property
    def named_hooks(self) -> list[str]:
        """The import paths of the rewards and of the callbacks."""
        return [*self.named_rewards, *(callback.name for callback in self.callbacks)]

    @property
    def named_networks(self) -> list[str]:
        return [each.network.name for each in self._learners]

    @property
    def named_code(self) -> list[str]:
        """Every name that could be an import path."""
        return [self.game, self.algorithm, *self.named_networks, *self.named_agents, *self.named_hooks]

    @property
    def plays_with_own_code(self) -> bool:
        """Whether loading its checkpoints needs consent. Of the code that it names, only these parts play."""
        names = [self.game, *self.named_networks, *(each.moves_by or "" for each in self._learners)]
        return any(map(import_paths_in, names))

    @property
    def _learners(self) -> list[Self]:
        return self.seat_settings() or [self]
