"""Setting up a position by hand."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from ...core.errors import InputError, one_of, whole_between
from ...core.jit import Array
from ...core.settings import AnyCase, Settings, between
from ..game_state import GameState
from .board import TRIANGLES
from .cards import HANDS
from .game import RULE_OPTIONS, DubhSolus
from .record import BRIGHT, DARK, FARMER, KINDS, PICKING, PIECES_PER_KIND, PIECES_PER_SIDE, SIDES, TURNS_TO_RETURN
from .view import MAX_STOPS, OBSERVATION

_Kind = Annotated[Literal["spirit", "genius", "farmer", "sailor"], AnyCase]
_Triangles = Annotated[list[Annotated[int, between(0, TRIANGLES - 1)]], Field(max_length=2 * PIECES_PER_KIND)]
_Stops = Annotated[int, between(0, MAX_STOPS)]


class _Position(Settings):
    bright: dict[_Kind, _Triangles]
    dark: dict[_Kind, _Triangles]
    turned: dict[Annotated[Literal["farmer", "sailor"], AnyCase], _Triangles]
    stops_left: tuple[_Stops, _Stops]


def position(
    *,
    bright: Mapping[str, Sequence[int]],
    dark: Mapping[str, Sequence[int]],
    hands: Any,
    turned: Mapping[str, Sequence[int]] | None = None,
    waiting: Mapping[str, Sequence[Any]] | None = None,
    to_move: str = "bright",
    turns_played: int = 0,
    stops_left: Sequence[int] | None = None,
    **options: Any,
) -> GameState:
    """Set up a state at the start of a turn.

    Triangles have their true numbers, which are Bright's, for both sides. Pieces named nowhere are lost for good,
    except that Dark's, which never are outside glas rules, join the end of its line.

    Args:
        bright: By kind, the triangles of Bright's pieces, each named once for every piece on it.
        dark: Likewise for Dark.
        hands: Bright's and Dark's, each as four counts that sum to 5.
        turned: Likewise by kind, the turned farmers and sailors, in addition to `dark`.
        waiting: By side, its line: kinds, or `(kind, turns left)` pairs. A bare kind has all its time left.
        to_move: `"bright"` or `"dark"`.
        turns_played: The turns that each side has finished, beyond Bright's extra one when Dark is to move.
        stops_left: Bright's and Dark's. By default, all of them.
        **options: The game's options. A `setup` says which pieces exist.

    Raises:
        InputError: The position breaks an invariant of the rules. Whether play could reach it is not checked.
    """
    game = DubhSolus(options)
    stops = game.stops_by_side if stops_left is None else stops_left
    given = _Position.parse({"bright": bright, "dark": dark, "turned": turned or {}, "stops_left": stops}, "position")
    bright_hand, dark_hand = HANDS[game.dealt_rows(hands, ((2,),), "hands must be [Bright's, Dark's]")]
    side_to_move = SIDES.index(one_of("side to move", to_move, SIDES))
    if not isinstance(waiting or {}, Mapping):
        raise InputError("waiting must map 'bright' or 'dark' to a list of kinds")
    lines = {one_of("side", side, SIDES): line for side, line in (waiting or {}).items()}

    observation = np.zeros(OBSERVATION.size, np.int64)
    seen = OBSERVATION.read_all(observation)
    turned_counts = _counts(given.turned)
    seen["pieces"][:] = _counts(given.bright), _counts(given.dark) + turned_counts
    seen["turned"][:] = turned_counts[FARMER:]
    own_counts = _counts(given.bright) + turned_counts, _counts(given.dark)
    for side in (BRIGHT, DARK):
        as_bright = side == BRIGHT or game.options.glas
        off_board = game.army[side] - own_counts[side].sum(axis=1)
        _fill_line(seen, side, as_bright, lines.get(SIDES[side], ()), off_board)
    seen["hand"][:], seen["stops_left"][:] = bright_hand, given.stops_left
    seen["possible_hands"][:], seen["phase"][PICKING] = game.allowed_hands, 1
    seen["turn"][()] = 2 * whole_between("turns_played", turns_played, 0, game.options.turn_limit - 1) + side_to_move
    seen["to_act"][()] = side_to_move == BRIGHT
    for name in RULE_OPTIONS:
        seen[name][()] = getattr(game.options, name)
    seen["stops"][()], seen["reward_points"][()] = max(game.stops_by_side), game.options.reward == "points"
    return GameState.rebuild_for(game, observation, dark_hand)


def _counts(pieces: Mapping[Any, list[int]]) -> Array:
    return np.array([np.bincount(np.array(pieces.get(kind, []), int), minlength=TRIANGLES) for kind in KINDS])


def _fill_line(seen: dict[str, Array], side: int, as_bright: bool, given: Any, off_board: Array) -> None:
    if isinstance(given, str) or not isinstance(given, Sequence):
        raise InputError("a waiting line must be a list of kinds or of (kind, turns left) pairs")
    line = [_waiting_piece(entry, as_bright) for entry in given[: PIECES_PER_SIDE + 1]]
    missing = off_board - np.bincount(np.array([kind for kind, _ in line], int), minlength=4)
    if as_bright:
        converted = np.maximum(-missing[:FARMER], 0)
        missing += np.append(converted, -converted)
    if (missing < 0).any():
        raise InputError(
            f"{SIDES[side].title()} has too many pieces: it has those of its setup, by default seven of each kind, "
            "though conversion makes spirits of farmers and geniuses of sailors"
        )
    if as_bright:
        seen["lost"][side] = missing
    else:
        line += [(kind, 0) for kind in range(4) for _ in range(missing[kind])]
    for place, (kind, clock) in enumerate(line):
        seen["waiting"][side, place], seen["clocks"][side, place] = kind + 1, clock


def _waiting_piece(entry: Any, as_bright: bool) -> tuple[int, int]:
    if isinstance(entry, list | tuple) and len(entry) == 2:
        kind, clock = entry[0], whole_between("a waiting piece's turns left", entry[1], 1, TURNS_TO_RETURN)
    else:
        kind, clock = entry, TURNS_TO_RETURN * as_bright
    return KINDS.index(one_of("kind", kind, KINDS)), clock
