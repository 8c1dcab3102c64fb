"""Dubh Solus against the reference board, the reference games and the plain implementation."""

import random
from collections import Counter
from math import comb, prod

import numpy as np
import pytest
from env_helpers import KINDS, REFERENCE_GAMES, fields, reference_states, start
from plain import dubh_solus as plain
from scipy import stats

from dasolus.envs import dubh_solus_v0
from dasolus.envs.dubh_solus import board

OPTIONS = [
    {},
    {"glas": True},
    {"stops": 0, "reward": "points"},
    {"stops": 10, "questions_per_stop": 1, "dark_may_lie": False},
    {"stops": 1, "questions_per_stop": 4, "turn_limit": 25},
    {"return_on_capture": True},
    {"spirits_ignore_cards": True},
    {"glas": True, "return_on_capture": True, "spirits_ignore_cards": True, "reward": "points"},
    {"stops": [4, 1], "questions": [["air", 5], ["fire", 1], ["earth", 2]], "lie_cost": 0.25, "turn_limit": 12},
    {"stops": [0, 2], "questions": [], "turn_limit": 5},
]


def test_the_board_tables_equal_the_reference():
    assert dubh_solus_v0.MIRROR.tolist() == plain.MIRROR
    for number, triangle in enumerate(plain.BOARD):
        assert np.flatnonzero(board.SHARES_SIDE[number]).tolist() == triangle["side"]
        assert np.flatnonzero(board.SHARES_POINT[number]).tolist() == triangle["touch"]
        assert [np.flatnonzero(row).tolist() for row in board.BETWEEN[number]] == list(map(sorted, triangle["between"]))


@pytest.mark.parametrize("game", REFERENCE_GAMES)
def test_the_reference_games_replay(game):
    *states, last = reference_states(game)
    offers = [state.legal_actions() for state in states]
    assert [state.player for state in states] == game["actor"]
    assert list(map(len, offers)) == game["legal_count"]
    assert list(map(sum, offers)) == game["legal_sum"]
    assert (last.over, last.returns) == (True, game["returns"])
    assert np.array(fields(last)["pieces"])[:, :, :21].any(axis=1).sum(axis=1).tolist() == game["star"]


def expected_view(model, seat):
    pair = (seat, 1 - seat)
    pieces, turned, answers = np.zeros((2, 4, 49), int), np.zeros((2, 49), int), np.zeros((2, 4, 5, 2), int)
    for triangle, stack in enumerate(model.board):
        for each in stack:
            pieces[pair.index(each["owner"]), each["kind"], plain.named_by(seat, triangle)] += 1
            if each["turned"]:
                turned[each["kind"] - plain.FARMER, plain.named_by(seat, triangle)] += 1
    for who, suit, count, yes in model.answers:
        answers[pair.index(who), suit, count - 1, int(yes)] += 1

    def lines(read):
        return [[read(entry, p) for entry in model.waiting[p]] + [0] * (28 - len(model.waiting[p])) for p in pair]

    return {
        "pieces": pieces,
        "turned": turned,
        "answers": answers,
        "hand": model.hands[seat],
        "waiting": lines(lambda entry, _: entry["kind"] + 1),
        "clocks": lines(lambda entry, p: entry["last_turn"] - model.turns[p] if entry["last_turn"] else 0),
        "stops_left": [model.stops[p] for p in pair],
        "to_act": model.player == seat and model.returns is None,
        "turn": sum(model.turns),
        "asked": model.asked,
        "question": 0 if model.question is None else model.question[0] * 5 + model.question[1],
        "picked_kind": 0 if model.picked is None else model.picked[1] + 1,
        "picked_triangle": 0 if model.picked is None else plain.named_by(seat, model.picked[0]) + 1,
    }


