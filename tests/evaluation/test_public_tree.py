"""The public tree and the solver, against a plain walk through every deal and history of the game itself."""

import pickle
from math import comb, prod

import numpy as np
import pytest

from dasolus.agents import load
from dasolus.envs import InputError, dubh_solus_v0
from dasolus.evaluation import policy_of, public_tree, solve

HANDS = dubh_solus_v0.HANDS.tolist()
TALK = {"deal": [[1, 1, 2, 1], [2, 1, 1, 1]], "questions_per_stop": 1, "questions": [["earth", 2]]}
GAMES = {
    # A genius that lands on 47 hems in the farmer on 7, unless Bright has two earth cards.
    "turning": TALK
    | {"setup": {"bright": {"farmer": [7, 13]}, "dark": {"genius": [0, 8, 48]}}, "turn_limit": 1, "stops": [1, 0]}
    | {"lie_cost": 0.3},
    "both ask": TALK
    | {"setup": {"bright": {"farmer": [25]}, "dark": {"farmer": [22]}}, "turn_limit": 1, "stops": 1}
    | {"reward": "points", "lie_cost": 0.5},
    "glas": TALK
    | {"setup": {"bright": {"farmer": [8]}, "dark": {"farmer": [47]}}, "turn_limit": 2, "stops": 0, "glas": True},
}


def random_policy(tree, seed=0):
    weights = np.random.default_rng(seed).random(tree.num_sequences) + 0.05
    return weights / np.add.reduceat(weights, tree.offsets[:-1]).repeat(np.diff(tree.offsets))


def walk(tree, options, policy):
    """Play out everything, and check each decision against the tree. Return what the tree must also compute."""
    views, histories = tree.views(), [()]
    for parent, action in zip(tree.public_parent[1:], tree.public_action[1:], strict=True):
        histories.append(histories[parent] if action == -1 else (*histories[parent], action))
    seen = zip(tree.public_state, views["observation"], strict=True)
    states = {(histories[public], observation.tobytes()): index for index, (public, observation) in enumerate(seen)}
    assert len(states) == tree.num_states
    reach, values, lies = np.zeros(tree.num_states), np.zeros(tree.num_sequences), np.zeros(2)

    def value_of(game, history, hands, chance, own_reach, previous, told):
        if game.over:
            return game.returns[0]
        seat, view, value = game.player, game.observe(game.player), 0.0
        state = states[history, view["observation"].tobytes()]
        sequences = range(*tree.offsets[state : state + 2])
        assert (view["action_mask"] == views["action_mask"][state]).all()
        assert tree.actions[sequences].tolist() == game.legal_actions()
        assert (tree.seat[state], HANDS[tree.hand[state]], tree.previous[state]) == (seat, hands[seat], previous[seat])
        reach[state] += chance * prod(own_reach)
        for sequence in sequences:
            action, child = int(tree.actions[sequence]), game.clone()
            child.apply(action)
            after = [each * (policy[sequence] if side == seat else 1) for side, each in enumerate(own_reach)]
            answers = seat == 1 and action in (272, 273)
            lie = answers and (hands[1][2] >= 2) != (action == 273)
            gained = value_of(child, (*history, action), hands, chance, after, {**previous, seat: sequence}, told + lie)
            to_come = gained - told * options.get("lie_cost", 0)
            values[sequence] += chance * own_reach[1 - seat] * to_come * (1 - 2 * seat)
            value += policy[sequence] * gained
            lies[:] += chance * prod(after) * np.array([lie, answers])
        return value

    env, value = dubh_solus_v0.env(**options), 0.0
    deals = [(bright, dark) for bright in options["deal"] for dark in options["deal"]]
    ways = [prod(comb(13, b) * comb(13 - b, d) for b, d in zip(*hands, strict=True)) for hands in deals]
    for hands, chance in zip(deals, np.divide(ways, sum(ways)), strict=True):
        env.reset(seed=0, options={"hands": hands})
        value += chance * value_of(env.clone_state(), (), hands, chance, [1, 1], {0: -1, 1: -1}, 0)
    return value, reach, values, lies


@pytest.mark.parametrize("name", GAMES)
def test_the_tree_is_the_game(name):
    tree = public_tree(**GAMES[name])
    policy = random_policy(tree)
    value, reach, values, lies = walk(tree, GAMES[name], policy)
    assert reach.all() and (tree.public_seat == -1).any() == (name == "turning")
    assert tree.value(policy) == pytest.approx(value, abs=1e-6)
    assert tree.reach(policy) == pytest.approx(reach, rel=1e-5)
    assert tree.action_values(policy) == pytest.approx(values, abs=1e-6)
    assert tree.lies(policy) == pytest.approx(lies, abs=1e-6)
    assert tree.lies(tree.truthful(policy))[0] == 0
    own, later = tree.reach(policy, own=True), tree.previous >= 0
    by_sequence = own.repeat(np.diff(tree.offsets)) * policy
    assert own[later] == pytest.approx(by_sequence[tree.previous[later]], rel=1e-5) and (own[~later] == 1).all()
    assert policy_of(tree.agent(policy)) == pytest.approx(policy, abs=1e-6)


