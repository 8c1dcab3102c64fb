"""Dubh Solus's board and pieces. Bright's homes are on the left in every view; only the numbers follow the viewer."""

import math
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from ....core.jit import Array
from ....core.scene import (
    ALERT,
    HEADER,
    HEIGHT,
    INK,
    PAPER,
    WHITE,
    WIDTH,
    Box,
    Circle,
    Paint,
    Point,
    Points,
    Polygon,
    Scene,
    Shape,
    Text,
    line,
    placed,
    tagged,
)
from ..board import AS_SEEN, CORNERS, HEPTAGON_SIZE, STAR_SIZE, TRIANGLES
from ..record import BRIGHT, DARK, FARMER, GENIUS, KINDS, SIDES, SPIRIT

_GRID = 16
_WEIGHTS = np.array([(a, b, _GRID - a - b) for a in range(_GRID + 1) for b in range(_GRID + 1 - a)]) / _GRID


class Triangle(NamedTuple):
    corners: Points  # The sharpest first.
    centre: Point  # Of the largest circle inside it,
    room: float  # and that circle's radius.

    @classmethod
    def of(cls, corners: Array) -> "Triangle":
        opposite_sides = np.linalg.norm(np.roll(corners, 1, axis=0) - np.roll(corners, 2, axis=0), axis=1)
        area = abs(np.linalg.det(corners[1:] - corners[0])) / 2
        x, y = (opposite_sides @ corners / opposite_sides.sum()).tolist()
        ordered = corners[np.argsort(opposite_sides.round(6), kind="stable")]
        return cls(_points(ordered), (x, y), float(2 * area / opposite_sides.sum()))

    def inset(self, distance: float) -> Points:
        return self._shrunk(np.array(self.corners), 1 - distance / self.room)

    def hatching(self, spacing: float, slant: int) -> Points:
        """Parallel diagonals from side to side, as one line that runs along the rim between them."""
        corners = np.array(self.corners)
        heights = corners @ (1, slant) / np.sqrt(2)
        (low, middle, high), heights = corners[np.argsort(heights)], np.sort(heights)
        levels = np.arange(heights[0] + spacing / 2, heights[2], spacing)
        on_long_side, on_others = (
            _points(np.transpose([np.interp(levels, known, axis) for axis in np.transpose(path)]))
            for known, path in ((heights[::2], (low, high)), (heights, (low, middle, high)))
        )
        points: list[Point] = []
        for index, (level, start, end) in enumerate(zip(levels, on_long_side, on_others, strict=True)):
            if heights[0] < level - spacing < heights[1] < level and index % 2:
                points += _points(middle[None])
            points += (end, start) if index % 2 else (start, end)
        return tuple(points)

    def pack(self, count: int, largest: float, margin: float) -> tuple[Points, float]:
        """The centres and the radius of `count` equal circles, as large as will fit, gathered around the centre."""
        room = self.room - margin
        if count == 1:
            return (self.centre,), min(largest, room)
        spread, gap = _spread(_WEIGHTS @ np.array(self.corners), count)
        # Shrinking the spread points towards the centre frees the rim as it narrows the gaps. At this radius both hold.
        radius = min(largest, gap * room / (gap + 2 * self.room))
        return tuple(sorted(self._shrunk(spread, 2 * radius / gap))), radius

    def _shrunk(self, points: Array, factor: float) -> Points:
        return _points(self.centre + (points - self.centre) * factor)


def _spread(candidates: Array, count: int) -> tuple[Array, float]:
    """`count` candidates that lie far apart, and the least distance between two of them."""
    distances = np.linalg.norm(candidates[:, None] - candidates, axis=2).round(6)
    best, widest = [0], 0.0
    for first in range(0, len(candidates), 19):
        chosen = [first]
        for _ in range(6 * count):
            # The oldest choice makes way for the point farthest from the others.
            chosen = chosen[1 - count :]
            chosen.append(int(distances[chosen].min(axis=0).argmax()))
        gap = float(distances[np.ix_(chosen, chosen)][np.triu_indices(count, 1)].min())
        if gap > widest:
            best, widest = chosen, gap
    return candidates[best], widest


def _points(array: Array) -> Points:
    return tuple((x, y) for x, y in array.tolist())


