"""`dasolus replay`: the terminal, the GIF, the still picture and the data in the page."""

import json
import re
import runpy
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from dasolus.envs import InputError, Replay, das_v0, dubh_solus_v0
from dasolus.envs.registry import make_game
from dasolus.evaluation.replays import Film, step_through, transcript, write_gif, write_html

STORED = Path(__file__).parents[1] / "data" / "stored"
DAS, DUBH_SOLUS = (STORED / f"replay_v1_{game}.json" for game in ("das", "dubh_solus"))
LAYOUTS = das_v0.LAYOUTS.tolist()


def das_game(host, guest, **options):
    return Replay(make_game("das", options), [LAYOUTS.index(host), LAYOUTS.index(guest)], chance=["blood", "gold"])


def captions(replay, view):
    film = Film(replay, view)
    return [frame.captions[film.view] for frame in film.frames]


def shown(replay, view):
    """All that each frame gives a view."""
    return [
        (frame.captions[view], frame.text(view), frame.scene(view), frame.scene_parts(view))
        for frame in Film(replay).frames
    ]


def test_das_turns_the_tiles_from_the_guests_left_with_plays_and_prices():
    assert captions(das_game([3, 5, 4, 2, 1], [2, 3, 5, 1, 4]), "all")[1:] == [
        "The host lays 3 5 4 2 1: Tra-Gar Defense.",
        "The guest lays 2 3 5 1 4: Gem-Dee Split.",
        "The guest's 2 on Life beats the host's 1 on Tears: +1, the best buy.",
        "The guest's 3 on Blood beats the host's 2 on Death: +2, the best buy.",
        "The guest's 5 on Gold beats the host's 4 on Gold: +3, the best buy.",
        "The host's 5 on Blood beats the guest's 1 on Death: +3, overpaid by 3.",
        "The guest's 4 on Tears beats the host's 3 on Life: +1, the best buy.",
        "Host 3 (Tra-Gar Defense; overpaid 3). Guest 7 (Gem-Dee Split; overpaid 0).",
    ]


@pytest.mark.parametrize("tribe", ["gold", "tears", "life", "blood"])
def test_the_face_offs_add_up_to_the_rules_score(tribe):
    for host, guest in np.random.default_rng(0).integers(120, size=(10, 2)):
        replay = das_game(LAYOUTS[host], LAYOUTS[guest], tribe=tribe)
        points = das_v0.OBSERVATION.read(replay.final_state.observe(0)["observation"], "points")
        assert re.findall(r"(?:Host|Guest) (\d+)", captions(replay, "all")[-1]) == list(map(str, points))


@pytest.mark.parametrize("viewer", [0, 1])
def test_a_das_player_learns_each_tile_only_as_it_is_turned(viewer):
    own = [3, 5, 4, 2, 1]
    # The two opposing layouts differ in the last two face-offs, and in the plays that they are.
    others = ([1, 2, 3, 4, 5], [1, 2, 3, 5, 4]) if viewer == 0 else ([1, 2, 3, 4, 5], [2, 1, 3, 4, 5])
    first, second = (shown(das_game(*(own, other)[:: 1 - 2 * viewer]), viewer) for other in others)
    assert [one == other for one, other in zip(first, second, strict=True)] == [True] * 6 + [False] * 3


def test_only_the_whole_truth_marks_a_lie():
    lying, honest = (
        Replay("dubh_solus", [253, 273], chance=[[2, 1, 1, 1], hand]) for hand in ([0, 2, 1, 2], [3, 2, 0, 0])
    )
    assert captions(lying, "all")[-1] == "Dark answers yes to at least 2 fire. A lie: Dark holds none."
    assert captions(honest, "all")[-1].endswith("True: Dark holds 3.")
    assert shown(lying, 0) == shown(honest, 0)


def test_each_view_numbers_the_triangles_as_its_actions_do():
    replay = Replay("dubh_solus", [27, 196 + 11, 27])
    assert captions(replay, "Bright")[1:] == ["Bright moves a spirit from 27 to 11.", "Dark picks a spirit."]
    assert captions(replay, "dark")[1] == "Bright moves a spirit from 42 to 18."


