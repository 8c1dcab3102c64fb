"""The pictures: what they show, what they hide, and the render modes that deliver them."""

import copy
import functools
import math
import subprocess
import sys
import warnings
from collections import Counter
from unittest.mock import Mock
from xml.etree import ElementTree

import matplotlib
import matplotlib.path
import numpy as np
import pytest
from env_helpers import REFERENCE_GAMES, both_games, fields, moved, random_states, reference_states, start

from dasolus.core.raster import to_pixels
from dasolus.core.scene import Box, Circle, Paint, Scene, Text, line
from dasolus.envs import InputError, das_v0, dubh_solus_v0
from dasolus.envs.drawing import rgb_array, svg

with warnings.catch_warnings():  # PettingZoo's checkers import some of its own deprecated envs.
    warnings.simplefilter("ignore")
    from pettingzoo.test import render_test

HANDS = [[2, 1, 1, 1], [0, 2, 1, 2]]
LAYOUTS = das_v0.LAYOUTS.tolist()


def having(picture, attribute):
    return [element for element in ElementTree.fromstring(picture).iter() if element.get(f"data-{attribute}")]


def values(picture, attribute):
    return [element.get(f"data-{attribute}") for element in having(picture, attribute)]


def words(picture):
    return [text for text in ElementTree.fromstring(picture).itertext() if text.strip()]


def outline(element):
    if element.tag.endswith("circle"):
        x, y, radius = (float(element.get(name)) for name in ("cx", "cy", "r"))
        return np.array([(x + radius * math.cos(angle), y + radius * math.sin(angle)) for angle in range(7)])
    return np.array([point.split(",") for point in element.get("points").split()], float)


def silhouette(group):
    return outline(group[0] if len(group) else group)


def das_game(rolls, *layouts, **options):
    state = start(das_v0, chance={"rolls": rolls}, **options)
    for layout in layouts:
        state.apply(LAYOUTS.index(layout))
    return state


