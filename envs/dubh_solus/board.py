"""The 49 triangles, and the tables that follow from their coordinates.

A set of triangles is an integer with one bit for each.
"""

import numpy as np

from ...core.intrinsics import copier, finder, flagger
from ...core.jit import Array, rule

TRIANGLES = 49
HEPTAGON_SIZE, STAR_SIZE = 7, 21
HEPTAGON, STAR, BOARD = ((1 << count) - 1 for count in (HEPTAGON_SIZE, STAR_SIZE, TRIANGLES))
_TOLERANCE = 1e-9


def _corners() -> Array:
    def around(radius: float, turns: float) -> Array:
        angles = np.pi / 2 + 2 * np.pi * (np.arange(7) + turns) / 7
        return radius * np.stack([np.cos(angles), np.sin(angles)], axis=1)

    # Counter-clockwise from the top. Valley i follows tip i, and the gap between two points is cut at the rim.
    tip, valley = around(0.84, 0), around(0.4, 0.5)
    rim_left = [(0, 1.1), (-1.1, 1.1), (-1.1, 0.62), (-1.1, 0.2), (-1.1, -0.3), (-1.1, -1.1), (-0.5, -1.1), (0, -1.1)]
    rim = np.array(rim_left + [(-x, y) for x, y in rim_left[-2::-1]])
    heptagon = [(np.zeros(2), valley[i - 1], valley[i]) for i in range(7)]
    points, outer = [], []
    for i in range(7):
        base, next_tip, gap = (valley[i - 1] + valley[i]) / 2, tip[(i + 1) % 7], rim[2 * i + 1]
        points += [(tip[i], valley[i - 1], base), (tip[i], base, valley[i])]
        outer += [(tip[i], rim[2 * i], gap), (valley[i], tip[i], gap)]
        outer += [(valley[i], gap, next_tip), (next_tip, gap, rim[2 * i + 2])]
    return np.array(heptagon + points + outer)


CORNERS = _corners()  # (triangle, corner, x and y)
CENTROIDS = CORNERS.mean(axis=1)
MIRROR = np.linalg.norm(CENTROIDS[:, None] * (-1, 1) - CENTROIDS, axis=2).argmin(axis=1)
"""Each triangle's mirror image. It turns Bright's numbers for the triangles into Dark's, and back."""
AS_SEEN = np.stack([np.arange(TRIANGLES), MIRROR])  # A triangle's number for each seat, and back.


def _depths(points: Array) -> Array:
    """Each point's barycentric coordinates in each triangle: all three are positive just inside it."""
    homogeneous = np.concatenate([CORNERS, np.ones((TRIANGLES, 3, 1))], axis=2)
    return np.einsum("pi,tij->ptj", np.column_stack([points, np.ones(len(points))]), np.linalg.inv(homogeneous))


def _neighbours() -> tuple[Array, Array]:
    corner_lies_on = (_depths(CORNERS.reshape(-1, 2)) > -_TOLERANCE).all(axis=2)
    shared_corners = corner_lies_on.reshape(TRIANGLES, 3, TRIANGLES).sum(axis=1)
    shared_corners = np.maximum(shared_corners, shared_corners.T) * (1 - np.eye(TRIANGLES))
    return shared_corners >= 2, shared_corners >= 1


def _lines() -> Array:
    """[origin, target, triangle]: whether the line between the two centroids enters that third triangle."""
    start = _depths(CENTROIDS)[:, None] - _TOLERANCE
    change = start.swapaxes(0, 1) - start
    # Along the line each coordinate is linear, so it is positive on one side of a single crossing.
    crossing = -start / np.where(change == 0, 1e-300, change)
    enters = np.where(change >= 0, crossing, 0).max(axis=3).clip(min=0)
    leaves = np.where(change < 0, crossing, 1).min(axis=3).clip(max=1)
    is_end = np.eye(TRIANGLES, dtype=bool)
    return (leaves > enters) & ~is_end[:, None] & ~is_end[None]


SHARES_SIDE, SHARES_POINT = _neighbours()
BETWEEN = _lines()


def count_star_triangles(pieces: Array) -> Array:
    """From one side's counts by [..., kind, triangle], how many star triangles it holds."""
    return pieces[..., :STAR_SIZE].any(axis=-2).sum(axis=-1)


def as_sets(members: Array) -> Array:
    """Booleans along the last axis as the bits of integers."""
    return (members.astype(np.int64) << np.arange(members.shape[-1])).sum(axis=-1)


# Rows with an entry for each triangle, between the true numbers and those that a seat sees.
_copy, _copy_mirrored = copier(range(TRIANGLES)), copier(MIRROR.tolist())
_flag, _flag_mirrored = flagger(range(TRIANGLES)), flagger(MIRROR.tolist())
triangles_above = finder(TRIANGLES)


@rule
def copy_as_seen(seat: int, target: Array, source: Array) -> None:
    """Copy a row by triangle into a seat's numbering, or back, since a mirror undoes itself."""
    if seat:
        _copy_mirrored(target, source)
    else:
        _copy(target, source)


@rule
def flag_as_seen(seat: int, target: Array, triangles: int) -> None:
    """Write 1 for each of these triangles, and 0 for the rest."""
    if seat:
        _flag_mirrored(target, triangles)
    else:
        _flag(target, triangles)
