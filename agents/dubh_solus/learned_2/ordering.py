"""The order in which a search tries moves: a sum of learned scores, each looked up by a few facts about the move."""

import numpy as np

from ....core.bits import contains, lowest
from ....core.jit import Array, Record, inlined_rule, rule
from ....core.rng import branch, quick_gumbel
from ....envs.dubh_solus.board import AS_SEEN, HEPTAGON, HEPTAGON_SIZE, STAR, STAR_SIZE, TRIANGLES
from ....envs.dubh_solus.movement import FREE, landings, open_ground, steps_allowed
from ....envs.dubh_solus.prospects import hunted, posts, reach_of
from ....envs.dubh_solus.record import FARMER, NONE, PIECES_PER_KIND, SPIRIT, TURNS_TO_RETURN, mover
from ....envs.dubh_solus.turn import may_convert, next_to_return, returning_ground
from ....envs.layout import Field, Layout
from ..moves import insert_move
from .patterns import NUM_PATTERNS, find_reach, pattern

_ARRIVALS = 6  # The four kinds, and the two conversions.
_OUTLOOKS = 3 * 3 * 3 * 16  # The game's stage, the region, the danger, and four goals within reach.
SCORES = Layout(
    leaving_pattern=Field((4, NUM_PATTERNS), 1, "by kind"),
    leaving_outlook=Field((4, 3, 3, _OUTLOOKS), 1, "by kind, its number there, and the other kinds there"),
    leaving_place=Field((4, FREE, TRIANGLES), 1, "by kind and its steps"),
    arriving_pattern=Field((_ARRIVALS, 2, NUM_PATTERNS), 1, "off the star and on it"),
    arriving_outlook=Field((_ARRIVALS, 6, _OUTLOOKS), 1, "by what stands there"),
    arriving_place=Field((_ARRIVALS, FREE, TRIANGLES), 1, "by the arriving kind's steps"),
    returning=Field((1 + 4 * (TURNS_TO_RETURN + 1),), 1, "nothing comes back; that piece's kind and clock"),
)
SCORES_A_MOVE, _S = len(SCORES), SCORES.starts
_MOST_ORIGINS = 2 * PIECES_PER_KIND
_DANGER, _SPARE_DANGER, _ATTACKS, _SUPPORTS, _DEFENDS, _APPROACHES = range(6)
# Working room. It is part of a record that also has `scores` and `reach`.
ORDERING = np.dtype(
    [
        ("goals", np.int64, (4, 6)),  # By kind, the triangles where each of the above holds.
        ("patterns", np.int64, TRIANGLES),
        ("origins", np.int64, _MOST_ORIGINS),
        ("leaving", np.float64, _MOST_ORIGINS),
        ("stage", np.int64),
        ("noise", np.float64),  # The scale of Gumbel noise on scores, for exploring.
        ("key", np.uint64),
    ]
)


@rule
def likeliest_moves(game: Record, model: Record, beam: Array, width: int, _: Array) -> int:
    """Fill `beam` with the best scored moves, best first, and return their number.

    Of one kind's moves to one target it takes only that of the piece which leaves most cheaply, for variety.
    """
    side, scores, count = mover(game), model.scores, 0
    _prepare(game, side, model)
    returning, bonus = returning_ground(game, side), scores[_returning(game, side)] - scores[_S.returning]
    for kind in range(4):
        taken, converting = 0, HEPTAGON * may_convert(game, side, kind)
        for place in range(_sort_origins(game, side, kind, model)):
            origin = model.origins[place]
            targets = landings(game, side, kind, origin) & ~taken
            is_outside = origin >= HEPTAGON_SIZE
            taken |= targets if is_outside else targets & ~returning
            while targets:
                target = lowest(targets)
                targets &= targets - 1
                for convert in range(1 + contains(converting, target)):
                    first, second, third = _arriving(game, side, kind, target, convert, model)
                    value = model.leaving[place] + scores[first] + scores[second] + scores[third]
                    value += bonus * (is_outside & contains(returning, target)) + _noise(model)
                    if count < width or value > beam[count - 1].value:
                        option, count = insert_move(beam, count, width, value), min(count + 1, width)
                        option.kind, option.origin, option.target, option.convert = kind, origin, target, convert == 1
    return count


@rule
def write_places(game: Record, model: Record, option: Record, places: Array) -> None:
    """Where a move's scores lie. It must follow `likeliest_moves` on the same position."""
    side, kind, origin, target = mover(game), option.kind, option.origin, option.target
    places[0], places[1], places[2] = _leaving(game, side, kind, origin, model)
    places[3], places[4], places[5] = _arriving(game, side, kind, target, int(option.convert), model)
    returns = origin >= HEPTAGON_SIZE and contains(returning_ground(game, side), target)
    places[6] = _returning(game, side) if returns else _S.returning


