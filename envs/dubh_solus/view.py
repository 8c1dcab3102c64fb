"""What one Dubh Solus player sees.

In every pair the player's own entry comes first, and Dark sees each triangle by its mirror image.
"""

from ...core.intrinsics import finder, flagger, lowest
from ...core.jit import Array, Record, inlined_rule, rule
from ..layout import Field, Layout
from .board import AS_SEEN, TRIANGLES, copy_as_seen, triangles_above
from .cards import HAND_INDEX, HAND_SIZE, HANDS, NUM_HANDS
from .record import (
    ANSWERING,
    COUNT,
    DARK,
    ENDINGS,
    EVENTS,
    FARMER,
    FORFEIT,
    LANDING,
    NONE,
    NUM_QUESTIONS,
    OUTRIGHT,
    OVER,
    PICKING,
    PIECES_PER_KIND,
    PIECES_PER_SIDE,
    TURNS_TO_RETURN,
    mover,
    set_pieces,
)
from .rules import find_choices
from .turn import finish

MAX_TURN_LIMIT, MAX_STOPS, MAX_QUESTIONS_PER_STOP = 10_000, 10, 10
_MOST_OF_A_KIND = 2 * PIECES_PER_KIND  # Through conversion or turning.
_NUM_EVENTS, _NUM_ENDINGS = len(EVENTS), len(ENDINGS)

OBSERVATION = Layout(
    pieces=Field((2, 4, TRIANGLES), _MOST_OF_A_KIND, "pieces by side, kind and triangle; Dark's include turned ones"),
    turned=Field((2, TRIANGLES), PIECES_PER_KIND, "turned farmers and turned sailors by triangle"),
    hand=Field((4,), HAND_SIZE, "the player's cards: fire, water, earth, air"),
    possible_hands=Field((2, NUM_HANDS), 1, "each side's hands, as rows of `HANDS`, that the game so far allows"),
    waiting=Field((2, PIECES_PER_SIDE), 4, "each waiting line in order, as kind + 1; then zeros"),
    clocks=Field((2, PIECES_PER_SIDE), TURNS_TO_RETURN, "turns that each waiting piece has left; 0 is no deadline"),
    lost=Field((2, 4), _MOST_OF_A_KIND, "pieces lost for good, by kind"),
    answers=Field(
        (2, 4, HAND_SIZE, 2),
        MAX_STOPS * MAX_QUESTIONS_PER_STOP,
        "how often each side said no and yes, by suit and n - 1",
    ),
    seat=Field((), 1, "0 for Bright, 1 for Dark"),
    to_act=Field((), 1, "1 if the next action is this player's"),
    phase=Field((4,), 1, "one-hot: picking, landing, answering, over"),
    turn=Field((), 2 * MAX_TURN_LIMIT, "turns finished by both sides together; even on Bright's turn"),
    picked_kind=Field((), 4, "while landing, kind + 1"),
    picked_triangle=Field((), TRIANGLES, "while landing, triangle + 1"),
    question=Field((), NUM_QUESTIONS, "while answering, suit * 5 + n"),
    asked=Field((), MAX_QUESTIONS_PER_STOP, "questions asked in this turn"),
    stops_left=Field((2,), MAX_STOPS, "stops not yet spent"),
    last_kind=Field((), 4, "the last move's kind + 1; 0 at the start and after a pass"),
    last_move=Field((2,), TRIANGLES, "its origin + 1 and target + 1"),
    last_events=Field((_NUM_EVENTS,), 1, f"what the last turn held: {', '.join(EVENTS)}"),
    ending=Field((_NUM_ENDINGS,), 1, f"one-hot at the end: {', '.join(ENDINGS)}"),
    outcome=Field((2,), 1, "at the end: 1 won, 0 drawn, -1 lost", low=-1),
    glas=Field((), 1, "the option"),
    turn_limit=Field((), MAX_TURN_LIMIT, "the option"),
    stops=Field((), MAX_STOPS, "the option; of a pair, the larger"),
    questions_per_stop=Field((), MAX_QUESTIONS_PER_STOP, "the option"),
    dark_may_lie=Field((), 1, "the option"),
    return_on_capture=Field((), 1, "the option"),
    spirits_ignore_cards=Field((), 1, "the option"),
    reward_points=Field((), 1, "1 if the reward is the margin"),
)
"""The `Layout` of an observation."""
HIDDEN = Layout(opposing_hand=Field((4,), HAND_SIZE, "fire, water, earth, air"))
"""The `Layout` of all that an observation leaves out, which is the opposing hand."""
AT = OBSERVATION.starts
_flag_hands, _hands_above, _places_above = flagger(range(NUM_HANDS)), finder(NUM_HANDS), finder(PIECES_PER_SIDE)


