"""A release's measurements still continue, and its results are still ours. These files are never made again."""

import csv
import json
import os
import shlex
import shutil
from pathlib import Path

import pyarrow.parquet
import pytest

from dasolus.agents import ChatAgent
from dasolus.evaluation import benchmark, compare, evaluate, round_robin

STORED = Path(__file__).parents[1] / "data" / "stored"
RESULTS, PROGRESS = STORED / "results_v1", STORED / "progress_v1"

COMMANDS = {
    "evaluation_das.json": "evaluate xen --against conservative,random --games 20",
    "evaluation_das.csv": "evaluate xen --against conservative,random --games 20",
    "evaluation_dubh_solus.json": (
        "evaluate greedy+bluffer --against greedy+curious --games 20 -o turn_limit=3 --honesty --leak-games 20"
    ),
    "round_robin.json": "evaluate xen conservative random --games 20",
    "round_robin.csv": "evaluate xen conservative random --games 20",
    "comparison.json": "compare xen min_lew --against conservative,jun_pyo --games 20",
    "league.json": (
        "league ten_years years=1 'players=[{agent: xen, count: 3}, {agent: faa, count: 2}, {agent: random, count: 3}]'"
    ),
    "scorecard.json": "benchmark soft_min_lew --quick",
}
INTERRUPTED = {  # Each has six matches, and was stopped after four.
    "round_robin": (round_robin, [["greedy", "greedy+bluffer", "run_v2_dubh_solus_talk", "random"]], 4),
    "comparison": (compare, ["run_v2_das_seats", ["run_v2_das", "xen"], ["conservative", "jun_pyo"]], 20),
}
# Under these keys a later release may give other values: wording, bounds, and what tells of the call itself.
FREE = {"sentence", "note", "text", "low", "high", "interval", "timing", "usage", "version"}
FREE_ENDINGS = ("_note", "_low", "_high", "dasolus_version", "format_version")


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cell(text):
    try:
        return float(text)
    except ValueError:
        return text


def read(path):
    if path.suffix == ".parquet":
        return pyarrow.parquet.read_table(path).to_pylist()
    with path.open(encoding="utf-8", newline="") as file:
        if path.suffix == ".json":
            return json.load(file)
        return [{column: cell(text) for column, text in row.items()} for row in csv.DictReader(file)]


def leaves(value, path=()):
    if not isinstance(value, dict | list | tuple):
        return {path: value}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return {inner: leaf for key, part in parts for inner, leaf in leaves(part, (*path, key)).items()}


def check_repeats(result, stored):
    """Today's result has every key of the stored one, and the same figures."""
    now, then = leaves(result), leaves(read(stored))
    assert then and then.keys() - now.keys() == set()
    fixed = [path for path in then if FREE.isdisjoint(path) and not str(path[-1]).endswith(FREE_ENDINGS)]
    assert not {path: (then[path], now[path]) for path in fixed if now[path] != pytest.approx(then[path], abs=1e-3)}


def check_replaces(dasolus, arguments, files):
    """`files` maps where the command writes to what the release wrote there."""
    for target, stored in files.items():
        Path(target).parent.mkdir(exist_ok=True)
        shutil.copy(stored, target)
        os.utime(target, (0, 0))
    status, _, errors = dasolus(*arguments)
    assert status == 0, errors
    for target, stored in files.items():
        assert os.path.getmtime(target) > 0
        check_repeats(read(Path(target)), stored)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_result_is_replaced_by_an_equal_one(name, dasolus):
    check_replaces(dasolus, [*shlex.split(COMMANDS[name]), "--out", name], {name: RESULTS / name})


@pytest.mark.parametrize("name", ["decisions_v1.csv", "decisions_v1.parquet"])
def test_a_table_of_decisions_is_replaced_by_an_equal_one(name, dasolus):
    replays = [shutil.copy(STORED / f"replay_v2_{game}.json", ".") for game in ("das", "dubh_solus")]
    check_replaces(dasolus, ["decisions", *replays, "--dataset", "--out", name], {name: STORED / name})


def test_a_lower_bound_is_measured_again_with_its_trained_responders(dasolus):
    folder = Path(shutil.copytree(STORED / "exploit_v1", "exploit_v1"))
    command = "exploit xen learner.num_envs=4 learner.minibatch_size=32 network.width=4 --steps 64 --games 20"
    arguments = [*command.split(), "--responders", "trained,conservative", "--out", folder]
    check_replaces(dasolus, arguments, {folder / "exploit.json": STORED / folder / "exploit.json"})
    for metrics in (folder / player / "metrics.jsonl" for player in ("player_0", "player_1")):
        assert metrics.read_bytes() == (STORED / metrics).read_bytes()


def test_an_unfinished_sweep_gets_the_same_results_and_report(dasolus):
    shutil.copytree(STORED / "sweep_v2", "sweep")
    for name in ("sweep_results.json", "sweep_results.csv", "report.json"):  # The key that was varied has moved.
        Path(name).write_bytes((RESULTS / name).read_bytes().replace(b"ppo.learning_rate", b"learner.learning_rate"))
    results = {f"sweep/{name}": Path(f"sweep_{name}") for name in ("results.json", "results.csv")}
    check_replaces(dasolus, ["sweep", "--resume", "sweep"], results)
    report = {"report/report.json": Path("report.json")}
    check_replaces(dasolus, ["report", "sweep", "--games", 20, "--out", "report"], report)


@pytest.mark.parametrize("name", INTERRUPTED)
def test_only_the_matches_that_were_not_saved_are_played(name):
    def stop_after_the_last(done, total):
        if done == total:
            raise KeyboardInterrupt

    for run in ("run_v2_das", "run_v2_das_seats", "run_v2_dubh_solus_talk"):
        shutil.copytree(STORED / run, run)
    (measure, agents, games), progress = INTERRUPTED[name], Path(shutil.copy(PROGRESS / f"{name}.progress", "."))
    with pytest.raises(KeyboardInterrupt):
        measure(*agents, games=games, seed=1, progress=progress, on_match=stop_after_the_last)
    assert progress.read_text().count("dasolus-progress") == 4 + 2  # Every match that is played adds a line.
    result = measure(*agents, games=games, seed=1, progress=progress)
    check_repeats(result.as_json(), PROGRESS / f"{name}.expected.json")
    assert not progress.exists()


@pytest.mark.parametrize("is_named", [True, False], ids=["named", "found under runs"])
def test_a_benchmark_continues_after_its_saved_jobs(is_named):
    Path("runs").mkdir()
    [stored], played = PROGRESS.glob("benchmark-*"), []
    progress = Path(shutil.copy(stored, "." if is_named else "runs"))
    scorecard = benchmark(
        "soft_min_lew", quick=True, progress=progress if is_named else True, on_job=lambda *job: played.append(job[1])
    ).as_json()
    assert scorecard["timing"]["jobs_from_earlier"] == 7 and played == list(range(7, 14))
    check_repeats(scorecard, RESULTS / "scorecard.json")
    assert not progress.exists()


def test_saved_replies_give_the_same_score_without_a_call():
    cache = shutil.copy(STORED / "replies_v1.sqlite", ".")
    agent = ChatAgent(lambda messages: "Action: lay 1 2 3 4 5", name="mine", cache=cache)
    report = evaluate(agent, ["xen", "conservative"], games=10, seed=3, game="das", game_options={"patrons": False})
    assert (report.usage.calls, report.usage.replies) == (0, 20)
    check_repeats(report.as_json(), STORED / "replies_v1.expected.json")
