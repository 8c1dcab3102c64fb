"""Whole games in a real browser, by mouse and by keyboard."""

import re

from page_helpers import (
    LAYOUTS,
    actions_of,
    click_triangle,
    land_on,
    other_site,
    press,
    saved_replay,
    settle,
    triangle_of,
    visit,
)
from play_helpers import scripted, seeds_with_host_wild, served
from playwright.sync_api import expect

from dasolus.envs.dubh_solus.board import MIRROR
from dasolus.envs.dubh_solus.record import ASK, CONVERT, LAND, SAILOR, SPIRIT


def test_a_whole_game_of_dubh_solus_by_clicking(page, screenshot):
    with served("dubh_solus", "greedy", seed=1, turn_limit=5) as client:
        visit(page, client)
        expect(page.locator("#lessons .new").first).to_contain_text("Hold the star")
        expect(page.locator("#lessons")).not_to_contain_text("Converting")
        screenshot("dubh_solus_start")
        press(page, "Ask a question")
        screenshot("dubh_solus_asking")
        press(page, "At least 2 fire")
        said = re.compile("Dark says (yes|no) to at least 2 fire cards, and may be lying")
        expect(page.locator("#decision")).to_contain_text(said)
        screenshot("dubh_solus_answered")
        expect(page.locator("#log")).to_contain_text("You asked: at least 2 fire cards?Dark said")

        # Looking at a piece commits to nothing.
        press(page, "spirit on 27")
        click_triangle(page, 42)
        expect(page.locator(".note")).to_have_text("Nothing can land on an opposing block.")
        press(page, "Choose another piece")
        press(page, "farmer on 30")
        # The sailors are within its reach, so a click on them could be a landing.
        box = page.locator("[data-name=sailor][data-triangle='29']").bounding_box()
        page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        screenshot("dubh_solus_either")
        press(page, "Move that sailor instead")
        click_triangle(page, 12)

        expect(page.locator("#decision")).not_to_contain_text("Dark says")
        expect(page.locator("#log")).to_contain_text("You moved a sailor from 29 to 12")

        before = page.inner_html("#picture"), page.inner_text("#log")
        page.reload()
        settle(page)
        assert (page.inner_html("#picture"), page.inner_text("#log")) == before

        expect(page.locator("#lessons")).to_contain_text("Converting")
        press(page, "sailor on 12")
        assert click_triangle(page, 2) == "Convert your sailor on 2?"
        screenshot("dubh_solus_converting")
        prompt = press(page, "Convert to a genius")
        while prompt == "Your move.":
            press(page, "spirit on")
            screenshot("dubh_solus_landing")
            prompt = land_on(page, triangle_of(page.locator(".landing:has(circle)").first))
        screenshot("dubh_solus_end")
        assert page.evaluate("document.documentElement.scrollHeight <= innerHeight")

        replay = saved_replay(page)
        assert actions_of(replay, 0)[:5] == [ASK + 1, 3 * 49 + 29, LAND + 12, 3 * 49 + 12, CONVERT + 2]
        assert prompt.startswith(("It is a draw", "You win", "You lose")[replay.outcome[0]])
        with page.expect_popup() as popup:
            page.get_by_role("link", name="Watch the replay").click()
        expect(popup.value.locator("body")).to_contain_text("human (Bright) against greedy (Dark)")


def test_dark_lies_and_moves_by_keyboard_alone(page, screenshot):
    with served("dubh_solus", "greedy+curious", "dark", seed=1, turn_limit=1) as client:
        assert visit(page, client).startswith("Bright asks")
        screenshot("dubh_solus_answering")
        while settle(page).startswith("Bright asks"):
            page.keyboard.press(page.get_by_role("button", name="a lie").inner_text()[0])
        expect(page.locator("#log")).to_contain_text(", a lie.")
        for key in ("ArrowUp", "Enter", "Escape", "ArrowDown"):
            page.keyboard.press(key)
        kind, _, origin = page.locator(":focus").get_attribute("aria-label").split()
        page.keyboard.press("Enter")
        page.keyboard.press("Tab")
        target = triangle_of(page.locator(".landing:focus"))
        page.keyboard.press("Enter")
        settle(page)
        expect(page.locator("#log")).to_contain_text(f"You moved a {kind} from {origin} to {target}")
        assert client.replay().outcome
        assert press(page, "Play again as Bright") == "Your move."


