"""Every decision of some games as a row of a table."""

from .of_replays import decision_table, write_decisions

__all__ = ["decision_table", "write_decisions"]
