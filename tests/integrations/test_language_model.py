"""A real small model, in this process and behind a real server on loopback. It is downloaded if need be."""

import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from dasolus.agents import load
from dasolus.envs import InputError, Replay
from dasolus.envs.text import CUT_OFF

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SETTINGS = "max_tokens=24&retries=1"


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    log = tmp_path_factory.mktemp("server") / "log"
    command = [Path(sys.executable).with_name("transformers"), "serve", MODEL, "--host", "127.0.0.1", "--port", port]
    with (
        log.open("w") as file,
        subprocess.Popen([*map(str, command), "--device", "cpu"], stdout=file, stderr=file) as server,
    ):
        try:
            deadline = time.monotonic() + 600
            while True:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


@pytest.fixture(params=["local", "served"])
def name(request, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    if request.param == "local":
        return f"hf://{MODEL}?{SETTINGS}"
    return f"openai://{MODEL}@{request.getfixturevalue('address')}?{SETTINGS}&concurrency=2"


def test_it_answers_a_plain_question(name):
    agent = load(name, "das", temperature=0, cache=None)
    reply = agent.service.complete([{"role": "user", "content": "What is the capital of France?"}])
    assert "Paris" in reply and reply.endswith(".")


@pytest.mark.parametrize(("game", "games"), [("das", 4), ("dubh_solus", 2)])
def test_every_game_ends_every_reply_is_kept_and_none_is_paid_for_twice(name, game, games, dasolus, tmp_path):
    options = ["-o", "turn_limit=2"] * (game == "dubh_solus")
    name += "&cache=replies.sqlite"
    arguments = "evaluate", name, "--game", game, "--against", "random", "--games", games, *options, "--json"
    status, out, err = dasolus(*arguments, "--replays", "games")
    assert status == 0, err
    first, again = json.loads(out), json.loads(dasolus(*arguments)[1])
    replays = [Replay.load(path) for path in tmp_path.glob("games/*/*")]
    replies = [reply for replay in replays for own in replay.replies.values() for reply in own]
    assert len(replays) == games and all(replay.outcome for replay in replays)
    assert len(replies) == first["usage"]["replies"] >= games and any(reply.endswith(CUT_OFF) for reply in replies)
    assert sum(replay.forfeit for replay in replays) == first["usage"]["forfeits"]
    assert again["usage"] == first["usage"] | {"calls": 0}
    assert again["results"][0]["score"] == first["results"][0]["score"]


def test_a_folder_that_holds_no_model_is_refused(write):
    with pytest.raises(InputError, match="cannot load the model"):
        load(f"hf://{write('', 'notes.txt').parent}", "das")
