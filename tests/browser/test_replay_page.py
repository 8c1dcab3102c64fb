"""The page that `dasolus replay --html` writes, opened as a file."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from dasolus.envs import Replay, das_v0, dubh_solus_v0
from dasolus.evaluation.replays import Film, write_html

STORED = Path(__file__).parents[1] / "data" / "stored"
EXAMPLES = Path(__file__).parents[2] / "examples" / "replays"


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_keys_step_through_dubh_solus_and_the_whole_truth_marks_the_lies(page, screenshot, tmp_path):
    replay = Replay.load(STORED / "replay_v1_dubh_solus.json")
    page.goto(write_html(Film(replay), tmp_path / "game.html").as_uri())
    press(page, "ArrowLeft", "ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft")
    expect(page.locator("#position")).to_have_text("Step 2")
    for key in "12":
        press(page, key)
        expect(page.locator('[data-card="down"]')).to_have_count(5)
        expect(page.locator('.lie, [data-mark="lie"]')).to_have_count(0)
    page.get_by_role("button", name="Whole truth").click()
    expect(page.locator('[data-card="down"]')).to_have_count(0)
    expect(page.locator("#caption.lie")).to_contain_text("A lie")
    expect(page.locator('[data-mark="lie"]')).to_have_count(1)
    expect(page.locator("#log .lie")).to_have_count(6)  # Dark answers always_false.
    press(page, "End")
    expect(page.locator("#picture")).to_contain_text("Bright wins on the count.")
    expect(page.locator("#log li").last).to_be_in_viewport()
    screenshot("replay_dubh_solus")
    press(page, "Home", "v")
    expect(page.locator("#picture")).to_contain_text("Turn 1 of 8, seen by Bright")


def test_a_das_match_plays_itself_and_names_stay_text(page, screenshot, tmp_path):
    stored, name = Replay.load(STORED / "replay_v1_das.json"), "</script><img src=x>"
    replay = Replay(stored.game, stored.actions, seed=stored.seed, players=[name, "b & c"])
    page.clock.install()
    page.goto(write_html(Film(replay, "guest"), tmp_path / "match.html").as_uri())
    expect(page.locator("h1")).to_have_text(f"{name} (Host) against b & c (Guest)")
    press(page, "End")
    expect(page.locator("#caption")).to_contain_text("points each, with the games level.")
    page.locator("#log li").nth(5).click()
    expect(page.locator('[data-fallen="1"]')).to_have_count(3)
    screenshot("replay_das")
    press(page, " ")
    page.clock.run_for(60_000)
    expect(page.locator("#picture")).to_contain_text("Both lose.")
    expect(page.locator("#play")).to_have_text("Play")


def test_a_models_words_stay_text_and_only_its_own_view_and_the_whole_truth_show_them(page, screenshot, tmp_path):
    words = "</script><img src=x onerror=document.title='run'> REPLAY_DATA " + "I hold no fire. " * 30
    replay = Replay("dubh_solus", [27, 222, 252], replies={1: ["spirit 5 to 6", f"{words}\nAction: spirit 27 to 26"]})
    page.goto(write_html(Film(replay), tmp_path / "game.html").as_uri())
    press(page, "ArrowRight")
    for key in "13":
        press(page, key)
        expect(page.locator("#words")).to_contain_text(words)
    expect(page.locator("img")).to_have_count(0)
    screenshot("replay_with_replies")
    press(page, "2")
    expect(page.locator("body")).not_to_contain_text("I hold no fire", use_inner_text=True)


@pytest.mark.parametrize(("game", "last"), [("das", None), ("dubh_solus", 30)])
def test_a_players_list_ends_at_the_moment_shown(page, tmp_path, game, last):
    film = Film(Replay.load(EXAMPLES / f"{game}.json"), "all", last=last)
    page.goto(write_html(film, tmp_path / "game.html").as_uri())
    expect(page.locator("#log li:visible")).to_have_count(len(film.frames))
    press(page, "End", "Home", "ArrowRight", "ArrowRight")
    for view in (1, 0):
        press(page, str(view + 1))
        known = [frame.captions[view] for frame in film.frames[:3]]
        expect(page.locator("#log li:visible")).to_have_text(known)
        assert page.locator("#log").text_content() == "".join(known)


def test_the_views_say_whose_triangle_numbers_they_have(page, tmp_path):
    page.goto(write_html(Film(Replay("dubh_solus", [27, 196 + 11]), "all"), tmp_path / "game.html").as_uri())
    expect(page.locator("#note")).to_contain_text("These are Bright's triangle numbers")
    press(page, "2")
    expect(page.locator("#note")).to_contain_text("Dark gives each triangle the number of its mirror image")


def test_a_players_view_does_not_show_how_long_the_record_is(page, screenshot, tmp_path):
    whole, shown = Replay.load(STORED / "replay_v1_das.json"), []
    for replay in (Replay(whole.game, whole.actions[:3], seed=whole.seed, players=whole.players), whole):
        page.goto(write_html(Film(replay), tmp_path / f"{len(replay)}.html").as_uri())
        press(page, "ArrowRight")
        for key in "12":
            press(page, key)
            shown.append((page.inner_text("body"), page.inner_html("footer")))
    assert shown[:2] == shown[2:]
    screenshot("replay_players_view")
    press(page, "3")
    expect(page.locator("#position")).to_have_text(f"Step 1 of {len(whole)}")


def drag_slider(page, share):
    """Returns the share of the slider at which its thumb then stands, and how many frames the list has."""
    box = page.locator("#slider").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"] + share * box["width"], box["y"] + box["height"] / 2, steps=3)
    page.mouse.up()
    return page.locator("#slider").evaluate("thumb => thumb.value / thumb.max"), page.locator("#log li:visible").count()


def test_a_players_slider_stays_where_it_is_dragged_and_reaches_every_frame(page, tmp_path):
    there_and_back = [27, 196 + 11] * 2 + [11, 196 + 27] * 2
    game = dubh_solus_v0.env(turn_limit=38).game  # A full game has 101 frames, and this one stops after 57.
    film = Film(Replay(game, there_and_back * 14, chance=[[1, 1, 1, 2]] * 2))
    page.goto(write_html(film, tmp_path / "game.html").as_uri())
    for share in (0.5, 0.3, 0.8, 1, 0):
        thumb, listed = drag_slider(page, share)
        assert thumb == pytest.approx(share, abs=0.05) and listed == min(round(100 * thumb) + 1, 57)


def test_the_sliders_end_is_that_of_a_final_that_goes_past_three_games(page, tmp_path):
    game = das_v0.env(series="final", patrons=False).game
    film = Film(Replay(game, [0, 0] * 3 + [33, 119]))
    page.goto(write_html(film, tmp_path / "game.html").as_uri())
    assert drag_slider(page, 1) == (1, len(film.frames))


def test_a_reload_keeps_the_frame_and_the_view_but_not_of_another_replay(page, tmp_path):
    replay, path = Replay.load(STORED / "replay_v1_das.json"), tmp_path / "game.html"
    page.goto(write_html(Film(replay, last=3), path).as_uri())
    start = page.inner_text("body")
    press(page, "3", "ArrowRight", "ArrowRight")
    before = page.inner_text("body")
    page.reload()
    assert page.inner_text("body") == before != start
    write_html(Film(replay, last=2), path)
    page.reload()
    assert page.inner_text("body") == start


def test_an_unfinished_replay_says_so_at_its_end(page, screenshot, tmp_path):
    page.goto(write_html(Film(Replay("dubh_solus", [27, 196 + 11])), tmp_path / "game.html").as_uri())
    expect(page.locator("#caption")).to_have_text("The game begins.")
    for key in ("End", "2", "3"):
        press(page, key)
        expect(page.locator("#caption")).to_contain_text("The replay ends here: play was left unfinished.")
    screenshot("replay_unfinished")


def test_a_match_that_is_level_on_points_is_won_by_games(page, tmp_path):
    game = das_v0.env(series="match", patrons=False).game
    replay = Replay(game, [7, 60, 7, 75, 0, 5])  # 4 : 1, 1 : 3 and 2 : 3.
    page.goto(write_html(Film(replay, first=6), tmp_path / "game.html").as_uri())
    press(page, "End")
    expect(page.locator("#caption")).to_have_text("The guest wins the match by 2 games to 1.")


def test_space_presses_the_button_that_has_the_focus(page, tmp_path):
    page.goto(write_html(Film(Replay.load(STORED / "replay_v1_das.json"), last=2), tmp_path / "game.html").as_uri())
    for name in ("Next", "Whole truth"):
        page.get_by_role("button", name=name).focus()
        press(page, " ")
        assert page.inner_text("#play") == "Play"
    expect(page.locator("#position")).to_contain_text("Step 1 of ")
