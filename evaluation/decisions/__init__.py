"""Every decision of some games as a row of a table."""

from .of_replays import decision_table, write_decisions
from .steps import Played, Steps
from .writer import Target, writing_decisions

__all__ = ["Played", "Steps", "Target", "decision_table", "write_decisions", "writing_decisions"]
