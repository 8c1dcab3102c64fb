"""The targets for strength and training time. Name the ones to measure, on a machine that is otherwise idle."""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from dasolus.evaluation import evaluate, exploitability
from dasolus.training import train

from .common import REPORTING_SEED, Figure, measure, trained, training_seconds


class Recipe(NamedTuple):
    config: str
    least_score: float
    overrides: tuple[str, ...] = ()
    opponent: str = "pretrained"
    most_minutes: float = 5


_RECIPES = {
    "dubh_solus_expert": Recipe("dubh_solus_expert", 0.7),
    "dubh_solus_expert_long": Recipe("dubh_solus_expert", 0.5, ("total_steps=108e6",), "pretrained_2", 20),
    "dubh_solus": Recipe("dubh_solus", 0.5),
    "dubh_solus_sb3": Recipe("dubh_solus_sb3", 0, ("total_steps=8e6",)),
}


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


def _costs(name: str, *arguments: object, kernel_cache: str | None = None, most_minutes: float = 5) -> Iterator[Figure]:
    """Those of a whole `dasolus` command."""
    command, peak, start = [Path(sys.executable).with_name("dasolus"), *arguments], 0, time.perf_counter()
    environment = os.environ | ({"NUMBA_CACHE_DIR": kernel_cache} if kernel_cache else {})
    with subprocess.Popen(list(map(str, command)), env=environment) as process:
        while process.poll() is None:
            peak = max(peak, _resident_bytes(process.pid))
            time.sleep(0.1)
    if process.returncode:
        sys.exit(process.returncode)
    yield Figure(f"{name} minutes", (time.perf_counter() - start) / 60, most=most_minutes)
    yield Figure(f"{name} peak memory of all processes, GB", peak / 1e9, most=3)


def demo(out: Path) -> Iterator[Figure]:
    """The whole command, from an empty kernel cache. It never reuses a run."""
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out) as folder:
        yield from _costs("demo", "demo", "--out", folder, kernel_cache=folder)
        yield Figure("das exploitability", exploitability(Path(folder, "das")), most=0.15)
        yield from _against_yardsticks(Path(folder, "dubh_solus"), 0.85, "even")
        yield from _against_yardsticks(Path(folder, "dubh_solus"), 0.45)


def _from_nothing(name: str, out: Path) -> Iterator[Figure]:
    """Time a recipe's whole command with the kernels compiled, and score it on even deals."""
    out.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=f"{name}_", dir=out))
    config, least, overrides, opponent, minutes = _RECIPES[name]
    stages = ["expert.drill_share=0.4"] if config == "dubh_solus_expert" else []
    train(config, ["total_steps=200000", "evaluation.games=2", *stages], folder / "compiling")
    for seed in range(REPORTING_SEED, REPORTING_SEED + 3):
        run = folder / f"seed_{seed}"
        arguments = "train", config, *overrides, f"seed={seed}", "--out", run
        yield from _costs(f"{name} {run.name}", *arguments, most_minutes=minutes)
        report = evaluate(run, opponent, games=2000, seed=REPORTING_SEED, game_options={"deal": "even"})
        yield Figure(f"{name} {run.name} against {opponent}", report.matches[0].overall.score, least=least)


def das(out: Path) -> Iterator[Figure]:
    for seed in (1, 2, 3):
        run = trained("das", out / f"das_{seed}", f"seed={seed}")
        yield Figure(f"das seed {seed} exploitability", exploitability(run), most=0.05)
        yield Figure(f"das seed {seed} minutes", training_seconds(run) / 60, most=5)


def main() -> None:
    measures: dict[str, Callable[[Path], Iterator[Figure]]] = {"demo": demo, "das": das}
    measures |= {name: partial(_from_nothing, name) for name in _RECIPES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="+", choices=list(measures))
    parser.add_argument("--out", type=Path, default=Path("runs/strength"), help="finished runs of das here are reused")
    arguments = parser.parse_args()
    measure(measures[target](arguments.out) for target in arguments.targets)


if __name__ == "__main__":
    main()
