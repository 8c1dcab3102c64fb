"""What a player needs is in sight, or a sign leads to it, and the hints suit the device."""

import re
from pathlib import Path

import pytest
from page_helpers import land_on, press, visit
from play_helpers import seeds_with_host_wild, served
from playwright.sync_api import expect

from dasolus.envs import Replay
from dasolus.evaluation.replays import Film, write_html

EXAMPLES = Path(__file__).parents[2] / "examples" / "replays"
PHONE = {"has_touch": True, "is_mobile": True}
KEYBOARD_OR_MOUSE = re.compile(r"keys|Enter|Esc|[Tt]ype|space|Home|Click")


def resize(page, width, height):
    page.set_viewport_size({"width": width, "height": height})


def expect_whole(locator):
    assert locator.count()
    for each in locator.all():
        expect(each).to_be_in_viewport(ratio=0.99)


@pytest.mark.parametrize(("width", "height"), [(390, 700), (768, 900)])
def test_a_sign_leads_to_new_lessons_that_are_out_of_sight(page, screenshot, width, height):
    resize(page, width, height)
    with served("dubh_solus", "greedy", seed=1) as client:
        visit(page, client)
        expect_whole(page.locator("#new-lessons, #prompt, #controls button"))
        screenshot(f"new_lessons_{width}x{height}")
        press(page, "2 new rules: Hold the star")
        expect(page.locator("dialog h2")).to_have_text(["Hold the star", "Your cards set your range"])
        expect_whole(page.locator("dialog article"))
        press(page, "Close")
        if width == 390:
            press(page, "sailor on 29")
            land_on(page, 12)
            expect(page.locator("#new-lessons")).to_contain_text("Blocks are safe")
            expect_whole(page.locator("#new-lessons"))


def test_no_lesson_is_cut_off_beside_the_board(page, screenshot):
    resize(page, 1280, 800)
    with served("das", "conservative", seed=1, series="match", seals=[6, 0], tribe="blood") as client:
        visit(page, client)
        screenshot("lesson_on_seals")
        expect_whole(page.get_by_text("Only the leader knows how many were sensed."))
        expect_whole(page.locator("#lessons .new"))
        expect(page.locator("#new-lessons")).to_be_hidden()
        resize(page, 1280, 680)
        expect_whole(page.locator("#lessons .new"))
        page.locator("summary", has_text="A match").click()
        expect_whole(page.get_by_text("Two wins take it."))
    with served("dubh_solus", seed=1, scenario="small") as client:
        resize(page, 1280, 800)
        visit(page, client)
        expect_whole(page.locator("#lessons .new"))
        press(page, "Ask a question")
        expect_whole(page.locator("#lessons .new"))
        press(page, "Move instead")
        resize(page, 844, 390)  # Not even their titles fit.
        expect_whole(page.locator("#new-lessons"))
        press(page, "new rules")
        page.locator("dialog article").last.scroll_into_view_if_needed()
        expect_whole(page.get_by_role("button", name="Close"))
        screenshot("new_lessons_844x390")


WINDOWS = [(1200, 750), (1024, 768), (850, 650), (390, 700)]


def cards(page):
    """The ten that belong to the board: in its panels, or in a small window under it."""
    found = page.locator("#picture :is([data-card], [data-held])")
    expect(found).to_have_count(10)
    return found


def test_a_replay_shows_the_board_with_the_cards_or_the_score(page, screenshot, tmp_path):
    films = {
        "dubh_solus": Film(Replay.load(EXAMPLES / "dubh_solus.json"), "all", 120, 120),
        "das": Film(Replay.load(EXAMPLES / "das.json"), "all", 7),
    }
    for game, film in films.items():
        page.goto(write_html(film, tmp_path / f"{game}.html").as_uri())
        page.keyboard.press("End")
        for width, height in WINDOWS:
            resize(page, width, height)
            page.wait_for_selector("body:not(.small)" if width == 1200 else "body.small")
            expect_whole(page.locator("#picture svg"))
            if game == "dubh_solus":
                suits = cards(page).evaluate_all("cards => cards.map(({dataset}) => dataset.card ?? dataset.held)")
                assert " ".join(suits) == "fire fire earth air air water earth air air air"
            elif width < 1200:
                expect(page.locator("#picture")).to_contain_text("Score: host 4, guest 5Games: host 1, guest 2")
            screenshot(f"replay_in_sight_{game}_{width}x{height}")


def test_a_player_sees_the_board_with_its_own_cards_and_no_others(page, screenshot):
    with served("dubh_solus", seat="dark", seed=1, stops=0) as client:
        visit(page, client)
        for width, height in WINDOWS:
            resize(page, width, height)
            page.wait_for_selector("body:not(.small)" if width == 1200 else "body.small")
            expect_whole(page.locator("#picture svg"))
            assert ["?" in text for text in cards(page).all_text_contents()] == [True] * 5 + [False] * 5
            if width == 1024:
                expect(page.locator("#panels svg").first).to_be_in_viewport(ratio=0.05)
            screenshot(f"cards_in_sight_{width}x{height}")


@pytest.mark.parametrize(("page", "is_phone"), [(PHONE, True), ({}, False)], indirect=["page"])
def test_only_a_phones_hints_leave_out_the_keys_and_the_mouse(page, tmp_path, is_phone):
    resize(page, 844, 390)
    screens = []
    with served("dubh_solus", seed=1) as client:
        visit(page, client)
        for name in ("spirit on 27", "Choose another piece", "Ask a question"):
            press(page, name)
            screens.append(page.inner_text("#controls"))
    with served("das", seed=seeds_with_host_wild(1)[0]) as client:
        visit(page, client)
        screens.append(page.inner_text("#controls"))
        press(page, "Take Blood as patron")
        screens.append(page.inner_text("#controls"))
    page.goto(write_html(Film(Replay("das", [])), tmp_path / "game.html").as_uri())
    screens.append(page.inner_text("footer"))
    assert [bool(KEYBOARD_OR_MOUSE.search(text)) for text in screens] == [not is_phone] * 6
