"""A small game in a real browser."""

import pytest
from page_helpers import land_on, press, saved_replay, visit
from play_helpers import scripted, served
from playwright.sync_api import expect

from dasolus.envs.dubh_solus.record import ANSWER_YES, ASK, LAND

OPTIONS = {
    "setup": {"bright": {"spirit": [11], "farmer": [47]}, "dark": {"spirit": [3], "farmer": [8]}},
    "deal": [[1, 1, 2, 1], [2, 1, 1, 1]],
    "turn_limit": 1,
    "stops": [1, 0],
    "questions_per_stop": 1,
    "questions": [["fire", 2], ["air", 3]],
    "lie_cost": 0.25,
}


@pytest.mark.parametrize(("width", "height"), [(1366, 680), (390, 800)])
def test_bright_asks_an_allowed_question_and_is_paid_for_the_lie(page, screenshot, width, height):
    page.set_viewport_size({"width": width, "height": height})
    with served("dubh_solus", scripted(ANSWER_YES, 4, LAND + 3), **OPTIONS) as client:
        visit(page, client)
        expect(page.locator("#lessons")).to_contain_text("No other pieces exist")
        expect(page.locator("main")).to_contain_text("1/1/2/1")
        press(page, "Ask a question")
        screenshot(f"small_asking_{width}")
        labels = [button.get_attribute("aria-label") for button in page.locator("td button").all()]
        assert labels == ["At least 2 fire", "At least 3 air"]
        press(page, "At least 3 air")
        expect(page.locator("#decision")).not_to_contain_text("Ask a question")
        expect(page.locator("[data-card=down]")).to_have_count(5)
        press(page, "spirit on 11")
        assert land_on(page, 12) == "You lose, with 1 star triangle to 2. Dark pays 0.25 for 1 lie."
        screenshot(f"small_end_{width}")
        expect(page.locator("[data-card=down]")).to_have_count(0)
        expect(page.locator("[data-mark=lie]")).to_have_count(1)
        assert saved_replay(page).final_state.returns == [-0.75, 0.75]
        with page.expect_popup() as popup:
            page.get_by_role("link", name="Watch the replay").click()
        expect(popup.value.locator("#log")).to_contain_text("Dark pays 0.25 for 1 lie.")


def test_dark_is_told_what_a_lie_costs_and_cannot_ask(page, screenshot):
    with served("dubh_solus", scripted(ASK + 17, 11, LAND + 12), "dark", **OPTIONS) as client:
        assert visit(page, client) == "Bright asks: do you hold at least 3 air cards?"
        expect(page.locator("#controls")).to_contain_text("A lie costs you 0.25 at the end.")
        screenshot("small_answering")
        assert press(page, "No (the truth)") == "Your move."
        expect(page.locator("#decision")).not_to_contain_text("Ask a question")
        press(page, "spirit on 4")
        assert land_on(page, 3).endswith("Dark told no lie.")
