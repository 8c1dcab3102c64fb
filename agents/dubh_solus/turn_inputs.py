"""What `BeliefNetwork` reads from feature set 3, and which rows of a batch are the same turn to it."""

import numpy as np

from ...core.jit import Array, inlined_rule, kernel
from ...envs.dubh_solus.board import TRIANGLES
from ...envs.dubh_solus.features.by_action import GLOBAL_FEATURES
from ...envs.dubh_solus.features.by_move import EVIDENCE_FEATURES, FEATURES, MOVE_PLANES, RANGES
from ...envs.dubh_solus.movement import FREE
from ...envs.dubh_solus.record import ANSWERING, LANDING

_G, _GLOBALS, _EVIDENCE = GLOBAL_FEATURES.starts, FEATURES.starts.globals, FEATURES.starts.evidence
_PLANES, _FIRST_RANGE, _LIMITS = MOVE_PLANES.size, RANGES.start, FREE + 1
# The cards and answers, and the position apart from the step within a turn. So a pick and its landing agree.
_WITHIN_A_TURN = ("phase", "to_act", "picked_kind", "picked", "question", "true_answer")
_OF_THE_TURN = _GLOBALS + np.r_[tuple(span for name, span in GLOBAL_FEATURES.items() if name not in _WITHIN_A_TURN)]
_OPPOSING = np.r_[MOVE_PLANES["opposing"], MOVE_PLANES["last_move"]] + np.arange(TRIANGLES)[:, None] * _PLANES
_OF_THE_TALK = "seat phase hand question true_answer answers asked stops_left time options".split()

NUM_CONTEXT = len(_OF_THE_TURN) + 4 * _LIMITS
PRIOR_COLUMNS = _EVIDENCE + np.r_[EVIDENCE_FEATURES["prior"]]
SUMMARY_COLUMNS = np.r_[_OF_THE_TURN, FEATURES["evidence"]]
BELIEF_COLUMNS = np.r_[SUMMARY_COLUMNS, _OPPOSING.ravel()]
TALK_COLUMNS = np.r_[
    _GLOBALS + np.r_[tuple(GLOBAL_FEATURES[name] for name in _OF_THE_TALK)],
    _EVIDENCE + np.r_[EVIDENCE_FEATURES["turns"]],
]
TRUE_ANSWER = TALK_COLUMNS.tolist().index(_GLOBALS + _G.true_answer)  # Its place among those.
_MULTIPLIERS = np.random.default_rng(0).integers(2**64, size=FEATURES.size, dtype=np.uint64)


@kernel
def select(features: Array, rows: Array, columns: Array) -> Array:
    """Select rows and columns, several times more quickly than torch or NumPy does."""
    out = np.empty((len(rows), len(columns)), features.dtype)
    for index in range(len(rows)):
        given = features[rows[index]]
        for place in range(len(columns)):
            out[index, place] = given[np.uint64(columns[place])]
    return out


@kernel
def read_turns(features: Array, rows: Array, by_range: Array) -> tuple[Array, Array]:
    """Return these rows' context, and `MOVE_PLANES` for each of their triangles.

    Each range is replaced by the probability that the opposing hand has it, which `by_range` gives by column and range.
    """
    context = np.empty((len(rows), NUM_CONTEXT), features.dtype)
    planes = np.empty((len(rows), TRIANGLES * _PLANES), features.dtype)
    for index in range(len(rows)):
        given, out, probs = features[rows[index]], planes[index], by_range[index]
        for at in range(len(out)):
            out[at] = given[at]
        for start in range(_FIRST_RANGE, len(out), _PLANES):
            for column in range(_PLANES - _FIRST_RANGE):
                steps = min(max(int(given[np.uint64(start + column)] * np.float32(FREE + 0.5)), 0), FREE)
                out[np.uint64(start + column)] = probs[np.uint64(column * _LIMITS + steps)]
        for place in range(len(_OF_THE_TURN)):
            context[index, place] = given[np.uint64(_OF_THE_TURN[place])]
        for place in range(4 * _LIMITS):
            context[index, len(_OF_THE_TURN) + place] = probs[place]
    return context, planes.reshape(-1, _PLANES)


@kernel
def find_phases(features: Array, sees_stops: bool) -> tuple[Array, Array]:
    """Return whether each row is a landing, and the rows in which a question or an answer may be legal."""
    is_landing, may_talk = np.empty(len(features), np.bool_), np.empty(len(features), np.bool_)
    for row in range(len(features)):
        overall = features[row, _GLOBALS:]
        is_landing[row] = overall[_G.phase + LANDING] > 0
        may_ask = not sees_stops or overall[_G.stops_left] + overall[_G.asked] > 0
        may_talk[row] = not is_landing[row] and (may_ask or overall[_G.phase + ANSWERING] > 0)
    return is_landing, np.flatnonzero(may_talk)


def turn_keys(features: Array) -> list[int]:
    """Hash all that a turn's pass reads, to 64 bits."""
    return _hashes(features.astype(np.float32, copy=False).view(np.uint32), _MULTIPLIERS).tolist()


@kernel
def _hashes(words: Array, multipliers: Array) -> Array:
    keys = np.empty(len(words), np.uint64)
    for index in range(len(words)):
        row, key = words[index], np.uint64(0)
        for column in range(TRIANGLES * _PLANES):
            key += _term(row[column], multipliers[column])
        for column in SUMMARY_COLUMNS:
            key += _term(row[np.uint64(column)], multipliers[np.uint64(column)])
        keys[index] = key
    return keys


@inlined_rule
def _term(word: np.uint32, multiplier: np.uint64) -> np.uint64:
    """Hash one float. Its high bits are folded in first, since a round number's low ones are all zero."""
    return np.uint64(np.uint32(word ^ word >> np.uint32(23))) * multiplier


def match_turns(keys: list[int], is_landing: list[bool], known: dict[int, int]) -> tuple[Array, Array]:
    """Return a row of each new turn, and each row's index among those followed by the `known` ones.

    Only a landing is ever taken for a known turn.
    """
    rows = {key: row for row, key in enumerate(keys) if not (is_landing[row] and key in known)}
    places = {key: place for place, key in enumerate(rows)}
    index = [places[key] if key in places else len(places) + known[key] for key in keys]
    return np.array(list(rows.values()), np.int64), np.array(index, np.int64)
