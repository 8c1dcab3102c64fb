"""Sweeps, round robins and leagues on a real Ray instance, started on loopback by these tests."""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path
from unittest.mock import patch

import pytest
import ray
from integration_helpers import EXAMPLES

from dasolus.adapters import workers
from dasolus.adapters.ray_instance import ClusterError, local_ray
from dasolus.adapters.workers import LongJob, RayWorkers
from dasolus.agents import load
from dasolus.envs import InputError
from dasolus.evaluation import GameFault, benchmark, compare, round_robin, run_league
from dasolus.training import Interrupted, read_metrics, resume_sweep, sweep

SMALL = [
    "game_options.series=match",
    "opponents={self: 1, past: 1}",
    "learner={num_envs: 16, rollout_steps: 16, minibatch_size: 64}",
    "network.width=8",
    "total_steps=1024",
    "evaluation={every_steps: 512, games: 4, against: [random]}",
    "checkpoints={every_steps: 256, keep: 2}",
]
LEAGUE = {"years": 2, "players": ["xen", "faa", {"agent": "random", "count": 4, "rank": "adept"}]}
DRIVER = os.getpid()
# Kills one worker in its second rollout, once the driver has the checkpoint of its first.
FRAGILE_OPPONENT = """
import os, signal, time
from pathlib import Path

class Opponent:
    batched, calls = True, 0

    def act(self, view):
        with open("calls", "a") as log:
            log.write(".")
        self.calls += 1
        if os.getpid() != {driver} and self.calls == 24 and not Path("killed").exists():
            while not any(Path("ray").glob("1_*/seed_0/checkpoints/step_*512")):
                time.sleep(0.05)
            Path("killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return view["action_mask"].argmax(axis=1)
"""
STOPPING_CALLBACK = """
from dasolus.training import Callback

class Stop(Callback):
    def on_checkpoint(self, run, checkpoint):
        if run.learner.steps == 768:
            run.stop()
"""


@pytest.fixture(scope="module", autouse=True)
def instance():
    # Ray admits another process only with the instance's token.
    # Its GPU is only a number that it schedules by.
    variables = {"RAY_AUTH_TOKEN": secrets.token_hex(32), "RAY_OVERRIDE_RESOURCES": '{"GPU": 1}'}
    with patch.dict(os.environ, variables), local_ray(num_cpus=1):
        assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
        yield


def first_layout(fatal_calls, log):
    """An agent that kills the worker that runs it, at these of its calls. `log` counts them across processes."""

    def act(view):
        if os.getpid() != DRIVER:
            with log.open("a") as file:
                file.write(".")
            if log.stat().st_size in fatal_calls:
                os.kill(os.getpid(), signal.SIGKILL)
        return view["action_mask"].argmax()

    return act


def stored(run):
    """All that two equal runs share."""
    files = {path.relative_to(run): path.read_bytes() for path in [*run.glob("checkpoints/*/*"), run / "config.yaml"]}
    return files, [row | {"seconds": 0} for row in read_metrics(run)]


def test_a_comparison_and_a_benchmark_that_was_begun_here_end_the_same_on_ray(tmp_path, monkeypatch):
    def stop(name, done, total):
        if done == 3:
            raise KeyboardInterrupt

    monkeypatch.chdir(tmp_path)
    sides, settings = (["pretrained", "nash"], ["xen", "faa"]), {"game": "das", "games": 100}
    assert compare(*sides, ray=True, **settings).as_json() == compare(*sides, **settings).as_json()
    here = benchmark("pretrained", "das", quick=True).as_json()
    with pytest.raises(KeyboardInterrupt):
        benchmark("pretrained", "das", quick=True, on_job=stop)
    on_ray = benchmark("pretrained", "das", quick=True, ray=True).as_json()
    assert on_ray["timing"]["jobs_from_earlier"] == 3 and on_ray | {"timing": None} == here | {"timing": None}