@rule
def _seen_or_none(seat: int, triangle: int) -> int:
    return NONE if triangle == NONE else AS_SEEN[seat, triangle]


@rule
def write_observation(game: Record, seat: int, out: Array) -> None:
    """`out` starts as zeros."""
    for place in range(2):
        _write_side(game, seat, place, out)
    for kind in range(FARMER, 4):
        if game.turned_at[kind]:
            copy_as_seen(seat, out[AT.turned + (kind - FARMER) * TRIANGLES :], game.turned[kind - FARMER])
    for suit in range(4):
        out[AT.hand + suit] = HANDS[game.hand[seat], suit]
    out[AT.seat], out[AT.to_act] = seat, seat == game.player and not game.over
    out[AT.phase + game.phase] = 1
    out[AT.turn], out[AT.question], out[AT.asked] = game.turn, game.question + 1, game.asked
    out[AT.picked_kind], out[AT.last_kind] = game.picked_kind + 1, game.last_kind + 1
    out[AT.picked_triangle] = _seen_or_none(seat, game.picked_at) + 1
    out[AT.last_move] = _seen_or_none(seat, game.last_origin) + 1
    out[AT.last_move + 1] = _seen_or_none(seat, game.last_target) + 1
    for event in range(_NUM_EVENTS):
        out[AT.last_events + event] = game.events >> event & 1
    if game.over:
        out[AT.ending + game.ending] = 1
    out[AT.glas], out[AT.turn_limit], out[AT.reward_points] = game.glas, game.turn_limit, game.reward_points
    out[AT.stops], out[AT.questions_per_stop] = game.stops, game.questions_per_stop
    out[AT.dark_may_lie], out[AT.return_on_capture] = game.dark_may_lie, game.return_on_capture
    out[AT.spirits_ignore_cards] = game.spirits_ignore_cards


@rule
def _write_side(game: Record, seat: int, place: int, out: Array) -> None:
    side = seat ^ place
    for kind in range(4):
        copy_as_seen(seat, out[AT.pieces + (place * 4 + kind) * TRIANGLES :], game.count[side, kind])
        out[AT.lost + place * 4 + kind] = game.lost[side, kind]
    _flag_hands(out[AT.possible_hands + place * NUM_HANDS :], game.possible[side])
    for position in range(game.waiting[side]):
        out[AT.waiting + place * PIECES_PER_SIDE + position] = game.line[side, position] + 1
        out[AT.clocks + place * PIECES_PER_SIDE + position] = game.clock[side, position]
    given, answers = game.answers[side], out[AT.answers + place * 2 * NUM_QUESTIONS :]
    for question in range(NUM_QUESTIONS):
        answers[2 * question], answers[2 * question + 1] = given[question, 0], given[question, 1]
    out[AT.stops_left + place], out[AT.outcome + place] = game.stops_left[side], game.outcome[side]


@rule
def write_hidden(game: Record, seat: int, out: Array) -> None:
    for suit in range(4):
        out[suit] = HANDS[game.hand[1 - seat], suit]


@rule
def restore(game: Record, seen: Array, hidden: Array) -> None:
    """The inverse of `write_observation` and `write_hidden`. `game` starts as zeros, but for its options."""
    restore_position(game, seen, hidden)
    find_choices(game)


