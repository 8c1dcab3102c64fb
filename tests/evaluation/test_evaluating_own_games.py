"""A user's game is measured with no edit to the package, and gets only the parts that it names."""

import numpy as np
import pytest

from dasolus.envs import Das, DubhSolus, InputError, Parts, register_game
from dasolus.evaluation import benchmark, compare, decision_table, evaluate, round_robin


class BareDas(Das):
    name = "bare_das"


class BareDubhSolus(DubhSolus):
    name = "bare_dubh_solus"


@pytest.fixture(autouse=True, scope="module")
def registered():
    for game in (BareDas, BareDubhSolus):
        register_game(game)


def test_a_game_without_parts_is_played_and_not_graded(tmp_path):
    report = evaluate("random", game="bare_das", games=10, decisions=True, replays=tmp_path)
    assert [match.opponent for match in report.matches] == ["random"]
    assert report.grade is None and "exploitability" not in report.as_json()
    for table in (report.decisions, decision_table(tmp_path)):
        assert set(table["env"].to_pylist()) == {"bare_das_v0"} and table["kind"].null_count == len(table) >= 20
    assert round_robin(["random"] * 2, game="bare_das", games=4).standings[0].grade is None
    assert compare("random", "random", game="bare_das", games=4).exploitability_difference is None


@pytest.mark.parametrize(
    ("measure", "message"),
    [
        (lambda: evaluate("random", game="bare_das", samples=5), "samples is for"),
        (lambda: evaluate("random", game="bare_dubh_solus", honesty=True), "names no metrics"),
        (lambda: benchmark("random", "bare_das"), "covers dubh_solus and das, not bare_das"),
    ],
)
def test_what_a_game_lacks_is_refused(measure, message):
    with pytest.raises(InputError, match=message):
        measure()


def test_a_game_fills_the_tables_columns_and_adds_none(monkeypatch):
    def table_with(name):
        monkeypatch.setattr(BareDas, "parts", Parts(columns=lambda steps, _: {name: np.full(len(steps.chosen), 7)}))
        return evaluate("random", game="bare_das", games=2, decisions=True).decisions

    assert set(table_with("turn")["turn"].to_pylist()) == {7}
    with pytest.raises(InputError, match="the column 'luck'"):
        table_with("luck")
