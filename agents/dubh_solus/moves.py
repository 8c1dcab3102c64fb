"""Whole moves, each of which takes two actions: a pick and a landing."""

from typing import Any, Protocol

import numpy as np

from ...core.intrinsics import contains, members_of
from ...core.jit import Array, Record, inlined_rule, rule
from ...envs.dubh_solus.board import AS_SEEN, HEPTAGON, HEPTAGON_SIZE, TRIANGLES
from ...envs.dubh_solus.game import DubhSolus
from ...envs.dubh_solus.movement import landings
from ...envs.dubh_solus.record import CONVERT, LAND, LANDING, PASS, PICK, RECORD
from ...envs.dubh_solus.turn import may_convert
from ...envs.dubh_solus.view import HIDDEN

# `action` is the one now due for making it, and `value` is its holder's to use.
_FIELDS = [*((name, "i8") for name in ("kind", "origin", "target", "action")), ("value", "f8"), ("convert", "?")]
MOVE = np.dtype(_FIELDS, align=True)
# A network's logit for a move is the sum of the two scores at these `places`. The place -1 adds nothing.
SCORED_MOVE = np.dtype([*_FIELDS, ("places", "i8", 2)], align=True)
# Turning can give Dark 14 pieces on top of its own 28.
MAX_MOVES = 42 * (TRIANGLES + HEPTAGON_SIZE)


class MoveScores(Protocol):
    """What a network makes of the moves in a batch of positions."""

    @property
    def scores(self) -> Any:
        """The tensor that `places` index, once it is flattened."""

    def best(self, games: Array, masks: Array, count: int, noise: float, keys: Array) -> Array:
        """Return `no_moves`, filled best first with the legal moves of highest logit, which is their `value`.

        With Gumbel noise of scale `noise` added to the logits, they are a sample without replacement.
        """


def no_moves(games: int, count: int) -> Array:
    """Return passes, by game and place. There is one more place than `count`, since sorting needs a spare one."""
    moves = np.zeros((games, count + 1), SCORED_MOVE)
    moves["action"], moves["places"] = PASS, -1
    return moves


def as_actions(seats: Array, moves: Array) -> tuple[Array, Array]:
    """Return each move's pick and its landing."""
    origins, targets = AS_SEEN[seats, moves["origin"]], AS_SEEN[seats, moves["target"]]
    return PICK + moves["kind"] * TRIANGLES + origins, np.where(moves["convert"], CONVERT, LAND) + targets


def positions(observations: Array) -> Array:
    """Rebuild the games that the observations show, with any hand standing in for the opponent's."""
    games = np.zeros(len(observations), RECORD)
    DubhSolus.kernels.rebuild(games, observations, np.zeros((len(games), HIDDEN.size), np.int16))
    return games


@rule
def list_moves(game: Record, mask: Array, moves: Array) -> int:
    """Write out the moves whose next action the mask offers, and return their number."""
    side, has_picked, count = game.player, game.phase == LANDING, 0
    for kind in range(4):
        picked = 1 << game.picked_at if has_picked and kind == game.picked_kind else 0
        converting = HEPTAGON * may_convert(game, side, kind)
        for origin in members_of(picked if has_picked else game.movable[kind]):
            pick = PICK + kind * TRIANGLES + AS_SEEN[side, origin]
            for target in members_of(landings(game, side, kind, origin)):
                for convert in range(1 + contains(converting, target)):
                    action = (CONVERT if convert else LAND) + AS_SEEN[side, target] if has_picked else pick
                    if mask[action] and count < len(moves):
                        option = moves[count]
                        option.kind, option.origin, option.target = kind, origin, target
                        option.convert, option.action = convert == 1, action
                        count += 1
    return count


@inlined_rule
def insert_move(beam: Array, count: int, width: int, value: float) -> Record:
    """Make room for a move of this value among the `count` in order, and return it. A full beam loses its last."""
    place = min(count, width - 1)
    while place and beam[place - 1].value < value:
        beam[place] = beam[place - 1]
        place -= 1
    beam[place].value = value
    return beam[place]


@rule
def swap(moves: Array, first: int, second: int) -> None:
    spare = len(moves) - 1
    moves[spare] = moves[first]
    moves[first] = moves[second]
    moves[second] = moves[spare]


@rule
def keep_best(moves: Array, count: int, keep: int) -> int:
    """Bring the moves of highest value to the front, best first, and return their number."""
    for place in range(min(keep, count)):
        top = place
        for index in range(place + 1, count):
            if moves[index].value > moves[top].value:
                top = index
        swap(moves, place, top)
    return min(keep, count)
