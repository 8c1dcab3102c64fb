"""The rules of Das: one game, gold ris and series."""

from itertools import permutations

import numpy as np

from ...core.jit import Array, Record, rule
from ...core.rng import below, branch, uniform

HOST, GUEST = 0, 1
COLUMNS = 5
ASPECTS = ("life", "blood", "gold", "death", "tears")
TRIBES = ("gold", "tears", "life", "blood")
GOLD_TRIBE, TEARS_TRIBE, LIFE_TRIBE, BLOOD_TRIBE = range(4)
SERIES = ("game", "match", "final")
GAME, MATCH, FINAL = range(3)
CHOOSING, LAYING, OVER = range(3)

LAYOUTS = np.array(list(permutations(range(1, 6))), np.int8)
"""The tiles that each action from 0 to 119 lays, `(120, 5)`: the permutations of 1 to 5 in lexicographic order."""
CHOOSE_PATRON, WAIT, NUM_ACTIONS = 120, 125, 126

WILD = 5  # A roll is a column, or this.
NONE = -1
MAX_SENSED = 4
SENSING_CHANCE = 0.25
MAX_GAMES = 100
REMEMBERED_GAMES = 3
_HOST_ROLL, _GUEST_ROLL, _SENSING, _DRAWS_PER_GAME = range(4)

RECORD = np.dtype(
    [
        ("chance", np.uint64),
        ("player", np.int64),
        ("over", np.bool_),
        ("returns", np.float32, 2),
        ("outcome", np.int8, 2),
        ("forfeited", np.int8, 2),
        # Options
        ("has_patrons", np.bool_),
        ("tribe", np.int8),
        ("series", np.int8),
        ("seals", np.int16, 2),
        ("reward_points", np.bool_),
        # The game being played
        ("phase", np.int8),
        ("guest_roll", np.int8),  # Held back while the host chooses a wild.
        ("patron", np.int8, 2),
        ("tiles", np.int8, (2, COLUMNS)),
        ("sensed", np.int8),
        ("points", np.int8, 2),
        # The series, latest game first
        ("games_played", np.int16),
        ("wins", np.int16, 2),
        ("totals", np.int16, 2),
        ("tile_totals", np.int16, (2, COLUMNS)),
        ("earlier_patrons", np.int8, (REMEMBERED_GAMES, 2)),
        ("earlier_tiles", np.int8, (REMEMBERED_GAMES, 2, COLUMNS)),
        ("earlier_points", np.int8, (REMEMBERED_GAMES, 2)),
    ],
    align=True,
)


@rule
def column_of(aspect: int, tribe: int) -> int:
    return (aspect + 1) % COLUMNS if tribe == TEARS_TRIBE else aspect


@rule
def facing(column: int) -> int:
    return COLUMNS - 1 - column


@rule
def worth(column: int, patron: int) -> int:
    return 1 if patron == NONE else max(1, 3 - abs(column - patron))


@rule
def beats(tile: int, other: int, tribe: int) -> bool:
    if tribe == LIFE_TRIBE and tile * other == 5:
        return tile == 1
    return tile > other


@rule
def points(tiles: Array, patron: int, opposing_tiles: Array, tribe: int) -> int:
    total = 0
    for column in range(COLUMNS):
        stands = beats(tiles[column], opposing_tiles[facing(column)], tribe)
        bonus = (tribe == BLOOD_TRIBE) & (tiles[column] == 3)
        total += stands * (worth(column, patron) + bonus)
    return total


@rule
def first_to_lay(game: Record) -> int:
    return GUEST if game.seals[GUEST] < game.seals[HOST] else HOST


@rule
def has_laid(game: Record, seat: int) -> bool:
    return game.tiles[seat, 0] != 0


@rule
def sensing_probs(lead: int, sensed: int) -> float:
    """Return the binomial probability of exactly `sensed` successes, for numbers below the cap."""
    ways = 1.0
    for trial in range(sensed):
        ways *= max(lead - trial, 0) / (trial + 1)
    return ways * SENSING_CHANCE**sensed * (1 - SENSING_CHANCE) ** float(lead - sensed)


@rule
def _draw(game: Record, purpose: int) -> np.uint64:
    return branch(game.chance, game.games_played * _DRAWS_PER_GAME + purpose)


@rule
def _draw_sensed(game: Record) -> int:
    lead = abs(game.seals[HOST] - game.seals[GUEST])
    remaining = uniform(_draw(game, _SENSING))
    most = min(lead, MAX_SENSED)
    for sensed in range(most):
        remaining -= sensing_probs(lead, sensed)
        if remaining < 0:
            return sensed
    return most


@rule
def find_decision(game: Record) -> None:
    """Show the guest's roll once the host has a patron, and work out who decides what."""
    if game.has_patrons and game.patron[HOST] != NONE and game.guest_roll != NONE:
        game.patron[GUEST] = NONE if game.guest_roll == WILD else game.guest_roll
        game.guest_roll = NONE
    if game.has_patrons and game.patron[GUEST] == NONE:
        game.phase = CHOOSING
        game.player = HOST if game.patron[HOST] == NONE else GUEST
    else:
        first = first_to_lay(game)
        game.phase = LAYING
        game.player = 1 - first if has_laid(game, first) else first


