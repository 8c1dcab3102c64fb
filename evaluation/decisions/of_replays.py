"""The table of decisions from saved games."""

import os
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from ...agents.base import Agent
from ...agents.loading import load_for
from ...agents.rosters import READS, is_named, split_manners
from ...core.errors import InputError
from ...core.files import natural_order, user_path
from ...envs.catalogue import make_game
from ...envs.replay import Replay
from .steps import Played
from .writer import Target, writing_decisions


def decision_table(
    replays: Any,
    *,
    dataset: bool = False,
    posteriors: bool = True,
    agents: Mapping[str, Any] | None = None,
    trust_code: bool = False,
) -> Any:
    """Make a `pyarrow.Table` with a row for each decision in some replays. It needs the extra `data`.

    Args:
        replays: A `Replay`, a replay's file, a folder that holds some at any depth, or an iterable of any of those.
        dataset: Add each decision's observation, mask and reward to the table.
        posteriors: False leaves the table's posteriors null, which is much quicker.
        agents: By a player's name in the replays, the agent whose posterior to find. Shipped ones need no entry.
        trust_code: As in `load`, for `agents`.
    """
    return _fill(True, replays, dataset, posteriors, agents, trust_code).table


def write_decisions(
    replays: Any,
    path: str | os.PathLike[str],
    *,
    dataset: bool = False,
    posteriors: bool = True,
    agents: Mapping[str, Any] | None = None,
    trust_code: bool = False,
) -> int:
    """Stream `decision_table` to a file, and return the number of rows.

    Args:
        replays: A `Replay`, a replay's file, a folder that holds some at any depth, or an iterable of any of those.
        path: A `.parquet` or `.csv` file. It may replace another table of decisions, and nothing else.
        dataset: Add each decision's observation, mask and reward to the table.
        posteriors: False leaves the table's posteriors null, which is much quicker.
        agents: By a player's name in the replays, the agent whose posterior to find. Shipped ones need no entry.
        trust_code: As in `load`, for `agents`.
    """
    return int(_fill(os.fspath(path), replays, dataset, posteriors, agents, trust_code).rows)


def _fill(
    target: Target, replays: Any, dataset: bool, posteriors: bool, agents: Mapping[str, Any] | None, trust_code: bool
) -> Any:
    given, names = dict(agents or {}), set[str]()
    if given and not posteriors:
        raise InputError("agents are for finding posteriors, which are off")

    @lru_cache(maxsize=64)
    def agent_of(name: str, game: str, options: Any) -> Agent | None:
        played = make_game(game, options.model_dump(mode="json"))
        if name in given:
            return load_for(played, given[name], trust_code=trust_code)
        with suppress(InputError):  # A name from a file may load nothing but a shipped agent.
            return load_for(played, name) if READS not in name and is_named(split_manners(name)[0]) else None
        return None

    def games() -> Iterator[Played]:
        for replay, source in _read(replays):
            game, is_wanted = replay.game, posteriors and replay.game.has_questions
            names.update(given.keys() & replay.players)
            known = [agent_of(name, game.lookup_name, game.options) if is_wanted else None for name in replay.players]
            yield Played(replay, source, known)

    with writing_decisions(target, dataset, posteriors) as writer:
        assert writer is not None
        writer.add(games())
        if unused := given.keys() - names:
            raise InputError(f"no replay has a player named {min(unused)!r}")
    return writer


def _read(given: Any) -> Iterator[tuple[Replay, str]]:
    if isinstance(given, Replay):
        yield given, ""
    elif isinstance(given, str | os.PathLike):
        path = user_path(given)
        found = (each for each in path.rglob("*") if each.suffix.lower() == ".json" and not each.name.startswith("."))
        if not (files := sorted(found, key=natural_order) if path.is_dir() else [path]):
            raise InputError(f"the folder {path} holds no replays")
        yield from ((Replay.load(file), str(file)) for file in files)
    elif isinstance(given, Iterable) and not isinstance(given, bytes):
        for each in given:
            yield from _read(each)
    else:
        advice = ". For an evaluation's own table, give it decisions=True"
        raise InputError(
            f"replays must be Replay objects, or their files or folders, not {reprlib.repr(given)}{advice}"
        )
