"""What one Das player sees. In every pair, the player's own entry comes first."""

from ...core.jit import Array, Record, rule
from ..layout import Field, Layout
from .rules import (
    COLUMNS,
    FINAL,
    GAME,
    MATCH,
    MAX_GAMES,
    MAX_SENSED,
    NONE,
    OVER,
    REMEMBERED_GAMES,
    WILD,
    column_of,
    find_decision,
    finish,
    first_to_lay,
    has_laid,
)

MAX_SEALS = 10_000
MAX_POINTS = 10

OBSERVATION = Layout(
    seat=Field((), 1, "0 for the host, 1 for the guest"),
    phase=Field((3,), 1, "one-hot: choosing a patron, laying tiles, over"),
    patrons=Field((2, COLUMNS), 1, "one-hot columns, each from its owner's left; zeros while not known"),
    tiles=Field((2, COLUMNS), 5, "tiles by column, each from its owner's left; 0 if not laid or not seen"),
    points=Field((2,), MAX_POINTS, "the game's points, once the tiles are turned"),
    outcome=Field((2,), 1, "at the end: 1 won, 0 drawn, -1 lost", low=-1),
    forfeited=Field((2,), 1, "who made an illegal action"),
    seals=Field((2,), MAX_SEALS, "gold seals"),
    has_patrons=Field((), 1, "0 in simple Das"),
    tribe=Field((4,), 1, "one-hot: gold, tears, life, blood"),
    reward_points=Field((), 1, "1 if the reward is the margin"),
)
"""The `Layout` of an observation in a single game."""
SERIES_OBSERVATION = Layout(
    **OBSERVATION.fields,
    series=Field((2,), 1, "one-hot: match, final"),
    games_played=Field((), MAX_GAMES, "finished games"),
    wins=Field((2,), MAX_GAMES, "games won"),
    totals=Field((2,), MAX_GAMES * MAX_POINTS, "points in all finished games"),
    tile_totals=Field((2, COLUMNS), MAX_GAMES * 5, "tiles laid so far on Life, Blood, Gold, Death, Tears, summed"),
    earlier_patrons=Field((REMEMBERED_GAMES, 2), COLUMNS, "last three games, latest first: patron column + 1"),
    earlier_tiles=Field((REMEMBERED_GAMES, 2, COLUMNS), 5, "those games' tiles by column; 0 if not played"),
    earlier_points=Field((REMEMBERED_GAMES, 2), MAX_POINTS, "those games' points"),
)
"""The `Layout` of an observation in a match or a final. It adds fields to the end of `OBSERVATION`."""
HIDDEN = Layout(
    opposing_tiles=Field((COLUMNS,), 5, "0 while not laid"),
    sensed=Field((), MAX_SENSED, "how many tiles the seal leader has sensed"),
    guest_roll=Field((), WILD + 1, "while the host chooses a wild: column + 1, or 6 for a wild; else 0"),
)
"""The `Layout` of all that an observation leaves out."""
AT, _HIDDEN_AT = SERIES_OBSERVATION.starts, HIDDEN.starts
SINGLE_GAME_SIZE = OBSERVATION.size


def layout_of(observations: Array) -> Layout:
    """Return the layout that fits the last axis. Any other length gives `OBSERVATION`, whose checks then refuse it."""
    return SERIES_OBSERVATION if observations.shape[-1:] == (SERIES_OBSERVATION.size,) else OBSERVATION


@rule
def write_observation(game: Record, seat: int, out: Array) -> None:
    """`out` starts as zeros."""
    out[AT.seat] = seat
    out[AT.phase + game.phase] = 1
    out[AT.has_patrons] = game.has_patrons
    out[AT.tribe + game.tribe] = 1
    out[AT.reward_points] = game.reward_points
    for place in range(2):
        owner = seat ^ place
        if game.patron[owner] != NONE:
            out[AT.patrons + place * COLUMNS + game.patron[owner]] = 1
        out[AT.points + place] = game.points[owner]
        out[AT.outcome + place] = game.outcome[owner]
        out[AT.forfeited + place] = game.forfeited[owner]
        out[AT.seals + place] = game.seals[owner]
    highest_unseen = 5 if seat == first_to_lay(game) else 5 - game.sensed
    if has_laid(game, 0) and has_laid(game, 1):
        highest_unseen = 0
    for column in range(COLUMNS):
        opposing_tile = game.tiles[1 - seat, column]
        out[AT.tiles + column] = game.tiles[seat, column]
        out[AT.tiles + COLUMNS + column] = opposing_tile if opposing_tile > highest_unseen else 0
    if game.series != GAME:
        _write_series(game, seat, out)


