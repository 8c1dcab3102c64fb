"""What a move from or to each triangle would do, and how far it is from opposing pieces: the table of feature set 3.

A column of ranges holds the share of the six limits on steps (1 to 5, and free) under which something is possible.
It does not depend on the opposing hand, so a network can weigh it by a belief of its own. Other columns that depend
on that hand are worked out for the likeliest.
"""

import numpy as np

from ...core.bits import lowest
from ...core.jit import Array, Record, clear, inlined_rule, rule
from ..layout import Field, Layout
from .board import AS_SEEN, HEPTAGON, STAR
from .movement import FREE, barriers, open_ground, reach, reach_by_steps, reach_from, steps_allowed
from .prospects import are_two_spare, posts, reach_of, spare
from .record import FARMER, GENIUS, NONE, SAILOR, SPIRIT
from .turn import returning_ground

MOVE_PLANES = Layout(
    region=Field((2,), 1, "on the heptagon; on the star"),
    own=Field((4, 3), 1, "at least one, two and three own pieces of each kind stand here"),
    opposing=Field((4,), 1, "an opposing piece of each kind stands here"),
    opposing_blocks=Field((2,), 1, "an opposing block of spirits stands here; one of geniuses"),
    held=Field((2,), 1, "each side holds it"),
    blocked=Field((2,), 1, "each side has a block here"),
    turned=Field((), 1, "a turned piece stands here"),
    spare=Field((4,), 1, "an own piece of each kind can leave here at no cost on the star"),
    opposing_spare=Field((), 1, "an opposing piece can"),
    last_move=Field((2,), 1, "the last move began here; it ended here"),
    returns=Field((), 1, "a landing here from outside would bring a waiting piece back"),
    reach=Field((4,), 1, "an own piece of each kind can get here"),
    double_reach=Field((4,), 1, "two can"),
    spare_reach=Field((4,), 1, "a spare one can land here"),
    attacks=Field((4,), 1, "from here an own piece of each kind could capture on the star"),
    supports=Field((4,), 1, "it could make a block on the star"),
    approaches=Field((4,), 1, "it could take an empty star triangle"),
    defends=Field((2,), 1, "a spirit or a genius could get to a threatened own star triangle"),
    attacks_undefended=Field((2,), 1, "it could capture on the star where no opposing spirit can get"),
    forks=Field((), 1, "a spirit could capture on two star triangles"),
    shields=Field((2,), 1, "a new block of spirits here would bar a capture on the star: an opposing one; an own one"),
    sole_defender=Field((), 1, "the spirit here is the only one that can get to a threatened own star triangle"),
    opposing_range=Field((4,), 1, "range: an opposing piece of each kind can get here"),
    opposing_spare_range=Field((4,), 1, "range: a spare one can"),
    opposing_double_range=Field((), 1, "range: two spare opposing spirits can"),
    attacker_range=Field((2,), 1, "range: the opposing spirit or genius here can capture on the star"),
)
"""The `Layout` of a triangle's row, in the field `triangles` of feature set 3."""
RANGES = slice(MOVE_PLANES.starts.opposing_range, MOVE_PLANES.size)
KINDS_OF_RANGES = (*range(4), *range(4), SPIRIT, SPIRIT, GENIUS)
_P, _COLUMNS = MOVE_PLANES.starts, MOVE_PLANES.size
# Sets of triangles, by a limit on steps.
BY_STEPS = np.dtype([(name, np.int64, FREE + 1) for name in ("reached", "once", "twice")])


@rule
def write_planes(game: Record, seat: int, threats: Record, room: Record, out: Array) -> None:
    """Write [triangle as this seat sees it, column] to `out`, which starts as zeros."""
    _write_position(game, seat, out)
    for kind in range(4):
        _write_prospects(game, seat, kind, threats, out)
        _write_ranges(game, seat, kind, room, out)
    _write_double_range(game, seat, room, out)
    _write_spirits_tactics(game, seat, threats, out)


@rule
def _mark(out: Array, seat: int, column: int, triangles: int, value: float) -> None:
    while triangles:
        out[AS_SEEN[seat, lowest(triangles)] * _COLUMNS + column] = value
        triangles &= triangles - 1


@rule
def _write_position(game: Record, seat: int, out: Array) -> None:
    _mark(out, seat, _P.region, HEPTAGON, 1.0)
    _mark(out, seat, _P.region + 1, STAR, 1.0)
    _mark(out, seat, _P.turned, game.turned_at[FARMER] | game.turned_at[SAILOR], 1.0)
    _mark(out, seat, _P.returns, returning_ground(game, seat), 1.0)
    for place in range(2):
        _mark(out, seat, _P.held + place, game.held[seat ^ place], 1.0)
        _mark(out, seat, _P.blocked + place, game.blocked[seat ^ place], 1.0)
    for kind in (SPIRIT, GENIUS):
        _mark(out, seat, _P.opposing_blocks + kind, game.blocks[1 - seat, kind], 1.0)
    for kind in range(4):
        _mark(out, seat, _P.opposing + kind, game.pieces[1 - seat, kind], 1.0)
        _mark(out, seat, _P.spare + kind, spare(game, seat, kind), 1.0)
        _mark(out, seat, _P.opposing_spare, spare(game, 1 - seat, kind), 1.0)
        unwritten = game.pieces[seat, kind]
        while unwritten:
            for more in range(min(game.count[seat, kind, lowest(unwritten)], 3)):
                _mark(out, seat, _P.own + 3 * kind + more, unwritten & -unwritten, 1.0)
            unwritten &= unwritten - 1
    if min(game.last_origin, game.last_target) != NONE:
        _mark(out, seat, _P.last_move, 1 << game.last_origin, 1.0)
        _mark(out, seat, _P.last_move + 1, 1 << game.last_target, 1.0)


