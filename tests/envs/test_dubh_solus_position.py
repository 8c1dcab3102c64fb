"""Setting up a position by hand."""

import pytest
from env_helpers import fields, line, pieces, same, start, turned

from dasolus.envs import InputError, dubh_solus_v0

HANDS = [[2, 1, 1, 1], [0, 0, 0, 5]]
SMALL = {"bright": {"spirit": [27]}, "dark": {"spirit": [42]}, "hands": HANDS}


def test_the_start_set_up_by_hand_equals_the_dealt_one():
    dealt = start(dubh_solus_v0, chance={"hands": HANDS})
    state = dubh_solus_v0.position(bright=pieces(dealt, 0), dark=pieces(dealt, 1), hands=HANDS)
    assert same([state.vector(), state.legal_actions()], [dealt.vector(), dealt.legal_actions()])


def test_every_argument_reaches_the_state():
    state = dubh_solus_v0.position(
        bright={"spirit": [0] * 8},
        dark={"spirit": [42] * 7, "genius": [41] * 7, "farmer": [43] * 6, "sailor": [40] * 6},
        turned={"sailor": [21]},
        hands=HANDS,
        waiting={"bright": [("genius", 2), "farmer"], "dark": ["sailor"]},
        to_move="dark",
        turns_played=4,
        stops_left=(1, 5),
        stops=5,
    )
    seen = fields(state, 1)
    assert (state.player, seen["turn"], seen["stops_left"], seen["hand"]) == (1, 9, [5, 1], HANDS[1])
    assert (line(state, 0), line(state, 1)) == ([("genius", 2), ("farmer", 7)], [("sailor", 0), ("farmer", 0)])
    assert (turned(state), seen["lost"][1]) == ({"sailor": [21]}, [0, 6, 5, 6])


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"bright": {"spirit": [49]}}, "from 0 to 48"),
        ({"bright": {"knight": [1]}}, "'spirit', 'genius', 'farmer' or 'sailor'"),
        ({"bright": {"spirit": [42]}}, "triangle 42 holds pieces of both sides"),
        ({"bright": {"farmer": [1] * 8}}, "Bright has too many"),
        ({"bright": {"spirit": [1] * 8, "farmer": [2] * 7}}, "Bright has too many"),
        ({"dark": {"spirit": [1] * 8}}, "Dark has too many"),
        ({"turned": {"spirit": [21]}}, "'farmer' or 'sailor'"),
        ({"turned": {"farmer": [3]}}, "cannot stand on the heptagon"),
        ({"turned": {"farmer": [21]}, "glas": True}, "glas"),
        ({"hands": [[1, 1, 1, 1], [5, 0, 0, 0]]}, "sum to 5"),
        ({"waiting": {"bright": [("farmer", 8)]}}, "from 1 to 7"),
        ({"waiting": {"bright": [("farmer", 5), ("farmer", 2)]}}, "shortest first"),
        ({"waiting": {"dark": [("farmer", 3)]}}, "no clock"),
        ({"waiting": {"bright": "farmer"}}, "must be a list"),
        ({"waiting": ["farmer"]}, "must map"),
        ({"to_move": "white"}, "Allowed: bright, dark"),
        ({"turns_played": 60}, "from 0 to 59"),
        ({"stops_left": (4, 0)}, "more stops left"),
        ({"turn_limt": 5}, "Did you mean 'turn_limit'"),
    ],
    ids=str,
)
def test_an_impossible_position_is_refused(changes, reason):
    with pytest.raises(InputError, match=reason):
        dubh_solus_v0.position(**SMALL | changes)
