"""The table's columns, and the values of those that both games have."""

import json
from functools import cache
from typing import Any

import numpy as np

from ...agents.faults import changed_option_values
from ...core.extras import require
from ...core.jit import Array
from ...envs.das.rules import CHOOSE_PATRON
from ...envs.dubh_solus.game import DubhSolus
from ...envs.game import Game
from ..cells import encodable
from . import dubh_solus
from .steps import Steps

FORMAT, FORMAT_VERSION = "dasolus-decisions", 1
# Arrow's types. A name in a list stands for a list of those.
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


def schema(dataset: bool) -> Any:
    arrow = require("pyarrow", "data")
    fields = [
        (name, arrow.list_(arrow.type_for_alias(*kind)) if isinstance(kind, list) else arrow.type_for_alias(kind))
        for name, kind in (COLUMNS | (DATASET_COLUMNS if dataset else {})).items()
    ]
    return arrow.schema(fields, {"format": FORMAT, "format_version": str(FORMAT_VERSION)})


def table_of(steps: Steps, first_game: int, wanted: Any, posteriors: bool) -> Any:
    """Under the schema `wanted`. A column that the game lacks is null."""
    own = dubh_solus.columns(steps, posteriors) if isinstance(steps.game, DubhSolus) else _das_columns(steps)
    values = _shared_columns(steps, first_game) | own
    if DATASET_COLUMNS.keys() <= set(wanted.names):
        values |= _dataset_columns(steps)
    values["kind"] = np.where(steps.is_forfeit, "forfeit", values["kind"]).astype(object)
    arrow, count = require("pyarrow", "data"), len(steps.chosen)
    arrays = [
        _as_arrow(values[field.name], field.type) if field.name in values else arrow.nulls(count, field.type)
        for field in wanted
    ]
    return arrow.table(arrays, schema=wanted)


def _as_arrow(values: Array, kind: Any) -> Any:
    """What is masked becomes null, a whole row at a time."""
    arrow, is_null, values = require("pyarrow", "data"), np.ma.getmaskarray(values), np.ma.getdata(values)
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
        "options": np.full(count, json.dumps(changed_option_values(game)), object),
        "format_version": np.full(count, FORMAT_VERSION),
    }


def _dataset_columns(steps: Steps) -> dict[str, Array]:
    """A seat's return is paid at its last decision."""
    finals, last_rows = [each.replay.final_state for each in steps.played], np.full((len(steps.played), 2), -1)
    rows = np.arange(len(steps.chosen))
    np.maximum.at(last_rows, (steps.games, steps.seats), rows)
    is_last = (last_rows[steps.games, steps.seats] == rows) & np.array([final.over for final in finals])[steps.games]
    rewards = np.where(is_last, steps.by_seat([final.returns for final in finals]), 0)
    return {"observation": steps.observations, "action_mask": steps.masks, "reward": rewards, "terminated": is_last}


def _das_columns(steps: Steps) -> dict[str, Array]:
    return {"turn": steps.before["games_played"] + 1, "kind": np.where(steps.chosen < CHOOSE_PATRON, "lay", "patron")}


@cache
def _action_names(kind: type[Game]) -> Array:
    return np.array(list(map(kind().action_name, range(kind.num_actions))), object)
