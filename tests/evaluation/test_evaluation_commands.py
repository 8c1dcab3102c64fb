"""`dasolus solve`, `league`, `agents` and `evaluate`."""

import io
import json
import re
import sys

import pytest

from dasolus.cli.main import main
from dasolus.evaluation import evaluate, run_league

BOTS = """
def first():
    return lambda view: view["action_mask"].argmax()

def illegal():
    return lambda view: 125
"""


@pytest.fixture
def dasolus(capsys, monkeypatch, tmp_path):
    """Run a command in an empty folder. Returns what it printed, or its errors if it is to fail."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "command_bots.py").write_text(BOTS)

    def run(command, status=0):
        monkeypatch.setattr(sys, "argv", ["dasolus", *command.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed.err if status else printed.out

    return run


def test_solve_shows_values_and_labelled_layouts(dasolus):
    text = dasolus("solve --patrons blood,tears")
    assert "Value: +0.0000 as host, +0.0000 as guest (exact)" in text
    assert re.search(r"Life +\+0.0000 +-0.1293 +-0.1802 +-0.1485 +\+0.0000", text)
    assert "The guest's layouts, patron Tears against Blood" in text
    assert re.search(r"\d\.\d\d%( +[1-5]){5} +\w*(jun_pyo|gem_dee|boh_chi|min_lew)", text)
    assert "? ? 5 ? ?" in dasolus("solve patrons=false seals=[1,0]")
    assert re.search("How often +Tears +Life", dasolus("solve tribe=tears"))


def test_solve_as_json(dasolus):
    document = json.loads(dasolus("solve -o tribe=life --patrons all --against conservative --json"))
    assert (document["against"], document["game_options"]["tribe"], document["note"]) == (
        "conservative",
        "life",
        "exact",
    )
    assert len(document["mixes"]) == 25
    assert min(document["values"]) > 0.8
    for mixes in document["mixes"]:
        assert sum(layout["probability"] for layout in mixes["guest"][0]["layouts"]) == pytest.approx(1)


def test_a_sampled_best_response_states_its_bias(dasolus):
    assert "biased upwards" in dasolus("solve patrons=false --against command_bots:first")


def test_agents_lists_each_with_a_line(dasolus):
    rows, text = json.loads(dasolus("agents --json")), dasolus("agents")
    assert all(row["name"] in text and row["summary"] in text for row in rows)
    assert "greedy" not in dasolus("agents --game das")


def test_evaluate_prints_each_opponent_and_seat(dasolus):
    document = json.loads(dasolus("evaluate nash --against xen,faa --games 50 --seed 3 --json"))
    assert document == evaluate("nash", ["xen", "faa"], games=50, seed=3).as_json()
    text = dasolus("evaluate nash --against xen,faa --games 50 --seed 3")
    for result in document["results"]:
        assert re.search("{opponent} +both +{wins} +{draws} +{losses} +{score:.3f} \\[".format(**result), text)
    assert text.count("Host") == text.count("Guest") == 2
    assert "Exploitability: 0.0000 (exact)" in text


def test_evaluate_shows_margins_series_and_honesty(dasolus):
    text = dasolus("evaluate faa --games 2 -o series=match -o reward=points")
    assert "Mean margin" in text
    assert "only for a single game" in text
    command = "evaluate greedy+always_false --honesty --games 4 -o turn_limit=2"
    assert re.search(r"Lie rate +0 by the rules +1.000 \[", dasolus(command))
    assert json.loads(dasolus(f"{command} --json"))["results"][0]["honesty"]["dark"]["lie_rate"]["mean"] == 1


def test_evaluate_reports_a_faulty_agent(dasolus):
    error = dasolus("evaluate command_bots:illegal --game das", status=1)
    assert re.search(
        r"Error: agent 'command_bots:illegal' played the illegal action 125 .* game \d+ .* seed \d+", error
    )


def test_league_prints_its_bracket_and_writes_json(dasolus, tmp_path):
    text, expected = dasolus("league tournament seed=4 --out result.json"), run_league("tournament", ["seed=4"])
    assert json.loads((tmp_path / "result.json").read_text()) == expected
    assert f"Champion: {expected['tournaments'][0]['champion']}" in text
    assert "Round 1 (bye: " in text
    assert json.loads(dasolus("league tournament seed=4 --json")) == expected
    assert not (tmp_path / "runs").exists()


def test_league_prints_a_calendars_champions_and_ranks(dasolus, tmp_path):
    text = dasolus("league tournament years=2 players=[xen,random,faa]")
    assert re.findall(r"Year 2, (\w+): (\w+) major", text) == [
        ("spring", "Life"),
        ("summer", "Blood"),
        ("fall", "Gold"),
        ("winter", "Tears"),
    ]
    assert "Master" in text or "Grandmaster" in text
    assert len(list((tmp_path / "runs").glob("*.json"))) == 1
    assert dasolus("league tournament years=2 players=[xen,random,faa] --all-brackets").count("Champion:") == 16


def test_odd_names_stay_text(dasolus, tmp_path, monkeypatch):
    names = ["[/bold]", "[red]x[/red] :smile:", "\x1b[2J\nFinal", "{0} %s", "Súr-Rák 龍"]
    players = [{"agent": "random", "name": name} for name in names]
    (tmp_path / "odd.yaml").write_text(json.dumps({"players": players}))
    text = dasolus("league odd.yaml --out odd.json")
    assert "\x1b" not in text
    assert all(text.count(repr(name)[1:-1]) >= 2 for name in names)
    assert {player["name"] for player in json.loads((tmp_path / "odd.json").read_text())["players"]} == set(names)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", narrow := io.TextIOWrapper(io.BytesIO(), encoding="ascii"))
        dasolus("league odd.yaml")
    assert rb"S\xfar-R\xe1k" in narrow.buffer.getvalue()


def test_a_league_file_runs_code_only_with_consent(dasolus, tmp_path):
    (tmp_path / "code.yaml").write_text("players: [xen, 'command_bots:first']")
    assert "--trust-code" in dasolus("league code.yaml", status=2)
    assert "command_bots:first" in dasolus("league code.yaml --trust-code")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("solve series=match", "only for a single game"),
        ("solve tribe=death", "tribe"),
        ("solve --patrons gold", "HOST,GUEST"),
        ("solve patrons=false --patrons all", "no patrons"),
        ("solve --game das --against greedy", "'greedy' plays dubh_solus"),
        ("solve --against greedy", "too large"),
        ("solve --tolerance 0.01", "no tolerance"),
        ("solve --game dubh_solus scenario=small --patrons all", "is for Das"),
        ("solve scenario=small --against greedy --tolerance 0.01", "is for an equilibrium"),
        ("solve --game dubh_solus tribe=life", "tribe"),
        ("evaluate random", "name the game"),
        ("evaluate gredy", "Did you mean 'greedy'"),
        ("evaluate nash --games 3", "must be even"),
        ("evaluate nash -o seals", "KEY=VALUE"),
        ("evaluate missing_module:make --game das", "cannot import"),
        ("league missing.yaml", "no config file"),
        ("league tournament players=[xen]", "from 2 to"),
        ("agents --game chess", "unknown game"),
    ],
)
def test_a_mistake_is_one_plain_line(dasolus, command, message):
    (line,) = dasolus(command, status=2).splitlines()
    assert line.startswith("Error: ")
    assert message in line
