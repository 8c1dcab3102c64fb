"""Set positions for moving, capturing, converting, returning and passing."""

from itertools import product

import pytest
from env_helpers import KINDS, fields, line, moved, picked, pieces, start, targets
from plain.dubh_solus import BOARD, CONVERT, MIRROR, PASS

from dasolus.envs import dubh_solus_v0

SHORT = (2, 1, 1, 1)


def position(bright, dark=None, hand=SHORT, **rest):
    """Dark's default piece is out of the way, and keeps Bright from winning outright."""
    dark = {"spirit": [40]} if dark is None else dark
    return dubh_solus_v0.position(bright=bright, dark=dark, hands=[hand, SHORT], **rest)


def holding(kind, count):
    """A hand with so many cards for this kind, and the rest in another suit."""
    hand = [0] * 4
    hand[KINDS.index(kind)], hand[KINDS.index(kind) - 1] = count, 5 - count
    return hand


def test_the_start():
    state = start(dubh_solus_v0)
    assert state.player == 0
    assert pieces(state, 0) == {
        "spirit": [23, 23, 27, 27, 27, 31, 31],
        "genius": [24, 24, 28, 28, 28, 32, 32],
        "farmer": [22, 22, 26, 26, 26, 30, 30],
        "sailor": [25, 25, 29, 29, 29, 33, 33],
    }
    assert fields(state, 1)["pieces"] == fields(state, 0)["pieces"]


@pytest.mark.parametrize(
    ("kind", "cards", "expected"),
    [
        ("farmer", 1, {11, 26, 28}),
        ("farmer", 2, {11, 26, 28, 2, 12, 10, 25, 29}),
        ("spirit", 1, {11, 26, 28}),
        ("spirit", 3, {11, 26, 28, 2, 12, 10, 25, 29, 1, 9, 24, 30}),
        ("genius", 1, set(BOARD[27]["touch"])),
        ("sailor", 1, set(BOARD[27]["touch"])),
    ],
)
def test_cards_give_the_most_steps_and_fewer_are_allowed(kind, cards, expected):
    assert targets(position({kind: [27]}, hand=holding(kind, cards)), kind, 27) == expected


@pytest.mark.parametrize("kind", KINDS)
def test_a_kind_with_no_cards_is_free(kind):
    assert targets(position({kind: [27]}, hand=holding(kind, 0)), kind, 27) >= set(range(49)) - {27, 40}


def test_spirits_can_be_let_ignore_cards():
    state = position({"spirit": [27]}, hand=holding("spirit", 1), spirits_ignore_cards=True)
    assert targets(state, "spirit", 27) == set(range(49)) - {27}


def crosses(kind, wall, own):
    """Whether a piece gets from 21 to 25. Every path that is short enough crosses 22, 23 or 24."""
    bright = {name: [21] * (name == kind) + wall.get(name, []) * own for name in KINDS}
    hand = holding(kind, 4 if kind in ("spirit", "farmer") else 2)
    return 25 in targets(position(bright, None if own else wall, hand), kind, 21)


@pytest.mark.parametrize(("kind", "block", "own"), list(product(KINDS, KINDS, (True, False))))
def test_which_blocks_bar_which_kinds(kind, block, own):
    barred = {"spirit": block == "spirit", "genius": block == "genius" and not own}.get(kind, True)
    assert crosses(kind, {block: [22, 23, 24] * 2}, own) != barred


@pytest.mark.parametrize("kind", KINDS)
def test_a_crowd_of_different_kinds_bars_nothing(kind):
    assert crosses(kind, {name: [22, 23, 24] for name in KINDS}, own=False)


def test_a_path_may_bend_round_a_block_but_a_line_may_not():
    state = position({"spirit": [27, 11, 11], "farmer": [27]}, hand=(0, 0, 0, 5))
    assert 2 in targets(state, "farmer", 27)
    assert 2 not in targets(state, "spirit", 27)


@pytest.mark.parametrize(("hunter", "prey"), list(product(KINDS, KINDS)))
def test_who_captures_whom(hunter, prey):
    catches = {"spirit": KINDS, "genius": ("genius", "sailor")}.get(hunter, ("farmer",))
    assert (28 in targets(position({hunter: [27]}, {prey: [28]}), hunter, 27)) == (prey in catches)


def test_only_its_own_side_lands_on_a_block():
    state = position({"spirit": [27, 26, 26]}, {"farmer": [28, 28], "sailor": [28]}, holding("spirit", 1))
    assert targets(state, "spirit", 27) == {11, 26}


def test_a_piece_must_be_able_to_capture_the_whole_crowd():
    state = position({"genius": [27]}, {"genius": [28, 26], "sailor": [28], "farmer": [26]})
    assert targets(state, "genius", 27) & {26, 28} == {28}


def test_a_captured_crowd_joins_the_end_of_the_line_in_order_of_kind():
    crowd = {"sailor": [28], "spirit": [28, 0], "farmer": [28]}
    state = position(crowd, {"spirit": [27]}, to_move="dark", waiting={"bright": [("genius", 3)]})
    state = moved(state, "spirit", 27, 28)
    assert line(state, 0) == [("genius", 3), ("spirit", 7), ("farmer", 7), ("sailor", 7)]
    assert pieces(state, 0) == {"spirit": [0]}


