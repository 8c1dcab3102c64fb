"""`dasolus play`: in the terminal, starting the server, and its errors."""

import _thread
import io
import json
import re
import socket
import webbrowser
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest
from play_helpers import seeds_with_host_wild

from dasolus.envs import das_v0
from dasolus.envs.dubh_solus.record import ANSWER_NO, ANSWER_YES, ASK, CONVERT, LAND
from dasolus.envs.replay import Replay


@pytest.fixture
def typing(dasolus, monkeypatch):
    """Plays in the terminal with these lines typed, and returns all that was printed."""

    def run(arguments, *lines):
        monkeypatch.setattr("sys.stdin", io.StringIO("".join(f"{line}\n" for line in lines)))
        status, output, errors = dasolus("play", *arguments.split(), "--terminal")
        assert status == 0, errors
        return output + errors

    return run


def test_das_with_a_wild_mistakes_and_saving(typing):
    Path("taken.json").write_text("mine")
    lines = ["silver", "Gold", "1 1 2 3 4", "rules", "3,5,4,2,1", "taken.json", "game.json"]
    output = typing(f"das --against nash --seed {seeds_with_host_wild(1)[0]}", *lines)
    for expected in ("A wild roll.", "unknown Aspect 'silver'", "each once", "The price of", "exists already"):
        assert expected in output
    replay = Replay.load("game.json")
    assert replay.outcome and replay.actions[0] == 122
    assert das_v0.LAYOUTS.tolist().index([3, 5, 4, 2, 1]) in replay.actions
    assert Path("taken.json").read_text() == "mine"


def test_a_tilde_before_an_unknown_user_is_part_of_the_replays_name(typing):
    typing("das --against xen -o patrons=false", "35421", "~no-such-user.json")
    assert Replay.load("~no-such-user.json").outcome


def test_the_page_has_the_newest_opponent_and_the_terminal_keeps_the_released_one(typing, dasolus, monkeypatch):
    typing("das -o patrons=false --save game.json", "35421")
    assert Replay.load("game.json").players == ("human", "pretrained")
    served = []
    monkeypatch.setattr("dasolus.play.server.serve", lambda sitting, *_, **__: served.append(sitting.session.opponent))
    assert [dasolus("play", game)[0] for game in ("das", "dubh_solus")] == [0, 0]
    assert served == ["pretrained_2"] * 2


def test_a_whole_match_as_guest(typing):
    output = typing("das --against xen --seat guest -o series=match -o patrons=false --save m.json", *["35421"] * 3)
    assert "The match is over" in output and "Save the replay as" not in output
    assert Replay.load("m.json").players == ("xen", "human")


def test_dubh_solus_with_a_question_and_a_conversion(typing):
    mistakes = ["pass", "spirit 40 2", "s27 42", "spirit 27 26 convert", "ask fire 6", "dance", "9" * 5000]
    lines = [*mistakes, "ask fire 2", "sailor 29", "A29 to 12", "sailor 12 2 convert"]
    output = typing("dubh_solus --against greedy --seed 1 -o turn_limit=2 --save game.json", *lines)
    assert output.count("Not played") == len(mistakes)
    board_map = output.split("(points).")[1].split("Dubh Solus")[0]
    assert sorted(map(int, re.findall(r"\d+", board_map))) == list(range(49))
    assert "Nothing can land on an opposing block" in output and "It captures farmers." in output
    replay = Replay.load("game.json")
    own = [action for action, state in zip(replay.actions, replay.states(), strict=False) if state.player == 0]
    assert replay.outcome and own == [ASK + 1, 3 * 49 + 29, LAND + 12, 3 * 49 + 12, CONVERT + 2]


@pytest.mark.parametrize("option, lies", [("dark_may_lie=true", True), ("glas=true", False)])
def test_only_dark_may_lie_and_leaving_keeps_the_game(typing, option, lies):
    arguments = f"dubh_solus --against greedy+curious --seat dark --seed 1 -o questions_per_stop=1 -o {option}"
    outputs = [typing(f"{arguments} --save {word}.json", word) for word in ("yes", "no")]
    assert sum(", a lie." in output for output in outputs) == lies
    assert sum("must answer truthfully." in output.split("> ")[1] for output in outputs) == (not lies)
    replays = [Replay.load(f"{word}.json") for word in ("yes", "no")]
    assert all(replay.outcome is None for replay in replays)
    assert sum(bool({ANSWER_NO, ANSWER_YES} & set(replay.actions)) for replay in replays) == 1 + lies


@pytest.mark.parametrize("game", ["das", "dubh_solus"])
def test_both_games_have_the_default_opponent(typing, game):
    assert "You left the game unfinished." in typing(game, "quit")


def test_the_page_is_opened_and_ctrl_c_stops_the_server(dasolus, monkeypatch):
    opened = {}

    def browse(url):
        try:
            with build_opener(ProxyHandler({})).open(f"{url}state", timeout=120) as response:
                opened[url] = json.load(response)
        finally:
            _thread.interrupt_main()

    monkeypatch.setattr(webbrowser, "open", browse)
    status, output, _ = dasolus("play", "das", "--against", "xen", "--seat", "Guest")
    [(url, state)] = opened.items()
    assert status == 0 and url.startswith("http://127.0.0.1:") and url in output
    assert (state["seat"], state["opponent"]) == ("guest", "xen")


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ("chess", "unknown game"),
        ("das --against greedy", "plays dubh_solus, not das"),
        ("das --seat dark", "Allowed: host, guest"),
        ("das -o turn_limit=3", "unknown key"),
        ("das --seed -1", "seed must be"),
        ("das --port 70000", "the port must be"),
        ("das --terminal", "--no-browser is for the page"),
        ("das --port TAKEN", "Choose another with --port"),
        ("das --save model.zip", "exists already"),
        ("das --save model.zip/game.json", "is not a folder"),
        ("das --against model.zip", "--trust-code"),
    ],
)
def test_bad_arguments_are_named_before_the_game_starts(dasolus, arguments, cause):
    Path("model.zip").touch()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        words = arguments.replace("TAKEN", str(taken.getsockname()[1])).split()
        status, _, errors = dasolus("play", "--against", "random", "--no-browser", *words)
    assert status == 2 and cause in errors


@pytest.mark.parametrize("port", ["0", "8000"])
def test_a_port_is_refused_in_the_terminal(dasolus, port):
    status, output, errors = dasolus("play", "das", "--terminal", "--port", port)
    assert (status, output) == (2, "") and "--port is for the page" in errors


def with_own_generator(seed):
    random = np.random.default_rng(seed)
    return lambda view: random.choice(np.flatnonzero(view["action_mask"]))


def test_the_seed_reaches_an_opponent_with_its_own_generator_and_is_otherwise_secret(typing):
    def game(seed):
        arguments = f"das --against {__name__}:with_own_generator -o patrons=false -o series=final {seed}"
        return typing(arguments, *["35421"] * 3)

    assert game("--seed 1") == game("--seed 1") != game("--seed 2")
    assert game("") != game("")
