"""Cloning, rebuilding, saving and sampling states."""

import json
import random
from collections import Counter

import numpy as np
import pytest
from env_helpers import (
    PLAYERS,
    REFERENCE_GAMES,
    both_games,
    every_setup,
    fields,
    many_states,
    random_states,
    reference_states,
    same,
    start,
)

from dasolus.envs import InputError, das_v0, dubh_solus_v0


def everything(state):
    return [state.observe(0), state.observe(1), state.vector(), state.player, state.over, state.returns]


def future(state, steps=12):
    state, choices, seen = state.clone(), random.Random(0), [everything(state)]
    while not state.over and len(seen) <= steps:
        state.apply(choices.choice(state.legal_actions()))
        seen.append(everything(state))
    return seen


@every_setup
def test_an_observation_and_its_hidden_part_rebuild_the_state_in_every_phase(module, options):
    states = many_states(module, options)
    phases = np.sum([fields(state)["phase"] for state in states], axis=0)
    assert phases[options.get("patrons") is False :].all()
    for state in states:
        for seat in range(2):
            assert same(everything(module.rebuild_state(state.observe(seat), state.hidden(seat))), everything(state))


@pytest.mark.parametrize("number", [0, 5, 15])
def test_a_rebuilt_state_plays_on_alike_through_the_rare_rules(number):
    game = REFERENCE_GAMES[number]
    states = list(reference_states(game))
    for index, action in enumerate(game["actions"]):
        rebuilt = dubh_solus_v0.rebuild_state(states[index].observe(index % 2), states[index].hidden(index % 2))
        rebuilt.apply(action)
        assert same(everything(rebuilt), everything(states[index + 1]))


@both_games
def test_a_clone_is_independent(module, options):
    state = start(module, **options)
    before, clone = everything(state), state.clone()
    clone.apply(clone.legal_actions()[0])
    assert same(everything(state), before)
    assert not same(everything(clone), before)


@every_setup
def test_a_saved_state_continues_identically_whatever_the_order_of_keys(module, options):
    for state in many_states(module, options)[::3]:
        loaded = module.load_state(json.dumps(json.loads(state.to_json()), sort_keys=True))
        assert loaded.game.options == state.game.options
        assert same(future(loaded), future(state))


@both_games
@pytest.mark.parametrize("form", ["env", "parallel_env"])
def test_an_env_resumes_a_copy_of_a_state(module, options, form):
    state, env = random_states(module, options, 0)[3], getattr(module, form)(**options)
    env.reset(options={"state": state})
    assert same(future(env.clone_state()), future(state))
    state.apply(state.legal_actions()[0])
    assert not same(env.state(), state.vector())


@both_games
def test_an_env_refuses_a_state_that_it_cannot_continue(module, options):
    for state, reason in [
        (start(module), "but the env is"),
        (start(das_v0 if module is dubh_solus_v0 else dubh_solus_v0), "but the env is"),
        (random_states(module, options, 0)[-1], "finished"),
        (start(module, **options).to_json(), "must be a GameState"),
    ]:
        with pytest.raises(InputError, match=reason):
            module.env(**options).reset(options={"state": state})


def edited(state, changes):
    """The state's JSON, with values replaced by paths such as "observation.wins.0". None removes a key."""
    document = json.loads(state.to_json())
    for path, value in changes.items():
        *parents, last = [int(key) if key.isdigit() else key for key in path.split(".")]
        holder = document
        for key in parents:
            holder = holder[key]
        holder[last] = value
        if value is None:
            del holder[last]
    return json.dumps(document)


@both_games
@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"format": "other"}, "not in the dasolus-state format"),
        ({"format_version": 99}, "upgrade"),
        ({"env": "das_v9"}, "is of 'das_v9'"),
        ({"chance": None}, "chance: is required"),
        ({"chance": "-1"}, "chance"),
        ({"hidden": []}, "hidden"),
        ({"observation.phase": None}, "missing or unknown field: 'phase'"),
        ({"observation.extra": 1}, "missing or unknown field: 'extra'"),
        ({"observation.seat": "host"}, "seat must hold whole numbers"),
        ({"observation.seat": 0.5}, "seat must hold whole numbers from 0 to 1"),
        ({"observation.seat": 10**30}, "seat must hold whole numbers"),
        ({"observation.outcome": [0, [0]]}, r"outcome must hold whole numbers in the shape \(2,\)"),
        ({"observation.outcome": [0], "observation.reward_points": [0, 0]}, "outcome .* shape"),
        ({"observation.phase.0": 1, "observation.phase.1": 1}, "'phase' contradicts"),
        ({"observation.outcome": [1, -1]}, "outcome does not follow|'outcome' contradicts"),
    ],
    ids=str,
)
def test_damaged_json_is_refused(module, options, changes, reason):
    with pytest.raises(InputError, match=reason):
        module.load_state(edited(start(module, **options), changes))


@pytest.mark.parametrize(
    "text", ["", '{"format": ', "[]", "[" * 100_000, " " * 2_000_000, b"\xff\xfe\xfd", None, {}], ids=type
)
def test_what_is_not_a_saved_state_is_refused(text):
    with pytest.raises(InputError, match="the saved state"):
        das_v0.load_state(text)


