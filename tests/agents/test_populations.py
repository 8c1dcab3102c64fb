"""A dict of weights as an agent: its play, its probabilities, and every place that takes an agent."""

import json
from collections import Counter

import gymnasium
import numpy as np
import pytest

from dasolus.agents import ChatAgent, ExactAgent, Population, load
from dasolus.envs import InputError, das_v0, dubh_solus_v0
from dasolus.evaluation import benchmark, compare, decision_table, evaluate, posterior, round_robin, run_league

SMALL = {"scenario": "small"}
ENVS = {
    "das": lambda: das_v0.env(),
    "series": lambda: das_v0.env(series="match", seals=(1, 0)),
    "dubh_solus": lambda: dubh_solus_v0.env(turn_limit=40),
}


class Tilted:
    """It has its own odds for every action, which change with the number of decisions that it has seen."""

    def __init__(self, seed):
        self.odds = np.random.default_rng(seed).uniform(1, 2, 300)

    def initial_state(self):
        return np.zeros(1)

    def probabilities(self, view, state):
        weights = view["action_mask"] * np.roll(self.odds, int(state[0]))[: len(view["action_mask"])]
        return weights / weights.sum(), state + 1


def first(view):
    return view["action_mask"].nonzero()[0][0]


def last(view):
    return view["action_mask"].nonzero()[0][-1]


class LastWithReset:
    def reset(self, seed):
        self.is_reset = True

    def act(self, view):
        assert self.is_reset
        return last(view)


def styles(view, action):
    """Which of `first` and `last` would have played this."""
    return {player for player in (first, last) if player(view) == action}


def decisions(env, seed):
    env.reset(seed=seed)
    while not any(env.terminations.values()):
        yield env.agent_selection, env.observe(env.agent_selection)


@pytest.mark.parametrize("resets", [True, False])
@pytest.mark.parametrize("make_env", [*[*ENVS.values()][:2], lambda: dubh_solus_v0.env(**SMALL)])
def test_one_member_plays_each_game_and_seat_even_if_nobody_resets(make_env, resets):
    env, drawn = make_env(), Counter()
    agent = load({first: 1, last: 3}, env.game.name, game_options=env.game.all_option_values())
    for seed in range(120):
        fitting = {player: {first, last} for player in env.possible_agents}
        if resets:
            agent.reset()
        for player, view in decisions(env, seed):
            env.step(action := agent.act(view))
            fitting[player] &= styles(view, action)
        assert all(len(each) == 1 for each in fitting.values())
        drawn[tuple(each.pop() is last for each in fitting.values())] += 1
    assert len(drawn) == 4 and 52 < drawn[True, True] < 83


@pytest.mark.parametrize("resets", [True, False])
def test_a_batch_has_a_member_for_each_row_and_game(resets):
    games, agent = das_v0.batch(200, series="match"), load({first: 1, last: 3}, "das")
    step, states = games.reset(seed=0), [agent.initial_state(200) for _ in range(2)]
    used, drawn = np.zeros((200, 2), bool), []
    for _ in range(30):
        (host, states[0]), (guest, states[1]) = (agent.act(games.observe(seat), states[seat]) for seat in range(2))
        rows = np.flatnonzero(step.player == 0)
        used[rows, (host[rows] != step.action_mask[rows].argmax(axis=1)).astype(int)] = True
        step = games.step(np.where(step.player, guest, host))
        assert not used.all(axis=1).any()
        drawn += used[step.done, 1].tolist()
        used[step.done] = False
        for state in states if resets else ():
            state[step.done] = agent.initial_state()
    assert len(drawn) > 400 and np.mean(drawn) == pytest.approx(0.75, abs=0.06)


@pytest.mark.parametrize("name", ENVS)
def test_probabilities_weigh_each_member_by_its_own_earlier_actions(name):
    env, members, prior = ENVS[name](), [Tilted(seed) for seed in range(3)], np.array([1.0, 2.0, 3.0])
    agent, widest = load(dict(zip(members, prior, strict=True)), env.game.name), 0
    assert isinstance(agent, ExactAgent)
    for seed in range(2 if name == "dubh_solus" else 15):
        seats = {player: (prior, 0, agent.initial_state()) for player in env.possible_agents}
        for player, view in decisions(env, seed):
            weights, count, state = seats[player]
            by_member = np.array([member.probabilities(view, np.array([count]))[0] for member in members])
            expected = weights @ by_member / weights.sum()
            probs, state = agent.probabilities(view, state.astype(np.float32))  # As a rollout buffer may keep it.
            assert probs == pytest.approx(expected, abs=1e-6)
            assert agent.probabilities(view) == pytest.approx(expected, abs=1e-9)
            widest = max(widest, abs(expected - prior @ by_member / prior.sum()).max())
            env.step(action := agent.act(view))
            seats[player] = weights * by_member[:, action], count + 1, state
    assert widest > 1e-4


