"""Set positions for turning, straying and recapture."""

import pytest
from env_helpers import line, moved, pieces, targets, turned

from dasolus.envs import dubh_solus_v0

SHORT = (2, 1, 1, 1)


def position(bright, dark, hands=(SHORT, SHORT), to_move="dark", **rest):
    """Bright has a spare spirit, so that nobody wins outright."""
    bright = bright | {"spirit": [36, *bright.get("spirit", [])]}
    return dubh_solus_v0.position(bright=bright, dark=dark, hands=hands, to_move=to_move, **rest)


def trapped(bright, **rest):
    """Dark closes the second of the two sides by which triangle 21 can be left."""
    return moved(position(bright, {"spirit": [22, 47]}, **rest), "spirit", 47, 48)


def test_a_lone_farmer_that_cannot_move_is_turned():
    state = trapped({"farmer": [21]})
    assert (turned(state), pieces(state, 0)) == ({"farmer": [21]}, {"spirit": [36]})
    assert pieces(state, 1) == {"spirit": [22, 48], "farmer": [21]}


def test_a_lone_sailor_that_cannot_move_is_turned():
    state = position({"sailor": [21]}, {"spirit": [7, 8, 22, 23, 24, 47, 47]})
    assert turned(moved(state, "spirit", 47, 48)) == {"sailor": [21]}


def test_a_genius_that_cannot_move_is_not_turned():
    state = moved(position({"genius": [21]}, {"spirit": [7, 8, 22, 23, 24, 47, 47]}), "spirit", 47, 48)
    assert 49 + 21 not in state.legal_actions()
    assert pieces(state, 0)["genius"] == [21]


@pytest.mark.parametrize("hand", [(1, 1, 2, 1), (2, 2, 0, 1)], ids=["two steps", "free"])
def test_brights_real_cards_decide_whether_a_piece_can_move(hand):
    assert turned(trapped({"farmer": [21]}, hands=[hand, SHORT])) == {}


@pytest.mark.parametrize("crowd", [{"farmer": [21, 21]}, {"farmer": [21], "genius": [21]}])
def test_company_keeps_a_piece_from_being_turned(crowd):
    assert turned(trapped(crowd)) == {}


def test_a_piece_that_can_capture_is_not_turned():
    assert turned(moved(position({"farmer": [21]}, {"farmer": [22], "spirit": [47]}), "spirit", 47, 48)) == {}


def test_a_piece_on_the_heptagon_is_not_turned():
    state = moved(position({"farmer": [0]}, {"spirit": [1, 6, 7, 22]}), "spirit", 22, 8)
    assert 2 * 49 not in state.legal_actions()
    assert pieces(state, 0)["farmer"] == [0]


def test_nothing_is_turned_under_glas_rules():
    assert pieces(trapped({"farmer": [21]}, glas=True), 0)["farmer"] == [21]


def test_turning_waits_for_the_end_of_darks_turn_and_takes_all_at_once():
    state = position({"farmer": [21, 28]}, {"spirit": [22, 48, 27, 29, 40]}, to_move="bright")
    state = moved(state, "spirit", 36, 35)
    assert turned(state) == {}
    assert turned(moved(state, "spirit", 40, 41)) == {"farmer": [21, 28]}


def test_a_turned_piece_moves_by_darks_cards():
    state = position({}, {}, turned={"farmer": [21]}, hands=[SHORT, (1, 1, 2, 1)])
    assert targets(state, "farmer", 21) == {22, 48, 8, 23, 47}
    assert turned(moved(state, "farmer", 21, 23)) == {"farmer": [23]}


def test_a_turned_piece_counts_towards_a_block():
    state = position({"spirit": [27]}, {"farmer": [28]}, turned={"farmer": [28]}, to_move="bright")
    assert 28 not in targets(state, "spirit", 27)


def test_darks_own_piece_moves_before_a_turned_one():
    state = moved(position({}, {"farmer": [8], "spirit": [0]}, turned={"farmer": [8]}), "farmer", 8, 0)
    assert (pieces(state, 1)["farmer"], turned(state)) == ([0, 8], {"farmer": [8]})


def test_a_turned_piece_crosses_the_heptagon_but_lands_only_on_its_empty_triangles():
    state = position({"farmer": [1]}, {"spirit": [0]}, turned={"farmer": [8]}, hands=[SHORT, (1, 0, 3, 1)])
    assert targets(state, "farmer", 8) & {0, 1, 2, 6, 20} == {2, 6, 20}


def test_a_turned_piece_that_strays_is_brights_again_and_brings_back_nothing():
    state = position({}, {"spirit": [40]}, turned={"sailor": [8]}, waiting={"bright": ["genius"]})
    state = moved(state, "sailor", 8, 1)
    assert (pieces(state, 0), pieces(state, 1)) == ({"spirit": [36], "sailor": [1]}, {"spirit": [40]})
    assert turned(state) == {}


def recaptured(dark, **bright):
    state = position({"spirit": [27], **bright}, dark, turned={"farmer": [28]}, to_move="bright")
    return moved(state, "spirit", 27, 28)


def test_a_recaptured_piece_goes_to_the_lowest_heptagon_triangle_without_dark():
    state = recaptured({"spirit": [0, 1, 3]}, genius=[2])
    assert (pieces(state, 0)["farmer"], turned(state), line(state, 0)) == ([2], {}, [])


def test_with_the_heptagon_full_a_recaptured_piece_waits_seven_whole_turns():
    state = recaptured({"spirit": list(range(7))})
    assert (line(state, 0), turned(state)) == ([("farmer", 7)], {})
    assert "farmer" not in pieces(state, 0)


def test_darks_own_piece_captured_beside_a_turned_one_joins_darks_line():
    state = recaptured({"sailor": [28], "spirit": [40]})
    assert (pieces(state, 0)["farmer"], line(state, 1)[-1]) == ([0], ("sailor", 0))


def test_a_piece_won_back_can_be_turned_again():
    state = position({}, {"spirit": [7, 22, 47], "genius": [6]}, turned={"farmer": [8]})
    state = moved(moved(state, "farmer", 8, 0), "farmer", 0, 8)
    assert turned(moved(state, "genius", 6, 0)) == {"farmer": [8]}
