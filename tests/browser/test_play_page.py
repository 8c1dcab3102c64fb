"""Whole games in a real browser, by mouse and by keyboard."""

import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from play_helpers import running, scripted, seeds_with_host_wild, served
from playwright.sync_api import expect

from dasolus.envs import das_v0
from dasolus.envs.dubh_solus.record import ASK, CONVERT, LAND
from dasolus.envs.replay import Replay

LAYOUTS = das_v0.LAYOUTS.tolist()


def settle(page):
    """Waits for the player's turn, and returns the prompt."""
    page.wait_for_selector("body[aria-busy=false]", timeout=300_000)  # The first game may have kernels to compile.
    return page.inner_text("#prompt")


def visit(page, client):
    page.goto(client.url)
    return settle(page)


def press(page, name):
    page.get_by_role("button", name=name).first.click()
    return settle(page)


def click_triangle(page, triangle):
    """Aims at the mean of its corners, since the middle of a thin triangle's box can lie outside it."""
    spot = page.locator(f"[data-triangle='{triangle}']:not([data-kind])").evaluate(
        """face => {
            const corners = [...face.points].map(corner => corner.matrixTransform(face.getScreenCTM()));
            return ["x", "y"].map(axis => corners.reduce((sum, corner) => sum + corner[axis], 0) / 3);
        }"""
    )
    page.mouse.click(*spot)
    return settle(page)


def triangle_of(landing):
    return re.search(r"\d+", landing.get_attribute("aria-label"))[0]


def saved_replay(page):
    with page.expect_download() as download:
        page.get_by_role("link", name="Save the replay").click()
    return Replay.load(download.value.path())


def actions_of(replay, seat):
    return [action for action, state in zip(replay.actions, replay.states(), strict=False) if state.player == seat]


def test_a_whole_game_of_dubh_solus_by_clicking(page, screenshot):
    with served("dubh_solus", "greedy", seed=1, turn_limit=5) as client:
        visit(page, client)
        expect(page.locator("#lessons .new").first).to_contain_text("Hold the star")
        expect(page.locator("#lessons")).not_to_contain_text("Converting")
        screenshot("dubh_solus_start")
        press(page, "Ask a question")
        screenshot("dubh_solus_asking")
        press(page, "At least 2 fire")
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
            prompt = click_triangle(page, triangle_of(page.locator(".landing:has(circle)").first))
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
        press(page, "Next game")
    page.keyboard.type("12345\n")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")


def test_another_site_cannot_read_or_play(page):
    class OtherSite(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(b"<p>Another site</p>")

    with served("das", patrons=False) as client, running(ThreadingHTTPServer(("127.0.0.1", 0), OtherSite)) as other:
        page.goto(f"http://127.0.0.1:{other.server_port}/")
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
