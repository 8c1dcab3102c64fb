"""Measure a Das agent by OpenSpiel's exploitability, and score OpenSpiel's CFR and IS-MCTS here.

A factory also works in commands: `dasolus evaluate openspiel_tools:is_mcts --against random --games 20`.
"""

import pyspiel
from open_spiel.python.algorithms import exploitability, ismcts, mcts

from dasolus import evaluation
from dasolus.adapters.openspiel import AgentPolicy  # Importing this registers both games.

# OpenSpiel's CFR walks every history, so its game has five pieces, two hands and one turn.
TINY = (
    "dasolus_dubh_solus(setup=farmer:7:13;genius:0:8:48,deal=1:1:2:1+2:1:1:1,turn_limit=1,"
    "bright_stops=1,dark_stops=0,questions_per_stop=1,questions=fire:2)"
)


def grade_das_agent(agent: str) -> float:
    game = pyspiel.load_game("dasolus_das", {"patrons": False})  # With patrons the tree is 100 times the size.
    return exploitability.exploitability(game, AgentPolicy(game, agent))


def cfr_policy(iterations: int = 5) -> pyspiel.Policy:
    solver = pyspiel.CFRPlusSolver(pyspiel.load_game(TINY))
    for _ in range(iterations):
        solver.evaluate_and_update_policy()
    return solver.average_policy()


def is_mcts(simulations: int = 30) -> pyspiel.Bot:
    game = pyspiel.load_game("dasolus_dubh_solus", {"turn_limit": 2, "stops": 0})
    return ismcts.ISMCTSBot(game, mcts.RandomRolloutEvaluator(), uct_c=1.0, max_simulations=simulations)


if __name__ == "__main__":
    print(f"Exploitability of xen in simple Das: {grade_das_agent('xen'):.4f}")

    tiny, policy = pyspiel.load_game(TINY), cfr_policy()
    # A Python policy holds its game. One from C++ does not, so the options must be given.
    here = evaluation.exploitability(policy, tiny.rules.all_option_values(), game="dubh_solus")
    print(f"Exploitability of CFR: {here:.4f} here, and {pyspiel.exploitability(tiny, policy):.4f} by OpenSpiel")

    print(evaluation.evaluate(is_mcts(), "random", games=10, exploitability=False))
