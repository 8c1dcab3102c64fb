"""What an agent's name stands for: an entry of a game's roster, talk modifiers or a file, and a digest of all that."""

import hashlib
import inspect
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..core.errors import InputError, one_of, tidy_name
from ..core.user_code import import_object, is_import_path
from ..envs.game import Game
from ..envs.registry import GAMES, game_name, is_built_in, make_game
from .base import RANDOM, Entry
from .dubh_solus.manners import MANNERS
from .populations import Population, checked_weights, is_weights, population_name
from .sb3_files import POLICY, is_saved_model, read_member, statistics_beside, with_zip_suffix
from .user_agents import name_of

READS = "reads="  # In `search+reads=MODEL`, all that follows names the model.


def roster_of(game: Game | type[Game]) -> dict[str, Entry]:
    return {"random": RANDOM, **(game.part("roster") or {})}


def rosters(game: str | None = None) -> dict[str, dict[str, Entry]]:
    """Return that game's roster, or else those of the built-in games. Registering a game changes no name's meaning."""
    names = [game] if game else [name for name, kind in GAMES.items() if name == kind.name and is_built_in(kind)]
    return {name: roster_of(GAMES[name]) for name in names}


def listing(game: str | None = None) -> list[dict[str, str]]:
    """List every named agent, and in a game with questions the talk modifiers that can follow any of them."""
    rows = []
    for each, roster in rosters(game and game_name(game)).items():
        summaries = {name: entry.summary for name, entry in roster.items()}
        if GAMES[each].has_questions:
            summaries |= {f"AGENT+{name}": text for group in MANNERS.values() for name, text in group.items()}
        rows += [{"game": each, "name": name, "summary": text} for name, text in summaries.items()]
    return rows


def is_named(text: str) -> bool:
    """Whether a built-in game has an agent of this name. It then means that agent, and not a folder."""
    return any(tidy_name(text) in roster for roster in rosters().values())


def split_manners(text: str) -> tuple[str, list[str]]:
    """Split a name such as `search+bluffer` into the agent and its talk modifiers. A path may hold a plus sign."""
    manners: list[str] = []
    model = []
    if f"+{READS}" in text and not os.path.exists(with_zip_suffix(text)):
        text, _, name = text.partition(f"+{READS}")
        model = [READS + name]
    while "+" in text and not os.path.exists(with_zip_suffix(text)):
        text, manner = text.rsplit("+", 1)
        manners.insert(0, manner)
    known = [manner for group in MANNERS.values() for manner in group]
    return text, [one_of("talk modifier", manner, known) for manner in manners] + model


def agent_path(agent: object) -> tuple[Path | None, list[str]]:
    """Return the file or folder that an agent's name stands for, if any, and its talk modifiers."""
    if not isinstance(agent, str | os.PathLike):
        return None, []
    path, manners = split_manners(os.path.expanduser(agent))
    is_stored = os.path.exists(path) and not (isinstance(agent, str) and is_named(path))
    return Path(path) if is_stored else None, manners


def members_of(agent: Any) -> list[Any]:
    """Return the agents that a dict of weights names, or else the agent itself."""
    return list(agent) if is_weights(agent) else [agent]


def given_name(agent: Any) -> str:
    """Return what to call anything that `load` takes, before it is loaded."""
    if is_weights(agent):
        return population_name(list(map(given_name, agent)), checked_weights(list(agent.values())))
    return os.fspath(agent) if isinstance(agent, str | os.PathLike) else name_of(agent)


def digest_of(agent: Any) -> str:
    """Return a digest that is the same for a copy of a run or a model.

    It changes with the weights, with the statistics beside an SB3 model, with the source file of a factory, or with
    an agent that it names as its model or to make its moves. A population's covers its members and their weights. Any
    other object has only its name.
    """
    return _identify(agent, import_code=True)[0]


def is_fixed_by_digest(agent: Any) -> bool:
    """Whether an equal digest proves that an agent which loads is unchanged.

    That holds for named agents, checkpoints of the built-in networks, and dicts of those. A user's code may read
    anything, and a language model's name may come to stand for other weights.
    """
    return _identify(agent, import_code=False)[1]


def _identify(agent: Any, import_code: bool) -> tuple[str, bool]:
    """Return an agent's digest, and whether that fixes it."""
    if is_weights(agent) or isinstance(agent, Population):
        pairs = zip(agent.members, agent.weights, strict=True) if isinstance(agent, Population) else agent.items()
        found = [(*_identify(member, import_code), float(weight)) for member, weight in pairs if weight]
        return hashlib.sha256(ascii(found).encode()).hexdigest(), all(is_fixed for _, is_fixed, _ in found)
    if not isinstance(agent, str | os.PathLike):
        return name_of(agent), False
    mover, manners = split_manners(agent) if isinstance(agent, str) else (os.fspath(agent), [])
    content, is_fixed = os.fsencode(mover), False
    # What cannot be read here is left for `load` to refuse.
    with suppress(InputError, OSError, TypeError, RecursionError):
        if isinstance(agent, str) and is_named(mover):
            content, is_fixed = tidy_name(mover).encode(), True
        elif is_import_path(mover):
            content += Path(inspect.getfile(import_object(mover))).read_bytes() if import_code else b""
        elif is_saved_model(path := with_zip_suffix(mover)):
            statistics = statistics_beside(path)
            content = read_member(path, POLICY) + (statistics.read_bytes() if statistics else b"")
        elif os.path.exists(path):
            from . import networks  # These import torch.
            from .checkpoints import find_checkpoint, read_description, weights_in

            files = {file: read_description(file.parent) for file in weights_in(find_checkpoint(path))}
            # Importing a factory that a checkpoint names needs consent, so only its name counts.
            movers = [_identify(about.moves_by, import_code=False) for about in files.values() if about.moves_by]
            content = b"".join([*(file.read_bytes() for file in files), *(digest.encode() for digest, _ in movers)])
            is_ours = all(networks.is_built_in(make_game(about.lookup_name), about.network) for about in files.values())
            is_fixed = is_ours and all(fixed for _, fixed in movers)
    if manners and manners[-1].startswith(READS):
        manners[-1], is_model_fixed = _identify(manners[-1].removeprefix(READS), import_code)
        is_fixed &= is_model_fixed
    return hashlib.sha256(content + repr(sorted(manners)).encode()).hexdigest(), is_fixed
