"""`learning_curves`: a paper's figure from the runs' logs alone."""

import json
import re
import shutil
from itertools import product

import numpy as np
import pytest
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from scipy import stats
from training_helpers import TINY

from dasolus.envs import InputError
from dasolus.training import train
from dasolus.training.reports import learning_curves

pytestmark = pytest.mark.filterwarnings("error")
SEEDS = [{100: 0.9, 400: 0.3}, {200: 0.5, 300: 0.5, 400: 0.2, 500: 0.1}, {100: 0.6, 400: 0.6}]
ALIGNED = np.array([[0.7, 0.5, 0.3], [0.5, 0.5, 0.2], [0.6, 0.6, 0.6]])  # Those at 200, 300 and 400 steps.


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return train("das", [*TINY, "total_steps=256", "game_options.series=match"], tmp_path_factory.mktemp("run"))


@pytest.fixture
def logged(trained, tmp_path):
    """Makes a folder of seeds without checkpoints. Each logs its values by step, under every kind of metric."""

    def make(name, *seeds, total_steps=100):
        for seed, values in enumerate(seeds):
            run = shutil.copytree(trained, tmp_path / name / str(seed), ignore=shutil.ignore_patterns("checkpoints"))
            config = re.sub(r"(?m)^seed: 0", f"seed: {seed}", (run / "config.yaml").read_text())
            (run / "config.yaml").write_text(re.sub(r"(?m)^total_steps: .*", f"total_steps: {total_steps}", config))
            rows = [
                {"steps": steps, "seconds": 1, "exploitability": value, "loss": -100 * value}
                | {"score_low/$x$": value - 0.1, "score/$x$": value, "score_high/$x$": value + 0.1}
                for steps, value in values.items()
            ]
            (run / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        return tmp_path / name

    return make


def band(axes):
    """The lower and the upper edge of the first band, by step."""
    x, y = axes.collections[0].get_paths()[0].vertices.T
    return np.array([(y[x == step].min(), y[x == step].max()) for step in np.unique(x)]).T


def legend(figure):
    own = figure.axes[0].get_legend()
    return [text.get_text() for text in (own.get_title(), *own.get_texts())]


@pytest.mark.parametrize(
    ("kind", "words", "edges"),
    [
        ("ci", "with 95% interval", lambda x: stats.t.interval(0.95, 2, x.mean(0), stats.sem(x))),
        ("sem", "± standard error", lambda x: x.mean(0) + np.outer([-1, 1], stats.sem(x))),
        ("std", "± standard deviation", lambda x: x.mean(0) + np.outer([-1, 1], x.std(0, ddof=1))),
        ("range", "with lowest and highest", lambda x: (x.min(0), x.max(0))),
    ],
)
def test_seeds_are_averaged_over_the_steps_that_they_share_and_the_legend_names_the_band(logged, kind, words, edges):
    figure = learning_curves({"Mine": logged("a", *SEEDS)}, "loss", band=kind)
    [line] = figure.axes[0].lines
    assert line.get_xydata() == pytest.approx(np.c_[[200, 300, 400], -100 * ALIGNED.mean(axis=0)])
    assert band(figure.axes[0]) == pytest.approx(np.array(edges(-100 * ALIGNED)))
    assert legend(figure) == [f"Mean of 3 seeds {words}", "Mine"]


def test_a_lone_seed_has_the_band_of_its_games_only_among_lone_seeds(logged):
    many, lone = logged("a", *SEEDS), logged("b", SEEDS[0])
    alone = learning_curves({"B": lone}, "score/$x$")
    assert band(alone.axes[0]) == pytest.approx(np.array([[0.8, 0.2], [1.0, 0.4]]))
    assert legend(alone) == ["With 95% interval over games", "B"]
    both = learning_curves({"A": many, "B": lone}, "score/$x$")
    assert legend(both) == ["Mean across seeds with 95% interval", "A (3 seeds)", "B (1 seed)"]
    assert len(both.axes[0].collections) == 1
    for figure in (learning_curves(lone), learning_curves(many, band="none")):
        assert not figure.axes[0].collections and figure.axes[0].get_ylabel() == "Exploitability"


def test_runs_that_are_no_seeds_are_named(logged):
    partly, running = logged("a", *SEEDS, total_steps=450), logged("b", *SEEDS, total_steps=900)
    with pytest.warns(UserWarning, match="not yet a seed") as said:
        figure = learning_curves({"A": partly, "B": running})
    assert len(said) == 5 and legend(figure)[1:] == ["A (1 seed)", "B (3 seeds, unfinished)"]
    with pytest.warns(UserWarning, match="does not count as another seed"):
        assert legend(learning_curves({"A": [logged("c", *SEEDS), logged("d", SEEDS[0])]}))[0].startswith("Mean of 3")


def test_each_run_is_drawn_on_request_or_if_seeds_share_no_steps(logged):
    figure = learning_curves({"A": logged("a", *SEEDS)}, each_run=True)
    assert [dict(line.get_xydata()) for line in figure.axes[0].lines[1:]] == SEEDS and legend(figure)[1:] == ["A"]
    apart = logged("b", {100: 0.5}, {200: 0.4})
    for each_run in (False, True):
        assert legend(learning_curves({"B": apart}, each_run=each_run)) == ["", "B, seed 0", "B, seed 1"]


@pytest.mark.parametrize("first", [0.02, 0])
def test_a_log_axis_marks_zeros_on_its_lower_edge(logged, first):
    figure = learning_curves({"A": logged("a", {0: first, 100: first, 1000: 0})}, log_x=True, log_y=True)
    figure.draw_without_rendering()
    axes = figure.axes[0]
    assert (axes.get_xscale(), axes.get_yscale(), legend(figure)[-1]) == ("log", "log", "0 or less")
    assert 1e-4 < axes.get_ylim()[0] < 0.02 < axes.get_ylim()[1] and 50 < axes.get_xlim()[0] < 100
    marks = axes.lines[1]
    assert marks.get_transform().transform(marks.get_xydata())[-1, 1] == pytest.approx(axes.bbox.y0)


def test_it_adds_to_the_users_axes(logged):
    own = Figure()
    axes = own.add_subplot()
    axes.axhline(0.001, label="Target")
    for name, seeds in (("A", SEEDS), ("B", [{100: 0.01, 9000: 0.02}] * 2)):
        assert learning_curves({name: logged(name, *seeds)}, ax=axes) is own
    assert legend(own)[1:] == ["Target", "A (3 seeds)", "B (2 seeds)"] and axes.get_xlim()[1] > 9000
    assert axes.lines[1].get_color() != axes.lines[2].get_color()


def test_labels_stay_text_and_files_repeat(logged, tmp_path):
    runs = {r"_$\nonsense$ 5%": str(logged("a", *SEEDS))}
    for name, kind in product(("first", "second"), ("pdf", "svg")):
        (figure := learning_curves(runs, "score/$x$")).savefig(tmp_path / f"{name}.{kind}")
    pdf, svg = ((tmp_path / f"first.{kind}").read_bytes() for kind in ("pdf", "svg"))
    assert (pdf, svg) == ((tmp_path / "second.pdf").read_bytes(), (tmp_path / "second.svg").read_bytes())
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf and b"/CreationDate" not in pdf
    assert {rb"_$\nonsense$ 5%", b"Score against $x$"} <= set(re.findall(rb"<!-- (.*?) -->", svg))
    assert figure._repr_png_().startswith(b"\x89PNG")
    with PdfPages(tmp_path / "pages.pdf") as pages:
        pages.savefig(figure)


def test_mistakes_are_named(logged, tmp_path):
    runs, other = logged("a", *SEEDS), logged("b", SEEDS[0], total_steps=200)
    config = logged("c", SEEDS[0]) / "0/config.yaml"
    config.write_text(config.read_text().replace("series: match", "series: game"))
    for given, options, message in [
        ({"A": runs}, {"metric": "exploit"}, "A: unknown metric 'exploit'. Did you mean 'exploitability'"),
        ({"A": runs}, {"band": "iqr"}, "unknown band"),
        ({"A": runs}, {"ax": Figure()}, "ax must be one Matplotlib Axes"),
        ({"A": tmp_path}, {}, "holds settings that differ"),
        ({"A": [runs, config.parent]}, {}, "different rules"),
        ({"A": runs, "B": []}, {}, "'B' has no run"),
        ({"A": runs, "A, seed 0": other}, {}, "two runs the name"),
        ({" ": runs}, {}, "cannot be empty"),
        ({"A": 3}, {}, "by their folders"),
        ({}, {}, "give from 1"),
        (logged("new", {}), {}, "neither exploitability nor a score"),
    ]:
        with pytest.raises(InputError, match=message):
            learning_curves(given, **options)
