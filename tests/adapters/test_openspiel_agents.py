"""OpenSpiel's policies and bots as agents: the states that they are shown, their exploitability, and their play."""

import copy
import gc
import json
import pickle
import random
import zlib
from pathlib import Path

import gymnasium
import numpy as np
import pyspiel
import pytest
from open_spiel.python import policy
from open_spiel.python.algorithms import best_response, cfr, ismcts, mcts
from open_spiel.python.bots.policy import PolicyBot
from open_spiel.python.bots.uniform_random import UniformRandomBot

from dasolus.adapters.openspiel import AgentPolicy, resampler
from dasolus.agents import load
from dasolus.core.errors import AgentError, InputError
from dasolus.envs import das_v0, dubh_solus_v0
from dasolus.evaluation import evaluate, exploitability, round_robin

WILD = 5
TINY = pyspiel.load_game(
    "dasolus_dubh_solus(setup=farmer:7:13;genius:0:8:48,deal=1:1:2:1+2:1:1:1,turn_limit=1,"
    "bright_stops=1,dark_stops=0,questions_per_stop=1,questions=fire:2,lie_cost=0.25)"
)
TINY_OPTIONS = TINY.rules.all_option_values()
DAS, SHORT = pyspiel.load_game("dasolus_das"), pyspiel.load_game("dasolus_dubh_solus(turn_limit=2)")


class Hashed(policy.Policy):
    """Mixes differently in each information state, and keeps the last state that it was asked about."""

    def __init__(self, game):
        super().__init__(game, [0, 1])

    def action_probabilities(self, state, player_id=None):
        self.asked, legal = state, state.legal_actions()
        weights = np.random.default_rng(zlib.crc32(state.information_state_string().encode())).random(len(legal)) ** 4
        return dict(zip(legal, weights / weights.sum(), strict=True))


class Recording(pyspiel.Bot):
    """Follows the game by what it is told, and keeps the history of each state in which it steps."""

    def __init__(self):
        pyspiel.Bot.__init__(self)
        self.histories = []

    def restart_at(self, state):
        self.state = state

    def inform_action(self, state, player_id, action):
        assert (state.history(), player_id) == (self.state.history(), self.state.current_player())
        self.state.apply_action(action)

    def step(self, state):
        assert state.history() == self.state.history()
        self.histories.append(state.history())
        return state.legal_actions()[0]


def is_mcts(game, simulations=4):
    return ismcts.ISMCTSBot(game, mcts.RandomRolloutEvaluator(), 1.0, simulations)


def after(game, *actions):
    state = game.new_initial_state()
    for action in actions:
        state.apply_action(action)
    return state


def returns(agent, games=4, **keywords):
    report = evaluate(agent, "random", games=games, exploitability=False, **keywords)
    return report.matches[0].pairs.returns[0]


@pytest.mark.parametrize(
    ("name", "games"),
    [
        ("dasolus_das", 30),
        ("dasolus_das(patrons=False,host_seals=3)", 5),
        ("dasolus_das(series=match,guest_seals=5,tribe=tears)", 12),
        ("dasolus_das(series=final,host_seals=10000)", 6),
        ("dasolus_dubh_solus(turn_limit=25)", 3),
        ("dasolus_dubh_solus(turn_limit=10,glas=True)", 1),
        ("dasolus_dubh_solus(scenario=small)", 15),
        (str(TINY), 15),
    ],
)
def test_a_policy_is_asked_in_the_information_state_of_the_real_game(name, games):
    game, choices = pyspiel.load_game(name), random.Random(0)
    agent, compared = load(theirs := Hashed(game)), 0
    for seat in [0, 1] * games:
        state, memory = game.new_initial_state(), agent.initial_state()
        while not state.is_terminal():
            legal = state.legal_actions()
            if state.current_player() == seat:
                probs, memory = agent.probabilities(state.view(seat), memory)
                if len(legal) > 1:
                    assert theirs.asked.information_state_tensor() == state.information_state_tensor()
                    assert probs[legal] == pytest.approx(list(theirs.action_probabilities(state).values()))
                    compared += 1
            elif state.node.pending_chance == ("guest's roll", "host's roll")[seat]:
                legal.remove(WILD)  # No view shows an opponent's wild.
            state.apply_action(choices.choice(legal))
    assert compared >= 2 * games


@pytest.mark.parametrize("event", ["recapture", "strayed", "pass"])
def test_the_history_is_rebuilt_through_rare_events(event):
    lines = (Path(__file__).parents[1] / "data/dubh_solus_games.jsonl").read_text().splitlines()
    games = [each for each in map(json.loads, lines) if each["events"].get(event)]
    recorded = min(games, key=lambda each: len(each["actions"]))
    game = pyspiel.load_game("dasolus_dubh_solus", recorded["options"])
    agent = load(theirs := Hashed(game))
    state = after(game, *map(dubh_solus_v0.HANDS.tolist().index, recorded["hands"]))
    for action in recorded["actions"]:
        agent.act(state.view(state.current_player()))
        if len(state.legal_actions()) > 1:
            assert theirs.asked.information_state_string() == state.information_state_string()
        state.apply_action(action)


