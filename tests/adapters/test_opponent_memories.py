"""In every form of env, an opponent remembers its own game and no other."""

import copy
import threading
from functools import partial
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from stable_baselines3.common.vec_env import DummyVecEnv

from dasolus.adapters.sb3 import NativeVecEnv
from dasolus.agents import AgentError, load
from dasolus.envs import InputError, das_v0
from dasolus.training import train

DAS = "dasolus.envs:dasolus/Das-v0"
MATCH = {"series": "match", "patrons": False, "observation": "raw"}


def counted_action(view, decisions):
    """Fails unless the memory has one decision for each game of this match. Matches then differ in length."""
    assert das_v0.SERIES_OBSERVATION.read(view["observation"], "games_played") == decisions
    return 17 * decisions


class Resetting:
    def __init__(self):
        self.games = 0

    def reset(self, seed):
        self.decisions, self.games = 0, self.games + 1

    def act(self, view):
        self.decisions += 1
        return counted_action(view, self.decisions - 1)


class Carrying:
    def initial_state(self):
        return np.zeros(1, int)

    def act(self, view, state):
        return counted_action(view, int(state[0])), state + 1


KEPT = Resetting()


def kept():
    return KEPT


def singles(kind, opponent):
    return kind([partial(gymnasium.make, DAS, opponent=opponent, **MATCH)] * 3)


def changed_later(opponent):
    envs = gymnasium.make_vec(DAS, 3, "sync", **MATCH)
    envs.call("set_opponent", opponent)
    return envs


FORMS = {
    "native": lambda opponent: gymnasium.make_vec(DAS, 3, opponent=opponent, **MATCH),
    "sync": lambda opponent: gymnasium.make_vec(DAS, 3, "sync", opponent=opponent, **MATCH),
    "async": lambda opponent: gymnasium.make_vec(DAS, 3, "async", opponent=opponent, **MATCH),
    "one_by_one": partial(singles, gymnasium.vector.SyncVectorEnv),
    "set_opponent": changed_later,
    "sb3_native": lambda opponent: NativeVecEnv("das", 3, opponent=opponent, **MATCH),
    "sb3_dummy": partial(singles, DummyVecEnv),
}
OPPONENTS = {
    "reset": Resetting,
    "loaded": lambda: load(Resetting(), "das"),
    "kept_by_factory": lambda: f"{__name__}:kept",
    "state": Carrying,
}


def finished_games(envs, steps=20):
    random = np.random.default_rng(0)
    return sum(envs.step(random.integers(120, size=3))[2].sum() for _ in range(steps))


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("opponent", OPPONENTS)
def test_each_game_has_a_memory_of_its_own(form, opponent):
    envs = FORMS[form](OPPONENTS[opponent]())
    try:
        envs.reset()
        assert finished_games(envs) >= 12
    finally:
        envs.close()


def test_a_copy_of_a_running_vector_env_keeps_the_memories_apart():
    envs = FORMS["sync"](Resetting())
    envs.reset(seed=0)
    finished_games(envs, 1)
    twin = copy.deepcopy(envs)
    twin.reset(options={"reset_mask": np.array([False, True, False])})
    assert finished_games(twin) >= 12 and finished_games(envs) >= 12


def test_a_recurrent_network_that_envs_share_plays_as_one_for_each(tmp_path):
    tiny = ["total_steps=1", "learner.num_envs=4", "network.gru_size=8", "game_options.series=match"]
    run = train("das", tiny, tmp_path / "run")

    def trace(opponents):
        makers = [partial(gymnasium.make, DAS, opponent=each, **MATCH) for each in opponents]
        envs = gymnasium.vector.SyncVectorEnv(makers)
        envs.reset(seed=0)
        return [envs.step([3, 50, 99])[0].tolist() for _ in range(10)]

    assert trace([load(run, argmax=True)] * 3) == trace([load(run, argmax=True) for _ in range(3)])


def test_envs_that_take_turns_play_with_the_object_itself():
    opponent = Resetting()
    opponent.lock = threading.Lock()
    for env in [gymnasium.make(DAS, opponent=opponent, **MATCH) for _ in range(2)] * 2:
        env.reset()
        while not env.step(0)[2]:
            pass
    assert opponent.games == 4


@pytest.mark.parametrize("form", ["native", "sync"])
def test_an_opponent_whose_memory_cannot_be_copied_is_refused(form):
    locked, seen = Resetting(), []
    locked.lock = threading.Lock()
    closure = SimpleNamespace(reset=lambda seed: seen.clear(), act=lambda view: len(seen))
    for opponent, remedy in ((locked, "__deepcopy__"), (closure, "Make reset.. a method")):
        envs = gymnasium.make_vec(DAS, 3, "sync" if form == "sync" else None, **MATCH)
        with pytest.raises(InputError, match=remedy):
            envs.call("set_opponent", opponent)
            envs.reset()


def test_an_opponents_error_keeps_its_cause():
    with pytest.raises(AgentError) as caught:
        gymnasium.make(DAS, opponent=lambda view: 1 / 0, seat=1, patrons=False).reset(seed=0)
    assert isinstance(caught.value.__cause__.__cause__, ZeroDivisionError)


def test_an_env_that_is_closed_in_mid_game_leaves_the_object_itself_to_the_next():
    opponent = Resetting()
    envs = [gymnasium.make(DAS, opponent=opponent, **MATCH) for _ in range(2)]
    for env in envs:
        env.reset(seed=0)
        env.close()
    assert opponent.games == 2
