"""One run on several processes, on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing
from importlib import import_module
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from training_helpers import PAST, TINY, checkpoints, same_weights, untimed_metrics

from dasolus.agents.networks import register_network
from dasolus.envs import InputError, register_game
from dasolus.training import (
    Callback,
    Interrupted,
    Learner,
    OnPolicyLearner,
    TrainingError,
    exploit,
    load_config,
    read_metrics,
    register_learner,
    resume,
    sweep,
    train,
)

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
SHARED = [*TINY, "workers=2", "game_options.turn_limit=4", "learner.stagger_steps=8", "opponents=[self, past]", PAST]
BIN = Path(sys.executable).parent


def followers(parent=None):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            is_child = int((process / "stat").read_text().rpartition(")")[2].split()[1]) == (parent or os.getpid())
            found += [int(process.name)] * (is_child and b".distributed" in (process / "cmdline").read_bytes())
        except OSError:  # It has just ended.
            continue
    return found


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class AtStep(Callback):
    def __init__(self, steps, action):
        self.steps, self.action = steps, action

    def on_checkpoint(self, run, checkpoint):
        if run.learner.steps == self.steps:
            self.action(run)


def stall(steps):
    """For a config's `callbacks`."""
    return AtStep(steps, lambda run: time.sleep(300))


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return train("dubh_solus_ppo", SHARED, tmp_path_factory.mktemp("unbroken"))


def assert_alike(run, unbroken):
    assert same_weights(run, unbroken) and untimed_metrics(run) == untimed_metrics(unbroken)


def test_workers_share_the_games_and_keep_one_network(unbroken):
    state = load_file(checkpoints(unbroken)[-1] / "training.safetensors")
    assert [row["steps"] for row in read_metrics(unbroken)] == [256, 512, 768, 1024]
    assert len(state["games.state"]) == len(state["#1.games.state"]) == 8
    assert not torch.equal(state["games.streams"], state["#1.games.streams"])
    # A follower's part is stored only where it differs from the leader's.
    assert {key.split(".")[1] for key in state if key.startswith("#1.")} == {"games"}
    assert followers() == []


def test_a_dead_worker_stops_the_run_at_its_last_checkpoint_from_which_it_resumes_exactly(unbroken, tmp_path):
    kill = AtStep(512, lambda run: os.kill(followers()[0], signal.SIGKILL))
    with pytest.raises(TrainingError, match=r"worker \d was killed by signal 9.*To continue: resume\("):
        train("dubh_solus_ppo", SHARED, tmp_path, callbacks=kill)
    assert followers() == [] and checkpoints(tmp_path)[-1].name.endswith("512")
    assert_alike(resume(tmp_path), unbroken)


def test_a_killed_leader_takes_its_followers_along_and_resumes_exactly(unbroken, tmp_path):
    stalling = "callbacks=[{name: 'test_workers:stall', options: {steps: 512}}]"
    command = [BIN / "dasolus", "train", "dubh_solus_ppo", *SHARED, stalling, "--out", tmp_path]
    with subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(Path(__file__).parent)}) as leader:
        try:
            wait_until(lambda: len(checkpoints(tmp_path)) == 2 or leader.poll() is not None)
            (follower,) = followers(leader.pid)
        finally:
            leader.kill()
    wait_until(lambda: not is_running(follower))
    assert_alike(resume(tmp_path, ["callbacks=[]"], trust_code=True), unbroken)


def test_a_signal_to_a_follower_saves_the_run(tmp_path):
    stop = AtStep(256, lambda run: os.kill(followers()[0], signal.SIGTERM))
    with pytest.raises(Interrupted):
        train("dubh_solus_ppo", SHARED, tmp_path, callbacks=stop)
    assert followers() == [] and checkpoints(tmp_path)[-1].name.endswith("512")


def test_a_callback_that_stops_the_run_stops_every_worker(unbroken, tmp_path):
    run = train("dubh_solus_ppo", SHARED, tmp_path, callbacks=AtStep(512, lambda run: run.stop()))
    assert followers() == [] and read_metrics(run)[-1]["steps"] == 512
    assert_alike(resume(run), unbroken)


def test_an_error_on_the_leader_ends_the_others(tmp_path):
    with pytest.raises(ZeroDivisionError):
        train("dubh_solus_ppo", SHARED, tmp_path, callbacks=fail(256))
    assert followers() == []


