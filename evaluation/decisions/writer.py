"""Writing the table a part at a time, so that memory does not grow with the number of games."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ...core.extras import require
from ...core.files import replacing, user_path
from ...core.outputs import check_output_file
from ..cells import FORMULA_STARTS
from .columns import FORMAT, schema, table_of
from .steps import Played, Steps

Target = str | os.PathLike[str] | bool | None  # A file, or True for a table in memory.

_RECORDS_AT_ONCE = 16_384
_CSV_START = b'"game","step","turn","seat","agent",'
_FORMULA = f"^[{re.escape(FORMULA_STARTS)}]"


class DecisionWriter:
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
def writing_decisions(target: Target, dataset: bool, posteriors: bool) -> Iterator[DecisionWriter | None]:
    """The target is checked at once. A file takes its name only when it is whole."""
    if target is None or target is False:
        if dataset or not posteriors:
            raise InputError("dataset and posteriors are settings of the table of decisions, which is not asked for")
        yield None
    elif target is True:
        yield DecisionWriter(schema(dataset), posteriors, None)
    else:
        wanted, path = schema(dataset), _checked_path(target)
        path.parent.mkdir(parents=True, exist_ok=True)
        with _file_writer(path, wanted) as write:
            yield DecisionWriter(wanted, posteriors, write)


def _in_parts(games: Iterable[Played]) -> Iterator[list[Played]]:
    part, longest = list[Played](), 0
    for each in games:
        longest = max(longest, len(each.replay) + 1)
        if part and (longest * len(part) > _RECORDS_AT_ONCE or each.replay.game.options != part[0].replay.game.options):
            yield part
            part, longest = [], len(each.replay) + 1
        part.append(each)
    if part:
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


@contextmanager
def _file_writer(path: Path, wanted: Any) -> Iterator[Callable[[Any], None]]:
    is_csv = path.suffix.lower() == ".csv"
    with ExitStack() as stack:
        file = stack.enter_context(stack.enter_context(replacing(path)).open("wb"))
        if is_csv:
            writer = require("pyarrow.csv", "data").CSVWriter(file, _for_csv(wanted.empty_table()).schema)
        else:
            writer = require("pyarrow.parquet", "data").ParquetWriter(file, wanted, compression="zstd")
        stack.enter_context(writer)
        yield lambda table: writer.write_table(_for_csv(table) if is_csv else table)


def _for_csv(table: Any) -> Any:
    """A list becomes its numbers with spaces between. Text that a spreadsheet would run gets a leading apostrophe."""
    arrow, compute, columns = require("pyarrow", "data"), require("pyarrow.compute", "data"), []
    for column in table.columns:
        if arrow.types.is_list(column.type):
            column = compute.binary_join(column.cast(arrow.list_(arrow.string())), " ")
        elif arrow.types.is_string(column.type):
            column = compute.replace_substring_regex(column, _FORMULA, r"'\0")
        columns.append(column)
    return arrow.table(columns, table.column_names)
