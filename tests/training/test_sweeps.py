"""`dasolus sweep` without Ray, and rating a run's checkpoints."""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from training_helpers import TINY, checkpoints, contents, same_weights, untimed_metrics

from dasolus.envs import InputError
from dasolus.evaluation import checkpoints_of, compare, round_robin
from dasolus.training import Interrupted, read_metrics, resume_sweep, sweep, train

SHORT = [*TINY, "total_steps=512", "game_options.series=match"]
PLAN = {"seeds": [3, 4], "vary": {"ppo.entropy": [0.01, {"start": 0.2, "end": 0}]}}


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    return sweep("das", SHORT, tmp_path_factory.mktemp("sweep"), **PLAN)


def test_each_run_is_the_one_that_train_makes(swept, tmp_path):
    alone = train("das", [*SHORT, "seed=4", "ppo.entropy={start: 0.2, end: 0}"], tmp_path)
    assert [same_weights(outcome.run, alone) for outcome in swept.outcomes] == [False, False, False, True]
    assert untimed_metrics(swept.outcomes[3].run) == untimed_metrics(alone)


def test_results_are_the_last_evaluations(swept):
    rows = list(csv.DictReader((swept.folder / "results.csv").read_text().splitlines()))
    scores = [read_metrics(swept.folder / row["run"])[-1]["score/random"] for row in rows]
    assert [float(row["score/random"]) for row in rows] == scores
    assert [(row["ppo.entropy"], row["seed"]) for row in rows[:2]] == [("0.01", "3"), ("0.01", "4")]
    means = json.loads((swept.folder / "results.json").read_text())["settings"][1]["means"]
    assert means["score/random"]["mean"] == pytest.approx(sum(scores[2:]) / 2)


def test_a_setting_is_compared_with_the_first_as_compare_does_from_their_folders(swept, dasolus):
    [found], first, second = swept.comparisons, *sorted(swept.folder.glob("*_entropy*"))
    direct = compare(second, first, "random", games=4, seed=found.seed)
    assert (direct.difference, direct.margin_difference) == (found.difference, found.margin_difference)
    assert (found.b.name, len(found.a.agents), direct.a.name) == ("ppo.entropy=0.01", 2, str(second))
    assert json.loads((swept.folder / "results.json").read_text())["comparisons"] == [found.as_json()]
    assert found.sentence in dasolus("sweep", "--resume", swept.folder)[1]
    status, _, error = dasolus("compare", swept.folder, "xen")
    assert status == 2 and f"name one of them, such as {first}" in error


def test_a_copied_run_is_not_another_seed_and_an_unsaved_one_is_not_dropped(swept, tmp_path):
    setting = shutil.copytree(swept.outcomes[0].run.parent, tmp_path / "setting")
    before = compare(setting, "xen", games=20)
    shutil.copytree(setting / "seed_3", setting / "seed_3 copy")
    after = compare(setting, "xen", games=20)
    assert after.difference == before.difference and "seed_3 copy" in after.sentence
    shutil.copytree(swept.outcomes[-1].run, setting / "other")
    with pytest.raises(InputError, match=r"differ in ppo\.entropy, so they are not seeds of one setting"):
        compare(setting, "xen", games=20)
    shutil.rmtree(setting / "other")
    shutil.rmtree(setting / "seed_3 copy" / "checkpoints")
    with pytest.raises(InputError, match="seed_3 copy is neither a checkpoint"):
        compare(setting, "xen", games=20)


def test_settings_under_different_rules_are_not_compared(tmp_path, dasolus):
    vary = {"game_options.deal": ["even", [[5, 0, 0, 0], [2, 1, 1, 1]]], "network.width": [4, 8]}
    result = sweep(
        "dubh_solus",
        [*TINY, "total_steps=256", "game_options.turn_limit=2", "workers=1"],
        tmp_path,
        seeds=[0],
        vary=vary,
    )
    deals = ["even", [[2, 1, 1, 1], [5, 0, 0, 0]]]
    assert [each.as_json()["game_options"]["deal"] for each in result.comparisons] == deals
    assert all(each.a.name.endswith("width=8") and each.b.name.endswith("width=4") for each in result.comparisons)
    printed = dasolus("sweep", "--resume", tmp_path)[1]
    assert "only if they have the same rules" in printed and printed.count("A lone run says nothing") == 2


def test_a_stopped_sweep_goes_on_to_the_same_results(swept, tmp_path):
    def stop_in_the_second_run(run, steps, total):
        if run.name == "seed_4" and steps:
            raise KeyboardInterrupt

    with pytest.raises(Interrupted) as stop:
        sweep("das", SHORT, tmp_path, on_progress=stop_in_the_second_run, **PLAN)
    assert stop.value.folder == tmp_path
    runs = [tmp_path / outcome.run.relative_to(swept.folder) for outcome in swept.outcomes]
    assert [len(checkpoints(run)) for run in runs] == [2, 1, 0, 0]
    finished = contents(runs[0])
    assert resume_sweep(tmp_path).as_json() == swept.as_json()
    assert contents(runs[0]) == finished
    assert all(same_weights(run, outcome.run) for run, outcome in zip(runs, swept.outcomes, strict=True))