def test_an_opponents_wild_counts_as_a_roll_of_its_patron():
    load(theirs := Hashed(DAS)).act(after(DAS, WILD, 3, 122, 17).view(1))
    assert theirs.asked.information_state_string() == after(DAS, 2, 3, 17).information_state_string()


@pytest.mark.parametrize(
    ("game", "one", "other", "secret"), [(DAS, [0, 0, 3], [0, 0, 99], 2), (SHORT, [30, 0], [30, 55], 1)]
)
def test_a_bot_is_shown_secrets_that_are_drawn_anew_and_owe_nothing_to_the_true_ones(game, one, other, secret):
    def shown(actions):
        agent = load(bot := Recording(), game.rules.name, 5, game.rules.all_option_values())
        state = after(game, *actions)
        for _ in range(20):
            agent.act(state.view(state.current_player()))
        return bot.histories

    assert shown(one) == shown(other)
    assert len({history[secret] for history in shown(one)}) > 8


def test_python_cfr_has_openspiels_own_exploitability_in_dubh_solus():
    solver = cfr.CFRSolver(TINY)
    for _ in range(2):
        solver.evaluate_and_update_policy()
    average = solver.average_policy()
    theirs = pyspiel.exploitability(TINY, policy.python_policy_to_pyspiel_policy(average))
    assert evaluate(average, "random", games=2).exploitability == pytest.approx(theirs, abs=1e-6)
    assert 0.1 < theirs < exploitability("random", TINY_OPTIONS) - 0.1


def test_cpp_cfr_has_openspiels_own_exploitability_in_das_after_its_solver_has_gone():
    game = pyspiel.load_game("dasolus_das(patrons=False,host_seals=1)")
    solver = pyspiel.CFRSolver(game)
    for _ in range(2):
        solver.evaluate_and_update_policy()
    average, options = solver.average_policy(), game.rules.all_option_values()
    del solver
    gc.collect()
    theirs = pyspiel.exploitability(game, average)
    assert exploitability(average, options) == pytest.approx(theirs, abs=1e-9)
    assert abs(theirs - exploitability("random", options)) > 0.005


def test_our_own_agent_comes_back_as_it_went():
    assert exploitability(AgentPolicy(DAS, "gem_dee")) == pytest.approx(exploitability("gem_dee"), abs=1e-9)


def test_best_responses_for_each_seat_make_one_agent():
    first, second = (best_response.BestResponsePolicy(TINY, seat, policy.UniformRandomPolicy(TINY)) for seat in (0, 1))
    agent = load(first, "dubh_solus", game_options=TINY_OPTIONS, player_1=second)
    assert returns(agent, 200).mean() == pytest.approx(exploitability("random", TINY_OPTIONS), abs=0.15)


@pytest.mark.parametrize("game", [DAS, SHORT], ids=["das", "dubh_solus"])
@pytest.mark.parametrize("has_resampler", [False, True])
def test_is_mcts_plays_whole_games_that_the_seed_settles(game, has_resampler, tmp_path):
    bot = is_mcts(game)
    if has_resampler:
        bot.set_resampler(resampler())
    own_resampler, own_state = bot._resampler_cb, bot._random_state.get_state()[1].tolist()

    def played(agent, folder):
        returns(agent, replays=tmp_path / folder)
        return [file.read_text() for file in sorted((tmp_path / folder).rglob("*.json*"))]

    assert played(bot, "a") == played(bot, "b") == played(pickle.loads(pickle.dumps(load(bot))), "c") != []
    assert (bot._resampler_cb, bot._random_state.get_state()[1].tolist()) == (own_resampler, own_state)
    view = after(game, 1, 2).view(0)
    assert len({load(bot, seed=seed).act(view) for seed in range(6)}) > 1


def test_is_mcts_beats_random():
    assert returns(is_mcts(pyspiel.load_game("dasolus_dubh_solus(turn_limit=1,stops=0)"), 40), 20).mean() > 0.3


@pytest.mark.parametrize(
    "make",
    [
        lambda seat: UniformRandomBot(0, np.random),
        lambda seat: PolicyBot(0, np.random, policy.FirstActionPolicy(SHORT)),
        lambda seat: mcts.MCTSBot(SHORT, 1.0, 4, mcts.RandomRolloutEvaluator()),
        lambda seat: pyspiel.MCTSBot(SHORT, pyspiel.RandomRolloutEvaluator(1, 0), 1.0, 20, 10, False, 0, False),
        lambda seat: pyspiel.make_uniform_random_bot(seat, 0),
        lambda seat: pyspiel.make_stateful_random_bot(SHORT, seat, 0),  # It checks all that it is told.
    ],
)
def test_other_bots_play_both_seats(make):
    agent = load(make(0), "dubh_solus", game_options={"turn_limit": 2}, player_1=make(1))
    assert returns(agent).shape == (2, 2)


