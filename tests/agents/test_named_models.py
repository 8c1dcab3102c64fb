"""Language models by name, against a scripted server."""

import asyncio
import json
import sys
import threading
import time
import traceback
from itertools import count

import pytest
from chat_helpers import KEY, SIMPLE, Server, completion, legal_reply, serving

from dasolus.agents import ServiceError, load
from dasolus.agents.chat.agent import Usage
from dasolus.envs import InputError, das_v0
from dasolus.evaluation import evaluate
from dasolus.training import load_config

pytestmark = pytest.mark.usefixtures("isolated_chat")
LAY = "Action: lay 1 3 5 4 2"


def ask(name, **settings):
    """One decision of Das, outside any evaluation."""
    env = das_v0.env(patrons=False)
    env.reset(seed=0)
    return env.game.action_name(load(name, **SIMPLE, **settings).act(env.last()[0]))


def test_the_command_reaches_a_server_and_retries_it(dasolus, tmp_path, monkeypatch):
    requests = []

    def respond(body, headers):
        requests.append((body, headers["authorization"]))
        return {1: (429, {}), 2: (503, {})}.get(len(requests)) or f"Your key is {KEY}. {legal_reply(body['messages'])}"

    with serving(respond) as address:
        monkeypatch.setenv("OPENAI_BASE_URL", address + "/")
        name = f"openai://org/m@{address}?temperature=0.5&max_tokens=9&cache=kept"
        arguments = "evaluate", name, "--game", "das", "--against", "nash", "--games", 4, "-o", "patrons=false"
        status, out, err = dasolus(*arguments, "--replays", "games", "--decisions", "d.csv", "--out", "r.json")
        assert status == 0 and "about 4 calls" in err and "Bad moves" in out and "give --samples" in out
        assert json.loads((tmp_path / "r.json").read_text())["usage"]["calls"] == len(requests) == 6
        assert ",0,4,0,0," in dasolus(*arguments, "--csv")[1].splitlines()[1] and len(requests) == 6
    body, authorisation = requests[0]
    assert (body["model"], body["temperature"], body["max_tokens"], authorisation) == ("org/m", 0.5, 9, f"Bearer {KEY}")
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"Your key is" in written and KEY.encode() not in written


@pytest.mark.parametrize(
    ("response", "message", "calls"),
    [
        ((401, {"error": f"bad key {KEY}"}), "401", 1),
        ((200, {"error": KEY}), "holds no reply", 9),
        ((200, {"choices": [{"message": {"content": LAY}}]}), "no reply with a finish_reason", 9),
        ((200, {"choices": [{"finish_reason": "stop", "message": None}]}), "holds no reply", 9),
        ((200, completion(LAY)[1] | {"error": "overloaded"}), "overloaded", 9),
        ((200, "<html>"), "holds no reply", 9),
        (completion({"text": LAY}), "holds no reply", 9),
        (completion(LAY, None), "no reply with a finish_reason", 9),
        (completion(LAY, "length"), "limit of its own.*max_tokens", 9),
        *((completion(LAY, ending), ending, 9) for ending in ("abort", "error", "content_filter", "unheard_of")),
        (completion([{"type": "image"}]), "holds no reply", 9),
        (completion(None, "tool_calls"), "tool_calls", 9),
    ],
)
def test_a_servers_failure_is_no_reply_and_shows_no_key(response, message, calls, monkeypatch, capsys, tmp_path):
    with serving(lambda *_: response) as address, pytest.raises(ServiceError, match=message) as caught:
        monkeypatch.setenv("OPENAI_BASE_URL", address)
        evaluate(agent := load("openai://m", "das", concurrency=1), "random", games=4)
    assert agent.usage == Usage(calls, 0, 0, 0) and not list(tmp_path.glob("runs/*"))
    assert KEY not in "".join([*traceback.format_exception(caught.value), *capsys.readouterr()])


