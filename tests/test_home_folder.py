"""Every path that a program gives may start with `~`."""

from pathlib import Path

import pytest

from dasolus.agents import load
from dasolus.envs import InputError, Replay
from dasolus.evaluation import benchmark, checkpoints_of, compare, evaluate, export, round_robin, write_decisions
from dasolus.evaluation.replays import Film, write_gif, write_html, write_picture
from dasolus.training import train


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in ("home", "work"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path / "work")
    yield tmp_path / "home"
    assert not Path("~").exists()


def test_results_are_written_there(home):
    export(evaluate("xen", "nash", games=2, replays="~/games", decisions="~/decisions.csv"), "~/report.json")
    round_robin(["xen", "nash"], games=2, progress="~/matches")
    benchmark("xen", quick=True, out="~/card.json", progress="~/jobs")
    assert {"games", "decisions.csv", "report.json", "card.json"} <= {path.name for path in home.iterdir()}


def test_replays_are_written_and_read_there(home):
    assert Replay("das", [0, 0], chance=["gold", "gold"]).save("~/game.json") == home / "game.json"
    film = Film(Replay.load("~/game.json"))
    for write, name in ((write_html, "game.html"), (write_picture, "game.svg"), (write_gif, "game.gif")):
        assert write(film, f"~/{name}") == home / name and (home / name).exists()


def test_runs_are_loaded_from_there():
    for seed in (0, 1):
        train("das", ["total_steps=1", "learner.num_envs=8", "evaluation.against=[]", f"seed={seed}"], f"~/runs/{seed}")
    assert load("~/runs/0").game.name == "das" and checkpoints_of("~/runs/0")
    assert len(compare("~/runs", "xen", games=2).a.agents) == 2


def test_an_unknown_user_is_an_ordinary_name():
    with pytest.raises(InputError, match="~nobody_here"):
        write_decisions("~nobody_here/game.json", "table.csv")


def test_commands_expand_what_a_shell_leaves_after_an_equals_sign(dasolus, home):
    status, _, errors = dasolus("evaluate", "xen", "--games=2", "--out=~/both.csv", "--decisions=~/both.csv")
    assert status == 2 and "needs a file of its own" in errors
    assert dasolus("league", "tournament", "--out=~")[0] == 0 and (home / "league.json").exists()
