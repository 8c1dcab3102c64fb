"""Triangles' patterns, and the order in which a search tries moves: a sum of learned scores, looked up by such facts.

A pattern is a number for what stands on a triangle and who can get there, when both hands are known. Captures and
recaptures follow from it, wherever the triangle lies, so all triangles share its weights.
"""

import numpy as np

from ...core.intrinsics import contains, members_of
from ...core.jit import Array, Record, inlined_rule, rule
from ...core.rng import branch, quick_gumbel
from ...envs.dubh_solus.board import AS_SEEN, HEPTAGON, HEPTAGON_SIZE, STAR, STAR_SIZE, TRIANGLES
from ...envs.dubh_solus.features.prospects import are_two_spare, hunted, posts, reach_of, spare
from ...envs.dubh_solus.movement import FREE, barriers, landings, open_ground, reach, reach_from, steps_allowed
from ...envs.dubh_solus.record import FARMER, GENIUS, NONE, PIECES_PER_KIND, SAILOR, SPIRIT, TURNS_TO_RETURN, mover
from ...envs.dubh_solus.turn import may_convert, next_to_return, returning_ground
from ...envs.layout import Field, Layout
from .moves import insert_move

# Sets of triangles, by side and kind. A spare piece can leave at no cost on the star.
_REACH = np.dtype(
    [
        ("by_any", np.int64, (2, 4)),
        ("by_spare", np.int64, (2, 4)),
        ("by_two_spare_spirits", np.int64, 2),
        ("genius_ground", np.int64, 2),
        ("by_minor", np.int64, 2),  # Where a spare farmer or sailor can take the triangle, or make a block on it.
    ]
)
_SIDE_CODES = 4 * 3 * 2  # Spirits, geniuses, and the minor kinds.
_MIXED, _LONE_CLASSES = 4, 5  # A lone piece's class is its kind.
# [set of kinds]: that class, counted from 1. An empty triangle has 0.
_CLASSES = np.array(
    [0] + [1 + (kinds.bit_length() - 1 if kinds.bit_count() == 1 else _MIXED) for kinds in range(1, 16)]
)
BLOCK = (1 + 2 * _LONE_CLASSES) * _SIDE_CODES**2  # No reach matters there.
NUM_PATTERNS = BLOCK + 1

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
# Part of the compiled critic. All but the scores is working room.
ORDERING = np.dtype(
    [
        ("reach", _REACH),
        ("goals", np.int64, (4, 6)),  # By kind, the triangles where each of the above holds.
        ("patterns", np.int64, TRIANGLES),
        ("origins", np.int64, _MOST_ORIGINS),
        ("leaving", np.float64, _MOST_ORIGINS),
        ("stage", np.int64),
        ("noise", np.float64),  # The scale of Gumbel noise on scores, for exploring.
        ("key", np.uint64),
        ("scores", np.float32, SCORES.size),
    ]
)


@rule
def find_reach(game: Record, found: Record) -> None:
    for side in range(2):
        _find_spirits_reach(game, side, found)
        minor = 0
        for kind in range(GENIUS, 4):
            barred, steps, free = barriers(game, side, kind), steps_allowed(game, side, kind), spare(game, side, kind)
            by_spare, rest = reach(kind, free, barred, steps), game.pieces[side, kind] & ~free
            found.by_spare[side, kind] = by_spare
            found.by_any[side, kind] = by_spare | reach(kind, rest, barred, steps) if rest else by_spare
        for kind in (FARMER, SAILOR):
            minor |= found.by_spare[side, kind] & (~game.held[side] | game.pieces[side, kind])
        found.by_minor[side] = minor & open_ground(game, side, FARMER)
        found.genius_ground[side] = open_ground(game, side, GENIUS)


