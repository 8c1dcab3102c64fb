"""A move and all that follows from it, up to the end of the turn or of the game."""

from ...core.intrinsics import contains, lowest
from ...core.jit import Record, rule
from .board import BOARD, HEPTAGON, HEPTAGON_SIZE, STAR, STAR_SIZE
from .cards import hands_saying
from .movement import FREE, hands_that_reach, landings_within, moves_turned
from .record import (
    BRIGHT,
    CAPTURED,
    CONVERTED,
    COUNT,
    DARK,
    FARMER,
    HOMES,
    LOST,
    NONE,
    NUM_QUESTIONS,
    OUTRIGHT,
    OVER,
    PASSED,
    PICKING,
    RECAPTURED,
    RETURNED,
    SAILOR,
    STRAYED,
    TURNED,
    TURNS_TO_RETURN,
    add,
    join_line,
    leave_line,
    mark_turned,
    mover,
    plays_as_bright,
    star_held,
    turned_count,
)


@rule
def may_convert(game: Record, side: int, kind: int) -> bool:
    return kind >= FARMER and plays_as_bright(game, side)


@rule
def move(game: Record, kind: int, origin: int, target: int, convert: bool) -> None:
    """Make a legal move for the side whose turn it is, and finish the turn."""
    side = mover(game)
    game.last_kind, game.last_origin, game.last_target = kind, origin, target
    game.events = convert << CONVERTED
    is_turned, captures = moves_turned(game, side, kind, origin), contains(game.held[1 - side], target)
    add(game, side, kind, origin, -1)
    if is_turned:
        mark_turned(game, kind, origin, -1)
    if captures:
        _capture(game, 1 - side, target)
    if is_turned and target < HEPTAGON_SIZE:
        add(game, BRIGHT, kind, target, 1)
        game.events |= 1 << STRAYED
    else:
        # A farmer becomes a spirit, and a sailor a genius.
        add(game, side, kind - FARMER if convert else kind, target, 1)
        if is_turned:
            mark_turned(game, kind, target, 1)
        if target < HEPTAGON_SIZE <= origin and (game.return_on_capture or not captures):
            _bring_back(game, side)
    _end_turn(game, side)


@rule
def pass_turn(game: Record) -> None:
    game.last_kind = game.last_origin = game.last_target = NONE
    game.events = 1 << PASSED
    _end_turn(game, mover(game))


@rule
def _capture(game: Record, owner: int, triangle: int) -> None:
    game.events |= 1 << CAPTURED
    taken = 0
    for kind in range(4):
        if game.count[owner, kind, triangle]:
            taken |= 1 << kind
            add(game, owner, kind, triangle, -1)
    for kind in range(4):
        if not contains(taken, kind):
            continue
        if turned_count(game, kind, triangle):
            mark_turned(game, kind, triangle, -1)
            _recapture(game, kind)
        else:
            join_line(game, owner, kind, TURNS_TO_RETURN if plays_as_bright(game, owner) else 0)


@rule
def _recapture(game: Record, kind: int) -> None:
    game.events |= 1 << RECAPTURED
    room = HEPTAGON & ~game.held[DARK]
    if room:
        add(game, BRIGHT, kind, lowest(room), 1)
    else:
        # Bright's clocks tick at the end of this very turn, which is not one of the seven.
        join_line(game, BRIGHT, kind, TURNS_TO_RETURN + 1)


@rule
def next_to_return(game: Record, side: int) -> tuple[int, int]:
    """The place in line of the first waiting piece that has a free home, and that home. NONE if there is none."""
    for place in range(game.waiting[side]):
        for order in range(3):
            home = HOMES[side, game.line[side, place], order]
            if not contains(game.held[1 - side], home):
                return place, home
    return NONE, NONE


@rule
def returning_ground(game: Record, side: int) -> int:
    """Where a landing from outside the heptagon would bring a waiting piece back."""
    if next_to_return(game, side)[0] == NONE:
        return 0
    return HEPTAGON if game.return_on_capture else HEPTAGON & ~game.held[1 - side]


@rule
def _bring_back(game: Record, side: int) -> None:
    place, home = next_to_return(game, side)
    if place != NONE:
        add(game, side, game.line[side, place], home, 1)
        leave_line(game, side, place)
        game.events |= 1 << RETURNED


