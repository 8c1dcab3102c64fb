"""The registered games, by name and version."""

import re
import reprlib
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import gymnasium
import pettingzoo

from ..core.errors import InputError, is_whole, tidy_name, unknown
from ..core.settings import read_as
from ..core.user_code import import_object, import_path_of, is_import_path, refuse_code
from .game import Game, lookup_name

GameType = TypeVar("GameType", bound=type[Game])
GAMES: dict[str, type[Game]] = {}  # By `lookup_name`, with the built-in ones first.


def register_game(game: GameType) -> GameType:
    """Register a game for configs, `load`, `evaluate`, Gymnasium and PettingZoo. It can be a class decorator.

    A game named `low_das` gets the ids `dasolus/LowDas-v0` in Gymnasium and `dasolus/low_das-v0` in PettingZoo.

    Args:
        game: A subclass of `Game`, with a `name` or an `env_version` of its own.
    """
    if not isinstance(game, type) or not issubclass(game, Game):
        raise InputError(f"a game must be a subclass of dasolus.envs.game.Game, such as Das, not {reprlib.repr(game)}")
    name, version = getattr(game, "name", None), getattr(game, "env_version", None)
    if not isinstance(name, str) or not re.fullmatch(r"[a-z][a-z0-9]*(?:_(?!v\d+$)[a-z0-9]+)*", name):
        raise InputError(f"the name of {game.__name__} must look like low_das, without a version, not {name!r}")
    if not is_whole(version) or version < 0:
        raise InputError(f"the env_version of {game.__name__} must be a whole number from 0, not {version!r}")
    key = lookup_name(name, version)
    earlier = GAMES.get(key)
    # A class may be defined again, as in a notebook.
    if earlier not in (None, game) and (is_built_in(earlier) or earlier.__qualname__ != game.__qualname__):
        raise InputError(f"{name}_v{version} is taken: give {game.__name__} a name or an env_version of its own")
    GAMES[key] = game
    if earlier is None or earlier.__module__ != game.__module__:
        # By import path where there is one, so that an env's spec also works in another process.
        has_path = game.__qualname__ == game.__name__ and not is_built_in(game)
        _register_ids(name, version, f"{game.__module__}:{game.__name__}" if has_path else key)
    return game


def _register_ids(name: str, version: int, reference: str) -> None:
    gymnasium.register(
        f"dasolus/{name.title().replace('_', '')}-v{version}",
        entry_point="dasolus.adapters.gymnasium_env:SingleEnv",
        vector_entry_point="dasolus.adapters.gymnasium_env:NativeVectorEnv",
        kwargs={"game": reference},
    )
    if hasattr(pettingzoo, "register"):  # Since 1.27.
        for api, maker in (("aec", "make_env"), ("parallel", "make_parallel_env")):
            entry_point = f"dasolus.envs.entry_points:{maker}"
            pettingzoo.register(api, f"dasolus/{name}-v{version}", entry_point, kwargs={"game": reference})


def is_built_in(game: type[Game]) -> bool:
    return game.__module__.startswith("dasolus.")


def registered_game(name: object, others: str = "") -> type[Game]:
    """Look up a game by its name or its env id. This imports nothing, so it suits a name read from a file."""
    env_ids = {f"{game.name}_v{game.env_version}": game for game in GAMES.values()}
    if not isinstance(name, str) or (game := (env_ids | GAMES).get(tidy_name(name))) is None:
        raise InputError(f"{unknown('game', name, GAMES)}, {others}or a game given to register_game in this process")
    return game


def game_type(given: object) -> type[Game]:
    """Return the class for a name, an import path or a class. The last two are registered."""
    if isinstance(given, str) and is_import_path(given):
        return _by_import_path().get(given) or register_game(import_object(given))
    return register_game(given) if isinstance(given, type) else registered_game(given, "package.module:Class, ")


def refuse_game_code(names: Iterable[str], source: str) -> None:
    """Refuse a game's import path that a file names, unless that game is already registered."""
    refuse_code([name for name in names if name not in _by_import_path()], source)


def _by_import_path() -> dict[str, type[Game]]:
    return {f"{game.__module__}:{game.__qualname__}": game for game in GAMES.values()}


def game_name(given: object) -> str:
    """Return the `lookup_name` of `game_type(given)`."""
    game = game_type(given)
    return lookup_name(game.name, game.env_version)


def game_reference(given: object) -> str:
    """Return what a config stores for a name, an import path or a class. This imports nothing."""
    if isinstance(given, type) and not is_built_in(game_type(given)):
        given = import_path_of(given)
    return given if isinstance(given, str) and is_import_path(given) else game_name(given)


def make_game(given: object, options: Mapping[str, Any] | None = None) -> Game:
    return game_type(given)(options)


def read_option(name: str, given: Any) -> Any:
    """Read a spelled value of an option before its game is known. Numbers are whole, unless a game's option is real."""
    fields = (game.options_type.model_fields.get(tidy_name(name)) for game in GAMES.values())
    return read_as(float if any(field and field.annotation is float for field in fields) else int, given)


def all_scenarios() -> dict[str, Mapping[str, Any]]:
    """Return the scenarios of every registered game, for input whose game is not yet known."""
    return {name: options for game in GAMES.values() for name, options in game.scenarios.items()}


def built_in_game(size: int) -> type[Game] | None:
    """Return the first built-in game whose observations have this size."""
    fitting = (game for game in GAMES.values() if any(layout.size == size for layout in game.layouts))
    return next(filter(is_built_in, fitting), None)


def one_game_per_layout() -> list[Game]:
    """Return the built-in games with each shape of observation, for input that shows its game only by that."""
    return [game(options) for game in GAMES.values() if is_built_in(game) for options in game.layout_options]