# Spirit, genius, farmer, sailor: fire, water, earth, air.
SUIT_COLOURS = ("#d55e00", "#0072b2", "#00835f", "#9a5fb5")
_FILLS = (("#ffeee0", "#e9f6ff", "#e8fbea", "#faf0ff"), ("#6b2100", "#0b3260", "#08402c", "#432060"))
_OUTLINES: tuple[Points, ...] = (
    ((0, -1.08), (1, 0.7), (-1, 0.7)),
    (),
    ((0, -0.76), (0.76, -0.76), (0.76, 0.76), (-0.76, 0.76), (-0.76, -0.76)),
    ((0, -1.06), (1.02, 0), (0, 1.06), (-1.02, 0)),
)
_GENIUS_RADIUS = 0.88


def silhouette(kind: int, x: float, y: float, radius: float, paint: Paint) -> Shape:
    if kind == GENIUS:
        return Circle(x, y, radius * _GENIUS_RADIUS, paint)
    return Polygon(placed(_OUTLINES[kind], x, y, radius), paint)


def suit_sign(suit: int, x: float, y: float, radius: float) -> Shape:
    """Draw a suit, in the shape of the kind that it moves."""
    return silhouette(suit, x, y, radius, Paint(SUIT_COLOURS[suit]))


def piece(side: int, kind: int, x: float, y: float, radius: float, count: int = 1, turned: bool = False) -> list[Shape]:
    """Draw a piece: its kind as a shape, and its side as light or dark. A turned one keeps its left half light."""
    edge = min(2, radius / 7)
    shapes = [silhouette(kind, x, y, radius, Paint(_FILLS[side][kind], INK, edge))]
    if turned:
        left_half = [(min(across, 0), down) for across, down in _OUTLINES[kind]]
        shapes.append(Polygon(placed(left_half, x, y, radius), Paint(WHITE, INK, edge)))
    if count > 1:
        size = (
            min(radius * 1.25, radius * 0.7 + 8)
            * (1 if count < 10 else 0.72)
            * (0.85 if turned or kind == SPIRIT else 1)
        )
        if turned:
            shapes.append(Circle(x, y, radius * 0.52, Paint(WHITE)))
        colour = INK if side == BRIGHT or turned else WHITE
        shapes.append(Text(x, y + radius * 0.13 * (kind == SPIRIT), str(count), size, colour, "middle", bold=True))
    return shapes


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
    centre: Point
    radius: float


class _Cell(NamedTuple):
    """One triangle with what stands on it, as its shapes in each layer of the board."""

    groups: tuple[_Group, ...]
    face: Shape
    block: tuple[Shape, ...]
    number: tuple[Shape, ...]
    pieces: tuple[Shape, ...]


def board(seen: dict[str, Array], number_size: float) -> list[Shape]:
    seat = int(seen["seat"])
    names = AS_SEEN[seat].tolist()  # Between true numbers and the viewer's, either way.
    counts = np.vstack([seen["pieces"][BRIGHT ^ seat], seen["pieces"][DARK ^ seat], seen["turned"]]).T.tolist()
    cells = [_cell(triangle, name, tuple(counts[name]), number_size) for triangle, name in enumerate(names)]
    groups, faces, blocks, numbers, pieces = zip(*cells, strict=True)
    shapes = [*faces, *chain(*blocks), *_outlines(), *chain(*numbers)]
    move: list[Shape] = []
    if seen["last_kind"]:
        origin, target = (names[triangle - 1] for triangle in seen["last_move"])
        move = _last_move(int(seen["last_kind"]) - 1, origin, target, groups)
    shapes += move
    if seen["picked_kind"]:
        here: tuple[_Group, ...] = groups[names[seen["picked_triangle"] - 1]]
        picked = [group for group in here if group.kind == seen["picked_kind"] - 1][:1]
        shapes += [Circle(*group.centre, group.radius * 1.35, Paint(WHITE, ALERT, 3.5)) for group in picked]
    return [*shapes, *chain(*pieces), *move[-1:]]  # The arrow passes under other pieces, but its head must show.


def empty_board() -> Scene:
    """Return the triangles with their true numbers, for explaining the board."""
    names, border = range(TRIANGLES), 8
    shapes = [Box(0, 0, WIDTH, HEIGHT, Paint(PAPER)), *(_face(name, name, _fill(name, None)) for name in names)]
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
    head = (end, *((neck[0] - side * along[1], neck[1] + side * along[0]) for side in (8, -8)))
    casing = [line(start, neck, WHITE, 8), Polygon(head, Paint(WHITE, WHITE, 4))]
    return [*casing, line(start, neck, ALERT, 4), Polygon(head, Paint(ALERT, WHITE, 0.8))]