def play_both(state, model, choices):
    """Play one game in both implementations, comparing them after every action."""
    while True:
        offered, seat = model.legal_actions(), choices.randrange(2)
        assert state.legal_actions() == offered
        observation = state.observe(seat)["observation"]
        for name, value in expected_view(model, seat).items():
            assert np.array_equal(dubh_solus_v0.OBSERVATION.read(observation, name), value), name
        if state.over:
            assert state.returns == model.returns
            return
        assert state.player == model.player
        probe = choices.randrange(275)
        if probe not in offered:
            trial = state.clone()
            trial.apply(probe, forfeit=True)
            assert trial.over and fields(trial, state.player)["outcome"] == [-1, 1]
        action = choices.choice(offered)
        state.apply(action)
        model.step(action)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_plain_and_compiled_agree_in_random_games(options):
    choices = random.Random(str(options))
    for seed in range(3):
        state = start(dubh_solus_v0, seed, **options)
        hands = fields(state, 0)["hand"], fields(state, 1)["hand"]
        play_both(state, plain.DubhSolus(hands, **options), choices)


def test_plain_and_compiled_agree_from_random_setups():
    choices, events, lies = random.Random(0), Counter(), 0
    for seed in range(80):
        triangles, most = choices.sample(range(49), 12), choices.choice([1, 2, 7])
        setup = {
            side: {
                kind: choices.choices(own, k=choices.randint(1, most))
                for kind in choices.sample(KINDS, choices.randint(1, 4))
            }
            for side, own in (("bright", triangles[:6]), ("dark", triangles[6:]))
        }
        options = choices.choice(OPTIONS) | {"setup": setup, "turn_limit": 9, "lie_cost": choices.choice([0, 0.5])}
        state = start(dubh_solus_v0, seed, **options)
        model = plain.DubhSolus((fields(state, 0)["hand"], fields(state, 1)["hand"]), **options)
        play_both(state, model, choices)
        events, lies = events + model.events, lies + model.lies() * options["lie_cost"]
    assert lies and {"convert", "capture", "return", "lost", "outright"} <= set(events)


def scattered(choices, options):
    """One random position in both implementations. Random games from the start seldom reach the rare rules."""
    hands = [choices.choice([(2, 1, 1, 1), choices.choice(plain.HANDS)]) for _ in range(2)]
    model = plain.DubhSolus(hands, **options)
    model.board = [[] for _ in range(49)]
    owners = [*choices.choices((0, 1), weights=choices.choice([(1, 1), (1, 3), (3, 1)]), k=47), 0, 1]
    shares = [choices.choice((0.05, 0.5, 1)) for _ in range(2)]
    named = {group: {kind: [] for kind in KINDS[2 * (group == "turned") :]} for group in ("bright", "dark", "turned")}
    for owner, kind, _ in np.ndindex(2, 4, 7):
        is_turned = owner == 0 and kind >= 2 and not options.get("glas") and choices.random() < 0.3
        side = owner or int(is_turned)
        if choices.random() < shares[side]:
            triangle = choices.choice([at for at in range(7 * is_turned, 49) if owners[at] == side])
            model.board[triangle].append(plain.piece(side, kind, is_turned))
            named["turned" if is_turned else ("bright", "dark")[side]][KINDS[kind]].append(triangle)
        elif not model.plays_as_bright(owner):
            model.waiting[owner].append({"kind": kind, "last_turn": None})
    return dubh_solus_v0.position(hands=hands, **named, **options), model


def test_plain_and_compiled_agree_from_random_positions():
    choices, events = random.Random(0), Counter()
    for number in range(160):
        state, model = scattered(choices, OPTIONS[number % len(OPTIONS)] | {"turn_limit": 9})
        play_both(state, model, choices)
        events += model.events
    assert set(events) == {"pass", "convert", "capture", "recapture", "return", "strayed", "turn", "lost", "outright"}


def test_both_hands_come_from_one_shuffled_deck():
    games = dubh_solus_v0.batch(20_000)
    games.reset()
    dark, bright = games.hidden(0), games.hidden(1)
    odds = np.array([prod(comb(13, count) for count in hand) / comb(52, 5) for hand in plain.HANDS])
    for hands in (bright, dark):
        dealt = Counter(map(tuple, hands.tolist()))
        assert stats.chisquare([dealt[hand] for hand in plain.HANDS], odds * len(games)).pvalue > 0.001
    # Separate decks would give no correlation. One deck gives -5/47 in each suit.
    assert np.corrcoef(bright.ravel(), dark.ravel())[0, 1] == pytest.approx(-5 / 47, abs=0.015)
