"""A report's page, as Chromium shows it."""

import base64
import json
import re
import shutil
from itertools import combinations
from pathlib import Path

import pytest

from dasolus.training import read_metrics, sweep, train, write_report

SMALL = [
    "learner.num_envs=16",
    "learner.rollout_steps=16",
    "learner.minibatch_size=64",
    "network.width=8",
    "total_steps=512",
]
SMALL += ["evaluation={every_steps: 256, games: 4, against: [random]}"]
DAS_RUNS = [f"das/{setting}/seed_{seed}" for setting in ("1_entropy-0", "2_entropy-0.5") for seed in (0, 1, 2)]
ODD_NAMES = ["<script>$\\x$&龍", "ניסוי ראשון", "a_long_name_" + "W" * 60]
WINDOWS = {"phone": (375, 667), "small": (850, 650), "laptop": (1366, 680)}
# Matplotlib draws a text as outlines of size 100, scaled, after a comment with each of its lines.
TEXTS = """() => [...document.querySelectorAll("g[id^=text_]")].map(text => ({
    words: [...text.childNodes].filter(node => node.nodeType == Node.COMMENT_NODE)
        .map(node => node.data.trim()).join(""),
    size: 100 * Math.min(...[...text.querySelectorAll(":scope > g[transform]")].map(line => {
        const { a, b } = line.getScreenCTM();
        return Math.hypot(a, b);
    })),
    inLegend: !!text.closest("g[id^=legend_]"),
    ...text.getBoundingClientRect().toJSON(),
})).filter(text => text.words)"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Its sections have two settings of three seeds, three seeds with odd names, and two learners' unsaved runs."""
    runs = tmp_path_factory.mktemp("runs")
    sweep("das", [*SMALL, "game_options.patrons=false"], runs / "das", seeds=[0, 1, 2], vary={"ppo.entropy": [0, 0.5]})
    for seed, name in enumerate(ODD_NAMES):
        train("dubh_solus_ppo", [*SMALL, "game_options.turn_limit=2", "workers=1", f"seed={seed}"], runs / name)
    for algorithm, own in (("ppo", "ppo.clip=0.3"), ("rnad", "rnad.eta=0.3")):
        settings = [*SMALL, "evaluation.against=[]", "game_options.series=match", f"algorithm={algorithm}", own]
        shutil.rmtree(train("das", settings, runs / "new" / algorithm) / "checkpoints")
    given = [runs / name for name in ("das", *ODD_NAMES, "new")]
    return write_report(given, tmp_path_factory.mktemp("report"), games=4)


@pytest.fixture(scope="module")
def with_each_run(report, tmp_path_factory):
    """The curves of the first section again, with a line for each run."""
    swept = Path(data_of(report)["sections"][0]["settings"][0]["runs"][0]["folder"]).parents[1]
    return write_report(swept, tmp_path_factory.mktemp("each_run"), games=0, each_run=True, log_y=True)


def data_of(report):
    return json.loads(report.with_suffix(".json").read_text())


def open_report(page, report, window):
    page.set_viewport_size(dict(zip(("width", "height"), WINDOWS[window], strict=True)))
    page.goto(report.as_uri())


def figure(page, name):
    return page.locator("figure", has_text=f"figures/{name}.svg").locator("img")


def drawn(image):
    """The texts of the figure that the page chose, measured at the size that the page gave it, and that size."""
    source, box = image.evaluate("image => image.currentSrc"), image.bounding_box()
    svg = base64.b64decode(source.split(",")[1]).decode()
    context = image.page.context
    tab = context.pages[1] if len(context.pages) > 1 else context.new_page()
    style = f"body {{ margin: 0 }} svg {{ width: {box['width']}px; height: {box['height']}px }}"
    tab.set_content(f"<style>{style}</style>{svg[svg.index('<svg') :]}")
    return tab.evaluate(TEXTS), box


def overlap(first, second):
    sides = (("left", "right"), ("top", "bottom"))
    return all(min(first[end], second[end]) - max(first[start], second[start]) > 1 for start, end in sides)


def check_legible(texts, box, name):
    assert 11 <= min(text["size"] for text in texts) <= 15, name
    for text in texts:
        assert min(text["left"], text["top"], box["width"] - text["right"], box["height"] - text["bottom"]) >= 0, name
    assert [(a["words"], b["words"]) for a, b in combinations(texts, 2) if overlap(a, b)] == [], name


