"""Agents by name, path or object."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..core.errors import InputError, one_of, tidy_name, unknown
from ..core.files import user_path
from ..core.jit import Array
from ..core.rng import derive_seed
from ..core.user_code import how_to_consent, is_import_path, refuse_code
from ..envs.game import PLAYERS, Game, seat_of
from ..envs.registry import GAMES, game_name, make_game
from .base import Agent, StatefulAgent, decide_in
from .chat.agent import ChatAgent, refuse_language_model
from .chat.models import load_model
from .chat.settings import is_model_name
from .dubh_solus.manners import MANNERS, with_manners
from .dubh_solus.reading import ReadingSearcher
from .dubh_solus.talk import TalkAgent
from .populations import Population, checked_weights, is_weights
from .rosters import READS, digest_of, given_name, is_named, members_of, rosters, split_manners
from .sb3_files import is_saved_model, with_zip_suffix
from .user_agents import UnnamedGameError, UserAgent, call_factory, has_public_calls, overrides_public_calls


class SeatPair(StatefulAgent):
    """Two agents as one. Each of its `parts` plays its own seat."""

    def in_seat(self, seat: int) -> Agent:
        return self.parts[seat_of(seat)]

    def decide_batch(self, observations: Array, masks: Array, states: Array, keys: Array | None) -> tuple[Array, Array]:
        results = np.empty(masks.shape) if keys is None else np.empty(len(masks), np.int64)
        by_seat = self.split(states)
        for seat, agent in enumerate(self.parts):
            if (rows := self.game.layout.read(observations, "seat") == seat).any():
                results[rows] = decide_in(agent, rows, observations, masks, by_seat[seat], keys)
        return results, np.hstack(by_seat)


class _Request(NamedTuple):
    """The arguments of `load` that hold for every form of agent."""

    game: str | None
    seed: int | None
    options: Mapping[str, Any] | None
    trust_code: bool
    talkers: tuple[Path, ...] = ()  # The checkpoints whose move policy is being loaded.

    def named_game(self, who: str) -> Game:
        if self.game is None:
            raise UnnamedGameError(f"{who} needs its game to be named: das or dubh_solus")
        return make_game(self.game, self.options)

    def of_game(self, game: Game) -> "_Request":
        return self._replace(game=game.lookup_name, options=game.all_option_values())


def load(
    agent: Any,
    game: str | None = None,
    seed: int | None = 0,
    game_options: Mapping[str, Any] | None = None,
    *,
    trust_code: bool = False,
    **settings: Any,
) -> Agent:
    """Make an agent from a name, a path, a model, your own code, or a dict of those to weights.

    Args:
        agent: A name that `dasolus agents` lists, a checkpoint, a run folder, a Stable-Baselines3 model or its zip,
            `package.module:factory`, a function of the view, or an object with `act` or `probabilities`. A language
            model is named `openai://MODEL@ADDRESS` or `hf://MODEL`. In Dubh Solus, talk modifiers may follow any name
            or path, as in `search+bluffer`, and a searcher reads its opponent by a model, as in
            `search+reads=pretrained`. A dict of weights, such as `{"xen": 1, "counter": 3}`, is a `Population`. Its
            keys are any of these but a language model.
        game: `"das"` or `"dubh_solus"`. It may be left out where the agent settles it.
        seed: Of the agent's random stream. An object that is already an `Agent` keeps its own.
        game_options: The game's options, laid over any that the agent was trained with.
        trust_code: Allow a Stable-Baselines3 zip, or a checkpoint whose network is an import path. Both can run code.
        **settings: Talk modifiers as `answers=`, `listens=` and `asks=`, a searcher's model as `reads=`, and the
            agent's own keywords, such as `argmax` for a checkpoint or `nodes` for a searcher. A population gives them
            to every member.
    """
    return _load(agent, _Request(None if game is None else game_name(game), seed, game_options, trust_code), settings)


def load_for(game: Game, agent: Any, seed: int | None = 0, trust_code: bool = False) -> Agent:
    """Load an agent for this version of the game and its options."""
    return _load(agent, _Request(game_name(type(game)), seed, game.all_option_values(), trust_code), {})


def load_leader(sources: Sequence[Any], load_at: Callable[[int], Agent]) -> tuple[int, Agent]:
    """Load the one of several agents that settles the game, and return its place too.

    That is the first checkpoint or OpenSpiel object, or else the first that can. `load_at` loads the agent at a place.
    """

    def has_options(source: Any) -> bool:
        return any(
            os.path.exists(user_path(each)) if isinstance(each, str | os.PathLike) else is_openspiel(each)
            for each in members_of(source)
        )

    errors = []
    for place in sorted(range(len(sources)), key=lambda place: not has_options(sources[place])):
        try:
            return place, load_at(place)
        except InputError as error:
            errors.append(error)
    raise next((error for error in errors if not isinstance(error, UnnamedGameError)), errors[0])


def _load(agent: Any, request: _Request, settings: dict[str, Any]) -> Agent:
    manners = [one_of(f"value of {key}", settings.pop(key), MANNERS[key]) for key in MANNERS if key in settings]
    name = None
    if isinstance(agent, str):
        name, (agent, named_manners) = agent, split_manners(agent)
        # Modifiers go before a model, since any after it would be the model's.
        reads = "".join(f"+{manner}" for manner in named_manners if manner.startswith(READS))
        name = "+".join([name.removesuffix(reads), *manners]) + reads
        manners = named_manners + manners
    models = [manner.removeprefix(READS) for manner in manners if manner.startswith(READS)]
    manners = [manner for manner in manners if not manner.startswith(READS)]
    if name is not None and is_named(agent) and "reads" in settings:
        models.append(settings.pop("reads"))
        name += f"+{READS}{given_name(models[-1])}"
    budget = {"samples": settings.pop("samples")} if models and "samples" in settings else {}
    loaded = _load_mover(agent, request, settings)
    if models:
        if len(models) > 1 or models[0] == "":
            raise InputError(f"{READS} takes one agent, as in search+{READS}pretrained")
        model = _load(models[0], request.of_game(loaded.game), {})
        refuse_language_model(model, "a searcher that reads its opponent")
        loaded = ReadingSearcher(loaded, model, request.seed, **budget)
    if manners and isinstance(loaded, Population):  # Or answers given in the members' place would be weighed as theirs.
        members = [with_manners(member, manners, request.seed) for member in loaded.members]
        loaded = Population(loaded.game, request.seed, members, loaded.weights.tolist())
    elif manners:
        loaded = with_manners(loaded, manners, request.seed)
    if name is not None or isinstance(agent, os.PathLike):
        loaded.name = name or os.fspath(agent)
    return loaded


def _load_mover(agent: Any, request: _Request, settings: dict[str, Any]) -> Agent:
    if isinstance(agent, str):
        known, name = rosters(request.game), tidy_name(agent)
        if games := [game for game, roster in known.items() if name in roster]:
            # The options may settle it. Failing that, `nash` is that of the game which can always be solved.
            games = fitting_games(games, request.options)
            games = [each for each in games if not known[each][name].only_if_solvable] or games
            if len(games) > 1:
                raise UnnamedGameError(f"{agent!r} plays several games: name the game, {' or '.join(games)}")
            entry = known[games[0]][name]
            _check_keywords(agent, settings, entry.keywords)
            return entry.make(make_game(games[0], request.options), request.seed, **settings)
        if is_model_name(agent):
            return load_model(agent, request.named_game("a language model"), request.seed, settings)
        if is_import_path(agent):
            return _adapt(call_factory(agent, request.game, request.seed, request.options, settings), request, {})
        if not os.path.exists(with_zip_suffix(agent)) and os.sep not in agent:
            if plays := [game for game, roster in rosters().items() if name in roster]:
                raise InputError(f"agent {agent!r} plays {plays[0]}, not {request.game}")
            names = dict.fromkeys(each for roster in known.values() for each in roster)
            raise InputError(f"{unknown('agent', agent, names)}, or the path of a checkpoint or run folder")
    if not isinstance(agent, str | os.PathLike):
        return _adapt(agent, request, settings)
    if not os.path.exists(path := with_zip_suffix(agent)):
        raise InputError(f"there is no checkpoint or run folder at {path}")
    if not is_saved_model(path):
        _check_keywords("a checkpoint", settings, ("argmax", "moves_by"))
        return _load_checkpoint(path, request, **settings)
    if not request.trust_code:
        raise InputError(
            f"loading the Stable-Baselines3 model {path} unpickles it, which can run code: {how_to_consent()}"
        )
    return _load_sb3(path, request, settings)


def fitting_games(names: Iterable[str], options: object) -> list[str]:
    """Return those of the games that know the most of these options' names."""
    keys = {tidy_name(str(key)) for key in options} if isinstance(options, Mapping) else set()
    known = {
        name: len(keys & {*GAMES[name].options_type.model_fields, *["scenario"] * bool(GAMES[name].scenarios)})
        for name in names
    }
    return [name for name, count in known.items() if count == max(known.values())]