@rule
def _write_prospects(game: Record, seat: int, kind: int, threats: Record, out: Array) -> None:
    _mark(out, seat, _P.reach + kind, threats.reached[seat, kind], 1.0)
    _mark(out, seat, _P.double_reach + kind, threats.reached_twice[seat, kind], 1.0)
    _mark(out, seat, _P.spare_reach + kind, threats.spare_landings[seat, kind], 1.0)
    attacks, supports, approaches = posts(game, seat, kind)
    _mark(out, seat, _P.attacks + kind, attacks, 1.0)
    _mark(out, seat, _P.supports + kind, supports, 1.0)
    _mark(out, seat, _P.approaches + kind, approaches, 1.0)
    if kind < FARMER:
        undefended = game.held[1 - seat] & threats.open[seat, kind] & STAR & ~threats.reached[1 - seat, SPIRIT]
        _mark(out, seat, _P.defends + kind, reach_of(game, seat, kind, threats.threatened[seat] & STAR), 1.0)
        _mark(out, seat, _P.attacks_undefended + kind, reach_of(game, seat, kind, undefended), 1.0)


@rule
def _write_spirits_tactics(game: Record, seat: int, threats: Record, out: Array) -> None:
    barred, steps = barriers(game, seat, SPIRIT), steps_allowed(game, seat, SPIRIT)
    prey, attacking = game.held[1 - seat] & threats.open[seat, SPIRIT] & STAR, 0
    while prey:
        origins = reach_from(SPIRIT, lowest(prey), barred, steps)
        prey &= prey - 1
        _mark(out, seat, _P.forks, attacking & origins, 1.0)
        attacking |= origins
    unchecked, thinly_defended = game.pieces[seat, SPIRIT], STAR & ~threats.reached_twice[seat, SPIRIT]
    while unchecked:
        origin = lowest(unchecked)
        unchecked &= unchecked - 1
        if threats.reach[seat, SPIRIT, origin] & threats.threatened[seat] & thinly_defended:
            _mark(out, seat, _P.sole_defender, 1 << origin, 1.0)
        if game.count[seat, SPIRIT, origin] == 1:
            for place in range(2):
                _mark(
                    out, seat, _P.shields + place, _bars_capture(game, seat ^ place ^ 1, origin, threats) << origin, 1.0
                )


@inlined_rule
def _bars_capture(game: Record, side: int, triangle: int, threats: Record) -> bool:
    prey = threats.reached[side, SPIRIT] & threats.open[side, SPIRIT] & game.held[1 - side] & STAR
    barred = barriers(game, side, SPIRIT) | 1 << triangle
    return (
        prey != 0 and prey & ~reach(SPIRIT, game.pieces[side, SPIRIT], barred, steps_allowed(game, side, SPIRIT)) != 0
    )


@rule
def _write_ranges(game: Record, seat: int, kind: int, room: Record, out: Array) -> None:
    side = 1 - seat
    barred, reached = barriers(game, side, kind), room.reached
    reach_by_steps(kind, game.pieces[side, kind], barred, FREE, reached)
    _mark_range(game, seat, kind, _P.opposing_range + kind, reached, -1, out)
    reach_by_steps(kind, spare(game, side, kind), barred, FREE, reached)
    _mark_range(game, seat, kind, _P.opposing_spare_range + kind, reached, -1, out)
    if kind < FARMER:
        reach_by_steps(kind, game.held[seat] & open_ground(game, side, kind) & STAR, barred, FREE, reached)
        _mark_range(game, seat, kind, _P.attacker_range + kind, reached, game.pieces[side, kind], out)


@rule
def _write_double_range(game: Record, seat: int, room: Record, out: Array) -> None:
    side = 1 - seat
    origins = spare(game, side, SPIRIT)
    clear(room.once)
    clear(room.twice)
    while origins:
        origin = lowest(origins)
        origins &= origins - 1
        reach_by_steps(SPIRIT, 1 << origin, barriers(game, side, SPIRIT), FREE, room.reached)
        are_two = are_two_spare(game, side, SPIRIT, origin)
        for steps in range(1, FREE + 1):
            room.twice[steps] |= room.reached[steps] if are_two else room.reached[steps] & room.once[steps]
            room.once[steps] |= room.reached[steps]
    _mark_range(game, seat, SPIRIT, _P.opposing_double_range, room.twice, -1, out)


@rule
def _mark_range(game: Record, seat: int, kind: int, column: int, reached: Array, among: int, out: Array) -> None:
    for steps in range(1, FREE + 1):
        newly = reached[FREE if kind == SPIRIT and game.spirits_ignore_cards else steps] & among
        _mark(out, seat, column, newly, (FREE + 1 - steps) / FREE)
        among &= ~newly