@rule
def open_game(game: Record, host_roll: int, guest_roll: int) -> None:
    for seat in range(2):
        game.patron[seat] = NONE
        game.points[seat] = 0
        for column in range(COLUMNS):
            game.tiles[seat, column] = 0
    game.sensed = 0
    game.guest_roll = guest_roll if game.has_patrons else NONE
    if game.has_patrons and host_roll != WILD:
        game.patron[HOST] = host_roll
    find_decision(game)


@rule
def _roll_and_open(game: Record) -> None:
    open_game(game, below(_draw(game, _HOST_ROLL), 6), below(_draw(game, _GUEST_ROLL), 6))


@rule
def begin(game: Record, key: np.uint64) -> None:
    game.chance = key
    game.over = False
    game.games_played = 0
    for seat in range(2):
        game.returns[seat] = game.outcome[seat] = game.wins[seat] = game.totals[seat] = 0
        game.forfeited[seat] = False
    if game.series != GAME:
        for seat in range(2):
            for column in range(COLUMNS):
                game.tile_totals[seat, column] = 0
            for age in range(REMEMBERED_GAMES):
                game.earlier_patrons[age, seat] = NONE
                game.earlier_points[age, seat] = 0
                for column in range(COLUMNS):
                    game.earlier_tiles[age, seat, column] = 0
    _roll_and_open(game)


@rule
def is_legal(game: Record, action: int) -> bool:
    return 0 <= action < CHOOSE_PATRON if game.phase == LAYING else CHOOSE_PATRON <= action < WAIT


@rule
def write_mask(game: Record, mask: Array) -> None:
    if game.phase == LAYING:
        for action in range(CHOOSE_PATRON):
            mask[action] = 1
    else:
        for action in range(CHOOSE_PATRON, WAIT):
            mask[action] = 1


@rule
def play(game: Record, action: int) -> None:
    seat = game.player
    if game.phase == CHOOSING:
        game.patron[seat] = action - CHOOSE_PATRON
        find_decision(game)
        return
    for column in range(COLUMNS):
        game.tiles[seat, column] = LAYOUTS[action, column]
    if has_laid(game, 1 - seat):
        _turn_tiles(game)
    else:
        game.sensed = _draw_sensed(game)
        game.player = 1 - seat


@rule
def _turn_tiles(game: Record) -> None:
    for seat in range(2):
        game.points[seat] = points(game.tiles[seat], game.patron[seat], game.tiles[1 - seat], game.tribe)
    for seat in range(2):
        game.totals[seat] += game.points[seat]
        game.wins[seat] += game.points[seat] > game.points[1 - seat]
    game.games_played += 1
    if game.series != GAME:
        _remember(game)
    if not is_decided(game):
        _roll_and_open(game)
        return
    for seat in range(2):
        game.outcome[seat] = result(game, seat)
    finish(game)


@rule
def result(game: Record, seat: int) -> int:
    """A seat's outcome in a decided game or series. A level match is lost by both."""
    lead = int(game.totals[seat] - game.totals[1 - seat])
    if game.series == MATCH and game.wins[HOST] != game.wins[GUEST]:
        lead = int(game.wins[seat] - game.wins[1 - seat])
    return -1 if game.series == MATCH and lead == 0 else (lead > 0) - (lead < 0)


@rule
def is_decided(game: Record) -> bool:
    if game.series == MATCH:
        return game.games_played == 3 or max(game.wins[HOST], game.wins[GUEST]) == 2
    if game.series == FINAL:
        level = game.totals[HOST] == game.totals[GUEST]
        return game.games_played == MAX_GAMES or (game.games_played >= 3 and not level)
    return True


@rule
def _remember(game: Record) -> None:
    for seat in range(2):
        for age in range(REMEMBERED_GAMES - 1, 0, -1):
            game.earlier_patrons[age, seat] = game.earlier_patrons[age - 1, seat]
            game.earlier_points[age, seat] = game.earlier_points[age - 1, seat]
            for column in range(COLUMNS):
                game.earlier_tiles[age, seat, column] = game.earlier_tiles[age - 1, seat, column]
        game.earlier_patrons[0, seat] = game.patron[seat]
        game.earlier_points[0, seat] = game.points[seat]
        for column in range(COLUMNS):
            game.earlier_tiles[0, seat, column] = game.tiles[seat, column]
            game.tile_totals[seat, column] += game.tiles[seat, column]


@rule
def forfeit(game: Record, host: bool, guest: bool) -> None:
    game.forfeited[HOST], game.forfeited[GUEST] = host, guest
    game.outcome[HOST], game.outcome[GUEST] = -1 if host else 1, -1 if guest else 1
    finish(game)


@rule
def finish(game: Record) -> None:
    game.over, game.phase, game.player = True, OVER, HOST
    for seat in range(2):
        if not game.reward_points:
            game.returns[seat] = game.outcome[seat]
        elif game.forfeited[HOST] or game.forfeited[GUEST]:
            game.returns[seat] = game.outcome[seat] * _widest_margin(game)
        else:
            game.returns[seat] = game.totals[seat] - game.totals[1 - seat]


@rule
def _widest_margin(game: Record) -> int:
    margin = 9 if game.has_patrons else 5
    # Except under the Life tribe, one face-off is always lost: at best, of Aspects worth 1 on both sides.
    if game.tribe != LIFE_TRIBE:
        margin -= 2
    if game.tribe == BLOOD_TRIBE:
        margin += 1
    # Two wins end a match, and a final goes past three games only from level totals.
    return margin * (1, 2, 3)[game.series]
