"""What every named agent promises, whatever it plays."""

import copy
import pickle

import numpy as np
import pytest
from agent_helpers import MODULES, play_batch, random_views, repeated, rows_of, start, to_act

from dasolus.agents import ExactAgent, load
from dasolus.agents.rosters import listing
from dasolus.envs import InputError

OPTIONS = {
    "das": [
        {},
        {"patrons": False, "tribe": "life", "seals": (0, 5)},
        {"tribe": "blood", "series": "final", "reward": "points"},
        {"tribe": "tears", "series": "match", "seals": (2, 1)},
    ],
    "dubh_solus": [
        {"turn_limit": 4},
        {"turn_limit": 3, "glas": True, "reward": "points", "return_on_capture": True},
        {"turn_limit": 3, "stops": 0, "spirits_ignore_cards": True},
        {"turn_limit": 2, "dark_may_lie": False, "stops": 1, "questions_per_stop": 10},
    ],
}
NAMED = [(row["game"], row["name"].replace("AGENT", "greedy")) for row in listing()]
NAMED.remove(("dubh_solus", "nash"))  # It plays only small games, and is tested there.
every_agent = pytest.mark.parametrize(("game", "name"), NAMED)


def some_views(game):
    options = OPTIONS[game][-1 if game == "das" else 0]
    return options, random_views(game, 2, **options)


def test_the_promised_agents_are_listed():
    das = "random conservative tra_gar jun_pyo gem_dee boh_chi min_lew soft_min_lew xen faa counter nash pretrained"
    das += " pretrained_2"
    dubh_solus = "random greedy search search_fast builder raider trapper pretrained pretrained_search"
    dubh_solus += " pretrained_2 pretrained_2_search"
    promised = {("das", name) for name in das.split()} | {("dubh_solus", name) for name in dubh_solus.split()}
    assert promised <= set(NAMED)


@every_agent
def test_plays_legally_in_every_form_under_every_option(game, name):
    for options in OPTIONS[game]:
        agent = load(name, game, game_options=options)
        env = MODULES[game].env(illegal="raise", **options)
        env.reset(seed=1)
        for _ in env.agent_iter():
            view, _, over, _, _ = env.last()
            action = None if over else agent.act(view)
            assert over or type(action) is int
            env.step(action)
        parallel = MODULES[game].parallel_env(illegal="raise", **options)
        views, _ = parallel.reset(seed=2)
        while parallel.agents:
            actions = {player: agent.act(view) for player, view in views.items()}
            assert all(views[player]["action_mask"][action] for player, action in actions.items())
            views = parallel.step(actions)[0]
        for _, step, actions in play_batch(game, [agent] * 2, 3, **options):
            assert (step.action_mask[range(3), actions] | step.done).all()


@every_agent
def test_probabilities_are_a_distribution_over_legal_actions_that_act_follows(game, name):
    options, views = some_views(game)
    agent = load(name, game, game_options=options)
    if not isinstance(agent, ExactAgent):
        assert game == "dubh_solus"
        assert not hasattr(agent, "probabilities")
        return
    chances = agent.probabilities(views)
    assert chances.min() >= 0
    assert np.allclose((chances * views["action_mask"]).sum(axis=1), 1)
    assert np.allclose(chances.sum(axis=1), 1)
    row = (chances > 0).sum(axis=1).argmax()
    view = rows_of(views, row)
    assert np.allclose(agent.probabilities(view), chances[row])
    shares = np.bincount(agent.act(repeated(view, 1000)), minlength=chances.shape[1]) / 1000
    assert (abs(shares - chances[row]) <= 5 * np.sqrt(chances[row] / 1000) + 0.002 * (chances[row] > 0)).all()


@every_agent
def test_seeds_copies_and_resets_repeat_the_same_moves(game, name):
    options, views = some_views(game)
    views = rows_of(views, slice(12))
    agent = load(name, game, 5, options)
    first = agent.act(views)
    copies = [copy.deepcopy(agent), pickle.loads(pickle.dumps(agent))]
    second = agent.act(views)
    assert all(np.array_equal(twin.act(views), second) for twin in copies)
    agent.reset(5)
    assert np.array_equal(agent.act(views), first)
    assert np.array_equal(load(name, game, 5, options).act(views), first)


@pytest.mark.parametrize("name", ["random", "conservative", "nash", "faa"])
def test_equal_seeds_in_the_two_seats_do_not_correlate(name):
    players = [load(name, "das", 0), load(name, "das", 0)]
    (_, _, host), (_, _, guest) = play_batch("das", players, 2000, patrons=False)
    chances = players[0].probabilities(to_act(start("das", patrons=False)))
    assert (host == guest).mean() < chances.max() + 0.03


def test_other_seeds_and_later_calls_draw_afresh():
    views = repeated(to_act(start("das", patrons=False)), 200)
    agent = load("random", "das", 0)
    first = agent.act(views)
    assert (first == agent.act(views)).mean() < 0.05
    assert (first == load("random", "das", 1).act(views)).mean() < 0.05


@pytest.mark.parametrize(
    "name",
    [
        "greedy",
        "search",
        "trapper+bluffer+wary",
        "pretrained",
        "pretrained_search",
        "pretrained_2",
        "pretrained_2_search",
    ],
)
def test_moves_do_not_depend_on_the_hidden_hand(name):
    def opening(dark_hand):
        state = start("dubh_solus", chance={"hands": [[1, 2, 1, 1], dark_hand]}, stops=0)
        agent, actions = load(name, "dubh_solus", 3), []
        while state.player == 0:
            actions.append(agent.act(to_act(state)))
            state.apply(actions[-1])
        return actions

    assert opening([5, 0, 0, 0]) == opening([1, 1, 1, 2])


@pytest.mark.parametrize(("game", "name"), [("das", "xen"), ("das", "faa"), ("dubh_solus", "search_fast")])
def test_finished_games_in_a_batch_get_the_idle_action_and_inputs_are_untouched(game, name):
    options, views = some_views(game)
    views["action_mask"][0] = 0
    before = copy.deepcopy(views)
    assert load(name, game, game_options=options).act(views)[0] == views["action_mask"].shape[1] - 1
    assert all(np.array_equal(views[key], before[key]) for key in views)


def test_a_narrower_mask_is_obeyed():
    view = to_act(start("das", patrons=False))
    view["action_mask"][:] = 0
    view["action_mask"][[7, 8]] = 1
    assert set(load("xen", "das").act(repeated(view, 50))) == {7, 8}


def test_bad_views_are_refused():
    state, agent = start("dubh_solus"), load("greedy")
    view = to_act(state)
    for bad, message in [
        (view["observation"], "needs a dict"),
        (state.observe(1), "not this player's turn"),
        (view | {"action_mask": view["action_mask"][:5]}, "must have shape"),
        (view | {"observation": view["observation"] + 500}, "whole numbers from"),
        (to_act(start("das")), "a dubh_solus observation"),
    ]:
        with pytest.raises(InputError, match=message):
            agent.act(bad)


def test_an_agent_takes_a_batchs_step_as_it_is():
    step = MODULES["dubh_solus"].batch(5).reset()
    view = {"observation": step.observation, "action_mask": step.action_mask}
    assert np.array_equal(load("greedy").act(step), load("greedy").act(view))
    assert np.array_equal(load("greedy").probabilities(step), load("greedy").probabilities(view))