@pytest.mark.parametrize(
    ("series", "host", "guest", "result"),
    [
        ("match", [33, 33], [119, 119], "The host wins the match by 2 games to 0."),
        ("match", [119, 119], [33, 33], "The guest wins the match by 2 games to 0."),
        ("match", [33, 0, 0], [119, 0, 0], "The host wins the match by 1 game to 0."),
        ("match", [7, 0, 0], [60, 5, 0], "The host wins the match by 8 points to 6, with the games level."),
        ("final", [33, 33, 119], [119, 119, 33], "The host wins the final by 9 points to 6."),
        ("match", [0] * 3, [0] * 3, "Both lose at 6 points each, with the games level."),
    ],
)
def test_a_series_ends_with_its_result_and_the_score_that_decided_it(series, host, guest, result):
    game = make_game("das", {"series": series, "patrons": False})
    replay = Replay(game, [action for pair in zip(host, guest, strict=True) for action in pair])
    for view in (0, 1, "all"):
        assert captions(replay, view)[-1] == replay.final_state.render(view).splitlines()[-1] == result
    assert re.split(" by | at ", result)[0] in replay.final_state.svg(0)


@pytest.mark.parametrize("path", [DAS, DUBH_SOLUS], ids=["das", "dubh_solus"])
def test_a_film_that_stops_before_the_end_says_why(path):
    def endings(film):
        return re.findall(r"ends here: (.*)", "\n".join(transcript(film)))

    whole = Replay.load(path)
    unfinished = Replay(whole.game, whole.actions[:3], seed=whole.seed, chance=whole.chance)
    assert endings(Film(whole)) == []
    assert endings(Film(whole, last=3)) == ["play went on."]
    assert endings(Film(unfinished)) == endings(Film(unfinished, "all", 3, 3)) == ["play was left unfinished."]
    assert repr(Film(unfinished, "all")).endswith("steps 0 to 3, view 'Whole truth'>")


def test_the_whole_truth_says_that_its_numbers_are_brights():
    replay = Replay("dubh_solus", [27, 196 + 11])
    assert "Bright's triangle numbers" in "".join(ElementTree.fromstring(replay.final_state.svg("all")).itertext())
    assert ["mirror image" in list(transcript(Film(replay, view)))[1] for view in (0, 1, "all")] == [False, True, True]


def test_a_forfeit_is_told():
    assert (
        captions(Replay("dubh_solus", [274], forfeit=True), 1)[-1]
        == "Bright forfeits by an illegal action: 274 (pass)."
    )
    assert "Both players forfeit" in captions(Replay("das", [None], forfeit=True), 0)[-1]


def test_keys_step_on_and_back_and_change_the_view():
    film, screens = Film(Replay.load(DUBH_SOLUS)), []
    keys = iter(["\x1b[D", "\x1b[C", " ", "b", "3", "G", "n", "v", "g", "q"])
    step_through(film, screens.append, lambda: next(keys))
    steps = [int(re.match(r"Step (\d+)", screen[1])[1]) for screen in screens]
    one, two, last = film.frames[1].step, film.frames[2].step, len(film.replay)
    assert steps == [0, 0, one, two, one, one, last, last, last, 0]
    assert ["everything shown" in screen[2] for screen in screens] == [False] * 5 + [True] * 3 + [False] * 2


@pytest.mark.parametrize("view", [0, 1, "all"])
def test_only_the_whole_truth_says_how_long_the_record_is(view, tmp_path):
    def start(actions):
        film, screens = Film(Replay("das", actions, chance=["life", "gold"]), view, last=0), []
        step_through(film, screens.append, lambda: "q")
        return list(transcript(film)), screens, write_gif(film, tmp_path / "start.gif").read_bytes()

    assert [short == long for short, long in zip(start([0]), start([0, 77]), strict=True)] == [view != "all"] * 3


def test_without_a_terminal_the_command_prints_every_frame(dasolus):
    status, output, _ = dasolus("replay", DAS)
    assert (status, output.splitlines()) == (0, list(transcript(Film(Replay.load(DAS)))))
    assert "Game 2 begins" in output and "everything shown" not in output
    status, output, _ = dasolus("replay", DUBH_SOLUS, "--view", "all", "--from", 1, "--to", 4)
    assert re.findall(r"^Step (\d+)", output, re.MULTILINE) == ["1", "2", "3", "4"]
    assert "everything shown" in output