@pytest.mark.parametrize(
    ("actions", "changes", "reason"),
    [
        ([0], {"observation.tiles.0.0": 2}, "1 to 5, each once"),
        ([], {"hidden.opposing_tiles": [1, 2, 3, 4, 5]}, "out of turn"),
        ([0], {"hidden.sensed": 1}, "seal lead"),
        ([], {"hidden.guest_roll": 2}, "roll"),
        ([], {"observation.points.0": 3}, "points do not follow"),
        ([], {"observation.games_played": 7}, "earlier tiles"),
        ([], {"observation.totals.0": 5}, "games played"),
        ([0, 1], {"observation.wins": [1, 1]}, "games played"),
        ([0, 119, 0, 119], {"observation.wins": [2, 0]}, "ends when it is decided"),
        ([0, 119] * 3, {"observation.outcome": [1, -1]}, "outcome does not follow"),
        ([], {"observation.forfeited.0": 1, "observation.outcome": [-1, 1]}, "outcome does not follow"),
    ],
)
def test_a_saved_das_state_that_breaks_the_rules_is_refused(actions, changes, reason):
    state = start(das_v0, patrons=False, series="match")
    for action in actions:
        state.apply(action)
    with pytest.raises(InputError, match=reason):
        das_v0.load_state(edited(state, changes))


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"hidden.opposing_hand": [5, 5, 0, 0]}, "sum to 5"),
        ({"observation.pieces.0.0.0": 1}, "its setup has 7 and 7"),
        ({"observation.pieces.1.0.42": 2, "observation.pieces.1.0.27": 1}, "both sides"),
        ({"observation.turned.0.21": 1}, "among Dark's"),
        ({"observation.possible_hands.1": [0] * 56}, "not among its possible hands"),
        ({"observation.turn": 120}, "past the limit"),
        ({"observation.picked_kind": 1, "observation.picked_triangle": 1}, "picked piece"),
        ({"observation.answers.0.0.0.0": 1, "observation.stops_left.1": 2}, "Bright cannot lie"),
        ({"observation.answers.1.0.0.0": 1}, "more stops left"),
        ({"observation.phase": [0, 0, 0, 1], "observation.to_act": 0, "observation.ending.0": 1}, "outcome"),
    ],
    ids=str,
)
def test_a_saved_dubh_solus_state_that_breaks_the_rules_is_refused(changes, reason):
    with pytest.raises(InputError, match=reason):
        dubh_solus_v0.load_state(edited(start(dubh_solus_v0), changes))


@every_setup
def test_a_sample_keeps_the_view_and_depends_only_on_it_and_the_seed(module, options):
    for index, state in enumerate(many_states(module, options)):
        seat = index // 2 % 2
        view = state.observe(seat)
        sample = module.sample_state(view, index)
        assert same(sample.observe(seat), view)
        other_truth = module.sample_state(view, index + 1)
        assert module.sample_state(other_truth.observe(seat), index).to_json() == sample.to_json()


@pytest.mark.parametrize("seals", [(0, 0), (0, 2), (2, 0)])
def test_a_sample_from_a_parallel_view_has_a_decision_for_the_same_players(seals):
    env = das_v0.parallel_env(patrons=False, seals=seals)
    views, _ = env.reset(seed=0)
    for seat, player in enumerate(PLAYERS):
        assert (das_v0.sample_state(views[player], 0).player == seat) == (not views[player]["action_mask"][125])


def draws(module, view, seat, count=200, **settings):
    return [tuple(module.sample_state(view, seed, **settings).hidden(seat).tolist()) for seed in range(count)]


def test_samples_of_das_vary_in_tiles_roll_and_sensed_count():
    state = start(das_v0, chance={"rolls": ["wild", "gold"]}, seals=(0, 9))
    assert {hidden[6] for hidden in draws(das_v0, state.observe(0), 0)} == {1, 2, 3, 4, 5, 6}
    state.apply(120)
    state.apply(0)
    assert {hidden[5] for hidden in draws(das_v0, state.observe(0), 0)} == {0, 1, 2, 3, 4}
    state = start(das_v0, patrons=False)
    state.apply(0)
    assert len(set(draws(das_v0, state.observe(1), 1))) > 80


def test_samples_of_a_series_do_not_know_its_future_rolls():
    view = start(das_v0, series="final").observe(0)
    assert len({future(das_v0.sample_state(view, seed))[-1][2].tobytes() for seed in range(10)}) > 5


@pytest.mark.parametrize("actions", [[], [27], [252]], ids=["picking", "landing", "answering"])
@pytest.mark.parametrize("seat", [0, 1])
def test_samples_of_dubh_solus_vary_in_every_phase(actions, seat):
    state = start(dubh_solus_v0)
    for action in actions:
        state.apply(action)
    assert len(set(draws(dubh_solus_v0, state.observe(seat), seat, 40))) > 12


def test_samples_of_dubh_solus_follow_the_belief():
    state = start(dubh_solus_v0)
    for action in (254, 273):
        state.apply(action)
    drawn = Counter(draws(dubh_solus_v0, state.observe(0), 0, 500, trust=0.9))
    shares = [drawn[tuple(hand)] / 500 for hand in dubh_solus_v0.HANDS.tolist()]
    assert shares == pytest.approx(dubh_solus_v0.belief(state.observe(0), trust=0.9), abs=0.05)


def test_a_sample_with_the_seed_of_the_deal_is_not_the_deal():
    states = [start(dubh_solus_v0, seed) for seed in range(60)]
    samples = [dubh_solus_v0.sample_state(state.observe(0), seed) for seed, state in enumerate(states)]
    assert sum(same(state.hidden(0), sample.hidden(0)) for state, sample in zip(states, samples, strict=True)) < 10
