"""Where a piece can go, and which hands would let it."""

import numpy as np

from ...core.intrinsics import contains, lowest
from ...core.jit import Array, Record, clear, inlined_rule, rule
from .board import BETWEEN, BOARD, HEPTAGON, SHARES_POINT, SHARES_SIDE, TRIANGLES, as_sets
from .cards import ALL_HANDS, ALLOWING, HAND_SIZE, HANDS
from .record import DARK, FARMER, GENIUS, SPIRIT, turned_count

FREE = HAND_SIZE + 1  # As a number of steps: any.
CAPTURES = np.array([(1, 1, 1, 1), (0, 1, 0, 1), (0, 0, 1, 0), (0, 0, 1, 0)], np.bool_)  # [hunter, prey]

_LINE_STEPS = (BETWEEN.sum(axis=2) + 1) * (1 - np.eye(TRIANGLES))
# [steps, origin]: the targets of a spirit's lines that are short enough
_LINES_WITHIN = as_sets(np.array([(_LINE_STEPS > 0) & (_LINE_STEPS <= n) for n in (*range(FREE), TRIANGLES)]))
# [origin, triangle]: the targets whose lines pass through that triangle
_LINES_THROUGH = as_sets(BETWEEN.swapaxes(1, 2)).copy()
# [kind, origin]
FIRST_STEP = np.array([_LINES_WITHIN[1], as_sets(SHARES_POINT), as_sets(SHARES_SIDE), as_sets(SHARES_POINT)])
# [by side or by point, which seven triangles, a subset of them]: that subset's neighbours, in one look-up
_SUBSETS = np.arange(128)[:, None] >> np.arange(7) & 1
_NEIGHBOURS = as_sets(_SUBSETS @ np.array([SHARES_SIDE, SHARES_POINT]).reshape(2, 7, 7, TRIANGLES) > 0)


@rule
def steps_for(game: Record, kind: int, cards: int) -> int:
    return FREE if cards == 0 or (kind == SPIRIT and game.spirits_ignore_cards) else cards


@rule
def steps_allowed(game: Record, side: int, kind: int) -> int:
    return steps_for(game, kind, HANDS[game.hand[side], kind])


@rule
def barriers(game: Record, side: int, kind: int) -> int:
    """The triangles that this kind cannot pass through."""
    if kind == SPIRIT:
        return game.blocks[0, SPIRIT] | game.blocks[1, SPIRIT]
    if kind == GENIUS:
        return game.blocks[1 - side, GENIUS]
    return game.blocked[0] | game.blocked[1]


@rule
def open_ground(game: Record, side: int, kind: int) -> int:
    """The triangles with no opposing block, and no opposing piece that this kind cannot capture."""
    closed = game.blocked[1 - side]
    for prey in range(4):
        if not CAPTURES[kind, prey]:
            closed |= game.pieces[1 - side, prey]
    return BOARD & ~closed


@rule
def moves_turned(game: Record, side: int, kind: int, origin: int) -> bool:
    """Dark's own piece moves first, so a turned one moves only when none is beside it."""
    return side == DARK and turned_count(game, kind, origin) == game.count[DARK, kind, origin]


@rule
def ground_for(game: Record, side: int, kind: int, origin: int) -> int:
    """Where this piece may land, if it can get there."""
    ground = open_ground(game, side, kind) & ~(1 << origin)
    if moves_turned(game, side, kind, origin):
        ground &= ~(HEPTAGON & (game.held[0] | game.held[1]))
    return ground


@inlined_rule
def _along_lines(origin: int, barred: int, steps: int) -> int:
    reached = _LINES_WITHIN[steps, origin]
    while barred:
        reached &= ~_LINES_THROUGH[origin, lowest(barred)]
        barred &= barred - 1
    return reached


@rule
def reach(kind: int, origins: int, barred: int, steps: int) -> int:
    """The triangles that pieces on `origins` can get to in so many steps, whatever stands there."""
    reached = 0
    if kind == SPIRIT:
        while origins:
            reached |= _along_lines(lowest(origins), barred, steps)
            origins &= origins - 1
        return reached
    return _walk(kind, _neighbours(kind, origins), barred, steps)


