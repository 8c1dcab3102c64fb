"""Dubh Solus's board. Bright's homes are on the left in every view; only the triangles' numbers follow the viewer."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from ....core.graphics.scene import Box, Circle, Paint, Point, Polygon, Scene, Shape, Tagged, Text, line
from ....core.graphics.style import ALERT, HEADER, HEIGHT, INK, PAPER, WHITE, WIDTH
from ....core.jit import Array
from ..board import AS_SEEN, CORNERS, HEPTAGON_SIZE, STAR_SIZE, TRIANGLES
from ..record import BRIGHT, DARK, FARMER, KINDS, SIDES
from .packing import Triangle
from .pieces import piece, silhouette

SIZE = 768
LEFT, TOP = (WIDTH - SIZE) / 2, HEADER
HELD = ("#ffd45e", "#a5aad2")  # A star triangle, by the side that holds it.
_HATCHING = ("#a8862f", "#737899")
_HEPTAGON, _POINT, _OUTER, _EDGE, _NUMBER = "#fffdf5", "#f7eed2", "#d0d8dc", "#80878e", "#474d58"
_LARGEST_PIECE = 22

_TRIANGLES = [
    Triangle.of(corners * (1, -1) * SIZE / np.ptp(CORNERS) + (LEFT + SIZE / 2, TOP + SIZE / 2)) for corners in CORNERS
]


class _Group(NamedTuple):
    """The pieces of one kind on one triangle. Turned ones stand apart from Dark's own."""

    side: int
    kind: int
    number: int
    turned: bool
    centre: Point = (0, 0)
    radius: float = 0


def board(seen: dict[str, Array], number_size: float) -> list[Shape]:
    names = AS_SEEN[int(seen["seat"])].tolist()  # Between true numbers and the viewer's, either way.
    groups = [_groups(seen, triangle, names[triangle]) for triangle in range(TRIANGLES)]
    fills = [_fill(triangle, here[0].side if here else None) for triangle, here in enumerate(groups)]
    shapes = _faces(names, fills)
    for triangle, here in enumerate(groups):
        if here and seen["pieces"][:, :, names[triangle]].max() >= 2:
            shapes.append(hatching(_TRIANGLES[triangle], here[0].side))
            shapes.append(Polygon(_TRIANGLES[triangle].corners, Paint(stroke=INK, width=1.2)))
    shapes += _outlines()
    for triangle, here in enumerate(groups):
        shapes += _number(triangle, names[triangle], here, fills[triangle], number_size)
    move: list[Shape] = []
    if seen["last_kind"]:
        origin, target = (names[triangle - 1] for triangle in seen["last_move"])
        move = _last_move(int(seen["last_kind"]) - 1, origin, target, groups)
    shapes += move
    if seen["picked_kind"]:
        here = groups[names[seen["picked_triangle"] - 1]]
        picked = [group for group in here if group.kind == seen["picked_kind"] - 1][:1]
        shapes += [Circle(*group.centre, group.radius * 1.35, Paint(WHITE, ALERT, 3.5)) for group in picked]
    for triangle, here in enumerate(groups):
        shapes += [_tagged(group, names[triangle]) for group in here]
    return shapes + move[-1:]  # The arrow passes under other pieces, but its head must show.


def empty_board() -> Scene:
    """The triangles with their true numbers, for explaining the board."""
    names, border = list(range(TRIANGLES)), 8
    shapes = [Box(0, 0, WIDTH, HEIGHT, Paint(PAPER)), *_faces(names, [_fill(name, None) for name in names])]
    shapes += _outlines() + [Text(*_TRIANGLES[name].centre, str(name), 22, INK, "middle") for name in names]
    side, corner = SIZE + 2 * border, (LEFT - border, TOP - border)
    return Scene(side, side, "The board of Dubh Solus, with its triangles numbered", shapes, corner)


@cache
def hatching(triangle: Triangle, side: int) -> Shape:
    """The mark of a block."""
    return Polygon(triangle.hatching(7, 1 if side == BRIGHT else -1), Paint(stroke=_HATCHING[side]), closed=False)


def arrow(start: Point, end: Point) -> list[Shape]:
    (x, y), length = end, math.dist(start, end)
    along = ((x - start[0]) / length, (y - start[1]) / length)
    neck = (x - 15 * along[0], y - 15 * along[1])
    head = [end, *((neck[0] - side * along[1], neck[1] + side * along[0]) for side in (8, -8))]
    casing = [line(start, neck, WHITE, 8), Polygon(head, Paint(WHITE, WHITE, 4))]
    return [*casing, line(start, neck, ALERT, 4), Polygon(head, Paint(ALERT, WHITE, 0.8))]


