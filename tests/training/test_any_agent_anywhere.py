"""Populations, paths and objects where reports, sweeps and commands take an agent."""

import io
import pickle

import numpy as np
import pyspiel
import pytest
from open_spiel.python.policy import UniformRandomPolicy
from training_helpers import TINY

import dasolus.adapters.openspiel  # noqa: F401
from dasolus.agents import load
from dasolus.envs import InputError
from dasolus.evaluation import Table, compare, evaluate, round_robin
from dasolus.training import learning_curves, load_config, make_report, sweep, train

QUICK = load_config("das", [*TINY, "total_steps=256", "evaluation.against=[]"])
POPULATION, WRITTEN, NAME = {"xen": 1, "counter": 3}, "{xen: 1, counter: 3}", "{xen: 0.25, counter: 0.75}"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train(QUICK, out=tmp_path_factory.mktemp("run"))


def test_a_reports_opponents_are_those_of_evaluate(run):
    def scores(against):
        [section] = make_report(run, against=against, games=20).as_json()["sections"]
        return section["settings"][0]["runs"][0]["evaluation"]["results"], section["round_robin"]["anchor"]

    for against, anchor in [(POPULATION, NAME), (run, str(run)), ([POPULATION, run, load("faa")], "faa")]:
        assert scores(against) == (evaluate(run, against, games=20).as_json()["results"], anchor)
    with pytest.raises(InputError, match="two of the opponents are named 'xen'"):
        make_report(run, against=[load("xen"), load("xen")], games=20)


def test_runs_against_objects_are_pooled_only_when_listed(tmp_path):
    opponents = [lambda view: int(view["action_mask"].argmax()), lambda view: int(view["action_mask"].nonzero()[0][-1])]
    runs = [
        train(QUICK, {"opponents": each, "seed": seed}, tmp_path / str(seed)) for seed, each in enumerate(opponents)
    ]
    assert len(make_report(tmp_path, games=0).as_json()["sections"][0]["settings"]) == 2
    assert len(make_report({"mine": runs}, games=0).as_json()["sections"][0]["settings"]) == 1
    for pool in (lambda: compare(tmp_path, "xen", games=2), lambda: learning_curves({"mine": tmp_path})):
        with pytest.raises(InputError, match="differ in agent objects"):
            pool()
    assert len(compare(runs, "xen", games=2).a.agents) == 2


def test_a_sweep_varies_paths_and_numpy_values(run, tmp_path):
    vary = {"opponents": [run, {run: 1, "self": 1}], "ppo.clip": np.array([0.25], np.float32)}
    result = sweep(QUICK.as_stored(), (), tmp_path, seeds=[0], vary=vary)
    assert [each.values["opponents"] for each in result.settings] == [str(run), {str(run): 1, "self": 1}]
    assert [each.error for each in result.outcomes] == [None, None]


def test_commands_take_a_population(run, dasolus, monkeypatch, tmp_path):
    monkeypatch.setattr("sys.stdin", io.StringIO("quit\n"))
    assert f"against {NAME}" in dasolus("play", "das", "--against", WRITTEN, "--terminal")[1]
    assert dasolus("report", run, "--against", WRITTEN, "--games", 2, "--out", "report")[0] == 0
    assert NAME in (tmp_path / "report/report.html").read_text()
    talkers, short = "{random+honest: 1, random+coin_flip: 1}", ["-o", "turn_limit=1", "--games", 2]
    assert dasolus("evaluate", "greedy", "--against", "random", *short, "--replays", "games")[0] == 0
    assert dasolus("decisions", "games", "--out", "rows.csv", "--agent", f"random={talkers}")[0] == 0


@pytest.mark.parametrize("text", ["{xen:1,counter:3}", "{random: 1, greedy: 1}+honest"])
def test_a_miswritten_population_is_shown_the_form(text, dasolus):
    status, _, errors = dasolus("evaluate", text)
    assert status == 2 and "write a population as" in errors


def test_an_openspiel_policy_settles_the_options_wherever_it_stands():
    policy = UniformRandomPolicy(pyspiel.load_game("dasolus_das(patrons=False)"))
    assert not load({"xen": 1, policy: 1}).game.options.patrons
    assert not round_robin(["xen", policy], games=2, exploitability=False).game.options.patrons


def test_an_opponent_that_needs_whole_games_is_refused_staggered_ones(tmp_path):
    policy = UniformRandomPolicy(pyspiel.load_game("dasolus_das"))
    for opponent in (policy, load({policy: 1, "xen": 1})):
        with pytest.raises(InputError, match=r"set learner\.stagger_steps to 0"):
            train(QUICK, {"opponents": opponent, "learner.stagger_steps": 2}, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_log_figure_pickles_and_has_room_above_a_flat_curve(run):
    axes = pickle.loads(pickle.dumps(learning_curves(run, log_y=True))).axes[0]
    assert axes.get_ylim()[1] > 1.05 * max(axes.lines[0].get_ydata())


def test_latex_sets_greek_letters_as_mathematics():
    assert r"$\eta$ $\geq$ 1" in Table(["η ≥ 1"], []).to_latex()
