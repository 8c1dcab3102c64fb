"""Measuring agents: paired matches, exact grades in Das, honesty in Dubh Solus, and the league."""

from ..agents.faults import GameFault
from .exact import Grade, Solution, best_response, exploitability, grade, solve
from .league import run_league
from .report import Report, evaluate

__all__ = [
    "GameFault",
    "Grade",
    "Report",
    "Solution",
    "best_response",
    "evaluate",
    "exploitability",
    "grade",
    "run_league",
    "solve",
]
