"""One game in progress, which can be cloned, played on, saved, loaded and given to a reset."""

import json
import reprlib
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, Self, cast

import numpy as np
from pydantic import Field

from ..core.errors import IllegalActionError, InputError, as_array, unknown
from ..core.files import parse_json, unwrap, wrap
from ..core.jit import Array
from ..core.raster import to_pixels
from ..core.rng import branches, stream
from ..core.scene import Scene, to_svg
from ..core.settings import Seed, Settings
from .game import Game, seat_of
from .layout import Layout

_FORMAT, _FORMAT_VERSION = "dasolus-state", 2  # Version 2 adds `options`.
_SEATS = (np.zeros(1, np.int64), np.ones(1, np.int64))


class _SavedState(Settings):
    env: str
    observation: dict[str, Any]
    hidden: dict[str, Any]
    chance: Seed
    options: dict[str, Any] = Field(default_factory=dict)


def as_bytes(records: Array) -> Array:
    """View records as bytes, since NumPy would copy them field by field."""
    return records.view(np.uint8).reshape(len(records), records.itemsize)


def _copy(records: Array) -> Array:
    """Copy records as bytes, since NumPy would copy them field by field."""
    return np.ndarray(records.shape, records.dtype, bytearray(records.tobytes()))


class GameState:
    """One game in progress, hidden parts included, outside any env.

    Get one from `clone_state`, `load_state`, `rebuild_state`, `sample_state`, `position` or a replay.

    Args:
        game: The game and its options.
        records: One record in the game's internal form. It is neither checked nor copied.
    """

    def __init__(self, game: Game, records: Array) -> None:
        self.game = game
        self.records = records

    def __repr__(self) -> str:
        stage = f"over, with returns {self.returns}" if self.over else f"player_{self.player} to act"
        return f"<GameState of {self.game!r}: {stage}>"

    @classmethod
    def start(cls, game: Game, source: Array, episode: int, fixed_chance: Any = None) -> Self:
        records = _copy(game.unstarted)
        game.kernels.start(records, source, np.array([episode], np.int64))
        if fixed_chance is not None:
            game.fix_chance(records, fixed_chance)
        return cls(game, records)

    @classmethod
    def rebuild(cls, kind: type[Game], observation: Any, hidden: Any, options: Any, source: str = "the state") -> Self:
        """Return the state that one observation, its hidden part and the unseen options describe. It is validated."""
        return cls.rebuild_for(with_unobserved(kind.of_observation(observation), options, source), observation, hidden)

    @classmethod
    def rebuild_for(cls, game: Game, observation: Any, hidden: Any) -> Self:
        """As `rebuild`, for a game that is known to have the options that the observation shows."""
        state = cls(game, game.rebuild(observation, hidden))
        game.check(state.records)
        game.adopt(state.records)
        given = game.layout.rows(observation)[0]
        rebuilt = state.observe(int(game.layout.read(given, "seat")))["observation"]
        if (differs := given != rebuilt).any():
            raise InputError(f"the field {game.layout.name_at(differs.argmax())!r} contradicts the rest of the state")
        if isinstance(observation, Mapping) and np.size(mask := observation.get("action_mask", ())) == game.num_actions:
            game.check_mask(np.ravel(mask))
        return state

    @classmethod
    def sample(cls, kind: type[Game], observation: Any, seed: int | None, **settings: Any) -> Self:
        """Return a state that fits one observation, by it and the seed alone. `settings` may hold options too."""
        names = {*kind.options_type.model_fields, "scenario"}
        options = {name: settings.pop(name) for name in list(settings) if name in names}
        game, key = kind.of_observation(observation), stream(seed, "resample")
        state = cls.rebuild(kind, observation, game.draw_hidden(observation, branches(key, 0), **settings), options)
        state.records["chance"] = branches(key, 1)
        return state

    @classmethod
    def from_json(cls, kind: type[Game], text: str | bytes) -> Self:
        source = "the saved state"
        saved = _SavedState.parse(unwrap(parse_json(text, source), _FORMAT, _FORMAT_VERSION, source), source)
        if saved.env != kind().env_id:
            raise InputError(f"{source} is of {saved.env!r}, not {kind().env_id}")
        observation = _flatten(saved.observation, kind.layouts, source)
        hidden = _flatten(saved.hidden, (kind.hidden_layout,), source)
        state = cls.rebuild(kind, observation, hidden, saved.options, source)
        state.records["chance"] = saved.chance
        return state

    @classmethod
    def copy_for(cls, game: Game, state: object) -> Self:
        """Return a copy of a state for `game`, which may differ from the state's own only in how its games start."""
        return cls(game, _joined_records(game, [state]))

    def to_json(self) -> str:
        """Return the state as JSON text for `load_state`, its future chance included."""
        game, observation, hidden = self.game, self.observe(0)["observation"], self.hidden(0)
        content = {
            "env": game.env_id,
            "observation": {name: game.layout.read(observation, name).tolist() for name in game.layout},
            "hidden": {name: game.hidden_layout.read(hidden, name).tolist() for name in game.hidden_layout},
            # As text, since many JSON readers round whole numbers of this size.
            "chance": str(self.records["chance"][0]),
            "options": game.unobserved_values(),
        }
        return json.dumps(wrap(content, _FORMAT, _FORMAT_VERSION))

    def clone(self) -> Self:
        """Return an independent copy."""
        return type(self)(self.game, _copy(self.records))

    @property
    def player(self) -> int:
        """The seat to act."""
        return self.records["player"].item()

    @property
    def over(self) -> bool:
        """Whether the game has ended."""
        return self.records["over"].item()

    @property
    def returns(self) -> list[float]:
        """Each seat's reward for the game. Zero until it is over."""
        return self.records["returns"].tolist()[0]

    def observe(self, player: str | int) -> dict[str, Array]:
        """Return a player's view. Its mask is all zeros if that player is not to act.

        Args:
            player: `"player_0"`, `"player_1"`, 0 or 1.
        """
        observations, masks = self.game.observe(self.records, _SEATS[seat_of(player)])
        return {"observation": observations[0], "action_mask": masks[0]}

    def observe_into(self, player: str | int, observations: Array, masks: Array) -> None:
        """Write what `observe` returns into a pair of arrays from `Game.observe`, with one row each."""
        self.game.kernels.observe(self.records, _SEATS[seat_of(player)], observations, masks)

    def hidden(self, player: str | int) -> Array:
        """Return all that a player's observation leaves out.

        Args:
            player: `"player_0"`, `"player_1"`, 0 or 1.
        """
        return self.game.hidden(self.records, _SEATS[seat_of(player)])[0]

    def vector(self) -> Array:
        """Return what an env's `state()` does: player_0's observation, then what it leaves out."""
        return self.game.states(self.records)[0]

    def legal_actions(self) -> list[int]:
        """Return the action ids that the player to act may play."""
        return self.game.kernels.legal_actions(self.records, self.game.num_actions)

    def apply(self, action: Any, forfeit: bool = False) -> None:
        """Play one action, in place.

        Args:
            action: Its id.
            forfeit: Whether an illegal action loses the game, and raises nothing.

        Raises:
            IllegalActionError: It is illegal, or the game is over. The state is unchanged.
        """
        action = self.game.action_id(action)
        if self.game.kernels.play_if_legal(self.records, action):
            return
        if not forfeit:
            raise IllegalActionError("the game is over" if self.over else self.explain_illegal(action))
        self.game.kernels.advance(self.records, np.array([action], np.int64), np.ones(1, np.bool_))

    def apply_recorded(self, action: int | None, forfeit: bool = True) -> None:
        """Play a replay's action. None stands for two illegal ones at once."""
        if action is not None:
            self.apply(action, forfeit)
        elif self.game.both_act(self.records):
            self.game.kernels.forfeit_both(self.records)
        else:
            raise IllegalActionError(f"both players cannot forfeit at once, since only player_{self.player} is to act")

    def explain_illegal(self, action: int) -> str:
        legal = np.array(self.legal_actions())
        runs = np.split(legal, np.flatnonzero(np.diff(legal) > 1) + 1)
        allowed = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
        name = self.game.action_name(action)
        return f"action {action} ({name}) is illegal for player_{self.player} now. Legal actions: {allowed}"

    def render(self, view: str | int | None = None) -> str:
        """Return the game as text, as one player sees it.

        Args:
            view: A player, or `"all"` for the hidden parts too. By default, the player to act.
        """
        return self.game.describe(*self.visible(view))

    def svg(self, view: str | int | None = None) -> str:
        """Return what `render` describes, as an SVG document.

        Args:
            view: A player, or `"all"` for the hidden parts too. By default, the player to act.
        """
        return to_svg(self.scene(view))

    def rgb_array(self, view: str | int | None = None, **size: int) -> Array:
        """Return the same picture as `svg`, as `(height, width, 3)` bytes.

        Args:
            view: A player, or `"all"` for the hidden parts too. By default, the player to act.
            **size: `width`, in pixels, from 160 to 8,000. It is 960 by default.
        """
        return to_pixels(self.scene(view), **size)

    def scene(self, view: str | int | None = None) -> Scene:
        return cast(Scene, self.game.required_part("drawing").scene(*self.visible(view), game=self.game))

    def visible(self, view: str | int | None = None) -> tuple[Array, Array | None]:
        """Return the observation that a view shows and, for `"all"` or once the rules show it, its hidden part."""
        if view == "all":
            return self.observe(0)["observation"], self.hidden(0)
        player, is_shown = self.player if view is None else view, self.over and self.game.shows_all_at_the_end
        return self.observe(player)["observation"], self.hidden(player) if is_shown else None

    def _repr_svg_(self, view: str | None = None) -> str | None:
        return None if self.game.parts.drawing is None else self.svg(view)


