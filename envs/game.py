"""The interface through which the shared envs, agents and learners reach a game."""

import pkgutil
import reprlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, ClassVar, Self

import numpy as np

from ..core.config_files import key_in
from ..core.errors import InputError, is_whole, tidy_name, whole_between
from ..core.jit import Array
from ..core.settings import Settings
from .kernels import Kernels
from .layout import Layout
from .overrides import Overrides, check_changes, compile_rules

PLAYERS = ("player_0", "player_1")
Rules = Mapping[Callable[..., Any], Callable[..., Any]]


def seat_of(player: object) -> int:
    if is_whole(player) and player in (0, 1):
        return int(player)
    if isinstance(player, str) and player in PLAYERS:
        return PLAYERS.index(player)
    raise InputError(f"a player must be 'player_0', 'player_1', 0 or 1, not {reprlib.repr(player)}")


def lookup_name(name: str, version: int) -> str:
    """Return `das` for version 0, and `das_v1` for 1. Stored configs rely on a plain name meaning version 0."""
    return f"{name}_v{version}" if version else name


def without_replaced(
    options: Mapping[str, Any], changes: Mapping[str, Any], scenarios: Mapping[str, Mapping[str, Any]]
) -> dict[str, Any]:
    """Return `options` without those of a scenario that `changes` names. Only options given beside it replace those."""
    replaced = scenarios.get(tidy_name(str(changes.get(key_in(changes, "scenario")))), {})
    return {key: value for key, value in options.items() if tidy_name(key) not in replaced}


@dataclass(frozen=True)
class Parts:
    """What a game adds to its rules. Each part is an object, or an import path that is imported at its first use.

    Attributes:
        roster: The named agents besides `random`, as a dict of `Entry`.
        opponents: The names of the default opponents.
        networks: The named networks besides the MLP, as `{feature_set: {name: factory}}`.
        drawing: Has `scene(observation, hidden, game=...)`, and `scene_parts` with the same arguments.
        text: A subclass of `Guide`, for the play page, the terminal and language models.
        captions: Turns a replay's steps into the viewers' frames.
        grader: Computes best responses and exploitability.
        metrics: Measures honesty and hand predictions during an evaluation.
        columns: Computes the game's own columns in the table of decisions.
        response_search: Makes a searcher that knows its opponent's policy.
        critic: Makes the module for `ppo.critic: state`. Its `encode(game, observations, hidden)` gives a record for
            each game, and `state_values(records)` their values for seat 0, from -1 to 1.
        history: Reads a player's own earlier actions from its observations, which gives a population its probabilities.
    """

    roster: Any = None
    opponents: tuple[str, ...] = ("random",)
    networks: Any = None
    drawing: Any = None
    text: Any = None
    captions: Any = None
    grader: Any = None
    metrics: Any = None
    columns: Any = None
    response_search: Any = None
    critic: Any = None
    history: Any = None