def test_a_whole_das_match_by_clicking(page, screenshot):
    with served("das", "conservative", seed=seeds_with_host_wild(1)[0], series="match", seals=[6, 0]) as client:
        prompt, games = visit(page, client), 0
        assert "wild" in prompt
        screenshot("das_wild")
        while "is over" not in prompt:
            if "wild" in prompt:
                prompt = press(page, "Take Blood as patron")
            assert prompt.startswith("You sense")
            expect(page.get_by_role("button", name="Lay these tiles")).to_be_disabled()
            # The 5 is laid and taken back, the 1 is chosen from the rack, and the rest go from the highest down.
            for name in ("Life, worth", "Life, worth", "Tile 1", "Tears, worth", "Blood, worth", "Gold, worth"):
                page.get_by_role("button", name=re.compile(f"^{name}")).click()
            screenshot("das_laying")
            for aspect in ("life", "death"):
                page.click(f"[data-side=host][data-aspect={aspect}]")
            prompt, games = press(page, "Lay these tiles"), games + 1
            if "is over" not in prompt:
                assert prompt.startswith(f"Game {games} ")
                assert page.locator("[data-tile=down]").count() == 0
                screenshot("das_review")
                page.reload()
                assert settle(page) == prompt
                prompt = press(page, "Next game")
        screenshot("das_end")
        replay = saved_replay(page)
    assert replay.outcome and games >= 2
    assert [action for action in actions_of(replay, 0) if action != 121] == [LAYOUTS.index([3, 5, 4, 2, 1])] * games


def test_das_by_typing_against_a_name_that_looks_like_markup(page, screenshot):
    opponent = scripted(0)
    opponent.name = "<img src=x onerror=\"document.title='run'\"></script>"
    with served("das", opponent, "guest", patrons=False) as client:
        visit(page, client)
        expect(page.locator("#opponent")).to_have_text(f"against {opponent.name}")
        assert page.locator("img").count() == 0
        press(page, "All rules")
        expect(page.get_by_role("dialog")).to_contain_text("every Aspect is worth 1")
        screenshot("das_rules")
        for key in ("Escape", "2", "5", "Backspace", "4", "1", "5", "3", "Enter"):
            page.keyboard.press(key)
        settle(page)
        assert client.replay().actions == [0, LAYOUTS.index([2, 4, 1, 5, 3])]


def test_an_outdated_tab_catches_up_and_a_stopped_server_is_reported(page):
    with served("das", patrons=False, series="final") as client:
        visit(page, client)
        client.change(client.state(), "/move", move=[7])
        page.keyboard.type("12345\n")
        assert settle(page).startswith("Game 1 ")
        expect(page.locator("#log")).not_to_contain_text("You laid 1 2 3 4 5")
        expect(page.get_by_role("alert")).to_contain_text("Your move was not played. The game had moved on")
        press(page, "Next game")
    page.keyboard.type("12345\n")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")


def test_another_site_cannot_read_or_play(page):
    with served("das", patrons=False) as client, other_site("<p>Another site</p>") as address:
        page.goto(address)
        attempts = page.evaluate(
            """url => {
                const body = '{"version": 0, "move": [0]}';
                return Promise.allSettled([
                    fetch(url + "state"),
                    fetch(url + "move", {method: "POST", body, mode: "no-cors"}),
                    fetch(url + "move", {method: "POST", body, headers: {"Content-Type": "application/json"}}),
                ]);
            }""",
            client.url,
        )
        assert [attempt["status"] for attempt in attempts] == ["rejected"] * 3
        assert client.state()["version"] == 0


