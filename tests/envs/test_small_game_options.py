"""The options setup, questions, lie_cost, scenario and stops by side, in every form of the env."""

import json
import pickle

import gymnasium
import numpy as np
import pettingzoo
import pytest
from env_helpers import ENDGAME, fields, illegal, line, moved, pieces, random_actions, random_states, same, start

from dasolus.envs import DubhSolus, InputError, Replay, dubh_solus_v0

COSTLY = ENDGAME | {"lie_cost": 0.25}
ASK, NO, YES = 253, 272, 273  # At least two fire cards?
HANDS = {"hands": [[2, 1, 1, 1], [1, 1, 2, 1]]}
HOMES = {"spirit": (27, 23, 31), "genius": (28, 24, 32), "farmer": (26, 22, 30), "sailor": (29, 25, 33)}
FULL_ARMY = {kind: [*homes, *homes, homes[0]] for kind, homes in HOMES.items()}
SUITS = ("fire", "water", "earth", "air")


def answered(answer, **options):
    state = start(dubh_solus_v0, chance=HANDS, **COSTLY | options)
    state.apply(ASK)
    state.apply(answer)
    return state


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"stops": [3, 3], "lie_cost": -0.0, "scenario": None}, {}),
        ({"stops": np.array([1, 0]), "lie_cost": "1"}, {"stops": ("1", 0.0), "lie_cost": 1}),
        ({"questions": [[suit, n] for n in range(1, 6) for suit in SUITS]}, {}),
        ({"questions": [("Air", "1"), ["fire", 2.0]]}, {"questions": [["fire", 2], ["air", 1]]}),
        (
            {"setup": {"Dark": {"Farmer": np.array([9, 8]), "sailor": []}, "bright": {"farmer": [1], "spirit": (2,)}}},
            {"setup": {"bright": {"spirit": [2], "farmer": [1]}, "dark": {"farmer": [8, 9]}}},
        ),
        ({"setup": {"bright": FULL_ARMY, "dark": {k: dubh_solus_v0.MIRROR[v] for k, v in FULL_ARMY.items()}}}, {}),
        ({"Scenario": "Small"}, DubhSolus({"scenario": "small"}).all_option_values()),
    ],
)
def test_options_that_mean_the_same_are_equal(one, other):
    first, second = DubhSolus(one), pickle.loads(pickle.dumps(DubhSolus(other)))
    assert len({first.options, second.options}) == 1
    assert json.dumps(first.as_json()) == json.dumps(second.as_json())


def army(**bright):
    return {"setup": {"bright": bright, "dark": {"spirit": [3]}}}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (army(farmer=[3]), "triangle 3 holds pieces of both sides"),
        (army(farmer=[4] * 8), "at most 7 triangles"),
        (army(farmer=4), "Bright's farmer must be a list"),
        (army(farmer=[49]), "from 0 to 48, not 49"),
        (army(farmer=[True]), "must be a number"),
        (army(farmer=[]), "Bright has no piece"),
        (army(farmers=[4]), "Did you mean 'farmer'"),
        (army(farmer=[4], Farmer=[5]), "named twice"),
        ({"setup": {"bright": {"spirit": [3]}}}, "Dark has no piece"),
        ({"setup": {"light": {}}}, "unknown side 'light'"),
        ({"setup": "small"}, "setup: must look like"),
        ({"questions": ["fire", 2]}, "list of pairs"),
        ({"questions": "fire"}, "questions: must list"),
        ({"questions": [["fir", 2]]}, "Did you mean 'fire'"),
        ({"questions": [["fire", 0]]}, "from 1 to 5, not 0"),
        ({"questions": [["fire", 2], ["Fire", 2]]}, "given twice"),
        ({"stops": [1, 2, 3]}, "Bright's and Dark's"),
        ({"stops": [1, 11]}, "from 0 to 10, not 11"),
        ({"stops": None}, "from 0 to 10, not None"),
        ({"lie_cost": -0.1}, "lie_cost: must be greater than or equal to 0"),
        ({"lie_cost": float("nan")}, "lie_cost: must be"),
        ({"lie_cost": 1e39}, "lie_cost: must be less"),
        ({"lie_cost": True}, "lie_cost: must be a number"),
        ({"scenario": "smal"}, "Did you mean 'small'"),
        ({"scenario": ["small"]}, "unknown scenario"),
        ({"senario": "small"}, "Did you mean 'scenario'"),
    ],
    ids=str,
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(InputError, match=message):
        dubh_solus_v0.env(**options)