def test_a_reply_that_was_cut_off_is_invalid_and_a_placeholder_is_no_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "ollama")
    choice = {"finish_reason": "length", "message": {"content": "ollama says: lay 1 3 5 4 2"}}
    with serving(lambda *_: (200, {"choices": [choice]})) as address:
        report = evaluate(
            f"openai://ollama/m@{address}?retries=0&max_tokens=9", "random", games=2, decisions=True, **SIMPLE
        )
    assert report.usage.forfeits == 2
    assert ("forfeit", "ollama says: lay 1 3 5 4 2\n[cut off]") in [
        (row["action_name"], row["reply"]) for row in report.decisions.to_pylist()
    ]


def test_a_cut_before_max_tokens_is_the_servers():
    status, body = completion("Action: lay", "length")
    with serving(lambda *_: (status, body | {"usage": {"completion_tokens": 2}})) as address:
        with pytest.raises(ServiceError, match="limit of its own"):
            ask(f"openai://m@{address}?max_tokens=4000")


def test_an_aborted_fragment_is_asked_for_again_and_never_kept():
    responses = iter([completion("Action: lay 5 4 3 2 1", "abort"), completion(LAY)])
    with serving(lambda *_: next(responses)) as address:
        assert [ask(f"openai://m@{address}?cache=kept") for _ in range(2)] == ["lay 1 3 5 4 2"] * 2


@pytest.mark.parametrize(
    "response",
    [
        completion(LAY, "eos_token"),
        completion([{"type": "output_text", "text": LAY}]),
        completion(LAY, reasoning_content="Action: lay 5 4 3 2 1"),
        completion(
            [
                {"type": "text", "text": "Action: lay 1 3 "},
                {"type": "text", "text": "5 4 2"},
                {"type": "thinking", "thinking": [{"type": "text", "text": "\nAction: lay 5 4 3 2 1"}]},
            ]
        ),
    ],
    ids=["eos", "output_text", "reasoning", "chunks"],
)
def test_a_reply_is_the_text_beside_any_thinking(response):
    with serving(lambda *_: response) as address:
        assert ask(f"openai://m@{address}") == "lay 1 3 5 4 2"


@pytest.mark.parametrize(
    ("message", "reply"), [({"reasoning_content": LAY}, ""), ({"refusal": "I won't."}, "I won't.")]
)
def test_a_model_that_ends_without_content_has_given_an_invalid_reply(message, reply):
    with serving(lambda *_: completion(None, **message)) as address:
        report = evaluate(f"openai://m@{address}?retries=0", "random", games=2, decisions=True, **SIMPLE)
    assert report.usage == Usage(2, 2, 2, 2) and reply in report.decisions["reply"].to_pylist()


@pytest.mark.parametrize("home", [None, "{}2", "{}/v2", "same"])
def test_what_the_environment_holds_for_openai_goes_only_to_its_address(home, monkeypatch):
    for name in ("ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", f"private-{name}")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: private-header")
    with serving(server := Server()) as address:
        if home:
            monkeypatch.setenv("OPENAI_BASE_URL", address if home == "same" else home.format(address))
        ask(f"openai://m@{address}")
    sent = str(server.headers[0])
    assert (KEY in sent, "private" in sent) == (home == "same",) * 2 and "ADMIN" not in sent


def test_a_model_names_its_own_variable_whose_value_is_never_shown(monkeypatch, capsys):
    def respond(_, headers):
        sent.append(headers["authorization"])
        return next(responses)

    monkeypatch.setenv("MINE", own := "Own-0123456789")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer private")
    sent, responses = [], iter([(503, own), f"{own}\n{LAY}", LAY, (401, own)])
    with serving(respond) as address:
        monkeypatch.setenv("OPENAI_BASE_URL", address)
        report = evaluate(name := "openai://m?key_variable=MINE", "random", games=2, decisions=True, **SIMPLE)
        with pytest.raises(ServiceError, match="sent the key in MINE") as caught:
            ask(name)
        with pytest.raises(InputError, match="must not hold a key"):
            ask(f"openai://{own}?key_variable=MINE")
    assert set(sent) == {f"Bearer {own}"} and f"[MINE]\n{LAY}" in report.decisions["reply"].to_pylist()
    assert own not in "".join([*traceback.format_exception(caught.value), *capsys.readouterr()])


