"""No command replaces a file of another kind, and a stop or an error loses no finished match."""

import csv
import io
import json
import re
import signal
import sys
from functools import partial
from pathlib import Path

import pytest

from dasolus.envs import InputError
from dasolus.evaluation import GameFault, as_csv, compare, export, round_robin, run_league, runner
from dasolus.training import train

RECORD = Path(__file__).parents[2] / "examples" / "replays" / "das.json"
COMMANDS = {
    "league.json": ("league", "tournament", "--out"),
    "league.txt": ("league", "tournament", "--out"),
    "one.json": ("evaluate", "xen", "--games", 2, "--out"),
    "one.csv": ("evaluate", "xen", "--games", 2, "--out"),
    "many.json": ("evaluate", "xen", "nash", "--games", 2, "--out"),
    "many.csv": ("evaluate", "xen", "nash", "--games", 2, "--out"),
    "compared.json": ("compare", "xen", "nash", "--games", 2, "--out"),
    "game.gif": ("replay", RECORD, "--to", 1, "--width", 200, "--gif"),
    "game.html": ("replay", RECORD, "--html"),
    "game.svg": ("replay", RECORD, "--picture"),
    "game.png": ("replay", RECORD, "--width", 200, "--picture"),
}
OTHER_COMMANDS = {"card.json": ("benchmark", "xen", "--out"), "league.progress": ("league", "tournament", "--progress")}


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_replaces_its_own_earlier_output(name, dasolus):
    Path(name).touch()
    assert [dasolus(*COMMANDS[name], name)[0] for _ in range(2)] == [0, 0]
    assert Path(name).stat().st_size


@pytest.mark.parametrize("content", ["players: [xen, nash]\n", '{"format": "dasolus-replay", "format_version": 1}'])
@pytest.mark.parametrize("name", COMMANDS | OTHER_COMMANDS)
def test_a_command_replaces_nothing_else(name, content, dasolus):
    Path(name).write_text(content)
    status, output, errors = dasolus(*(COMMANDS | OTHER_COMMANDS)[name], name)
    assert (status, output, Path(name).read_text()) == (2, "", content)
    assert "is not replaced" in errors


@pytest.mark.parametrize("folder", ["file", "x" * 300])
@pytest.mark.parametrize("name", COMMANDS | OTHER_COMMANDS)
def test_an_unusable_path_is_refused_before_any_result(name, folder, dasolus):
    Path("file").touch()
    status, output, errors = dasolus(*(COMMANDS | OTHER_COMMANDS)[name], f"{folder}/{name}")
    assert (status, output) == (2, "")
    assert "cannot write to" in errors


def test_a_file_managers_file_leaves_a_folder_empty(dasolus):
    Path("games").mkdir()
    Path("games/.DS_Store").write_bytes(b"\0")
    assert dasolus("evaluate", "xen", "--games", 2, "--replays", "games")[0] == 0


@pytest.mark.parametrize("name", ["a\rb", "a\r\nb", "a\nb", 'a,"b'])
def test_a_name_stays_one_cell_of_the_csv(name):
    rows = list(csv.reader(io.StringIO(as_csv(round_robin({name: "xen", "n": "nash"}, games=2)), newline="")))
    assert sorted(row[0] for row in rows[1:]) == [name, "n"]


class Failing:
    """Plays until it has been reset `limit` times."""

    def __init__(self, name, limit=None, error=RuntimeError):
        self.name, self.limit, self.error, self.resets = name, limit, error, 0

    def reset(self, seed):
        self.resets += 1
        if self.limit is not None and self.resets > self.limit:
            raise self.error

    def act(self, view):
        return int(view["action_mask"].argmax())


SERIES = {"game": "das", "games": 4, "game_options": {"series": "match"}}
MEASUREMENTS = {
    "round robin": (lambda agent, **more: round_robin(["xen", "nash", agent], **SERIES, **more).as_json(), 4),
    "comparison": (lambda agent, **more: compare("xen", "nash", agent, **SERIES, **more).as_json(), 4),
    "league": (lambda agent, **more: run_league({"years": 1, "players": [*ADEPTS, adept(agent)]}, **more), 9),
}


def adept(agent):
    return {"agent": agent, "rank": "adept"}


ADEPTS = [adept("xen"), adept("nash"), adept("random")]