def test_a_sweep_begun_here_ends_the_same_on_ray_though_a_worker_is_killed_and_a_run_fails(tmp_path, monkeypatch):
    def stop(run, steps, total):
        if steps:
            raise KeyboardInterrupt

    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("fragile.py").write_text(FRAGILE_OPPONENT.format(driver=DRIVER))
    settings = [*SMALL, "opponents={past: 1, 'fragile:Opponent': 3}"]
    plan = {"seeds": [0], "vary": {"learner.learning_rate": [1e-3, 1e19, 1e-2]}, "trust_code": True}
    plain = sweep("das", settings, "plain", **plan).outcomes
    needed = Path("calls").stat().st_size
    with pytest.raises(Interrupted):
        sweep("das", settings, "ray", on_progress=stop, **plan)
    on_ray = resume_sweep("ray", ray=True, trust_code=True).outcomes
    assert Path("killed").exists() and "not finite" in on_ray[1].error
    for index in (0, 2):
        assert on_ray[index].figures == plain[index].figures != {}
        assert stored(on_ray[index].run) == stored(plain[index].run)
        assert len(list(on_ray[index].run.glob("tensorboard/*"))) == 1
    assert 0 < Path("calls").stat().st_size - 2 * needed <= 16  # Only the broken rollout was played twice.


