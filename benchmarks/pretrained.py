"""The strength of the shipped networks, and the time that they take to move. Run it on an idle machine."""

import time
from collections.abc import Iterator

import numpy as np

from dasolus.agents import load
from dasolus.envs import dubh_solus_v0
from dasolus.envs.dubh_solus.record import ASK, LAND
from dasolus.evaluation import evaluate, exploitability

from .common import REPORTING_SEED, Figure, measure_chosen

SCRIPTED = ("random", "greedy", "search_fast", "builder", "raider", "trapper", "search")
TARGETS = {("pretrained", "greedy"): 0.68, ("pretrained_search", "greedy"): 0.80, ("pretrained_search", "search"): 0.55}


def _scores(agent: str, games: dict[str, int], glas: bool = False) -> Iterator[Figure]:
    for opponent, count in games.items():
        report = evaluate(
            agent, opponent, game="dubh_solus", games=count, seed=REPORTING_SEED, game_options={"glas": glas}
        )
        least = -np.inf if glas else TARGETS.get((agent, opponent), -np.inf)
        yield Figure(
            f"{agent} against {opponent}{', glas' * glas}, {count} games", report.matches[0].overall.score, least
        )


def das() -> Iterator[Figure]:
    yield Figure("das exploitability", exploitability(load("pretrained", "das")), most=0.02)


def network() -> Iterator[Figure]:
    yield from _scores("pretrained", dict.fromkeys(SCRIPTED, 500) | {"greedy": 2000})
    yield from _scores("pretrained", {"greedy": 1000, "search": 300}, glas=True)


def search() -> Iterator[Figure]:
    yield from _scores(
        "pretrained_search", dict.fromkeys((*SCRIPTED[1:], "pretrained"), 300) | {"greedy": 2000, "search": 600}
    )
    yield from _scores("pretrained_search", {"greedy": 400, "search": 300}, glas=True)


def seconds_by_move(name: str) -> list[float]:
    """One game at a time, as in a user's own loop. A move takes in its questions, its pick and its landing."""
    env, agent = dubh_solus_v0.env(), load(name, "dubh_solus")

    def one_game(seed: int) -> Iterator[float]:
        env.reset(seed=seed)
        seconds = 0.0
        for _ in env.agent_iter():
            view, _, over, _, _ = env.last()
            if over:
                return
            start = time.perf_counter()
            action = agent.act(view)
            seconds += time.perf_counter() - start
            if LAND <= action < ASK:
                yield seconds
                seconds = 0.0
            env.step(action)

    _compiling, *games = (list(one_game(REPORTING_SEED + number)) for number in range(6))
    return [seconds for game in games for seconds in game]


def timing() -> Iterator[Figure]:
    for name in ("pretrained", "pretrained_search"):
        seconds = seconds_by_move(name)
        yield Figure(f"{name}, mean ms a move", 1000 * float(np.mean(seconds)), most=50)
        yield Figure(f"{name}, longest move in ms", 1000 * max(seconds), most=50)


if __name__ == "__main__":
    measure_chosen(__doc__, das, network, search, timing)