def _fill(triangle: int, holder: int | None) -> str:
    if triangle >= STAR_SIZE:
        return _OUTER
    if holder is not None:
        return HELD[holder]
    return _HEPTAGON if triangle < HEPTAGON_SIZE else _POINT


def _faces(names: list[int], fills: list[str]) -> list[Shape]:
    return [
        Tagged([Polygon(triangle.corners, Paint(fill, _EDGE))], {"triangle": name})
        for triangle, name, fill in zip(_TRIANGLES, names, fills, strict=True)
    ]


@cache
def _outlines() -> list[Shape]:
    def around_the_centre(corners: list[Point]) -> list[Point]:
        return sorted(corners, key=lambda point: math.atan2(point[0] - WIDTH / 2, point[1] - TOP - SIZE / 2))

    tips = [triangle.corners[0] for triangle in _TRIANGLES[HEPTAGON_SIZE:STAR_SIZE:2]]
    valleys = {(round(x, 3), round(y, 3)) for triangle in _TRIANGLES[:HEPTAGON_SIZE] for x, y in triangle.corners[1:]}
    pen = Paint(stroke=INK, width=2)
    rings = (around_the_centre(corners) for corners in ([*valleys], [*valleys, *tips]))
    return [*(Polygon(ring, pen) for ring in rings), Box(LEFT, TOP, SIZE, SIZE, pen)]


def _groups(seen: dict[str, Array], triangle: int, name: int) -> list[_Group]:
    found = []
    for side in (BRIGHT, DARK):
        for kind, count in enumerate(seen["pieces"][side ^ seen["seat"], :, name].tolist()):
            turned = min(count, int(seen["turned"][kind - FARMER, name])) if side == DARK and kind >= FARMER else 0
            found += [_Group(side, kind, count - turned, False), _Group(side, kind, turned, True)]
    found = [group for group in found if group.number]
    if not found:
        return []
    centres, radius = _places(triangle, len(found))
    return [group._replace(centre=centre, radius=radius) for group, centre in zip(found, centres, strict=True)]


@cache
def _places(triangle: int, count: int) -> tuple[tuple[Point, ...], float]:
    return _TRIANGLES[triangle].pack(count, _LARGEST_PIECE, margin=3 if count <= 2 else 1.5)


def _tagged(group: _Group, name: int) -> Shape:
    shapes = piece(group.side, group.kind, *group.centre, group.radius * 0.95, group.number, group.turned)
    data: dict[str, str | int] = {"triangle": name, "kind": group.kind, "name": KINDS[group.kind]}
    return Tagged(shapes, data | {"side": SIDES[group.side], "count": group.number, "turned": int(group.turned)})


def _number(triangle: int, name: int, groups: list[_Group], fill: str, size: float) -> list[Shape]:
    """In the first corner that the pieces leave free."""
    radius = 0.65 * size  # Of a circle around two digits.
    for spot in _TRIANGLES[triangle].inset(size / 3 + 8):
        if all(math.dist(spot, group.centre) > group.radius + radius - 1 for group in groups):
            clearing = [Circle(*spot, radius, Paint(fill))] if groups else []
            return [*clearing, Text(*spot, str(name), size, _NUMBER if triangle >= STAR_SIZE else INK, "middle")]
    return []


def _last_move(kind: int, origin: int, target: int, groups: list[list[_Group]]) -> list[Shape]:
    def place(triangle: int) -> tuple[Point, float]:
        # A converted piece is two kinds lower than it was.
        same = sorted(groups[triangle], key=lambda group: (group.kind != kind, group.kind != kind - FARMER))
        return (same[0].centre, same[0].radius) if same else (_TRIANGLES[triangle].centre, 14)

    (start, start_radius), (end, end_radius) = place(origin), place(target)
    length = math.dist(start, end)
    if length < end_radius + 1:
        return []
    ghost = [] if groups[origin] else [silhouette(kind, *start, start_radius, Paint(None, ALERT, 1.6, dashed=True))]
    share = 1 - end_radius / length
    return [*ghost, *arrow(start, (start[0] + (end[0] - start[0]) * share, start[1] + (end[1] - start[1]) * share))]