def test_members_without_probabilities_or_with_reset_play_whole_games():
    pool = {first: 1, LastWithReset(): 1}
    assert not hasattr(load(pool, "das"), "probabilities")
    rows = evaluate(pool, "xen", games=40, game_options={"series": "match"}, game="das", decisions=True).decisions
    by_game = {}
    for row in rows.to_pylist():
        if row["agent"] == "{first: 0.5, LastWithReset: 0.5}":
            by_game.setdefault(row["game"], set()).add(row["action"] in (119, 124))
    assert Counter(map(len, by_game.values())) == {1: 40} and set.union(*by_game.values()) == {False, True}


def test_one_object_with_a_memory_cannot_sit_on_both_sides():
    member = LastWithReset()
    with pytest.raises(InputError, match="object of its own"):
        evaluate({member: 1, "xen": 1}, member, games=2)


def test_a_lone_member_plays_as_it_would_by_itself():
    alone, drawn = (evaluate(agent, "nash", games=60).matches[0].overall for agent in ("xen", {"xen": 2, "faa": 0}))
    assert alone == drawn


def test_nested_populations_are_flattened_and_any_member_settles_the_game():
    agent = load({"random": 2, load({"xen": 1, "counter": 3, "faa": 0}): 2, first: 4})
    assert isinstance(agent, Population) and agent.game.name == "das"
    assert [member.name for member in agent.members] == ["random", "xen", "counter", "first"]
    assert agent.weights.tolist() == [0.25, 0.0625, 0.1875, 0.5]
    assert repr(load({"xen": 1e308, "counter": 1e308})) == "<agent '{xen: 0.5, counter: 0.5}' of das_v0>"


def test_keywords_go_to_every_member():
    agent = load({"search_fast": 1, "builder": 1}, answers="honest", nodes=10)
    assert [member.name for member in agent.members] == ["search_fast+honest", "builder+honest"]
    with pytest.raises(InputError, match="unknown keyword for greedy"):
        load({"search_fast": 1, "greedy": 1}, nodes=10)


@pytest.mark.parametrize(
    ("pool", "cause"),
    [
        *(({"xen": 1, "faa": bad}, "finite weights") for bad in (-1, np.nan, np.inf, "1", None)),
        ({}, "at least one above zero"),
        ({"xen": 0}, "at least one above zero"),
        ({"xen": 1, "conter": 0}, "Did you mean 'counter'"),
        ({"xen": 1, "greedy": 1}, "plays dubh_solus, not das"),
    ],
)
def test_a_pool_and_a_population_refuse_the_same_mistakes(pool, cause):
    for take in (load, lambda pool: gymnasium.make("dasolus/Das-v0", opponent=pool)):
        with pytest.raises(InputError, match=cause):
            take(pool)


def test_a_language_model_is_refused():
    with pytest.raises(InputError, match="a population has no budget for calls"):
        load({"xen": 1, ChatAgent(lambda messages: "1"): 1})


def test_it_is_an_opponent_in_a_single_agent_env():
    env = gymnasium.make("dasolus/Das-v0", opponent=load({"xen": 1, LastWithReset(): 1}))
    for seed in range(5):
        env.reset(seed=seed)
        while not env.step(env.unwrapped.action_masks().argmax())[2]:
            pass


