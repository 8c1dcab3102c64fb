"""A Dubh Solus observation as a scene."""

from collections.abc import Callable

import numpy as np

from ....core.graphics.scene import Circle, Paint, Point, Polygon, Scene, Shape, Text, placed
from ....core.graphics.style import ALERT, HEIGHT, INK, WHITE, WIDTH, page, part_header
from ....core.jit import Array
from ..board import count_star_triangles
from ..record import BRIGHT, DARK, FARMER, SIDES
from ..text import captions
from ..view import OBSERVATION
from .packing import Triangle
from .pieces import piece
from .side_panel import clock_face, side_panel
from .star_board import HELD, LEFT, SIZE, TOP, arrow, board, hatching

_WEDGE = ((-1.1, 0.85), (0.9, 0.85), (0.9, -0.85))
_NUMBER_SIZE, _LARGE_NUMBER_SIZE = 14, 21


def dubh_solus_scene(observation: Array, hidden: Array | None = None) -> Scene:
    seen = OBSERVATION.read_all(observation)
    title, turn, last_move, status = captions(seen, shows_everything=hidden is not None)
    numbering = "" if hidden is None else f", with {SIDES[seen['seat']].title()}'s triangle numbers"
    shapes = page(title, f"Turn {turn}{numbering}", status, last_move) + board(seen, _NUMBER_SIZE)
    shapes += [shape for panel in _panels(seen, hidden) for shape in panel.shapes]
    legend = _legend([(x, HEIGHT - 28) for x in (30, 180, 292, 412, 574, 746, 888, 1006)])
    return Scene(WIDTH, HEIGHT, f"{title}. Turn {turn}. {status}", shapes + legend)


def dubh_solus_parts(observation: Array, hidden: Array | None = None) -> list[Scene]:
    """The board, each side's panel and the legend."""
    seen = OBSERVATION.read_all(observation)
    words = captions(seen, shows_everything=hidden is not None)
    bright, dark = (count_star_triangles(seen["pieces"][side ^ seen["seat"]]) for side in (BRIGHT, DARK))
    turn, status, star = f"Turn {words.turn}", words.status, f"Star: Bright {bright}, Dark {dark}"
    shapes = [*part_header(LEFT, SIZE, turn, status, star, _LARGE_NUMBER_SIZE + 1), *board(seen, _LARGE_NUMBER_SIZE)]
    legend = _legend([(x, y) for y in (20, 56, 92, 128) for x in (30, 250)])
    return [
        Scene(SIZE + 2, TOP + SIZE + 2, f"{turn}. {status}", shapes, (LEFT - 1, 0)),
        *_panels(seen, hidden),
        Scene(460, 148, "What the signs mean", legend),
    ]


def _panels(seen: dict[str, Array], hidden: Array | None) -> list[Scene]:
    return [
        side_panel(seen, side, seen["hand"] if side == seen["seat"] else hidden, marks_lies=hidden is not None)
        for side in (BRIGHT, DARK)
    ]


def _legend(places: list[Point]) -> list[Shape]:
    def wedge(x: float, y: float, fill: str) -> Polygon:
        return Polygon(placed(_WEDGE, x, y, 16), Paint(fill, INK))

    def block(x: float, y: float) -> list[Shape]:
        return [wedge(x, y, WHITE), hatching(Triangle.of(np.array(wedge(x, y, WHITE).points)), DARK)]

    signs: dict[str, Callable[[float, float], list[Shape]]] = {
        "three alike": lambda x, y: piece(BRIGHT, FARMER, x, y, 15, 3),
        "block": block,
        "turned": lambda x, y: piece(DARK, FARMER, x, y, 15, turned=True),
        "Bright holds": lambda x, y: [wedge(x, y, HELD[BRIGHT])],
        "Dark holds": lambda x, y: [wedge(x, y, HELD[DARK])],
        "last move": lambda x, y: arrow((x - 24, y), (x + 14, y)),
        "picked": lambda x, y: [Circle(x, y, 12, Paint(WHITE, ALERT, 3.5))],
        "turns left to return": lambda x, y: clock_face(x, y, 5),
    }
    entries = zip(places, signs.items(), strict=True)
    return [shape for (x, y), (label, sign) in entries for shape in (*sign(x, y), Text(x + 22, y, label, 16, INK))]


scene, scene_parts = dubh_solus_scene, dubh_solus_parts