@pytest.mark.parametrize("seed", range(24))
def test_a_solution_holds_in_the_whole_tree(seed):
    """The solver works on a pruned tree, and the grade on the whole one."""
    rng = np.random.default_rng(seed)
    triangles, kinds = rng.permutation(28).tolist(), rng.choice(["spirit", "farmer", "farmer"], 4).tolist()
    hands = [hand for hand in HANDS if 1 <= hand[0] <= 2 and 1 <= hand[2] <= 2]
    options = {
        "setup": {
            "bright": {kinds[0]: triangles[:1]} | {kinds[1]: triangles[1:2]},
            "dark": {kinds[2]: triangles[2:3]} | {kinds[3]: triangles[3:4]},
        },
        "deal": {side: rng.choice(hands, rng.integers(1, 4), replace=False) for side in ("bright", "dark")},
        "turn_limit": 2,
        "stops": rng.integers(0, 2, 2),
        "questions_per_stop": 1,
        "questions": [[str(rng.choice(["fire", "earth"])), 2]],
        "lie_cost": rng.choice([0, 0.15]),
        "glas": bool(rng.random() < 0.2),
        "reward": str(rng.choice(["outcome", "points"])),
    }
    solution = solve(game="dubh_solus", tolerance=0.001, **options)
    bright, dark = solution.tree.response_values(solution.policy)
    assert (bright + dark) / 2 == pytest.approx(solution.exploitability, abs=1e-6) and solution.exploitability <= 0.001
    assert -dark - 1e-6 <= solution.value <= bright + 1e-6


@pytest.mark.parametrize(("changes", "states"), [({}, 78_163), ({"dark_may_lie": False}, 47_969)])
def test_known_sizes(changes, states):
    setup = {"bright": {"spirit": [11], "farmer": [47]}, "dark": {"spirit": [3], "farmer": [8]}}
    options = TALK | {"setup": setup, "turn_limit": 2, "stops": [1, 0], "questions": [["fire", 2]]}
    assert public_tree(**options, **changes).num_states == states


def test_policies_are_checked_and_may_have_a_row_for_each_state():
    tree = public_tree(**GAMES["turning"])
    masks, policy = tree.views()["action_mask"], tree.uniform()
    assert tree.exploitability(masks / masks.sum(axis=1, keepdims=True)) == tree.exploitability(policy) > 0
    assert (tree.likeliest(policy)[tree.offsets[:-1]] == 1).all()
    for fault in (np.nan, -0.5, 2):
        wrong = policy.copy()
        wrong[tree.offsets[3]] = fault
        with pytest.raises(InputError, match="state 3's"):
            tree.exploitability(wrong)
    with pytest.raises(InputError, match="state 0's"):
        tree.value(np.full(masks.shape, 1 / 275))
    with pytest.raises(InputError, match="states must"):
        tree.views([tree.num_states])


def test_nash_needs_no_reset_survives_pickling_and_refuses_another_game():
    options = GAMES["both ask"]
    agent, env = pickle.loads(pickle.dumps(load("nash", game_options=options))), dubh_solus_v0.env(**options)
    for seed in range(3):
        env.reset(seed=seed)
        for _ in env.agent_iter():
            view, _, terminated, _, _ = env.last()
            env.step(None if terminated else agent.act(view))
    (full := dubh_solus_v0.env()).reset(seed=0)
    with pytest.raises(InputError, match="does not occur"):
        agent.act(full.last()[0])
    assert load("nash").game.name == "das"
    with pytest.raises(InputError, match="unknown scenario"):
        load("nash", game_options={"scenario": "smal"})


@pytest.mark.parametrize(
    ("options", "size"), [({}, r"more than \S+e\+10\d"), ({"scenario": "small", "turn_limit": 4}, r"about \S+e\+\d\d")]
)
def test_a_game_that_is_too_large_is_refused_with_its_size(options, size):
    with pytest.raises(InputError, match=f"too large.* {size} information states"):
        public_tree(**options)


def test_a_game_with_few_states_is_refused_if_a_pass_would_not_fit_in_memory():
    questions = [[suit, least] for suit in ("fire", "earth") for least in range(1, 6)]
    with pytest.raises(InputError, match=r"too large.* pairs of a public state and a hand"):
        public_tree(scenario="small", questions=questions, deal={"bright": "deck", "dark": [[1, 0, 3, 1]]})
