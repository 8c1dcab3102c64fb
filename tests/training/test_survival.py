"""Runs that meet kills, signals, full disks and damaged files."""

import errno
import io
import json
import os
import pickle
import shlex
import shutil
import signal
import threading
from fnmatch import fnmatch
from importlib import import_module
from pathlib import Path

import pytest
import torch
from tensorboard.backend.event_processing.event_file_loader import EventFileLoader
from training_helpers import PAST, TINY, checkpoints, contents, same_weights, untimed_metrics

from dasolus.agents import load
from dasolus.envs import InputError
from dasolus.training import Callback, Interrupted, TrainingError, read_metrics, resume, train
from dasolus.training.learner import Learner

ROOT = Path(__file__).parents[2]
# A series has no exact grade and no plot, which take most of a tiny run's time.
QUICK = [*TINY, "game_options.series=match"]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return train("das", QUICK, tmp_path_factory.mktemp("unbroken"))


@pytest.fixture
def run(unbroken, tmp_path):
    return Path(shutil.copytree(unbroken, tmp_path / "copy"))


def assert_alike(run, unbroken):
    assert same_weights(run, unbroken) and untimed_metrics(run) == untimed_metrics(unbroken)
    logs = (run / "tensorboard").iterdir()
    logged = [event.step for log in logs for event in EventFileLoader(str(log)).Load() if event.summary.value]
    assert logged == [row["steps"] for row in read_metrics(run)]
    assert [path.name for path in run.rglob(".*") if path.name != ".lock"] == []


def during_update(monkeypatch, steps, action):
    """Call `action(learner)` at the end of the update that reaches `steps`."""
    update = Learner.update

    def updating(learner):
        metrics = update(learner)
        if learner.steps == steps:
            action(learner)
        return metrics

    monkeypatch.setattr(Learner, "update", updating)