def is_openspiel(agent: object) -> bool:
    return any(kind.__module__.partition(".")[0] in ("open_spiel", "pyspiel") for kind in type(agent).__mro__)


def _adapt(agent: Any, request: _Request, settings: dict[str, Any]) -> Agent:
    """Return an object as an agent of the contract."""
    if is_weights(agent):
        return _load_population(agent, request, settings)
    # SB3 is not imported to tell.
    bases = {kind.__name__ for kind in type(agent).__mro__ if kind.__module__.startswith("stable_baselines3.")}
    if bases & {"BaseAlgorithm", "BasePolicy"} and not has_public_calls(agent):
        return _load_sb3(agent, request, settings)
    if is_openspiel(agent) and not has_public_calls(agent):
        _check_keywords("an OpenSpiel object", settings, ("player_1",))
        adapter = import_module("dasolus.adapters.openspiel_agents")  # By name, since it is in a later layer.
        return adapter.load_openspiel(agent, request.game, request.seed, request.options, settings)
    _check_keywords("an agent object", settings, ())
    if not isinstance(agent, Agent):
        return UserAgent(agent, request.named_game("your own agent"), request.seed)
    if isinstance(agent, ChatAgent) and not agent.has_game:
        agent = agent.playing(request.named_game("a language model"))
    if request.game not in (None, agent.game.lookup_name):
        raise InputError(f"agent {agent.name!r} plays {agent.game.lookup_name}, not {request.game}")
    if isinstance(agent, ChatAgent) and request.options:  # Its prompts state options that no view shows.
        agent = agent.playing(agent.game.with_options(request.options))
    return UserAgent(agent, agent.game) if overrides_public_calls(agent) else agent


