"""Each setting, option and index of an env acts or is refused."""

import threading
from fractions import Fraction

import gymnasium
import matplotlib
import numpy as np
import pytest

from dasolus.adapters.sb3 import BothSeatsVecEnv, NativeVecEnv
from dasolus.envs import InputError, das_v0, dubh_solus_v0
from dasolus.training import Callback, train

DAS, DUBH_SOLUS = "dasolus/Das-v0", "dasolus/DubhSolus-v0"
FIRE, WATER = [5, 0, 0, 0], [0, 5, 0, 0]


def hands(observations):
    return dubh_solus_v0.OBSERVATION.read(observations, "hand").tolist()


def test_each_game_takes_its_own_options_once():
    aec = dubh_solus_v0.env()
    aec.reset(seed=1)
    while aec.agent_selection == "player_0":
        aec.step(aec.last()[0]["action_mask"].argmax())
    options = [{"hands": [FIRE] * 2}, {"hands": [WATER] * 2}, {}, {"state": aec.clone_state()}]
    env, plain = (NativeVecEnv("dubh_solus", 4, seed=0, observation="raw") for _ in range(2))
    env.set_options(options)
    seen = env.reset()
    assert hands(seen[:2]) == [FIRE, WATER] and hands(seen[2]) == hands(plain.reset()[2])
    assert np.array_equal(seen[3], aec.observe("player_1")["observation"])
    assert hands(env.reset()[:2]) != [FIRE, WATER]


def test_one_dict_serves_all_games_or_holds_a_value_for_each():
    env = NativeVecEnv("dubh_solus", 2, observation="raw")
    for given, expected in (([FIRE] * 2, [FIRE, FIRE]), ([[FIRE] * 2, [WATER] * 2], [FIRE, WATER])):
        env.set_options({"hands": given})
        assert hands(env.reset()) == expected


def test_each_game_takes_its_own_rolls():
    rolls = [["blood", "gold"], ["gold", "life"]]
    one_by_one, together = das_v0.batch(2), das_v0.batch(2)
    one_by_one.reset(options=[{"rolls": each} for each in rolls])
    together.reset(rolls=rolls)
    assert np.array_equal(one_by_one.state(), together.state())
    with pytest.raises(InputError, match="inside them"):
        together.reset(rolls=rolls, options=[{}, {}])


@pytest.mark.parametrize(
    ("options", "message"),
    [([{}], "for each of the 2 games"), ([{}, "hands"], "must be a dict"), ([{}, {"hands": [FIRE]}], "hands must be")],
)
def test_bad_options_are_refused_and_change_no_game(options, message):
    env = NativeVecEnv("dubh_solus", 2, seed=0, render_mode="ansi")
    env.reset()
    before = env.env_method("render")
    env.set_options(options)
    with pytest.raises(InputError, match=message):
        env.reset()
    assert env.env_method("render") == before


@pytest.mark.parametrize(
    "make", [dubh_solus_v0.env, dubh_solus_v0.parallel_env, lambda: gymnasium.make(DUBH_SOLUS).unwrapped]
)
def test_a_reset_option_that_cannot_act_is_named(make):
    env, source = make(), dubh_solus_v0.env()
    source.reset()
    with pytest.raises(InputError, match=r"reset option 'hand'. Did you mean 'hands'"):
        env.reset(options={"hand": [FIRE] * 2})
    with pytest.raises(InputError, match="not both"):
        env.reset(options={"hands": [FIRE] * 2, "state": source.clone_state()})


@pytest.mark.parametrize(
    "make",
    [
        lambda **settings: gymnasium.make_vec(DAS, 3, autoreset_mode="same_step", **settings),
        lambda **settings: NativeVecEnv("das", 3, **settings),
    ],
    ids=["gymnasium", "sb3"],
)
def test_human_mode_shows_the_first_game_as_a_single_env_would(make, capsys):
    matplotlib.use("agg")  # As without a display.
    settings = {"render_mode": "human", "patrons": False, "seat": 0, "opponent": lambda view: 7}
    single, envs = gymnasium.make(DAS, **settings), make(**settings)
    single.reset(), single.step(3), single.reset()
    expected = capsys.readouterr().out
    envs.reset(), envs.step(np.array([3, 4, 5]))
    assert capsys.readouterr().out == expected and "after" in expected


def test_the_render_mode_can_be_changed_or_given_for_one_call():
    single, envs, sb3 = gymnasium.make(DAS).unwrapped, gymnasium.make_vec(DAS, 2), BothSeatsVecEnv("das", 1)
    single.reset(), envs.reset(), sb3.reset()
    single.render_mode = "svg"
    envs.set_attr("render_mode", "svg")
    assert all(picture.startswith("<svg") for picture in (single.render(), *envs.call("render"), sb3.render("svg")))
    assert sb3.render_mode is None and [image.shape for image in sb3.get_images()] == [(672, 960, 3)] * 2
    with pytest.raises(InputError, match="same for all games"):
        sb3.set_attr("render_mode", "ansi", indices=1)
    with pytest.raises(InputError, match="unknown render mode"):
        sb3.render("film")


