"""The searchers: their moves, questions and budget."""

import numpy as np
import pytest
from agent_helpers import ASK, NO, play_batch, random_views, repeated, rows_of, start, to_act

from dasolus.agents import load
from dasolus.envs import InputError, dubh_solus_v0
from dasolus.evaluation import evaluate

TRUE_ANSWERS = np.array([[hand[suit] >= n for suit in range(4) for n in range(1, 6)] for hand in dubh_solus_v0.HANDS])


def finish_turn(state, agent):
    state, mover = state.clone(), state.player
    while state.player == mover and not state.over:
        state.apply(agent.act(to_act(state)))
    return state


def can_win_now(state):
    return any(result.returns[state.player] > 0 for _, result in whole_turns(state))


def test_search_avoids_the_reply_that_greedy_walks_into():
    """Each side has one turn left. The move that leaves Bright the most material lets Dark win the count."""
    state = dubh_solus_v0.position(
        bright={"genius": [12], "farmer": [35, 44], "sailor": [35]},
        dark={"genius": [1], "sailor": [11]},
        hands=[[2, 1, 1, 1]] * 2,
        turn_limit=1,
        stops=0,
    )
    for seed in range(4):
        assert can_win_now(finish_turn(state, load("greedy", seed=seed)))
        for name in ("search", "pretrained_search", "pretrained_2_search"):
            assert not can_win_now(finish_turn(state, load(name, seed=seed)))


@pytest.mark.parametrize(
    "name", ["search", "search_fast", "builder", "raider", "trapper", "pretrained_search", "pretrained_2_search"]
)
def test_a_searcher_takes_a_winning_move(name):
    state = dubh_solus_v0.position(
        bright={"spirit": [0]}, dark={"farmer": [1]}, hands=[[2, 1, 1, 1], [1, 1, 1, 2]], stops=0
    )
    assert finish_turn(state, load(name)).returns == [1, -1]


def whole_turns(state):
    """Each pick and landing, with the state that it leads to."""
    for pick in state.legal_actions():
        holding = state.clone()
        holding.apply(pick)
        for landing in holding.legal_actions():
            result = holding.clone()
            result.apply(landing)
            yield (pick, landing), result


@pytest.mark.parametrize("name", ["search", "pretrained_search", "pretrained_2_search"])
def test_a_searcher_plays_the_move_that_brute_force_finds_for_the_deal(name):
    """Each side has one turn left. Bright's best move depends on whether Dark's geniuses or its spirits are free."""
    pieces = {"bright": {"spirit": [17], "sailor": [11]}, "dark": {"spirit": [39], "genius": [3]}}
    best_by_deal = []
    for hands in ([[1, 0, 2, 2], [1, 0, 3, 1]], [[0, 1, 2, 2], [0, 1, 3, 1]]):
        options, worst = {"deal": {"bright": "deck", "dark": hands}, "turn_limit": 1, "stops": 0}, {}
        for hand in hands:
            state = dubh_solus_v0.position(**pieces, hands=[[2, 1, 1, 1], hand], **options)
            for move, after in whole_turns(state):
                value = after.returns[0] if after.over else min(end.returns[0] for _, end in whole_turns(after))
                worst[move] = min(worst.get(move, 1), value)
        best_by_deal.append({move for move in worst if worst[move] == max(worst.values())})
        for seed in range(4):
            agent, holding = load(name, seed=seed), state.clone()
            holding.apply(pick := agent.act(to_act(holding)))
            assert (pick, agent.act(to_act(holding))) in best_by_deal[-1]
    assert not set.intersection(*best_by_deal)


def test_search_asks_the_question_whose_answer_is_least_predictable():
    players, asked = [load("search_fast"), load("search_fast+honest")], 0
    for _, step, actions in play_batch("dubh_solus", players, 8, turn_limit=3, dark_may_lie=False):
        for row in np.flatnonzero(step.action_mask[:, ASK]):
            doubt = 0.5 - abs(dubh_solus_v0.belief(step.observation[row]) @ TRUE_ANSWERS - 0.5)
            if ASK <= actions[row] < NO:
                assert doubt[actions[row] - ASK] == pytest.approx(doubt.max(), abs=1e-4)
                assert doubt.max() > 0
                asked += 1
            else:
                assert doubt.max() < 0.001
    assert asked > 50


def test_search_does_not_repeat_a_question_that_dark_has_answered():
    players = [load("search_fast+ignoring"), load("greedy+honest")]
    *_, (batch, _, _) = play_batch("dubh_solus", players, 16, turn_limit=4)
    assert dubh_solus_v0.OBSERVATION.read(batch.observe(0)["observation"], "answers")[:, 1].max() == 1


def test_a_larger_budget_plays_better():
    strong, weak = load("search", nodes=1500), load("search", nodes=1)
    assert evaluate(strong, weak, games=100, game_options={"turn_limit": 6}).matches[0].overall.score.low > 0.5


def test_search_beats_greedy():
    report = evaluate(load("search", nodes=1500), "greedy", games=40, game_options={"turn_limit": 10})
    assert report.matches[0].overall.score.low > 0.5


def test_styles_choose_differently():
    views = rows_of(random_views("dubh_solus", 2, turn_limit=20, stops=0), slice(-60, None))
    builder, raider, plain = (load(name, nodes=1500).act(views) for name in ("builder", "raider", "search"))
    assert (builder != raider).mean() > 0.1
    assert (builder != plain).any()
    assert (raider != plain).any()


def test_search_answers_at_random_where_it_may():
    state = start("dubh_solus")
    state.apply(ASK)
    assert np.mean(load("search").act(repeated(to_act(state), 1000)) == NO) == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("settings", [{"nodes": 0}, {"depth": 9}, {"width": 17}, {"trust": 2}, {"node": 5}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        load("search", **settings)
