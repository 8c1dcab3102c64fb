"""A Dubh Solus observation as a scene."""

from ..dubh_solus.record import BRIGHT, DARK, FARMER, SIDES
from ..dubh_solus.text import describe
from ..dubh_solus.view import OBSERVATION
from ..jit import Array
from .pieces import piece
from .scene import Circle, Paint, Polygon, Scene, Shape, Text, placed
from .side_panel import clock_face, side_panel
from .star_board import HELD, arrow, board, wall
from .style import ALERT, HEIGHT, INK, MARGIN, WHITE, WIDTH, page

_WEDGE = ((-1, 0.8), (1, 0.8), (0, -0.9))


def dubh_solus_scene(observation: Array, hidden: Array | None = None) -> Scene:
    seen = {name: OBSERVATION.read(observation, name) for name in OBSERVATION}
    seat, lines = int(seen["seat"]), describe(observation).splitlines()
    title = "Dubh Solus, glas rules" if seen["glas"] else "Dubh Solus"
    viewer = f"seen by {SIDES[seat].title()}" if hidden is None else "everything shown"
    turn = f"Turn {min(seen['turn'] // 2 + 1, seen['turn_limit'])} of {seen['turn_limit']}, {viewer}"
    status, last_move = lines[-1], lines[-2] if lines[-2].startswith("Last move") else ""
    shapes = page(title, turn, status, last_move) + board(seen)
    for side in (BRIGHT, DARK):
        shapes += side_panel(seen, side, seen["hand"] if side == seat else hidden, marks_lies=hidden is not None)
    return Scene(WIDTH, HEIGHT, f"{title}. {turn}. {status}", shapes + _legend(HEIGHT - 28))


def _legend(y: float) -> list[Shape]:
    def wedge(x: float, paint: Paint) -> Shape:
        return Polygon(placed(_WEDGE, x, y, 13), paint)

    entries: list[tuple[float, list[Shape], str]] = [
        (x := MARGIN + 14, piece(BRIGHT, FARMER, x, y, 15, 3), "three alike"),
        (x := 176, [wedge(x, wall(DARK))], "block"),
        (x := 290, piece(DARK, FARMER, x, y, 15, turned=True), "turned"),
        (
            x := 446,
            [wedge(x - 30 * (1 - side), Paint(HELD[side], INK)) for side in (BRIGHT, DARK)],
            "star held by Bright, Dark",
        ),
        (x := 730, arrow((x - 24, y), (x + 14, y)), "last move"),
        (x := 874, [Circle(x, y, 12, Paint(WHITE, ALERT, 3.5))], "picked"),
        (x := 996, clock_face(x, y, 5), "turns left to return"),
    ]
    return [shape for x, sign, label in entries for shape in (*sign, Text(x + 22, y, label, 16, INK))]
