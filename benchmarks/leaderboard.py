"""Write the leaderboard in docs/benchmark.md from the stored scorecards, after making any that are missing."""

import argparse
import re
import resource
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from dasolus.agents.rosters import rosters
from dasolus.core.files import json_text, read_document, wrap, write_atomically
from dasolus.evaluation import benchmark
from dasolus.evaluation.intervals import Estimate
from dasolus.evaluation.protocols import PROTOCOLS
from dasolus.evaluation.scorecards import FORMAT, FORMAT_VERSION
from dasolus.training import load_config, read_metrics

from .common import markdown_table

SCORECARDS, PAGE = Path(__file__).with_name("scorecards"), Path(__file__).parents[1] / "docs" / "benchmark.md"
# A shipped config for each learner. Those of expert iteration and MCCFR made the pretrained agents.
LEARNERS = {
    "dubh_solus": ("dubh_solus_ppo", "dubh_solus_rnad", "dubh_solus_sb3"),
    "das": ("das", "das_rnad", "das_sb3"),
}
# `tra_gar` is another name for `conservative`, and Dubh Solus's `nash` plays only small games.
_LEFT_OUT = {"dubh_solus": "nash", "das": "tra_gar"}
_NAMES = {
    (1, game): [name for name in (*rosters()[game], *LEARNERS[game]) if name != _LEFT_OUT[game]] for game in LEARNERS
} | {(2, "dubh_solus"): ["greedy", "pretrained_2", "pretrained_2_search"]}
# By the scorecard's path, without its suffix.
ENTRIES = {
    f"v{version}/{game}/{name}": (version, game, name) for version, game in _NAMES for name in _NAMES[version, game]
}
TRAINING_SEED, _TRAINING_FORMAT = 1, "dasolus-leaderboard-training"


def _train(config: str, run: Path, record: Path) -> None:
    """In a process of its own, whose CPU time then takes in the start and the run's own evaluations."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = Path(sys.executable).with_name("dasolus"), "train", config, f"seed={TRAINING_SEED}", "--out", run
    subprocess.run(list(map(str, command)), check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    about = {"seed": TRAINING_SEED, "steps": read_metrics(run)[-1]["steps"], "cpu_seconds": round(seconds)}
    write_atomically(record, json_text(wrap(about, _TRAINING_FORMAT, 1)))


def make_scorecard(entry: str, ray: bool) -> None:
    version, game, name = ENTRIES[entry]
    agent, path = name, SCORECARDS / f"{entry}.json"
    if path.exists():
        return
    if name in LEARNERS[game]:
        agent, record = f"runs/leaderboard/{name}", path.with_suffix(".training.json")
        if not (record.exists() and Path(agent).exists()):
            _train(name, Path(agent), record)
    benchmark(agent, game, version=version, out=path, ray=ray, on_job=lambda job, *_: print(entry, job, flush=True))


def _cards(version: int, game: str) -> Iterator[tuple[list[str], dict[str, Any]]]:
    """Each entry's first and last cell, and its scorecard."""
    for name in _NAMES[version, game]:
        path, cells = SCORECARDS / f"v{version}" / game / f"{name}.json", [f"`{name}`", ""]
        if name in LEARNERS[game]:
            about = read_document(path.with_suffix(".training.json"), _TRAINING_FORMAT, 1)
            training = f"{about['steps'] / 1e6:.1f}M steps, {about['cpu_seconds'] / 60:.1f} min"
            cells = [f"Config `{name}` ({load_config(name).algorithm})", training]
        yield cells, read_document(path, FORMAT, FORMAT_VERSION)


def _dubh_solus(version: int, columns: list[tuple[str, str]]) -> str:
    """`columns` has the part and the opponent of each score. The exact grades follow, or without any the training."""
    rows, graded = [], [plan.name for plan in PROTOCOLS[version]["dubh_solus"].grades]
    for (name, training), card in sorted(_cards(version, "dubh_solus"), key=lambda entry: -entry[1]["elo"]["mean"]):
        results = {(result["part"], result["opponent"]): result for result in card["results"]}
        scores = [Estimate(results[column]["score"], *results[column]["interval"]) for column in columns]
        elo = Estimate(**card["elo"]).signed(0) + " \\*" * card["open_ended"]
        grades = {grade["name"]: f"{grade['exploitability']:.3f}" for grade in card.get("grades", ())}
        last = [grades.get(scenario, "not measured") for scenario in graded] or [training]
        rows.append([name, elo, *("{:.2f} [{:.2f}, {:.2f}]".format(*score) for score in scores), *last])
    scored = [f"Against `{opponent}`, {part}" for part, opponent in columns]
    last = [f"Exploitability in `{scenario}`" for scenario in graded] or ["Training"]
    return markdown_table([f"Dubh Solus, version {version}", "Elo", *scored, *last], rows)


def _das() -> str:
    cards = sorted(_cards(1, "das"), key=lambda entry: round(entry[1]["exploitability"], 6))
    rows = [
        [
            name,
            *(f"{grade['exploitability']:.3f}" for grade in card["grades"]),
            f"{fmean(result['score'] for result in card['results'] if result['opponent'] != 'faa'):.2f}",
            training,
        ]
        for (name, training), card in cards
    ]
    graded = [grade["name"].replace("_", " ").capitalize() for grade in cards[0][1]["grades"]]
    return markdown_table(["Das", *graded, "Mean score against the plays but `faa`", "Training"], rows)


def updated_page() -> str:
    second = _dubh_solus(2, [("even", "pretrained_2"), ("even", "pretrained_2_search")])
    first = _dubh_solus(1, [("even", "greedy"), ("even", "pretrained"), ("deck", "greedy"), ("glas", "greedy")])
    tables = f"\n\n{second}\n\n{first}\n\n{_das()}\n\n"
    page = PAGE.read_text(encoding="utf-8")
    return re.sub(r"(?<=<!-- leaderboard -->).*(?=<!-- /leaderboard -->)", lambda _: tables, page, flags=re.DOTALL)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "entries", nargs="*", metavar="VERSION/GAME/NAME", help="make only these; the page waits for all"
    )
    parser.add_argument("--ray", action="store_true", help="use every core")
    arguments = parser.parse_args()
    if unknown := set(arguments.entries) - set(ENTRIES):
        parser.error(f"{min(unknown)} is not among {', '.join(ENTRIES)}")
    for entry in arguments.entries or ENTRIES:
        make_scorecard(entry, arguments.ray)
    if all((SCORECARDS / f"{entry}.json").exists() for entry in ENTRIES):
        write_atomically(PAGE, updated_page())


if __name__ == "__main__":
    main()
