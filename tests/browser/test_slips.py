"""One slip of the hand makes no choice that cannot be undone."""

import pytest
from page_helpers import LAYOUTS, middle_of_triangle, press, saved_replay, settle, visit
from play_helpers import scripted, seeds_with_host_wild, served
from playwright.sync_api import expect

from dasolus.envs.dubh_solus.record import ASK


def click_again(page, target):
    """As the second half of a double click, once the page has had time to put `target` under the pointer."""
    settle(page)
    target.first.hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    return settle(page)


def hold(page, key):
    for _ in range(4):
        page.keyboard.down(key)
        settle(page)
    page.keyboard.up(key)
    return settle(page)


def laid_by(page, client, *keys):
    visit(page, client)
    for key in keys:
        page.keyboard.press(key)
    settle(page)
    return LAYOUTS[client.replay().actions[0]]


def test_a_click_just_beside_an_own_piece_plays_no_move(page):
    with served("dubh_solus", seed=1) as client:
        visit(page, client)
        asked = 0
        for piece in ("[data-name=sailor][data-triangle='29']", "[data-name=farmer][data-triangle='30']"):
            box = page.locator(piece).bounding_box()
            for across, down in ((-2, box["height"] / 2), (box["width"] + 2, 0), (box["width"] / 2, -2)):
                press(page, "farmer on 30")
                page.mouse.click(box["x"] + across, box["y"] + down)
                asked += settle(page).endswith("?")
                page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
                settle(page)
                page.keyboard.press("Escape")
        assert asked >= 3 and client.state()["version"] == 0


@pytest.mark.parametrize("page", [{"has_touch": True}], indirect=True)
def test_a_tap_on_a_landing_is_confirmed_and_can_be_corrected(page):
    with served("dubh_solus", seed=1) as client:
        visit(page, client)
        press(page, "spirit on 27")
        for triangle in (1, 2):
            page.touchscreen.tap(*middle_of_triangle(page, triangle))
            assert settle(page) == f"Land your spirit on {triangle}?"
        page.locator("#controls").get_by_role("button", name="Land on 2").tap()
        expect(page.locator("#log")).to_contain_text("You moved a spirit from 27 to 2")


@pytest.mark.parametrize("key", ["Space", "Enter"])
def test_one_key_press_too_many_chooses_nothing(page, key):
    with served("dubh_solus", seed=1) as client:
        visit(page, client)
        for name in ("spirit on 27", "Ask a question"):
            prompt = press(page, name)
            page.keyboard.press(key)
            assert settle(page) == prompt
            page.keyboard.press("Escape")
        assert client.state()["version"] == 0
    with served("das", patrons=False, series="final") as client:
        visit(page, client)
        page.keyboard.type("12345 ")
        assert settle(page) == "Lay one tile on each Aspect."
        page.keyboard.press("Enter")
        review = settle(page)
        page.keyboard.press(key)
        assert settle(page) == review and review.startswith("Game 1 ")


def test_a_double_click_asks_no_question_and_lands_no_piece(page):
    with served("dubh_solus", seed=1) as client:
        visit(page, client)
        press(page, "Ask a question")
        assert click_again(page, page.get_by_role("button", name="At least 1 air")).startswith("Ask:")
        press(page, "Move instead")
        press(page, "sailor on 29")
        assert click_again(page, page.locator(".landing circle")) == "Land your sailor from 29."
        assert client.state()["version"] == 0


def test_a_double_click_skips_no_result_and_chooses_no_patron(page):
    with served("das", seed=seeds_with_host_wild(2)[1] - 1) as client:
        while "wild" in visit(page, client):
            press(page, "Gold")
        page.keyboard.type("12345")
        result = press(page, "Lay these tiles")
        assert click_again(page, page.get_by_role("button", name="Play again")) == result
        assert "wild" in press(page, "Play again")
        assert "wild" in click_again(page, page.get_by_role("button", name="Gold", exact=True))


def test_a_held_key_answers_one_question(page):
    with served("dubh_solus", scripted(ASK, ASK + 5), "dark") as client:
        visit(page, client)
        assert hold(page, "y") == "Bright asks: do you hold at least 1 water card?"


def test_a_held_enter_acts_on_one_screen(page):
    with served("dubh_solus", seed=1) as client:
        visit(page, client)
        page.get_by_role("button", name="Ask a question").focus()
        assert hold(page, "Enter").startswith("Ask:")
        assert client.state()["version"] == 0
    with served("das", patrons=False, series="final") as client:
        visit(page, client)
        page.keyboard.type("12345")
        assert hold(page, "Enter").startswith("Game 1 ")


@pytest.mark.parametrize(
    ("keys", "tiles"),
    [
        ("3 5 Escape 1 2 3 4 5", [1, 2, 3, 4, 5]),
        ("3 3 5 4 2 1", [3, 5, 4, 2, 1]),
        ("ArrowUp ArrowRight ArrowRight 5 3 Backspace 1 2 3 4", [1, 2, 5, 3, 4]),
        ("1 2 3 4 5 Backspace Backspace 5 4", [1, 2, 3, 5, 4]),
    ],
)
def test_typed_tiles_go_where_they_seem_to(page, keys, tiles):
    with served("das", patrons=False) as client:
        assert laid_by(page, client, *keys.split(), "Enter") == tiles


def test_playing_again_keeps_the_finished_games(page, screenshot):
    with served("das", patrons=False) as client:
        laid_by(page, client, *"54321", "Enter")
        first, result = client.replay().to_json(), settle(page)
        address = page.get_by_role("link", name="Watch the replay").evaluate("link => link.href")
        press(page, "Play again as Guest")
        page.get_by_text("Earlier games (1)").click()
        expect(page.locator("#finished")).to_contain_text(f"As the host: {result}")
        screenshot("das_earlier_games")
        assert saved_replay(page, "Save").to_json() == first
        page.goto(address)
        expect(page.locator("h1")).to_have_text("human (Host) against random (Guest)")
        page.goto(f"{client.url}replay.html")
        expect(page.locator("h1")).to_contain_text("comes when the game is over")
    with served("das", patrons=False, port=client.port) as client:
        client.play_out()
        page.goto(address)
        expect(page.locator("h1")).to_contain_text("That replay is from an earlier dasolus play")


def test_a_tab_left_open_across_a_restart_plays_nothing(page):
    with served("das", patrons=False) as client:
        visit(page, client)
    with served("das", patrons=False, seed=1, port=client.port) as client:
        page.keyboard.type("12345\n")
        expect(page.get_by_role("alert")).to_contain_text("Your move was not played. dasolus play was started again")
        assert settle(page) == "Lay one tile on each Aspect." and client.state()["version"] == 0
        page.keyboard.type("54321\n")
        assert settle(page).startswith(("You", "It is a draw"))
        expect(page.get_by_role("alert")).to_have_count(0)
    with served("das", patrons=False, port=client.port):
        page.get_by_role("link", name="Save the replay").click()
        expect(page.get_by_role("alert")).to_contain_text("That replay is from an earlier dasolus play")
