"""Writers in Python follow the commands' rule, and two at once lose nothing."""

import csv
import json
from functools import partial
from pathlib import Path

import pytest
from PIL import Image

from dasolus.envs import InputError, Replay
from dasolus.evaluation import benchmark, compare, evaluate, export, round_robin
from dasolus.evaluation.replays import Film, write_gif, write_html, write_picture

FILM = partial(Film, Replay("das", [0, 77], chance=["life", "gold"]), last=1)
WRITERS = {
    "report.json": lambda *where, **more: export(evaluate("xen", games=2), *where, **more),
    "report.csv": lambda *where, **more: export(evaluate("xen", games=2), *where, **more),
    "ratings.csv": lambda *where, **more: export(round_robin(["xen", "faa"], games=2), *where, **more),
    "comparison.json": lambda *where, **more: export(compare("xen", "faa", games=2), *where, **more),
    "game.html": lambda *where, **more: write_html(FILM(), *where, **more),
    "game.gif": lambda *where, **more: write_gif(FILM(), *where, width=160, **more),
    "game.png": lambda *where, **more: write_picture(FILM(), *where, width=160, **more),
    "game.svg": lambda *where, **more: write_picture(FILM(), *where, **more),
}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def users_own(name):
    if name.endswith((".gif", ".png")):
        Image.new("RGB", (4, 4)).save(name)
    else:
        Path(name).write_text('<svg xmlns="http://www.w3.org/2000/svg"/>' if name.endswith(".svg") else "my,notes\n")
    return Path(name).read_bytes()


@pytest.mark.parametrize(("name", "write"), WRITERS.items(), ids=WRITERS)
def test_a_users_file_is_replaced_only_on_request(name, write):
    before = users_own(name)
    with pytest.raises(InputError, match="is not replaced"):
        write(name)
    assert Path(name).read_bytes() == before
    write(name, overwrite=True)
    ours = Path(name).read_bytes()
    write(name)
    assert Path(name).read_bytes() == ours != before


def test_a_result_of_another_kind_is_not_replaced():
    benchmark("xen", quick=True, out="card.json")
    with pytest.raises(InputError, match="is not replaced"):
        WRITERS["report.json"]("card.json")
    assert json.loads(Path("card.json").read_text())["format"] == "dasolus-scorecard"


def interrupted_by(other):
    """An agent at whose first decision another command runs from start to end."""
    pending = [other]

    def act(view):
        while pending:
            pending.pop()()
        return int(view["action_mask"].argmax())

    act.name = "xen"
    return act


def test_two_writers_of_one_table_leave_a_whole_one():
    measure = partial(evaluate, against="faa", game="das", game_options={"patrons": False}, decisions="table.csv")
    measure(interrupted_by(partial(measure, "xen", games=40)), games=6)
    with open("table.csv", newline="") as file:
        assert [row["game"] for row in csv.DictReader(file)] == [str(game // 2) for game in range(12)]
    assert [path.name for path in Path().iterdir()] == ["table.csv"]


def test_two_evaluations_do_not_mix_their_replays():
    measure = partial(evaluate, against="faa", game="das", replays="games")
    measure(interrupted_by(partial(measure, "xen", games=6, seed=1)), games=4)
    assert sorted(len(list(folder.iterdir())) for folder in Path("games").iterdir()) == [4, 6]


def test_the_longest_name_can_be_written():
    WRITERS["report.json"](name := "x" * 250 + ".json")
    assert json.loads(Path(name).read_text())["agent"] == "xen"
