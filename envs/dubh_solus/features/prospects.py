"""What pieces can reach, capture and spare, and what they are worth: the terms of the features and the searches."""

from typing import Any

import numpy as np

from ....core.intrinsics import contains, members_of, size
from ....core.jit import Array, Record, inlined_rule, rule
from ..board import STAR, TRIANGLES
from ..cards import HAND_SIZE, HANDS, hands_saying
from ..movement import CAPTURES, barriers, open_ground, reach, reach_of_each, steps_allowed
from ..record import ANSWERING, LANDING, TURNS_TO_RETURN, may_lie, on_board, star_held

TRIANGLE_WORTH, BLOCK_WORTH, PIECE_WORTH = 7, 3, 4
# Sets of triangles, by side and kind.
THREATS = np.dtype(
    [
        ("reach", np.int64, (2, 4, TRIANGLES)),  # Of the piece on each triangle, whatever stands there.
        ("reached", np.int64, (2, 4)),  # By any piece.
        ("reached_twice", np.int64, (2, 4)),
        ("spare_landings", np.int64, (2, 4)),  # Of the pieces that can leave at no cost on the star.
        ("open", np.int64, (2, 4)),  # Its `open_ground`.
        ("attackers", np.int64, 2),  # Where each side has a piece that can capture on the star.
        ("threatened", np.int64, 2),  # Where each side's pieces can be captured.
    ]
)


@rule
def material_lead(game: Record, side: int) -> int:
    """In tenths: 0.7 for a star triangle, 0.3 more if it is a block, 0.4 for a piece on the board."""
    return lead_on_star(game, side) + PIECE_WORTH * (on_board(game, side) - on_board(game, 1 - side))


@inlined_rule
def lead_on_star(game: Record, side: int) -> int:
    blocks = size(game.blocked[side] & STAR) - size(game.blocked[1 - side] & STAR)
    return TRIANGLE_WORTH * (star_held(game, side) - star_held(game, 1 - side)) + BLOCK_WORTH * blocks


@inlined_rule
def urgency(game: Record, side: int, place: int) -> float:
    """How near the piece in that place of the waiting line is to being lost, from 0 to 1."""
    clock = game.clock[side, place] if place < game.waiting[side] else 0
    return 1 - (clock - 1) / TURNS_TO_RETURN if clock else 0.0


@rule
def singles(game: Record, side: int, kind: int) -> int:
    """Where a piece of this kind stands outside any block."""
    return game.pieces[side, kind] & ~game.blocked[side]


@rule
def spare(game: Record, side: int, kind: int) -> int:
    """Where a piece of this kind can leave without giving up a triangle or a block on the star."""
    others = other_blocks = 0
    for other in range(4):
        if other != kind:
            others |= game.pieces[side, other]
            other_blocks |= game.blocks[side, other]
    found = game.pieces[side, kind] & (~STAR | other_blocks | others & ~game.blocks[side, kind])
    for triangle in members_of(game.blocks[side, kind] & ~found):
        found |= (game.count[side, kind, triangle] > 2) << triangle
    return found


@inlined_rule
def are_two_spare(game: Record, side: int, kind: int, origin: int) -> bool:
    """Whether two pieces of this kind can leave, and on the star still leave their block behind."""
    return game.count[side, kind, origin] > (3 if contains(STAR, origin) else 1)


@rule
def reach_of(game: Record, side: int, kind: int, origins: int) -> int:
    return reach(kind, origins, barriers(game, side, kind), steps_allowed(game, side, kind))


@rule
def reach_of_kinds(game: Record, side: int) -> tuple[int, int, int, int]:
    pieces = game.pieces[side]
    return (
        reach_of(game, side, 0, pieces[0]),
        reach_of(game, side, 1, pieces[1]),
        reach_of(game, side, 2, pieces[2]),
        reach_of(game, side, 3, pieces[3]),
    )


@inlined_rule
def posts(game: Record, side: int, kind: int) -> tuple[int, int, int]:
    """Where a piece of this kind could next capture on the star, make a block there, and take an empty triangle there.

    A path serves in both directions, so the places from which a goal can be reached are those that it reaches.
    """
    barred, steps = barriers(game, side, kind), steps_allowed(game, side, kind)
    return (
        reach(kind, STAR & game.held[1 - side] & open_ground(game, side, kind), barred, steps),
        reach(kind, STAR & singles(game, side, kind), barred, steps),
        reach(kind, STAR & ~game.held[0] & ~game.held[1], barred, steps),
    )


@rule
def hunted(reached: Any, prey: int) -> int:
    """Where a lone piece of kind `prey` can be captured, given what each opposing kind reaches."""
    found = 0
    for hunter in range(4):
        found |= reached[hunter] * CAPTURES[hunter, prey]
    return found


@rule
def find_threats(game: Record, threats: Record) -> None:
    for side in range(2):
        threatened = threats.attackers[side] = 0
        for kind in range(4):
            _find_reach(game, side, kind, threats)
            threatened |= threats.reached[side, kind] & threats.open[side, kind] & game.held[1 - side]
        threats.threatened[1 - side] = threatened


@inlined_rule
def _find_reach(game: Record, side: int, kind: int, threats: Record) -> None:
    origins, barred, steps = game.pieces[side, kind], barriers(game, side, kind), steps_allowed(game, side, kind)
    free, ground = spare(game, side, kind), open_ground(game, side, kind)
    once = twice = by_spare = 0
    reach_of_each(kind, origins, barred, steps, threats.reach[side, kind])
    for origin in members_of(origins):
        targets = threats.reach[side, kind, origin]
        twice |= targets & once | targets * contains(game.blocks[side, kind], origin)
        once |= targets
        threats.attackers[side] |= (targets & ground & game.held[1 - side] & STAR != 0) << origin
        by_spare |= targets * contains(free, origin)
    threats.reached[side, kind], threats.reached_twice[side, kind] = once, twice
    threats.spare_landings[side, kind], threats.open[side, kind] = by_spare & ground, ground


@rule
def unsafe_ground(game: Record, side: int, kind: int, threats: Record) -> int:
    """Where a piece of this kind could be captured once it has landed. Beside its own kind it makes a block."""
    found = 0
    for hunter in range(4):
        found |= (threats.reached[1 - side, hunter] & threats.open[1 - side, hunter]) * CAPTURES[hunter, kind]
    return found & ~game.pieces[side, kind]


@inlined_rule
def write_shared_globals(game: Record, seat: int, at: Any, out: Array) -> None:
    """Write the fields that every set's summary has, given where they start in it."""
    out[at.seat], out[at.phase + game.phase], out[at.asked] = seat, 1, game.asked / max(game.questions_per_stop, 1)
    if game.phase == LANDING:
        out[at.picked_kind + game.picked_kind] = 1
    if game.phase == ANSWERING:
        out[at.true_answer] = game.player == seat and contains(hands_saying(game.question, True), game.hand[seat])
    for suit in range(4):
        out[at.hand + suit * (HAND_SIZE + 1) + HANDS[game.hand[seat], suit]] = 1
    for place in range(2):
        out[at.stops_left + place] = game.stops_left[seat ^ place] / max(game.stops, 1)
        out[at.urgency + place] = urgency(game, seat ^ place, 0)
    out[at.options], out[at.options + 1] = game.glas, may_lie(game, 1)
    out[at.options + 2], out[at.options + 3] = game.return_on_capture, game.spirits_ignore_cards
