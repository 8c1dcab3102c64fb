"""A sweep outlasts a stop while it is made, a damaged run, and a run that exhausts memory. It harms no user's file."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from training_helpers import TINY, checkpoints, contents, same_weights

from dasolus.envs import InputError
from dasolus.training import Interrupted, resume_sweep, run_folder, sweep, write_report
from dasolus.training.sweeps.plan import parse_variations

SHORT = [*TINY, "total_steps=256", "game_options.series=match"]
PLAN = {"seeds": [0, 1], "vary": {"ppo.entropy": [0, 0.5]}}
HUNGRY = """
import os, signal, torch
from dasolus.training import Callback

class Hungry(Callback):
    def on_start(self, run):
        print("noise")
        if run.config.seed == 0:
            bytearray(2**60)
        if run.config.seed == 1:
            torch.empty(2**58)
        if run.config.seed == 2:
            os.kill(os.getpid(), signal.SIGKILL)

class Idle(Callback):
    pass
"""


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    return sweep("das", SHORT, tmp_path_factory.mktemp("sweep"), **PLAN)


@pytest.fixture
def copy(swept, tmp_path):
    return Path(shutil.copytree(swept.folder, tmp_path / "copy"))


@pytest.fixture
def hungry(tmp_path, monkeypatch):
    (tmp_path / "hungry.py").write_text(HUNGRY)
    monkeypatch.syspath_prepend(tmp_path)


def test_a_sweep_that_is_stopped_or_killed_while_it_makes_its_folders_starts_again(swept, tmp_path, monkeypatch):
    stopped, killed, write_config = tmp_path / "stopped", tmp_path / "killed", run_folder.write_config

    def stop_in_the_third_run(run, config):
        write_config(run, config)
        if run.parent.name.startswith("2_"):
            shutil.copytree(stopped, killed)  # What a kill at this moment leaves.
            raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(run_folder, "write_config", stop_in_the_third_run)
        sweep("das", SHORT, stopped, **PLAN)
    with pytest.raises(InputError, match="call sweep again as before"):
        resume_sweep(killed)
    for name in ("notes.txt", "seed_notes", "1_entropy-0/notes.txt", "1_entropy-0/seed_0/metrics.jsonl"):
        (notes := killed / name).write_text("mine")
        with pytest.raises(InputError, match="not an empty folder"):
            sweep("das", SHORT, killed, **PLAN)
        notes.rename(notes.with_name(".DS_Store"))
    for name in (".DS_Store", "._sweep.json"):
        (stopped / name).write_text("a file manager's")
    assert sweep("das", SHORT, stopped, **PLAN).as_json() == swept.as_json()
    assert sweep("das", SHORT, killed, seeds=[5]).outcomes[0].figures
    assert [path.name for path in killed.iterdir() if path.is_dir()] == ["seed_5"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("run.json", None),
        ("run.json", "{"),
        ("config.yaml", "game: ["),
        ("metrics.jsonl", "nonsense\n"),
        ("metrics.jsonl", ""),
        ("metrics.jsonl", '{"steps": 256, "seconds": 1, "score/random": "high"}\n'),
        ("checkpoint.json", ""),
        ("weights.safetensors", "cut"),
    ],
)
def test_a_damaged_run_fails_alone(swept, copy, name, content):
    [file] = copy.glob(f"1_*/seed_0/**/{name}")
    file.unlink() if content is None else file.write_text(content)
    result = resume_sweep(copy)
    assert name in result.outcomes[0].error and not result.outcomes[0].figures
    assert [each[1:] for each in result.outcomes[1:]] == [each[1:] for each in swept.outcomes[1:]]
    assert result.comparisons[0].b.agents == ["1_entropy-0/seed_1"]
    assert json.loads((copy / "results.json").read_text()) == result.as_json()


def test_a_report_names_the_damaged_runs_of_a_folder_and_goes_on(copy, tmp_path):
    (copy / "1_entropy-0/seed_0/config.yaml").write_text("game: [")
    next(copy.glob("2_*/seed_1/**/weights.safetensors")).write_text("cut")
    page = write_report(copy, tmp_path / "report", against="random", games=2)
    data = json.loads(page.with_suffix(".json").read_text())
    assert list(data["left_out"]) == ["1_entropy-0/seed_0", "2_entropy-0.5/seed_1"]
    assert [len(each["runs"]) for each in data["sections"][0]["settings"]] == [1, 1]
    assert "is cut short" in page.read_text()
    with pytest.raises(InputError, match=r"config\.yaml"):
        write_report([copy / "1_entropy-0/seed_0", copy], tmp_path / "report")


def test_a_sweep_that_the_last_release_was_killed_in_while_making_its_folders_starts_again(swept, tmp_path):
    later_files = shutil.ignore_patterns(".lock", "results.*", "checkpoints", "metrics.jsonl", "tensorboard")
    killed = shutil.copytree(swept.folder, tmp_path / "killed", ignore=later_files)
    (killed / "sweep.json").rename(killed / ".sweep.partial.json")
    (killed / "2_entropy-0.5/seed_1/run.json").rename(killed / "2_entropy-0.5/seed_1/.run.partial.json")
    assert sweep("das", SHORT, killed, **PLAN).as_json() == swept.as_json() and not any(killed.rglob("*.partial*"))


def test_a_run_of_another_setting_is_neither_counted_nor_copied(swept, copy):
    shutil.rmtree(setting := copy / "2_entropy-0.5")
    shutil.copytree(copy / "1_entropy-0/seed_0", setting / "seed_0")
    moved, deleted = resume_sweep(copy).outcomes[2:]
    assert "another ppo than this setting's" in moved.error and deleted.error and not deleted.run.exists()


def test_a_shorter_run_is_not_counted_for_a_longer_setting(tmp_path):
    shorter, longer = sweep("das", SHORT, tmp_path, seeds=[0], vary={"total_steps": [256, 512]}).outcomes
    shutil.rmtree(longer.run)
    shutil.copytree(shorter.run, longer.run)
    assert "another total_steps" in resume_sweep(tmp_path).outcomes[1].error


@pytest.mark.parametrize(
    "vary",
    [
        {"ppo": [{"clip": 0.1}, {"entropy": 0.5}]},
        {"learner.gamma": [0.5]},
        {"opponents": ["xen,self"], "network": [{"width": 4}]},
        {"game_options": [{"series": "match", "tribe": "life"}], "seat": [1], "opponents": ["xen"]},
    ],
)
def test_a_run_is_taken_for_its_own_setting(vary, tmp_path):
    result = sweep("das", [*SHORT, "learner.gamma=0.9"], tmp_path, seeds=[0], vary=vary)
    assert not any(outcome.error for outcome in result.outcomes)


def test_a_copy_is_not_taken_for_another_seed_and_a_deleted_run_is_trained_again(swept, copy):
    shutil.rmtree(run := copy / "1_entropy-0/seed_0")
    shutil.copytree(run.with_name("seed_1"), run)
    assert "a run of seed 1, not 0" in resume_sweep(copy).outcomes[0].error
    shutil.rmtree(run)
    run.mkdir()
    (run / ".lock").touch()  # As `rm -r *` leaves it.
    assert resume_sweep(copy).as_json() == swept.as_json() and same_weights(run, swept.outcomes[0].run)


def test_runs_that_exhaust_memory_fail_alone(hungry, dasolus):
    settings = [*SHORT, "callbacks=hungry:Hungry", "--trust-code"]
    status, output, errors = dasolus("sweep", "das", *settings, "--seeds", "0-3", "--out", "s", "--json")
    found = [run["error"] for run in json.loads(output)["settings"][0]["runs"]]
    assert status == 1 and "MemoryError" in found[0] and "allocate" in found[1] and "memory runs out" in found[2]
    assert found[3] is None and "dasolus report s\n" in errors

    # Within one process, the run that was killed is the last to be tried again.
    shutil.rmtree("s/seed_3")
    for seed in (0, 1, 2):
        config = Path(f"s/seed_{seed}/config.yaml")
        config.write_text(config.read_text().replace("Hungry", "Idle"))
    resume_order = []
    resume_sweep("s", trust_code=True, on_progress=lambda run, steps, _: steps and resume_order.append(run.name))
    assert resume_order == ["seed_0", "seed_1", "seed_3", "seed_2"]


def test_a_signal_stops_an_isolated_sweep_with_its_run_saved(tmp_path):
    def stop(run, steps, total):
        if steps == 256:
            os.kill(os.getpid(), signal.SIGTERM)

    settings = [*SHORT, "total_steps=1e9", "checkpoints.every_steps=1e9", "evaluation.every_steps=1e9"]
    with pytest.raises(Interrupted) as stopped:
        sweep("das", settings, tmp_path, seeds=[0, 1], isolated=True, on_progress=stop)
    assert (stopped.value.folder, stopped.value.signal_number) == (tmp_path, signal.SIGTERM)
    assert [len(checkpoints(tmp_path / run)) for run in ("seed_0", "seed_1")] == [1, 0]


@pytest.mark.parametrize("is_killed", [False, True], ids=["Ctrl-C at the terminal", "kill -9"])
def test_the_commands_child_process_ends_with_it(tmp_path, is_killed):
    settings = [*SHORT, "total_steps=1e9", "checkpoints.every_steps=1e9", "evaluation.every_steps=1e9"]
    command = [Path(sys.executable).with_name("dasolus"), "sweep", "das", *settings, "--out", tmp_path]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as sweeping:
        while not (tmp_path / "seed_0/metrics.jsonl").exists():
            assert sweeping.poll() is None
            time.sleep(0.1)
        sweeping.kill() if is_killed else os.killpg(sweeping.pid, signal.SIGINT)
        _, errors = sweeping.communicate(timeout=120)  # The pipe stays open for as long as the child lives.
    assert "Traceback" not in errors
    assert is_killed or (sweeping.returncode, len(checkpoints(tmp_path / "seed_0"))) == (130, 1)


@pytest.mark.parametrize("name", ["results.csv", "results.json"])
def test_a_users_file_is_not_replaced_by_the_results(copy, name):
    (copy / name).write_text("run,remark\nfirst,mine\n")
    shutil.rmtree(copy / "1_entropy-0/seed_0/checkpoints")
    before = contents(copy)
    with pytest.raises(InputError, match=f"{name} exists and does not hold a sweep's results"):
        resume_sweep(copy)
    assert contents(copy) == before


def test_results_that_a_spreadsheet_saved_again_are_replaced(swept, copy):
    ours = (copy / "results.csv").read_bytes()
    (copy / "results.csv").write_bytes(b"\xef\xbb\xbf" + ours.replace(b"\n", b"\r\n"))
    resume_sweep(copy)
    assert (copy / "results.csv").read_bytes() == ours


@pytest.mark.parametrize("out", ["mine", "mine/results.csv", "mine/results.csv/inner", "n" * 300])
def test_an_unusable_folder_is_refused(dasolus, tmp_path, out):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/results.csv").write_text("mine")
    status, _, error = dasolus("sweep", "das", *SHORT, "--out", out)
    assert (status, error.count("\n")) == (2, 1) and contents(tmp_path) == {tmp_path / "mine/results.csv": b"mine"}


def test_the_report_is_offered_with_consent_only_if_a_network_needs_it(dasolus, copy):
    assert f"dasolus report {copy}\n" in dasolus("sweep", "--resume", copy, "--trust-code")[1]
    config = copy / "2_entropy-0.5/seed_1/config.yaml"
    config.write_text(re.sub(r"(network:\s+name:).*", r"\1 mine:Network", config.read_text()))
    assert dasolus("sweep", "--resume", copy)[0] == 2
    assert f"dasolus report {copy} --trust-code\n" in dasolus("sweep", "--resume", copy, "--trust-code")[1]


def test_varied_values_are_read_as_overrides_are(dasolus, tmp_path):
    status, _, error = dasolus("sweep", "das", *SHORT, "--vary", "total_steps=100.000,200.000", "--out", "s")
    assert status == 2 and "100.000" in error and not (tmp_path / "s").exists()
    assert parse_variations(["start_from=1.10,2024_01", "total_steps=1e3,2_000"]) == {
        "start_from": ["1.10", "2024_01"],
        "total_steps": [1000, 2000],
    }


def test_a_varied_setting_that_no_run_reads_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"rnad\.eta cannot act"):
        sweep("das", SHORT, tmp_path, seeds=[0], vary={"rnad.eta": [0.2, 1]})
    assert not list(tmp_path.iterdir())
    vary = {"algorithm": ["ppo", "rnad"], "rnad.eta": [0.2, 1]}
    outcomes = sweep("das", [*SHORT, "ppo.magnet_weight=0"], tmp_path, seeds=[0], vary=vary).outcomes
    assert [outcome.error for outcome in outcomes] == [None] * 4


def test_resuming_removes_results_that_a_kill_left_half_written(copy):
    (leftover := copy / ".results.partial-0a1b2c3d.csv").touch()
    resume_sweep(copy)
    assert not leftover.exists()