def test_a_link_from_another_site_opens_the_game_but_not_its_data(page, screenshot):
    with served("das", patrons=False) as client:
        links = f'<a href="{client.url}">game</a> <a href="{client.url}state">data</a>'
        with other_site(links) as address:
            page.goto(address)
            page.get_by_role("link", name="game").click()
            assert settle(page) == "Lay one tile on each Aspect."
            page.goto(address)
            page.get_by_role("link", name="data").click()
            expect(page.get_by_role("heading")).to_have_text("Requests from other sites are refused.")
            screenshot("refusal")
            page.get_by_role("link", name="Go to the game").click()
            assert settle(page) == "Lay one tile on each Aspect."


def test_a_landing_says_what_converting_changes(page):
    with served("dubh_solus", scripted(*[27, LAND + 26, 26, LAND + 27] * 2), seed=1) as client:
        state = client.state()
        for origin, target in ((29, 12), (12, 2), (29, 12)):
            state = client.change(client.change(state, "/move", move=[3 * 49 + origin, LAND + target]), "/opponent")
        visit(page, client)
        expect(page.locator("#log")).to_contain_text("Your block on 29 is broken.")
        press(page, "sailor on 12")
        assert click_triangle(page, 2) == "Land your sailor on 2?"
        assert press(page, re.compile("^Land on 2$")) == "Convert your sailor on 2?"
        expect(page.locator(".note")).to_have_text(
            "Land on 2: gives up a star triangle, makes a block unless it converts."
        )
        press(page, "Stay a sailor")
        expect(page.locator("#log")).to_contain_text("Your pieces on 2 are now a block.")


def test_the_life_tribe_and_sensed_tiles_are_told(page):
    with served("das", scripted(0), patrons=False, tribe="life", seals=[1000, 0]) as client:
        visit(page, client)
        expect(page.locator("#log")).to_contain_text("You sense the 2 on")
        page.keyboard.type("12345\n")
        settle(page)
        expect(page.locator("#log")).to_contain_text("A 1 beats a 5 in this tribe.")
        expect(page.locator("#lessons")).not_to_contain_text("5 that beats a 1")


def test_the_blood_tribes_extra_point_is_told(page):
    with served("das", scripted(LAYOUTS.index([1, 3, 5, 4, 2])), patrons=False, tribe="blood") as client:
        visit(page, client)
        page.keyboard.type("35412\n")
        settle(page)
        expect(page.locator("#log")).to_contain_text("you score 2. Winning with a 3 scores one more in this tribe.")


def test_the_log_says_where_a_recaptured_piece_went(page):
    replies = ((SPIRIT, 42, 12), (SAILOR, 40, 22), (SAILOR, 36, 48), (SPIRIT, 12, 42))  # As Bright numbers them.
    actions = [action for kind, origin, to in replies for action in (kind * 49 + MIRROR[origin], LAND + MIRROR[to])]
    with served("dubh_solus", scripted(*actions), seed=8, stops=0) as client:
        visit(page, client)
        for piece, target in ("sailor on 29", 12), ("farmer on 22", 21), ("genius on 28", 29), ("spirit on 23", 21):
            press(page, piece)
            land_on(page, target)
        expect(page.locator("#log")).to_contain_text("Your farmer on 21 was alone and stuck, and turned to Dark.")
        expect(page.locator("#log")).to_contain_text("captured a farmer.The turned farmer is Bright's again, on 0.")
        assert not client.state()["over"]


def test_a_match_is_not_called_after_its_first_game(page, screenshot):
    # The first of these beats 3 5 4 2 1, and the others lose to it.
    opponent = scripted(*[LAYOUTS.index(tiles) for tiles in ([2, 3, 5, 1, 4], [5, 1, 3, 4, 2], [5, 1, 3, 4, 2])])
    with served("das", opponent, "guest", series="match", patrons=False) as client:
        visit(page, client)
        for number, headline in enumerate(["host wins game 1", "guest wins game 2", "guest wins the match"], 1):
            page.keyboard.type("35421")
            prompt = press(page, "Lay these tiles")
            expect(page.locator("#picture text", has_text=re.compile("^The .* wins"))).to_have_text(f"The {headline}.")
            screenshot(f"das_after_game_{number}")
            if number < 3:
                press(page, "Next game")
        assert client.replay().outcome == (-1, 1) and prompt.endswith("You win.")
