"""What lies beside Das's table: the score, and the standing and last games of a series."""

from ....core.graphics.scene import Box, Paint, Scene, Shape, Text, line
from ....core.graphics.style import ALERT, GOLD, HEADER, HEIGHT, INK, MARGIN, MUTED, PANEL, RULE, WHITE, WIDTH, heading
from ....core.jit import Array
from ..face_offs import face_offs
from ..rules import COLUMNS, REMEMBERED_GAMES, facing
from ..text import SEAT_NAMES
from .aspects import crown

_RIGHT = WIDTH - MARGIN - 16


def score_panel(seen: dict[str, Array], edge: float, points: list[int] | None) -> Scene:
    """Cropped to the figures, with the opponent's row on top. `points` are by seat, and None until a tile is turned."""
    seat, left = int(seen["seat"]), edge + 16
    in_series = "series" in seen
    top = HEADER + (0 if in_series else 316)
    shapes: list[Shape] = [Box(edge, HEADER, WIDTH - MARGIN - edge, HEIGHT - MARGIN - HEADER, Paint(PANEL), 12)]
    shapes.append(heading(left, top + 26, "this game" if in_series else "score"))
    for row, owner in enumerate((1 - seat, seat)):
        y = top + 72 + 62 * row
        leads = points is not None and points[owner] > points[1 - owner]
        shapes.append(Box(left, y - 27, _RIGHT - left, 54, Paint(WHITE, INK if leads else RULE, 3 if leads else 1), 8))
        shapes.append(Text(left + 14, y, SEAT_NAMES[owner].title(), 23, INK, bold=True))
        shapes.append(
            Text(_RIGHT - 16, y, str(points[owner]) if points else "0", 36, INK if points else RULE, "end", True)
        )
    if in_series:
        earlier = min(int(seen["games_played"]), REMEMBERED_GAMES)
        shapes += _standing(seen, left, top + 198)
        for age in range(earlier):
            shapes += _earlier_game(seen, age, left, top + 340 + 152 * age)
    else:
        shapes += _key(left, HEIGHT - MARGIN - 100, bool(seen["has_patrons"]))
    height = 320 + 152 * earlier if in_series else 178
    return Scene(round(WIDTH - MARGIN - edge), height, "The score", shapes, (edge, top))


def _standing(seen: dict[str, Array], left: float, top: float) -> list[Shape]:
    shapes: list[Shape] = [heading(left, top, "match, best of three" if seen["series"][0] else "final, on points")]
    columns = ((_RIGHT - 92, "wins", "wins"), (_RIGHT - 4, "points", "totals"))
    shapes += [Text(x, top + 30, label, 16, MUTED, "end") for x, label, _ in columns]
    for row, place in enumerate((1, 0)):
        y = top + 60 + 32 * row
        shapes.append(Text(left, y, SEAT_NAMES[place ^ seen["seat"]].title(), 20, INK))
        shapes += [Text(x, y, str(seen[field][place]), 22, INK, "end", bold=True) for x, _, field in columns]
    return shapes


def _earlier_game(seen: dict[str, Array], age: int, left: float, top: float) -> list[Shape]:
    # Here the viewer takes the host's place, which changes only the order of the face-offs.
    patrons = (seen["earlier_patrons"][age] - 1).tolist()
    shapes: list[Shape] = [heading(left, top, f"game {seen['games_played'] - age}")]
    for face_off in face_offs(seen["earlier_tiles"][age].tolist(), patrons, int(seen["tribe"].argmax())):
        for place in range(2):
            x, y, stands = left + 19 + 42 * face_off.columns[0], top + 92 - 44 * place, face_off.winner == place
            shapes.append(Box(x - 18, y - 19, 36, 38, Paint(WHITE, INK, 1.6) if stands else Paint(PANEL, RULE), 6))
            shapes += [] if stands else [line((x - 13, y + 14), (x + 13, y - 14), ALERT, 1.4)]
            shapes.append(Text(x, y, str(face_off.tiles[place]), 21, INK if stands else MUTED, "middle", stands))
    for place, patron in enumerate(patrons):
        y = top + 92 - 44 * place
        shapes.append(Text(_RIGHT - 4, y, str(seen["earlier_points"][age, place]), 24, INK, "end", bold=True))
        if 0 <= patron < COLUMNS:
            x = left + 19 + 42 * (facing(patron) if place else patron)
            shapes.append(crown(x, y + (-28 if place else 29), 9, Paint(GOLD, INK)))
    return shapes


def _key(left: float, top: float, has_patrons: bool) -> list[Shape]:
    x, y = left + 14, top + 66
    shapes: list[Shape] = [line((x - 10, y - 10 * way), (x + 10, y + 10 * way), ALERT, 3) for way in (1, -1)]
    shapes.append(Text(left + 40, y, "fallen Aspect", 17, INK))
    if has_patrons:
        shapes += [crown(x, y - 36, 13, Paint(GOLD, INK, 1.4)), Text(left + 40, y - 36, "patron", 17, INK)]
    return shapes