def fill_disk(monkeypatch, pattern, spared=0):
    """After `spared` files that match have been opened, a write to the next one gets half-way and fails."""
    real_open, opened = io.open, []

    class Full(io.FileIO):
        def write(self, data):
            super().write(data[: len(data) // 2].encode() if isinstance(data, str) else data[: len(data) // 2])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def open_file(path, mode="r", *arguments, **keywords):
        if "r" not in mode and fnmatch(str(path), pattern):
            opened.append(path)
            if len(opened) > spared:
                return Full(path, mode.replace("t", ""))
        return real_open(path, mode, *arguments, **keywords)

    monkeypatch.setattr(io, "open", open_file)
    monkeypatch.setattr("builtins.open", open_file)


def printed_command(errors):
    return shlex.split(errors.split("To continue: dasolus ")[1])


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_real_kills_of_other_processes_change_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT)
    settings = [
        *QUICK,
        "total_steps=12800",
        "opponents=self,past",
        PAST,
        "checkpoints.keep=2",
        "evaluation.every_steps=4000",
    ]
    assert import_module("benchmarks.kills").survive("das", settings, 2, tmp_path) == []
    assert "Kill 2" in capsys.readouterr().out


@pytest.mark.parametrize("updates", [1, 4])
def test_a_kill_before_the_first_checkpoint_resumes_from_the_start(updates, tmp_path):
    """After the fourth, its metrics are those of a finished run."""
    run = tmp_path / "killed"

    class Kill(Callback):
        def on_log(self, started, row):
            if row["steps"] == 256 * updates:
                shutil.copytree(started.folder, run)

    rare = ["checkpoints.every_steps=1e9", "evaluation.every_steps=1e9"]
    unbroken = train("das", [*QUICK, *rare], tmp_path / "whole", callbacks=Kill())
    with pytest.raises(InputError, match="neither a checkpoint"):
        load(run)
    assert_alike(resume(run), unbroken)


def test_a_kill_while_the_folder_is_made_leaves_it_free_but_a_users_config_does_not(run, unbroken, tmp_path):
    folder = tmp_path / "half made"
    folder.mkdir()
    shutil.copy(run / "config.yaml", folder)
    with pytest.raises(InputError, match="not an empty folder"):
        train("das", QUICK, folder)
    shutil.copy(run / "run.json", folder / ".run.partial.json")
    with pytest.raises(InputError, match=r"To start a run there, use train\(..., out=\)"):
        resume(folder)
    assert_alike(train("das", QUICK, folder), unbroken)


def test_what_a_power_cut_leaves_after_the_checkpoint_is_dropped(run, unbroken):
    latest = checkpoints(run)[-1]
    latest.rename(latest.with_name(f".{latest.name}.partial"))
    shutil.copytree(checkpoints(run)[0], run / "checkpoints" / ".step_000000000001.pruned")
    rows = (run / "metrics.jsonl").read_bytes().splitlines(keepends=True)
    (run / "metrics.jsonl").write_bytes(b"".join(rows[:-1]) + bytes(50) + rows[-1][50:])
    for leftover in (".config.partial-0a1b2c3d.yaml", ".run.partial.json", ".exploitability.partial-0a1b2c3d.png"):
        (run / leftover).touch()
    assert_alike(resume(run), unbroken)


@pytest.mark.parametrize(
    ("pattern", "spared"),
    [
        ("*/weights.safetensors", 0),
        ("*/training.safetensors", 4),
        ("*/checkpoint.json", 2),
        ("*/metrics.jsonl", 4),
        ("*/events.out.*", 0),
        ("*/events.out.*", 3),
    ],
)
def test_a_full_disk_stops_the_run_with_the_command_that_continues_it(pattern, spared, dasolus, unbroken, tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        fill_disk(patch, pattern, spared)
        status, _, errors = dasolus("train", "das", *QUICK, "--out", "my rün")
    assert status == 1 and "cannot write my rün/" in errors and "No space left on device" in errors
    assert not list(tmp_path.rglob("*.partial*"))
    assert dasolus(*printed_command(errors))[0] == 0
    assert_alike(tmp_path / "my rün", unbroken)


def test_a_full_disk_leaves_the_earlier_plot_whole(tmp_path):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(TrainingError, match=r"exploitability\.png: No space"):
        train("das", TINY, tmp_path, on_update=lambda _, row: row["steps"] == 512 and fill_disk(patch, "*.png"))
    assert [path.read_bytes()[-8:-4] for path in tmp_path.glob("*.png")] == [b"IEND"]
    assert len(checkpoints(tmp_path)) == 3


@pytest.mark.parametrize("pattern", ["*run*.json", "*config*.yaml"])
def test_a_full_disk_at_the_start_leaves_the_folder_free(pattern, unbroken, tmp_path):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(TrainingError, match=r"No space.* No run was started"):
        fill_disk(patch, pattern)
        train("das", QUICK, tmp_path)
    assert contents(tmp_path) == {}
    assert_alike(train("das", QUICK, tmp_path), unbroken)


def test_a_full_disk_leaves_the_config_as_it_was(run, monkeypatch):
    before = contents(run)
    fill_disk(monkeypatch, "*.yaml")
    with pytest.raises(TrainingError, match=r"config\.yaml: No space"):
        resume(run, ["total_steps=2000"])
    assert contents(run) == before


@pytest.mark.parametrize(
    ("numbers", "saved"), [([signal.SIGINT], 1), ([signal.SIGTERM] * 2, 1), ([signal.SIGINT] * 2, 0)], ids=str
)
def test_signals_print_the_command_to_resume(numbers, saved, dasolus, unbroken, tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        during_update(patch, 256, lambda _: [signal.raise_signal(number) for number in numbers])
        status, _, errors = dasolus("train", "das", *QUICK, "checkpoints.every_steps=1e9", "--out", "it's mine")
    assert status == 128 + numbers[0] and ("Stopped and saved" in errors) == saved
    assert len(checkpoints(tmp_path / "it's mine")) == saved
    assert dasolus(*printed_command(errors))[0] == 0
    assert_alike(tmp_path / "it's mine", unbroken)


def test_a_signal_at_the_very_end_still_reaches_the_caller_in_any_process(tmp_path):
    with pytest.raises(Interrupted) as caught:
        train("das", [*QUICK, "total_steps=1"], tmp_path, on_update=lambda *_: signal.raise_signal(signal.SIGTERM))
    assert pickle.loads(pickle.dumps(caught.value)).folder == tmp_path


def test_the_printed_command_consents_to_an_import_path_that_was_typed(dasolus, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    during_update(monkeypatch, 256, lambda _: signal.raise_signal(signal.SIGINT))
    command = printed_command(dasolus("train", "das", *QUICK, "opponents=own_agent:FiveOnPatron")[2])
    assert dasolus(*command[:-1])[0] == 2 and dasolus(*command)[0] == 0


def test_ruined_weights_are_not_saved_and_push_out_no_checkpoint(tmp_path, monkeypatch):
    during_update(monkeypatch, 768, lambda learner: next(learner.agent.network.parameters()).fill_(torch.nan))
    with pytest.raises(TrainingError, match="not finite after 768 steps"):
        train("das", [*QUICK, "checkpoints.keep=1"], tmp_path)
    assert [path.name for path in checkpoints(tmp_path)] == ["step_000000000512"] and load(tmp_path)


@pytest.mark.parametrize("rate", ["1e12", "1e19"])
def test_weights_that_are_finite_but_wild_are_not_saved(rate, tmp_path):
    one_step = ["learner.minibatch_size=1000", "learner.epochs=1", f"learner.learning_rate={rate}"]
    with pytest.raises(TrainingError, match="diverged after 256 steps"):
        train("das", [*QUICK, *one_step], tmp_path)
    assert not checkpoints(tmp_path)


def test_runs_that_start_together_get_a_folder_each(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    together, build = threading.Barrier(2, timeout=60), Learner.__init__
    monkeypatch.setattr(Learner, "__init__", lambda *arguments: (build(*arguments), together.wait()) and None)
    threads = [threading.Thread(target=train, args=("das", [*QUICK, "total_steps=1"])) for _ in range(2)]
    for each in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            each(thread)
    assert [len(checkpoints(folder)) for folder in (tmp_path / "runs").iterdir()] == [1, 1]


@pytest.mark.parametrize("name", ["checkpoint.json", "weights.safetensors", "training.safetensors"])
@pytest.mark.parametrize("harm", ["cut", "emptied", "pickled", "missing"])
def test_a_damaged_checkpoint_is_refused_with_the_way_out(name, harm, run):
    path = checkpoints(run)[-1] / name
    if harm == "pickled":
        torch.save({"weight": torch.zeros(1)}, path)
    elif harm == "missing":
        path.unlink()
    else:
        os.truncate(path, path.stat().st_size // 2 * (harm == "cut"))
    before = contents(run)
    with pytest.raises(InputError, match=rf"{name}.*To resume from step_000000000768, move .*step_000000001024 out"):
        resume(run, ["total_steps=2000"])
    assert contents(run) == before


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("run.json", {"format_version": 2}, "upgrade dasolus"),
        ("checkpoint.json", {"format_version": 5, "novelty": 1}, "upgrade dasolus"),
        ("checkpoint.json", {"env_version": 1}, "is for das_v1"),
        ("checkpoint.json", {"game": "dubh_solus"}, "from another run.* its game"),
        ("checkpoint.json", {"game_options": {"tribe": "life"}}, "from another run.* its game_options"),
    ],
)
def test_a_newer_or_foreign_checkpoint_is_not_resumed(file, change, message, run):
    path = max(run.rglob(file))
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=message):
        resume(run)


def test_pruning_passes_over_an_old_checkpoint_that_it_cannot_read(run):
    oldest = checkpoints(run)[0]
    (oldest / "checkpoint.json").write_text("{")
    resume(run, ["total_steps=1280", "checkpoints.keep=1"])
    assert checkpoints(run)[0] == oldest and len(checkpoints(run)) <= 3 and load(run)


@pytest.mark.parametrize("stored", sorted((ROOT / "tests/data/stored").glob("run_v*")), ids=lambda path: path.name)
def test_loading_and_resuming_never_unpickle(stored, tmp_path, monkeypatch):
    run = shutil.copytree(stored, tmp_path / "run")
    steps = read_metrics(run)[-1]["steps"]
    load(resume(run))  # Numba's own cache is pickled, and libraries that are still to be imported may unpickle.
    for module, name in ((pickle, "load"), (pickle, "loads"), (pickle, "Unpickler"), (torch, "load")):
        monkeypatch.setattr(module, name, None)
    assert load(resume(run)) and read_metrics(run)[-1]["steps"] == steps