def _load_population(pool: Mapping[Any, Any], request: _Request, settings: dict[str, Any]) -> Agent:
    """Load every member, those of weight 0 too. One that is already loaded settles the game before any name."""
    sources, weights = list(pool), checked_weights(list(pool.values()))

    def member(place: int, under: _Request) -> Agent:
        seed = None if request.seed is None else derive_seed(request.seed, "member", place)
        return _load(sources[place], under._replace(seed=seed), dict(settings))

    order = sorted(range(len(sources)), key=lambda place: not isinstance(sources[place], Agent))
    rank, first = load_leader([sources[place] for place in order], lambda rank: member(order[rank], request))
    settled = request.of_game(game := first.game.with_options(request.options))
    members = [first if place == order[rank] else member(place, settled) for place in range(len(sources))]
    return Population(game, request.seed, members, weights)


def _load_sb3(model: Any, request: _Request, settings: dict[str, Any]) -> Agent:
    _check_keywords("a Stable-Baselines3 model", settings, ("argmax", "vec_normalize", "preprocess"))
    from .sb3_agents import load_model  # It imports torch.

    return load_model(model, request.game, request.seed, request.options, request.trust_code, **settings)


def _load_checkpoint(path: Path, request: _Request, argmax: bool = False, moves_by: Any = None) -> Agent:
    """Load a network, one that talks for another agent, or one for each seat. `moves_by` replaces the stored one."""
    from .checkpoints import DESCRIPTION, load_network, open_checkpoint  # It imports torch.

    folder, whole = open_checkpoint(path, request.game)
    parts = {folder: whole}
    if whole.by_seat:
        parts = dict(open_checkpoint(folder / each, whole.lookup_name) for each in PLAYERS)
    if moves_by is not None and not any(about.moves_by for about in parts.values()):
        raise InputError(f"{path} makes its own moves: moves_by is for a network that was trained only to talk")
    # A frozen seat may have been trained under other options.
    options = request.options
    if whole.by_seat:
        options = make_game(whole.lookup_name, whole.game_options).with_options(options).all_option_values()
    agents: list[Agent] = []
    for part, about in parts.items():
        agents.append(network := load_network(part, about, request.seed, options, request.trust_code, argmax))
        if (stored := about.moves_by) is None:
            continue
        if moves_by is None and not request.trust_code:
            refuse_code([stored], str(part / DESCRIPTION))
        if part.resolve() in request.talkers:
            raise InputError(f"{path} leaves its moves to {stored!r}, which leads back to it")
        name, inner = stored if moves_by is None else moves_by, request.of_game(network.game)
        try:
            mover = _load(name, inner._replace(talkers=(*request.talkers, part.resolve())), {})
        except InputError as error:
            raise InputError(f"{path} leaves its moves to another agent: {error}") from error
        if moves_by is None and about.mover_digest not in (None, digest_of(stored)):
            raise InputError(
                f"{path} leaves its moves to {stored!r}, which is not the agent that it was trained with: that has "
                f"changed, or was in another working folder. To play with it all the same, give load moves_by="
                f"{stored!r}, or remove mover_digest from {part / DESCRIPTION}"
            )
        agents[-1] = TalkAgent(network, mover, name, request.seed)
    return SeatPair(agents[0].game, request.seed, agents) if whole.by_seat else agents[0]


def _check_keywords(owner: str, settings: Mapping[str, Any], allowed: tuple[str, ...]) -> None:
    for key in settings:
        if key not in allowed:
            raise unknown(f"keyword for {owner}:", key, (*allowed, "game", "seed", "game_options"))