@pytest.mark.parametrize(("kind", "becomes"), [("farmer", "spirit"), ("sailor", "genius")])
@pytest.mark.parametrize("origin", [8, 1], ids=["from outside", "within the heptagon"])
def test_bright_may_convert_on_the_heptagon(kind, becomes, origin):
    state = position({kind: [origin]})
    assert pieces(moved(state, kind, origin, 0), 0) == {kind: [0]}
    assert pieces(moved(state, kind, origin, 0, convert=True), 0) == {becomes: [0]}


def test_a_converting_piece_captures_as_what_it_was():
    state = position({"farmer": [1]}, {"spirit": [0], "farmer": [2]})
    assert [action - CONVERT for action in picked(state, "farmer", 1).legal_actions() if action >= CONVERT] == [2]


def test_a_converted_piece_waits_and_returns_as_its_new_kind():
    state = moved(position({"farmer": [8], "sailor": [14]}, {"spirit": [7]}), "farmer", 8, 0, convert=True)
    state = moved(moved(state, "spirit", 7, 0), "sailor", 14, 3)
    assert pieces(state, 0) == {"spirit": [27], "sailor": [3]}


@pytest.mark.parametrize("glas", [False, True])
def test_dark_converts_only_under_glas_rules(glas):
    state = position({"spirit": [27]}, {"farmer": [9]}, to_move="dark", glas=glas)
    assert (CONVERT + MIRROR[1] in picked(state, "farmer", 9).legal_actions()) == glas


def test_entering_the_heptagon_brings_back_the_first_in_line_only():
    state = moved(position({"spirit": [8]}, waiting={"bright": ["sailor", "genius"]}), "spirit", 8, 0)
    assert (pieces(state, 0), line(state, 0)) == ({"spirit": [0], "sailor": [29]}, [("genius", 6)])


def test_darks_pieces_return_to_mirrored_homes():
    state = position({"spirit": [27]}, {"spirit": [8]}, to_move="dark", waiting={"dark": ["sailor"]})
    assert pieces(moved(state, "spirit", 8, 0), 1) == {"spirit": [0], "sailor": [MIRROR[29]]}


@pytest.mark.parametrize("return_on_capture", [False, True])
def test_a_move_within_the_heptagon_brings_back_nothing(return_on_capture):
    state = position({"spirit": [1]}, waiting={"bright": ["sailor"]}, return_on_capture=return_on_capture)
    assert pieces(moved(state, "spirit", 1, 0), 0) == {"spirit": [0]}


@pytest.mark.parametrize("option", [False, True])
def test_a_capture_brings_a_piece_back_only_by_option(option):
    state = position({"spirit": [8]}, {"spirit": [0, 40]}, waiting={"bright": ["sailor"]}, return_on_capture=option)
    assert ("sailor" in pieces(moved(state, "spirit", 8, 0), 0)) == option


@pytest.mark.parametrize(
    ("taken", "returned"),
    [
        pytest.param([29], {"sailor": [25]}, id="second home"),
        pytest.param([29, 25], {"sailor": [33]}, id="third home"),
        pytest.param([29, 25, 33], {"genius": [28]}, id="next in line"),
        pytest.param([29, 25, 33, 28, 24, 32], {}, id="nobody"),
    ],
)
def test_opposing_pieces_block_homes(taken, returned):
    state = position({"spirit": [8]}, {"spirit": taken}, waiting={"bright": ["sailor", "genius"]})
    assert pieces(moved(state, "spirit", 8, 0), 0) == {"spirit": [0]} | returned


def after_idle_rounds(rounds, **options):
    """Each side loses a genius and then marks time, until Bright is to move again."""
    bright, dark = {"spirit": [27], "genius": [41], "sailor": [8]}, {"spirit": [42], "genius": [28]}
    state = moved(moved(position(bright, dark, **options), "spirit", 27, 28), "spirit", 42, 41)
    for number in range(rounds):
        step = -1 if number % 2 else 1
        state = moved(moved(state, "spirit", *(28, 27)[::step]), "spirit", *(41, 42)[::step])
    return state


def test_a_bright_piece_can_return_in_the_seventh_turn():
    state = after_idle_rounds(6)
    assert line(state, 0) == [("genius", 1)]
    assert "genius" in pieces(moved(state, "sailor", 8, 0), 0)


def test_a_bright_piece_is_lost_after_the_seventh_turn():
    before, state = after_idle_rounds(6), after_idle_rounds(7)
    assert line(state, 0) == []
    assert fields(state)["lost"][0][1] == fields(before)["lost"][0][1] + 1
    assert "genius" not in pieces(moved(state, "sailor", 8, 0), 0)


def test_darks_pieces_have_a_deadline_only_under_glas_rules():
    assert line(after_idle_rounds(8), 1)[-1] == ("genius", 0)
    assert line(after_idle_rounds(5, glas=True), 1) == [("genius", 1)]
    assert line(after_idle_rounds(6, glas=True), 1) == []


def test_only_pieces_that_can_move_are_offered_and_then_no_pass():
    state = position({"farmer": [21, 27]}, {"spirit": [22, 48]}, stops=0)
    assert state.legal_actions() == [2 * 49 + 27]


def test_a_pass_is_a_whole_turn():
    state = position({"farmer": [21]}, {"spirit": [22, 48]}, waiting={"bright": [("spirit", 1), ("genius", 4)]})
    assert state.legal_actions() == [*range(252, 272), PASS]
    for action in (252, 273, PASS):
        state.apply(action)
    assert (state.player, line(state, 0)) == (1, [("genius", 3)])
    assert "Last move: pass, loss" in state.render()
