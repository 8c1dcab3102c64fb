"""The scenarios never change, since results cite them by name."""

import hashlib
import json

import pytest

from dasolus.envs import dubh_solus_v0
from dasolus.evaluation import solve

FROZEN = {"small": "1ae955cad1463ce7", "medium": "bbb27caeea12c587", "large": "47e723c37d0e5ef1"}
KEYS = ("setup", "deal", "turn_limit", "stops", "questions_per_stop", "questions")


@pytest.mark.parametrize("name", FROZEN)
def test_the_options_are_frozen(name):
    options, defaults = (dubh_solus_v0.env(**each).game.all_option_values() for each in ({"scenario": name}, {}))
    own = json.dumps([options.pop(key) for key in KEYS], sort_keys=True)
    assert hashlib.sha256(own.encode()).hexdigest()[:16] == FROZEN[name]
    assert options.items() <= defaults.items()


def test_in_small_a_lie_pays_and_the_equilibrium_mixes():
    """`benchmarks/solver.py` checks the other two, which take minutes."""
    solution = solve(game="dubh_solus", scenario="small")
    tree, honest = solution.tree, solve(game="dubh_solus", scenario="small", dark_may_lie=False)
    assert tree.num_states <= 300_000 and abs(solution.value) <= 0.3 and honest.value - solution.value >= 0.2
    assert tree.exploitability(tree.likeliest(solution.policy)) >= 0.1
    # Free talk cannot change the value.
    assert solve(game="dubh_solus", scenario="small", stops=0).value == pytest.approx(solution.value, abs=4e-4)
