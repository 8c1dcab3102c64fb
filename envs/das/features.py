"""Inputs for a network, derived from a Das observation alone."""

from typing import Any

import numpy as np

from ...core.jit import Array, kernel, rule
from ..layout import Field, Layout, bare
from .rules import COLUMNS, LAYING, NONE, REMEMBERED_GAMES, column_of, facing, worth
from .view import AT, OBSERVATION, SINGLE_GAME_SIZE, hot, layout_of

FEATURES = Layout(
    seat=Field((), 1, "1 for the guest"),
    laying=Field((), 1, "1 once both patrons are known"),
    patrons=Field((2, COLUMNS), 1, "one-hot"),
    patron_pair=Field((COLUMNS, COLUMNS), 1, "one-hot"),
    worth=Field((2, COLUMNS), 1, "each Aspect's worth / 3"),
    sensed=Field((COLUMNS, 5), 1, "one-hot opposing tile by column, where seen"),
    seal_lead=Field((2,), 1, "lead / (lead + 1), for the player and for the opponent"),
    tribe=Field((4,), 1, "one-hot"),
)
"""The `Layout` of `features` in a single game."""
SERIES_FEATURES = Layout(
    **FEATURES.fields,
    final=Field((), 1, "1 in a final"),
    games_played=Field((4,), 1, "one-hot: 0, 1, 2, more"),
    wins=Field((2,), 1, "wins / 2, capped"),
    points_lead=Field((), 1, "lead in total points / 9, capped", low=-1),
    mean_tiles=Field((COLUMNS,), 1, "the opponent's mean tile by column, centred and halved", low=-1),
    earlier_patrons=Field((REMEMBERED_GAMES, 2, COLUMNS), 1, "one-hot"),
    earlier_tiles=Field((REMEMBERED_GAMES, COLUMNS, 5), 1, "one-hot opposing tile by column"),
    habits=Field((3, 5), 1, "share of each opposing tile on its patron, on a sub patron, facing the own patron"),
)
"""The `Layout` of `features` in a match or a final."""
_TO = SERIES_FEATURES.starts


def features(observation: Any) -> Array:
    """Compute float32 inputs for a network, laid out as `FEATURES` or `SERIES_FEATURES`.

    Args:
        observation: A raw observation or a view, with or without a leading batch axis.
    """
    array = bare(observation)
    layout = layout_of(array)
    rows = layout.rows(array)
    out = np.zeros((len(rows), (FEATURES if layout is OBSERVATION else SERIES_FEATURES).size), np.float32)
    _write_features(rows, out)
    return out.reshape(*array.shape[:-1], out.shape[1])


@kernel
def _write_features(observations: Array, out: Array) -> None:
    for index in range(len(observations)):
        _write_game(observations[index], out[index])
        if observations.shape[1] > SINGLE_GAME_SIZE:
            _write_standing(observations[index], out[index])
            _write_earlier_games(observations[index], out[index])


@rule
def _write_game(seen: Array, out: Array) -> None:
    out[_TO.seat] = seen[AT.seat]
    out[_TO.laying] = seen[AT.phase + LAYING]
    out[_TO.tribe + max(hot(seen, AT.tribe, 4), 0)] = 1
    patrons = hot(seen, AT.patrons, COLUMNS), hot(seen, AT.patrons + COLUMNS, COLUMNS)
    if min(patrons) != NONE:
        out[_TO.patron_pair + patrons[0] * COLUMNS + patrons[1]] = 1
    for place in range(2):
        lead = max(seen[AT.seals + place] - seen[AT.seals + 1 - place], 0)
        out[_TO.seal_lead + place] = lead / (lead + 1)
        for column in range(COLUMNS):
            out[_TO.patrons + place * COLUMNS + column] = column == patrons[place]
            out[_TO.worth + place * COLUMNS + column] = worth(column, patrons[place]) / 3
    for column in range(COLUMNS):
        tile = seen[AT.tiles + COLUMNS + column]
        if tile:
            out[_TO.sensed + column * 5 + tile - 1] = 1


@rule
def _write_standing(seen: Array, out: Array) -> None:
    played, tribe = seen[AT.games_played], hot(seen, AT.tribe, 4)
    out[_TO.final] = seen[AT.series + 1]
    out[_TO.games_played + min(played, 3)] = 1
    out[_TO.points_lead] = max(-1.0, min(1.0, (seen[AT.totals] - seen[AT.totals + 1]) / 9))
    for place in range(2):
        out[_TO.wins + place] = min(1.0, seen[AT.wins + place] / 2)
    for aspect in range(COLUMNS):
        total = seen[AT.tile_totals + COLUMNS + aspect]
        if played and total:
            out[_TO.mean_tiles + column_of(aspect, tribe)] = (total / played - 3) / 2


@rule
def _write_earlier_games(seen: Array, out: Array) -> None:
    remembered = min(seen[AT.games_played], REMEMBERED_GAMES)
    for age in range(remembered):
        own_patron = seen[AT.earlier_patrons + 2 * age] - 1
        opposing_patron = seen[AT.earlier_patrons + 2 * age + 1] - 1
        with_patrons = min(own_patron, opposing_patron) != NONE
        if with_patrons:
            out[_TO.earlier_patrons + 2 * age * COLUMNS + own_patron] = 1
            out[_TO.earlier_patrons + (2 * age + 1) * COLUMNS + opposing_patron] = 1
        for column in range(COLUMNS):
            tile = seen[AT.earlier_tiles + (2 * age + 1) * COLUMNS + column]
            if not tile:
                continue
            out[_TO.earlier_tiles + (age * COLUMNS + column) * 5 + tile - 1] = 1
            if with_patrons:
                places = (column == opposing_patron, abs(column - opposing_patron) == 1, facing(column) == own_patron)
                for habit in range(3):
                    out[_TO.habits + habit * 5 + tile - 1] += places[habit] / remembered