def test_a_scenario_replaces_the_options_below_it_and_yields_to_those_beside_it():
    assert len({frozenset(options) for options in DubhSolus.scenarios.values()}) == 1
    game = DubhSolus({"scenario": "small", "turn_limit": 7, "reward": "points"})
    assert game.changed_option_values() == {"scenario": "small", "turn_limit": 7, "reward": "points"}
    for name in (*DubhSolus.scenarios, None):
        named = {"scenario": name} if name else {"turn_limit": 7}
        assert game.with_options({"scenario": name}).changed_option_values() == named | {"reward": "points"}
    assert game.with_options(DubhSolus().all_option_values()).options == DubhSolus().options


def test_the_default_game_stores_no_option_that_is_newer_than_its_version():
    state = start(dubh_solus_v0, stops=0)
    assert json.loads(state.to_json())["options"] == {"deal": "deck"}
    for stored in (state.game.as_json()["game_options"], json.loads(Replay(state.game, []).to_json())["options"]):
        assert not stored.keys() & {"setup", "questions", "lie_cost", "scenario"}


def test_a_captured_piece_returns_to_its_usual_home():
    setup = {"bright": {"spirit": [11]}, "dark": {"farmer": [12, 8]}}
    state = moved(start(dubh_solus_v0, chance=HANDS, setup=setup), "spirit", 11, 12)
    assert (line(state, 1), fields(state)["lost"]) == ([("farmer", 0)], [[0] * 4] * 2)
    assert pieces(moved(state, "farmer", 8, 0), 1) == {"farmer": [0, dubh_solus_v0.MIRROR[26]]}


@pytest.mark.parametrize(("reward", "stake"), [("outcome", 1), ("points", 21)])
def test_a_forfeit_does_not_dodge_the_cost_of_a_lie(reward, stake):
    for answer, cost in ((NO, 0), (YES, 0.25)):
        by_bright = answered(answer, reward=reward)
        by_dark = moved(by_bright, "spirit", 11, 12)
        for state in (by_bright, by_dark):
            assert state.returns == [0, 0]
            state.apply(illegal(state.observe(state.player)), forfeit=True)
        assert (by_bright.returns, by_dark.returns) == ([cost - stake, stake - cost], [stake + cost, -stake - cost])
    assert by_dark.game.widest_return == stake + 0.25


def test_margins_include_the_cost_and_no_return_passes_the_widest():
    options = COSTLY | {"lie_cost": 0.1, "stops": [5, 0], "questions_per_stop": 2}
    games = [dubh_solus_v0.batch(500, **options, reward=reward) for reward in ("outcome", "points")]
    steps, generator, widest = [each.reset() for each in games], np.random.default_rng(0), 0.0
    for _ in range(60):
        actions = np.where(steps[0].action_mask[:, ASK], ASK, random_actions(steps[0].action_mask, generator))
        by_outcome, by_points = steps = [each.step(actions) for each in games]
        done = by_outcome.done
        assert not by_outcome.rewards[~done].any()
        assert same(games[0].game.margins(by_outcome.final_state[done]), by_points.rewards[done])
        widest = max(widest, float(abs(by_outcome.rewards).max()))
    assert widest == games[0].game.widest_return == pytest.approx(1.4)
    assert games[0].game.with_options({"dark_may_lie": False}).widest_return == 1


def test_the_hands_are_shown_at_the_end_only_if_lies_cost():
    for lie_cost in (0, 0.25):
        state = answered(YES, lie_cost=lie_cost)
        assert state.visible("player_1")[1] is None
        state.apply(NO, forfeit=True)
        assert same(state.visible("player_1")[1], HANDS["hands"][0] if lie_cost else None)


@pytest.mark.parametrize(
    "options", [COSTLY, {"stops": [0, 2], "questions": [], "turn_limit": 2}], ids=["costly", "mute"]
)
def test_states_keep_their_options_however_they_are_made(options):
    for state in [each for seed in range(3) for each in random_states(dubh_solus_v0, options, seed)]:
        view = state.observe(1)
        rebuilt = dubh_solus_v0.rebuild_state(view, state.hidden(1), **options)
        for each in (rebuilt, dubh_solus_v0.load_state(state.to_json())):
            assert (each.returns, each.legal_actions()) == (state.returns, state.legal_actions())
        drawn = dubh_solus_v0.sample_state(view, 0, trust=0.5, **options)
        assert same(drawn.observe(1), view) and drawn.game.options == state.game.options


