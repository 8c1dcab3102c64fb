"""An error shows its cause, and users' text cannot drive the terminal."""

import csv
import io
import subprocess
import sys
from pathlib import Path

import pytest

from dasolus.agents import AgentError, load
from dasolus.envs import InputError
from dasolus.evaluation import best_response, exploitability, round_robin

CODE = """
import json
import warnings

from dasolus.agents import load
from dasolus.training import Callback

def look_up():
    return json.loads("not JSON")

def agent():
    return lambda view: look_up()

def factory(game="das"):
    return look_up()

class Resetting:
    def reset(self, seed): look_up()
    def act(self, view): return 0

class Stating:
    def probabilities(self, view): return look_up()

class Opening(Callback):
    def on_update(self, *_): self.write_log()
    def write_log(self): open("missing/log.txt")

def needs_game(game):
    return load("random", game)

def prefers_das(game="das"):
    return load("random", game)

def takes_any(**given):
    return load("random", given["game"])

def warning():
    warnings.warn("about \\x1b[2Jrun")
    return load("xen")
"""


@pytest.fixture(autouse=True)
def own_code(tmp_path, monkeypatch):
    (tmp_path / "faulty.py").write_text(CODE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "faulty", raising=False)


@pytest.mark.parametrize("name", ["agent", "factory", "Resetting", "Stating"])
@pytest.mark.parametrize(
    "command", ["evaluate {} --game das", "evaluate xen {}", "benchmark {} --game das", "solve --against {}"]
)
def test_the_users_frames_are_shown_and_ours_are_not(command, name, dasolus):
    status, _, errors = dasolus(*command.format(f"faulty:{name}").split())
    files = [line for line in errors.splitlines() if line.startswith("  File ")]
    assert status == 1 and 'faulty.py", line 9, in look_up' in files[1] and 'json.loads("not JSON")' in errors
    assert all("faulty.py" in line or "json" in line for line in files)
    assert errors.splitlines()[-1].startswith("Error: ") and "JSONDecodeError" in errors.splitlines()[-1]


def test_the_cause_of_a_forfeit_is_shown_once(dasolus):
    status, _, errors = dasolus("evaluate", "faulty:agent", "--game", "das", "--games", 4, "--forfeits")
    assert (status, errors.count("in look_up"), errors.count("raised JSONDecodeError")) == (0, 1, 1)


def test_a_callbacks_frames_are_shown(dasolus):
    tiny = "total_steps=1", "learner.num_envs=4", "learner.rollout_steps=8", "learner.minibatch_size=16"
    status, _, errors = dasolus("train", "das", *tiny, "evaluation.against=[]", "callbacks=[faulty:Opening]")
    assert status == 1 and "in write_log" in errors and "missing/log.txt" in errors.splitlines()[-1]


def test_a_module_that_fails_as_it_is_imported_shows_where(dasolus):
    Path("unimportable.py").write_text("import os\nos.environ['NO_SUCH_VARIABLE']\n")
    assert 'unimportable.py", line 2' in dasolus("evaluate", "unimportable:make", "--game", "das")[2]


def test_a_factory_is_never_given_a_game_of_none():
    for name in ("needs_game", "takes_any"):
        with pytest.raises(InputError, match="name das or dubh_solus by game="):
            load(f"faulty:{name}")
        assert round_robin([f"faulty:{name}", "xen"], games=2).game.name == "das"
    with pytest.raises(AgentError, match=r"JSONDecodeError(?!.*no game)"):
        load("faulty:factory")
    assert load("faulty:prefers_das").game.name == "das"
    assert load("faulty:prefers_das", "dubh_solus").game.name == "dubh_solus"


@pytest.mark.parametrize("measure", [exploitability, best_response])
@pytest.mark.parametrize("name", ["greedy", "search+bluffer"])
def test_an_agent_of_the_other_game_is_not_called_unknown(measure, name):
    with pytest.raises(InputError, match="plays dubh_solus, not das"):
        measure(name, game="das")


def test_csv_on_the_terminal_has_no_control_codes(dasolus):
    name = "a\x1b[2J\x9b\r\u3000é"
    Path(name).symlink_to(Path(__file__).parents[1] / "data" / "stored" / "run_v1_das")
    status, output, _ = dasolus("evaluate", name, "--games", 2, "--csv", "--out", "exact.csv")
    assert status == 0 and next(csv.DictReader(io.StringIO(output)))["agent"] == "a\\x1b[2J\\x9b\\r\u3000é"
    assert name.encode() in Path("exact.csv").read_bytes()


def test_a_warning_is_one_line_without_control_codes(tmp_path):
    command = [sys.executable, "-c", "from dasolus.cli.main import main; main()", "evaluate", "faulty:warning"]
    done = subprocess.run([*command, "--games", "2"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "Warning: about \\x1b[2Jrun" in done.stderr.splitlines()
