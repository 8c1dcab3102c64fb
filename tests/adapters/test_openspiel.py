"""The OpenSpiel games against OpenSpiel's own checks, and against the envs."""

import gc
import json
import pickle
import random
import re
import runpy
from collections import Counter
from pathlib import Path

import numpy as np
import pyspiel
import pytest
from open_spiel.python import rl_environment
from open_spiel.python.algorithms import (
    best_response,
    evaluate_bots,
    exploitability,
    generate_playthrough,
    ismcts,
    mcts,
    outcome_sampling_mccfr,
)
from open_spiel.python.bots.policy import PolicyBot
from open_spiel.python.observation import make_observation
from scipy import stats

from dasolus import evaluation
from dasolus.adapters.openspiel import AgentPolicy, resampler
from dasolus.envs import IllegalActionError, InputError, das_v0, dubh_solus_v0

ROOT = Path(__file__).parents[2]
REFERENCE_GAMES = [json.loads(line) for line in (ROOT / "tests/data/dubh_solus_games.jsonl").read_text().splitlines()]
WILD = 5
HANDS = dubh_solus_v0.HANDS.tolist()
every_setup = pytest.mark.parametrize(
    "name",
    [
        "dasolus_das",
        "dasolus_das(patrons=False,tribe=life)",
        "dasolus_das(series=match,host_seals=3,tribe=tears)",
        "dasolus_das(series=final,guest_seals=9,reward=points)",
        "dasolus_dubh_solus(turn_limit=3)",
        "dasolus_dubh_solus(turn_limit=2,glas=True,reward=points)",
        "dasolus_dubh_solus(turn_limit=2,deal=0:5:0:0+2:1:1:1;even)",
    ],
)


def after(game, *actions):
    state = (pyspiel.load_game(game) if isinstance(game, str) else game).new_initial_state()
    for action in actions:
        state.apply_action(action)
    return state


def random_states(game, seed):
    choices, states = random.Random(seed), [game.new_initial_state()]
    while not states[-1].is_terminal():
        states.append(states[-1].child(choices.choice(states[-1].legal_actions())))
    return states


def known(state, player):
    return state.information_state_string(player), tuple(state.information_state_tensor(player))


def shown(state, player):
    return known(state, player), state.observation_string(player), state.observation_tensor(player)


@every_setup
def test_the_quick_tensors_and_strings_are_openspiels_own_and_the_fields(name):
    observer = make_observation(game := pyspiel.load_game(name))
    for state in random_states(game, 0):
        for seat in ((0,), (1,)) if state.current_player() < 0 else ((), (0,), (1,)):
            assert state.observation_tensor(*seat) == pyspiel.State.observation_tensor(state, *seat)
            assert state.information_state_tensor(*seat) == pyspiel.State.information_state_tensor(state, *seat)
        observer.set_from(state, 1)
        lines = [f"{field}: {values.astype(int).tolist()}" for field, values in observer.dict.items()]
        assert state.observation_string(1).splitlines() == lines
    with pytest.raises(pyspiel.SpielError):
        state.observation_tensor()  # Nobody is to act at the end.


@every_setup
def test_a_state_has_its_tensors_without_its_game_in_hand_and_after_pickling(name):
    state = random_states(pyspiel.load_game(name), 0)[-2]
    gc.collect()
    assert shown(state, 0) == shown(pickle.loads(pickle.dumps(state)), 0) == shown(after(name, *state.history()), 0)


@pytest.mark.parametrize("name", ["dasolus_das", "dasolus_dubh_solus"])
def test_a_state_that_the_first_release_serialised_plays_on(name):
    game = pyspiel.load_game(name)
    state = game.deserialize_state(json.loads((ROOT / "tests/data/openspiel_states.json").read_text())[name])
    again = after(game, 1, 2)
    for _ in range(2):
        assert (state.history(), state.legal_actions()) == (again.history(), again.legal_actions())
        assert shown(state, state.current_player()) == shown(again, again.current_player())
        state, again = (each.child(each.legal_actions()[0]) for each in (state, again))


@every_setup
def test_random_sim_test_passes(name):
    pyspiel.random_sim_test(pyspiel.load_game(name), num_sims=2, serialize=True, verbose=False)


def test_parameters_are_the_options_and_survive_pickling():
    game = pickle.loads(pickle.dumps(pyspiel.load_game("dasolus_das(guest_seals=2,tribe=blood,reward=points)")))
    assert game.rules.options == das_v0.env(seals=(0, 2), tribe="blood", reward="points").game.options
    assert (game.min_utility(), game.max_utility()) == (-8, 8)


def test_a_level_match_is_lost_by_both():
    state = after("dasolus_das(series=match,patrons=False)", *[0] * 6)
    assert state.returns() == [-1, -1]
    assert state.get_game().get_type().utility == pyspiel.GameType.Utility.GENERAL_SUM


