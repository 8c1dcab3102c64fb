"""`dasolus report`."""

import base64
import json
import re
import shutil
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats
from training_helpers import TINY

from dasolus.envs import InputError
from dasolus.evaluation import compare, evaluate
from dasolus.training import read_metrics, sweep, train, write_report
from dasolus.training.reports import make_report
from dasolus.training.reports.curves import mean_curve
from dasolus.training.reports.sections import read_sections

ODD_NAME = "_<script>$\\x$&龍"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.narrow_sources, self.text = set(), [], [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href") and value[0] != "#"]
        self.narrow_sources += [value for name, value in attributes if name == "srcset"]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    sweep("das", [*TINY, "game_options.patrons=false"], folder / "das", seeds=[0, 1], vary={"ppo.entropy": [0, 0.5]})
    train("dubh_solus_ppo", [*TINY, "total_steps=256", "game_options.turn_limit=3", "workers=1"], folder / ODD_NAME)
    return folder


@pytest.fixture(scope="module")
def report(runs, tmp_path_factory):
    return write_report([runs / "das", runs / ODD_NAME], tmp_path_factory.mktemp("report"), games=6, seed=5)


def test_the_page_holds_every_figure_that_is_also_a_file(report):
    shared = ["learning_curves", "scores", "cross_table", "ratings"]
    names = [
        *(f"das_{name}" for name in [*shared, "exploitability"]),
        *(f"dubh_solus_{n}" for n in [*shared, "honesty", "leaks"]),
    ]
    files = {path.name: path.read_bytes() for path in report.with_name("figures").iterdir()}
    tables = [
        f"{game}_{name}" for game in ("das", "dubh_solus") for name in ("runs", "scores", "ratings", "cross_table")
    ]
    tables += ["das_settings", "das_comparisons", "dubh_solus_honesty", "dubh_solus_leaks"]
    drawn = {f"{name}.{kind}" for name in names for kind in ("svg", "png", "pdf")}
    assert set(files) == drawn | {f"{name}.tex" for name in tables}
    assert set(files) == set(json.loads(report.with_suffix(".json").read_text())["figures"])
    assert all(b"/FontFile2" in files[f"{name}.pdf"] and b"/Type3" not in files[f"{name}.pdf"] for name in names)
    embedded = {base64.b64decode(source.removeprefix("data:image/svg+xml;base64,")) for source in Page(report).sources}
    assert embedded == {files[f"{name}.svg"] for name in names}
    assert all(ElementTree.fromstring(svg).tag.endswith("svg") for svg in embedded)
    assert [source.split(",")[0] for source in Page(report).narrow_sources] == ["data:image/svg+xml;base64"] * len(
        names
    )


def test_the_page_gives_what_evaluate_does_and_names_stay_text(runs, report):
    page = Page(report)
    assert "script" not in page.tags and ODD_NAME in page.text
    expected = evaluate(runs / "das/2_entropy-0.5/seed_1", games=6, seed=5)
    assert str(expected.matches[1].overall.score) in page.text and f"{expected.exploitability:.4f}" in page.text
    assert "Bits revealed" in page.text and "Dubh Solus, turn_limit=3" in page.text
    das, dubh_solus = json.loads(report.with_name("report.json").read_text())["sections"]
    assert [setting["label"] for setting in das["settings"]] == ["ppo.entropy=0.0", "ppo.entropy=0.5"]
    assert das["settings"][1]["runs"][1]["evaluation"]["results"] == expected.as_json()["results"]
    assert len(das["round_robin"]["ratings"]) == 6 and dubh_solus["round_robin"]["anchor"] == "greedy"


def test_the_page_says_which_setting_is_better_as_compare_does(runs, report):
    direct = compare(runs / "das/2_entropy-0.5", runs / "das/1_entropy-0", ["random", "conservative"], games=6, seed=5)
    das, dubh_solus = json.loads(report.with_name("report.json").read_text())["sections"]
    [found] = das["comparisons"]
    for figure in ("difference", "margin_difference", "exploitability_difference", "probability_of_improvement"):
        assert found[figure] == pytest.approx(direct.as_json()[figure])
    assert direct.difference.signed() in Page(report).text and "ppo.entropy=0.5" in found["sentence"]
    assert direct.better is None and das["verdict"]["settings"]["best"] is None
    assert das["verdict"]["text"].startswith("The games cannot tell which setting is better")
    assert dubh_solus["comparisons"] == []


def test_the_latex_has_the_pages_figures_and_names_stay_text(runs, report):
    seeds = [evaluate(runs / f"das/2_entropy-0.5/seed_{seed}", games=6, seed=5) for seed in (0, 1)]
    latex = {path.stem: path.read_text() for path in report.parent.glob("figures/*.tex")}
    assert rf"das/2\_entropy-0.5/seed\_1 & {seeds[1].matches[0].overall.score} & " in latex["das_scores"]
    means = [f"{np.mean([each.matches[index].overall.score.mean for each in seeds]):.3f}" for index in (0, 1)]
    means.append(f"{np.mean([each.exploitability for each in seeds]):.3f}")
    [row] = [line.split(" & ") for line in latex["das_settings"].splitlines() if line.startswith("ppo.entropy=0.5")]
    assert [cell.split()[0] for cell in row[1:]] == ["2", *means]
    assert r"\_\textless{}script\textgreater{}\$\textbackslash{}x\$\&龍 & Bright" in latex["dubh_solus_honesty"]


def test_a_report_in_python_has_its_figures_and_tables_and_writes_nothing(runs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labelled = {"Plain": runs / "das/1_entropy-0", "random": runs / "das/2_entropy-0.5/seed_0"}
    report = make_report(labelled, against="random", games=2, log_y=True)
    assert [axes.get_yscale() for axes in report.figures["das_exploitability"].axes] == ["log"]
    assert [axes.get_yscale() for axes in report.figures["das_learning_curves"].axes] == ["linear"]
    rows = [text.get_text() for text in report.figures["das_scores"].axes[0].get_yticklabels()]
    assert rows == ["Plain, seed 0", "Plain, seed 1", "random"]
    many, lone = report.named_tables["das_settings"].rows
    assert "[" in str(many[2]) and "[" not in str(lone[2])
    assert report.named_tables["das_scores"].to_latex() in report.to_latex()
    assert "Plain, seed 1" in repr(report) and "<table>" in report._repr_html_()
    assert not any(tmp_path.iterdir())
    with pytest.raises(InputError, match="out= names a folder"):
        write_report(labelled, "page.html")


def test_the_command_draws_labelled_curves_without_a_game(dasolus, runs, tmp_path, monkeypatch):
    monkeypatch.setattr("dasolus.training.reports.sections.evaluate", None)
    folders = [*sorted(runs.glob("das/1_*/seed_*")), runs / "das/2_entropy-0.5"]
    labels = ["--label", "$A$", "--label", "$A$", "--label", "B"]
    assert dasolus("report", *folders, *labels, "--games", 0, "--band", "std", "--log-x", "--out", "out")[0] == 0
    words = re.findall(r"<!-- (.*?) -->", (tmp_path / "out/figures/das_exploitability.svg").read_text())
    assert words[-3:] == ["Mean of 2 seeds ± standard deviation", "$A$", "B"]
    assert "No games were played" in Page(tmp_path / "out/report.html").text


def test_a_sweeps_first_setting_is_the_baseline_however_long_its_name(runs, tmp_path):
    for name, source in (("2_a_long_name", "2_entropy-0.5"), ("10_b", "1_entropy-0")):
        shutil.copytree(runs / "das" / source, tmp_path / name)
    [section], _ = read_sections([tmp_path], False)
    assert [group.label for group in section.groups] == ["ppo.entropy=0.5", "ppo.entropy=0.0"]


def test_a_curve_is_the_mean_across_seeds_with_students_interval(runs):
    [section], _ = read_sections([runs / "das", runs / "das/1_entropy-0/seed_0"], False)
    group, _ = section.groups
    last = [read_metrics(run.folder)[-1]["exploitability"] for run in group.runs]
    low, high = stats.t.interval(0.95, 1, np.mean(last), stats.sem(last))
    curve = mean_curve(group, "exploitability")
    assert curve.steps.tolist() == [512, 1024]
    assert (curve.mean[-1], curve.low[-1], curve.high[-1]) == pytest.approx((np.mean(last), max(low, 0), high))


def test_a_run_that_has_saved_nothing_yet_replaces_only_an_earlier_report(dasolus, runs, report, tmp_path):
    shutil.copytree(runs / ODD_NAME, "new", ignore=shutil.ignore_patterns("checkpoints", "metrics.jsonl"))
    shutil.copytree(report.parent, "out")
    (tmp_path / "out/figures/mine.png").write_text("mine")
    status, text, _ = dasolus("report", "new", "--out", "out")
    assert status == 0 and "out/report.html" in text
    assert "no checkpoint" in Page(tmp_path / "out/report.html").text
    assert {path.name for path in (tmp_path / "out/figures").iterdir()} == {"mine.png", "dubh_solus_runs.tex"}


def test_mistakes_are_named(dasolus, runs, tmp_path):
    shutil.copytree(runs / ODD_NAME, "damaged")
    (tmp_path / "damaged/metrics.jsonl").write_text('{"steps": 1, "seconds": 1, "score/xen": "high"}\n')
    (tmp_path / "mine/figures").mkdir(parents=True)
    (tmp_path / "mine/figures/das_scores.png").write_text("mine")
    for arguments, message in [
        (["mine"], "not a run folder"),
        (["damaged"], "row 1 has a figure that is not a number"),
        ([runs, "--out", "mine"], "no report wrote"),
        ([runs, "--out", "page.html"], "--out names a folder"),
        ([runs, "--label", "A", "--label", "B"], "once for each RUN"),
        ([runs / "das", "--label", "A"], "holds settings that differ in ppo.entropy"),
        ([runs / ODD_NAME, "--log-y"], "--log-y is for exploitability"),
        ([runs, "--band", "stdev"], "Did you mean 'std'"),
        ([runs, "--games", 0, "--against", "xen"], "--against and --seed cannot act"),
        ([runs, "--games", 3], "must be even"),
        ([runs, "--against", "nobody"], "unknown agent"),
    ]:
        status, _, error = dasolus("report", *arguments)
        assert status == 2 and message in error
    assert not (tmp_path / "runs").exists()
