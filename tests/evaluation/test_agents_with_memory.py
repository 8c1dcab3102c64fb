"""An agent that remembers earlier games does not learn the opposing hand from the reuse of deals."""

import functools
import sys
import threading

import gymnasium
import numpy as np
import pytest

from dasolus.agents import Agent, load
from dasolus.agents.base import RandomAgent
from dasolus.envs import dubh_solus_v0
from dasolus.evaluation import compare, evaluate, round_robin

LAYOUT, PAIRS = dubh_solus_v0.OBSERVATION, 30
SHORT = {"game": "dubh_solus", "games": 2 * PAIRS, "game_options": {"turn_limit": 2, "stops": 0}}
WITH_QUESTIONS = SHORT | {"game_options": {"turn_limit": 2, "stops": 1}}  # Or no game is replayed with other answers.


class Noter:
    """Notes its hand at the start of each game."""

    def __init__(self):
        self.hands = []

    def act(self, view):
        seen = np.atleast_2d(view["observation"])
        starting = (LAYOUT.read(seen, "turn") < 2) & (LAYOUT.read(seen, "phase")[:, 0] == 1)
        self.hands += map(tuple, LAYOUT.read(seen, "hand")[starting].tolist())
        return view["action_mask"].argmax(axis=-1)


class Resetting(Noter):
    def reset(self, seed):
        pass


class Batched(Noter):
    batched = True


class Subclass(Agent):
    def __init__(self):
        super().__init__(dubh_solus_v0.batch(1).game)
        self.hands = []

    act = Noter.act
    choose = None


def true_hands(seat):
    states = evaluate("random", "random", **SHORT).matches[0].by_agent_seat[0].states
    return list(map(tuple, (states[:, LAYOUT.size :] if seat else LAYOUT.read(states, "hand")).tolist()))


def agreements(first, second):
    return sum(a == b for a, b in zip(first, second, strict=True))


MEASUREMENTS = {
    "evaluate": lambda agent: evaluate(agent, ["random", "random"], **SHORT),
    "honesty": lambda agent: evaluate(agent, "random", honesty=True, leak_games=0, samples=1, **WITH_QUESTIONS),
    "round robin": lambda agent: round_robin([agent, "random", "random"], **SHORT),
    "common opponent": lambda agent: compare("random", "random", agent, **SHORT),
}


@pytest.mark.parametrize("measure", MEASUREMENTS.values(), ids=MEASUREMENTS)
@pytest.mark.parametrize("kind", [Noter, Resetting, Batched, Subclass])
def test_the_same_deals_never_come_in_the_same_order(kind, measure):
    agent, truth = kind(), [true_hands(0), true_hands(1)]
    measure(agent)
    halves = [agent.hands[first : first + PAIRS] for first in range(0, len(agent.hands), PAIRS)]
    assert len(halves) == 4
    for index, half in enumerate(halves):
        assert sorted(half) in map(sorted, truth)
        assert all(agreements(half, other) < PAIRS / 3 for other in (*truth, *halves[:index]))


def test_the_shuffle_changes_no_result_of_an_agent_without_a_memory():
    class Stating:
        batched, probabilities = True, staticmethod(load("nash").probabilities)

    ours, theirs = (evaluate(agent, "random", game="das", games=400).matches[0] for agent in ("nash", Stating()))
    for own, other in zip(ours.by_agent_seat, theirs.by_agent_seat, strict=True):
        assert np.array_equal(own.states, other.states)


@pytest.mark.parametrize("keeps_them", [False, True])
def test_a_factory_is_called_for_each_half_whatever_it_keeps(keeps_them, monkeypatch):
    games_known, kept = [], []

    class Counting(Resetting):
        def __init__(self):
            super().__init__()
            self.games, self.lock = 0, threading.Lock()  # It cannot be copied.
            kept.extend([self] * keeps_them)

        def reset(self, seed):
            self.games += 1
            games_known.append(self.games)

    monkeypatch.setattr(sys.modules[__name__], "Counting", Counting, raising=False)
    round_robin([f"{__name__}:Counting", "random", "random"], **SHORT)
    assert (len(games_known), max(games_known)) == (4 * PAIRS, PAIRS)


def test_an_object_that_the_user_holds_plays_itself_though_a_factory_made_it(monkeypatch):
    module, shared = sys.modules[__name__], Resetting()
    monkeypatch.setattr(module, "SHARED", shared, raising=False)
    monkeypatch.setattr(module, "make", lambda: shared, raising=False)
    held = load(f"{__name__}:Resetting", "dubh_solus")
    for agent in (held, f"{__name__}:make"):
        evaluate(agent, "random", **SHORT)
    assert len(held.unwrapped.hands) == len(shared.hands) == 2 * PAIRS


@pytest.mark.parametrize("manners", ["", "+honest"])
def test_an_object_in_a_factorys_cache_plays_itself(manners, monkeypatch):
    monkeypatch.setattr(sys.modules[__name__], "make", make := functools.cache(lambda: Resetting()), raising=False)
    evaluate(f"{__name__}:make{manners}", "random", **SHORT)
    assert len(make().hands) == 2 * PAIRS


def test_an_agent_that_an_opponent_consults_draws_from_its_own_seed():
    def first_moves(helper_seed):
        class Consulting(Subclass):
            act = staticmethod(load("random", "dubh_solus", seed=helper_seed).act)

        envs = gymnasium.make_vec("dasolus/DubhSolus-v0", 8, opponent=Consulting(), seat=1)
        return envs.reset(seed=list(range(8)))[0].tobytes()

    assert first_moves(1) == first_moves(1) != first_moves(2)


class Rebuilding(RandomAgent):
    def act(self, view):
        return super().act({**view, "action_mask": view["action_mask"].copy()})


def test_a_subclass_that_rebuilds_its_view_draws_as_before():
    game = dubh_solus_v0.batch(1).game
    ours, theirs = (evaluate(kind(game), "random", **SHORT).matches[0] for kind in (RandomAgent, Rebuilding))
    assert np.array_equal(ours.by_agent_seat[0].states, theirs.by_agent_seat[0].states)
    envs = gymnasium.make_vec("dasolus/DubhSolus-v0", 2, opponent=Rebuilding(game), seat=1)
    assert len({envs.reset(seed=[other, 7])[0][1].tobytes() for other in range(4)}) == 1


def test_a_subclass_that_samples_twice_draws_afresh():
    draws = []

    class Twice(RandomAgent):
        def act(self, view):
            draws.extend([super().act(view), super().act(view)])
            return draws[-1]

    opponent = Twice(dubh_solus_v0.batch(1).game)
    gymnasium.make_vec("dasolus/DubhSolus-v0", 8, opponent=opponent, seat=1).reset(seed=list(range(8)))
    assert not np.array_equal(draws[0], draws[1])


def test_a_subclass_is_shown_only_the_observation_and_the_mask():
    shown = []

    class Watching(Subclass):
        def act(self, view):
            shown.append(sorted(view))
            return super().act(view)

    evaluate(Watching(), "random", **SHORT)
    gymnasium.make_vec("dasolus/DubhSolus-v0", 2, opponent=Watching(), seat=1).reset(seed=[1, 2])
    assert shown == [["action_mask", "observation"]] * len(shown)
