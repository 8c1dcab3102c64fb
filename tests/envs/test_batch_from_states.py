"""Batches and vector envs that start from given states."""

import gymnasium
import numpy as np
import pytest
from env_helpers import every_setup, random_actions, random_states, same, start

from dasolus.adapters.sb3 import NativeVecEnv
from dasolus.envs import InputError, das_v0, dubh_solus_v0


def unfinished(module, options, count):
    states = [state for seed in range(count) for state in random_states(module, options, seed) if not state.over]
    return [states[place] for place in np.linspace(0, len(states) - 1, count).astype(int)]


@every_setup
def test_each_game_goes_on_as_its_state_would_and_the_state_is_left_alone(module, options):
    states, generator = unfinished(module, options, 6), np.random.default_rng(0)
    saved = [state.to_json() for state in states]
    games = module.batch(6, autoreset=False, **options)
    step = games.reset(states=states)
    assert same(games.state(), [state.vector() for state in states])
    twins = [module.load_state(games.clone_state(index).to_json()) for index in range(6)]
    while not step.done.all():
        assert same(step.observation, [twin.observe(twin.player)["observation"] for twin in twins])
        actions = random_actions(step.action_mask, generator)
        for twin, action in zip(twins, actions, strict=True):
            twin.over or twin.apply(action)
        step = games.step(actions)
    assert [games.clone_state(index).to_json() for index in range(6)] == [twin.to_json() for twin in twins]
    assert [state.to_json() for state in states] == saved


@every_setup
def test_one_state_serves_all_and_rows_of_state_stand_for_states(module, options):
    states, games = unfinished(module, options, 3), module.batch(3, **options)
    games.reset(states=states[1])
    assert same(games.state(), [states[1].vector()] * 3)
    games.reset(states=np.array([state.vector() for state in states]))
    assert same(games.state(), [state.vector() for state in states])


def test_games_that_start_from_one_state_roll_their_own_dice():
    state, games = start(das_v0, chance={"rolls": ["gold", "gold"]}, series="match"), das_v0.batch(50, series="match")

    def second_patrons(seed):
        games.reset(seed=seed, states=state)
        games.step(np.zeros(50, int))
        return das_v0.OBSERVATION.read(games.step(np.ones(50, int)).observation, "patrons")

    assert len(np.unique(second_patrons(1), axis=0)) > 10
    assert same(second_patrons(1), second_patrons(1)) and not same(second_patrons(1), second_patrons(2))


def test_only_the_active_games_take_states():
    first, second = unfinished(dubh_solus_v0, {}, 2)
    games, active = dubh_solus_v0.batch(3), np.array([True, False, True])
    games.reset()
    kept = games.state()[1]
    for states in ([first, second], [first, None, second]):
        games.reset(states=states, active=active)
        assert same(games.state(), [first.vector(), kept, second.vector()])
        games.reset(active=active)
    games.reset(states=[], active=np.zeros(3, bool))


def test_after_a_given_state_a_game_restarts_with_its_own_next_deal():
    options = {"turn_limit": 1, "deal": "even"}
    given, plain = dubh_solus_v0.batch(4, **options), dubh_solus_v0.batch(4, **options)
    step = given.reset(states=dubh_solus_v0.sample_state(start(dubh_solus_v0, **options).observe(0), 0))
    while not step.done.all():
        step = given.step(step.action_mask.argmax(axis=1))
    plain.reset()
    plain.reset()
    assert same(given.state(), plain.state())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda good: {"states": [good]}, "each of the 2 games, not 1"),
        (lambda good: {"states": [good, None]}, "must be a GameState, not NoneType"),
        (lambda good: {"states": good.to_json()}, "not str"),
        (lambda good: {"states": np.zeros((2, 5), int)}, "a row of state"),
        (lambda good: {"states": np.array([good.vector()[::-1]] * 2)}, "must hold whole numbers"),
        (lambda good: {"states": [good, start(das_v0)]}, "the state is of das"),
        (lambda good: {"states": start(dubh_solus_v0, glas=True)}, "but the env is"),
        (lambda good: {"states": start(dubh_solus_v0, turn_limit=1)}, "may hold the hand"),
        (lambda good: {"states": random_states(dubh_solus_v0, good.game.all_option_values(), 0)[-1]}, "finished"),
        (lambda good: {"states": good, "hands": [[5, 0, 0, 0]] * 2}, "not both"),
    ],
)
def test_bad_states_are_refused_and_change_nothing(arguments, message):
    games = dubh_solus_v0.batch(2, deal="even", turn_limit=1)
    games.reset()
    before = games.snapshot()
    with pytest.raises(InputError, match=message):
        games.reset(**arguments(games.clone_state(0)))
    assert same(games.snapshot(), before)


def last_turn():
    pieces = {"bright": {"farmer": [0]}, "dark": {"spirit": [22]}, "hands": [[2, 1, 1, 1]] * 2}
    return dubh_solus_v0.position(**pieces, to_move="dark", turns_played=59, stops_left=(0, 0))


def test_a_learner_without_a_seat_takes_the_side_to_move():
    state, settings = last_turn(), {"observation": "raw"}
    expected = state.observe(1)["observation"]
    single = gymnasium.make("dasolus/DubhSolus-v0", **settings)
    vector, sb3 = gymnasium.make_vec("dasolus/DubhSolus-v0", 8, **settings), NativeVecEnv("dubh_solus", 8, **settings)
    sb3.set_options({"state": state})
    assert same(single.reset(seed=0, options={"state": state})[0], expected)
    assert same([vector.reset(seed=0, options={"state": [state] * 8})[0], sb3.reset()], [[expected] * 8] * 2)
    assert single.unwrapped.replay().final_state.vector().tolist() == state.vector().tolist()


def test_a_state_that_the_learner_never_gets_to_play_is_refused():
    with pytest.raises(InputError, match="before the learner could act"):
        gymnasium.make("dasolus/DubhSolus-v0", seat="bright").reset(options={"state": last_turn()})


@pytest.mark.parametrize("convert", [np.asarray, np.ndarray.tolist])
def test_one_row_of_state_starts_every_game(convert):
    games = dubh_solus_v0.batch(4)
    games.reset(seeds=np.arange(4))
    row = games.state()[2]
    games.reset(states=convert(row))
    assert (games.state() == row).all()
