"""Measuring agents: paired matches, comparisons, ratings, the benchmark, and what only one game can measure."""

from ..agents.dubh_solus.exact.tree import PublicTree
from ..agents.faults import GameFault
from ..core.tables import Table, Tabular
from .comparisons import Comparison, compare
from .das.exact import DasSolution
from .das.league_results import League
from .das.leagues import run_league
from .decisions import decision_table, write_decisions
from .dubh_solus.exact import TreeSolution, policy_of, public_tree
from .dubh_solus.posterior import Posterior, PosteriorTracker, posterior
from .exact import best_response, exploitability, grade, solve
from .exporting import as_csv, export
from .grades import Grade, Solution
from .report import Report, evaluate
from .round_robins import RoundRobin, checkpoints_of, round_robin
from .scorecards import Scorecard, benchmark

__all__ = [
    "Comparison",
    "DasSolution",
    "GameFault",
    "Grade",
    "League",
    "Posterior",
    "PosteriorTracker",
    "PublicTree",
    "Report",
    "RoundRobin",
    "Scorecard",
    "Solution",
    "Table",
    "Tabular",
    "TreeSolution",
    "as_csv",
    "benchmark",
    "best_response",
    "checkpoints_of",
    "compare",
    "decision_table",
    "evaluate",
    "exploitability",
    "export",
    "grade",
    "policy_of",
    "posterior",
    "public_tree",
    "round_robin",
    "run_league",
    "solve",
    "write_decisions",
]