def test_the_posterior_over_a_hand_is_that_of_the_members_by_their_likelihoods():
    env, members = dubh_solus_v0.env(turn_limit=2), [Tilted(0), Tilted(1)]
    agent = load({members[0]: 1, members[1]: 3}, "dubh_solus")
    for _, view in decisions(env, 1):
        env.step(agent.act(view))
    replay = env.unwrapped.replay()
    found = posterior(replay, "dark", {members[0]: 1, members[1]: 3})
    likelihoods = []
    for member in members:
        # By Bayes' rule, a hand's likelihood is the evidence times its posterior over its prior.
        alone, count, likelihood = posterior(replay, "dark", member), 0, 1.0
        for state, action in zip(replay.states(), replay.actions, strict=False):
            if (view := state.observe(1))["action_mask"].any():
                likelihood *= member.probabilities(view, np.array([count]))[0][action]
                count += 1
        hand = dubh_solus_v0.HANDS.tolist().index(dubh_solus_v0.OBSERVATION.read(view["observation"], "hand").tolist())
        likelihoods.append(likelihood * alone[-1] / alone[-1, hand])
    expected = likelihoods[0] + 3 * likelihoods[1]
    assert found.note == "exact" and found[-1] == pytest.approx(expected / expected.sum(), abs=1e-9)
    assert np.count_nonzero(expected) > 1
    table = decision_table(replay, agents={replay.players[1]: {members[0]: 1, members[1]: 3}}).to_pylist()
    assert [row for row in table if row["seat"] == 1][-1]["posterior_after"] == pytest.approx(found[-1], abs=1e-6)


def test_honesty_counts_what_the_mixture_reveals_and_not_its_members():
    def revealed(agent):
        settings = {"game_options": SMALL, "games": 40, "honesty": True, "exploitability": False}
        return evaluate(agent, "random+curious", game="dubh_solus", **settings).honesty[0][1].bits_revealed.mean

    assert revealed({"greedy+honest": 1, "greedy+always_false": 1}) == pytest.approx(0, abs=1e-9)
    assert revealed({"greedy+honest": 1, "random+honest": 1}) > 0.3


def test_a_searcher_reads_a_population():
    reader = load("search_fast", game_options=SMALL, reads={"greedy": 1, "random": 1})
    assert reader.name == "search_fast+reads={greedy: 0.5, random: 0.5}"
    assert evaluate(reader, {"greedy": 1, "random": 1}, games=10).matches[0].overall.games == 10


def test_comparisons_round_robins_leagues_and_the_benchmark_take_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pool, name = {"xen": 1, "counter": 3}, "{xen: 0.25, counter: 0.75}"
    result = compare([pool, dict(pool), {"xen": 3, "counter": 1}], "nash", against=pool, games=4)
    assert (result.against, result.left_out, len(result.a.agents)) == ([name], {name: name}, 2)
    assert result.exploitability_difference.mean > 0.7
    assert round_robin([pool, "nash"], games=2).names == [name, "nash"]
    assert round_robin({"mix": pool, "pure": "xen"}, games=2).names == ["mix", "pure"]
    with pytest.raises(InputError, match="put it in a list"):
        round_robin(pool)
    league = run_league({"players": [pool, {"agent": {first: 1, "xen": 1}, "name": "Tif"}]})
    assert {player["name"] for player in league["players"]} == {name, "Tif"}
    assert benchmark(pool, quick=True).exploitability == evaluate(pool, games=2).exploitability


def test_a_league_file_needs_consent_for_a_members_code(write):
    assert len(run_league(write("players: [{xen: 1, faa: 0.5}, {agent: {xen: 1, nash: 2}, count: 2}]"))["players"]) == 3
    with pytest.raises(InputError, match="runs code"):
        run_league(write("players: [xen, {agent: {xen: 1, 'own_module:make': 1}}]"))


def test_saved_matches_are_reused_only_for_the_same_members_and_weights(tmp_path):
    def saved_after_a_stop(weight):
        def stop(done, total):
            raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            agents = {"mix": {"xen": 1, "counter": weight}, "b": "nash", "c": "faa"}
            round_robin(agents, games=2, progress=tmp_path / "saved", on_match=stop)
        return (tmp_path / "saved").read_text().split("\n")[1:]

    first_time = saved_after_a_stop(3)
    assert len(first_time) == 1 and saved_after_a_stop(3) == first_time
    assert len(saved_after_a_stop(2)) == 2


def test_a_command_takes_it_in_braces(dasolus):
    pool = "{xen: 1, counter: 3}"
    status, printed, _ = dasolus("evaluate", pool, "--against", pool, "--against", "faa,nash", "--games", 2, "--json")
    opponents = [each["opponent"] for each in json.loads(printed)["results"]]
    assert (status, opponents) == (0, ["{xen: 0.25, counter: 0.75}", "faa", "nash"])
    assert dasolus("solve", "--against", pool)[0] == dasolus("compare", pool, "xen", "--games", 2)[0] == 0
    for typed in ("{xen: 1", "{xen:1}"):
        status, _, errors = dasolus("evaluate", typed)
        assert status == 2 and "population" in errors
