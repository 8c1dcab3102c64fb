"""The table of decisions: a row for every decision of some games."""

import json
import os
import re
import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..agents.base import Agent
from ..agents.faults import is_forfeit
from ..agents.loading import load_for
from ..agents.rosters import READS, is_named, split_manners
from ..core.errors import InputError
from ..core.extras import require
from ..core.files import check_output_file, natural_order, replacing, user_path
from ..core.jit import Array
from ..envs.game import Game
from ..envs.replay import Replay
from ..envs.text import ACTION_LABEL, CUT_OFF, STANDARD_VERSION, Conversation, PromptSettings
from .exporting import FORMULA_STARTS, encodable

Target = str | os.PathLike[str] | bool | None  # A file, or True for a table in memory.

_RECORDS_AT_ONCE = 16_384
_CSV_START = b'"game","step","turn","seat","agent",'
_FORMULA = f"^[{re.escape(FORMULA_STARTS)}]"
FORMAT, FORMAT_VERSION = "dasolus-decisions", 1
# Arrow's types. A type in a list stands for a list of those, and a dict for a struct.
COLUMNS: dict[str, Any] = {
    "game": "int64",
    "step": "int32",
    "turn": "int32",
    "seat": "int8",
    "agent": "string",
    "opponent": "string",
    "kind": "string",
    "action": "int16",
    "action_name": "string",
    "question": "string",
    "answer": "bool",
    "truth": "bool",
    "hand": "int8",
    **{f"{name}_{time}": ["float32"] for name in ("belief", "posterior") for time in ("before", "after")},
    "reply": "string",
    "invalid_replies": "int16",
    "result": "int8",
    "source": "string",
    "env": "string",
    "options": "string",
    "format_version": "int8",
}
DATASET_COLUMNS: dict[str, Any] = {
    "observation": ["int16"],
    "action_mask": ["int8"],
    "reward": "float32",
    "terminated": "bool",
}
PROMPT_COLUMNS: dict[str, Any] = {
    "messages": [{"role": "string", "content": "string"}],
    "return": "float32",
    "lie": "bool",
    "cut_off_replies": "int16",
}


class Played(NamedTuple):
    replay: Replay
    source: str
    agents: Sequence[Agent | None]  # By seat, where they are known.


class Steps:
    """Games with the same options, played through together, with a row for each decision.

    Attributes:
        records, actions: By step and game. A game that has ended stands still.
        games, steps: Each row's place in those. The rows go by game, and then by step.
    """

    def __init__(self, game: Game, played: Sequence[Played]) -> None:
        self.game, self.played = game, played
        # Two forfeits at once are stored as no action.
        taken = [[action for action in each.replay.actions if action is not None] for each in played]
        lengths = np.array([len(own) for own in taken])
        is_played = np.arange(lengths.max())[:, None] < lengths
        self.games, self.steps = is_played.T.nonzero()
        self.actions = np.zeros(is_played.shape, np.int64)
        self.actions[self.steps, self.games] = [action for own in taken for action in own]
        self.records = np.zeros((len(is_played) + 1, len(played)), game.record)
        self.records[0] = [next(each.replay.states()).records[0] for each in played]
        # NumPy would copy records field by field.
        self._bytes = self.records.view(f"V{game.record.itemsize}")
        for step, active in enumerate(is_played):
            self._bytes[step + 1] = self._bytes[step]
            game.kernels.advance(self.records[step + 1], self.actions[step], active)

        self.before, self.after = self.at(self.steps, self.games), self.at(self.steps + 1, self.games)
        self.seats, self.chosen = self.before["player"].astype(np.int64), self.actions[self.steps, self.games]
        self.observations, self.masks = game.observe(self.before, self.seats)
        self.is_forfeit = is_forfeit(self.masks, self.chosen)

    def at(self, steps: Array | int, games: Array) -> Array:
        return self._bytes[steps, games].view(self.game.record)

    def by_seat(self, values: Sequence[Sequence[object]]) -> Array:
        """Each row's entry of values by game and seat."""
        return np.array(values)[self.games, self.seats]