def launch_twice(arguments, tmp_path):
    """Two launchers whose folders differ, as two machines' disks do. Returns each one's status and errors."""
    with closing(socket.create_server(("127.0.0.1", 0))) as probe:
        port = probe.getsockname()[1]
    place = ["--nnodes=2", "--master-addr=127.0.0.1", f"--master-port={port}", "--no-python"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "PYTHONPATH": str(Path(__file__).parent)}
    launchers = []
    try:
        for rank in range(2):
            (folder := tmp_path / str(rank)).mkdir(exist_ok=True)
            launch = [BIN / "torchrun", f"--node-rank={rank}", *place, BIN / "dasolus", "train", *arguments]
            with (tmp_path / f"{rank}.log").open("w") as log:
                launchers.append(subprocess.Popen(launch, cwd=folder, env=environment, stderr=log))
        return [(each.wait(240), (tmp_path / f"{rank}.log").read_text()) for rank, each in enumerate(launchers)]
    finally:
        for launcher in launchers:
            launcher.terminate()
            launcher.wait()


def fail(steps):
    """For a config's `callbacks`."""
    return AtStep(steps, lambda run: 1 / 0)


def test_two_torchrun_launchers_share_an_error_and_then_resume_to_the_same_run(unbroken, tmp_path):
    failing = "callbacks=[{name: 'test_workers:fail', options: {steps: 512}}]"
    (first, _), (second, errors) = launch_twice(["dubh_solus_ppo", *SHARED, failing, "--out", "run"], tmp_path)
    assert first == second == 1 and "worker 0 failed with ZeroDivisionError" in errors
    results = launch_twice(["--resume", "run", "callbacks=[]", "--trust-code"], tmp_path)
    assert [status for status, _ in results] == [0, 0]
    assert_alike(tmp_path / "0" / "run", unbroken)
    assert list((tmp_path / "1").iterdir()) == []


def test_a_registered_game_reaches_the_other_workers(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    run = train({"game": register_game(import_module("own_game").LowDas).name}, [*TINY, "workers=2"], tmp_path)
    assert read_metrics(run)[-1]["steps"] == 1024


def test_rnad_on_three_workers_resumes_exactly_after_a_change_of_opponents(tmp_path):
    settings = [*TINY, "workers=3", "rnad.replace_every_steps=256", "evaluation.every_steps=1024"]
    switch = AtStep(256, lambda run: run.set_opponents(["self", "xen"]))
    stop = AtStep(512, lambda run: signal.raise_signal(signal.SIGINT))
    whole = train("das_rnad", settings, tmp_path / "whole", callbacks=switch)
    with pytest.raises(Interrupted):
        train("das_rnad", settings, tmp_path / "broken", callbacks=[switch, stop])
    assert_alike(resume(tmp_path / "broken"), whole)
    state = load_file(checkpoints(whole)[-1] / "training.safetensors")
    assert {key.split(".")[1] for key in state if key.startswith(("#1.", "#2."))} == {"games"}
    assert (state["#2.games.seating"] >= 0).any()


def test_registered_code_reaches_a_follower_whose_error_is_reported(tmp_path):
    leader = os.getpid()

    class Picky(torch.nn.Linear):
        def forward(self, features):
            if os.getpid() != leader and torch.is_grad_enabled() and len(features) > 2:
                raise ArithmeticError("only here")
            outputs = super().forward(features)
            return outputs[:, 1:], outputs[:, 0]

    register_network("picky", lambda game, _: Picky(game.num_features, game.num_actions + 1))
    with pytest.raises(TrainingError, match=r"worker 1 failed with ArithmeticError: only here \(.*, line \d+\)"):
        train("das", [*TINY, "workers=2", "network.name=picky"], tmp_path)
    assert followers() == []


def failing_in_followers(observations):
    if os.getppid() == int(os.environ["LEADER_PID"]):
        raise ArithmeticError("only here")
    return observations[:, 0]


def test_the_command_shows_the_users_frames_from_a_follower(dasolus, monkeypatch):
    monkeypatch.setenv("LEADER_PID", str(os.getpid()))
    potential = "shaping.potential=test_workers:failing_in_followers"
    status, _, errors = dasolus("train", "das", *TINY, "workers=2", potential)
    assert status == 1 and 'in failing_in_followers\n    raise ArithmeticError("only here")' in errors


def listening_addresses(processes):
    """In the kernel's hexadecimal."""
    sockets = {
        os.path.realpath(link).rpartition("[")[2][:-1]
        for each in processes
        for link in Path(f"/proc/{each}/fd").iterdir()
    }
    rows = [
        line.split()
        for name in ("tcp", "tcp6")
        if (table := Path("/proc/net", name)).exists()
        for line in table.read_text().splitlines()[1:]
    ]
    return [row[1].split(":")[0] for row in rows if row[3] == "0A" and row[9] in sockets]


def test_workers_listen_on_loopback_without_naming_an_interface(tmp_path, monkeypatch):
    monkeypatch.delenv("GLOO_SOCKET_IFNAME", raising=False)
    seen = {}

    def look(_):
        (follower,) = followers()
        seen["addresses"] = listening_addresses([follower])
        seen["is_named"] = b"GLOO_SOCKET_IFNAME" in Path(f"/proc/{follower}/environ").read_bytes()

    train("das", [*TINY, "workers=2", "total_steps=256"], tmp_path, callbacks=AtStep(256, look))
    assert seen == {"addresses": ["0100007F"], "is_named": False}


def test_the_users_interface_is_used(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "no_such_one")
    with pytest.raises(TrainingError, match=r"could not connect.*no_such_one"):
        train("das", [*TINY, "workers=2"], tmp_path)


def test_torchrun_is_refused_where_each_process_would_repeat_the_work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in {"TORCHELASTIC_RUN_ID": "none", "WORLD_SIZE": "2", "RANK": "0"}.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match="torchrun started 2 processes, but the run has workers: 1"):
        train("das", TINY)
    for start in (lambda: sweep("das", TINY), lambda: exploit("xen")):
        with pytest.raises(InputError, match="start it without torchrun"):
            start()
    assert not list(tmp_path.iterdir())


