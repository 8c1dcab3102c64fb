"""Callbacks, from Python and from a config."""

import shutil
import signal
import sys

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from training_helpers import PAST, TINY, checkpoints, contents, same_weights, untimed_metrics

from dasolus.agents import load
from dasolus.envs import InputError
from dasolus.training import Callback, Interrupted, read_metrics, resume, resume_sweep, sweep, train

QUICK = [*TINY, "game_options.series=match"]
MODULE = """
from dasolus.training import Callback

class StopAt(Callback):
    def __init__(self, steps=256, hook="on_update"):
        setattr(self, hook, lambda run, *_: run.learner.steps >= steps and run.stop())

class Mark(Callback):
    def on_update(self, run, metrics):
        metrics["mark"] = 1

class Witness:
    '''Notes each of its decisions.'''
    games = []

    def __init__(self, name):
        self.tag = name

    def reset(self, seed):
        self.decisions = 0

    def act(self, view):
        Witness.games.append((self.tag, self.decisions, int(view["observation"][GAMES_PLAYED])))
        self.decisions += 1
        return int(view["action_mask"].argmax())

from dasolus.envs import das_v0
GAMES_PLAYED = das_v0.SERIES_OBSERVATION.starts.games_played
first, second = (lambda: Witness("first")), (lambda: Witness("second"))
"""


