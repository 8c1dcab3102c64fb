"""Wrappers that end an AEC game before the rules do."""

import pytest
from env_helpers import PLAYERS
from pettingzoo.utils import BaseWrapper, TerminateIllegalWrapper

from dasolus.envs import InputError, dubh_solus_v0


class CutShort(BaseWrapper):
    """After three steps."""

    def __init__(self, env, flags, players):
        super().__init__(env)
        self._flags, self._players, self._steps = flags, players, 0

    def step(self, action):
        super().step(action)
        self._steps += 1
        if self._steps == 3:
            getattr(self.unwrapped, self._flags).update(dict.fromkeys(self._players, True))


def last_steps(env, choose):
    found = []
    for agent in env.agent_iter(50):
        view, reward, terminated, truncated, _ = env.last()
        if terminated or truncated:
            found.append((agent, reward))
        env.step(None if terminated or truncated else choose(view["action_mask"]))
    return sorted(found)


@pytest.mark.parametrize("flags", ["truncations", "terminations"])
@pytest.mark.parametrize("players", [PLAYERS, PLAYERS[:1], PLAYERS[1:]], ids=["both", "first", "second"])
def test_each_player_takes_one_last_step_and_the_env_can_be_reset(flags, players):
    env = CutShort(dubh_solus_v0.env(illegal="raise"), flags, players)
    env.reset(seed=0)
    assert last_steps(env, lambda mask: mask.argmax()) == [(player, 0) for player in PLAYERS]
    assert env.agents == [] and not env.unwrapped.clone_state().over
    env.reset()
    assert env.last()[2:4] == (False, False)


def test_a_truncated_player_cannot_move():
    env = dubh_solus_v0.env()
    env.reset(seed=0)
    env.truncations["player_0"] = True
    with pytest.raises(InputError, match="must step with None"):
        env.step(env.last()[0]["action_mask"].argmax())


def test_pettingzoos_wrapper_for_illegal_moves_works():
    env = TerminateIllegalWrapper(dubh_solus_v0.env(), illegal_reward=-2)
    env.reset(seed=0)
    assert last_steps(env, lambda mask: mask.argmin()) == [("player_0", -2), ("player_1", 0)]