@both_games
def test_pettingzoos_render_test_passes_without_a_display(module, options, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    matplotlib.use("agg")
    assert set(module.env().metadata["render_modes"]) == {"ansi", "human", "rgb_array", "svg"}
    render_test(functools.partial(module.env, **options), {"svg": lambda picture: len(words(picture)) > 10})


@both_games
def test_envs_states_and_replays_show_themselves_in_a_notebook(module, options):
    env = module.parallel_env(render_mode="svg", render_view="player_1", **options)
    assert env._repr_svg_() is None
    views, _ = env.reset(seed=0)
    assert env._repr_svg_() == env.render() == copy.deepcopy(env).render() == svg(views["player_1"])
    state = env.clone_state()
    assert state._repr_svg_() == env.replay()._repr_svg_() == svg(state.observe(state.player)) != state.svg("all")
    env.render_mode = "ansi"
    assert env.render() == state.render(1)


def test_in_a_notebook_human_mode_keeps_one_picture_in_each_cell(monkeypatch):
    ipython, shell = Mock(), Mock(execution_count=1)
    ipython.get_ipython.return_value = shell
    monkeypatch.setitem(sys.modules, "IPython", ipython)
    monkeypatch.setitem(sys.modules, "IPython.display", ipython)
    monkeypatch.setattr("time.sleep", lambda _: None)
    env = dubh_solus_v0.env(render_mode="human")
    env.reset(seed=0)
    env.step(252)
    assert ipython.display.return_value.update.call_args.args[0]["image/svg+xml"] == env.clone_state().svg()
    assert ipython.display.call_count == 1
    shell.execution_count = 2
    env.render()
    assert ipython.display.call_count == 2


@both_games
def test_every_phase_can_be_drawn_in_every_view(module, options):
    states = random_states(module, options, 1)
    for state in states:
        assert len({state.svg(view) for view in (0, 1, "all")}) == 3
    assert {state.rgb_array(width=160).shape for state in states[-3:]} == {(112, 160, 3)}


def test_a_picture_does_not_change_with_what_its_viewer_cannot_see():
    deals = [start(dubh_solus_v0, chance={"hands": [HANDS[0], hand]}) for hand in ([5, 0, 0, 0], [0, 0, 2, 3])]
    laid = [das_game(["blood", "gold"], layout) for layout in ([1, 2, 3, 4, 5], [3, 5, 4, 1, 2])]
    for (first, second), viewer in ((deals, 0), (laid, 1)):
        assert first.svg() == first.svg(viewer) == second.svg(viewer)
        assert np.array_equal(first.rgb_array(), second.rgb_array())
        assert first.svg("all") != second.svg("all")
        assert not np.array_equal(first.rgb_array("all"), second.rgb_array("all"))
    assert values(deals[0].svg(0), "card") == ["fire", "fire", "water", "earth", "air", *["down"] * 5]
    assert values(deals[0].svg("all"), "card")[5:] == ["fire"] * 5
    assert values(laid[1].svg(1), "tile") == ["down"] * 5 + ["none"] * 5


@pytest.mark.parametrize("seat", [0, 1])
def test_pieces_are_drawn_on_the_triangles_that_the_viewers_actions_name(seat):
    state = list(reference_states(REFERENCE_GAMES[0]))[-20]
    picture, drawn = state.svg(seat), np.zeros((2, 4, 49), int)
    triangles = {int(each.get("data-triangle")): each for each in having(picture, "triangle")[:49]}
    assert sorted(triangles) == list(range(49))
    for group in having(picture, "kind"):
        triangle, side = int(group.get("data-triangle")), ("bright", "dark").index(group.get("data-side"))
        drawn[side ^ seat, int(group.get("data-kind")), triangle] += int(group.get("data-count"))
        assert matplotlib.path.Path(outline(triangles[triangle])).contains_point(silhouette(group).mean(axis=0))
    assert drawn.tolist() == fields(state, seat)["pieces"]


def test_six_groups_on_the_narrowest_triangle_stay_inside_it_and_apart():
    crowd = {kind: [8] * 3 for kind in ("spirit", "genius", "farmer", "sailor")}
    state = dubh_solus_v0.position(
        bright={"spirit": [0]}, dark=crowd, turned={"farmer": [8], "sailor": [8, 8]}, hands=HANDS
    )
    triangle, *groups = [each for each in having(state.svg(), "triangle") if each.get("data-triangle") == "8"]
    assert Counter(group.get("data-turned") for group in groups) == {"0": 4, "1": 2}
    shapes = [matplotlib.path.Path(silhouette(group)) for group in groups]
    for index, shape in enumerate(shapes):
        assert matplotlib.path.Path(outline(triangle)).contains_points(shape.vertices).all()
        assert not any(shape.intersects_path(other) for other in shapes[:index])


def test_sides_differ_in_grey_and_the_pixels_follow_the_svg():
    state = start(dubh_solus_v0)
    grey = state.rgb_array(width=1280).mean(axis=2)
    for group in having(state.svg(), "kind"):
        x, y = silhouette(group).mean(axis=0).astype(int)
        shade = np.median(grey[y - 2 : y + 3, [x - 9, x + 9]])
        assert shade > 190 if group.get("data-side") == "bright" else shade < 90


@pytest.mark.parametrize(("width", "corner"), [(160, (0, 0)), (320, (0, 0)), (160, (30, 10))])
def test_shapes_cover_earlier_ones_and_are_cut_at_the_edges_of_any_window(width, corner):
    red, blue = Paint("#ff0000"), Paint("#0000ff")
    unseen = [Circle(-50, -50, 9, blue), Circle(500, 50, 9, blue), Text(40, 40, "", 20, "#000000")]
    shapes = [Box(-9, -9, 300, 300, red), Box(150, 20, 99, 30.25, blue), line((0, 70), (300, 70), "#00ff00", 8)]
    expected = np.full((200, 400, 3), (255, 0, 0))  # At two pixels to a unit.
    expected[40:100, 300:], expected[100, 300:], expected[132:148] = (0, 0, 255), (127, 0, 128), (0, 255, 0)
    expected = expected[2 * corner[1] :, 2 * corner[0] :][:160, :320]
    if width == 160:
        expected = expected.reshape(80, 2, 160, 2, 3).mean(axis=(1, 3))
    for _ in range(2):
        pixels = to_pixels(Scene(160, 80, "", shapes + unseen, corner), width)
        assert np.abs(pixels - expected).max() <= 1
        pixels[:] = 0  # It is the caller's own.


def test_waiting_pieces_show_their_clocks_and_a_move_is_named():
    waiting = {"bright": [("sailor", 3), ("farmer", 7)]}
    state = dubh_solus_v0.position(bright={"spirit": [27]}, dark={"spirit": [5]}, waiting=waiting, hands=HANDS)
    picture = moved(state, "spirit", 27, 11).svg(0)
    assert list(zip(values(picture, "waiting"), values(picture, "clock"), strict=True))[:3] == [
        ("sailor", "2"),
        ("farmer", "6"),
        ("spirit", "0"),
    ]
    assert "Last move: spirit from 27 to 11" in words(picture)


def test_the_whole_truth_marks_lies_and_a_player_sees_only_proven_ones():
    state = dubh_solus_v0.position(bright={"spirit": [8]}, dark={"spirit": [41]}, hands=HANDS)
    for action in (252, 273, 252 + 5 + 1, 273):  # Any fire? Yes, falsely. Two water? Yes.
        state.apply(action)

    def marks(view):
        return [answer.get("data-mark") for answer in having(state.svg(view), "answer")]

    assert (marks("all"), marks(0)) == (["lie", ""], ["", ""])
    state = moved(moved(state, "spirit", 8, 0), "spirit", 41, 28)  # Only a free spirit goes so far.
    assert (marks("all"), marks(0)) == (["lie", ""], ["caught", ""])


def test_every_answer_is_drawn_when_there_are_too_many_to_list():
    state = start(dubh_solus_v0, chance={"hands": HANDS}, questions_per_stop=10)
    for question in range(10):
        state.apply(252 + question)
        state.apply(273)
    assert values(state.svg("all"), "answer") == ["yes"] * 10
    assert values(state.svg("all"), "mark") == ["lie"] * 8


def test_das_shows_the_fallen_aspects_the_prices_and_the_score():
    picture = das_game(["blood", "gold"], [3, 5, 4, 2, 1], [2, 3, 5, 1, 4]).svg(0)
    standing = [
        (each.get("data-side"), each.get("data-aspect"))
        for each in having(picture, "aspect")
        if each.get("data-fallen") == "0"
    ]
    assert standing == [("host", "blood"), *(("guest", name) for name in ("life", "blood", "gold", "tears"))]
    text = words(picture)
    assert (text[text.index("SCORE") + 1 :][:4], text.count("best buy")) == (["Guest", "7", "Host", "3"], 4)
    assert "overpaid 3" in text


def test_das_shows_sensed_tiles_and_the_earlier_games_of_a_series():
    state = das_game(["blood", "gold"], [3, 5, 4, 2, 1], seals=(0, 1000), series="match")
    assert values(state.svg(1), "tile")[:5] == ["3", "5", "4", "2", "down"]
    assert [words(state.svg(view)).count("sensed") for view in (0, 1, "all")] == [0, 4, 4]
    state.apply(0)
    assert "GAME 1" in words(state.svg(0))


@pytest.mark.parametrize(
    ("draw", "reason"),
    [
        (lambda seen: svg(dubh_solus_v0.features(seen)), "one raw observation"),
        (lambda seen: svg([seen, seen]), "one raw observation"),
        (lambda seen: svg(seen - 9), "pieces must hold whole numbers"),
        (lambda seen: svg(seen, [1, 2]), "the hidden part must be 4 numbers"),
        (lambda seen: rgb_array(seen, width=10**6), "width must be a whole number from 160 to 8,000"),
    ],
)
def test_what_cannot_be_drawn_is_refused(draw, reason):
    with pytest.raises(InputError, match=reason):
        draw(start(dubh_solus_v0).observe(0)["observation"])


def test_svg_needs_no_plotting_library():
    code = "from dasolus.envs import drawing; import sys; sys.exit('matplotlib' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