def test_bad_input_is_refused():
    with pytest.raises(InputError, match="tribe"):
        pyspiel.load_game("dasolus_das(tribe=death)")
    with pytest.raises(IllegalActionError, match="outcome"):
        after("dasolus_das", 6)
    with pytest.raises(IllegalActionError, match="Legal actions"):
        after("dasolus_das", 0, 0, 120)
    with pytest.raises(InputError, match="probabilities"):
        AgentPolicy(pyspiel.load_game("dasolus_das"), lambda view: 0)


def test_chance_follows_the_deck_and_the_seals():
    first = dict(after("dasolus_dubh_solus").chance_outcomes())
    second = dict(after("dasolus_dubh_solus", HANDS.index([5, 0, 0, 0])).chance_outcomes())
    assert [first[row] for row in range(56)] == pytest.approx(stats.multivariate_hypergeom.pmf(HANDS, [13] * 4, 5))
    assert list(second.values()) == pytest.approx(stats.multivariate_hypergeom.pmf(HANDS, [8, 13, 13, 13], 5))
    sensing = after("dasolus_das(host_seals=2)", 0, 0, 0)
    assert dict(sensing.chance_outcomes()) == pytest.approx({0: 9 / 16, 1: 6 / 16, 2: 1 / 16})
    assert das_v0.OBSERVATION.read(sensing.child(2).view(0)["observation"], "tiles")[1].tolist() == [0, 0, 0, 4, 5]


@pytest.mark.parametrize(
    ("text", "deal"),
    [
        ("even", "even"),
        ("0:2:1:2", [[0, 2, 1, 2]]),
        (
            "5:0:0:0+0:5:0:0;4:1:0:0+1:4:0:0",
            {"bright": [[5, 0, 0, 0], [0, 5, 0, 0]], "dark": [[4, 1, 0, 0], [1, 4, 0, 0]]},
        ),
        ("deck;5:0:0:0", {"bright": "deck", "dark": [[5, 0, 0, 0]]}),
    ],
)
def test_chance_follows_the_deal_however_it_is_written(text, deal):
    env = dubh_solus_v0.env(deal=deal)
    env.reset(seed=0)
    bright, dark = dubh_solus_v0.OBSERVATION.read(env.state(), "possible_hands")
    odds = stats.multivariate_hypergeom.pmf
    joint = np.array([odds(hand, [13] * 4, 5) * odds(HANDS, 13 - np.array(hand), 5) for hand in HANDS])
    joint *= np.outer(bright, dark)
    as_json = pyspiel.load_game("dasolus_dubh_solus", {"deal": deal if text == deal else json.dumps(deal)})
    for game in (pyspiel.load_game(f"dasolus_dubh_solus(deal={text})"), pyspiel.load_game(str(as_json))):
        assert pickle.loads(pickle.dumps(game)).rules.options == env.game.options
        found = np.zeros((56, 56))
        for first, prob in after(game).chance_outcomes():
            for second, given_first in after(game, first).chance_outcomes():
                found[first, second] = prob * given_first
        assert found == pytest.approx(joint / joint.sum())
    with pytest.raises(IllegalActionError, match="outcome"):
        after(game, int(bright.argmax()), int(dark.argmin()))


def test_every_game_of_a_series_takes_its_rolls_from_chance_nodes():
    between = after("dasolus_das(series=match)", 0, 1, 7, 8)
    assert between.is_chance_node()
    assert not das_v0.OBSERVATION.read(between.view(0)["observation"], "patrons").any()
    patrons = das_v0.OBSERVATION.read(between.child(4).child(2).view(0)["observation"], "patrons")
    assert patrons.argmax(axis=1).tolist() == [4, 2]


def test_a_reference_game_ends_as_recorded():
    recorded = REFERENCE_GAMES[0]
    game = pyspiel.load_game("dasolus_dubh_solus", recorded["options"])
    assert after(game, *map(HANDS.index, recorded["hands"]), *recorded["actions"]).returns() == recorded["returns"]


@pytest.mark.parametrize(
    ("name", "player", "one", "other"),
    [
        ("dasolus_das", 0, [WILD, 0], [WILD, WILD]),
        ("dasolus_das", 1, [0, 0, 3], [0, 0, 99]),
        ("dasolus_das(guest_seals=2)", 1, [0, 0, 0, 1], [0, 0, 6, 1]),
        ("dasolus_das(guest_seals=2,series=match)", 0, [0, 0, 3, 0, 9, 1, 1], [0, 0, 3, 2, 9, 1, 1]),
        ("dasolus_dubh_solus", 0, [30, 0, 252, 273], [30, 55, 252, 273]),
        ("dasolus_dubh_solus", 1, [0], [55]),
    ],
)
def test_secrets_do_not_show(name, player, one, other):
    assert shown(after(name, *one), player) == shown(after(name, *other), player)


