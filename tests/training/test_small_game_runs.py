"""Sweeps, reports and `exploit` give the exact figures in a small game of Dubh Solus."""

import pytest

from dasolus.evaluation import best_response, grade
from dasolus.training import exploit, sweep, write_report

TINY = {
    "setup": {"bright": {"farmer": [25]}, "dark": {"farmer": [22]}},
    "deal": [[1, 1, 2, 1], [2, 1, 1, 1]],
    "turn_limit": 2,
    "stops": [1, 0],
    "questions_per_stop": 1,
    "questions": [["earth", 2]],
    "lie_cost": 0.25,
}


def test_a_sweep_and_its_report_have_the_exact_figures(tmp_path):
    config = {"game": "dubh_solus", "game_options": TINY, "total_steps": 1, "network": {"width": 4}}
    result = sweep(
        config | {"learner": {"num_envs": 2}, "evaluation": {"games": 2}}, seeds=[0, 1], out=tmp_path / "sweep"
    )
    grades = [grade(outcome.run) for outcome in result.outcomes]
    cost = result.settings[0].means["cost_of_honesty"]
    assert cost.low <= cost.mean == pytest.approx(sum(each.cost_of_honesty for each in grades) / 2)
    assert cost.mean < 0
    page = write_report(result.folder, tmp_path / "report", against=["random"], games=2).read_text()
    assert "<th>Cost of honesty</th>" in page and f"<td>{grades[0].cost_of_honesty:.4f}</td>" in page
    assert (tmp_path / "report/figures/dubh_solus_exploitability.svg").exists()


def test_a_config_can_skip_the_grade_in_its_runs_sweep_and_report(tmp_path):
    config = {"game": "dubh_solus", "game_options": TINY, "total_steps": 1, "learner": {"num_envs": 2}}
    config["evaluation"] = {"games": 2, "against": "random", "exploitability": False}
    result = sweep(config, vary={"network.width": [4, 8]}, seeds=[0], out=tmp_path / "sweep")
    assert [list(outcome.figures) for outcome in result.outcomes] == [["score/random"]] * 2
    assert result.comparisons[0].exploitability_difference is None
    page = write_report(result.folder, tmp_path / "report", against=["random"], games=2)
    assert "Exploitability" not in page.read_text()
    assert "cost_of_honesty" not in page.with_suffix(".json").read_text()


def test_exploit_gives_the_exact_figure_unless_it_would_take_sampling(tmp_path):
    settings = {"responders": "random", "games": 4, "game_options": TINY}
    found = exploit("greedy", out=tmp_path / "exact", **settings)
    assert found.exact == grade("greedy", TINY)
    assert tuple(seat.best_possible for seat in found.seats) == best_response("greedy", TINY).values
    settings["game_options"] = {"scenario": "small"}
    assert exploit("search_fast", out=tmp_path / "sampled", **settings).exact is None
