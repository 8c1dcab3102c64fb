"""The soak, in small. Its games run here without bounds checks, for which every kernel would be compiled again."""

import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numba
import pytest

from dasolus.envs import Batch, InputError

ROOT = Path(__file__).parents[2]


@pytest.fixture
def soak(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return import_module("benchmarks.soak")


def test_deliberate_overruns_raise_just_when_the_bounds_checks_are_on(soak):
    assert len(soak.unnoticed_overruns()) == (0 if numba.config.BOUNDSCHECK else 3)
    program = "from benchmarks.soak import unnoticed_overruns; print(unnoticed_overruns())"
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, env=checked, text=True).endswith("[]\n")


def test_the_mixes_vary_every_option_and_a_few_play_soundly(soak):
    assert {*soak.MIXES[0], "turn_limit"} == set(soak.dubh_solus_v0.env().game.all_option_values())
    run = soak.Soak(0)
    for options in soak.MIXES[::143]:
        run.play_mix(options, 40, 70)
    assert run.counts["games"] == 3 * (40 + 2 * soak.FEW) and run.counts["positions checked"] > 200


@pytest.mark.parametrize(
    ("field", "value", "complaint"), [("lost", 1, "its setup has"), ("possible", 1, "possible hands")]
)
def test_a_corrupted_game_is_caught(soak, field, value, complaint, monkeypatch):
    step = Batch.step

    def corrupting_step(games, *arguments):
        games._records[field] = value
        return step(games, *arguments)

    monkeypatch.setattr(Batch, "step", corrupting_step)
    with pytest.raises(InputError, match=complaint):
        soak.Soak(0).play({"turn_limit": 20}, 8)