def test_a_run_that_fails_does_not_stop_the_others(dasolus):
    command = "sweep", "das", *SHORT, "--seeds", 7, "--vary", "learner.learning_rate=1e19,1e-3", "--out", "s"
    status, text, error = dasolus(*command)
    assert status == 1
    assert "Against random" in text and "Finished s/2_learning_rate-0.001/seed_7" in error
    assert "Error: s/1_learning_rate-1e_19/seed_7: the loss" in error
    status, _, error = dasolus(*command)
    assert status == 2 and "continue it with --resume" in error
    settings = json.loads(dasolus("sweep", "--resume", "s", "--json")[1])["settings"]
    assert [bool(setting["means"]) for setting in settings] == [False, True]


def test_a_runs_checkpoints_are_rated_under_its_rules(dasolus, tmp_path):
    run = train("das", [*TINY, "game_options.series=match"], "r")
    assert list(checkpoints_of(run, spread=2)) == ["r@256", "r@1024"]
    document = json.loads(dasolus("evaluate", "random", "r", "--checkpoints", "--games", 20, "--json")[1])
    assert (document["anchor"], document["game_options"]["series"]) == ("random", "match")
    assert {rating["agent"] for rating in document["ratings"]} == {"random", "r@256", "r@512", "r@768", "r@1024"}
    by_path = round_robin(["random", *checkpoints(run)], games=20).as_json()
    assert [cell["score"] for cell in document["cross_table"]] == [cell["score"] for cell in by_path["cross_table"]]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("", "name a config"),
        ("das --resume s", "as it was planned"),
        ("--resume s", "not a sweep's folder"),
        ("das --seeds five", "0,1,2 or 0-4"),
        ("das --seeds 1,0-2", "none twice"),
        ("das --seeds 0-99999999999", "over the limit"),
        ("das --seeds 1-600 --vary threads=1,2", "over the limit"),
        ("das seed=1", "--seeds"),
        ("das --vary seed=1,2", "list the seeds"),
        ("das --vary ppo.clip", "KEY=A,B"),
        ("das --vary ppo.clip=", "at least one value"),
        ("das --vary ppo.clip=0.1,-1", "ppo.clip"),
        ("das --vary opponents=xen,gredy", "unknown agent 'gredy'"),
        ("das --vary opponents=xen,bots:mine", "--trust-code"),
    ],
)
def test_a_mistake_leaves_no_folder(dasolus, tmp_path, command, message):
    status, _, error = dasolus("sweep", *command.split())
    assert (status, error.count("\n")) == (2, 1)
    assert message in error
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["sweep das", "evaluate xen nash", "league tournament"])
def test_without_ray_the_error_says_how_to_install_it(dasolus, tmp_path, monkeypatch, command):
    monkeypatch.setitem(sys.modules, "ray", None)
    status, _, error = dasolus(*command.split(), "--ray")
    assert status == 2 and 'pip install -e ".[ray]"' in error
    assert not list(tmp_path.iterdir())


def test_a_users_game_is_swept_and_exploited_and_its_import_path_needs_consent(tmp_path):
    def command(*arguments):
        program = [Path(sys.executable).with_name("dasolus"), *map(str, arguments)]
        return subprocess.run(program, cwd=tmp_path, capture_output=True, text=True, check=False)

    shutil.copy(Path(__file__).parents[2] / "examples/own_game.py", tmp_path)
    settings = [*TINY, "total_steps=256", "game=own_game:LowDas", "--vary", "network.width=4,8", "--seeds", "0"]
    swept = command("sweep", "das", *settings, "--out", "s", "--trust-code")
    assert swept.returncode == 0 and "dasolus report s --trust-code" in swept.stdout, swept.stderr
    refused = command("report", "s", "--games", 2)
    assert refused.returncode == 2 and "--trust-code" in refused.stderr
    assert command("report", "s", "--games", 2, "--out", "r", "--trust-code").returncode == 0
    [section] = json.loads((tmp_path / "r/report.json").read_text())["sections"]
    assert section["game"] == "low_das" and len(section["comparisons"]) == 1
    quick = ["learner.num_envs=4", "--steps", 1, "--games", 2, "--json"]
    exploited = command("exploit", "random", "--game", "own_game:LowDas", *quick)
    assert exploited.returncode == 0 and json.loads(exploited.stdout)["game"] == "low_das", exploited.stderr
