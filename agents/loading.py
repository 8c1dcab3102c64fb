"""Agents by name, path or object."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..core.checks import one_of, tidy_name, unknown
from ..core.errors import InputError
from ..core.user_code import CONSENT, is_import_path
from ..envs.catalogue import GAMES, game_name, make_game
from ..envs.game import Game
from .base import RANDOM, Agent, Entry
from .chat.agent import ChatAgent
from .chat.budgets import refuse_language_model
from .chat.models import load_model
from .chat.settings import is_model_name
from .dubh_solus.manners import MANNERS, with_manners
from .dubh_solus.reading import ReadingSearcher
from .rosters import READS, ROSTERS, is_named, split_manners
from .sb3_files import is_saved_model, with_zip_suffix
from .user_agents import UserAgent, call_factory, name_of, overrides_public_calls

_DEFAULT_OPPONENTS = {"das": ("random", "conservative"), "dubh_solus": ("random", "greedy")}
_SB3_KEYWORDS = ("argmax", "vec_normalize", "preprocess")


class AmbiguousAgentError(InputError):
    """Several games have an agent of this name."""


def load(
    agent: Any,
    game: str | None = None,
    seed: int | None = 0,
    game_options: Mapping[str, Any] | None = None,
    *,
    trust_code: bool = False,
    **settings: Any,
) -> Agent:
    """Make an agent from a name, a path, a model, or your own code.

    Args:
        agent: A name that `dasolus agents` lists, a checkpoint, a run folder, a Stable-Baselines3 model or its zip,
            `package.module:factory`, a function of the view, or an object with `act` or `probabilities`. A language
            model is named `openai://MODEL@ADDRESS` or `hf://MODEL`. In Dubh Solus, manners may follow any name or path,
            as in `search+bluffer`, and a searcher reads its opponent by a model, as in `search+reads=pretrained`.
        game: `"das"` or `"dubh_solus"`. It may be left out where the agent settles it.
        seed: Of the agent's random stream. An object that is already an `Agent` keeps its own.
        game_options: The game's options, laid over any that the agent was trained with.
        trust_code: Allow a Stable-Baselines3 zip, or a checkpoint whose network is an import path. Both can run code.
        **settings: Manners as `answers=`, `listens=` and `asks=`, a searcher's model as `reads=`, and the agent's own
            keywords, such as `argmax` for a checkpoint or `nodes` for a searcher.
    """
    game = None if game is None else game_name(game)
    manners = [one_of(f"value of {key}", settings.pop(key), MANNERS[key]) for key in MANNERS if key in settings]
    name = None
    if isinstance(agent, str):
        name, (agent, named_manners) = agent, split_manners(agent)
        # Manners go before a model, since any after it would be the model's.
        reads = "".join(f"+{manner}" for manner in named_manners if manner.startswith(READS))
        name = "+".join([name.removesuffix(reads), *manners]) + reads
        manners = named_manners + manners
    models = [manner.removeprefix(READS) for manner in manners if manner.startswith(READS)]
    manners = [manner for manner in manners if not manner.startswith(READS)]
    if name is not None and is_named(agent) and "reads" in settings:
        models.append(settings.pop("reads"))
        name += f"+{READS}{models[-1] if isinstance(models[-1], str | os.PathLike) else name_of(models[-1])}"
    budget = {"samples": settings.pop("samples")} if models and "samples" in settings else {}
    loaded = _load_mover(agent, game, seed, game_options, trust_code, settings)
    if models:
        if len(models) > 1 or models[0] == "":
            raise InputError(f"{READS} takes one agent, as in search+{READS}pretrained")
        model = load_for(loaded.game, models[0], seed, trust_code)
        refuse_language_model(model, "a searcher that reads its opponent")
        loaded = ReadingSearcher(loaded, model, seed, **budget)
    if manners:
        loaded = with_manners(loaded, manners, seed)
    if name is not None or isinstance(agent, os.PathLike):
        loaded.name = name or os.fspath(agent)
    return loaded


def load_for(game: Game, agent: Any, seed: int | None = 0, trust_code: bool = False) -> Agent:
    """`load`, for this version of the game and its options."""
    return load(agent, game.lookup_name, seed, game.all_option_values(), trust_code=trust_code)


def default_opponents(game: str) -> tuple[str, ...]:
    return _DEFAULT_OPPONENTS.get(game, ("random",))


def _rosters(game: str | None) -> dict[str, dict[str, Entry]]:
    """That game's, or else those of the games that a plain name means."""
    games = [game] if game else [name for name, kind in GAMES.items() if name == kind.name]
    return {name: ROSTERS.get(name, {"random": RANDOM}) for name in games}