@pytest.mark.parametrize(
    ("name", "one", "other"),
    [
        ("dasolus_das", [WILD, 0, 122], [2, 0]),
        ("dasolus_das(host_seals=2,series=match)", [0, 0, 3, 0, 9, 1, 1], [0, 0, 3, 2, 9, 1, 1]),
        ("dasolus_dubh_solus", [30, 0, 252, 273, 257, 272], [30, 0, 257, 272, 252, 273]),
    ],
)
def test_information_states_recall_what_the_observation_forgets(name, one, other):
    first, second = after(name, *one), after(name, *other)
    assert first.observation_tensor(0) == second.observation_tensor(0)
    assert first.information_state_string(0) != second.information_state_string(0)
    assert first.information_state_tensor(0) != second.information_state_tensor(0)


def test_information_states_split_hands_as_the_envs_history_does():
    """Whether a piece is turned depends on Bright's cards, so equal actions can show Dark different things."""
    game, env = pyspiel.load_game("dasolus_dubh_solus"), dubh_solus_v0.env(illegal="raise")
    recorded = next(each for each in REFERENCE_GAMES if not each["options"] and each["events"].get("turn"))
    dark_hand, states = recorded["hands"][1], []
    for actions in (recorded["actions"][:6], recorded["actions"][:40], recorded["actions"]):
        for bright_hand in HANDS:
            env.reset(options={"hands": [bright_hand, dark_hand]})
            try:
                for action in actions:
                    env.step(action)
            except IllegalActionError:
                continue
            state = after(game, HANDS.index(bright_hand), HANDS.index(dark_hand), *actions)
            states.append((known(state, 1), b"".join(moment.observation.tobytes() for moment in env.history(1))))
    information, histories = zip(*states, strict=True)
    assert len(set(information)) == len(set(histories)) == len(set(states)) < len(states)


@every_setup
def test_a_resampled_state_looks_the_same_at_every_step_of_its_history(name):
    game, resample = pyspiel.load_game(name), resampler(0)
    for seed in range(3):
        states = random_states(game, seed)
        for state in states:
            for player in range(2):
                sampled = resample(state, player)
                assert shown(sampled, player) == shown(state, player)
                half = state.move_number() // 2
                assert known(after(game, *sampled.history()[:half]), player) == known(states[half], player)


def test_resampling_depends_on_the_view_and_the_seed_alone():
    def draws(dark_hand, **settings):
        state, resample = after("dasolus_dubh_solus", 30, dark_hand, 253, 273), resampler(1, **settings)
        return [resample(state, 0).history()[1] for _ in range(40)]

    assert draws(0) == draws(55)
    assert Counter(HANDS[row][0] >= 2 for row in draws(0))[False] > 10
    assert all(HANDS[row][0] >= 2 for row in draws(0, trust=1.0))


class Lopsided:
    """Mixes every action, differently for each thing that it can see."""

    def probabilities(self, view):
        generator = np.random.default_rng(np.abs(view["observation"]))
        weights = generator.random(126) ** 20 * view["action_mask"]
        return weights / weights.sum()


@pytest.mark.parametrize(
    ("parameters", "options"),
    [
        ({"tribe": "blood", "reward": "points"}, {"tribe": "blood", "reward": "points"}),
        ({"host_seals": 1}, {"seals": (1, 0)}),
    ],
)
def test_openspiels_exploitability_equals_ours(parameters, options):
    game = pyspiel.load_game("dasolus_das", {"patrons": False, **parameters})
    ours = evaluation.exploitability(Lopsided(), {"patrons": False, **options})
    assert ours > 0.05
    assert exploitability.exploitability(game, AgentPolicy(game, Lopsided())) == pytest.approx(ours, abs=1e-9)


def test_openspiels_best_response_equals_ours_under_patrons():
    game = pyspiel.load_game("dasolus_das")
    rolled = after(game, 0, 3)
    response = best_response.BestResponsePolicy(game, 0, AgentPolicy(game, Lopsided()), rolled)
    assert response.value(rolled) == pytest.approx(evaluation.best_response(Lopsided()).patron_values[0, 3])


def test_is_mcts_searches_through_questions_without_a_resampler_being_set():
    game, generator = pyspiel.load_game("dasolus_dubh_solus(turn_limit=2)"), np.random.RandomState(0)
    bot = ismcts.ISMCTSBot(game, mcts.RandomRolloutEvaluator(1, generator), 1.0, 5, random_state=generator)
    state = after(game, 30, 20, 252)
    while not state.is_terminal():
        action = bot.step(state)
        assert action in state.legal_actions()
        state.apply_action(action)