@pytest.fixture
def mine(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    yield __import__("mine")
    sys.modules.pop("mine", None)


def callback(**hooks):
    return type("Mine", (Callback,), {name: staticmethod(hook) for name, hook in hooks.items()})()


def test_they_see_the_learner_the_metrics_each_evaluation_and_each_checkpoint(tmp_path):
    seen, rows = [], []

    def evaluated(run, report, metrics):
        assert metrics["score/random"] == report.matches[0].overall.score.mean
        seen.append("evaluation")

    def saved(run, checkpoint):
        weights = load(checkpoint).network.state_dict()
        assert all(torch.equal(weights[name], each) for name, each in run.learner.agent.network.state_dict().items())
        seen.append(checkpoint.name[-4:])

    watching = callback(
        on_start=lambda run: seen.append((run.folder, run.config.seed, run.learner.steps)),
        on_update=lambda run, metrics: seen.append(run.learner.steps * ("clip_fraction" in metrics)),
        on_evaluation=evaluated,
        on_log=lambda run, row: rows.append(row),
        on_checkpoint=saved,
        on_end=lambda run, error: seen.append(error),
    )
    run = train("das", [*QUICK, "checkpoints.every_steps=768"], tmp_path / "run", callbacks=[watching])
    assert seen == [(run, 0, 0), 256, 512, "evaluation", "0512", 768, "0768", 1024, "evaluation", "1024", None]
    assert rows == read_metrics(run) and same_weights(run, train("das", QUICK, tmp_path / "alone"))


def test_metrics_that_they_add_are_saved(tmp_path):
    adding = callback(
        on_update=lambda run, metrics: metrics.update(norm=torch.ones(1), undefined=np.nan),
        on_evaluation=lambda run, report, metrics: metrics.update(wins=np.int64(report.matches[0].overall.wins)),
    )
    rows = read_metrics(train("das", QUICK, tmp_path, callbacks=adding))
    assert [(row["norm"], "wins" in row, "undefined" in row) for row in rows] == [(1, 0, 0), (1, 1, 0)] * 2
    assert len(EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("wins")) == 2


@pytest.mark.parametrize(
    ("hook", "steps"), [("on_start", 0), ("on_update", 256), ("on_log", 256), ("on_evaluation", 512)]
)
def test_a_stopped_run_is_saved_and_can_go_on(mine, hook, steps, tmp_path):
    settings = [*QUICK, "checkpoints.every_steps=1e9"]
    run = train("das", settings, tmp_path / "run", callbacks=[mine.StopAt(min(steps, 256), hook)])
    last = read_metrics(run)[-1]
    assert last["steps"] == int(checkpoints(run)[-1].name[5:]) == steps
    assert "score/random" in last
    whole = train("das", settings, tmp_path / "whole")
    assert same_weights(resume(run), whole) and len(read_metrics(run)) == len(read_metrics(whole))


def test_a_sweep_takes_a_stopped_run_as_finished(mine, tmp_path):
    settings = [*QUICK, "callbacks={name: 'mine:StopAt', options: {steps: 768, hook: on_checkpoint}}"]
    (outcome,) = sweep("das", settings, tmp_path / "sweep", seeds=[0], trust_code=True).outcomes
    rows, before = read_metrics(outcome.run), contents(outcome.run)
    assert rows[-1]["steps"] == 768 and outcome.figures == {"score/random": rows[-1]["score/random"]}
    assert resume_sweep(tmp_path / "sweep", trust_code=True).outcomes == [outcome] and contents(outcome.run) == before


def test_a_config_names_them_and_needs_consent(mine, dasolus, tmp_path):
    lines = "extends: das\ncallbacks:\n  - mine:Mark\n  - name: mine:StopAt\n    options: {steps: 512}\n"
    (tmp_path / "my.yaml").write_text(lines)
    status, _, errors = dasolus("train", "my.yaml", *QUICK, "--out", "run")
    assert status == 2 and "--trust-code" in errors
    status, output, _ = dasolus("train", "my.yaml", *QUICK, "--out", "run", "--trust-code")
    assert status == 0 and output.endswith("after 512 steps.\nThe run is in run. To score it: dasolus evaluate run\n")
    assert [row["mark"] for row in read_metrics("run")] == [1, 1]
    status, output, _ = dasolus("train", "--resume", "run", "callbacks=mine:Mark", "--trust-code")
    assert status == 0 and "stopped" not in output
    assert [row["mark"] for row in read_metrics("run")] == [1] * 4


@pytest.mark.parametrize("config", ["das", "das_sb3"])
def test_new_opponents_take_the_new_games_and_the_old_finish_theirs(mine, config, tmp_path):
    def change(run, metrics):
        if run.learner.steps and run.opponents == {"mine:first": 1}:
            run.set_opponents({"mine:second": 2})
            mine.Witness.games.clear()

    settings = [*QUICK, "opponents=mine:first", "total_steps=2048", "learner.rollout_steps=9"]
    train(config, settings, tmp_path / "run", callbacks=callback(on_update=change))
    names = [name for name, _, _ in mine.Witness.games]
    assert "first" in names and set(names[-50:]) == {"second"}
    # Nobody's first decision falls in a later game of a match.
    assert {played for _, decisions, played in mine.Witness.games if not decisions} == {0}


@pytest.mark.parametrize("hook", ["on_update", "on_checkpoint"])
def test_a_resumed_run_faces_the_opponents_that_a_callback_chose(hook, tmp_path):
    pools = {256: "past,xen,jun_pyo", 512: {"Self": 1, "faa": 2, "xen": 1}, 768: ["past", "nash"]}
    changing = callback(
        **{hook: lambda run, _: run.learner.steps in pools and run.set_opponents(pools[run.learner.steps])}
    )
    settings = [*QUICK, "total_steps=1280", "opponents=self,past", PAST]
    whole = train("das", settings, tmp_path / "whole", callbacks=changing)
    assert not same_weights(whole, train("das", settings, tmp_path / "unchanged"))
    for kept in (1, 2, 3):
        split = shutil.copytree(whole, tmp_path / f"split {kept}")
        for late in checkpoints(split)[kept:]:
            shutil.rmtree(late)
        resume(split, callbacks=changing)
        assert same_weights(whole, split) and untimed_metrics(whole) == untimed_metrics(split)


def test_checkpoints_can_join_the_opponents(tmp_path):
    league = callback(on_checkpoint=lambda run, checkpoint: run.set_opponents(run.opponents | {checkpoint: 1}))
    run, found = train("das", QUICK, tmp_path, callbacks=league), []
    resume(run, ["total_steps=1025"], callbacks=callback(on_start=lambda run: found.extend(run.opponents)))
    assert found == ["self", *map(str, checkpoints(run)[:4])]


def test_an_import_path_that_a_checkpoint_holds_needs_consent(mine, tmp_path):
    run = train(
        "das", QUICK, tmp_path / "run", callbacks=callback(on_start=lambda run: run.set_opponents("mine:first"))
    )
    with pytest.raises(InputError, match=r"'mine:first', which runs code.*trust_code=True"):
        resume(run, ["total_steps=1025"])
    assert read_metrics(resume(run, ["total_steps=1025"], trust_code=True))[-1]["steps"] == 1280


@pytest.mark.parametrize(
    ("opponents", "message"),
    [
        ("xne", "Did you mean 'xen'"),
        ({"xen": 0}, "at least one weight"),
        ([lambda view: 0], "by name"),
        (None, "by name"),
    ],
)
def test_opponents_that_are_refused_change_nothing(opponents, message, tmp_path):
    def change(run, _):
        with pytest.raises(InputError, match=message):
            run.set_opponents(opponents)

    settings = [*QUICK, "opponents=self,faa"]
    run = train("das", settings, tmp_path / "run", callbacks=callback(on_update=change))
    assert same_weights(run, train("das", settings, tmp_path / "alone"))


@pytest.mark.parametrize(
    ("harm", "kind"),
    [(lambda *_: 1 / 0, ZeroDivisionError), (lambda *_: signal.raise_signal(signal.SIGTERM), Interrupted)],
)
def test_every_callback_hears_how_the_run_ended(harm, kind, tmp_path):
    heard = []
    listening = callback(on_end=lambda run, error: heard.append(error))
    with pytest.raises(kind) as caught:
        train("das", QUICK, tmp_path, callbacks=[listening, callback(on_checkpoint=harm), listening])
    assert heard == [caught.value] * 2 and len(checkpoints(tmp_path)) == 1


@pytest.mark.parametrize(
    ("given", "overrides", "message"),
    [
        ([callback(on_evaluate=print)], [], "Did you mean 'on_evaluation'"),
        ([Callback], [], "must be an instance of"),
        (print, [], "must be an instance of"),
        ((), ["callbacks=Mark"], "must look like package.module:name"),
        ((), ["callbacks=mine:Marc"], "cannot import mine:Marc"),
        ((), ["callbacks={name: 'mine:StopAt', options: {step: 1}}"], "mine:StopAt do not fit it.*'step'"),
        ((), ["callbacks={name: 'mine:StopAt', options: {hook: 1}}"], "mine:StopAt raised TypeError"),
    ],
)
def test_a_mistake_is_named_before_a_folder_is_made(mine, given, overrides, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train("das", [*QUICK, *overrides], tmp_path / "run", callbacks=given)
    assert not (tmp_path / "run").exists()