def _joined_records(game: Game, states: Sequence[object]) -> Array:
    """Return copies of the states' records, for `game` to play on."""
    parts = []
    for state in states:
        if not isinstance(state, GameState):
            raise InputError(f"a state to start from must be a GameState, not {type(state).__name__}")
        if state.game is not game and not state.game.has_same_rules(game):
            theirs, ours = contrast(state.game, game)
            raise InputError(
                f"the state is of {state.game.lookup_name} with {theirs}, but the env is {game.lookup_name} with {ours}"
            )
        parts.append(state.records.tobytes())
    records = np.ndarray(len(parts), game.record, bytearray().join(parts))
    game.adopt(records)
    return records


def contrast(*games: Game) -> list[dict[str, Any]]:
    """Return, for an error, each game's values of the options that any of them has changed."""
    names = {name for game in games for name in game.changed_option_values()}
    values = [{"scenario": game.scenario} | game.all_option_values() for game in games]
    return [{name: value for name, value in own.items() if name in names} for own in values]


def with_unobserved(observed: Game, options: Any, source: str) -> Game:
    """Return the game of an observation, completed by options that were stored or given beside it."""
    if not isinstance(options, dict):
        raise InputError(f"the options of {source} must be a dict, not {reprlib.repr(options)}")
    if not options:
        return observed
    if (game := observed.with_options(options)).options == observed.options:
        return observed
    shown = as_observed(game).all_option_values()
    for name, value in observed.all_option_values().items():
        if shown[name] != value:
            raise InputError(f"the options of {source} give {name}={shown[name]}, but its observation shows {value}")
    return game