def test_is_mcts_finds_a_winning_last_move():
    game, generator = pyspiel.load_game("dasolus_dubh_solus(turn_limit=1,stops=0)"), np.random.RandomState(0)
    bot = ismcts.ISMCTSBot(game, mcts.RandomRolloutEvaluator(1, generator), 1.0, 100, random_state=generator)
    bot.set_resampler(resampler(0))
    state = after(game, 30, 20, 27)
    state.apply_action(state.legal_actions()[-1])  # Bright stays off the star, so any piece on it wins for Dark.
    while not state.is_terminal():
        state.apply_action(bot.step(state))
    assert state.returns() == [-1, 1]


def test_the_example_grades_an_agent_and_scores_cfr_and_is_mcts(capsys):
    runpy.run_path(str(ROOT / "examples/openspiel_tools.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert f"simple Das: {evaluation.exploitability('xen', {'patrons': False}):.4f}" in printed
    here, there = re.search(r"CFR: (\S+) here, and (\S+) by OpenSpiel", printed).groups()
    assert here == there and 0 < float(here) < 0.2
    assert "ISMCTSBot on dubh_solus_v0" in printed and re.search(r"random +both", printed)


def test_a_policy_refuses_an_agent_that_keeps_its_own_memory():
    class Remembering:
        def reset(self):
            pass

        def probabilities(self, view):
            return view["action_mask"] / view["action_mask"].sum()

    with pytest.raises(InputError, match=r"Give it initial_state\(\)"):
        AgentPolicy(pyspiel.load_game("dasolus_das"), Remembering())


def test_a_policy_gives_each_seat_a_memory_of_its_own_decisions():
    class Counting:
        """Lays the layout whose id is its number of earlier decisions."""

        def initial_state(self):
            return np.zeros(1, int)

        def probabilities(self, view, state):
            return np.eye(126)[state[0]], state + 1

    game = pyspiel.load_game("dasolus_das(patrons=False,series=match)")
    policy = AgentPolicy(game, Counting())
    for played in (3, 0, 2, 1, 5, 4):
        probs = policy.action_probabilities(after(game, *[0] * played))
        assert max(probs, key=probs.get) == played // 2
    assert policy.action_probabilities(after(game, *[0] * 6)) == {}


@every_setup
def test_a_playthrough_is_generated_to_the_end(name):
    text = generate_playthrough.playthrough(name, None, seed=1)
    assert "IsTerminal() = True" in text and "PublicObservationString()" in text


@every_setup
def test_the_standard_tools_finish_a_game(name):
    game, generator = pyspiel.load_game(name), np.random.RandomState(0)
    bots = [PolicyBot(0, generator, AgentPolicy(game, "random")), pyspiel.make_uniform_random_bot(1, 0)]
    assert len(evaluate_bots.evaluate_bots(game.new_initial_state(), bots, generator)) == 2
    outcome_sampling_mccfr.OutcomeSamplingSolver(game).iteration()
    env = rl_environment.Environment(game, include_full_state=True)
    step = env.reset()
    while not step.last():
        step = env.step([generator.choice(step.observations["legal_actions"][step.current_player()])])
    assert step.rewards == env.get_state.returns()


@pytest.mark.parametrize(
    ("name", "histories", "secrets"),
    [
        ("dasolus_dubh_solus", [(30, 20), (3, 50)], [HANDS[30], HANDS[20]]),
        ("dasolus_das(patrons=False,guest_seals=2)", [(0, 1), (7, 2)], [[1, 2, 3, 4, 5] + [0] * 5, [0] * 9 + [5]]),
    ],
)
def test_the_public_observation_holds_no_secret_and_the_private_ones_hold_them(name, histories, secrets):
    def seen(history, player, public, private):
        kind = pyspiel.IIGObservationType(public_info=public, perfect_recall=False, private_info=private)
        observer = make_observation(pyspiel.load_game(name), kind)
        observer.set_from(after(name, *history), player)
        return observer.tensor.tolist()

    kinds = pyspiel.PrivateInfoType
    first, *others = (seen(history, player, True, kinds.NONE) for history in histories for player in (0, 1))
    assert any(first) and others == [first] * 3
    assert [seen(histories[0], player, False, kinds.SINGLE_PLAYER) for player in (0, 1)] == secrets
    assert seen(histories[0], 1, True, kinds.ALL_PLAYERS) == first + secrets[0] + secrets[1]


@pytest.mark.parametrize("name", ["dasolus_das", "dasolus_dubh_solus"])
@pytest.mark.parametrize("player", [0, pyspiel.PlayerId.CHANCE])
@pytest.mark.parametrize("action", [-1, 999])
def test_an_id_out_of_range_has_no_name(name, player, action):
    with pytest.raises(InputError, match=f"not {action}"):
        after(name).action_to_string(player, action)