def test_a_users_learner_that_a_callback_stops_is_the_same_on_ray(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    shutil.copy(EXAMPLES / "nfsp.py", tmp_path)
    Path("stopping.py").write_text(STOPPING_CALLBACK)
    settings = [*SMALL, "algorithm=nfsp:NFSP", "nfsp.replay_size=100", "callbacks=stopping:Stop"]
    plain, on_ray = (
        sweep("das", settings, str(where), seeds=[0], ray=where, trust_code=True).outcomes[0] for where in (False, True)
    )
    assert on_ray.figures == plain.figures != {} and stored(on_ray.run) == stored(plain.run)
    resume_sweep("True", trust_code=True)
    assert read_metrics(on_ray.run)[-1]["steps"] == 768


def test_a_worker_that_lacks_dasolus_is_named_as_the_cause(tmp_path, monkeypatch):
    (tmp_path / "dasolus.py").write_text("raise ModuleNotFoundError('No module named dasolus', name='dasolus')")
    remote = partial(ray.remote, runtime_env={"env_vars": {"PYTHONPATH": str(tmp_path)}})
    monkeypatch.setattr(ray, "remote", lambda *target, **options: remote()(*target) if target else remote(**options))
    with pytest.raises(ClusterError, match="install it on every node"):
        round_robin(["xen", "faa"], games=2, ray=True)
    assert "install it on every node" in sweep("das", SMALL, tmp_path / "sweep", seeds=[0], ray=True).outcomes[0].error


def test_a_round_robin_is_the_same_after_a_worker_is_killed_and_needs_no_shared_files(tmp_path):
    run = sweep("das", SMALL, tmp_path / "sweep", seeds=[0]).outcomes[0].run
    field = {"network": load(run), "faa": "faa", "xen": "xen", "fragile": first_layout([25], tmp_path / "log")}
    run.rename(tmp_path / "gone")
    on_ray = round_robin(field, games=20, ray=True, replays=tmp_path / "ray")
    assert (tmp_path / "log").stat().st_size > 25
    assert on_ray.as_json() == round_robin(field, games=20, replays=tmp_path / "plain").as_json()
    ours, theirs = ([path.read_bytes() for path in sorted((tmp_path / each).glob("*/*"))] for each in ("ray", "plain"))
    assert ours == theirs and len(ours) == 120


def test_a_factory_is_called_on_the_driver_and_plays_as_it_does_without_ray(tmp_path, monkeypatch):
    (tmp_path / "driver_only.py").write_text(
        f"import os, random\n\ndef make(seed):\n    assert os.getpid() == {DRIVER}\n    rng = random.Random(seed)\n"
        "    return lambda view: rng.choice(view['action_mask'].nonzero()[0].tolist())\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    plain, on_ray = (round_robin(["xen", "driver_only:make"], games=20, ray=where) for where in (False, True))
    assert on_ray.as_json() == plain.as_json()


def test_a_league_is_the_same_after_a_worker_is_killed(tmp_path):
    config = LEAGUE | {"players": [*LEAGUE["players"], {"agent": first_layout([5], tmp_path / "log"), "rank": "adept"}]}
    assert run_league(config, ray=True) == run_league(config)
    assert (tmp_path / "log").stat().st_size > 5


def test_faults_read_as_they_do_without_ray():
    faults = []
    for where in (False, True):
        with pytest.raises(GameFault) as fault:
            round_robin(["xen", lambda view: 125], games=4, ray=where)
        faults.append((str(fault.value), fault.value.seed, fault.value.actions))
    assert faults[0] == faults[1]
    with pytest.raises(GameFault) as fault:
        round_robin(["xen", lambda view: view["missing"]], games=4, ray=True)
    assert f'File "{__file__}"' in fault.value.__notes__[0]
    lock = threading.Lock()
    with pytest.raises(InputError, match="cannot be copied to Ray's workers"):
        round_robin(["xen", lambda view: lock and 0], games=2, ray=True)


def test_the_driver_survives_fault_after_fault():
    for _ in range(300):  # The abort is a race, which one fault seldom shows.
        with pytest.raises(GameFault):
            round_robin(["xen", lambda view: 125], games=4, ray=True)


def test_a_fault_stops_the_jobs_that_are_left():
    def stuck(view):
        threading.Event().wait()

    with pytest.raises(GameFault):
        round_robin({"illegal": lambda view: 125, "xen": "xen", "stuck": stuck}, games=4, ray=True)
    assert ray.get(ray.remote(lambda: "free").remote(), timeout=60) == "free"


def test_a_job_that_always_kills_its_worker_ends_in_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr("dasolus.adapters.workers.ATTEMPTS", 1)
    with pytest.raises(ClusterError, match="worker died"):
        round_robin(["xen", first_layout(range(10), tmp_path / "log")], games=2, ray=True)


def heard(jobs):
    """What each of these long jobs sent, and their errors."""
    messages = []
    errors = RayWorkers().follow(range(len(jobs)), jobs.__getitem__, lambda key, message: messages.append(message))
    return messages, errors


def test_a_worker_that_had_a_gpu_takes_no_further_job():
    def where(send):
        send((os.getpid(), len(ray.get_gpu_ids())))

    messages, errors = heard([LongJob(where, wants_gpu=True)] * 3)
    assert not errors and len(set(messages)) == 3 and {gpus for _, gpus in messages} == {1}
    assert len(set(heard([LongJob(where)] * 3)[0])) < 3


@pytest.mark.parametrize(
    ("nodes", "is_own", "device", "asked"),
    [
        ([(64, 0, True), (8, 1, True)], False, "cuda", (8, 1)),
        ([(64, 0, True), (8, 1, True)], False, "auto", (8, 1)),
        ([(64, 0, True), (8, 1, True)], False, "cpu", (16, 0)),
        ([(4, 0, True), (64, 1, False)], False, "auto", (4, 0)),
        ([(4, 0, True), (64, 1, False)], False, "cuda", (1, 1)),
        ([(0, 0, True)], False, "cpu", (1, 0)),
        ([(4, 0, True)], True, "cuda", (4, 0)),
    ],
)
def test_a_job_asks_for_what_one_live_node_has_or_an_autoscaler_can_add(
    monkeypatch, recwarn, nodes, is_own, device, asked
):
    assert workers.is_own_instance()
    listed = [{"Alive": alive, "Resources": {"CPU": cpus, "GPU": gpus}} for cpus, gpus, alive in nodes]
    monkeypatch.setattr(ray, "nodes", lambda: listed)
    monkeypatch.setattr(workers, "is_own_instance", lambda: is_own)
    needs = workers._needs(LongJob(print, 16, wants_gpu=device != "cpu", needs_gpu=device == "cuda"))
    assert (needs["num_cpus"], needs["num_gpus"]) == asked
    assert any("wait until one joins" in str(each.message) for each in recwarn) == (asked == (1, 1))


def test_a_job_that_is_killed_for_memory_gets_four_attempts():
    """With no memory to spare, Ray kills every worker. It takes an instance of its own, and so a process."""
    script = """
import time
from dasolus.adapters.ray_instance import ClusterError, local_ray
from dasolus.adapters.workers import RayWorkers

with local_ray():
    try:
        list(RayWorkers().run([lambda: time.sleep(600)]))
    except ClusterError as error:
        print(error)
"""
    variables = os.environ | {"RAY_memory_usage_threshold": "0.001", "RAY_min_memory_free_bytes": "-1"}
    done = subprocess.run([sys.executable, "-c", script], env=variables, capture_output=True, text=True, timeout=300)
    assert "each of 4 attempts at one job, the last time for lack of memory" in done.stdout, done.stderr


def test_long_jobs_that_are_killed_for_memory_wait_for_the_rest(monkeypatch):
    prepared, real = [], ray.get

    def prepare(key):
        prepared.append(key)
        return LongJob(lambda send: bytearray(2**60 if key == "big" else 1))

    def killed_for_memory(task):
        try:
            return real(task)
        except MemoryError:
            raise ray.exceptions.OutOfMemoryError("killed") from None

    monkeypatch.setattr(ray, "get", killed_for_memory)
    keys = ["big", *range(40)]
    errors = RayWorkers().follow(keys, prepare, print)
    assert prepared == [*keys, "big", "big", "big"] and list(errors) == ["big"]
    assert "for lack of memory" in str(errors["big"])


def test_a_job_that_the_driver_fails_is_stopped_and_no_other():
    def stuck(send):
        send("refused")
        threading.Event().wait()

    def hear(key, message):
        if message == "refused":
            raise workers.JobError("no")
        messages.append(message)

    messages, jobs = [], [LongJob(stuck), LongJob(lambda send: [send(number) for number in range(50)])]
    assert list(RayWorkers().follow(range(2), jobs.__getitem__, hear)) == [0] and messages == list(range(50))


def test_a_result_is_handed_over_before_its_turn(tmp_path):
    def dies_once():
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return "late"

    arrived = []
    results = RayWorkers().run([dies_once, lambda: "early"], lambda *result: arrived.append(result))
    assert list(results) == ["late", "early"] and arrived == [(1, "early"), (0, "late")]


def test_a_damaged_run_or_one_that_is_short_of_memory_fails_alone(tmp_path, monkeypatch):
    def stop(run, steps, total):
        if steps:
            raise KeyboardInterrupt

    def damage(run, steps, total):
        if run.name == "seed_1" and not steps:
            (run / "tensorboard").write_text("in the way of what the worker sends")

    def too_much(send):
        bytearray(2**60)

    monkeypatch.chdir(tmp_path)
    with pytest.raises(Interrupted):
        sweep("das", SMALL, "s", seeds=range(4), on_progress=stop)
    [weights] = Path("s/seed_0").glob("checkpoints/*/weights.safetensors")
    weights.write_bytes(b"cut")
    Path("s/seed_2/config.yaml").write_text("{")
    first, second, third, sound = resume_sweep("s", ray=True, on_progress=damage).outcomes
    assert f"{weights} is cut short" in first.error and "tensorboard" in second.error and "config.yaml" in third.error
    assert sound.error is None and sound.figures
    messages, errors = heard([LongJob(too_much), LongJob(lambda send: send("done"))])
    assert messages == ["done"] and "MemoryError" in str(errors[0])


def command(*arguments):
    program = Path(sys.executable).with_name("dasolus")
    return subprocess.run([program, *arguments], capture_output=True, text=True, timeout=120, check=False)


def test_another_process_uses_the_instance_by_its_address():
    address = ray.get_runtime_context().gcs_address
    assert address.startswith("127.0.0.1:")
    done = command("evaluate", "xen", "faa", "random", "--games", "20", "--json", "--ray-address", address)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == round_robin(["xen", "faa", "random"], games=20).as_json()
    assert len(ray._private.state.jobs()) == 2


def test_a_variable_that_is_set_while_ray_runs_outlasts_it():
    script = """
import os
from dasolus.adapters.ray_instance import local_ray

before = dict(os.environ)
with local_ray():
    os.environ["MINE"] = "kept"
assert os.environ["MINE"] == "kept" and before.items() <= os.environ.items()
assert "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER" not in os.environ
"""
    variables = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    subprocess.run([sys.executable, "-c", script], env=variables, check=True)


def test_a_wrong_address_is_refused_at_once(monkeypatch):
    with pytest.raises(InputError, match="already connected"):
        run_league(LEAGUE, ray=ray.get_runtime_context().gcs_address)
    for address in ("", "local", "127.0.0.1", "127.0.0.1:99999"):
        with pytest.raises(InputError, match="HOST:PORT"):
            run_league(LEAGUE, ray=address)
    monkeypatch.setattr(ray, "is_initialized", lambda: False)
    with socket.socket() as deaf, pytest.raises(ClusterError, match="no Ray cluster answers"):
        deaf.bind(("127.0.0.1", 0))
        run_league(LEAGUE, ray=f"127.0.0.1:{deaf.getsockname()[1]}")