@lru_cache(maxsize=8)
def as_observed(game: Game) -> Game:
    """Return the game under the options that its observations show."""
    return game.of_observation(GameState.start(game, stream(0, "env"), 0).observe(0))


def _flatten(fields: dict[str, Any], layouts: tuple[Layout, ...], source: str) -> Array:
    """Join named fields into one array, by the layout that has just these names. JSON tools may reorder keys."""
    layout = min(layouts, key=lambda layout: len(set(layout) ^ set(fields)))
    if strays := set(layout) ^ set(fields):
        raise InputError(f"{source} has a missing or unknown field: {reprlib.repr(min(strays))}")
    arrays = {name: as_array(fields[name]) for name in layout}
    for name, field in layout.fields.items():
        if arrays[name].shape != field.shape or arrays[name].dtype.kind not in "iuf":
            raise InputError(f"in {source}, {name} must hold whole numbers in the shape {field.shape}")
    return np.concatenate([array.ravel() for array in arrays.values()])


def starting_records(game: Game, states: Sequence[object]) -> Array:
    records = _joined_records(game, states)
    if records["over"].any():
        raise InputError("the state is of a finished game")
    return records


def read_options(game: Game, options: Any) -> tuple[Any, Any]:
    """Return the hands or rolls, and the state, in the `options` of a reset."""
    if options is None:
        return None, None
    if not isinstance(options, Mapping):
        raise InputError(f"reset options must be a dict, not {type(options).__name__}")
    known = (game.chance_option, "state")
    for key in options:
        if key not in (*known, "options"):  # PettingZoo's API tests pass that one, and require that it is ignored.
            raise unknown("reset option", key, known)
    chance, state = map(options.get, known)
    if chance is not None and state is not None:
        raise InputError(f"give state or {game.chance_option}, not both: a state brings its own")
    return chance, state