@inlined_rule
def _find_spirits_reach(game: Record, side: int, found: Record) -> None:
    barred, steps, free = barriers(game, side, SPIRIT), steps_allowed(game, side, SPIRIT), spare(game, side, SPIRIT)
    by_any = once = twice = 0
    for origin in members_of(game.pieces[side, SPIRIT]):
        targets = reach_from(SPIRIT, origin, barred, steps)
        by_any |= targets
        targets *= contains(free, origin)
        twice |= targets if are_two_spare(game, side, SPIRIT, origin) else targets & once
        once |= targets
    found.by_any[side, SPIRIT], found.by_spare[side, SPIRIT], found.by_two_spare_spirits[side] = by_any, once, twice


@inlined_rule
def pattern(game: Record, found: Record, side: int, triangle: int) -> int:
    """Return a triangle's pattern, from the point of view of `side`."""
    if contains(game.blocked[0] | game.blocked[1], triangle):
        return BLOCK
    is_opposing = game.held[1 - side] >> triangle & 1
    kinds = 0
    for kind in range(4):
        kinds |= (game.pieces[side ^ is_opposing, kind] >> triangle & 1) << kind
    occupant = _CLASSES[kinds] + is_opposing * _LONE_CLASSES
    return (occupant * _SIDE_CODES + _code(found, side, triangle)) * _SIDE_CODES + _code(found, 1 - side, triangle)


@inlined_rule
def _code(found: Record, side: int, triangle: int) -> int:
    spirits = (found.by_any[side, SPIRIT] >> triangle & 1) + (found.by_spare[side, SPIRIT] >> triangle & 1)
    spirits += found.by_two_spare_spirits[side] >> triangle & 1
    geniuses = (found.by_any[side, GENIUS] >> triangle & 1) + (found.by_spare[side, GENIUS] >> triangle & 1)
    geniuses *= found.genius_ground[side] >> triangle & 1
    return (spirits * 3 + geniuses) * 2 + (found.by_minor[side] >> triangle & 1)


@rule
def likeliest_moves(critic: Record, game: Record, beam: Array, width: int, _: Array) -> int:
    """Fill `beam` with the best scored moves, best first, and return their number.

    Of one kind's moves to one target it takes only that of the piece which leaves most cheaply, for variety.
    """
    side, scores, count = mover(game), critic.scores, 0
    _prepare(game, side, critic)
    returning, bonus = returning_ground(game, side), scores[_returning(game, side)] - scores[_S.returning]
    for kind in range(4):
        taken, converting = 0, HEPTAGON * may_convert(game, side, kind)
        for place in range(_sort_origins(game, side, kind, critic)):
            origin = critic.origins[place]
            targets = landings(game, side, kind, origin) & ~taken
            is_outside = origin >= HEPTAGON_SIZE
            taken |= targets if is_outside else targets & ~returning
            for target in members_of(targets):
                for convert in range(1 + contains(converting, target)):
                    first, second, third = _arriving(game, side, kind, target, convert, critic)
                    value = critic.leaving[place] + scores[first] + scores[second] + scores[third]
                    value += bonus * (is_outside & contains(returning, target)) + _noise(critic)
                    if count < width or value > beam[count - 1].value:
                        option, count = insert_move(beam, count, width, value), min(count + 1, width)
                        option.kind, option.origin, option.target, option.convert = kind, origin, target, convert == 1
    return count


@rule
def write_places(critic: Record, game: Record, option: Record, places: Array) -> None:
    """Write the indices of a move's scores. It must follow `likeliest_moves` on the same position."""
    side, kind, origin, target = mover(game), option.kind, option.origin, option.target
    places[0], places[1], places[2] = _leaving(game, side, kind, origin, critic)
    places[3], places[4], places[5] = _arriving(game, side, kind, target, int(option.convert), critic)
    returns = origin >= HEPTAGON_SIZE and contains(returning_ground(game, side), target)
    places[6] = _returning(game, side) if returns else _S.returning