def test_a_state_is_refused_under_options_that_it_contradicts():
    state = answered(YES)
    for options, message in [
        ({}, "its setup has 7 and 7"),
        (COSTLY | {"turn_limit": 3}, "turn_limit=3, but its observation shows 2"),
        (COSTLY | {"questions": [["air", 1]]}, r"\['fire', 2\] was asked"),
        (COSTLY | {"stops": [0, 1]}, "more stops left"),
    ]:
        with pytest.raises(InputError, match=message):
            dubh_solus_v0.rebuild_state(state.observe(0), state.hidden(0), **options)
    with pytest.raises(InputError, match="mask offers other questions"):
        dubh_solus_v0.sample_state(start(dubh_solus_v0, questions=[["air", 1]]).observe(0), 0)
    with pytest.raises(InputError, match=r"'lie_cost': 0\.25.*'lie_cost': 0\.0"):
        dubh_solus_v0.env(**ENDGAME).reset(seed=0, options={"state": state})


def test_a_position_has_only_the_pieces_of_its_setup():
    given = {"bright": {"spirit": [1]}, "dark": {"spirit": [3]}, "hands": HANDS["hands"]} | COSTLY
    state = dubh_solus_v0.position(**given)
    assert (fields(state)["lost"], line(state, 1)) == ([[0, 0, 1, 0], [0] * 4], [("farmer", 0)])
    dubh_solus_v0.env(**COSTLY).reset(seed=0, options={"state": state})
    with pytest.raises(InputError, match="Dark has too many pieces"):
        dubh_solus_v0.position(**given | {"dark": {"spirit": [3, 4]}})


def test_a_view_or_a_row_of_another_game_is_refused_with_the_remedy():
    games = dubh_solus_v0.batch(1, **COSTLY)
    games.reset()
    with pytest.raises(InputError, match="or a scenario, give that option too"):
        dubh_solus_v0.sample_state(games.clone_state(0).observe(0), seed=0)
    with pytest.raises(InputError, match=r"row of state\(\) shows .*'turn_limit': 2.*would show .*'turn_limit': 3"):
        dubh_solus_v0.batch(1, **COSTLY | {"turn_limit": 3}).reset(states=games.state())


def test_a_batch_goes_on_alike_from_a_snapshot_or_from_rows_of_state():
    games, restored, from_rows = (dubh_solus_v0.batch(16, autoreset=False, **COSTLY) for _ in range(3))
    games.reset()
    games.step([ASK] * 16)
    step, generator = games.step([YES] * 16), np.random.default_rng(0)
    with pytest.raises(InputError, match=r"snapshot has .*'lie_cost': 0\.25"):
        dubh_solus_v0.batch(16, **ENDGAME).restore(games.snapshot())
    restored.restore(games.snapshot())
    from_rows.reset(states=games.state())
    paid = set()
    while not step.done.all():
        actions = random_actions(step.action_mask, generator)
        step, *others = (each.step(actions) for each in (games, restored, from_rows))
        assert all(same([step.rewards, step.action_mask], [each.rewards, each.action_mask]) for each in others)
        paid |= set((step.rewards[:, 0] % 1).tolist())
    assert paid == {0, 0.25}


@pytest.mark.parametrize("from_state", [False, True])
def test_a_replay_pays_what_its_game_did(from_state):
    env = pettingzoo.make("parallel", "dasolus/dubh_solus-v0", **COSTLY)
    env.reset(seed=0, options={"state": start(dubh_solus_v0, chance=HANDS, **COSTLY)} if from_state else HANDS)
    for action in (ASK, YES):
        assert env.step(dict.fromkeys(env.agents, action))[1] == {"player_0": 0, "player_1": 0}
    while env.agents:
        rewards = env.step(dict.fromkeys(env.agents, env.clone_state().legal_actions()[0]))[1]
    assert rewards["player_0"] % 1 == 0.25
    assert Replay.from_json(env.replay().to_json()).final_state.returns == list(rewards.values())


def test_both_players_are_paid_if_bright_wins_before_dark_has_acted():
    env = dubh_solus_v0.env(setup={"bright": {"spirit": [11]}, "dark": {"farmer": [12]}})
    env.reset(seed=0)
    actions, paid = [11, 196 + 12, None, None], {}
    for agent in env.agent_iter():
        paid[agent] = env.last()[1]
        env.step(actions.pop(0))
    assert paid == {"player_0": 1, "player_1": -1}


def test_gymnasium_takes_a_scenario():
    env = gymnasium.make("dasolus/DubhSolus-v0", scenario="small", seat="player_0", opponent="random")
    offered = start(dubh_solus_v0, scenario="small").observe(0)["action_mask"][252:272]
    assert same(env.reset(seed=0)[1]["action_mask"][252:272], offered) and not offered.all()
