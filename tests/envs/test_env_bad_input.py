"""Illegal actions, and errors that say what is allowed."""

import numpy as np
import pytest
import torch
from env_helpers import PLAYERS, both_games, illegal, legal, many_states, same

from dasolus.envs import IllegalActionError, InputError, das_v0, dubh_solus_v0


@both_games
def test_an_illegal_action_forfeits_in_every_phase(module, options):
    env = module.env(**options)
    for state in [state for state in many_states(module, options) if not state.over]:
        env.reset(options={"state": state})
        env.step(illegal(state.observe(state.player)))
        assert env.rewards == {PLAYERS[state.player]: -1, PLAYERS[1 - state.player]: 1}
        assert all(env.terminations.values()) and not any(env.truncations.values())
        assert "by forfeit" in env.clone_state().render()


def test_a_dubh_solus_forfeit_pays_the_whole_star():
    env = dubh_solus_v0.env(reward="points")
    env.reset(seed=0)
    env.step(274)
    assert env.rewards == {"player_0": -21, "player_1": 21}


@both_games
def test_raising_leaves_the_game_as_it_was(module, options):
    env = module.env(illegal="raise", **options)
    env.reset(seed=0)
    while not env.terminations["player_0"]:
        before = env.state(), env.last(), env.history(0)
        with pytest.raises(IllegalActionError, match=f"illegal for {env.agent_selection} now. Legal actions: "):
            env.step(illegal(env.last()[0]))
        assert same((env.state(), env.last(), env.history(0)), before)
        env.step(legal(env.last()[0])[-1])


@pytest.mark.parametrize(
    ("actions", "returns"), [((125, 0), [-1, 1]), ((0, 120), [1, -1]), ((125, 120), [-1, -1])], ids=str
)
def test_illegal_tiles_in_a_simultaneous_step(actions, returns):
    actions = dict(zip(PLAYERS, actions, strict=True))
    env = das_v0.parallel_env(patrons=False, series="final")
    env.reset(seed=0)
    _, rewards, terminations, _, _ = env.step(actions)
    assert (list(rewards.values()), all(terminations.values()), env.agents) == (returns, True, [])
    assert same(env.history(0)[-1].observation, env.observe("player_0")["observation"])
    assert das_v0.load_state(env.clone_state().to_json()).returns == returns

    env = das_v0.parallel_env(patrons=False, illegal="raise")
    env.reset(seed=0)
    before = env.state()
    with pytest.raises(IllegalActionError, match=f"{PLAYERS[returns.index(-1)]} now. Legal actions: 0-119"):
        env.step(actions)
    assert same(env.state(), before)
    assert len(env.history(0)) == 1


@both_games
@pytest.mark.parametrize("action", [-1, 275, 1.0, "0", None, True, [0], np.array([0, 1])], ids=repr)
def test_what_is_no_action_id_raises_and_does_not_forfeit(module, options, action):
    env, parallel = module.env(**options), module.parallel_env(**options)
    for each, given in ((env, action), (parallel, dict.fromkeys(PLAYERS, action))):
        each.reset(seed=0)
        with pytest.raises(InputError, match=f"whole number from 0 to {each.action_space('player_0').n - 1}"):
            each.step(given)
        assert not each.clone_state().over


@both_games
def test_steps_out_of_order_are_explained(module, options):
    env = module.parallel_env(**options)
    with pytest.raises(InputError, match=r"call reset\(\) first"):
        env.step({})
    views, _ = env.reset(seed=0)
    with pytest.raises(InputError, match="needs a dict with an action for player_"):
        env.step({})
    env.step({player: illegal(views[player]) for player in PLAYERS})
    with pytest.raises(InputError, match="game is over"):
        env.step({})


