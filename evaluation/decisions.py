"""Writing the table of decisions, which has a row for every decision of some games."""

import json
import os
import re
import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from ..agents.base import Agent
from ..agents.loading import load_for
from ..agents.rosters import READS, is_named, split_manners
from ..core.errors import InputError
from ..core.extras import require
from ..core.files import check_output_file, natural_order, replacing, user_path
from ..envs.game import Game
from ..envs.replay import Replay
from .decision_columns import FORMAT, Played, Steps, schema, table_of
from .exporting import FORMULA_STARTS

Target = str | os.PathLike[str] | bool | None  # A file, or True for a table in memory.

_RECORDS_AT_ONCE = 16_384
_CSV_START = b'"game","step","turn","seat","agent",'
_FORMULA = f"^[{re.escape(FORMULA_STARTS)}]"


class TableRequest(NamedTuple):
    """Where the table of decisions goes, if anywhere, and which columns it has."""

    target: Target = None
    dataset: bool = False
    posteriors: bool = True
    prompts: bool = False


NO_TABLE = TableRequest()


class DecisionWriter:
    """Writes a part at a time, so that memory does not grow with the number of games."""

    def __init__(self, wanted: Any, posteriors: bool, write: Callable[[Any], None] | None) -> None:
        self._schema, self._posteriors, self._write = wanted, posteriors, write
        self._parts, self.games, self.rows = [wanted.empty_table()], 0, 0

    @property
    def table(self) -> Any:
        """None if the rows went to a file."""
        return None if self._write else require("pyarrow", "data").concat_tables(self._parts)

    def add(self, games: Iterable[Played]) -> None:
        for part in _in_parts(games):
            if any(action is not None for each in part for action in each.replay.actions):
                table = table_of(Steps(part[0].replay.game, part), self.games, self._schema, self._posteriors)
                (self._write or self._parts.append)(table)
                self.rows += len(table)
            self.games += len(part)


@contextmanager
def writing_decisions(request: TableRequest) -> Iterator[DecisionWriter | None]:
    """Check the target at once, and open it. A file takes its name only when it is whole."""
    target, dataset, posteriors, prompts = request
    if target is None or target is False:
        if dataset or prompts or not posteriors:
            raise InputError("dataset, prompts and posteriors are for the table of decisions, which is not asked for")
        yield None
    elif target is True:
        yield DecisionWriter(schema(dataset, prompts), posteriors, None)
    else:
        wanted, path = schema(dataset, prompts), _checked_path(target)
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as partial, partial.open("wb") as file:
            if path.suffix.lower() == ".csv":
                with require("pyarrow.csv", "data").CSVWriter(file, _for_csv(wanted.empty_table()).schema) as writer:
                    yield DecisionWriter(wanted, posteriors, lambda table: writer.write_table(_for_csv(table)))
            else:
                with require("pyarrow.parquet", "data").ParquetWriter(file, wanted, compression="zstd") as writer:
                    yield DecisionWriter(wanted, posteriors, writer.write_table)


def _in_parts(games: Iterable[Played]) -> Iterator[list[Played]]:
    """Group neighbouring games that have the same rules, up to a limit on their records."""
    for _, alike in groupby(games, lambda each: (each.replay.game.env_id, each.replay.game.options)):
        part, longest = list[Played](), 0
        for each in alike:
            longest = max(longest, len(each.replay) + 1)
            if longest * len(part) > _RECORDS_AT_ONCE:
                yield part
                part, longest = [], len(each.replay) + 1
            part.append(each)
        yield part


def _checked_path(target: Any) -> Path:
    if not isinstance(target, str | os.PathLike) or Path(target).suffix.lower() not in (".parquet", ".csv"):
        raise InputError(f"cannot write decisions to {target}: name a file that ends in .parquet or .csv")
    path = user_path(target)
    check_output_file(path, "a table of decisions", lambda start: start.startswith(_CSV_START) or _is_our_parquet(path))
    return path


def _is_our_parquet(path: Path) -> bool:
    try:
        return (require("pyarrow.parquet", "data").read_schema(path).metadata or {}).get(b"format") == FORMAT.encode()
    except (ValueError, OSError):
        return False


