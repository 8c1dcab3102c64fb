"""Which of a named model's replies are kept and reused, and which of its settings bear on its games."""

import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest
from chat_helpers import SHORT, SIMPLE, Server, legal_reply, serving

from dasolus.agents import ServiceError, load
from dasolus.envs import das_v0
from dasolus.evaluation import compare, evaluate, grade, round_robin

pytestmark = pytest.mark.usefixtures("isolated_chat")


@pytest.mark.parametrize(
    "run",
    [
        lambda name: evaluate(name, "random", games=6, **SIMPLE),
        lambda name: evaluate("random", name, games=6, **SIMPLE),
        lambda name: compare(name, "random", games=6, **SIMPLE),
        lambda name: round_robin([name, "random"], games=6, **SIMPLE),
    ],
    ids=["evaluate", "against", "compare", "round_robin"],
)
def test_replies_are_kept_only_until_the_evaluation_finishes(run, capsys, tmp_path):
    with serving(server := Server()) as address:
        with pytest.raises(ServiceError, match=r"max_calls of 4.*kept in"):
            run(f"openai://m@{address}?max_calls=4")
        (kept,) = tmp_path.glob("runs/*")
        assert "continuing" not in capsys.readouterr().err
        run(f"openai://m@{address}?max_calls=100")
        assert f"continuing an unfinished evaluation from its replies in {kept}" in capsys.readouterr().err
        assert len(server.headers) == 6 and not list(tmp_path.glob("runs/*"))
        run(f"openai://m@{address}")
        assert len(server.headers) == 12


def test_an_unfinished_grade_continues_too(tmp_path):
    calls = count(1)
    with serving(lambda body, _: (400, {}) if next(calls) == 6 else legal_reply(body["messages"])) as address:
        arguments = f"openai://m@{address}?concurrency=1", {"patrons": False}, 2
        with pytest.raises(ServiceError, match="kept in"):
            grade(*arguments)
        grade(*arguments)
    assert next(calls) - 1 == 8 + 1 and not list(tmp_path.glob("runs/*"))  # Its samples, and the call that failed.


def test_new_weights_under_the_same_name_get_a_score_of_their_own():
    with serving(lambda *_: reply) as address:
        agent, scores = load(f"openai://m@{address}", **SIMPLE), set()
        for reply in ("lay 1 3 5 4 2", "?"):  # noqa: B007
            scores.add(evaluate(agent, "random", games=10).matches[0].overall.score.mean)
    assert min(scores) == 0 < max(scores)


def test_another_evaluation_neither_uses_nor_deletes_them():
    with serving(Server()) as address:
        with pytest.raises(ServiceError):
            evaluate(f"openai://m@{address}?max_calls=4", "random", games=6, **SIMPLE)
        assert evaluate(f"openai://m@{address}", "random", games=8, **SIMPLE).usage.calls == 8
        assert evaluate(f"openai://m@{address}", "random", games=6, **SIMPLE).usage.calls == 2


def test_the_same_evaluation_at_the_same_time_keeps_its_own():
    numbers, waiting, other_finished = count(), threading.Event(), threading.Event()

    def respond(body, _):
        if next(numbers) == 3:
            waiting.set()
            other_finished.wait(60)
            return 400, {}
        return legal_reply(body["messages"])

    def run():
        return evaluate(f"openai://m@{address}?concurrency=1", "random", games=6, **SIMPLE).usage.calls

    with serving(respond) as address, ThreadPoolExecutor() as pool:
        first = pool.submit(run)
        assert waiting.wait(60)
        paid_by_second = run()
        other_finished.set()
        assert isinstance(first.exception(), ServiceError)
        assert (paid_by_second, run()) == (6, 3)


def test_outside_an_evaluation_nothing_is_kept(tmp_path):
    env = das_v0.env(patrons=False)
    env.reset(seed=0)
    with serving(server := Server()) as address:
        for _ in range(2):
            load(f"openai://m@{address}", **SIMPLE).act(env.last()[0])
    assert len(server.headers) == 2 and not list(tmp_path.iterdir())


def test_a_setting_that_does_not_change_the_model_changes_no_game_and_wastes_no_reply(monkeypatch):
    def run(settings):
        name = f"openai://m@{address}?{settings}+honest"
        names = [name, "random"], [f"openai://other@{address}?cache=kept", name]
        reports = [evaluate(*pair, games=2, decisions=True, **SHORT) for pair in names]
        return [report.decisions["action"].to_pylist() for report in reports]

    monkeypatch.setenv("MINE", "Own-0123456789")
    others = "max_calls=999&concurrency=2&timeout=99&service_retries=1&key_variable=MINE&retries=2"
    with serving(server := Server()) as address:
        games = run("temperature=0.5&max_tokens=9&cache=kept")
        server.headers.clear()
        assert run(f"cache=./kept&max_tokens=9&{others}&temperature=0.50") == games and not server.headers
        assert run("temperature=0.5&max_tokens=9&cache=") == games
        server.headers.clear()
        run("temperature=0.6&max_tokens=9&cache=kept")
        assert server.headers


@pytest.mark.parametrize(
    ("settings", "replies", "score"), [("", 27, 0.875), ("&temperature=0&max_tokens=9+honest", 18, 0.75)]
)
def test_a_cache_of_version_1_still_holds_every_reply(settings, replies, score):
    shutil.copy(Path(__file__).parents[1] / "data/reply_caches/v1.sqlite", "old")
    report = evaluate(
        f"openai://m@http://127.0.0.1:44729/v1?max_calls=0&cache=old{settings}", "random", games=4, **SHORT
    )
    assert (report.usage.replies, report.matches[0].overall.score.mean) == (replies, score)


@pytest.mark.parametrize(("number", "concurrency"), [(signal.SIGINT, 4), (signal.SIGTERM, 4), (signal.SIGINT, 1)])
def test_one_signal_stops_the_command_and_loses_no_reply(number, concurrency, dasolus):
    numbers, all_in_flight, stopped = count(1), threading.Event(), threading.Event()

    def respond(body, _):
        if (call := next(numbers)) == 5 + concurrency:
            all_in_flight.set()
        if call > 5:
            stopped.wait(120)
        return legal_reply(body["messages"])

    with serving(respond) as address:
        arguments = ["evaluate", f"openai://m@{address}?concurrency={concurrency}", "--game", "das", "--games", "20"]
        arguments += ["--against", "random", "-o", "patrons=false", "--csv"]
        command = [Path(sys.executable).with_name("dasolus"), *arguments]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                assert all_in_flight.wait(120)
                process.send_signal(number)
                errors = process.communicate(timeout=30)[1]
            finally:
                process.kill()
                stopped.set()
        assert process.returncode == 128 + number and "Stopped." in errors and "Traceback" not in errors
        assert ",15,20,0,0," in dasolus(*arguments)[1].splitlines()[1]
