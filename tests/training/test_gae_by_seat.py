"""The public GAE helper, and the one-file PPO that uses it."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from dasolus.core.concurrency import torch_threads
from dasolus.envs import InputError, das_v0
from dasolus.training import gae_by_seat

EXAMPLE = Path(__file__).parents[2] / "examples" / "ppo_self_play.py"


def made_up(steps=12, games=9):
    rng = np.random.default_rng(0)
    return {
        "players": rng.integers(2, size=(steps, games)),
        "values": rng.normal(size=(steps, games)),
        "rewards": rng.normal(size=(steps, games, 2)),
        "dones": rng.random((steps, games)) < 0.2,
    }


def plain_advantage(time, game, players, values, rewards, dones, gamma, gae_lambda, last_values):
    """By the definition, forwards from one decision. None if nothing follows it."""
    seat, reward = players[time, game], 0.0
    for now in range(time, len(players)):
        reward += rewards[now, game, seat]
        if dones[now, game]:
            return reward - values[time, game]
        if now + 1 < len(players) and players[now + 1, game] == seat:
            later = plain_advantage(now + 1, game, players, values, rewards, dones, gamma, gae_lambda, last_values)
            return reward + gamma * values[now + 1, game] - values[time, game] + gamma * gae_lambda * (later or 0)
    return None if last_values is None else reward + gamma * last_values[game, seat] - values[time, game]


@pytest.mark.parametrize("last_values", [None, np.linspace(-1, 1, 18).reshape(9, 2)])
@pytest.mark.parametrize(("gamma", "gae_lambda"), [(1, 1), (0.9, 0.7), (0.5, 0)])
def test_it_agrees_with_the_definition(gamma, gae_lambda, last_values):
    given = made_up() | {"gamma": gamma, "gae_lambda": gae_lambda, "last_values": last_values}
    advantages, returns, usable = gae_by_seat(**given)
    expected = np.array([[plain_advantage(time, game, **given) for game in range(9)] for time in range(12)], float)
    assert np.array_equal(usable, ~np.isnan(expected)) and usable.all() == (last_values is not None)
    assert advantages == pytest.approx(np.nan_to_num(expected), abs=1e-5)
    assert returns == pytest.approx(advantages + given["values"], abs=1e-5)


def test_the_seat_that_waits_is_paid_in_lists_straight_from_a_batch():
    games = das_v0.batch(50, patrons=False)
    steps = [games.reset(), *(games.step(np.arange(50) * factor) for factor in (1, 2, 1))]
    before, after = steps[:-1], steps[1:]
    players, rewards, dones = [s.player for s in before], [s.rewards for s in after], [s.done for s in after]
    _, returns, usable = gae_by_seat(players, np.zeros((3, 50)), rewards, dones)
    assert rewards[1].any() and np.array_equal(returns[:2].T, rewards[1])
    assert usable[:2].all() and not usable[2].any()


@pytest.mark.parametrize("stack", [lambda tensor: tensor, list])
def test_tensors_give_tensors(stack):
    given = made_up()
    tensors = {name: stack(torch.tensor(each, dtype=torch.float32, requires_grad=True)) for name, each in given.items()}
    for result, expected in zip(gae_by_seat(**tensors), gae_by_seat(**given), strict=True):
        assert torch.equal(result, torch.from_numpy(expected)) and not result.requires_grad


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"players": np.zeros(12, int)}, r"players must have the shape \(steps, games\)"),
        ({"players": np.full((12, 9), 2)}, "players must hold only 0 and 1, not 2"),
        ({"players": np.full((12, 9), "player_0")}, "players must be numbers"),
        ({"values": np.zeros((12, 9, 1))}, r"values must be numbers in the shape \(12, 9\)"),
        ({"values": np.zeros((11, 9))}, "values must be numbers in the shape"),
        ({"values": [np.zeros(9)] * 11 + [np.zeros(8)]}, "values must be numbers in the shape"),
        ({"values": np.full((12, 9), np.nan)}, "values must be finite"),
        ({"rewards": np.zeros((12, 9))}, r"rewards must be numbers in the shape \(12, 9, 2\)"),
        ({"dones": np.zeros((9, 12), bool)}, "dones must be numbers in the shape"),
        ({"dones": np.full((12, 9), 0.5)}, "dones must hold only 0 and 1, not 0.5"),
        ({"last_values": np.zeros(9)}, r"last_values must be numbers in the shape \(9, 2\)"),
        ({"gamma": 1.5}, "gamma must be a number from 0 to 1"),
        ({"gae_lambda": None}, "gae_lambda must be a number from 0 to 1"),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        gae_by_seat(**made_up() | change)


# Uniform play has 0.5 and 0.93.
@pytest.mark.parametrize(
    ("game", "steps", "envs", "most"), [("das", 600_000, 1024, 0.35), ("dubh_solus", 100_000, 256, 0.5)]
)
def test_the_example_learns(game, steps, envs, most, monkeypatch, capsys):
    flags = [f"--game={game}", f"--total-timesteps={steps}", f"--num-envs={envs}", "--num-evaluations=1"]
    monkeypatch.setattr(sys, "argv", [EXAMPLE.name, *flags])
    with torch_threads(1):  # It restores the count, which the example sets.
        runpy.run_path(str(EXAMPLE), run_name="__main__")
    [printed] = re.findall(r"exploitability=(\S+)", capsys.readouterr().out)
    assert float(printed) < most