def _for_csv(table: Any) -> Any:
    """Make lists text, of numbers with spaces or else JSON. Put an apostrophe before what a spreadsheet would run."""
    arrow, compute, columns = require("pyarrow", "data"), require("pyarrow.compute", "data"), []
    for column in table.columns:
        if arrow.types.is_list(column.type) and arrow.types.is_struct(column.type.value_type):
            column = arrow.array([each and json.dumps(each) for each in column.to_pylist()], arrow.string())
        elif arrow.types.is_list(column.type):
            column = compute.binary_join(column.cast(arrow.list_(arrow.string())), " ")
        elif arrow.types.is_string(column.type):
            column = compute.replace_substring_regex(column, _FORMULA, r"'\0")
        columns.append(column)
    return arrow.table(columns, table.column_names)


def decision_table(
    replays: Any,
    *,
    dataset: bool = False,
    posteriors: bool = True,
    prompts: bool = False,
    agents: Mapping[str, Any] | None = None,
    trust_code: bool = False,
) -> Any:
    """Make a `pyarrow.Table` with a row for each decision in some replays. It needs the extra `data`.

    Args:
        replays: A `Replay`, a replay's file, a folder that holds some at any depth, or an iterable of any of those.
        dataset: Add each decision's observation, mask and reward to the table.
        posteriors: False leaves the table's posteriors null, which is much quicker.
        prompts: Add each decision's messages, its seat's return and whether it was a lie to the table.
        agents: By a player's name in the replays, the agent whose posterior to find. Shipped ones need no entry.
        trust_code: As in `load`, for `agents`.
    """
    return _fill(TableRequest(True, dataset, posteriors, prompts), replays, agents, trust_code).table


def write_decisions(
    replays: Any,
    path: str | os.PathLike[str],
    *,
    dataset: bool = False,
    posteriors: bool = True,
    prompts: bool = False,
    agents: Mapping[str, Any] | None = None,
    trust_code: bool = False,
) -> int:
    """Stream `decision_table` to a file, and return the number of rows.

    Args:
        replays: A `Replay`, a replay's file, a folder that holds some at any depth, or an iterable of any of those.
        path: A `.parquet` or `.csv` file. It may replace another table of decisions, and nothing else.
        dataset: Add each decision's observation, mask and reward to the table.
        posteriors: False leaves the table's posteriors null, which is much quicker.
        prompts: Add each decision's messages, its seat's return and whether it was a lie to the table.
        agents: By a player's name in the replays, the agent whose posterior to find. Shipped ones need no entry.
        trust_code: As in `load`, for `agents`.
    """
    return int(_fill(TableRequest(os.fspath(path), dataset, posteriors, prompts), replays, agents, trust_code).rows)


def _fill(request: TableRequest, replays: Any, agents: Mapping[str, Any] | None, trust_code: bool) -> Any:
    given, names = dict(agents or {}), set[str]()
    if given and not request.posteriors:
        raise InputError("agents are for finding posteriors, which are off")

    @lru_cache(maxsize=64)
    def agent_of(name: str, kind: type[Game], options: Any) -> Agent | None:
        played = kind(options.model_dump(mode="json"))
        if name in given:
            return load_for(played, given[name], trust_code=trust_code)
        with suppress(InputError):  # A name from a file may load nothing but a shipped agent.
            return load_for(played, name) if READS not in name and is_named(split_manners(name)[0]) else None
        return None

    def games() -> Iterator[Played]:
        for replay, source in _read(replays):
            game, is_wanted = replay.game, request.posteriors and replay.game.has_questions
            names.update(given.keys() & replay.players)
            known = [agent_of(name, type(game), game.options) if is_wanted else None for name in replay.players]
            yield Played(replay, source, known)

    with writing_decisions(request) as writer:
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
        raise InputError(
            f"replays must be Replay objects, or their files or folders, not {reprlib.repr(given)}. For an "
            "evaluation's own table, give it decisions=True"
        )