@pytest.mark.parametrize(("raised", "caught"), [(RuntimeError, GameFault), (KeyboardInterrupt,) * 2, (SystemExit,) * 2])
@pytest.mark.parametrize(("measure", "limit"), MEASUREMENTS.values(), ids=MEASUREMENTS)
def test_finished_matches_are_kept_and_not_played_again(measure, limit, raised, caught, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    whole, rest = Failing("own"), Failing("own")
    expected = measure(whole)
    assert not Path("runs").exists()
    with pytest.raises(caught) as stop:
        measure(Failing("own", limit, raised))
    [path] = Path("runs").iterdir()
    assert str(path) in stop.value.__notes__[0]
    assert "own" in json.dumps(stop.value.finished_matches)
    assert measure(rest, progress=path, same_agents=True) == expected
    assert (rest.resets, path.exists()) == (whole.resets - limit, False)


@pytest.mark.parametrize(("measure", "limit"), MEASUREMENTS.values(), ids=MEASUREMENTS)
def test_another_object_of_the_same_class_plays_all_its_own_matches(measure, limit, tmp_path):
    path, whole, other = tmp_path / "kept", Failing("own"), Failing("own")
    whole.act = other.act = lambda view: int(view["action_mask"].nonzero()[0][-1])
    with pytest.raises(GameFault):
        measure(Failing("own", limit), progress=path)
    assert measure(other, progress=path) == measure(whole) and other.resets == whole.resets
    with pytest.raises(InputError, match="same_agents is for continuing"):
        measure(other, same_agents=True)


@pytest.mark.parametrize(("network", "reused"), [("flat", 3), ("dasolus.agents.networks:FlatNetwork", 1)])
def test_only_agents_without_the_users_code_are_known_to_be_the_same(network, reused, tmp_path, monkeypatch):
    def stop(done, total):
        if done == total:
            raise KeyboardInterrupt

    tiny = ["total_steps=1", "learner.num_envs=4", "learner.rollout_steps=8", "learner.minibatch_size=16"]
    run = train("das", [*tiny, "network.width=8", f"network.name={network}", "evaluation.against=[]"], tmp_path / "run")
    measure = partial(round_robin, ["xen", "nash", run], games=2, progress=tmp_path / "kept", trust_code=True)
    with pytest.raises(KeyboardInterrupt):
        measure(on_match=stop)
    played, real = [], runner.play_match
    monkeypatch.setattr(runner, "play_match", lambda *arguments: played.append(1) or real(*arguments))
    measure()
    assert len(played) == 3 - reused


def test_matches_under_other_settings_are_not_used_and_not_lost(tmp_path):
    measure, path = MEASUREMENTS["round robin"][0], tmp_path / "kept"
    with pytest.raises(GameFault):
        measure(Failing("own", 4), progress=path)
    before = path.read_text()
    assert measure(Failing("own"), progress=path, seed=1) == measure(Failing("own"), seed=1)
    assert path.read_text().split() == before.split()


def test_the_command_shows_what_finished_and_continues_with_a_mended_agent(dasolus, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    Path("broken_agent.py").write_text("def make(): return lambda view: 1 / 0")
    command = "evaluate", "xen", "nash", "--games", 2, "--json", "--against"
    status, output, errors = dasolus(*command, "broken_agent:make")
    assert (status, output) == (1, "")
    assert "xen against nash: " in errors
    assert "ZeroDivisionError" in errors
    [path] = re.findall(r"runs/\S+\.progress", errors)
    assert dasolus(*command, "faa", "--progress", path)[:2] == dasolus(*command, "faa")[:2]


def test_a_match_is_on_disk_before_the_next_begins(tmp_path):
    path, lines = tmp_path / "kept", []
    round_robin(["xen", "nash", "faa"], games=2, progress=path, on_match=lambda *_: lines.append(path.read_text()))
    assert [text.count('"job"') for text in lines] == [1, 2, 3]


def test_with_no_progress_file_wanted_none_is_left(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(GameFault):
        MEASUREMENTS["round robin"][0](Failing("own", 4), progress=False)
    assert not list(tmp_path.iterdir())


def test_sigterm_keeps_the_matches_and_the_same_command_finishes_the_replays(dasolus, monkeypatch):
    signals = [signal.SIGTERM]

    def act(view):
        if signals:
            signal.raise_signal(signals.pop())
        return int(view["action_mask"].argmax())

    monkeypatch.setattr(sys.modules[__name__], "make", lambda: act, raising=False)
    command = "evaluate", "xen", "nash", f"{__name__}:make", "--games", 2, "--no-exploitability", "--replays", "games"
    status, _, errors = dasolus(*command)
    [path] = re.findall(r"runs/\S+\.progress", errors)
    assert status == 143 and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    assert "not an empty folder" in dasolus(*command)[2]
    assert dasolus(*command, "--progress", path)[0] == 0
    assert len(list(Path("games").glob("*/*.json"))) == 6


def test_saved_progress_opens_only_the_replay_folder_of_its_own_matches(tmp_path):
    mine, other, progress = (tmp_path / name for name in ("mine", "other", "progress"))
    round_robin(["xen", "nash", "faa"], replays=other, seed=1, **SERIES)
    with pytest.raises(GameFault):
        round_robin(["xen", "nash", Failing("late", 4)], replays=mine, progress=progress, **SERIES)
    assert [each.name for each in sorted(mine.iterdir())] == ["1_xen_v_nash", "2_xen_v_late"]
    for seed in (0, 2):
        with pytest.raises(InputError, match="not an empty folder"):
            round_robin(["xen", "nash", "faa"], replays=other, progress=progress, seed=seed, **SERIES)
    round_robin(["xen", "nash", "faa"], replays=mine, progress=progress, **SERIES)
    assert len(list(mine.glob("*faa/*.json"))) == 8


def test_saved_progress_spares_other_games_of_the_same_agents(tmp_path):
    other, progress = tmp_path / "other", tmp_path / "progress"
    round_robin(["xen", "nash"], replays=other, seed=1, **SERIES)
    before = {path: path.read_bytes() for path in other.glob("*/*")}
    with pytest.raises(GameFault):
        round_robin(["xen", "nash", Failing("late", 4)], replays=tmp_path / "mine", progress=progress, **SERIES)
    with pytest.raises(InputError, match="not an empty folder"):
        round_robin(["xen", "nash", "faa"], replays=other, progress=progress, **SERIES)
    assert {path: path.read_bytes() for path in other.glob("*/*")} == before


@pytest.mark.parametrize("field", [["xen", "nash", "faa", "random", "counter"], ["faa", "nash", "xen"]])
def test_continuing_with_another_field_leaves_one_folder_for_a_match(field, tmp_path):
    replays, progress = tmp_path / "replays", tmp_path / "progress"
    with pytest.raises(GameFault):
        round_robin(["xen", "nash", Failing("late", 4)], replays=replays, progress=progress, **SERIES)
    round_robin(field, replays=replays, progress=progress, **SERIES)
    (folder,) = (each for each in replays.iterdir() if "xen" in each.name and "nash" in each.name)
    assert len(list(folder.iterdir())) == 4


@pytest.mark.parametrize("name", ["league.json", "one.json", "many.json", "compared.json"])
def test_a_closed_pipe_costs_no_file(name, dasolus, monkeypatch):
    def closed(*_):
        raise OSError("the pipe is closed")

    with monkeypatch.context() as patch:
        patch.setattr(sys.stdout, "write", closed)
        assert dasolus(*COMMANDS[name], name, "--json")[0] == 1
    assert json.loads(Path(name).read_text())["format_version"] == 1


def test_a_comparison_is_exported_as_json_and_refused_as_csv(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = compare("xen", "nash", games=2)
    export(result, "result.json")
    assert json.loads(Path("result.json").read_text()) == result.as_json()
    with pytest.raises(InputError, match="CSV, not a Comparison"):
        export(result, "result.csv")
    with pytest.raises(InputError, match="not a dict"):
        export(result.as_json(), "other.json")
    assert not Path("result.csv").exists()


@pytest.mark.parametrize("start", ["=", "+", "-", "@", "\t", "\r", "", ",", "\\"])
def test_both_kinds_of_csv_keep_a_name_from_being_a_formula(start, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = f"{start}a"
    result = round_robin({name: "xen", "n": "nash"}, games=2, exploitability=False, decisions="decisions.csv")
    for text in (as_csv(result), Path("decisions.csv").read_bytes().decode()):
        names = {row["agent"] for row in csv.DictReader(io.StringIO(text, newline=""))}
        assert names == {name if start in ("", ",", "\\") else f"'{name}", "n"}
