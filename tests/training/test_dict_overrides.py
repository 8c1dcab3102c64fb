"""Overrides as a dict follow the rules of `KEY=VALUE`, and keep their values."""

from pathlib import Path

import numpy as np
import pytest
from training_helpers import TINY

from dasolus.envs import InputError
from dasolus.evaluation import run_league
from dasolus.training import PPO, Callback, Schedule, load_config, sweep, train


class Own(PPO):
    pass


def bonus(_, actions, __):
    return actions * 0.0


@pytest.mark.parametrize(
    ("given", "typed"),
    [
        ({"total_steps": 1e5, "Learner.Num-Envs": np.int64(64)}, ["total_steps=1e5", "learner.num_envs=64"]),
        ({"ppo": {"clip": np.float32(0.5), "entropy": {"end": 0}}}, ["ppo.clip=0.5", "ppo.entropy.end=0"]),
        ({"ppo": {}, "ppo.normalise_advantages": np.False_}, ["ppo={}", "ppo.normalise_advantages=no"]),
        ({"opponents": ("xen", "self"), "opponents.past": 2}, ["opponents={xen: 1, self: 1, past: 2}"]),
        ({"game_options.seals": np.array([1, 0])}, ["game_options.seals=[1, 0]"]),
        ({"start_from": Path("runs/a.b"), "seed": 2**64 - 1}, ["start_from=runs/a.b", f"seed={2**64 - 1}"]),
        ({"learner.learning_rate": Schedule(start=1, end=0)}, ["learner.learning_rate={start: 1, end: 0}"]),
        (
            {"algorithm": Own, "callbacks": Callback},
            [f"algorithm={__name__}:Own", f"callbacks={Callback.__module__}:Callback"],
        ),
        ({"seats.host.reward_bonus": bonus}, [f"seats.host.reward_bonus={__name__}:bonus"]),
    ],
)
def test_a_dict_gives_what_the_strings_give(given, typed):
    assert load_config("das", given).as_yaml() == load_config("das", typed).as_yaml()


def test_text_stays_text_and_the_callers_values_stay_as_they_were():
    options = {"a": "1e3", "b": "null", "c": "x: y", "d": "", "e": Path("a/b"), "f": (np.int8(1), 0.1 + 0.2)}
    given, config = {"network.options": dict(options)}, "das"
    stored = load_config(config, given).as_stored()["network"]["options"]
    assert stored == options | {"e": "a/b", "f": [1, 0.1 + 0.2]} and given == {"network.options": options}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"ppo.gamma": 0.9}, "ppo.gamma is now learner.gamma"),
        ({"ppo": {"gamma": 0.9}}, "ppo.gamma is now learner.gamma"),
        ({"rnad": {"eta": 0.1}}, "rnad.eta cannot act"),
        ({"ppo.clp": 0.1}, "Did you mean 'clip'"),
        ({"total_steps": 1.5}, "must be a whole number"),
        ({"ppo.clip=0.1": None}, "the key of an override must be a name"),
        ({3: 1}, "the key of an override must be a name"),
    ],
)
def test_a_mistake_is_refused(given, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train("das", given, tmp_path)


def test_a_value_that_holds_itself_is_refused():
    circle = {}
    circle |= {"a": circle, "b": circle}
    with pytest.raises(InputError, match="levels deep"):
        load_config("das", {"network.options": circle})


def test_giving_an_import_path_is_consent_to_that_one(write):
    path = write("extends: das\nopponents: [mine:make]")
    assert load_config(path, {"evaluation.against": ["mine:make"]})
    with pytest.raises(InputError, match="trust_code=True"):
        load_config(path, {"evaluation.against": ["mine:make_other"]})


def test_sweeps_and_leagues_take_a_dict(write, tmp_path):
    path = write(load_config("das", [*TINY, "evaluation={against: [], exploitability: false}"]).as_yaml())
    [outcome] = sweep(path, {"total_steps": np.int64(256)}, tmp_path / "sweep", seeds=[0]).outcomes
    assert outcome.error is None and load_config(outcome.run / "config.yaml").total_steps == 256
    with pytest.raises(InputError, match="sets each run's seed"):
        sweep(path, {"seed": 1}, tmp_path / "other")
    given = {"players": ("xen", "faa"), "seed": np.int64(3)}
    assert run_league("tournament", given) == run_league("tournament", ["players=[xen, faa]", "seed=3"])
