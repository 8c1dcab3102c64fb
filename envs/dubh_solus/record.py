"""The record that holds one game of Dubh Solus, and the small reads and writes that keep it consistent.

Triangles here have their true numbers, which are Bright's.
"""

import numpy as np

from ...core.intrinsics import size, summer
from ...core.jit import Record, rule
from .board import AS_SEEN, STAR, TRIANGLES

BRIGHT, DARK = 0, 1
SIDES = ("bright", "dark")
KINDS = ("spirit", "genius", "farmer", "sailor")
SPIRIT, GENIUS, FARMER, SAILOR = range(4)
PICKING, LANDING, ANSWERING, OVER = range(4)
ENDINGS = ("count", "outright", "forfeit")
COUNT, OUTRIGHT, FORFEIT = range(3)
EVENTS = ("pass", "conversion", "capture", "recapture", "return", "straying", "turning", "loss")
PASSED, CONVERTED, CAPTURED, RECAPTURED, RETURNED, STRAYED, TURNED, LOST = range(len(EVENTS))
NONE = -1

PIECES_PER_KIND, PIECES_PER_SIDE = 7, 28
TURNS_TO_RETURN = 7
HOMES = AS_SEEN[:, [(27, 23, 31), (28, 24, 32), (26, 22, 30), (29, 25, 33)]].copy()  # [side, kind, order]
PIECES_AT_HOME = (3, 2, 2)

PICK, LAND, CONVERT, ASK, ANSWER_NO, ANSWER_YES, PASS, NUM_ACTIONS = 0, 196, 245, 252, 272, 273, 274, 275
NUM_QUESTIONS = ANSWER_NO - ASK

RECORD = np.dtype(
    [
        ("chance", np.uint64),
        ("player", np.int64),
        ("turn", np.int64),  # Turns finished by both sides together.
        ("hand", np.int64, 2),  # Rows of HANDS.
        ("possible", np.int64, 2),  # Each side's hands that the public record allows.
        # Sets of triangles that follow from `count`, by side and kind, then by side
        ("pieces", np.int64, (2, 4)),
        ("blocks", np.int64, (2, 4)),
        ("held", np.int64, 2),
        ("blocked", np.int64, 2),
        # What the mask offers: by kind the pieces that can move, and where the picked one can land
        ("movable", np.int64, 4),
        ("landings", np.int64),
        ("turned_at", np.int64, 4),
        ("returns", np.float32, 2),
        ("count", np.int8, (2, 4, TRIANGLES)),
        ("turned", np.int8, (2, TRIANGLES)),  # How many of Dark's farmers and sailors here are turned ones.
        ("waiting", np.int8, 2),
        ("line", np.int8, (2, PIECES_PER_SIDE)),
        ("clock", np.int8, (2, PIECES_PER_SIDE)),  # Turns left to return in. 0 is no deadline.
        ("lost", np.int8, (2, 4)),
        ("answers", np.int8, (2, NUM_QUESTIONS, 2)),  # How often each side has said no and yes.
        ("stops_left", np.int8, 2),
        ("asked", np.int8),  # Questions so far in this turn.
        ("question", np.int8),
        ("phase", np.int8),
        ("picked_kind", np.int8),
        ("picked_at", np.int8),
        ("last_kind", np.int8),
        ("last_origin", np.int8),
        ("last_target", np.int8),
        ("events", np.int16),  # The set of EVENTS in the last turn.
        ("over", np.bool_),
        ("ending", np.int8),
        ("outcome", np.int8, 2),
        # Options that an observation shows
        ("turn_limit", np.int16),
        ("stops", np.int8),  # Those of the side with more.
        ("questions_per_stop", np.int8),
        ("glas", np.bool_),
        ("dark_may_lie", np.bool_),
        ("return_on_capture", np.bool_),
        ("spirits_ignore_cards", np.bool_),
        ("reward_points", np.bool_),
        # Options that it does not. A record that lacks them allows every question, and charges for no lie.
        ("barred_questions", np.int32),  # A set of question ids.
        ("lie_cost", np.float64),
        # Only `begin` reads these.
        ("deal", np.int64, 2),  # Each side's set of hands.
        ("setup", np.int8, (2, 4, PIECES_PER_KIND)),  # Each piece's triangle, or NONE.
        ("stops_by_side", np.int8, 2),
    ],
    align=True,
)
BLANK = np.zeros(1, RECORD)  # Kernels copy it to clear a record.
_total = summer(TRIANGLES)


@rule
def mover(game: Record) -> int:
    """Whose turn it is. The other side acts only to answer."""
    return game.turn & 1


@rule
def plays_as_bright(game: Record, side: int) -> bool:
    return side == BRIGHT or game.glas


@rule
def may_lie(game: Record, side: int) -> bool:
    return game.dark_may_lie and not plays_as_bright(game, side)


@rule
def star_held(game: Record, side: int) -> int:
    return size(game.held[side] & STAR)


@rule
def on_board(game: Record, side: int) -> int:
    """The number of pieces that a side has on the board."""
    return (
        of_kind(game, side, SPIRIT)
        + of_kind(game, side, GENIUS)
        + of_kind(game, side, FARMER)
        + of_kind(game, side, SAILOR)
    )


@rule
def of_kind(game: Record, side: int, kind: int) -> int:
    return _total(game.count[side, kind])


@rule
def turned_count(game: Record, kind: int, triangle: int) -> int:
    return game.turned[kind - FARMER, triangle] if kind >= FARMER else 0


@rule
def add(game: Record, side: int, kind: int, triangle: int, change: int) -> None:
    count = game.count[side, kind, triangle] + change
    game.count[side, kind, triangle] = count
    elsewhere = ~(1 << triangle)
    pieces = game.pieces[side, kind] & elsewhere | (count >= 1) << triangle
    set_pieces(game, side, kind, pieces, game.blocks[side, kind] & elsewhere | (count >= 2) << triangle)


@rule
def set_pieces(game: Record, side: int, kind: int, pieces: int, blocks: int) -> None:
    """Bring the sets of triangles into line with a change of `count`."""
    game.pieces[side, kind], game.blocks[side, kind] = pieces, blocks
    game.held[side] = game.pieces[side, 0] | game.pieces[side, 1] | game.pieces[side, 2] | game.pieces[side, 3]
    game.blocked[side] = game.blocks[side, 0] | game.blocks[side, 1] | game.blocks[side, 2] | game.blocks[side, 3]


@rule
def mark_turned(game: Record, kind: int, triangle: int, change: int) -> None:
    count = game.turned[kind - FARMER, triangle] + change
    game.turned[kind - FARMER, triangle] = count
    game.turned_at[kind] = game.turned_at[kind] & ~(1 << triangle) | (count >= 1) << triangle


@rule
def join_line(game: Record, side: int, kind: int, clock: int) -> None:
    place = game.waiting[side]
    game.line[side, place], game.clock[side, place] = kind, clock
    game.waiting[side] += 1


@rule
def leave_line(game: Record, side: int, place: int) -> None:
    game.waiting[side] -= 1
    for later in range(place, game.waiting[side]):
        game.line[side, later], game.clock[side, later] = (game.line[side, later + 1], game.clock[side, later + 1])