def test_a_bots_honesty_is_measured_on_other_hands():
    report = evaluate(is_mcts(TINY, 2), "random+curious", games=2, honesty=True, leak_games=2, exploitability=False)
    assert report.honesty


def test_they_play_in_envs_and_round_robins_and_take_talk_modifiers():
    envs = gymnasium.make_vec("dasolus/DubhSolus-v0", 3, opponent=load(is_mcts(SHORT)), turn_limit=2)
    envs.reset(seed=0)
    assert sum(envs.step(envs.action_masks().argmax(axis=1))[2].sum() for _ in range(18)) >= 6  # 9 each at most.
    agents = {"first": policy.FirstActionPolicy(SHORT), "bot": copy.deepcopy(load(is_mcts(SHORT))), "random": "random"}
    assert "first" in str(round_robin(agents, games=2))
    assert returns(load(Hashed(SHORT), answers="honest", asks="silent")).shape == (2, 2)
    with pytest.raises(InputError, match="listening"):
        load(Hashed(SHORT), listens="wary")


def test_a_factory_works_in_a_command(dasolus, tmp_path):
    (tmp_path / "spiel_factory.py").write_text(
        "import pyspiel, dasolus.adapters.openspiel\nfrom open_spiel.python import policy\n"
        "def make(): return policy.FirstActionPolicy(pyspiel.load_game('dasolus_das(patrons=False)'))\n"
        "def uniform(): return pyspiel.UniformPolicy()"
    )
    status, printed, _ = dasolus("evaluate", "spiel_factory:make", "--games", 4)
    assert status == 0 and "patrons=False" in printed and "Exploitability: 1.0000 (exact)" in printed
    status, _, errors = dasolus("evaluate", "spiel_factory:uniform", "--games", 4)
    assert status and "--game" in errors


@pytest.mark.parametrize(
    ("given", "keywords", "message"),
    [
        (Hashed(DAS), {"game": "dubh_solus"}, "plays das, not dubh_solus"),
        (Hashed(DAS), {"game_options": {"tribe": "life"}}, "options {'tribe': 'gold'}.* under {'tribe': 'life'}"),
        (is_mcts(TINY), {"game_options": {"lie_cost": 0.5}}, "'lie_cost': 0.25.*'lie_cost': 0.5"),
        (Hashed(SHORT), {"player_1": Hashed(TINY)}, "made for the options"),
        (Hashed(pyspiel.load_game("kuhn_poker")), {}, "made for kuhn_poker"),
        (pyspiel.UniformPolicy(), {}, "give game= and game_options="),
        (Hashed(DAS), {"argmax": True}, "unknown keyword"),
        (pyspiel.OutcomeSamplingMCCFRSolver(DAS), {}, r"average_policy\(\)"),
        (pyspiel.ISMCTSBot(0, pyspiel.RandomRolloutEvaluator(1, 0), 1.0, 5), {"game": "das"}, "algorithms.ismcts"),
    ],
)
def test_what_cannot_play_is_refused(given, keywords, message):
    with pytest.raises(InputError, match=message):
        load(given, **keywords)


def test_one_for_another_seat_or_other_options_is_refused_in_play():
    (first_only := Hashed(DAS)).player_ids = [0]
    with pytest.raises(InputError, match=r"not made for player_1.*player_1="):
        returns(first_only)
    for wrong in (pyspiel.make_uniform_random_bot(0, 0), pyspiel.TabularPolicy({})):
        with pytest.raises(AgentError, match="no distribution over the legal actions"):
            returns(wrong, game="das")


def test_a_position_whose_history_it_has_not_seen_is_refused():
    match, blood = das_v0.env(series="match"), das_v0.env(tribe="blood")
    longer = dubh_solus_v0.env(turn_limit=3)
    for env, game in ((match, DAS), (blood, DAS), (longer, SHORT)):
        env.reset(seed=0)
        with pytest.raises(InputError, match="cannot rebuild the history"):
            load(Hashed(game)).act(env.observe(env.agent_selection))
    with pytest.raises(InputError, match="each of its decisions"):
        load(Hashed(SHORT)).act(after(SHORT, 30, 20, 252, 273, 253, 273).view(0))


def test_a_subclass_with_act_stays_the_users_own_agent():
    class Both(Hashed):
        def act(self, view):
            return int(view["action_mask"].argmax())

    assert load(Both(DAS), "das").act(after(DAS, 0, 0).view(0)) == 0
