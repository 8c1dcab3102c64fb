"""Results at the prompt, in a notebook and as LaTeX."""

import html
import re

import numpy as np
import pytest

from dasolus.agents import load
from dasolus.envs import InputError, dubh_solus_v0
from dasolus.evaluation import (
    Table,
    benchmark,
    best_response,
    compare,
    evaluate,
    export,
    grade,
    posterior,
    round_robin,
    run_league,
    solve,
)

NAME = r"<b>50% & $x_1$ [red]\end{x}"
IN_LATEX = r"\textless{}b\textgreater{}50\% \& \$x\_1\$ [red]\textbackslash{}end\{x\}"


def named(name):
    agent = load("xen")
    agent.name = name
    return agent


@pytest.fixture(scope="module")
def field():
    return round_robin([named(NAME), "nash", "counter"], games=20)


@pytest.fixture(scope="module")
def report():
    return evaluate("nash", named(NAME), games=20)


def test_names_stay_text_in_every_form(field, report):
    league = run_league({"players": ["xen", {"agent": "nash", "name": NAME}]})
    for result in (field, report, report.matches[0], compare(named(NAME), "nash", games=4), league):
        page = result._repr_html_()
        assert NAME in repr(result) and len(repr(result).splitlines()) < 40
        assert html.escape(NAME) in page and "<b>" not in page and "<table>" in page
        assert IN_LATEX in result.to_latex()


def test_the_parts_of_results_are_a_table_or_a_line(field, report):
    match, card = report.matches[0], benchmark("xen", quick=True, progress=False)
    for part in (field.standings[0], field.ratings, match.pairs, match.by_agent_seat[0], card.results[0], named("a")):
        assert re.fullmatch(r"<[^\n]{10,130}>", repr(part)) and " at 0x" not in repr(part)
    for result in (match.overall, card, report.grade, solve(), best_response("conservative")):
        assert len(repr(result).splitlines()) < 80 and "array(" not in repr(result) and result.tables
    assert str(match.overall.score) in repr(match.overall)


def test_a_posterior_shows_its_likeliest_hands_and_a_column_its_numbers():
    env = dubh_solus_v0.env(scenario="small")
    env.reset(seed=0)
    found = posterior(env.unwrapped.replay(), "dark", "random")
    hand = " ".join(map(str, dubh_solus_v0.HANDS[found[0].argmax()]))
    assert all(f"{hand}: {found[0].max():.1%}" in repr(each) and "(exact)" in repr(each) for each in (found, found[0]))
    assert repr(found[:, ::-1]) == repr(np.asarray(found)[:, ::-1]) and str(found) == str(np.asarray(found))


def test_the_latex_has_the_figures_that_the_prompt_gives_as_lines(report):
    assert "Exploitability" in report.to_latex() and f"{report.exploitability:.4f}" in report.to_latex()
    assert "Value as Host" in solve().to_latex()
    assert "(sampled)" in grade(lambda view: view["action_mask"].argmax(), samples=1).to_latex()


def test_a_wide_cross_table_is_split_only_at_the_prompt():
    result = round_robin([named(f"{place}" + "x" * 150) for place in range(9)], games=2, exploitability=False)
    [scores] = [table for table in result.tables if "Score against" in table.headings]
    assert len(scores.headings) == 11 and len(scores.rows) == 9
    assert repr(result).count("Score against") > 1
    assert result.to_latex().count("Score against") == result._repr_html_().count("Score against") == 1
    assert [table.headings[:2] for table in result.tables[-2:]] == [
        ["", "Mean return against"],
        ["Nash mixture", "Weight"],
    ]


def test_latex_is_a_booktabs_table_with_minus_signs_and_no_commands_from_cells():
    assert Table(["a_b", "#"], [["[x] -- ~^|", -0.5], ["*\n", "1e-3"]], (1,)).to_latex().splitlines() == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"a\_b & \# \\",
        r"\midrule",
        r"{}[x] -{}- \textasciitilde{}\textasciicircum{}\textbar{} & $-$0.5 \\",
        r"{}*\textbackslash{}n & 1e-3 \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


def test_export_replaces_only_its_own_unedited_latex(field, report, tmp_path):
    path = tmp_path / "tables.tex"
    for result in (report, report.grade, field.tables[1], field):
        export(result, path)
        comment, rest = path.read_text().split("\n", 1)
        assert comment.startswith("%") and rest == result.to_latex()
    for text in (path.read_text() + r"\caption{Mine}", r"\documentclass{article}"):
        path.write_text(text)
        with pytest.raises(InputError, match="not replaced"):
            export(field, path)
        assert path.read_text() == text
    export(field, path, overwrite=True)
    assert IN_LATEX in path.read_text()


def test_commands_write_latex_and_keep_a_paper(dasolus, tmp_path):
    for command in ("evaluate xen", "evaluate xen nash", "compare xen nash"):
        assert dasolus(*command.split(), "--games", 2, "--out", "x.tex")[0] == 0
        assert r"\toprule" in (tmp_path / "x.tex").read_text()
    (tmp_path / "paper.tex").write_text("Mine")
    assert dasolus("evaluate", "xen", "--out", "paper.tex")[0] == 2 and (tmp_path / "paper.tex").read_text() == "Mine"


def test_a_stored_note_names_flag_and_keyword_and_a_shown_one_only_the_keyword():
    report = evaluate(lambda view: view["action_mask"].argmax(), "xen", game="das", games=2)
    assert report.as_json()["exploitability_note"].endswith("give --samples, or in Python samples=")
    assert repr(report).endswith("give samples=")