@rule
def _prepare(game: Record, side: int, model: Record) -> None:
    found, left, threatened = model.reach, 2 * game.turn_limit - game.turn, 0
    find_reach(game, found)
    model.stage = (left <= 12) + (left <= 2)
    for triangle in range(TRIANGLES):
        model.patterns[triangle] = pattern(game, found, side, triangle)
    for kind in range(4):
        threatened |= found.by_any[1 - side, kind] & open_ground(game, 1 - side, kind) & game.held[side]
    for kind in range(4):
        goals = model.goals[kind]
        goals[_DANGER] = hunted(found.by_any[1 - side], kind)
        goals[_SPARE_DANGER] = hunted(found.by_spare[1 - side], kind)
        goals[_ATTACKS], goals[_SUPPORTS], goals[_APPROACHES] = posts(game, side, kind)
        goals[_DEFENDS] = reach_of(game, side, kind, threatened & STAR)


@inlined_rule
def _outlook(model: Record, kind: int, triangle: int) -> int:
    goals = model.goals[kind]
    code = 3 * model.stage + (triangle < HEPTAGON_SIZE) + (triangle < STAR_SIZE)
    code = 3 * code + (goals[_DANGER] >> triangle & 1) + (goals[_SPARE_DANGER] >> triangle & 1)
    for goal in range(_ATTACKS, _APPROACHES + 1):
        code = 2 * code + (goals[goal] >> triangle & 1)
    return code


@inlined_rule
def _leaving(game: Record, side: int, kind: int, origin: int, model: Record) -> tuple[int, int, int]:
    others = 0
    for other in range(4):
        others = max(others, game.count[side, other, origin] * (other != kind))
    company = (kind * 3 + min(game.count[side, kind, origin], 3) - 1) * 3 + min(others, 2)
    return (
        _S.leaving_pattern + kind * NUM_PATTERNS + (model.patterns[origin] if origin < STAR_SIZE else 0),
        _S.leaving_outlook + company * _OUTLOOKS + _outlook(model, kind, origin),
        _S.leaving_place + (kind * FREE + steps_allowed(game, side, kind) - 1) * TRIANGLES + AS_SEEN[side, origin],
    )


@inlined_rule
def _arriving(game: Record, side: int, kind: int, target: int, convert: int, model: Record) -> tuple[int, int, int]:
    arrival, becomes = kind + 2 * convert, kind - FARMER * convert
    own = (game.held[side] >> target & 1) + ((game.pieces[side, becomes] | game.blocked[side]) >> target & 1)
    opposing = 4 * (game.held[1 - side] >> target & 1) + (game.pieces[1 - side, SPIRIT] >> target & 1)
    occupant = own + (game.blocked[side] >> target & 1) + opposing
    steps = steps_allowed(game, side, becomes)
    return (
        _S.arriving_pattern + (2 * arrival + (target < STAR_SIZE)) * NUM_PATTERNS + model.patterns[target],
        _S.arriving_outlook + (6 * arrival + occupant) * _OUTLOOKS + _outlook(model, becomes, target),
        _S.arriving_place + (arrival * FREE + steps - 1) * TRIANGLES + AS_SEEN[side, target],
    )


@inlined_rule
def _returning(game: Record, side: int) -> int:
    place = next_to_return(game, side)[0]
    if place == NONE:
        return _S.returning
    return _S.returning + 1 + game.line[side, place] * (TURNS_TO_RETURN + 1) + game.clock[side, place]


@inlined_rule
def _sort_origins(game: Record, side: int, kind: int, model: Record) -> int:
    """Write this kind's origins and their scores, best first, and return their number."""
    unsorted, count = game.pieces[side, kind], 0
    while unsorted and count < _MOST_ORIGINS:
        origin, place = lowest(unsorted), count
        unsorted &= unsorted - 1
        first, second, third = _leaving(game, side, kind, origin, model)
        value = model.scores[first] + model.scores[second] + model.scores[third] + _noise(model)
        while place and model.leaving[place - 1] < value:
            model.origins[place], model.leaving[place] = model.origins[place - 1], model.leaving[place - 1]
            place -= 1
        model.origins[place], model.leaving[place] = origin, value
        count += 1
    return count


@inlined_rule
def _noise(model: Record) -> float:
    if not model.noise:
        return 0.0
    model.key = branch(model.key, 0)
    return model.noise * quick_gumbel(model.key)
