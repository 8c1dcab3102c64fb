"""Every form of env names a forfeit in its info, and explains the first in a warning."""

import gymnasium
import numpy as np
import pytest
from stable_baselines3.common.evaluation import evaluate_policy

from dasolus.adapters.sb3 import BothSeatsVecEnv, NativeVecEnv
from dasolus.envs import das_v0, dubh_solus_v0

DAS, WAIT, PLAYERS = "dasolus/Das-v0", 125, ("player_0", "player_1")


@pytest.fixture
def warns_once():
    """Every warning is recorded, so Python's own filter hides no repeat."""
    with pytest.warns(UserWarning) as caught:
        yield
    assert ["its mask did not offer" in str(each.message) for each in caught] == [True]


def flags(infos):
    return [infos[player]["forfeit"] for player in PLAYERS]


@pytest.mark.parametrize("module", [das_v0, dubh_solus_v0])
def test_aec(module, warns_once):
    env, offenders = module.env(), set()
    for legal_steps in range(4):
        env.reset(seed=0, options={"rolls": ["wild", "wild"]} if module is das_v0 else None)
        for _ in range(legal_steps):
            env.step(env.last()[0]["action_mask"].argmax())
        assert flags(env.infos) == [False, False]
        offenders.add(offender := env.agent_selection)
        env.step(env.last()[0]["action_mask"].argmin())
        for agent in env.agent_iter():
            assert env.last()[-1] == {"forfeit": agent == offender}
            env.step(None)
    assert offenders == set(PLAYERS)


def test_parallel(warns_once):
    env = das_v0.parallel_env(patrons=False)
    for actions in ([WAIT, 0], [0, WAIT], [WAIT, WAIT], [0, 1]):
        assert flags(env.reset()[1]) == [False, False]
        assert flags(env.step(dict(zip(PLAYERS, actions, strict=True)))[-1]) == [each == WAIT for each in actions]


def test_gymnasium(warns_once):
    env = gymnasium.make(DAS, patrons=False)
    for action in (WAIT, 0, WAIT):
        assert env.reset()[1]["forfeit"] is False
        assert env.step(action)[-1]["forfeit"] is (action == WAIT)


def test_a_vector_env_does_not_count_the_ignored_action_of_a_finished_game(warns_once):
    envs = gymnasium.make_vec(DAS, 2, patrons=False)
    envs.reset(seed=0)
    found = [envs.step(np.array(actions))[-1]["forfeit"].tolist() for actions in ([WAIT, 0], [WAIT, WAIT], [0, WAIT])]
    assert found == [[True, False], [False, False], [False, True]]


def test_under_same_step_it_is_in_the_final_info(warns_once):
    envs = gymnasium.make_vec(DAS, 2, patrons=False, autoreset_mode="same_step")
    envs.reset(seed=0)
    infos = envs.step(np.array([0, WAIT]))[-1]
    assert infos["final_info"]["forfeit"].tolist() == [False, True] and not infos["forfeit"].any()


def test_sb3s_evaluator_without_masks(warns_once):
    class Unmasked:
        def predict(self, observations, **_):
            return np.array([WAIT, 0]), None

    env, found = NativeVecEnv("das", 2, patrons=False), []
    evaluate_policy(Unmasked(), env, 6, callback=lambda names, _: found.append(names["info"]["forfeit"]))
    assert found == [True, False] * 3


def test_both_seats_blames_only_the_seat_that_acts(warns_once):
    env = BothSeatsVecEnv("das", 2, patrons=False)
    env.reset()
    for actions, offenders, paid in [
        ([WAIT, WAIT, 0, WAIT], [0], [-1, 1, 0, 0]),
        ([0, 0, 0, WAIT], [3], [0, 0, 1, -1]),
    ]:
        _, rewards, _, infos = env.step(np.array(actions))
        assert [row for row, info in enumerate(infos) if info["forfeit"]] == offenders and rewards.tolist() == paid


@pytest.mark.filterwarnings("error")
def test_legal_play_warns_of_nothing():
    envs = gymnasium.make_vec(DAS, 4)
    infos = envs.reset(seed=0)[1]
    for _ in range(10):
        infos = envs.step(infos["action_mask"].argmax(axis=1))[-1]
        assert not infos["forfeit"].any()