def _fill(triangle: int, holder: int | None) -> str:
    if triangle >= STAR_SIZE:
        return _OUTER
    if holder is not None:
        return HELD[holder]
    return _HEPTAGON if triangle < HEPTAGON_SIZE else _POINT


def _face(triangle: int, name: int, fill: str) -> Shape:
    return tagged([Polygon(_TRIANGLES[triangle].corners, Paint(fill, _EDGE))], triangle=name)


@cache
def _outlines() -> list[Shape]:
    def around_the_centre(corners: list[Point]) -> Points:
        return tuple(sorted(corners, key=lambda point: math.atan2(point[0] - WIDTH / 2, point[1] - TOP - SIZE / 2)))

    tips = [triangle.corners[0] for triangle in _TRIANGLES[HEPTAGON_SIZE:STAR_SIZE:2]]
    valleys = {(round(x, 3), round(y, 3)) for triangle in _TRIANGLES[:HEPTAGON_SIZE] for x, y in triangle.corners[1:]}
    pen = Paint(stroke=INK, width=2)
    rings = (around_the_centre(corners) for corners in ([*valleys], [*valleys, *tips]))
    return [*(Polygon(ring, pen) for ring in rings), Box(LEFT, TOP, SIZE, SIZE, pen)]


@lru_cache(maxsize=4096)
def _cell(triangle: int, name: int, counts: tuple[int, ...], number_size: float) -> _Cell:
    """Draw a triangle. `counts` are by kind: Bright's pieces, Dark's, and Dark's turned farmers and sailors."""
    bright, dark, turned = counts[: len(KINDS)], counts[len(KINDS) : 2 * len(KINDS)], counts[2 * len(KINDS) :]
    groups = _groups(triangle, bright, dark, (0,) * FARMER + turned)
    fill, rim = _fill(triangle, groups[0].side if groups else None), Paint(stroke=INK, width=1.2)
    shape = _TRIANGLES[triangle]
    block = (hatching(shape, groups[0].side), Polygon(shape.corners, rim)) if max(bright + dark) >= 2 else ()
    number = _number(triangle, name, groups, fill, number_size)
    return _Cell(groups, _face(triangle, name, fill), block, number, tuple(_tagged(group, name) for group in groups))


def _groups(triangle: int, bright: Sequence[int], dark: Sequence[int], turned: Sequence[int]) -> tuple[_Group, ...]:
    found = [(BRIGHT, kind, count, False) for kind, count in enumerate(bright)]
    for kind, count in enumerate(dark):
        found += [(DARK, kind, count - turned[kind], False), (DARK, kind, min(count, turned[kind]), True)]
    found = [(side, kind, count, is_turned) for side, kind, count, is_turned in found if count > 0]
    if not found:
        return ()
    centres, radius = _places(triangle, len(found))
    return tuple(_Group(*group, centre, radius) for group, centre in zip(found, centres, strict=True))


@cache
def _places(triangle: int, count: int) -> tuple[Points, float]:
    return _TRIANGLES[triangle].pack(count, _LARGEST_PIECE, margin=3 if count <= 2 else 1.5)


def _tagged(group: _Group, name: int) -> Shape:
    shapes = piece(group.side, group.kind, *group.centre, group.radius * 0.95, group.number, group.turned)
    side, kind, count, turned = SIDES[group.side], group.kind, group.number, int(group.turned)
    return tagged(shapes, triangle=name, kind=kind, name=KINDS[kind], side=side, count=count, turned=turned)


def _number(triangle: int, name: int, groups: Sequence[_Group], fill: str, size: float) -> tuple[Shape, ...]:
    """Draw a triangle's number in the first corner that the pieces leave free."""
    radius = 0.65 * size  # Of a circle around two digits.
    for spot in _TRIANGLES[triangle].inset(size / 3 + 8):
        if all(math.dist(spot, group.centre) > group.radius + radius - 1 for group in groups):
            clearing = [Circle(*spot, radius, Paint(fill))] if groups else []
            return (*clearing, Text(*spot, str(name), size, _NUMBER if triangle >= STAR_SIZE else INK, "middle"))
    return ()


def _last_move(kind: int, origin: int, target: int, groups: Sequence[Sequence[_Group]]) -> list[Shape]:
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
