"""A report replaces no user's file, and its figures draw no name as boxes."""

import shutil
import warnings

import matplotlib
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from training_helpers import TINY, contents

from dasolus.core.raster import to_pixels
from dasolus.core.scene import Scene, Text
from dasolus.envs import InputError
from dasolus.training import train, write_report

NAME = "実験\u3000一"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / NAME
    return train("das", [*TINY, "total_steps=256", "game_options.series=match"], folder)


@pytest.fixture
def unsaved(run, tmp_path):
    """Its report has no figure, and so is quick."""
    return shutil.copytree(run, tmp_path / "run", ignore=shutil.ignore_patterns("checkpoints", "metrics.jsonl"))


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Leaves only Matplotlib's own fonts, and gives a function that installs one with these letters."""
    own = [entry for entry in font_manager.fontManager.ttflist if "mpl-data" in entry.fname]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", own)

    def install(family, letters):
        pen, builder = TTGlyphPen(None), FontBuilder(1000)
        pen.moveTo((0, 0))
        pen.lineTo((400, 700))
        pen.lineTo((800, 0))
        pen.closePath()
        glyphs = dict.fromkeys([".notdef", "triangle"], pen.glyph())
        builder.setupGlyphOrder(list(glyphs))
        builder.setupCharacterMap(dict.fromkeys(map(ord, letters), "triangle"))
        builder.setupGlyf(glyphs)
        builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
        builder.setupHorizontalHeader(ascent=800, descent=-200)
        builder.setupNameTable({"familyName": family, "styleName": "Regular", "psName": family})
        builder.setupOS2()
        builder.setupPost()
        builder.save(tmp_path / f"{family}.ttf")
        font_manager.fontManager.addfont(tmp_path / f"{family}.ttf")
        monkeypatch.setitem(matplotlib.rcParams, "font.family", [family])

    return install


@pytest.mark.filterwarnings("error:Glyph")
def test_a_name_is_drawn_in_a_font_that_has_it_or_else_numbered(run, install, tmp_path):
    install("Triangles", "実験")
    said = []
    page = write_report(run, tmp_path / "report", against="random", games=2, on_progress=said.append)
    assert "[1]&nbsp;<bdi>一</bdi>." in page.read_text() and "font.family" in said[-1]
    for figure in page.parent.glob("figures/*.svg"):
        assert "実験 [1]" in figure.read_text() and "Triangles-" in figure.read_text()


def test_a_picture_draws_a_name_in_a_font_that_has_it_or_else_its_codes(install):
    def pixels(text):
        return to_pixels(Scene(400, 100, "", [Text(10, 50, text, 20, "#ff0000")]), 400).tobytes()

    with pytest.warns(UserWarning, match="font.family"):
        assert pixels("龍") == pixels(r"\u9f8d")
    install("Wedges", "がぎ")
    with warnings.catch_warnings(action="error"):
        assert pixels("が") == pixels("き\u3099") != pixels(r"\u304c")  # Both are the font's one shape.
        assert pixels("が") != pixels(" ")


@pytest.mark.parametrize(
    "name", ["report.html", "report.json", "figures", *(f"figures/das_scores.{kind}" for kind in ("png", "pdf", "tex"))]
)
@pytest.mark.parametrize("after_a_report", [False, True])
def test_a_users_file_is_refused_before_any_game(run, unsaved, tmp_path, name, after_a_report):
    out = tmp_path / "out"
    if after_a_report:
        write_report(unsaved, out)
        shutil.rmtree(out / "figures")
    (out / name).parent.mkdir(parents=True, exist_ok=True)
    (out / name).write_text("mine")
    before = contents(out)
    with pytest.raises(InputError, match=name):
        write_report(run, out, on_progress=pytest.fail)
    assert contents(out) == before


def test_other_files_are_left_alone(unsaved, tmp_path):
    (tmp_path / "out/figures").mkdir(parents=True)
    for name in (
        "index.html",
        "results.csv",
        ".DS_Store",
        "._report.html",
        "figures/._das_scores.png",
        "figures/a.png",
    ):
        (tmp_path / "out" / name).write_text("mine")
    before = contents(tmp_path / "out")
    for _ in range(2):
        assert write_report(unsaved, tmp_path / "out").exists()
    assert before.items() <= contents(tmp_path / "out").items()


@pytest.mark.parametrize("out", ["run/run.json", "run/run.json/inner", "n" * 300])
def test_an_unusable_folder_is_refused_before_any_game(run, unsaved, tmp_path, out):
    with pytest.raises(InputError, match="cannot write to"):
        write_report(run, tmp_path / out, on_progress=pytest.fail)