@rule
def _write_series(game: Record, seat: int, out: Array) -> None:
    out[AT.series + game.series - MATCH] = 1
    out[AT.games_played] = game.games_played
    for place in range(2):
        owner = seat ^ place
        out[AT.wins + place] = game.wins[owner]
        out[AT.totals + place] = game.totals[owner]
        for aspect in range(COLUMNS):
            out[AT.tile_totals + place * COLUMNS + aspect] = game.tile_totals[owner, column_of(aspect, game.tribe)]
        for age in range(REMEMBERED_GAMES):
            entry = 2 * age + place
            out[AT.earlier_patrons + entry] = game.earlier_patrons[age, owner] + 1
            out[AT.earlier_points + entry] = game.earlier_points[age, owner]
            for column in range(COLUMNS):
                out[AT.earlier_tiles + entry * COLUMNS + column] = game.earlier_tiles[age, owner, column]


@rule
def write_hidden(game: Record, seat: int, out: Array) -> None:
    for column in range(COLUMNS):
        out[_HIDDEN_AT.opposing_tiles + column] = game.tiles[1 - seat, column]
    out[_HIDDEN_AT.sensed] = game.sensed
    out[_HIDDEN_AT.guest_roll] = game.guest_roll + 1


@rule
def hot(seen: Array, start: int, count: int) -> int:
    """Which entry of a one-hot field is set, or NONE."""
    for index in range(count):
        if seen[start + index]:
            return index
    return NONE


@rule
def restore(game: Record, seen: Array, hidden: Array) -> None:
    """The inverse of `write_observation` and `write_hidden`. `game` starts as zeros."""
    seat = seen[AT.seat]
    game.has_patrons = seen[AT.has_patrons]
    game.tribe = max(hot(seen, AT.tribe, 4), 0)
    game.reward_points = seen[AT.reward_points]
    game.sensed = hidden[_HIDDEN_AT.sensed]
    game.guest_roll = hidden[_HIDDEN_AT.guest_roll] - 1
    for place in range(2):
        owner = seat ^ place
        game.patron[owner] = hot(seen, AT.patrons + place * COLUMNS, COLUMNS)
        game.points[owner] = game.totals[owner] = seen[AT.points + place]
        game.outcome[owner] = seen[AT.outcome + place]
        game.forfeited[owner] = seen[AT.forfeited + place]
        game.seals[owner] = seen[AT.seals + place]
    for column in range(COLUMNS):
        game.tiles[seat, column] = seen[AT.tiles + column]
        game.tiles[1 - seat, column] = hidden[_HIDDEN_AT.opposing_tiles + column]
    if len(seen) > SINGLE_GAME_SIZE:
        _restore_series(game, seat, seen)
    if seen[AT.phase + OVER]:
        finish(game)
    else:
        find_decision(game)


@rule
def _restore_series(game: Record, seat: int, seen: Array) -> None:
    game.series = MATCH if seen[AT.series] else FINAL
    game.games_played = seen[AT.games_played]
    for place in range(2):
        owner = seat ^ place
        game.wins[owner] = seen[AT.wins + place]
        game.totals[owner] = seen[AT.totals + place]
        for aspect in range(COLUMNS):
            game.tile_totals[owner, column_of(aspect, game.tribe)] = seen[AT.tile_totals + place * COLUMNS + aspect]
        for age in range(REMEMBERED_GAMES):
            entry = 2 * age + place
            game.earlier_patrons[age, owner] = seen[AT.earlier_patrons + entry] - 1
            game.earlier_points[age, owner] = seen[AT.earlier_points + entry]
            for column in range(COLUMNS):
                game.earlier_tiles[age, owner, column] = seen[AT.earlier_tiles + entry * COLUMNS + column]
