"""Search for a small game in which a lie pays, as the scenarios were found.

    python -m benchmarks.find_scenario small --seed 0

It climbs by changing one piece, hand or question at a time. Free talk cannot change a value, so each candidate is solved
without questions, which is many times quicker: a true answer, or a look at a hand, only splits the deals in two or more.
"""

import argparse
import json
import random
from typing import Any, NamedTuple

import numpy as np

from dasolus.agents.dubh_solus.exact.graph import estimate_size
from dasolus.agents.dubh_solus.exact.solver import minimise_regret, without_dominated_actions
from dasolus.agents.dubh_solus.exact.tree import PublicTree, tree_of
from dasolus.envs import InputError
from dasolus.envs.dubh_solus.board import TRIANGLES
from dasolus.envs.dubh_solus.cards import HANDS, SUITS
from dasolus.envs.dubh_solus.game import DubhSolus
from dasolus.envs.dubh_solus.options import QUESTIONS
from dasolus.envs.dubh_solus.record import KINDS, SIDES

TOLERANCE = 0.003


class Shape(NamedTuple):
    hands: int
    questions: int
    stops: int  # Bright's. Dark has none.
    least_states: float
    most_states: float

    @property
    def talk(self) -> int:
        """The ways in which Bright's two turns can begin, by which the questions multiply the states."""
        return 1 + 4 * self.questions if self.stops == 1 else (1 + 2 * self.questions) ** 2


SHAPES = {
    "small": Shape(3, 2, 1, 100_000, 290_000),
    "medium": Shape(4, 6, 1, 5_100_000, 6_500_000),
    "large": Shape(5, 4, 2, 31_000_000, 36_000_000),
}


class Candidate(NamedTuple):
    """Two pieces a side, Bright's first; the hands, as rows of `HANDS`; and the question that is to matter."""

    kinds: list[int]
    triangles: list[int]
    hands: list[int]
    question: list[int]

    def silent_options(self) -> dict[str, Any]:
        setup: dict[str, dict[str, list[int]]] = {side: {} for side in SIDES}
        for place, (kind, triangle) in enumerate(zip(self.kinds, self.triangles, strict=True)):
            setup[SIDES[place // 2]].setdefault(KINDS[kind], []).append(triangle)
        return {"setup": setup, "deal": HANDS[sorted(self.hands)].tolist(), "turn_limit": 2, "stops": 0}

    def says_yes(self, question: int) -> Any:
        suit, least = QUESTIONS[question]
        return HANDS[sorted(self.hands), SUITS.index(suit)] >= least

    def questions(self) -> list[int]:
        """Return a question for each way to split the hands, its own first."""
        splits: dict[bytes, int] = {}
        for question in (*self.question, *range(len(QUESTIONS))):
            if (yes := self.says_yes(question)).any() and not yes.all():
                splits.setdefault((yes ^ yes[0]).tobytes(), question)
        return list(splits.values())


CHOICES = Candidate([len(KINDS)], [TRIANGLES], [len(HANDS)], [len(QUESTIONS)])


def measure(candidate: Candidate, shape: Shape, to_beat: float) -> tuple[float, dict[str, float]]:
    """Return a score, which is 0 if every aim is met with room to spare, and the figures behind it."""
    game = DubhSolus(candidate.silent_options())
    if len(set(candidate.hands)) < shape.hands or len(candidate.questions()) < shape.questions:
        return -np.inf, {}
    if estimate_size(game)[0] * shape.talk > 1.3 * shape.most_states:
        return -np.inf, {}
    states = tree_of(game).num_states * shape.talk
    tree = PublicTree(game, without_dominated_actions(tree_of(game))[0])
    deals, each_hand = tree.arrays.deals, np.eye(shape.hands)

    def solve(included: Any) -> tuple[float, Any]:
        tree.arrays = tree.arrays._replace(deals=deals * included)
        policy = minimise_regret(tree, TOLERANCE)[0]
        return tree.value(policy), policy

    value, policy = solve(1)
    mixing = tree.exploitability(tree.likeliest(policy))
    size = max(np.log(shape.least_states / states), np.log(states / shape.most_states), 0)
    score = -0.1 * size - 0.02 * bool(size) - 0.5 * max(abs(value) - 0.15, 0) - 0.5 * max(0.18 - mixing, 0)
    if score < to_beat:
        return -np.inf, {}
    yes = candidate.says_yes(candidate.questions()[0])
    lie = solve(yes)[0] + solve(~yes)[0] - value
    if (score := score - max(0.28 - lie, 0)) < to_beat:
        return -np.inf, {}
    peek = value - sum(solve(hand[:, None])[0] for hand in each_hand)
    return score - max(0.15 - peek, 0), {"states": states, "value": value, "lie": lie, "peek": peek, "mixing": mixing}


def search(shape: Shape, rng: random.Random, steps: int) -> Candidate:
    lengths = 4, 4, shape.hands, 1
    best, score = None, -np.inf
    for step in range(steps):
        if best is None:
            candidate = Candidate(*(rng.sample(range(n), k) for [n], k in zip(CHOICES, lengths, strict=True)))
        else:
            candidate, [field] = Candidate(*map(list, best)), rng.choices(range(4), (2, 10, 6, 1))
            candidate[field][rng.randrange(lengths[field])] = rng.randrange(CHOICES[field][0])
        try:
            found, figures = measure(candidate, shape, score - 0.01)  # A little slack carries it over flat ground.
        except InputError:  # Both sides on one triangle.
            continue
        if figures and found >= score - 0.01:
            best, score = candidate, found
            print(step, f"{score:.3f}", {name: round(float(each), 3) for name, each in figures.items()}, flush=True)
            if score == 0:
                return best
    raise SystemExit(f"Nothing met every aim in {steps:,} steps: try another seed. The best was {best}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=3000)
    arguments = parser.parse_args()
    shape = SHAPES[arguments.shape]
    found = search(shape, random.Random(arguments.seed), arguments.steps)
    questions = [QUESTIONS[each] for each in sorted(found.questions()[: shape.questions])]
    talk = {"stops": [shape.stops, 0], "questions_per_stop": 1, "questions": questions}
    print(json.dumps(found.silent_options() | talk))


if __name__ == "__main__":
    main()
