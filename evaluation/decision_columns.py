"""The columns of the table of decisions, made from games that are played through together."""

import json
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ..agents.base import Agent
from ..agents.faults import is_forfeit
from ..core.errors import InputError
from ..core.extras import require
from ..core.jit import Array
from ..envs.game import Game
from ..envs.replay import Replay
from ..envs.text import ACTION_LABEL, CUT_OFF, STANDARD_VERSION, Conversation, PromptSettings
from .exporting import encodable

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
            if not said and replay.replies.get(step + 1):
                continue  # A talk modifier left the model one pick, and it was asked at the landing.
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
