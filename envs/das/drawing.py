"""A Das observation as a scene. The viewer sits at the bottom, and the opponent's rank runs from the right."""

from collections.abc import Sequence
from typing import NamedTuple

from ...core.jit import Array
from ...core.scene import (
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
    Box,
    Circle,
    Paint,
    Point,
    Polygon,
    Scene,
    Shape,
    Tagged,
    Text,
    arc,
    badge,
    heading,
    line,
    page,
    part_header,
    placed,
    star,
    tagged,
)
from .rules import CHOOSING, COLUMNS, GUEST, HOST, NONE, OVER, REMEMBERED_GAMES, TRIBES, facing, worth
from .text import SEAT_NAMES, TRIBE_RULES, FaceOff, column_names, face_offs, patrons_of, points_of, status_line
from .view import HIDDEN, layout_of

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
    scores: tuple[str, str]  # In short: this game's, and what leads to a series' result.


def scene(
    observation: Array, hidden: Array | None = None, showdown: Showdown | None = None, *, game: object = None
) -> Scene:
    """Draw an observation. It shows every option, so `game` adds nothing."""
    drawn = _draw(observation, hidden, showdown, least_text=0)
    shapes = [*page(drawn.title, drawn.viewer, drawn.status, drawn.tribe_rule), *drawn.table, *drawn.score_panel.shapes]
    return Scene(WIDTH, HEIGHT, f"{drawn.title}. {drawn.viewer}. {drawn.status}", shapes)


def scene_parts(
    observation: Array, hidden: Array | None = None, showdown: Showdown | None = None, *, game: object = None
) -> list[Scene]:
    """Draw the table with the scores in short, and the score panel apart, for a small window."""
    drawn = _draw(observation, hidden, showdown, _LARGE_TEXT)
    header = part_header(MARGIN, _TABLE_WIDTH, drawn.viewer, drawn.status, drawn.tribe_rule, _LARGE_TEXT)
    about = f"{drawn.title}. {drawn.viewer}. {drawn.status}"
    footer = [
        Text(MARGIN + 6, HEIGHT + 4, drawn.scores[0], _LARGE_TEXT, INK),
        Text(MARGIN + _TABLE_WIDTH - 6, HEIGHT + 4, drawn.scores[1], _LARGE_TEXT, INK, "end"),
    ]
    return [Scene(_TABLE_WIDTH, HEIGHT + 24, about, [*header, *drawn.table, *footer], (MARGIN, 0)), drawn.score_panel]


def _draw(observation: Array, hidden: Array | None, showdown: Showdown | None, least_text: float) -> _Drawn:
    seen = layout_of(observation).read_all(observation)
    seat, tribe = int(seen["seat"]), int(seen["tribe"].argmax())
    by_seat = slice(None, None, -1 if seat else 1)
    patrons = patrons_of(seen)[by_seat]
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
    panel = _score_panel(seen, MARGIN + _TABLE_WIDTH + 14, points)
    table = [_enlarged(shape, least_text) for shape in shapes]
    return _Drawn(title, viewer, status, TRIBE_RULES.get(TRIBES[tribe], ""), table, panel, _scores(seen, points))


def _scores(seen: dict[str, Array], points: list[int] | None) -> tuple[str, str]:
    this_game = "Score: host {}, guest {}".format(*points or (0, 0))
    if "series" not in seen:
        return this_game, ""
    label, field = ("Games", "wins") if seen["series"][0] else ("Points in all", "totals")
    return this_game, "{}: host {}, guest {}".format(label, *seen[field][:: -1 if seen["seat"] else 1])


def _enlarged(shape: Shape, least_text: float) -> Shape:
    if isinstance(shape, Tagged):
        return shape._replace(shapes=tuple(_enlarged(each, least_text) for each in shape.shapes))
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
        shapes += _aspect_sign(name, x, y - 28, 40, _FADED if fallen else COLOURS[name], ground)
        shapes.append(Text(x, y + 38, name, 23, ink, "middle", bold=True))
        points = "?" if self.awaits_patron else worth(column, self.patron)
        shapes.append(Text(x, y + 68, f"worth {points}", 18, ink, "middle"))
        if is_patron:
            shapes.append(_crown(x - 54, y - 69, 16, Paint(_FALLEN if fallen else GOLD, ink, 1.6)))
        if fallen:
            shapes += [line((x - 38, y - 28 - 38 * way), (x + 38, y - 28 + 38 * way), ALERT, 5) for way in (1, -1)]
        return tagged(shapes, side=SEAT_NAMES[self.owner], column=column, aspect=name.lower(), fallen=int(fallen))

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
        shown = number or ("down" if face_down else "none")
        return tagged(shapes, side=SEAT_NAMES[self.owner], column=column, tile=shown)

    def sensed(self, column: int, size: float) -> list[Shape]:
        return badge(self._x(column), _MIDDLE + self.down * _TILE_AT + 50, "sensed", GOLD, INK, size)

    def _x(self, column: int) -> float:
        return _x(column if self.down == 1 else facing(column))


