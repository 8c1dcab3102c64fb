"""Measuring agents: paired matches, comparisons, ratings, the benchmark, and what only one game can measure."""

from ..agents.faults import GameFault
from .comparisons import Comparison, compare
from .das.exact import Grade, Solution, best_response, exploitability, grade, solve
from .das.leagues import run_league
from .decisions import decision_table, write_decisions
from .dubh_solus.posterior import Posterior, PosteriorTracker, posterior
from .exporting import as_csv, export
from .report import Report, evaluate
from .round_robins import RoundRobin, checkpoints_of, round_robin
from .scorecards import Scorecard, benchmark

__all__ = [
    "Comparison",
    "GameFault",
    "Grade",
    "Posterior",
    "PosteriorTracker",
    "Report",
    "RoundRobin",
    "Scorecard",
    "Solution",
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
    "posterior",
    "round_robin",
    "run_league",
    "solve",
    "write_decisions",
]
