"""What a memory is worth: in guessing the opposing hand, in play, and to a searcher that reads its opponent's moves."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from dasolus.agents import load
from dasolus.core.jit import Array
from dasolus.envs import dubh_solus_v0
from dasolus.envs.dubh_solus.cards import rows_of
from dasolus.evaluation import PosteriorTracker, compare
from dasolus.evaluation.intervals import plain_mean
from dasolus.training import load_config

from .common import REPORTING_SEED, print_table, trained

EVEN = {"deal": "even"}
SETTINGS: dict[str, Any] = {"seed": REPORTING_SEED, "game_options": EVEN}


def with_and_without(config: str, seeds: range, out: Path) -> list[list[Path]]:
    """Runs of the config, and of the same without its GRU."""
    variants = {"gru": (), "stateless": ("network.gru_size=0",)}
    return [
        [trained(config, out / config / name / str(seed), f"seed={seed}", *changes) for seed in seeds]
        for name, changes in variants.items()
    ]


def log_losses(run: Path, heads: list[Path], size: int) -> Array:
    """In the run's self-play, at Bright's and Dark's decisions: each head's, the exact posterior's and the rules'."""
    player, guessers = load(run, seed=REPORTING_SEED), [load(each) for each in heads]
    games = dubh_solus_v0.batch(size, REPORTING_SEED, autoreset=False, deal="even")
    step, totals, decisions = games.reset(), np.zeros(len(heads) + 2), 0
    trackers = [PosteriorTracker(player, games.observe(seat)) for seat in range(2)]
    states = [[agent.initial_state(size) for agent in (player, *guessers)] for _ in range(2)]
    while not step.done.all():
        actions = np.zeros(size, np.int64)
        for seat, (own, *of_heads) in enumerate(states):
            if not len(rows := np.flatnonzero((step.player == seat) & ~step.done)):
                continue
            view = {"observation": step.observation[rows], "action_mask": step.action_mask[rows]}
            actions[rows], own[rows] = player.act(view, own[rows])
            guesses = [_guess(agent, view, state, rows) for agent, state in zip(guessers, of_heads, strict=True)]
            guesses += [trackers[seat].probs[rows], dubh_solus_v0.belief(view)]
            totals -= np.log(np.array(guesses)[:, np.arange(len(rows)), rows_of(games.hidden(seat)[rows])]).sum(axis=1)
            decisions += len(rows)
        step = games.step(actions)
        for seat, tracker in enumerate(trackers):
            tracker.step(actions, games.observe(seat))
    return totals / decisions


def _guess(agent: Any, view: dict[str, Array], states: Array, rows: Array) -> Array:
    if not agent.carries_state:
        return np.asarray(agent.predict_hand(view))
    probs, states[rows] = agent.predict_hand(view, states[rows])
    return np.asarray(probs)


def dubh_solus(seeds: range, out: Path) -> None:
    gru, stateless = with_and_without("dubh_solus_gru", seeds, out)
    rows = []
    for name, runs in (("GRU", gru), ("Stateless", stateless)):
        losses = np.array([log_losses(run, heads, 400) for run, *heads in zip(runs, gru, stateless, strict=True)])
        rows.append([name, *map(plain_mean, losses.T)])
        print(f"{name} self-play, the GRU's head less the stateless: {plain_mean(losses[:, 0] - losses[:, 1])}")
    print_table(["Self-play of", "GRU's head", "Stateless head", "Exact posterior", "Rules alone"], rows)
    comparisons = {name: compare(gru, stateless, name, games=600, **SETTINGS) for name in ("greedy", "pretrained")}
    comparisons["Each other"] = compare(gru, stateless, games=400, **SETTINGS)
    print_table(
        ["Against", "GRU", "Stateless", "Difference"],
        (
            [name, f"{each.a.score:.3f}", f"{each.b.score:.3f}", each.difference.signed()]
            for name, each in comparisons.items()
        ),
    )


def das(seeds: range, out: Path) -> None:
    gru, stateless = with_and_without("das_gru", seeds, out)
    result = compare(gru, stateless, list(load_config("das_gru").opponents), games=2000, seed=REPORTING_SEED)
    print_table(
        ["GRU", "Stateless", "Difference"],
        [[f"{result.a.score:.3f}", f"{result.b.score:.3f}", result.difference.signed()]],
    )


def reading() -> None:
    def row(searcher: str, model: str, games: int) -> list[object]:
        result = compare(f"{searcher}+reads={model}", searcher, "pretrained", games=games, **SETTINGS)
        return [searcher, model, games, f"{result.b.score:.3f}", f"{result.a.score:.3f}", result.difference.signed()]

    plans = [
        ("search_fast", "pretrained", 1000),
        ("search_fast", "greedy", 1000),
        ("pretrained_search", "pretrained", 600),
    ]
    print_table(["Searcher", "Model", "Games", "Without it", "With it", "Difference"], (row(*plan) for plan in plans))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=("dubh_solus", "das", "reading"))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--out", type=Path, default=Path("runs/memory"), help="finished runs here are reused")
    given = parser.parse_args()
    seeds = range(REPORTING_SEED, REPORTING_SEED + given.seeds)
    for part in given.parts:
        if part == "reading":
            reading()
        else:
            {"dubh_solus": dubh_solus, "das": das}[part](seeds, given.out)


if __name__ == "__main__":
    main()