def test_layers_that_a_callback_freezes_are_frozen_on_every_worker(tmp_path):
    class Freeze(Callback):
        def on_start(self, run):
            self.weights = run.learner.network.summary.requires_grad_(False).weight
            self.before = self.weights.clone()

    state = load_file(
        checkpoints(train("dubh_solus_ppo", SHARED, tmp_path, callbacks=(freeze := Freeze())))[-1]
        / "training.safetensors"
    )
    assert torch.equal(freeze.weights, freeze.before)
    assert {key.split(".")[1] for key in state if key.startswith("#1.")} == {"games"}


def test_a_learner_with_no_state_but_its_network_and_its_average_resumes_exactly(tmp_path):
    class Stateless(Learner):
        supports_workers = True

        def __init__(self, config, trust_code):
            super().__init__(config, trust_code)
            self.optimiser = torch.optim.SGD(self.network.parameters(), 0.1)

        def learn(self, progress, random):
            features = torch.rand(2, self.game.num_features)
            self.gradient_step((self.network(features)[1] - self.agent.network(features)[1] - 1).square().mean())
            return sum(self.worker_group.counts(128)), {}

    register_learner("stateless", Stateless)
    whole = train("das", [*TINY, "workers=2", "algorithm=stateless", "total_steps=512"], tmp_path / "whole")
    shutil.rmtree(checkpoints(run := shutil.copytree(whole, tmp_path / "split"))[-1])
    assert [row["steps"] for row in read_metrics(resume(run))] == [256, 512] and same_weights(run, whole)


def test_a_learner_may_have_an_attribute_named_workers(tmp_path):
    class Loading(OnPolicyLearner):
        def loss(self, rollout, batch, progress):
            self.workers = 4
            return batch.values.square().mean(), {}

    register_learner("loading", Loading)
    assert read_metrics(train("das", [*TINY, "algorithm=loading"], tmp_path))[-1]["steps"] == 1024


@pytest.mark.parametrize(
    ("config", "overrides", "cause"),
    [
        ("das_sb3", ["workers=2"], "cannot share a run"),
        ("dubh_solus_pretrained", ["workers=2"], "cannot share a run"),
        ("das", ["workers=0"], "from 1 to 256"),
        ("das", ["workers=3", "learner.num_envs=2"], "at least 3"),
    ],
)
def test_workers_that_cannot_act_are_refused(config, overrides, cause):
    with pytest.raises(InputError, match=cause):
        load_config(config, overrides)


def test_their_number_cannot_change_on_resuming(unbroken):
    with pytest.raises(InputError, match="workers"):
        resume(unbroken, ["workers=1"])
