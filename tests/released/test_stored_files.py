"""What users stored with a release still opens whole. These files stand for theirs, and are never made again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from safetensors.numpy import load_file

from dasolus.agents import load
from dasolus.envs import Replay, das_v0, dubh_solus_v0
from dasolus.evaluation import exploitability
from dasolus.training import Callback, read_metrics, resume, resume_sweep, train, write_report

STORED = Path(__file__).parents[1] / "data" / "stored"
MODULES = {"das": das_v0, "dubh_solus": dubh_solus_v0}
VERSIONS = [("das", 1), ("dubh_solus", 1), ("dubh_solus", 2)]  # Version 2 is for options that only Dubh Solus has.
# A run's name has the version of its config. The critics of expert iteration are large at any width, and mostly zeros.
RUNS, PACKED_RUNS = sorted(STORED.glob("run_v*")), sorted(STORED.glob("packed/run_v*"))


def expected(name):
    return json.loads((STORED / name).read_text())


def probabilities(run, known):
    """At each stored view in turn, since an agent may remember the earlier ones."""
    agent, rows = load(run), []
    for observation, mask in zip(*np.atleast_2d(known["observation"], known["action_mask"]), strict=True):
        view = {"observation": observation, "action_mask": mask}
        rows.append(agent.probabilities(view))
        agent.act(view)
    return np.squeeze(rows)


def check_plays_alike_and_resumes(run):
    known = json.loads((run / "expected.json").read_text())
    assert probabilities(run, known) == pytest.approx(np.array(known["probabilities"]), abs=1e-5)
    rows = read_metrics(run)
    if "exploitability" in rows[-1]:
        assert exploitability(run) == pytest.approx(rows[-1]["exploitability"], abs=1e-4)
    stored, restored = load_file(max(run.glob("checkpoints/step_*/training.safetensors"))), {}

    class Look(Callback):
        def on_start(self, run):
            restored.update({key: tensor.numpy().copy() for key, tensor in run.learner.state().items()})

    *earlier, latest = read_metrics(resume(run, [f"total_steps={rows[-1]['steps'] + 1}"], callbacks=Look()))
    # Keys with a # are the other workers'.
    assert [key for key in stored if key[0] != "#" and not np.array_equal(stored[key], restored.get(key))] == []
    assert earlier == rows and latest["steps"] > rows[-1]["steps"] and known["next_update"].keys() <= latest.keys()
    trained = load_file(max(run.glob("checkpoints/step_*/training.safetensors")))
    assert any(not np.array_equal(stored[key], trained[key]) for key in stored if "network." in key)


@pytest.mark.parametrize("stored", RUNS + PACKED_RUNS, ids=lambda path: path.name)
def test_a_run_still_plays_alike_and_resumes(stored, tmp_path):
    if stored.is_dir():
        shutil.copytree(stored, tmp_path / "run")
    else:
        shutil.unpack_archive(stored, tmp_path / "run", filter="data")
    check_plays_alike_and_resumes(tmp_path / "run")


def test_a_run_that_names_its_opponent_by_a_relative_path_resumes_where_it_was_started(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED / "relative_opponent_v2", tmp_path / "work"))
    check_plays_alike_and_resumes(Path("run"))
    assert "score/rival" in read_metrics("run")[-1]


@pytest.mark.parametrize("name", ["das", "das_rnad", "das_sb3", "das_mccfr", "das_gru", "das_seats"])
def test_a_config_of_version_2_starts_a_new_run_with_all_of_its_settings(name, tmp_path):
    stored = STORED / f"run_v2_{name}" / "config.yaml"
    then, now = (yaml.safe_load(path.read_text()) for path in (stored, train(stored, out=tmp_path) / "config.yaml"))
    del then["format_version"]
    for key, value in then.items():
        assert now[key] == (now[key] | value if isinstance(value, dict) else value), key


def test_an_unfinished_sweep_is_finished_and_reported(tmp_path):
    folder = Path(shutil.copytree(STORED / "sweep_v1", tmp_path / "sweep"))
    result, known = resume_sweep(folder), expected("sweep_v1/expected.json")
    assert [setting.values for setting in result.settings] == [{"learner.learning_rate": rate} for rate in (0.01, 0.05)]
    figures = [outcome.figures["exploitability"] for outcome in result.outcomes]
    assert figures[:2] == pytest.approx(known[:2], abs=1e-4)  # Those two had finished.
    assert figures == pytest.approx([exploitability(outcome.run) for outcome in result.outcomes], abs=1e-4)
    assert [read_metrics(outcome.run)[-1]["steps"] for outcome in result.outcomes] == [128] * 4
    report = json.loads(write_report(folder, tmp_path / "report", games=2).with_suffix(".json").read_text())
    assert [list(each["differences"].values()) for each in report["sections"][0]["settings"]] == [[0.01], [0.05]]


@pytest.mark.parametrize("game", MODULES)
def test_a_replay_keeps_its_replies_and_plays_to_the_same_end(game):
    known, replay = expected(f"replay_v2_{game}.json"), Replay.load(STORED / f"replay_v2_{game}.json")
    *_, last = replay.states()
    assert last.over and (list(replay.actions), list(replay.outcome)) == (known["actions"], known["outcome"])
    assert {str(step): replies for step, replies in replay.replies.items()} == known["replies"]


@pytest.mark.parametrize(("game", "version"), VERSIONS)
def test_a_saved_state_plays_on_to_the_same_end(game, version):
    state = MODULES[game].load_state((STORED / f"state_v{version}_{game}.json").read_bytes())
    known = expected(f"state_v{version}_{game}.expected.json")
    assert state.vector().tolist() == known["start"]
    assert known.get("options", {}).items() <= state.game.all_option_values().items()
    for action in known["actions"]:
        state.apply(action)
    assert state.over and state.vector().tolist() == known["end"]


@pytest.mark.parametrize(("game", "version"), VERSIONS)
def test_a_batch_snapshot_plays_on_into_the_same_new_games(game, version):
    known = expected(f"snapshot_v{version}_{game}.expected.json")
    batch = MODULES[game].batch(3, **known["options"])
    step = batch.restore(load_file(STORED / f"snapshot_v{version}_{game}.safetensors"))
    for _ in range(known["steps"]):
        step = batch.step(step.action_mask.argmax(axis=1))
    assert batch.state().tolist() == known["end"]