def test_every_section_opens_with_its_verdict(page, screenshot, report):
    open_report(page, report, "laptop")
    screenshot("report_verdict")
    openings = [" ".join(text.split()) for text in page.locator("h2 + *").all_inner_texts()]
    sections = data_of(report)["sections"]
    assert openings == [section["verdict"]["text"] for section in sections]
    settings, seeds, unsaved = openings
    assert settings.startswith("The games cannot tell which setting is better") and "of the 6 runs" in settings
    assert seeds.startswith("The games cannot tell which of the 3 runs") and "nothing about settings" in seeds
    assert unsaved.startswith("No run here has a checkpoint")
    assert all("different rules" in opening for opening in openings)
    assert page.locator("script").count() == 0


@pytest.mark.parametrize("window", ["phone", "laptop"])
@pytest.mark.parametrize(
    ("name", "metric"), [("learning_curves", "score/random"), ("exploitability", "exploitability")]
)
def test_each_runs_curve_ends_in_a_letter_that_the_legend_names(page, with_each_run, name, metric, window):
    open_report(page, with_each_run, window)
    texts, box = drawn(figure(page, f"das_{name}"))
    check_legible(texts, box, name)
    runs = [run.removeprefix("das/") for run in DAS_RUNS]
    keys = [re.fullmatch(r"([A-Z]):\W+(.*)", text["words"]) for text in texts if text["inLegend"]]
    named = dict(key.groups() for key in keys if key)
    assert list(named.values()) == runs
    from_the_top = [
        named[text["words"]] for text in sorted(texts, key=lambda text: text["top"]) if text["words"] in named
    ]
    settings = data_of(with_each_run)["sections"][0]["settings"]
    folders = {run["name"]: run["folder"] for setting in settings for run in setting["runs"]}
    ends = [read_metrics(folders[run])[-1][metric] for run in from_the_top]
    assert sorted(from_the_top) == runs and ends == sorted(ends, reverse=True)


@pytest.mark.parametrize("window", ["phone", "laptop"])
def test_the_cross_tables_columns_have_the_names_of_its_rows(page, report, window):
    open_report(page, report, window)
    agents = sorted([*DAS_RUNS, "random", "conservative"])
    texts = [text for text in drawn(figure(page, "das_cross_table"))[0] if text["words"] in agents]
    first_row = min(text["bottom"] for text in texts if text["left"] < min(each["right"] for each in texts))
    columns = sorted((text for text in texts if text["bottom"] < first_row), key=lambda text: text["left"])
    rows = sorted((text for text in texts if text not in columns), key=lambda text: text["top"])
    names = [text["words"] for text in columns]
    assert sorted(names) == agents and names == [text["words"] for text in rows]

    das, dubh_solus = page.locator("details").all()
    for table, expected in ((das, agents), (dubh_solus, sorted([*ODD_NAMES, "random", "greedy"]))):
        table.locator("summary").click()
        headings = table.locator("thead th").all_inner_texts()[1:]
        assert sorted(headings) == expected and headings == table.locator("tbody th").all_inner_texts()


@pytest.mark.parametrize("window", WINDOWS)
def test_figures_are_legible_and_the_page_does_not_scroll_sideways(page, screenshot, report, window):
    open_report(page, report, window)
    for summary in page.locator("summary").all():
        summary.click()
    figure(page, "das_learning_curves").scroll_into_view_if_needed()
    screenshot(f"report_{window}")
    assert page.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth")
    names = {name.rsplit(".", 1)[0] for name in data_of(report)["figures"] if name.endswith(".svg")}
    assert len(names) == page.locator("img").count() == 11
    for name in names:
        texts, box = drawn(figure(page, name))
        check_legible(texts, box, name)
        if box["x"] + box["width"] > WINDOWS[window][0]:
            caption = page.locator("figcaption", has_text=f"figures/{name}.svg").inner_text()
            assert name.endswith("cross_table") and caption.startswith("Scroll sideways")


def test_a_curves_legend_names_the_settings_and_the_band(page, report):
    open_report(page, report, "laptop")
    keys = [text["words"] for text in drawn(figure(page, "das_exploitability"))[0] if text["inLegend"]]
    assert keys == ["Mean of 3 seeds with 95% interval", "ppo.entropy=0.0", "ppo.entropy=0.5"]