@rule
def restore_position(game: Record, seen: Array, hidden: Array) -> None:
    """All of `restore` but the choices that the mask offers."""
    seat = seen[AT.seat]
    game.hand[seat] = HAND_INDEX[seen[AT.hand], seen[AT.hand + 1], seen[AT.hand + 2]]
    game.hand[1 - seat] = HAND_INDEX[hidden[0], hidden[1], hidden[2]]
    for kind in range(FARMER, 4):
        copy_as_seen(seat, game.turned[kind - FARMER], seen[AT.turned + (kind - FARMER) * TRIANGLES :])
    for place in range(2):
        _restore_side(game, seat, place, seen)
    game.turn, game.question, game.asked = seen[AT.turn], seen[AT.question] - 1, seen[AT.asked]
    game.picked_kind, game.last_kind = seen[AT.picked_kind] - 1, seen[AT.last_kind] - 1
    game.picked_at = _seen_or_none(seat, seen[AT.picked_triangle] - 1)
    game.last_origin = _seen_or_none(seat, seen[AT.last_move] - 1)
    game.last_target = _seen_or_none(seat, seen[AT.last_move + 1] - 1)
    for event in range(_NUM_EVENTS):
        game.events |= seen[AT.last_events + event] << event
    game.glas, game.turn_limit, game.reward_points = (seen[AT.glas], seen[AT.turn_limit], seen[AT.reward_points])
    game.stops, game.questions_per_stop = seen[AT.stops], seen[AT.questions_per_stop]
    game.dark_may_lie, game.return_on_capture = seen[AT.dark_may_lie], seen[AT.return_on_capture]
    game.spirits_ignore_cards = seen[AT.spirits_ignore_cards]
    _find_sets(game)  # Not sooner, since a processor is slow to read what it has only just written.
    game.player, game.phase, game.ending = mover(game), PICKING, NONE
    if seen[AT.phase + OVER]:
        ending = FORFEIT if seen[AT.ending + FORFEIT] else OUTRIGHT if seen[AT.ending + OUTRIGHT] else COUNT
        finish(game, ending, seen[AT.outcome + seat], seen[AT.outcome + (seat ^ DARK)])
    elif game.question != NONE:
        game.player, game.phase = 1 - mover(game), ANSWERING
    elif min(game.picked_kind, game.picked_at) != NONE:
        game.phase = LANDING


@rule
def _find_sets(game: Record) -> None:
    for kind in range(FARMER, 4):
        game.turned_at[kind] = triangles_above(game.turned[kind - FARMER], 0)
    for side in range(2):
        for kind in range(4):
            counts = game.count[side, kind]
            set_pieces(game, side, kind, triangles_above(counts, 0), triangles_above(counts, 1))


@inlined_rule
def _restore_side(game: Record, seat: int, place: int, seen: Array) -> None:
    side = seat ^ place
    for kind in range(4):
        game.lost[side, kind] = seen[AT.lost + place * 4 + kind]
        copy_as_seen(seat, game.count[side, kind], seen[AT.pieces + (place * 4 + kind) * TRIANGLES :])
    game.possible[side] = _hands_above(seen[AT.possible_hands + place * NUM_HANDS :], 0)
    unread, length = _places_above(seen[AT.waiting + place * PIECES_PER_SIDE :], 0), 0
    while unread:
        entry = place * PIECES_PER_SIDE + lowest(unread)
        unread &= unread - 1
        game.line[side, length], game.clock[side, length] = seen[AT.waiting + entry] - 1, seen[AT.clocks + entry]
        length += 1
    game.waiting[side] = length
    given, answers = game.answers[side], seen[AT.answers + place * 2 * NUM_QUESTIONS :]
    for question in range(NUM_QUESTIONS):
        given[question, 0], given[question, 1] = answers[2 * question], answers[2 * question + 1]
    game.stops_left[side] = seen[AT.stops_left + place]