def schema(dataset: bool, prompts: bool) -> Any:
    arrow = require("pyarrow", "data")

    def type_of(kind: Any) -> Any:
        if isinstance(kind, dict):
            return arrow.struct({name: type_of(inner) for name, inner in kind.items()})
        return arrow.list_(type_of(*kind)) if isinstance(kind, list) else arrow.type_for_alias(kind)

    columns = COLUMNS | (DATASET_COLUMNS if dataset else {}) | (PROMPT_COLUMNS if prompts else {})
    return arrow.schema(type_of(columns), {"format": FORMAT, "format_version": str(FORMAT_VERSION)})


def table_of(steps: Steps, first_game: int, wanted: Any, posteriors: bool) -> Any:
    """Make the rows, under the schema `wanted`. A column that the game lacks is null."""
    own = steps.game.part("columns")
    values = _shared_columns(steps, first_game) | (own(steps, posteriors) if own else {})
    if unknown := values.keys() - COLUMNS.keys():
        raise InputError(f"{steps.game.title} gives the column {min(unknown)!r}, which the table of decisions lacks")
    if PROMPT_COLUMNS.keys() <= set(wanted.names):
        values |= _prompt_columns(steps, values)
    if DATASET_COLUMNS.keys() <= set(wanted.names):
        values |= _dataset_columns(steps)
    values["kind"] = np.where(steps.is_forfeit, "forfeit", values.get("kind", np.array(None))).astype(object)
    arrow, count = require("pyarrow", "data"), len(steps.chosen)
    arrays = [
        _as_arrow(values[field.name], field.type) if field.name in values else arrow.nulls(count, field.type)
        for field in wanted
    ]
    return arrow.table(arrays, schema=wanted)


def _as_arrow(values: Array, kind: Any) -> Any:
    """Convert to an Arrow array. What is masked becomes null, a whole row at a time."""
    arrow, is_null, values = require("pyarrow", "data"), np.ma.getmaskarray(values), np.ma.getdata(values)
    if values.ndim == 1 and arrow.types.is_list(kind):
        return arrow.array(values, kind)
    if values.ndim == 1:
        return arrow.array(values, mask=is_null).cast(kind)
    is_null = is_null[:, 0]
    offsets = np.append(0, np.cumsum(~is_null) * values.shape[1]).astype(np.int32)
    items = arrow.array(values[~is_null].ravel()).cast(kind.value_type)
    return arrow.ListArray.from_arrays(offsets, items, mask=arrow.array(is_null))


def _shared_columns(steps: Steps, first_game: int) -> dict[str, Array]:
    game, replays, count = steps.game, [each.replay for each in steps.played], len(steps.chosen)
    names = np.array([list(map(encodable, replay.players)) for replay in replays], object)
    reply, invalid = np.full(count, None), np.ma.masked_all(count, np.int16)
    for replay, first in zip(replays, np.searchsorted(steps.games, np.arange(len(replays))), strict=True):
        for step, replies in replay.replies.items():
            if replies and replay.actions[step - 1] is not None:
                row = first + step - 1
                reply[row], invalid[row] = encodable(replies[-1]), len(replies) - 1 + steps.is_forfeit[row]
    results = steps.by_seat([replay.outcome or (np.nan, np.nan) for replay in replays]).astype(float)
    return {
        "game": first_game + steps.games,
        "step": steps.steps + 1,
        "seat": steps.seats,
        "agent": names[steps.games, steps.seats],
        "opponent": names[steps.games, 1 - steps.seats],
        "action": steps.chosen,
        "action_name": np.where(steps.is_forfeit, "forfeit", _action_names(type(game))[steps.chosen]),
        "reply": reply,
        "invalid_replies": invalid,
        "result": np.ma.masked_invalid(results),
        "source": np.array([encodable(each.source) for each in steps.played], object)[steps.games],
        "env": np.full(count, game.env_id, object),
        "options": np.full(count, json.dumps(game.changed_option_values()), object),
        "format_version": np.full(count, FORMAT_VERSION),
    }