def test_a_server_that_wants_a_key_gets_the_user_told_how_to_give_it():
    how = "sent no key.*OPENAI_BASE_URL.*key_variable"
    with serving(lambda *_: (401, {})) as address, pytest.raises(ServiceError, match=how):
        ask(f"openai://m@{address}")


def test_a_key_that_no_header_can_hold_is_refused_without_being_shown(monkeypatch):
    monkeypatch.setenv("MINE", "hunter2\nhunter3")
    with pytest.raises(InputError, match="MINE must be one line"):
        load("openai://m@http://127.0.0.1:1/v1?key_variable=MINE", "das")


def test_a_redirect_is_not_followed(monkeypatch):
    with (
        serving(other := Server()) as elsewhere,
        serving(lambda *_: (307, {}, ("location", f"{elsewhere}/chat/completions"))) as address,
    ):
        monkeypatch.setenv("OPENAI_BASE_URL", address)
        with pytest.raises(ServiceError, match=f"redirects to {elsewhere}"):
            ask("openai://m")
    assert not other.headers


def test_the_timeout_ends_a_call_to_a_server_that_drips_and_hangs_up():
    def drip():
        try:
            for _ in range(600):
                time.sleep(0.05)
                yield b" "
            yield json.dumps(completion(LAY)[1]).encode()
        finally:
            ended.set()

    ended = threading.Event()
    with serving(lambda *_: (200, drip())) as address:
        with pytest.raises(ServiceError, match="timeout of 2 seconds"):
            ask(f"openai://m@{address}?timeout=2&service_retries=0")
        assert ended.wait(10)


def test_it_can_be_called_where_an_event_loop_runs():
    async def as_in_a_notebook():
        return ask(f"openai://m@{address}")

    with serving(Server()) as address:
        assert asyncio.run(as_in_a_notebook()) == "lay 1 3 5 4 2"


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
        ("openai://m@http://127.0.0.1:1/v1?key_variable=hunter2", "variable that is set"),
        ("openai://m@http://127.0.0.1:1/v1?retries=1&Retries=2", "given twice"),
        ("openai://m@http://127.0.0.1:1/v1?max_completion_token=9", "Did you mean 'max_completion_tokens'"),
        ("openai://m@http://127.0.0.1:1/v1?reasoning_effort=low&Reasoning-Effort=high", "given twice"),
        ("openai://m@http://127.0.0.1:1/v1?extra_body={}", "one by one"),
        ("hf://m?concurrency=4", "one prompt at a time"),
        ("hf://m?timeout=4", "unknown key"),
        ("hf://m?constrained=true&max_tokens=4", "writes none"),
        ("hf://m?constrained=true&top_p=0.5", "writes none"),
        ("hf://m?check_prompt_tokens=false", "for a server"),
        *(
            (f"openai://m@http://127.0.0.1:1/v1?{key}=1", "unknown key")
            for key in ("device", "stream", "max_token", "system", "password")
        ),
        ("openai://m@http://127.0.0.1:1/v1?top_p=NaN", "JSON value"),
        ("openai://m@http://127.0.0.1:1/v1?constrained=true&response_format={}", "give one only"),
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


@pytest.mark.parametrize("query", ["prompt=mine:words", "retries=0&Prompt=mine%3Awords"])
def test_a_file_cannot_name_a_prompt_function_without_consent(query, write):
    with pytest.raises(InputError, match=r"runs code.*trust_code=True"):
        load_config(write(f"game: das\nevaluation: {{against: ['hf://m?{query}']}}"))


def test_a_file_cannot_send_the_key_to_an_address_without_consent(write):
    config = write("game: das\nevaluation: {against: ['openai://m@http://127.0.0.1:1/v1']}")
    with pytest.raises(InputError, match="trust_code=True"):
        load_config(config)