def test_attributes_are_as_in_gymnasiums_own_vector_env():
    def answers(envs):
        envs.reset(seed=[1, 2])
        envs.set_attr("label", "both")
        found = [envs.get_attr("label")]
        envs.set_attr("label", ["first", "second"])
        envs.set_attr("double", lambda number: 2 * number)
        found += [envs.get_attr(name) for name in ("label", "render_mode", "action_space", "observation_space")]
        with pytest.raises(AttributeError):
            envs.get_attr("missing")
        with pytest.raises(ValueError, match="3"):
            envs.set_attr("label", [1, 2, 3])
        return [*found, envs.call("double", 4), envs.call("render"), np.array(envs.get_attr("action_masks")).tolist()]

    native, plain = (gymnasium.make_vec(DAS, 2, mode, render_mode="ansi") for mode in (None, "sync"))
    assert answers(native) == answers(plain)


def test_sb3s_indices_choose_games():
    env = NativeVecEnv("dubh_solus", 3, seed=0, render_mode="ansi")
    env.reset()
    env.set_attr("label", "all")
    env.set_attr("label", "last", indices=-1)
    assert env.get_attr("label") == ["all", "all", "last"] and env.get_attr("label", np.int64(2)) == ["last"]
    assert env.env_method("render", indices=[2, 1]) == env.env_method("render")[:0:-1]
    assert np.array_equal(env.get_attr("action_masks", 1)[0](), env.action_masks()[1])
    for call in (env.get_attr, env.env_method, env.env_is_wrapped):
        with pytest.raises(InputError, match="indices must be from 0 to 2"):
            call("action_masks", indices=[3])
    with pytest.raises(InputError, match="all games"):
        env.env_method("set_opponent", "random", indices=[0, 0, 0])


@pytest.mark.parametrize("name", ["opponent", "seat", "illegal", "observation", "render_view", "patrons"])
def test_setting_a_keyword_afterwards_is_refused(name):
    for env in (NativeVecEnv("das", 2), gymnasium.make_vec(DAS, 2)):
        with pytest.raises(InputError, match=f"setting {name} would change nothing"):
            env.set_attr(name, 0)


@pytest.mark.parametrize(
    ("version", "mode", "warnings"),
    [("1.2.2", "same_step", 1), ("1.3.0", "same_step", 1), ("1.2.2", "next_step", 0), ("1.10.0", "same_step", 0)],
)
def test_same_step_warns_where_gymnasium_miscounts_episodes(version, mode, warnings, monkeypatch, recwarn):
    monkeypatch.setattr(gymnasium, "__version__", version)
    gymnasium.make_vec(DAS, 2, autoreset_mode=mode)
    assert ["RecordEpisodeStatistics" in str(each.message) for each in recwarn] == [True] * warnings


class Locked:
    def __init__(self):
        self.lock = threading.Lock()

    def act(self, view):
        with self.lock:
            return int(view["action_mask"].argmax())


class LockedWithMemory(Locked):
    def reset(self, seed):
        pass


def test_an_opponent_that_cannot_be_copied_plays_wherever_it_needs_no_copy():
    single = gymnasium.make(DAS, opponent=LockedWithMemory(), patrons=False)
    envs = gymnasium.make_vec(DAS, 2, opponent={Locked(): 1, LockedWithMemory(): 0}, patrons=False)
    single.reset(), envs.reset(seed=[1, 2])
    assert single.step(0)[1:3] == (0, True) and envs.step(np.zeros(2, int))[2].all()


def test_an_opponent_that_needs_a_copy_and_cannot_give_one_is_refused_at_once(dasolus):
    env, message = NativeVecEnv("das", 2, patrons=False), "LockedWithMemory' has reset.*cannot be copied.*lock"
    with pytest.raises(InputError, match=message):
        env.set_opponent(LockedWithMemory())
    env.reset()
    assert env.step(np.zeros(2, int))[2].all()
    status, _, errors = dasolus("train", "das", f"opponents={__name__}:LockedWithMemory")
    assert status == 2 and "__deepcopy__" in errors and "Traceback" not in errors


def test_a_run_that_refuses_such_an_opponent_keeps_its_own(tmp_path):
    class Changing(Callback):
        def on_update(self, run, metrics):
            with pytest.raises(InputError, match="cannot be copied"):
                run.set_opponents(f"{__name__}:LockedWithMemory")
            seen.append(run.opponents)

    seen = []
    train("das", ["total_steps=1", "learner.num_envs=4", "opponents=xen"], tmp_path / "run", callbacks=Changing())
    assert seen == [{"xen": 1}]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", [2.0**1022, 5e-324, 10**300, Fraction(1, 3), np.float32(2.0**126)], ids=type)
def test_only_the_ratio_of_a_pools_weights_counts(scale):
    def tiles(scale):
        pool = [(lambda view: 0, 3 * scale), (lambda view: 9, 2 * scale)]
        env = NativeVecEnv("das", 50, seed=0, opponent=pool, patrons=False, observation="raw")
        env.reset()
        return np.array([info["terminal_observation"] for info in env.step(np.zeros(50, int))[-1]])

    assert np.array_equal(tiles(scale), tiles(1))


@pytest.mark.parametrize("weight", [np.inf, np.nan, "1"], ids=["inf", "nan", "text"])
def test_a_weight_that_is_no_finite_number_is_refused(weight):
    with pytest.raises(InputError, match="finite weights"):
        NativeVecEnv("das", 2, opponent={"random": weight})


def test_an_option_that_is_given_twice_is_refused():
    with pytest.raises(InputError, match="tribe is given both directly and in game_options"):
        gymnasium.make(DAS, tribe="life", game_options={"tribe": "blood"})
