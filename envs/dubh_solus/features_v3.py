"""Feature set 3 of Dubh Solus, for a network that scores whole moves and has its own belief about the opposing hand.

It is derived from an observation alone. Its planes are the same at a pick and at that pick's landing.
"""

from typing import Any

import numpy as np

from ...core.bits import contains, lowest
from ...core.jit import Array, Record, clear, kernel_without_allocation, rule
from ..layout import Field, Layout
from . import features_v2
from .action_features import MAX_ACTIONS
from .beliefs import likeliest_hand, write_belief
from .board import AS_SEEN, HEPTAGON, STAR, TRIANGLES
from .cards import HANDS, NUM_HANDS
from .move_planes import BY_STEPS, MOVE_PLANES, write_planes
from .movement import FREE, barriers, landings, open_ground, reach_by_steps
from .prospects import singles, spare
from .record import BLANK, EVENTS, LANDING, NONE, NUM_ACTIONS, PICK, PICKING, RECORD
from .threats import THREATS, find_threats
from .turn import may_convert
from .view import AT, OBSERVATION, restore

MAX_PICKS = 42  # Turning can give Dark 14 pieces on top of its own 28.
_NUM_EVENTS = len(EVENTS)
EVIDENCE_FEATURES = Layout(
    prior=Field((NUM_HANDS,), 1, "the probability of each opposing hand, by the deck's odds"),
    possible=Field((NUM_HANDS,), 1, "the opposing hands that the game so far allows"),
    chances=Field((4, 3, FREE), 1, "by opposing kind and limit on steps: it could capture, gain or block on the star"),
    last_kind=Field((4,), 1, "one-hot"),
    last_events=Field((_NUM_EVENTS,), 1, "as in the observation"),
    turns=Field((3,), 1, "turns played by both sides / 4, / 12 and / 36, capped"),
)
"""The `Layout` of the field `evidence` of feature set 3."""
FEATURES = Layout(
    triangles=Field((TRIANGLES, MOVE_PLANES.size), 1, "`MOVE_PLANES` for each triangle"),
    picks=Field((MAX_PICKS,), 1, "(id + 1) / 275 of each legal pick, or of the one made; then zeros"),
    landings=Field((MAX_PICKS, MAX_ACTIONS), 1, "for each of those, its legal landings and conversions"),
    evidence=Field((EVIDENCE_FEATURES.size,), 1, "`EVIDENCE_FEATURES`"),
    globals=Field((features_v2.GLOBAL_FEATURES.size,), 15, "`GLOBAL_FEATURES_V2`, with zeros for `picked`", low=-15),
)
"""The `Layout` of feature set 3."""
MATERIAL = FEATURES.starts.globals + features_v2.GLOBAL_FEATURES.starts.material
_F, _E, _HANDS = FEATURES.starts, EVIDENCE_FEATURES.starts, HANDS.astype(np.int16)


def features(observation: Any) -> Array:
    """Compute feature set 3: float32 inputs with a row for each triangle and legal pick, laid out as `FEATURES_V3`.

    Args:
        observation: A raw observation or a view, with or without a leading batch axis.
    """
    rows = OBSERVATION.rows(observation)
    out = np.empty((len(rows), FEATURES.size), np.float32)
    scratch = np.empty(1, RECORD), np.empty(1, THREATS), np.empty(1, BY_STEPS), np.empty(NUM_HANDS)
    _write_features(rows, BLANK, *scratch, _HANDS, out)
    return OBSERVATION.shaped_like(observation, out)


@kernel_without_allocation
def _write_features(
    observations: Array, blank: Array, games: Array, found: Array, room: Array, probs: Array, hands: Array, out: Array
) -> None:
    for index in range(len(observations)):
        games[0] = blank[0]
        seen, game, threats, row = observations[index], games[0], found[0], out[index]
        seat = int(np.int64(seen[AT.seat]))
        restore(game, seen, hands[likeliest_hand(seen)])
        find_threats(game, threats)
        clear(row)
        write_planes(game, seat, threats, room[0], row)
        if game.player == seat and game.phase in (PICKING, LANDING):
            _write_moves(game, seat, row)
        write_belief(seen, 0.0, probs)
        _write_evidence(game, seat, probs, room[0].reached, row[_F.evidence :])
        features_v2.write_summary(seen, game, threats, probs, row[_F.globals :])


@rule
def _write_moves(game: Record, seat: int, out: Array) -> None:
    count = 0
    for kind in range(4):
        origins = game.movable[kind] if game.phase == PICKING else (kind == game.picked_kind) << game.picked_at
        while origins and count < MAX_PICKS:  # Only a made-up observation has more.
            origin, flags = lowest(origins), out[_F.landings + count * MAX_ACTIONS :]
            origins &= origins - 1
            out[_F.picks + count] = (PICK + kind * TRIANGLES + AS_SEEN[seat, origin] + 1) / NUM_ACTIONS
            targets, converting = landings(game, seat, kind, origin), HEPTAGON * may_convert(game, seat, kind)
            while targets:
                target = lowest(targets)
                targets &= targets - 1
                flags[AS_SEEN[seat, target]] = 1
                if contains(converting, target):
                    flags[TRIANGLES + AS_SEEN[seat, target]] = 1
            count += 1


@rule
def _write_evidence(game: Record, seat: int, prior: Array, reached: Array, out: Array) -> None:
    """At the player's turn, the opponent's chances are mostly those that it has just passed up."""
    side = 1 - seat
    for hand in range(NUM_HANDS):
        out[_E.prior + hand], out[_E.possible + hand] = prior[hand], contains(game.possible[side], hand)
    for kind in range(4):
        reach_by_steps(kind, spare(game, side, kind), barriers(game, side, kind), FREE, reached)
        prey, empty = game.held[seat] & open_ground(game, side, kind), ~game.held[0] & ~game.held[1]
        for goal, triangles in enumerate((prey, empty, singles(game, side, kind))):
            for steps in range(FREE):
                out[_E.chances + (3 * kind + goal) * FREE + steps] = reached[steps + 1] & triangles & STAR != 0
    if game.last_kind != NONE:
        out[_E.last_kind + game.last_kind] = 1
    for event in range(_NUM_EVENTS):
        out[_E.last_events + event] = contains(game.events, event)
    for scale, turns in enumerate((4, 12, 36)):
        out[_E.turns + scale] = min(game.turn / turns, 1.0)
