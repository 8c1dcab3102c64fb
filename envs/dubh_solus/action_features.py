"""What each legal pick or landing would do: the table of feature set 2.

The game that these rules read has the likeliest hand in place of the opponent's.
"""

import numpy as np

from ...core.bits import contains, lowest, size
from ...core.jit import Array, Record, rule
from ..layout import Field, Layout
from .board import AS_SEEN, BOARD, HEPTAGON, HEPTAGON_SIZE, STAR, TRIANGLES
from .movement import CAPTURES, moves_turned
from .prospects import posts, singles
from .record import CONVERT, FARMER, LAND, NUM_ACTIONS, PICK, SPIRIT
from .threats import unsafe_ground
from .turn import may_convert, returning_ground

MAX_ACTIONS = TRIANGLES + HEPTAGON_SIZE  # Landings and conversions. No side has that many pieces to pick.
# From `lands` on, a landing that does so has 1, or 1/2 if the piece could then be captured. A pick has its best.
ACTION_FEATURES = Layout(
    action=Field((), 1, "(its id + 1) / 275; 0 in an empty row"),
    gives_up=Field((), 1, "the piece is the last on a star triangle"),
    breaks_block=Field((), 1, "leaving ends a block: 1 on the star, 1/2 off it"),
    threatened=Field((), 1, "the piece can be captured where it stands"),
    exposes=Field((), 1, "the pieces that it leaves behind can be"),
    lands=Field((), 1, "it lands anywhere"),
    gains=Field((), 1, "it takes a new star triangle"),
    gains_with_support=Field((), 1, "it takes one that a second piece of its kind can reach"),
    captures=Field((), 1, "it captures"),
    captures_on_star=Field((), 1, "it captures on the star"),
    captures_spirit=Field((), 1, "it captures a spirit"),
    captures_attacker=Field((), 1, "it captures a piece that could capture on the star"),
    defended=Field((), 1, "it lands where another own spirit can get to"),
    gains_heptagon=Field((), 1, "it takes a new heptagon triangle"),
    blocks=Field((), 1, "it makes a new block on the star"),
    joins_threatened=Field((), 1, "it joins own pieces that can be captured"),
    returns=Field((), 1, "it brings a waiting piece back"),
    attacks=Field((), 1, "from there it could capture on the star"),
    supports=Field((), 1, "from there it could make a block on the star"),
    approaches=Field((), 1, "from there it could take an empty star triangle"),
)
"""The `Layout` of a legal pick's or landing's row, in the field `actions` of feature set 2."""
_A, _ROW = ACTION_FEATURES.starts, ACTION_FEATURES.size
_AT_A_RISK = 0.5


@rule
def write_picks(game: Record, seat: int, threats: Record, goals: Array, out: Array) -> None:
    """A row for each piece that can move. `goals` is room for a set of triangles for each column."""
    at = 0
    for kind in range(4):
        origins = game.movable[kind]
        safe = _find_goals(game, seat, kind, threats, goals) if origins else 0
        while origins and at < MAX_ACTIONS * _ROW:  # Only a made-up observation has more.
            _write_pick(game, seat, kind, lowest(origins), threats, goals, safe, out[at:])
            origins &= origins - 1
            at += _ROW


@rule
def write_landings(game: Record, seat: int, threats: Record, goals: Array, out: Array, picked: Array) -> None:
    """A row for each landing, then for each conversion. `picked` gets the row that the pick had."""
    kind, origin = int(np.int64(game.picked_kind)), int(np.int64(game.picked_at))
    safe = _find_goals(game, seat, kind, threats, goals)
    _write_pick(game, seat, kind, origin, threats, goals, safe, picked)
    kept = _kept(game, seat, kind, origin, game.landings)
    _write_targets(seat, LAND, game.landings, kept, goals, safe, picked, out)
    if may_convert(game, seat, kind) and game.landings & HEPTAGON:
        safe = _find_goals(game, seat, kind - FARMER, threats, goals)
        _write_targets(
            seat, CONVERT, game.landings & HEPTAGON, kept, goals, safe, picked, out[size(game.landings) * _ROW :]
        )


