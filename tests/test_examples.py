"""The examples that need nothing beyond the test environment."""

import json
import re
import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.parametrize(
    ("script", "arguments", "expected"),
    [
        ("gymnasium_loop", [], r"reward -1\.0\n\d+ games of random play"),
        ("own_agent", [], r"Score 0\.[56]\d+ .*, exploitability 0\.\d+"),
        ("behaviour_cloning", [], r"decisions, exploitability 0\.0\d+"),
        ("own_network", ["total_steps=1"], r"Exploitability 0\.[456]\d+, in runs"),
        (
            "own_action_network",
            ["total_steps=2e5", "workers=1", "learner.num_envs=128", "learner.minibatch_size=256"],
            r"Score against greedy 0\.[2-9]\d, in runs",
        ),
        ("sb3_masked_ppo", ["--steps=8000", "--games=4"], r"Against random: .*\nAgainst greedy: 0\."),
        ("sb3_self_play", ["--steps=4000", "--games=4"], r"Against random: .*\nAgainst greedy: 0\."),
    ],
)
def test_the_example_runs(script, arguments, expected, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [script, *arguments])
    runpy.run_path(str(EXAMPLES / f"{script}.py"), run_name="__main__")
    assert re.search(expected, capsys.readouterr().out)


def test_the_own_agent_works_by_import_path_from_its_folder(dasolus, monkeypatch):
    monkeypatch.chdir(EXAMPLES)
    report = json.loads(dasolus("evaluate", "own_agent:FiveOnPatron", "--game", "das", "--games", 10, "--json")[1])
    assert report["exploitability_note"] == "exact" and report["exploitability"] > 0.3


@pytest.mark.parametrize(("oracle", "iterations", "bound"), [("exact", 3, 0.2), ("ppo", 1, 0.85)])
def test_psro_lowers_the_exact_exploitability(oracle, iterations, bound, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["psro", f"--oracle={oracle}", f"--iterations={iterations}", "--steps=100000"])
    runpy.run_path(str(EXAMPLES / "psro.py"), run_name="__main__")
    curve = [float(value) for value in re.findall(r"exploitability (\S+)", capsys.readouterr().out)]
    assert len(curve) == iterations + 1 and curve == sorted(curve, reverse=True) and curve[0] > 0.9 > bound > curve[-1]
