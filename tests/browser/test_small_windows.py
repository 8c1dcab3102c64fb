"""The play page and a replay's page at every size of window, and the keyboard's focus."""

from pathlib import Path

import pytest
from page_helpers import click_triangle, press, settle, visit
from play_helpers import scripted, served
from playwright.sync_api import expect

from dasolus.envs import Replay
from dasolus.envs.dubh_solus.record import LAND
from dasolus.evaluation.replays import Film, write_html

EXAMPLES = Path(__file__).parents[2] / "examples" / "replays"
WINDOWS = [(390, 700), (850, 650), (768, 1024), (1180, 660), (1280, 590), (1366, 680)]
LEAST_TEXT_PX = 9.3


def check_legible(page, width):
    """Figures on the board, and all text of the parts that a small window shows."""
    sizes = page.locator("main text").evaluate_all(
        """texts => texts
            .filter(text => document.body.matches(".small") || /^\\d+$/.test(text.textContent))
            .filter(text => !text.closest("[data-kind]"))  // A piece's count shrinks with a crowded piece.
            .map(text => parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a)"""
    )
    assert len(sizes) >= 2 and min(sizes) >= LEAST_TEXT_PX
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def board_width(page):
    return page.locator("#picture [data-triangle]:not([data-kind])").evaluate_all(
        """faces => Math.max(...faces.map(face => face.getBoundingClientRect().right))
            - Math.min(...faces.map(face => face.getBoundingClientRect().left))"""
    )


@pytest.mark.parametrize(("width", "height"), WINDOWS)
def test_the_board_and_the_prompt_fit_the_window(page, screenshot, width, height):
    page.set_viewport_size({"width": width, "height": height})
    with served("dubh_solus", "greedy", seed=1) as client:
        visit(page, client)
        press(page, "Ask a question")
        screenshot(f"dubh_solus_asking_{width}x{height}")
        press(page, "At least 2 fire")
        page.evaluate("scrollTo(0, 0)")
        press(page, "sailor on 29")
        assert click_triangle(page, 12) == "Your move."
        for part in ("#picture svg", "#prompt"):
            expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
        assert board_width(page) >= (0.97 * width if width == 390 else 500)
        check_legible(page, width)
        screenshot(f"dubh_solus_{width}x{height}")
    with served("das", "conservative", seed=1, series="match", seals=[6, 0], tribe="blood") as client:
        while "wild" in visit(page, client):
            press(page, "Gold")
        expect(page.locator("#prompt")).to_be_in_viewport(ratio=0.99)
        screenshot(f"das_{width}x{height}")
        page.keyboard.type("12345\n")
        assert settle(page).startswith("Game 1 ")
        check_legible(page, width)
        screenshot(f"das_review_{width}x{height}")


@pytest.mark.parametrize(("game", "first", "last"), [("das", 0, None), ("dubh_solus", 116, 120)])
def test_a_replay_fits_the_window(page, screenshot, tmp_path, game, first, last):
    film = Film(Replay.load(EXAMPLES / f"{game}.json"), "all", first, last)
    page.goto(write_html(film, tmp_path / "game.html").as_uri())
    for width, height in WINDOWS:
        page.set_viewport_size({"width": width, "height": height})
        page.reload()
        page.keyboard.press("End")
        for part in ("#picture svg", "#next", "#caption"):
            expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
        check_legible(page, width)
        screenshot(f"replay_{game}_{width}x{height}")


@pytest.mark.parametrize(("width", "height"), [(844, 390), (667, 375)])
def test_a_short_window_shows_the_prompt_and_covers_no_control(page, screenshot, width, height):
    page.set_viewport_size({"width": width, "height": height})
    with served("dubh_solus", seed=1) as client:
        visit(page, client)
        for part in ("#picture svg", "#prompt"):
            expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
        screenshot(f"dubh_solus_{width}x{height}")
        press(page, "Ask a question")
        for control in page.locator("#controls button").all()[-2:]:
            control.click(trial=True, timeout=5000)  # It fails if anything else would take the click.


def test_resizing_keeps_the_tiles_that_are_laid(page):
    with served("das", patrons=False) as client:
        visit(page, client)
        page.keyboard.type("35")
        page.set_viewport_size({"width": 390, "height": 700})
        expect(page.locator("#panels svg")).to_have_count(1)
        page.keyboard.type("421")
        page.set_viewport_size({"width": 1366, "height": 680})
        expect(page.locator("#panels svg")).to_have_count(0)
        page.keyboard.press("Enter")
        expect(page.locator("#log")).to_contain_text("You laid 3 5 4 2 1.")


def cross_the_breakpoint(page):
    """Checks that the decision is shown as it was."""

    def decision():
        marks = page.locator("#picture :is(.movable, .picked, .landing)").evaluate_all(
            "marks => marks.map(mark => [mark.getAttribute('class'), mark.ariaLabel])"
        )
        return page.inner_text("#prompt"), page.locator("#controls button").all_inner_texts(), marks

    before, is_small = decision(), page.viewport_size["width"] < 1180
    page.set_viewport_size({"width": 1366 if is_small else 1100, "height": 680})
    page.wait_for_selector("body:not(.small)" if is_small else "body.small")
    assert decision() == before


def test_resizing_keeps_every_stage_of_a_move(page, screenshot):
    with served("dubh_solus", scripted(*[27, LAND + 26, 26, LAND + 27] * 2), seed=1) as client:
        state = client.state()
        for origin, target in ((29, 12), (12, 2), (29, 12)):
            state = client.change(client.change(state, "/move", move=[3 * 49 + origin, LAND + target]), "/opponent")
        visit(page, client)
        for name in ("Ask a question", "Move instead", "sailor on 12"):
            press(page, name)
            cross_the_breakpoint(page)
        screenshot("resized_with_a_picked_piece")
        press(page, "Choose another piece")
        cross_the_breakpoint(page)
        press(page, "sailor on 12")
        assert click_triangle(page, 2) == "Land your sailor on 2?"
        cross_the_breakpoint(page)
        page.locator("#controls").get_by_role("button", name="Land on 2").click()
        cross_the_breakpoint(page)
        press(page, "Stay a sailor")
        expect(page.locator("#log")).to_contain_text("Your pieces on 2 are now a block.")


def test_resizing_keeps_the_raised_tile(page):
    with served("das", patrons=False) as client:
        visit(page, client)
        press(page, "Tile 2")
        cross_the_breakpoint(page)
        assert page.inner_text(".tile[aria-pressed=true]") == "2"


def test_resizing_keeps_the_way_on_after_a_failure(page):
    with served("das", scripted(), "guest", patrons=False) as client:
        visit(page, client)
        cross_the_breakpoint(page)
        expect(page.get_by_role("button", name="Try again")).to_be_visible()


def test_the_focus_stays_with_the_game_and_asking_is_one_key(page):
    with served("dubh_solus", "greedy", seed=1) as client:
        visit(page, client)
        press(page, "sailor on 29")
        click_triangle(page, 12)
        expect(page.locator("#prompt")).to_be_focused()
        page.keyboard.press("Tab")
        expect(page.get_by_role("button", name="Ask a question")).to_be_focused()
        page.keyboard.press("ArrowUp")
        expect(page.get_by_role("button", name="sailor on 12")).to_be_focused()
        for key in ("a", "ArrowDown", "ArrowDown", "ArrowRight", "Enter"):
            page.keyboard.press(key)
        expect(page.locator("#answer")).to_contain_text("at least 2 water cards")
        expect(page.locator("#prompt")).to_be_focused()
