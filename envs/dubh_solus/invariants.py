"""What holds in every state that play can reach. States from outside are checked against it."""

import numpy as np

from ...core.errors import InputError
from ...core.jit import Array, Record
from .board import HEPTAGON_SIZE, count_star_triangles
from .record import BRIGHT, COUNT, DARK, FARMER, FORFEIT, KINDS, LANDING, PIECES_PER_KIND, SIDES
from .rules import hands_saying


def check(game: Record) -> None:
    _check_board(game)
    for side in (BRIGHT, DARK):
        _check_side(game, side)
    side = game["turn"] % 2
    if not game["over"] and game["turn"] >= 2 * game["turn_limit"]:
        raise InputError(f"turn {game['turn']} is past the limit of {game['turn_limit']} for each side")
    if game["asked"] > game["questions_per_stop"] or (game["question"] >= 0 and not game["asked"]):
        raise InputError("the questions asked in this turn do not fit a stop")
    if game["phase"] == LANDING:
        if not game["count"][side, game["picked_kind"], game["picked_at"]] or not game["landings"]:
            raise InputError("the picked piece is not there, or cannot move")
    elif max(game["picked_kind"], game["picked_at"]) >= 0:
        raise InputError("a piece is picked although none is being landed")
    if game["over"]:
        _check_outcome(game)


def owned(game: Record, side: int) -> Array:
    """A side's own pieces by kind, wherever they are. Turned pieces count as Bright's."""
    turned = np.append([0, 0], game["turned"].sum(axis=1))
    in_line = np.bincount(game["line"][side, : game["waiting"][side]], minlength=4)
    return game["count"][side].sum(axis=1) + in_line + game["lost"][side] + (turned if side == BRIGHT else -turned)


def _check_board(game: Record) -> None:
    shared = np.flatnonzero(game["count"].any(axis=1).all(axis=0))
    if len(shared):
        raise InputError(f"triangle {shared[0]} holds pieces of both sides")
    if (game["turned"] > game["count"][DARK, FARMER:]).any():
        raise InputError("turned pieces must be among Dark's farmers and sailors")
    if game["turned"][:, :HEPTAGON_SIZE].any():
        raise InputError("a turned piece cannot stand on the heptagon")
    if game["glas"] and game["turned"].any():
        raise InputError("no piece is turned under glas rules")


def _check_outcome(game: Record) -> None:
    bright, dark = count_star_triangles(game["count"]).tolist()
    outcome = game["outcome"].tolist()
    if game["ending"] == FORFEIT:
        fits = sorted(outcome) == [-1, 1]
    else:
        lead = (bright > dark) - (bright < dark)
        in_time = game["turn"] == 2 * game["turn_limit"] if game["ending"] == COUNT else bool(bright) != bool(dark)
        fits = in_time and outcome == [lead, -lead]
    if not fits:
        raise InputError("the outcome does not follow from the game")


def _check_side(game: Record, side: int) -> None:
    name, counts = SIDES[side].title(), owned(game, side)
    as_bright = side == BRIGHT or game["glas"]
    for kind in (FARMER, FARMER + 1):
        plain, converted = counts[kind], counts[kind - FARMER]
        if plain + converted != 2 * PIECES_PER_KIND or plain > PIECES_PER_KIND or (plain < 7 and not as_bright):
            raise InputError(
                f"{name} has {plain} of kind {KINDS[kind]} and {converted} of kind {KINDS[kind - FARMER]}, but "
                "each side has seven of a kind, and only conversion turns the first into the second"
            )
    clocks = game["clock"][side, : game["waiting"][side]]
    if as_bright and ((clocks < 1).any() or (np.diff(clocks) < 0).any()):
        raise InputError(f"{name}'s waiting pieces need clocks from 1 to 7, the shortest first")
    if not as_bright and (clocks.any() or game["lost"][side].any()):
        raise InputError("Dark's captured pieces have no clock and are never lost")
    if not game["possible"][side] >> game["hand"][side] & 1:
        raise InputError(f"{name}'s hand is not among its possible hands")
    if as_bright or not game["dark_may_lie"]:
        for question, yes in np.argwhere(game["answers"][side]):
            if game["possible"][side] & ~hands_saying(question, yes):
                raise InputError(f"{name} cannot lie, but has a possible hand for which an answer is false")
    questions = game["answers"][1 - side].sum() + (game["question"] >= 0 and game["turn"] % 2 == side)
    if questions > (int(game["stops"]) - game["stops_left"][side]) * int(game["questions_per_stop"]):
        raise InputError(f"{name} has more stops left than the options and its questions allow")
