"""Search for a small game in which a lie pays, with the size of one of the scenarios.

    python -m benchmarks.find_scenario small --seed 0

It anneals, changing one piece or hand at a time. Free talk cannot change a value, so each candidate is solved without
questions, which is many times quicker: a true answer, or a look at a hand, only splits the deals into separate games.
"""

import argparse
import json
import random
from typing import Any, NamedTuple

import numpy as np

from dasolus.agents.dubh_solus.exact.graph import build_graph, estimate_size
from dasolus.agents.dubh_solus.exact.solver import minimise_regret, without_dominated_actions
from dasolus.agents.dubh_solus.exact.tree import PublicTree
from dasolus.envs.dubh_solus.board import TRIANGLES
from dasolus.envs.dubh_solus.cards import HANDS, SUITS
from dasolus.envs.dubh_solus.game import DubhSolus
from dasolus.envs.dubh_solus.options import QUESTIONS
from dasolus.envs.dubh_solus.record import KINDS, SIDES

TEMPERATURE = 0.012
ROUGH, FINE = 0.005, 0.0002  # Tolerances. Which action is the likeliest can change late in a solve.
AIMS = {"lie": 0.205, "peek": 0.105, "mixing": 0.105}  # At least these, and a value within `WIDEST_VALUE` of 0.
WIDEST_VALUE = 0.29
# Few random positions make a hand matter at all, so it starts from one where fire and earth compete for the cards.
START_KINDS, START_TRIANGLES = [0, 2, 0, 2], [11, 47, 3, 8]
START_HANDS = [1, 1, 2, 1], [2, 1, 1, 1], [1, 0, 3, 1], [3, 0, 1, 1], [2, 1, 2, 0]


class Shape(NamedTuple):
    hands: int  # For each side.
    stops: int  # Bright's. Dark has none.
    least_states: float
    most_states: float
    needs_peek: bool = True

    def states(self, silent_states: float, questions: int) -> float:
        """Multiply by the ways in which Bright's two turns can begin."""
        return silent_states * (1 + 4 * questions if self.stops == 1 else (1 + 2 * questions) ** 2)


SHAPES = {"small": Shape(3, 1, 1e5, 3e5, False), "medium": Shape(4, 2, 5e6, 7e6), "large": Shape(5, 2, 3e7, 3.8e7)}


class Candidate(NamedTuple):
    """Two pieces a side, Bright's first, and each side's hands as rows of `HANDS`."""

    kinds: list[int]
    triangles: list[int]
    bright: list[int]
    dark: list[int]

    def silent_options(self) -> dict[str, Any]:
        setup: dict[str, dict[str, list[int]]] = {side: {} for side in SIDES}
        for place, (kind, triangle) in enumerate(zip(self.kinds, self.triangles, strict=True)):
            setup[SIDES[place // 2]].setdefault(KINDS[kind], []).append(triangle)
        deal = {side: HANDS[sorted(getattr(self, side))].tolist() for side in SIDES}
        return {"setup": setup, "deal": deal, "turn_limit": 2, "stops": 0}

    def splits(self) -> dict[tuple[str, int], Any]:
        """Return which of Dark's hands would say yes, for one question of each that splits them differently."""
        found = {}
        for suit, least in reversed(QUESTIONS):
            if (yes := HANDS[sorted(self.dark), SUITS.index(suit)] >= least).any() and not yes.all():
                found[(yes ^ yes[0]).tobytes()] = (suit, least), yes
        return dict(found.values())

    def changed(self, rng: random.Random) -> "Candidate":
        changed, [field] = Candidate(*map(list, self)), rng.choices(range(4), (1, 8, 5, 5))
        choices = range((len(KINDS), TRIANGLES, len(HANDS), len(HANDS))[field])
        unused = [each for each in choices if not field or each not in self[field]]
        changed[field][rng.randrange(len(self[field]))] = rng.choice(unused)
        return changed


def measure(candidate: Candidate, shape: Shape, to_beat: float) -> tuple[float, dict[str, Any]] | None:
    """Return a score, which is 0 if every aim is met, and the figures behind it. None if it is below `to_beat`."""
    game, splits = DubhSolus(candidate.silent_options()), candidate.splits()
    if len(splits) < 2 or (to_beat > -np.inf and shape.states(estimate_size(game)[0], 2) > 3 * shape.most_states):
        return None
    whole = PublicTree(game, build_graph(game))
    tree = PublicTree(game, without_dominated_actions(whole)[0])
    sizes = {count: shape.states(whole.num_states, count) for count in range(2, len(splits) + 1)}
    misses = {
        n: max(np.log(shape.least_states / size), np.log(size / shape.most_states), 0) for n, size in sizes.items()
    }
    count, deals = min(misses, key=misses.__getitem__), tree.arrays.deals

    def solve(included: Any, tolerance: float = ROUGH) -> tuple[float, Any]:
        tree.arrays = tree.arrays._replace(deals=deals * included)
        policy = minimise_regret(tree, tolerance)[0]
        return tree.value(policy), policy

    def score() -> float:
        shortfall = sum(max(aim - figures.get(name, aim), 0) for name, aim in AIMS.items())
        return float(-shortfall - 0.5 * max(abs(value) - WIDEST_VALUE, 0) - 0.1 * misses[count])

    value = solve(1)[0]
    figures = {"states": sizes[count], "value": value}
    if score() >= to_beat and shape.needs_peek:
        figures["peek"] = value - sum(solve(hand[:, None])[0] for hand in np.eye(shape.hands))
    if score() < to_beat:
        return None
    gains = {question: solve(yes)[0] + solve(~yes)[0] - value for question, yes in splits.items()}
    figures["lie"] = max(gains.values())
    if score() >= to_beat:
        likeliest = tree.likeliest(solve(1, FINE)[1])
        figures["mixing"] = tree.exploitability(likeliest)
    questions = sorted(sorted(gains, key=lambda question: -gains[question])[:count], key=QUESTIONS.index)
    figures = {name: round(float(each), 3) for name, each in figures.items()}
    return (score(), figures | {"questions": questions}) if score() >= to_beat else None


def search(shape: Shape, rng: random.Random, steps: int) -> dict[str, Any]:
    hands = [HANDS.tolist().index(hand) for hand in START_HANDS[: shape.hands]]
    current, score = Candidate(START_KINDS, START_TRIANGLES, hands, hands), -np.inf
    for step in range(steps):
        candidate = current.changed(rng) if step else current
        if found := measure(candidate, shape, score - rng.expovariate(1 / TEMPERATURE)):
            current, (score, figures) = candidate, found
            print(step, f"{score:.3f}", figures, current, flush=True)
            if score == 0:
                talk = {"stops": [shape.stops, 0], "questions_per_stop": 1, "questions": figures["questions"]}
                return current.silent_options() | talk
    raise SystemExit(f"Nothing met every aim in {steps:,} steps: try another seed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=10_000)
    arguments = parser.parse_args()
    print(json.dumps(search(SHAPES[arguments.shape], random.Random(arguments.seed), arguments.steps)))


if __name__ == "__main__":
    main()
