"""Language models by name, against a scripted server."""

import json
import sys
import threading
import traceback
from itertools import count

import pytest
from chat_helpers import KEY, SIMPLE, legal_reply, serving

from dasolus.agents import ServiceError, load
from dasolus.envs import InputError
from dasolus.evaluation import evaluate
from dasolus.training import load_config

pytestmark = pytest.mark.usefixtures("isolated_chat")


def test_the_command_reaches_a_server_and_retries_it(dasolus, tmp_path):
    requests = []

    def respond(body, headers):
        requests.append((body, headers["authorization"]))
        return {1: (429, {}), 2: (503, {})}.get(len(requests)) or f"Your key is {KEY}. {legal_reply(body['messages'])}"

    with serving(respond) as address:
        name = f"openai://org/m@{address}?temperature=0.5&max_tokens=9"
        arguments = "evaluate", name, "--game", "das", "--against", "nash", "--games", 4, "-o", "patrons=false"
        status, out, err = dasolus(*arguments, "--replays", "games", "--decisions", "d.csv", "--out", "r.json")
        assert status == 0 and "about 4 calls" in err and "Invalid replies" in out and "give --samples" in out
        assert json.loads((tmp_path / "r.json").read_text())["usage"]["calls"] == len(requests) == 6
        assert dasolus(*arguments, "--csv")[1].splitlines()[1].endswith(",0,4,0,0") and len(requests) == 6
    body, authorisation = requests[0]
    assert (body["model"], body["temperature"], body["max_tokens"], authorisation) == ("org/m", 0.5, 9, f"Bearer {KEY}")
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"Your key is" in written and KEY.encode() not in written


@pytest.mark.parametrize(
    ("response", "message", "calls"),
    [
        ((401, {"error": f"bad key {KEY}"}), "401", 1),
        ((200, {"error": KEY}), "holds no reply", 9),
        ((200, {"choices": [{"finish_reason": "error", "message": {"content": ""}}]}), "holds no reply", 9),
    ],
)
def test_a_servers_failure_is_no_reply_and_shows_no_key(response, message, calls, monkeypatch, capsys):
    with serving(lambda *_: response) as address, pytest.raises(ServiceError, match=message) as caught:
        monkeypatch.setenv("OPENAI_BASE_URL", address)
        evaluate(agent := load("openai://m", "das", concurrency=1), "random", games=4)
    assert agent.usage[:2] == (calls, 0)
    assert KEY not in "".join([*traceback.format_exception(caught.value), *capsys.readouterr()])


def test_a_reply_that_was_cut_off_is_invalid_and_a_placeholder_is_no_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "ollama")
    choice = {"finish_reason": "length", "message": {"content": "ollama says: lay 1 3 5 4 2"}}
    with serving(lambda *_: (200, {"choices": [choice]})) as address:
        report = evaluate(f"openai://ollama/m@{address}?retries=0", "random", games=2, decisions=True, **SIMPLE)
    assert report.usage.forfeits == 2
    assert ("forfeit", "ollama says: lay 1 3 5 4 2\n[cut off]") in [
        (row["action_name"], row["reply"]) for row in report.decisions.to_pylist()
    ]


def test_a_slow_server_times_out_and_is_asked_again():
    numbers, asked_again = count(), threading.Event()

    def respond(body, _):
        asked_again.set() if next(numbers) else asked_again.wait(20)
        return legal_reply(body["messages"])

    with serving(respond) as address:
        usage = evaluate(f"openai://m@{address}?timeout=0.5&cache=", "random", games=2, **SIMPLE).usage
    assert usage.calls > usage.replies == 2


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("openai://m", "OPENAI_BASE_URL"),
        ("openai://m@http://me:hunter2@127.0.0.1:1/v1", "password"),
        ("openai://m@http://127.0.0.1:1/v1?temprature=1", "Did you mean 'temperature'"),
        ("openai://m@http://127.0.0.1:1/v1?api_key=hunter2", "unknown key"),
        (f"openai://m@http://127.0.0.1:1/{KEY}", "must not hold a key"),
        ("openai://m@http://127.0.0.1:1/v1?retries=-1", "retries"),
        ("openai://m@http://127.0.0.1:abc/v1", "cannot use the address"),
        ("openai://m@http://[x/v1", "cannot use the address"),
        ("hf://m?concurrency=4", "one prompt at a time"),
        ("hf://m?timeout=4", "unknown key"),
    ],
)
def test_a_bad_name_is_refused_without_being_repeated(name, message):
    with pytest.raises(InputError, match=message) as caught:
        load(name, "das")
    assert KEY not in str(caught.value) and "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [("openai://m@http://127.0.0.1:1", "openai", "openai"), ("hf://m", "transformers", "hf")],
)
def test_a_missing_extra_gives_its_install_command(name, module, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf'pip install -e "\.\[{extra}\]"'):
        load(name, "das")


def test_a_file_cannot_send_the_key_to_an_address_without_consent(write):
    config = write("game: das\nevaluation: {against: ['openai://m@http://127.0.0.1:1/v1']}")
    with pytest.raises(InputError, match="sent your key"):
        load_config(config)