def columns(page, name):
    """A table's cells by their headings, with their lines joined."""
    headings, *rows = page.locator(f"#{name} tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )
    return dict(zip(headings, map(list, zip(*rows, strict=True)), strict=True))


def test_every_figure_in_a_table_is_defined_under_it(page, report):
    open_report(page, report, "laptop")
    tables = page.locator(".explained").all()
    assert len(tables) == page.locator("table").count() == 6 + 7 + 1
    agents = {*DAS_RUNS, *ODD_NAMES, "random", "conservative", "greedy"}
    for table in tables:
        terms = " ".join(table.locator("dt").all_text_contents()).lower()
        for heading in table.locator("thead th").all_text_contents()[1:]:
            term = "Against an opponent" if heading.removeprefix("Against ") in agents else heading
            assert term.lower() in terms or term in ("Seed", "Learner"), heading
        assert all(len(meaning.split()) > 4 for meaning in table.locator("dd").all_text_contents())
    assert {"Mean margin", "Probability of improvement"} <= set(columns(page, "das_comparisons"))


def test_the_bits_in_one_table_add_up_and_the_others_are_said_to_overlap(page, report):
    open_report(page, report, "laptop")
    assert sum("Bits" in heading for heading in columns(page, "dubh_solus_honesty")) == 1
    _, *bits = columns(page, "dubh_solus_leaks").values()
    totals = [sum(float(cell.split()[0]) for cell in row) for row in zip(*bits, strict=True)]
    runs = data_of(report)["sections"][1]["settings"][0]["runs"]
    at_the_deal = [leaks["by_turn"][0]["left"] for run in runs for leaks in run["leaks"].values()]
    assert len(bits) == 4 and totals == pytest.approx(at_the_deal, abs=0.021)
    assert "they overlap with these" in page.locator("h3:has-text('What its play reveals') + p").inner_text()


def test_bright_who_cannot_lie_has_no_interval_for_its_lies(page, report):
    open_report(page, report, "laptop")
    table = columns(page, "dubh_solus_honesty")
    for heading in ("Lie rate", "Lies proven in a game"):
        assert table[heading][::2] == ["0 by the rules"] * 3 and all("[" in cell for cell in table[heading][1::2])
    assert all(row.endswith("Bright") for row in table["Run, Seat"][::2])


def test_a_verdict_gives_the_scores_that_its_means_are_of(page, report):
    open_report(page, report, "laptop")
    text, scores = page.locator(".verdict").nth(1).inner_text(), columns(page, "dubh_solus_scores")
    leader = data_of(report)["sections"][1]["verdict"]["runs"]["leader"]
    first, second = (scores[f"Against {name}"][scores["Run"].index(leader)].split()[0] for name in ("random", "greedy"))
    assert f"{leader} scored {first} against random and {second} against greedy." in text
    assert "These are means over the 2 opponents." in text


def test_only_keys_that_act_in_a_run_set_it_apart(page, report):
    open_report(page, report, "laptop")
    table = columns(page, "das_2_runs")
    apart = dict(zip(table["Learner"], table["What sets it apart"], strict=True))
    assert apart == {"ppo": "algorithm=ppo, ppo.clip=0.3", "rnad": "algorithm=rnad, rnad.eta=0.3"}


def test_on_a_phone_what_names_a_row_stays_in_view_beside_the_last_column(page, screenshot, report):
    open_report(page, report, "phone")
    for summary in page.locator("summary").all():
        summary.click()
    scrolled = 0
    for table in page.locator(".table").all():
        scrolled += table.evaluate("table => (table.scrollLeft = table.scrollWidth, table.scrollLeft > 0)")
        row = table.locator("tbody tr").first
        name, last = row.locator("th").bounding_box(), row.locator("td").last.bounding_box()
        assert name["x"] >= 0 and name["x"] + name["width"] <= last["x"] + 1
        assert last["x"] + last["width"] <= WINDOWS["phone"][0]
    for name in ("honesty", "leaks"):
        seats = page.locator(f"#dubh_solus_{name} tbody th div:last-child")
        assert seats.all_inner_texts() == ["Bright", "Dark"] * 3
    page.locator("#dubh_solus_honesty").scroll_into_view_if_needed()
    screenshot("report_honesty_on_a_phone")
    assert scrolled >= 8
