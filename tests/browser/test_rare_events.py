"""A pass, an outright win and a lie that moves prove, played through the page."""

import numpy as np
from page_helpers import land_on, press, saved_replay, visit
from play_helpers import scripted, served
from playwright.sync_api import expect

from dasolus.envs.dubh_solus.board import MIRROR, SHARES_SIDE
from dasolus.envs.dubh_solus.record import ANSWER_NO, LAND, PASS

# Blocks wall in Bright's only pieces, and Dark's lone spirit is one step from the star.
WALLS = np.flatnonzero(SHARES_SIDE[24]).tolist()
WALLED_IN = {"bright": {"farmer": [24, 24]}, "dark": {"genius": WALLS * 2, "spirit": [int(MIRROR[27])]}}


def test_bright_must_pass_and_loses_outright(page, screenshot):
    with served("dubh_solus", scripted(27, LAND + 11), setup=WALLED_IN) as client:
        assert visit(page, client) == "None of your pieces can move, so you must pass."
        expect(page.locator(".movable")).to_have_count(0)
        expect(page.locator("#lessons .new", has_text="Passing")).to_be_visible()
        screenshot("must_pass")
        assert press(page, "Pass") == "You lose outright: you are shut out of the star."
        expect(page.locator("#log")).to_contain_text("You passed.")
        assert saved_replay(page).actions == [PASS, 27, LAND + 11]


def test_dark_sees_the_pass_and_wins_outright(page, screenshot):
    with served("dubh_solus", scripted(PASS), "dark", setup=WALLED_IN) as client:
        visit(page, client)
        expect(page.locator("#log")).to_have_text("Bright passed.")
        press(page, "spirit on 27")
        assert land_on(page, 11) == "You win outright: Bright is shut out of the star."
        expect(page.locator("#picture")).to_contain_text("Dark wins outright.")
        screenshot("outright_win")
        with page.expect_popup() as popup:
            page.get_by_role("link", name="Watch the replay").click()
        expect(popup.value.locator("#log")).to_contain_text("Bright passes.")
        expect(popup.value.locator("#log li").last).to_contain_text("Dark wins outright.")


def test_a_long_move_proves_an_answer_false(page, screenshot):
    deal = {"bright": [[2, 1, 1, 1]], "dark": [[1, 2, 1, 1], [2, 1, 1, 1]]}  # This seed gives Dark the second.
    with served("dubh_solus", scripted(ANSWER_NO, 27, LAND + 2), seed=1, deal=deal) as client:
        visit(page, client)
        press(page, "Ask a question")
        press(page, "At least 2 fire")
        expect(page.locator("[data-answer=no]")).to_have_attribute("data-mark", "")
        expect(page.locator("#log")).not_to_contain_text("was a lie")
        press(page, "sailor on 29")
        land_on(page, 12)
        proof = "Dark's no to at least 2 fire cards was a lie: no hand fits both it and Dark's moves."
        expect(page.locator("#log li").last).to_have_text(proof)
        expect(page.locator("#log li").last).to_be_in_viewport(ratio=0.99)
        expect(page.locator("[data-answer=no]")).to_have_attribute("data-mark", "caught")
        expect(page.locator("[data-card=down]")).to_have_count(5)
        screenshot("proven_lie")
