"""Features beyond the env's own, for judging what a piece gives up by leaving and gains by arriving."""

import numpy as np

from ....core.bits import lowest
from ....core.jit import Array, Record, kernel, rule
from ....envs.dubh_solus.board import AS_SEEN, STAR, TRIANGLES
from ....envs.dubh_solus.cards import HAND_SIZE
from ....envs.dubh_solus.features import GLOBAL_FEATURES
from ....envs.dubh_solus.movement import barriers, landings, open_ground, reach, steps_for
from ....envs.dubh_solus.prospects import posts, singles, spare
from ....envs.dubh_solus.record import mover
from ....envs.layout import Field, Layout

MOVE_FEATURES = Layout(
    spare=Field((4,), 1, "an own piece of each kind can leave here at no cost on the star"),
    blocks=Field((2, 4), 1, "each side has a block of each kind here"),
    spare_reach=Field((4,), 1, "a spare piece of each kind can land here"),
    double_reach=Field((4,), 1, "two own pieces of each kind can"),
    attacks=Field((4,), 1, "from here an own piece of each kind could capture on the star"),
    supports=Field((4,), 1, "it could make a block on the star"),
    approaches=Field((4,), 1, "it could take an empty star triangle"),
    opposing_spare_reach=Field((4,), 1, "the probability that a spare opposing piece of each kind can get here"),
    opposing_spare=Field((), 1, "a spare opposing piece stands here"),
    attacker=Field((), 1, "the probability that an opposing piece here can capture on the star"),
    opposing_block=Field((), 1, "the probability that the opponent can make a block here"),
)
_F, _BELIEF, _COUNTS = MOVE_FEATURES.starts, GLOBAL_FEATURES.starts.belief, HAND_SIZE + 1


def move_features(games: Array, overall: Array) -> Array:
    """`(games, triangle, feature)` for the side to move. `overall` holds its `GLOBAL_FEATURES`, for the belief."""
    planes = np.zeros((len(games), TRIANGLES, MOVE_FEATURES.size), np.float32)
    _write_rows(games, np.ascontiguousarray(overall), planes)
    return planes


@kernel
def _write_rows(games: Array, overall: Array, planes: Array) -> None:
    for row in range(len(games)):
        for kind in range(4):
            _write_own(games[row], mover(games[row]), kind, planes[row])
            _write_opposing(games[row], mover(games[row]), kind, overall[row], planes[row])


@rule
def paint(planes: Array, seat: int, feature: int, triangles: int, value: float) -> None:
    """Add `value` to one feature of each of these triangles. `planes` is [triangle as this seat sees it, feature]."""
    while triangles:
        planes[AS_SEEN[seat, lowest(triangles)], feature] += value
        triangles &= triangles - 1


@rule
def _write_own(game: Record, seat: int, kind: int, planes: Array) -> None:
    free = spare(game, seat, kind)
    once = twice = by_spare = 0
    origins = game.pieces[seat, kind]
    while origins:
        origin = lowest(origins)
        origins &= origins - 1
        targets = landings(game, seat, kind, origin)
        twice |= targets if game.count[seat, kind, origin] > 1 else targets & once
        once |= targets
        by_spare |= targets * (free >> origin & 1)
    paint(planes, seat, _F.spare + kind, free, 1.0)
    paint(planes, seat, _F.blocks + kind, game.blocks[seat, kind], 1.0)
    paint(planes, seat, _F.spare_reach + kind, by_spare, 1.0)
    paint(planes, seat, _F.double_reach + kind, twice, 1.0)
    attacks, supports, approaches = posts(game, seat, kind)
    paint(planes, seat, _F.attacks + kind, attacks, 1.0)
    paint(planes, seat, _F.supports + kind, supports, 1.0)
    paint(planes, seat, _F.approaches + kind, approaches, 1.0)


@rule
def _write_opposing(game: Record, seat: int, kind: int, overall: Array, planes: Array) -> None:
    side = 1 - seat
    free, barred = spare(game, side, kind), barriers(game, side, kind)
    prey = game.held[seat] & open_ground(game, side, kind) & STAR
    paint(planes, seat, _F.blocks + 4 + kind, game.blocks[side, kind], 1.0)
    paint(planes, seat, _F.opposing_spare, free, 1.0)
    for cards in range(_COUNTS):
        prob, steps = np.float64(overall[_BELIEF + kind * _COUNTS + cards]), steps_for(game, kind, cards)
        if prob:
            reached = reach(kind, free, barred, steps)
            paint(planes, seat, _F.opposing_spare_reach + kind, reached, prob)
            paint(planes, seat, _F.opposing_block, reached & singles(game, side, kind) & ~free, prob)
            paint(planes, seat, _F.attacker, reach(kind, prey, barred, steps) & game.pieces[side, kind], prob)
