"""Comparisons as text."""

from ...agents.faults import changed_options
from ...core.console import say
from ...evaluation.comparisons import Comparison
from ..output import show_table
from .evaluations import show_usage


def show_comparison(result: Comparison) -> None:
    rules = result.game.env_id + changed_options(result.game)
    say(f"Comparison on {rules}, {result.games:,} games a match, seed {result.seed}")
    sides = {"A": result.a, "B": result.b}
    rows = [[letter, side.name, len(side.agents), f"{side.score:.3f}"] for letter, side in sides.items()]
    show_table(["", "Agent", "Seeds", "Score"], rows, numbers=(2, 3))
    differences = [["Score", result.difference.signed()], ["Mean margin", result.margin_difference.signed(2)]]
    if result.exploitability_difference is not None:
        differences.append(["Exploitability", result.exploitability_difference.signed()])
    show_table(["", "A minus B [95% interval]"], differences)
    show_usage(result.usage)
    scope = " (among the seeds that played)" * any(len(side.agents) > 1 for side in sides.values())
    say(f"Probability of improvement: {result.probability_of_improvement:.3f}{scope}", result.sentence)