@rule
def isolated(game: Record, kind: int) -> int:
    """Bright's pieces of this kind that are alone on their triangles, off the heptagon."""
    alone = game.pieces[BRIGHT, kind] & ~game.blocks[BRIGHT, kind] & ~HEPTAGON
    for other in range(4):
        if other != kind:
            alone &= ~game.pieces[BRIGHT, other]
    return alone


@rule
def _find_stuck(game: Record, kind: int) -> int:
    """Whether a piece is stuck or not is public, so either way it rules out some of Bright's hands."""
    stuck, unchecked = 0, isolated(game, kind)
    while unchecked:
        triangle = lowest(unchecked)
        unchecked &= unchecked - 1
        freeing_hands = hands_that_reach(game, BRIGHT, kind, triangle, BOARD)
        if contains(freeing_hands, game.hand[BRIGHT]):
            game.possible[BRIGHT] &= freeing_hands
        else:
            game.possible[BRIGHT] &= ~freeing_hands
            stuck |= 1 << triangle
    return stuck


@rule
def _turn_stuck_pieces(game: Record) -> None:
    for kind, stuck in ((FARMER, _find_stuck(game, FARMER)), (SAILOR, _find_stuck(game, SAILOR))):
        while stuck:
            triangle = lowest(stuck)
            stuck &= stuck - 1
            add(game, BRIGHT, kind, triangle, -1)
            add(game, DARK, kind, triangle, 1)
            mark_turned(game, kind, triangle, 1)
            game.events |= 1 << TURNED


@rule
def _tick_clocks(game: Record, side: int) -> None:
    for place in range(game.waiting[side] - 1, -1, -1):
        game.clock[side, place] -= 1
        if game.clock[side, place] == 0:
            game.lost[side, game.line[side, place]] += 1
            leave_line(game, side, place)
            game.events |= 1 << LOST


@rule
def _is_shut_out(game: Record, side: int) -> bool:
    """No piece is on the star, and none could land there even if its kind were free."""
    if game.held[side] & STAR:
        return False
    for kind in range(4):
        unchecked = game.pieces[side, kind]
        while unchecked:
            if landings_within(game, side, kind, lowest(unchecked), FREE) & STAR:
                return False
            unchecked &= unchecked - 1
    return True


@rule
def _end_turn(game: Record, side: int) -> None:
    if plays_as_bright(game, side):
        _tick_clocks(game, side)
    else:
        _turn_stuck_pieces(game)
    game.turn += 1
    game.player, game.phase, game.asked = 1 - side, PICKING, 0
    game.picked_kind = game.picked_at = NONE
    if game.held[side] & STAR and _is_shut_out(game, 1 - side):
        finish(game, OUTRIGHT, 1 if side == BRIGHT else -1, 1 if side == DARK else -1)
    elif game.turn >= 2 * game.turn_limit:
        lead = star_held(game, BRIGHT) - star_held(game, DARK)
        finish(game, COUNT, (lead > 0) - (lead < 0), (lead < 0) - (lead > 0))


@rule
def lies_told(game: Record) -> int:
    """How many of Dark's answers were false."""
    lies = 0
    for question in range(NUM_QUESTIONS):
        holds = contains(hands_saying(question, True), game.hand[DARK])
        lies += game.answers[DARK, question, 0 if holds else 1]
    return lies


@rule
def finish(game: Record, ending: int, bright_outcome: int, dark_outcome: int) -> None:
    game.over, game.phase, game.ending, game.player = True, OVER, ending, BRIGHT
    game.picked_kind = game.picked_at = game.question = NONE
    game.outcome[BRIGHT], game.outcome[DARK] = bright_outcome, dark_outcome
    margin = abs(star_held(game, BRIGHT) - star_held(game, DARK)) if ending == COUNT else STAR_SIZE
    stake = margin if game.reward_points else 1
    fine = game.lie_cost * lies_told(game) if game.lie_cost else 0.0
    game.returns[BRIGHT], game.returns[DARK] = bright_outcome * stake + fine, dark_outcome * stake - fine