@rule
def _find_goals(game: Record, seat: int, kind: int, threats: Record, goals: Array) -> int:
    """Where a piece of this kind must land to do what each column says. Returns where it would be safe."""
    prey, new_ground, lone = game.held[1 - seat], STAR & ~game.held[seat], singles(game, seat, kind) & STAR
    goals[_A.lands], goals[_A.blocks], goals[_A.joins_threatened] = BOARD, lone, threats.threatened[seat]
    goals[_A.gains], goals[_A.gains_with_support] = new_ground, new_ground & threats.reached_twice[seat, kind]
    goals[_A.captures], goals[_A.captures_on_star] = prey, prey & STAR
    goals[_A.captures_spirit], goals[_A.captures_attacker] = game.pieces[1 - seat, SPIRIT], threats.attackers[1 - seat]
    defended = threats.reached_twice[seat, SPIRIT] if kind == SPIRIT else threats.reached[seat, SPIRIT]
    goals[_A.defended], goals[_A.gains_heptagon] = defended & (new_ground | prey), new_ground & HEPTAGON
    goals[_A.returns] = returning_ground(game, seat)
    goals[_A.attacks], goals[_A.supports], goals[_A.approaches] = posts(game, seat, kind)
    return ~unsafe_ground(game, seat, kind, threats)


@rule
def _kept(game: Record, seat: int, kind: int, origin: int, targets: int) -> int:
    """A turned piece that lands on the heptagon is Bright's again, and so achieves nothing there."""
    return targets & ~HEPTAGON if moves_turned(game, seat, kind, origin) else targets


@rule
def _write_pick(
    game: Record, seat: int, kind: int, origin: int, threats: Record, goals: Array, safe: int, row: Array
) -> None:
    row[_A.action] = (PICK + kind * TRIANGLES + AS_SEEN[seat, origin] + 1) / NUM_ACTIONS
    staying, most_of_a_kind = 0, 0  # The set of kinds that stay behind.
    for other in range(4):
        count = game.count[seat, other, origin] - (other == kind)
        staying, most_of_a_kind = staying | (count > 0) << other, max(most_of_a_kind, count)
    on_star = contains(STAR, origin)
    row[_A.gives_up] = on_star & (staying == 0)
    row[_A.breaks_block] = (contains(game.blocked[seat], origin) & (most_of_a_kind < 2)) * (1 + on_star) / 2
    row[_A.threatened] = contains(threats.threatened[seat], origin)
    row[_A.exposes] = most_of_a_kind == 1 and _can_capture_all(threats, 1 - seat, staying, origin)
    targets = _kept(game, seat, kind, origin, threats.reach[seat, kind, origin] & threats.open[seat, kind])
    for column in range(_A.lands, _ROW):
        row[column] = _AT_A_RISK * ((targets & goals[column] != 0) + (targets & goals[column] & safe != 0))
    row[_A.returns] *= not contains(HEPTAGON, origin)


@rule
def _can_capture_all(threats: Record, side: int, kinds: int, triangle: int) -> bool:
    found = False
    for hunter in range(4):
        takes_all = contains(threats.reached[side, hunter], triangle)
        for prey in range(4):
            takes_all &= CAPTURES[hunter, prey] | (not contains(kinds, prey))
        found |= takes_all
    return found


@rule
def _write_targets(
    seat: int, first_action: int, targets: int, kept: int, goals: Array, safe: int, picked: Array, out: Array
) -> None:
    at = 0
    while targets:
        target, row = lowest(targets), out[at:]
        targets &= targets - 1
        at += _ROW
        row[_A.action] = (first_action + AS_SEEN[seat, target] + 1) / NUM_ACTIONS
        for column in range(_A.gives_up, _A.lands):
            row[column] = picked[column]
        grade = np.float32(contains(kept, target) * _AT_A_RISK * (1 + contains(safe, target)))
        for column in range(_A.lands, _ROW):
            row[column] = grade * np.float32(goals[column] >> target & 1)
        row[_A.returns] *= picked[_A.returns] > 0
