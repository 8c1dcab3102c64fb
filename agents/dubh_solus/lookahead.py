"""Alpha-beta over a beam of promising moves, in a position where both hands are taken as known.

An evaluator is a record that says what positions are worth and which moves to try. Kernels choose the rules for it by
its dtype. The heuristic one is here, and the learned ones are the critics.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import from_dtype
from numba.extending import overload, register_jitable

from ...core.intrinsics import contains, members_of, size
from ...core.jit import Array, Function, Record, rule
from ...envs.dubh_solus.board import HEPTAGON, HEPTAGON_SIZE, STAR, TRIANGLES
from ...envs.dubh_solus.features.prospects import hunted, reach_of_kinds
from ...envs.dubh_solus.movement import FIRST_STEP, landings, open_ground
from ...envs.dubh_solus.record import BRIGHT, DARK, FARMER, PIECES_PER_SIDE, RECORD, mover, star_held
from ...envs.dubh_solus.turn import isolated, move, pass_turn
from .moves import MOVE, insert_move

MAX_DEPTH, MAX_BEAM = 8, 16
WIN = 100.0
# What a searcher values, for and against itself alike, except `snare`, which only Dark can have.
HEURISTIC_WEIGHTS = np.dtype([(name, np.float64) for name in ("star", "block", "piece", "snare")])
# One level of the search, kept in an array because kernels cannot recurse from the disk cache.
LEVEL = np.dtype(
    [("alpha", np.float64), ("beta", np.float64), ("best", np.float64), ("next", np.int64), ("count", np.int64)]
)
_LAST_TURNS = 4
Workspace = tuple[Array, Array, Array, Array]


@register_jitable
def new_workspace() -> Workspace:
    """Allocate room for `look_ahead`: its games, levels, beams and gains."""
    beams = np.zeros((MAX_DEPTH + 1, MAX_BEAM), MOVE)
    return np.zeros(MAX_DEPTH + 1, RECORD), np.zeros(MAX_DEPTH, LEVEL), beams, np.zeros(TRIANGLES)


def implements(declared: Callable[..., Any], evaluator: np.dtype[Any]) -> Callable[[Function], Function]:
    """Make a rule the one that kernels run for `declared`, where its first argument has this dtype."""

    def register(function: Function) -> Function:
        overloading = overload(declared, jit_options={"_nrt": False, "error_model": "numpy"}, strict=False)
        overloading(lambda *types: function if types[0] == from_dtype(evaluator) else None)
        return function

    return register


def leaf_value(evaluator: Record, game: Record, side: int) -> float:
    """Return the position's value for `side`."""
    raise NotImplementedError


def fill_beam(evaluator: Record, game: Record, beam: Array, width: int, gains: Array) -> int:
    """Write the moves that look best without being played, best first, and return their number."""
    raise NotImplementedError


@implements(leaf_value, HEURISTIC_WEIGHTS)
def _heuristic_value(weights: Record, game: Record, side: int) -> float:
    if game.over:
        return WIN * game.outcome[side] + star_held(game, side) - star_held(game, 1 - side)
    value = _assets(game, side, weights) - _assets(game, 1 - side, weights)
    if weights.snare and not game.glas:
        value += weights.snare * _snares(game) * (1 if side == DARK else -1)
    return value


@rule
def _assets(game: Record, side: int, weights: Record) -> float:
    """Value a side's material. Pieces and blocks are only means to the star, so they count for less near the end."""
    pieces = PIECES_PER_SIDE - game.waiting[side]
    for kind in range(4):
        pieces -= game.lost[side, kind]
    time_left = min((2 * game.turn_limit - game.turn) / (2 * _LAST_TURNS), 1.0)
    lasting = weights.block * size(game.blocked[side] & STAR) + weights.piece * pieces
    return weights.star * star_held(game, side) + time_left * lasting


@rule
def _snares(game: Record) -> float:
    """Count one for each turned piece, and less for a lone Bright farmer or sailor the more ways out it has."""
    total = 0.0
    for kind in range(FARMER, 4):
        total += size(game.turned_at[kind])
        ground = open_ground(game, BRIGHT, kind)
        for lone in members_of(isolated(game, kind)):
            exits = FIRST_STEP[kind, lone]
            if exits & ~ground:
                total += 0.5 ** (1 + size(exits & ground))
    return total


@rule
def _cost_of_leaving(game: Record, side: int, kind: int, origin: int, exposed: int, weights: Record) -> float:
    others = other_blocks = 0
    for other in range(4):
        if other != kind:
            others |= game.pieces[side, other]
            other_blocks |= game.blocks[side, other]
    count, on_star = game.count[side, kind, origin], contains(STAR, origin)
    if count == 2 and not contains(other_blocks, origin):
        return weights.block + weights.star / 4 if on_star else weights.piece / 8
    if count == 1 and not contains(others, origin):
        return on_star * weights.star - contains(exposed, origin) * (weights.piece + on_star * weights.star) / 2
    return 0.0


