"""The targets for strength and training time. Name the ones to measure, on a machine that is otherwise idle."""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from dasolus.envs.dubh_solus_v0 import OBSERVATION
from dasolus.evaluation import best_response, evaluate, exploitability, run_league, solve
from dasolus.evaluation.intervals import bounded_mean, plain_mean
from dasolus.training import load_config

from .common import REPORTING_SEED, Figure, measure, trained, training_seconds


def _against_yardsticks(agent: Path, least_against_greedy: float, deal: str = "deck") -> Iterator[Figure]:
    report = evaluate(agent, ["random", "greedy"], games=2000, seed=REPORTING_SEED, game_options={"deal": deal})
    for match, least in zip(report.matches, (0.95, least_against_greedy), strict=True):
        yield Figure(f"{agent.name} against {match.opponent}, {deal} deals", match.overall.score, least=least)


def _resident_bytes(process: int) -> int:
    """Of a process and its descendants, with shared libraries counted in each. It needs Linux."""
    try:
        pages = int(Path(f"/proc/{process}/statm").read_text().split()[1])
        children = Path(f"/proc/{process}/task/{process}/children").read_text().split()
    except OSError:  # It has just ended.
        return 0
    return pages * resource.getpagesize() + sum(_resident_bytes(int(child)) for child in children)


def _costs(name: str, *arguments: object, kernel_cache: str | None = None) -> Iterator[Figure]:
    """Those of a whole `dasolus` command."""
    command, peak, start = [Path(sys.executable).with_name("dasolus"), *arguments], 0, time.perf_counter()
    environment = os.environ | ({"NUMBA_CACHE_DIR": kernel_cache} if kernel_cache else {})
    with subprocess.Popen(list(map(str, command)), env=environment) as process:
        while process.poll() is None:
            peak = max(peak, _resident_bytes(process.pid))
            time.sleep(0.1)
    if process.returncode:
        sys.exit(process.returncode)
    yield Figure(f"{name} minutes", (time.perf_counter() - start) / 60, most=10)
    yield Figure(f"{name} peak memory of all processes, GB", peak / 1e9, most=3)


def demo(out: Path) -> Iterator[Figure]:
    """The whole command, from an empty kernel cache. Like `ppo`, it never reuses a run."""
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out) as folder:
        yield from _costs("demo", "demo", "--out", folder, kernel_cache=folder)
        yield Figure("das exploitability", exploitability(Path(folder, "das")), most=0.15)
        yield from _against_yardsticks(Path(folder, "dubh_solus"), 0.85, "even")
        yield from _against_yardsticks(Path(folder, "dubh_solus"), 0.45)


def ppo(out: Path) -> Iterator[Figure]:
    """The runs are kept, for their scorecards."""
    out.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="dubh_solus_ppo_", dir=out))
    for seed in (1, 2, 3):
        run = folder / f"seed_{seed}"
        yield from _costs(run.name, "train", "dubh_solus_ppo", f"seed={seed}", "--out", run)
        yield from _against_yardsticks(run, 0.85, "even")


def das(out: Path) -> Iterator[Figure]:
    for seed in (1, 2, 3):
        run = trained("das", out / f"das_{seed}", f"seed={seed}")
        yield Figure(f"das seed {seed} exploitability", exploitability(run), most=0.05)
        yield Figure(f"das seed {seed} minutes", training_seconds(run) / 60, most=5)


def match(out: Path) -> Iterator[Figure]:
    """Each pair's score is averaged over the mix, since all of its opponents meet the same rolls."""
    mix, pair_scores = list(load_config("das_match").opponents), []
    for config in ("das_match", "das_match_blank"):
        matches = evaluate(trained(config, out / config, "seed=1"), mix, games=4000, seed=REPORTING_SEED).matches
        pair_scores.append(
            np.mean([each.by_agent_seat[seat].scores(seat) for each in matches for seat in (0, 1)], axis=0)
        )
        yield Figure(f"{config} against the mix", bounded_mean(pair_scores[-1]))
    gain = plain_mean(pair_scores[0] - pair_scores[1])
    half_width = round(gain.mean - gain.low, 3)  # A gain above it has its whole interval above 0.
    yield Figure("gain from seeing the earlier games", gain, least=half_width)


def belief(out: Path) -> Iterator[Figure]:
    run = trained("dubh_solus_belief", out / "dubh_solus_belief", "seed=1", "total_steps=4e6")
    report = evaluate(run, [run, "greedy"], games=1000, seed=REPORTING_SEED)
    for opponent, guesses in zip(("itself", "greedy"), report.hand_guesses, strict=True):
        yield from (Figure(f"log loss against {opponent}, {name}", value) for name, value in vars(guesses).items())


def search(_: Path) -> Iterator[Figure]:
    """The time for a move takes in its questions, its pick, its landing and greedy's reply."""
    for agent, least, most in (("search", 0.70, 50), ("search_fast", -np.inf, np.inf)):
        evaluate(agent, "greedy", games=2)
        start = time.perf_counter()
        result = evaluate(agent, "greedy", games=1000, seed=REPORTING_SEED).matches[0]
        moves = sum(OBSERVATION.read(half.states, "turn").sum() for half in result.by_agent_seat) / 2
        yield Figure(f"{agent}, ms a move", (time.perf_counter() - start) / moves * 1000, most=most)
        yield Figure(f"{agent} against greedy", result.overall.score, least=least)


def solver(out: Path) -> Iterator[Figure]:
    network = trained("das", out / "das_brief", "total_steps=1")
    for name, job, most in (
        ("solving", solve, 5),
        ("grading a network", lambda: exploitability(network), 1),
        ("ten years of the league", lambda: run_league("ten_years"), 30),
    ):
        start = time.perf_counter()
        job()
        yield Figure(f"{name}, seconds", time.perf_counter() - start, most=most)


def sb3(out: Path) -> Iterator[Figure]:
    run = trained("das_sb3", out / "das_sb3", "seed=1")
    halves = evaluate(run, "conservative", games=100_000, seed=REPORTING_SEED).matches[0].by_agent_seat
    earned = (halves[0].returns[:, 0] + halves[1].returns[:, 1]) / sum(best_response("conservative").values)
    yield Figure("das_sb3, share of the best response's return", plain_mean(earned), least=0.9)
    yield Figure("das_sb3 minutes", training_seconds(run) / 60, most=2)
    run = trained("dubh_solus_sb3", out / "dubh_solus_sb3", "seed=1")
    yield from _against_yardsticks(run, 0.40)
    yield Figure("dubh_solus_sb3 minutes", training_seconds(run) / 60, most=10)


def main() -> None:
    measures = {each.__name__: each for each in (demo, ppo, das, match, belief, search, solver, sb3)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="+", choices=list(measures))
    parser.add_argument("--out", type=Path, default=Path("runs/strength"), help="finished runs here are reused")
    arguments = parser.parse_args()
    measure(measures[target](arguments.out) for target in arguments.targets)


if __name__ == "__main__":
    main()
