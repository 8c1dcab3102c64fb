"""Run folders, checkpoints and resuming."""

import json
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from training_helpers import PAST, SET_1, TINY, checkpoints, contents, same_weights, untimed_metrics

from dasolus.agents import load
from dasolus.envs import InputError, das_v0
from dasolus.evaluation import evaluate
from dasolus.training import Interrupted, TrainingError, load_config, read_metrics, resume, train


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return train("das", TINY, tmp_path_factory.mktemp("run é") / "a run")


@pytest.fixture
def run(finished, tmp_path):
    return Path(shutil.copytree(finished, tmp_path / "copy"))


def test_a_run_keeps_its_config_versions_and_both_logs(run):
    assert load_config(run / "config.yaml").resolved() == load_config("das", TINY).resolved()
    assert yaml.safe_load((run / "config.yaml").read_text())["game_options"]["tribe"] == "gold"
    assert {"torch", "dasolus"} <= json.loads((run / "run.json").read_text())["versions"].keys()
    rows = read_metrics(run)
    assert [row["steps"] for row in rows] == [256, 512, 768, 1024]
    logged = EventAccumulator(str(run / "tensorboard")).Reload().Scalars("exploitability")
    assert [(event.step, event.value) for event in logged] == [
        (r["steps"], pytest.approx(r["exploitability"])) for r in rows[1::2]
    ]
    described = json.loads((checkpoints(run)[-1] / "checkpoint.json").read_text())
    assert (described["format_version"], described["env_version"], described["game_options"]["patrons"]) == (4, 0, True)


@pytest.mark.parametrize(
    ("config", "opponents"), [("das", "self"), ("das_match", "past,faa,self"), (SET_1, "self,past,greedy,search_fast")]
)
def test_a_split_run_equals_a_continuous_one(config, opponents, tmp_path):
    settings = [*TINY, f"opponents={opponents}", "total_steps=1536"]
    settings += [PAST] * ("past" in opponents)
    settings += ["game_options.turn_limit=5", "network.belief_head=true"] * (config == SET_1)
    whole = train(config, settings, tmp_path / "whole")
    split = Path(shutil.copytree(whole, tmp_path / "split"))
    # As a kill would leave it: metrics past the last checkpoint, a torn line, and a checkpoint half written.
    for late in checkpoints(split)[3:]:
        shutil.rmtree(late)
    (split / "checkpoints" / ".step_000000001024.partial").mkdir()
    with (split / "metrics.jsonl").open("a") as file:
        file.write('{"steps": 17')
    resume(split)
    assert same_weights(whole, split) and untimed_metrics(whole) == untimed_metrics(split)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_stops(number, finished, tmp_path):
    def send_once(_, row):
        if row["steps"] == 256:
            os.kill(os.getpid(), number)

    with pytest.raises(Interrupted):
        train("das", [*TINY, "checkpoints.every_steps=1e9"], tmp_path, on_update=send_once)
    assert len(read_metrics(tmp_path)) == len(checkpoints(tmp_path)) == 1
    assert same_weights(resume(tmp_path), finished)


@pytest.mark.parametrize("config", ["das", "das_sb3"])
def test_a_finished_run_is_left_alone_or_extended(config, tmp_path):
    run = train(config, [*TINY, "opponents=past,self,xen", PAST], tmp_path)
    rows, weights = read_metrics(run), contents(run / "checkpoints")
    assert read_metrics(resume(run)) == rows and contents(run / "checkpoints") == weights
    steps = [row["steps"] for row in read_metrics(resume(run, ["total_steps=3000"]))]
    assert steps[: len(rows)] == [row["steps"] for row in rows] and steps == sorted(set(steps)) and steps[-1] >= 3000
    assert not list(run.rglob("*.zip"))


def test_mistakes_harm_nothing(run, tmp_path):
    before = contents(run)
    with pytest.raises(InputError, match="already holds a run"):
        train("das", TINY, run)
    with pytest.raises(InputError, match="not an empty folder"):
        train("das", TINY, run / "checkpoints")
    with pytest.raises(InputError, match="network cannot change"):
        resume(run, ["network.width=9"])
    assert contents(run) == before
    for mistake, message in (("opponents=conservativ", "Did you mean 'conservative'"), ("device=abacus", "abacus")):
        with pytest.raises(InputError, match=message):
            train("das", [*TINY, mistake], tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_a_second_trainer_is_refused(tmp_path):
    def intrude(*_):
        with pytest.raises(InputError, match="another process"):
            resume(tmp_path)

    assert len(read_metrics(train("das", TINY, tmp_path, on_update=intrude))) == 4


@pytest.mark.parametrize("config", ["das", "das_sb3"])
def test_a_loss_that_is_not_finite_stops_the_run(config, tmp_path):
    with pytest.raises(TrainingError, match="not finite"):
        train(config, [*TINY, "learner.value_weight=3e38", "learner.minibatch_size=2"], tmp_path)
    assert not checkpoints(tmp_path)


def test_pruning_keeps_the_best_and_the_latest(tmp_path):
    run = train("das", [*TINY, "total_steps=4096", "checkpoints.keep=1", "learner.learning_rate=0.1"], tmp_path)
    best = min((row for row in read_metrics(run) if "exploitability" in row), key=lambda row: row["exploitability"])
    assert best["steps"] < 4096
    assert [int(path.name[5:]) for path in checkpoints(run)] == [best["steps"], 4096]


def test_any_path_to_a_checkpoint_loads_it_and_actions_are_sampled(run):
    latest, env = checkpoints(run)[-1], das_v0.env()
    env.reset(options={"rolls": ["gold", "life"]})
    view = env.observe("player_0")
    paths = run, str(run), run / "checkpoints", latest, latest / "checkpoint.json", latest / "weights.safetensors"
    assert all(np.array_equal(load(path).probabilities(view), load(run).probabilities(view)) for path in paths)
    assert not np.array_equal(load(checkpoints(run)[0]).probabilities(view), load(run).probabilities(view))
    sampling, greedy = load(run), load(run, argmax=True)
    assert len({sampling.act(view) for _ in range(20)}) > 5 and len({greedy.act(view) for _ in range(20)}) == 1


def test_a_checkpoint_plays_under_other_options_and_in_a_series(run):
    report = evaluate(run, "xen", games=20, game_options={"series": "final", "tribe": "life", "seals": [0, 2]})
    assert report.as_json()["results"][0]["games"] == 20 and report.exploitability is None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 5}, "upgrade dasolus"),
        ({"format": "other"}, "not in the dasolus-checkpoint format"),
        ({"env_version": 1}, "das_v1"),
        ({"network": {"width": 9}}, "does not fit its network"),
        ({"network": {"name": "os:getcwd"}}, "trust_code=True"),
    ],
)
def test_an_unfit_checkpoint_is_refused_with_the_reason(run, change, message):
    path = checkpoints(run)[-1] / "checkpoint.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=message):
        load(run)


def test_truncated_weights_and_another_game_are_refused(run):
    with pytest.raises(InputError, match="plays das, not dubh_solus"):
        load(run, game="dubh_solus")
    path = checkpoints(run)[-1] / "weights.safetensors"
    path.write_bytes(path.read_bytes()[:-10])
    for attempt in (load, resume):
        with pytest.raises(InputError, match="damaged"):
            attempt(run)