def _load_mover(
    agent: Any,
    game: str | None,
    seed: int | None,
    options: Mapping[str, Any] | None,
    trust_code: bool,
    settings: dict[str, Any],
) -> Agent:
    if isinstance(agent, str):
        games = [name for name, roster in _rosters(game).items() if tidy_name(agent) in roster]
        if len(games) > 1:
            raise AmbiguousAgentError(f"both games have an agent named {agent!r}: name the game, das or dubh_solus")
        if games:
            entry = _rosters(game)[games[0]][tidy_name(agent)]
            _check_keywords(agent, settings, entry.keywords)
            return entry.make(make_game(games[0], options), seed, **settings)
        if is_model_name(agent):
            return load_model(agent, _named_game(game, options, "a language model"), seed, settings)
        if is_import_path(agent):
            return _adopt(call_factory(agent, game, seed, options, settings), game, seed, options)
        if not os.path.exists(with_zip_suffix(agent)) and os.sep not in agent:
            if plays := [name for name, roster in ROSTERS.items() if tidy_name(agent) in roster]:
                raise InputError(f"agent {agent!r} plays {plays[0]}, not {game}")
            names = dict.fromkeys(name for roster in _rosters(game).values() for name in roster)
            raise InputError(f"{unknown('agent', agent, names)}, or the path of a checkpoint or run folder")
    if isinstance(agent, str | os.PathLike):
        return _load_file(with_zip_suffix(agent), game, seed, options, trust_code, settings)
    if _is_sb3_object(agent):
        return _load_sb3(agent, game, seed, options, trust_code, settings)
    _check_keywords("an agent object", settings, ())
    return _adopt(agent, game, seed, options)


def _load_file(
    path: Path,
    game: str | None,
    seed: int | None,
    options: Mapping[str, Any] | None,
    trust_code: bool,
    settings: dict[str, Any],
) -> Agent:
    if not os.path.exists(path):
        raise InputError(f"there is no checkpoint or run folder at {path}")
    if is_saved_model(path):
        if not trust_code:
            raise InputError(f"loading the Stable-Baselines3 model {path} unpickles it, which can run code: {CONSENT}")
        return _load_sb3(path, game, seed, options, trust_code, settings)
    _check_keywords("a checkpoint", settings, ("argmax", "moves_by"))
    from .saved_agents import load_saved  # Only neural agents pay for importing torch.

    return load_saved(path, game, seed, options, trust_code, load_for, **settings)


def _is_sb3_object(agent: Any) -> bool:
    """A model or a policy, told without importing SB3. A user's subclass with our methods is their own agent."""
    bases = {kind.__name__ for kind in type(agent).__mro__ if kind.__module__.startswith("stable_baselines3.")}
    is_sb3 = bool(bases & {"BaseAlgorithm", "BasePolicy"})
    return is_sb3 and not hasattr(agent, "act") and not hasattr(agent, "probabilities")


def _load_sb3(
    model: Any,
    game: str | None,
    seed: int | None,
    options: Mapping[str, Any] | None,
    trust_code: bool,
    settings: dict[str, Any],
) -> Agent:
    _check_keywords("a Stable-Baselines3 model", settings, _SB3_KEYWORDS)
    from . import sb3_agents  # It imports torch.

    return sb3_agents.load_model(model, game, seed, options, trust_code, **settings)


def _adopt(agent: Any, game: str | None, seed: int | None, options: Mapping[str, Any] | None) -> Agent:
    if _is_sb3_object(agent):  # From a factory.
        return _load_sb3(agent, game, seed, options, False, {})
    if not isinstance(agent, Agent):
        return UserAgent(agent, _named_game(game, options, "your own agent"), seed)
    if isinstance(agent, ChatAgent) and not agent.has_game:
        agent = agent.playing(_named_game(game, options, "a language model"))
    if game not in (None, agent.game.lookup_name):
        raise InputError(f"agent {agent.name!r} plays {agent.game.lookup_name}, not {game}")
    return UserAgent(agent, agent.game) if overrides_public_calls(agent) else agent


def _named_game(game: str | None, options: Mapping[str, Any] | None, who: str) -> Game:
    if game is None:
        raise InputError(f"{who} needs its game to be named: das or dubh_solus")
    return make_game(game, options)


def _check_keywords(owner: str, settings: Mapping[str, Any], allowed: tuple[str, ...]) -> None:
    for key in settings:
        if key not in allowed:
            raise unknown(f"keyword for {owner}:", key, (*allowed, "game", "seed", "game_options"))


def listing(game: str | None = None) -> list[dict[str, str]]:
    """Every named agent, and in a game with questions the manners that can follow any of them."""
    rows = []
    for each, roster in _rosters(None if game is None else game_name(game)).items():
        summaries = {name: entry.summary for name, entry in roster.items()}
        if GAMES[each].has_questions:
            summaries |= {f"AGENT+{name}": text for group in MANNERS.values() for name, text in group.items()}
        rows += [{"game": each, "name": name, "summary": text} for name, text in summaries.items()]
    return rows
