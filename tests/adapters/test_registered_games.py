"""A user's registered game works in the Gymnasium and SB3 envs."""

import gymnasium
import numpy as np
import pytest
from stable_baselines3 import PPO

from dasolus.adapters.sb3 import BothSeatsVecEnv, NativeVecEnv
from dasolus.agents import load
from dasolus.envs import Das, register_game, rule
from dasolus.envs.das import rules


@rule
def lower_tile_wins(tile, other, tribe):
    return rules.beats(other, tile, tribe)


class Upturned(Das):
    name = "upturned"
    replaced_rules = {rules.beats: lower_tile_wins}  # noqa: RUF012


@pytest.fixture(autouse=True, scope="module")
def _registered():
    register_game(Upturned)


def test_every_form_of_env_plays_by_its_rule():
    layouts, settings = np.arange(0, 120, 8), {"patrons": False, "seat": 0, "opponent": lambda view: 50}

    def rewards(name, env_id):
        single, vector = gymnasium.make(env_id, **settings), gymnasium.make_vec(env_id, len(layouts), **settings)
        native, both = NativeVecEnv(name, len(layouts), 0, **settings), BothSeatsVecEnv(name, 15, 0, patrons=False)
        vector.reset(seed=0), native.reset(), both.reset()
        both.step(layouts.repeat(2))
        one_by_one = [single.reset(seed=0) and single.step(layout)[1] for layout in layouts]
        return np.array([one_by_one, vector.step(layouts)[1], native.step(layouts)[1], both.step([50] * 30)[1][::2]])

    plain = rewards("das", "dasolus/Das-v0")
    assert plain.any() and (plain == plain[0]).all()
    assert np.array_equal(rewards("upturned", "dasolus/Upturned-v0"), -plain)


def test_an_sb3_model_plays_it_when_it_is_named():
    model = PPO("MlpPolicy", NativeVecEnv("upturned", 2))
    assert type(load(model, "upturned").game) is Upturned
    env = NativeVecEnv("upturned", 2, seed=0, opponent=model, patrons=False)
    env.reset()
    assert env.step(np.zeros(2, int))[2].all()