def test_the_command_writes_a_gif_and_stills(dasolus):
    Replay("das", [0, 77], chance=["life", "gold"], players=["$x^$ 名", "\x1b[2J"]).save("ma partie é.json")
    status, _, errors = dasolus(
        "replay", "ma partie é.json", "--gif", "new/a.gif", "--width", 320, "--picture", "a.PNG"
    )
    assert (status, errors) == (0, "")
    with Image.open("new/a.gif") as gif, Image.open("a.PNG") as still:
        assert (gif.n_frames, gif.width, gif.info["duration"]) == (9, 320, 1000)
        gif.seek(8)
        assert np.abs(np.array(gif.convert("RGB"), int)[: still.height] - np.array(still)).mean() < 3
    assert dasolus("replay", DUBH_SOLUS, "--picture", "b.svg", "--view", "dark")[0] == 0
    assert Path("b.svg").read_text(encoding="utf-8") == Replay.load(DUBH_SOLUS).final_state.svg(1)
    assert "\x1b" not in dasolus("replay", "ma partie é.json")[1]


def test_the_page_holds_every_view_and_names_stay_text(tmp_path):
    name = "</script><img src=x> REPLAY_DATA"
    replay = Replay("dubh_solus", [27, 196 + 11], players=[name, "b"])
    page = write_html(Film(replay), tmp_path / "page.html").read_text(encoding="utf-8")
    data = json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])
    assert name in data["heading"] and "<img" not in page and not re.search(r"(src|href)=[\"']", page)
    pictures = ["\n".join(data["shapes"][shape] for shape in picture) for picture in data["frames"][-1]["pictures"]]
    assert pictures == [replay.final_state.svg(view) for view in (0, 1, "all")]
    assert all(len(ElementTree.fromstring(picture)) for picture in pictures)


def test_a_very_long_game_is_refused_before_it_is_drawn(tmp_path):
    env = dubh_solus_v0.env(turn_limit=1001)
    env.reset(seed=0, options={"hands": [[1, 1, 1, 2]] * 2})
    for origin, target in [(27, 11), (27, 11), (11, 27), (11, 27)] * 500:
        env.step(origin)
        env.step(196 + target)
    with pytest.raises(InputError, match=r"2,001 frames are over the limit of 2,000 .* first= and last="):
        write_html(Film(env.replay()), tmp_path / "long.html")
    assert write_html(Film(env.replay(), first=3998), tmp_path / "end.html").exists()


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["missing.json"], "cannot read missing.json"),
        (["broken.json"], "broken.json: step 1: action 125 (wait) is illegal"),
        (["das.json", "--view", "gest"], "Did you mean 'guest'?"),
        (["das.json", "--to", 99], "the last step must be a whole number from 0 to"),
        (["das.json", "--gif", "a.gif", "--fps", 0], "fps must be from"),
        (["das.json", "--gif", "a.gif", "--width", 1], "the width must be"),
        (["das.json", "--picture", "a.jpg"], "Allowed: .svg, .png"),
        (["das.json", "--html", "./das.json"], "not the record"),
    ],
)
def test_mistakes_are_refused_and_write_nothing(dasolus, arguments, reason):
    shutil.copy(DAS, "das.json")
    Path("broken.json").write_text(json.dumps(json.loads(DAS.read_text()) | {"actions": [125]}))
    status, output, errors = dasolus("replay", *arguments)
    assert (status, output) == (2, "") and reason in errors
    assert sorted(path.name for path in Path().iterdir()) == ["broken.json", "das.json"]
    assert Path("das.json").read_text() == DAS.read_text()


def test_the_manuals_pictures_are_what_the_product_draws(tmp_path):
    docs = Path(__file__).parents[2] / "docs"
    runpy.run_path(str(docs / "draw_pictures.py"))["main"](tmp_path)
    for name in ("das.png", "dubh_solus.png", "board.png"):
        with Image.open(tmp_path / name) as drawn, Image.open(docs / "images" / name) as kept:
            assert np.abs(np.array(drawn, int) - np.array(kept)).mean() < 1, "run docs/draw_pictures.py"
