"""What commands print when an agent prints too, when a path is odd, and when they are stopped."""

import json
import signal
from pathlib import Path

import pytest

from dasolus import training

TALKATIVE = """
from dasolus.agents import load

def make():
    print("Loading my agent")
    return load("xen")
"""


@pytest.mark.parametrize("command", ["evaluate AGENT --against xen --games 2", "solve --against AGENT"])
def test_an_agents_printing_does_not_spoil_the_json(dasolus, command, monkeypatch, tmp_path):
    module = f"talkative_in_{command.split()[0]}"
    (tmp_path / f"{module}.py").write_text(TALKATIVE)
    monkeypatch.syspath_prepend(tmp_path)
    status, output, errors = dasolus(*command.replace("AGENT", f"{module}:make").split(), "--json")
    assert status == 0, errors
    assert json.loads(output) and "Loading my agent" in errors


def test_a_report_takes_a_tilde_before_an_unknown_user_as_part_of_a_name(dasolus):
    status, _, errors = dasolus("report", "~no-such-user/run", "--out", "~no-such-user/report")
    assert status == 2 and "is not a run folder" in errors


@pytest.mark.parametrize("saved", [True, False])
def test_a_stopped_exploit_says_whether_it_saved_and_quotes_its_folder(dasolus, monkeypatch, saved):
    def stop(*_, **__):
        raise training.Interrupted(Path("my runs", "host"), signal.SIGINT, saved)

    monkeypatch.setattr(training, "exploit", stop)
    status, _, errors = dasolus("exploit", "xen")
    assert (status, "and saved" in errors) == (130, saved) and "--out 'my runs'" in errors


@pytest.mark.parametrize("flag", ["--fps", "--width"])
def test_a_replay_flag_that_cannot_act_is_refused(flag, dasolus):
    record = Path(__file__).parents[2] / "examples" / "replays" / "das.json"
    status, _, errors = dasolus("replay", str(record), flag, "200", "--picture", "game.svg")
    assert status == 2 and f"{flag} is for" in errors
