"""The yardstick against a slow statement of its definition, and against its recorded choices."""

import copy
import json
import random
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from agent_helpers import ASK, NO, YES, random_views, start, to_act
from plain import dubh_solus as plain

from dasolus.agents import load
from dasolus.envs import dubh_solus_v0

RECORDED = Path(__file__).parents[1] / "data" / "choices" / "greedy.json"


def total_in_tenths(game, player):
    held = [triangle for triangle in plain.STAR if game.owner(triangle) == player]
    pieces = sum(piece["owner"] == player for stack in game.board for piece in stack)
    return 7 * len(held) + 3 * sum(bool(game.blocks(triangle)) for triangle in held) + 4 * pieces


def after(game, action):
    trial = copy.copy(game)
    trial.board, trial.waiting = [list(stack) for stack in game.board], [list(line) for line in game.waiting]
    trial.turns, trial.events = list(game.turns), Counter()
    trial.step(action)
    return trial


def best_moves(game):
    me, scores = game.player, {}
    for pick in (action for action in game.legal_actions() if action < plain.LAND):
        holding = after(game, pick)
        for landing in holding.legal_actions():
            result = after(holding, landing)
            wins = result.returns is not None and result.returns[me] > 0
            scores[pick, landing] = np.inf if wins else total_in_tenths(result, me) - total_in_tenths(result, 1 - me)
    return {move for move, score in scores.items() if score == max(scores.values())}


def move_chances(agent, state):
    chances, picks = {}, agent.probabilities(to_act(state))
    for pick in np.flatnonzero(picks).tolist():
        holding = state.clone()
        holding.apply(pick)
        landings = agent.probabilities(to_act(holding))
        chances |= {(pick, landing): picks[pick] * landings[landing] for landing in np.flatnonzero(landings).tolist()}
    return chances


@pytest.mark.parametrize(
    ("seed", "options"), [(0, {}), (1, {"glas": True}), (2, {"return_on_capture": True, "spirits_ignore_cards": True})]
)
def test_greedy_is_uniform_over_the_best_whole_moves(seed, options):
    options, choices = options | {"stops": 0, "turn_limit": 20}, random.Random(seed)
    hands = choices.sample(plain.HANDS, 2)
    state, game = start("dubh_solus", chance={"hands": hands}, **options), plain.DubhSolus(hands, **options)
    agent, compared = load("greedy", seed=seed), 0
    while not state.over:
        if game.picked is None and sum(game.turns) % 3 == 0:
            assumed = copy.copy(game)
            assumed.hands = list(hands)
            assumed.hands[1 - game.player] = dubh_solus_v0.HANDS[dubh_solus_v0.belief(to_act(state)).argmax()].tolist()
            expected = best_moves(assumed)
            assert move_chances(agent, state) == pytest.approx(dict.fromkeys(expected, 1 / len(expected)))
            compared += 1
        action = agent.act(to_act(state)) if choices.random() < 0.6 else choices.choice(state.legal_actions())
        state.apply(action)
        game.step(action)
    assert compared >= 10


def test_a_winning_move_comes_before_material():
    """Capturing the two pieces on 22 is worth more than a second star triangle, unless that wins the count."""

    def dark_moves(turn_limit):
        bright, dark = {"spirit": [1], "farmer": [22], "sailor": [22, 40]}, {"spirit": [21], "farmer": [16]}
        state = dubh_solus_v0.position(
            bright=bright, dark=dark, hands=[[2, 1, 1, 1]] * 2, to_move="dark", turn_limit=turn_limit, stops=0
        )
        (move,) = move_chances(load("greedy"), state)
        for action in move:
            state.apply(action)
        return plain.named_by(plain.DARK, action - plain.LAND), state.returns

    assert dark_moves(turn_limit=60) == (22, [0, 0])
    assert dark_moves(turn_limit=1)[1] == [-1, 1]


def test_greedy_never_asks_and_answers_at_random_where_it_may():
    views = random_views("dubh_solus", 8, turn_limit=6)
    chances, masks = load("greedy").probabilities(views), views["action_mask"]
    free = masks[:, NO] & masks[:, YES] == 1
    assert masks[:, ASK].any()
    assert not chances[:, ASK:NO].any()
    assert free.any()
    assert (chances[free, NO : YES + 1] == 0.5).all()


def greedy_game(seed, options):
    state, agent, actions = start("dubh_solus", seed, **options), load("greedy", seed=seed), []
    while not state.over:
        actions.append(agent.act(to_act(state)))
        state.apply(actions[-1])
    return actions


def test_recorded_choices_pin_greedy():
    """Scores against greedy are comparable only while these hold."""
    games = json.loads(RECORDED.read_text())
    assert len(games) == 4
    for game in games:
        assert greedy_game(game["seed"], game["options"]) == game["actions"]
