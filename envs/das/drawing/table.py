"""A Das observation as a scene. The viewer sits at the bottom, and the opponent's rank runs from the right."""

from collections.abc import Sequence
from typing import NamedTuple

from ....core.graphics.scene import Box, Paint, Polygon, Scene, Shape, Tagged, Text, line, placed, star
from ....core.graphics.style import (
    ALERT,
    GOLD,
    HEADER,
    HEIGHT,
    INK,
    MARGIN,
    MUTED,
    NIGHT,
    PANEL,
    RULE,
    WHITE,
    WIDTH,
    badge,
    page,
    part_header,
)
from ....core.jit import Array
from ..face_offs import TRIBE_RULES, FaceOff, face_offs, points_of
from ..rules import CHOOSING, COLUMNS, GUEST, HOST, NONE, OVER, TRIBES, facing, worth
from ..text import SEAT_NAMES, column_names, status_line
from ..view import HIDDEN, layout_of
from .aspects import COLOURS, aspect_sign, crown
from .score import score_panel

_TABLE_WIDTH, _PITCH, _LARGE_TEXT = 944, 182, 26
_MIDDLE = (HEADER + HEIGHT - MARGIN) / 2
_TILE_AT, _ASPECT_AT, _NAME_AT = 98, 256, 376  # Distances from the middle of the table.
_TABLE, _TILE, _FALLEN, _FADED = "#e3e8e4", "#fffaea", "#d2d6d3", "#8b908f"


class Showdown(NamedTuple):
    """The turning of the tiles, which the rules do in one step and a replay shows pair by pair. All is by seat."""

    tiles: Sequence[Sequence[int]]
    turned: int
    plays: Sequence[str] = ("", "")


class _Drawn(NamedTuple):
    title: str
    viewer: str
    status: str
    tribe_rule: str
    table: list[Shape]
    score_panel: Scene


def das_scene(observation: Array, hidden: Array | None = None, showdown: Showdown | None = None) -> Scene:
    drawn = _draw(observation, hidden, showdown, least_text=0)
    shapes = [*page(drawn.title, drawn.viewer, drawn.status, drawn.tribe_rule), *drawn.table, *drawn.score_panel.shapes]
    return Scene(WIDTH, HEIGHT, f"{drawn.title}. {drawn.viewer}. {drawn.status}", shapes)


def das_parts(observation: Array, hidden: Array | None = None, showdown: Showdown | None = None) -> list[Scene]:
    """The table and the score panel."""
    drawn = _draw(observation, hidden, showdown, _LARGE_TEXT)
    header = part_header(MARGIN, _TABLE_WIDTH, drawn.viewer, drawn.status, drawn.tribe_rule, _LARGE_TEXT)
    about = f"{drawn.title}. {drawn.viewer}. {drawn.status}"
    return [Scene(_TABLE_WIDTH, HEIGHT - MARGIN, about, header + drawn.table, (MARGIN, 0)), drawn.score_panel]


def _draw(observation: Array, hidden: Array | None, showdown: Showdown | None, least_text: float) -> _Drawn:
    seen = layout_of(observation).read_all(observation)
    seat, tribe = int(seen["seat"]), int(seen["tribe"].argmax())
    by_seat = slice(None, None, -1 if seat else 1)
    patrons = [int(columns.argmax()) if columns.any() else NONE for columns in seen["patrons"][by_seat]]
    tiles, seals = seen["tiles"][by_seat].tolist(), seen["seals"][by_seat].tolist()
    status = status_line(seen, with_score=False)  # The score has a place of its own.
    sensed = 0 if seals[seat] <= seals[1 - seat] else COLUMNS - tiles[1 - seat].count(0)
    if hidden is not None:
        tiles[1 - seat], sensed = HIDDEN.read(hidden, "opposing_tiles").tolist(), int(HIDDEN.read(hidden, "sensed"))
    if showdown is not None:
        status = status if seen["phase"][OVER] else "The tiles are turned, from the guest's left."
        tiles[seat] = list(showdown.tiles[seat])
        tiles[1 - seat] = tiles[1 - seat] if hidden is None else list(showdown.tiles[1 - seat])
    elif seen["tiles"].all():
        showdown = Showdown(tiles, COLUMNS)
    turned = face_offs(showdown.tiles, patrons, tribe)[: showdown.turned] if showdown else []

    title = ("Das" if seen["has_patrons"] else "Simple Das") + f", {TRIBES[tribe].title()} tribe"
    viewer = f"Seen by the {SEAT_NAMES[seat]}" if hidden is None else "Everything shown"
    shapes: list[Shape] = [Box(MARGIN, HEADER, _TABLE_WIDTH, HEIGHT - MARGIN - HEADER, Paint(_TABLE), 12)]
    for owner in (HOST, GUEST):
        # An observation does not say whether the opponent has laid, so its tiles are there once it may have.
        face_down = owner != seat and hidden is None and not seen["phase"][CHOOSING]
        awaits_patron = bool(seen["has_patrons"]) and patrons[owner] == NONE
        rank = _Rank(owner, 1 if owner == seat else -1, patrons[owner], column_names(TRIBES[tribe]), awaits_patron)
        shapes += rank.name(seals[owner], showdown.plays[owner] if showdown else "")
        for column in range(COLUMNS):
            face_off = next((each for each in turned if each.columns[owner] == column), None)
            tile = face_off.tiles[owner] if face_off else tiles[owner][column]
            is_sensed = seals[owner] < seals[1 - owner] and face_off is None and tile > COLUMNS - sensed
            fallen = face_off is not None and face_off.winner != owner
            shapes += [rank.aspect(column, fallen), rank.tile(column, tile, face_down, fallen)]
            shapes += rank.sensed(column, max(14, least_text)) if is_sensed else []
    for column in range(COLUMNS):
        shapes += _verdict(_x(column), next((each for each in turned if each.columns[seat] == column), None), seat)
    points = [points_of(turned, owner) for owner in (HOST, GUEST)] if turned else None
    panel = score_panel(seen, MARGIN + _TABLE_WIDTH + 14, points)
    table = [_enlarged(shape, least_text) for shape in shapes]
    return _Drawn(title, viewer, status, TRIBE_RULES.get(TRIBES[tribe], ""), table, panel)