@pytest.mark.parametrize(
    ("module", "options", "allowed"),
    [
        (das_v0, {"tribe": "death"}, "'gold', 'tears', 'life' or 'blood'"),
        (das_v0, {"series": "set"}, "'game', 'match' or 'final'"),
        (das_v0, {"seals": (-1, 0)}, "from 0 to 10,000"),
        (das_v0, {"seals": 2}, "seals: must be a valid tuple"),
        (das_v0, {"patron": False}, "Did you mean 'patrons'"),
        (das_v0, {"reward": "margin"}, "'outcome' or 'points'"),
        (das_v0, {"illegal": "ignore"}, "Allowed: forfeit, raise"),
        (dubh_solus_v0, {"turn_limit": 0}, "from 1 to 10,000"),
        (dubh_solus_v0, {"turn_limit": True}, "must be a number"),
        (dubh_solus_v0, {"stops": 11}, "from 0 to 10"),
        (dubh_solus_v0, {"questions_per_stop": 1.5}, "from 1 to 10"),
        (dubh_solus_v0, {"glas": "maybe"}, "boolean"),
        (dubh_solus_v0, {"tribe": "gold"}, "Allowed: glas, turn_limit"),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_a_bad_option_says_what_is_allowed(module, options, allowed):
    for make in (module.env, module.parallel_env, lambda **given: module.batch(2, **given)):
        with pytest.raises(InputError, match=allowed):
            make(**options)


@pytest.mark.parametrize(
    ("module", "arguments", "allowed"),
    [
        (das_v0, {"options": {"rolls": ["gold", "silver"]}}, "Allowed: life, blood, gold, death, tears, wild"),
        (das_v0, {"options": {"rolls": [0, 1]}}, "Allowed: life"),
        (das_v0, {"options": {"rolls": "gold"}}, r"\[host, guest\]"),
        (das_v0, {"options": ["rolls"]}, "must be a dict"),
        (das_v0, {"seed": -1}, r"from 0 to 2\*\*64 - 1"),
        (dubh_solus_v0, {"seed": 1.5}, "whole number"),
        (dubh_solus_v0, {"options": {"hands": [[5, 0, 0, 0], [1, 1, 1, 1]]}}, r"sum to 5, not \[1, 1, 1, 1\]"),
        (dubh_solus_v0, {"options": {"hands": [[6, -1, 0, 0], [5, 0, 0, 0]]}}, "none negative"),
        (dubh_solus_v0, {"options": {"hands": [[5, 0, 0, 0], [5]]}}, "four whole counts"),
        (dubh_solus_v0, {"options": {"hands": [5, 0, 0, 0]}}, r"\[Bright's, Dark's\]"),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_a_bad_reset_says_what_is_allowed_and_changes_nothing(module, arguments, allowed):
    env, twin = module.env(), module.env()
    for each in (env, twin):
        each.reset(seed=0)
    with pytest.raises(InputError, match=allowed):
        env.reset(**arguments)
    assert same(env.state(), twin.state())
    for each in (env, twin):
        each.reset()
    assert env.clone_state().to_json() == twin.clone_state().to_json()


@pytest.mark.parametrize("name", ["Rolls", "SEED"])
def test_a_batch_refuses_a_reset_argument_in_another_case(name):
    with pytest.raises(InputError, match=f"Did you mean '{name.lower()}'"):
        das_v0.batch(2).reset(**{name: None})


def test_drawing_a_das_state_takes_no_settings():
    view = das_v0.batch(1).reset().observation[0]
    with pytest.raises(InputError, match=r"unknown key 'trust'\. Allowed: none$"):
        das_v0.sample_state(view, trust=0.5)


def test_simple_das_takes_no_rolls():
    with pytest.raises(InputError, match="only with patrons=True"):
        das_v0.env(patrons=False).reset(options={"rolls": ["gold", "gold"]})


@pytest.mark.parametrize("read", [das_v0.features, das_v0.sample_state, dubh_solus_v0.features, dubh_solus_v0.belief])
@pytest.mark.parametrize(
    ("given", "reason"),
    [(np.zeros(3), "numbers"), ([[1], [1, 2]], "numbers"), ({"player_0": {}}, "needs the key 'observation'")],
    ids=["short", "ragged", "dict of players"],
)
def test_what_is_no_observation_is_refused(read, given, reason):
    with pytest.raises(InputError, match=reason):
        read(given)


@both_games
def test_only_an_action_id_has_a_name(module, options):
    game = module.env(**options).game
    assert len({game.action_name(action) for action in np.arange(game.num_actions)}) == game.num_actions
    assert game.action_name(torch.tensor(3)) == game.action_name(3)
    for given in (game.num_actions, 999, -1, 1.0, True, None, "3"):
        with pytest.raises(InputError, match=f"from 0 to {game.num_actions - 1}, not"):
            game.action_name(given)


@both_games
@pytest.mark.parametrize("index", [-1, 2])
def test_a_seat_or_a_game_out_of_range_is_refused_everywhere(module, options, index):
    env, games = module.env(**options), module.batch(2, **options)
    env.reset(seed=0), games.reset()
    state = env.clone_state()
    calls = [env.observe, env.history, env.action_space, env.observation_space, games.observe, games.hidden]
    for call in [*calls, games.clone_state, state.observe, state.hidden, state.render, state.svg, state.rgb_array]:
        with pytest.raises(InputError, match=f"not {index}"):
            call(index)


@pytest.mark.parametrize("make", [dubh_solus_v0.env, dubh_solus_v0.parallel_env])
def test_a_misspelt_reset_option_and_rendering_without_a_mode_are_refused(make):
    env = make()
    env.reset(seed=0, options={"options": 1})  # As PettingZoo's API tests call it.
    with pytest.raises(InputError, match=r"reset option 'hand'\. Did you mean 'hands'"):
        env.reset(seed=0, options={"hand": [[5, 0, 0, 0]] * 2})
    with pytest.raises(InputError, match="needs an env made with a render_mode"):
        env.render()


def test_a_misspelled_keyword_of_sample_state_is_named():
    view = dubh_solus_v0.batch(1).reset().observation[0]
    with pytest.raises(InputError, match="Did you mean 'trust'"):
        dubh_solus_v0.sample_state(view, seed=0, trusst=1)


@pytest.mark.parametrize(("given", "named"), [({"observation": np.zeros(38)}, "a dict"), (np.zeros(5), "the shape")])
def test_a_field_is_read_only_from_an_array_that_has_it(given, named):
    with pytest.raises(InputError, match=f"reading tiles needs an array with a last axis of 38, not {named}"):
        das_v0.OBSERVATION.read(given, "tiles")