def _verdict(x: float, face_off: FaceOff | None, viewer: int) -> list[Shape]:
    """Draw the result between two facing tiles."""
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


_RIGHT = WIDTH - MARGIN - 16


def _score_panel(seen: dict[str, Array], edge: float, points: list[int] | None) -> Scene:
    """Draw the score, with the opponent's row on top. `points` are by seat, and None until a tile is turned."""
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
            shapes.append(_crown(x, y + (-28 if place else 29), 9, Paint(GOLD, INK)))
    return shapes


def _key(left: float, top: float, has_patrons: bool) -> list[Shape]:
    x, y = left + 14, top + 66
    shapes: list[Shape] = [line((x - 10, y - 10 * way), (x + 10, y + 10 * way), ALERT, 3) for way in (1, -1)]
    shapes.append(Text(left + 40, y, "fallen Aspect", 17, INK))
    if has_patrons:
        shapes += [_crown(x, y - 36, 13, Paint(GOLD, INK, 1.4)), Text(left + 40, y - 36, "patron", 17, INK)]
    return shapes


COLOURS = {"Life": "#00835f", "Blood": "#b3261e", "Gold": "#c28a00", "Death": "#30333f", "Tears": "#0072b2"}

_DROP: list[Point] = [(0, -1), *arc(0, 0.32, 0.64, 0.17, 0.83)]
_HEART: list[Point] = [(0, 0.95), *arc(-0.47, -0.3, 0.52, 0.63, 1.17), *arc(0.47, -0.3, 0.52, -0.17, 0.37)]
_LEAF: list[Point] = [*arc(0.8, 0.7, 1.55, 0.75, 1), *arc(-0.75, -0.85, 1.55, 0.25, 0.5)]
_CROWN: list[Point] = [(-0.85, 0.6), (-1, -0.5), (-0.45, 0), (0, -0.75), (0.45, 0), (1, -0.5), (0.85, 0.6)]


def _aspect_sign(name: str, x: float, y: float, size: float, colour: str, ground: str) -> list[Shape]:
    """Draw an Aspect's sign. `ground` is the colour behind it, in which the details are cut out."""
    ink, cut = Paint(colour), Paint(ground)
    if name == "Life":
        stalk, neck, tip = placed([(-0.95, 0.9), (-0.68, 0.63), (0.35, -0.4)], x, y, size)
        leaf = Polygon(placed(_LEAF, x, y, size), ink)
        return [leaf, line(neck, tip, ground, size / 12), line(stalk, neck, colour, size / 8)]
    if name == "Blood":
        return [Polygon(placed(_HEART, x, y, size), ink)]
    if name == "Gold":
        rim = Circle(x, y, size * 0.72, Paint(stroke=ground, width=size / 14))
        return [Circle(x, y, size * 0.92, ink), rim, Polygon(star(x, y, size * 0.5, 4, 0.4), cut)]
    if name == "Tears":
        return [
            Polygon(placed(_DROP, *spot, size * 0.52), ink)
            for spot in placed([(0, -0.48), (-0.52, 0.42), (0.52, 0.42)], x, y, size)
        ]
    skull: list[Shape] = [Circle(x, y - size * 0.18, size * 0.78, ink)]
    skull.append(Box(x - size * 0.45, y + size * 0.2, size * 0.9, size * 0.72, ink, size / 8))
    for side in (-1, 1):
        skull.append(Circle(x + side * size * 0.32, y - size * 0.1, size * 0.21, cut))
        top, bottom = placed([(side * 0.16, 0.62), (side * 0.16, 0.95)], x, y, size)
        skull.append(line(top, bottom, ground, size / 12))
    return [*skull, Polygon(placed([(0, 0.14), (0.11, 0.38), (-0.11, 0.38)], x, y, size), cut)]


def _crown(x: float, y: float, size: float, paint: Paint) -> Shape:
    return Polygon(placed(_CROWN, x, y, size), paint)