def _enlarged(shape: Shape, least_text: float) -> Shape:
    if isinstance(shape, Tagged):
        return shape._replace(shapes=[_enlarged(each, least_text) for each in shape.shapes])
    return shape._replace(size=max(shape.size, least_text)) if isinstance(shape, Text) else shape


def _x(column: int) -> float:
    return MARGIN + _TABLE_WIDTH / 2 + (column - COLUMNS // 2) * _PITCH


class _Rank(NamedTuple):
    """One player's half of the table."""

    owner: int
    down: int  # 1 for the bottom half, -1 for the top.
    patron: int
    aspects: list[str]
    awaits_patron: bool

    def name(self, seals: int, play: str) -> list[Shape]:
        y = _MIDDLE + self.down * _NAME_AT
        label = SEAT_NAMES[self.owner].title() + (f", {seals:,} seal{'s' * (seals > 1)}" if seals else "")
        return [Text(_x(0) - 80, y, label, 22, INK, bold=True), Text(_x(COLUMNS - 1) + 80, y, play, 19, INK, "end")]

    def aspect(self, column: int, fallen: bool) -> Shape:
        x, y, name = self._x(column), _MIDDLE + self.down * _ASPECT_AT, self.aspects[column]
        ground, ink, is_patron = _FALLEN if fallen else WHITE, MUTED if fallen else INK, column == self.patron
        rim = Paint(ground, _FADED, 1.6, dashed=True) if fallen else Paint(ground, INK, 4 if is_patron else 1.6)
        shapes: list[Shape] = [Box(x - 80, y - 92, 160, 184, rim, 12)]
        shapes += aspect_sign(name, x, y - 28, 40, _FADED if fallen else COLOURS[name], ground)
        shapes.append(Text(x, y + 38, name, 23, ink, "middle", bold=True))
        points = "?" if self.awaits_patron else worth(column, self.patron)
        shapes.append(Text(x, y + 68, f"worth {points}", 18, ink, "middle"))
        if is_patron:
            shapes.append(crown(x - 54, y - 69, 16, Paint(_FALLEN if fallen else GOLD, ink, 1.6)))
        if fallen:
            shapes += [line((x - 38, y - 28 - 38 * way), (x + 38, y - 28 + 38 * way), ALERT, 5) for way in (1, -1)]
        return Tagged(shapes, self._data(column) | {"aspect": name.lower(), "fallen": int(fallen)})

    def tile(self, column: int, number: int, face_down: bool, fallen: bool) -> Shape:
        x, y = self._x(column), _MIDDLE + self.down * _TILE_AT
        shapes: list[Shape]
        if number:
            paint = Paint(_FALLEN, _FADED, 1.6) if fallen else Paint(_TILE, INK, 2.5)
            shapes = [Box(x - 46, y - 50, 92, 100, paint, 12)]
            shapes.append(Text(x, y, str(number), 58, MUTED if fallen else INK, "middle", bold=True))
        elif face_down:
            shapes = [Box(x - 46, y - 50, 92, 100, Paint(NIGHT, INK, 2.5), 12)]
            shapes += [
                Box(x - 37, y - 41, 74, 82, Paint(stroke=GOLD), 6),
                Polygon(star(x, y, 22, 4, 0.35), Paint(GOLD)),
            ]
        else:
            shapes = [Box(x - 46, y - 50, 92, 100, Paint(PANEL, _FADED, 1.6, dashed=True), 12)]
        return Tagged(shapes, self._data(column) | {"tile": number or ("down" if face_down else "none")})

    def sensed(self, column: int, size: float) -> list[Shape]:
        return badge(self._x(column), _MIDDLE + self.down * _TILE_AT + 50, "sensed", GOLD, INK, size)

    def _x(self, column: int) -> float:
        return _x(column if self.down == 1 else facing(column))

    def _data(self, column: int) -> dict[str, str | int]:
        return {"side": SEAT_NAMES[self.owner], "column": column}


def _verdict(x: float, face_off: FaceOff | None, viewer: int) -> list[Shape]:
    """What stands between two facing tiles."""
    if face_off is None:
        return [line((x, _MIDDLE - 22), (x, _MIDDLE + 22), RULE, 2)]
    if face_off.winner is None:
        return [Text(x, _MIDDLE, "both fall", 19, INK, "middle")]
    down = 1 if face_off.winner == viewer else -1
    price = f"overpaid {face_off.overpaid}" if face_off.overpaid else "best buy"
    pointer = Polygon(
        placed([(-1, -0.7 * down), (1, -0.7 * down), (0, 0.8 * down)], x - 68, _MIDDLE - 13, 10), Paint(INK)
    )
    scored = Text(
        x + 12, _MIDDLE - 13, f"{SEAT_NAMES[face_off.winner]} +{face_off.points}", 21, INK, "middle", bold=True
    )
    return [pointer, scored, Text(x, _MIDDLE + 15, price, 17, MUTED, "middle")]


scene, scene_parts = das_scene, das_parts
