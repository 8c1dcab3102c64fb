"""What the scenarios must show, and the speed targets for solving and grading them on an otherwise idle machine.

Each measurement has a process of its own, and so builds its own tree. Imports and loading kernels are not timed.
"""

import argparse
import math
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from dasolus.agents.dubh_solus.exact.solver import equilibrium
from dasolus.agents.dubh_solus.exact.tree import tree_of
from dasolus.envs.dubh_solus.cards import HANDS
from dasolus.envs.dubh_solus.game import DubhSolus
from dasolus.evaluation import exploitability, solve

from .common import REPORTING_SEED, Figure, measure
from .efg import write_efg

TOLERANCE, LEAST_RATIO, MOST_GB = 0.001, 100, 8
STATES = {"small": (0, 300_000), "medium": (5_000_000, math.inf), "large": (30_000_000, math.inf)}
SOLVING_SECONDS = {"medium": 30, "large": 600}
ARRAY_SECONDS = {"large": 40}
NETWORK_SECONDS = {"small": 2, "medium": 120}
REPEATS = 3  # Of our side of the ratio, which is short.
WARM_UP = {"scenario": "small", "turn_limit": 1}

Options = dict[str, Any]
Measured = dict[str, float]


def timed(prepare: Callable[[Options], Callable[[], Measured]], options: Options) -> Measured:
    """Do a job in a tiny game, and then time it under `options`."""
    prepare(WARM_UP)()
    job = prepare(options)
    start = time.perf_counter()
    return job() | {"seconds": time.perf_counter() - start}


def solving(options: Options) -> Callable[[], Measured]:
    def job() -> Measured:
        found = equilibrium(game := DubhSolus(options), TOLERANCE)
        return {"value": found.value, "states": tree_of(game).num_states, "sequences": len(found.policy)}

    return job


def grading_an_array(options: Options) -> Callable[[], Measured]:
    """The tree is not timed, since whoever has such an array has built it."""
    tree, random = tree_of(DubhSolus(options)), np.random.default_rng(REPORTING_SEED)
    policy = 1 - random.random(tree.num_sequences, np.float32)
    policy /= np.add.reduceat(policy, tree.offsets[:-1]).repeat(np.diff(tree.offsets))
    return lambda: {"exploitability": tree.exploitability(policy)}


def grading_a_network(options: Options) -> Callable[[], Measured]:
    """It is untrained, which makes no state cheaper."""
    from dasolus.agents.networks import build_network  # Torch would add to the other jobs' memory.
    from dasolus.agents.neural import NeuralAgent
    from dasolus.training import load_config

    game, settings = DubhSolus(options), load_config("dubh_solus_ppo").network
    agent = NeuralAgent(game, 0, build_network(game, settings, REPORTING_SEED), settings)
    return lambda: {"exploitability": exploitability(agent, options, game="dubh_solus")}


def describe(scenario: str) -> Measured:
    """Measure what lies, a look at Bright's hand, and mixing are worth."""
    solve_with = partial(solve, "dubh_solus", scenario=scenario)
    value, tree = (solution := solve_with()).value, solution.tree
    mixing = tree.exploitability(tree.likeliest(solution.policy))
    found = {"states": tree.num_states, "value": value, "mixing": mixing}
    found["lie"] = solve_with(dark_may_lie=False).value - value
    # A Dark who sees Bright's hand plays a separate game for each.
    bright, dark = (HANDS[hands] for hands in tree.arrays.hands)
    seen = [solve_with(deal={"bright": [hand.tolist()], "dark": dark}).value for hand in bright]
    return found | {"peek": value - tree.arrays.deals.sum(axis=1) @ seen}


def scenarios() -> Iterator[Figure]:
    gains = []
    for scenario, (least, most) in STATES.items():
        found = apart(describe, scenario)
        yield Figure(f"{scenario}, information states", found["states"], least, most)
        yield Figure(f"{scenario}, value", found["value"], -0.3, 0.3)
        yield Figure(f"{scenario}, worth of the right to lie", found["lie"], least=0.2)
        yield Figure(f"{scenario}, exploitability of the likeliest actions", found["mixing"], least=0.1)
        yield Figure(f"{scenario}, Dark's gain from seeing Bright's hand", found["peek"])
        gains.append(found["peek"])
    yield Figure("scenarios in which that gain is 0.1 or more", sum(gain >= 0.1 for gain in gains), least=2)


