"""A reload, a failed request or a click beside the game loses nothing that the player has done."""

import re

import pytest
from page_helpers import click_triangle, land_on, press, settle, visit
from play_helpers import scripted, served
from playwright.sync_api import expect

from dasolus.envs.dubh_solus.record import LAND


def reload(page):
    page.reload()
    return settle(page)


def laid(page):
    return "".join(page.locator(".place:not(.empty) text").all_text_contents())


def lose_next_move(page):
    page.route(re.compile("/move"), lambda route: route.abort(), times=1)


def test_a_reload_keeps_the_place_in_a_series_and_the_tiles(page):
    with served("das", patrons=False, series="final") as client:
        visit(page, client)
        page.keyboard.type("12345\n")
        assert settle(page).startswith("Game 1 ") and reload(page).startswith("Game 1 ")
        press(page, "Next game")
        page.keyboard.type("354")
        assert (reload(page), laid(page)) == ("Lay one tile on each Aspect.", "354")
        page.keyboard.type("21\n")
        assert settle(page).startswith("Game 2 ")
        press(page, "Next game")
        assert laid(page) == ""


def test_another_sitting_does_not_inherit_the_tiles(page):
    with served("das", patrons=False) as client:
        visit(page, client)
        page.keyboard.type("354")
    with served("das", patrons=False, port=client.port):
        reload(page)
        assert laid(page) == ""


def test_trying_again_keeps_the_tiles(page):
    with served("das", patrons=False) as client:
        visit(page, client)
        lose_next_move(page)
        page.keyboard.type("35421\n")
        expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
        press(page, "Try again")
        assert laid(page) == "35421"
        press(page, "Lay these tiles")
        expect(page.locator("#log")).to_contain_text("You laid 3 5 4 2 1.")


def test_a_reload_and_trying_again_keep_the_stage_of_a_move(page):
    with served("dubh_solus", scripted(27, LAND + 26, 26, LAND + 27), seed=1) as client:
        visit(page, client)
        for name in ("Ask a question", "Move instead", "sailor on 29"):
            assert press(page, name) == reload(page)
        land_on(page, 12)
        press(page, "sailor on 12")
        assert click_triangle(page, 2) == reload(page) == "Convert your sailor on 2?"
        lose_next_move(page)
        press(page, "Convert to a genius")
        assert press(page, "Try again") == "Convert your sailor on 2?"
        press(page, "Convert to a genius")
        expect(page.locator("#log")).to_contain_text("converted the sailor into a genius")


BESIDE_THE_GAME = {
    "lesson": lambda page: page.locator("#lessons summary").first.click(),
    "lesson_by_keyboard": lambda page: page.locator("#lessons summary").first.press("Enter"),
    "log": lambda page: page.click("#history"),
    "rules": lambda page: (press(page, "All rules"), press(page, "Close")),
}


def test_the_arrows_go_on_from_where_they_were_after_a_look_beside_the_game(page):
    with served("dubh_solus", seat="dark", seed=1) as client:
        while visit(page, client).startswith("Bright asks"):
            press(page, "the truth")
        for opening, reached in (("Escape", "#picture .movable:focus"), ("a", "td button:focus")):
            for key in (opening, "ArrowDown", "ArrowDown"):
                page.keyboard.press(key)
            label = page.locator(reached).get_attribute("aria-label")
            for name, look in BESIDE_THE_GAME.items():
                look(page)
                page.keyboard.press("ArrowDown")
                expect(page.locator(reached), name).to_have_attribute("aria-label", label)


@pytest.mark.parametrize("name", ["lesson", "rules"])
def test_enter_lays_the_tiles_after_a_click_beside_the_game(page, name):
    with served("das", patrons=False) as client:
        visit(page, client)
        page.keyboard.type("35421")
        BESIDE_THE_GAME[name](page)
        page.keyboard.press("Enter")
        expect(page.locator("#log")).to_contain_text("You laid 3 5 4 2 1.")


def test_a_lesson_that_was_opened_stays_open_as_the_game_goes_on(page):
    with served("dubh_solus", "greedy", seed=1) as client:
        visit(page, client)
        press(page, "sailor on 29")
        land_on(page, 12)
        page.locator("summary", has_text="Hold the star").click()
        press(page, "Ask a question")
        press(page, "At least 2 fire")
        expect(page.get_by_text("Take turns to move one piece.")).to_be_visible()
