"""The options of small games, through Gymnasium, Stable-Baselines3 and OpenSpiel."""

import json
import pickle

import gymnasium
import numpy as np
import pyspiel
import pytest

from dasolus.adapters.openspiel import resampler
from dasolus.adapters.sb3 import BothSeatsVecEnv, NativeVecEnv
from dasolus.envs import InputError, dubh_solus_v0

ENV, GAME = "dasolus/DubhSolus-v0", "dasolus_dubh_solus"
ASK, FIRE_2, NO, PASS = 252, 253, 272, 274
TALKING = {
    "setup": {"bright": {"farmer": [24]}, "dark": {"farmer": [40]}},
    "deal": [[1, 1, 2, 1], [2, 1, 1, 1]],
    "turn_limit": 1,
    "stops": [1, 0],
    "questions": [["fire", 2]],
    "lie_cost": 0.1,
}
# With two earth cards Bright takes Dark's only piece, on the star, and wins before Dark has a turn.
SUDDEN = TALKING | {"setup": {"bright": {"farmer": [23]}, "dark": {"farmer": [10]}}, "stops": 0}


def options_of(**options):
    return dubh_solus_v0.env(**options).game.options


def test_the_learner_is_offered_the_listed_questions_and_paid_for_lies():
    env = gymnasium.make(ENV, opponent="greedy+always_false", seat="bright", **TALKING)
    _, info = env.reset(seed=0)
    assert np.flatnonzero(info["action_mask"][ASK:]).tolist() == [FIRE_2 - ASK]
    steps = [env.step(action) for action in (FIRE_2, FIRE_2, 2 * 49 + 24, 196 + 25)]
    lost = env.unwrapped.replay().outcome[0]
    assert [step[1:3] for step in steps] == [(0, False)] * 3 + [(pytest.approx(lost + 0.2), True)]


def test_both_seats_are_paid_what_the_other_pays():
    envs = BothSeatsVecEnv("dubh_solus", 1, seed=0, **TALKING)
    envs.set_options({"hands": [[2, 1, 1, 1]] * 2})
    envs.reset()
    for action in (FIRE_2, NO, 2 * 49 + 24, 196 + 25, 2 * 49 + 29, 196 + 28):
        _, rewards, done, infos = envs.step(np.full(2, action))
    assert rewards == pytest.approx([0.1, -0.1]) and done.all() and not any(info["forfeit"] for info in infos)


def test_a_game_lost_before_the_first_decision_is_paid_in_one_step():
    env = gymnasium.make(ENV, opponent="greedy", seat="dark", **SUDDEN)
    _, info = env.reset(seed=0, options={"hands": [[1, 1, 2, 1]] * 2})
    assert np.flatnonzero(info["action_mask"]).tolist() == [PASS]
    _, reward, terminated, _, info = env.step(PASS)
    assert (reward, terminated, info["forfeit"], len(env.unwrapped.replay())) == (-1, True, False, 2)
    env.reset(seed=0, options={"hands": [[1, 1, 2, 1]] * 2})
    _, info = env.reset(seed=0, options={"hands": [[2, 1, 1, 1]] * 2})
    assert env.step(info["action_mask"].argmax())[1:3] == (0, False)


@pytest.mark.filterwarnings("ignore:Under autoreset_mode")
@pytest.mark.parametrize("form", ["next_step", "same_step", "disabled", "sb3"])
def test_vector_envs_pay_such_games_as_single_envs_do(form):
    settings, expected, found = {"opponent": "greedy", "seat": "dark", **SUDDEN}, [], [[], [], []]
    for seed in range(3):
        single = gymnasium.make(ENV, **settings).unwrapped
        expected.append([])
        for episode in range(6):
            single.reset(seed=None if episode else seed)
            while not (step := single.step(single.action_masks().argmax()))[2]:
                pass
            expected[-1].append(step[1])
    if form == "sb3":
        (envs := NativeVecEnv("dubh_solus", 3, seed=0, **settings)).reset()
    else:
        (envs := gymnasium.make_vec(ENV, 3, autoreset_mode=form, **settings)).reset(seed=0)
    for _ in range(18):
        _, rewards, done, *_ = envs.step(envs.action_masks().argmax(axis=1))
        assert not rewards[~done].any()
        for game in np.flatnonzero(done):
            found[game].append(rewards[game])
        if form == "disabled":
            envs.reset(options={"reset_mask": done})
    assert [own[:6] for own in found] == expected and len(np.unique(expected)) > 1