def solve_by_openspiel(options: Options, most_seconds: float) -> Measured:
    """Run its C++ CFR+ to the tolerance. Only iterations are timed, and only up to the last check that fell short."""
    import pyspiel

    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "game.efg")).open("w") as file:
            states = write_efg(DubhSolus(options), file)
        game = pyspiel.load_game("efg_game", {"filename": str(path)})
    solver, iterations, seconds, short_after, gap = pyspiel.CFRPlusSolver(game), 0, 0.0, 0.0, math.inf
    while gap > TOLERANCE and short_after < most_seconds:
        # Checks are dear, so they come closer together only as the tolerance nears.
        due = max(iterations + 1, int(iterations * np.clip(math.sqrt(gap / TOLERANCE), 1.03, 2)))
        start = time.perf_counter()
        while iterations < due:
            solver.evaluate_and_update_policy()
            iterations += 1
        seconds += time.perf_counter() - start
        if (gap := pyspiel.exploitability(game, solver.average_policy())) > TOLERANCE:
            short_after = seconds
        print(f"  OpenSpiel: exploitability {gap:.5f} after {iterations:,} iterations, {seconds:.1f} s", flush=True)
    value = pyspiel.expected_returns(game.new_initial_state(), solver.average_policy(), -1, True)[0]
    return {"seconds": short_after, "exploitability": gap, "value": value, "states": states}


def with_peak_memory(job: Callable[..., Measured], *arguments: Any) -> Measured:
    unit = 1 if sys.platform == "darwin" else 1024
    return job(*arguments) | {"GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9}


def apart(job: Callable[..., Measured], *arguments: Any) -> Measured:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(with_peak_memory, job, *arguments).result()


def within_limits(title: str, prepare: Any, limits: dict[str, int]) -> Iterator[Figure]:
    for scenario, most in limits.items():
        found = apart(timed, prepare, {"scenario": scenario})
        yield Figure(f"{title} {scenario}, seconds", found["seconds"], most=most)
        yield Figure(f"{title} {scenario}, peak GB", found["GB"], most=MOST_GB)


def against_openspiel(options: Options, most_seconds: float = math.inf) -> Iterator[Figure]:
    runs = [apart(timed, solving, options) for _ in range(REPEATS)]
    ours, seconds = runs[0], median(run["seconds"] for run in runs)
    yield Figure("solving small, seconds", seconds)
    yield Figure("solving small, peak GB", ours["GB"], most=MOST_GB)
    theirs = apart(solve_by_openspiel, options, most_seconds)
    # Both must have solved the same game.
    yield Figure("information states, OpenSpiel's less ours", theirs["states"] - ours["states"], 0, 0)
    slack = round(2 * (TOLERANCE + max(theirs["exploitability"], TOLERANCE)), 4)
    yield Figure("value, OpenSpiel's less ours", theirs["value"] - ours["value"], -slack, slack)
    yield Figure("OpenSpiel, exploitability reached", theirs["exploitability"])
    yield Figure(f"OpenSpiel, seconds after which it was still above {TOLERANCE}", theirs["seconds"])
    yield Figure("OpenSpiel, peak GB", theirs["GB"])
    yield Figure("OpenSpiel's seconds over ours", theirs["seconds"] / seconds, least=LEAST_RATIO)


def main() -> None:
    parser, names = (
        argparse.ArgumentParser(description=__doc__),
        ["scenarios", "solve", "array", "network", "openspiel"],
    )
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="the parts to measure")
    parser.add_argument(
        "--peer-minutes", type=float, default=math.inf, help="stop OpenSpiel at its first check after so long"
    )
    arguments = parser.parse_args()
    parts = {  # Each is measured only as its figures are read.
        "scenarios": scenarios(),
        "solve": within_limits("solving", solving, SOLVING_SECONDS),
        "array": within_limits("grading an array in", grading_an_array, ARRAY_SECONDS),
        "network": within_limits("grading the dubh_solus_ppo network in", grading_a_network, NETWORK_SECONDS),
        "openspiel": against_openspiel({"scenario": "small"}, 60 * arguments.peer_minutes),
    }
    measure(parts[name] for name in arguments.only)


if __name__ == "__main__":
    main()