@inlined_rule
def reach_from(kind: int, origin: int, barred: int, steps: int) -> int:
    """As `reach`, for one piece."""
    return (
        _along_lines(origin, barred, steps) if kind == SPIRIT else _walk(kind, FIRST_STEP[kind, origin], barred, steps)
    )


@inlined_rule
def reach_of_each(kind: int, origins: int, barred: int, steps: int, out: Array) -> None:
    """Write, by origin, the other triangles that each of these pieces can get to."""
    last = 0
    while origins:
        origin = lowest(origins)
        origins &= origins - 1
        # Free pieces that can walk to each other reach the same triangles.
        is_connected = steps == FREE and kind != SPIRIT and contains(last & ~barred, origin)
        reached = last if is_connected else reach_from(kind, origin, barred, steps)
        out[origin], last = reached & ~(1 << origin), last if contains(barred, origin) else reached


@inlined_rule
def reach_by_steps(kind: int, origins: int, barred: int, most: int, out: Array) -> None:
    """Write `reach` for each number of steps from 1 to `most`, at about the cost of the last."""
    if kind == SPIRIT:
        clear(out)
        while origins:
            unbarred = _along_lines(lowest(origins), barred, FREE)
            for steps in range(1, FREE + 1):
                out[steps] |= unbarred & _LINES_WITHIN[steps, lowest(origins)]
            origins &= origins - 1
        return
    reached, frontier = 0, origins
    for steps in range(1, min(most, HAND_SIZE) + 1):
        arrived = _neighbours(kind, frontier)
        out[steps], reached, frontier = reached | arrived, reached | arrived, arrived & ~reached & ~barred
    if most == FREE:
        while frontier and reached != BOARD:
            arrived = _neighbours(kind, frontier)
            reached, frontier = reached | arrived, arrived & ~reached & ~barred
        out[FREE] = reached


@inlined_rule
def _neighbours(kind: int, triangles: int) -> int:
    """Where one step of a genius, a farmer or a sailor leads from these triangles."""
    by_point, found = 0 if kind == FARMER else 1, 0
    for group in range(7):
        found |= _NEIGHBOURS[by_point, group, triangles >> 7 * group & 127]
    return found


@inlined_rule
def _walk(kind: int, first_step: int, barred: int, steps: int) -> int:
    reached, frontier, taken = first_step, first_step & ~barred, 1
    while (taken < steps or steps == FREE) and frontier and reached != BOARD:
        arrived = _neighbours(kind, frontier)
        reached, frontier, taken = reached | arrived, arrived & ~reached & ~barred, taken + 1
    return reached


@rule
def landings_within(game: Record, side: int, kind: int, origin: int, steps: int) -> int:
    return reach_from(kind, origin, barriers(game, side, kind), steps) & ground_for(game, side, kind, origin)


@rule
def landings(game: Record, side: int, kind: int, origin: int) -> int:
    return landings_within(game, side, kind, origin, steps_allowed(game, side, kind))


@rule
def movable(game: Record, side: int, kind: int) -> int:
    """The triangles from which a piece of this kind can move."""
    found, unchecked = game.pieces[side, kind], game.pieces[side, kind]
    easy_ground = open_ground(game, side, kind) & ~(HEPTAGON if game.turned_at[kind] else 0)
    while unchecked:
        origin = lowest(unchecked)
        unchecked &= unchecked - 1
        if not FIRST_STEP[kind, origin] & easy_ground and not landings(game, side, kind, origin):
            found &= ~(1 << origin)
    return found


@rule
def hands_that_reach(game: Record, side: int, kind: int, origin: int, targets: int) -> int:
    """The hands with which this piece could land on one of `targets`."""
    targets &= ground_for(game, side, kind, origin)
    if FIRST_STEP[kind, origin] & targets:
        return ALL_HANDS
    barred = barriers(game, side, kind)
    for steps in range(2, FREE + 1):
        if reach_from(kind, origin, barred, steps) & targets:
            return ALL_HANDS if kind == SPIRIT and game.spirits_ignore_cards else ALLOWING[kind, steps]
    return 0