class Game(ABC):
    """One version of a game under one choice of options. It holds no game in progress.

    Envs, batches, states, agents and results have one as `game`, and a network's factory is given one.

    A subclass with its own `name` or `env_version` is a new game: see `register_game`.

    Attributes:
        name: Such as `"das"` or `"dubh_solus"`.
        env_version: The number in `das_v0`.
        seat_names: The names of seats 0 and 1.
        parts: Its named agents, networks, pictures and so on. A subclass inherits none of them.
        replaced_rules: For each compiled rule that a subclass replaces, the function to call in its place.
        options: The options, as attributes.
        num_actions: The number of action ids.
        num_hands: The classes of a belief head. Zero if there is no hand to predict.
        layout: The fields of an observation.
        hidden_layout: The fields of what an observation leaves out.
        feature_layout: The fields of `features`.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    env_version: ClassVar[int] = 0
    seat_names: ClassVar[tuple[str, str]]
    parts: ClassVar[Parts] = Parts()
    # The rules
    options_type: ClassVar[type[Settings]]
    unobserved_options: ClassVar[tuple[str, ...]] = ()  # They settle only how games start, and no observation has them.
    later_options: ClassVar[tuple[str, ...]] = ()  # Newer than the env version: see `stored_option_values`.
    scenarios: ClassVar[Mapping[str, Mapping[str, Any]]] = {}  # The options for which each `scenario` stands.
    chance_option: ClassVar[str]  # The reset option that fixes chance.
    record: ClassVar[np.dtype[Any]]
    kernels: ClassVar[Kernels]
    replaced_rules: ClassVar[Rules] = {}
    # For each rule that restates others for speed, one that calls them. It is used once any of those is replaced.
    shortcuts: ClassVar[Rules] = {}
    num_actions: ClassVar[int]
    idle_action: ClassVar[int]
    has_questions: ClassVar[bool] = False  # Under some options: see `allows_questions`.
    has_long_turns: ClassVar[bool] = False  # Whether a turn takes several decisions.
    # What players and networks see
    layout: Layout
    layouts: ClassVar[tuple[Layout, ...]]  # Every shape that an observation can have.
    layout_options: ClassVar[tuple[dict[str, Any], ...]] = ({},)  # Options that give each of those.
    hidden_layout: ClassVar[Layout]
    num_hands: ClassVar[int] = 0
    feature_sets: ClassVar[tuple[int, ...]] = (1,)
    feature_layout: Layout
    fields_for_features: tuple[str, ...] = ()  # Those of the observation without which the features would be wrong.
    material_feature: int | None = None  # The index of the feature that holds the lead in material.
    _overrides: ClassVar[Overrides]
    _rules_as_defined: ClassVar[Rules]

    def __init_subclass__(cls) -> None:
        own = vars(cls)
        if "kernels" in own:
            compile_rules(cls, cls.kernels)
        elif hasattr(cls, "kernels"):
            check_changes(cls, next(base for base in cls.__mro__[1:] if issubclass(base, Game)))
            compile_rules(cls, cls._overrides.plain)
        if "parts" not in own:  # Each was written for the parent's rules, and could be wrong under these.
            cls.parts = Parts()
        if "title" not in own and "name" in own:
            cls.title = str(cls.name).replace("_", " ").title()

    def __init__(self, options: Mapping[str, Any] | None = None, feature_set: int = 1) -> None:
        self.options: Any = self.options_type.parse({} if options is None else options, f"{self.name} options")
        if not is_whole(feature_set) or feature_set not in self.feature_sets:
            allowed = " or ".join(map(str, self.feature_sets))
            raise InputError(f"in {self.title}, feature_set must be {allowed}, not {reprlib.repr(feature_set)}")
        self.feature_set = int(feature_set)

    def __repr__(self) -> str:
        options = (f"{name}={reprlib.repr(value)}" for name, value in self.changed_option_values().items())
        return f"{self.env_id}({', '.join(options)})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.all_option_values(), self.feature_set)

    @classmethod
    def part(cls, name: str) -> Any:
        """Return one of the `parts`, imported if need be, or None if the game lacks it."""
        given = getattr(cls.parts, name)
        return pkgutil.resolve_name(given) if isinstance(given, str) else given

    @classmethod
    def required_part(cls, name: str) -> Any:
        if (part := cls.part(name)) is None:
            raise InputError(f"{cls.title} has no {name}: give {cls.__name__} the attribute parts = Parts({name}=...)")
        return part

    @classmethod
    def under_rules(cls, code: Any) -> Any:
        """Return a rule or a kernel as it is under the `replaced_rules`."""
        return cls._overrides.apply(code)

    @property
    def env_id(self) -> str:
        """The name with the version, such as `das_v0`."""
        return f"{self.name}_v{self.env_version}"

    @property
    def lookup_name(self) -> str:
        """What `make_game`, `load` and configs call this version of the game."""
        return lookup_name(self.name, self.env_version)

    @property
    def is_solvable(self) -> bool:
        """Whether best responses and exploitability can be computed exactly."""
        return self.parts.grader is not None

    @property
    def is_zero_sum(self) -> bool:
        """Whether the two seats' returns sum to zero. Both players can lose a Das match."""
        return True

    @property
    def allows_questions(self) -> bool:
        """Whether players can ask about each other's hands."""
        return False

    @property
    def shows_all_at_the_end(self) -> bool:
        """Whether the rules show the hidden parts to both players once a game is over."""
        return False

    @property
    def scenario(self) -> str | None:
        """The name of the scenario whose set-up this game has, if any. Its other options may differ."""
        return None

    @property
    def num_features(self) -> int:
        """The length of a row of `features`."""
        return self.feature_layout.size

    @cached_property
    def unstarted(self) -> Array:
        """One blank record to copy from."""
        return self.blank(1)

    def many_unstarted(self, count: int) -> Array:
        """Return what `blank` does, more quickly."""
        return np.ndarray(count, self.record, np.frombuffer(self.unstarted.tobytes(), np.uint8)[None].repeat(count, 0))

    def all_option_values(self) -> dict[str, Any]:
        """Return every option spelled out, so that it also overrides a checkpoint's own."""
        return dict(self.options.model_dump(mode="json"))

    def stored_option_values(self) -> dict[str, Any]:
        """Return the options for files and digests, which a later option leaves as they were until it is used."""
        values, fields = self.all_option_values(), self.options_type.model_fields
        unused = [name for name in self.later_options if getattr(self.options, name) == fields[name].default]
        return {name: value for name, value in values.items() if name not in unused}

    def changed_option_values(self) -> dict[str, Any]:
        """Return the options in short, for labels: any scenario's name, and those that differ from what it implies."""
        named = {"scenario": self.scenario} if self.scenario else {}
        implied = type(self)(named).all_option_values()
        return named | {name: value for name, value in self.all_option_values().items() if value != implied[name]}

    def label(self, name: str | None = None) -> str:
        """Return the env id or another name, and then the changed options, as in `das_v0, tribe=life`."""
        options = (f"{key}={value}" for key, value in self.changed_option_values().items())
        return ", ".join([name or self.env_id, *options])

    def as_json(self) -> dict[str, Any]:
        """Return the keys by which every stored result and checkpoint names its game."""
        return {"game": self.name, "env_version": self.env_version, "game_options": self.stored_option_values()}

    def with_options(self, changes: Mapping[str, Any] | None) -> Self:
        """Return the same game with some options changed.

        Args:
            changes: New values, by option. A `scenario` among them changes all the options that it stands for.
        """
        changes = {**(changes or {})}
        own = self.changed_option_values() if key_in(changes, "scenario") in changes else self.all_option_values()
        return type(self)(without_replaced(own, changes, self.scenarios) | changes, self.feature_set)

    def with_feature_set(self, feature_set: int) -> Self:
        """Return the same game, whose `features` are those of another set.

        Args:
            feature_set: 1, or in Dubh Solus also 2 or 3.
        """
        is_same = is_whole(feature_set) and feature_set == self.feature_set
        return self if is_same else type(self)(self.all_option_values(), feature_set)

    def unobserved_values(self) -> dict[str, Any]:
        """Return the options that a stored state must add to its observation."""
        return dict(self.options.model_dump(mode="json", include=set(self.unobserved_options)))

    def has_same_rules(self, other: "Game") -> bool:
        """Whether a game in progress would go on alike under both."""
        observed = (name for name in self.options_type.model_fields if name not in self.unobserved_options)
        return self.env_id == other.env_id and all(
            getattr(self.options, name) == getattr(other.options, name) for name in observed
        )

    def blank(self, count: int) -> Array:
        """Return records that are ready to be started. A subclass writes its options into them."""
        if self.replaced_rules != self._rules_as_defined:
            raise InputError(f"set replaced_rules in the body of {type(self).__name__}: a later change has no effect")
        return np.zeros(count, self.record)

    def observe(self, records: Array, seats: Array) -> tuple[Array, Array]:
        """Return the observation and the mask of one seat in each game."""
        observations = np.empty((len(records), self.layout.size), np.int16)
        masks = np.empty((len(records), self.num_actions), np.int8)
        self.kernels.observe(records, seats, observations, masks)
        return observations, masks

    def hidden(self, records: Array, seats: Array) -> Array:
        """Return all that one seat's observation leaves out of each game."""
        parts = np.zeros((len(records), self.hidden_layout.size), np.int16)
        self.kernels.hidden(records, seats, parts)
        return parts

    def states(self, records: Array) -> Array:
        """Return each game in full: the observation of seat 0, then its hidden part."""
        first = np.zeros(len(records), np.int64)
        return np.hstack([self.observe(records, first)[0], self.hidden(records, first)])

    def rebuild(self, observation: Any, hidden: Any) -> Array:
        """Return the records that observations and their hidden parts describe, under this game's unseen options."""
        observations = self.layout.rows(observation)
        parts = self.hidden_layout.rows(hidden, "a hidden part")
        if len(observations) != len(parts):
            raise InputError(f"{len(observations)} observations need as many hidden parts, not {len(parts)}")
        records = self.many_unstarted(len(observations))
        self.kernels.rebuild(records, observations, parts)
        return records

    def margins(self, states: Array) -> Array:
        """Return what `reward="points"` pays, by game and seat, for each finished game's `state()`."""
        observations, hidden = np.hsplit(states.copy(), [self.layout.size])
        self.layout.read(observations, "reward_points")[:] = 1
        return self.rebuild(observations, hidden)["returns"].astype(np.float64)

    @cached_property
    def widest_return(self) -> float:
        """The most by which a game can be won or lost."""
        records = self.blank(1)
        self.kernels.forfeit_both(records)
        return -float(records["returns"][0, 0])

    @cached_property
    def widest_margin(self) -> float:
        """The `widest_return` under `reward="points"`."""
        return self.with_options({"reward": "points"}).widest_return

    def adopt(self, records: Array) -> None:  # noqa: B027
        """Give games that began elsewhere this one's `unobserved_options`, or refuse them with an InputError."""

    def check_mask(self, mask: Array) -> None:  # noqa: B027
        """Raise an InputError if a view's mask shows that its game had other options."""

    @classmethod
    @abstractmethod
    def of_observation(cls, observation: Any) -> Self:
        """Return the game under the options that one observation shows. The others have their defaults."""

    @classmethod
    @lru_cache(maxsize=64)  # Sampling and rebuilding ask for it at every call, and a new game works out its tables.
    def _showing(cls, **options: Any) -> Self:
        return cls(options)

    @abstractmethod
    def fix_chance(self, records: Array, given: Any) -> None:
        """Replace the chance of freshly started games by the user's: one value for all, or one each."""

    @abstractmethod
    def check(self, records: Array) -> None:
        """Raise an InputError if the one game in `records` breaks an invariant of the rules."""

    @abstractmethod
    def draw_hidden(self, observation: Any, key: Array, **settings: Any) -> Array:
        """Return a hidden part that fits one observation."""

    @abstractmethod
    def features(self, observation: Any) -> Array:
        """Compute float32 inputs for a network, in this game's feature set.

        Args:
            observation: A raw observation or a view, with or without a leading batch axis.
        """

    @abstractmethod
    def describe(self, observation: Array, hidden: Array | None = None) -> str:
        """Return one player's view as text. With the hidden part, everything."""

    @abstractmethod
    def action_name(self, action: int) -> str:
        """Return an action in words.

        Args:
            action: Its id.

        Raises:
            InputError: It is not one of the game's ids.
        """

    def action_id(self, action: Any) -> int:
        """Return `action` as a plain int, or refuse it if it is not one of the game's ids."""
        if type(action) is int and 0 <= action < self.num_actions:
            return action
        if getattr(action, "shape", None) == ():  # A scalar of NumPy's or of torch's.
            action = action.item()
        return whole_between("an action", action, 0, self.num_actions - 1)

    def illegal_action(self, observation: Array) -> int:
        """Return an action with which this player, who is to decide, forfeits."""
        return self.idle_action

    def turns_taken(self, observations: Array) -> Array:
        """Return how many turns each observation's player has finished, in a game that `has_long_turns`."""
        raise NotImplementedError

    def hand_prior(self, observations: Array) -> Array:
        """Return the probability of each of the `num_hands` opposing hands, by the rules alone."""
        raise NotImplementedError

    def hand_labels(self, hidden: Array) -> Array:
        """Return the index of the opposing hand in each hidden part."""
        raise NotImplementedError

    def is_secret(self, action: int) -> bool:
        """Whether the opponent does not see this action being taken."""
        return False

    def both_act(self, records: Array) -> bool:
        """Whether the Parallel API takes this decision and the other seat's next in one step."""
        return False