@rule
def _gain_of_arriving(game: Record, side: int, kind: int, target: int, exposed: int, weights: Record) -> float:
    on_star, in_danger = contains(STAR, target), contains(exposed, target)
    at_stake = weights.piece + on_star * weights.star
    if contains(game.held[side], target):
        if contains(game.pieces[side, kind] & ~game.blocked[side], target):
            return on_star * weights.block + in_danger * at_stake / 2
        return 0.0
    gain = on_star * weights.star + contains(game.held[1 - side], target) * at_stake
    return gain - in_danger * at_stake * 0.75


@implements(fill_beam, HEURISTIC_WEIGHTS)
def promising_moves(weights: Record, game: Record, beam: Array, width: int, gains: Array) -> int:
    side, count = mover(game), 0
    opposing_reach = reach_of_kinds(game, 1 - side)
    worthwhile = STAR | game.held[1 - side]
    for kind in range(4):
        scored, exposed = 0, hunted(opposing_reach, kind)
        for origin in members_of(game.pieces[side, kind]):
            cost = _cost_of_leaving(game, side, kind, origin, exposed, weights)
            targets = landings(game, side, kind, origin)
            # One quiet move for each piece stands for all of them.
            quiet = targets & ~worthwhile & ~exposed or targets & ~worthwhile
            targets = targets & worthwhile | quiet & -quiet
            returning = HEPTAGON & ~game.held[1 - side] if game.waiting[side] and origin >= HEPTAGON_SIZE else 0
            for target in members_of(targets):
                if not contains(scored, target):
                    gains[target] = _gain_of_arriving(game, side, kind, target, exposed, weights)
                    scored |= 1 << target
                value = gains[target] - cost + contains(returning, target) * weights.piece
                if count < width or value > beam[count - 1].value:
                    count = _admit(beam, count, width, kind, origin, target, value)
    return count


@rule
def _admit(beam: Array, count: int, width: int, kind: int, origin: int, target: int, value: float) -> int:
    """Insert a move in order. Of one kind's moves to one target only the best is kept, for variety."""
    place = min(count, width - 1)
    for rival in range(count):
        if beam[rival].target == target and beam[rival].kind == kind:
            if beam[rival].value >= value:
                return count
            place = rival
    option = insert_move(beam, place, width, value)
    option.kind, option.origin, option.target = kind, origin, target
    return max(count, place + 1)


@rule
def _enter(level: Record, count: int, alpha: float, beta: float) -> None:
    level.alpha, level.beta, level.best, level.next, level.count = alpha, beta, -np.inf, 0, count


@rule
def look_ahead(evaluator: Record, depth: int, width: int, space: Workspace) -> tuple[float, int]:
    """Search the workspace's first game `depth` turns deep. Return its value for the side to move, and the nodes."""
    games, levels, beams, gains = space
    if depth == 0 or games[0].over:
        return leaf_value(evaluator, games[0], mover(games[0])), 1
    ply, nodes = 0, 1
    _enter(levels[0], fill_beam(evaluator, games[0], beams[0], width, gains), -np.inf, np.inf)
    while True:
        level = levels[ply]
        if level.next >= max(level.count, 1) or level.best >= level.beta:
            if ply == 0:
                return level.best, nodes
            ply -= 1
            levels[ply].best = max(levels[ply].best, -level.best)
            continue
        games[ply + 1] = games[ply]
        child, option = games[ply + 1], beams[ply, level.next]
        if level.count:
            move(child, option.kind, option.origin, option.target, option.convert)
        else:
            pass_turn(child)
        level.next += 1
        nodes += 1
        if ply + 1 == depth or child.over:
            level.best = max(level.best, leaf_value(evaluator, child, mover(games[ply])))
        else:
            ply += 1
            # The last side to move has no reply to fear, so a few moves are enough to find its best.
            count = fill_beam(evaluator, child, beams[ply], min(width, 3) if ply + 1 == depth else width, gains)
            _enter(levels[ply], count, -level.beta, -max(level.alpha, level.best))


@rule
def try_move(
    evaluator: Record, game: Record, option: Record, depth: int, width: int, space: Workspace
) -> tuple[float, int]:
    """Return a move's value for its side after `depth` turns, counting this one, and the nodes that this took."""
    space[0][0] = game
    move(space[0][0], option.kind, option.origin, option.target, option.convert)
    value, nodes = look_ahead(evaluator, depth - 1, width, space)
    return -value, nodes