@pytest.mark.parametrize(
    ("parameters", "options"),
    [
        *((f"scenario={name}", {"scenario": name}) for name in ("small", "medium", "large")),
        (
            "scenario=small,dark_stops=2,lie_cost=0.25",
            {"scenario": "small", "stops": [np.max(options_of(scenario="small").stops), 2], "lie_cost": 0.25},
        ),
        ("scenario=small,turn_limit=60,stops=3,questions_per_stop=2,deal=deck,questions=null,setup=null", {}),
        (
            "setup=spirit:11+farmer:47:47+farmer:0;sailor:3,questions=fire:2+air:5,bright_stops=0",
            {
                "setup": {"bright": {"spirit": [11], "farmer": [0, 47, 47]}, "dark": {"sailor": [3]}},
                "questions": [["fire", 2], ["air", 5]],
                "stops": [0, 3],
            },
        ),
        ("questions=[]", {"questions": []}),
    ],
)
def test_openspiels_parameters_reach_every_option_and_survive_saving(parameters, options):
    game = pyspiel.load_game(f"{GAME}({parameters})")
    saved = pyspiel.serialize_game_and_state(game, game.new_initial_state())
    copies = (
        pyspiel.load_game(str(game)),
        pickle.loads(pickle.dumps(game)),
        pyspiel.deserialize_game_and_state(saved)[0],
    )
    assert [each.rules.options for each in (game, *copies)] == [options_of(**options)] * 4


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"scenario": "tiny"}, "scenario"),
        ({"setup": "spirit:11"}, "must look like spirit:11"),
        ({"setup": "spirit:11;spirit"}, "must look like spirit:11"),
        ({"setup": "spirit:11+;king:3"}, "kind"),
        ({"setup": "spirit:11;spirit:49"}, "triangle"),
        ({"questions": "fire"}, "questions"),
        ({"questions": "fire:2;air:1"}, "questions"),
        ({"deal": "even;even;even"}, "deal"),
        ({"dark_stops": 11}, "stops"),
        ({"lie_cost": -1.0}, "lie_cost"),
    ],
)
def test_bad_parameters_are_refused(parameters, message):
    with pytest.raises(InputError, match=message):
        pyspiel.load_game(GAME, parameters)


def test_openspiels_bounds_are_reached_and_its_checks_pass():
    as_json = {name: json.dumps(TALKING[name]) for name in ("setup", "deal", "questions")}
    game = pyspiel.load_game(GAME, as_json | {"turn_limit": 1, "bright_stops": 1, "dark_stops": 0, "lie_cost": 0.1})
    assert game.rules.options == options_of(**TALKING)
    pyspiel.random_sim_test(game, num_sims=5, serialize=True, verbose=False)
    state, bright, dark = game.new_initial_state(), [1, 1, 2, 1], [2, 1, 1, 1]
    for action in (*map(dubh_solus_v0.HANDS.tolist().index, (bright, dark)), FIRE_2, NO, FIRE_2, NO, 2 * 49 + 24):
        state.apply_action(action)
    assert {resampler(seed)(state, 0).history()[1] for seed in range(9)} == set(
        game.new_initial_state().legal_actions()
    )
    for action in (196 + 9, 2 * 49 + 29, 196 + 28):
        state.apply_action(action)
    assert state.returns() == [game.max_utility(), game.min_utility()] == pytest.approx([1.2, -1.2])
    assert len(state.history()) - 2 == game.max_game_length()