@rule
def _prepare(game: Record, side: int, critic: Record) -> None:
    found, left, threatened = critic.reach, 2 * game.turn_limit - game.turn, 0
    find_reach(game, found)
    critic.stage = (left <= 12) + (left <= 2)
    for triangle in range(TRIANGLES):
        critic.patterns[triangle] = pattern(game, found, side, triangle)
    for kind in range(4):
        threatened |= found.by_any[1 - side, kind] & open_ground(game, 1 - side, kind) & game.held[side]
    for kind in range(4):
        goals = critic.goals[kind]
        goals[_DANGER] = hunted(found.by_any[1 - side], kind)
        goals[_SPARE_DANGER] = hunted(found.by_spare[1 - side], kind)
        goals[_ATTACKS], goals[_SUPPORTS], goals[_APPROACHES] = posts(game, side, kind)
        goals[_DEFENDS] = reach_of(game, side, kind, threatened & STAR)


@inlined_rule
def _outlook(critic: Record, kind: int, triangle: int) -> int:
    goals = critic.goals[kind]
    code = 3 * critic.stage + (triangle < HEPTAGON_SIZE) + (triangle < STAR_SIZE)
    code = 3 * code + (goals[_DANGER] >> triangle & 1) + (goals[_SPARE_DANGER] >> triangle & 1)
    for goal in range(_ATTACKS, _APPROACHES + 1):
        code = 2 * code + (goals[goal] >> triangle & 1)
    return code


@inlined_rule
def _leaving(game: Record, side: int, kind: int, origin: int, critic: Record) -> tuple[int, int, int]:
    others = 0
    for other in range(4):
        others = max(others, game.count[side, other, origin] * (other != kind))
    company = (kind * 3 + min(game.count[side, kind, origin], 3) - 1) * 3 + min(others, 2)
    return (
        _S.leaving_pattern + kind * NUM_PATTERNS + (critic.patterns[origin] if origin < STAR_SIZE else 0),
        _S.leaving_outlook + company * _OUTLOOKS + _outlook(critic, kind, origin),
        _S.leaving_place + (kind * FREE + steps_allowed(game, side, kind) - 1) * TRIANGLES + AS_SEEN[side, origin],
    )


@inlined_rule
def _arriving(game: Record, side: int, kind: int, target: int, convert: int, critic: Record) -> tuple[int, int, int]:
    arrival, becomes = kind + 2 * convert, kind - FARMER * convert
    own = (game.held[side] >> target & 1) + ((game.pieces[side, becomes] | game.blocked[side]) >> target & 1)
    opposing = 4 * (game.held[1 - side] >> target & 1) + (game.pieces[1 - side, SPIRIT] >> target & 1)
    occupant = own + (game.blocked[side] >> target & 1) + opposing
    steps = steps_allowed(game, side, becomes)
    return (
        _S.arriving_pattern + (2 * arrival + (target < STAR_SIZE)) * NUM_PATTERNS + critic.patterns[target],
        _S.arriving_outlook + (6 * arrival + occupant) * _OUTLOOKS + _outlook(critic, becomes, target),
        _S.arriving_place + (arrival * FREE + steps - 1) * TRIANGLES + AS_SEEN[side, target],
    )


@inlined_rule
def _returning(game: Record, side: int) -> int:
    place = next_to_return(game, side)[0]
    if place == NONE:
        return _S.returning
    return _S.returning + 1 + game.line[side, place] * (TURNS_TO_RETURN + 1) + game.clock[side, place]


@inlined_rule
def _sort_origins(game: Record, side: int, kind: int, critic: Record) -> int:
    """Write this kind's origins and their scores, best first, and return their number."""
    count = 0
    for origin in members_of(game.pieces[side, kind]):
        if count == _MOST_ORIGINS:  # Only a made-up position has more.
            break
        first, second, third = _leaving(game, side, kind, origin, critic)
        value, place = critic.scores[first] + critic.scores[second] + critic.scores[third] + _noise(critic), count
        while place and critic.leaving[place - 1] < value:
            critic.origins[place], critic.leaving[place] = critic.origins[place - 1], critic.leaving[place - 1]
            place -= 1
        critic.origins[place], critic.leaving[place] = origin, value
        count += 1
    return count


@inlined_rule
def _noise(critic: Record) -> float:
    if not critic.noise:
        return 0.0
    critic.key = branch(critic.key, 0)
    return critic.noise * quick_gumbel(critic.key)