def _dataset_columns(steps: Steps) -> dict[str, Array]:
    """Make the columns for offline RL. A seat's return is paid at its last decision."""
    finals, last_rows = [each.replay.final_state for each in steps.played], np.full((len(steps.played), 2), -1)
    rows = np.arange(len(steps.chosen))
    np.maximum.at(last_rows, (steps.games, steps.seats), rows)
    is_last = (last_rows[steps.games, steps.seats] == rows) & np.array([final.over for final in finals])[steps.games]
    rewards = np.where(is_last, steps.by_seat([final.returns for final in finals]), 0)
    return {"observation": steps.observations, "action_mask": steps.masks, "reward": rewards, "terminated": is_last}


def _prompt_columns(steps: Steps, known: dict[str, Array]) -> dict[str, Array]:
    """Make the columns for training a language model. Any other player's decision gets the reply that names it."""
    count, game, settings = len(steps.chosen), steps.game, PromptSettings(prompt_version=STANDARD_VERSION)
    messages, replies, cut_off = np.full(count, None), known["reply"].copy(), np.ma.masked_all(count, np.int16)
    is_due = np.count_nonzero(steps.masks, axis=1) > 1
    for row in range(count):
        replay, step = steps.played[steps.games[row]].replay, int(steps.steps[row]) + 1
        if not (said := replay.replies.get(step)) and (not is_due[row] or steps.is_forfeit[row]):
            continue
        asked = Conversation({"observation": steps.observations[row], "action_mask": steps.masks[row]}, game, settings)
        taken = tuple(replay.actions[step - 1 : step + 1])
        named = next((reply for reply, move in asked.legal.items() if move == taken[: len(move)]), None)
        if named and len(asked.legal[named]) > 1:
            is_due[row + 1] = False  # The reply names the landing too.
        if said:
            cut_off[row] = sum(each.endswith(CUT_OFF) for each in said)
        elif named:
            replies[row] = ACTION_LABEL + named
        if said or named:
            sent = replay.prompts.get(step, asked.messages)
            messages[row] = [{key: encodable(text) for key, text in each.items()} for each in sent]
    finals = [each.replay.final_state for each in steps.played]
    returns = steps.by_seat([final.returns if final.over else (np.nan, np.nan) for final in finals])
    found = {
        "messages": messages,
        "reply": replies,
        "return": np.ma.masked_invalid(returns),
        "cut_off_replies": cut_off,
    }
    if {"kind", "answer", "truth"} <= known.keys():
        found["lie"] = np.ma.masked_where(known["kind"] != "answer", known["answer"] != known["truth"])
    return found


@cache
def _action_names(kind: type[Game]) -> Array:
    return np.array(list(map(kind().action_name, range(kind.num_actions))), object)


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
def writing_decisions(
    target: Target, dataset: bool, posteriors: bool, prompts: bool
) -> Iterator[DecisionWriter | None]:
    """Check the target at once, and open it. A file takes its name only when it is whole."""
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
    return _fill(True, replays, dataset, posteriors, prompts, agents, trust_code).table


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
    return int(_fill(os.fspath(path), replays, dataset, posteriors, prompts, agents, trust_code).rows)


def _fill(
    target: Target,
    replays: Any,
    dataset: bool,
    posteriors: bool,
    prompts: bool,
    agents: Mapping[str, Any] | None,
    trust_code: bool,
) -> Any:
    given, names = dict(agents or {}), set[str]()
    if given and not posteriors:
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
            game, is_wanted = replay.game, posteriors and replay.game.has_questions
            names.update(given.keys() & replay.players)
            known = [agent_of(name, type(game), game.options) if is_wanted else None for name in replay.players]
            yield Played(replay, source, known)

    with writing_decisions(target, dataset, posteriors, prompts) as writer:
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
